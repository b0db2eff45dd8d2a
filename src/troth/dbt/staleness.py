"""How a project's files have moved on: since dbt last built them, and since it wrote its manifest.

Code is compared by content wherever the artifacts allow, since a checkout renews the time of every file.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from troth.base.findings import Finding, Span
from troth.dbt.build import BAD, Build
from troth.dbt.log import BuildLog
from troth.dbt.manifest import CATALOG, MANIFEST, Manifest, Resource
from troth.dbt.project import DbtProject

RULE = "stale-build"
_CODE = (".sql", ".py")


class _Files:
    """A project's files, beside what its manifest holds of them."""

    def __init__(self, project: DbtProject, manifest: Manifest) -> None:
        self.folder, self.manifest = project.folder, manifest
        self._packages = {
            each.name: os.path.relpath(each.folder, self.folder) for each in project.local_packages
        }
        self.code = cache(self._code)

    def compared(self, node: Resource, with_hooks: bool) -> Iterator[tuple[str, bool | None]]:
        """The files that make a node, each with whether it is as in the manifest, if that says."""
        if node.kind == "seed":
            yield node.path, self._has_checksum(node) or None
        elif node.path.endswith(_CODE):
            then, now = _plain(node.raw_code), self.code(node.path) or ""
            yield node.path, then in now if node.kind == "snapshot" else then == now  # one block of its file
        for macro in self.manifest.macros_of(node, with_hooks):
            if folder := "." if self.manifest.owns(macro) else self._packages.get(macro.package):
                path = Path(folder, macro.path).as_posix()
                yield path, _plain(macro.code) in (self.code(path) or "")

    def _code(self, path: str) -> str | None:
        try:
            return _plain((self.folder / path).read_text(encoding="utf-8", errors="replace"))
        except OSError:
            return None

    def _has_checksum(self, seed: Resource) -> bool:
        """Whether a seed has its checksum. One over a megabyte has none, and versions hash differently."""
        file = self.folder / seed.path
        if not modified(file) or file.stat().st_size > 2**20:
            return False
        return hashlib.sha256((self.code(seed.path) or "").encode()).hexdigest() == seed.checksum


class Staleness:
    """Whether what dbt last built is still what the project's files describe."""

    def __init__(
        self, project: DbtProject, build: Build, log: BuildLog | None = None, target: str | None = None
    ) -> None:
        """With a `target`, the builds of other targets do not count."""
        self.project, self.manifest, self._target = project, build.manifest, target
        self._log = log or BuildLog(project)
        self._is_last = not target or self._log.last_target in (None, target)
        """Whether the results and the files under `run/` are this target's."""
        self.build = build if self._is_last else Build(build.manifest)
        self._files = _Files(project, build.manifest)
        self._finding = cache(self._find)

    def of(self, ids: Iterable[str]) -> list[Finding]:
        """The findings for these nodes, and for all that they are built from."""
        return list(filter(None, map(self._finding, sorted(self.manifest.upstream(ids)))))

    def _find(self, id: str) -> Finding | None:
        node = self.manifest.nodes[id]
        if not node.is_buildable:
            return None
        if status := self.build.status(id):
            is_empty = self.build.is_empty
        else:  # another command has run since
            logged = self._log.last(node, self._target)
            status, is_empty = (logged.status, logged.is_empty) if logged else (None, False)
        if status in BAD:
            fault = "failed in the last build"
        elif status == "skipped":
            fault = "was skipped in the last build, since something before it failed"
        elif status and node.kind != "seed" and is_empty:
            fault = "was last built with --empty, so it has no rows"
        elif self._is_last and (edited := self._edited(node) or self._left_behind(node)):
            fault = f"was last built before {edited.as_posix()} changed"
        elif id in self._failed_a_test:
            fault = "failed a test in the last build, or since"
        else:
            return None
        hint = (
            f"A check is only as fresh as the last build. Run {self.project.command('build')}, or `troth ci`."
        )
        span = Span((self.project.folder / node.path).as_posix())
        return Finding(RULE, "warning", f"The {node.kind} {node.name} {fault}.", span, hint)

    @cached_property
    def _failed_a_test(self) -> set[str]:
        """The nodes with a test that has failed since they were built, and has not passed again."""
        failed = (id for id, result in self.build.tests.items() if result.status in BAD)
        nodes = {parent for id in failed for parent in self.manifest.parents(id)}
        for test in (node for node in self.manifest.nodes.values() if node.is_test):
            if (event := self._log.last(test, self._target)) and event.status in BAD:
                for id in self.manifest.parents(test.id):
                    built = self._log.last(self.manifest.nodes[id], self._target)
                    if built and built.run <= event.run and not self.build.status(test.id):
                        nodes.add(id)
        return nodes

    def _edited(self, node: Resource) -> Path | None:
        """A file that changed since the node was built: by content if the manifest tells, else by time."""
        is_exact = self.build.is_one_run and self.build.status(node.id) == "success"
        built_at = last_run(self.project, node)
        for file, is_same in self._made_of(node):
            if not is_same if is_exact and is_same is not None else modified(file) > built_at > 0:
                return file
        return None

    def _left_behind(self, node: Resource) -> Path | None:
        """An edited file upstream that dbt has built since it last built this table. A view follows it."""
        if node.materialized == "view" or not (built_at := last_run(self.project, node)):
            return None
        edits = (self._built_edits[id] for id in self.manifest.parents(node.id))
        return next((file for when, file in edits if when > built_at), None)

    @cached_property
    def _built_edits(self) -> dict[str, tuple[float, Path]]:
        """For each node, the time and the file of the latest edit that dbt has built, in it or upstream."""
        latest = dict.fromkeys(self.manifest.nodes, (0.0, Path()))
        parents = {id: self.manifest.parents(id) for id in latest}
        with suppress(CycleError):  # which dbt parses, and cannot build
            for node in (self.manifest.nodes[id] for id in TopologicalSorter(parents).static_order()):
                edits = [latest[id] for id in (node.id, *parents[node.id])]
                if node.is_buildable and (built_at := last_run(self.project, node)):
                    times = ((modified(file), file) for file, _ in self._made_of(node))
                    edits += (each for each in times if each[0] <= built_at)
                latest[node.id] = max(edits)
        return latest

    def _made_of(self, node: Resource) -> Iterator[tuple[Path, bool | None]]:
        """The project's files that make a node, each with whether it is as in the manifest, if that says."""
        for part in filter(self.manifest.owns, (node, *self._inlined(node))):
            for path, is_same in self._files.compared(part, with_hooks=True):
                yield self.project.folder / path, is_same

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
            and not all(is_same for _, is_same in files.compared(each, with_hooks=False))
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
