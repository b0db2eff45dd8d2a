"""Questions to a history."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from troth.history.attainment import attainment
from troth.history.file import HistoryFile
from troth.history.format import moment, stamp
from troth.history.model import Account, Attainment, CheckState, Incident, PastRun, Reading, Series


@contextmanager
def read(file: HistoryFile) -> Iterator["History"]:
    """Writers wait while this is open, so ask and leave."""
    with file.reading() as connection:
        yield History(file, connection)


@dataclass(frozen=True)
class History:
    file: HistoryFile
    connection: sqlite3.Connection

    def series(self) -> list[Series]:
        rows = self.connection.execute("SELECT * FROM series ORDER BY contract, path, server")
        return [self._series(row) for row in rows]

    def series_by_id(self, id: int) -> Series:
        return self._series(self.connection.execute("SELECT * FROM series WHERE id = ?", [id]).fetchone())

    def runs(self, series: Series, since: datetime | None = None, limit: int | None = None) -> list[PastRun]:
        """The latest `limit`, oldest first. A chart of the contract's results takes their `standing`."""
        rows = self.connection.execute(
            "SELECT * FROM runs WHERE series = ? AND started >= ? ORDER BY started DESC, id DESC LIMIT ?",
            [series.id, _from(since), -1 if limit is None else limit],
        )
        return [
            PastRun(
                row["id"],
                moment(row["started"]),
                moment(row["finished"]),
                row["scope"],
                row["result"],
                row["standing"],
                row["error"],
                json.loads(row["counts"]),
                row["contract_version"],
            )
            for row in rows
        ][::-1]

    def checks(self, series: Series) -> list[CheckState]:
        """The latest outcome of each check that the contract still has."""
        rows = self.connection.execute(
            """SELECT c.*, began
            FROM checks c LEFT JOIN incidents i ON i."check" = c.id AND i.ended IS NULL
            WHERE series = ? AND c.status != 'retired' ORDER BY c.id""",
            [series.id],
        )
        return [
            CheckState(
                row["key"],
                row["category"],
                row["subject"],
                row["description"],
                row["expected"],
                row["digest"],
                row["status"],
                row["reason"],
                moment(row["checked"]),
                row["began"] and moment(row["began"]),
            )
            for row in rows
        ]

    def incidents(self, series: Series, since: datetime | None = None) -> list[Incident]:
        """Oldest first. One that is still open is there however long ago it began."""
        rows = self.connection.execute(
            """SELECT key, i.status, i.reason, began, ended FROM checks c JOIN incidents i ON i."check" = c.id
            WHERE series = ? AND (ended IS NULL OR ended >= ?) ORDER BY began, i.id""",
            [series.id, _from(since)],
        )
        return [
            Incident(key, status, reason, moment(began), ended and moment(ended))
            for key, status, reason, began, ended in rows
        ]

    def readings(self, series: Series, key: str) -> list[Reading]:
        """One check's outcomes on whole tables, oldest first."""
        rows = self.connection.execute(
            """SELECT started, o.status, observed, expires FROM checks c
            CROSS JOIN runs r ON r.series = c.series
            CROSS JOIN outcomes o ON o.run = r.id AND o."check" = c.id
            WHERE c.series = ? AND key = ? ORDER BY started, r.id""",
            [series.id, key],
        )
        return [
            Reading(moment(started), status, observed, expires and moment(expires))
            for started, status, observed, expires in rows
        ]

    def service_levels(
        self, series: Series, since: datetime | None = None, now: datetime | None = None
    ) -> list[Attainment]:
        return [
            attainment(check, self.readings(series, check.key), since, now or datetime.now(UTC))
            for check in self.checks(series)
            if check.category == "servicelevel"
        ]

    def account(self, series: Series, since: datetime | None, limit: int, now: datetime) -> Account:
        return Account(
            series,
            self.runs(series, since, limit),
            self.checks(series),
            self.incidents(series, since),
            self.service_levels(series, since, now),
        )

    def _series(self, row: sqlite3.Row) -> Series:
        path, judged = self.file.path_of(row["path"]), row["judged"] and moment(row["judged"])
        return Series(row["id"], row["contract"], row["server"], path, row["standing"], judged)


def _from(since: datetime | None) -> str:
    return stamp(since) if since else ""
