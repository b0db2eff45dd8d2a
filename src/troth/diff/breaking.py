"""The functions `breaking` and `changelog`: compare two sides, judge each change, and trace its impact."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from troth.base import inputs
from troth.base.errors import TrothError
from troth.dbt.finding import find_dbt_project
from troth.dbt.layout import Layout
from troth.dbt.project import DbtProject
from troth.diff.changes import Changes, Perspective
from troth.diff.documents import write_proposal, write_review
from troth.diff.impact import with_impact
from troth.diff.report import ChangeReport
from troth.diff.sides import Sides, from_base, from_paths
from troth.diff.versions import write_versions
from troth.project import git
from troth.project.workspace import StrPath, Workspace
from troth.tracing.from_queries import QuerySources


def changelog(
    *paths: StrPath,
    base: str | None = None,
    merge_base: bool = False,
    perspective: Perspective = "consumer",
    config_file: StrPath | None = None,
) -> ChangeReport:
    """List what changed: between two files or folders, or since the git commit `base`.

    With `merge_base`, since this branch left `base`. With neither, since it left the default branch.
    Raises `TrothError` if a side cannot be read, or the new one has a mistake that the old did not.
    """
    sides = _sides(Workspace.here(config_file), paths, base, merge_base)
    with ExitStack() as stack:
        return ChangeReport(
            tuple(Changes(sides, perspective, None, stack).revisions()), sides.count, judged=False
        )


@inputs.recording()
def breaking(
    *paths: StrPath,
    base: str | None = None,
    merge_base: bool = False,
    perspective: Perspective = "consumer",
    project_dir: StrPath | None = None,
    queries: Sequence[StrPath] = (),
    proposal: StrPath | None = None,
    review: StrPath | None = None,
    bump: bool = False,
    config_file: StrPath | None = None,
) -> ChangeReport:
    """List what changed, whether it breaks, and what it reaches; against a commit, dbt's code counts too.

    The arguments are those of `changelog`. `proposal` and `review` are Markdown files to write. What people
    have written in them is never lost. `bump` raises each contract's version to what its changes need.
    """
    workspace = Workspace.here(config_file)
    sides, folder = _sides(workspace, paths, base, merge_base), Path(project_dir) if project_dir else None
    dbt = find_dbt_project(folder, workspace.project) if sides.commit else None
    layout = Layout(DbtProject(dbt)) if dbt else None
    with ExitStack() as stack:
        revisions = Changes(sides, perspective, layout, stack, raises_versions=bump).revisions()
    revisions = with_impact(revisions, sides, folder, QuerySources(list(map(Path, queries))))
    if proposal:
        write_proposal(Path(proposal), revisions)
    if review:
        write_review(Path(review), revisions, sides.new)
    write_versions(revisions, workspace, layout)
    return ChangeReport(tuple(revisions), sides.count)


def _sides(workspace: Workspace, paths: Sequence[StrPath], base: str | None, merge_base: bool) -> Sides:
    if base is not None:
        return from_base(git.Commit.named(git.fork_point(base) if merge_base else base), paths, workspace)
    if len(paths) == 2 and not merge_base:
        return from_paths(paths[0], paths[1], workspace)
    if len(paths) != 2 and (base := git.default_base()):
        return from_base(git.Commit.named(git.fork_point(base)), paths, workspace)
    if merge_base:
        raise TrothError("--merge-base needs --base GIT_REF.")
    raise TrothError(
        "There is nothing to compare with.", "Give two files or folders, OLD and NEW, or --base GIT_REF."
    )
