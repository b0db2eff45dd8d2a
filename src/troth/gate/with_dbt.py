"""The stages that touch data: dbt's build, the contracts on what it built, and that against the base."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.findings import Finding
from troth.base.text import first_few, plural
from troth.checks.model import Gap
from troth.checks.results import Outcome, Run
from troth.comparing import report as comparisons
from troth.dbt.build import Build, last_build
from troth.dbt.manifest import Manifest
from troth.dbt.staleness import Staleness
from troth.dbt.sync.scope import DbtScope
from troth.dbt.targets.locator import NodeFinder, TargetLocator
from troth.dbt.targets.target import DbtTarget
from troth.diff.dbt_edits import REBUILT
from troth.engines.registry import Connections
from troth.gate import changed, slim
from troth.gate.base import Base
from troth.gate.building import Builder
from troth.gate.built import build_stage
from troth.gate.comparing import CompareStage
from troth.gate.former_build import FormerBuild
from troth.gate.servers import TargetServers
from troth.gate.stages import UNCHANGED, Stage, tested
from troth.gate.suspects import Suspects
from troth.project.contracts import Prepared
from troth.project.workspace import Workspace
from troth.run.loop import Access, run_contracts
from troth.run.options import Options
from troth.testing.dbt_test import broken_in, service_level_tests, with_build_verdicts
from troth.testing.remarks import with_pull_hints, with_upstream_failures


@dataclass
class DbtStages:
    """Build, test and compare. No connection is open while dbt runs, as DuckDB lets one process write."""

    workspace: Workspace
    target: DbtTarget
    jobs: Sequence[Prepared]
    base: Base | None
    files: Collection[Path] | None
    """The files that changed, if only what they reach is wanted."""
    state: Path | None
    server: str | None

    def build(self, will_test: bool) -> Stage:
        if self._scope.ends == set() and not self.state:
            return Stage("build", "skipped", UNCHANGED)
        if will_test:
            self._servers.require_one_database(self._scope.jobs)
        target, project = self.target, self.target.layout.project
        timed = [job.run.path for job in self.jobs if _service_levels(job)]
        left_out = service_level_tests(DbtScope(timed, project.folder, self.workspace)) if timed else []
        builder = Builder(target, self._suspects(), left_out)
        if self.state:
            target.state = slim.read_state(self.state, project)
            target.build = builder.slim(self.state, self._nodes_of_edited_contracts())
        else:
            target.build = builder.all(self._scope.ends)
        stage = build_stage(target.build, project, self._broken_promises(target.build))
        return stage if will_test or not left_out else replace(stage, notes=(_untimed(len(left_out)),))

    def test(self, built: Stage, options: Options) -> Stage:
        if not self._scope.jobs:
            return Stage("test", "skipped", UNCHANGED)
        self._servers.require_one_database(self._scope.jobs)
        if not self.target.build and (self._scope.ends != set() or self.state):
            return self._test_last_build(options)
        stage = self._tested(self.target.locator, options)
        if built.is_bad and not stage.is_bad:
            return replace(
                stage, result="error", detail=f"not a pass, since the build failed: {stage.detail}"
            )
        if not stage.is_bad and (stale := self._stale_seeds()):
            return Stage("test", "error", "a seed's table is not what its file describes", stale)
        return stage

    def compare(self, options: Options) -> Stage:
        """Its result is that of the changes that it finds, which the caller has judged."""
        assert self.base
        changes, target = self.base.changes, self.target
        assert changes.edits
        if not (target.build or self._scope.ends == set()):
            return Stage("compare", "skipped", "nothing was built")
        if options.metadata_only:
            return Stage("compare", "skipped", "by --metadata-only")
        found = []
        if target.build and (changes.edits.has_any or any(pair.deltas for pair in changes.pairs)):
            suspects, variables = Suspects(changes.edits, target.manifest), self.workspace.variables
            with ExitStack() as stack:
                former = FormerBuild(target, changes.edits, suspects, variables, options.samples, stack)
                found = CompareStage(changes.pairs, suspects, former).run()
        detail = (
            comparisons.tally(found) if found else "no change to the code reaches a table that had a contract"
        )
        return Stage("compare", "passed", detail, comparisons=tuple(found))

    def manifest(self) -> Manifest | None:
        """The manifest by which to tell what lies downstream. With no build, dbt is asked for one."""
        if self.target.build:
            return self.target.build.manifest
        with suppress(TrothError), self.target.open() as dbt:
            with suppress(TrothError):  # a model may ask the database for a table that is not built
                return dbt.compile()
            return dbt.parse()
        return None

    def _broken_promises(self, build: Build) -> dict[str, Outcome]:
        paths = [job.run.path for job in self.jobs]
        if not (paths and any(result.failures for result in build.tests.values())):
            return {}
        return broken_in(build, DbtScope(paths, self.target.layout.project.folder, self.workspace))

    def _suspects(self) -> Suspects | None:
        """What the edits reach, if a node may keep old rows. Only then is that worth a `dbt parse`."""
        layout, edits = self.target.layout, self.base and self.base.changes.edits
        if not (edits and edits.has_any):
            return None
        installed, models = layout.project.installed, (node for node in layout.code if node.kind == "model")
        may_keep_rows = (
            self.state
            or any(node.kind == "seed" for node in edits.by_node)
            or (installed and any(installed.glob("*/models/**/*.sql")))
            or any(layout.setting(node, "materialized") not in REBUILT for node in models)
        )
        return Suspects(edits, self.target.manifest) if may_keep_rows else None

    def _nodes_of_edited_contracts(self) -> set[str]:
        """A new promise is tested on a table that this run has built."""
        if not (changes := self.base and self.base.changes):
            return set()
        edited = [
            *(pair.new for pair in changes.pairs if pair.old.contract.texts != pair.new.contract.texts),
            *changes.sides.contracts.added,
        ]
        ids = {id for each in edited for id in changed.nodes_read(each, self.target.finder, own=True)}
        return {id for id in ids if self.target.manifest.nodes[id].is_buildable}

    def _test_last_build(self, options: Options) -> Stage:
        """Test a build that someone else made, which is at best a pass with a warning."""
        target = self.target
        build = last_build(target.layout.project)
        if (adapter := build.manifest.adapter) != target.database.type:
            message = f"dbt last ran on {adapter}, and this target is on {target.database.type}."
            raise TrothError(message, "Build with it first, or do not skip the build.")
        finder = NodeFinder(build.manifest, target.resolver, target.profile.schemas)
        if stale := self._staleness(build).of(self._nodes_read(finder)):
            found = tuple(replace(each, severity="error") for each in stale)
            return Stage("test", "error", "the last build is out of date, or failed", found)
        stage = self._tested(TargetLocator(finder, target.database), options)
        result = "warning" if stage.result == "passed" else stage.result
        return replace(stage, result=result, detail=f"on an earlier build: {stage.detail}")

    def _stale_seeds(self) -> tuple[Finding, ...]:
        """The build fills a seed's old table, which may have other columns from before this change."""
        if not (build := self.target.build):
            return ()
        read = build.manifest.upstream(self._nodes_read(self.target.finder))
        seeds = [id for id in read if build.manifest.nodes[id].kind == "seed" and build.status(id)]
        found = self._staleness(build).of(seeds) if seeds else []
        return tuple(each for each in found if each.severity == "error")

    def _staleness(self, build: Build) -> Staleness:
        target = self.target
        return Staleness(target.layout.project, build, lambda: target.manifest, target.output.name)

    def _nodes_read(self, finder: NodeFinder) -> list[str]:
        compiled = (job.compiled for job in self._scope.jobs if job.compiled)
        return [id for each in compiled for id in changed.nodes_read(each, finder)]

    def _tested(self, locator: TargetLocator, options: Options) -> Stage:
        workspace, target, folder = self.workspace, self.target, self.target.layout.project.folder
        deferral = slim.Deferral(locator, self._scope.jobs)
        route = partial(target.route, manifest=locator.finder.manifest)
        with Connections(target.settings, route=route) as connections:
            access = Access(self._servers.of, connections, lambda contract: locator, target.origin_of)
            runs = run_contracts(
                deferral.jobs,
                workspace,
                options,
                access,
                options_for=lambda contract, _: deferral.options(contract, options),
            )
            runs = deferral.counted(runs)
            if self.base:
                self.base.hold_to_old_promises(runs, options, access)
        ruled = [run.path for run in runs if any(map(_may_be_dbt_rule, run.gaps))]
        if target.build and ruled:
            runs = with_build_verdicts(runs, target.build, DbtScope(ruled, folder, workspace))
        runs = with_upstream_failures(with_pull_hints(runs, workspace, folder), workspace, folder)
        stage = (
            tested(runs)
            if runs or not deferral.notes
            else Stage("test", "skipped", "every table is deferred")
        )
        return replace(
            stage, notes=(*self._places(runs, locator), *deferral.notes, *self._left_to_the_monitor(options))
        )

    def _places(self, runs: Sequence[Run], locator: TargetLocator) -> Iterator[str]:
        paths, finder = {run.path for run in runs}, locator.finder
        compiled = (job.compiled for job in self._scope.jobs if job.compiled and job.run.path in paths)
        nodes = (
            finder.manifest.nodes[id]
            for each in compiled
            for id in changed.nodes_read(each, finder, own=True)
        )
        if places := sorted(
            {".".join(filter(None, n.place[:2])) for n in nodes if not locator.is_deferred(n)}
        ):
            yield f"{self.target.database.label} was tested, in {first_few(places, 4)}."

    def _left_to_the_monitor(self, options: Options) -> Iterator[str]:
        if options.selection.is_timeless and (count := sum(map(_service_levels, self.jobs))):
            yield f"{_untimed(count)} To check them here, give --as-of or --checks."

    @cached_property
    def _servers(self) -> TargetServers:
        return TargetServers(self.target, self.workspace.project, self.server)

    @cached_property
    def _scope(self) -> changed.Scope:
        if self.files is None or self.state:
            return changed.Scope(self.jobs)
        if not self.files:
            return changed.Scope([], set())
        return changed.with_dbt(self.jobs, self.files, self.target.finder, self.workspace.project.servers)


def _untimed(count: int) -> str:
    return (
        f"The gate leaves out {plural(count, 'promise')} about time, in dbt's tests too, since test data is "
        "often old. `troth monitor` checks such promises in production."
    )


def _service_levels(job: Prepared) -> int:
    """How many of a contract's service levels and volume rules the gate would check, or warn of."""
    if not (compiled := job.compiled):
        return 0
    unchecked = (gap.promise for gap in compiled.gaps if gap.kind == "unchecked")
    return sum(each.depends_on_the_clock for each in (*(c.promise for c in compiled.checks), *unchecked))


def _may_be_dbt_rule(gap: Gap) -> bool:
    return gap.promise.category == "custom" and gap.kind in ("unchecked", "waived")
