# Tables, columns and types.

- id: missing_table
  promise: table-exists
  fails: model_exists
  expect: broken
  broken:
    no_props: {contract: 'schema: [{name: t}]'}
    with_promises: {column: {required: true}, table: {quality: [{metric: rowCount, mustBe: 0}]}}
    deprecated: {contract: 'status: deprecated'}
    second_of_two: {type: int, contract: 'schema: [{name: t, properties: [{name: c}]}, {name: u}]'}
  kept:
    is_only_empty: create table t(c int)
    is_a_view: create view t as select 1 c

- id: missing_column
  promise: column-exists
  sql: create table t(c int)
  table: {properties: [{name: c}, {name: d}]}
  fails: field_is_present
  expect: broken
  broken:
    with_promises: {table: {properties: [{name: c}, {name: d, logicalType: integer, required: true, unique: true}]}}
    hides_nothing:
      rows: (null)
      table: {properties: [{name: c, required: true}, {name: d, required: true}]}
      fails: [field_is_present, field_required]
    dropped: create table t(c int, d int); alter table t drop column d
    system_name: {table: {properties: [{name: c}, {name: rowid}]}}
    postgres_system_name: {table: {properties: [{name: c}, {name: xmin}]}}
  kept:
    is_only_reordered: create table t(d int, c int)

- id: draft
  promise: pending
  type: int
  contract: |
    status: draft
    schema:
    - {name: t, properties: [{name: c, required: true}]}
    - {name: planned, properties: [{name: c}]}
  fails: field_required
  warned:
    not_built_yet: {}
    proposed:
      contract: |
        status: proposed
        schema:
        - {name: t, properties: [{name: c}]}
        - {name: planned, properties: [{name: c, required: true}]}
  broken:
    built_table_is_checked: (null)
  kept:
    built: create table planned(c int)

- id: measure
  promise: measure
  type: int
  rows: (1)
  fails: field_is_present
  kept:
    is_no_column: {table: {properties: [{name: c}, {name: total, semanticType: measure, logicalType: number}]}}
  broken:
    but_dimension_is: {table: {properties: [{name: c}, {name: region, semanticType: dimension}]}}

- id: undeclared
  promise: undeclared
  warned: create table t(c int, extra int)
  kept:
    none: create table t(c int)
    table: create table t(c int); create table u(x int)
    dlt_columns: create table t(c int, _dlt_id text, _dlt_load_id text)
    dlt_child_columns: create table t(c int, _dlt_id text, _dlt_parent_id text, _dlt_root_id text, _dlt_list_idx bigint)

- id: undeclared_as_error
  promise: undeclared-as-error
  files: {troth.toml: undeclared_columns = "error"}
  fails: undeclared_columns
  broken:
    extra: create table t(c int, extra int)
    underscore: create table t(c int, _extra int)
  kept:
    none: create table t(c int)
    dlt_columns: create table t(c int, _dlt_id text, _dlt_load_id text)
    json_keys:
      type: '@JSON@'
      rows: ('{"a":1,"extra":2}')
      column: {logicalType: object, properties: [{name: a, logicalType: integer}]}

- id: table_promised
  promise: object-physicalType
  table: {physicalType: table}
  warned: create view t as select 1 c
  kept:
    table: create table t(c int)
    view_as_view: {sql: create view t as select 1 c, table: {physicalType: view}}
    partitioned: {sql: {postgres: create table t(c int) partition by range (c)}}

- id: materialized_view
  promise: physicalType
  expect: kept
  sql: {postgres: create materialized view t as select 1 c, duckdb: create view t as select 1 c}
  column: {physicalType: integer, required: true}
  fails: field_physical_type
  broken:
    wrong_type:
      id: matview_wrong_type
      sql: {postgres: "create materialized view t as select 'x'::text c", duckdb: "create view t as select 'x' c"}

- id: physical
  promise: physicalType
  fails: field_physical_type
  kept:
    alias_ok: {type: integer, rows: (1), column: {physicalType: int4}}
    bigint_alias: {type: bigint, column: {physicalType: INT8}}
    double_alias: {type: float8, column: {physicalType: double precision}}
    real_alias: {type: real, column: {physicalType: float4}}
    bool_alias: {type: boolean, column: {physicalType: bool}}
    varchar_alias: {type: varchar, column: {physicalType: character varying}}
    text: {type: text, column: {physicalType: TEXT}}
    uuid: {type: uuid, column: {physicalType: uuid}}
    json: {type: '@JSON@', column: {physicalType: '@JSON@'}}
  broken:
    wrong_duck: {type: int, rows: (1), column: {physicalType: varchar}}
    wider_integer: {type: bigint, rows: (1), column: {physicalType: integer}}
    narrower_integer: {type: smallint, rows: (1), column: {physicalType: integer}}
    int8_is_no_byte: {type: {duckdb: tinyint, postgres: smallint}, column: {physicalType: int8}}
    narrower_float: {type: real, column: {physicalType: double precision}}
    float_for_decimal: {type: float8, column: {physicalType: numeric}}
    text_for_uuid: {type: text, column: {physicalType: uuid}}
    timestamp_for_date: {type: timestamp, column: {physicalType: date}}
    json_for_jsonb: {type: {postgres: json}, column: {physicalType: jsonb}}

