"""Which files a contract's `path` may reach.

Any text file parses as CSV, and a report may quote it, so it reaches only data.
"""

import os
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from shlex import quote

from troth.base import inputs
from troth.base.errors import TrothError
from troth.contract.model import Server
from troth.contract.variables import Environment
from troth.engines.files.datafile import shown
from troth.engines.files.discovery import DELTA_LOG, EXTENSIONS, extension
from troth.engines.protocol import Settings

ALLOWED = "TROTH_ALLOWED_PATHS"


def allowed_folders(settings: Settings) -> list[Path]:
    return [_real(folder) for folder in settings.environment.get(ALLOWED, "").split(os.pathsep) if folder]


def require_allowed_files(files: Iterable[Path], server: Server, settings: Settings) -> None:
    """Refuse a file that may not be read, before any is opened. What `--data` names is always allowed."""
    if not server.pinned:
        require_allowed_from(files, server.folder, settings)
        return
    for file in files:
        inputs.add(file)


def require_allowed_from(files: Iterable[Path], start: Path, settings: Settings) -> None:
    """Refuse a file that may not be read by a path that starts from this folder."""
    allowed, project = allowed_folders(settings), _real(Environment.of(settings.environment).project)
    own = _real(start)
    homes = (project,) if own.is_relative_to(project) else (project, own)
    real_folder = cache(_real)  # a table may have a great many files, and few folders

    @cache
    def fault_of(folder: Path, is_hidden: bool, is_data: bool) -> str | None:
        if allowed:
            return None if any(map(folder.is_relative_to, allowed)) else f"is outside {ALLOWED}"
        if is_hidden or all(_is_hidden(folder, home) for home in homes):
            return "is hidden, or lies in a hidden folder"
        if is_data or folder.name == DELTA_LOG or any(map(folder.is_relative_to, homes)):
            return None
        return "lies outside the project, and is not named like a data file"

    for file in files:
        inputs.add(file)
        real = _real(file) if file.is_symlink() else file
        folder = real_folder(real.parent)
        if fault := fault_of(folder, real.name.startswith("."), extension(real) in EXTENSIONS):
            real, listed = folder / real.name, os.pathsep.join(map(str, [*allowed, folder]))
            what = shown(file) if real == file else f"{shown(file)} leads to {shown(real)}, which"
            hint = f"It was not read. If the path is right, run: export {ALLOWED}={quote(listed)}"
            raise TrothError(f"{what} {fault}.", hint)


def _is_hidden(folder: Path, home: Path) -> bool:
    """A hidden folder that holds the project too does not count."""
    shared = next(filter(folder.is_relative_to, (home, *home.parents)), Path())
    return any(name.startswith(".") for name in folder.parts[len(shared.parts) :])


def _real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))  # unlike `resolve`, it does not raise for a loop of links
