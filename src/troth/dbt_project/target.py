"""The database that a dbt target builds in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from troth import yamledit
from troth.dbt_project.layout import Layout, read
from troth.errors import TrothError
from troth.findings import did_you_mean

_ENV_VAR = re.compile(
    r"""\{\{\s*env_var\(\s*['"](\w+)['"]\s*(?:,\s*(?:'([^'\\]*)'|"([^"\\]*)"|(\d+))\s*)?\)"""
    r"\s*(?:\|\s*(?:int|as_number|as_text|string)\s*)*\}\}"
)
_PLACE = ("type", "host", "port", "dbname", "database", "path")


@dataclass(frozen=True)
class Target:
    name: str | None
    settings: Mapping[str, str]
    """Those that say where it is, and no credential. Empty if only dbt could work them out."""
    profiles_dir: Path
    schemas: frozenset[str]
    """Those of all the profile's targets, in lower case."""


def read_target(
    layout: Layout, name: str | None, profiles_dir: Path | None, environment: Mapping[str, str]
) -> Target:
    """Found as dbt finds it. Give dbt the `name` and the `profiles_dir`, and the two cannot disagree."""

    def variable(name: str) -> str | None:
        return environment.get(f"DBT_ENGINE_{name}") or environment.get(f"DBT_{name}")

    named = profiles_dir or variable("PROFILES_DIR")
    folders = [Path(named)] if named else [layout.folder, Path("~/.dbt").expanduser()]
    if not (file := next(filter(Path.is_file, (folder / "profiles.yml" for folder in folders)), None)):
        where = " or ".join(str(folder.resolve()) for folder in folders)
        raise TrothError(f"There is no profiles.yml in {where}.", "Name its folder with --profiles-dir.")

    profiles = _mapping(yamledit.load(read(file) or "", str(file)))
    profile_name = variable("PROFILE") or _rendered(layout.settings.get("profile"), environment)
    profile = _mapping(profiles.get(profile_name))
    outputs = {str(key): _mapping(output) for key, output in _mapping(profile.get("outputs")).items()}
    name = name or variable("TARGET") or _rendered(profile.get("target", "default"), environment)
    if outputs and name and name not in outputs:
        message = f"The profile `{profile_name}` has no target `{name}`, only {', '.join(outputs)}."
        raise TrothError(message, did_you_mean(name, outputs))

    output = outputs.get(name or "", {})
    place = {key: _rendered(output[key], environment) for key in _PLACE if key in output}
    settings = {key: value for key, value in place.items() if value is not None}
    if user := _rendered(output.get("user"), environment):
        settings["user"] = user
    schemas = (_rendered(each.get("schema", "main"), environment) for each in outputs.values())
    return Target(
        name if outputs else None,
        settings if "type" in settings and place.keys() <= settings.keys() else {},
        file.parent,
        frozenset(schema.casefold() for schema in schemas if schema),
    )


def _rendered(value: object, environment: Mapping[str, str]) -> str | None:
    """None for any Jinja but a plain `env_var()` that has a value."""

    def fill(call: re.Match[str]) -> str:
        default = next((group for group in call.groups()[1:] if group is not None), call[0])
        return environment.get(call[1], default)

    if value is None or isinstance(value, dict | list):
        return None
    text = _ENV_VAR.sub(fill, str(value))
    return None if re.search(r"\{[{%#]", text) else text


def _mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}
