# Arrays, objects, maps and vectors. An entry with `native` runs in a JSON column and in that native type.
# Inside a JSON value, null and an absent key both count as NULL.

- id: minItems
  promise: minItems
  native: int[]
  column: {logicalType: array, logicalTypeOptions: {minItems: 2}}
  fails: field_min_items
  kept: ('[1,2]'),('[1,null]'),(null)
  broken:
    short: ('[1,2]'),('[1]')
    empty: ('[]')

- id: maxItems
  promise: maxItems
  native: int[]
  column: {logicalType: array, logicalTypeOptions: {maxItems: 2}}
  fails: field_max_items
  kept: ('[1,2]'),('[]'),(null)
  broken:
    long: ('[1,2,3]')
    nulls_count: ('[1,null,null]')

- id: maxItems_pg
  promise: maxItems/native
  type: int[]
  column: {logicalType: array, logicalTypeOptions: {maxItems: 2}}
  fails: field_max_items
  expect: broken
  rows: (array[1,2,3])
  broken:
    from_zero: {rows: {postgres: "('[0:2]={1,2,3}')"}}

- id: uniqueItems
  promise: uniqueItems
  native: text[]
  column: {logicalType: array, logicalTypeOptions: {uniqueItems: true}}
  fails: field_unique_items
  kept:
    ok: ('["a","A"]'),('["a"]'),('[]'),(null)
    one_null: ('["a",null]')
    switched_off: {rows: '(''["a","a"]'')', column: {logicalType: array, logicalTypeOptions: {uniqueItems: false}}}
  broken:
    apart: ('["a","b","a"]')
    beside_null: ('["a",null,"a"]')

- id: uniqueItems_in_json
  promise: uniqueItems/json
  type: '@JSON@'
  column: {logicalType: array, logicalTypeOptions: {uniqueItems: true}}
  fails: field_unique_items
  kept: ('[1,"1",[1],{"a":1},{"a":2}]')
  broken: ('[{"a":1},{"a":1}]')

- id: items_minimum
  promise: items
  native: int[]
  column: &naturals {logicalType: array, items: {logicalType: integer, logicalTypeOptions: {minimum: 0}}}
  fails: field_minimum
  kept: ('[0,1,null]'),('[]'),(null)
  broken: ('[1]'),('[1,-1,null]')

- id: array_item_minimum_pg
  promise: items/native
  type: int[]
  column: *naturals
  fails: field_minimum
  expect: broken
  rows: (array[1,-1])
  broken:
    fixed_size: {type: 'int[2]'}
    nan:
      type: float8[]
      rows: (array['NaN'::float8])
      column: {logicalType: array, items: {logicalType: number, logicalTypeOptions: {minimum: 0}}}

- id: items_required
  promise: items
  native: int[]
  column: {logicalType: array, items: {logicalType: integer, required: true}}
  fails: field_required
  kept: ('[1]'),('[]'),(null)
  broken: ('[1,null]')

- id: items_text
  promise: items
  native: text[]
  column:
    logicalType: array
    items:
      logicalType: string
      logicalTypeOptions: {minLength: 13, maxLength: 15, pattern: org$, format: email}
  kept: ('["a@example.org","abc@example.org",null]')
  broken:
    short: {rows: '(''["a@exampl.org"]'')', fails: field_min_length}
    long: {rows: '(''["abcd@example.org"]'')', fails: field_max_length}
    pattern: {rows: '(''["a@example.com"]'')', fails: field_regex}
    format: {rows: '(''["a.example.org"]'')', fails: field_format}

