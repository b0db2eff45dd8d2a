"""The adapter for DuckDB: database files, and connections that the caller already holds."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import duckdb

from troth.base.errors import QueryError, QueryRefused, Unreachable
from troth.contract.model import Server
from troth.engines.addresses import setting
from troth.engines.catalog import Entry, Place, find_table, places
from troth.engines.duckdb.catalog import read_entries
from troth.engines.duckdb.files import VIEWS, OutsideFiles, watching_files
from troth.engines.duckdb.session import confine, connect, select
from troth.engines.protocol import Located, Row, Settings, Source
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Absent, Relation
from troth.sql.types import Type

_Wanted = tuple[list[tuple[str, str]], str | None]
"""The schemas and names that a table may have, and the attached database that it is in."""

_TABLES = """
SELECT database_name, schema_name, table_name, 'table', temporary, estimated_size FROM duckdb_tables()
WHERE database_name IN ({0})
UNION ALL
SELECT database_name, schema_name, view_name, 'view', temporary, NULL FROM duckdb_views()
WHERE database_name IN ({0}) AND NOT internal
ORDER BY 5
"""
_COLUMNS = """
SELECT table_name, column_name, data_type FROM duckdb_columns()
WHERE database_name = {0} AND schema_name = {1} ORDER BY column_index
"""
# An attached database of another kind may only declare its constraints.
_CONSTRAINTS = """
SELECT table_name, constraint_type = 'NOT NULL', constraint_column_names FROM duckdb_constraints()
WHERE database_name = {0} AND schema_name = {1} AND constraint_type IN ('NOT NULL', 'PRIMARY KEY', 'UNIQUE')
AND database_name IN (SELECT database_name FROM duckdb_databases() WHERE type = 'duckdb')
"""


@dataclass(frozen=True)
class DatabaseFile:
    path: Path

    def connect(
        self, settings: Settings, open: Callable[[], duckdb.DuckDBPyConnection] | None = None
    ) -> "DuckDB":
        """`open` gives a connection on which it is the current database, if the usual one will not do."""
        try:
            connection = open() if open else connect(settings, self.path)
            confine(connection, settings, _prepare(connection, settings))
        except duckdb.Error as error:
            raise self._explain(error) from None
        return DuckDB(connection, settings, owned=True)

    def _explain(self, error: duckdb.Error) -> Unreachable:
        message = str(error).splitlines()[0]
        if "lock on file" in message or "another process" in message:
            hint = "Close the program that has it open for writing, such as dbt or a DuckDB shell."
            return Unreachable(f"{self.path} is locked by another process.", hint)
        if isinstance(error, duckdb.ConnectionException):
            return Unreachable(
                f"This program already has {self.path} open.", "Pass that connection as `data`."
            )
        return Unreachable(f"Cannot open {self.path}: {message}")


def _prepare(connection: duckdb.DuckDBPyConnection, settings: Settings) -> set[str]:
    """Give a connection the database's surroundings, and return the files that it is to read."""
    if not (around := settings.surroundings):
        return set()
    for name, file in around.attached.items():
        connection.execute(
            f"ATTACH IF NOT EXISTS {DUCKDB.text(str(file))} AS {DUCKDB.name(name)} (READ_ONLY)"
        )
    for name, value in around.session:
        connection.execute(f"SET {DUCKDB.name(name)} = {DUCKDB.text(value)}")
    connection.execute(f"SET file_search_path = {DUCKDB.text(str(around.folder))}")
    views = (sql for _, sql in connection.execute(VIEWS).fetchall())
    return OutsideFiles(around.folder, settings).permits((*views, *around.queries))


def files_of(server: Server, settings: Settings) -> list[Path]:
    """Where its file may be. The first that exists is the one."""
    if not (database := setting("duckdb", "database", server, settings)):
        raise Unreachable(f"The server {server.name} names no `database` file.")
    from_environment = database == settings.environment.get("DATACONTRACT_DUCKDB_DATABASE")
    folders = [Path()] if from_environment else [server.folder, Path()]
    return list(dict.fromkeys((folder / database).resolve() for folder in folders))


def address(server: Server, settings: Settings) -> DatabaseFile:
    candidates = files_of(server, settings)
    for path in candidates:
        if path.is_file():
            return DatabaseFile(path)
    hint = f"Looked for {' and '.join(map(str, candidates))}."
    database = setting("duckdb", "database", server, settings)
    raise Unreachable(f"The DuckDB file {database} does not exist.", hint)


