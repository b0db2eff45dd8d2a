"""The contracts that a dbt command is about, and the plan that would bring the project in line with them."""

import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.findings import Finding, Span
from troth.base.textfile import decode
from troth.checks.compiler import Compiled
from troth.checks.model import Gap
from troth.checks.results import Run
from troth.contract.variables import Deferred
from troth.dbt.finding import require_dbt_project
from troth.dbt.layout import Layout
from troth.dbt.lock import Lock, parse
from troth.dbt.project import DbtProject, dbt_version
from troth.dbt.release import Version, is_rust
from troth.dbt.sync import markers
from troth.dbt.sync.locking import Locker
from troth.dbt.sync.markers import Syntax
from troth.dbt.sync.merge import Merger
from troth.dbt.sync.plan import Planner
from troth.dbt.sync.render import Rendering, SyncOptions, render
from troth.dbt.sync.replacing import Replaced
from troth.dbt.sync.resolve import Resolver
from troth.dbt.sync.singular import VARIABLE_GAP
from troth.dbt.sync.spelling import Template, slug
from troth.dbt.sync.weakening import weakened
from troth.project.contracts import Prepared, prepare
from troth.project.discovery import find_contracts
from troth.project.git import last_committed
from troth.project.settings import Project
from troth.project.workspace import StrPath, Workspace

_DEFAULTS = {"enforce": False, "severity": "error", "server": None, "model-resolution": "name"}
"""The flags that the lock remembers, each with the value that needs no remembering."""


@dataclass(frozen=True)
class Plan:
    """What a sync would do: the contracts as rendered, and the changes to the project's files."""

    layout: Layout
    renderings: dict[str, Rendering]
    """Each contract as rendered, by its path."""
    changes: list[Change]
    stale: set[str]
    """The ids of the contracts whose tests in the project are not those that they ask for."""
    notes: list[str]
    replaced: list[Replaced]
    """What the changes replace of that which a person may have written."""
    weakened: list[Finding]
    """The settings of dbt_project.yml that weaken tests, which no change of sync's can undo."""
    lock: Lock
    """The lock as the changes leave it. It is empty if there is none."""
    is_plain: bool

    def run_of(self, prepared: Prepared) -> Run:
        rendering = self.renderings.get(prepared.run.path)
        return prepared.run.with_gaps_as_warnings(rendering.gaps) if rendering else prepared.run