- id: items_enum
  promise: items
  native: text[]
  column: {logicalType: array, items: {logicalType: string, enum: [{value: a}, {value: é"}]}}
  fails: field_enum
  kept: ('["a","\u00e9\"",null]')
  broken:
    other_case: ('["a","A"]')
    the_word_null: ('["null"]')

- id: items_number
  promise: items
  native: numeric(20,2)[]
  column:
    logicalType: array
    items: {logicalType: number, logicalTypeOptions: {exclusiveMinimum: 0, exclusiveMaximum: 10, multipleOf: 0.1}}
  kept: ('[0.3,9,9.9]')
  broken:
    low: {rows: "('[0]')", fails: field_exclusive_minimum}
    high: {rows: "('[10]')", fails: field_exclusive_maximum}
    step: {rows: "('[0.35]')", fails: field_multiple_of}

- id: items_bigint
  promise: items
  native: bigint[]
  column: {logicalType: array, items: {logicalType: integer, logicalTypeOptions: {maximum: 9007199254740992}}}
  fails: field_maximum
  kept: ('[9007199254740992]')
  broken: ('[9007199254740993]')

- id: items_date
  promise: items
  native: date[]
  column: {logicalType: array, items: {logicalType: date, logicalTypeOptions: {maximum: '2024-02-29'}}}
  fails: field_maximum
  kept: ('["2024-02-29"]')
  broken: ('["2024-03-01"]')

- id: items_unique
  promise: items
  native: int[]
  column: {logicalType: array, items: {logicalType: integer, unique: true}}
  fails: field_unique
  kept: ('[1,2]'),('[3]')
  broken: ('[1,1]')

- id: items_relationship
  promise: items
  sql: create table p as select 1 id
  native: int[]
  contract: |
    schema:
    - {name: p, properties: [{name: id}]}
    - name: t
      properties:
      - {name: c, logicalType: array, items: {logicalType: integer, relationships: [{to: p.id}]}}
  fails: field_relationships
  kept: ('[1,null]'),('[]')
  broken: ('[1,2]')

- id: items_type
  promise: nested-type
  native: int[]
  column: {logicalType: array, items: {logicalType: integer}}
  fails: field_type
  kept: ('[1,-2,null]'),('[]')
  broken:
    text: {native: 'text[]', rows: '(''["1"]'')'}
    fraction: {native: 'float8[]', rows: "('[1,1.5]')"}
    boolean: {native: 'boolean[]', rows: "('[true]')"}

- id: json_types
  promise: nested-type/json
  type: '@JSON@'
  column:
    logicalType: object
    properties:
    - {name: s, logicalType: string}
    - {name: n, logicalType: number}
    - {name: b, logicalType: boolean}
    - {name: d, logicalType: date}
    - {name: ts, logicalType: timestamp}
    - {name: a, logicalType: array}
    - {name: o, logicalType: object}
  fails: field_type
  kept:
    ok: ('{"s":"1","n":1,"b":false,"d":"2024-02-29","ts":"2024-02-29T10:00:00Z","a":[],"o":{}}'),('{"n":-1.5e3}')
    absent: ('{}')
    nulls: ('{"s":null,"n":null,"b":null,"d":null,"ts":null,"a":null,"o":null}')
  broken:
    number_for_string: ('{"s":1}')
    object_for_string: ('{"s":{}}')
    string_for_number: ('{"n":"1"}')
    string_for_boolean: ('{"b":"true"}')
    number_for_boolean: ('{"b":1}')
    no_leap_day: ('{"d":"2023-02-29"}')
    number_for_date: ('{"d":20240229}')
    word_for_timestamp: ('{"ts":"now"}')
    string_for_array: ('{"a":"[]"}')
    array_for_object: ('{"o":[]}')

# A value of the wrong JSON type is bad data. It must not make the query error.
- id: json_wrong_type
  promise: nested-type/json
  type: '@JSON@'
  column: {logicalType: array, logicalTypeOptions: {maxItems: 9}, items: {logicalType: integer, logicalTypeOptions: {minimum: 0}}}
  broken:
    under_bound: {rows: '(''[1,"x"]'')', fails: [field_type, field_type|field_minimum]}
    for_array: {rows: "('[1]'),('5'),('{}')", fails: [field_type, field_type|field_max_items]}
    hides_nothing: {rows: '(''["x",-1]'')', fails: [field_type, field_minimum]}

- id: property_required
  promise: properties
  sql: &pair create type pair as @STRUCT@(a int, b text)
  native: pair
  column: &a_required
    logicalType: object
    properties: [{name: a, logicalType: integer, required: true}, {name: b, logicalType: string}]
  fails: field_required
  kept: ('{"a":0,"b":"x"}'),('{"a":1}')
  broken:
    absent: ('{"b":"x"}')
    is_null: ('{"a":null,"b":"x"}')
    all_absent: ('{}')

- id: null_parent
  promise: null-parent
  sql: *pair
  native: pair
  column: *a_required
  fails: field_required
  kept:
    excuses: ('{"a":1}'),(null)
    is_not_a_null_child:
      rows: ('{"a":null,"b":null}'),('{"a":1,"b":null}')
      column: &parent_required {logicalType: object, required: true, properties: [{name: a}, {name: b}]}
  broken:
    excuses_no_other_row: (null),('{"a":null}')
    required: {rows: (null), column: *parent_required}

- id: struct
  promise: null-parent/native
  sql: create type one as @STRUCT@(a int)
  type: one
  column: {logicalType: object, properties: [{name: a, logicalType: integer, required: true}]}
  fails: field_required
  kept:
    null_parent_duck: (row(1)::one),(null)
  broken:
    required_duck: (row(null))

- id: struct_field
  promise: nested-type/native
  type: one
  column: {logicalType: object, properties: [{name: a, logicalType: integer, physicalType: integer}]}
  kept:
    same: create type one as @STRUCT@(a int)
  broken:
    wider: {sql: create type one as @STRUCT@(a bigint), fails: field_physical_type}
    text:
      sql: create type one as @STRUCT@(a text)
      column: {logicalType: object, properties: [{name: a, logicalType: integer}]}
      fails: field_type
    absent:
      sql: create type one as @STRUCT@(a int)
      column: {logicalType: object, properties: [{name: a}, {name: z}]}
      fails: field_is_present

- id: jsonb_nested
  promise: properties/json
  type: '@JSON@'
  rows: ('{"a":1,"b":2}')
  column: {logicalType: object, physicalType: '@JSON@', properties: [{name: a, logicalType: integer, required: true}]}
  fails: field_required
  kept:
    ok: {}
    plain_json: {type: json, column: &plain {logicalType: object, properties: [{name: a, required: true}]}}
    falsy: {column: *plain, rows: '(''{"a":""}''),(''{"a":false}''),(''{"a":"null"}''),(''{"a":[]}'')'}
  broken:
    required:
      column: {logicalType: object, physicalType: '@JSON@', properties: [{name: z, logicalType: integer, required: true}]}
    plain_json_null: {type: json, column: *plain, rows: '(''{"a":null}'')'}
    only_deeper: ('{"b":{"a":1}}')

- id: json_awkward_keys
  promise: properties/json
  type: '@JSON@'
  column:
    logicalType: object
    properties:
    - {name: x.y, required: true}
    - {name: it's, required: true}
    - {name: a/b, required: true}
    - {name: '*', required: true}
    - {name: '0', required: true}
    - {name: q"q, required: true}
  fails: field_required
  kept: ('{"x.y":1,"it''s":1,"a/b":1,"*":1,"0":1,"q\"q":1}')
  broken:
    dot_is_no_path: ('{"x":{"y":1},"it''s":1,"a/b":1,"*":1,"0":1,"q\"q":1}')
    star_is_no_wildcard: ('{"x.y":1,"it''s":1,"a/b":1,"0":1,"q\"q":1}')

- id: property
  promise: properties
  sql: *pair
  native: pair
  column:
    logicalType: object
    properties:
    - {name: amount, physicalName: a, logicalType: integer, unique: true, logicalTypeOptions: {maximum: 10, format: u8}}
    - {name: b, logicalType: string, enum: [{value: x}, {value: xx}], logicalTypeOptions: {maxLength: 1}}
  kept: ('{"a":9,"b":"x"}'),('{"a":10}'),('{}'),('{}')
  broken:
    maximum: {rows: '(''{"a":11}'')', fails: field_maximum}
    width: {rows: '(''{"a":-1}'')', fails: field_format}
    unique: {rows: '(''{"a":1}''),(''{"a":1,"b":"x"}'')', fails: field_unique}
    enum: {rows: '(''{"b":"y"}'')', fails: field_enum}
    length: {rows: '(''{"b":"xx"}'')', fails: field_max_length}

- id: property_rule
  promise: properties
  sql: *pair
  native: pair
  column:
    logicalType: object
    properties:
    - {name: a, logicalType: integer, quality: [{metric: nullValues, mustBe: 0}]}
    - {name: b, logicalType: string, quality: [{metric: invalidValues, arguments: {validValues: [x]}, mustBe: 0}]}
  kept: ('{"a":1,"b":"x"}'),(null)
  broken:
    nulls: {rows: '(''{"a":null}'')', fails: field_null_values}
    invalid: {rows: '(''{"a":1,"b":"y"}'')', fails: field_invalid_values}

- id: array_of_objects
  promise: deep
  sql: *pair
  native: pair[]
  column:
    logicalType: array
    items:
      logicalType: object
      properties:
      - {name: a, logicalType: integer, required: true, logicalTypeOptions: {minimum: 0}}
      - {name: b, logicalType: string}
  kept: ('[{"a":0},{"a":1,"b":"x"}]'),('[null]'),('[]'),(null)
  broken:
    required: {rows: '(''[{"a":1},{}]'')', fails: field_required}
    minimum: {rows: '(''[{"a":1}]''),(''[{"a":1},{"a":-1}]'')', fails: field_minimum}

- id: three_levels
  promise: deep
  sql: >-
    create type entry as @STRUCT@(tags text[]); create type basket as @STRUCT@(lines entry[]);
    create type sale as @STRUCT@(basket basket)
  native: sale
  column:
    logicalType: object
    properties:
    - name: basket
      logicalType: object
      properties:
      - name: lines
        logicalType: array
        required: true
        logicalTypeOptions: {minItems: 1}
        items:
          logicalType: object
          properties:
          - {name: tags, logicalType: array, items: {logicalType: string, logicalTypeOptions: {maxLength: 1}}}
  kept:
    ok: ('{"basket":{"lines":[{"tags":["a"]},{"tags":null},{}]}}')
    null_in_the_middle: ('{"basket":null}'),('{}')
  broken:
    leaf: {rows: '(''{"basket":{"lines":[{"tags":["a"]},{"tags":["a","bb"]}]}}'')', fails: field_max_length}
    no_lines: {rows: '(''{"basket":{"lines":[]}}'')', fails: field_min_items}
    null_lines: {rows: '(''{"basket":{"lines":null}}'')', fails: field_required}

- id: array_of_arrays
  promise: deep
  native: {duckdb: 'int[][]'}
  column:
    logicalType: array
    items: {logicalType: array, logicalTypeOptions: {maxItems: 2}, items: {logicalType: integer, logicalTypeOptions: {minimum: 0}}}
  kept: ('[[1,2],[3],[],null]')
  broken:
    leaf: {rows: "('[[1],[2,-1]]')", fails: field_minimum}
    inner_length: {rows: "('[[1,2,3]]')", fails: field_max_items}

- id: property_count
  promise: property-count
  sql: *pair
  native: pair
  rows: ('{"a":1,"b":"x"}'),(null)
  kept:
    on_bounds: {column: {logicalType: object, properties: &ab [{name: a}, {name: b}], logicalTypeOptions: {minProperties: 2, maxProperties: 2}}}
  broken:
    few: {column: {logicalType: object, properties: *ab, logicalTypeOptions: {minProperties: 3}}, fails: field_min_properties}
    many: {column: {logicalType: object, properties: *ab, logicalTypeOptions: {maxProperties: 1}}, fails: field_max_properties}

- id: maxProperties
  promise: property-count/json
  type: '@JSON@'
  column: {logicalType: object, physicalType: '@JSON@', logicalTypeOptions: {maxProperties: 1}}
  fails: field_max_properties
  broken: ('{"a":1,"b":2}')
  kept: ('{"a":{"b":1,"c":2}}'),('{}')

- id: minProperties
  promise: property-count/json
  type: '@JSON@'
  column: {logicalType: object, physicalType: '@JSON@', logicalTypeOptions: {minProperties: 3}}
  fails: field_min_properties
  expect: broken
  rows: ('{"a":1,"b":2}')
  broken:
    empty: ('{}')

- id: required_properties
  promise: required-properties
  sql: *pair
  native: pair
  column: {logicalType: object, properties: *ab, logicalTypeOptions: {required: [a, b]}}
  fails: field_required_properties
  kept: ('{"a":1,"b":""}'),(null)
  broken: ('{"a":1}')

- id: map_key
  promise: map.key
  native: {duckdb: 'map(text,int)'}
  column:
    logicalType: map
    map:
      key: {logicalType: string, logicalTypeOptions: {pattern: '^[a-z.]+$', maxLength: 3}}
      value: {logicalType: integer}
  kept: ('{"a":1,"x.y":2}'),('{}'),(null)
  broken:
    pattern: {rows: '(''{"a":1,"B":2}'')', fails: field_regex}
    of_null_value: {rows: '(''{"long":null}'')', fails: field_max_length}

- id: map_value
  promise: map.value
  native: {duckdb: 'map(text,int)'}
  column:
    logicalType: map
    map: {key: {logicalType: string}, value: {logicalType: integer, required: true, logicalTypeOptions: {minimum: 0}}}
  kept: ('{"a":0,"x.y":2}'),('{}'),(null)
  broken:
    minimum: {rows: '(''{"a":1,"x.y":-1}'')', fails: field_minimum}
    required: {rows: '(''{"a":null}'')', fails: field_required}
    type:
      native: {duckdb: 'map(text,text)'}
      rows: ('{"a":"1"}')
      column: {logicalType: map, map: {key: {logicalType: string}, value: {logicalType: integer}}}
      fails: field_type

- id: map_value
  promise: map.value/native
  type: {duckdb: 'map(text,int)', postgres: jsonb}
  column:
    logicalType: map
    map: {key: {logicalType: string}, value: {logicalType: integer, logicalTypeOptions: {minimum: 0}}}
  fails: field_minimum
  kept:
    ok: {rows: {duckdb: "(map{'a':1}),(null)", postgres: '(''{"a":1}''),(null)'}}
  broken:
    duck: {rows: {duckdb: "(map{'a':-1})", postgres: '(''{"a":-1}'')'}}

- id: map_of_objects
  promise: map.value
  native: {duckdb: 'map(text,struct(a int))'}
  column:
    logicalType: map
    map:
      key: {logicalType: string}
      value: {logicalType: object, properties: [{name: a, logicalType: integer, required: true}]}
  fails: field_required
  kept: ('{"k":{"a":1},"l":null}')
  broken: ('{"k":{"a":1},"l":{"a":null}}')

- id: dimensions
  promise: dimensions
  native: real[]
  column: {logicalType: vector, logicalTypeOptions: {dimensions: 2}}
  fails: field_dimensions
  kept: ('[3,4]'),(null)
  broken:
    long: ('[1,2]'),('[1,2,3]')
    empty: ('[]')

- id: vector_dimensions
  promise: dimensions/native
  type: real[]
  column: {logicalType: vector, physicalType: 'real[]', logicalTypeOptions: {dimensions: 3}}
  fails: field_dimensions
  broken: (array[1,2])
  kept: (array[1,2,3])

- id: normalized
  promise: normalized
  native: real[]
  column: &unit {logicalType: vector, logicalTypeOptions: {dimensions: 2, normalized: true}}
  fails: field_normalized
  kept: ('[0.6,-0.8]'),('[0.70710677,0.70710677]'),('[0,1]'),(null)
  broken:
    sums_to_one: ('[0.5,0.5]')
    zero: ('[0,0]')

- id: vector_normalized
  promise: normalized/native
  type: real[2]
  column: *unit
  fails: field_normalized
  broken:
    duck: (array[3,4])
    nan: (array['NaN'::real,1])

- id: element_type
  promise: elementType
  native: real[]
  column: {logicalType: vector, logicalTypeOptions: {dimensions: 2, elementType: float32}}
  fails: field_element_type|field_type
  kept: ('[0.5,1]')
  broken:
    text: {native: 'text[]', rows: '(''["a","b"]'')'}
    fraction_in_int8:
      rows: ('[0.5,1]')
      column: {logicalType: vector, logicalTypeOptions: {dimensions: 2, elementType: int8}}
      fails: field_element_type
