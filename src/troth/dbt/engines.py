"""The engines of a contract that has no server, for the commands that connect to none."""

from contextlib import suppress
from dataclasses import replace

from troth.base.errors import TrothError
from troth.contract.model import Server
from troth.dbt.finding import find_dbt_project
from troth.project.servers import pinned_server
from troth.project.settings import Project


def dbt_engines(project: Project) -> list[Server]:
    """A server with only a type for each adapter: those of troth.toml, else those of dbt's profile."""
    return [replace(pinned_server({"type": name}), name=name) for name in _adapters(project)]


def _adapters(project: Project) -> tuple[str, ...]:
    with suppress(TrothError):  # these commands work without dbt, and on a machine with no profile
        if not project.dbt_adapters and (folder := find_dbt_project(None, project)):
            from troth.dbt.profile import read_profile
            from troth.dbt.project import DbtProject

            return read_profile(DbtProject(folder)).adapters
    return project.dbt_adapters
