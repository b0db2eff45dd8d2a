"""How a project's files have moved on since dbt wrote its manifest.

Code is compared by content wherever the manifest allows, since a checkout renews the time of every file.
"""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from troth.dbt.manifest import CATALOG, MANIFEST, Macro, Manifest, Resource
from troth.dbt.project import DbtProject

_CODE = (".sql", ".py")


class Files:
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


def modified(file: Path) -> float:
    """When a file was last changed, or 0 if there is none."""
    try:
        return file.stat().st_mtime
    except OSError:
        return 0
