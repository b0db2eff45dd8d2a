"""Promises that no check stands for. They change all the same."""

from collections.abc import Iterator
from dataclasses import dataclass

from troth.checks.compiler import Compiled
from troth.checks.measures import Clock
from troth.checks.model import NoOlderThan, Promise
from troth.checks.service_levels import stated_age
from troth.contract.nodes import Map
from troth.diff import promises, words
from troth.diff.implication import Claim
from troth.diff.notes import Note
from troth.diff.pairing import pair

_WORDING = ("description", "id", "name", "tags", "dimension", "businessImpact", "driver")


@dataclass(frozen=True)
class _Entry:
    promise: Promise
    meaning: str
    label: str


def compare(old: Compiled, new: Compiled) -> Iterator[Note]:
    (was, old_ages), (now, new_ages) = _entries(old), _entries(new)
    whole = new.contract.node.span_of("slaProperties")
    yield from promises.compare(old_ages, new_ages, lambda claim: whole)

    same = pair(was, now, lambda e: (e.promise.subject, e.meaning), lambda e: e.meaning)
    changed = pair(
        same.removed, same.added, lambda e: e.promise.key, lambda e: (e.promise.subject, e.promise.type)
    )
    for _, entry in changed.pairs:
        yield _note(entry, "has changed", entry.promise)
    for entry in changed.removed:
        yield _note(entry, "is gone", Promise("", "", "schema", new.contract.node.span))
    for entry in changed.added:
        yield _note(entry, "is new", entry.promise, otherwise="promise-added")


def _note(entry: _Entry, what: str, place: Promise, otherwise: str = "unchecked-promise-changed") -> Note:
    promise = entry.promise
    rule = "end-of-life-changed" if promise.type.startswith("servicelevel_end_of") else otherwise
    return Note(
        rule,
        f"{promise.subject or 'The contract'}: {entry.label} {what}.",
        place.span,
        promise.table,
        promise.column,
    )


def _entries(compiled: Compiled) -> tuple[list[_Entry], list[Claim]]:
    """A latency that names no column cannot be measured, but it can be compared."""
    contract = compiled.contract
    holders = [contract.node, *(table.node for table in contract.tables)]
    holders += [column.node for table in contract.tables for column in table.walk()]
    nodes = {
        e.span: e
        for node in holders
        for key in ("quality", "relationships", "slaProperties")
        for e in node.listed(key)
    }
    options = {
        (node.span_of(key)): (key, value)
        for holder in holders
        if isinstance(node := holder.get("logicalTypeOptions"), Map)
        for key, value in node.entries.items()
    }
    entries, ages = [], []
    deadlines = [check.promise for check in compiled.checks if isinstance(check.measure, Clock)]
    for promise in (*(gap.promise for gap in compiled.gaps if gap.kind != "mistake"), *deadlines):
        if option := options.get(promise.span):
            entries.append(_Entry(promise, f"{option[0]} {words.canonical(option[1])}", f"`{option[0]}`"))
        elif (node := nodes.get(promise.span)) and (age := stated_age(node)):
            expected = " ".join(
                filter(None, (node.text("property"), "of", node.text("value"), node.text("unit")))
            )
            ages.append(
                Claim(promise.type, (), None, (NoOlderThan(age, False),), False, True, promise, expected)
            )
        elif node:
            is_text = promise.type == "quality_text"
            label = (
                f"`{node.text('property')}`" if node.get("property") else "a rule that troth does not check"
            )
            entries.append(_Entry(promise, words.canonical(node, () if is_text else _WORDING), label))
    return entries, ages
