"""A project's files: which of them make a node, when they changed, and whether the manifest has them so."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import chain, groupby, product, takewhile
from math import inf
from pathlib import Path

from troth.dbt.finding import DBT_PROJECT_FILE
from troth.dbt.manifest import Macro, Manifest, Resource
from troth.dbt.project import KINDS, PACKAGE_LISTS, DbtProject
from troth.project.discovery import is_named_as_contract
from troth.project.git import had_until

CODE, YAML = (".sql", ".py"), (".yml", ".yaml")
_SETTINGS = (DBT_PROJECT_FILE, "vars.yml", ".dbtignore", *PACKAGE_LISTS)
_SECONDS_TO_COPY = 3


class Files:
    """A project's files, beside what its manifest holds of them. A folder stands for a file that went."""

    def __init__(self, project: DbtProject, manifest: Manifest) -> None:
        self.folder, self.manifest = project.folder, manifest
        self._project, self._projects = project, (project, *project.local_packages)
        local = {each.name: os.path.relpath(each.folder, self.folder) for each in project.local_packages}
        self._packages = {**local, manifest.project or "": "."}
        self.code, self.changed = cache(_code), cache(self._changed)
        self._arrived, self._newest_among = cache(_arrived), cache(self._find_newest_among)

    def making(self, node: Resource, with_hooks: bool) -> Iterator[tuple[Path, Resource | Macro]]:
        """The files that make a node, each with what the manifest read from it."""
        own = [node] if node.kind == "seed" or node.path.endswith(CODE) else []
        return self.holding([*own, *self.manifest.macros_of(node, with_hooks)])

    def holding(self, parts: Iterable[Resource | Macro]) -> Iterator[tuple[Path, Resource | Macro]]:
        return ((path, part) for part in parts for path in self._local([(part.package, part.path)]))

    def describing(self, nodes: Iterable[Resource], anywhere: bool = True) -> Iterator[Path]:
        """The YAML that describes some nodes. For one with none any may have, or else any among its kind."""
        for node in nodes:
            if own := [file for file in self._local(node.paths) if file.suffix in YAML]:
                yield from own
            elif node.package in self._packages:
                yield self._newest_among(KINDS if anywhere else (node.kind,))

    @cached_property
    def settings(self) -> list[Path]:
        """Each dbt_project.yml, and the other files beside it that dbt reads, or did."""
        return list(filter(self.changed, self._local(product(self._packages, _SETTINGS))))

    @cached_property
    def newest_for_all(self) -> Path:
        """Of the settings and the macros, which any table may depend on, what changed last."""
        macros = (each for each in self._paths("macro") if each.suffix not in YAML)
        return max((*self.settings, *macros), key=self.changed)

    @cached_property
    def newest_shared(self) -> Path:
        """The same, with all the YAML."""
        return max(self.newest_for_all, self._newest_among(KINDS), key=self.changed)

    def of_macros(self, package: str, path: str) -> Path | None:
        """The file at a path in the project or a local package, if that is one for macros."""
        for file in self._local([(package, path)]):
            if file.suffix not in YAML and any(map(file.is_relative_to, self._folders("macro"))):
                return file
        return None

    def is_still_committed(self, file: Path) -> bool:
        """Whether it was deleted, and git has no time for that yet."""
        return self._deleted.get(file) == inf

    def newer(self, files: Iterable[Path], moment: float) -> Path | None:
        """The first of some files that has changed since, or is gone."""
        return next((file for file in files if not 0 < self.changed(file) <= moment), None)

    def holds(self, file: Path, part: Resource | Macro) -> bool | None:
        """Whether a file still has a node or a macro as the manifest does. None if that cannot be told."""
        if isinstance(part, Macro):
            return _plain(part.code) in (self.code(file) or "")
        if part.kind == "seed":
            return _has_checksum(file, part) or None
        then, now = _plain(part.raw_code), self.code(file) or ""
        return then in now if part.kind == "snapshot" else then == now  # a snapshot is one block of its file

    def _changed(self, file: Path) -> float:
        """When a file was edited or deleted, or came here with an older time. 0 if nothing tells of one."""
        if not file.exists():
            return min(self._deleted.get(file, 0), modified(_above(file)))
        above = takewhile(lambda folder: folder != self.folder, file.parents)
        arrivals = (time for time in map(self._arrived, (file, *above)) if time > self._copied_by)
        return max([modified(file) or 1, *arrivals])  # an image may date all its files at 0

    @cached_property
    def _deleted(self) -> dict[Path, float]:
        """The settings and the outermost folders that are gone, each with the time until which git had it.

        The folder above them cannot stand for them: all sorts of things renew it, as each run on DuckDB does.
        """
        paths = (*self._local(product(self._packages, _SETTINGS)), *chain(*map(self._folders, KINDS)))
        missing = sorted((path for path in paths if not path.exists()), key=_above)
        return {path: time for each in groupby(missing, _above) for path, time in had_until(*each).items()}

    @cached_property
    def _copied_by(self) -> float:
        """When the project came here along with dbt's record of it, which is no edit."""
        return max(map(_arrived, (self._project.target / "run", self._project.logs))) + _SECONDS_TO_COPY

    def _find_newest_among(self, kinds: tuple[str, ...]) -> Path:
        """Of the YAML in the folders for some kinds, what changed last. Contracts may lie among it."""
        found = (
            each for kind in kinds for each in self._paths(kind) if each.suffix in YAML or not each.is_file()
        )
        ours = (each for each in found if not is_named_as_contract(each))
        return max(ours, key=self.changed, default=self.settings[0])

    def _paths(self, kind: str) -> Iterator[Path]:
        """The files of a kind, here and in the local packages, and then their folders, also deleted ones."""
        yield from (self._here(file) for project in self._projects for file in project.files(kind))
        yield from (folder for top in self._folders(kind) for folder in top.rglob(""))
        yield from (top for top in self._folders(kind) if top in self._deleted)

    def _folders(self, kind: str) -> Iterator[Path]:
        return (self._here(folder) for project in self._projects for folder in project.folders(kind))

    def _here(self, path: Path) -> Path:
        """A path, spelt from the project's folder as all others are."""
        return self.folder / os.path.relpath(path, self.folder)

    def _local(self, paths: Iterable[tuple[str | None, str | Path]]) -> list[Path]:
        """The files at these paths in packages, except in installed ones, which nobody edits."""
        known = ((self._packages[name], path) for name, path in paths if name in self._packages)
        return list(dict.fromkeys(self.folder.joinpath(*each) for each in known))


def modified(file: Path) -> float:
    """The time of a file's last edit, or 0 if there is none."""
    try:
        return file.stat().st_mtime
    except OSError:
        return 0


def _above(path: Path) -> Path:
    """The nearest folder that is there."""
    return next(filter(Path.is_dir, path.parents), path.parent)


def _arrived(file: Path) -> float:
    """When `mv`, `cp -p` or `rsync` put a file in place and kept its older time, or else 0."""
    with suppress(OSError):
        if (status := file.stat()).st_ctime > status.st_mtime:
            return status.st_ctime
    return 0


def _code(file: Path) -> str | None:
    try:
        return _plain(file.read_text(encoding="utf-8", errors="replace"))
    except OSError:
        return None


def _has_checksum(file: Path, seed: Resource) -> bool:
    """Whether a seed's file has its checksum. One over a megabyte has none."""
    if not modified(file) or file.stat().st_size > 2**20:
        return False
    text = file.read_bytes().strip()
    forms = (text, text.replace(b"\r\n", b"\n"))  # as dbt hashes it before 1.12, and since
    return any(hashlib.sha256(form).hexdigest() == seed.checksum for form in forms)


def _plain(code: str) -> str:
    return code.replace("\r\n", "\n").lstrip("\ufeff").strip()
