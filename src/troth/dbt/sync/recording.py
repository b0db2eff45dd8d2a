"""What a sync writes into the lock: the lines of its markers, and what `troth dbt pull` compares with.

Pull tells which side changed a thing by these keys. Each holds what the two sides last agreed on:

- `table` and `type`: the table's name and a column's type, as dbt last had them. Only pull changes them.
- `unbuilt`: pull could not see the table, and so made its contract a draft.
- `description`: a digest of the description in dbt.
- `promise`: a digest of the part of the contract that a test stands for.
- `released`: a test whose promise has left the contract, which pull must not bring back.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from troth.base.findings import Span
from troth.checks.model import Promise
from troth.contract.model import Contract, Element, Table
from troth.contract.nodes import Map, Node, plain
from troth.dbt.layout import Entry, Layout
from troth.dbt.lock import Key, Lines
from troth.dbt.sync import custom
from troth.dbt.sync.merge import is_doc_block
from troth.dbt.sync.ownership import column_key, kind_of
from troth.dbt.sync.properties import canonical, holders, node_entries
from troth.dbt.sync.render import RenderedTable
from troth.dbt.sync.spelling import digest, literal
from troth.dbt.sync.wanted import AuthoredFile, Generic, Singular, Test

SEEN = ("table", "unbuilt", "type", "description")
"""The keys that say what dbt had."""

Steps = tuple[str | int, ...]
"""The way from a table's entry in a contract to one of its parts."""


def record(
    layout: Layout, marked: dict[str, Lines], contract: Contract, tables: Sequence[RenderedTable]
) -> dict[str, Lines]:
    """A node's new lines by their subjects, given those of its markers. Only versions are several tables."""
    old = layout.lock.subjects
    tests = {test.key: (each.table, test) for each in tables for test in _in_dbts_words(each)}
    for subject, lines in marked.items():
        before = old.get(subject, {})
        lines.setdefault((), {})["contract"] = contract.id
        for key, line in lines.items():
            if (found := tests.get(first_key(line))) and (promise := _digest_for(*found)):
                line["promise"] = promise
            elif not line and kind_of(key) and key in before:
                line["released"] = True
        for key, line in before.items():
            if not kind_of(key):
                lines.setdefault(key, {}).update({name: line[name] for name in SEEN if name in line})
    for table in tables:
        lines = marked.setdefault(table.node.unique_id(layout.project.name), {(): {}})
        _seen(layout, table, lines, is_built=bool(table.code) and not contract.is_draft)
        lines |= _files(layout, table, old)
    return {subject: {k: line for k, line in lines.items() if line} for subject, lines in marked.items()}


def first_key(line: Entry) -> str:
    """The key of the promise that a test's line stands for, or of the first of several."""
    keys = line.get("for") or ""
    return str(keys[0] if isinstance(keys, list) else keys)


def text_digest(text: str | None) -> str | None:
    """The digest of a description. It is the same for the contract's words as for the YAML that has them."""
    return digest(literal(text.strip())) if text and text.strip() else None


def promise_digest(table: Table, promises: Iterable[Promise]) -> str | None:
    """The digest of what a contract states for a test, unless that is a plain `true`."""
    stated = [plain(found[1], resolved=False) for each in promises if (found := statement(table, each))]
    return None if all(each is True for each in stated) else digest(canonical(stated))


def statement(table: Table, promise: Promise) -> tuple[Steps, Node] | None:
    """Where a table or one of its own columns states a promise, and what stands there."""
    elements: list[tuple[Steps, Element]] = [
        (("properties", at), column)
        for at, column in enumerate(table.columns)
        if column.label == promise.column
    ]
    for steps, element in (*elements, ((), table)):
        for more, span, node in _parts(element):
            # A rule with a mistake has the place of that mistake.
            is_its_rule = more[0] == "quality" and isinstance(node, Map) and promise.quality_id
            if span == promise.span or (is_its_rule and plain(node).get("id") == promise.quality_id):
                return (*steps, *more), node
    return None


def _parts(element: Element) -> Iterator[tuple[Steps, Span, Node]]:
    node = element.node
    for key in ("quality", "relationships"):
        yield from (((key, at), item.span, item) for at, item in enumerate(node.listed(key)))
    for steps, parent in (((), node), (("logicalTypeOptions",), node.map("logicalTypeOptions"))):
        yield from (((*steps, key), parent.span_of(key), value) for key, value in parent.entries.items())


def _digest_for(table: Table, test: Test) -> str | None:
    """The digest of the promises that a test's line names. That of one of dbt's own names only the first."""
    checks = test.checks[:1] if isinstance(test, Generic) else test.checks
    return promise_digest(table, [check.promise for check in checks])


def _in_dbts_words(table: RenderedTable) -> Iterator[Test]:
    return (test for test in table.tests if not isinstance(test, Singular))


def _seen(layout: Layout, table: RenderedTable, lines: Lines, is_built: bool) -> None:
    """Note what dbt now has. Where pull has seen nothing yet, that is taken to be what the contract says."""
    is_first = is_built and "table" not in lines[()]
    elements: dict[Key, Element] = {(): table.table}
    elements |= {column_key(each.field): each for each in table.table.columns if not each.is_measure}
    entries = holders(node_entries(layout, table.node))
    from_blocks = {column_key(name) if name else () for entry, name, _ in entries if is_doc_block(entry)}
    for key, element in elements.items():
        line = lines.setdefault(key, {})
        if is_first:
            line |= {"type": element.physical_type} if key else {"table": table.table.label}
        if (words := text_digest(element.description)) and (is_first or key not in from_blocks):
            line["description"] = words


def _files(layout: Layout, table: RenderedTable, old: dict[str, Lines]) -> Lines:
    """The lines of the singular tests that rules spell out."""
    before = old.get(table.node.unique_id(layout.project.name), {})
    lines: Lines = {}
    for test in (test for test in table.tests if isinstance(test, AuthoredFile)):
        line = {"for": test.key, "promise": _digest_for(table.table, test), "sql": custom.digest(test.sql)}
        is_generated = custom.is_generated(layout, test.path)
        lines[file_key(test.path)] = line | ({"generated": True} if is_generated else {})
    for key, line in before.items():
        if key[:1] == ("file",) and key not in lines and not line.get("generated"):
            lines |= {key: {"released": True}} if key[1] in layout.singular_tests else {}
    return lines


def file_key(path: Path) -> Key:
    """The key of a singular test, which dbt knows by its file's name alone."""
    return "file", path.name
