"""The servers on which the gate tests a dbt project. Each must be the database that dbt builds in."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from troth.base.errors import TrothError
from troth.contract.model import Contract, Server
from troth.contract.server_types import server_keys, standard_type
from troth.dbt.targets.target import DbtTarget
from troth.project.contracts import Prepared
from troth.project.servers import choose_servers
from troth.project.settings import Project


@dataclass(frozen=True)
class TargetServers:
    """Chooses each contract's servers, and refuses those that are another database."""

    target: DbtTarget
    project: Project
    asked: str | None

    def require_one_database(self, jobs: Sequence[Prepared]) -> None:
        for contract in (job.compiled.contract for job in jobs if job.compiled):
            self.of(contract)

    def of(self, contract: Contract) -> list[Server]:
        """The servers to test a contract on: those asked for, or else the target's database."""
        database, project = self.target.database, self.project
        known = (*contract.servers, *project.servers)
        if known and (self.asked or project.server):
            try:
                chosen = choose_servers(contract, self.asked, project)
            except TrothError as error:
                raise TrothError(f"{contract.path.as_posix()}: {error.message}", error.hint) from None
        elif holding := next(filter(database.holds, known), None):
            chosen = [holding]
        else:
            files = (each for each in project.servers if self.target.is_plain_files(contract, each))
            chosen = [next(chain(contract.servers, files), None) or database.server()]
        return [self._on_the_target(contract, server) for server in chosen]

    def _on_the_target(self, contract: Contract, server: Server) -> Server:
        """The server itself, or the target's if that is the way to it. Raises `TrothError` for any other."""
        target, database = self.target, self.target.database
        if server.pinned or database.holds(server) or target.is_plain_files(contract, server):
            return server
        are_sources = all(node and node.source for node in target.nodes(contract))
        names_none = database.type != "duckdb" and not server.get(server_keys(database.type).database or "")
        if contract.is_retired or ((are_sources or names_none) and database.is_beside(server)):
            return database.server(server.name, server.known_schema)
        raise self._refusal(contract, server)

    def _refusal(self, contract: Contract, server: Server) -> TrothError:
        """The error for a server that is another database. It shows no variable, which may be a secret."""
        database = self.target.database
        message = (
            f"The server `{server.name}` of {contract.path.as_posix()} is another database than dbt's.\n"
            f"{database.label} builds in {database.address}, which that server does not show."
        )
        type, known = database.type, (*contract.servers, *self.project.servers)
        variables = {"postgres": "HOST, _PORT and _DATABASE", "duckdb": "DATABASE"}.get(type, "*")
        if fitting := next(filter(database.holds, known), None):
            return TrothError(message, f"Pass --server {fitting.name}, or another --target.")
        if standard_type(server.type) != type:
            return TrothError(message, f"Pass another --target, or give the contract a {type} server.")
        hint = f"Pass another --target, or move the server with DATACONTRACT_{type.upper()}_{variables}."
        return TrothError(message, hint)
