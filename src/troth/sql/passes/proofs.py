"""Shortcuts that prove a count of bad rows to be zero, as it usually is, more cheaply than counting."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from troth.checks.conditions import InRange, IsNull, LengthIn, Not
from troth.checks.measures import Duplicates, RowsWhere
from troth.sql.passes.goal import Goal, Steps, is_text, zero_if_zero
from troth.sql.plan import Aggregate
from troth.sql.predicates import either, predicate
from troth.sql.types import Kind

_AT_ONCE = 100
_ORDERED = (Kind.INTEGER, Kind.DECIMAL, Kind.DATE, Kind.TIMESTAMP)  # statistics of floats leave NaN out


def enforced(goals: Sequence[Goal]) -> Iterator[tuple[Goal, Steps]]:
    """The goals that a constraint settles: what a table cannot hold need not be looked for."""
    return ((goal, _none(goal)) for goal in goals if goal.may_read_twice and _is_enforced(goal))


def _is_enforced(goal: Goal) -> bool:
    relation = goal.scope.relation
    match goal.measure:
        case RowsWhere(field, IsNull()):
            return bool(goal.column(field)) and relation.find(str(field.step)) in relation.not_null
        case Duplicates(fields):
            return all(map(goal.column, fields)) and relation.enforces_key(map(str, fields))
    return False


def _none(goal: Goal) -> Steps:
    yield [goal.scope.row_count]  # a table that cannot be read passes nothing
    return Decimal(0)


def screens(goals: Sequence[Goal]) -> Iterator[tuple[Goal, Steps]]:
    """One count for many checks: if no row is suspect for any of them, all hold."""
    by_source: dict[str, list[tuple[Goal, str]]] = {}
    for goal in goals:
        if goal.may_read_twice and (suspect := _suspect(goal)):
            by_source.setdefault(goal.scope.source, []).append((goal, suspect))
    for source, found in by_source.items():
        for start in range(0, len(found), _AT_ONCE):
            batch = dict(found[start : start + _AT_ONCE])
            first, suspects = next(iter(batch)), either(batch.values())
            if first.tuning.screens == "statistics":
                screen = Aggregate(f"{source} WHERE {suspects}", "COUNT(*)")
            else:
                screen = first.count(suspects)
            yield from ((goal, zero_if_zero(screen)) for goal in batch)


def _suspect(goal: Goal) -> str | None:
    """A predicate that every bad row meets."""
    tuning, relation = goal.tuning, goal.scope.relation
    has_statistics = tuning.screens == "statistics" and relation.kind == "table" and relation.size is not None
    if not (has_statistics or tuning.screens == "nulls") or not (value := goal.tested):
        return None
    match goal.measure:
        case RowsWhere(_, IsNull()):
            return value.absent
        case RowsWhere(_, Not(InRange()) as outside) if has_statistics and value.type.kind in _ORDERED:
            return predicate(outside, value)
        case RowsWhere(_, Not(LengthIn(None, limit))) if has_statistics and is_text(value):
            return tuning.byte_length and f"{tuning.byte_length.format(value.sql)} > {limit}"
    return None


def extremes(goals: Sequence[Goal]) -> Iterator[tuple[Goal, Steps]]:
    """Exact numbers are within bounds if the least and the greatest are. Any NaN is the greatest."""
    for goal in goals:
        match goal.measure:
            case RowsWhere(_, Not(InRange()) as outside) if goal.tuning.extremes and goal.may_read_twice:
                if (value := goal.tested) and value.type.kind in (Kind.INTEGER, Kind.DECIMAL):
                    ends = (replace(value, sql=f"{end}({value.sql})") for end in ("MIN", "MAX"))
                    beyond = either(predicate(outside, end) for end in ends)
                    yield goal, zero_if_zero(_one_if(beyond, goal))


def longest(goals: Sequence[Goal]) -> Iterator[tuple[Goal, Steps]]:
    """No text has too many characters if the longest has few enough bytes."""
    for goal in goals:
        match goal.measure, goal.tuning.byte_length:
            case RowsWhere(_, Not(LengthIn(None, limit))), str(length) if goal.tuning.is_columnar:
                # If the proof fails, a text file would be parsed again for that one column.
                if goal.may_read_twice and (value := goal.tested) and is_text(value) and not value.type.loose:
                    beyond = f"MAX({length.format(value.sql)}) > {limit}"
                    yield goal, zero_if_zero(_one_if(beyond, goal))


def _one_if(condition: str, goal: Goal) -> Aggregate:
    return Aggregate(goal.scope.source, f"CASE WHEN {condition} THEN 1 ELSE 0 END")
