"""The report of `troth ci` in each format, and the annotations that a CI service reads from its log."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from textwrap import indent
from typing import Any
from xml.etree import ElementTree as xml

from troth.base.errors import TrothError
from troth.base.findings import Finding
from troth.base.text import defused, fenced, markdown, markdown_table, one_line, plural, printable
from troth.checks.results import Result, Run
from troth.diff import report as differences
from troth.gate.stages import Stage, findings_of, result_of, runs_of
from troth.linting import lint as linting
from troth.report import findings, json, junit, terminal
from troth.report import markdown as runs_as_markdown
from troth.report.base import Display, Report
from troth.report.folding import folded

_COLORS = {"passed": "green", "warning": "yellow", "failed": "red", "error": "magenta", "skipped": "dim"}
_COMMENT_LIMIT = 60_000  # GitHub refuses a comment of over 65,536 characters
_ROWS_SHOWN = 50


_CHECKOUTS = ("GITHUB_WORKSPACE", "BUILD_SOURCESDIRECTORY", "CI_PROJECT_DIR")
_GITHUB = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_AZURE = {"%": "%AZP25", "\r": "%0D", "\n": "%0A"}


@dataclass(frozen=True, repr=False)
class GateReport(Report):
    """The results of the gate's stages."""

    _folds = True

    stages: tuple[Stage, ...]
    _is_project: bool

    @property
    def runs(self) -> list[Run]:
        return runs_of(self.stages)

    @property
    def result(self) -> Result:
        return result_of(self.stages)

    def to_text(self, display: Display) -> str:
        return _as_text(self.stages, display)

    def to_json(self) -> Any:
        return _as_json(self.stages) if self._is_project else _as_runs(self.stages)

    def to_markdown(self, verbose: bool = False) -> str:
        return _as_markdown(self.stages, verbose)

    def to_junit(self) -> str:
        return junit.render(self.runs, _as_suite(self.stages))

    def to_sarif(self) -> Any:
        return _as_sarif(self.stages)

    def to_html(self) -> str:
        from troth.report import html

        return html.render(self.runs, _rows(self.stages))

    def runs_to_publish(self) -> list[Run]:
        return self.runs


def _rows(stages: Sequence[Stage]) -> list[tuple[str, str, str]]:
    return [(stage.name, stage.result, stage.detail) for stage in stages]


def _as_text(stages: Sequence[Stage], display: Display) -> str:
    style, blocks = display.style, []
    for stage in stages:
        if stage.error:
            blocks.append(
                f"{style('ERROR', 'bold', 'magenta')} {stage.name}\n{indent(style(stage.error), '  ')}"
            )
        blocks += findings.details(_shown(stage, display.verbose), display)
        blocks += differences.details(stage.revisions, style)
        blocks += terminal.details(stage.runs, display)
    table = [style(f"{'Stage':<10}{'Result':<9}{'Time':>8}  Detail", "bold")]
    for stage in stages:
        time = "" if stage.result == "skipped" else f"{stage.seconds:.1f} s"
        result = style(stage.result.ljust(9), _COLORS[stage.result])
        table.append(f"{stage.name:<10}{result}{time:>8}  {one_line(stage.detail)}")
    word, color = _verdict(stages)
    verdict = f"{style(word + ':', 'bold', color)} {_tally(stages)}"
    return "\n\n".join(filter(None, [*blocks, "\n".join(table), verdict]))


def _as_markdown(stages: Sequence[Stage], verbose: bool) -> str:
    """The stages as a comment for a pull request. What blocks it comes first, so that is never cut."""
    table = markdown_table(("Stage", "Result", "Detail"), list(_rows(stages)))
    blocks = [f"## Data contracts: {_verdict(stages)[0]}", table]
    room, left_out = _COMMENT_LIMIT - len(table), 0
    for stage in sorted(stages, key=lambda stage: not stage.is_bad):
        for section in _sections(stage, verbose):
            if len(section) < room:
                blocks.append(section)
                room -= len(section) + 2
            else:
                left_out += 1
    if left_out:
        blocks.append(f"{plural(left_out, 'more section')} did not fit. The job's log has them all.")
    return "\n\n".join(blocks)


