"""The columns and generic tests of a node's entry in a properties file, wherever in it they stand."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from troth.contract.model import Column, Table
from troth.dbt.layout import Entry, Layout, Node, versions
from troth.dbt.project import mapping
from troth.dbt.sync import markers
from troth.dbt.sync.spelling import Template, fold, needs_quotes, without_hash
from troth.dbt.sync.wanted import Generic, Place

LOOSENING = ("where", "limit", "error_if", "warn_if", "fail_calc", "enabled")
"""The settings with which a test no longer says what the contract does."""
_NOT_ARGUMENTS = (
    *LOOSENING,
    *("test_name", "name", "description", "config", "arguments", "severity", "tags", "meta"),
    *("store_failures", "store_failures_as", "database", "schema", "alias"),
)


def node_entries(layout: Layout | None, node: Node) -> list[Entry]:
    """A node's entries: the version's, if it is one, and then the model's, which may be empty."""
    described = layout and layout.find(node)
    entry = described.entry if described else {}
    return [*(version for version in versions(entry) if str(version["v"]) == node.version), entry]


def constraints_in(holder: Entry) -> list[Entry]:
    return [each for each in holder.get("constraints") or [] if isinstance(each, dict)]


def declared_columns(table: Table, template: Template) -> dict[str, Column]:
    """A contract's columns, by their names in dbt."""
    return {template.render(str(column.field)): column for column in table.columns if not column.is_measure}


def columns_in(holder: Entry) -> list[Entry]:
    """The columns that an entry lists. A version's list also holds its `include` rule, which is left out."""
    return [column for column in holder.get("columns") or [] if isinstance(column, dict) and "name" in column]


def column_finder(holder: Entry) -> Callable[[str], Entry | None]:
    """A look-up of columns by exact name, else in any letter case. Indexed, as there may be thousands."""
    exact = {str(column["name"]): column for column in columns_in(holder)}
    folded = {name.casefold(): column for name, column in exact.items()}
    return lambda name: exact.get(name) or folded.get(name.casefold())


def arrange_columns(holder: Entry, order: Sequence[str]) -> None:
    """Put the columns with these names in this order. Any other keeps its place."""
    ranks, items = {name.casefold(): rank for rank, name in enumerate(order)}, holder.get("columns") or []
    moved = {id(c): ranks[name] for c in columns_in(holder) if (name := str(c["name"]).casefold()) in ranks}
    arranged = iter(sorted((item for item in items if id(item) in moved), key=lambda item: moved[id(item)]))
    if moved:
        holder["columns"] = [next(arranged) if id(item) in moved else item for item in items]


def works_unquoted(column: Entry) -> bool:
    """Whether the project's own tests name a column without quotes, so that the database must fold it."""
    tests = tests_in(column)
    return not markers.get(column, "quote") and any(not test.marker.get("generated") for test in tests)


def column_spellings(
    layout: Layout, node: Node, names: Iterable[str], fold: Callable[[str], str]
) -> dict[str, str]:
    """Each column's name in the database. With no catalog at hand, the project's YAML knows best."""
    find = column_finder(node_entries(layout, node)[-1])

    def spell(name: str) -> str:
        column = find(name) or {"name": name}
        written = str(column["name"])
        is_bare = not (needs_quotes(written) or markers.get(column, "quote")) or works_unquoted(column)
        return fold(written) if is_bare else written

    return {name: spell(name) for name in names}


def holders(entries: Sequence[Entry]) -> Iterator[tuple[Entry, str | None, bool]]:
    """The node and its columns: each with its column's name, and whether a version inherits it.

    `entries` are the version's, if it is one, and then the model's.
    """
    for entry in entries:
        inherited = entry is not entries[0]
        yield entry, None, inherited
        for column in columns_in(entry):
            if not inherited or inherits(entries[0], str(column["name"])):
                yield column, str(column["name"]), inherited


def all_holders(entry: Entry) -> Iterator[tuple[Entry, str | None]]:
    """The node, all of its versions, and the columns of each, with their columns' names."""
    for each in (entry, *versions(entry)):
        yield from ((holder, column) for holder, column, _ in holders([each]))


def inherits(version: Entry, name: str) -> bool:
    rule = include_rule(version) or {"include": "*"}
    included = isinstance(rule["include"], str) or name in rule["include"]
    return included and name not in (rule.get("exclude") or [])


def include_rule(version: Entry) -> Entry | None:
    return next(
        (item for item in version.get("columns") or [] if isinstance(item, dict) and "include" in item), None
    )


