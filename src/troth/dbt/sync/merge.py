"""Merging what a contract wants into a node's entry. What the contract has no say in is left as it is."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from troth.dbt.layout import Entry, versions
from troth.dbt.sync import markers
from troth.dbt.sync.markers import Syntax, apply_settings
from troth.dbt.sync.merge_tests import is_adoptable, merge_generic
from troth.dbt.sync.properties import (
    arrange_columns,
    column_finder,
    columns_in,
    constraints_in,
    include_rule,
    inherits,
    kinds_by_hand,
    tests_in,
    works_unquoted,
)
from troth.dbt.sync.resolve import version_order
from troth.dbt.sync.spelling import needs_quotes
from troth.dbt.sync.wanted import Generic, Wanted


@dataclass(frozen=True)
class Merger:
    """Edits the entries of nodes and columns. With `prune`, it removes the tags and columns not wanted."""

    syntax: Syntax
    prune: bool

    def node(self, entry: Entry, wanted: Wanted, marker: Entry, is_source: bool = False) -> None:
        self.merge_properties(entry, wanted, marker, in_config=self.syntax.config_everywhere or not is_source)
        other_kinds = self._adopt_at_node_level(entry, wanted)
        self.columns(entry, wanted.columns, other_kinds)
        arrange_columns(entry, wanted.order)

    def merge_properties(self, entry: Entry, wanted: Wanted, marker: Entry, in_config: bool) -> None:
        """Merge all but the tests and the columns: the description, types, tags, settings and marker."""
        for key, value in wanted.properties.items():
            if key != "description" or not keeps_description(entry, value):
                entry[key] = value
        tags = markers.get(entry, "tags") or []
        tags = tags if isinstance(tags, list) else [tags]
        merged = [
            *(tag for tag in tags if not self.prune or tag in wanted.tags),
            *(t for t in wanted.tags if t not in tags),
        ]
        if merged != tags:
            markers.put(entry, "tags", merged or None, in_config)

        markers.write(entry, marker | apply_settings(entry, wanted.settings, in_config), in_config)

    def columns(
        self, holder: Entry, wanted: Mapping[str, Wanted], other_kinds: Mapping[str, set[str]]
    ) -> None:
        """Merge a list of columns. `other_kinds` has the kinds of test that each has outside its own list."""
        find, had_columns = column_finder(holder), bool(holder.get("columns"))
        exact = {str(column["name"]) for column in columns_in(holder)} & wanted.keys()
        items, declared = list(holder.get("columns") or []), set()
        for name, want in wanted.items():
            column = find(name)
            is_new = column is None or (column["name"] != name and column["name"] in exact)
            if column is None or is_new:
                items.append(column := {"name": name})
            declared.add(id(column))
            self.column(column, want, other_kinds.get(name.casefold(), set()), is_new)
        for column in columns_in(holder):
            if id(column) not in declared and self._release(column):
                items = [item for item in items if item is not column]
        if items:
            holder["columns"] = items
        elif had_columns:
            del holder["columns"]

    def column(self, column: Entry, wanted: Wanted, other_kinds: set[str], is_new: bool = False) -> None:
        marker: Entry = {"generated": True} if is_new or markers.read(column).get("generated") else {}
        is_used = not self.syntax.is_plain or wanted.tests or wanted.is_enforced
        if self.syntax.is_plain:
            marker |= _own_data_type(column, wanted)
        if is_used and needs_quotes(str(column["name"])) and not works_unquoted(column):
            wanted = replace(wanted, properties=wanted.properties | {"quote": True})
        if is_new:  # so that the keys that people read come before the marker
            column |= wanted.properties | ({"data_tests": []} if wanted.tests else {})
        merge_generic(column, wanted.tests, self.syntax, other_kinds)
        self.merge_properties(column, wanted, marker, self.syntax.config_everywhere)

    def _release(self, column: Entry) -> bool:
        """Take back what was generated for a column that is no longer declared. True if it is to go."""
        generated = markers.read(column).get("generated")
        if self.syntax.is_plain:
            _own_data_type(column, Wanted())
        merge_generic(column, [], self.syntax)
        replace(self, prune=False).merge_properties(column, Wanted(), {}, self.syntax.config_everywhere)
        tests = tests_in(column)
        return not any(test.is_authored for test in tests) and (self.prune or bool(generated and not tests))

    def _adopt_at_node_level(self, entry: Entry, wanted: Wanted) -> dict[str, set[str]]:
        """Adopt tests that stand on the node and name their column, and take them out of `wanted`.

        Returns the kinds of test that stand there for each column.
        """
        adopted: list[Generic] = []
        other_kinds: dict[str, set[str]] = {}
        for written in tests_in(entry):
            name = str(written.arguments.get("column_name"))
            for column, want in wanted.columns.items():
                if column.casefold() != name.casefold():
                    continue
                other_kinds.setdefault(name.casefold(), set()).add(written.name)
                for test in list(want.tests):
                    here = replace(test, arguments={"column_name": name, **test.arguments})
                    if is_adoptable(written, here):
                        adopted.append(here)
                        want.tests.remove(test)
        merge_generic(entry, adopted, self.syntax)
        return other_kinds


def _own_data_type(column: Entry, wanted: Wanted) -> Entry:
    """The marker for a plain column's `data_type`. One that sync added goes when nothing needs it."""
    whose = markers.whose_data_type(column)
    if "data_type" in wanted.properties:
        return {"data_type": whose or ("kept" if column.get("data_type") else "added")}
    if whose and wanted.is_enforced:
        return {"data_type": whose}
    if whose == "added":
        column.pop("data_type", None)
    return {}


