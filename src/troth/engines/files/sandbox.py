"""The sandbox of one snapshot: an in-memory database, a scratch folder and a list of readable files."""

import glob
import re
import tempfile
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb

from troth.base import inputs
from troth.base.errors import QueryError, QueryRefused, TrothError, Unsupported
from troth.contract.model import Table
from troth.engines.duckdb.session import classify, confine, connect, select, timed
from troth.engines.files.datafile import File, Object, Stamps, require_unchanged
from troth.engines.files.discovery import Dataset
from troth.engines.paths import require_allowed_files
from troth.engines.protocol import Row, Settings
from troth.sql.flavors.duckdb import DUCKDB

if TYPE_CHECKING:
    from troth.engines.files.store.bucket import Bucket
    from troth.engines.files.store.filesystem import BucketFileSystem

FILE_COLUMN = "_troth_path"
"""The path of each row's file, present where folder names hold values."""

_BATCH = 2048
_WRITING_BYTES = 300_000_000
"""For each thread."""
_RESOURCES = "SELECT parse_formatted_bytes(current_setting('memory_limit')), current_setting('threads')"
_USUAL_RECORD = 1 << 24


def path_column(dataset: Dataset) -> list[str]:
    """The column that a call on these files has beside their own, if any."""
    return [FILE_COLUMN] if dataset.partitions else []


