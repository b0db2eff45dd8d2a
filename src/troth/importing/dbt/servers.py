"""The server of an imported contract, from dbt's profile. It has no user or password."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from troth.base.errors import TrothError
from troth.contract.server_types import DATABASE_KEYS, ENGINES
from troth.dbt.jinja import rendered, with_env_vars
from troth.dbt.layout import Entry
from troth.dbt.profile import Target, read_profile
from troth.dbt.targets.external import file_readers
from troth.drafting.builder import custom_properties
from troth.importing.dbt.project import Artifacts, Relation


def servers_of(
    project: Artifacts, relations: Mapping[str, Relation], folder: Path
) -> dict[str, Entry | None]:
    """Each relation's server. One that reads files gets none, which would not say where their paths start."""
    target, on_files = _read_target(project), file_readers(project.manifest)
    return {
        id: _server(project, target, each, folder) if target and id not in on_files else None
        for id, each in relations.items()
    }


def _read_target(project: Artifacts) -> Target | None:
    """The target that dbt would choose, if it is of the manifest's adapter, else the only one that is."""
    if not project.layout:
        return None
    try:
        profile = read_profile(project.layout.project)
    except TrothError:
        return None
    fitting = [target for target in profile.targets.values() if target.adapter == project.adapter]
    chosen = [target for target in fitting if target.name == profile.default] or fitting
    return chosen[0] if len(chosen) == 1 else None


def _server(project: Artifacts, target: Target, relation: Relation, folder: Path) -> Entry | None:
    """A relation's server, or None if the profile does not tell. A relative path starts at `folder`."""
    settings, database, schema = dict(target.written), relation.resource.database, relation.resource.schema
    head: Entry = {"server": target.name, "type": project.adapter}
    if project.adapter == "duckdb" and project.layout:
        file = _duckdb_file(settings, database)
        if file and not Path(file).is_absolute():
            absolute = (project.layout.project.folder / file).resolve()
            file = Path(os.path.relpath(absolute, folder.resolve())).as_posix()
        return head | {"database": file, "schema": schema} if file else None
    if not (keys := DATABASE_KEYS.get(project.adapter)):
        return None
    if keys.address:
        if not (address := _with_variables(settings.get(keys.address))):
            return None
        head[keys.address] = address
    port = target.get("port") or ""
    place: Entry = {"port": int(port) if port.isdigit() else keys.port} if keys.port else {}
    if keys.database:
        place[keys.database] = database or None
    return head | place | {keys.schema: schema} | _beyond_the_standard(project.adapter, settings)


def _beyond_the_standard(adapter: str, settings: Entry) -> Entry:
    """The custom property for a connection setting that the standard has no key for."""
    if not (setting := ENGINES[adapter].dbt_setting):
        return {}
    theirs, ours, usual = setting
    value = _with_variables(settings.get(theirs))
    return custom_properties({ours: value}) if value != usual else {}


def _duckdb_file(settings: Entry, database: object) -> str | None:
    """The DuckDB file that holds a database. None for a URL or a hosted one, which may hold a token."""
    path = rendered(settings.get("path"))
    for attached in (each for each in settings.get("attach") or [] if isinstance(each, dict)):
        other = rendered(attached.get("path"))
        if other and database == (attached.get("alias") or Path(other).stem):
            path = other
    return None if not path or re.search(r"^\w{2,}:|^:|[?=]", path) else Path(path).expanduser().as_posix()


def _with_variables(value: object) -> str | None:
    """A profile's setting, with each `env_var()` as a contract's variable."""

    def variable(name: str, default: str | None) -> str:
        return f"${{{name}:-{default}}}" if default else f"${{{name}}}"

    return with_env_vars(str(value or ""), variable)
