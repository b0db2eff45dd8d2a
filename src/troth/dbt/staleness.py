"""How a project's files have moved on: since dbt last built them, and since it wrote its manifest.

Code is compared by content wherever the artifacts allow, since a checkout renews the time of every file.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from troth.base.findings import Finding, Severity, Span
from troth.dbt.build import BAD, NO_ROWS, Build
from troth.dbt.finding import DBT_PROJECT_FILE
from troth.dbt.jinja import parsed_once
from troth.dbt.log import BuildLog, Event
from troth.dbt.manifest import CATALOG, MANIFEST, Macro, Manifest, Resource
from troth.dbt.project import DbtProject
from troth.dbt.release import version_in

RULE = "stale-build"
_CODE = (".sql", ".py")
_OF_VARIABLES = (DBT_PROJECT_FILE, "vars.yml")


class _Files:
    """A project's files, beside what its manifest holds of them."""

    def __init__(self, project: DbtProject, manifest: Manifest) -> None:
        self.folder, self.manifest = project.folder, manifest
        self._packages = {
            each.name: os.path.relpath(each.folder, self.folder) for each in project.local_packages
        }
        self.code = cache(self._code)

    def making(self, node: Resource, with_hooks: bool) -> Iterator[tuple[str, Resource | Macro]]:
        """The files that make a node, each with what the manifest read from it."""
        if node.kind == "seed" or node.path.endswith(_CODE):
            yield node.path, node
        for macro in self.manifest.macros_of(node, with_hooks):
            if folder := "." if self.manifest.owns(macro) else self._packages.get(macro.package):
                yield Path(folder, macro.path).as_posix(), macro

    def holds(self, path: str, part: Resource | Macro) -> bool | None:
        """Whether a file still has a node or a macro as the manifest does. None if that cannot be told."""
        if isinstance(part, Macro):
            return _plain(part.code) in (self.code(path) or "")
        if part.kind == "seed":
            return self._has_checksum(part) or None
        then, now = _plain(part.raw_code), self.code(path) or ""
        return then in now if part.kind == "snapshot" else then == now  # a snapshot is one block of its file

    def _code(self, path: str) -> str | None:
        try:
            return _plain((self.folder / path).read_text(encoding="utf-8", errors="replace"))
        except OSError:
            return None

    def _has_checksum(self, seed: Resource) -> bool:
        """Whether a seed has its checksum. One over a megabyte has none."""
        file = self.folder / seed.path
        if not modified(file) or file.stat().st_size > 2**20:
            return False
        text = file.read_bytes().strip()
        forms = (text, text.replace(b"\r\n", b"\n"))  # as dbt hashes it before 1.12, and since
        return any(hashlib.sha256(form).hexdigest() == seed.checksum for form in forms)