class Sandbox:
    """A DuckDB in memory that, once confined, can read only the files that its calls have named."""

    def __init__(self, settings: Settings) -> None:
        self.buckets: dict[Hashable, Bucket] = {}
        self.unquotable: set[str] = set()
        """Names from a first line that may be no header. DuckDB's errors would suggest them."""
        self._settings = settings
        self._scratch = tempfile.TemporaryDirectory(prefix="troth-")
        self.connection = connect(settings, spill=Path(self._scratch.name, "spill"))
        # Or a Parquet footer's minimum and maximum would answer for the values, even where they are wrong.
        self.connection.execute("SET disabled_optimizers = 'statistics_propagation'")
        self._readable: set[str] = set()
        self._stamps: list[Stamps] = []
        self._lists: dict[str, str] = {}
        """For each glob in a call, the files that it matched."""
        self._views: set[str] = set()
        self._may_ration = False
        self._databases = count()
        self._holders: dict[Hashable, Table] = {}

    def fetch(self, sql: str) -> list[Row]:
        try:
            return select(self.connection, self._pinned(sql), self._settings.timeout)
        except TrothError as error:
            if failure := self._store_failure():
                raise failure from None
            for name in self.unquotable:
                if name not in sql:
                    error.message = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "…", error.message)
            raise

    def stream(self, sql: str) -> Iterator[Row]:
        """The rows of a SELECT, a few at a time. No other query may run until they are all taken."""
        self.execute(sql)
        try:
            while rows := self.connection.fetchmany(_BATCH):
                yield from rows
        except duckdb.Error as error:
            raise self._store_failure() or classify(error) from error

    def execute(self, statement: str) -> None:
        """Run a statement that troth wrote. Once confined, it can write only in the scratch folder."""
        try:
            timed(
                self.connection,
                partial(self.connection.execute, self._pinned(statement)),
                self._settings.timeout,
            )
        except TrothError as error:
            raise self._store_failure() or error from error.__cause__

    def write(self, query: str, name: str, options: str) -> Path:
        """A query's rows, in their order, in a scratch file.

        To keep the order, DuckDB reads ahead until it has used a share of its memory. So it is first given
        little, and the rest only if the rows are too wide for that.
        """
        file = self.new_folder() / name
        statement = f"COPY ({query}) TO {DUCKDB.text(str(file))} ({options})"
        if not (self._may_ration and self._is_done_in_little(statement)):
            self.execute(statement)
        return file

    def _is_done_in_little(self, statement: str) -> bool:
        ((limit, threads),) = self.fetch(_RESOURCES)
        try:
            self.execute(f"SET memory_limit = '{min(limit, threads * _WRITING_BYTES)}B'; {statement}")
        except QueryRefused as error:
            if isinstance(error.__cause__, duckdb.OutOfMemoryException):
                return False
            raise
        finally:
            self.execute(f"SET memory_limit = '{limit}B'")
        return True

    def admit(self, dataset: Dataset, files: Sequence[File]) -> None:
        """Check that files may be opened, and note their versions, which must then stay the same."""
        local = [file for file in files if isinstance(file, Path)]
        require_allowed_files(local, dataset.server, self._settings)
        for file in local:
            inputs.add(file)
        self._stamps.append({file: dataset.stamps[file] for file in local})

    def require_unchanged(self) -> None:
        for stamps in self._stamps:
            require_unchanged(stamps)

    def claim(self, data: Hashable, table: Table, hint: str) -> None:
        """Note which table some data stands for, and refuse a second."""
        if (holder := self._holders.setdefault(data, table)) is not table:
            raise Unsupported(f"{table.label} would be read from the same files as {holder.label}.", hint)

    def call(self, function: str, dataset: Dataset, files: Sequence[File], *options: str) -> str:
        """A table function's call on some of a dataset's files, which become readable."""
        if any("=" in str(file) for file in files):  # or DuckDB adds and even replaces columns unasked
            options += ("hive_partitioning = false",)
        if dataset.partitions:
            options += (f"filename = '{FILE_COLUMN}'",)
        return f"{function}({', '.join((self.paths(dataset, files), *options))})"

    def records(self, path: Path, columns: Iterable[str]) -> str:
        """The rows of a file of JSON Lines that troth wrote, as text."""
        self._readable.add(str(path))
        with path.open("rb") as lines:
            longest = max(map(len, lines), default=0)
        options = f"format = 'newline_delimited', maximum_object_size = {max(longest + 1, _USUAL_RECORD)}"
        return f"read_json({DUCKDB.text(str(path))}, {options}, {columns_option(columns, 'TEXT')})"

    def paths(self, dataset: Dataset, files: Sequence[File]) -> str:
        """The shortest SQL that names exactly these files."""
        patterns = [glob.escape(str(file)) for file in files]
        for pattern, file in zip(patterns, files, strict=True):
            if isinstance(file, Object):
                self._filesystem.offer(pattern, file)
        self._readable.update(map(str, files), patterns)  # a pattern needs a permit of its own
        if len(files) == 1:
            return DUCKDB.text(patterns[0])
        listed, short = f"[{', '.join(map(DUCKDB.text, patterns))}]", DUCKDB.text(dataset.pattern)
        if self._stands_for(dataset, files) and self._lists.setdefault(short, listed) == listed:
            return short
        return listed

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch.name))

    def is_scratch(self, sql: str) -> bool:
        """Whether some SQL names a file of the scratch folder."""
        return Path(self._scratch.name).name in sql

    def copy_of(self, file: File) -> Path:
        """A place for a copy. It keeps the folders that may be partitions."""
        folder = self.new_folder().joinpath(*(name for name in file.parent.parts if _is_partition(name)))
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{Path(file.name).name[-50:]}.txt"

    def reserve(self, name: str) -> str:
        """Take a name, and return its SQL. A taken one gets a schema, so that rules may still use it."""
        if name.lower() not in self._views:
            self._views.add(name.lower())
            return DUCKDB.name(name)
        schema = f"troth_{next(self._databases)}"
        self.execute(f"CREATE SCHEMA {schema}")
        return DUCKDB.name(schema, name)

    def create_view(self, name: str, query: str) -> str:
        view = self.reserve(name)
        self.execute(f"CREATE VIEW {view} AS {query}")
        return view

    def attach(self, database: Path) -> str:
        """Attach a DuckDB file for reading, and return the name that it has here."""
        name = f"troth_{next(self._databases)}"
        self.connection.execute(f"ATTACH {DUCKDB.text(str(database))} AS {name} (READ_ONLY)")
        return name

    def confine(self) -> None:
        with suppress(duckdb.CatalogException):  # the first releases of DuckDB 1.5 lack it
            self.connection.execute("SET allowed_configs = ['memory_limit']")
            self._may_ration = True
        confine(self.connection, self._settings, self._readable, [Path(self._scratch.name)])

    def close(self) -> None:
        self.connection.close()
        self._scratch.cleanup()

    @cached_property
    def _filesystem(self) -> "BucketFileSystem":
        from troth.engines.files.store.filesystem import BucketFileSystem

        mount = BucketFileSystem()
        self.connection.register_filesystem(mount)
        return mount

    def _pinned(self, sql: str) -> str:
        """A report shows the glob, which DuckDB would expand for each query, to files that came later."""
        for short, listed in self._lists.items():
            sql = sql.replace(f"({short}", f"({listed}")
        return sql

    def _store_failure(self) -> TrothError | None:
        return self._filesystem.failure if self.buckets else None

    def _stands_for(self, dataset: Dataset, files: Sequence[File]) -> bool:
        """Whether DuckDB takes the pattern for just these files. Unlike a shell, it matches hidden ones."""
        if not dataset.pattern:
            return False
        if isinstance(files[0], Object):
            return tuple(files) == dataset.files
        try:
            matches = self.fetch(f"FROM glob([{DUCKDB.text(dataset.pattern)}])")
        except (QueryError, QueryRefused):
            return False
        return {Path(file) for (file,) in matches} == set(files)


def _is_partition(folder: str) -> bool:
    return "=" in folder and "\\" not in folder  # in a key, a backslash would lead elsewhere on Windows


def columns_option(names: Iterable[str], type: str) -> str:
    entries = ", ".join(f"{DUCKDB.text(name)}: '{type}'" for name in names)
    return f"columns = {{{entries}}}"
