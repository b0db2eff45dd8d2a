"""Conditions as SQL. Each is NULL for a NULL value, so that negating it counts no NULL."""

from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import assert_never

from troth.base.errors import Unsupported
from troth.checks import conditions as c
from troth.contract.model import Field, Logical, Step
from troth.contract.nodes import as_number
from troth.contract.variables import is_deferred
from troth.sql.literals import breaks_ties, decimal, exactly, literal, nearest, point, significant
from troth.sql.types import NUMERIC, TEMPORAL, Kind
from troth.sql.values import CONTAINERS, Value, element_name

_READ_LATER_AS = {
    Kind.BOOLEAN: Logical.BOOLEAN,
    Kind.DATE: Logical.TIMESTAMP,
    Kind.TIMESTAMP: Logical.TIMESTAMP,
    Kind.TIME: Logical.TIME,
}
"""The kinds whose literals cannot be written around an unknown text, and what that text is read as."""

_SCALARS_ONLY = (Kind.ARRAY, Kind.MAP, Kind.STRUCT)


def predicate(condition: c.Condition, value: Value) -> str:
    flavor = value.flavor
    match condition:
        case c.IsNull():
            return value.absent
        case c.Not(inner):
            return f"NOT ({predicate(inner, value)})"
        case c.AnyOf(alternatives):
            return either(predicate(alternative, value) for alternative in alternatives)
        case c.OneOf(values) if "" in values and value.type.empty_is_null:
            return either([value.absent, _one_of(sorted(values), value)])
        case c.OneOf(values):
            return _one_of(sorted(values), value)
        case c.InRange():
            return _in_range(condition, value)
        case c.NotFinite():
            return f"LOWER({_number(value).text}) IN ('nan', '-nan', 'inf', '-inf', 'infinity', '-infinity')"
        case c.MultipleOf(factor):
            return _strictly(_multiple_of(factor, number := _number(value)), value, number)
        case c.LengthIn(low, high):
            return _within(flavor.length.format(_text(value)), low, high)
        case c.Matches(pattern):
            return flavor.matches(_text(value), pattern)
        case c.Parses(logical, format):
            return _if_present(value, _parses(value, logical, format))
        case c.ItemsIn(low, high):
            return _count_within(value, Step.ITEMS, low, high)
        case c.MembersIn(low, high):
            return _count_within(value, Step.KEYS, low, high)
        case c.HasMember(name):
            member = value.member(Field(name, value.field))
            return _if_present(value, member.present if member else "FALSE")
        case c.UniqueItems():
            return _unique_items(value)
        case c.UnitLength(tolerance):
            return _unit_length(value, tolerance)
        case _:
            assert_never(condition)


def holds_for_null(condition: c.Condition) -> bool:
    if isinstance(condition, c.AnyOf):
        return any(map(holds_for_null, condition.conditions))
    return isinstance(condition, c.IsNull)


def either(predicates: Iterable[str]) -> str:
    parts = list(predicates)
    return parts[0] if len(parts) == 1 else "(" + " OR ".join(f"({part})" for part in parts) + ")"


def _if_present(value: Value, sql: str) -> str:
    return f"CASE WHEN {value.present} THEN {sql} END"


def _within(sql: str, low: int | None, high: int | None) -> str:
    if low is None or high is None:
        return f"{sql} <= {high}" if low is None else f"{sql} >= {low}"
    return f"{sql} = {low}" if low == high else f"{sql} BETWEEN {low} AND {high}"


def _not_a(value: Value, noun: str) -> Unsupported:
    return Unsupported(
        f"It applies to {noun}, and the column is of type {value.type}.", "Remove it, or move it."
    )


def _text(value: Value) -> str:
    if value.type.kind in _SCALARS_ONLY:
        raise _not_a(value, "single values")
    return value.text


def _number(value: Value) -> Value:
    number = value.read(Logical.NUMBER)
    if number.type.kind not in NUMERIC:
        raise _not_a(value, "numbers")
    return number


