"""Which promises became weaker and which stronger: first those with checks, then those without."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

from troth.base.findings import Span
from troth.checks import conditions as c
from troth.checks.compiler import Compiled
from troth.checks.measures import Clock
from troth.checks.model import Promise, Subject
from troth.contract.nodes import Map
from troth.diff import metadata, pairing
from troth.diff.constraints import Constraint, implied, regardless_of_severity
from troth.diff.model import Delta
from troth.diff.pairing import pair

_WORDING = ("id", "name", "tags", "dimension", "businessImpact", "driver")
_A_RULE = "a rule that troth does not check"
_NOT_MEASURED = ("valueExt", "schedule")
_RETENTION = "servicelevel_retention"
_LISTS = ("quality", "relationships", "slaProperties")


def compare(
    old: Sequence[Constraint], new: Sequence[Constraint], place: Callable[[Constraint], Span]
) -> Iterator[Delta]:
    """The deltas between two sets of constraints. `place` says where a promise that is gone would stand."""
    olds, news = _grouped(old), _grouped(new)
    for key in olds | news:
        yield from _compare_group(olds.get(key, []), news.get(key, []), place)


def _grouped(constraints: Sequence[Constraint]) -> dict[Hashable, list[Constraint]]:
    """Constraints in the groups within which one can imply another, to keep a wide table's work linear."""
    groups: dict[Hashable, list[Constraint]] = {}
    for each in constraints:
        columns = () if each.kind == "duplicates" or each.is_of_time else each.columns
        groups.setdefault((each.kind, columns), []).append(each)
    return groups


def _compare_group(
    old: list[Constraint], new: list[Constraint], place: Callable[[Constraint], Span]
) -> Iterator[Delta]:
    lost = [constraint for constraint in old if not implied(constraint, new)]
    gained = [constraint for constraint in new if not implied(constraint, old)]
    changed = pair(lost, gained, *_LIKENESS)
    for before, after in changed.pairs:
        yield _incomparable(before, after)
    kept_old = [each for each in old if each not in lost]
    kept_new = [each for each in new if each not in gained]

    for each in _once(changed.removed):
        if successors := pair([each], kept_new, *_likeness_to_unchanged(each)).pairs:
            rule = "severity-lowered" if implied(each, regardless_of_severity(new)) else "promise-weakened"
            if _is_among(successor := successors[0][1], old):
                text = f"no longer promises {each.expected}, and still promises {successor.expected}"
                yield _about(each, rule, text, successor.promise.span)
            else:
                yield _replaced(rule, each, successor)
        else:
            yield _about(each, "promise-removed", f"no longer promises: {each.expected}", place(each))
    for each in _once(changed.added):
        if predecessors := pair(kept_old, [each], *_likeness_to_unchanged(each)).pairs:
            rule = "severity-raised" if implied(each, regardless_of_severity(old)) else "promise-strengthened"
            if _is_among(predecessor := predecessors[0][0], new):
                text = f"still promises {predecessor.expected}, and now also {each.expected}"
                yield _about(predecessor, rule, text, each.promise.span)
            else:
                yield _replaced(rule, predecessor, each)
        else:
            yield _about(each, "promise-added", f"now promises: {each.expected}", each.promise.span)

    for before, after in pair(kept_old, kept_new, lambda constraint: constraint.promise.key).pairs:
        if before.promise.description != after.promise.description:
            yield _about(
                after, "description-changed", "has a rule with another description", after.promise.span
            )


def _is_among(constraint: Constraint, others: list[Constraint]) -> bool:
    """Whether the other version has it too, in the same words, so that nothing has taken its place."""
    return any((each.expected, each.fails) == (constraint.expected, constraint.fails) for each in others)


def _once(constraints: list[Constraint]) -> list[Constraint]:
    """The constraints without repeats: `required` beside `primaryKey` is one promise, written twice."""
    distinct = {(e.columns, e.detail, e.thresholds, e.percent, e.fails): e for e in reversed(constraints)}
    return list(reversed(distinct.values()))


def _topic(constraint: Constraint) -> Hashable:
    """A key that is equal for what a person would call the same promise with another value."""
    detail = constraint.detail.condition if isinstance(constraint.detail, c.Not) else constraint.detail
    if isinstance(detail, c.InRange | c.LengthIn | c.ItemsIn | c.MembersIn):
        return type(detail), detail.low is None, detail.high is None
    return constraint.columns, type(detail), isinstance(constraint.detail, c.Not)


_LIKENESS: tuple[Callable[[Constraint], Hashable], ...] = (
    lambda constraint: (constraint.columns, constraint.detail, constraint.fails),
    lambda constraint: (constraint.columns, constraint.detail),
    lambda constraint: (constraint.promise.key, _topic(constraint)),
    # Two queries under different ids are two rules.
    lambda constraint: (_topic(constraint), constraint.kind == "query" and constraint.promise.quality_id),
)


def _likeness_to_unchanged(constraint: Constraint) -> Sequence[Callable[[Constraint], Hashable]]:
    """The keys by which it may match a constraint that stayed. Another query or pattern is no match."""
    return _LIKENESS[:2] if constraint.kind == "query" or _has_pattern(constraint) else _LIKENESS


def _incomparable(before: Constraint, after: Constraint) -> Delta:
    """The delta between two constraints of which neither implies the other."""
    is_pattern = all(_has_pattern(constraint) for constraint in (before, after))
    if before.detail == after.detail or not (is_pattern or after.kind == "query"):
        return _replaced("promise-changed", before, after)
    # Even if the two texts meant the same, the rest of the rule may have given way.
    if not implied(before, [replace(after, detail=before.detail)]):
        return _replaced("promise-weakened", before, after)
    if after.kind == "query":
        return _about(after, "sql-rule-changed", "has a rule with another query", after.promise.span)
    return _replaced("pattern-changed", before, after)


