"""Checks in a normal form, in which two ways of saying one thing are equal, and what implies what.

Where an implication cannot be shown, the answer is no.
"""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Any

from troth.checks import conditions as c
from troth.checks import measures as m
from troth.checks.judge import holds
from troth.checks.model import (
    NONE,
    Available,
    Between,
    Check,
    Compare,
    NoOlderThan,
    Promise,
    Threshold,
    Usual,
)
from troth.checks.times import Duration
from troth.contract.model import Field, Logical, Table
from troth.contract.nodes import as_number
from troth.contract.variables import COLUMN_PLACEHOLDERS, TABLE_PLACEHOLDERS

Naming = Callable[[Table, Field | None], str]
"""A function that names a table, or one of its columns, alike in both versions."""

_SQL_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|'(?:\\.|[^']|'')*'|"(?:[^"]|"")*"|\$(\w*)\$.*?\$\1\$|\w+|\S""", re.DOTALL
)


@dataclass(frozen=True)
class Constraint:
    """A check, freed of how it was written and of what its columns are called."""

    kind: str
    columns: tuple[str, ...]
    detail: Hashable
    """The condition that makes a row bad, the parent, or the query."""
    thresholds: tuple[Threshold, ...]
    percent: bool
    fails: bool
    """Whether a breach fails the run. False if it only warns."""
    promise: Promise
    expected: str

    @property
    def is_of_time(self) -> bool:
        return any(isinstance(each, NoOlderThan | Available | Usual) for each in self.thresholds)

    def level(self, value: Fraction) -> int:
        """The verdict of a run on this measurement: 0 passes, 1 warns, 2 fails."""
        verdicts = [holds(threshold, value) for threshold in self.thresholds]
        if False in verdicts:
            return 2 if self.fails else 1
        return 1 if None in verdicts else 0


def constraints_of(checks: Iterable[Check], name: Naming) -> Iterator[Constraint]:
    """The constraints that checks impose. What exists, and its type, is compared by structure instead."""
    for check in checks:
        assert check.table
        columns = tuple(name(check.table, field) for field in m.fields_of(check.measure))
        for kind, about, detail in _measured(check, check.table, columns, name):
            fails = check.severity == "error"
            yield Constraint(
                kind, about, detail, check.thresholds, check.percent, fails, check.promise, check.expected
            )


def sql_tokens(sql: str) -> list[str]:
    """The tokens of SQL, without the case of words, a closing semicolon, and comments that hold no Jinja."""
    tokens = (match[0] for match in _SQL_TOKEN.finditer(sql))
    live = (token for token in tokens if not token.startswith(("--", "/*")) or re.search(r"\{[{%]", token))
    words = [token.lower() if token[0].isalnum() or token[0] == "_" else token for token in live]
    return words[:-1] if words[-1:] == [";"] else words


def _measured(
    check: Check, table: Table, columns: tuple[str, ...], name: Naming
) -> Iterator[tuple[str, tuple[str, ...], Hashable]]:
    """The kind, columns and detail of each constraint that a check imposes."""
    match measure := check.measure.measure if isinstance(check.measure, m.Untimed) else check.measure:
        case m.RowsWhere(field, condition):
            # To forbid any of several things is to forbid each.
            parts: Sequence[c.Condition] = [condition]
            if isinstance(condition, c.AnyOf) and check.thresholds == NONE:
                parts = condition.conditions
            yield from (("rows", columns, _normalized(part, field)) for part in parts)
        case m.Duplicates():
            yield "duplicates", tuple(sorted(columns)), None
        case m.Orphans():
            theirs = (name(measure.parent, field) for field in measure.parent_fields)
            pairs = sorted(zip(columns, theirs, strict=True))
            keys, parent_keys = tuple(key for key, _ in pairs), tuple(key for _, key in pairs)
            yield "orphans", keys, (measure.parent_contract.id, name(measure.parent, None), parent_keys)
        case m.Query(sql):
            spelt = dict.fromkeys(TABLE_PLACEHOLDERS, name(table, None))
            if columns:
                spelt |= dict.fromkeys(COLUMN_PLACEHOLDERS, columns[0])
            filled = re.sub(r"\$?\{(\w+)\}", lambda match: spelt.get(match[1], match[0]), sql)
            own_name = {table.name.lower(): name(table, None).lower()}
            yield "query", (), " ".join(own_name.get(token, token) for token in sql_tokens(filled))
        case m.Newest() if isinstance(check.thresholds[0], Available):
            yield "availability", columns, None
        case m.RowsIn(_, period):
            yield "volume", columns, period.name
        case m.RowCount() | m.Newest() | m.Oldest():
            yield type(measure).__name__, columns, None
        case m.Zoned(_, detail) | m.ElementType(_, detail) | m.TableKind(detail):
            yield type(measure).__name__, columns, detail


