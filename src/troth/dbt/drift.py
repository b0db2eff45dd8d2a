"""How a project's files have moved on since dbt wrote its manifest.

Code is compared by content wherever the manifest allows, since a checkout renews the time of every file.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from troth.dbt.finding import DBT_PROJECT_FILE
from troth.dbt.manifest import CATALOG, MANIFEST, Macro, Manifest, Resource
from troth.dbt.project import DbtProject

_CODE, _YAML = (".sql", ".py"), (".yml", ".yaml")


class Files:
    """A project's files, beside what its manifest holds of them."""

    def __init__(self, project: DbtProject, manifest: Manifest) -> None:
        self.folder, self.manifest = project.folder, manifest
        self._project = project
        local = {each.name: os.path.relpath(each.folder, self.folder) for each in project.local_packages}
        self._packages = {**local, manifest.project or "": "."}
        self.code = cache(_code)

    def making(self, node: Resource, with_hooks: bool) -> Iterator[tuple[Path, Resource | Macro]]:
        """The files that make a node, each with what the manifest read from it."""
        own = [node] if node.kind == "seed" or node.path.endswith(_CODE) else []
        parts: list[Resource | Macro] = [*own, *self.manifest.macros_of(node, with_hooks)]
        return ((path, part) for part in parts for path in self.local([(part.package, part.path)]))

    def describing(self, nodes: Iterable[Resource]) -> list[Path]:
        """The YAML files that define or describe some nodes."""
        files = self.local(each for node in nodes for each in node.paths)
        return [file for file in files if file.suffix in _YAML]

    def settings_of(self, node: Resource) -> list[Path]:
        """The project's dbt_project.yml, and that of the node's package."""
        return self.local((package, DBT_PROJECT_FILE) for package in (self.manifest.project, node.package))

    @cached_property
    def newest_shared(self) -> Path:
        """The YAML or macro that was edited last. A folder stands for a file that came or went."""
        projects = (self._project, *self._project.local_packages)
        folders = (folder for each in projects for folder in each.all_folders if folder.is_dir())
        found = (path for folder in folders for path in (*folder.rglob(""), *folder.rglob("*.y*ml")))
        others = (file for each in projects for file in (each.file, *each.files("macro")))
        return max((path for path in (*others, *found) if not _is_contract(path)), key=modified)

    def local(self, paths: Iterable[tuple[str | None, str]]) -> list[Path]:
        """The files at these paths in packages, except in installed ones, which nobody edits."""
        known = ((self._packages[name], path) for name, path in paths if name in self._packages)
        return list(dict.fromkeys(self.folder.joinpath(*each) for each in known))

    def holds(self, file: Path, part: Resource | Macro) -> bool | None:
        """Whether a file still has a node or a macro as the manifest does. None if that cannot be told."""
        if isinstance(part, Macro):
            return _plain(part.code) in (self.code(file) or "")
        if part.kind == "seed":
            return _has_checksum(file, part) or None
        then, now = _plain(part.raw_code), self.code(file) or ""
        return then in now if part.kind == "snapshot" else then == now  # a snapshot is one block of its file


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
    files = Files(project, manifest)
    ours = list(filter(manifest.owns, manifest.resources.values()))
    coded = [each for each in ours if each.kind in ("model", "snapshot") and each.path.endswith(_CODE)]
    listed = {each.path for each in ours} | manifest.disabled_paths
    times = {
        file.relative_to(project.folder).as_posix(): modified(file)
        for file in (project.file, *project.files("model", "snapshot"))
        if file.suffix in (*_CODE, *_YAML) and not _is_contract(file) and file.is_relative_to(project.folder)
    }
    unlisted = (path for path in times if path.endswith(_CODE) and path not in listed)
    parsed_at, catalogued_at = (modified(project.target / name) for name in (MANIFEST, CATALOG))
    return Drift(
        edited={
            each.id: code
            for each in coded
            if (code := files.code(project.folder / each.path)) is not None
            and not all(files.holds(path, part) for path, part in files.making(each, with_hooks=False))
        },
        added={path: files.code(project.folder / path) or "" for path in unlisted},
        others=(
            *(each.path for each in coded if files.code(project.folder / each.path) is None),
            *(path for path, time in times.items() if not path.endswith(_CODE) and time > parsed_at),
        ),
        catalog_is_old=any(path.endswith(_CODE) and time > catalogued_at > 0 for path, time in times.items()),
    )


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


def _is_contract(file: Path) -> bool:
    """Contracts may lie among dbt's files."""
    return ".odcs." in file.name


def _plain(code: str) -> str:
    return code.replace("\r\n", "\n").lstrip("\ufeff").strip()


def modified(file: Path) -> float:
    """When a file was last changed, or 0 if there is none."""
    try:
        return file.stat().st_mtime
    except OSError:
        return 0
