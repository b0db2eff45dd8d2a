"""An entry's settings, and the marker under `meta.datacontract_cli` that says which of them are generated."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from troth.dbt.layout import Entry
from troth.dbt.project import mapping
from troth.dbt.release import Version

KEY = "datacontract_cli"
FOLDERS = (KEY, "troth")
"""The folders of generated tests: that of the inline layout, and that of the lock layout."""


@dataclass(frozen=True)
class Syntax:
    """How YAML is written: as a version of dbt takes it without a warning, and in which layout."""

    test_descriptions: bool
    nested_arguments: bool
    config_everywhere: bool
    """Whether a column's or a source's `meta`, `tags` and freshness stand under `config`."""
    is_plain: bool
    """Whether the markers go to the lock, so that the YAML is to be as a person would write it."""

    @classmethod
    def of(cls, version: Version, flags: Any, is_plain: bool = False) -> "Syntax":
        modern = version >= (1, 10, 8)
        declined = isinstance(flags, dict) and flags.get("require_generic_test_arguments_property") is False
        return cls(version >= (1, 9) and not is_plain, modern and not declined, modern, is_plain)


def read(entry: Entry) -> Entry:
    for meta in (config(entry).get("meta"), entry.get("meta")):
        if isinstance(meta, dict) and isinstance(meta.get(KEY), dict):
            return dict(meta[KEY])
    return {}


def write(entry: Entry, marker: Entry, in_config: bool) -> None:
    put_within(entry, "meta", KEY, marker or None, in_config)


def managed(entry: Entry) -> list[str]:
    """The settings that sync put there."""
    paths = read(entry).get("managed")
    return list(map(str, paths)) if isinstance(paths, list) else []


def whose_data_type(column: Entry) -> str | None:
    """`added` if sync gave a column its `data_type`, and `kept` if that is its author's and follows."""
    marker = read(column)
    is_generated = marker.get("generated") and "data_type" in column  # the inline layout says no more
    return marker.get("data_type") or ("added" if is_generated else None)


def original_setting(entry: Entry, path: str) -> Any:
    """A setting as it was before sync set it."""
    if path not in managed(entry):
        return setting(entry, path)
    return mapping(read(entry).get("replaced")).get(path)


def apply_settings(entry: Entry, wanted: Mapping[str, Any], in_config: bool) -> Entry:
    """Apply the settings, and undo those no longer wanted. Returns what the marker needs to undo these."""
    before, replaced = managed(entry), dict(mapping(read(entry).get("replaced")))
    paths = []
    for path, value in wanted.items():
        current = setting(entry, path)
        _set(entry, path, value, in_config)
        if path in before:
            paths.append(path)
        elif current != setting(entry, path):
            paths.append(path)
            if current is not None:
                replaced[path] = current
    for path in before:
        if path not in wanted:
            _set(entry, path, replaced.pop(path, None), in_config)
    return {key: value for key, value in (("managed", paths), ("replaced", replaced)) if value}


def setting(entry: Entry, path: str) -> Any:
    """The value at a path such as `contract.enforced`, or `constraints.not_null` for that constraint."""
    key, _, name = path.partition(".")
    if key == "constraints":
        return next((each for each in entry.get(key) or [] if mapping(each).get("type") == name), None)
    return mapping(get(entry, key)).get(name) if name else get(entry, key)


def _set(entry: Entry, path: str, value: Any, in_config: bool) -> None:
    key, _, name = path.partition(".")
    if key == "constraints":
        current, listed = setting(entry, path), entry.get(key) or []
        if current is None:
            constraints = [*listed, value]
        else:
            merged = current | value if value else None  # someone's own `name` for it stays
            constraints = [merged if each is current else each for each in listed]
        put(entry, key, [each for each in constraints if each] or None, in_config=False)
    elif name:
        put_within(entry, key, name, value, in_config)
    else:
        put(entry, key, value, in_config)


def config(entry: Entry) -> Entry:
    return mapping(entry.get("config"))


def get(entry: Entry, key: str) -> Any:
    """A setting, whether it stands under `config` or beside it."""
    return config(entry).get(key, entry.get(key))


def put(entry: Entry, key: str, value: Any, in_config: bool) -> None:
    """Set a key where it already is, since dbt refuses it in both places. None removes it."""
    if key in config(entry) or (in_config and key not in entry):
        settings = config(entry)
        if value is not None:
            entry["config"] = settings | {key: value}
        elif key in settings:
            del settings[key]
            if not settings:
                del entry["config"]
    elif value is None:
        entry.pop(key, None)
    else:
        entry[key] = value


def put_within(entry: Entry, key: str, name: str, value: Any, in_config: bool) -> None:
    """Set one name in a mapping such as `meta`. None removes it, and a mapping that this leaves empty."""
    items = mapping(get(entry, key))
    if value is not None:
        put(entry, key, items | {name: value}, in_config)
    elif name in items:
        put(entry, key, {other: item for other, item in items.items() if other != name} or None, in_config)