def _normalized(condition: c.Condition, field: Field) -> c.Condition:
    """A condition in normal form: 1.0 is 1 in a column of numbers, and an integer above 0 is at least 1."""
    match condition:
        case c.Not(inner):
            return c.Not(_normalized(inner, field))
        case c.AnyOf(parts):
            return c.AnyOf(tuple(_normalized(part, field) for part in parts))
        case c.OneOf(texts) if field.logical in (Logical.INTEGER, Logical.NUMBER):
            return c.OneOf(
                frozenset(text if (n := as_number(text)) is None else _digits(n) for text in texts)
            )
        case c.InRange(low, high) if field.logical is Logical.INTEGER:
            return replace(
                condition, low=low and _whole(low, low=True), high=high and _whole(high, low=False)
            )
    return condition


def _digits(number: Decimal) -> str:
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _whole(bound: c.Bound, low: bool) -> c.Bound:
    """The inclusive bound that admits the same integers."""
    if not isinstance(bound.point, Decimal):
        return bound
    if bound.inclusive:
        return c.Bound(Decimal(math.ceil(bound.point) if low else math.floor(bound.point)))
    return c.Bound(Decimal(math.floor(bound.point) + 1 if low else math.ceil(bound.point) - 1))


def implied(constraint: Constraint, others: Sequence[Constraint]) -> bool:
    """Whether, whenever the constraint would warn or fail, one of the others would do at least as much."""
    if any(_is_the_same(other, constraint) for other in others):
        return True
    if constraint.is_of_time:  # one that names no column is still promised once it names one
        return any(
            _measures_the_same(other, replace(constraint, columns=constraint.columns or other.columns))
            and other.fails >= constraint.fails
            and _is_as_strict(other.thresholds[0], constraint.thresholds[0])
            for other in others
        )
    # A count that is never smaller can stand in for this one, if all that this forbids is too many.
    bounded = _rises(constraint)
    stand_ins = [
        other
        for other in others
        if _measures_the_same(other, constraint) or (bounded and _counts_more(other, constraint))
        if other.percent == constraint.percent or _forbids_any(other)
    ]
    if not stand_ins and constraint.kind == "query":  # a query that gives NULL fails, whatever its threshold
        return False
    return all(
        constraint.level(x) <= max((other.level(x) for other in stand_ins), default=0)
        for x in _test_points(constraint, stand_ins)
    )


def _is_as_strict(one: Threshold, other: Threshold) -> bool:
    match one, other:
        case NoOlderThan(age), NoOlderThan(limit):
            return _within(age, limit)
        case Available(), Available():
            return one.offset == other.offset and one.due <= other.due and one.days <= other.days
        case Usual(ours), Usual(theirs):
            return ours <= theirs
    return False


def regardless_of_severity(constraints: Sequence[Constraint]) -> list[Constraint]:
    return [replace(constraint, fails=True) for constraint in constraints]


def _measures_the_same(one: Constraint, other: Constraint) -> bool:
    return (one.kind, one.columns, one.detail) == (other.kind, other.columns, other.detail)


def _is_the_same(one: Constraint, other: Constraint) -> bool:
    is_as_strict = (one.thresholds, one.percent, one.fails) == (other.thresholds, other.percent, other.fails)
    return is_as_strict and _measures_the_same(one, other)


