# Every promise needs, on each database, a case that `fires` (any verdict but kept) and one that is `quiet`.
# An exception names what is missing (a kind, an engine, or both) and says why.

# Green means checked
unchecked:
fail-on:
prose: {fires: Prose never fails.}
mistake/reference:
mistake/element:
mistake/spelling:
mistake/regex:
mistake/duplicate-key:
mistake/variable:
nothing-checked:
connection:
broken-wins: {quiet: It ranks two ways of not being kept.}
servers:
form/newer-feature:
form/two-operators:
form/rule:
form/query:
form/status:
form/invented-key:

# Names
physicalName:
qualified-name:
name-case:
quoting:
logical-names:
dotted-column:

# Shape
table-exists:
column-exists:
pending:
measure:
undeclared:
undeclared-as-error:
object-physicalType:
physicalType:
physicalType/length:
physicalType/precision:
physicalType/zone:
physicalType/element:
logicalType:
logicalType/json:
logicalType/decimal:
logicalType/date-before-3.1:
conflicting-types:

# Values
required:
nulls:
case-sensitive:
primaryKey:
primaryKey/composite:
unique:
enum:
unquoted-NO:
minimum:
maximum:
exclusiveMinimum:
exclusiveMaximum:
exclusive-flag:
NaN:
date-bounds:
timestamp-bounds:
time-bounds:
minLength:
maxLength:
pattern:
pattern/dialect:
pattern/untranslatable:
format/email:
format/uuid:
format/uri:
format/hostname:
format/ipv4:
format/ipv6:
format/integer:
format/float:
format/date:
format/other: {quiet: An unknown format always warns.}
multipleOf:
multipleOf/float:
timezone:
relationships:
relationships/by-id:
relationships/composite:
relationships/across-files:
relationships/parent-server:

# Nested values
minItems/json:
minItems/native:
maxItems/json:
maxItems/native:
uniqueItems/json:
uniqueItems/native:
items/json:
items/native:
properties/json:
properties/native:
property-count/json:
property-count/native:
required-properties/json:
required-properties/native:
nested-type/json:
nested-type/native:
null-parent/json:
null-parent/native:
deep/json:
deep/native:
dimensions/json:
dimensions/native:
normalized/json:
normalized/native:
elementType/json:
elementType/native:
map.key/json:
map.key/native: {postgres: PostgreSQL has no map type.}
map.value/json:
map.value/native: {postgres: PostgreSQL has no map type.}

# Quality rules
nullValues:
missingValues:
missingValues/default:
invalidValues/validValues:
invalidValues/pattern:
duplicateValues:
duplicateValues/object:
rowCount:
percent:
operators:
mustBeBetween:
mustNotBeBetween:
shared-metric:
severity:
sql/result:
sql/one-row:
sql/error:
sql/read-only:
sql/placeholders:
sql/bare-table:

# Service levels
freshness:
freshness/empty:
freshness/future:
latency:
frequency:
retention:
endOfSupport:
endOfLife:
sla/number:
sla/fraction:
sla/iso-duration:
sla/bare-column:
sla/default-element:
sla/as-of:
sla/naive-timestamps:
sla/dates:
time-column:
time-column/none: {quiet: With no time column the verdict is not the data's alone.}
time-column/load-id:
timeOfAvailability:
volume:

# Files
files/csv: {duckdb: Needs no database., postgres: Needs no database.}
files/json: {duckdb: Needs no database., postgres: Needs no database.}
files/parquet: {duckdb: Needs no database., postgres: Needs no database.}
