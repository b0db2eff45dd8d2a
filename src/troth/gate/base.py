"""The gate's base. Several stages find changes against it, and all are judged together at the end."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from troth.base.errors import TrothError
from troth.checks.results import RESULTS, Run
from troth.diff import report as differences
from troth.diff.model import Revision
from troth.gate.stages import Stage
from troth.project import git
from troth.project.workspace import StrPath, Workspace
from troth.report import findings
from troth.run.loop import Access
from troth.run.options import Options

if TYPE_CHECKING:  # a gate with no base starts sooner without these
    from troth.dbt.layout import Layout
    from troth.dbt.manifest import Manifest
    from troth.diff.changes import Changes

_FOUND_IN = {
    "old-promise-broken": "test",
    **dict.fromkeys(("history-rewritten", "values-rescaled", "rows-added", "data-unchanged"), "compare"),
}
"""The stage that answers for each rule. For all others it is `breaking`."""


@dataclass
class Base:
    """The commit at which this branch left a ref, and what has changed since."""

    ref: str
    paths: Sequence[StrPath]
    workspace: Workspace
    layout: "Layout | None"
    bump: bool
    stack: ExitStack

    @cached_property
    def commit(self) -> git.Commit:
        return git.Commit.named(git.fork_point(self.ref))

    @cached_property
    def changes(self) -> "Changes":
        """Raises `TrothError` if a side cannot be read."""
        from troth.diff.changes import Changes
        from troth.diff.sides import from_base

        sides = from_base(self.commit, self.paths, self.workspace)
        return Changes(sides, "consumer", self.layout, self.stack, raises_versions=self.bump)

    def breaking(self) -> Stage:
        """The stage as it stands before any data is seen."""
        return self._judged(Stage("breaking", "passed", ""), self.changes.revisions())

    def hold_to_old_promises(self, runs: Sequence[Run], options: Options, access: Access) -> None:
        from troth.gate.old_promises import hold_to_old_promises

        try:
            pairs = self.changes.pairs
        except TrothError:  # the stage `breaking` has said so, or was skipped
            return
        hold_to_old_promises(pairs, runs, self.workspace, options, access)

    def settled(
        self, stages: Sequence[Stage], manifest: "Callable[[], Manifest | None] | None"
    ) -> list[Stage]:
        """The stages, with the changes that each answers for. Versions that were raised are written."""
        from troth.diff.impact import with_impact
        from troth.diff.versions import write_versions

        try:
            revisions = self.changes.revisions()
        except TrothError:
            return list(stages)
        folder = self.layout.project.folder if self.layout else None
        revisions = with_impact(revisions, self.changes.sides, folder, manifest=manifest)
        write_versions(revisions, self.workspace, self.layout)
        return [stage if stage.result == "skipped" else self._judged(stage, revisions) for stage in stages]

    def _judged(self, stage: Stage, revisions: Sequence[Revision]) -> Stage:
        shares = (
            replace(
                each,
                differences=tuple(
                    d for d in each.differences if _FOUND_IN.get(d.rule, "breaking") == stage.name
                ),
            )
            for each in revisions
        )
        own = tuple(each for each in shares if each.differences)
        found = [each.finding for revision in own for each in revision.differences]
        if stage.name == "breaking":
            detail = f"{differences.tally(own, self.changes.sides.count)}, since {self.ref}"
            return replace(stage, result=findings.result(found), detail=detail, revisions=own)
        if stage.name == "compare":  # a review that the data did not settle
            found += (
                d.finding for each in revisions for d in each.differences if d.rule == "model-sql-changed"
            )
        result = max((stage.result, findings.result(found)), key=RESULTS.index)
        is_broken = stage.name == "test" and any(each.severity == "error" for each in found)
        detail = (
            f"the base's contract is broken; for the new one, {stage.detail}" if is_broken else stage.detail
        )
        return replace(stage, result=result, detail=detail, revisions=own)
