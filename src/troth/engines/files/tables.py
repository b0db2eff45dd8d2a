"""The file tables of a run, for DuckDB and Spark: listing them, and opening them in one sandbox."""

import errno
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TypeVar

from troth.base.errors import Changed, TrothError, Unreachable
from troth.engines.files.columns import listed
from troth.engines.files.datafile import changed, shown
from troth.engines.files.discovery import Dataset, Format
from troth.engines.files.parquet import verify_parquet
from troth.engines.files.sandbox import Sandbox
from troth.engines.files.written import last_write
from troth.engines.protocol import Located, Settings, Source
from troth.sql.relation import Absent, Relation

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
                _or_error(self._open, replace(found, covered=source.covered, strictness=source.strictness))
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
            hint = "Put {table} in the path, so that each table has its own."
            self.sandbox.claim(dataset.files, dataset.table, hint)
        if dataset.format is not Format.DELTA:  # whose log says which files count
            self.sandbox.admit(dataset, dataset.files)
        written = partial(last_write, dataset, self._settings)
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
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return TrothError(
                f"A temporary copy cannot be written: {error.strerror}.", "Make room in TMPDIR."
            )
        what = shown(Path(error.filename)) if error.filename else "A data file"
        return TrothError(f"{what} cannot be read: {error.strerror}.")
