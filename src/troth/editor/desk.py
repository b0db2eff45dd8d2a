"""What the editor works on: the contracts that it may open, those that are open, and where it may write."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from troth.base.errors import TrothError
from troth.contract.reader import Library
from troth.drafting.init import init
from troth.drafting.review_file import REVIEW_FILE
from troth.editor.document import Document
from troth.project.discovery import contracts_below, find_contracts, is_contract
from troth.project.settings import FILE, find_project_file
from troth.project.workspace import StrPath, Workspace, dotenv_files

Basis = dict[Path, object]
"""The files that a verdict rests on, each with the state in which it was read."""


class Desk:
    """All tabs share it, so an edit outlasts its page."""

    def __init__(self, paths: Sequence[StrPath], config_file: StrPath | None = None) -> None:
        self.config_file, self._paths = config_file, paths
        project = Workspace.here(config_file).project
        self._folders = [Path(each) for each in paths or project.contracts if Path(each).is_dir()]
        self._open: dict[Path, Document] = {}
        self._created: list[Path] = []
        named = (
            file for each in paths if not Path(each).is_dir() for file in find_contracts([each], project)
        )
        self._roots = [
            each.resolve() for each in (project.root, *self._folders, *(file.parent for file in named))
        ]
        self.is_dark: bool | None = None

    @property
    def folder(self) -> Path:
        """Where a new contract goes."""
        beside = (path.parent for path in self.contracts())
        return next(iter(self._folders), None) or next(beside, Path("contracts"))

    def contracts(self) -> list[Path]:
        """The files as they are now, and those that are open even if they have gone."""
        project, found = Workspace.here(self.config_file).project, []
        for each in self._paths or project.contracts:
            with suppress(TrothError):  # it has no contract yet, or no longer
                found += (
                    contracts_below(Path(each)) if Path(each).is_dir() else find_contracts([each], project)
                )
        if not (self._paths or project.contracts):
            found = find_contracts((), project, project.root, may_be_none=True)
        return sorted({*map(_relative, found), *self._open, *filter(Path.is_file, self._created)})

    def open(self, path: Path) -> Document:
        if path not in self._open:
            if path not in self.contracts():
                raise TrothError(f"{path.as_posix()} is not one of the project's contracts.")
            self._open[path] = Document(path)
        return self._open[path]

    def unsaved(self) -> dict[Path, str]:
        return {path: each.now.text for path, each in self._open.items() if not each.is_saved}

    def workspace(self, texts: dict[Path, str] | None = None, basis: Basis | None = None) -> Workspace:
        """The project as it would be with every edit saved. `basis` notes each other file that it reads."""
        if basis is not None:
            file = find_project_file() or Path(FILE)
            basis |= {path: self._state_of(path) for path in (file, *dotenv_files(file.parent))}
        workspace, given = Workspace.here(self.config_file), texts or {}
        library = workspace.library.with_texts(self.unsaved() | given)
        if basis is None:
            return replace(workspace, library=library)

        def read(path: Path) -> str:
            if (name := _relative(path)) not in given:
                basis.setdefault(name, self._state_of(name))
            return library.read(path)

        return replace(workspace, library=Library(library.environment, read))

    def still_has(self, basis: Basis) -> bool:
        """Whether all that a verdict rests on is as it was, on disk and in the other tabs."""
        return all(self._state_of(path) == state for path, state in list(basis.items()))

    def _state_of(self, path: Path) -> object:
        if (document := self._open.get(path)) and not document.is_saved:
            return document.now.text
        with suppress(OSError, ValueError):
            return path.stat().st_mtime_ns, path.stat().st_size
        return None

    def save(self, document: Document, replacing: bytes | None = None) -> None:
        self.require_writable(document.path)
        document.save(replacing)

    def create(self, file: Path, table: str, data: str, server: str | None) -> Path:
        """Draft a contract as `troth profile` does or, with no table and no data, as `troth init`."""
        from troth.profiling.profile import profile

        if not file.name.lower().endswith((".odcs.yaml", ".odcs.yml")):
            raise TrothError(f"{file.as_posix()} is not a name for a contract.", "End it in .odcs.yaml.")
        try:
            if file.is_symlink() or file.exists():
                raise TrothError(f"{file.as_posix()} already exists.", "Choose another name.")
        except OSError as error:
            raise TrothError(f"That is not a name for a file: {error.strerror}.") from None
        self.require_writable(file)
        self.require_writable(file.with_name(REVIEW_FILE))
        if table:
            profile(
                table, data=data, server=None if data else server, output=file, config_file=self.config_file
            )
        elif data:
            profile(data, output=file, config_file=self.config_file)
        else:
            init(file)
        self._created.append(_relative(file))
        return self._created[-1]

    def require_writable(self, path: Path) -> None:
        """Refuse all but a contract or a review file in the project, wherever a link may lead."""
        real = path.resolve()
        below = (real.relative_to(root).parts for root in self._roots if real.is_relative_to(root))
        if all(any(part.startswith(".") for part in parts) for parts in below):
            raise TrothError(
                f"{path.as_posix()} lies outside the project, or in a hidden folder.",
                "The editor writes nothing there.",
            )
        if real.name != path.name and not (real.name == REVIEW_FILE or is_contract(real)):
            raise TrothError(
                f"{path.as_posix()} is a link to a file of another kind.", "The editor does not write it."
            )


def _relative(path: Path) -> Path:
    return Path(os.path.relpath(path))
