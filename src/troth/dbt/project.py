"""A dbt project's settings: dbt_project.yml, .dbtignore, and the version of dbt that it is written for."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from troth.base import yamledit
from troth.base.errors import TrothError
from troth.base.graph import reachable
from troth.base.textfile import read_existing
from troth.dbt.finding import DBT_PROJECT_FILE
from troth.dbt.release import (
    LATEST,
    RUST,
    Version,
    as_dbt_sees,
    installed_version,
    is_rust,
    variable,
    version_in,
)

KINDS = ("model", "seed", "snapshot", "test", "macro", "analysis")
PACKAGE_LISTS = ("packages.yml", "dependencies.yml", "package-lock.yml")
READ_BY_DBT = (".sql", ".py", ".csv", ".yml", ".yaml", ".jinja", ".jinja2", ".j2")
_IN_DBT_2 = {
    "docs generate": "compile --write-catalog",
    "docs generate --no-compile": "build --write-catalog",
}
_WRITER = re.compile(rb'"dbt_version": *"([^"]*)')


class DbtProject:
    """The one reader of dbt_project.yml. It is cheap to make: `Layout` reads the project's other files."""

    def __init__(self, folder: Path, target_path: str | os.PathLike[str] | None = None) -> None:
        self.folder = folder
        self.file = folder / DBT_PROJECT_FILE
        self.settings = load_mapping(read_existing(self.file), self.file)
        self.name = str(self.settings.get("name", ""))
        self.variables = mapping(self.settings.get("vars"))
        stated = self.settings.get("target-path") or "target"
        # One that only dbt could work out stays as it is written, so that no other folder is taken for it.
        given = target_path or variable("TARGET_PATH", as_dbt_sees(os.environ, folder))
        self.target = folder / (given or _worked_out(stated) or str(stated))
        """The folder of its artifacts."""

    @property
    def logs(self) -> Path:
        """The folder of its logs, unless a variable or a flag names another."""
        return self.folder / (_worked_out(self.settings.get("log-path") or "") or "logs")

    def command(self, words: str) -> str:
        """A command of dbt 1, as it would be typed here for this project and its release of dbt."""
        if words in _IN_DBT_2 and is_rust(self._last_release() or installed_version(may_run=False)):
            words = _IN_DBT_2[words]
        elsewhere = self.folder.resolve() != Path.cwd()
        return f"`dbt {words}`" + (f" in {self.folder.as_posix()}" if elsewhere else "")

    def _last_release(self) -> Version | None:
        """The release that wrote its manifest, which says so at the start."""
        with suppress(OSError), (self.target / "manifest.json").open("rb") as manifest:
            if found := _WRITER.search(manifest.read(1000)):
                return version_in(found[1].decode(errors="replace"))
        return None

    def folders(self, kind: str) -> list[Path]:
        """Where it keeps what is of one of the `KINDS`."""
        listed = self.settings.get(f"{kind}-paths") or ["analyses" if kind == "analysis" else f"{kind}s"]
        names = list(map(_worked_out, listed)) if isinstance(listed, list) else [None]
        if None in names:
            raise TrothError(f"`{kind}-paths` in {self.file} must be a plain list of folders.")
        return [self.folder / str(name) for name in names]

    @cached_property
    def all_folders(self) -> list[Path]:
        return [folder for kind in KINDS for folder in self.folders(kind)]

    def files(self, *kinds: str) -> Iterator[Path]:
        """The files that dbt sees in the folders of these kinds."""
        for folder in (folder for kind in kinds for folder in self.folders(kind)):
            for path in sorted(folder.rglob("[!.#~]*")):
                if path.is_file() and not self.ignores(path):
                    yield path

    @cached_property
    def local_packages(self) -> list["DbtProject"]:
        """The packages that it takes from folders, also through one another."""

        def listed_in(folder: Path) -> Iterator[Path]:
            for package in _packages_in(folder, "packages.yml", "dependencies.yml"):
                if path := _worked_out(mapping(package).get("local") or ""):
                    yield (folder / path).resolve()

        own = self.folder.resolve()
        return [DbtProject(folder) for folder in reachable([own], listed_in) if folder != own]

    @cached_property
    def packages(self) -> list[Any]:
        """The entries by which it asks for packages, and those that pin their versions."""
        return list(_packages_in(self.folder, *PACKAGE_LISTS))

    @property
    def installed(self) -> Path | None:
        """The folder into which `dbt deps` installs them."""
        name = _worked_out(self.settings.get("packages-install-path") or "dbt_packages")
        return self.folder / name if name else None

    def package_macro_files(self) -> Iterator[Path]:
        """The macros' files of its local packages, and of those that `dbt deps` has installed."""
        for package in self.local_packages:
            yield from package.files("macro")
        if self.installed:
            yield from filter(Path.is_file, sorted(self.installed.glob("*/macros/**/*.sql")))

    def ignores(self, path: Path) -> bool:
        """Whether .dbtignore hides a file."""
        return bool(self._dbtignore and self._dbtignore(os.path.relpath(path, self.folder)))

    def levels(self, section: str, names: Sequence[str], key: str) -> list[Any]:
        """What a section such as `models` says along a path of folders and names, from the outermost."""
        level, found = self.settings.get(section), []
        for name in (self.name, *names, None):
            if not isinstance(level, dict):
                break
            found += [level[each] for each in (key, f"+{key}") if each in level]
            level = level.get(name)
        return found

    def test_setting(self, names: Sequence[str], key: str) -> Any:
        """What it says for the tests in a folder. The innermost level wins."""
        return next(reversed(self.levels(self._test_section, names, key)), None)

    @cached_property
    def test_levels(self) -> list[str]:
        """Every key in its section for tests, at any depth: the names of folders, tests and settings."""

        def keys(level: object) -> Iterator[str]:
            for key, inner in mapping(level).items():
                yield from (str(key), *keys(inner))

        return list(keys(self.settings.get(self._test_section)))

    @property
    def _test_section(self) -> str:
        return "data_tests" if self.settings.get("data_tests") else "tests"

    @cached_property
    def _dbtignore(self) -> Callable[[str], bool] | None:
        if not (text := read_existing(file := self.folder / ".dbtignore")):
            return None
        from pathspec import PathSpec

        try:  # dbt takes a byte-order mark for part of the first pattern, and so builds what that names
            return PathSpec.from_lines("gitwildmatch", text.splitlines()).match_file
        except (ValueError, re.error) as error:
            raise TrothError(f"{file} has a line that is no pattern. {error}") from None


def mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}


def load_mapping(text: str | None, path: Path) -> dict[str, Any]:
    data = yamledit.load(text or "", str(path)) or {}
    if not isinstance(data, dict):
        raise TrothError(f"{path} must hold a YAML mapping.")
    return data


def _packages_in(folder: Path, *names: str) -> Iterator[Any]:
    for file in (folder / name for name in names):
        packages = load_mapping(read_existing(file), file).get("packages") or []
        if not isinstance(packages, list):
            raise TrothError(f"`packages` in {file} must be a list.")
        yield from packages


def _worked_out(path: object) -> str | None:
    if "{" not in str(path):
        return str(path)
    from troth.dbt.jinja import rendered  # few projects need it here, and `troth test` starts sooner without

    return rendered(path)


def dbt_version(project: DbtProject, stated: str | None, may_run: bool = True) -> Version:
    """The version to write for: the stated one, else the installed if allowed, else the oldest allowed."""
    if stated:
        if not (version := version_in(stated)):
            raise TrothError(f"`{stated}` is not a version of dbt.", "Write it as 1.9 or 1.11.2.")
        return version if len(version) == 3 else (*version, 99)
    required = project.settings.get("require-dbt-version") or []
    clauses = [
        clause.strip()
        for text in (required if isinstance(required, list) else [required])
        for clause in str(text).split(",")
    ]
    lowest = max(
        filter(None, (version_in(clause) for clause in clauses if not clause.startswith("<"))), default=None
    )
    limit = min(
        filter(None, (version_in(clause) for clause in clauses if clause.startswith("<"))), default=LATEST
    )
    installed = installed_version(may_run)
    # Most projects say `<2.0.0` out of habit. dbt 2 runs them all the same, but refuses an old dbt's YAML.
    if installed and (lowest or ()) <= installed <= (LATEST if limit >= RUST else limit):
        return installed
    return lowest or (LATEST if limit == LATEST else (limit[0], limit[1] - 1, 99))
