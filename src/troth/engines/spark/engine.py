"""The engine on Spark. Each table is a given DataFrame, a set of files, or in the session's catalog."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any

from troth.base.errors import QueryError, QueryRefused, TrothError
from troth.engines.addresses import setting
from troth.engines.catalog import Entry, Place
from troth.engines.files.datafile import checked_afterwards
from troth.engines.files.digits import with_lost_digits
from troth.engines.files.discovery import find
from troth.engines.files.tables import FileTables
from troth.engines.frames import by_value, frame_for
from troth.engines.protocol import Located, Row, Settings, Source
from troth.engines.spark.catalog import Listing, from_json, read_entries
from troth.engines.spark.connection import Connection
from troth.engines.spark.files import read_table
from troth.engines.spark.files.loading import with_view
from troth.engines.spark.responses import hidden_in_plan
from troth.sql.flavor import Flavor
from troth.sql.flavors.spark import SPARK, SPARK_FILES
from troth.sql.relation import FILE_INDEX, ROW_NUMBER, Numbering, Relation
from troth.sql.types import LOOSE_TEXT, Type

_IN_THE_CATALOG = ("", "spark", "dataframe", "custom", "databricks", "hive", "glue")
"""The types of server whose tables are looked for in the session's catalog."""
_LENIENCE = ("spark.sql.files.ignoreCorruptFiles", "spark.sql.files.ignoreMissingFiles")
_ID_BITS = 33
"""The lower bits of a `monotonically_increasing_id`, which count within a partition."""
_AS_FOR_DUCKDB = {"spark.sql.ansi.doubleQuotedIdentifiers": "true"}
"""The setting for rules on files. Without it, `"status" = 'lost'` would compare two strings."""


