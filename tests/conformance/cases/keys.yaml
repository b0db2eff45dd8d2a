# Primary keys, uniqueness and relationships.

- id: primary_key
  promise: primaryKey
  type: int
  column: {primaryKey: true}
  kept:
    ok: (1),(2)
    empty_table: {}
    switched_off: {column: {primaryKey: false}, rows: '(1),(1),(null)'}
  broken:
    null_value: {rows: '(1),(null)', fails: field_primary_key_required}
    two_nulls: {rows: '(null),(null)', fails: field_primary_key_required}
    repeated: {rows: '(1),(2),(1)', fails: field_primary_key_unique}

- id: composite_key
  promise: primaryKey/composite
  sql: create table t(a bigint, b bigint)
  table:
    properties:
    - {name: a, primaryKey: true, primaryKeyPosition: 1}
    - {name: b, primaryKey: true, primaryKeyPosition: 2}
  fails: primary_key_unique
  kept:
    parts_repeat: (1,1),(1,2),(2,1),(2,2)
    negative_parts_ok: (1,-1),(0,1),(0,0),(-9223372036854775808,9223372036854775807)
    is_no_concatenation:
      sql: create table t(a text, b text)
      rows: ('ab','c'),('a','bc'),('a|','b'),('a','|b'),('a,','b'),('a',',b'),('a-','b'),('a','-b')
  broken:
    repeated: (1,1),(1,2),(1,1)
    null_part: {rows: '(1,1),(1,null)', fails: field_primary_key_required}
    no_positions: {rows: '(1,1),(1,1)', table: {properties: [{name: a, primaryKey: true}, {name: b, primaryKey: true}]}}
    wider_constraint:
      sql: create table t(a int, b int, c int, primary key (a, b, c))
      rows: (1,1,1),(1,1,2)
      table: {properties: [{name: a, primaryKey: true}, {name: b, primaryKey: true}, {name: c}]}

- id: unique
  promise: unique
  type: int
  column: {unique: true}
  fails: field_unique
  expect: broken
  rows: (1),(1)
  kept:
    two_nulls: (1),(null),(null)
    case_and_space: {type: text, rows: "('a'),('A'),('a '),('')"}
    neighbouring_bigints: {type: bigint, rows: '(9007199254740992),(9007199254740993)'}
    many: {type: null, rows: null, sql: 'create table t as select c from generate_series(1, 5000) s(c)'}
  broken:
    beside_null: (1),(1),(null)
    empty_strings: {type: text, rows: "(''),('')"}
    one_instant: {type: timestamptz, rows: "('2024-01-01 12:00:00+00'),('2024-01-01 14:00:00+02')"}
    arrays: {type: 'int[]', rows: '(array[1,2]),(array[1,2])'}
    plain_json: {type: json, rows: "('[1]'),('[1]')"}
    one_in_many: {type: null, rows: (2500), sql: 'create table t as select c from generate_series(1, 5000) s(c)'}
    partial_index: {type: null, sql: {postgres: create table t(c int); create unique index on t(c) where c > 5}}
    inherited:
      type: null
      rows: (1)
      sql: {postgres: create table t(c int unique); create table u() inherits (t); insert into u values (1)}

- id: fk
  promise: relationships
  sql: create table p(id int); insert into p values (1),(null)
  type: int
  contract: |
    schema:
    - {name: p, properties: [{name: id}]}
    - {name: t, properties: [{name: c, relationships: [{to: p.id}]}]}
  fails: field_relationships
  kept:
    null_child_ok: (1),(null)
    empty_child: {}
    repeats: {sql: 'create table p(id int); insert into p values (1),(1),(2)', rows: '(1),(1)'}
    wider_child: {type: bigint, rows: (1)}
  broken:
    null_in_parent: (2)
    empty_parent: {sql: create table p(id int), rows: (1)}
    child_beyond_parent_type: {type: bigint, rows: (5000000000)}
    not_validated:
      id: constraint_not_validated
      type: null
      sql:
        postgres: >-
          create table p(id int primary key); create table t(c int); insert into t values (5);
          alter table t add foreign key (c) references p(id) not valid

