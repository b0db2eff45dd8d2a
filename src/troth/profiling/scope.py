"""What `troth profile` was asked to measure: one table, some contracts, a database, or a folder of files."""

import glob
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from troth.base.errors import TrothError
from troth.contract.model import Server
from troth.contract.server_types import server_keys
from troth.drafting.relations import database_data, undeclared_source, with_settings
from troth.drafting.schemas import chosen_entries, contract_paths
from troth.engines.catalog import Place, read_schemas
from troth.engines.protocol import Settings
from troth.engines.registry import Connections
from troth.profiling.target import (
    CONTRACT_SUFFIXES,
    DATA_SUFFIXES,
    Declared,
    Known,
    Target,
    find_target,
    project_server,
)
from troth.project.discovery import contracts_below, find_contracts, is_contract, walk
from troth.project.servers import DUCKDB_SUFFIXES, OBJECT_STORES, pinned_server, server_for_data
from troth.project.workspace import Workspace

_PART = re.compile(r"[^=]+=.*|(part|data)[-_.]?\d.*")
"""The name of something that lies in one table's folder."""


@dataclass(frozen=True)
class Request:
    """The arguments of `troth profile` that say what to measure."""

    table: str | None = None
    data: str | None = None
    server: str | None = None
    contract: Path | None = None
    schemas: Sequence[str] = ()
    output: Path | None = None

    def __post_init__(self) -> None:
        if self.data and self.server:
            raise TrothError("Give either --data or --server, not both.")
        if self.server == "all":
            raise TrothError("A profile is of one server.", "Name it with --server NAME.")
        if self.table is not None and not self.table.strip():
            raise TrothError("Name a table, a data file or a contract.")

    @property
    def draft_file(self) -> Path | None:
        return self.output if self.output and self.output.suffix.lower() in (".yaml", ".yml") else None

    @property
    def folder(self) -> Path | None:
        """The folder that gets a draft for each table."""
        return None if self.draft_file else self.output


@dataclass(frozen=True)
class Scope:
    targets: list[Target]
    known: Known
    left_out: dict[str, str] = field(default_factory=dict)
    """The relations that the catalog says cannot be read, each with the reason."""
    is_whole: bool = True
    """Whether it was asked for as many tables, however many it has."""


def find_scope(request: Request, workspace: Workspace, settings: Settings) -> Scope:
    known, table = Known(workspace, request.folder), request.table
    if table and not (request.data or request.server) and _is_whole(table, request, known):
        request = replace(request, table=None, data=table)
    scope = _found(request, known, workspace, settings)
    if request.draft_file and (scope.is_whole or len(scope.targets) > 1):
        hint = "Give --output a folder, or name one table."
        raise TrothError(
            f"{request.draft_file} is one file, and each table gets a contract of its own.", hint
        )
    if request.folder and not scope.is_whole:
        hint = "End its name in .odcs.yaml or in .json."
        raise TrothError(f"Cannot tell a format from {request.folder}.", hint)
    return scope


def _tables_in(folder: Path) -> Iterator[Path]:
    """The tables of a folder: each data file, and each folder that has some."""
    for path in sorted(folder.iterdir()):
        files = walk(path) if path.is_dir() else [path]
        if not path.name.startswith((".", "_", "~$")) and any(map(_is_data, files)):
            yield path


def _is_data(file: Path) -> bool:
    return file.name.lower().endswith(DATA_SUFFIXES) and not is_contract(file)


def _is_whole(text: str, request: Request, known: Known) -> bool:
    """Whether a path or a URL stands for a database, or for a folder of several tables."""
    if text.lower().startswith(OBJECT_STORES):
        return False
    if "://" in text or (text.lower().endswith(DUCKDB_SUFFIXES) and Path(text).is_file()):
        return True
    if request.draft_file or request.contract or not (folder := Path(text)).is_dir():
        return False
    if known.readers(text) or (not request.folder and contracts_below(folder)):
        return False
    names = [path.name for path in _tables_in(folder)]
    return not (folder / "_delta_log").is_dir() and not all(map(_PART.fullmatch, names))


