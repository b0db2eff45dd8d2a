# Green means checked: unchecked promises, prose, mistakes, and contracts whose form is off.

- id: custom
  promise: unchecked
  type: int
  rows: (1),(2),(3)
  table: {quality: [{type: custom, engine: soda, implementation: row_count = 0}]}
  fails: field_unique
  warned:
    soda: {says: soda}
    gx:
      table:
        quality:
        - type: custom
          engine: greatExpectations
          implementation: {type: expect_table_row_count_to_equal, kwargs: {value: 0}}
    on_column: {table: {}, column: {quality: [{type: custom, engine: soda, implementation: x}]}}
  broken:
    beside_broken: {column: {unique: true}, rows: '(1),(1)'}
  kept:
    absent: {table: {}}

- id: no_element
  promise: unchecked
  type: timestamptz
  rows: (now()-interval '400 days')
  args: [--as-of, '2024-03-01T12:00:00Z']  # before the table is written, so that no store's time settles it
  undecided:
    freshness: {contract: "slaProperties: [{property: freshness, value: '24', unit: h}]"}
  warned:
    frequency: {contract: "slaProperties: [{property: frequency, value: '24', unit: h}]"}
    retention: {contract: "slaProperties: [{property: retention, value: '24', unit: h}]"}

- id: fail_on
  promise: fail-on
  type: int
  rows: (1),(null)
  args: [--fail-on, warning]
  fails: field_required
  kept:
    warning_clean: {}
  warned:
    warning_unchecked: {exit: 1, table: {quality: [{type: custom, engine: soda, implementation: x}]}}
    warning_severity: {exit: 1, table: {quality: [{metric: rowCount, mustBe: 0, severity: warning}]}}
  broken:
    never: {exit: 0, args: [--fail-on, never], column: {required: true}}

- id: prose
  promise: prose
  type: int
  rows: (1)
  kept:
    text_rule: {table: {quality: [{type: text, description: No row is ever wrong.}]}}
    under_fail_on_warning:
      args: [--fail-on, warning]
      column: {quality: [{type: text, description: Reviewed monthly.}]}
    price_and_support:
      contract: |
        price: {priceAmount: 9.95, priceCurrency: USD, priceUnit: megabyte}
        support:
        - {channel: sales-data, tool: email, url: 'mailto:data@example.org'}
    time_to_repair:
      contract: |
        slaProperties:
        - {property: timeToRepair, value: 4, unit: h}

