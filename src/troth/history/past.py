"""What recorded runs leave to the next: `run.past.Past`, from a history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from troth.base.errors import TrothError
from troth.checks.memory import Memory
from troth.checks.results import Run
from troth.history.file import HistoryFile
from troth.history.format import moment, stamp
from troth.history.writer import continued


@dataclass(frozen=True)
class RecordedPast:
    """One series as a run finds it. It holds no connection, so that no writer waits for the run."""

    file: HistoryFile
    series: int | None
    memories: Mapping[str, str]

    @classmethod
    def of(cls, file: HistoryFile, run: Run) -> "RecordedPast | None":
        if not file.path.exists():
            return None
        with file.reading() as connection:
            series = continued(connection, file, run, run.server)
            rows = connection.execute("SELECT name, memory FROM memories WHERE series = ?", [series])
            return cls(file, series, dict(rows.fetchall()))

    def memory(self, table: str) -> Memory | None:
        try:
            return Memory.from_json(self.memories[table]) if table in self.memories else None
        except (ValueError, LookupError, TypeError):
            hint = "Restore it from a copy, or delete the rows of its table `memories`."
            raise TrothError(
                f"What the history {self.file.path} holds of {table} is damaged.", hint
            ) from None

    def has_passed(self, key: str) -> bool:
        with self.file.reading() as connection:
            passes = connection.execute(
                """SELECT 1 FROM checks c JOIN runs r USING (series)
                JOIN outcomes o ON o.run = r.id AND o."check" = c.id
                WHERE series = ? AND key = ? AND o.status = 'passed' LIMIT 1""",
                [self.series, key],
            )
            return bool(passes.fetchall())

    def counts(self, table: str, place: str, since: float) -> Sequence[tuple[float, int]]:
        with self.file.reading() as connection:
            rows = connection.execute(
                """SELECT started, rows FROM runs JOIN readings ON run = id
                WHERE series = ? AND started >= ? AND name = ? AND place = ? ORDER BY started""",
                [self.series, stamp(datetime.fromtimestamp(since, UTC)), table, place],
            )
            return [(moment(started).timestamp(), count) for started, count in rows]
