"""The promises about columns: a property's own keys and options, the primary key, and relationships."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from functools import partial

from troth.base.errors import Mistake, Unsupported
from troth.base.findings import did_you_mean
from troth.checks import regex
from troth.checks.conditions import (
    AnyOf,
    Bound,
    Condition,
    CutBound,
    HasMember,
    InRange,
    IsNull,
    ItemsIn,
    LengthIn,
    Matches,
    MembersIn,
    MultipleOf,
    Not,
    NotFinite,
    OneOf,
    Parses,
    Point,
    UniqueItems,
    UnitLength,
    between,
    integer_range,
    unless,
)
from troth.checks.formats import PATTERNS
from troth.checks.measures import (
    ColumnPresent,
    Duplicates,
    ElementType,
    LogicalType,
    Orphans,
    PhysicalType,
    Zoned,
)
from troth.checks.model import Check, Gap, Promise, Subject, gap, listing, read_promise
from troth.checks.times import layout, looks_like_layout, parse_moment
from troth.contract.model import Column, Logical
from troth.contract.nodes import Map, Node, Scalar
from troth.contract.reader import Library
from troth.contract.references import Target, follow, match_name
from troth.contract.variables import is_deferred

Read = Callable[[Promise, Subject, Map, str], Check | Gap | None]
"""Reads the promise under one key of a property, or of its options."""

FLOAT_LIMITS = {32: Decimal("3.4028235e38"), 64: Decimal("1.7976931348623157e308")}
ELEMENT_TYPES = ("bfloat16", "binary", "float16", "float32", "float64", "int8", "uint8")
_WIDTHS: dict[str, Condition] = {
    **{f"{sign}{bits}": integer_range(bits, sign == "i") for sign in "iu" for bits in (8, 16, 32, 64, 128)},
    **{
        f"f{bits}": AnyOf((between(limit.copy_negate(), limit), NotFinite()))
        for bits, limit in FLOAT_LIMITS.items()
    },
}
_NUMERIC = (Logical.INTEGER, Logical.NUMBER)
_TEMPORAL = [logical for logical in Logical if logical.is_temporal]


def compile_column(subject: Subject) -> Iterator[Check | Gap]:
    column = _column(subject)
    node, field = column.node, column.field
    yield subject.check(subject.promise("field_is_present", node.span), ColumnPresent(field), "it to exist")
    if field.logical:
        expected = f"the logical type {field.logical}" + (
            f", written as {field.format}" if field.format else ""
        )
        yield subject.check(
            subject.promise("field_type", node.span_of("logicalType")), LogicalType(field), expected
        )
    if field.physical:
        promise = subject.promise("field_physical_type", node.span_of("physicalType"))
        yield subject.check(promise, PhysicalType(field), f"the physical type {column.physical_type}")

    for parent, readers in ((node, KEYS), (column.options, OPTIONS)):
        for key, (type, read) in readers.items():
            if parent.get(key):
                yield from read_promise(
                    subject.promise(type, parent.span_of(key)), read, subject, parent, key
                )


def matching(pattern: Scalar) -> Matches:
    try:
        regex.parse(pattern.resolved())
    except regex.InvalidPattern as error:
        reason = f": {str(error).rstrip('.')}" if pattern.written == pattern.text else ""
        raise Mistake(
            "invalid-regex", f"The pattern is no ECMA-262 regular expression{reason}.", pattern.span
        ) from None
    return Matches(pattern.text)


def one_of(values: list[Scalar]) -> OneOf:
    return OneOf(frozenset(value.resolved() for value in values if value.value is not None))


def _column(subject: Subject) -> Column:
    assert subject.column
    return subject.column


def _not_null(promise: Promise, subject: Subject, node: Map, key: str) -> Check | None:
    return subject.no_rows(promise, IsNull(), "no NULL") if node.flag(key) else None


def _key_not_null(promise: Promise, subject: Subject, node: Map, key: str) -> Check | None:
    check = _not_null(promise, subject, node, key)
    return check and replace(check, constraint="primary_key")


def _unique(promise: Promise, subject: Subject, node: Map, key: str) -> Check | None:
    measure = Duplicates((_column(subject).field,))
    return subject.check(promise, measure, "no duplicates", constraint="unique") if node.flag(key) else None


def _enum(promise: Promise, subject: Subject, node: Map, key: str) -> Check:
    entries = [entry.entries.get("value") if isinstance(entry, Map) else entry for entry in node.items(key)]
    values = [entry for entry in entries if isinstance(entry, Scalar)]
    if not values or len(values) < len(entries):
        raise node.invalid(key, "a list of entries that each have a `value`")
    return subject.no_rows(promise, Not(one_of(values)), f"only {listing(values)}")


def _bound(promise: Promise, subject: Subject, options: Map, key: str) -> Check | None:
    low, exclusive = key.lower().endswith("minimum"), key.startswith("exclusive")
    plain_key, exclusive_key = ("minimum", "exclusiveMinimum") if low else ("maximum", "exclusiveMaximum")
    modifier = options.get(exclusive_key)
    if isinstance(modifier, Scalar) and isinstance(modifier.value, bool):  # ODCS 3.0's form
        if exclusive and modifier.value and not options.get(plain_key):
            raise options.invalid(key, f"a bound, since there is no `{plain_key}` for it to modify")
        if exclusive:
            return None
        exclusive = modifier.value
    bound = Bound(_point(_column(subject), options, key), inclusive=not exclusive)
    if not isinstance(bound.point, Decimal) and re.search(r"\.\d{6}0*[1-9]", options.string(key) or ""):
        bound = CutBound(bound.point, inclusive=not low)
    if low:
        condition, words = InRange(low=bound), "values above" if exclusive else "values of at least"
    else:
        condition, words = InRange(high=bound), "values below" if exclusive else "values of at most"
    return subject.no_rows(promise, Not(condition), f"{words} {options.text(key)}")


def _point(column: Column, options: Map, key: str) -> Point:
    logical, scalar = column.field.logical, options.scalar(key)
    assert scalar
    number = None if logical in _TEMPORAL and not is_deferred(scalar.text) else scalar.number()
    moment = None if logical in _NUMERIC else parse_moment(scalar.resolved(), column.field.format)
    if (point := moment if number is None else number) is None:
        raise options.invalid(
            key, "a number" if logical in _NUMERIC else "a number, or a date or time in ISO 8601"
        )
    return point


def _size(
    kind: type[LengthIn | ItemsIn | MembersIn],
    noun: str,
    promise: Promise,
    subject: Subject,
    options: Map,
    key: str,
) -> Check:
    count = options.count(key)
    words, low, high = {"min": ("at least", count, None), "max": ("at most", None, count)}.get(
        key[:3], ("exactly", count, count)
    )
    return subject.no_rows(promise, Not(kind(low, high)), f"{words} {options.text(key)} {noun}")


def _pattern(promise: Promise, subject: Subject, options: Map, key: str) -> Check:
    pattern = options.scalar(key)
    assert pattern
    return subject.no_rows(promise, Not(matching(pattern)), f"values that match {pattern.written}")


def _format(promise: Promise, subject: Subject, options: Map, key: str) -> Check | Gap | None:
    name, logical = options.string(key) or "", _column(subject).field.logical
    expected = f"the format {options.text(key)}"
    if logical in _TEMPORAL:
        return None  # it says how to read the column, so the check of the logical type covers it
    if name.lower() in PATTERNS:
        limits = [LengthIn(high=253)] if name.lower() == "hostname" else []
        return subject.no_rows(promise, unless(Matches(PATTERNS[name.lower()]), *limits), expected)
    if name in _WIDTHS:
        return subject.no_rows(promise, Not(_WIDTHS[name]), f"values that fit {name}")
    if logical in _NUMERIC:
        raise options.invalid(key, f"a width: {', '.join(_WIDTHS)}")
    if looks_like_layout(name):
        parses = Parses(Logical.TIMESTAMP if layout(name).has_date else Logical.TIME, name)
        return subject.no_rows(promise, Not(parses), expected)
    reason = f"The format `{options.text(key)}` is not one that is checked."
    guess = did_you_mean(name, PATTERNS)
    is_variant = any(word in PATTERNS for word in name.lower().split("-"))  # such as `idn-hostname`
    if guess and not is_variant:
        raise Mistake("invalid-value", f"There is no format `{options.text(key)}`.", promise.span, guess)
    hint = guess or "State it as a `pattern` to have it checked."
    return Gap(promise, "unchecked", reason, hint, severity="warning")


def _multiple_of(promise: Promise, subject: Subject, options: Map, key: str) -> Check:
    factor = options.number(key)
    if not factor or factor < 0:
        raise options.invalid(key, "a number above 0")
    return subject.no_rows(promise, Not(MultipleOf(factor)), f"multiples of {options.text(key)}")


def _timezone(promise: Promise, subject: Subject, options: Map, key: str) -> Check:
    zoned = bool(options.flag(key))
    return subject.check(promise, Zoned(_column(subject).field, zoned), f"{'a' if zoned else 'no'} time zone")


def _unique_items(promise: Promise, subject: Subject, options: Map, key: str) -> Check | None:
    return subject.no_rows(promise, Not(UniqueItems()), "no repeated items") if options.flag(key) else None


def _required_properties(promise: Promise, subject: Subject, options: Map, key: str) -> Check:
    names = options.scalars(key)
    if not names or any(isinstance(name.value, bool) for name in names):
        raise options.invalid(
            key, "a list of property names here. `required: true` belongs on the property itself"
        )
    declared = [(child.name, str(child.field.step)) for child in _column(subject).children if child.name]
    members = [next(iter(match_name(name.resolved(), declared)), name.text) for name in names]
    return subject.no_rows(promise, unless(*map(HasMember, sorted(members))), f"a value for {listing(names)}")


def _element_type(promise: Promise, subject: Subject, options: Map, key: str) -> Check:
    name = options.string(key)
    if name not in ELEMENT_TYPES:
        raise options.invalid(key, f"one of {', '.join(ELEMENT_TYPES)}")
    if name == "binary":
        raise Unsupported(
            "Binary vectors have no common layout to check.", "Promise its `physicalType` instead."
        )
    return subject.check(promise, ElementType(_column(subject).field, name), f"elements of type {name}")


def _normalized(promise: Promise, subject: Subject, options: Map, key: str) -> Check | None:
    coarse = options.string("elementType") in ("float16", "bfloat16")
    condition = UnitLength(Decimal("0.01" if coarse else "0.001"))
    return subject.no_rows(promise, Not(condition), "vectors of length 1") if options.flag(key) else None


def _prose(promise: Promise, subject: Subject, options: Map, key: str) -> Gap:
    return Gap(promise, "prose", f"`{key}` says how the vectors were made or are used.")


KEYS: dict[str, tuple[str, Read]] = {
    "required": ("field_required", _not_null),
    "primaryKey": ("field_primary_key_required", _key_not_null),
    "unique": ("field_unique", _unique),
    "enum": ("field_enum", _enum),
}
OPTIONS: dict[str, tuple[str, Read]] = {
    "minimum": ("field_minimum", _bound),
    "maximum": ("field_maximum", _bound),
    "exclusiveMinimum": ("field_exclusive_minimum", _bound),
    "exclusiveMaximum": ("field_exclusive_maximum", _bound),
    "multipleOf": ("field_multiple_of", _multiple_of),
    "minLength": ("field_min_length", partial(_size, LengthIn, "characters")),
    "maxLength": ("field_max_length", partial(_size, LengthIn, "characters")),
    "pattern": ("field_regex", _pattern),
    "format": ("field_format", _format),
    "timezone": ("field_timezone", _timezone),
    "minItems": ("field_min_items", partial(_size, ItemsIn, "items")),
    "maxItems": ("field_max_items", partial(_size, ItemsIn, "items")),
    "uniqueItems": ("field_unique_items", _unique_items),
    "minProperties": ("field_min_properties", partial(_size, MembersIn, "properties")),
    "maxProperties": ("field_max_properties", partial(_size, MembersIn, "properties")),
    "required": ("field_required_properties", _required_properties),
    "dimensions": ("field_dimensions", partial(_size, ItemsIn, "dimensions")),
    "elementType": ("field_element_type", _element_type),
    "normalized": ("field_normalized", _normalized),
    "distanceMetric": ("field_distance_metric", _prose),
    "embeddingModel": ("field_embedding_model", _prose),
    "embeddingModelVersion": ("field_embedding_model_version", _prose),
}


def compile_primary_key(subject: Subject) -> Iterator[Check | Gap]:
    """The check that the key's parts are unique together. Each column promises its own NOT NULL."""
    assert subject.table
    parts = subject.table.primary_key
    for column in parts:
        if column.field.repeated:
            inner = replace(subject, column=column)
            promise = inner.promise("field_primary_key_unique", column.node.span_of("primaryKey"))
            hint = "Use `unique: true` here, or `uniqueItems` on the array."
            yield Gap(
                promise, "unchecked", "A key inside a collection does not say where it is unique.", hint
            )
    if parts := [column for column in parts if not column.field.repeated]:
        span, names = parts[0].node.span_of("primaryKey"), ", ".join(column.label for column in parts)
        if len(parts) == 1:
            promise = replace(subject, column=parts[0]).promise("field_primary_key_unique", span)
        else:
            promise = subject.promise("primary_key_unique", span)
        measure = Duplicates(tuple(column.field for column in parts))
        expected = f"no duplicates of the primary key ({names})"
        yield subject.check(promise, measure, expected, constraint="primary_key")


