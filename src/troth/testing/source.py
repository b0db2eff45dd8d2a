"""Where the data is that `troth test` and `troth monitor` read: on a server, in what was given, or by dbt."""

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from troth.base.errors import TrothError
from troth.checks.results import DATA
from troth.contract.model import Contract, Server, Table
from troth.contract.server_types import standard_type
from troth.dbt.finding import find_dbt_project, require_dbt_project
from troth.engines.addresses import setting
from troth.engines.protocol import Settings
from troth.engines.registry import Connections
from troth.project.contracts import Prepared
from troth.project.servers import choose_servers, pinned_server, server_for_data
from troth.project.settings import Project
from troth.project.workspace import StrPath, Workspace
from troth.run.loop import Access
from troth.run.runner import Locator, Origin

if TYPE_CHECKING:  # what only a dbt project needs is imported only in one
    from troth.dbt.targets.target import DbtTarget


@dataclass(frozen=True)
class DataSource:
    """Where the user says that the data is. The fields are arguments of `troth.test`."""

    server: str | None = None
    data: object = None
    engine: str | None = None
    spark: object = None
    target: str | None = None
    profiles_dir: StrPath | None = None
    project_dir: StrPath | None = None

    def __post_init__(self) -> None:
        if self.server and isinstance(self.data, str | os.PathLike):
            raise TrothError("Give either --data or --server, not both.")
        others = {"--server": self.server, "--data": self.data, "Spark": self.engine or self.spark}
        if self.target and (other := next((k for k, v in others.items() if v is not None), None)):
            raise TrothError(f"--target says where the tables are, so it does not go with {other}.")

    @property
    def may_ask_dbt(self) -> bool:
        return self.data is None and not self.engine and self.spark is None

    def name(self, project: Project) -> str | None:
        """What the history records as the server that was asked for."""
        return DATA if self.data is not None else self.target or self.server or project.server