def _one_of(texts: list[str], value: Value) -> str:
    def among(sql: str, literals: Iterable[str | None]) -> str:
        listed = ", ".join(dict.fromkeys(filter(None, literals)))
        return f"{sql} IN ({listed})" if listed else _if_present(value, "FALSE")

    def exact(literals: Iterable[str | None]) -> Iterable[str]:
        return map(flavor.exact_literal.format, filter(None, literals))

    flavor, typed = value.flavor, value.read()
    if typed.type.kind in _SCALARS_ONLY and texts == [""]:
        return _if_present(value, "FALSE")  # a collection is missing only when it is NULL
    as_text = among(flavor.exact_text.format(_text(value)), exact(map(flavor.text, texts)))
    if typed.type.kind in (Kind.JSON, Kind.OTHER) or (
        typed.type.kind is Kind.TEXT and value.type.kind is Kind.JSON
    ):
        numbers = [text for text in texts if as_number(text) is not None]
        if typed.type.kind is not Kind.JSON or not numbers:
            return as_text
        number = typed.parse(Logical.NUMBER)  # in JSON, 1.0 is 1 and "1.0" is not
        return f"COALESCE({among(number.sql, (literal(text, number) for text in numbers))}, {as_text})"
    if typed.type.kind is not Kind.TEXT and (later := list(filter(is_deferred, texts))):
        known = _one_of([text for text in texts if text not in later], value)
        tests = [known, *(_equals_later(typed, text) for text in later)]
        return _if_present(value, f"COALESCE({either(tests)}, {'FALSE' if typed is value else as_text})")
    literals = [literal(text, typed) for text in texts]
    if typed.type.kind is Kind.TEXT:
        as_typed = among(typed.comparable, exact(literals))
    else:
        as_typed = among(_against(typed, map(as_number, texts)), literals)
    if typed.digits and typed.type.kind is Kind.FLOAT and any(literals):
        digits = (flavor.text(significant(n)) for n in map(as_number, texts) if n is not None)
        as_typed = f"CASE {as_typed} WHEN TRUE THEN {among(typed.digits, digits)} WHEN FALSE THEN FALSE END"
    # Text that does not parse, such as N/A in a column of numbers, is still one of the listed texts or not.
    return as_typed if typed is value else f"COALESCE({as_typed}, {as_text})"


def _equals_later(value: Value, text: str) -> str:
    """NULL if the variable turns out to hold nothing of this type."""
    if value.type.kind in _READ_LATER_AS:
        return _compared_later(value, "=", text)
    number = as_number(text)
    return "NULL" if number is None else f"{_against(value, [number])} IN ({point(number, value)})"


def _in_range(condition: c.InRange, value: Value) -> str:
    tests = []
    for bound, sign in ((condition.low, ">"), (condition.high, "<")):
        if bound:
            typed = value.read(_logical_of(bound.point))
            if typed.type.assumed and _is_vast(bound.point) and value.flavor.tie_breaker:
                sql = value.flavor.convert(typed.sql, value.flavor.parsed_number)
                typed = replace(typed, sql=sql, type=value.flavor.type("double"))
            bound = nearest(bound, typed.type, low=sign == ">")
            tests.append(_compare(typed, sign, bound))
    may_be_nan = typed is value or value.type.assumed or value.type.kind is Kind.JSON
    if not condition.high and may_be_nan:  # engines sort NaN above every number
        if _may_be_float(value):
            tests.append(f"LOWER({value.text}) NOT IN ('nan', '-nan')")
        elif not_nan := value.flavor.not_nan.get(typed.type.kind):
            tests.append(not_nan.format(typed.sql))
    return _strictly(" AND ".join(tests), value, typed)


def _strictly(test: str, value: Value, typed: Value) -> str:
    """A value that does not convert is the type check's to report. With no type declared, it fails here."""
    return test if typed is value or value.meant else _if_present(value, f"COALESCE({test}, FALSE)")


def _is_vast(point: c.Point) -> bool:
    """Beyond what an engine without unbounded decimals can compare with every exact type."""
    return isinstance(point, Decimal) and point.adjusted() >= 20


def _may_be_float(value: Value) -> bool:
    return value.type.assumed and value.type.kind is Kind.DECIMAL


def _against(value: Value, points: Iterable[c.Point | None]) -> str:
    """The value, ready to be compared with these. Small whole numbers are the same in every type."""
    awkward = any(isinstance(p, Decimal) and (p.copy_abs() > 2**24 or p % 1) for p in points)
    return value.flavor.as_written.format(value.sql) if awkward and _may_be_float(value) else value.sql


def _logical_of(point: c.Point) -> Logical:
    if isinstance(point, Decimal):
        return Logical.NUMBER
    return Logical.TIMESTAMP if hasattr(point, "year") else Logical.TIME


def _compare(value: Value, sign: str, bound: c.Bound) -> str:
    operator = f"{sign}=" if bound.inclusive else sign
    if is_deferred(bound.point) and value.type.kind in TEMPORAL:
        test = _compared_later(value, operator, str(bound.point))
        return _if_present(value, f"COALESCE({test}, FALSE)")
    if isinstance(bound, c.CutBound) and value.type.size > (6,):
        reason = "The bound has digits beyond the microsecond, which troth cuts off, and the column may too."
        raise Unsupported(reason, "Write it with six digits or fewer after the point.")
    limit = point(bound.point, value)
    plain = f"{_against(value, [bound.point])} {operator} {limit}"
    if not (exact := value.exact) or not isinstance(bound.point, Decimal) or not breaks_ties(bound.point):
        return plain
    tie = f"CASE WHEN {value.sql} = {limit} THEN {exact} {operator} {exactly(bound.point, value.flavor)} END"
    return f"COALESCE({tie}, {plain})"