class DbtScope:
    """The contracts that a dbt command is about, and the dbt project that they go into."""

    def __init__(
        self,
        paths: Sequence[StrPath],
        project_dir: StrPath | None,
        workspace: Workspace,
        ready: Mapping[Path, Prepared | None] | None = None,
    ) -> None:
        """Find the contracts, unless `ready` lists them, each with what the caller has prepared of it."""
        self.variables = Deferred(workspace.library.environment)
        self.workspace = workspace
        self._deferring = replace(workspace, library=workspace.library.with_environment(self.variables))
        self.folder = require_dbt_project(project_dir, workspace.project)
        self.paths = paths
        if ready is None:
            ready = dict.fromkeys(find_contracts(paths, workspace.project) if paths else self._discovered)
        self.chosen = [prepared or self._prepare(file) for file, prepared in ready.items()]
        self._nearby = {file.parent for file in ready} if paths else set()
        """Where else to look for a contract before taking it for deleted."""

    @cached_property
    def lock(self) -> Lock:
        project = self.workspace.project
        return project_lock(project, project.root if project.file else self.folder)

    def options(self, flags: Mapping[str, Any] = {}) -> SyncOptions:
        """The options of a sync with these flags. troth.toml fills in for the others, and then the lock."""
        project = self.workspace.project
        remembered = self.lock.options(DbtProject(self.folder).name)
        settings = {"enforce": project.dbt_enforce, "severity": project.dbt_severity}
        flags, settings = ({k: v for k, v in each.items() if v is not None} for each in (flags, settings))
        kept = {name: remembered[name] for name in _DEFAULTS if name in remembered and name not in settings}
        chosen = kept | settings | flags
        return SyncOptions(
            server=chosen.get("server"),
            warn_only=chosen.get("severity") == "warn",
            enforce=chosen.get("enforce"),
            by_physical_name=chosen.get("model-resolution") == "physicalName",
            project_servers=project.servers,
            adapters=project.dbt_adapters,
            is_plain=project.dbt_has_lock,
            flags={name: value for name, value in (kept | flags).items() if value != _DEFAULTS[name]},
        )

    def plan(
        self,
        options: SyncOptions,
        version: Version | None = None,
        layout: Layout | None = None,
        held: Collection[str] = (),
    ) -> Plan:
        """Render the contracts and plan the changes. A given `layout` is edited, and of no further use.

        The contracts whose ids are `held` are left as they are.
        """
        layout = layout or Layout(DbtProject(self.folder))
        layout.lock = self.lock
        version = version or dbt_version(layout.project, self.workspace.project.dbt_version)
        options = replace(options, is_rust=is_rust(version))
        syntax = Syntax.of(version, layout.project.settings.get("flags"), options.is_plain)
        recorded = [markers.read(each.entry) for each in layout.described.values()]
        recorded += (lines.get((), {}) for lines in self.lock.of_project(layout.project.name).values())
        self._nearby |= {
            self.folder / str(m["contract_folder"]) for m in recorded if m.get("contract_folder")
        }
        unreadable = [each.run.path for each in self.chosen if not each.compiled]
        unreadable += [path.as_posix() for path, id in self._others.items() if not id]
        chosen = (*self.chosen, *self._other_versions)
        contracts = {e.run.path: e for e in chosen if e.compiled and e.run.contract_id not in held}
        planner = Planner(
            layout,
            Merger(syntax, options.prune),
            whole_contracts=options.table is None and not unreadable,
            is_gone=lambda name: options.table is None and self._is_gone(name),
            folders=self._outlying(list(map(Path, contracts))),
            locker=self._locker(layout, options),
        )
        planner.open()
        resolver = Resolver(layout, options.by_physical_name)
        renderings = {
            path: self._render(each, resolver, options, unreadable) for path, each in contracts.items()
        }
        changes = planner.plan(list(renderings.values()))
        return Plan(
            layout,
            renderings,
            changes,
            planner.stale,
            planner.notes + (planner.locker.notes if planner.locker else []),
            planner.replaced,
            list(weakened(layout, renderings.values(), options.is_plain)),
            planner.locker.lock if planner.locker else self.lock,
            options.is_plain,
        )

    def _render(
        self, prepared: Prepared, resolver: Resolver, options: SyncOptions, unreadable: Sequence[str]
    ) -> Rendering:
        assert prepared.compiled
        rendering = render(prepared.compiled, resolver, Template(self.variables.stand_ins), options)
        rendering.gaps[:0] = prepared.run.gaps
        if unreadable and any(table.node.version for table in rendering.tables):
            message = f"{unreadable[0]} cannot be read, and may be for another version of this model."
            rendering.gaps.append(Gap.of(Finding("dbt-node", "error", message, Span(prepared.run.path))))
        return rendering

    def _locker(self, layout: Layout, options: SyncOptions) -> Locker | None:
        """What keeps the lock. Flags that only some of the contracts were synced with are not remembered."""
        remembered = self.lock.options(layout.project.name)
        if not (options.is_plain or remembered):
            return None
        if not options.is_plain and remembered.get("markers") == "lock":
            return Locker(layout, is_plain=False, options=None)
        is_whole = options.table is None and len(self._others) == len(self._other_versions)
        return Locker(layout, options.is_plain, (options if is_whole else self.options()).flags)

    def _outlying(self, files: list[Path]) -> dict[Path, str]:
        """The folder of each contract that a later sync would not find by itself."""
        usual = [path.resolve() for path in self.workspace.project.contracts or [self.folder]]
        return {
            file: Path(os.path.relpath(file.parent.resolve(), self.folder.resolve())).as_posix()
            for file in files
            if not any(map(file.resolve().is_relative_to, usual))
        }

    @cached_property
    def _discovered(self) -> list[Path]:
        return project_contracts(self.workspace.project, self.folder)

    @cached_property
    def _others(self) -> dict[Path, str | None]:
        """The ids of the contracts that were not chosen; None for one that cannot be read."""
        files, chosen = [], {Path(each.run.path).resolve() for each in self.chosen}
        with suppress(TrothError):
            files += self._discovered
        for folder in sorted(self._nearby):
            with suppress(TrothError):
                files += find_contracts([folder], self.workspace.project)
        others: dict[Path, str | None] = {file: None for file in files if file.resolve() not in chosen}
        for file in others:
            with suppress(TrothError):
                others[file] = self._deferring.library.load(file).id
        return others

    @cached_property
    def _other_versions(self) -> list[Prepared]:
        """The other contracts with a chosen id. They share a folder of tests, so are synced together."""
        ids = {each.run.contract_id for each in self.chosen}
        files = {file.resolve(): file for file, id in self._others.items() if id and id in ids}
        return [self._prepare(file) for file in files.values()]

    def _is_gone(self, name: str) -> bool:
        """Whether no contract has this id any more. Named files or an unreadable contract leave it open."""
        if self.paths and all(Path(path).is_file() for path in self.paths):
            return False
        return None not in self._names and name not in self._names

    @cached_property
    def _names(self) -> set[str | None]:
        """The ids of all the contracts, and their folders' names. None stands for an unreadable one."""
        ids = [*(each.run.contract_id for each in self.chosen), *self._others.values()]
        return {name for id in ids for name in ((id, slug(id)) if id else (None,))}

    def _prepare(self, path: Path) -> Prepared:
        return prepare_deferring(path, self._deferring, self.variables, self.workspace)