class DuckDB:
    flavor = DUCKDB

    def __init__(self, connection: duckdb.DuckDBPyConnection, settings: Settings, owned: bool) -> None:
        self.connection = connection
        self.settings = settings
        self.owned = owned
        self._read: dict[str, dict[str, list[Row]]] = {}
        self._catalog = cache(self._read_catalog)

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        database, current, search_path = self._session
        schemas = [setting("duckdb", "schema", source.server, self.settings) or current for source in sources]
        wanted = {
            source: self._wanted(source.table.physical_name, schema)
            for source, schema in zip(sources, schemas, strict=True)
            if not source.sql
        }
        queries = {source.table.label: source.sql for source in sources if source.sql}
        with watching_files(self._views_among(wanted.values()), queries, self.fetch):
            located = {
                source: self._describe_query(source.sql) if source.sql else self._describe(*wanted[source])
                for source in sources
            }
            moved = schemas[0].casefold() in map(str.casefold, self._catalog(None)) and schemas[0] != current
            if moved:
                self._search(DUCKDB.name(database, schemas[0]))
            try:
                yield located
            finally:
                if moved and not self._is_aborted():
                    self._search(search_path)

    def fetch(self, sql: str) -> list[Row]:
        try:
            return select(self.connection, sql, self.settings.timeout)
        except (QueryError, QueryRefused) as error:
            if (
                not self.owned and self._is_aborted()
            ):  # DuckDB has no savepoints, and its COMMIT would not say
                message = (
                    f"A query failed, so DuckDB has aborted this connection's transaction. {error.message}"
                )
                raise Unreachable(
                    message, "What was not committed is lost: roll back, and redo it."
                ) from None
            raise

    def columns_of(self, sql: str) -> dict[str, Type]:
        return {column: DUCKDB.type(type) for column, type, *_ in self.fetch(f"DESCRIBE {sql}")}

    def entries(self, schema: str | None) -> dict[Place, Entry]:
        return read_entries(self, schema)

    def close(self) -> None:
        if self.owned:
            self.connection.close()

    def _is_aborted(self) -> bool:
        try:
            self.connection.execute("SELECT 1")
        except duckdb.Error:
            return True
        return False

    def _search(self, path: str) -> None:
        self.connection.execute(f"SET search_path = {DUCKDB.text(path)}")

    @cached_property
    def _session(self) -> Row:
        return self.fetch("SELECT current_database(), current_schema(), current_setting('search_path')")[0]

    @property
    def _attached(self) -> Collection[str]:
        return around.attached if (around := self.settings.surroundings) else ()

    def _wanted(self, name: str, schema: str) -> _Wanted:
        first = name.partition(".")[0].casefold()
        attached = first if name.count(".") == 2 and first in self._attached else None
        return places(name, attached or self._session[0], [schema]), attached

    def _read_catalog(self, attached: str | None) -> dict[str, dict[str, tuple[str, Relation]]]:
        """The relations by schema and name, with their databases and no columns. A temporary one wins."""
        rows = self.fetch(_TABLES.format(DUCKDB.text(attached) if attached else "current_database(), 'temp'"))
        databases = {database.casefold() for database, *_ in rows}.union(self._attached)
        catalog: dict[str, dict[str, tuple[str, Relation]]] = {}
        for database, schema, name, kind, _, size in rows:
            # In shop.duckdb, DuckDB finds "shop"."orders" ambiguous.
            parts = (database, schema, name) if attached or schema.casefold() in databases else (schema, name)
            relation = Relation(DUCKDB.name(*parts), {}, kind, schema=schema, name=name, size=size)
            catalog.setdefault(schema, {})[name] = database, relation
        return catalog

    def _views_among(self, wanted: Iterable[_Wanted]) -> list[str]:
        found = (find_table(candidates, self._catalog(attached)) for candidates, attached in wanted)
        relations = (each[1] for each in found if not isinstance(each, Absent))
        return [relation.name for relation in relations if relation.kind == "view" and relation.name]

    def _describe_query(self, sql: str) -> Located:
        around = self.settings.surroundings
        assert around
        if obstacle := OutsideFiles(around.folder, self.settings).obstacle(sql):
            return obstacle
        try:
            return Relation(sql, self.columns_of(sql), "file-backed table")
        except (QueryError, QueryRefused) as error:
            return error

    def _describe(self, candidates: list[tuple[str, str]], attached: str | None = None) -> Located:
        found = find_table(candidates, self._catalog(attached))
        if isinstance(found, Absent):
            return found
        database, relation = found
        try:
            if relation.kind == "view":  # the catalog keeps its columns as they were when it was made
                rows = self.fetch(f"DESCRIBE SELECT * FROM {relation.sql}")
            else:
                rows = self._about(database, relation, _COLUMNS)
            relation = replace(relation, columns={column: DUCKDB.type(type) for column, type, *_ in rows})
            is_large = relation.kind == "table" and self.flavor.tuning.is_large(relation.size)
            return self._constrained(database, relation) if is_large else relation
        except (QueryError, QueryRefused) as error:
            return error

    def _constrained(self, database: str, relation: Relation) -> Relation:
        not_null, unique = set[str](), set[frozenset[str]]()
        for is_not_null, written in self._about(database, relation, _CONSTRAINTS):
            names = frozenset(relation.find(name) or name for name in written)  # in any letter case
            if is_not_null:
                not_null |= names
            elif names:
                unique.add(names)
        return replace(relation, not_null=frozenset(not_null), unique=frozenset(unique))

    def _about(self, database: str, table: Relation, template: str) -> list[Row]:
        """A table's rows of a catalog query, which is sent once for its whole schema."""
        query = template.format(DUCKDB.text(database), DUCKDB.text(table.schema or ""))
        if query not in self._read:
            by_table: dict[str, list[Row]] = {}
            for row in self.fetch(query):
                by_table.setdefault(row[0], []).append(row[1:])
            self._read[query] = by_table
        return self._read[query].get(table.name or "", [])
