"""What dbt's last build means for a run: a table that it failed on or left behind proves nothing.

Such a table is unchecked, though its checks are still shown. A build in another place is a warning.
"""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from troth.base.errors import TrothError
from troth.base.findings import Finding, Span
from troth.checks.model import Gap, Subject
from troth.checks.results import Run
from troth.contract.model import Contract, Server, Table
from troth.contract.server_types import server_keys, standard_type
from troth.contract.variables import conceal
from troth.dbt.build import Build, last_build
from troth.dbt.finding import find_dbt_project
from troth.dbt.log import BuildLog, Event
from troth.dbt.manifest import MANIFEST, Manifest, Resource
from troth.dbt.profile import read_profile
from troth.dbt.project import DbtProject
from troth.dbt.staleness import RULE, Staleness
from troth.dbt.targets.database import TargetDatabase
from troth.engines.addresses import setting
from troth.engines.protocol import Settings
from troth.project.waivers import Waiver
from troth.project.workspace import Workspace
from troth.run.finishing import with_waivers
from troth.testing.source import Places

if TYPE_CHECKING:
    from troth.dbt.targets.target import DbtTarget

_ADAPTER = re.compile(rb'"adapter_type": *"(\w+)"')
_USUAL = {"duckdb": "main"}
"""The schema that is read where a server names none, if no setting can change it."""
_Place = tuple[str, str]
"""A database and a schema. Either is empty if it is not known."""


def with_last_build(runs: Sequence[Run], workspace: Workspace, places: Places) -> list[Run]:
    """The same runs, each saying whether it tested an old build of the dbt project, or another one."""
    tested = {at: run for at, run in enumerate(runs) if _is_on_a_database(run, workspace, places)}
    root = last = None
    try:
        if not (tested and (root := find_dbt_project(places.source.project_dir, workspace.project))):
            return list(runs)
        last = _LastBuild(root, workspace, places)
        remarked = {at: last.remark_on(run) for at, run in tested.items()}
    except Exception as error:  # no state of dbt's files may cost the checks' own results
        logging.getLogger("troth").debug("Could not read the last build", exc_info=True)
        was_built = bool(last or (root and (root / "target").exists()))
        remarked = {at: _with_unknown_build(run, error, was_built, workspace) for at, run in tested.items()}
    return [remarked.get(at, run) for at, run in enumerate(runs)]


def with_stale_tables(
    run: Run, contract: Contract, found: Mapping[Table, Sequence[Finding]], waivers: Sequence[Waiver]
) -> Run:
    """The run, with what `Staleness` found of its tables. A table's first error leaves it unchecked."""
    tested = {each.promise.table for each in run.outcomes} | {gap.promise.table for gap in run.gaps}
    gaps, warnings = [], dict[Finding, None]()
    for table in (each for each in found if each.label in tested):
        warnings |= dict.fromkeys(each for each in found[table] if each.severity == "warning")
        if cause := next((each for each in found[table] if each.severity == "error"), None):
            promise = Subject(contract, table).promise("build_current", table.node.span)
            gaps.append(Gap(promise, "unchecked", cause.message, cause.hint))
    left = with_waivers(replace(run, gaps=tuple(gaps)), waivers).gaps
    return replace(_warned(run, list(warnings)), gaps=(*run.gaps, *left))


def _is_on_a_database(run: Run, workspace: Workspace, places: Places) -> bool:
    """Whether a run tested something that dbt may have built."""
    if not run.outcomes:
        return False
    contract = workspace.library.load(Path(run.path))
    server = _server(run, contract, workspace)
    return bool(places.target_of(contract) or (server and not server.holds_files))


def _server(run: Run, contract: Contract, workspace: Workspace) -> Server | None:
    return next((s for s in (*contract.servers, *workspace.project.servers) if s.name == run.server), None)


def _is_in(node: Resource, place: _Place) -> bool:
    """Whether dbt builds a node in a place, as far as both are known."""
    pairs = zip(place, (node.database, node.schema), strict=True)
    return all(ours.casefold() == theirs.casefold() for ours, theirs in pairs if ours and theirs)


def _warned(run: Run, findings: Sequence[Finding]) -> Run:
    return replace(run, findings=(*run.findings, *findings))