def keeps_description(entry: Entry, wanted: str) -> bool:
    return is_doc_block(entry) or str(entry.get("description") or "").strip() == wanted.strip()


def is_doc_block(entry: Entry) -> bool:
    text = str(entry.get("description") or "")
    return "doc(" in text and "{{" in text


@dataclass(frozen=True)
class WantedVersion:
    """What one contract wants of its version of a model."""

    wanted: Wanted
    marker: Entry
    defined_in: str | None = None
    is_written: bool = True


def merge_versions(merger: Merger, entry: Entry, wanted: Mapping[str, WantedVersion], marker: Entry) -> None:
    """Merge one contract for each version of a model.

    A version's columns go into its own entry. A column that the model lists for all of its versions stays
    there, with whatever those versions agree on.
    """
    merger.merge_properties(entry, Wanted(), marker, in_config=True)
    _list_versions(entry, wanted)
    every = {str(version["v"]): version for version in versions(entry)}
    own = {name: dict(version.wanted.columns) for name, version in wanted.items()}
    other_kinds: dict[str, set[str]] = {}

    shared: dict[str, Wanted] = {}
    for column in columns_in(entry):
        name = str(column["name"])
        inheriting = [v for v, version in every.items() if inherits(version, name)]
        declaring = {
            v: key for v in inheriting for key in own.get(v, ()) if key.casefold() == name.casefold()
        }
        if declaring and (merger.prune or markers.read(column).get("generated")):
            for v in [v for v in inheriting if v in wanted and v not in declaring]:
                _exclude(every[v], name)
                inheriting.remove(v)
        if declaring:
            wants = {v: own[v].pop(key) for v, key in declaring.items()}
            shared[name], rests = _share(column, wants, everyone=len(inheriting) == len(declaring))
            other_kinds[name.casefold()] = kinds_by_hand(column) | {test.name for test in shared[name].tests}
            for v, rest in rests.items():
                own[v][name] = _with_constraints(rest, column, every[v])
    # A version without a contract may need a column that no contract declares.
    replace(merger, prune=merger.prune and every.keys() == wanted.keys()).columns(entry, shared, {})

    for written in (written for holder in (entry, *every.values()) for written in tests_in(holder)):
        other_kinds.setdefault(str(written.arguments.get("column_name")).casefold(), set()).add(written.name)
    for v, version in every.items():
        if v in wanted:
            merger.merge_properties(
                version, _not_inherited(wanted[v].wanted, version, entry), wanted[v].marker, in_config=True
            )
            merger.columns(version, own[v], other_kinds)
            arrange_columns(version, wanted[v].wanted.order)
        elif markers.read(version):
            replace(merger, prune=False).node(version, Wanted(), {})


