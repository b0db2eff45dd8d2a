"""What a history holds, as values, and the queries that read them."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path
from statistics import median_low
from typing import Literal

from troth.checks.results import Result, Status
from troth.history.file import HistoryFile
from troth.history.format import moment, stamp

Scope = Literal["full", "scheduled", "partial", "filtered", "as-of"]
"""How much of its contract a run covers.

full: every check. scheduled: the checks that were due; the others keep their last outcomes.
partial: some checks, by hand. filtered: some rows. as-of: another time than the present.
"""
CheckStatus = Status | Literal["unchecked", "retired"]
"""The last that is known of a check. A retired check is one that the contract no longer has."""

_LEAST_VALIDITY = timedelta(minutes=10)


@dataclass(frozen=True)
class Series:
    """One contract on one server, over time."""

    id: int
    contract_id: str | None
    server: str | None
    path: Path
    """The contract's absolute path."""
    standing: Result | None
    """The contract's result as a whole. None while only parts of it have been tested."""
    judged: datetime | None
    """When the last full or scheduled run started."""
    was_named: bool | None
    """Whether the contract or troth.toml named its server when it was last tested. None if not known."""

    @property
    def name(self) -> str:
        return self.contract_id or self.path.name


@dataclass(frozen=True)
class PastRun:
    """One recorded run of a series."""

    id: int
    started: datetime
    finished: datetime
    scope: Scope
    result: Result
    """The result of what this run covered, which `scope` says."""
    standing: Result | None
    """The whole contract's result after this run. None for a run that cannot speak for the whole."""
    error: str | None
    counts: Mapping[str, int]
    contract_version: str | None

    @property
    def verdict(self) -> Result:
        """The whole contract's result if the run can speak for it, and else that of its part."""
        return self.standing or self.result


@dataclass(frozen=True)
class Incident:
    """The time from the run in which a check failed or warned, to the run in which it no longer did."""

    key: str
    name: str
    description: str | None
    status: Literal["failed", "warning"]
    reason: str | None
    """What the first of those runs found."""
    began: datetime
    ended: datetime | None


@dataclass(frozen=True)
class CheckState:
    """A check, and its latest outcome on whole tables."""

    key: str
    name: str
    """What a person would call it: its subject, and its rule's id if it has one."""
    type: str | None
    """None if it was last run by a troth that did not record it."""
    category: str
    subject: str
    description: str | None
    expected: str | None
    digest: str | None
    status: CheckStatus
    reason: str | None
    checked: datetime
    incident: Incident | None
    """Its open incident. Only a pass ends one, so it lasts through runs that could not tell."""

    @property
    def title(self) -> str:
        words = self.description or (self.expected and f"expects {self.expected}")
        return f"{self.name}: {words}" if words else self.name

    @property
    def is_in_doubt(self) -> bool:
        """Whether it has an open incident, of which its last run could tell nothing."""
        return bool(self.incident and self.incident.status != self.status)


@dataclass(frozen=True)
class PastOutcome:
    """One outcome of one check."""

    at: datetime
    status: CheckStatus
    observed: float | None = None
    expires: datetime | None = None
    """By when the monitor should have looked again."""


@dataclass(frozen=True)
class Attainment:
    """For how long a service level was met, missed, or not watched."""

    check: CheckState
    met: timedelta
    missed: timedelta
    unknown: timedelta

    @property
    def share(self) -> float | None:
        """The share of the known time in which it was met. None if troth could never tell."""
        known = self.met + self.missed
        return self.met / known if known else None

    @property
    def whole(self) -> timedelta:
        return self.met + self.missed + self.unknown


@contextmanager
def read(file: HistoryFile) -> Iterator["HistoryReader"]:
    """A reader of the file. Writers wait while it is open, so close it soon."""
    with file.reading() as connection:
        yield HistoryReader(file, connection)


