"""Adding runs to a history, and pruning old ones. Samples, SQL and filters are never stored."""

import json
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256

from troth.base.findings import Finding
from troth.base.version import __version__
from troth.checks.model import Promise
from troth.checks.results import DATA, RESULTS, Result, Run, worst_of
from troth.history.file import HistoryFile
from troth.history.format import stamp
from troth.history.reader import CheckStatus, Scope

_WHOLE: tuple[Scope, ...] = ("full", "scheduled")


@dataclass(frozen=True)
class Entry:
    """A run, and what must be known in order not to take it for more than it is."""

    run: Run
    scope: Scope = "full"
    asked_server: str | None = None
    """The server that was asked for, since a run that fails early names none."""
    not_due: frozenset[str] = frozenset()
    """The keys of the checks that were not due."""
    expires: Mapping[str, datetime] = field(default_factory=dict)
    """For each key, by when the monitor should have looked again."""


def append(connection: sqlite3.Connection, file: HistoryFile, entry: Entry) -> list[int]:
    """Add a run, and return the ids of the series that it was added to."""
    ids = _series_of(connection, file, entry.run, entry.asked_server)
    for id in ids:
        _RunWriter(connection, id, entry).write()
    return ids


def _series_of(
    connection: sqlite3.Connection, file: HistoryFile, run: Run, asked_server: str | None
) -> list[int]:
    """The series that a run continues. Id or path alone is not enough: versions share an id, and files move.

    There are several only for a run that ended before a server was chosen, which leaves each in doubt.
    """
    path = file.name_of(run.path)
    server = run.server or (None if asked_server == "all" else asked_server)
    if server is None and (here := _here(connection, path, run.contract_id)):
        latest = {row["server"]: row["id"] for row in reversed(here)}
        return [id for name, id in latest.items() if name != DATA] or list(latest.values())
    id = continued(connection, file, run, server)
    id = id or connection.execute("INSERT INTO series (path) VALUES (?)", [path]).lastrowid or 0
    connection.execute(
        """UPDATE series SET contract = coalesce(?, contract), server = ?, path = ?,
        named = coalesce(?, named) WHERE id = ?""",
        [run.contract_id, server, path, run.is_server_named, id],
    )
    return [id]


def continued(connection: sqlite3.Connection, file: HistoryFile, run: Run, server: str | None) -> int | None:
    """The series that a run on this server continues, if there is one yet."""
    path = file.name_of(run.path)
    here = _here(connection, path, run.contract_id)
    namesakes = connection.execute(
        "SELECT * FROM series WHERE contract = ? AND server IS ? ORDER BY judged DESC",
        [run.contract_id, server],
    )
    candidates = (
        *(row for row in here if row["server"] == server),
        *(row for row in here if row["server"] is None and server != DATA),
        *(row for row in namesakes if _has_moved(row, path, file)),
    )
    return candidates[0]["id"] if candidates else None


def _here(connection: sqlite3.Connection, path: str, id: str | None) -> list[sqlite3.Row]:
    rows = connection.execute("SELECT * FROM series WHERE path = ? ORDER BY judged DESC", [path])
    return [row for row in rows if _same_id(row["contract"], id)]


def _same_id(stored: str | None, id: str | None) -> bool:
    """Whether two ids may be those of one contract. A contract that does not parse has none."""
    return stored is None or id is None or stored == id


def _has_moved(row: sqlite3.Row, path: str, file: HistoryFile) -> bool:
    return row["path"] != path and not file.path_of(row["path"]).exists()


@dataclass(frozen=True)
class _CheckResult:
    """What a run says of one promise: its outcome, or the gap that left it unchecked."""

    promise: Promise
    status: CheckStatus
    reason: str
    expected: str | None = None
    observed: float | None = None


def _as_check(finding: Finding) -> _CheckResult:
    """A warning about the whole run, such as of a stale build, as a check that is retired when it stops."""
    key = f"{finding.rule}_{sha256(ascii(finding.message).encode()).hexdigest()[:6]}"
    reason = f"{finding.message} {finding.hint or ''}".rstrip()
    return _CheckResult(Promise(key, finding.rule, "custom", finding.span), "warning", reason)


