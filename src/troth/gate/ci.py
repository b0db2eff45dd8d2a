"""The function `ci`: every stage that a project has, cheapest first."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from troth.base.errors import TrothError
from troth.base.findings import Finding, did_you_mean
from troth.base.text import comma_separated, plural
from troth.checks.model import Gap
from troth.dbt.finding import find_dbt_project
from troth.diff import report as differences
from troth.engines.protocol import DEFAULT_TIMEOUT, Settings, require_timeout
from troth.gate.report import GateReport
from troth.gate.stages import UNCHANGED, Stage, tested
from troth.linting.lint import LintReport, lint_in
from troth.linting.linter import Linted
from troth.project import git
from troth.project.contracts import Prepared, prepare, prepared_from
from troth.project.discovery import find_contracts
from troth.project.servers import server_for_data
from troth.project.workspace import StrPath, Workspace
from troth.report import findings
from troth.run.options import Options
from troth.testing.source import DataSource
from troth.testing.test import run_tests

if TYPE_CHECKING:  # what only a dbt project needs is imported only in one
    from troth.dbt.layout import Layout
    from troth.gate.with_dbt import DbtStages


STAGES = ("lint", "drift", "breaking", "build", "test")

_DRIFT_RULES = ("stale-generated-file", "cannot-generate", "weakened-test")


def ci(
    *paths: StrPath,
    base: str | None = None,
    changed: bool = False,
    skip: str | Iterable[str] = (),
    server: str | None = None,
    data: StrPath | None = None,
    target: str | None = None,
    profiles_dir: StrPath | None = None,
    json_schema: StrPath | None = None,
    metadata_only: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    threads: int = 1,
    config_file: StrPath | None = None,
    progress: Callable[[str], None] | None = None,
) -> GateReport:
    """Lint, look for drift and breaking changes, build with dbt, and test what was built.

    The arguments are those of `troth ci`. `progress` is told the name of each stage as it starts.
    What stops a stage is its result. `TrothError` is raised only when the call itself makes no sense.
    """
    workspace = Workspace.here(config_file)
    layout = _dbt_layout(paths, workspace)
    environment, is_project = workspace.library.environment, bool(workspace.project.file or layout)
    if layout and data:
        hint = "Choose the database with --target, or use `troth test --data`."
        raise TrothError("In a dbt project the gate tests what it built, so it takes no --data.", hint)
    if not layout and (target or profiles_dir):
        raise TrothError("--target and --profiles-dir need a dbt project, and there is none here.")
    require_timeout(timeout)
    waivers = workspace.project.waivers
    options = Options(datetime.now(UTC), metadata_only=metadata_only, threads=threads, waivers=waivers)
    is_plain = bool(paths) and not is_project
    base = base or (None if is_plain and not changed else git.base_in_ci(os.environ))
    if changed and not base:
        raise TrothError("--changed has nothing to compare with.", "Give --base GIT_REF.")
    files = git.changed_since(git.fork_point(base)) if changed and base else None
    contracts = find_contracts(paths, workspace.project, workspace.project.root)

    pipeline = _Pipeline(_skipped(skip), progress)
    file_stages = _FileStages(paths, contracts, workspace, layout, json_schema)
    pipeline.run("lint", file_stages.lint)
    if file_stages.generators:
        pipeline.run("drift", file_stages.drift)
    if base:
        pipeline.run("breaking", lambda: file_stages.breaking(git.fork_point(base), base))
    elif not is_plain:
        pipeline.run("breaking", lambda: Stage("breaking", "skipped", "there is no git base; give --base"))

    def test_as_it_is() -> Stage:
        jobs: Sequence[Prepared] = list(map(file_stages.prepared, contracts))
        if files is not None:
            from troth.gate.changed import without_dbt

            shared = [server_for_data(os.fspath(data))] if data else workspace.project.servers
            if not (jobs := without_dbt(jobs, files, shared).jobs):
                return Stage("test", "skipped", UNCHANGED)
        now = replace(options, as_of=datetime.now(UTC))
        return tested(run_tests(jobs, workspace, now, DataSource(server, data), timeout))

    if layout:
        from troth.dbt.targets.target import DbtTarget
        from troth.gate.with_dbt import DbtStages

        jobs = list(map(file_stages.prepared, contracts))
        folder, settings = Path(profiles_dir) if profiles_dir else None, Settings(environment, timeout)
        on_target = DbtTarget(layout, target, folder, settings)
        _with_dbt(pipeline, DbtStages(workspace, on_target, jobs, files, server, options))
    else:
        if is_plain and not data and (why := _why_not_built(workspace)):
            pipeline.stages.append(Stage("build", "skipped", why))
        pipeline.run("test", test_as_it_is)
    if all(stage.result == "skipped" for stage in pipeline.stages):
        raise TrothError("Every stage was skipped, so nothing was checked.")
    return GateReport(tuple(pipeline.stages), is_project)


@dataclass
class _Pipeline:
    """The runner of stages, with the results so far."""

    skipped: frozenset[str]
    progress: Callable[[str], None] | None
    stages: list[Stage] = field(default_factory=list)

    def run(self, name: str, work: Callable[[], Stage], blockers: Sequence[Stage] = ()) -> Stage:
        started = time.perf_counter()
        if name in self.skipped:
            stage = Stage(name, "skipped", "by --skip")
        elif blockers:
            stage = Stage(name, "skipped", f"{' and '.join(each.name for each in blockers)} did not pass")
        else:
            if self.progress:
                self.progress(name)
            try:
                stage = work()
            except TrothError as error:
                stage = Stage.stopped(name, error)
        self.stages.append(replace(stage, seconds=time.perf_counter() - started))
        return stage


def _with_dbt(pipeline: _Pipeline, dbt: "DbtStages") -> None:
    """Build, unless a cheaper stage went wrong, and test. What a failed build did make is still tested."""
    blockers = [stage for stage in pipeline.stages if stage.is_bad]
    built = pipeline.run("build", lambda: dbt.build(will_test="test" not in pipeline.skipped), blockers)
    pipeline.run("test", lambda: dbt.test(built), [built] if built.error else blockers)


def _dbt_layout(paths: Sequence[StrPath], workspace: Workspace) -> "Layout | None":
    """The dbt project to build. `troth ci FILE` outside any project does not go looking for one."""
    project = workspace.project
    if not (folder := find_dbt_project(None, project, search_below=bool(project.file or not paths))):
        return None
    from troth.dbt.layout import Layout
    from troth.dbt.project import DbtProject

    return Layout(DbtProject(folder))


def _why_not_built(workspace: Workspace) -> str | None:
    """What to say of a dbt project that `troth ci FILE` passes over, and plain `troth ci` would build."""
    with suppress(TrothError):
        if folder := find_dbt_project(None, workspace.project):
            return f"the dbt project in {folder.as_posix()} is built only with no PATH, or with a troth.toml"
    return None


def _skipped(skip: str | Iterable[str]) -> frozenset[str]:
    names = comma_separated(skip)
    if name := min(names.difference(STAGES), default=None):
        hint = did_you_mean(name, STAGES) or f"The stages are {', '.join(STAGES)}."
        raise TrothError(f"--skip knows no stage `{name}`.", hint)
    return names


@dataclass
class _FileStages:
    """The stages that read only files. Each imports what it needs, since most runs have few of them."""

    paths: Sequence[StrPath]
    contracts: Sequence[Path]
    """The files that the paths name. Every stage is about these."""
    workspace: Workspace
    layout: "Layout | None"
    json_schema: StrPath | None
    _read: dict[Path, Linted] = field(default_factory=dict)

    @cached_property
    def generators(self) -> list[str]:
        """The tools for which the project has generated files, or asks for them."""
        project = self.workspace.project
        if not (self.layout or project.file):
            return []
        from troth.dlt.sync import DEFAULT_FOLDER
        from troth.linting.generated import was_synced

        schemas = project.dlt_schema_dir or project.root / DEFAULT_FOLDER
        has_dbt = self.layout and (project.has_dbt_table or was_synced(self.layout))
        has_dlt = project.dlt_schema_dir or (project.file and any(schemas.glob("*.schema.yaml")))
        return [tool for tool, has in (("dbt", has_dbt), ("dlt", has_dlt)) if has]

    def lint(self) -> Stage:
        report = self._linted
        found = tuple(each for each in report.findings if not self._is_drift(each))
        return Stage("lint", findings.result(found), findings.summary(found, len(report.paths)), found)

    def drift(self) -> Stage:
        project = self.workspace.project
        if project.lint.get("stale-generated-file") == "off":
            return Stage("drift", "skipped", "troth.toml turns stale-generated-file off")
        # Lint has made these plans already if it saw the whole project.
        is_linted = project.file and not self.paths
        found = tuple(filter(self._is_drift, self._linted.findings) if is_linted else self._planned())
        files = len({each.span.path for each in found})
        tools = " and ".join(self.generators)
        detail = f"{plural(files, 'file')} out of date" if found else f"the files for {tools} are current"
        return Stage("drift", findings.result(found), detail, found)

    def breaking(self, base: str, label: str) -> Stage:
        from troth.diff.breaking import breaking_since

        report = breaking_since(base, self.paths, self.workspace, self.layout)
        detail = f"{differences.tally(report.revisions, report.compared)}, since {label}"
        return Stage("breaking", report.result, detail, revisions=report.revisions)

    def prepared(self, path: Path) -> Prepared:
        """A contract for the test stage. Lint's work serves again, unless it went by other rules."""
        linted = self._read.get(path)
        if not (linted and linted.compiled) or self.json_schema or self.workspace.project.undeclared_is_error:
            return prepare(path, self.workspace)
        return prepared_from(path, linted.compiled, linted.invalid, self.workspace)

    @cached_property
    def _linted(self) -> LintReport:
        report, linted = lint_in(self.workspace, self.paths, False, self.json_schema)
        self._read = {each.path: each for each in linted}
        return report

    def _is_drift(self, finding: Finding) -> bool:
        return bool(self.generators) and finding.rule in _DRIFT_RULES

    def _planned(self) -> list[Finding]:
        from troth.dbt.sync.scope import DbtScope
        from troth.dbt.sync.sync import report_of
        from troth.dlt.sync import NoSource, run_dlt_sync
        from troth.linting.generated import drift_in, stale_file

        found, gaps = list[Finding](), list[Gap]()
        if self.layout and "dbt" in self.generators:
            folder = self.layout.project.folder
            scope = DbtScope(self.paths, folder, self.workspace, ready=dict.fromkeys(self.contracts))
            plan = scope.plan(scope.options())
            found += drift_in(plan)
            gaps += report_of(plan, scope, "check").gaps
        if "dlt" in self.generators:
            with suppress(NoSource):
                report = run_dlt_sync(self.workspace, self.paths, "check")
                found += (stale_file(change, "dlt") for change in report.changes)
                gaps += report.gaps
        mistakes = (gap for gap in gaps if gap.kind == "mistake")
        return found + [
            Finding("cannot-generate", "error", g.reason, g.promise.span, g.hint) for g in mistakes
        ]