- id: physical
  promise: physicalType/precision
  column: {physicalType: 'numeric(10,2)'}
  rows: (1)
  fails: field_physical_type
  kept:
    same_precision: {type: 'decimal(10,2)'}
    decimal: {id: decimal_alias_ok, type: 'numeric(16,4)', column: {logicalType: number, physicalType: 'DECIMAL(16, 4)'}}
    bare: {id: bare_physical_type_ok, type: 'numeric(16,4)', column: {physicalType: NUMERIC}}
    implied_scale: {type: 'numeric(10,0)', column: {physicalType: numeric(10)}}
  broken:
    scale: {type: 'numeric(10,4)'}
    precision: {type: 'numeric(12,2)'}
    numeric_unbounded: {type: numeric, rows: (1.23456)}

- id: physical
  promise: physicalType/length
  type: varchar(50)
  column: {physicalType: varchar(10)}
  fails: field_physical_type
  kept:
    length: {id: length_not_kept_by_engine_ok, type: varchar(3), rows: ('abc'), column: {physicalType: varchar(3)}}
    length_in_characters: {type: varchar(3), rows: "('日本語'),(null)", column: {physicalType: varchar(3)}}
    length_not_declared: {rows: ('x'), column: {physicalType: varchar}}
    length_judged_by_values: {rows: {duckdb: ('x')}}
  broken:
    varchar_len: {rows: {postgres: ('x')}}
    value_too_long: {rows: ('elevenchars'), fails: field_physical_type|field_max_length}

- id: physical
  promise: physicalType/zone
  fails: field_physical_type
  kept:
    zone: {type: timestamptz, column: {physicalType: timestamp with time zone}}
    no_zone: {type: timestamp, column: {physicalType: timestamp without time zone}}
  broken:
    zone_lacking: {type: timestamp, column: {physicalType: timestamptz}}
    zone_surplus: {type: timestamptz, column: {physicalType: timestamp}}
    time_zone_surplus: {type: timetz, column: {physicalType: time}}

- id: physical_array
  promise: physicalType/element
  column: {physicalType: 'integer[]'}
  fails: field_physical_type
  kept:
    alias: {type: 'int4[]'}
  broken:
    elem: {type: 'text[]', rows: "(array['a'])"}
    wider_elem: {type: 'bigint[]'}
    is_scalar: {type: int}
    for_scalar: {type: 'int[]', column: {physicalType: integer}}
    elem_scale: {type: 'numeric(10,4)[]', column: {physicalType: 'numeric(10,2)[]'}}

- id: logical_string
  promise: logicalType
  column: {logicalType: string}
  fails: field_type
  kept:
    text: {type: text}
    char: {type: char(2)}
    uuid: {type: uuid}
    enum:
      id: pg_enum_type_ok
      sql: create type m as enum('a','b')
      type: m
      rows: ('a')
      column: {logicalType: string, required: true, enum: [{value: a}, {value: b}]}
    domain: {sql: {postgres: create domain code as text}, type: code}
  broken:
    is_int: {type: int, rows: (1)}
    is_date: {type: date}
    is_array: {type: 'text[]'}

- id: logical_int
  promise: logicalType
  column: {logicalType: integer}
  fails: field_type
  kept:
    smallint: {type: smallint}
    bigint: {type: bigint, rows: (9007199254740993)}
    unsigned: {type: {duckdb: ubigint}}
    hugeint: {type: {duckdb: hugeint}}
  broken:
    is_text: {type: text, rows: ('x')}
    is_text_of_digits: {type: text, rows: ('1')}
    is_float: {type: float8, rows: (1)}
    is_interval: {type: interval}
    is_boolean: {type: boolean}

- id: integer_in
  promise: logicalType/decimal
  column: {logicalType: integer}
  fails: field_type
  kept:
    scale_zero_ok: {type: 'decimal(38,0)', rows: (7)}
    unbounded_whole: {type: {postgres: numeric}, rows: '(7),(8.00),(null)'}
  broken:
    scale_two: {type: 'decimal(10,2)', rows: (7)}
    unbounded_fraction: {type: {postgres: numeric}, rows: '(7),(7.5)'}
    unbounded_nan: {type: {postgres: numeric}, rows: ('NaN')}

