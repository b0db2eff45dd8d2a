"""The function `ci`: every stage that a project has, cheapest first."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from troth.base.errors import TrothError
from troth.base.findings import did_you_mean
from troth.base.text import comma_separated
from troth.dbt.finding import find_dbt_project
from troth.engines.protocol import DEFAULT_TIMEOUT, Settings, require_timeout
from troth.gate.base import Base
from troth.gate.file_stages import FileStages
from troth.gate.report import GateReport
from troth.gate.stages import Stage
from troth.gate.without_dbt import test_as_it_is
from troth.project import git
from troth.project.discovery import find_contracts
from troth.project.workspace import StrPath, Workspace
from troth.run.options import Options, Selection
from troth.testing.source import DataSource
from troth.testing.test import categories_of, moment_of, selected

if TYPE_CHECKING:  # what only a dbt project needs is imported only in one
    from troth.dbt.layout import Layout
    from troth.gate.with_dbt import DbtStages


STAGES = ("lint", "drift", "breaking", "build", "test", "compare")
_NO_BASE = "there is no git base; give --base"


def ci(
    *paths: StrPath,
    base: str | None = None,
    changed: bool = False,
    state: StrPath | None = None,
    bump: bool = False,
    skip: str | Iterable[str] = (),
    server: str | None = None,
    data: StrPath | None = None,
    target: str | None = None,
    profiles_dir: StrPath | None = None,
    json_schema: StrPath | None = None,
    checks: str | Iterable[str] = (),
    as_of: date | str | None = None,
    metadata_only: bool = False,
    include_failed_samples: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    threads: int = 1,
    config_file: StrPath | None = None,
    progress: Callable[[str], None] | None = None,
) -> GateReport:
    """Check a pull request: lint, look for breaking changes, build with dbt, test, and compare.

    The arguments are those of `troth ci`. `progress` is told the name of each stage as it starts.
    What stops a stage is its result. `TrothError` is raised only when the call itself makes no sense.
    """
    workspace = Workspace.here(config_file)
    layout = _dbt_layout(paths, workspace)
    is_project = bool(workspace.project.file or layout)
    if layout and data:
        hint = "Choose the database with --target, or use `troth test --data`."
        raise TrothError("In a dbt project the gate tests what it built, so it takes no --data.", hint)
    if not layout and (target or profiles_dir or state):
        raise TrothError("--target, --profiles-dir and --state need a dbt project, and there is none here.")
    require_timeout(timeout)
    asked = Options(
        moment_of(as_of),
        Selection(categories=categories_of(checks)),
        metadata_only=metadata_only,
        samples=include_failed_samples,
        threads=threads,
        waivers=workspace.project.waivers,
    )
    is_plain = bool(paths) and not is_project
    if not base and (changed or bump or not is_plain):
        base = git.default_base()
    if not base and (changed or bump):
        raise TrothError(
            f"--{'changed' if changed else 'bump'} has nothing to compare with.", "Give --base GIT_REF."
        )

    def options() -> Options:
        """Those for a stage that starts now. In a dbt project, service levels are checked only on request."""
        is_timeless = bool(layout) and not (as_of or asked.selection.categories)
        return replace(
            asked, as_of=moment_of(as_of), selection=replace(asked.selection, is_timeless=is_timeless)
        )

    contracts = find_contracts(paths, workspace.project, workspace.project.root)
    pipeline, files = (
        _Pipeline(_skipped(skip), progress),
        FileStages(paths, contracts, workspace, layout, json_schema),
    )
    with ExitStack() as stack:
        since = Base(base, paths, workspace, layout, bump, stack) if base else None
        touched = since.commit.changed if since and changed else None
        pipeline.run("lint", files.lint)
        if files.generators:
            pipeline.run("drift", files.drift)
        if since or not is_plain:
            pipeline.run(
                "breaking", since.breaking if since else lambda: Stage("breaking", "skipped", _NO_BASE)
            )
        jobs, dbt = selected(list(map(files.prepared, contracts)), asked), None
        if layout:
            from troth.dbt.targets.target import DbtTarget
            from troth.gate.with_dbt import DbtStages

            settings = Settings(workspace.library.environment, timeout)
            on_target = DbtTarget(layout, target, Path(profiles_dir) if profiles_dir else None, settings)
            dbt = DbtStages(
                workspace, on_target, jobs, since, touched, Path(state) if state else None, server
            )
            _with_dbt(pipeline, dbt, options)
        else:
            if is_plain and not data and (why := _why_not_built(workspace)):
                pipeline.stages.append(Stage("build", "skipped", why))
            source = DataSource(server, data)
            pipeline.run(
                "test", lambda: test_as_it_is(jobs, workspace, options(), source, timeout, since, touched)
            )
        if all(stage.result == "skipped" for stage in pipeline.stages):
            raise TrothError("Every stage was skipped, so nothing was checked.")
        stages = since.settled(pipeline.stages, dbt.manifest if dbt else None) if since else pipeline.stages
    return GateReport(tuple(stages), is_project)


@dataclass
class _Pipeline:
    """The runner of stages, with the results so far."""

    skipped: frozenset[str]
    progress: Callable[[str], None] | None
    stages: list[Stage] = field(default_factory=list)

    @property
    def blockers(self) -> list[Stage]:
        return [stage for stage in self.stages if stage.is_bad]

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


def _with_dbt(pipeline: _Pipeline, dbt: "DbtStages", options: Callable[[], Options]) -> None:
    """Build, unless a cheaper stage went wrong. What a failed build did make is still tested and compared."""
    blockers = pipeline.blockers
    built = pipeline.run("build", lambda: dbt.build(will_test="test" not in pipeline.skipped), blockers)
    blockers = [built] if built.error else blockers
    pipeline.run("test", lambda: dbt.test(built, options()), blockers)
    if dbt.base:
        pipeline.run("compare", lambda: dbt.compare(options()), blockers)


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