def _counts_more(more: Constraint, less: Constraint) -> bool:
    """Whether the one never counts fewer bad rows than the other."""
    if more.kind == less.kind == "duplicates":  # what repeats as a whole repeats in each part
        return set(more.columns) <= set(less.columns)
    if (more.kind, more.columns) != ("rows", less.columns) or less.kind != "rows":
        return False
    assert isinstance(more.detail, c.Condition) and isinstance(less.detail, c.Condition)
    return _entails(less.detail, more.detail)


def _test_points(constraint: Constraint, others: Sequence[Constraint]) -> Iterator[Fraction]:
    """The measurements that can tell constraints apart: one on each threshold, and one in each gap."""
    thresholds = (threshold for each in (constraint, *others) for threshold in each.thresholds)
    marks = {Fraction(0), *(Fraction(number) for each in thresholds for number in _numbers(each))}
    if constraint.kind != "query" and not constraint.percent:  # a count of rows is a whole number
        near = {
            round_(mark) + step for mark in marks for round_ in (math.floor, math.ceil) for step in (-1, 0, 1)
        }
        return (Fraction(count) for count in sorted(near) if count >= 0)
    ends = sorted({*marks, min(marks) - 1, max(marks) + 1})
    points = sorted([*ends, *((low + high) / 2 for low, high in pairwise(ends))])
    return (point for point in points if not constraint.percent or 0 <= point <= 100)


def _numbers(threshold: Threshold) -> tuple[Decimal, ...]:
    if isinstance(threshold, Between):
        return threshold.low, threshold.high
    return (threshold.value,) if isinstance(threshold, Compare) else ()


def _rises(constraint: Constraint) -> bool:
    """Whether a higher measurement never gets a milder verdict."""
    return all(low <= high for low, high in pairwise(map(constraint.level, _test_points(constraint, ()))))


def _forbids_any(constraint: Constraint) -> bool:
    """Whether it allows no bad row at all, which means the same as a count and as a share."""
    return constraint.thresholds in ((Compare("=", Decimal(0)),), (Compare("<=", Decimal(0)),))


def _within(age: Duration, limit: Duration) -> bool:
    """Whether an age is at most the limit, on every day of the calendar."""
    if age.months == limit.months:
        return age.seconds <= limit.seconds

    def seconds(duration: Duration, month: int, year: int) -> Fraction:
        years, months = divmod(duration.months, 12)
        return (years * year + months * month) * 86_400 + duration.seconds

    is_less_in_both = age.months < limit.months and age.seconds <= limit.seconds
    return is_less_in_both or seconds(age, 31, 366) <= seconds(limit, 28, 365)


def _entails(one: c.Condition, other: c.Condition) -> bool:
    """Whether every value that meets the one condition meets the other."""
    match one, other:
        case _ if one == other:
            return True
        case c.AnyOf(parts), _:
            return all(_entails(part, other) for part in parts)
        case _, c.AnyOf(parts):
            return any(_entails(one, part) for part in parts)
        case c.Not(ours), c.Not(theirs):
            return _entails(theirs, ours)
        case c.OneOf(ours), c.OneOf(theirs):
            return ours <= theirs
        case c.InRange(), c.InRange():
            return _tighter(one.low, other.low, low=True) and _tighter(one.high, other.high, low=False)
        case c.MultipleOf(ours), c.MultipleOf(theirs):
            return Fraction(ours) % Fraction(theirs) == 0
        case c.LengthIn() | c.ItemsIn() | c.MembersIn(), c.LengthIn() | c.ItemsIn() | c.MembersIn():
            shorter = other.high is None or (one.high is not None and one.high <= other.high)
            return type(one) is type(other) and shorter and (one.low or 0) >= (other.low or 0)
    return False


def _tighter(ours: c.Bound | None, theirs: c.Bound | None, low: bool) -> bool:
    if ours is None or theirs is None:
        return theirs is None
    points: Any = [_as_datetime(bound.point) for bound in (ours, theirs)]
    try:
        if points[0] == points[1]:
            return theirs.inclusive or not ours.inclusive
        return bool((points[0] > points[1]) == low)
    except TypeError:  # a number and a date, or a time with a zone and one without
        return False


def _as_datetime(point: c.Point) -> c.Point:
    if isinstance(point, date) and not isinstance(point, datetime):
        return datetime.combine(point, time.min)
    return point
