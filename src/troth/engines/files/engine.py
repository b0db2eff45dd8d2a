"""The engine: a database of its own for each snapshot, which can read that snapshot's files only."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING

import duckdb

from troth.base.errors import QueryError, QueryRefused
from troth.engines.files.datafile import checked_afterwards
from troth.engines.files.discovery import Dataset, find
from troth.engines.files.opening import open_table
from troth.engines.files.sandbox import Sandbox
from troth.engines.files.tables import FileTables
from troth.engines.protocol import Located, Row, Settings, Source
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Absent

if TYPE_CHECKING:
    from troth.engines.files.store import Stores

_NOT_THE_FILE = (
    *(duckdb.ProgrammingError, duckdb.DataError, duckdb.PermissionException),
    *(duckdb.OutOfMemoryException, duckdb.NotImplementedException),
)


class FileEngine:
    """The engine for files. It has no connection: each snapshot starts a DuckDB in memory."""

    flavor = DUCKDB

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tables: FileTables | None = None
        self._stores: Stores | None = None

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        tables = FileTables(self._settings, open_table)
        with closing(tables), checked_afterwards(tables.require_unchanged):
            located = self._locate(tables, sources)
            tables.sandbox.confine()  # this cannot be undone, so no database serves twice
            self._tables = tables
            try:
                yield located
            finally:
                self._tables = None

    def fetch(self, sql: str) -> list[Row]:
        assert self._tables, "fetch needs a snapshot"
        try:
            return self._tables.sandbox.fetch(sql)
        except (QueryError, QueryRefused) as error:
            if _may_be_damage(error.__cause__):
                self._tables.verify(sql)
            raise

    @property
    def sandbox(self) -> Sandbox:
        assert self._tables, "only a snapshot has one"
        return self._tables.sandbox

    def close(self) -> None:
        """Do nothing, since no file stays open beyond a snapshot."""

    def _locate(self, tables: FileTables, sources: Sequence[Source]) -> dict[Source, Located]:
        return tables.locate(sources, partial(self._find, tables.sandbox))

    def _find(self, sandbox: Sandbox, source: Source) -> Dataset | Absent:
        if source.server.type == "local":
            return find(source)
        from troth.engines.files.store import Stores

        self._stores = self._stores or Stores(self._settings)
        return self._stores.find(source, sandbox)


def _may_be_damage(cause: BaseException | None) -> bool:
    if isinstance(cause, duckdb.InvalidInputException):
        return True
    return isinstance(cause, duckdb.Error) and not isinstance(cause, _NOT_THE_FILE)
