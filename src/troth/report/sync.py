"""The report of `dbt sync` and `dlt sync`: what changed or would change, and what could not be generated."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from troth.base.changes import Change
from troth.base.findings import Finding
from troth.base.text import Style, one_line, plural
from troth.checks.model import Gap
from troth.checks.results import Result, Run, worst_of
from troth.report import json, terminal
from troth.report.base import Display, Report
from troth.report.findings import details, finding_as_json

Mode = Literal["write", "dry run", "check"]

_SIGNS = {"create": ("+", "green"), "update": ("~", "yellow"), "delete": ("-", "red")}
_ENFORCERS = {"dbt": "test", "dlt": "enforced promise"}


@dataclass(frozen=True, repr=False)
class SyncReport(Report):
    changes: tuple[Change, ...]
    """What was written or, unless `mode` is `write`, what would be."""
    notes: tuple[str, ...]
    mode: Mode
    tests: int
    """The number of dbt's tests or, for dlt, of the promises that its hints enforce."""
    _contracts: tuple[Run, ...]
    _tool: Literal["dbt", "dlt"] = "dbt"
    _weakened: tuple[Finding, ...] = ()
    """Settings that weaken the tests. A sync cannot undo them, and `--check` fails on them."""

    @property
    def gaps(self) -> list[Gap]:
        return [gap for run in self._contracts for gap in run.gaps]

    @property
    def result(self) -> Result:
        drift: Result = "warning" if self._weakened else "passed"
        if self.mode == "check" and (self.changes or self._weakened):
            drift = "failed"
        return worst_of([drift, *(run.result for run in self._contracts)])

    def to_json(self) -> Any:
        found = (finding for run in self._contracts for finding in run.findings)
        return {
            "formatVersion": json.FORMAT_VERSION,
            "result": self.result,
            "changes": [
                {"path": each.path.as_posix(), "action": each.action, "diff": each.diff}
                for each in self.changes
            ],
            "gaps": list(map(json.gap, self.gaps)),
            "findings": [finding_as_json(each) for each in (*found, *self._weakened)],
            "errors": [run.error for run in self._contracts if run.error],
            "notes": list(self.notes),
        }

    def to_text(self, display: Display) -> str:
        style = display.style
        if self.mode == "write":
            changes = ["\n".join(_listed(change, style) for change in self.changes)]
        else:
            changes = ["\n".join(diff_lines(change, style)) for change in self.changes]
        is_news = bool(self.changes or display.verbose)  # or the last sync has said it all
        notes = "\n".join(f"{style('NOTE', 'dim')} {one_line(note)}" for note in self.notes if is_news)
        blocks = [
            *changes,
            *self.faults(display, with_unchecked=is_news),
            notes,
            self._summary(style),
        ]
        return "\n\n".join(filter(None, blocks))

    def faults(self, display: Display, with_unchecked: bool = False) -> list[str]:
        """The paragraphs on mistakes, and on settings that weaken tests."""
        problems = terminal.problems(self._contracts, display, with_unchecked=with_unchecked)
        return [*problems, *details(self._weakened, display)]

    def _summary(self, style: Style) -> str:
        files, tool = plural(len(self.changes), "file"), self._tool
        if self.changes and self.mode == "check":
            word, hue, what = "Out of date", "red", f"{files} to change, which `troth {tool} sync` does"
        elif self._weakened:
            word, hue, what = (
                "Weakened",
                "red",
                f"a setting lets tests pass on bad data; {files} changed",
            )
        elif self.changes and self.mode == "dry run":
            word, hue, what = "Dry run", "cyan", f"{files} to change"
        else:
            word, hue, what = "Synced" if self.changes else "Up to date", "green", f"{files} changed"
        if refused := sum(run.result == "error" for run in self._contracts):
            word, hue = (word, hue) if hue == "red" else ("Not all synced", "magenta")
            what += f", {plural(refused, 'contract')} left alone for mistakes"
        details = f"{plural(self.tests, _ENFORCERS[tool])} for {plural(len(self._contracts), 'contract')}"
        details += f", {sum(gap.kind == 'unchecked' for gap in self.gaps)} unchecked in {tool}"
        return f"{style(word + ':', 'bold', hue)} {what} ({details})"


def _listed(change: Change, style: Style) -> str:
    sign, hue = _SIGNS[change.action]
    return style(f"{sign} {change.path.as_posix()}", hue)


def diff_lines(change: Change, style: Style) -> Iterator[str]:
    styles: dict[str, tuple[str, ...]] = {"+": ("green",), "-": ("red",), "@": ("cyan",)}
    for number, line in enumerate(change.diff.split("\n")):
        yield style(line, *(("bold",) if number < 2 else styles.get(line[:1], ())))