def compile_relationship(subject: Subject, node: Node, library: Library) -> Iterator[Check | Gap]:
    """The checks for an entry of `relationships`. On a property, each of several targets gets its own."""
    unresolved = subject.promise("field_relationships", node.span)
    try:
        if not isinstance(node, Map) or not node.scalars("to"):
            raise Mistake("invalid-value", "A relationship needs `to`.", node.span)
        parents = [follow(reference, subject.contract, library) for reference in node.scalars("to")]
        children = [follow(name, subject.contract, library, subject.table) for name in node.scalars("from")]
        if subject.table and subject.column and not children:
            child = Target(subject.contract, subject.table, subject.column)
            yield from [_foreign_key([child], [parent], node) for parent in parents]
        else:
            yield _foreign_key(children, parents, node)
    except (Mistake, Unsupported) as error:
        yield gap(unresolved, error)


def _foreign_key(children: list[Target], parents: list[Target], node: Map) -> Check:
    if len(children) != len(parents):
        message = f"`from` names {len(children)} columns and `to` names {len(parents)}."
        raise Mistake("invalid-relationship", message, node.span, "Give each column its counterpart.")
    if any(len({target.table for target in side}) > 1 for side in (children, parents)):
        raise Mistake("invalid-relationship", "Each side of a relationship must lie in one table.", node.span)
    child, parent = children[0], parents[0]
    ours, theirs = ([target.column.label for target in side] for side in (children, parents))
    subject = Subject(child.contract, child.table, child.column if len(children) == 1 else None)
    words = (
        *(() if subject.column else ["__".join(ours)]),
        parent.table.label,
        *theirs,
        "field_relationships",
    )
    promise = subject.promise("field_relationships", node.span, name="__".join(words))
    measure = Orphans(
        tuple(target.column.field for target in children),
        tuple(target.column.field for target in parents),
        parent.table,
        parent.contract,
    )
    return subject.check(
        promise, measure, f"every ({', '.join(ours)}) in {parent.table.label} ({', '.join(theirs)})"
    )
