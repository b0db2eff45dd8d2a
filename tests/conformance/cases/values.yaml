# Promises about single values.

- id: required
  promise: required
  type: int
  column: {required: true}
  fails: field_required
  broken: (1),(null)
  kept:
    ok: (1),(0)
    empty_table: {}
    empty_string: {type: text, rows: "(''),('null')"}
    nan: {type: float8, rows: ('NaN')}
    empty_array: {type: 'int[]', rows: "(array[]::int[]),(array[null::int])"}
    switched_off: {column: {required: false}, rows: (null)}

- id: null_breaks_nothing_else
  promise: nulls
  sql: create table t(s text, n numeric(10,2), d date, a int[])
  rows: (null,null,null,null),(null,null,null,null)
  table:
    properties:
    - name: s
      logicalType: string
      unique: true
      enum: [{value: a@example.org}]
      logicalTypeOptions: {minLength: 1, maxLength: 20, pattern: a, format: email}
      relationships: [{to: t.s}]
      quality:
      - {metric: invalidValues, arguments: {validValues: [a@example.org]}, mustBe: 0}
      - {metric: duplicateValues, mustBe: 0}
    - {name: n, logicalType: number, logicalTypeOptions: {minimum: 1, exclusiveMaximum: 5, multipleOf: 2, format: f32}}
    - {name: d, logicalType: date, logicalTypeOptions: {minimum: '2020-01-01'}}
    - {name: a, logicalType: array, logicalTypeOptions: {minItems: 1, uniqueItems: true}, items: {logicalType: integer, required: true}}
  expect: kept
  fails: field_minimum
  broken:
    and_hides_nothing: (null,null,null,null),(null,0,null,null)

- id: enum
  promise: enum
  type: text
  column: {logicalType: string, enum: [{value: a}, {value: b}]}
  fails: field_enum
  expect: broken
  rows: ('a'),('z')
  kept: ('a'),('b'),(null)
  broken:
    trailing_space: ('a ')
    empty_string: ('')
    joined: ('ab')
    with_null_listed: {column: {logicalType: string, enum: [{value: a}, {value: null}]}}
    narrower_than_type: {sql: "create type m as enum('a','b','z')", type: m}