class _RunWriter:
    """The writing of one run to one series: its row, its outcomes, and the incidents that they change."""

    def __init__(self, connection: sqlite3.Connection, series: int, entry: Entry) -> None:
        self.execute = connection.execute
        self.series, self.entry, self.run = series, entry, entry.run
        self.at = stamp(entry.run.started)
        # A result from within this span is newer. One from after it only shows that a clock was wrong.
        self.since_start = (self.at, stamp(datetime.now(UTC)))
        self.known = {
            row["key"]: row for row in self.execute("SELECT * FROM checks WHERE series = ?", [series])
        }

    def write(self) -> None:
        if self.entry.scope in ("filtered", "as-of"):  # these say nothing of the tables as they are
            self._add_run(None)
            return
        seen = {each.promise.key: each for each in self._seen()}
        is_whole = self.entry.scope in _WHOLE
        standing = self._standing(seen) if is_whole else None
        run_id = self._add_run(standing)
        for key, each in seen.items():
            self._add_outcome(run_id, key, self._save_check(each), each.status, each.reason, each.observed)
        self._add_readings(run_id)
        if is_whole:
            self._retire_missing(run_id, seen)
            self._update_series(standing, self.at)
        elif self.run.result == "failed":  # a part can prove the whole broken, and never sound
            self._update_series("failed", None)

    def _seen(self) -> Iterator[_CheckResult]:
        for outcome in self.run.outcomes:
            if self.run.error and outcome.status in ("error", "skipped"):  # the server's fault, not its own
                yield _CheckResult(outcome.promise, "skipped", self.run.error, outcome.expected)
            elif outcome.status != "skipped" or self.entry.scope in _WHOLE:
                number = outcome.observed
                observed = float(number) if number is not None and number.is_finite() else None
                yield _CheckResult(
                    outcome.promise, outcome.status, outcome.reason, outcome.expected, observed
                )
        for gap in self.run.gaps:
            if gap.kind in ("unchecked", "waived"):
                yield _CheckResult(gap.promise, "unchecked", gap.reason)
        if self.run.outcomes:  # or a slip in --server would leave a series that pruning keeps
            yield from map(_as_check, self.run.findings)

    def _standing(self, seen: Mapping[str, _CheckResult]) -> Result | None:
        """The whole contract's result: the worst of this run and of the checks that were not due."""
        if self.run.is_pending and self.run.result == "warning":
            return None
        not_due = (self.known.get(key) for key in self.entry.not_due - seen.keys())
        results: list[Result] = [
            row["status"] if row and row["status"] in RESULTS else "error" for row in not_due
        ]
        return worst_of([self.run.result, *results])

    def _add_run(self, standing: Result | None) -> int:
        run = self.run
        mistakes = (f"{gap.promise.span}: {gap.reason}" for gap in run.gaps if gap.kind == "mistake")
        added = self.execute(
            """INSERT INTO runs (series, started, finished, scope, result, standing, error, counts,
            contract_version, troth_version) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            [
                *(self.series, self.at, stamp(run.finished), self.entry.scope, run.result, standing),
                _storable(run.error or next(mistakes, None)),
                json.dumps({**run.counts, "deselected": run.deselected}),
                *(run.contract_version, __version__),
            ],
        )
        return added.lastrowid or 0

    def _add_readings(self, run_id: int) -> None:
        """A run that was cut short changes no memory, unless it found something broken."""
        for each in self.run.readings if not self.run.error or self.run.counts["failed"] else ():
            if not each.memory:
                continue
            if each.rows is not None:
                counts = [run_id, each.table, each.memory.place, each.rows, each.rows_read]
                self.execute("INSERT OR REPLACE INTO readings VALUES (?, ?, ?, ?, ?)", counts)
            self.execute(
                """INSERT INTO memories VALUES (?, ?, ?, ?) ON CONFLICT (series, name) DO UPDATE
                SET memory = excluded.memory, started = excluded.started
                WHERE NOT (started > ? AND started <= ?)""",
                [self.series, each.table, each.memory.to_json(), self.at, *self.since_start],
            )

    def _save_check(self, seen: _CheckResult) -> int:
        """Add or update the check's row, and return its id."""
        promise = seen.promise
        words = [
            promise.type,
            promise.category,
            promise.subject,
            _storable(promise.description),
            _storable(seen.expected),
            self.run.digest_of(promise),
        ]
        if row := self.known.get(promise.key):
            self.execute(
                """UPDATE checks SET type = ?, category = ?, subject = ?, description = ?, expected = ?,
                digest = ? WHERE id = ?""",
                [*words, row["id"]],
            )
            return int(row["id"])
        added = self.execute(
            """INSERT INTO checks (series, key, type, category, subject, description, expected, digest,
            status, checked) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            [self.series, promise.key, *words, seen.status, self.at],
        )
        return added.lastrowid or 0

    def _retire_missing(self, run_id: int, seen: Mapping[str, _CheckResult]) -> None:
        """Retire the checks that the run lacks, or skip them if a mistake may be hiding them."""
        in_doubt = self.run.error or self.run.counts["mistake"]
        for key, row in self.known.items():
            if key in seen or key in self.entry.not_due or row["status"] == "retired":
                continue
            if in_doubt:
                self._add_outcome(run_id, key, row["id"], "skipped", "The run did not get this far.")
            else:
                self._add_outcome(run_id, key, row["id"], "retired", "The contract no longer has it.")

    def _add_outcome(
        self, run_id: int, key: str, check: int, status: CheckStatus, why: str, observed: float | None = None
    ) -> None:
        reason, expires = _storable(why), self.entry.expires.get(key)
        stored_reason = None if status in ("passed", "skipped") else reason  # most rows, so kept small
        self.execute(
            "INSERT INTO outcomes VALUES (?, ?, ?, ?, ?, ?)",
            [run_id, check, status, observed, stored_reason, expires and stamp(expires)],
        )
        is_latest = self.execute(  # a slow writer may arrive after one that saw newer data
            """UPDATE checks SET status = ?, reason = ?, checked = ?
            WHERE id = ? AND NOT (checked > ? AND checked <= ?)""",
            [status, reason, self.at, check, *self.since_start],
        ).rowcount
        if is_latest and status in ("passed", "retired", "failed", "warning"):
            self._follow_incident(check, status, reason)

    def _follow_incident(self, check: int, status: CheckStatus, reason: str | None) -> None:
        self.execute(
            'UPDATE incidents SET ended = ? WHERE "check" = ? AND ended IS NULL AND status != ?',
            [self.at, check, status],
        )
        if status in ("failed", "warning"):
            self.execute(
                """INSERT INTO incidents ("check", status, reason, began) SELECT ?, ?, ?, ?
                WHERE NOT EXISTS (SELECT 1 FROM incidents WHERE "check" = ? AND ended IS NULL)""",
                [check, status, reason, self.at, check],
            )

    def _update_series(self, standing: Result | None, judged: str | None) -> None:
        self.execute(
            """UPDATE series SET standing = ?, judged = coalesce(?, judged)
            WHERE id = ? AND (judged IS NULL OR NOT (judged > ? AND judged <= ?))""",
            [standing, judged, self.series, *self.since_start],
        )


def _storable(text: str | None) -> str | None:
    """Text as valid Unicode, which SQLite demands and a file's name in a message need not be."""
    return text and text.encode(errors="backslashreplace").decode()


def prune(file: HistoryFile, before: datetime) -> int:
    """Delete old runs, and count them. Open incidents, undelivered alerts and each last verdict stay."""
    with file.writing() as connection:
        removed = _forget_abandoned(connection, file, before)
        removed += connection.execute(
            """DELETE FROM runs WHERE started < ?
            AND started IS NOT (SELECT judged FROM series WHERE id = runs.series)""",
            [stamp(before)],
        ).rowcount
        connection.execute("DELETE FROM incidents WHERE ended < ?", [stamp(before)])
        connection.execute("DELETE FROM checks WHERE status = 'retired' AND checked < ?", [stamp(before)])
    if removed:
        file.compact()
    return removed


def _forget_abandoned(connection: sqlite3.Connection, file: HistoryFile, before: datetime) -> int:
    """Delete each silent series whose contract is gone, or that never had a check (a slip in --server)."""
    silent = connection.execute(
        """SELECT id, path, (SELECT count(*) FROM runs WHERE series = s.id) AS runs,
        EXISTS (SELECT 1 FROM checks WHERE series = s.id) AS has_checks FROM series s
        WHERE NOT EXISTS (SELECT 1 FROM runs WHERE series = s.id AND started >= ?)
        AND id NOT IN (SELECT series FROM alerts)""",
        [stamp(before)],
    )
    gone = [row for row in silent if not row["has_checks"] or not file.path_of(row["path"]).exists()]
    connection.executemany("DELETE FROM series WHERE id = ?", [(row["id"],) for row in gone])
    return sum(row["runs"] for row in gone)
