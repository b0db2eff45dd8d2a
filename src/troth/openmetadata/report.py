"""What a push wrote, and what an audit found."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from troth.base.text import Style, one_line, plural
from troth.checks.model import Gap
from troth.checks.results import Outcome, Result, Run, worst_of
from troth.openmetadata.model import LeftOut, PromiseState, Request
from troth.report import json, terminal
from troth.report.base import Display, Report
from troth.report.findings import finding_as_json

_STATES = {
    "lost": "lost",
    "changed": "changed",
    "stored": "stored but never run",
    "stalled": "no longer run",
    "enforced": "enforced",
}
_PROMISES_NAMED = 8


@dataclass(frozen=True, repr=False)
class PushReport(Report):
    """What a push wrote or, in a dry run, would write."""

    service: str
    dry_run: bool
    requests: Sequence[Request]
    runs: Sequence[Run]
    """A run for each contract. It has outcomes only if the catalog ran its test cases."""
    cases: int
    left_out: Sequence[LeftOut]
    notes: Sequence[str]
    errors: Sequence[str]

    @property
    def gaps(self) -> list[Gap]:
        return [gap for run in self.runs for gap in run.gaps]

    @property
    def outcomes(self) -> list[Outcome]:
        """The outcomes of the catalog's own run, if one was asked for."""
        return [outcome for run in self.runs for outcome in run.outcomes]

    @property
    def result(self) -> Result:
        return _worst("error" if self.errors else "passed", self.runs)

    def to_text(self, display: Display) -> str:
        style, has_run = display.style, bool(self.outcomes)
        keys = Counter(each.key for each in self.left_out)
        listed = ", ".join(f"{key} ({count})" if count > 1 else key for key, count in sorted(keys.items()))
        left_out = [f"The catalog's copy of a contract has no place for: {listed}."] if keys else []
        blocks = [
            "\n".join(_requests(self, style)),
            *(() if has_run else terminal.problems(self.runs, display)),
            *(f"{style('ERROR', 'bold', 'magenta')} {one_line(error)}" for error in self.errors),
            "\n".join([*_lines("LEFT OUT", left_out, style), *_lines("NOTE", self.notes, style)]),
            _push_summary(self, style),
            terminal.render(self.runs, display) if has_run else "",
        ]
        return "\n\n".join(filter(None, blocks))

    def to_json(self) -> Any:
        return {
            **_common_json(self.runs, self.result, self.notes, self.errors),
            "dryRun": self.dry_run,
            "requests": [{"method": r.method, "path": r.path, "body": r.body} for r in self.requests],
            "leftOut": [
                {"key": each.key, "path": each.span.path, "line": each.span.line} for each in self.left_out
            ],
            "checks": [
                {"dataContractId": run.contract_id, "key": each.promise.key, "result": each.status}
                | {"reason": None if each.status == "passed" else each.reason}
                for run in self.runs
                for each in run.outcomes
            ],
        }


def _requests(push: PushReport, style: Style) -> Iterator[str]:
    """The lines on what was written. A dry run lists each; a real one counts them, and names removals."""
    for each in push.requests:
        if push.dry_run or each.method == "DELETE":
            hue = "red" if each.method == "DELETE" else "green"
            yield f"{style(each.method.ljust(6), hue)} {each.kind} {one_line(each.subject)}"
    written = Counter(
        kind for kind, _ in dict.fromkeys((r.kind, r.subject) for r in push.requests if r.method != "DELETE")
    )
    if written and not push.dry_run:
        yield f"Wrote {', '.join(plural(count, kind) for kind, count in written.items())}."


def _push_summary(push: PushReport, style: Style) -> str:
    writes = plural(len(push.requests), "write")
    if push.errors or any(run.error or run.counts["mistake"] for run in push.runs):
        word, hue = "Not all pushed", "magenta"
    elif push.dry_run:
        word, hue = "Dry run", "cyan"
    else:
        word, hue = "Pushed" if push.requests else "Up to date", "green"
    unchecked = sum(run.counts["unchecked"] for run in push.runs)
    details = f"{plural(push.cases, 'test case')} for {plural(len(push.runs), 'contract')}"
    details += f", {unchecked:,} unchecked there"
    return f"{style(word + ':', 'bold', hue)} {writes} to {one_line(push.service)} ({details})"