class Staleness:
    """Whether what dbt last built is still what the project's files describe."""

    def __init__(
        self, project: DbtProject, build: Build, log: BuildLog | None = None, target: str | None = None
    ) -> None:
        """With a `target`, the builds of other targets do not count."""
        self.project, self.manifest, self._target = project, build.manifest, target
        self._log = log or BuildLog(project)
        self._is_last = not target or self._log.last_target in (None, target)
        """Whether run_results.json is this target's."""
        self.build = build if self._is_last else Build(build.manifest)
        self._files = _Files(project, build.manifest)
        self._finding = cache(self._find)

    def of(self, ids: Iterable[str]) -> list[Finding]:
        """The findings for these nodes and all that they are built from, causes before their effects.

        An error says that a table may not be what the project describes.
        """
        nodes = sorted(self.manifest.upstream(ids), key=lambda id: self._build_order.get(id, 0))
        return list(filter(None, map(self._finding, nodes)))

    def _find(self, id: str) -> Finding | None:
        node = self.manifest.nodes[id]
        if not node.is_buildable:
            return None
        status, is_empty = self._last_result(node)
        severity: Severity = "error"
        hint = f"A check is only as fresh as the last build. Run {self.project.command('build')}."
        if status in BAD:
            fault = "failed in the last build"
            hint = f"dbt's log has the error. Mend it, and run {self.project.command('build')}."
        elif status == "skipped":
            fault = "was skipped in the last build, since something before it failed"
        elif is_empty and (node.kind != "seed" or self._empties_seeds):
            fault = "was last built with --empty, so it has no rows"
        elif edited := self._edited(node) or self._left_behind(node):
            fault = f"was last built before {edited.as_posix()} changed"
        elif id in self._failed_a_test:
            severity, fault = "warning", "has failed a test in dbt since it was built"
        else:
            return None
        span = Span((self.project.folder / node.path).as_posix())
        return Finding(RULE, severity, f"The {node.kind} {node.name} {fault}.", span, hint)

    def _last_result(self, node: Resource) -> tuple[str | None, bool]:
        """Its status, and whether it ran with `--empty`. The log has both once another command has run."""
        status, logged = self.build.status(node.id), self._logged(node)
        was_empty = logged and (logged.run.is_empty or (logged.run.seems_empty and not self._has_own_limit))
        if status:
            return status, self.build.is_empty or bool(was_empty and not self.build.is_one_run)
        return logged.status if logged else None, bool(was_empty)

    @cached_property
    def _has_own_limit(self) -> bool:
        return any(NO_ROWS.search(node.raw_code) for node in self.manifest.nodes.values())

    @property
    def _empties_seeds(self) -> bool:
        return (version_in(self.manifest.dbt_version or "") or ()) >= (1, 12)

    def _logged(self, node: Resource) -> Event | None:
        """Its last event on the target. The manifest may be another target's, with other schemas."""
        event = self._log.last(node, self._target)
        return event or (self._logged_anywhere(node, self._target) if self._target else None)

    def _logged_anywhere(self, node: Resource, target: str | None) -> Event | None:
        """Its last event in any schema, unless another node's table has its name."""
        is_alone = sum(each.is_buildable for each in self.manifest.named(node.identifier)) == 1
        return self._log.last(node, target, anywhere=is_alone)

    def _built_at(self, node: Resource) -> float:
        """When the target last built a node, or 0. The files under `run/` are of whichever did so last."""
        ours, latest = self._logged(node), self._logged_anywhere(node, None)
        is_ours = ours is latest if latest else self._is_last
        ran = last_run(self.project, node)
        if is_ours and ran:
            return ran
        return (ours.run.started or ran) if ours else 0

    @cached_property
    def _failed_a_test(self) -> set[str]:
        """The nodes with a test that has failed since they were built, and has not passed again."""
        failed = (id for id, result in self.build.tests.items() if result.status in BAD)
        nodes = {parent for id in failed for parent in self.manifest.parents(id)}
        for test in (node for node in self.manifest.nodes.values() if node.is_test):
            if (event := self._log.last(test, self._target)) and event.status in BAD:
                for id in self.manifest.parents(test.id):
                    built = self._logged(self.manifest.nodes[id])
                    if built and built.run.place <= event.run.place and not self.build.status(test.id):
                        nodes.add(id)
        return nodes

    def _edited(self, node: Resource) -> Path | None:
        """A file that changed since the node was built: by content if the manifest tells, else by time."""
        is_exact = self.build.is_one_run and self.build.status(node.id) == "success"
        built_at = self._built_at(node)
        for path, part in self._made_of(node):
            file = self.project.folder / path
            is_same = self._files.holds(path, part) if is_exact and part else None
            if is_same is False or (is_same is None and modified(file) > built_at > 0):
                return file
        return None

    def _left_behind(self, node: Resource) -> Path | None:
        """An edited file upstream that dbt has built since it last built this table. A view follows it."""
        if node.materialized == "view" or not (built_at := self._built_at(node)):
            return None
        edits = (self._built_edits[id] for id in self.manifest.parents(node.id))
        return next((file for when, file in edits if when > built_at), None)

    @cached_property
    def _built_edits(self) -> dict[str, tuple[float, Path]]:
        """For each node, the time and the file of the latest edit that dbt has built, in it or upstream."""
        latest = dict.fromkeys(self.manifest.nodes, (0.0, Path()))
        for node in (self.manifest.nodes[id] for id in self._build_order):
            edits = [latest[id] for id in (node.id, *self.manifest.parents(node.id))]
            if node.is_buildable and (built_at := self._built_at(node)):
                files = (self.project.folder / path for path, _ in self._made_of(node))
                edits += ((time, file) for file in files if (time := modified(file)) <= built_at)
            latest[node.id] = max(edits)
        return latest

    @cached_property
    def _build_order(self) -> dict[str, int]:
        """Each node's place in an order in which parents come first."""
        parents = {id: self.manifest.parents(id) for id in sorted(self.manifest.nodes)}
        try:
            return {id: place for place, id in enumerate(TopologicalSorter(parents).static_order())}
        except CycleError:  # which dbt parses, and cannot build
            return {}

    def _made_of(self, node: Resource) -> Iterator[tuple[str, Resource | Macro | None]]:
        """The project's files that make a node, each with what the manifest read from it, if anything."""
        owned = filter(self.manifest.owns, (node, *self._inlined(node)))
        made = [each for part in owned for each in self._files.making(part, with_hooks=True)]
        yield from made
        codes = (part.code if isinstance(part, Macro) else part.raw_code for _, part in made)
        if any("var" in parsed_once(code).names for code in codes):
            yield from ((path, None) for path in _OF_VARIABLES)

    def _inlined(self, node: Resource) -> Iterator[Resource]:
        """The ephemeral models that are part of a node. They are never built themselves."""
        for parent in (self.manifest.nodes[id] for id in self.manifest.parents(node.id)):
            if parent.ephemeral:
                yield parent
                yield from self._inlined(parent)


