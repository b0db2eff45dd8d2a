"""What lint, breaking and test say of a text that is not saved."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.findings import Finding, Span
from troth.checks.compiler import Compiled
from troth.checks.results import Run
from troth.diff.changes import Changes
from troth.diff.impact import with_impact
from troth.diff.model import Revision
from troth.diff.sides import Sides, from_base, from_paths
from troth.editor.desk import Basis, Desk
from troth.engines.protocol import DEFAULT_TIMEOUT
from troth.linting.lint import lint_in
from troth.linting.linter import found
from troth.project import git
from troth.project.contracts import prepare
from troth.project.workspace import Workspace
from troth.run.finishing import unless_all_pending
from troth.run.options import Options
from troth.testing.source import DataSource
from troth.testing.test import run_tests


@dataclass(frozen=True)
class Linted:
    workspace: Workspace | None
    """None if the project's settings cannot be read."""
    findings: Sequence[Finding]
    basis: Basis
    compiled: Compiled | None = None


@dataclass(frozen=True)
class Compared:
    base: str
    """What the text was compared with, in words."""
    revisions: Sequence[Revision] = ()
    fault: str | None = None
    """Why there is no telling."""
    sides: Sides | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Tested:
    text: str
    server: str | None
    basis: Basis
    runs: Sequence[Run] = ()
    fault: str | None = None
    """Why there are none."""


@dataclass
class Checker:
    desk: Desk
    path: Path
    _old: tuple[object, Sides] | None = None

    def lint(self, text: str) -> Linted:
        basis = Basis()
        try:
            workspace = self.desk.workspace({self.path: text}, basis)
            report, (linted,) = lint_in(workspace, [self.path], False, None)
        except TrothError as error:
            finding = found("not-a-contract", error.message, Span(self.path.as_posix()), error.hint)
            return Linted(None, [finding], basis)
        return Linted(workspace, report.findings, basis, linted.compiled)

    def compare(self, linted: Linted) -> Compared:
        """The changes as `troth breaking` judges them. Outside git, those since the file was saved."""
        name = "the saved file"
        try:
            base = git.default_base()
            name = base or name
            if not (linted.workspace and linted.compiled):
                raise TrothError(linted.findings[0].message)
            sides = self._old_side(base, linted.workspace).with_new(linted.compiled, linted.workspace)
            with ExitStack() as stack:
                revisions = Changes(sides, "consumer", None, stack).revisions()
        except TrothError as error:
            return Compared(name, fault=str(error))
        return Compared(name, [each for each in revisions if not each.is_of_settings], sides=sides)

    def traced(self, compared: Compared) -> Compared:
        """The changes with whom they hit, which may take a dbt project's manifest to tell."""
        if not compared.sides:
            return compared
        try:
            revisions = with_impact(
                list(compared.revisions), compared.sides, None, files=self.desk.contracts()
            )
        except TrothError as error:
            return replace(compared, fault=f"Whom it hits is not known. {error}")
        return replace(compared, revisions=revisions)

    def test(self, text: str, server: str | None) -> Tested:
        """The runs of `troth test --include-failed-samples`. Nothing is recorded."""
        tested = Tested(text, server, Basis())
        try:
            workspace = self.desk.workspace({self.path: text}, tested.basis)
            options = Options(datetime.now(UTC), samples=True, waivers=workspace.project.waivers)
            runs = run_tests(
                [prepare(self.path, workspace)], workspace, options, DataSource(server), DEFAULT_TIMEOUT
            )
        except TrothError as error:
            return replace(tested, fault=str(error))
        if not runs:
            return replace(
                tested, fault="Nothing was checked: the contract is retired, and its tables are gone."
            )
        return replace(tested, runs=list(unless_all_pending(runs)))

    def _old_side(self, base: str | None, workspace: Workspace) -> Sides:
        """It is read again only when it has changed."""
        commit = base and git.fork_point(base)
        state = commit or (self.path.exists() and self.path.stat().st_mtime_ns)
        if not self._old or self._old[0] != state:
            if commit:
                self._old = state, from_base(git.Commit.named(commit), [self.path], workspace)
            else:
                self._old = state, from_paths(self.path, self.path, Workspace.here(self.desk.config_file))
        return self._old[1]
