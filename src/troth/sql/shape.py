"""Promises about shape, held against the catalog. Where it cannot answer, the values must."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import assert_never

from troth.base.errors import Unsupported
from troth.base.findings import did_you_mean
from troth.base.text import plural
from troth.checks import conditions as c
from troth.checks import measures as m
from troth.checks.formats import PATTERNS
from troth.checks.times import OFFSET
from troth.contract.model import Field, Logical, Step
from troth.contract.references import match_name
from troth.sql.flavor import Flavor
from troth.sql.reach import reach
from troth.sql.relation import Relation
from troth.sql.types import KINDS, LOOSE_JSON, LOOSE_TEXT, NUMERIC, TEMPORAL, Kind, Type

_LOADER_PREFIXES = ("_dlt_", "_troth_")
_WHOLE = c.MultipleOf(Decimal(1))
_ELEMENTS: dict[str, tuple[Kind, int | None, c.InRange | None]] = {  # kind, exact width, range
    "float64": (Kind.FLOAT, 64, None),
    "float32": (Kind.FLOAT, 32, c.between(Decimal("-3.4028235e38"), Decimal("3.4028235e38"))),
    "float16": (Kind.FLOAT, None, c.between(-65_504, 65_504)),
    "bfloat16": (Kind.FLOAT, None, c.between(Decimal("-3.39e38"), Decimal("3.39e38"))),
    "int8": (Kind.INTEGER, None, c.integer_range(8, signed=True)),
    "uint8": (Kind.INTEGER, None, c.integer_range(8, signed=False)),
}


@dataclass(frozen=True)
class Seen:
    """The catalog's answer."""

    holds: bool
    found: str
    hint: str | None = None


@dataclass(frozen=True)
class ByValues:
    """An answer that needs the rows: the promise holds if none meets any of these faults."""

    faults: tuple[m.RowsWhere, ...]


class _Differs(Exception):
    """Two types are not the same, at whatever depth."""


def inspect(measure: m.Shape, relation: Relation, flavor: Flavor) -> Seen | ByValues:
    match measure:
        case m.TablePresent():
            return Seen(True, f"a {relation.kind}")
        case m.TableKind(kind):
            return Seen(relation.kind == "file" or relation.kind.endswith(kind), f"a {relation.kind}")
        case m.Undeclared(declared):
            names = list(_undeclared(declared, relation, flavor))
            found = f"{len(names):,} more: {', '.join(names)}" if names else "no others"
            if names and not declared and relation.kind == "file":  # its first line may be no header
                found = plural(len(names), "column")
            return Seen(not names, found, "Add them under `properties`." if names else None)
    return _column(measure, relation, flavor)


def _column(measure: m.ColumnShape, relation: Relation, flavor: Flavor) -> Seen | ByValues:
    field = measure.field
    if not (reached := reach(field, relation, flavor)):
        name = str(field.step)
        hint = None if field.parent else did_you_mean(name, relation.spellings.near(name))
        return Seen(False, "no such column", hint)
    actual = reached.value.stored_as or reached.value.type
    try:
        match measure:
            case m.ColumnPresent():
                faults: tuple[m.RowsWhere, ...] = ()
            case m.LogicalType():
                faults = tuple(_logical(field, actual, flavor))
            case m.PhysicalType():
                declared = flavor.type(field.physical or "")
                faults = tuple(_physical(replace(field, logical=None), declared, actual, flavor))
            case m.Zoned(_, zoned):
                faults = tuple(_zoned(field, zoned, actual))
            case m.ElementType(_, name):
                faults = tuple(_element_type(field, name, actual))
            case _:
                assert_never(measure)
    except _Differs:
        return Seen(False, str(actual))
    return ByValues(faults) if faults else Seen(True, "the column" if actual.loose else str(actual))


def _unless(field: Field, *wanted: c.Condition) -> m.RowsWhere:
    return m.RowsWhere(field, c.unless(*wanted))