class Places:
    """Where the tables of some contracts are tested. It serves one round of runs."""

    def __init__(
        self, source: DataSource, workspace: Workspace, contracts: Sequence[Prepared], timeout: float
    ) -> None:
        self.source, self.project = source, workspace.project
        self._settings = Settings(workspace.library.environment, timeout)
        self._contracts = [each.compiled.contract for each in contracts if each.compiled]
        self._targets: dict[Contract, DbtTarget | None] = {}
        self._fault: TrothError | None = None

    def access(self) -> Access:
        """How each contract's servers are chosen, and how they are reached. It connects to nothing yet."""
        return replace(self._access(), origin_of=self._origin)

    def _access(self) -> Access:
        source, project, settings = self.source, self.project, self._settings
        if source.may_ask_dbt:
            return Access(self._servers, Connections(settings, route=self._route), self._locator)
        spark = None
        if source.engine or source.spark is not None:
            from troth.engines.spark import chosen

            spark = chosen(source.engine, source.spark)

        def declared(contract: Contract) -> list[Server]:
            """A Spark session needs no server: it has a catalog and views of its own."""
            is_bare = not (source.server or contract.servers or project.servers)
            return [pinned_server({})] if is_bare else choose_servers(contract, source.server, project)

        if source.data is None:
            return Access(declared, Connections(settings, spark))
        if isinstance(source.data, str | os.PathLike):
            server = server_for_data(os.fspath(source.data))
            return Access(
                lambda contract: [replace(server, stands_for=(*contract.servers, *project.servers))],
                Connections(settings, spark),
            )

        from troth.engines.given import given

        address = given(source.data, spark)

        def fitting(contract: Contract) -> list[Server]:
            """The server to go with a live connection, which only says which schema to look in."""
            if source.server:
                return choose_servers(contract, source.server, project)
            alike = [server for server in contract.servers if server.written_type in address.server_types]
            return alike if len(alike) == 1 else [pinned_server({})]

        return Access(fitting, Connections(settings, address))

    def require_valid(self) -> None:
        """Raise `TrothError` if the data, dbt project or target that the user named makes no sense."""
        source = self.source
        if isinstance(source.data, str):
            server_for_data(source.data)
        if source.target or source.profiles_dir or source.project_dir:
            require_dbt_project(source.project_dir, self.project)
        if source.target and self._target:
            self._target.database  # noqa: B018 - it raises if troth cannot test there

    def target_of(self, contract: Contract) -> "DbtTarget | None":
        """The dbt target that says where a contract's tables are, if one does. Raises `TrothError`."""
        if contract not in self._targets:
            self._targets[contract] = self._target if self._follows_dbt(contract) else None
        return self._targets[contract]

    def _follows_dbt(self, contract: Contract) -> bool:
        source, known = self.source, (*contract.servers, *self.project.servers)
        if not source.may_ask_dbt:
            return False
        if source.target and (target := self._target):
            own = contract.servers
            return not (own and all(target.is_plain_files(contract, server) for server in own))
        if not known:
            return True
        with suppress(TrothError):  # then the server is tested as it is
            return self._is_left_to_dbt(choose_servers(contract, source.server, self.project), contract)
        return False

    def _is_left_to_dbt(self, servers: Sequence[Server], contract: Contract) -> bool:
        """Whether troth.toml names only a database, in which the target of its name has the tables."""
        server = servers[0]
        if server not in self.project.servers or server.name != self._target_name or server.holds_files:
            return False
        if setting(standard_type(server.type), server.schema_key, server, self._settings):
            return False
        target = self._target if shutil.which("dbt") else None
        return bool(target and target.database.holds(server) and all(target.nodes(contract)))

    @property
    def _target_name(self) -> str | None:
        """A server's name is a target's too, so that `--server prod` never tests the default target."""
        name, servers = self.source.name(self.project), self.project.servers
        return (None if name == "all" else name) or (servers[0].name if len(servers) == 1 else None)

    @cached_property
    def _target(self) -> "DbtTarget | None":
        find = require_dbt_project if self.source.target else find_dbt_project
        if not (folder := find(self.source.project_dir, self.project)):
            return None
        from troth.dbt.layout import Layout
        from troth.dbt.project import DbtProject
        from troth.dbt.targets.target import DbtTarget

        profiles = Path(self.source.profiles_dir) if self.source.profiles_dir else None
        return DbtTarget(Layout(DbtProject(folder)), self._target_name, profiles, self._settings)

    def _servers(self, contract: Contract) -> list[Server]:
        if not (target := self.target_of(contract)):
            return choose_servers(contract, self.source.server, self.project)
        self._require_parsed(target)
        # The contract's own schema is what its rules mean by their bare names.
        alike = [each for each in contract.servers if standard_type(each.type) == target.database.type]
        like = next(filter(target.database.holds, alike), alike[0] if alike else None)
        return [target.database.server(schema=like.known_schema if like else None)]

    def _require_parsed(self, target: "DbtTarget") -> None:
        """Raise what keeps the target from being tested. dbt is not started again for each contract."""
        try:
            if not self._fault:
                target.database, target.manifest  # noqa: B018 - either may start dbt
        except TrothError as error:
            why = "" if self.source.target else "With no server, a contract is tested on dbt's target. "
            self._fault = TrothError(why + error.message, error.hint)
        if self._fault:
            raise self._fault

    def _origin(self, table: Table, contract: Contract) -> Origin:
        origin = Origin()
        with suppress(TrothError):  # there is no one dbt project to ask
            origin = self._target.origin_of(table, contract) if self._target else origin
        is_in_memory = not isinstance(self.source.data, str | os.PathLike | None)
        return replace(origin, is_rebuilt=True) if is_in_memory else origin

    def _locator(self, contract: Contract) -> Locator | None:
        return target.locator if (target := self.target_of(contract)) else None

    def _route(self, server: Server) -> tuple[Server, Settings]:
        """Once any contract follows the target, all that are on its database share the way there."""
        return self.followed.route(server) if self.followed else (server, self._settings)

    @cached_property
    def followed(self) -> "DbtTarget | None":
        """The target, if any contract is tested on it."""
        with suppress(TrothError):  # the runs that need it report it
            if target := next(filter(None, map(self.target_of, self._contracts)), None):
                self._require_parsed(target)
                return target
        return None
