"""Warning that a contract was tested on an old build. Outside a dbt project this costs a few `stat` calls."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from troth.api.workspace import Workspace
from troth.checks.results import Run
from troth.contract.model import Table
from troth.errors import TrothError
from troth.project.dbt import DBT_PROJECT_FILE, find_dbt_project
from troth.project.settings import Project

if TYPE_CHECKING:
    from troth.dbt_artifacts.build import Build


def with_stale_builds(runs: Sequence[Run], workspace: Workspace) -> Sequence[Run]:
    if not (root := _dbt_project(workspace.project)):
        return runs
    try:
        return _warned(runs, workspace, root)
    except Exception:  # this only adds a warning, so no state of dbt's files may cost the verdict
        logging.getLogger("troth").debug("Could not read the last build", exc_info=True)
        return runs


def _dbt_project(project: Project) -> Path | None:
    try:
        return find_dbt_project(None, project)
    except TrothError:
        below = list(project.root.glob(f"[!.]*/{DBT_PROJECT_FILE}")) if project.file else []
        return below[0].parent if len(below) == 1 else None


def _warned(runs: Sequence[Run], workspace: Workspace, root: Path) -> list[Run]:
    from troth.dbt_artifacts.build import last_build
    from troth.dbt_artifacts.folder import read_folder
    from troth.dbt_artifacts.staleness import Staleness

    folder = read_folder(root)
    staleness = Staleness(folder, build := last_build(folder))

    def warned(run: Run) -> Run:
        if not run.outcomes:
            return run
        contract = workspace.library.load(Path(run.path))
        server = next(
            (s for s in (*contract.servers, *workspace.project.servers) if s.name == run.server), None
        )
        if not server or not (server.node.text("type") or "").lower().startswith(build.adapter or ""):
            return run
        ids = (id for table in contract.tables for id in _nodes(table, server.get("schema"), build))
        return replace(run, findings=(*run.findings, *staleness.of(ids)))

    return list(map(warned, runs))


def _nodes(table: Table, schema: str | None, build: "Build") -> list[str]:
    """By name alone: reading the project's YAML, as sync does, would take longer than most tests."""
    stated = table.node.custom_properties().text("dbtModel")
    *qualifiers, physical = table.physical_name.split(".")
    names = [stated.partition(".v")[0]] if stated else [physical, table.name]
    found = [id for name in names for id in build.by_name.get(name.casefold(), ())]
    schema = (qualifiers[-1] if qualifiers else schema or "").casefold()
    return [id for id in found if build.place(id)[1].casefold() == schema] or found
