"""The compiler's entry point: a contract becomes its checks and gaps."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from functools import partial
from itertools import count

from troth.base.errors import Mistake
from troth.base.findings import Finding
from troth.checks.columns import KEYS, OPTIONS, compile_column, compile_primary_key, compile_relationship
from troth.checks.measures import (
    ColumnPresent,
    LogicalType,
    PhysicalType,
    Query,
    RowsWhere,
    TableKind,
    TablePresent,
    Undeclared,
)
from troth.checks.model import Check, Gap, Promise, Subject
from troth.checks.rules import OPERATORS, compile_rule
from troth.checks.service_levels import compile_service_level
from troth.contract.model import Contract, Table
from troth.contract.nodes import Map, Node
from troth.contract.reader import Library
from troth.contract.variables import conceal

_HOMES = {
    **dict.fromkeys(OPTIONS, "under a property's `logicalTypeOptions`"),
    **dict.fromkeys(KEYS, "on a property"),
    **dict.fromkeys((*OPERATORS, "metric", "query"), "in a rule under `quality`"),
    **dict.fromkeys(("validValues", "missingValues"), "under a rule's `arguments`"),
    **dict.fromkeys(("quality", "relationships", "properties"), "on a table or a property"),
    "slaProperties": "at the top of the contract",
}
_LISTS = {"quality", "relationships", "properties"}


_TABLE_KINDS = ("table", "view", "materialized view")
_PROSE_SECTIONS = {"price": "The price.", "support": "The support channels."}


@dataclass(frozen=True)
class Compiled:
    """A contract with all of its promises, each as a check or a gap."""

    contract: Contract
    checks: tuple[Check, ...]
    gaps: tuple[Gap, ...]
    namesakes: tuple[Promise, ...]
    """Promises that could be told from another only by a number added to their key."""

    @property
    def promises(self) -> list[Promise]:
        return [*(check.promise for check in self.checks), *(gap.promise for gap in self.gaps)]


def compile_contract(contract: Contract, library: Library, undeclared_is_error: bool = False) -> Compiled:
    entries: list[Check | Gap] = [Gap.of(fault) for fault in contract.faults]
    entries += _misplaced(contract)
    for table in contract.tables:
        entries += _table(Subject(contract, table), table, library, undeclared_is_error)
    entries += _each(contract.node, "slaProperties", partial(compile_service_level, contract))
    for key, reason in _PROSE_SECTIONS.items():
        if contract.node.get(key):
            entries.append(Gap(Promise(key, key, "custom", contract.node.span_of(key)), "prose", reason))

    renamed = _distinct_keys(entries)
    entries = [renamed.get(id(entry), entry) for entry in entries]
    return Compiled(
        contract,
        tuple(_with_digest(entry, contract.variables) for entry in entries if isinstance(entry, Check)),
        tuple(entry for entry in entries if isinstance(entry, Gap)),
        tuple(entry.promise for entry in renamed.values()),
    )


def _table(
    subject: Subject, table: Table, library: Library, undeclared_is_error: bool
) -> Iterator[Check | Gap]:
    node = table.node
    exists = subject.promise("model_exists", node.span)
    yield subject.check(
        exists, TablePresent(), "it to exist", severity="warning" if subject.contract.is_draft else "error"
    )
    if kind := (node.text("physicalType") or "").lower().replace("_", " "):
        promise = subject.promise("model_physical_type", node.span_of("physicalType"))
        if kind in _TABLE_KINDS:
            yield subject.check(promise, TableKind(kind), f"a {kind}", severity="warning")
        else:
            yield Gap(promise, "prose", f"It is described as a {kind}.")
    yield subject.check(
        subject.promise("undeclared_columns", node.span_of("properties")),
        Undeclared(tuple(column.field for column in table.walk() if not column.is_measure)),
        "only the columns that the contract declares",
        severity="error" if undeclared_is_error else "warning",
    )
    for column in table.walk():
        inner = replace(subject, column=column)
        entries = (*compile_column(inner), *_lists(inner, column.node, library))
        yield from map(_as_measure, entries) if column.is_measure else entries
    yield from compile_primary_key(subject)
    yield from _lists(subject, node, library)


def _lists(subject: Subject, node: Map, library: Library) -> Iterator[Check | Gap]:
    yield from _each(node, "relationships", lambda entry: compile_relationship(subject, entry, library))
    yield from _each(node, "quality", partial(compile_rule, subject))
    for link in subject.contract.unfollowed.get(node, ()):
        promise = subject.promise("definition", link.span)
        yield Gap(promise, "unchecked", link.reason, link.hint, severity="warning")


def _each(parent: Map, key: str, compile: Callable[[Node], Iterable[Check | Gap]]) -> Iterator[Check | Gap]:
    try:
        entries = parent.items(key)
    except Mistake as mistake:
        yield Gap.of(mistake.finding)
        return
    for entry in entries:
        yield from compile(entry)


def _as_measure(entry: Check | Gap) -> Check | Gap:
    """The entry for a `semanticType: measure`. Its readers compute it, so there is no column to look at."""
    if isinstance(entry, Gap) or isinstance(entry.measure, Query):
        return entry
    if isinstance(entry.measure, ColumnPresent | LogicalType | PhysicalType):
        return Gap(entry.promise, "prose", "It describes a measure, not a column.")
    hint = "State it as a `type: sql` rule."
    return Gap(entry.promise, "unchecked", "A measure has no stored values.", hint, severity=entry.severity)


def _distinct_keys(entries: list[Check | Gap]) -> dict[int, Check | Gap]:
    """Copies, under numbered keys, of the entries whose key is taken; by the `id()` of the original."""
    by_key: defaultdict[str, list[Check | Gap]] = defaultdict(list)
    for entry in entries:
        by_key[entry.promise.key].append(entry)
    taken, renamed = set(by_key), {}
    for key, namesakes in by_key.items():
        # By wording rather than position, so that reordering a list renames nothing.
        namesakes.sort(key=lambda entry: entry.expected if isinstance(entry, Check) else entry.reason)
        numbers = count(2)
        for entry in namesakes[1:]:
            numbered = next(name for n in numbers if (name := f"{key}_{n}") not in taken)
            taken.add(numbered)
            renamed[id(entry)] = replace(entry, promise=replace(entry.promise, key=numbered))
    return renamed


def _misplaced(contract: Contract) -> Iterator[Gap]:
    """Mistakes for keys of the standard where they mean nothing. Passing over one would lose a promise."""
    yield from _strays(contract.node, {"slaProperties"})
    for table in contract.tables:
        yield from _strays(table.node, _LISTS)
        for column in table.walk():
            yield from _strays(column.node, _LISTS | KEYS.keys())
            if isinstance(options := column.node.get("logicalTypeOptions"), Map):
                yield from _strays(options, set(OPTIONS))


def _strays(node: Map, at_home: set[str]) -> Iterator[Gap]:
    for key in node.entries:
        if key in _HOMES and key not in at_home and node.get(key):
            message = f"`{key}` means nothing here, so it would not be checked."
            yield Gap.of(
                Finding(
                    "misplaced-promise", "error", message, node.span_of(key), f"It belongs {_HOMES[key]}."
                )
            )


def _with_digest(check: Check, variables: Mapping[str, str]) -> Check:
    """The check with a hash of what its wording leaves out: a query, the end of a list, or its severity.

    Histories store it, so the names of the conditions and the order of their fields must not change.
    """
    text = "" if check.severity == "error" else check.severity
    match check.measure:
        case Query(sql):
            text += conceal(sql, variables)
        case RowsWhere(condition=condition):
            text += ascii(_canonical(condition, variables))
    if not text:
        return check
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
    return replace(check, promise=replace(check.promise, digest=digest))


def _canonical(value: object, variables: Mapping[str, str]) -> object:
    """A form that is the same in every process, whatever a set's order and whatever a `${VAR}` holds."""
    if is_dataclass(value):
        parts = (getattr(value, field.name) for field in fields(value))
        return [type(value).__name__, *(_canonical(part, variables) for part in parts)]
    if isinstance(value, frozenset | tuple):
        return sorted(ascii(_canonical(item, variables)) for item in value)
    return conceal(str(value), variables)
