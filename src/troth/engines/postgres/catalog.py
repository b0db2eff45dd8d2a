"""Queries of PostgreSQL's catalog: constraints, facts for the planner, and row-level security.

It also records constraints that it has not validated, or that cover only some rows. Those are `Unproven`.
"""

from collections.abc import Iterable
from dataclasses import replace

import psycopg

from troth.engines.catalog import Entry, ForeignKey, Place, Unproven
from troth.engines.postgres.user_types import NOT_VALID, TypedColumn, add_type_facts, read_user_types
from troth.engines.protocol import Engine, Row
from troth.sql.relation import Relation

# `remote` has the foreign tables, and the parents and views that show their rows.
_WITH_RELATIONS = """
WITH RECURSIVE remote(oid) AS (
  SELECT oid FROM pg_catalog.pg_class WHERE relkind = 'f'
  UNION SELECT reader FROM remote JOIN (
    SELECT inhrelid, inhparent FROM pg_catalog.pg_inherits
    UNION ALL
    SELECT refobjid, ev_class FROM pg_catalog.pg_depend JOIN pg_catalog.pg_rewrite w ON w.oid = objid
    WHERE classid = 'pg_catalog.pg_rewrite'::regclass AND refclassid = 'pg_catalog.pg_class'::regclass
    AND ev_type = '1'
  ) AS _reads(source, reader) ON source = remote.oid
), r AS (SELECT * FROM (
  SELECT c.oid, n.nspname::text AS schema_name, c.relname::text AS name, c.relispartition,
    CASE WHEN NOT (has_schema_privilege(n.oid, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT'))
      THEN 'This role may not read it.'
    WHEN NOT c.relispopulated THEN 'It has never been refreshed.' END AS obstacle,
    c.oid IN (SELECT oid FROM remote) AS is_foreign, c.relkind IN ('v', 'm') AS is_view,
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
_FOREIGN = "WHEN is_foreign THEN 'A foreign table does not enforce it.'"
_COLUMN_FACTS = f"""
SELECT schema_name, name, attname::text, col_description(r.oid, attnum), attnotnull,
  CASE {_FOREIGN} WHEN EXISTS (
    SELECT FROM pg_catalog.pg_constraint
    WHERE conrelid = r.oid AND contype = 'n' AND conkey[1] = attnum AND NOT convalidated
  ) THEN '{NOT_VALID}' END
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
  CASE {_HEIRS} WHEN NOT k.convalidated THEN '{NOT_VALID}' END
FROM r JOIN pg_catalog.pg_constraint k ON k.conrelid = r.oid
JOIN pg_catalog.pg_class p ON p.oid = k.confrelid JOIN pg_catalog.pg_namespace n ON n.oid = p.relnamespace
WHERE k.contype = 'f'
AND NOT EXISTS (SELECT FROM pg_catalog.pg_constraint WHERE oid = k.conparentid AND conrelid = r.oid)
ORDER BY k.conname
"""
_CHECKS = f"""
SELECT schema_name, name, pg_get_expr(conbin, conrelid),
  CASE {_FOREIGN} WHEN NOT convalidated THEN '{NOT_VALID}' WHEN connoinherit THEN CASE {_HEIRS} END END
FROM r JOIN pg_catalog.pg_constraint ON conrelid = r.oid WHERE contype = 'c' ORDER BY conname
"""
# The NULL of an outer join has a domain's type without having met its constraints. A table can store it.
_COLUMN_TYPES = f"""
SELECT schema_name, name, attname::text, quote_ident(attname), atttypid, format_type(atttypid, atttypmod),
  attcollation IN (SELECT oid FROM pg_catalog.pg_collation WHERE NOT collisdeterministic),
  CASE {_FOREIGN} END,
  CASE WHEN is_view THEN 'In a view, an outer join gives NULL whatever the domain says.'
  WHEN NOT attnotnull AND atttypid IN (SELECT oid FROM pg_catalog.pg_type WHERE typtype = 'd') AND EXISTS (
    SELECT FROM pg_catalog.pg_stats s
    WHERE (s.schemaname, s.tablename, s.attname) = (schema_name::name, r.name::name, a.attname)
    AND null_frac > 0
  ) THEN 'The statistics show NULLs, which an outer join can store whatever the domain says.' END
