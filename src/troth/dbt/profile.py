"""profiles.yml: the databases that a dbt project builds in."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from troth.base import yamledit
from troth.base.errors import TrothError
from troth.base.findings import did_you_mean
from troth.base.textfile import read_existing
from troth.dbt.jinja import rendered
from troth.dbt.project import DbtProject, mapping
from troth.dbt.release import as_dbt_sees, variable

PROFILES = "profiles.yml"
PLACE_KEYS = (
    *("host", "server", "account", "port", "http_path"),
    *("dbname", "database", "project", "catalog", "path"),
)
"""The adapters' words for where a database is."""
SESSION_KEYS = ("settings", "config_options", "timezone", "session_properties", "server_side_parameters")
"""Their words for what is set in each session, where it may change what SQL gives."""
_HOW_KEYS = ("user", "warehouse", "location", "http_scheme")


@dataclass(frozen=True)
class Target:
    """One of a profile's outputs: a database that dbt builds in."""

    name: str | None
    written: Mapping[str, Any] = field(repr=False)
    """Its settings with their Jinja, credentials and all."""
    environment: Mapping[str, str] = field(repr=False)

    def get(self, key: str) -> str | None:
        """A setting as dbt reads it. None if only dbt could work it out."""
        return rendered(self.written.get(key), self.environment)

    @property
    def session(self) -> dict[str, str | None]:
        """What it sets in each session, by names in lower case."""
        found = {key: self.get(key) for key in SESSION_KEYS if isinstance(self.written.get(key), str)}
        for settings in (mapping(self.written.get(key)) for key in SESSION_KEYS):
            found |= {str(name).lower(): rendered(each, self.environment) for name, each in settings.items()}
        return found

    @property
    def adapter(self) -> str | None:
        return self.get("type")

    @property
    def schema(self) -> str | None:
        key = next(filter(self.written.get, ("schema", "dataset")), None)
        if key:
            return self.get(key)
        return "main" if self.adapter == "duckdb" else None

    @property
    def place(self) -> dict[str, str]:
        """The settings that say where it is, and no credential. Empty if only dbt could work them out."""
        needed = {"type", *self.written.keys() & PLACE_KEYS}
        known = {key: value for key in (*needed, *_HOW_KEYS) if (value := self.get(key))}
        return known if needed <= known.keys() else {}


@dataclass(frozen=True)
class Profile:
    """A project's entry in profiles.yml."""

    folder: Path
    """The folder of profiles.yml."""
    name: str | None
    targets: Mapping[str, Target]
    default: str | None

    @property
    def adapters(self) -> tuple[str, ...]:
        """The adapters of all its targets."""
        return tuple(dict.fromkeys(each.adapter.lower() for each in self.targets.values() if each.adapter))

    @property
    def schemas(self) -> frozenset[str]:
        """The schemas of all its targets, in folded case."""
        return frozenset(each.schema.casefold() for each in self.targets.values() if each.schema)

    @property
    def schema(self) -> str | None:
        """The schema of its default target."""
        target = self.targets.get(self.default or "")
        return target.schema if target else None

    def target(self, name: str | None) -> Target:
        """The target of this name, else the default. Give dbt its name and the `folder`, and both agree."""
        if not (self.targets and (name := name or self.default)):
            return Target(None, {}, {})
        if name not in self.targets:
            message = f"The profile `{self.name}` has no target `{name}`, only {', '.join(self.targets)}."
            raise TrothError(message, did_you_mean(name, self.targets))
        return self.targets[name]


def read_profile(
    project: DbtProject, profiles_dir: Path | None = None, environment: Mapping[str, str] = os.environ
) -> Profile:
    """The profile that dbt takes when it is started in the project's folder, as troth starts it.

    Raises `TrothError` if it cannot be found or read, as on many a CI machine.
    """
    named = profiles_dir or variable("PROFILES_DIR", environment)
    environment = as_dbt_sees(environment, project.folder)
    if not named and (there := variable("PROFILES_DIR", environment)):
        named = project.folder / there
    folders = [Path(named)] if named else [project.folder, Path("~/.dbt").expanduser()]
    if not (file := next(filter(Path.is_file, (folder / PROFILES for folder in folders)), None)):
        where = " or ".join(str(folder.resolve()) for folder in folders)
        raise TrothError(f"There is no profiles.yml in {where}.", "Name its folder with --profiles-dir.")

    name = variable("PROFILE", environment) or rendered(project.settings.get("profile"), environment)
    profile = mapping(_load(file).get(name))
    outputs = mapping(profile.get("outputs")).items()
    targets = {str(key): Target(str(key), mapping(output), environment) for key, output in outputs}
    default = variable("TARGET", environment) or rendered(profile.get("target", "default"), environment)
    return Profile(file.parent, name, targets, default)


def _load(file: Path) -> dict[Any, Any]:
    text = read_existing(file) or ""
    try:
        return mapping(yamledit.load(text, str(file)))
    except TrothError as error:  # the parser would quote a password that starts with `!` or `*`
        place = error.message.partition(": cannot read")[0]
        raise TrothError(f"{place} is not valid YAML.", error.hint) from None
