"""One target of a dbt project: its database, its manifest, and how troth connects to it."""

from collections import Counter
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from troth.base.errors import Mistake, TrothError
from troth.contract.model import Contract, Server, Table
from troth.contract.variables import conceal
from troth.dbt.build import Build
from troth.dbt.command import Dbt, open_dbt
from troth.dbt.jinja import rendered
from troth.dbt.layout import Layout, Node
from troth.dbt.manifest import Manifest
from troth.dbt.profile import Profile, Target, read_profile
from troth.dbt.project import mapping
from troth.dbt.sync.resolve import Model, Resolver
from troth.dbt.targets.database import TargetDatabase
from troth.dbt.targets.external import external_sql, is_external
from troth.dbt.targets.locator import NodeFinder, TargetLocator
from troth.dbt.targets.login import has_own_login, secrets_of, with_login
from troth.engines.protocol import Settings, Surroundings
from troth.run.runner import Origin


@dataclass
class DbtTarget:
    """A target of a dbt project. Nothing is read, and dbt is not started, until it is needed."""

    layout: Layout
    asked: str | None
    """Its name, or None for dbt's default."""
    profiles_dir: Path | None
    settings: Settings
    build: Build | None = None
    """The build that troth has just made on it, whose manifest then says where the tables are."""
    state: Manifest | None = None
    """The manifest to which that build deferred the rest."""

    @cached_property
    def profile(self) -> Profile:
        return read_profile(self.layout.project, self.profiles_dir, self.settings.environment)

    @cached_property
    def output(self) -> Target:
        """Its entry in the profile."""
        return self.profile.target(self.asked)

    @cached_property
    def database(self) -> TargetDatabase:
        if not (place := self.output.place):
            with self.open() as dbt:
                place = dbt.connection()
        folder = self.layout.project.folder
        database = TargetDatabase(self.output.name, place, folder, self.settings, self._attached())
        if database.name:
            return database
        # The adapter has a default, such as the project of a sign-in to Google, and the manifest shows it.
        nodes = (node for node in self.manifest.nodes.values() if not node.config.get("database"))
        names = Counter(node.database for node in nodes if node.is_buildable)
        return replace(database, profile={**place, "database": max(names, key=names.__getitem__, default="")})

    @property
    def manifest(self) -> Manifest:
        """The target's own. The one in the project may be of another target, or of other variables."""
        return self.build.manifest if self.build else self._parsed

    @cached_property
    def resolver(self) -> Resolver:
        return Resolver(self.layout, by_physical_name=False)

    def origin_of(self, table: Table, contract: Contract) -> Origin:
        with suppress(Mistake):  # which sync reports
            node = self.resolver.existing(table, contract)
            if node and node.kind in ("model", "seed"):
                return Origin(is_rebuilt=Model.of(node, self.resolver).materialized != "incremental")
        return Origin(self.resolver.loaded_at(table, contract))

    @property
    def finder(self) -> NodeFinder:
        return NodeFinder(self.manifest, self.resolver, self.profile.schemas)

    @property
    def locator(self) -> TargetLocator:
        return TargetLocator(self.finder, self.database, self.build, self.state)

    def open(self) -> AbstractContextManager[Dbt]:
        folder = self.layout.project.folder
        return open_dbt(folder, self.output.name, self.profile.folder, self.settings.environment)

    def nodes(self, contract: Contract) -> list[Node | None]:
        """The node of each of a contract's tables, by the project's files alone."""
        nodes: list[Node | None] = [None] * len(contract.tables)
        for at, table in enumerate(contract.tables):
            with suppress(TrothError):  # the run reports it
                nodes[at] = self.resolver.existing(table, contract)
        return nodes

    def is_plain_files(self, contract: Contract, server: Server) -> bool:
        """Whether a server holds files that dbt does not write, which are tested as they are."""
        return server.holds_files and not any(
            node and node.kind in ("model", "snapshot") for node in self.nodes(contract)
        )

    def route(self, server: Server, manifest: Manifest | None = None) -> tuple[Server, Settings]:
        """Where to connect for a server, and with what. The profile's secrets go to its own host alone."""
        database, environment = self.database, self.settings.environment
        if not database.holds(server):
            return server, self.settings
        if database.type == "duckdb":
            surroundings = self._surroundings(manifest or self.manifest)
            return server, replace(self.settings, surroundings=surroundings)
        if has_own_login(database.type, database.profile.get("user"), environment):
            return server, self.settings
        lent = with_login(environment, database.type, self.output, database.folder)
        return database.server(), replace(self.settings, environment=lent)

    @cached_property
    def _parsed(self) -> Manifest:
        try:
            with self.open() as dbt:
                return dbt.parse()
        except TrothError as error:  # dbt quotes a setting that it finds fault with
            raise TrothError(conceal(error.message, secrets_of(self.output)), error.hint) from None

    def _surroundings(self, manifest: Manifest) -> Surroundings:
        queries = []
        for source in filter(is_external, manifest.nodes.values()):
            with suppress(TrothError):  # its own run reports it
                queries.append(external_sql(source))
        return Surroundings(self.layout.project.folder.resolve(), tuple(queries), self.database.attached)

    def _attached(self) -> dict[str, Path]:
        listed, found = self.output.written.get("attach"), {}
        for entry in map(mapping, listed if isinstance(listed, list) else ()):
            path, alias = (rendered(entry.get(key), self.output.environment) for key in ("path", "alias"))
            if path and str(entry.get("type") or "duckdb").lower() == "duckdb":
                file = (self.layout.project.folder / Path(path).expanduser()).resolve()
                if file.is_file():
                    found[(alias or Path(path).stem).casefold()] = file
        return found