def _found(request: Request, known: Known, workspace: Workspace, settings: Settings) -> Scope:
    table, contract, data = request.table, request.contract, request.data
    given = server_for_data(data) if data else None
    if request.schemas and (table or contract or (given and given.holds_files)):
        raise TrothError("--schema is for a whole database.", "For one table, write SCHEMA.TABLE.")
    if table and not contract and (table.lower().endswith(CONTRACT_SUFFIXES) or _holds_contracts(table)):
        contract, table = Path(table), None
    if table:
        target = find_target(table, contract, data, request.server, known, workspace)
        return Scope([replace(target, draft=request.draft_file)], known, is_whole=False)
    if contract or not (data or request.schemas or request.folder):
        return _of_contracts(contract, given, request, known, workspace)
    if data and given and given.holds_files:
        if not _is_whole(data, request, known):
            return _found(replace(request, table=data, data=None), known, workspace, settings)
        return _of_folder(Path(data), request.folder, known)
    return _of_database(given or project_server(request.server, workspace.project), request, known, settings)


def _holds_contracts(text: str) -> bool:
    return Path(text).is_dir() and bool(contracts_below(Path(text)))


def _of_contracts(
    path: Path | None, given: Server | None, request: Request, known: Known, workspace: Workspace
) -> Scope:
    contracts = map(workspace.library.load, find_contracts([path] if path else [], workspace.project))
    is_named = bool(path and not path.is_dir())
    targets = [
        Target(table.physical_name, given, Declared(contract, table), draft=request.draft_file)
        for contract in contracts
        if is_named or not contract.is_retired
        for table in contract.tables
    ]
    if not targets:
        raise TrothError(f"{path or 'The project'} has no table.")
    return Scope(targets, known, is_whole=not is_named or len(targets) > 1)


def _of_folder(folder: Path, output: Path | None, known: Known) -> Scope:
    paths = list(_tables_in(folder))
    stems = Counter(path.name.split(".")[0].lower() for path in paths)
    targets = []
    for path in paths:
        stem = path.name.split(".")[0]
        name = stem if stems[stem.lower()] == 1 else path.name.replace(".", "_")
        server = pinned_server({"type": "local", "path": glob.escape(str(path))})
        targets.append(Target(name, server, None, Place("", name)))
    return Scope(_with_contracts(targets, [Place("", each.name) for each in targets], output, known), known)


def _of_database(server: Server, request: Request, known: Known, settings: Settings) -> Scope:
    key, schemas = server_keys(server.type).schema, request.schemas or list(filter(None, [server.schema]))
    if server.holds_files:
        raise TrothError(f"The server {server.name} holds files.", "Name their folder: troth profile FOLDER")
    if not schemas and server.type not in ("duckdb", "postgres", "postgresql"):
        raise TrothError(f"troth lists the tables of {server.type} by {key}.", "Name one with --schema.")
    first = with_settings(server, {key: schemas[0]}) if schemas else server  # some engines connect to it
    with Connections(settings) as connections:
        engine = connections.engine(first)
        with engine.snapshot([undeclared_source("_", first)]):
            catalog = read_schemas(engine, schemas, database_data(first, engine, settings).get("catalog"))
    entries = chosen_entries(catalog.values(), schemas)
    targets = (
        Target(place.name, with_settings(server, {key: place.schema}), None, place)
        if server.pinned
        else Target(str(place), server, None, place)  # a variable may override the schema of troth.toml
        for place in (entry.place for entry in entries if not entry.obstacle)
    )
    left_out = {str(entry.place): entry.obstacle for entry in entries if entry.obstacle}
    return Scope(_with_contracts(targets, list(catalog), request.folder, known), known, left_out)


def _with_contracts(
    targets: Iterable[Target], places: Sequence[Place], output: Path | None, known: Known
) -> list[Target]:
    """Each target with the contract that it has, or else with a file for its draft."""
    paths = contract_paths(places, output) if output else {}

    def completed(target: Target) -> Target:
        assert target.place
        declared = known.table(str(target.place), target.server)
        return replace(target, declared=declared, draft=None if declared else paths.get(target.place))

    return list(map(completed, targets))
