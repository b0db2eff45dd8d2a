# The standard's library of quality rules: metrics, units, operators and severity.

- id: nullValues
  promise: nullValues
  type: text
  column: {quality: [{metric: nullValues, mustBe: 0}]}
  fails: field_null_values
  broken: &mixed ('a'),('a'),(null),('N/A')
  kept:
    ok: (''),('null'),('N/A')
    exact_count: {rows: "(null),(null),('a')", column: {quality: [{type: library, metric: nullValues, mustBe: 2}]}}

- id: missingValues
  promise: missingValues
  type: text
  column: {quality: [{metric: missingValues, arguments: {missingValues: [null, N/A]}, mustBeLessThan: 2}]}
  fails: field_missing_values
  expect: broken
  rows: *mixed
  kept:
    only_those_listed: (null),(''),('n/a'),('N/A '),('None'),('null')
    null_not_listed:
      rows: ('a'),(null)
      column: {quality: [{metric: missingValues, arguments: {missingValues: [N/A]}, mustBe: 0}]}
    other_number: {type: int, rows: '(1),(null)', column: &sentinel {quality: [{metric: missingValues, arguments: {missingValues: [-1]}, mustBe: 0}]}}
    text_listed_for_number: {type: int, rows: '(1),(null)'}
  broken:
    repeats_count: ('N/A'),('N/A')
    number: {type: int, rows: (-1), column: *sentinel}

- id: missingValues_default
  promise: missingValues/default
  type: text
  column: {quality: [{metric: missingValues, mustBe: 0}]}
  fails: field_missing_values
  kept:
    text: (' '),('N/A')
    number: {type: int, rows: (0)}
  broken:
    is_null: (null)
    empty: ('')
    null_number: {type: int, rows: (null)}

- id: invalidValues
  promise: invalidValues/validValues
  type: text
  column: {quality: [{metric: invalidValues, arguments: {validValues: [a, b]}, mustBe: 0}]}
  fails: field_invalid_values
  kept:
    ok: ('a'),('b'),(null)
    counts_rows: {rows: "('z'),('z'),('a'),(null)", column: {quality: [{metric: invalidValues, arguments: {validValues: [a]}, mustBe: 2}]}}
    numbers: {type: int, rows: '(1),(2)', column: &one_two {quality: [{metric: invalidValues, arguments: {validValues: [1, 2]}, mustBe: 0}]}}
  broken:
    other: ('a'),('z')
    other_case: ('A')
    empty: ('')
    other_number: {type: int, rows: (3), column: *one_two}
    with_null_listed: {rows: ('z'), column: {quality: [{metric: invalidValues, arguments: {validValues: [a, null]}, mustBe: 0}]}}

- id: invalidValues_pattern
  promise: invalidValues/pattern
  type: text
  column: {quality: [{metric: invalidValues, arguments: {pattern: '\b\d{2}\b'}, mustBe: 0}]}
  fails: field_invalid_values
  kept: ('no 12 here'),(null)
  broken: ('123')

- id: invalidValues_both
  promise: invalidValues/pattern
  type: text
  column: {quality: [{metric: invalidValues, arguments: {validValues: [aa, b], pattern: ^a}, mustBe: 0}]}
  fails: field_invalid_values
  kept: ('aa')
  broken:
    only_listed: ('b')
    only_matching: ('ab')

- id: duplicateValues
  promise: duplicateValues
  type: text
  column: {quality: [{metric: duplicateValues, mustBe: 0}]}
  fails: field_duplicate_values
  expect: broken
  rows: *mixed
  kept:
    nulls: {id: duplicates_ignore_nulls_ok, type: int, rows: '(1),(null),(null)'}
    99_surplus:
      sql: &hundred create table t as select 1 c from generate_series(1, 100)
      type: null
      rows: null
      column: {quality: [{metric: duplicateValues, mustBe: 99}]}
    summed_over_values:
      rows: ('a'),('a'),('a'),('b'),('b'),('c'),(null),(null)
      column: {quality: [{metric: duplicateValues, mustBe: 3}]}
    empty_table: {rows: null}
  broken:
    100_copies: {sql: *hundred, type: null, rows: null, column: {quality: [{metric: duplicateValues, mustBeLessThan: 5}]}}

