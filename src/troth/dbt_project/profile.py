"""Which platforms a dbt project builds on, and in which schema."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from troth import yamledit
from troth.dbt_project.layout import Layout, read
from troth.env_var import rendered
from troth.errors import TrothError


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
        profiles = mapping(file and yamledit.load(read(file) or "", str(file)))
    except TrothError:
        return {}, None
    profile = mapping(profiles.get(rendered(layout.settings.get("profile"))))
    targets = {str(name): mapping(target) for name, target in mapping(profile.get("outputs")).items()}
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


def mapping(value: object) -> dict[Any, Any]:
    return value if isinstance(value, dict) else {}
