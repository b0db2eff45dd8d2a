"""Which platforms a dbt project builds on, and in which schema."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from troth import yamledit
from troth.dbt_project.layout import Layout, read
from troth.errors import TrothError

ENV_VAR = re.compile(r"""\{\{\s*env_var\(\s*['"](\w+)['"]\s*(?:,\s*['"]([^'"]*)['"]\s*)?\)\s*\}\}""")


@dataclass(frozen=True)
class Profile:
    adapters: tuple[str, ...] = ()
    """Of all its targets."""
    schema: str | None = None
    """Of its default target."""


def read_targets(layout: Layout) -> tuple[dict[str, dict[Any, Any]], str | None]:
    """Each target's settings, credentials and all, and the default's name. None at all if unreadable."""
    named = os.environ.get("DBT_ENGINE_PROFILES_DIR") or os.environ.get("DBT_PROFILES_DIR")
    folders = [Path(named), layout.folder / named] if named else [layout.folder, Path("~/.dbt").expanduser()]
    file = next(filter(Path.is_file, (folder / "profiles.yml" for folder in folders)), None)
    try:
        profiles = _mapping(file and yamledit.load(read(file) or "", str(file)))
    except TrothError:
        return {}, None
    profile = _mapping(profiles.get(rendered(layout.settings.get("profile"))))
    targets = {str(name): _mapping(target) for name, target in _mapping(profile.get("outputs")).items()}
    return targets, rendered(profile.get("target", "default"))


def read_profile(layout: Layout) -> Profile:
    """An empty one if it cannot be found or read, as on many a CI machine."""
    targets, name = read_targets(layout)
    default = targets.get(name or "", {})
    adapters = (rendered(target.get("type")) for target in targets.values())
    own = "main" if default.get("type") == "duckdb" else None
    return Profile(
        tuple(dict.fromkeys(adapter.lower() for adapter in adapters if adapter)),
        rendered(default.get("schema") or default.get("dataset") or own),
    )


def rendered(value: object) -> str | None:
    """A setting with `env_var()` filled in. None if it is empty, or if only dbt could work it out."""

    def fill(call: re.Match[str]) -> str:
        return os.environ.get(call[1], call[0] if call[2] is None else call[2])

    text = "" if value is None or isinstance(value, dict) else ENV_VAR.sub(fill, str(value)).strip()
    return None if "{{" in text or "{%" in text else text or None


def _mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}
