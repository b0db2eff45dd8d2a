"""The file tables of a run, for DuckDB and Spark: listing them, opening them, and their partition columns."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from troth.base.errors import Changed, TrothError, Unreachable
from troth.engines.files.columns import listed
from troth.engines.files.datafile import changed, shown
from troth.engines.files.discovery import Dataset, Format
from troth.engines.files.parquet import verify_parquet
from troth.engines.files.sandbox import FILE_COLUMN, Sandbox
from troth.engines.files.written import last_write
from troth.engines.protocol import Located, Row, Settings, Source
from troth.sql.flavor import Flavor
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Absent, Relation
from troth.sql.types import LOOSE_TEXT

_Given = TypeVar("_Given")
_Result = TypeVar("_Result")
Find = Callable[[Source], Dataset | Absent]
Read = Callable[[Dataset, Sandbox], tuple[Relation | Absent, Dataset]]
"""How an engine reads a table: it gives the rows, and the files that really hold them."""


class FileTables:
    """The file tables of one snapshot, and the sandbox in which they are opened."""

    def __init__(self, settings: Settings, read: Read) -> None:
        self._settings = settings
        self._read = read
        self._unverified: dict[Relation, Dataset] = {}
        """Text is parsed to its end before any check runs. Of Parquet, only the footers are."""

    @cached_property
    def sandbox(self) -> Sandbox:
        """The snapshot's DuckDB, which Spark starts only if a table is in files."""
        return Sandbox(self._settings)

    def locate(self, sources: Sequence[Source], find: Find) -> dict[Source, Located]:
        located: dict[Source, Located] = {}
        for source, found in _list_files(sources, find).items():
            table = (
                _or_error(self._open, replace(found, covered=source.covered))
                if isinstance(found, Dataset)
                else found
            )
            if isinstance(table, Unreachable) and source.server is sources[0].server:
                raise table  # a parent's store may fail alone, but not the one under test
            located[source] = table
        return located

    def verify(self, sql: str) -> None:
        """Raise `Unreadable` if a query failed because one of its files is damaged."""
        for relation, dataset in list(self._unverified.items()):
            if relation.sql in sql or (relation.view and relation.view in sql):
                verify_parquet(dataset, self.sandbox)
                self._unverified.pop(relation, None)

    def require_unchanged(self) -> None:
        if "sandbox" in vars(self):
            self.sandbox.require_unchanged()

    def close(self) -> None:
        if "sandbox" in vars(self):
            self.sandbox.close()

    def _open(self, dataset: Dataset) -> Relation | Absent:
        if dataset.format is not Format.EXCEL:  # where each sheet can be a table
            hint = "Put {model} in the path, so that each table has its own."
            self.sandbox.claim(dataset.files, dataset.table, hint)
        if dataset.format is not Format.DELTA:  # whose log says which files count
            self.sandbox.admit(dataset, dataset.files)
        written = partial(last_write, dataset)
        relation, dataset = self._read(dataset, self.sandbox)
        if isinstance(relation, Absent):
            return relation
        relation = replace(relation, written=written)
        if dataset.left_out:
            relation = replace(relation, notes=(*relation.notes, f"Left out {listed(dataset.left_out)}."))
        if dataset.format is Format.PARQUET:
            self._unverified[relation] = dataset
        return relation


def _list_files(sources: Sequence[Source], find: Find) -> dict[Source, Dataset | Absent | TrothError]:
    """The files of all tables, as they stood at one moment. Raises `Changed` if one went.

    Listing takes time, and misses rows that move to where it has been. A second look shows that none did.
    """
    found = {source: _or_error(find, source) for source in dict.fromkeys(sources)}
    for source, first in found.items():
        # A Delta table's log says which files belong together.
        if isinstance(first, Dataset) and first.format is not Format.DELTA:
            again = found[source] = _or_error(find, source)
            if isinstance(again, Absent) or (isinstance(again, Dataset) and {*first.files} - {*again.files}):
                raise changed(f"The set of files of {source.table.label}")
    return found


def _or_error(step: Callable[[_Given], _Result], given: _Given) -> _Result | TrothError:
    """A step's result or its error, since one table's failure must not stop the others."""
    try:
        return step(given)
    except Changed:
        raise
    except TrothError as error:
        return error
    except OSError as error:
        what = shown(Path(error.filename)) if error.filename else "A data file"
        return TrothError(f"{what} cannot be read: {error.strerror}.")


# Hive partitions: a folder named `year=2024` gives a column to every row below it.

_NULLS = ("", "NULL", "__HIVE_DEFAULT_PARTITION__")


def with_partitions(relation: Relation, dataset: Dataset, sandbox: Sandbox) -> Relation:
    """Add the columns, as text: a folder's name has no type, and DuckDB's guess would be judged as one."""
    if not dataset.partitions:
        return relation
    folders = {key: _value(key, dataset) for key in dataset.partitions}
    keys = unstored(folders, relation, DUCKDB, sandbox.fetch)
    selected = [f"* EXCLUDE ({FILE_COLUMN})", *(f"{folders[key]} AS {DUCKDB.name(key)}" for key in keys)]
    return replace(
        relation,
        sql=f"(SELECT {', '.join(selected)} FROM {relation.sql})",
        columns={**relation.columns, **dict.fromkeys(keys, LOOSE_TEXT)},
    )


def unstored(
    folders: Mapping[str, str], rows: Relation, flavor: Flavor, fetch: Callable[[str], list[Row]]
) -> list[str]:
    """The keys that are no column of the files. `folders` has the SQL for each key's value."""
    stored = {name.casefold(): flavor.name(name) for name in rows.columns}
    for key, value in folders.items():
        column = stored.get(key.casefold())
        if column and fetch(
            f"SELECT 1 FROM {rows.sql} WHERE {column} IS NULL AND {value} IS NOT NULL LIMIT 1"
        ):
            message = f"`{key}` is a column of the files, and some rows have it only in their folder's name."
            raise TrothError(message, "Store it in every row, or in no file.")
    return [key for key in folders if key.casefold() not in stored]


def _value(key: str, dataset: Dataset) -> str:
    pattern = rf"(?i).*[/\\]{re.escape(key)}=([^/\\]*)[/\\]"
    found = (re.match(pattern, str(file)) for file in dataset.files)
    values = {match[1] if match else "" for match in found}
    sql = f"regexp_extract({FILE_COLUMN}, {DUCKDB.text(pattern)}, 1)"
    for null in values.intersection(_NULLS):
        sql = f"NULLIF({sql}, '{null}')"
    return f"url_decode({sql})" if any("%" in value for value in values) else sql
