"""What the monitor must remember across restarts: when it last looked, and what it has said."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from troth.history.format import moment, stamp
from troth.run.timetable import Round

Health = Literal["green", "late", "red", "unknown"]


@dataclass(frozen=True)
class Alert:
    """A queued alert."""

    id: int
    series: int
    body: str


@dataclass(frozen=True)
class MonitorState:
    """The monitor's part of the history, within one transaction."""

    connection: sqlite3.Connection

    def rounds(self, path: str, target: str) -> dict[str, Round]:
        """The last round of each of a contract's schedules."""
        rows = self.connection.execute(
            "SELECT schedule, digest, finished FROM rounds WHERE path = ? AND target = ?", [path, target]
        )
        return {schedule: Round(digest, moment(finished)) for schedule, digest, finished in rows}

    def save_round(self, path: str, target: str, schedules: Iterable[str], round: Round) -> None:
        """Save a round, and forget those of the contract as it was before an edit."""
        self.connection.execute(
            "DELETE FROM rounds WHERE path = ? AND target = ? AND digest != ?", [path, target, round.digest]
        )
        self.connection.executemany(
            "INSERT OR REPLACE INTO rounds VALUES (?, ?, ?, ?, ?)",
            [(path, target, schedule, round.digest, stamp(round.finished)) for schedule in schedules],
        )

    def answered(self, path: str, contract_id: str, server: str, keys: Iterable[str]) -> frozenset[str]:
        """The keys whose checks have a last outcome to rest on: not one that was cut off or unchecked."""
        rows = self.connection.execute(
            """SELECT key FROM checks c JOIN series s ON s.id = c.series
            WHERE path = ? AND contract = ? AND server = ?
            AND status NOT IN ('skipped', 'unchecked', 'retired')""",
            [path, contract_id, server],
        )
        return frozenset(keys).intersection(key for (key,) in rows)

    def announced(self, series: int) -> Health:
        """The health that was last announced. A contract starts green, so that a first pass is no news."""
        row = self.connection.execute("SELECT announced FROM series WHERE id = ?", [series]).fetchone()
        health: Health = row["announced"] or "green"
        return health

    def announce(self, series: int, health: Health, body: str) -> None:
        """Queue an alert in the run's own transaction, so that no kill can part it from the change."""
        self.connection.execute("UPDATE series SET announced = ? WHERE id = ?", [health, series])
        self.connection.execute("INSERT INTO alerts (series, body) VALUES (?, ?)", [series, body])

    def announced_checks(self, series: int) -> set[str]:
        """The keys of the checks that an alert has named, and that have not passed since."""
        rows = self.connection.execute("SELECT key FROM checks WHERE series = ? AND announced", [series])
        return {key for (key,) in rows}

    def set_announced_checks(self, series: int, keys: Iterable[str]) -> None:
        self.connection.execute("UPDATE checks SET announced = 0 WHERE series = ? AND announced", [series])
        self.connection.executemany(
            "UPDATE checks SET announced = 1 WHERE series = ? AND key = ?", [(series, key) for key in keys]
        )

    def watchers(self) -> dict[int, str]:
        """The series that a monitor watches, each with the name of that monitor's list."""
        return dict(
            self.connection.execute("SELECT id, watcher FROM series WHERE watcher NOT NULL").fetchall()
        )

    def set_watcher(self, series: int, watcher: str | None) -> None:
        self.connection.execute("UPDATE series SET watcher = ? WHERE id = ?", [watcher, series])

    def undelivered(self) -> list[Alert]:
        rows = self.connection.execute("SELECT id, series, body FROM alerts ORDER BY id")
        return [Alert(*row) for row in rows]

    def remove(self, alert: Alert) -> None:
        self.connection.execute("DELETE FROM alerts WHERE id = ?", [alert.id])