def _list_versions(entry: Entry, wanted: Mapping[str, WantedVersion]) -> None:
    listed = {str(version["v"]) for version in versions(entry)}
    for name in sorted(wanted.keys() - listed, key=version_order):
        place = {"defined_in": wanted[name].defined_in} if wanted[name].defined_in else {}
        version = {"v": int(name) if name.isdigit() else name, **place}
        entry["versions"] = [*(entry.get("versions") or []), version]
    # Without `latest_version` dbt takes the highest, so a new version would move every plain `ref`.
    if wanted.keys() - listed and "latest_version" not in entry:
        plain = {name for name, version in wanted.items() if version.defined_in}
        written = {name for name, version in wanted.items() if version.is_written}
        latest = max(listed or plain or written or wanted.keys(), key=version_order)
        entry["latest_version"] = int(latest) if latest.isdigit() else latest


def _not_inherited(wanted: Wanted, version: Entry, entry: Entry) -> Wanted:
    """What a version wants, less a description that would hide the model's `doc()`."""
    text = wanted.properties.get("description")
    if text and "description" not in version and keeps_description(entry, text):
        return replace(wanted, properties={k: v for k, v in wanted.properties.items() if k != "description"})
    return wanted


def _with_constraints(wanted: Wanted, column: Entry, version: Entry) -> Wanted:
    """What a version wants of a column, with the constraints of the model's entry, which it replaces."""
    generated = markers.managed(column)
    kept = [
        dict(each) for each in constraints_in(column) if f"constraints.{each.get('type')}" not in generated
    ]
    if not kept or column_finder(version)(str(column["name"])):
        return wanted
    return replace(wanted, properties=wanted.properties | {"constraints": kept})


def _exclude(version: Entry, name: str) -> None:
    if not (rule := include_rule(version)):
        version["columns"] = [rule := {"include": "*"}, *(version.get("columns") or [])]
    if isinstance(rule["include"], list):
        rule["include"] = [other for other in rule["include"] if other != name]
    else:
        rule["exclude"] = [*(rule.get("exclude") or []), name]


def _share(column: Entry, wants: Mapping[str, Wanted], everyone: bool) -> tuple[Wanted, dict[str, Wanted]]:
    """What the model's own column can say for these versions, and what is left for each to say itself."""
    first = next(iter(wants.values()))
    agreed = everyone and all(replace(want, tests=[]) == replace(first, tests=[]) for want in wants.values())
    shared = replace(first, tests=[]) if agreed else Wanted()
    alike: dict[Any, list[Generic]] = {}
    for test in (test for want in wants.values() for test in want.tests):
        alike.setdefault(_meaning(test), []).append(test)
    for tests in alike.values():
        adopted = any(is_adoptable(written, tests[0]) for written in tests_in(column))
        if adopted or (everyone and len(tests) == len(wants)):
            shared.tests.append(replace(tests[0], versions=tuple(v for test in tests for v in test.versions)))

    placed, rests = set(map(_meaning, shared.tests)), {}
    for v, want in wants.items():
        tests = [test for test in want.tests if _meaning(test) not in placed]
        if tests or not agreed:  # its entry then replaces the model's, so it repeats what that one says
            inherited = {key: column[key] for key in ("description", "data_type", "quote") if key in column}
            rests[v] = replace(want, properties=inherited | want.properties, tests=tests)
    return shared, rests


def _meaning(test: Generic) -> object:
    return test.key, test.name, repr(test.arguments), test.severity
