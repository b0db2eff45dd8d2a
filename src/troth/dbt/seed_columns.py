"""Whether a seed's table has the columns of its file.

Only `--full-refresh` makes the table anew. A plain build fills the old one, and on DuckDB by position.
"""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

from troth.dbt.files import Files
from troth.dbt.log import BuildLog, Run
from troth.dbt.log_sql import defines
from troth.dbt.manifest import Resource
from troth.dbt.record import Record


class SeedColumns:
    """The seeds of a project, beside one target's builds."""

    def __init__(self, files: Files, log: BuildLog, record: Record) -> None:
        self._files, self._log, self._record = files, log, record

    def outgrown(self, node: Resource) -> Path | None:
        """A seed's file, if its header has changed, or may have, since dbt created the table."""
        if not (last := next(self._creations(node), None) or self._older_than_the_log(node)):
            return None
        run, columns = last
        for file, _ in self._files.holding([node]):
            if not self._log.came_after(run, file, self._files.changed(file)):
                text, delimiter = self._files.code(file) or "", node.config.get("delimiter") or ","
                if not defines(columns, next(csv.reader(io.StringIO(text), delimiter=delimiter), [])):
                    return file
        return None

    def first_builds(self, node: Resource) -> Iterator[tuple[int, Path]]:
        """The place of the last run that gave a seed's table other columns."""
        creations = self._creations(node)
        if last := next(creations, None):
            run, columns = last
            for earlier, then in creations:
                if then != columns:
                    yield from ((run.place, file) for file, _ in self._files.holding([node]))
                    return
                run = earlier

    def _older_than_the_log(self, node: Resource) -> tuple[Run, str] | None:
        """A first build with unknown columns, where a load by position would hide another header."""
        builds = self._record.builds(node)
        is_by_position = node.kind == "seed" and self._files.manifest.adapter == "duckdb"
        if is_by_position and builds and self._log.sql_of(builds[-1].run).work(node):
            return builds[0].run, ""
        return None

    def _creations(self, node: Resource) -> Iterator[tuple[Run, str]]:
        """Each run that created a seed's table, the last first, with the SQL of its columns."""
        for build in reversed(self._record.builds(node) if node.kind == "seed" else []):
            if columns := self._log.sql_of(build.run).columns_created(node):
                yield build.run, columns
