# Written by `--record`.
against: Spark 4.3, in a session with ANSI mode off and another time zone
promises:
  NaN: {same: 7}
  broken-wins: {same: 5}
  case-sensitive: {same: 10}
  column-exists: {same: 7}
  conflicting-types: {same: 21}
  connection: {cannot arise: 1, same: 1}
  date-bounds: {cannot arise: 1, same: 5}
  deep/json: {same: 11}
  deep/native: {same: 11}
  dimensions/json: {same: 3}
  dimensions/native: {same: 5}
  dotted-column: {same: 4}
  duplicateValues: {same: 6}
  duplicateValues/object: {same: 5}
  elementType/json: {same: 3}
  elementType/native: {same: 3}
  endOfLife: {same: 4}
  endOfSupport: {same: 3}
  enum: {same: 17}
  exclusive-flag: {same: 4}
  exclusiveMaximum: {same: 2}
  exclusiveMinimum: {same: 5}
  fail-on: {same: 4}
  form/invented-key: {same: 3}
  form/newer-feature: {same: 3}
  form/query: {same: 3}
  form/rule: {same: 4}
  form/status: {same: 3}
  form/two-operators: {same: 4}
  format/date: {same: 17}
  format/email: {same: 9}
  format/float: {same: 5}
  format/hostname: {same: 8}
  format/integer: {same: 12}
  format/ipv4: {same: 8}
  format/ipv6: {same: 8}
  format/other: {same: 2}
  format/uri: {same: 5}
  format/uuid: {same: 6}
  frequency: {same: 4}
  freshness: {same: 8}
  freshness/empty: {same: 2}
  freshness/future: {cannot arise: 1, same: 5}
  invalidValues/pattern: {same: 5}
  invalidValues/validValues: {same: 8}
  items/json: {same: 24}
  items/native: {same: 27}
  latency: {same: 4}
  logical-names: {same: 6}
  logicalType: {cannot arise: 4, same: 28}
  logicalType/date-before-3.1: {same: 4}
  logicalType/decimal: {same: 2}
  logicalType/json: {same: 7}
  map.key/json: {same: 3}
  map.key/native: {same: 3}
  map.value/json: {same: 6}
  map.value/native: {same: 8}
  maxItems/json: {same: 3}
  maxItems/native: {same: 4}
  maxLength: {same: 8}
  maximum: {same: 12}
  measure: {same: 2}
  minItems/json: {same: 3}
  minItems/native: {same: 3}
  minLength: {same: 5}
  minimum: {same: 7}
  missingValues: {same: 7}
  missingValues/default: {same: 5}
  mistake/duplicate-key: {same: 2}
  mistake/element: {same: 4}
  mistake/reference: {same: 6}
  mistake/regex: {same: 5}
  mistake/spelling: {same: 12}
  mistake/variable: {same: 5}
  multipleOf: {same: 9}
  multipleOf/float: {same: 8}
  mustBeBetween: {same: 6}
  mustNotBeBetween: {same: 5}
  name-case: {same: 5}
  nested-type/json: {same: 20}
  nested-type/native: {same: 8}
  normalized/json: {same: 3}
  normalized/native: {same: 5}
  nothing-checked: {same: 3}
  null-parent/json: {same: 4}
  null-parent/native: {same: 6}
  nullValues: {same: 3}
  nulls: {same: 2}
  object-physicalType: {same: 3}
  operators: {same: 7}
  pattern: {same: 14}
  pattern/dialect: {same: 23}
  pattern/untranslatable: {same: 3}
  pending: {same: 4}
  percent: {same: 10}
  physicalName: {same: 4}
  physicalType: {cannot arise: 2, same: 17}
  physicalType/element: {same: 6}
  physicalType/length: {same: 5}
  physicalType/precision: {same: 7}
  physicalType/zone: {cannot arise: 2, same: 3}
  primaryKey: {same: 6}
  primaryKey/composite: {same: 7}
  properties/json: {same: 22}
  properties/native: {same: 13}
  property-count/json: {same: 7}
  property-count/native: {same: 3}
  prose: {same: 4}
  qualified-name: {same: 3}
  quoting: {same: 7}
  relationships: {same: 16}
  relationships/across-files: {same: 2}
  relationships/by-id: {same: 2}
  relationships/composite: {same: 3}
  relationships/parent-server: {same: 4}
  required: {same: 7}
  required-properties/json: {same: 2}
  required-properties/native: {same: 2}
  retention: {cannot arise: 1, same: 5}
  rowCount: {same: 2}
  servers: {same: 4}
  severity: {same: 10}
  shared-metric: {same: 8}
  sla/as-of: {same: 6}
  sla/bare-column: {same: 2}
  sla/dates: {same: 9}
  sla/default-element: {same: 4}
  sla/fraction: {same: 2}
  sla/iso-duration: {same: 6}
  sla/naive-timestamps: {same: 7}
  sla/number: {same: 2}
  sql/bare-table: {same: 2}
  sql/error: {cannot arise: 1, same: 8}
  sql/one-row: {same: 7}
  sql/placeholders: {cannot arise: 2, same: 7}
  sql/read-only: {same: 7}
  sql/result: {same: 13}
  table-exists: {same: 7}
  time-bounds: {cannot arise: 3}
  time-column: {same: 14}
  time-column/load-id: {same: 2}
  time-column/none: {same: 2}
  timeOfAvailability: {same: 12}
  timestamp-bounds: {same: 8}
  timezone: {cannot arise: 2, same: 4}
  unchecked: {same: 8}
  undeclared: {same: 5}
  undeclared-as-error: {same: 5}
  unique: {same: 11}
  uniqueItems/json: {same: 7}
  uniqueItems/native: {same: 5}
  unquoted-NO: {same: 3}
  volume: {same: 18}
reasons: {}
