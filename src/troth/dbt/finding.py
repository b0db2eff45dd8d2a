"""Finding the dbt project that goes with the contracts. Every command asks here, so all get the same one."""

import os
from collections.abc import Iterator
from pathlib import Path

from troth.base import inputs
from troth.base.errors import TrothError
from troth.dbt.release import variable
from troth.project.discovery import INSTALLED
from troth.project.settings import FILE, Project

DBT_PROJECT_FILE = "dbt_project.yml"
_DEPTH = 3
"""How far down a repository is searched. `troth test` pays for it in one that has no dbt."""


def find_dbt_project(
    given: str | os.PathLike[str] | None, project: Project, search_below: bool = True
) -> Path | None:
    """The folder that is named, else the nearest here or above, else the repository's only one.

    Raises `TrothError` if there are several, or if one was asked for and there is none.
    """
    if named := given or project.dbt_project_dir or variable("PROJECT_DIR", os.environ):
        if not _is_project(folder := Path(named)):
            raise _missing(f"in {folder}")
    elif found := next(_nearby(project, search_below), None):
        folder = Path(os.path.relpath(found))
    elif project.has_dbt_table:
        raise _missing()
    else:
        return None
    inputs.add_tree(folder, (".sql", ".py", ".yml", ".yaml", ".csv"))
    return folder


def require_dbt_project(given: str | os.PathLike[str] | None, project: Project) -> Path:
    """The folder that `find_dbt_project` finds, for a command that cannot do without one."""
    if folder := find_dbt_project(given, project):
        return folder
    raise _missing()


def _nearby(project: Project, search_below: bool) -> Iterator[Path]:
    upward = [Path.cwd(), *Path.cwd().parents]
    yield from filter(_is_project, upward)
    if not search_below:
        return
    if project.file:
        yield from _below(project.root, _DEPTH)
    elif top := next((folder for folder in upward if os.path.lexists(folder / ".git")), None):
        for folder in upward[: upward.index(top) + 1]:
            yield from _below(folder, _DEPTH)
    else:  # this may be a home folder, full of projects that have nothing to do with the contracts
        yield from _below(Path(), 1)


def _below(top: Path, depth: int) -> list[Path]:
    """The project that lies least deep, if there is one."""
    level = [top]
    for _ in range(depth):
        level = [inner for folder in level for inner in _subfolders(folder)]
        found = list({folder.resolve(): folder for folder in filter(_is_project, level)}.values())
        if len(found) > 1:
            names = ", ".join(sorted(folder.relative_to(top).as_posix() for folder in found))
            hint = f"Name one with `project_dir` under [dbt] in {FILE}, or in DBT_PROJECT_DIR: {names}."
            raise TrothError(f"There are several dbt projects in {top.resolve()}.", hint)
        if found:
            return found
    return []


def _subfolders(folder: Path) -> list[Path]:
    _, names, _ = next(os.walk(folder), ("", [], []))  # nothing, if it cannot be read
    return [folder / name for name in names if not name.startswith(".") and name not in INSTALLED]


def _is_project(folder: Path) -> bool:
    return os.path.isfile(folder / DBT_PROJECT_FILE)  # noqa: PTH113 (Path raises where a permission is missing)


def _missing(where: str = "here, in a folder above or in the repository") -> TrothError:
    hint = f"Name the dbt project with --project-dir, or with `project_dir` under [dbt] in {FILE}."
    return TrothError(f"There is no {DBT_PROJECT_FILE} {where}.", hint)