- id: duplicateValues_object
  promise: duplicateValues/object
  type: int
  table: {quality: [{metric: duplicateValues, arguments: {properties: [c]}, mustBe: 0}]}
  fails: model_duplicate_values
  broken: (1),(1)
  kept: (1),(2),(null),(null)

- id: duplicate_pairs
  promise: duplicateValues/object
  sql: create table t(a int, b int)
  table:
    properties: [{name: a}, {name: b}]
    quality: [{metric: duplicateValues, arguments: {properties: [a, b]}, mustBeLessOrEqualTo: 1}]
  fails: model_duplicate_values
  kept:
    one_surplus: (1,1),(1,1),(1,2),(2,1)
    null_part: (1,null),(1,null),(1,null),(null,null),(null,null),(null,null)
  broken: {two_surplus: '(1,1),(1,1),(1,1)'}

- id: nullValues_pct
  promise: percent
  type: text
  column: {quality: [{metric: nullValues, unit: percent, mustBeLessThan: 10}]}
  fails: field_null_values
  expect: broken
  rows: *mixed
  kept:
    empty_table: {rows: null, column: {quality: [{metric: nullValues, unit: percent, mustBe: 0}]}}
    just_inside:
      id: percent_just_inside_ok
      type: int
      rows: (1),(2),(3),(null)
      column: {quality: [{metric: nullValues, unit: percent, mustBeLessOrEqualTo: 25}]}
    exactly_7:
      sql: create table t as select case when n > 7 then n end c from generate_series(1, 100) s(n)
      type: null
      rows: null
      column: {quality: [{metric: nullValues, unit: percent, mustBe: 7}]}
    unit_rows: {column: {quality: [{metric: nullValues, unit: rows, mustBeLessThan: 10}]}}
  broken:
    not_rounded: {rows: "('a'),('b'),(null)", column: {quality: [{metric: nullValues, unit: percent, mustBeLessOrEqualTo: 33.33}]}}
    one_in_many:
      sql: create table t as select nullif(n, 1) c from generate_series(1, 30000) s(n)
      type: null
      rows: null
      column: {quality: [{metric: nullValues, unit: percent, mustBe: 0}]}
    empty_table_is_zero: {rows: null, column: {quality: [{metric: nullValues, unit: percent, mustBeGreaterThan: 0}]}}

- id: percent_of_all_rows
  promise: percent
  expect: kept
  type: text
  rows: *mixed
  column:
    quality:
    - {metric: duplicateValues, unit: percent, mustBe: 25}
    - {metric: invalidValues, arguments: {validValues: [a]}, unit: percent, mustBe: 25}
    - {metric: missingValues, arguments: {missingValues: [N/A]}, unit: percent, mustBe: 25}
  table: {quality: [{metric: duplicateValues, arguments: {properties: [c]}, unit: percent, mustBe: 25}]}

- id: duplicateValues_pct
  promise: percent
  type: text
  column: {quality: [{metric: duplicateValues, unit: percent, mustBeLessThan: 1}]}
  fails: field_duplicate_values
  broken: *mixed

- id: empty_table_rowCount
  promise: rowCount
  type: int
  table: {quality: [{metric: rowCount, mustBeGreaterThan: 0}]}
  fails: row_count
  expect: broken
  kept:
    counts_nulls: (null)

- id: rowCount
  promise: operators
  type: int
  rows: (1),(2),(3)
  fails: row_count
  broken:
    mustBe: {table: {quality: [{metric: rowCount, mustBe: 4}]}}
    mustNotBe: {table: {quality: [{metric: rowCount, mustNotBe: 3}]}}
    mustBeGreaterThan: {table: {quality: [{metric: rowCount, mustBeGreaterThan: 3}]}}
    mustBeGreaterOrEqualTo: {table: {quality: [{metric: rowCount, mustBeGreaterOrEqualTo: 4}]}}
    mustBeLessThan: {table: {quality: [{metric: rowCount, mustBeLessThan: 3}]}}
    mustBeLessOrEqualTo: {table: {quality: [{metric: rowCount, mustBeLessOrEqualTo: 2}]}}
  kept:
    every_operator:
      table:
        quality:
        - {metric: rowCount, mustBe: 3}
        - {metric: rowCount, mustNotBe: 4}
        - {metric: rowCount, mustBeGreaterThan: 2}
        - {metric: rowCount, mustBeGreaterOrEqualTo: 3}
        - {metric: rowCount, mustBeLessThan: 4}
        - {metric: rowCount, mustBeLessOrEqualTo: 3}

