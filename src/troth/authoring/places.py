"""Finding a relation that has no contract yet, and saying where it is in the contract that it gets."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from troth.authoring.from_catalog import Data
from troth.contract.model import Server, Table
from troth.contract.nodes import Map, Scalar
from troth.engines.overrides import setting
from troth.engines.protocol import Engine, Settings, Source
from troth.findings import Span
from troth.project.settings import Project

_NOWHERE = Span("")


def source(name: str, server: Server) -> Source:
    """A table of which nothing is declared."""
    return Source(Table(name, name, name, (), Map({}, _NOWHERE, {})), server)


def with_settings(server: Server, settings: Mapping[str, str]) -> Server:
    entries = {key: Scalar(value, value, _NOWHERE, value) for key, value in settings.items()}
    return replace(server, node=replace(server.node, entries=server.node.entries | entries))


def database_data(server: Server, engine: Engine, settings: Settings) -> Data:
    """Where a database is, and nothing of who connects to it. Call it within a snapshot."""
    if server.type == "duckdb":
        return {"type": "duckdb", "database": server.get("database")}

    def value(key: str) -> str | None:
        return setting("postgres", key, server, settings) or settings.environment.get(f"PG{key.upper()}")

    ((database,),) = engine.fetch("SELECT current_database()::text")
    port = value("port") or "5432"
    return {
        "type": "postgres",
        "host": value("host") or "localhost",
        "port": int(port) if port.isdigit() else port,
        "database": database,
    }


def server_data(place: Data, name: str | None, schema: str, contract: Path) -> Data:
    """An entry of `servers`. A relative path starts at the contract, wherever troth is then run."""
    data = {"server": name or place["type"], **place, "schema": schema or None}
    if key := {"duckdb": "database", "local": "path"}.get(place["type"]):
        data[key] = data[key] if Path(data[key]).is_absolute() else relative(Path(data[key]), contract)
    return data


def relative(path: Path, contract: Path) -> str:
    return Path(os.path.relpath(path.expanduser().resolve(), contract.resolve().parent)).as_posix()


def default_server_name(project: Project) -> str | None:
    """The name under which `troth test` will look for a new contract's server."""
    defined = {"all", *(server.name for server in project.servers)}
    return None if project.server in defined else project.server
