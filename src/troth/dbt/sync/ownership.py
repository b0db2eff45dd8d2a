"""Moving sync's markers between dbt's YAML and troth.lock.

Every merge works on marked entries. For the lock layout, `mark` puts the markers there in memory, and
`unmark` takes them out again, along with all else that a person would not have written.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from troth.dbt.layout import Entry, Layout, Node, versions
from troth.dbt.lock import Key, Lines
from troth.dbt.sync import inherited, markers
from troth.dbt.sync.properties import (
    WrittenTest,
    canonical,
    columns_in,
    split_column,
    store_tests,
    tests_in,
)
from troth.dbt.sync.spelling import digest, fold

_IN_BOTH = ("enforced", "managed", "replaced", "generated", "data_type", "contract_folder")
"""The keys that a marker and a line of a node or a column have in common."""
_CONTAINERS = ("config", "meta")


@dataclass(frozen=True)
class Holder:
    """The entry of a node, of one of its versions or of a column, and its line in the lock."""

    node: Node
    subject: str
    key: Key
    entry: Entry

    @property
    def column(self) -> str | None:
        return str(self.entry["name"]) if self.key else None

    def __str__(self) -> str:
        return f"{self.node.name}.{self.column}" if self.key else f"the {self.node}"


@dataclass(frozen=True)
class PlacedTest:
    """A generic test in the YAML, and its line in the lock."""

    holder: Holder
    index: int
    written: WrittenTest

    @cached_property
    def key(self) -> Key:
        column, arguments = split_column(self.written, self.holder.column)
        place = self.holder.key or (column_key(column) if column else ())
        return test_key(place, self.written.name, arguments, self.written.body.get("name"))

    @property
    def settings(self) -> str | None:
        """A digest of its settings, if it has any."""
        settings = self.written.settings if self.written.body else None
        return digest(canonical(settings)) if settings else None

    @property
    def place(self) -> tuple[int, int]:
        """What tells it from every other test, as `Place.id` does."""
        return id(self.holder.entry), self.index

    def is_as_in(self, key: Key, line: Entry) -> bool:
        """Whether it is still as it was when this line of the lock was written."""
        return (key, line.get("settings")) == (self.key, self.settings)

    def inherited_severity(self, layout: Layout) -> str:
        written, holder = self.written, self.holder
        column = split_column(written, holder.column)[0]
        settings = inherited.of_generic(layout, holder.node, written.name, column, written.body.get("name"))
        return inherited.severity(settings)

    def replace(self, body: Entry) -> None:
        items = [test.item for test in tests_in(self.holder.entry)]
        items[self.index] = self.written.with_body(body)
        store_tests(self.holder.entry, items)

    def __str__(self) -> str:
        return f"the test {self.written.name} on {self.holder}"


def column_key(name: object) -> Key:
    return "column", fold(name)


def test_key(place: Key, test: str, arguments: Mapping[str, Any], name: object) -> Key:
    """A test's key. It ends in a digest of what dbt tells two of a kind apart by, if there is anything."""
    return (*place, "test", test, *([digest(canonical([arguments, name]))] if arguments or name else []))


def kind_of(key: Key) -> Key | None:
    """A test's key without its digest, or None for the key of anything else."""
    start = 2 if key[:1] == ("column",) else 0
    return key[: start + 2] if key[start : start + 1] == ("test",) else None


def holders_of(layout: Layout, node: Node) -> Iterator[Holder]:
    if not (described := layout.described.get(node)):
        return
    id, entry = node.unique_id(layout.project.name), described.entry
    for subject, own in ((id, entry), *((f"{id}.v{each['v']}", each) for each in versions(entry))):
        yield Holder(node, subject, (), own)
        taken = set()
        for column in columns_in(own):
            key = column_key(column["name"])
            yield Holder(node, subject, ("column", f'"{column["name"]}"') if key in taken else key, column)
            taken.add(key)


def tests_of(layout: Layout, node: Node) -> list[PlacedTest]:
    return [
        PlacedTest(holder, index, written)
        for holder in holders_of(layout, node)
        for index, written in enumerate(tests_in(holder.entry))
    ]


def match(tests: Sequence[PlacedTest], subjects: Mapping[str, Lines]) -> list[tuple[PlacedTest, Key]]:
    """Each test that the lock has, with its key there.

    A test with other arguments is an edit of the one that went, unless one of its kind stood beside that.
    """
    pairs = [(test, test.key) for test in tests if test.key in subjects.get(test.holder.subject, ())]
    taken = {(test.holder.subject, key) for test, key in pairs}
    for test in (test for test in tests if (test.holder.subject, test.key) not in taken):
        subject = test.holder.subject
        gone = (
            key
            for key, line in subjects.get(subject, {}).items()
            if kind_of(key) == kind_of(test.key) and (subject, key) not in taken and _is_alone(line)
        )
        if key := next(gone, None):
            pairs.append((test, key))
            taken.add((subject, key))
    return pairs


def _is_alone(line: Entry) -> bool:
    return "for" in line and not line.get("beside")