@dataclass(frozen=True)
class WrittenTest:
    """A test as it stands in the YAML, in any of dbt's three spellings."""

    item: Any

    @cached_property
    def name(self) -> str:
        if not isinstance(self.item, dict):
            return str(self.item)
        return str(self.item.get("test_name") or next(iter(self.item), ""))

    @cached_property
    def body(self) -> Entry:
        if not isinstance(self.item, dict):
            return {}
        return mapping(self.item if "test_name" in self.item else self.item.get(self.name))

    @property
    def arguments(self) -> Entry:
        beside = {key: value for key, value in self.body.items() if key not in _NOT_ARGUMENTS}
        return beside | mapping(self.body.get("arguments"))

    @property
    def marker(self) -> Entry:
        return markers.read(self.body)

    @property
    def severity(self) -> str:
        return str(markers.get(self.body, "severity") or "error").lower()

    @property
    def is_loosened(self) -> bool:
        return any(markers.get(self.body, key) not in (None, True) for key in LOOSENING)

    @property
    def meaning(self) -> object:
        """All that decides what it checks, whichever version of dbt it is spelt for."""
        limits = [markers.get(self.body, key) for key in LOOSENING]
        return self.name, _comparable(self.arguments), self.severity, limits, self.marker

    @property
    def is_authored(self) -> bool:
        """Whether it is managed in its author's words, by `merge_authored`."""
        return "checks" in self.marker

    @property
    def settings(self) -> Entry:
        """Its keys other than its arguments and sync's marker, wherever each stands."""
        beside = {key: self.body[key] for key in _NOT_ARGUMENTS if key in self.body}
        found = {k: v for k, v in beside.items() if k not in ("test_name", "arguments", "config")}
        found |= markers.config(self.body)
        markers.write(found, {}, in_config=False)
        return deepcopy(found)

    def says(self, test: Generic) -> bool:
        return self.name == test.name and _comparable(self.arguments) == _comparable(dict(test.arguments))

    def was(self, test: Generic) -> bool:
        """Whether it stood for this check before the contract changed, and with it the hash in the key."""
        return self.name == test.name and without_hash(self.marker.get("check")) == without_hash(test.key)

    def with_body(self, body: Entry) -> Any:
        if "test_name" in body:
            return body
        return {self.name: body} if body else self.name


def _comparable(arguments: Entry) -> Entry:
    plain = {key: value for key, value in arguments.items() if key != "quote"}
    if isinstance(values := plain.get("values"), list):
        plain["values"] = {str(value).lower() if isinstance(value, bool) else str(value) for value in values}
    if "to" in plain:
        plain["to"] = re.sub(r"""[\s'"{}]""", "", str(plain["to"])).replace(",version=", ",v=")
    return plain


def tests_in(holder: Entry) -> list[WrittenTest]:
    return [WrittenTest(item) for item in holder.get(_tests_key(holder)) or []]


def kinds_by_hand(holder: Entry) -> set[str]:
    """The names of the tests in a list that are in their author's words."""
    return {test.name for test in tests_in(holder) if test.is_authored or not test.marker.get("generated")}


def store_tests(holder: Entry, items: list[Any]) -> None:
    if items:
        holder[_tests_key(holder)] = items
    elif tests_in(holder):
        del holder[_tests_key(holder)]


def _tests_key(holder: Entry) -> str:
    return "tests" if "tests" in holder and "data_tests" not in holder else "data_tests"


def find_tests(entries: Sequence[Entry]) -> Iterator[tuple[Place, WrittenTest]]:
    for holder, column, inherited in holders(entries):
        if column or not inherited or not has_tests(entries[0]):  # a version's list replaces the model's
            for index, written in enumerate(tests_in(holder)):
                yield Place(holder, index, column, inherited), written


def has_tests(version: Entry) -> bool:
    return version.get("data_tests", version.get("tests")) is not None


def split_column(written: WrittenTest, column: str | None) -> tuple[str | None, Entry]:
    """A test's column, whether it stands under that or names it, and its other arguments."""
    arguments = dict(written.arguments)
    named = arguments.pop("column_name", None)
    return column or (None if named is None else str(named)), arguments


def identity(name: str, column: str | None, arguments: Mapping[str, Any]) -> str:
    """What dbt tells tests apart by. Two on one node may share it only if they differ in `name`."""
    return canonical([name, column and fold(column), arguments])


def canonical(value: Any) -> str:
    """A value as text that is the same from dbt's YAML, from its manifest and from a contract."""
    return json.dumps(json.loads(json.dumps(value, default=str)), sort_keys=True)
