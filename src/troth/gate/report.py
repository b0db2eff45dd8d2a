"""The report of `troth ci` in each format."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from textwrap import indent
from typing import Any
from xml.etree import ElementTree as xml

from troth.base.findings import Finding
from troth.base.text import one_line, printable
from troth.checks.results import Result, Run
from troth.comparing import report as comparisons
from troth.diff import report as differences
from troth.gate.annotations import in_repository
from troth.gate.comment import comment
from troth.gate.stages import Stage, findings_of, result_of, revisions_of, runs_of
from troth.linting import lint as linting
from troth.report import findings, json, junit, terminal
from troth.report.base import Display, Report

_COLORS = {"passed": "green", "warning": "yellow", "failed": "red", "error": "magenta", "skipped": "dim"}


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
        return comment(self.stages, _verdict(self.stages)[0], verbose)

    def to_junit(self) -> str:
        return junit.render(self.runs, _as_suite(self.stages))

    def to_sarif(self) -> Any:
        return _as_sarif(self.stages)

    def to_html(self) -> str:
        from troth.report import html

        return html.render(self.runs, "gate.html", __package__, self.result, **_view(self.stages))

    def runs_to_publish(self) -> list[Run]:
        return self.runs


def _as_text(stages: Sequence[Stage], display: Display) -> str:
    style, revisions = display.style, revisions_of(stages)
    settings = [each for each in revisions if each.is_of_settings]
    blocks = differences.details(settings, style)
    for stage in stages:
        if stage.error:
            blocks.append(
                f"{style('ERROR', 'bold', 'magenta')} {stage.name}\n{indent(style(stage.error), '  ')}"
            )
        blocks += findings.details(_shown(stage, display.verbose), display)
        blocks += terminal.details(stage.runs, display)
        blocks += comparisons.details(
            [c for c in stage.comparisons if display.verbose or not c.is_same], style
        )
    blocks += differences.details(revisions[len(settings) :], style, verbose=display.verbose)
    notes = (note for stage in stages for note in stage.notes)
    blocks.append("\n".join(f"{style('NOTE'.ljust(9), 'dim')} {one_line(note)}" for note in notes))
    table = [style(f"{'Stage':<10}{'Result':<9}{'Time':>8}  Detail", "bold")]
    for stage in stages:
        time = "" if stage.result == "skipped" else f"{stage.seconds:.1f} s"
        result = style(stage.result.ljust(9), _COLORS[stage.result])
        table.append(f"{stage.name:<10}{result}{time:>8}  {one_line(stage.detail)}")
    word, color = _verdict(stages)
    verdict = f"{style(word + ':', 'bold', color)} {_tally(stages)}"
    return "\n\n".join(filter(None, [*blocks, "\n".join(table), verdict]))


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
        "notes": list(stage.notes),
        **({"tables": list(map(comparisons.as_json, stage.comparisons))} if stage.name == "compare" else {}),
    }


def _shown(stage: Stage, verbose: bool = False) -> list[Finding]:
    return [each for each in stage.findings if verbose or each.severity != "info"]


def _view(stages: Sequence[Stage]) -> dict[str, Any]:
    """What the HTML shows besides the runs."""
    revisions = revisions_of(stages)
    new = [each.contract for each in revisions if differences.is_only_new(each)]
    tables = comparisons.worst_first([each for stage in stages for each in stage.comparisons])
    return {
        "stages": stages,
        "summary": _tally(stages),
        "revisions": [each for each in revisions if not differences.is_only_new(each)],
        "new": new,
        "notes": differences.notes([each for revision in revisions for each in revision.differences]),
        "tables": list(map(comparisons.view, tables)),
        "describe": differences,
    }


def _verdict(stages: Sequence[Stage]) -> tuple[str, str]:
    return terminal.verdict(runs_of(stages), result_of(stages))


def _tally(stages: Sequence[Stage]) -> str:
    words = {"failed": "failed", "error": "could not tell", "warning": "warned", "passed": "passed"}
    named = {
        word: ", ".join(stage.name for stage in stages if stage.result == result)
        for result, word in (words | {"skipped": "skipped"}).items()
    }
    return "; ".join(f"{names} {word}" for word, names in named.items() if names)
