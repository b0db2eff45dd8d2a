"""The contract that a profile drafts for a table. It holds only what the catalog establishes."""

import re
from dataclasses import replace
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.text import one_line
from troth.contract.model import Server
from troth.drafting.builder import Data, contract_yaml
from troth.drafting.relations import (
    FileOf,
    database_data,
    default_server_name,
    server_data,
    table_data,
    undeclared_source,
)
from troth.engines.protocol import Engine, Settings
from troth.profiling.survey import Survey
from troth.profiling.target import Declared, Target
from troth.project.settings import Project

# A number, a date or a time; an email address; a UUID.
_LIKE_A_VALUE = re.compile(r"[-+]?\d[\d.,:/TZ +-]*|\S+@\S+\.\w+|[\da-fA-F]{8}(-[\da-fA-F]{4,12}){4}")


def draft_text(
    found: Survey, target: Target, where: Data | None, path: Path, file_of: FileOf, project: Project
) -> str:
    """`where` is its server, unless troth.toml has that."""
    place, table = found.profile.place, table_data(found.entry, found.relation, file_of)
    if where:
        servers = [server_data(where, default_server_name(project), place.schema, path)]
    else:  # that server may name another schema
        servers, table = [], {"name": place.name, "physicalName": None, **table}
        table["physicalName"] = target.name if target.name.casefold() != place.name.casefold() else None
    id = str(place) if servers else target.name
    return contract_yaml({"id": id, "servers": servers, "schema": [table]}, has_data=True)


def place_data(name: str, server: Server, engine: Engine, settings: Settings) -> Data:
    """Where a table is, in the keys of a contract's server."""
    source = undeclared_source(name, server)
    if not server.holds_files:
        with engine.snapshot([replace(source, shape_only=True)]):
            return database_data(server, engine, settings)
    if server.type != "local":
        return {"type": "s3", **{key: server.get(key) for key in ("location", "endpointUrl", "format")}}
    from troth.engines.files.discovery import Dataset, find

    dataset = find(source)
    return {
        "type": "local",
        "path": server.get("path"),
        "format": dataset.format.value[0] if isinstance(dataset, Dataset) else None,
    }


def refuse_values_as_names(found: Survey, declared: Declared | None) -> None:
    """Refuse column names that look like values: a file with no header has its first row for names."""
    columns = declared.table.columns if declared else ()
    known = {found.relation.find(str(column.field)) for column in columns}
    for column in found.profile.columns:
        if column.type.loose and column.name not in known and _LIKE_A_VALUE.fullmatch(column.name):
            message = f"The column name `{one_line(column.name)}` looks like a cell's value."
            hint = "If the file has no header, add one. If that is the name, pass --values to write it."
            raise TrothError(message, hint)
