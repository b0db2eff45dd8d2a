"""Each contract's track record. A result counts only for a promise that has not changed since its run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from troth.checks.compiler import Compiled
from troth.checks.measures import Duplicates, Orphans, Query, RowCount, RowsWhere, Untimed
from troth.checks.model import VOLUME, Check
from troth.checks.results import Result, Run
from troth.checks.time_column import without_column
from troth.contract.variables import conceal
from troth.history.curves import Curve, curves
from troth.history.file import HistoryFile
from troth.history.former import former_series
from troth.history.reader import Attainment, CheckState, HistoryReader, Incident, PastRun, Series, read
from troth.project.contracts import Prepared
from troth.project.settings import Project

_RUNS = 60


@dataclass(frozen=True)
class TrackRecord:
    """A contract's history on one server."""

    server: str | None
    standing: Result
    runs: Sequence[PastRun]
    """The latest runs that bear on its standing, oldest first. There is at least one."""
    checks: Sequence[CheckState]
    verdicts: Mapping[str, CheckState]
    """The checks that are still worded as they were, by key."""
    is_outdated: bool
    """Whether the contract has changed since the last run."""
    incidents: Sequence[Incident]
    levels: Sequence[Attainment]
    curves: Sequence[Curve]

    @property
    def last(self) -> PastRun:
        return self.runs[-1]

    @property
    def failures(self) -> list[CheckState]:
        return [check for check in self.checks if check.status == "failed"]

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
                found = (
                    _record(history, series, each.compiled, each.run)
                    for series in own
                    if series not in former
                )
                records[path] = list(filter(None, found))
    return records


def _series_of(path: Path, namesakes: Sequence[Series]) -> list[Series]:
    """The series of this file, among those with its id. Versions share an id, and a file may have moved."""
    here = [series for series in namesakes if series.path == path.resolve()]
    return here or [series for series in namesakes if not series.path.exists()]


def _record(history: HistoryReader, series: Series, compiled: Compiled, blank: Run) -> TrackRecord | None:
    """`blank` is the run that the contract would start from now."""
    runs = history.runs(series, limit=_RUNS)
    runs = [run for run in runs if run.standing or (run.scope, run.result) == ("partial", "failed")]
    if not (runs and series.standing):
        return None
    states = {state.key: state for state in history.checks(series)}
    current = [
        check
        for check in compiled.checks
        if _is_current(states.get(check.promise.key), check, compiled, blank)
    ]
    return TrackRecord(
        series.server,
        series.standing,
        runs,
        list(states.values()),
        verdicts={check.promise.key: states[check.promise.key] for check in current},
        is_outdated=len(current) < len(compiled.checks)
        or runs[-1].contract_version != compiled.contract.version,
        incidents=history.incidents(series),
        levels=history.service_levels(series),
        curves=list(_curves(history, series, runs[0], current)),
    )


def _is_current(state: CheckState | None, check: Check, compiled: Compiled, blank: Run) -> bool:
    """Whether a stored result is of the check as it now is. A key outlasts a change of threshold or query."""
    if state is None:
        return False
    wordings = (check.expected, conceal(check.expected, compiled.contract.variables))
    stored = without_column(state.expected or "") if isinstance(check.measure, Untimed) else state.expected
    is_unchanged = stored in wordings and state.digest == blank.digest_of(check.promise)
    return is_unchanged or state.status == "unchecked"


def _curves(
    history: HistoryReader, series: Series, first: PastRun, checks: Sequence[Check]
) -> Iterator[Curve]:
    """The curves of `troth history` with their units, and those of row counts and of rules' own SQL."""
    by_key = {check.promise.key: check for check in checks}
    also = {key for key, check in by_key.items() if isinstance(check.measure, RowCount | Query)}
    counted = {check.promise.table for check in checks if isinstance(check.measure, RowCount)}
    for curve in curves(history, series, first.started, also):
        if curve.kind == "rows":
            if curve.name not in counted:  # or its check would draw the same line again
                yield curve
        elif check := by_key.get(curve.name):
            yield replace(curve, unit=_unit(check))


def _unit(check: Check) -> str:
    if check.percent:
        return "%"
    if isinstance(check.measure, RowCount) or check.promise.type == VOLUME:
        return "row"
    if isinstance(check.measure, Duplicates):
        return "surplus row"
    return "bad row" if isinstance(check.measure, RowsWhere | Orphans) else ""