def _as_json(stages: Sequence[Stage]) -> dict[str, Any]:
    return {
        "formatVersion": json.FORMAT_VERSION,
        "result": result_of(stages),
        "stages": list(map(_stage_as_json, stages)),
        "runs": list(map(json.run, runs_of(stages))),
    }


def _as_runs(stages: Sequence[Stage]) -> Any:
    """The JSON in datacontract-cli's shape. Its readers look only at `result`, so each stage counts there."""
    others = [stage for stage in stages if stage.is_bad and not stage.runs]
    if not (runs := runs_of(stages)):
        return _as_json(stages)
    listed, entries = list(map(_stage_as_json, stages)), []
    for run in runs:
        blaming = [stage for stage in others if _blames(stage, run.path, {each.path for each in runs})]
        result = result_of([Stage("test", run.result, ""), *blaming])
        entries.append(json.run(run) | {"result": result, "stages": listed})
    return entries[0] if len(entries) == 1 else entries


def _as_suite(stages: Sequence[Stage]) -> xml.Element:
    suite = junit.add(None, "testsuite", id="troth-ci", name="troth ci")
    for stage in stages:
        case = junit.add(
            suite, "testcase", classname="troth ci", name=stage.name, time=f"{stage.seconds:.3f}"
        )
        if stage.result != "passed":
            found = (f"{each.span}: {each.message}" for each in findings_of(stage) if each.severity != "info")
            element = junit.add(
                case, junit.ELEMENTS.get(stage.result, "skipped"), message=stage.detail, type=stage.result
            )
            element.text = printable("\n".join(filter(None, (stage.error, *found))))
    junit.count(suite)
    return suite


def _as_sarif(stages: Sequence[Stage]) -> dict[str, Any]:
    found = [
        replace(each, span=replace(each.span, path=in_repository(each.span.path)))
        for stage in stages
        for each in findings_of(stage)
    ]
    plain = {each.rule: each.rule.replace("_", " ").replace("-", " ").capitalize() for each in found}
    sarif = findings.as_sarif(found, plain | linting.PURPOSES | differences.PURPOSES)
    errors = [{"level": "error", "message": {"text": stage.error}} for stage in stages if stage.error]
    sarif["runs"][0]["invocations"] = [
        {"executionSuccessful": not errors, "toolExecutionNotifications": errors}
    ]
    return sarif


def _blames(stage: Stage, path: str, tested: set[str]) -> bool:
    """Whether a stage's failure counts against a contract. One in no tested contract counts against all."""
    faulty = {each.span.path for each in findings_of(stage) if each.severity == "error"}
    return path in faulty or not faulty & tested


def _stage_as_json(stage: Stage) -> dict[str, Any]:
    changes = differences.as_json(stage.revisions, stage.result)["findings"]
    return {
        "name": stage.name,
        "result": stage.result,
        "detail": stage.detail,
        "seconds": round(stage.seconds, 3),
        "error": stage.error,
        "findings": [*map(findings.finding_as_json, stage.findings), *changes],
    }


def _shown(stage: Stage, verbose: bool = False) -> list[Finding]:
    return [each for each in stage.findings if verbose or each.severity != "info"]


def _sections(stage: Stage, verbose: bool) -> Iterator[str]:
    if stage.error:
        yield f"### {stage.name}\n\n{fenced(stage.error, 'text')}"
    if found := sorted(folded(_shown(stage), verbose), key=lambda each: each.severity != "error"):
        more = f"\n\nAnd {len(found) - _ROWS_SHOWN:,} more." if len(found) > _ROWS_SHOWN else ""
        yield f"### {stage.name}\n\n{findings.as_table(found[:_ROWS_SHOWN])}{more}"
    for revision in stage.revisions:
        title = markdown(f"Changes to {revision.contract} {differences.versions(revision)}")
        parts = [f"### {title}", differences.changes_table(revision), differences.bump(revision)]
        yield "\n\n".join(filter(None, parts))
    runs = sorted(stage.runs, key=lambda run: run.result not in ("failed", "error"))
    yield from runs_as_markdown.sections(runs, verbose)


