# Rules of `type: sql`.

- id: sql
  promise: sql/result
  type: int
  rows: (1),(2),(3)
  fails: quality_sql
  kept:
    boolean_ok: {table: {quality: [{type: sql, query: 'select count(*)>0 from {object}', mustBe: true}]}}
    decimal_ok: {table: {quality: [{type: sql, query: 'select 0.1::numeric', mustBe: 0.1}]}}
    float: {table: {quality: [{type: sql, query: 'select avg(c::float8) / 4 from {object}', mustBe: 0.5}]}}
    false_wanted: {table: {quality: [{type: sql, query: 'select count(*)>9 from {object}', mustBe: false}]}}
  broken:
    decimal_lessThan: {table: {quality: [{type: sql, query: 'select 0.1::numeric', mustBeLessThan: 0.1}]}}
    boolean_false: {table: {quality: [{type: sql, query: 'select count(*)>9 from {object}', mustBe: true}]}}
    bigint: {table: {quality: [{type: sql, query: select 9007199254740993, mustBe: 9007199254740992}]}}
    nan: {table: {quality: [{type: sql, query: "select 'NaN'::float8", mustBeGreaterThan: 0}]}}
    second_of_two: {table: {quality: [{type: sql, query: select 0, mustBe: 0}, {type: sql, query: select 1, mustBe: 0}]}}
  warned:
    severity: {table: {quality: [{type: sql, query: select 1, mustBe: 0, severity: warning}]}}
    on_bound: {table: {quality: [{type: sql, query: select 5, mustBeBetween: [1, 5]}]}}
  undecided:
    text_result: {table: {quality: [{type: sql, query: "select 'none'", mustBe: 0}]}}
    two_columns: {table: {quality: [{type: sql, query: 'select 0, 1', mustBe: 0}]}}

- id: sql
  promise: sql/one-row
  type: int
  rows: (1),(2),(3)
  fails: quality_sql
  kept:
    one_row: {table: {quality: [{type: sql, query: 'select c from {object} where c = 2', mustBe: 2}]}}
  broken:
    null_result: {table: {quality: [{type: sql, query: 'select max(c) from {object} where false', mustBeGreaterThan: 0}]}}
    null_is_not_zero: {table: {quality: [{type: sql, query: 'select sum(c) from {object} where false', mustBe: 0}]}}
    null_is_not_other: {table: {quality: [{type: sql, query: 'select null::int', mustNotBe: 0}]}}
    no_rows: {table: {quality: [{type: sql, query: 'select c from {object} where false', mustBe: 0}]}}
  undecided:
    many_rows: {table: {quality: [{type: sql, query: 'select c-1 from {object} order by c', mustBe: 0}]}}
    many_equal_rows: {table: {quality: [{type: sql, query: 'select 0 from {object}', mustBe: 0}]}}