def mark(layout: Layout, node: Node) -> None:
    """Give a node's entry the markers that the lock holds for it."""
    for holder in holders_of(layout, node):
        line = layout.lock.line(holder.subject, *holder.key)
        marker = {key: line[key] for key in _IN_BOTH if key in line}
        if "contract" in line:
            marker["contract_id"] = line["contract"]
        if marker and not markers.read(holder.entry):
            markers.write(holder.entry, marker, in_config=True)
    for test, key in match(tests_of(layout, node), layout.lock.subjects):
        line = layout.lock.line(test.holder.subject, *key)
        if line.get("for") and not test.written.marker:
            mark_test(layout, test, line)


def mark_test(layout: Layout, test: PlacedTest, line: Entry) -> None:
    body, keys, usual = deepcopy(test.written.body), line["for"], test.inherited_severity(layout)
    marker: Entry = {"check": keys[0], "checks": keys} if isinstance(keys, list) else {"check": keys}
    stated = markers.get(body, "severity")
    if line.get("severity") == "added" or (line.get("severity") is None and stated != usual):
        marker["managed"] = ["severity"]
    markers.put(body, "severity", stated or usual, in_config=True)
    markers.write(body, marker | {"generated": bool(line.get("generated"))}, in_config=True)
    test.replace(body)


def unmark(layout: Layout, node: Node) -> dict[str, Lines]:
    """Make a node's entry plain, and return the lines that its markers come to."""
    entry = layout.described[node].entry
    for each in (entry, *versions(entry)):
        _drop_silent_columns(each)
    for test in tests_of(layout, node):
        if _adds_severity(test) and test.written.severity == test.inherited_severity(layout).lower():
            markers.put(test.written.body, "severity", None, in_config=True)
    lines = lines_of(layout, node)
    for holder in holders_of(layout, node):
        markers.write(holder.entry, {}, in_config=True)
    for test in tests_of(layout, node):
        if test.written.marker:
            markers.write(test.written.body, {}, in_config=True)
            test.replace(test.written.body)  # with nothing left, it is just its name
    return lines


def lines_of(layout: Layout, node: Node) -> dict[str, Lines]:
    """The lines for a node's markers, by their subjects. A test with no marker has an empty one."""
    subjects: dict[str, Lines] = {}
    for holder in holders_of(layout, node):
        marker = markers.read(holder.entry)
        line = {key: marker[key] for key in _IN_BOTH if key in marker}
        subjects.setdefault(holder.subject, {})[holder.key] = line
    tests = tests_of(layout, node)
    others = Counter((test.holder.subject, kind_of(test.key)) for test in tests if not test.written.marker)
    for test in tests:
        line = {}
        if marker := test.written.marker:
            whose = "added" if _adds_severity(test) else "stated"
            line = {
                "for": marker.get("checks") or marker.get("check"),
                "generated": marker.get("generated"),
                "settings": test.settings,
                "severity": whose if markers.get(test.written.body, "severity") else None,
                "beside": others[test.holder.subject, kind_of(test.key)],
            }
        subjects[test.holder.subject][test.key] = {key: value for key, value in line.items() if value}
    return subjects


def _adds_severity(test: PlacedTest) -> bool:
    marker = test.written.marker
    return bool(marker.get("generated") or marker.get("managed"))


def _drop_silent_columns(entry: Entry) -> None:
    silent = {id(c) for c in columns_in(entry) if markers.read(c).get("generated") and _says_nothing(c)}
    if silent:
        entry["columns"] = [column for column in entry["columns"] if id(column) not in silent]
        if not entry["columns"]:
            del entry["columns"]


def _says_nothing(entry: Entry) -> bool:
    """Whether an entry has no more than its name, its marker and its quoting."""
    meta = markers.get(entry, "meta") or {}
    keys = {*entry, *markers.config(entry)} - {"name", "quote", *_CONTAINERS}
    return not keys and meta.keys() <= {markers.KEY}


def as_it_was_spelt(now: Any, before: Any) -> Any:
    """The data, with the empty `config: {}` and `not_null:` that a marker's coming and going has removed."""
    if isinstance(now, dict) and isinstance(before, dict):
        empty = {key: before[key] for key in _CONTAINERS if key in before and not _bare(before[key])}
        spelt = empty | {key: as_it_was_spelt(value, before.get(key)) for key, value in now.items()}
        return before if spelt == before else spelt
    if isinstance(now, list) and isinstance(before, list):
        earlier = {_identity(item): item for item in before}
        return [as_it_was_spelt(item, earlier.get(_identity(item))) for item in now]
    return before if isinstance(before, dict) and _bare(before) == now else now


def _identity(item: Any) -> str:
    return str(item["name"]) if isinstance(item, dict) and "name" in item else canonical(_bare(item))


def _bare(value: Any) -> Any:
    """The value without empty settings. A test that then has nothing is its name."""
    if not isinstance(value, dict):
        return value
    kept = {key: item for key, item in value.items() if key not in _CONTAINERS or _bare(item)}
    if len(kept) == 1 and isinstance(only := next(iter(kept.values())), dict | None) and not _bare(only):
        return next(iter(kept))
    return kept
