"""The result of one stage of the gate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from troth.base.errors import TrothError
from troth.base.findings import Finding, Severity, Span
from troth.checks.results import RESULTS, Result, Run, Status
from troth.comparing.model import Comparison
from troth.diff.model import KINDS, Revision
from troth.report.terminal import remedy, tally
from troth.testing.report import TestReport

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")
UNCHANGED = "no change reaches a contract or a model"


@dataclass(frozen=True)
class Stage:
    """A stage that has run or was skipped, with all that it found."""

    name: str
    result: Status
    detail: str
    """One line for the table of stages."""
    findings: tuple[Finding, ...] = ()
    revisions: tuple[Revision, ...] = ()
    runs: tuple[Run, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    notes: tuple[str, ...] = ()
    """What it covered, and what it left to others."""
    error: str | None = None
    """The full reason why it could not tell."""
    seconds: float = 0

    @classmethod
    def stopped(cls, name: str, error: TrothError) -> "Stage":
        return cls(name, "error", error.message.partition("\n")[0].rstrip(":"), error=str(error))

    @property
    def is_bad(self) -> bool:
        return self.result in ("failed", "error")


def tested(runs: Sequence[Run]) -> Stage:
    """The test stage, with dbt or without."""
    if not runs:
        return Stage("test", "skipped", "each contract is retired, and its tables are gone")
    return Stage("test", TestReport(tuple(runs)).result, tally(runs), runs=tuple(runs))


def result_of(stages: Sequence[Stage]) -> Result:
    results = {stage.result for stage in stages}
    return next((result for result in reversed(RESULTS) if result in results), "error")


def runs_of(stages: Sequence[Stage]) -> list[Run]:
    return [run for stage in stages for run in stage.runs]


def revisions_of(stages: Sequence[Stage]) -> list[Revision]:
    """Each contract once, with what all the stages found. The settings come first, and then the worst."""
    merged: dict[tuple[str, str], Revision] = {}
    for each in (revision for stage in stages for revision in stage.revisions):
        earlier = merged[key].differences if (key := (each.contract, each.path)) in merged else ()
        found = sorted((*earlier, *each.differences), key=lambda difference: KINDS.index(difference.change))
        merged[key] = replace(each, differences=tuple(found))

    def rank(revision: Revision) -> tuple[bool, int]:
        return not revision.is_of_settings, min(
            SEVERITIES.index(each.severity) for each in revision.differences
        )

    return sorted(merged.values(), key=rank)


def findings_of(stage: Stage) -> list[Finding]:
    """All of a stage's results that have a place in a file, broken promises included."""
    found = [*stage.findings, *(each.finding for r in stage.revisions for each in r.differences)]
    for run in stage.runs:
        found += _of_run(run)
    return list(dict.fromkeys(found))


def _of_run(run: Run) -> list[Finding]:
    found = [Finding("run", "error", run.error, Span(run.path))] if run.error else []
    for outcome in run.outcomes:
        if outcome.status in ("failed", "error", "warning"):
            promise, message = outcome.promise, _about(outcome.promise.subject, outcome.reason)
            severity: Severity = "warning" if outcome.status == "warning" else "error"
            found.append(Finding(promise.type, severity, message, promise.span, outcome.hint))
    for gap in run.gaps:
        if gap.kind in ("mistake", "unchecked"):
            promise, message = gap.promise, _about(gap.promise.subject, gap.reason)
            severity = "error" if gap.blocks else "warning"
            found.append(Finding(gap.rule or promise.type, severity, message, promise.span, remedy(gap)))
    return [*found, *run.findings]


def _about(subject: str, reason: str) -> str:
    return f"{subject}: {reason}" if subject else reason
