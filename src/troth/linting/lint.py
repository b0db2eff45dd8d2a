"""The function `lint`, and its report."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from troth.base.errors import TrothError
from troth.base.findings import Coverage, Finding
from troth.base.text import Style, markdown_table, one_line
from troth.checks.results import Result
from troth.linting.linter import RULES, Linted, found, leveled, lint_file, repeated_contracts, require_rules
from troth.project.discovery import find_contracts
from troth.project.settings import Project
from troth.project.workspace import StrPath, Workspace
from troth.report import findings
from troth.report.base import Display, Report
from troth.report.folding import folded

PURPOSES = {id: purpose for id, (_, purpose) in RULES.items()}
_COVERAGE = ("Schema", "Relations", "Contracted", "Exempt", "Missing", "Pending", "Coverage")


@dataclass(frozen=True, repr=False)
class LintReport(Report):
    """The faults that were found in contracts, and those that were fixed."""

    _folds = True

    paths: tuple[str, ...]
    findings: tuple[Finding, ...]
    coverage: tuple[Coverage, ...] = ()
    """The share of relations that have a contract, by schema, when a whole project was linted."""
    fixed: tuple[Finding, ...] = ()

    @property
    def result(self) -> Result:
        return findings.result(self.findings)

    def to_text(self, display: Display) -> str:
        style = display.style
        word, color = ("Valid:", "green") if self.ok else ("Invalid:", "red")
        fixes = (f"{style('Fixed', 'bold', 'green')} {style(f'{f.span}: {f.message}')}" for f in self.fixed)
        blocks = [
            "\n".join(fixes),
            *findings.details(self.findings, display),
            _coverage_as_text(self.coverage, style),
            f"{style(word, 'bold', color)} {findings.summary(self.findings, len(self.paths))}",
        ]
        return "\n\n".join(filter(None, blocks))

    def to_json(self) -> Any:
        extras = {
            "coverage": [asdict(each) | {"relations": each.relations} for each in self.coverage],
            "fixed": [findings.finding_as_json(replace(finding, hint=None)) for finding in self.fixed],
        }
        report = {"result": self.result, "findings": list(map(findings.finding_as_json, self.findings))}
        return report | {key: entries for key, entries in extras.items() if entries}

    def to_sarif(self) -> Any:
        return findings.as_sarif(self.findings, PURPOSES)

    def to_markdown(self, verbose: bool = False) -> str:
        blocks = [f"## Lint: {findings.summary(self.findings, len(self.paths))}"]
        if self.findings:
            blocks.append(findings.as_table(folded(self.findings, verbose)))
        if self.coverage:
            blocks += ["### Coverage", markdown_table(_COVERAGE, _coverage_rows(self.coverage))]
        return "\n\n".join(blocks)


def lint(
    *paths: StrPath,
    fix: bool = False,
    json_schema: StrPath | None = None,
    config_file: StrPath | None = None,
) -> LintReport:
    """Find every fault in contracts, without touching data.

    `paths` are files, folders or globs; with none, the project's contracts, and its structure if it has a
    troth.toml. `fix` first writes the domain model's logical types into them. `json_schema` is a JSON Schema
    to validate against in place of the standard's. Raises `TrothError` if there is nothing to lint.
    """
    return lint_in(Workspace.here(config_file), paths, fix, json_schema)[0]


def lint_in(
    workspace: Workspace, paths: Sequence[StrPath], fix: bool, json_schema: StrPath | None
) -> tuple[LintReport, list[Linted]]:
    """The report of `lint`, and the contracts as they were read, for a caller that goes on to test them."""
    project = workspace.project
    require_rules(project.lint)
    is_whole = bool(project.file and not paths)
    files = _all_contracts(project) if is_whole else find_contracts(paths, project)
    schema = Path(json_schema) if json_schema else None
    linted = [lint_file(file, workspace.library, schema) for file in files]
    findings = [finding for each in linted for finding in each.findings]
    findings += (finding for each in linted for finding in _bad_schedules(each))
    findings += repeated_contracts(each.compiled.contract for each in linted if each.compiled)
    report = LintReport(tuple(file.as_posix() for file in files), tuple(leveled(findings, project.lint)))
    if not (is_whole or project.domain.models or project.domain.ontology):
        return report, linted

    from troth.linting.project import ProjectLint

    whole = ProjectLint(workspace, linted, is_whole)
    fixed = whole.fix() if fix else ()
    if fixed:  # lines have moved, and a new type may not suit the property's options
        again, _ = lint_in(workspace.reloaded(), paths, fix, json_schema)
        return replace(again, fixed=(*fixed, *again.fixed)), linted
    report = replace(report, findings=tuple(whole.findings(findings)), coverage=whole.coverage)
    if not files and report.ok:
        raise TrothError("The project has no contract.", "Start one with `troth init` or `troth import`.")
    return report, linted


def _bad_schedules(linted: Linted) -> Iterator[Finding]:
    """The schedules that the monitor could not follow. The cron library is imported only if need be."""
    if not linted.compiled or not any("schedule" in text for text in linted.compiled.contract.texts.values()):
        return
    from troth.run.timetable import timetable

    for gap in timetable(linted.compiled, None).mistakes:
        rule = "variable-unset" if gap.rule == "variable-unset" else "invalid-schedule"
        yield found(rule, gap.reason, gap.promise.span, gap.hint)


def _all_contracts(project: Project) -> Sequence[Path]:
    """The project's contract files. A project that has none yet can still be told which it lacks."""
    if project.contracts and not any(_holds_contracts(path, project) for path in project.contracts):
        return []
    return find_contracts((), project, project.root, may_be_none=True)


def _holds_contracts(path: Path, project: Project) -> bool:
    try:
        return bool(find_contracts([path], project))
    except TrothError:
        return False


def _coverage_as_text(coverage: Sequence[Coverage], style: Style) -> str:
    rows = [_COVERAGE, *_coverage_rows(coverage)] if coverage else []
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for name, *cells in rows)
    return "\n".join(style(line) if index else style(line, "bold") for index, line in enumerate(lines))


def _coverage_rows(coverage: Sequence[Coverage]) -> list[tuple[str, ...]]:
    def row(name: str, schemas: Sequence[Coverage]) -> tuple[str, ...]:
        parts = ((c.relations, c.contracted, c.exempt, c.missing, c.pending) for c in schemas)
        counts = [sum(column) for column in zip(*parts, strict=True)]
        share = f"{100 * counts[1] // counts[0]}%" if counts[0] else "-"  # rounded down, so 100% means all
        return (one_line(name), *map(str, counts), share)

    total = [row("Total", coverage)] if len(coverage) > 1 else []
    return [*(row(each.schema, [each]) for each in coverage), *total]