- id: sql
  promise: sql/error
  type: int
  rows: (1),(2),(3)
  fails: quality_sql
  kept:
    trailing_comment:
      table: {quality: [{type: sql, query: 'with x as (select * from {object}) select count(*) from x where c<0 -- none', mustBe: 0}]}
    trailing_semicolon: {table: {quality: [{type: sql, query: "select count(*)\nfrom {object};\n", mustBe: 3}]}}
    percent_and_question_mark:
      table: {quality: [{type: sql, query: "select count(*) from {object} where c % 2 = 1 and 's?' like '%s?'", mustBe: 2}]}
    other_braces: {table: {quality: [{type: sql, query: "select length('{}a{2}')", mustBe: 6}]}}
    duckdb_dialect:
      type: {duckdb: int}
      table: {quality: [{type: sql, query: 'select count_if(c // 2 = 1) + len([x for x in [1]]) from {object}', mustBe: 3}]}
    postgres_dialect:
      type: {postgres: int}
      table: {quality: [{type: sql, query: "select max(c) / 2 from {object} where c::text ~ '[13]' and 'ab' ~* 'B'", mustBe: 1}]}
  undecided:
    broken_then_good: {table: {quality: [{type: sql, query: 'select nope from {object}', mustBe: 0}, {type: sql, query: select 0, mustBe: 0}]}}
    syntax_error: {table: {quality: [{type: sql, query: select (0, mustBe: 0}]}}
    runtime_error: {table: {quality: [{type: sql, query: "select max(('x' || c)::int) from {object}", mustBe: 0}]}}
  broken:
    error_then_broken: {table: {quality: [{type: sql, query: 'select nope from {object}', mustBe: 0}, {type: sql, query: select 1, mustBe: 0}]}}

# Each of these statements would meet its rule if it ran.
- id: sql_read_only
  promise: sql/read-only
  type: int
  rows: (0)
  undecided:
    delete: {table: {quality: [{type: sql, query: 'delete from {object} returning c', mustBe: 0}]}}
    two_selects: {table: {quality: [{type: sql, query: select 0; select 0, mustBe: 0}]}}
    after_commit: {table: {quality: [{type: sql, query: 'commit; delete from {object}; select 0', mustBe: 0}]}}
    writing_cte: {table: {quality: [{type: sql, query: 'with x as (delete from {object} returning c) select c from x', mustBe: 0}]}}
    sequence: {sql: create sequence s, table: {quality: [{type: sql, query: "select nextval('@SCHEMA@.s')", mustBe: 1}]}}
  kept:
    words_in_a_string: {table: {quality: [{type: sql, query: "select count(*) from {object} where 'a; drop table t' = ''", mustBe: 0}]}}
    set_operation: {table: {quality: [{type: sql, query: 'select c from {object} union select 0', mustBe: 0}]}}

- id: sql_placeholders
  promise: sql/placeholders
  type: int
  column: {quality: [{type: sql, query: 'select count(*) from {object} where {property} < 0', mustBe: 0}]}
  fails: quality_sql
  broken: (-1)
  kept: (1)

- id: sql_every_spelling
  promise: sql/placeholders
  table: {name: orders, physicalName: Order Lines}
  column:
    physicalName: Unit Price
    quality:
    - {type: sql, query: 'select sum({property}) from {object}', mustBe: 7}
    - {type: sql, query: 'select sum({column}) from {table}', mustBe: 7}
    - {type: sql, query: 'select sum({field}) from {model}', mustBe: 7}
    - {type: sql, query: 'select sum(${property}) from ${object}', mustBe: 7}
    - {type: sql, query: 'select sum(${column}) from ${table}', mustBe: 7}
    - {type: sql, query: 'select sum(${field}) from ${model}', mustBe: 7}
    - {type: sql, query: 'select sum("{property}") from "{object}"', mustBe: 7}
    - {type: sql, query: 'select sum("${column}") from "${table}"', mustBe: 7}
    - {type: sql, query: 'select sum(x.{property}) from {object} x join {object} y on x.{property} = y.{property}', mustBe: 7}
  fails: quality_sql
  kept: create table "Order Lines" as select 7 as "Unit Price"
  broken: create table "Order Lines" as select 8 as "Unit Price"

- id: mixed_case_sql_ok
  promise: sql/placeholders
  expect: kept
  sql: create table "Order"("userId" int, "select" int, "a b" int, "x.y" int); insert into "Order" values (1,1,1,1)
  table:
    name: Order
    properties:
    - {name: userId, quality: [{type: sql, query: 'select count(*) from {object} where {property} < 0', mustBe: 0}]}
    - {name: select}
    - {name: a b}
    - {name: x.y}

- id: reserved_user_sql
  promise: sql/placeholders
  sql: create table t("user" text)
  column: {name: user, quality: [{type: sql, query: 'select count(*) from {object} where "{property}" is null', mustBe: 0}]}
  fails: quality_sql
  expect: broken
  rows: (null)
  kept: ('a')
  broken:
    unquoted: {column: {name: user, quality: [{type: sql, query: 'select count(*) from {object} where {property} is null', mustBe: 0}]}}

- id: sql_placeholder_finds_name
  promise: sql/placeholders
  column: {quality: [{type: sql, query: 'select max({property}) from {object}', mustBe: 1}]}
  kept: create table "T" as select 1 as "C"

- id: sql_bare_table
  promise: sql/bare-table
  sql: create table allowed as select 1 c
  type: int
  table: {quality: [{type: sql, query: select count(*) from t where c not in (select c from allowed), mustBe: 0}]}
  fails: quality_sql
  kept: (1)
  broken: (2)
