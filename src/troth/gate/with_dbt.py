"""The stages that touch data: dbt's build, and the contracts on what it built."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.findings import Finding, Span
from troth.base.text import plural
from troth.checks.model import Gap
from troth.checks.results import Run
from troth.contract.model import Contract, Server
from troth.contract.server_types import server_keys, standard_type
from troth.dbt.build import BAD, Build, last_build
from troth.dbt.project import DbtProject
from troth.dbt.staleness import Staleness
from troth.dbt.sync.scope import DbtScope
from troth.dbt.targets.locator import NodeFinder, TargetLocator
from troth.dbt.targets.target import DbtTarget
from troth.engines.registry import Connections
from troth.gate import changed
from troth.gate.stages import UNCHANGED, Stage, tested
from troth.project.contracts import Prepared
from troth.project.servers import choose_servers
from troth.project.workspace import Workspace
from troth.report import findings
from troth.run.loop import Access, run_contracts
from troth.run.options import Options
from troth.testing.dbt_test import with_build_verdicts
from troth.testing.remarks import PULL, with_pull_hints, with_upstream_failures


@dataclass
class DbtStages:
    """The build and test stages. No connection is open while dbt runs, as DuckDB lets one process write."""

    workspace: Workspace
    target: DbtTarget
    jobs: Sequence[Prepared]
    changes: Collection[Path] | None
    """The files that changed, if only what they reach is wanted."""
    server: str | None
    options: Options

    def build(self, will_test: bool) -> Stage:
        if (selectors := self._scope.selectors) == []:
            return Stage("build", "skipped", UNCHANGED)
        if will_test:
            self._require_one_database()
        project = self.target.layout.project
        with self.target.open() as dbt:
            self.target.build = dbt.build(selectors or [], project.target)
        return _built(self.target.build, project)

    def test(self, built: Stage) -> Stage:
        if not self._scope.jobs:
            return Stage("test", "skipped", UNCHANGED)
        self._require_one_database()
        if not self.target.build and self._scope.selectors != []:
            return self._test_last_build()
        stage = tested(self._runs(self.target.locator))
        if built.is_bad and not stage.is_bad:
            return replace(stage, result="error", detail=f"no pass, since the build failed: {stage.detail}")
        return stage

    def _test_last_build(self) -> Stage:
        """Test a build that someone else made, which is at best a pass with a warning."""
        target = self.target
        build = last_build(project := target.layout.project)
        if (adapter := build.manifest.adapter) != target.database.type:
            message = f"dbt last ran on {adapter}, and this target is on {target.database.type}."
            raise TrothError(message, "Build with it first, or do not skip the build.")
        finder = NodeFinder(build.manifest, target.resolver, target.profile.schemas)
        nodes = (
            id for job in self._scope.jobs if job.compiled for id in changed.nodes_read(job.compiled, finder)
        )
        if stale := Staleness(project, build).of(nodes):
            found = tuple(replace(each, severity="error") for each in stale)
            return Stage("test", "error", "the last build is out of date, or failed", found)
        stage = tested(self._runs(TargetLocator(finder, target.database)))
        result = "warning" if stage.result == "passed" else stage.result
        return replace(stage, result=result, detail=f"on an earlier build: {stage.detail}")

    def _require_one_database(self) -> None:
        for contract in (job.compiled.contract for job in self._scope.jobs if job.compiled):
            self._servers(contract)

    def _servers(self, contract: Contract) -> list[Server]:
        """The servers to test a contract on: those asked for, or else the target's database."""
        database, project = self.target.database, self.workspace.project
        known = (*contract.servers, *project.servers)
        if known and (self.server or project.server):
            try:
                chosen = choose_servers(contract, self.server, project)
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
        type, known = database.type, (*contract.servers, *self.workspace.project.servers)
        variables = {"postgres": "HOST, _PORT and _DATABASE", "duckdb": "DATABASE"}.get(type, "*")
        if fitting := next(filter(database.holds, known), None):
            return TrothError(message, f"Pass --server {fitting.name}, or another --target.")
        if standard_type(server.type) != type:
            return TrothError(message, f"Pass another --target, or give the contract a {type} server.")
        hint = f"Pass another --target, or move the server with DATACONTRACT_{type.upper()}_{variables}."
        return TrothError(message, hint)

    def _runs(self, locator: TargetLocator) -> list[Run]:
        workspace, options = self.workspace, replace(self.options, as_of=datetime.now(UTC))
        target, folder = self.target, self.target.layout.project.folder
        route = partial(target.route, manifest=locator.finder.manifest)
        with Connections(target.settings, route=route) as connections:
            access = Access(self._servers, connections, lambda contract: locator)
            runs = run_contracts(self._scope.jobs, workspace, options, access)
        ruled = [run.path for run in runs if any(map(_may_be_dbt_rule, run.gaps))]
        if target.build and ruled:
            runs = with_build_verdicts(runs, target.build, DbtScope(ruled, folder, workspace))
        return with_upstream_failures(with_pull_hints(runs, workspace, folder), workspace, folder)

    @cached_property
    def _scope(self) -> changed.Scope:
        if self.changes is None:
            return changed.Scope(self.jobs)
        if not self.changes:
            return changed.Scope([], [])
        return changed.with_dbt(self.jobs, self.changes, self.target.finder, self.workspace.project.servers)


def _may_be_dbt_rule(gap: Gap) -> bool:
    return gap.promise.category == "custom" and gap.kind in ("unchecked", "waived")


def _built(build: Build, project: DbtProject) -> Stage:
    found = tuple(_faults(build, project))
    statuses = Counter(
        result.status for id, result in build.results.items() if not id.startswith("operation.")
    )
    counts = {
        "failed": sum(statuses[status] for status in BAD),
        "skipped": statuses["skipped"],
        "warned": statuses["warn"],
    }
    parts = [f"{count:,} {word}" for word, count in counts.items() if count]
    parts += [f"{statuses['success']:,} built", f"{plural(statuses['pass'], 'test')} passed"]
    result = "failed" if counts["skipped"] else findings.result(found)
    return Stage("build", result, ", ".join(parts), found)


def _faults(build: Build, project: DbtProject) -> Iterator[Finding]:
    for id, result in build.results.items():
        if result.status in (*BAD, "warn"):
            node = build.manifest.resources.get(id)
            file = project.folder / node.path if node and build.manifest.owns(node) else project.file
            message = f"{node.name if node else id}: {(result.message or result.status).strip()}"
            rule = f"dbt-{id.partition('.')[0].replace('_', '-')}"
            hint = PULL if "enforced contract" in message else None
            yield Finding(
                rule, "warning" if result.status == "warn" else "error", message, Span(file.as_posix()), hint
            )