class _LastBuild:
    """What a project's artifacts and log say of the tables that were tested."""

    def __init__(self, root: Path, workspace: Workspace, places: Places) -> None:
        self.project, self.workspace, self.places = DbtProject(root), workspace, places
        self._manifest = self.project.target / MANIFEST
        self._log = BuildLog(self.project)
        self._profiles_dir = Path(named) if (named := places.source.profiles_dir) else None
        self._staleness_on, self._on_target = cache(self._staleness), cache(self._staleness_of_target)

    def remark_on(self, run: Run) -> Run:
        contract = self.workspace.library.load(Path(run.path))
        if target := self.places.target_of(contract):
            return self._on_the_target(run, contract, target)
        server = _server(run, contract, self.workspace)
        return (
            self._on_a_server(run, contract, server) if server and self._is_of(server.written_type) else run
        )

    def _on_the_target(self, run: Run, contract: Contract, target: "DbtTarget") -> Run:
        ids = {table: target.finder.ids({table: contract}) for table in contract.tables}
        stale = {table: self._stale_on(target, ids[table]) for table in ids}
        run = with_stale_tables(run, contract, stale, self.workspace.project.waivers)
        nodes = (target.manifest.nodes[id] for id in sorted(chain(*ids.values())))
        return _warned(run, list(dict.fromkeys(self._built_otherwise(nodes, target))))

    def _on_a_server(self, run: Run, contract: Contract, server: Server) -> Run:
        targets, stale, others = self._targets_on(server), {}, dict[str, None]()
        for table in contract.tables:
            tested = self._place(table, server)
            nodes = self._build.manifest.nodes_of(table, tested[1])
            stale[table] = [each for node in nodes for each in self._stale_in(tested, node, targets)]
            elsewhere = [node for node in nodes if self._was_built_since(tested, node, targets)]
            if elsewhere and not any(_is_in(node, tested) for node in nodes):
                others[self._other_place(server, tested, elsewhere[0])] = None
        run = with_stale_tables(run, contract, stale, self.workspace.project.waivers)
        if self.places.source.name(self.workspace.project) and self._log.last_target != server.name:
            # The user asked for that very server.
            return replace(run, notes=(*run.notes, *others))
        return _warned(run, list(map(self._other_schema, others)))

    def _built_otherwise(self, nodes: Iterable[Resource], target: "DbtTarget") -> Iterator[Finding]:
        """Warnings if dbt last built another target than the default, or this one with other variables."""
        name, built_on = target.output.name, self._log.last_target
        built = [node for node in nodes if node.is_buildable]
        if built_on and built_on != name:
            if built and not target.asked:
                message = f"dbt's default target `{name}` was tested, but dbt last built `{built_on}`."
                yield self._other_schema(message)
            return
        for node in built:
            then = self._manifest_of(target.database.type).nodes.get(node.id)
            if then and then.place[:2] != node.place[:2]:
                there, here = self._log.last(then, name), self._log.last(node, name)
                if there and (not here or there.run.place >= here.run.place):
                    now, before = (".".join(filter(None, each.place[:2])) for each in (node, then))
                    message = f"The target `{name}` now leads to {now}, but dbt last built in {before}."
                    yield self._other_schema(message, "Set the variables that dbt had, or build again.")

    def _other_schema(self, message: str, hint: str | None = None) -> Finding:
        hint = hint or f"To test what was built, pass --target {self._log.last_target or 'NAME'}."
        return Finding("other-schema", "warning", message, Span(self.project.file.as_posix()), hint)

    def _place(self, table: Table, server: Server) -> _Place:
        """Where a table is tested on a server."""
        type, settings = standard_type(server.type), Settings(self.workspace.library.environment, 0)
        *_, database, schema = "", "", *table.physical_name.split(".")[:-1]
        key = "database" if type == "duckdb" else server_keys(type).database
        if not database and key:
            named = setting(type, key, server, settings) or ""
            database = Path(named).stem if type == "duckdb" else named
        return database, schema or setting(type, server.schema_key, server, settings) or _USUAL.get(type, "")

    def _targets_on(self, server: Server) -> list[str]:
        """The targets that build in a server's database, or else the one of its name. Empty if not known."""
        holding = [name for name, database in self._databases.items() if database.holds(server)]
        is_named = any(run.target == server.name for run in self._log.builds.values())
        return [server.name] if is_named and not holding else holding

    @cached_property
    def _databases(self) -> dict[str, TargetDatabase]:
        """The database of each target for which the profile tells that without dbt."""
        settings, found = Settings(self.workspace.library.environment, 0), {}
        with suppress(TrothError):
            profile = read_profile(self.project, self._profiles_dir, settings.environment)
            for name, output in profile.targets.items():
                with suppress(TrothError):
                    if place := output.place:
                        found[name] = TargetDatabase(name, place, self.project.folder, settings)
        return found

    def _last_build_in(self, tested: _Place, node: Resource, targets: Sequence[str]) -> Event | None:
        """When one of these targets last built a node in the very schema that was tested."""
        there = replace(node, schema=tested[1] or node.schema)
        events = filter(None, (self._log.last(there, target) for target in targets))
        return max(events, key=lambda each: each.run.place, default=None)

    def _stale_in(self, tested: _Place, node: Resource, targets: Sequence[str]) -> list[Finding]:
        """The findings of the target that built the tested table, or else of a manifest that has it."""
        if event := self._last_build_in(tested, node, targets):
            return self._staleness_on(event.run.target).of([node.id])
        may_be_ours = not targets or self._log.last_target in (None, *targets)
        return self._staleness_on(None).of([node.id]) if may_be_ours and _is_in(node, tested) else []

    def _was_built_since(self, tested: _Place, node: Resource, targets: Sequence[str]) -> bool:
        """Whether dbt has built a node where the manifest has it, and later than the tested table."""
        if event := self._log.last(node):
            own = self._last_build_in(tested, node, targets)
            return not own or event.run.place > own.run.place
        return node.is_buildable and self._build.is_one_run and bool(self._build.status(node.id))

    def _other_place(self, server: Server, tested: _Place, node: Resource) -> str:
        here, there = (".".join(filter(None, each)) for each in (tested, (node.database, node.schema)))
        message = f"The server `{server.name}` reads {here}, but dbt last built in {there}."
        return conceal(message, self.workspace.variables)

    def _stale_on(self, target: "DbtTarget", ids: Collection[str]) -> list[Finding]:
        """The artifacts in the project count only if they put these tables where the target does."""
        theirs = self._manifest_of(target.database.type).nodes
        nodes = map(target.manifest.nodes.__getitem__, target.manifest.upstream(ids))
        fits = bool(theirs) and all(
            node.id in theirs and (node.is_source or theirs[node.id].place == node.place) for node in nodes
        )
        return self._on_target(fits).of(ids)

    def _staleness_of_target(self, by_artifacts: bool) -> Staleness:
        target = self.places.followed
        assert target
        build = self._build if by_artifacts else Build(target.manifest)
        return Staleness(self.project, build, lambda: target.manifest, target.output.name, self._log)

    def _staleness(self, target: str | None) -> Staleness:
        def parse() -> Manifest:
            from troth.dbt.command import open_dbt  # a server is otherwise tested without dbt

            name, environment = target or self._log.last_target, self.workspace.library.environment
            with open_dbt(self.project.folder, name, self._profiles_dir, environment) as dbt:
                return dbt.parse()

        return Staleness(self.project, self._build, parse, target, self._log)

    def _manifest_of(self, type: str) -> Manifest:
        """The manifest in the project, or an empty one unless there is one of this engine."""
        return self._build.manifest if self._is_of(type) else Manifest({"nodes": {}})

    def _is_of(self, type: str) -> bool:
        """Whether there is a manifest of this engine. It says so near its start, so others are not parsed."""
        if not self._manifest.exists():
            return False
        with self._manifest.open("rb") as file:
            found = _ADAPTER.search(file.read(4096))
        adapter = found[1].decode() if found else self._build.manifest.adapter
        return not adapter or standard_type(type) == standard_type(adapter)

    @cached_property
    def _build(self) -> Build:
        return last_build(self.project)


def _with_unknown_build(run: Run, error: Exception, was_built: bool, workspace: Workspace) -> Run:
    """A run when staleness cannot be told. That only warns if no build is known to have been made here."""
    fault = error if isinstance(error, TrothError) else TrothError("Its artifacts cannot be read.")
    message = f"Whether dbt's last build is stale could not be told. {fault.message}"
    if not was_built:
        return _warned(run, [Finding(RULE, "warning", message, Span(run.path), fault.hint)])
    hint = "Run `dbt build` again, or delete its target folder."
    contract = workspace.library.load(Path(run.path))
    found = {table: [Finding(RULE, "error", message, Span(run.path), hint)] for table in contract.tables}
    return with_stale_tables(run, contract, found, workspace.project.waivers)
