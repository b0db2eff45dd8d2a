"""The stages that read only files: lint and drift. Each imports what it needs, since most runs have few."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from troth.base.findings import Finding
from troth.base.text import plural
from troth.checks.model import Gap
from troth.gate.stages import Stage
from troth.linting.lint import LintReport, lint_in
from troth.linting.linter import Linted
from troth.project.contracts import Prepared, prepare, prepared_from
from troth.project.workspace import StrPath, Workspace
from troth.report import findings

if TYPE_CHECKING:
    from troth.dbt.layout import Layout

_DRIFT_RULES = ("stale-generated-file", "cannot-generate", "weakened-test")


@dataclass
class FileStages:
    """Lint and drift, and the contracts that lint has read."""

    paths: Sequence[StrPath]
    contracts: Sequence[Path]
    """The files that the paths name. Every stage is about these."""
    workspace: Workspace
    layout: "Layout | None"
    json_schema: StrPath | None
    _read: dict[Path, Linted] = field(default_factory=dict)

    @cached_property
    def generators(self) -> list[str]:
        """The tools for which the project has generated files, or asks for them."""
        project = self.workspace.project
        if not (self.layout or project.file):
            return []
        from troth.linting.generated import generators

        return generators(project, self.layout)

    def lint(self) -> Stage:
        report = self._linted
        found = tuple(each for each in report.findings if not self._is_drift(each))
        return Stage("lint", findings.result(found), findings.summary(found, len(report.paths)), found)

    def drift(self) -> Stage:
        project = self.workspace.project
        if project.lint.get("stale-generated-file") == "off":
            return Stage("drift", "skipped", "troth.toml turns stale-generated-file off")
        # Lint has made these plans already if it saw the whole project.
        is_linted = project.file and not self.paths
        found = tuple(filter(self._is_drift, self._linted.findings) if is_linted else self._planned())
        files = len({each.span.path for each in found})
        tools = " and ".join(self.generators)
        detail = f"{plural(files, 'file')} out of date" if found else f"the files for {tools} are current"
        return Stage("drift", findings.result(found), detail, found)

    def prepared(self, path: Path) -> Prepared:
        """A contract for the test stage. Lint's work serves again, unless it went by other rules."""
        linted = self._read.get(path)
        if not (linted and linted.compiled) or self.json_schema or self.workspace.project.undeclared_is_error:
            return prepare(path, self.workspace)
        return prepared_from(path, linted.compiled, linted.invalid, self.workspace)

    @cached_property
    def _linted(self) -> LintReport:
        report, linted = lint_in(self.workspace, self.paths, False, self.json_schema)
        self._read = {each.path: each for each in linted}
        return report

    def _is_drift(self, finding: Finding) -> bool:
        return bool(self.generators) and finding.rule in _DRIFT_RULES

    def _planned(self) -> list[Finding]:
        from troth.dbt.sync.scope import DbtScope
        from troth.dbt.sync.sync import report_of
        from troth.dlt.sync import NoSource, run_dlt_sync
        from troth.linting.generated import drift_in, stale_file

        found, gaps = list[Finding](), list[Gap]()
        if self.layout and "dbt" in self.generators:
            folder = self.layout.project.folder
            scope = DbtScope(self.paths, folder, self.workspace, ready=dict.fromkeys(self.contracts))
            plan = scope.plan(scope.options())
            found += drift_in(plan)
            gaps += report_of(plan, scope, "check").gaps
        if "dlt" in self.generators:
            with suppress(NoSource):
                report = run_dlt_sync(self.workspace, self.paths, "check")
                found += (stale_file(change, "dlt") for change in report.changes)
                gaps += report.gaps
        mistakes = (gap for gap in gaps if gap.kind == "mistake")
        return found + [
            Finding("cannot-generate", "error", g.reason, g.promise.span, g.hint) for g in mistakes
        ]
