"""One table to profile: its name, its server, and its contract if it has one."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from troth.base.errors import TrothError
from troth.base.findings import did_you_mean
from troth.contract.model import Contract, Server, Table
from troth.contract.validity import validate
from troth.drafting.builder import stable_id
from troth.drafting.relations import table_name_for
from troth.engines.catalog import Place
from troth.project.contracts import misspelt_keys
from troth.project.discovery import contracts_below, find_contracts
from troth.project.servers import OBJECT_STORES, server_for_data
from troth.project.settings import FILE, Project
from troth.project.workspace import Workspace

DATA_SUFFIXES = (".xlsx", ".xlsm", ".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".gz")
CONTRACT_SUFFIXES = (".yaml", ".yml", ".odcs.json")


class Declared(NamedTuple):
    """A table, with the contract that declares it."""

    contract: Contract
    table: Table


@dataclass(frozen=True)
class Target:
    """A table to profile, and where it is."""

    name: str
    server: Server | None
    """None if it is wherever `troth test` would look for its contract's table."""
    declared: Declared | None
    place: Place | None = None
    """Its place among the tables of a whole database or folder."""
    draft: Path | None = None
    """The file in which to draft its contract."""


class Known:
    """The contracts that are there already, among which a table's own and its parents' are looked for."""

    def __init__(self, workspace: Workspace, folder: Path | None = None) -> None:
        self._contracts: list[Contract] = []
        self._unreadable: dict[Path, TrothError] = {}
        self._by_name: dict[str, list[Declared]] = {}
        below = contracts_below(folder) if folder and folder.is_dir() else []
        for path in {each.resolve(): each for each in (*below, *_contract_files(workspace.project))}.values():
            try:
                self._contracts.append(contract := workspace.library.load(path))
            except TrothError as error:
                self._unreadable[path] = error
                continue
            for table in contract.tables:
                for name in {_bare(table.name), _bare(table.physical_name)}:
                    self._by_name.setdefault(name, []).append(Declared(contract, table))

    def table(self, name: str, given: Server | None) -> Declared | None:
        """The one that declares a table. One that cannot be read is an error, as it may classify a column."""
        for path, error in self._unreadable.items():
            if not path.is_file() or _bare(name).encode() in path.read_bytes().lower():
                message = f"{path} may be this table's contract, and cannot be read. {error.message}"
                raise TrothError(message, "Run `troth lint` on it, or name another with --contract.")
        readers = self.readers(given.get("path") or given.get("location")) if given else []
        named = (each for each in self._by_name.get(_bare(name), ()) if _is_called(each, name))
        found = list(
            dict.fromkeys([*named, *(Declared(each, table) for each in readers for table in each.tables)])
        )
        if len(found) > 1:
            paths = ", ".join(dict.fromkeys(str(contract.path) for contract, _ in found))
            raise TrothError(f"Several contracts have `{name}`: {paths}.", "Choose one with --contract FILE.")
        return found[0] if found else None

    def readers(self, file: str | None) -> list[Contract]:
        """Those that have a server which reads this data file or folder."""
        return [contract for contract in self._contracts if file and _reads_file(contract, file)]

    def file_of(self, parent: Place) -> Path | None:
        """The one contract in which a reference by ids finds this relation."""
        files = [
            contract.path
            for contract, table in self._by_name.get(_bare(parent.name), ())
            if table.physical_name in (parent.name, str(parent))
            and (table.id or table.name) == stable_id(parent.name)
            and (
                not contract.servers
                or parent.schema in {each.written_schema or "" for each in contract.servers}
            )
        ]
        return files[0] if len(files) == 1 else None