FROM r JOIN pg_catalog.pg_attribute a ON attrelid = r.oid
WHERE attnum > 0 AND NOT attisdropped ORDER BY attnum
"""

# A constraint is proof only on an ordinary table with no children: a child may lack it, and a foreign table
# merely declares it. Foreign keys are never proof, since bulk loads turn their triggers off. Neither is an
# index on text in a collation of the system's, which an upgrade of the C library can leave with duplicates.
FACTS = """
WITH ordinary AS (
  SELECT c.* FROM pg_catalog.pg_class c WHERE c.oid = ANY(%s::oid[]) AND c.relkind IN ('r', 'm')
  AND NOT c.relhassubclass AND pg_catalog.has_table_privilege(c.oid, 'SELECT')
)
SELECT t.oid, 'not null', ARRAY[a.attname::text]
FROM ordinary t JOIN pg_catalog.pg_attribute a ON a.attrelid = t.oid
WHERE a.attnum > 0 AND a.attnotnull AND NOT EXISTS (
  SELECT FROM pg_catalog.pg_constraint k
  WHERE k.conrelid = t.oid AND k.contype = 'n' AND NOT k.convalidated AND a.attnum = ANY(k.conkey)
)
UNION ALL
SELECT t.oid, 'unique', ARRAY(
  SELECT a.attname::text FROM pg_catalog.pg_attribute a
  WHERE a.attrelid = t.oid AND a.attnum = ANY((i.indkey::int2[])[0:i.indnkeyatts - 1])
)
FROM ordinary t JOIN pg_catalog.pg_index i ON i.indrelid = t.oid
WHERE i.indisunique AND i.indisvalid AND i.indisready AND i.indimmediate
AND i.indpred IS NULL AND i.indexprs IS NULL
AND NOT EXISTS (
  SELECT FROM pg_catalog.pg_collation c
  WHERE c.oid = ANY(i.indcollation::oid[]) AND c.collname NOT IN ('C', 'POSIX')
)
AND NOT EXISTS (SELECT FROM pg_catalog.pg_opclass o WHERE o.oid = ANY(i.indclass::oid[]) AND NOT o.opcdefault)
UNION ALL
SELECT t.oid, 'repetitive', ARRAY[s.attname::text]
FROM ordinary t JOIN pg_catalog.pg_namespace n ON n.oid = t.relnamespace
JOIN pg_catalog.pg_stats s ON s.schemaname = n.nspname AND s.tablename = t.relname
WHERE s.n_distinct BETWEEN 1 AND least(t.reltuples / 50, 20000)
AND t.relpages <= (SELECT setting::bigint FROM pg_catalog.pg_settings WHERE name = 'effective_cache_size')
"""
"""What the planner may know of large tables. A repetitive column is read twice, so it must fit the cache."""

WORK_MEM = """
SELECT set_config('work_mem', least(b.setting::bigint / 4, 262144)::text, true)
FROM pg_catalog.pg_settings w, pg_catalog.pg_settings b
WHERE w.name = 'work_mem' AND w.source = 'default'
AND b.name = 'shared_buffers' AND b.unit = '8kB' AND b.setting::bigint / 4 > w.setting::bigint
"""
"""SQL that lets a sort or a hash take a 32nd of the server's buffers, up to 256 MB, unless that is set."""

SECURED = """
SELECT c.oid FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_class c ON c.oid = l.relation
WHERE l.pid = pg_catalog.pg_backend_pid() AND l.locktype = 'relation' AND c.relrowsecurity
"""
"""The tables that this connection has locked and that have row-level security, for any role."""

# A table behind a view is read as the view's owner. A role with a policy of `USING (true)` sees every row.
FILTERED = """
WITH held AS (
  SELECT c.* FROM pg_catalog.pg_locks l JOIN pg_catalog.pg_class c ON c.oid = l.relation
  WHERE l.pid = pg_catalog.pg_backend_pid() AND l.locktype = 'relation'
)
SELECT t.oid, r.rolname = current_user FROM held t, pg_catalog.pg_roles r
WHERE t.relrowsecurity AND NOT (r.rolsuper OR r.rolbypassrls)
AND (r.rolname = current_user OR r.oid IN (SELECT relowner FROM held WHERE relkind = 'v'))
AND (t.relforcerowsecurity OR NOT pg_catalog.pg_has_role(r.oid, t.relowner, 'USAGE'))
AND (
  SELECT bool_or(polpermissive AND is_open) AND bool_and(polpermissive OR is_open)
  FROM pg_catalog.pg_policy,
  LATERAL (SELECT pg_catalog.pg_get_expr(polqual, polrelid) IS NOT DISTINCT FROM 'true' AS is_open) AS qual
  WHERE polrelid = t.oid AND polcmd IN ('r', '*') AND EXISTS (
    SELECT FROM unnest(polroles) AS member
    WHERE CASE WHEN member = 0 THEN true ELSE pg_catalog.pg_has_role(r.oid, member, 'USAGE') END
  )
) IS NOT TRUE
"""
"""The tables that this connection has locked and may see only in part, and whether as its own role."""


def read_entries(engine: Engine, schema: str | None) -> dict[Place, Entry]:
    wanted = f"schema_name = {engine.flavor.text(schema)}" if schema else "TRUE"

    def rows(query: str) -> list[tuple[Place, Row]]:
        return [(Place(*row[:2]), row[2:]) for row in engine.fetch(_WITH_RELATIONS.format(wanted) + query)]

    entries = {place: replace(Entry(place, *facts), dialect="postgres") for place, facts in rows(_RELATIONS)}
    for place, (column, comment, not_null, doubt) in rows(_COLUMN_FACTS):
        if comment:
            entries[place].comments[column] = comment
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
    for place, (columns, home, parent, parent_columns, doubt) in rows(_FOREIGN_KEYS):
        key = ForeignKey(tuple(columns), Place(home, parent), tuple(parent_columns))
        if doubt:
            entries[place].unproven.append(Unproven("reference", key.columns, doubt, key))
        else:
            entries[place].add_foreign_key(key)
    for place, (condition, doubt) in rows(_CHECKS):
        entries[place].add_check(condition, doubt)
    user_types = read_user_types(engine)
    for place, column in rows(_COLUMN_TYPES):
        add_type_facts(entries[place], TypedColumn(*column), user_types)
    return entries


def with_facts(relation: Relation, oid: int, rows: Iterable[Row]) -> Relation:
    facts: dict[str, set[frozenset[str]]] = {"not null": set(), "unique": set(), "repetitive": set()}
    for table, kind, columns in rows:
        if table == oid and columns:
            facts[kind].add(frozenset(columns))
    return replace(
        relation,
        not_null=frozenset().union(*facts["not null"]),
        unique=frozenset(facts["unique"]),
        repetitive=frozenset().union(*facts["repetitive"]),
    )


def is_row_security(error: psycopg.Error) -> bool:
    """Whether a policy applies, however indirectly: with `row_security` off, the server refuses the query."""
    return error.diag.source_function == "check_enable_rls"
