"""What one snapshot works in: an in-memory database, a scratch folder and a list of readable files."""

import glob
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import duckdb

from troth.engines.duckdb_session import CONFIG, classify, confine, select
from troth.engines.files.discovery import Dataset
from troth.engines.protocol import Row, Settings
from troth.errors import QueryError, QueryRefused
from troth.sql.flavors.duckdb import DUCKDB

FILE_COLUMN = "_troth_file"
"""The path of each row's file, present where folder names hold values."""


class Workspace:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._scratch = tempfile.TemporaryDirectory(prefix="troth-")
        self._readable: set[Path] = set()
        self._views: set[str] = set()
        # Left alone, DuckDB spills into the working directory, and lets any SQL read what is there.
        spill = str(Path(self._scratch.name, "spill"))
        self._connection = duckdb.connect(config={**CONFIG, "temp_directory": spill})
        self._connection.execute("SET enable_progress_bar = false")

    def fetch(self, sql: str) -> list[Row]:
        return select(self._connection, sql, self._settings.timeout)

    def call(self, function: str, dataset: Dataset, files: Sequence[Path], *options: str) -> str:
        """A table function's call on some of a dataset's files, which become readable."""
        if any("=" in str(file) for file in files):  # or DuckDB adds and even replaces columns unasked
            options += ("hive_partitioning = false",)
        if dataset.partitions:
            options += (f"filename = '{FILE_COLUMN}'",)
        return f"{function}({', '.join((self.paths(dataset, files), *options))})"

    def paths(self, dataset: Dataset, files: Sequence[Path]) -> str:
        """The shortest SQL that names exactly these files."""
        patterns = [glob.escape(str(file)) for file in files]
        if len(files) > 1 and self._matches(dataset.pattern) == set(files):
            patterns = [dataset.pattern]
        self._readable.update(files, map(Path, patterns))  # a pattern needs a permit of its own
        listed = ", ".join(map(DUCKDB.text, patterns))
        return listed if len(patterns) == 1 else f"[{listed}]"

    def copy_of(self, file: Path) -> Path:
        """A place for a converted copy. It keeps the folders that may be partitions."""
        partitions = (name for name in file.parent.parts if "=" in name)
        folder = Path(tempfile.mkdtemp(dir=self._scratch.name), *partitions)
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{file.name}.txt"

    def create_view(self, name: str, query: str) -> str:
        """Returns the view's quoted name, which gets a suffix if another contract's table took it."""
        while name.lower() in self._views:
            name += "_"
        self._views.add(name.lower())
        try:
            self._connection.execute(f"CREATE VIEW {DUCKDB.name(name)} AS {query}")
        except duckdb.Error as error:
            raise classify(error) from error
        return DUCKDB.name(name)

    def confine(self) -> None:
        confine(self._connection, self._settings, self._readable)

    def close(self) -> None:
        self._connection.close()
        self._scratch.cleanup()

    def _matches(self, pattern: str) -> set[Path]:
        """What DuckDB makes of a pattern. Unlike a shell, it also matches hidden files."""
        try:
            return {Path(file) for (file,) in self.fetch(f"FROM glob({DUCKDB.text(pattern)})")}
        except (QueryError, QueryRefused):
            return set()


def columns_option(names: Iterable[str], type: str) -> str:
    entries = ", ".join(f"{DUCKDB.text(name)}: '{type}'" for name in names)
    return f"columns = {{{entries}}}"
