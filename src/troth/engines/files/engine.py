"""The engine: a database of its own for each snapshot, which can read that snapshot's files only."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from troth.base.errors import QueryError, QueryRefused, Unreachable
from troth.engines.files.causes import with_causes
from troth.engines.files.csv import read_csv
from troth.engines.files.datafile import Object, checked_afterwards
from troth.engines.files.discovery import Dataset, Format, find
from troth.engines.files.json import read_json
from troth.engines.files.parquet import read_parquet
from troth.engines.files.parts import read_in_parts
from troth.engines.files.sandbox import Sandbox
from troth.engines.files.tables import FileTables, with_partitions
from troth.engines.files.views import with_view
from troth.engines.protocol import Located, Row, Settings, Source
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Absent, Relation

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
        tables = FileTables(self._settings, _open)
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


def _open(dataset: Dataset, sandbox: Sandbox) -> tuple[Relation | Absent, Dataset]:
    match dataset.format:
        case Format.DELTA:
            with _extra("delta"):
                from troth.engines.files.delta import read_delta
            relation, dataset = read_delta(dataset, sandbox)
        case Format.EXCEL:
            with _extra("excel"):
                from troth.engines.files.excel import read_excel
            _fetch_ahead(dataset)
            if isinstance(sheets := read_excel(dataset, sandbox), Absent):
                return sheets, dataset
            relation = with_partitions(sheets, dataset, sandbox)
        case _:
            relation = read_in_parts(dataset, partial(_read, sandbox=sandbox))
    relation = with_causes(replace(relation, size=_guess_rows(dataset)), dataset.table, sandbox)
    relation = with_view(relation, dataset.table, sandbox)
    if (parts := relation.parts) and parts.added:
        relation = replace(
            relation, parts=replace(parts, added=with_view(parts.added, dataset.table, sandbox))
        )
    return relation, dataset


def _read(dataset: Dataset, sandbox: Sandbox) -> Relation:
    _fetch_ahead(dataset)
    read = {Format.CSV: read_csv, Format.JSON: read_json, Format.PARQUET: read_parquet}[dataset.format]
    return replace(with_partitions(read(dataset, sandbox), dataset, sandbox), size=_guess_rows(dataset))


def _fetch_ahead(dataset: Dataset) -> None:
    """Download Parquet's footers from a bucket, and all of any text or workbook, which is read repeatedly."""
    if objects := [file for file in dataset.files if isinstance(file, Object)]:
        bucket = objects[0].bucket
        (bucket.fetch_footers if dataset.format is Format.PARQUET else bucket.download_all)(objects)


def _guess_rows(dataset: Dataset) -> int:
    size = sum(file.stat().st_size if isinstance(file, Path) else file.size for file in dataset.files)
    return size // (100 if dataset.format in (Format.CSV, Format.JSON) else 20)


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        hint = f"Install it with: pip install 'troth[{name}]'"
        raise Unreachable(f"The reader for {name.title()} is missing ({error}).", hint) from None


def _may_be_damage(cause: BaseException | None) -> bool:
    if isinstance(cause, duckdb.InvalidInputException):
        return True
    return isinstance(cause, duckdb.Error) and not isinstance(cause, _NOT_THE_FILE)