class Spark:
    def __init__(self, connection: Connection, settings: Settings, frames: Any) -> None:
        self.flavor: Flavor = SPARK
        self.connection = connection
        self._settings = settings
        self._frames = frames
        self._listing = Listing(connection.fetch, self._columns)
        self._files: FileTables | None = None
        self._may_have_policies = False

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        is_files = self._frames is None and sources[0].server.type == "local"
        self.flavor = SPARK_FILES if is_files else SPARK
        self._may_have_policies = not is_files and (
            sources[0].server.type == "databricks"
            or "DATABRICKS_RUNTIME_VERSION" in self._settings.environment
        )
        with (
            self.connection.scope(_AS_FOR_DUCKDB if is_files else {}),
            closing(FileTables(self._settings, partial(read_table, self.connection))) as self._files,
            checked_afterwards(self._files.require_unchanged),
        ):
            located = self._given(sources) if self._frames is not None else self._stored(sources, self._files)
            yield {source: self._with_doubt(found) for source, found in located.items()}

    def fetch(self, sql: str) -> list[Row]:
        try:
            return self.connection.fetch(sql)
        except QueryRefused as error:
            if self._files and "FAILED_READ_FILE" in error.message:
                self._files.verify(sql)
            raise

    def hides(self, sql: str) -> str | None:
        return hidden_in_plan(self.connection.plan(sql)) if self._may_have_policies else None

    def described(self, database: str | None, schemas: Sequence[str]) -> dict[Place, Entry]:
        return read_entries(self, database, schemas)

    def close(self) -> None:
        self.connection.close()

    def _given(self, sources: Sequence[Source]) -> dict[Source, Located]:
        named = isinstance(self._frames, Mapping)
        frames = self._frames if named else {sources[0].table.name: self._frames}
        relations = {name: self._frame(name, frame) for name, frame in frames.items()}
        names = {s: frame_for(s.table, list(frames) if named else None, s is sources[0]) for s in sources}
        return {
            s: self._for(s, relations[name]) if isinstance(name, str) else name for s, name in names.items()
        }

    def _for(self, source: Source, relation: Relation) -> Located:
        table, loose = source.table, by_value(relation, source.table, SPARK)
        try:
            if source.strictness == "numbered":
                relation = replace(relation, sql=self._numbered(relation), numbering=Numbering())
            relation = replace(relation, columns={**relation.columns, **dict.fromkeys(loose, LOOSE_TEXT)})
            if not (loose or relation.numbering):
                return relation
            return with_view(
                with_lost_digits(relation, table, SPARK, self.fetch, loose), table, self.connection
            )
        except (QueryError, QueryRefused) as error:
            return error

    def _numbered(self, frame: Relation) -> str:
        """One state of a frame's rows, with their numbers. The driver gets only each partition's count."""
        ids = f"SELECT *, monotonically_increasing_id() AS _troth_id FROM {frame.sql}"
        kept = self.connection.define_kept(f"{frame.name} (kept)", ids)
        partition = f"CAST(shiftright(_troth_id, {_ID_BITS}) AS INT)"
        counts = {
            row[0]: row[1] for row in self.fetch(f"SELECT {partition}, COUNT(*) FROM {kept} GROUP BY 1")
        }
        before = accumulate((counts.get(each, 0) for each in range(max(counts, default=0))), initial=0)
        start = f"array({', '.join(f'{rows}L' for rows in before)})[{partition}]"
        numbers = f"0 AS {FILE_INDEX}, {start} + _troth_id % {2**_ID_BITS} + 1 AS {ROW_NUMBER}"
        query = f"SELECT * EXCEPT (_troth_id), {numbers} FROM {kept}"
        return self.connection.define_query(f"{frame.name} (numbered)", query)

    def _frame(self, name: str, frame: Any) -> Relation:
        columns = _types(self.connection.call(lambda: frame.schema))
        return Relation(self.connection.define(name, lambda: frame), columns, name=name)

    def _stored(self, sources: Sequence[Source], files: FileTables) -> dict[Source, Located]:
        located = files.locate([source for source in sources if source.server.type == "local"], find)
        for source in dict.fromkeys(sources):
            if source.server.type in _IN_THE_CATALOG:
                located[source] = self._table(source, first=source is sources[0])
            elif source not in located:
                hint = "It reads local files and its own catalog. Read this one into a DataFrame, as `data`."
                located[source] = TrothError(f"Spark cannot test a `{source.server.type}` server.", hint)
        return located

    def _table(self, source: Source, first: bool) -> Located:
        def value(key: str) -> str | None:
            variables = "databricks" if source.server.type == "databricks" else "spark"
            return setting(variables, key, source.server, self._settings)

        catalog, schema, name = (
            value("catalog"),
            value("schema") or value("database"),
            source.table.physical_name,
        )
        if self.connection.is_new and not catalog:  # one may be configured in spark-defaults.conf
            hint = "Give files with --data, or name a Spark Connect server in SPARK_REMOTE."
            return TrothError("This Spark was started for the run, and has no tables.", hint)
        try:
            if not schema and (view := self._listing.temporary(name)):
                return view
            current_catalog, current_schema = self.connection.namespace()
            catalog = catalog or current_catalog
            if first and schema and self._listing.tables(catalog, schema) is not None:
                self.connection.use(catalog, schema)
        except (QueryError, QueryRefused) as error:
            return error
        return self._listing.locate(name, catalog, schema or current_schema)

    def _with_doubt(self, found: Located) -> Located:
        """troth's own readers are strict, but tables and DataFrames read anew, and as the session says."""
        if not isinstance(found, Relation) or found.kind == "file":
            return found
        hidden = "The session is set to skip corrupt or missing files." if self._skips_files else None
        return replace(found, steady="run" if found.numbering else "query", hidden=hidden)

    @cached_property
    def _skips_files(self) -> bool:
        def read() -> list[str]:
            return [self.connection.spark.conf.get(key, "false").lower() for key in _LENIENCE]

        try:
            return "true" in self.connection.call(read)
        except (QueryError, QueryRefused):  # serverless Databricks hides them, and lets no one set them
            return False

    def _columns(self, table: str) -> dict[str, Type]:
        return _types(self.connection.call(lambda: self.connection.spark.table(table).schema))


def _types(schema: Any) -> dict[str, Type]:
    return {field["name"]: from_json(field) for field in schema.jsonValue()["fields"]}
