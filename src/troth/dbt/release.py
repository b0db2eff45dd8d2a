"""The `dbt` on PATH: which release it is, and the environment that it sees."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from troth.project.workspace import read_dotenv

Version = tuple[int, ...]
RUST: Version = (2,)
"""The first release of the engine in Rust, which is also called Fusion."""
LATEST: Version = (99,)
PREFIXES = ("DBT_ENGINE_", "DBT_")
"""The beginnings of dbt's own variables. From 1.11 on, the first wins."""
_LARGEST_LAUNCHER = 2**20


def installed_version(may_run: bool) -> Version | None:
    """The release on PATH, if it is known. It is `LATEST` for the dbt Cloud CLI."""
    if not (program := shutil.which("dbt")):
        return None
    # dbt 2 and the dbt Cloud CLI are compiled, and either may have replaced the launcher of a dbt 1.
    is_compiled = Path(program).stat().st_size > _LARGEST_LAUNCHER
    environment = Path(program).resolve().parent.parent
    for pattern in ("lib/python*/site-packages", "Lib/site-packages"):  # dbt takes seconds to say it itself
        package = next(environment.glob(f"{pattern}/dbt_core-*.dist-info"), None)
        if (version := package and version_in(package.name)) and (version >= RUST or not is_compiled):
            return version
    if may_run:
        with suppress(OSError, subprocess.SubprocessError):
            answer = subprocess.run(
                [program, "--version"], capture_output=True, text=True, timeout=30, check=False
            )
            said = answer.stdout + answer.stderr
            return LATEST if "Cloud CLI" in said else version_in(said)  # its number is not that of a dbt
    return (*RUST, 0, 0) if is_compiled else None


def is_rust(version: Version | None) -> bool:
    """Whether a release is known to be dbt 2."""
    return RUST <= (version or ()) < LATEST


def version_in(text: str) -> Version | None:
    found = re.search(r"\d+\.\d+(\.\d+)?", text)
    return tuple(map(int, found[0].split("."))) if found else None


def variable(name: str, environment: Mapping[str, str]) -> str | None:
    """One of dbt's own variables, such as `TARGET`, in either of its spellings."""
    return next(filter(None, (environment.get(prefix + name) for prefix in PREFIXES)), None)


def dotenv(folder: Path) -> Mapping[str, str]:
    """The `.env` from which dbt fills unset variables, when it is started in this folder.

    1.12 takes the nearest one, dbt 2 only that of the folder, and older releases none.
    """
    folder = folder.resolve()
    files = (each / ".env" for each in (folder, *folder.parents))
    if not (file := next(filter(Path.is_file, files), None)):
        return {}
    version = installed_version(may_run=False) or (1, 12)
    is_read = version >= (1, 12) and (version < RUST or file.parent == folder)
    return read_dotenv(file, warns=False).values if is_read else {}


def as_dbt_sees(environment: Mapping[str, str], folder: Path) -> dict[str, str]:
    """An environment, with what dbt adds to it when it is started in this folder."""
    return {**dotenv(folder), **environment}
