"""Linting contracts as parts of a project. Plain `troth lint FILE` never imports this."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from troth.base import changes
from troth.base.findings import Coverage, Finding
from troth.contract.variables import conceal
from troth.dbt.layout import find_layout
from troth.linting.domain import check_domain, check_links
from troth.linting.fix import plan_fixes
from troth.linting.generated import check_dbt_files, check_dlt_files
from troth.linting.linter import Linted, leveled
from troth.linting.structure import check_structure
from troth.linting.survey import take_survey
from troth.project.workspace import Workspace

_FOR_DBT = "It is a rule for dbt."


class ProjectLint:
    """The lint of contracts as parts of a project."""

    def __init__(self, workspace: Workspace, linted: Sequence[Linted], is_whole: bool) -> None:
        """Survey the project. Unless it `is_whole`, only the domain model and the ontology apply."""
        self.workspace, self.linted, self.is_whole = workspace, linted, is_whole
        self.levels = workspace.project.lint
        self.layout = find_layout(workspace.project)
        contracts = [each.compiled.contract for each in linted if each.compiled]
        self.survey = take_survey(workspace.project, contracts, self.layout)
        self.domain = check_domain(self.survey, is_whole)
        self.refused: dict[Finding, str] = {}

    @property
    def coverage(self) -> tuple[Coverage, ...]:
        return self.survey.coverage() if self.is_whole else ()

    def fix(self) -> list[Finding]:
        """Write what can be settled, and return the findings that it settles."""
        edits = {
            each: edit for each, edit in self.domain.edits.items() if self.levels.get(each.rule) != "off"
        }
        planned, refused = plan_fixes(list(edits.values()))
        changes.apply(planned)
        self.refused = {each: refused[edit] for each, edit in edits.items() if edit in refused}
        fixed = (each for each in edits if each not in self.refused)
        return leveled(fixed, self.levels) if planned else []

    def findings(self, of_files: Iterable[Finding]) -> list[Finding]:
        """The findings of the single files, together with the project's own."""
        own = [*map(self._with_refusal, self.domain.findings), *check_links(self.survey)]
        if self.is_whole:
            of_files = (self._as_in_a_project(each) for each in of_files if not self._is_left_to_dbt(each))
            structure = check_structure(self.survey, datetime.now(UTC).date())
            own += (each for each in structure if not self._is_exempt(each))
        found = leveled([*of_files, *map(self._concealed, own)], self.levels)
        if self.is_whole and self.linted:
            found += leveled(map(self._concealed, self._generated(found)), self.levels)
        return sorted(found, key=lambda finding: finding.span)

    def _generated(self, found: Sequence[Finding]) -> Iterator[Finding]:
        if self.levels.get("stale-generated-file") == "off":
            return
        faulty = {finding.span.path for finding in found if finding.severity == "error"}
        if self.layout:
            yield from check_dbt_files(self.workspace, self.linted, self.survey, self.layout, faulty)
        yield from check_dlt_files(self.workspace, self.survey, faulty)

    def _is_exempt(self, finding: Finding) -> bool:
        return finding.rule != "unused-exemption" and self.survey.exemptions.covers(finding.span.path)

    def _is_left_to_dbt(self, finding: Finding) -> bool:
        """Whether it only says that a rule is for dbt, which is no news in a project that dbt tests."""
        return bool(self.layout) and (finding.rule, finding.message) == ("unchecked-promise", _FOR_DBT)

    def _as_in_a_project(self, finding: Finding) -> Finding:
        is_strict = finding.rule == "empty-section" and not self._is_exempt(finding)
        return replace(finding, severity="error") if is_strict else finding

    def _with_refusal(self, finding: Finding) -> Finding:
        reason = self.refused.get(finding)
        return replace(finding, hint=f"Set it by hand. {reason}") if reason else finding

    def _concealed(self, finding: Finding) -> Finding:
        variables = self.workspace.library.variables
        hint = finding.hint and conceal(finding.hint, variables)
        return replace(finding, message=conceal(finding.message, variables), hint=hint)
