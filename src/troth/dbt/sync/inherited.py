"""The settings that a test has without stating them: from dbt_project.yml, its YAML or its macro.

A plain `- not_null` says nothing of its severity or its rows, so these decide what it checks.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from troth.dbt.layout import Entry, Layout, Node
from troth.dbt.sync.properties import LOOSENING
from troth.dbt.sync.spelling import fold, slug

DEFAULTS = {"where": None, "limit": None, "fail_calc": "count(*)", "warn_if": "!=0", "error_if": "!=0"}
"""The settings with which a test fails on any row, as `compact` spells them."""
GRADED = DEFAULTS | {"fail_calc": "coalesce(max(level),0)", "warn_if": ">0", "error_if": ">1"}
"""The same for a generated test whose rows have a level."""


def of_generic(layout: Layout, node: Node, test: str, column: str | None, name: object = None) -> Entry:
    """What a generic test on this node inherits. `name` is the one that its author gave it, if any."""
    inherited: Entry = {}
    if layout.project.test_levels:
        described = layout.find(node)
        file = described.file.path if described else layout.code.get(node)
        folders = _below_top(layout, file)[:-1] if file else ()
        # dbt_project.yml may single a test out by the name that dbt makes up for it.
        namespace, _, short = test.rpartition(".")
        start = "_".join(filter(None, (namespace, node.source and "source", short, node.source, node.name)))
        own = [
            level
            for level in layout.project.test_levels
            if level == name or (level.startswith(f"{start}_") and slug(fold(column or "")) in level.lower())
        ]
        for path in (folders, *([*folders, level] for level in own)):
            inherited |= _in_project(layout, path)
    return inherited | layout.test_macros.settings(test)


def of_singular(layout: Layout, file: Path) -> Entry:
    """What the test in this file inherits."""
    settings = _in_project(layout, _below_top(layout, file.with_suffix("")))
    settings |= layout.singular_settings.get(file.stem, {})
    if layout.project.ignores(file):
        settings["enabled"] = False
    return {key: value for key, value in settings.items() if key != "where"}  # which dbt does not heed here


def severity(inherited: Entry) -> str:
    return str(inherited.get("severity") or "error")


def loosening(settings: Mapping[str, Any], expected: Mapping[str, str | None] = DEFAULTS) -> list[str]:
    """The keys of the settings with which a test may pass where it otherwise fails."""
    changed = [key for key, value in expected.items() if compact(settings.get(key, value)) != value]
    limit = compact(settings.get("limit")) or ""
    if changed == ["limit"] and expected is DEFAULTS and limit.isdigit() and int(limit):
        changed = []  # one bad row is enough to fail
    return changed + ([] if str(settings.get("enabled", True)).lower() == "true" else ["enabled"])


def compact(value: object) -> str | None:
    return None if value is None else str(value).replace(" ", "")


def _below_top(layout: Layout, file: Path) -> Sequence[str]:
    """The parts of a path below its folder of models, seeds or tests."""
    tops = (top for top in layout.project.all_folders if file.is_relative_to(top))
    return file.relative_to(next(tops, file.parent)).parts


def _in_project(layout: Layout, path: Sequence[str]) -> Entry:
    found = {key: layout.project.test_setting(path, key) for key in ("severity", *LOOSENING)}
    return {key: value for key, value in found.items() if value is not None}
