"""A dbt project as it was at a commit, in a scratch folder in which dbt can compile it."""

import os
from collections.abc import Collection
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from troth.base.errors import TrothError
from troth.dbt.layout import Layout
from troth.dbt.project import READ_BY_DBT, DbtProject
from troth.project.discovery import is_named_as_contract
from troth.project.git import Checkout, Commit


class FormerProject:
    """The project at a commit. Nothing is checked out until it is asked about, and that ends with `stack`."""

    def __init__(self, project: DbtProject, commit: Commit, stack: ExitStack) -> None:
        self._now, self.commit, self._stack = project, commit, stack

    @cached_property
    def changed(self) -> list[Path]:
        """The files that dbt reads and that differ, as absolute paths. A folder is a submodule or a link."""
        files = (file for file in self.commit.changed if self._is_dbts(file) or self._is_package(file))
        return sorted(file for file in files if file.suffix != ".md")

    @cached_property
    def layout(self) -> Layout:
        """Raises `TrothError` if the commit has no project there that can be read."""
        if not (folder := self.of(self._now.folder)).joinpath(self._now.file.name).is_file():
            raise TrothError(f"The base has no {self._now.file.as_posix()}.")
        project = DbtProject(folder)
        self._lend_packages(project)
        return Layout(project)

    def seed(self, path: str) -> Path:
        """A file with the rows that a seed had, by its path in the project. A large one is empty."""
        now = self._now.folder / path
        return self.of(now) if now.resolve() in self.commit.changed else now

    def of(self, path: Path) -> Path:
        """The place in the scratch folder of a path in the working tree."""
        return self._checkout.of(path.absolute())

    @cached_property
    def _checkout(self) -> Checkout:
        """dbt reads no seed in order to compile, so one that is unchanged or too large is left empty."""
        commit = self.commit
        paths = [path for path in (*commit.blobs, *commit.oversized) if self._is_dbts(_absolute(path))]
        unread = {path for path in paths if path.suffix == ".csv" and _absolute(path) not in commit.changed}
        contents = dict.fromkeys(paths, b"") | commit.read(set(paths) - unread)
        return self._stack.enter_context(commit.checked_out(contents))

    @cached_property
    def _places(self) -> Collection[Path]:
        """The folders and files that dbt reads. A path or a link may lead out of the project."""
        projects = (self._now, *self._now.local_packages)
        places = {folder.resolve() for each in projects for folder in (each.folder, *each.all_folders)}
        links = (link for link in map(_absolute, self.commit.links) if not places.isdisjoint(link.parents))
        return places | set(map(Path.resolve, links))

    def _is_dbts(self, file: Path) -> bool:
        is_read = file.suffix in (*READ_BY_DBT, ".md") or file.name == ".dbtignore"
        return is_read and not is_named_as_contract(file) and self._is_inside(file)

    def _is_package(self, path: Path) -> bool:
        return path.is_dir() and self._is_inside(path)

    def _is_inside(self, path: Path) -> bool:
        return any(each in self._places for each in (path, *path.parents))

    def _lend_packages(self, former: DbtProject) -> None:
        """Give it the packages that are installed now. A local one is the commit's own, if that has it."""
        local = {each.name: each.folder for each in former.local_packages if each.name}
        installed = self._now.installed
        for package in sorted(installed.iterdir()) if installed and installed.is_dir() else ():
            link = self.of(package)
            if link.is_relative_to(self._checkout.scratch) and not link.exists():
                with suppress(OSError):  # Windows may not allow links, and then dbt says what it lacks
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.unlink(missing_ok=True)
                    link.symlink_to(local.get(package.name, package.resolve()), target_is_directory=True)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 - `resolve` would follow a link