- id: enum_of
  promise: enum
  fails: field_enum
  kept:
    integers: {type: int, rows: '(1),(2)', column: &integers {logicalType: integer, enum: [{value: 1}, {value: 2}]}}
    decimals: {type: 'numeric(5,2)', rows: (1.50), column: &decimals {logicalType: number, enum: [{value: 1.5}]}}
    booleans: {type: boolean, rows: (true), column: &booleans {logicalType: boolean, enum: [{value: true}]}}
    dates: {type: date, rows: ('2024-02-29'), column: &dates {logicalType: date, enum: [{value: '2024-02-29'}]}}
    awkward_text:
      type: text
      rows: ('it''s'),('a\b'),('100%'),('日本')
      column: {logicalType: string, enum: [{value: it's}, {value: a\b}, {value: 100%}, {value: 日本}]}
    more_than_type:
      sql: create type m as enum('a')
      type: m
      rows: ('a')
      column: {logicalType: string, enum: [{value: a}, {value: b}]}
  broken:
    other_integer: {type: int, rows: (3), column: *integers}
    other_decimal: {type: 'numeric(5,2)', rows: (1.51), column: *decimals}
    other_boolean: {type: boolean, rows: (false), column: *booleans}
    other_date: {type: date, rows: ('2024-03-01'), column: *dates}

- id: enum_unquoted_NO
  promise: unquoted-NO
  expect: kept
  type: text
  rows: ('SE'),('NO')
  contract: |
    schema:
    - name: t
      properties:
      - {name: c, logicalType: string, enum: [{value: SE}, {value: NO}]}
  fails: field_enum
  broken:
    is_not_false: ('false')
  kept:
    in_valid_values:
      rows: ('NO'),('on'),('y')
      contract: |
        schema:
        - name: t
          properties:
          - name: c
            quality:
            - {metric: invalidValues, arguments: {validValues: [NO, on, y]}, mustBe: 0}

- id: enum_is_case_sensitive
  promise: case-sensitive
  expect: broken
  type: text
  rows: ('A')
  column: {logicalType: string, enum: [{value: a}]}
  fails: field_enum
  broken:
    in_citext: {type: {postgres: public.citext}}

- id: nocase
  promise: case-sensitive
  type: text collate @NOCASE@
  rows: ('A')
  broken:
    enum: {column: {logicalType: string, enum: [{value: a}]}, fails: field_enum}
    pattern: {column: {logicalType: string, logicalTypeOptions: {pattern: ^a$}}, fails: field_regex}
    valid_values:
      column: {quality: [{metric: invalidValues, arguments: {validValues: [a]}, mustBe: 0}]}
      fails: field_invalid_values
    relationship:
      sql: create table p(id text collate @NOCASE@); insert into p values ('a')
      contract: |
        schema:
        - {name: p, properties: [{name: id}]}
        - {name: t, properties: [{name: c, relationships: [{to: p.id}]}]}
      fails: field_relationships
    citext_pattern:
      type: {postgres: public.citext}
      column: {logicalType: string, logicalTypeOptions: {pattern: ^a$}}
      fails: field_regex
  kept:
    enum_exact: {column: {logicalType: string, enum: [{value: A}]}}
    pattern_exact: {column: {logicalType: string, logicalTypeOptions: {pattern: ^A$}}}
    unique: {rows: "('a'),('A')", column: {unique: true}}
    primary_key: {rows: "('a'),('A')", column: {primaryKey: true}}
    missing_values: {column: {quality: [{metric: missingValues, arguments: {missingValues: [a]}, mustBe: 0}]}}
    citext_unique: {type: {postgres: public.citext}, rows: "('a'),('A')", column: {unique: true}}

- id: minimum
  promise: minimum
  type: int
  column: {logicalType: integer, logicalTypeOptions: {minimum: 1}}
  fails: field_minimum
  expect: broken
  rows: (0)
  kept: (1),(2),(null)
  broken:
    of_zero: {rows: (-1), column: {logicalType: integer, logicalTypeOptions: {minimum: 0}}}
    fractional: {rows: (1), column: {logicalType: integer, logicalTypeOptions: {minimum: 1.4}}}
    beyond_the_type: {type: smallint, column: {logicalType: integer, logicalTypeOptions: {minimum: 100000}}}
    minus_infinity: {type: float8, rows: ('-Infinity'), column: {logicalType: number, logicalTypeOptions: {minimum: 0}}}
    beside_exclusive:
      id: min_and_exclusiveMin
      rows: (3)
      column: {logicalType: integer, logicalTypeOptions: {minimum: 5, exclusiveMinimum: 0}}

- id: maximum
  promise: maximum
  type: numeric
  column: {logicalType: number, logicalTypeOptions: {maximum: 10}}
  fails: field_maximum
  expect: broken
  rows: (10.01)
  kept:
    ok: (10),(-11),(null)
    float_on_bound: {type: float8, rows: (0.1), column: {logicalType: number, logicalTypeOptions: {maximum: 0.1}}}
    beyond_the_type: {type: smallint, rows: (1), column: {logicalType: integer, logicalTypeOptions: {maximum: 10000000000}}}
    bigint_on_bound:
      type: bigint
      rows: (9007199254740993)
      column: {logicalType: integer, logicalTypeOptions: {maximum: 9007199254740993}}
  broken:
    of_zero: {rows: (1), column: {logicalType: number, logicalTypeOptions: {maximum: 0}}}
    by_a_hair: {type: 'numeric(38,20)', rows: ('10.00000000000000000001')}
    infinity: {type: float8, rows: ('Infinity')}
    finer_than_scale: {type: 'numeric(5,2)', rows: (10), column: {logicalType: number, logicalTypeOptions: {maximum: 9.999}}}
    bigint:
      id: bigint_bound_is_exact
      type: bigint
      rows: (9007199254740993)
      column: {logicalType: integer, logicalTypeOptions: {maximum: 9007199254740992}}

- id: long_decimal_bound
  promise: maximum
  type: numeric(38,20)
  contract: |
    schema:
    - name: t
      properties:
      - {name: c, logicalType: number, logicalTypeOptions: {maximum: 0.10000000000000000001}}
  fails: field_maximum
  kept: ('0.10000000000000000001')
  broken: ('0.10000000000000000002')

- id: exclusiveMinimum
  promise: exclusiveMinimum
  type: int
  column: {logicalType: integer, logicalTypeOptions: {exclusiveMinimum: 0}}
  fails: field_exclusive_minimum
  broken: (0)
  kept: (1),(null)

- id: exclusiveMaximum
  promise: exclusiveMaximum
  type: numeric
  column: {logicalType: number, logicalTypeOptions: {exclusiveMaximum: 10}}
  fails: field_exclusive_maximum
  broken: (10)
  kept: (9.999),(null)

- id: both_exclusive_bounds
  promise: exclusiveMinimum
  type: int
  column: {logicalType: integer, logicalTypeOptions: {exclusiveMinimum: 0, exclusiveMaximum: 10}}
  kept: (1),(9)
  broken:
    low: {rows: (0), fails: field_exclusive_minimum}
    high: {rows: (10), fails: field_exclusive_maximum}

- id: nan
  promise: NaN
  type: float8
  rows: ('NaN')
  broken:
    minimum: {id: minimum_NaN, column: {logicalType: number, logicalTypeOptions: {minimum: 0}}, fails: field_minimum}
    maximum: {column: {logicalType: number, logicalTypeOptions: {maximum: 0}}, fails: field_maximum}
    exclusive_minimum: {column: {logicalType: number, logicalTypeOptions: {exclusiveMinimum: 0}}, fails: field_exclusive_minimum}
    exclusive_maximum: {column: {logicalType: number, logicalTypeOptions: {exclusiveMaximum: 0}}, fails: field_exclusive_maximum}
    real: {type: real, column: {logicalType: number, logicalTypeOptions: {minimum: 0}}, fails: field_minimum}
    decimal: {type: {postgres: 'numeric(10,2)'}, column: {logicalType: number, logicalTypeOptions: {minimum: 0}}, fails: field_minimum}
  kept:
    without_bound: {column: {logicalType: number}}
    is_not_infinity: {rows: ('Infinity'), column: {logicalType: number, logicalTypeOptions: {minimum: 0}}}

- id: v302_exclusive
  promise: exclusive-flag
  type: int
  contract: 'apiVersion: v3.0.2'
  column: {logicalType: integer, logicalTypeOptions: {minimum: 5, exclusiveMinimum: true, maximum: 9, exclusiveMaximum: true}}
  kept:
    inside: (6),(8)
    switched_off: {rows: (-5), column: {logicalType: integer, logicalTypeOptions: {minimum: -5, exclusiveMinimum: false}}}
  broken:
    on_minimum: {rows: (5), fails: field_exclusive_minimum|field_minimum}
    on_maximum: {rows: (9), fails: field_exclusive_maximum|field_maximum}

- id: date_excl
  promise: date-bounds
  type: date
  column: {logicalType: date, logicalTypeOptions: {exclusiveMinimum: '2020-01-01'}}
  fails: field_exclusive_minimum
  kept: ('2021-01-01')
  broken: ('2020-01-01')

- id: date_unquoted_bounds
  promise: date-bounds
  type: date
  contract: |
    schema:
    - name: t
      properties:
      - {name: c, logicalType: date, logicalTypeOptions: {minimum: 2024-02-29, maximum: 2024-02-29}}
  kept: ('2024-02-29'),(null)
  broken:
    day_before: {rows: ('2024-02-28'), fails: field_minimum}
    day_after: {rows: ('2024-03-01'), fails: field_maximum}
    infinity: {rows: ('infinity'), fails: field_maximum}

- id: ts_maximum
  promise: timestamp-bounds
  type: timestamptz
  column: {logicalType: timestamp, logicalTypeOptions: {maximum: '2030-01-01T00:00:00Z'}}
  fails: field_maximum
  expect: broken
  rows: ('2031-01-01')
  kept:
    on_bound: ('2030-01-01 00:00:00+00'),('2030-01-01 05:00:00+05')
    naive_on_bound: {type: timestamp, rows: ('2030-01-01 00:00:00')}
  broken:
    by_a_microsecond: ('2030-01-01 00:00:00.000001+00')
    by_its_offset: ('2029-12-31 23:00:00-02')
    naive: {type: timestamp, rows: ('2030-01-01 00:00:01')}

- id: ts_minimum_with_offset
  promise: timestamp-bounds
  type: timestamptz
  column: {logicalType: timestamp, logicalTypeOptions: {minimum: '2024-01-01T00:00:00-05:00'}}
  fails: field_minimum
  kept: ('2024-01-01 05:00:00+00')
  broken: ('2024-01-01 04:59:59+00')

- id: time_bounds
  promise: time-bounds
  type: time
  column: {logicalType: time, logicalTypeOptions: {minimum: '09:00:00', exclusiveMaximum: '17:00:00'}}
  kept: ('09:00:00'),('16:59:59.999999')
  broken:
    early: {rows: ('08:59:59.999999'), fails: field_minimum}
    late: {rows: ('17:00:00'), fails: field_exclusive_maximum}

- id: maxLength
  promise: maxLength
  type: text
  column: {logicalType: string, logicalTypeOptions: {maxLength: 2}}
  fails: field_max_length
  expect: broken
  rows: ('abc')
  kept:
    ok: ('ab'),(''),('😀😀'),(null)
    counts_characters_ok: {rows: "('Zoë'),('日本語')", column: &three {logicalType: string, logicalTypeOptions: {maxLength: 3}}}
    counts_characters_duck_ok: {type: varchar(9), rows: "('Zoë'),('日本語')", column: *three}
  broken:
    trailing_space: ('ab ')
    of_zero: {rows: ('a'), column: {logicalType: string, logicalTypeOptions: {maxLength: 0}}}
    on_uuid: {type: uuid, rows: ('6f9619ff-8b86-4011-b42d-00c04fc964ff')}
    on_enum_type: {sql: "create type m as enum('abc')", type: m}

- id: minLength
  promise: minLength
  type: text
  column: {logicalType: string, logicalTypeOptions: {minLength: 2}}
  fails: field_min_length
  kept: ('ab'),('  '),(null)
  broken:
    short: ('a')
    empty: ('')
    three_bytes: ('日')
    surrogate_pair: ('😀')

- id: multipleOf
  promise: multipleOf
  type: int
  column: {logicalType: integer, logicalTypeOptions: {multipleOf: 5}}
  fails: field_multiple_of
  expect: broken
  rows: (7)
  kept: (0),(5),(-10),(null)
  broken:
    negative: (-7)
    bigint: {type: bigint, rows: (9007199254740993), column: {logicalType: integer, logicalTypeOptions: {multipleOf: 2}}}
    fractional_step: {column: {logicalType: integer, logicalTypeOptions: {multipleOf: 2.5}}}

- id: multipleOf_decimal
  promise: multipleOf
  type: numeric(38,20)
  column: {logicalType: number, logicalTypeOptions: {multipleOf: 0.01}}
  fails: field_multiple_of
  kept:
    ok: {type: 'numeric(10,2)', rows: '(0.30),(19.99)'}
    wide: (0.30),(-19.99)
  broken:
    half_step: (0.305)
    by_a_hair: ('0.30000000000000000001')

- id: multipleOf_float
  promise: multipleOf/float
  type: float8
  column: {logicalType: number, logicalTypeOptions: {multipleOf: 0.01}}
  fails: field_multiple_of
  kept:
    ok: (0.3),(19.99)
    rounding: (0.1::float8 + 0.2::float8),(-0.07),(123456789.01),(0)
    real: {type: real, rows: '(0.3),(19.99)'}
  broken:
    half_step: (0.305)
    large: (1000000.005)
    tiny: (0.00001)
    nan: ('NaN')
    infinity: ('Infinity')

- id: ts_timezone
  promise: timezone
  column: {logicalType: timestamp, logicalTypeOptions: {timezone: true}}
  fails: field_timezone
  broken:
    'true': {type: timestamp, rows: (now())}
    'false': {type: timestamptz, column: &naive {logicalType: timestamp, logicalTypeOptions: {timezone: false}}}
    time_without: {type: time, column: &zoned_time {logicalType: time, logicalTypeOptions: {timezone: true}}}
  kept:
    true_ok: {type: timestamptz, rows: (now())}
    false_ok: {type: timestamp, column: *naive}
    time_with: {type: timetz, column: *zoned_time}