- id: rowCount_mustBeBetween
  promise: mustBeBetween
  type: int
  rows: (1),(2),(3)
  table: {quality: [{metric: rowCount, mustBeBetween: [5, 9]}]}
  fails: row_count
  expect: broken
  broken:
    above: {table: {quality: [{metric: rowCount, mustBeBetween: [0, 2]}]}}
  kept:
    inside: {table: {quality: [{metric: rowCount, mustBeBetween: [2, 4]}]}}
    zero: {id: mustBeBetween_zero_count_ok, rows: (1), table: {}, column: {quality: [{metric: nullValues, mustBeBetween: [0, 5]}]}}
  warned:
    on_lower: {table: {quality: [{metric: rowCount, mustBeBetween: [3, 9]}]}, says: mustBeGreater}
    on_upper: {table: {quality: [{metric: rowCount, mustBeBetween: [0, 3]}]}, says: mustBeLess}

- id: rowCount_mustNotBeBetween
  promise: mustNotBeBetween
  type: int
  rows: (1),(2),(3)
  table: {quality: [{metric: rowCount, mustNotBeBetween: [1, 9]}]}
  fails: row_count
  expect: broken
  kept:
    below: {table: {quality: [{metric: rowCount, mustNotBeBetween: [4, 9]}]}}
    above: {table: {quality: [{metric: rowCount, mustNotBeBetween: [1, 2]}]}}
  warned:
    on_lower: {table: {quality: [{metric: rowCount, mustNotBeBetween: [3, 9]}]}}
    on_upper: {table: {quality: [{metric: rowCount, mustNotBeBetween: [1, 3]}]}}

- id: two_rowCounts
  promise: shared-metric
  type: int
  rows: (1),(2),(3)
  fails: row_count
  broken:
    fail_then_pass: {table: {quality: [{metric: rowCount, mustBeGreaterThan: 100}, {metric: rowCount, mustBeLessThan: 1000}]}}
    pass_then_fail: {table: {quality: [{metric: rowCount, mustBeLessThan: 1000}, {metric: rowCount, mustBeGreaterThan: 100}]}}
    same_operator: {table: {quality: [{metric: rowCount, mustBeGreaterThan: 100}, {metric: rowCount, mustBeGreaterThan: 1}]}}

- id: two_duplicateValues_sets
  promise: shared-metric
  sql: create table t(a int, b int)
  table:
    properties: [{name: a}, {name: b}]
    quality:
    - {metric: duplicateValues, arguments: {properties: [a]}, mustBe: 0}
    - {metric: duplicateValues, arguments: {properties: [b]}, mustBe: 0}
  fails: model_duplicate_values
  broken: (1,1),(1,2)
  kept: (1,1),(2,2)

- id: tiers
  promise: shared-metric
  type: int
  column:
    quality:
    - {metric: nullValues, mustBeLessThan: 1, severity: warning}
    - {metric: nullValues, mustBeLessThan: 2, severity: error}
  fails: field_null_values
  kept: (1)
  warned: (null)
  broken: (null),(null)

- id: severity
  promise: severity
  type: int
  rows: (1),(2),(3)
  fails: row_count
  warned:
    info: {table: {quality: [{metric: rowCount, mustBe: 0, severity: info}]}}
    warning: {table: {quality: [{metric: rowCount, mustBe: 0, severity: warning}]}}
    warn: {table: {quality: [{metric: rowCount, mustBe: 0, severity: warn}]}}
    low: {table: {quality: [{metric: rowCount, mustBe: 0, severity: low}]}}
    minor: {table: {quality: [{metric: rowCount, mustBe: 0, severity: minor}]}}
    trivial: {table: {quality: [{metric: rowCount, mustBe: 0, severity: trivial}]}}
  broken:
    error: {table: {quality: [{metric: rowCount, mustBe: 0, severity: error}]}}
    critical: {table: {quality: [{metric: rowCount, mustBe: 0, severity: critical}]}}
    medium: {table: {quality: [{metric: rowCount, mustBe: 0, severity: medium}]}}
  kept:
    warning_met: {table: {quality: [{metric: rowCount, mustBe: 3, severity: warning}]}}
