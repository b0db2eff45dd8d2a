"""How a project's files have moved on since dbt wrote its manifest.

Code is compared by content wherever the manifest allows, since a checkout renews the time of every file.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from troth.dbt.files import CODE, YAML, Files, modified
from troth.dbt.manifest import CATALOG, MANIFEST, Manifest
from troth.dbt.project import DbtProject
from troth.project.discovery import is_named_as_contract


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
    coded = [each for each in ours if each.kind in ("model", "snapshot") and each.path.endswith(CODE)]
    listed = {each.path for each in ours} | manifest.disabled_paths
    times = {
        file.relative_to(project.folder).as_posix(): modified(file)
        for file in (project.file, *project.files("model", "snapshot"))
        if file.suffix in (*CODE, *YAML)
        and not is_named_as_contract(file)
        and file.is_relative_to(project.folder)
    }
    unlisted = (path for path in times if path.endswith(CODE) and path not in listed)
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
            *(path for path, time in times.items() if not path.endswith(CODE) and time > parsed_at),
        ),
        catalog_is_old=any(path.endswith(CODE) and time > catalogued_at > 0 for path, time in times.items()),
    )
