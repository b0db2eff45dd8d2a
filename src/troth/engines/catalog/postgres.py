"""PostgreSQL also records constraints that it has not validated, or that cover only some rows."""

from troth.engines.catalog.model import Entry, ForeignKey, Place, Unproven
from troth.engines.protocol import Engine, Row

_WITH_RELATIONS = """
WITH r AS (SELECT * FROM (
  SELECT c.oid, n.nspname::text AS schema_name, c.relname::text AS name, c.relispartition,
    CASE WHEN NOT (has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT'))
      THEN 'This role may not read it.'
    WHEN NOT c.relispopulated THEN 'It has never been refreshed.' END AS obstacle,
    c.relkind = 'f' AS is_foreign,
    c.relkind = 'r' AND EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = c.oid) AS has_heirs
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind IN ('r', 'p', 'f', 'v', 'm') AND n.nspname !~ '^(pg_|information_schema$)'
  AND NOT EXISTS (
    SELECT FROM pg_catalog.pg_depend
    WHERE classid = 'pg_catalog.pg_class'::regclass AND objid = c.oid AND deptype = 'e'
  )
) AS _all WHERE {0})
"""
_NAMES = """ARRAY(
  SELECT attname::text FROM unnest({1}) WITH ORDINALITY AS _key(number, position)
  JOIN pg_catalog.pg_attribute ON attrelid = {0} AND attnum = number ORDER BY position
)"""
_RELATIONS = """
SELECT schema_name, name, obj_description(oid, 'pg_class'), obstacle, relispartition FROM r ORDER BY 1, 2
"""
_COLUMNS = """
SELECT schema_name, name, attname::text, col_description(r.oid, attnum), attnotnull,
  CASE WHEN is_foreign THEN 'A foreign table does not enforce it.' WHEN EXISTS (
    SELECT FROM pg_catalog.pg_constraint
    WHERE conrelid = r.oid AND contype = 'n' AND conkey[1] = attnum AND NOT convalidated
  ) THEN 'It is NOT VALID, so older rows were never checked.' END
FROM r JOIN pg_catalog.pg_attribute ON attrelid = r.oid WHERE attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_HEIRS = "WHEN has_heirs THEN 'It does not cover the rows of the tables that inherit from this one.'"
_KEYS = f"""
SELECT schema_name, name, {_NAMES.format("r.oid", "(indkey::int2[])[0:indnkeyatts - 1]")}, indisprimary,
  CASE {_HEIRS} WHEN NOT indisvalid THEN 'Its index is not valid.'
  WHEN indpred IS NOT NULL THEN 'Its index covers only the rows that meet a condition.' END
FROM r JOIN pg_catalog.pg_index ON indrelid = r.oid
WHERE indisunique AND NOT indisexclusion AND indexprs IS NULL ORDER BY indisprimary DESC, 3
"""
# A key that points at a partitioned table has a copy for each partition, on the same table.
_FOREIGN_KEYS = f"""
SELECT schema_name, name, {_NAMES.format("r.oid", "k.conkey")}, n.nspname::text, p.relname::text,
  {_NAMES.format("p.oid", "k.confkey")},
  CASE {_HEIRS} WHEN NOT k.convalidated THEN 'It is NOT VALID, so older rows were never checked.' END
FROM r JOIN pg_catalog.pg_constraint k ON k.conrelid = r.oid
JOIN pg_catalog.pg_class p ON p.oid = k.confrelid JOIN pg_catalog.pg_namespace n ON n.oid = p.relnamespace
WHERE k.contype = 'f'
AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE oid = k.conparentid AND conrelid = r.oid)
ORDER BY k.conname
"""
_CHECKS = """
SELECT schema_name, name, pg_get_expr(conbin, conrelid)
FROM r JOIN pg_catalog.pg_constraint ON conrelid = r.oid WHERE contype = 'c' ORDER BY conname
"""


def read(engine: Engine, wanted: str) -> dict[Place, Entry]:
    def rows(query: str) -> list[tuple[Place, Row]]:
        return [(Place(*row[:2]), row[2:]) for row in engine.fetch(_WITH_RELATIONS.format(wanted) + query)]

    entries = {place: Entry(place, *facts) for place, facts in rows(_RELATIONS)}
    for place, (column, comment, not_null, doubt) in rows(_COLUMNS):
        entries[place].comments |= {column: comment} if comment else {}
        if not_null and doubt:
            entries[place].unproven.append(Unproven("required", (column,), doubt))
        elif not_null:
            entries[place].required.add(column)
    for place, (columns, is_primary, doubt) in rows(_KEYS):
        if doubt:
            entries[place].unproven.append(Unproven("unique", tuple(columns), doubt))
        elif is_primary:
            entries[place].primary_key = tuple(columns)
        else:
            entries[place].add_unique(tuple(columns))
    for place, (columns, schema, parent, parent_columns, doubt) in rows(_FOREIGN_KEYS):
        key = ForeignKey(tuple(columns), Place(schema, parent), tuple(parent_columns))
        if doubt:
            entries[place].unproven.append(Unproven("reference", key.columns, doubt, key))
        else:
            entries[place].add_foreign_key(key)
    for place, (condition,) in rows(_CHECKS):
        entries[place].checks.append(condition)
    return entries
