"""Each contract's track record. A result counts only for a promise that has not changed since its run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from pathlib import Path

from troth.checks.compiler import Compiled
from troth.checks.measures import Query, RowCount, Untimed
from troth.checks.model import VOLUME, Check
from troth.checks.results import Result
from troth.checks.time_column import without_column
from troth.contract.variables import conceal
from troth.history.file import HistoryFile
from troth.history.former import former_series
from troth.history.reader import CheckState, HistoryReader, PastRun, Series, read
from troth.project.contracts import Prepared
from troth.project.settings import Project

_RUNS = 60
_MOST_TRENDS = 6
_JUDGED = ("passed", "failed", "warning", "error", "skipped")


@dataclass(frozen=True)
class PromiseResult:
    """What the last recorded run said of a promise."""

    subject: str
    description: str | None
    status: str
    reason: str
    failing_since: datetime | None = None


@dataclass(frozen=True)
class RunSummary:
    """One recorded run, as a bar of a chart."""

    started: datetime
    result: Result
    passed: int
    checks: int


@dataclass(frozen=True)
class Trend:
    """What one check measured in each run, oldest first."""

    title: str
    values: Sequence[Decimal]
    status: str


@dataclass(frozen=True)
class ServiceLevel:
    """A service level, and the share of the known time in which it was met."""

    title: str
    share: float


@dataclass(frozen=True)
class TrackRecord:
    """A contract's history on one server."""

    server: str | None
    standing: Result
    runs: Sequence[RunSummary]
    """The latest runs, oldest first. There is at least one."""
    verdicts: Mapping[str, PromiseResult]
    """The results of the promises that are still worded as they were, by key."""
    failures: Sequence[PromiseResult]
    is_outdated: bool
    """Whether the contract has changed since the last run."""
    error: str | None = None
    trends: Sequence[Trend] = ()
    levels: Sequence[ServiceLevel] = ()

    @property
    def last(self) -> RunSummary:
        return self.runs[-1]

    @property
    def result(self) -> str:
        """The standing, or `outdated`: a pass does not vouch for promises that it never saw."""
        return "outdated" if self.is_outdated and self.standing in ("passed", "warning") else self.standing


def read_records(
    file: HistoryFile, prepared: Mapping[Path, Prepared], project: Project
) -> dict[Path, list[TrackRecord]]:
    """For each contract, a record for each server on which it has a result."""
    with read(file) as history:
        everything = history.series()
    by_id: dict[str | None, list[Series]] = {}
    for series in everything:
        by_id.setdefault(series.contract_id, []).append(series)
    records = {}
    for path, each in prepared.items():
        if each.compiled and (own := _series_of(path, by_id.get(each.compiled.contract.id, ()))):
            with read(file) as history:  # anew each time, so that a monitor is not kept waiting
                former = former_series(history, own, each.compiled.contract, project)
                found = (_record(history, series, each.compiled) for series in own if series not in former)
                records[path] = list(filter(None, found))
    return records


def _series_of(path: Path, namesakes: Sequence[Series]) -> list[Series]:
    """The series of this file, among those with its id. Versions share an id, and a file may have moved."""
    here = [series for series in namesakes if series.path == path.resolve()]
    return here or [series for series in namesakes if not series.path.exists()]


def _record(history: HistoryReader, series: Series, compiled: Compiled) -> TrackRecord | None:
    runs = history.runs(series, limit=_RUNS)
    runs = [run for run in runs if run.standing or (run.scope, run.result) == ("partial", "failed")]
    if not (runs and series.standing):
        return None
    states = {state.key: state for state in history.checks(series)}
    current = [
        check for check in compiled.checks if _is_current(states.get(check.promise.key), check, compiled)
    ]
    levels, last = history.service_levels(series), runs[-1]
    return TrackRecord(
        series.server,
        series.standing,
        list(map(_summary, runs)),
        verdicts={check.promise.key: _promise_result(states[check.promise.key]) for check in current},
        failures=[_promise_result(state) for state in states.values() if state.status == "failed"],
        is_outdated=len(current) < len(compiled.checks) or last.contract_version != compiled.contract.version,
        error=last.error,
        trends=list(_trends(history, series, current, states))[:_MOST_TRENDS],
        levels=[ServiceLevel(_title(each.check), each.share) for each in levels if each.share is not None],
    )


def _is_current(state: CheckState | None, check: Check, compiled: Compiled) -> bool:
    """Whether a stored result is of the check as it now is. A key outlasts a change of threshold or query."""
    if state is None:
        return False
    wordings = (check.expected, conceal(check.expected, compiled.contract.variables))
    stored = without_column(state.expected or "") if isinstance(check.measure, Untimed) else state.expected
    is_unchanged = stored in wordings and state.digest == check.promise.digest
    return is_unchanged or state.status == "unchecked"


def _promise_result(state: CheckState) -> PromiseResult:
    since = state.failing_since if state.status == "failed" else None
    return PromiseResult(state.subject, state.description, state.status, state.reason or "", since)


def _summary(run: PastRun) -> RunSummary:
    checks = sum(run.counts.get(status, 0) for status in _JUDGED)
    return RunSummary(run.started, run.standing or run.result, run.counts.get("passed", 0), checks)


def _title(state: CheckState) -> str:
    words = state.description or f"expects {state.expected}"
    return f"{state.subject}: {words}" if state.subject else words


def _trends(
    history: HistoryReader, series: Series, checks: Sequence[Check], states: Mapping[str, CheckState]
) -> Iterator[Trend]:
    """The trends of row counts, of rules' own SQL, and of what has had an incident. The rest are zeros."""
    had_incident = {incident.key for incident in history.incidents(series)}
    for check in sorted(checks, key=lambda check: check.promise.key not in had_incident):
        key = check.promise.key
        is_informative = (
            key in had_incident or isinstance(check.measure, RowCount | Query) or check.promise.type == VOLUME
        )
        if is_informative and check.promise.category != "servicelevel":  # whose value is a point in time
            outcomes = history.outcomes(series, key)[-_RUNS:]
            values = [Decimal(each.observed) for each in outcomes if each.observed is not None]
            if len(values) > 1:
                yield Trend(_title(states[key]), values, states[key].status)