def _logical(field: Field, actual: Type, flavor: Flavor) -> Iterator[m.RowsWhere]:
    logical = field.logical
    assert logical
    parses = _unless(field, c.Parses(logical, field.format))
    in_conflict = field.physical and flavor.type(field.physical).kind not in KINDS[logical]
    if actual.kind in KINDS[logical]:
        if logical is Logical.VECTOR and actual.kind is Kind.ARRAY:
            if _holds_anything(actual):
                yield _unless(Field(Step.ITEMS, field, Logical.NUMBER), c.Parses(Logical.NUMBER))
            elif actual.children[0][1].kind not in NUMERIC:
                raise _Differs
        is_byte = actual.kind is Kind.BOOLEAN and actual.bits > 1  # MySQL's boolean can hold 2
        if actual.kind is Kind.JSON or is_byte:
            yield parses
    elif logical is Logical.INTEGER and actual.kind is Kind.DECIMAL and (in_conflict or not actual.scale):
        if actual.scale != 0:
            yield _unless(field, _WHOLE)
    elif not (actual.loose or in_conflict):
        raise _Differs
    elif logical is not Logical.STRING or actual.kind is Kind.JSON:  # anything else can be read as text
        yield parses


def _holds_anything(type: Type) -> bool:
    """An array whose type says nothing of its elements."""
    return type.kind is Kind.ARRAY and type.children[0][1].loose


def _physical(field: Field, declared: Type, actual: Type, flavor: Flavor) -> Iterator[m.RowsWhere]:
    name = declared.name.split(".")[-1]
    if actual.loose:
        yield from _fits(field, declared, actual)
    elif declared.name == actual.name:
        yield from _size(field, declared, actual, flavor)
        for step, ours, theirs in _parts(declared, actual, flavor):
            yield from _physical(Field(step, field, physical=str(ours)), ours, theirs, flavor)
    elif declared.kind is not Kind.OTHER:
        raise _Differs
    elif str(actual).startswith("ENUM("):
        raise Unsupported(
            "The engine does not report the name of an enum type.", "Write `physicalType: enum`."
        )
    elif name == str(actual).replace('"', "").lower().split(".")[-1]:
        return  # a domain, enum or composite type by that name
    elif name.startswith("_") and flavor.flat_arrays:  # PostgreSQL's own name for `text[]` is `_text`
        size = f"({','.join(map(str, declared.size))})" if declared.size else ""
        yield from _physical(field, flavor.type(f"{name[1:]}{size}[]"), actual, flavor)
    else:
        raise _Differs


def _size(field: Field, declared: Type, actual: Type, flavor: Flavor) -> Iterator[m.RowsWhere]:
    if not declared.size or declared.kind is Kind.INTEGER:  # int(11) is a width for display
        return
    if declared.kind is Kind.TEXT and not flavor.keeps_length:
        yield _unless(field, c.LengthIn(high=declared.size[0]))
    elif declared.name == "array" and flavor.flat_arrays:
        yield _unless(field, c.ItemsIn(*declared.size * 2))
    elif not actual.size and declared.name == "vector":
        yield _unless(field, c.ItemsIn(*declared.size[-1:] * 2))
    elif not actual.size and declared.kind is Kind.OTHER:
        raise Unsupported(f"The engine reports no size for {actual}.", "Leave it out of the `physicalType`.")
    elif declared.size != (actual.size or ((6,) if actual.kind in TEMPORAL else ())):
        raise _Differs


def _parts(declared: Type, actual: Type, flavor: Flavor) -> Iterator[tuple[str | Step, Type, Type]]:
    """The inner types that are declared, each with its counterpart."""
    if declared.children and len(declared.children) != len(actual.children):
        raise _Differs
    for (step, ours), (_, theirs) in zip(_steps(declared), actual.children, strict=False):
        if isinstance(step, str):
            if not (matches := match_name(step, actual.children)):
                raise _Differs
            theirs = matches[0]
        while flavor.flat_arrays and step is Step.ITEMS and ours.name == "array" and ours.children:
            ours = ours.children[0][1]
        yield step, ours, theirs


