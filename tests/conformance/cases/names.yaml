# How a name in the contract finds its table or column.

- id: physical_name
  promise: physicalName
  table:
    physicalName: real_t
    properties: [{name: c, physicalName: real_c, required: true}, {name: d, physicalName: c}]
  fails: field_required
  kept:
    wins: create table t(c int); insert into t values (null); create table real_t as select 1 real_c, null::int c
  broken:
    wins_over_clean_name: create table t as select 1 c; create table real_t as select null::int real_c, 1 c
    table_absent: {sql: create table t(c int), fails: model_exists}
    column_absent: {sql: create table real_t(c int), fails: field_is_present}

- id: qualified_name
  promise: qualified-name
  column: {required: true}
  table: {physicalName: '@SCHEMA@__far.t'}
  fails: field_required
  kept: create table t as select null::int c; create schema @SCHEMA@__far; create table @SCHEMA@__far.t as select 1 c
  broken: create table t as select 1 c; create schema @SCHEMA@__far; create table @SCHEMA@__far.t as select null::int c

- id: table_in_another_schema
  promise: qualified-name
  fails: model_exists
  broken: create schema @SCHEMA@__far; create table @SCHEMA@__far.t(c int)

- id: upper_case_columns
  promise: name-case
  column: {required: true}
  fails: field_required
  kept: create table "T"("C" int); insert into "T" values (1)
  broken: create table "T"("C" int); insert into "T" values (null)

- id: upper_case_contract
  promise: name-case
  type: int
  table: {name: T, properties: [{name: C, required: true}]}
  fails: field_required
  kept: (1)
  broken: (null)

# DuckDB cannot hold two names that differ only in case.
- id: exact_name
  promise: name-case
  fails: field_required
  column: {required: true}
  sql: {postgres: 'create table t("C" int, c int)'}
  table: {properties: [{name: c, required: true}, {name: C}]}
  kept:
    column_wins: (null,1)
    table_wins:
      table: {}
      sql: {postgres: 'create table "T" as select null::int c; create table t as select 1 c'}
  broken:
    column_loses_nothing: (1,null)
    table_loses_nothing:
      table: {}
      sql: {postgres: 'create table "T" as select 1 c; create table t as select null::int c'}

- id: name_is_no_wildcard
  promise: name-case
  table: {name: a_b}
  fails: model_exists
  broken: create table axb(c int)

- id: mixed_case_reserved
  promise: quoting
  table:
    name: Order
    properties:
    - {name: userId, required: true, unique: true}
    - {name: select, required: true}
    - {name: a b, required: true}
    - {name: x.y}
  fails: field_required
  kept: create table "Order"("userId" int, "select" int, "a b" int, "x.y" int); insert into "Order" values (1,1,1,1)
  broken: create table "Order"("userId" int, "select" int, "a b" int, "x.y" int); insert into "Order" values (1,null,1,1)

- id: awkward_names
  promise: quoting
  sql: create table t("a""b" int, "it's" int, "100%" int, "größe" int, "a\b" int, "?" int, "user" text)
  table:
    properties:
    - {name: a"b, required: true, unique: true}
    - {name: it's, required: true}
    - {name: 100%, required: true}
    - {name: größe, required: true}
    - {name: a\b, required: true}
    - {name: '?', required: true}
    - {name: user, required: true}
  fails: field_required
  kept: (1,1,1,1,1,1,'x')
  broken:
    quote: (null,1,1,1,1,1,'x')
    function_name: (1,1,1,1,1,1,null)

- id: column_named_like_its_table
  promise: quoting
  sql: create table t(t int, n int, "count" int)
  table: {properties: [{name: t, required: true}, {name: n, unique: true}, {name: count, unique: true}]}
  fails: field_unique
  kept: (1,1,1),(1,2,2)
  broken: (1,1,1),(2,2,1)

- id: dotted_column
  promise: dotted-column
  table: {name: Order, properties: [{name: x.y, required: true}, {name: userId}, {name: select}, {name: a b}]}
  fails: field_required
  kept: create table "Order"("userId" int, "select" int, "a b" int, "x.y" int); insert into "Order" values (1,1,1,1)
  broken: create table "Order"("userId" int, "select" int, "a b" int, "x.y" int); insert into "Order" values (1,1,1,null)

- id: dotted_column_beside_struct
  promise: dotted-column
  sql: create type one as @STRUCT@(y int); create table t(x one, "x.y" int)
  table: {properties: [{name: x, logicalType: object, properties: [{name: y}]}, {name: x.y, required: true}]}
  fails: field_required
  kept: (row(null),1)
  broken: (row(1),null)

- id: duplicateValues_physicalName
  promise: logical-names
  expect: kept
  sql: create table t(c_phys int)
  rows: (1),(2)
  column: {physicalName: c_phys}
  table: {quality: [{metric: duplicateValues, arguments: {properties: [c]}, mustBe: 0}]}
  fails: model_duplicate_values
  broken:
    repeated: (1),(1)

- id: reference_by_logical_name
  promise: logical-names
  sql: create table real_p as select 1 real_id; create table t(real_c int)
  contract: |
    schema:
    - {name: p, physicalName: real_p, properties: [{name: id, physicalName: real_id}]}
    - name: t
      properties:
      - {name: c, physicalName: real_c, relationships: [{to: p.id}]}
  fails: field_relationships
  kept: (1)
  broken: (2)

- id: element_by_logical_name
  promise: logical-names
  sql: create table t(real_c timestamptz)
  table: {name: events, physicalName: t}
  column: {physicalName: real_c}
  contract: 'slaProperties: [{property: latency, value: 1, unit: d, element: events.c}]'
  fails: servicelevel_freshness
  kept: (now())
  broken: (now()-interval '2 days')