- id: reference
  promise: mistake/reference
  type: int
  rows: (1)
  says: nowhere
  kept:
    resolves: {column: {relationships: [{to: t.c}]}}
  undecided:
    no_table: {column: {relationships: [{to: nowhere.c}]}}
    no_column: {column: {relationships: [{to: t.nowhere}]}}
    no_id: {column: {relationships: [{to: schema/nowhere/properties/c}]}}
    no_file: {column: {relationships: [{to: nowhere.odcs.yaml#/schema/p/properties/id}]}}
    in_rule: {table: {quality: [{metric: duplicateValues, arguments: {properties: [nowhere]}, mustBe: 0}]}}

- id: freshness_element
  promise: mistake/element
  type: timestamptz
  rows: (now()-interval '400 days')
  undecided:
    typo: {contract: 'slaProperties: [{property: freshness, value: 1, unit: d, element: tt.c}]'}
    no_column: {contract: 'slaProperties: [{property: freshness, value: 1, unit: d, element: t.nowhere}]'}
    no_bare_column: {contract: 'slaProperties: [{property: retention, value: 1, unit: d, element: nowhere}]'}
  kept:
    resolves: {contract: 'slaProperties: [{property: freshness, value: 500, unit: d, element: t.c}]'}

- id: typo
  promise: mistake/spelling
  type: int
  rows: (null)
  undecided:
    requried: {column: {requried: true}, says: requried}
    location: {column: {requried: true}, says: case.odcs.yaml}
    key_case: {column: {primarykey: true}}
    option: {column: {logicalType: integer, logicalTypeOptions: {minimun: 1}}}
    logical_type: {column: {logicalType: intger}}
    metric: {column: {quality: [{metric: nulValues, mustBe: 0}]}}
    operator: {column: {quality: [{metric: nullValues, mustBeLesThan: 1}]}}
    table_key: {table: {qualty: [{metric: rowCount, mustBe: 0}]}}
    top_key: {contract: 'slaPropertes: [{property: latency, value: 1, unit: d, element: t.c}]'}
    nested:
      type: '@JSON@'
      column: {logicalType: object, properties: [{name: a, requried: true}]}
    invalid_values:
      id: invalidValues_arg_typo
      type: text
      rows: ('a'),('a'),(null),('N/A')
      column: {quality: [{metric: invalidValues, arguments: {validvalues: [a]}, mustBe: 0}]}
  kept:
    none: {column: {required: false}}

- id: regex
  promise: mistake/regex
  type: text
  rows: ('a')
  undecided:
    open_group: {column: {logicalType: string, logicalTypeOptions: {pattern: '(a'}}}
    backward_range: {column: {logicalType: string, logicalTypeOptions: {pattern: '[z-a]'}}}
    in_rule: {column: {quality: [{metric: invalidValues, arguments: {pattern: '[a'}, mustBe: 0}]}}
    on_empty_table: {rows: null, column: {logicalType: string, logicalTypeOptions: {pattern: '(a'}}}
  kept:
    valid: {column: {logicalType: string, logicalTypeOptions: {pattern: '(a)'}}}

- id: duplicate_yaml_key
  promise: mistake/duplicate-key
  expect: undecided
  type: int
  rows: (null)
  contract: |
    schema:
    - name: t
      properties:
      - {name: c, required: true, required: false}
  kept:
    is_not_a_merge:
      contract: |
        schema:
        - name: t
          properties:
          - {<<: {required: true}, name: c, required: false}

- id: variable
  promise: mistake/variable
  type: text
  rows: ('eu')
  column: {logicalType: string, enum: [{value: '${CASE_REGION:-eu}'}]}
  fails: field_enum
  kept:
    default_in_value_ok: ('eu')
    set: {rows: ('us'), env: {CASE_REGION: us}}
  broken:
    default_in_value: ('us')
    set_beats_default: {env: {CASE_REGION: us}}
  undecided:
    unset: {rows: (''), column: {logicalType: string, enum: [{value: '${CASE_UNSET}'}]}, says: CASE_UNSET}

- id: no_schema
  promise: nothing-checked
  expect: undecided
  contract: 'schema: []'
  undecided:
    only_prose:
      contract: |
        schema: []
        price: {priceAmount: 1, priceCurrency: USD, priceUnit: megabyte}
  kept:
    but_one_column: {type: int, contract: ''}

- id: unknown_database
  promise: connection
  expect: undecided
  server: {database: absent}
  kept:
    is_known: {type: int, server: {}}

- id: broken_wins
  promise: broken-wins
  type: text
  rows: ('a'),(null)
  fails: field_required
  broken:
    over_sql_error: {column: {required: true, quality: [{type: sql, query: 'select nope from {object}', mustBe: 0}]}}
    over_typo: {column: {required: true, uniqe: true}}
    over_reference: {column: {required: true, relationships: [{to: nowhere.c}]}}
    over_regex: {column: {required: true, logicalType: string, logicalTypeOptions: {pattern: '(a'}}}
  undecided:
    but_no_warning_does: {column: {uniqe: true, quality: [{metric: nullValues, mustBe: 0, severity: warning}]}}

- id: second_server
  promise: servers
  sql: create schema @SCHEMA@__prod; create table @SCHEMA@__prod.t(c int); insert into @SCHEMA@__prod.t values (null)
  type: int
  rows: (1)
  column: {required: true}
  contract: |
    servers:
    - {server: dev, @SERVER@, schema: @SCHEMA@}
    - {server: prod, @SERVER@, schema: @SCHEMA@__prod}
  fails: field_required
  broken:
    bad: {args: [--server, all]}
    chosen: {args: [--server, prod]}
  kept:
    not_chosen: {args: [--server, dev]}
  undecided:
    no_choice: {says: prod}

- id: newer_feature
  promise: form/newer-feature
  type: timestamp
  rows: (now())
  column: {logicalType: timestamp}
  contract: 'apiVersion: v3.0.2'
  fails: field_enum
  warned:
    under_older_label: {}
  broken:
    still_applies: {type: text, rows: ('z'), column: {logicalType: string, enum: [{value: a}]}}
  kept:
    under_its_own_label: {contract: 'apiVersion: v3.1.0'}

- id: two_operators
  promise: form/two-operators
  type: int
  table: {quality: [{metric: rowCount, mustBeGreaterThan: 1, mustBeLessThan: 3}]}
  fails: row_count
  warned: (1),(2)
  broken:
    second: {id: two_operators, rows: '(1),(2),(3)'}
    first: (1)
  kept:
    on_two_rules:
      rows: (1),(2)
      table: {quality: [{metric: rowCount, mustBeGreaterThan: 1}, {metric: rowCount, mustBeLessThan: 3}]}

- id: rule_key
  promise: form/rule
  type: text
  column: {quality: [{type: library, rule: nullValues, mustBe: 0}]}
  fails: field_null_values
  warned: ('a')
  broken:
    applies: ('a'),(null)
    v302: {id: v302_rule_key, rows: "('a'),('a'),(null),('N/A')", contract: 'apiVersion: v3.0.2'}
  kept:
    as_metric: {rows: ('a'), column: {quality: [{type: library, metric: nullValues, mustBe: 0}]}}

- id: sql_type_omitted
  promise: form/query
  type: int
  column: {quality: [{query: 'select count(*) from {object} where {property} < 0', mustBe: 0}]}
  fails: quality_sql
  broken: (-1)
  warned: (1)
  kept:
    and_added: {rows: (1), column: {quality: [{type: sql, query: select 0, mustBe: 0}]}}

- id: status_missing
  promise: form/status
  type: int
  column: {required: true}
  contract: 'apiVersion: v3.1.0'
  omit: [status]
  fails: field_required
  warned: (1)
  broken: (null)
  kept:
    and_added: {rows: (1), omit: []}

- id: invented_key
  promise: form/invented-key
  type: int
  column: {required: true, favouriteBiscuit: ginger}
  fails: field_required
  warned: (1)
  broken: (null)
  kept:
    as_custom_property: {rows: (1), column: {customProperties: [{property: favouriteBiscuit, value: ginger}]}}