def _steps(type: Type) -> list[tuple[str | Step, Type]]:
    if type.kind is Kind.STRUCT:
        return list(type.children)
    steps = (Step.KEYS, Step.VALUES) if type.kind is Kind.MAP else (Step.ITEMS,)
    return [(step, child) for step, (_, child) in zip(steps, type.children, strict=False)]


def _fits(field: Field, declared: Type, actual: Type) -> Iterator[m.RowsWhere]:
    """Whether values without a type would load, unchanged, into a column of this one."""
    if declared.kind is Kind.JSON:
        if actual.kind is Kind.TEXT:
            either = c.AnyOf((c.Parses(Logical.OBJECT), c.Parses(Logical.ARRAY)))
            yield _unless(field, either)
        return
    if declared.logical is None:
        hint = "Use a standard SQL type, or only a `logicalType`."
        raise Unsupported(
            f"These values have no type of their own, and troth does not know `{declared}`.", hint
        )
    wanted: list[c.Condition] = []
    if (declared.kind, actual.kind) != (Kind.TEXT, Kind.TEXT):
        wanted.append(c.Parses(declared.logical, field.format))
    if declared.name == "uuid":
        wanted.append(c.Matches(PATTERNS["uuid"]))
    if declared.limits:
        wanted.append(c.between(*declared.limits))
    if declared.size and declared.kind is Kind.DECIMAL:
        wanted.append(c.MultipleOf(Decimal(f"1e{-declared.size[1]}")))
    if declared.size and declared.kind in (Kind.TEXT, Kind.ARRAY):
        size = declared.size[0]
        wanted.append(c.LengthIn(high=size) if declared.kind is Kind.TEXT else c.ItemsIn(size, size))
    if wanted:
        yield _unless(field, *wanted)
    for step, child in _steps(declared):
        inner = LOOSE_TEXT if step is Step.KEYS else LOOSE_JSON
        yield from _fits(Field(step, field, physical=str(child)), child, inner)


def _zoned(field: Field, zoned: bool, actual: Type) -> Iterator[m.RowsWhere]:
    if actual.kind in (Kind.TEXT, Kind.JSON):
        has_offset = c.Matches(rf"[:Tt ]\d+(\.\d+)? ?({OFFSET}|z|UTC) *$")
        yield m.RowsWhere(field, c.Not(has_offset) if zoned else has_offset)
    elif actual.zoned != zoned:
        raise _Differs


def _element_type(field: Field, name: str, actual: Type) -> Iterator[m.RowsWhere]:
    kind, bits, limits = _ELEMENTS[name]
    items = Field(Step.ITEMS, field, Logical.INTEGER if kind is Kind.INTEGER else Logical.NUMBER)
    if actual.kind in (Kind.TEXT, Kind.JSON) or _holds_anything(actual):
        assert items.logical
        yield _unless(items, c.Parses(items.logical), *filter(None, [limits]))
        return
    element = actual.children[0][1] if actual.kind is Kind.ARRAY else actual
    if actual.kind is not Kind.ARRAY or element.kind is not kind or bits not in (None, element.bits):
        raise _Differs
    if limits and not bits:  # few engines have these narrow types, so a wider one may hold them
        yield _unless(items, limits)


def _undeclared(declared: tuple[Field, ...], relation: Relation, flavor: Flavor) -> Iterator[str]:
    names: dict[Field | None, list[str]] = {None: []}
    for field in declared:
        if isinstance(field.step, str):
            names.setdefault(field.parent, []).append(field.step)
    known = {relation.find(name) for name in names.pop(None)}
    yield from (
        name
        for name in relation.columns
        if name not in known and not name.lower().startswith(_LOADER_PREFIXES)
    )
    for parent, members in names.items():
        reached = parent and reach(parent, relation, flavor)
        if parent and reached and reached.value.type.kind is Kind.STRUCT:
            actual = [(name, name) for name, _ in reached.value.type.children]
            known = {match for member in members for match in match_name(member, actual)}
            yield from (f"{parent}.{name}" for name, _ in actual if name not in known)
