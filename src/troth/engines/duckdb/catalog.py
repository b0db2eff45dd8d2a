"""The comments and constraints in DuckDB's catalog. It enforces every constraint that it accepts."""

from troth.engines.catalog import Entry, ForeignKey, Place, labels_in
from troth.engines.protocol import Engine, Row
from troth.sql.types import Kind

# Only a table's SQL tells of a collation, under which `IN ('a')` may let 'A' through.
_RELATIONS = """
SELECT schema_name, table_name, comment, contains(sql, ' COLLATE ') FROM duckdb_tables() WHERE {0}
UNION ALL SELECT schema_name, view_name, comment, false FROM duckdb_views() WHERE {0} AND NOT internal
ORDER BY 1, 2
"""
_COLUMNS = "SELECT schema_name, table_name, column_name, comment, data_type FROM duckdb_columns() WHERE {0}"
_CONSTRAINTS = """
SELECT schema_name, table_name, constraint_type, constraint_column_names,
  referenced_table, referenced_column_names, expression, constraint_index
FROM duckdb_constraints() WHERE {0}
UNION ALL
SELECT schema_name, table_name, 'INDEX', TRY_CAST(expressions AS TEXT[]), NULL, NULL, NULL, 1e9 + index_oid
FROM duckdb_indexes() WHERE {0} AND is_unique
ORDER BY 8
"""


def read_entries(engine: Engine, schema: str | None) -> dict[Place, Entry]:
    wanted = f"schema_name = {engine.flavor.text(schema)}" if schema else "TRUE"

    def rows(query: str) -> list[tuple[Place, Row]]:
        found = engine.fetch(query.format(f"database_name = current_database() AND {wanted}"))
        return [(Place(*row[:2]), row[2:]) for row in found]

    relations = dict(rows(_RELATIONS))
    entries = {place: Entry(place, comment, dialect="duckdb") for place, (comment, _) in relations.items()}
    collated = {place for place, (_, has_collation) in relations.items() if has_collation}
    names: dict[Place, dict[str, str]] = {place: {} for place in entries}
    for place, (column, comment, spelling) in rows(_COLUMNS):
        if place in entries:
            names[place] |= {column.lower(): column, engine.flavor.name(column).lower(): column}
            if comment:
                entries[place].comments[column] = comment
            type = engine.flavor.type(spelling or "")
            if labels := labels_in(type):
                entries[place].labels[column] = labels
            if not (type.kind is Kind.TEXT and place in collated):
                entries[place].types[column] = type

    # A constraint keeps names as its author typed them, in any letter case.
    places = {(place.schema, place.name.lower()): place for place in entries}

    def spelt(columns: list[str] | None, place: Place) -> tuple[str, ...]:
        return tuple(names[place].get(column.lower(), "") for column in columns or [""])

    for place, (kind, listed, parent_name, parent_columns, condition, _) in rows(_CONSTRAINTS):
        entry, columns = entries[place], spelt(listed, place)
        if kind == "NOT NULL":
            entry.required.update(columns)
        elif kind == "PRIMARY KEY":
            entry.primary_key = columns
        elif kind in ("UNIQUE", "INDEX") and all(columns):  # or it is an index on an expression
            entry.add_unique(columns)
        elif kind == "CHECK":
            entry.add_check(condition)
        elif kind == "FOREIGN KEY" and (parent := places.get((place.schema, parent_name.lower()))):
            entry.add_foreign_key(ForeignKey(columns, parent, spelt(parent_columns, parent)))
    return entries