def project_contracts(project: Project, dbt_folder: Path) -> list[Path]:
    """The project's contracts, else those below the dbt project, or below here if it lies within.

    From a folder beside the dbt project, here is where troth.toml is.
    """
    folder = dbt_folder.resolve()
    tops = () if Path.cwd().is_relative_to(folder) else (Path(), project.root)
    below = next((top for top in tops if folder.is_relative_to(top.resolve())), dbt_folder)
    return find_contracts((), project, below, may_be_none=True)


def project_lock(project: Project, folder: Path) -> Lock:
    """The lock in a folder. If it is lost, what it held is taken from the last commit that had it."""
    lock = Lock.read(folder)
    if lock.text is None and project.dbt_has_lock:
        with suppress(TrothError):
            lock.subjects = parse(decode(last_committed(lock.path), lock.path), lock.path)
    return lock


def prepare_deferring(
    path: Path, with_stand_ins: Workspace, variables: Deferred, with_values: Workspace
) -> Prepared:
    """A contract compiled for generated files, in which `variables` has a stand-in for each of its own."""
    prepared = prepare(path, with_stand_ins)
    if not (prepared.compiled and variables.stand_ins):
        return prepared
    # A variable's stand-in is no date or duration. That is no mistake of the contract's.
    real = prepare(path, with_values)
    return replace(real, compiled=_excusing_variables(prepared.compiled, real.compiled))


def _excusing_variables(deferred: Compiled, real: Compiled | None) -> Compiled:
    def is_mistake(gap: Gap) -> bool:
        return gap.kind == "mistake" and gap.rule != "variable-unset"

    mistakes = {gap.promise.key for gap in real.gaps if is_mistake(gap)} if real else set()
    gaps = (
        Gap(gap.promise, "unchecked", *VARIABLE_GAP)
        if is_mistake(gap) and gap.promise.key not in mistakes
        else gap
        for gap in deferred.gaps
    )
    return replace(deferred, gaps=tuple(gaps))