- id: fk_shorthand
  promise: relationships
  sql: &parent create table p(id int, k int); insert into p values (1,1),(2,2); create table t(c int, d int)
  contract: |
    schema:
    - {name: p, properties: [{name: id}, {name: k}]}
    - {name: t, properties: [{name: c, relationships: [{to: p.id}]}, {name: d}]}
  fails: field_relationships
  broken: (9,1),(1,2)
  kept: (2,9),(1,9)

- id: fk_same_column_name
  promise: relationships
  sql: create table p as select 1 c
  type: int
  contract: |
    schema:
    - {name: p, properties: [{name: c}]}
    - name: t
      properties: [{name: c}]
      relationships: [{type: foreignKey, from: t.c, to: p.c}]
  fails: field_relationships
  kept: (1)
  broken: (1),(2)

- id: fk_to_own_table
  promise: relationships
  sql: create table t(id int, boss int)
  table: {properties: [{name: id}, {name: boss, relationships: [{to: t.id}]}]}
  fails: field_relationships
  kept: (1,null),(2,1)
  broken: (1,1),(2,3)

- id: fk_two_parents
  promise: relationships
  sql: create table p(id int); insert into p values (1),(2); create table q(id int); insert into q values (1),(3)
  type: int
  contract: |
    schema:
    - {name: p, properties: [{name: id}]}
    - {name: q, properties: [{name: id}]}
    - {name: t, properties: [{name: c, relationships: [{to: p.id}, {to: q.id}]}]}
  fails: field_relationships
  kept: (1)
  broken:
    first: (3)
    second: (2)

- id: fk_by_id
  promise: relationships/by-id
  sql: *parent
  contract: |
    schema:
    - {id: p_tbl, name: p, properties: [{id: p_id, name: id}, {name: k}]}
    - {name: t, properties: [{name: c, relationships: [{to: schema/p_tbl/properties/p_id}]}, {name: d}]}
  fails: field_relationships
  broken: (9,1),(1,2)
  kept: (2,9)

- id: fk_composite
  promise: relationships/composite
  sql: *parent
  contract: |
    schema:
    - {name: p, properties: [{name: id}, {name: k}]}
    - name: t
      properties: [{name: c}, {name: d}]
      relationships: [{from: [t.c, t.d], to: [p.id, p.k]}]
  fails: field_relationships
  broken: (1,2)
  kept:
    ok: (1,1),(2,2),(null,null)
    null_part: (9,null)

- id: fk_cross_contract
  promise: relationships/across-files
  sql: *parent
  files:
    parent.odcs.yaml: |
      apiVersion: v3.2.0
      kind: DataContract
      id: parent
      version: 1.0.0
      status: active
      schema:
      - {id: p_tbl, name: p, properties: [{id: p_id, name: id}]}
  table:
    properties:
    - {name: c, relationships: [{to: parent.odcs.yaml#/schema/p_tbl/properties/p_id}]}
    - {name: d}
  fails: field_relationships
  broken: (9,1),(1,2)
  kept: (1,9)

# The parent's server of the same name points at another schema; the `p` beside the child is a decoy.
- id: fk_parent_server
  promise: relationships/parent-server
  sql: create table p as select 1 id; create schema @SCHEMA@__far; create table @SCHEMA@__far.p as select 2 id
  type: int
  files:
    other/parent.odcs.yaml: |
      {apiVersion: v3.2.0, kind: DataContract, id: parent, version: 1.0.0, status: active,
       servers: [{server: main, @SERVER@, schema: @SCHEMA@__far}],
       schema: [{id: p_tbl, name: p, properties: [{id: p_id, name: id}]}]}
  column: {relationships: [{to: other/parent.odcs.yaml#/schema/p_tbl/properties/p_id}]}
  fails: field_relationships
  kept:
    same_name: (2)
    other_name:
      rows: (1)
      files: &other_name
        other/parent.odcs.yaml: |
          {apiVersion: v3.2.0, kind: DataContract, id: parent, version: 1.0.0, status: active,
           servers: [{server: elsewhere, @SERVER@, schema: @SCHEMA@__far}],
           schema: [{id: p_tbl, name: p, properties: [{id: p_id, name: id}]}]}
  broken:
    same_name_orphan: (1)
    other_name_orphan: {rows: (2), files: *other_name}
