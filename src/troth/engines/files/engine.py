"""The engine: a database of its own for each snapshot, which can read that snapshot's files only."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb

from troth.contract.model import Table
from troth.engines.files.csv_reader import read_csv
from troth.engines.files.discovery import Dataset, Format, find, shown
from troth.engines.files.json_reader import read_json
from troth.engines.files.parquet_reader import read_parquet, verify_parquet
from troth.engines.files.partitions import with_partitions
from troth.engines.files.views import with_view
from troth.engines.files.workspace import Workspace
from troth.engines.overrides import require_allowed_files
from troth.engines.protocol import Located, Row, Settings, Source
from troth.errors import QueryError, QueryRefused, TrothError, Unsupported
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Absent, Relation

_READERS: Mapping[Format, Callable[[Dataset, Workspace], Relation]] = {
    Format.CSV: read_csv,
    Format.JSON: read_json,
    Format.PARQUET: read_parquet,
}
_NOT_THE_FILE = (
    *(duckdb.ProgrammingError, duckdb.DataError, duckdb.PermissionException),
    *(duckdb.OutOfMemoryException, duckdb.NotImplementedException),
)


class FileEngine:
    flavor = DUCKDB

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._workspace: Workspace | None = None
        self._holders: dict[tuple[Path, ...], Table] = {}
        self._unverified: dict[Relation, Dataset] = {}
        """Text is parsed to its end before any check runs. Of Parquet, only the footers are."""

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        # Confinement cannot be undone, so no database serves twice.
        with closing(Workspace(self._settings)) as workspace:
            try:
                located = {source: self._locate(source, workspace) for source in dict.fromkeys(sources)}
                workspace.confine()
                self._workspace = workspace
                yield located
            finally:
                self._workspace = None
                self._holders.clear()
                self._unverified.clear()

    def fetch(self, sql: str) -> list[Row]:
        assert self._workspace, "fetch needs a snapshot"
        try:
            return self._workspace.fetch(sql)
        except (QueryError, QueryRefused) as error:
            if _may_be_damage(error.__cause__):
                self._verify(sql, self._workspace)
            raise

    def close(self) -> None:
        """Nothing outlives a snapshot."""

    def _locate(self, source: Source, workspace: Workspace) -> Located:
        try:
            dataset = find(source)
            if isinstance(dataset, Absent):
                return dataset
            if (holder := self._holders.setdefault(dataset.files, source.table)) is not source.table:
                reason = f"{source.table.label} would be read from the same files as {holder.label}."
                raise Unsupported(reason, "Put {model} in the path, so that each table has its own.")
            require_allowed_files(dataset.files, source.server, self._settings)
            relation = with_partitions(_READERS[dataset.format](dataset, workspace), dataset)
            relation = with_view(relation, source.table, workspace)
        except TrothError as error:
            return error
        except OSError as error:
            what = shown(Path(error.filename)) if error.filename else "A data file"
            return TrothError(f"{what} cannot be read: {error.strerror}.")
        if dataset.format is Format.PARQUET:
            self._unverified[relation] = dataset
        return relation

    def _verify(self, sql: str, workspace: Workspace) -> None:
        """Raise `Unreadable` if a query failed because one of its files is damaged."""
        for relation, dataset in list(self._unverified.items()):
            if relation.sql in sql or (relation.view and relation.view in sql):
                verify_parquet(dataset, workspace)
                del self._unverified[relation]


def _may_be_damage(cause: BaseException | None) -> bool:
    if isinstance(cause, duckdb.InvalidInputException):
        return True
    return isinstance(cause, duckdb.Error) and not isinstance(cause, _NOT_THE_FILE)