- id: logical
  promise: logicalType
  fails: field_type
  kept:
    number_float: {type: real, column: {logicalType: number}}
    number_decimal: {type: 'numeric(10,2)', column: {logicalType: number}}
    boolean: {type: boolean, column: {logicalType: boolean}}
    date: {type: date, column: {logicalType: date}}
    timestamp: {type: timestamp, column: {logicalType: timestamp}}
    timestamp_zoned: {type: timestamptz, column: {logicalType: timestamp}}
    time: {type: time, column: {logicalType: time}}
    array: {type: 'int[]', column: {logicalType: array}}
  broken:
    number_is_text: {type: text, rows: ('1.5'), column: {logicalType: number}}
    boolean_is_int: {type: int, rows: (1), column: {logicalType: boolean}}
    timestamp_is_date: {type: date, column: {logicalType: timestamp}}
    timestamp_is_time: {type: time, column: {logicalType: timestamp}}
    time_is_timestamp: {type: timestamp, column: {logicalType: time}}
    array_is_int: {type: int, column: {logicalType: array}}
    object_is_array: {type: 'int[]', column: {logicalType: object}}
    object_is_text: {type: text, rows: "('{}')", column: {logicalType: object}}

- id: jsonb_as
  promise: logicalType/json
  type: '@JSON@'
  column: {logicalType: object}
  fails: field_type
  kept:
    object_ok: ('{"a":1,"b":2}')
    plain_json_object: {type: json, rows: "('{}'),(null)"}
    array: {rows: "('[1]'),('[]'),(null)", column: {logicalType: array}}
  broken:
    object_holds_array: ('{}'),('[1]')
    object_holds_string: ('"{}"')
    array_holds_object: {rows: "('[]'),('{}')", column: {logicalType: array}}
    array_holds_number: {rows: ('1'), column: {logicalType: array}}

- id: date_as_timestamp
  promise: logicalType/date-before-3.1
  type: timestamp
  rows: (now())
  column: {logicalType: date}
  fails: field_type
  kept:
    v302: {id: v302_date_covers_timestamp_ok, contract: 'apiVersion: v3.0.2'}
    v302_zoned: {type: timestamptz, contract: 'apiVersion: v3.0.2'}
  broken:
    v320: {id: logical_date_is_ts}
    v310: {contract: 'apiVersion: v3.1.0'}

- id: text_as_integer
  promise: conflicting-types
  type: text
  column: {logicalType: integer, physicalType: text}
  fails: field_type
  kept: ('1'),('-20'),(null)
  broken:
    word: {id: logical_contradicts_physical, rows: ('x')}
    fraction: ('1'),('1.5')
    empty: ('')
    not_text: {type: int, rows: (1), fails: field_physical_type}

- id: text_as_number
  promise: conflicting-types
  type: text
  column: {logicalType: number, physicalType: text, logicalTypeOptions: {maximum: 10}}
  fails: field_type
  kept: ('9'),('-1.5'),('10.0'),(null)
  broken:
    two_points: ('1.2.3')
    compared_as_number: {rows: ('010.5'), fails: field_maximum}

- id: text_as_date
  promise: conflicting-types
  type: text
  column: {logicalType: date, physicalType: text}
  fails: field_type
  kept: ('2024-02-29'),('2000-02-29'),(null)
  broken:
    no_leap_day: ('2023-02-29')
    no_leap_century: ('1900-02-29')
    month_13: ('2024-13-01')
    engine_keyword: ('today')
    infinity: ('infinity')
    trailing_text: ('2024-01-01 or so')

- id: text_as
  promise: conflicting-types
  type: text
  fails: field_type
  kept:
    timestamp:
      column: {logicalType: timestamp, physicalType: text}
      rows: ('2024-02-29T23:59:59Z'),('2024-02-29T10:00:00.5+02:00')
    boolean: {column: {logicalType: boolean, physicalType: text}, rows: "('true'),('false')"}
    time: {column: {logicalType: time, physicalType: text}, rows: ('23:59:59')}
  broken:
    timestamp_hour_25: {column: {logicalType: timestamp, physicalType: text}, rows: ('2024-02-29T25:00:00Z')}
    boolean_maybe: {column: {logicalType: boolean, physicalType: text}, rows: ('maybe')}
    time_minute_61: {column: {logicalType: time, physicalType: text}, rows: ('10:61:00')}
