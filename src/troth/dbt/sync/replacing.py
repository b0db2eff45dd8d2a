"""What a sync replaces of that which a person may have written, so that it can say so."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from troth.dbt.layout import Layout, Node
from troth.dbt.lock import Key
from troth.dbt.project import mapping
from troth.dbt.sync import markers
from troth.dbt.sync.ownership import holders_of, kind_of, match, tests_of
from troth.dbt.sync.properties import WrittenTest
from troth.dbt.sync.spelling import digest

_PULL = "If that is an edit made in dbt, `troth dbt pull` would keep it."


@dataclass(frozen=True)
class Replaced:
    """Words in a file that a sync does not leave as they are."""

    path: Path
    what: str
    was: str
    can_be_pulled: bool = True

    def __str__(self) -> str:
        told = f"{self.path.as_posix()}: sync replaces {self.what}, which was {self.was}."
        return f"{told} {_PULL}" if self.can_be_pulled else told


class HandEdits:
    """All in a node's entry that is not known to be as the last sync left it."""

    def __init__(self, layout: Layout, node: Node) -> None:
        self.layout, self.node, lock = layout, node, layout.lock
        self.values: dict[tuple[str, Key, str], tuple[str, str]] = {}
        for holder in holders_of(layout, node):
            line, entry = lock.line(holder.subject, *holder.key), holder.entry
            if (words := _text(entry, "description")) and digest(words) != line.get("description"):
                self.values[holder.subject, holder.key, "description"] = str(holder), words
            is_ours = "added" in (line.get("data_type"), markers.whose_data_type(entry))
            if (type := _text(entry, "data_type")) and not is_ours and type != line.get("type"):
                self.values[holder.subject, holder.key, "data_type"] = str(holder), type
        tests = tests_of(layout, node)
        known = {test.place: key for test, key in match(tests, lock.subjects)}
        self.tests = []
        for test in tests:
            subject, key = test.holder.subject, known.get(test.place)
            if not test.is_as_in(key, lock.line(subject, *key)) if key else test.written.marker:
                self.tests.append((subject, test.key, str(test), _spelt(test.written), bool(key)))

    def replaced(self) -> Iterator[Replaced]:
        """Those that the entry no longer has."""
        if not (self.values or self.tests):
            return
        path = self.layout.described[self.node].file.path
        entries = {(each.subject, each.key): each.entry for each in holders_of(self.layout, self.node)}
        for (subject, key, name), (holder, text) in self.values.items():
            if _text(entries.get((subject, key), {}), name) != text:
                was = json.dumps(text, ensure_ascii=False)
                yield Replaced(path, f"the {name} of {holder}", was, can_be_pulled=name == "description")
        now = tests_of(self.layout, self.node)
        kept = {(test.holder.subject, test.key, _spelt(test.written)) for test in now}
        kinds = {(test.holder.subject, kind_of(test.key)) for test in now}
        for subject, key, what, was, is_edited in self.tests:
            # With no lock, a test that goes with its promise cannot be told from an edited one.
            if (subject, key, was) not in kept and (is_edited or (subject, kind_of(key)) in kinds):
                yield Replaced(path, what, was)


class SeedTypes:
    """The `column_types` that a person gave a seed. Sync overrides those that break the contract."""

    def __init__(self, layout: Layout, node: Node) -> None:
        self.layout, self.node = layout, node
        syncs = markers.managed(self._entry)
        self.own = {name: type for name, type in self._stated.items() if f"column_types.{name}" not in syncs}

    def replaced(self) -> Iterator[Replaced]:
        path, now = self.layout.described[self.node].file.path, self._stated
        for name in (name for name, type in self.own.items() if now.get(name) != type):
            yield Replaced(path, f"the type of {self.node.name}.{name}", json.dumps(self.own[name]))

    @property
    def _entry(self) -> dict[str, Any]:
        return next(iter(self.layout.entries_of(self.node)), {})

    @property
    def _stated(self) -> dict[str, str]:
        in_project = self.layout.project_settings(self.node, self.layout.code[self.node], "column_types")
        levels = map(mapping, (*in_project, markers.get(self._entry, "column_types")))
        return {str(name): str(type) for level in levels for name, type in level.items()}


def _text(entry: dict[str, object], key: str) -> str:
    return str(entry.get(key) or "").strip()


def _spelt(test: WrittenTest) -> str:
    """A test's arguments and settings, less those that sync itself words for each version of dbt."""
    settings = {key: value for key, value in test.settings.items() if key not in ("name", "description")}
    if test.severity == "error":
        settings.pop("severity", None)
    return json.dumps(test.arguments | settings, ensure_ascii=False, sort_keys=True, default=str)
