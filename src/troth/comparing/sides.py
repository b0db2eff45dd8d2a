"""Finding the two versions of a contract's tables, and the one engine that reaches both."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from troth.base.errors import TrothError
from troth.checks.results import DATA
from troth.contract.model import Contract, Server, Table
from troth.dbt.finding import find_dbt_project
from troth.engines.protocol import Address, Engine, Located, Placed, Settings, Source
from troth.project.workspace import Workspace
from troth.run.loop import Access
from troth.sql.relation import Absent, Relation
from troth.testing.source import DataSource

_APART = "Compare two schemas of one database, or export one side to files and compare those."


def old_source(against: str, new: DataSource, contracts: list[Contract], workspace: Workspace) -> DataSource:
    """What `--against` means: a server of that name, else a dbt target, else what `--data` takes."""
    servers = (*workspace.project.servers, *(server for each in contracts for server in each.servers))
    is_server = any(server.name == against for server in servers)
    if (new.target or not is_server) and against in _targets(new, workspace):
        return DataSource(target=against, profiles_dir=new.profiles_dir, project_dir=new.project_dir)
    server, data = (against, None) if is_server else (None, against)
    if data and data.isidentifier() and not Path(data).exists():
        names = ", ".join(dict.fromkeys((*(each.name for each in servers), *_targets(new, workspace))))
        hint = (
            f"The servers and targets are {names}." if names else "Name a file, a folder or a database's URL."
        )
        raise TrothError(f"--against knows no server, dbt target or file `{against}`.", hint)
    return DataSource(server, data, new.engine, new.spark, None, new.profiles_dir, new.project_dir)


def _targets(source: DataSource, workspace: Workspace) -> list[str]:
    with suppress(TrothError):  # then it is no target that is meant
        if folder := find_dbt_project(source.project_dir, workspace.project):
            from troth.dbt.profile import read_profile
            from troth.dbt.project import DbtProject

            profiles = Path(source.profiles_dir) if source.profiles_dir else None
            return list(read_profile(DbtProject(folder), profiles, workspace.library.environment).targets)
    return []


@dataclass(frozen=True)
class Side:
    """One version of a contract's tables: its server, and where to look for each table there."""

    access: Access
    server: Server
    places: Mapping[Table, Source | Absent | TrothError]

    @classmethod
    def of(cls, contract: Contract, tables: Sequence[Table], access: Access) -> "Side":
        server, *others = access.servers_of(contract)
        if others:
            raise TrothError("Each side of a comparison is one server.", "Name one with --server.")
        locator = None if server.holds_files else access.locator_of(contract)
        sources = (Source(table, server) for table in tables)
        return cls(access, server, {s.table: locator.locate(s, contract) if locator else s for s in sources})

    @property
    def sources(self) -> list[Source]:
        return [each for each in self.places.values() if isinstance(each, Source)]

    @property
    def address(self) -> Address:
        return self.access.connections.address(self.server)

    def found(self, table: Table, located: Mapping[Source, Located]) -> Located:
        return located[place] if isinstance(place := self.places[table], Source) else place

    def where(self, found: Located) -> str:
        """The place of a table, for a report."""
        stated = next(filter(None, map(self.server.written, ("path", "location", "database"))), None)
        label = stated if self.server.name == DATA and stated else self.server.name
        return (
            f"{found.schema}.{found.name} on {label}"
            if isinstance(found, Relation) and found.schema
            else label
        )


def engine_for(old: Side, new: Side, is_spark: bool) -> Engine:
    """The engine that reaches both. Raises `TrothError` if there is none."""
    ours, theirs = new.address, old.address
    is_one_place = isinstance(ours, Placed) and isinstance(theirs, Placed) and ours.place == theirs.place
    if is_spark or is_one_place or ours == theirs:
        return new.access.connections.engine(new.server)
    from troth.engines.duckdb import DatabaseFile
    from troth.engines.files import Files
    from troth.engines.files.with_databases import FilesAndDatabases

    databases: dict[Source, tuple[DatabaseFile, Settings]] = {}
    for side in (old, new):
        if isinstance(address := side.address, DatabaseFile):
            databases |= dict.fromkeys(
                side.sources, (address, side.access.connections.settings_for(side.server))
            )
        elif not isinstance(address, Files):
            raise TrothError(
                "The two versions are in different databases, and one query cannot reach both.", _APART
            )
    return FilesAndDatabases(new.access.connections.settings, databases)
