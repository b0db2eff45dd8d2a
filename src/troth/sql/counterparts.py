"""One column in two versions of a table, as pairs of SQL expressions that are equal if its values are."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from troth.base.errors import Unsupported
from troth.contract.model import Field
from troth.sql.flavor import Flavor
from troth.sql.types import NUMERIC, Kind, Type
from troth.sql.values import Value

_ROUNDING = {32: 2**-22, 64: 1e-12}
"""How far two floats may lie apart, relative to their size. A sum depends on the order of its terms."""
_HALF_A_CENT = 0.005
"""How far a float may ever lie from a number that is stored exactly, or written out."""
_FLOAT_WHOLES = 2**53
"""Beyond it, a float cannot tell one whole number from the next."""
_FLOAT_DIGITS = 17
"""No float is written with more."""
_NESTED = (Kind.JSON, Kind.ARRAY, Kind.MAP, Kind.STRUCT)


@dataclass(frozen=True)
class Part:
    """A value in the old rows and in the new."""

    old: str
    new: str
    rounding: float = 0
    is_plain: bool = True
    """Whether both have one type, which is no number of over 64 bits."""
    at_most: float | None = None
    """The largest gap that `rounding` can excuse."""

    def differs(self, flavor: Flavor) -> str:
        """SQL that is true or false, and never NULL. NULL equals NULL, and NaN equals NaN."""
        differs = flavor.differs.format(self.old, self.new)
        if not self.rounding:
            return f"COALESCE({differs}, FALSE)"
        old, new = f"ABS({self.old})", f"ABS({self.new})"
        gap = f"ABS({self.old} - {self.new})"
        too_far = f"{gap} / NULLIF(GREATEST({old}, {new}), 0) > {self.rounding:e}"
        too_far += f" OR {gap} > {self.at_most:e}" if self.at_most else ""
        # The second WHEN keeps out NULL, NaN, infinity, and what would overflow.
        return (
            f"CASE WHEN NOT COALESCE({differs}, FALSE) THEN FALSE WHEN {old} < 1e300 AND {new} < 1e300 "
            f"THEN COALESCE({too_far}, FALSE) ELSE TRUE END"
        )


@dataclass(frozen=True, eq=False)
class Counterparts:
    """A column that both versions have."""

    name: str
    old: Value
    new: Value

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """What must be equal for its values to be."""
        return tuple(_parts(self.old, self.new))

    @cached_property
    def numbers(self) -> tuple[Value, Value] | None:
        """Its old and new values, if both are numbers."""
        old, new = _read(self.old, self.new)
        return (old, new) if old.type.kind in NUMERIC and new.type.kind in NUMERIC else None


def _parts(old: Value, new: Value) -> Iterator[Part]:
    before, after = _read(old, new)
    yield from _typed_parts(before, after)
    if (before, after) != (old, new):
        yield Part(_unread(old, before), _unread(new, after))


def _read(old: Value, new: Value) -> tuple[Value, Value]:
    """Both as they are stored, if that is alike. Else as the contract says, or as the other side has it."""
    if old.type.kind is new.type.kind and not (old.type.loose or new.type.loose):
        return old, new

    def read(value: Value, other: Value) -> Value:
        is_guided = value.type.loose and not other.type.loose
        return value.read(other.type.logical if is_guided else None)

    try:
        return read(old, new), read(new, old)
    except Unsupported:  # a date format that troth cannot follow
        return old, new


def _unread(stored: Value, read: Value) -> str:
    """The text of a value that is not of its type. It reads as NULL, and must not pass for one."""
    text = stored.flavor.convert("NULL", "TEXT")
    if read != stored:
        text = f"CASE WHEN {read.absent} THEN {stored.text} END"
    return stored.flavor.exact_text.format(text)


def _typed_parts(old: Value, new: Value) -> Iterator[Part]:
    flavor, kinds = old.flavor, {old.type.kind, new.type.kind}
    if kinds.issubset(NUMERIC):
        yield from _number_parts(old, new)
    elif kinds == {Kind.STRUCT}:
        yield from _member_parts(old, new)
    elif kinds <= {Kind.DATE, Kind.TIMESTAMP} and len({(v.type.kind, v.type.zoned) for v in (old, new)}) > 1:
        yield Part(old.instant, new.instant, is_plain=False)
        yield from _lost_digits(old, new)
    elif kinds.issubset(_NESTED) and _family(old.type) != _family(new.type):
        yield Part(_whole(_as_json(old)), _whole(_as_json(new)))
    elif len(kinds) == 1 and kinds != {Kind.TEXT}:
        yield Part(_whole(old), _whole(new), is_plain=old.type == new.type)
        yield from _lost_digits(old, new)
        yield from _offsets(old, new)
    else:
        is_lossy = old.type.empty_is_null != new.type.empty_is_null
        texts = (f"NULLIF({value.text}, '')" if is_lossy else value.text for value in (old, new))
        before, after = map(flavor.exact_text.format, texts)
        yield Part(before, after)


def _number_parts(old: Value, new: Value) -> Iterator[Part]:
    if not (floats := [value.type.bits for value in (old, new) if value.type.kind is Kind.FLOAT]):
        is_narrow = 0 < old.type.bits <= 64 or 0 < sum(old.type.size[:1]) <= 18
        yield Part(old.sql, new.sql, is_plain=is_narrow and old.type == new.type)
        return
    # A number in a text file is held as a float. It is none if its type or its many digits say so.
    are_exact = [value.type.kind is not Kind.FLOAT or bool(value.digits) for value in (old, new)]
    is_decimal = all(are_exact) and old.flavor.type(old.field.physical or "").kind is Kind.DECIMAL
    rounding, at_most = 0 if is_decimal else _ROUNDING[min(floats)], _HALF_A_CENT if any(are_exact) else None
    yield Part(_double(old, new), _double(new, old), rounding, at_most=at_most)
    if is_decimal:
        yield from _lost_digits(old, new)
    elif any(are_exact):
        yield _beyond_floats(old, new, all(are_exact))


def _double(value: Value, other: Value) -> str:
    """Beside a number in a file, a 32-bit float counts as what it would be written as."""
    is_written = value.type.bits == 32 and value.type.kind is Kind.FLOAT and other.digits
    return (replace(value, sql=value.text) if is_written else value).as_double


def _beyond_floats(old: Value, new: Value, are_exact: bool) -> Part:
    """The digits of the numbers that no float can hold, such as long ids. It is NULL for all others."""
    is_large, whole = f"ABS({{0}}) >= {_FLOAT_WHOLES}", old.flavor.parsed_integer
    if digits := next(_lost_digits(old, new), None):
        when = f"{is_large} OR LENGTH({{1}}) > {_FLOAT_DIGITS}" if are_exact else is_large
    else:
        digits = Part(old.flavor.convert(old.sql, whole), old.flavor.convert(new.sql, whole))
        when = f"{is_large} AND ABS({{0}}) < 1e38"
    case = f"CASE WHEN {when} THEN {{1}} END".format
    return Part(case(old.as_double, digits.old), case(new.as_double, digits.new), is_plain=False)


def _offsets(old: Value, new: Value) -> Iterator[Part]:
    """A time of day that was read from text has lost its offset."""

    def offset(value: Value) -> str:
        nonzero = value.flavor.rewritten(value.source or value.text, "^[^+-]*([+-]00(:?00)?$)?", "")
        return value.flavor.rewritten(nonzero, ":?00$", "")

    if old.type.kind is Kind.TIME and (old.source or new.source):
        yield Part(offset(old), offset(new))


def _lost_digits(old: Value, new: Value) -> Iterator[Part]:
    """The digits that a float or a time lost when it was read from text."""
    if kind := next((value.type.kind for value in (old, new) if value.digits), None):
        digits = old.flavor.written_digits[kind].format
        yield Part(digits(old.source or old.text), digits(new.source or new.text))


def _member_parts(old: Value, new: Value) -> Iterator[Part]:
    """A struct's old members. One that is new changes no value, and one that is gone counts as NULL."""
    flag = "CASE WHEN {} THEN 1 ELSE 0 END".format
    yield Part(flag(old.present), flag(new.present))
    for name, _ in old.type.children:
        before, after = (replace(value, field=Field(name)).member(Field(name)) for value in (old, new))
        if before and after:
            yield from _parts(before, after)
        elif before:
            yield Part(flag(before.present), "0 + 0")  # a bare number would be a position in ORDER BY


def _family(type: Type) -> object:
    """What two collections must share for one spelling to serve both."""
    return type.kind, [(name, _family(child)) for name, child in type.children]


def _as_json(value: Value) -> Value:
    if value.type.kind is Kind.JSON:
        return value
    json = f"CASE WHEN {value.present} THEN {value.flavor.to_json.format(value.sql)} END"
    return replace(value, sql=json, type=value.flavor.type("json"))


def _whole(value: Value) -> str:
    flavor, kind = value.flavor, value.type.kind
    sql = (flavor.as_whole.get(kind) or flavor.as_key.get(kind) or "{0}").format(value.sql)
    # In a JSON file, `null` and a key that is left out are one.
    return f"CASE WHEN {value.present} THEN {sql} END" if value.type.loose and kind is Kind.JSON else sql