@dataclass(frozen=True)
class HistoryReader:
    """The queries on a history, within one transaction."""

    file: HistoryFile
    connection: sqlite3.Connection

    def series(self) -> list[Series]:
        rows = self.connection.execute("SELECT * FROM series ORDER BY contract, path, server")
        return [self._series(row) for row in rows]

    def series_by_id(self, id: int) -> Series:
        return self._series(self.connection.execute("SELECT * FROM series WHERE id = ?", [id]).fetchone())

    def runs(self, series: Series, since: datetime | None = None, limit: int | None = None) -> list[PastRun]:
        """The latest `limit` runs, oldest first."""
        rows = self.connection.execute(
            "SELECT * FROM runs WHERE series = ? AND started >= ? ORDER BY started DESC, id DESC LIMIT ?",
            [series.id, _lower_bound(since), -1 if limit is None else limit],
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
            """SELECT c.*, i.status AS incident_status, i.reason AS incident_reason, began, ended
            FROM checks c LEFT JOIN incidents i ON i."check" = c.id AND i.ended IS NULL
            WHERE series = ? AND c.status != 'retired' ORDER BY c.id""",
            [series.id],
        )
        return [
            CheckState(
                row["key"],
                _name(row),
                row["type"],
                row["category"],
                row["subject"],
                row["description"],
                row["expected"],
                row["digest"],
                row["status"],
                row["reason"],
                moment(row["checked"]),
                _incident(row) if row["began"] else None,
            )
            for row in rows
        ]

    def incidents(self, series: Series, since: datetime | None = None) -> list[Incident]:
        """The incidents, oldest first. One that is still open is there however long ago it began."""
        rows = self.connection.execute(
            """SELECT c.*, i.status AS incident_status, i.reason AS incident_reason, began, ended
            FROM checks c JOIN incidents i ON i."check" = c.id
            WHERE series = ? AND (ended IS NULL OR ended >= ?) ORDER BY began, i.id""",
            [series.id, _lower_bound(since)],
        )
        return list(map(_incident, rows))

    def outcomes(self, series: Series, key: str) -> list[PastOutcome]:
        """One check's outcomes on whole tables, oldest first."""
        rows = self.connection.execute(
            """SELECT started, o.status, observed, expires FROM checks c
            CROSS JOIN runs r ON r.series = c.series
            CROSS JOIN outcomes o ON o.run = r.id AND o."check" = c.id
            WHERE c.series = ? AND key = ? ORDER BY started, r.id""",
            [series.id, key],
        )
        return [
            PastOutcome(moment(started), status, observed, expires and moment(expires))
            for started, status, observed, expires in rows
        ]

    def row_counts(self, series: Series, since: datetime | None) -> dict[str, list[tuple[datetime, float]]]:
        """For each table, when its rows were counted and how many there were, oldest first."""
        counts: dict[str, list[tuple[datetime, float]]] = {}
        for name, started, rows in self.connection.execute(
            """SELECT name, started, rows FROM runs JOIN readings ON run = id
            WHERE series = ? AND started >= ? ORDER BY started, id""",
            [series.id, _lower_bound(since)],
        ):
            counts.setdefault(name, []).append((moment(started), rows))
        return counts

    def service_levels(
        self, series: Series, since: datetime | None = None, now: datetime | None = None
    ) -> list[Attainment]:
        return [
            attainment(check, self.outcomes(series, check.key), since, now or datetime.now(UTC))
            for check in self.checks(series)
            if check.category == "servicelevel"
        ]

    def _series(self, row: sqlite3.Row) -> Series:
        path, judged = self.file.path_of(row["path"]), row["judged"] and moment(row["judged"])
        return Series(
            row["id"],
            row["contract"],
            row["server"],
            path,
            row["standing"],
            judged,
            None if row["named"] is None else bool(row["named"]),
        )


def _name(check: sqlite3.Row) -> str:
    # A key ends in the check's type, unless the contract gives the rule an id.
    subject, ending = check["subject"] or "The contract", check["key"].rpartition("__")[2]
    return subject if ending.startswith(check["type"] or "") else f"{subject} ({ending})"


def _incident(row: sqlite3.Row) -> Incident:
    return Incident(
        row["key"],
        _name(row),
        row["description"],
        row["incident_status"],
        row["incident_reason"],
        moment(row["began"]),
        row["ended"] and moment(row["ended"]),
    )


def _lower_bound(since: datetime | None) -> str:
    return stamp(since) if since else ""


def attainment(
    check: CheckState, outcomes: Sequence[PastOutcome], since: datetime | None, now: datetime
) -> Attainment:
    """A service level's outcomes, which are instants, as lengths of time.

    An outcome holds until the next, but not through a silence: what nobody watched was not met.
    """
    outcomes = [outcome for outcome in outcomes if outcome.at <= now]
    met = missed = timedelta()
    if not outcomes:
        return Attainment(check, met, missed, timedelta())
    start, validity = max(outcomes[0].at, since or outcomes[0].at), _validity(outcomes)
    for outcome, following in zip(outcomes, [*(each.at for each in outcomes[1:]), now], strict=True):
        end = min(following, outcome.expires or outcome.at + validity)
        held = max(end - max(outcome.at, start), timedelta())
        if outcome.status == "passed":
            met += held
        elif outcome.status in ("failed", "warning"):  # a missed `frequency` only warns
            missed += held
    return Attainment(check, met, missed, max(now - start - met - missed, timedelta()))


def _validity(outcomes: Sequence[PastOutcome]) -> timedelta:
    """How long an outcome holds under another scheduler, judged by the usual pause between its runs."""
    pauses = [(later.at - earlier.at).total_seconds() for earlier, later in pairwise(outcomes)]
    return max(timedelta(seconds=2 * median_low(pauses or [0])), _LEAST_VALIDITY)