@dataclass(frozen=True)
class Drift:
    """What the manifest does not know of the project's files."""

    edited: Mapping[str, str]
    """The present code of each resource whose file or macros have changed, by its id."""
    added: Mapping[str, str]
    """The code of each file that the manifest does not have, by its path."""
    others: tuple[str, ...]
    """Files that are gone, and YAML that is newer than the manifest."""
    catalog_is_old: bool


def find_drift(project: DbtProject, manifest: Manifest) -> Drift:
    files = _Files(project, manifest)
    ours = list(filter(manifest.owns, manifest.resources.values()))
    coded = [each for each in ours if each.kind in ("model", "snapshot") and each.path.endswith(_CODE)]
    listed = {each.path for each in ours} | manifest.disabled_paths
    times = {
        file.relative_to(project.folder).as_posix(): modified(file)
        for file in (project.file, *project.files("model", "snapshot"))
        if file.suffix in (*_CODE, ".yml", ".yaml")
        and ".odcs." not in file.name  # contracts may lie among them
        and file.is_relative_to(project.folder)
    }
    parsed_at, catalogued_at = (modified(project.target / name) for name in (MANIFEST, CATALOG))
    return Drift(
        edited={
            each.id: code
            for each in coded
            if (code := files.code(each.path)) is not None
            and not all(files.holds(path, part) for path, part in files.making(each, with_hooks=False))
        },
        added={path: files.code(path) or "" for path in times if path.endswith(_CODE) and path not in listed},
        others=(
            *(each.path for each in coded if files.code(each.path) is None),
            *(path for path, time in times.items() if not path.endswith(_CODE) and time > parsed_at),
        ),
        catalog_is_old=any(path.endswith(_CODE) and time > catalogued_at > 0 for path, time in times.items()),
    )


def _plain(code: str) -> str:
    return code.replace("\r\n", "\n").lstrip("\ufeff").strip()


def run_files(project: DbtProject, node: Resource) -> list[Path]:
    """What dbt wrote when it last ran a node. Unlike its results, that outlives the next command."""
    path = project.target / "run" / node.package / node.path
    # dbt 2 writes a seed's as SQL, and a snapshot's into a folder of its file's name.
    return list(filter(Path.is_file, {path, path.with_suffix(".sql"), *path.glob("**/*.sql")}))


def last_run(project: DbtProject, node: Resource) -> float:
    """When dbt last ran a node, or 0."""
    return max(map(modified, run_files(project, node)), default=0)


def modified(file: Path) -> float:
    """When a file was last changed, or 0 if there is none."""
    try:
        return file.stat().st_mtime
    except OSError:
        return 0