def _has_pattern(constraint: Constraint) -> bool:
    """Whether it is a regular expression. A named format does not count, since no two mean the same."""
    is_match = isinstance(constraint.detail, c.Not) and isinstance(constraint.detail.condition, c.Matches)
    return is_match and constraint.promise.type != "field_format"


def _replaced(rule: str, before: Constraint, after: Constraint) -> Delta:
    if before.expected == after.expected and before.fails != after.fails:
        text = f"still promises {after.expected}, but that now {'fails' if after.fails else 'only warns'}"
    else:
        text = f"promised {before.expected}, and now promises {after.expected}"
    return _about(before, rule, text, after.promise.span)


def _about(constraint: Constraint, rule: str, text: str, span: Span) -> Delta:
    promise = constraint.promise
    if promise.type == _RETENTION and rule not in (
        "description-changed",
        "severity-raised",
        "severity-lowered",
    ):
        rule = "retention-changed"
    return Delta(rule, f"{promise.subject or 'The contract'} {text}.", span, promise.table, promise.column)


@dataclass(frozen=True)
class _Entry:
    """A promise that is compared as text, since no check stands for it."""

    promise: Promise
    label: str
    meaning: str
    shown: str | None = None
    engine: str | None = None
    """The other tool that enforces it, such as dbt."""


def compare_unchecked(old: Compiled, new: Compiled) -> Iterator[Delta]:
    """The deltas in the promises that no check stands for."""
    labels = {was.label: now.label for was, now in pairing.tables(old.contract, new.contract).pairs}
    before = (
        _on(entry, labels.get(entry.promise.table or "", entry.promise.table)) for entry in _entries(old)
    )
    same = pair(before, _entries(new), lambda entry: (entry.promise.subject, entry.label, entry.meaning))
    changed = pair(
        same.removed,
        same.added,
        lambda entry: (entry.promise.key, entry.label, entry.engine),
        lambda entry: (entry.promise.subject, entry.label, entry.engine),
    )
    for was, now in changed.pairs:
        what = f"was {was.shown}, and is now {now.shown}" if was.shown != now.shown else "has changed"
        yield _entry_delta(now, what, now.promise.span)
    had = {check.promise.key for check in old.checks}
    gained = {check.promise.subject for check in new.checks if check.promise.key not in had}
    for entry in changed.removed:
        # Where a check has come, it may say what the rule said, and only a person can tell.
        is_lost = entry.engine and entry.promise.subject not in gained
        rule = "promise-removed" if is_lost else "unchecked-promise-changed"
        yield _entry_delta(entry, "is gone", new.contract.node.span, otherwise=rule)
    for entry in changed.added:
        yield _entry_delta(entry, "is new", entry.promise.span, otherwise="promise-added")


def _on(entry: _Entry, table: str | None) -> _Entry:
    """An entry under the name that its table has now. That a table was renamed is told once, elsewhere."""
    return replace(entry, promise=replace(entry.promise, table=table))


def _entry_delta(entry: _Entry, what: str, span: Span, otherwise: str = "unchecked-promise-changed") -> Delta:
    promise = entry.promise
    rule = "end-of-life-changed" if promise.type.startswith("servicelevel_end_of") else otherwise
    rule = "retention-changed" if promise.type == _RETENTION else rule
    label = (
        f"the rule `{promise.quality_id}`" if entry.label == _A_RULE and promise.quality_id else entry.label
    )
    message = f"{promise.subject or 'The contract'}: {label} {what}."
    return Delta(rule, message, span, promise.table, promise.column)


def _entries(compiled: Compiled) -> Iterator[_Entry]:
    contract = compiled.contract
    gaps = {gap.promise.span: gap.promise for gap in compiled.gaps if gap.kind != "mistake"}
    checks = {check.promise.span: check for check in compiled.checks}
    subjects = [
        Subject(contract, table, column) for table in contract.tables for column in (None, *table.walk())
    ]
    for subject in (Subject(contract), *subjects):
        holder = (subject.column or subject.table or contract).node
        places = (holder, holder.get("logicalTypeOptions")) if subject.column else ()
        for keys in (place for place in places if isinstance(place, Map)):
            for key, value in keys.entries.items():
                if key != "name" and (promise := gaps.get(keys.span_of(key))):
                    yield _Entry(promise, f"`{key}`", metadata.canonical(value), keys.text(key))
        for node in (node for key in _LISTS for node in holder.listed(key)):
            check = checks.get(node.span)
            # With neither a check nor a gap in its place, it has a mistake.
            promise = check.promise if check else gaps.get(node.span) or subject.promise("mistake", node.span)
            is_checked = check is not None and not isinstance(check.measure, Clock)
            yield from _of_listed(promise, node, is_checked)


def _of_listed(promise: Promise, node: Map, is_compared: bool) -> Iterator[_Entry]:
    label = f"`{node.text('property')}`" if node.get("property") else _A_RULE
    if is_compared:
        for key in _NOT_MEASURED:
            if value := node.get(key):
                yield _Entry(promise, f"a `{key}`", metadata.canonical(value), node.text(key))
    else:
        wording = _WORDING if promise.type == "quality_text" else (*_WORDING, "description")
        meaning = metadata.canonical(node, wording)
        yield _Entry(promise, label, meaning, _value(node), node.text("engine"))


def _value(node: Map) -> str | None:
    return " ".join(filter(None, (node.text("value"), node.text("unit")))) or None
