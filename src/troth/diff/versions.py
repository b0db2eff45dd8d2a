"""`--bump`: writing the version that a contract's changes need into its file."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

from troth.base import changes, yamledit
from troth.base.changes import Change
from troth.base.textfile import read_existing
from troth.dbt.layout import Layout
from troth.diff.model import Revision
from troth.project.workspace import Workspace
from troth.report.sync import SyncReport


def next_version(revision: Revision, majors: Collection[str]) -> str | None:
    """The version that a contract needs and lacks, spelt as its own is.

    `majors` are those of the other contracts with its id, which it cannot take.
    """
    least = revision.least_version
    if not least or (revision.needs == "major" and least.partition(".")[0] in majors):
        return None
    return f"v{least}" if (revision.old_version or "").startswith("v") else least


def write_versions(revisions: Sequence[Revision], workspace: Workspace, layout: Layout | None) -> None:
    """Write the versions that were raised, and bring along the generated files that name them.

    Generated files that were out of date are left alone, since a sync would undo what a person did there.
    """
    edits = [_edit(Path(each.path), each.new_version) for each in revisions if each.raised]
    if not edits:
        return
    from troth.dbt.sync.sync import dbt_sync
    from troth.dlt.sync import NoSource, run_dlt_sync
    from troth.linting.generated import generators

    paths, tools, current = [each.path for each in edits], generators(workspace.project, layout), []
    folder = layout.project.folder if layout else None
    syncs: dict[str, Callable[[bool], SyncReport]] = {
        "dbt": lambda check: dbt_sync(*paths, project_dir=folder, check=check),
        "dlt": lambda check: run_dlt_sync(workspace.reloaded(), paths, "check" if check else "write"),
    }
    for tool in tools:
        with suppress(NoSource):
            current += [] if syncs[tool](True).changes else [syncs[tool]]
    changes.apply(edits)
    for sync in current:
        sync(False)


def _edit(path: Path, version: str | None) -> Change:
    text = read_existing(path) or ""
    wanted = yamledit.load_contract(text, path) | {"version": version}
    return Change(path, text, yamledit.update_contract(text, wanted, path))