def find_target(
    name: str, contract: Path | None, data: str | None, server: str | None, known: Known, workspace: Workspace
) -> Target:
    """The table that a name or a data file stands for."""
    is_file = not (data or server) and _is_data_path(name)
    if is_file:
        data, name = name, table_name_for(name)
    given = server_for_data(data) if data else None
    declared = (
        _table_in(workspace.library.load(contract), name, is_file) if contract else known.table(name, given)
    )
    if not declared:
        return Target(name, given or project_server(server, workspace.project), None)
    is_qualified = "." in name and not (given and given.holds_files) and not declared.table.is_called(name)
    return Target(name if is_qualified else declared.table.physical_name, given, declared)


def project_server(name: str | None, project: Project) -> Server:
    """The server of troth.toml on which to look for tables that have no contract."""
    wanted = name or project.server
    servers = [server for server in project.servers if wanted in (None, server.name)]
    if len(servers) == 1:
        return servers[0]
    if known := ", ".join(server.name for server in servers or project.servers):
        raise TrothError(f"Choose a server with --server NAME: {known}.")
    hint = f"Give --data FILE or --data postgresql://host/database, or add [servers.NAME] to {FILE}."
    raise TrothError("No contract has this table, so troth does not know where it is.", hint)


def require_readable(contract: Contract) -> None:
    """Refuse a contract with a part that is misspelt or unreadable, which may be a `classification`."""
    if faults := [*contract.faults, *misspelt_keys(validate(contract.node))]:
        first = faults[0]
        raise TrothError(f"{first.span.path}:{first.span.line}: {first.message}", first.hint)


def _is_data_path(text: str) -> bool:
    return (
        text.lower().startswith(OBJECT_STORES)
        or text.lower().endswith(DATA_SUFFIXES)
        or bool({*text} & {*"/*"})
    )


def _bare(name: str) -> str:
    return name.lower().replace('"', "").split(".")[-1]


def _contract_files(project: Project) -> Iterable[Path]:
    if not project.contracts:
        return find_contracts((), project, may_be_none=True)
    files = []
    for path in project.contracts:
        with suppress(TrothError):  # a project's first contract is yet to be drafted
            files += find_contracts([path], project)
    return files


def _table_in(contract: Contract, name: str, is_file: bool) -> Declared:
    every = [Declared(contract, table) for table in contract.tables]
    found = [each for each in every if _is_called(each, name)] or (every if is_file else [])
    names = [table.name for table in contract.tables]
    if len(found) == 1:
        return found[0]
    if found:
        hint = f"Choose one: troth profile {names[0]} --contract {contract.path}"
        raise TrothError(f"{contract.path} has several tables: {', '.join(names)}.", hint)
    raise TrothError(f"{contract.path} has no table `{name}`.", did_you_mean(name, names))


def _is_called(declared: Declared, name: str) -> bool:
    contract, table = declared
    own = {table.name.lower(), table.physical_name.lower(), table.physical_name.lower().split(".")[-1]}
    if name.lower() in own:
        return True
    *qualifiers, bare = name.lower().replace('"', "").split(".")
    schemas = {schema.lower() for each in contract.servers if (schema := each.written_schema)}
    schemas = set(table.physical_name.lower().split(".")[-2:-1]) or schemas
    # A schema that the contract leaves open, or takes from a variable, may be any.
    return bare in own and (
        not qualifiers or not schemas or any(s == qualifiers[-1] or "$" in s for s in schemas)
    )


def _reads_file(contract: Contract, file: str) -> bool:
    """Whether one of a contract's servers reads this data file."""
    if file.lower().startswith(OBJECT_STORES):
        key = file.partition("://")[2]
        stated = ((server.written("location") or "").partition("://")[2] for server in contract.servers)
        return any(fnmatch(key, each) or key.startswith(f"{each.rstrip('/')}/") for each in stated if each)
    paths = [(server.folder, path) for server in contract.servers if (path := server.written("path"))]
    wanted = Path(file).resolve()
    return any(
        fnmatch(str(wanted), str((base / path).resolve())) or wanted.is_relative_to((base / path).resolve())
        for folder, path in paths
        for base in (folder, Path())
    )