@dataclass(frozen=True, repr=False)
class AuditReport(Report):
    """What the catalog does about each promise."""

    service: str
    runs: Sequence[Run]
    states: Sequence[Sequence[PromiseState]]
    """The states of each run's promises."""
    notes: Sequence[str]

    @property
    def promises(self) -> list[PromiseState]:
        """The promises that the catalog could enforce. `gaps` has the rest."""
        return [each for of_run in self.states for each in of_run]

    @property
    def gaps(self) -> list[Gap]:
        return [gap for run in self.runs for gap in run.gaps]

    @property
    def result(self) -> Result:
        if not (promises := self.promises):
            return _worst("error", self.runs)
        if any(each.state != "enforced" for each in promises):
            return "failed"
        is_failing = any(each.last_result == "Failed" for each in promises)
        return _worst("warning" if is_failing else "passed", self.runs)

    def to_text(self, display: Display) -> str:
        style, verbose = display.style, display.verbose
        alike: dict[tuple[str, str, str], list[PromiseState]] = {}
        for each in self.promises:
            alike.setdefault((each.state, each.table or "", each.reason or ""), []).append(each)
        groups = sorted(alike.values(), key=lambda group: list(_STATES).index(group[0].state))
        enforced = [group for group in groups if group[0].state == "enforced"]
        blocks = [
            *(_unenforced(group, style, verbose) for group in groups if group[0].state != "enforced"),
            *terminal.problems(self.runs, display),
            "\n".join(line for group in enforced for line in _enforced(group, style, verbose)),
            "\n".join(_lines("NOTE", self.notes, style)),
            _audit_summary(self, style),
        ]
        return "\n\n".join(filter(None, blocks))

    def to_json(self) -> Any:
        promises = [
            {
                "dataContractId": run.contract_id,
                "key": each.promise.key,
                "type": each.promise.type,
                "model": each.promise.table,
                "field": each.promise.column,
                "location": {"path": each.promise.span.path, "line": each.promise.span.line},
                "state": each.state,
                "reason": each.reason,
                "table": each.table,
                "testCase": each.test_case,
                "schedule": each.schedule,
                "lastRun": each.last_run and each.last_run.isoformat(),
                "lastResult": each.last_result,
            }
            for run, states in zip(self.runs, self.states, strict=True)
            for each in states
        ]
        return {**_common_json(self.runs, self.result, self.notes, ()), "promises": promises}


def _unenforced(group: Sequence[PromiseState], style: Style, verbose: bool) -> str:
    first = group[0]
    shown = group if verbose else group[:_PROMISES_NAMED]
    subject = f"{plural(len(group), 'promise')} on {one_line(first.table or '')}"
    lines = [
        f"{style(first.state.upper(), 'bold', 'red')} {style(subject, 'bold')}",
        f"  {one_line(first.reason or '')}",
        *(f"    {_promise_line(each, style)}" for each in shown),
    ]
    if len(shown) < len(group):
        lines.append(f"    and {len(group) - len(shown)} more, which --verbose lists")
    return "\n".join(lines)


def _enforced(group: Sequence[PromiseState], style: Style, verbose: bool) -> Iterator[str]:
    failed = [each for each in group if each.last_result == "Failed"]
    schedules = ", ".join(dict.fromkeys(f"`{each.schedule}`" for each in group))
    oldest = min(each.last_run for each in group if each.last_run)
    outcome = style(f"{len(failed)} failed", "bold", "red") if failed else "all passed"
    what = f"{plural(len(group), 'promise')} on {one_line(group[0].table or '')} at {schedules}"
    yield f"{style('ENFORCED', 'green')} {what}; last run {oldest:%Y-%m-%d %H:%M} UTC, {outcome}"
    for each in group if verbose else failed:
        yield f"    {each.last_result}: {_promise_line(each, style)}"


def _promise_line(promise_state: PromiseState, style: Style) -> str:
    promise = promise_state.promise
    words = f"{promise.subject or 'The contract'}: expects {promise_state.expected}"
    return f"{one_line(words)}  {style(str(promise.span), 'dim')}"


def _audit_summary(audit: AuditReport, style: Style) -> str:
    counts = Counter[str](each.state for each in audit.promises)
    failing = sum(each.state == "enforced" and each.last_result == "Failed" for each in audit.promises)
    if audit.result == "failed":
        word, hue = "Not enforced", "red"
    elif audit.result == "error":
        word, hue = "Could not tell", "magenta"
    elif failing:
        word, hue = "Enforced, and failing", "yellow"
    else:
        word, hue = "Enforced", "green"
    parts = [
        f"{counts[state]:,} {name}" for state, name in _STATES.items() if counts[state] or state == "enforced"
    ]
    if failing:
        parts.append(f"{failing:,} of them failing")
    parts.append(f"{sum(run.counts['unchecked'] for run in audit.runs):,} that it cannot check")
    where = f"{plural(len(audit.runs), 'contract')} on {one_line(audit.service)}"
    return f"{style(word + ':', 'bold', hue)} {', '.join(parts)} ({where})"


def _worst(own: Result, runs: Sequence[Run]) -> Result:
    return worst_of([own, *(run.result for run in runs)])


def _common_json(
    runs: Sequence[Run], result: str, notes: Sequence[str], errors: Sequence[str]
) -> dict[str, Any]:
    return {
        "formatVersion": json.FORMAT_VERSION,
        "result": result,
        "gaps": [json.gap(gap) for run in runs for gap in run.gaps],
        "findings": [finding_as_json(finding) for run in runs for finding in run.findings],
        "errors": [*(f"{run.path}: {run.error}" for run in runs if run.error), *errors],
        "notes": list(notes),
    }


def _lines(label: str, texts: Iterable[str], style: Style) -> list[str]:
    return [f"{style(label, 'dim')} {one_line(text)}" for text in texts]