def _multiple_of(factor: Decimal, value: Value) -> str:
    flavor = value.flavor

    def divides(step: Decimal, sql: str) -> str:
        return f"{flavor.remainder.format(sql, exactly(step, flavor))} = 0"

    if _may_be_float(value):
        floats = " ".join(
            f"WHEN {flavor.is_type(value.sql, name)} "
            f"THEN {_multiple_of(factor, replace(value, type=flavor.type(name)))}"
            for name in ("real", "double")
            if name in flavor.type_names
        )
        if not floats:
            raise Unsupported("It is judged differently on floats.", "Give the column a `physicalType`.")
        return f"CASE {floats} ELSE {divides(factor, flavor.as_written.format(value.sql))} END"
    if value.type.kind is not Kind.FLOAT:
        # The least multiple that the column can hold keeps the remainder in the column's own type.
        scale = value.type.scale
        step = (
            factor
            if scale is None
            else Decimal(f"{(Fraction(factor) * Fraction(10) ** scale).numerator}e{-scale}")
        )
        return divides(step, value.sql)
    ratio = f"({value.as_double} / {decimal(factor)})"
    rounding = "1.2e-7" if value.type.bits == 32 else "1e-15"
    nearly = f"ABS({ratio} - ROUND({ratio})) - {rounding} * ABS({ratio}) <= 1e-9"
    return (
        f"COALESCE({divides(factor, value.exact)}, {nearly})"
        if value.exact and breaks_ties(factor)
        else nearly
    )


def _parses(value: Value, logical: Logical, format: str | None) -> str:
    parsed = value.parse(logical, format)
    if logical not in CONTAINERS:
        return parsed.present
    if parsed.type.kind is not Kind.JSON:
        return "TRUE"
    test = parsed.is_json("object" if logical in (Logical.OBJECT, Logical.MAP) else "array")
    if logical is Logical.VECTOR:
        items, item = _elements(parsed, Step.ITEMS)
        not_a_number = f"NOT ({item.is_json('number')})"
        test += f" AND NOT ({value.flavor.any_element.format(items, element_name(item.field), not_a_number)})"
    return f"COALESCE({test}, FALSE)"


def _elements(value: Value, step: Step) -> tuple[str, Value]:
    if found := value.elements(Field(step, value.field)):
        return found
    raise _not_a(value, "arrays" if step is Step.ITEMS else "objects and maps")


def _sum(value: Value, elements: str, element: Value, term: str) -> str:
    return value.flavor.sum_elements.format(elements, element_name(element.field), term)


def _count_within(value: Value, step: Step, low: int | None, high: int | None) -> str:
    if step is Step.ITEMS and value.type.kind is Kind.ARRAY:
        count = value.flavor.array_length.format(value.sql)
    elif step is Step.KEYS and value.type.kind is Kind.STRUCT:  # a struct leaves a member out by a NULL
        members = (value.member(Field(name, value.field)) for name, _ in value.type.children)
        count = (
            "("
            + " + ".join(f"CASE WHEN {member.present} THEN 1 ELSE 0 END" for member in members if member)
            + ")"
        )
    else:
        count = _sum(value, *_elements(value, step), "1")
    return _if_present(value, _within(count, low, high))


def _unique_items(value: Value) -> str:
    items, item = _elements(value, Step.ITEMS)
    present = _sum(value, items, item, f"CASE WHEN {item.present} THEN 1 ELSE 0 END")
    distinct = value.flavor.distinct_elements.format(
        items, element_name(item.field), _if_present(item, item.comparable)
    )
    return _if_present(value, f"{distinct} = {present}")


def _unit_length(value: Value, tolerance: Decimal) -> str:
    items, item = _elements(value, Step.ITEMS)
    number = _number(item).as_double
    squares = _sum(value, items, item, f"{number} * {number}")
    return _if_present(value, f"{squares} BETWEEN {(1 - tolerance) ** 2} AND {(1 + tolerance) ** 2}")


def _compared_later(value: Value, operator: str, text: str) -> str:
    """A comparison with a variable whose value is filled in after the SQL is written, as dbt does.

    The engine reads its text as it would a column's, so text that does not parse gives NULL.
    """
    flavor, logical = value.flavor, _READ_LATER_AS[value.type.kind]
    if logical is Logical.TIME and value.type.zoned:
        raise Unsupported("A variable cannot be compared with a time of day that has a zone.")
    given = Value(flavor, flavor.convert(flavor.text(text), "TEXT"), flavor.type("text"), value.field)
    theirs = given.parse(logical).sql
    if value.field.format and logical is not Logical.BOOLEAN:
        theirs = f"COALESCE({given.parse(logical, value.field.format).sql}, {theirs})"
    return f"{value.instant if logical is Logical.TIMESTAMP else value.sql} {operator} {theirs}"