def _verdict(stages: Sequence[Stage]) -> tuple[str, str]:
    return terminal.verdict(runs_of(stages), result_of(stages))


def _tally(stages: Sequence[Stage]) -> str:
    words = {"failed": "failed", "error": "could not tell", "warning": "warned", "passed": "passed"}
    named = {
        word: ", ".join(stage.name for stage in stages if stage.result == result)
        for result, word in (words | {"skipped": "skipped"}).items()
    }
    return "; ".join(f"{names} {word}" for word, names in named.items() if names)


def annotations(stages: Sequence[Stage], verbose: bool = False) -> Iterator[str]:
    """Findings as the commands that GitHub Actions or Azure Pipelines reads from a log. None elsewhere."""
    if os.environ.get("GITHUB_ACTIONS", "").lower() == "true":
        yield from _for_github(stages, verbose)
    elif os.environ.get("TF_BUILD", "").lower() == "true":
        yield from _for_azure(stages, verbose)


def write_step_summary(markdown: Callable[[], str]) -> None:
    """Append to GitHub's step summary, if there is one. Other commands of the step write there too."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as summary:
                summary.write(f"\n{markdown()}\n")
        except OSError as error:
            raise TrothError(f"Cannot write the step summary {path}: {error.strerror}.") from None


def _for_github(stages: Sequence[Stage], verbose: bool) -> Iterator[str]:
    for severity, title, message, finding in _entries(stages, verbose):
        place = {}
        if finding:
            span = finding.span
            place = {"file": in_repository(span.path), "line": str(span.line), "col": str(span.column)}
        properties = ",".join(
            f"{key}={_escaped(value, _GITHUB | {':': '%3A', ',': '%2C'})}"
            for key, value in (place | {"title": title}).items()
        )
        yield f"::{severity} {properties}::{_escaped(message, _GITHUB)}"


def _for_azure(stages: Sequence[Stage], verbose: bool) -> Iterator[str]:
    for severity, title, message, finding in _entries(stages, verbose):
        place = ""
        if finding:
            path = _escaped(in_repository(finding.span.path), _AZURE | {";": "%3B", "]": "%5D"})
            place = f"sourcepath={path};linenumber={finding.span.line};"
        yield f"##vso[task.logissue type={severity};{place}]{_escaped(f'{title}: {message}', _AZURE)}"


def in_repository(path: str) -> str:
    """A path from the root of the checkout, as a CI service counts it. A job may run further down."""
    root = next(filter(None, map(os.environ.get, _CHECKOUTS)), None)
    if root and (file := Path(path).resolve()).is_relative_to(top := Path(root).resolve()):
        return file.relative_to(top).as_posix()
    return path


def _entries(stages: Sequence[Stage], verbose: bool) -> list[tuple[str, str, str, Finding | None]]:
    """The severity, title, message and finding of each annotation. Errors come first, as few are shown."""
    entries: list[tuple[str, str, str, Finding | None]] = []
    for stage in stages:
        if stage.error:
            entries.append(("error", f"troth {stage.name}", stage.error, None))
        for each in folded((each for each in findings_of(stage) if each.severity != "info"), verbose):
            message = "\n".join(filter(None, (each.message, each.hint)))
            entries.append((each.severity, one_line(f"troth {stage.name} ({each.rule})"), message, each))
    return sorted(entries, key=lambda entry: entry[0] != "error")


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return "".join(escapes.get(character, character) for character in defused(printable(text)))
