"""Choosing the server that a contract is tested on."""

import os
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

from troth.base.errors import TrothError
from troth.base.findings import Span, did_you_mean
from troth.checks.results import DATA
from troth.contract.model import Contract, Server
from troth.contract.nodes import Map, Scalar
from troth.contract.server_types import PATH_KEYS, server_keys, standard_type
from troth.contract.variables import substitute
from troth.project.settings import FILE, Project

DUCKDB_SUFFIXES = (".duckdb", ".ddb", ".db")
OBJECT_STORES = ("s3://", "s3a://", "gs://", "gcs://")
_OF_FILES = ("path", "location", "endpointUrl")
_LIBPQ = {"host": "PGHOST", "port": "PGPORT", "database": "PGDATABASE"}


def choose_servers(contract: Contract, name: str | None, project: Project) -> list[Server]:
    """The servers that `--server` selects. The contract's own come first. Among several, none is guessed."""
    known = {server.name: server for server in (*project.servers, *contract.servers)}
    candidates = contract.servers or project.servers
    if not candidates:
        hint = f"Give --data FILE or --data postgresql://host/database, or add [servers.NAME] to {FILE}."
        raise TrothError("The contract names no server.", hint)
    name = name or project.server
    if name == "all":
        return [*contract.servers, *(server for server in project.servers if known[server.name] is server)]
    if name is None and len(candidates) == 1:
        return list(candidates)
    listed = ", ".join(dict.fromkeys(server.name for server in (*contract.servers, *project.servers)))
    if name is None:
        hint = "Choose one with --server NAME, or use --server all."
        raise TrothError(f"There are several servers: {listed}.", hint)
    if name not in known:
        raise TrothError(f"There is no server `{name}`, only {listed}.", did_you_mean(name, known))
    return [known[name]]


def place_of(server: Server, environment: Mapping[str, str]) -> dict[str, str | None]:
    """Where a server leads, once the environment has had its say. None stands for an unset variable."""

    def value(key: str) -> str | None:
        if not isinstance(node := server.node.get(key) or server.custom_properties.get(key), Scalar):
            return ""
        text, _, unset = substitute(node.written, key, environment)
        return None if unset else text

    type, keys = standard_type((value("type") or "").lower()), server_keys(server.written_type)
    place: dict[str, str | None] = {"type": type}
    for key in _OF_FILES if server.holds_files else (*keys.place, keys.schema):
        override = None if server.holds_files else environment.get(f"DATACONTRACT_{type}_{key}".upper())
        usual = environment.get(_LIBPQ.get(key, ""), "") if type == "postgres" else ""
        text = place[key] = override or (usual if value(key) == "" else value(key))
        if text and key == PATH_KEYS.get(type):
            place[key] = os.path.normpath((Path() if override else server.folder).absolute() / text)
    return place


def server_for_data(data: str) -> Server:
    """The server for what `--data` names: files, a DuckDB database, or a database's URL."""
    if "://" not in data:
        if data.lower().endswith(DUCKDB_SUFFIXES):
            return pinned_server({"type": "duckdb", "database": data})
        return pinned_server({"type": "local", "path": data})
    if data.lower().startswith(OBJECT_STORES):  # a key may hold ?, # and %
        return pinned_server({"type": "s3", "location": data})
    try:
        url = urlsplit(data)
        port, query = url.port, dict(parse_qsl(url.query))
    except ValueError:
        hint = "Write it as postgresql://host:5432/database?schema=name."
        raise TrothError("--data is not a valid URL.", hint) from None
    if url.password or "password" in query:
        hint = f"Put it in DATACONTRACT_{standard_type(url.scheme).upper()}_PASSWORD, or in .env."
        raise TrothError(
            "--data holds a password, which the shell's history and other users could read.", hint
        )
    if unknown := query.keys() - {"schema"}:
        hint = "Only `schema` is. Give the driver's options through its variables, such as PGSSLMODE."
        raise TrothError(f"`{min(unknown)}` is not an option of --data.", hint)
    host, database = server_keys(url.scheme).levels[:2]
    parts = {host: url.hostname, "port": port, database: url.path.lstrip("/"), "username": url.username}
    given = {key: unquote(str(part)) for key, part in parts.items() if part}
    return pinned_server({"type": url.scheme, **given, **query})


def pinned_server(settings: Mapping[str, str]) -> Server:
    """A server that is given for this very run, so that no variable moves it elsewhere."""
    span = Span("--data")
    node = Map({key: Scalar(value, value, span, value) for key, value in settings.items()}, span, {})
    server = Server(DATA, node, Path(), pinned=True)
    server.add_to_inputs()
    return server
