"""A contract's numbers and dates as literals of a column's own type, so that no cast can round them."""

from datetime import UTC, date, datetime, time
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal

from troth.base.errors import Unsupported
from troth.checks.columns import FLOAT_LIMITS
from troth.checks.conditions import Bound, Point
from troth.checks.periods import zone_named
from troth.checks.times import parse_moment
from troth.contract.nodes import as_number
from troth.contract.variables import is_deferred
from troth.sql.flavor import Flavor
from troth.sql.types import NUMERIC, TEMPORAL, Kind, Type
from troth.sql.values import Value

_EXACT = Context(prec=5000)
_BOOLEANS = {"true": "TRUE", "false": "FALSE", "yes": "TRUE", "no": "FALSE", "1": "TRUE", "0": "FALSE"}


def literal(text: str, value: Value) -> str | None:
    """What a listed value is in this column. None if the column could never hold it."""
    type = value.type
    if type.kind in NUMERIC:
        number = as_number(text)
        fits = number is not None and nearest(Bound(number), type, low=True) == Bound(number)
        return point(number, value) if number is not None and fits else None
    if type.kind in TEMPORAL:
        moment = parse_moment(text, value.field.format)
        fits = moment is not None and isinstance(moment, time) == (type.kind is Kind.TIME)
        return point(moment, value) if moment is not None and fits else None
    if type.kind is Kind.BOOLEAN:
        return _BOOLEANS.get(text.lower())
    if type.name == "uuid" and is_deferred(text):
        return f"LOWER({value.flavor.text(text)})"
    return value.flavor.text(text.lower() if type.name == "uuid" else text)


def nearest(bound: Bound, type: Type, low: bool) -> Bound:
    """The same bound, moved to a number that an exact type can hold."""
    number = bound.point
    if not isinstance(number, Decimal) or type.scale is None or is_deferred(number):
        return bound
    least, greatest = type.limits or (number, number)
    if not least <= number <= greatest:
        return Bound(min(max(number, least), greatest), inclusive=low == (number < least))
    rounded = number.quantize(Decimal(f"1e{-type.scale}"), ROUND_CEILING if low else ROUND_FLOOR, _EXACT)
    return bound if rounded == number else Bound(rounded)


def point(point: Point, value: Value) -> str:
    kind = value.type.kind
    if isinstance(point, Decimal) and kind in NUMERIC:
        return _float(point, value) if kind is Kind.FLOAT else exactly(point, value.flavor)
    if isinstance(point, time) and kind is Kind.TIME:
        return _time(point, value)
    if isinstance(point, date) and kind in (Kind.DATE, Kind.TIMESTAMP):
        return _moment(point, value)
    what = (
        "a number" if isinstance(point, Decimal) else "a time of day" if isinstance(point, time) else "a date"
    )
    hint = "Give the column a `logicalType` that the bound fits."
    raise Unsupported(f"Values of type {value.type} cannot be compared with {what}.", hint)


def decimal(number: Decimal) -> str:
    return f"{number.normalize(_EXACT):f}"


def significant(number: Decimal) -> str:
    """Its digits, without the zeros around them."""
    return "".join(map(str, number.as_tuple().digits)).strip("0")


def breaks_ties(number: Decimal) -> bool:
    """Whether the narrowest `tie_breaker`, DECIMAL(38, 18), holds it."""
    whole, _, fraction = decimal(number.copy_abs()).partition(".")
    return len(whole) <= 20 and len(fraction) <= 18


def exactly(number: Decimal, flavor: Flavor) -> str:
    """A literal that the engine does not take for a float."""
    return flavor.literal(decimal(number), "DECIMAL")


def _float(number: Decimal, value: Value) -> str:
    """0.1 in a 32-bit column is not the 64-bit 0.1, so the literal is rounded as the data was."""
    if value.type.bits == 32 and Decimal("1e-37") < number.copy_abs() <= FLOAT_LIMITS[32]:
        return value.flavor.literal(number, "REAL")
    if len(plain := decimal(number)) <= 15:
        return plain
    return value.flavor.literal(float(number), "DOUBLE PRECISION")


def _time(clock: time, value: Value) -> str:
    if bool(clock.tzinfo) != value.type.zoned and (clock.utcoffset() or value.field.zone):
        hint = "Write the bound as the column's values are written."
        raise Unsupported("A time of day with a zone cannot be compared with one that has none.", hint)
    if value.type.zoned:
        return value.flavor.literal(clock.replace(tzinfo=clock.tzinfo or UTC), "TIMETZ")
    clock = clock.replace(tzinfo=None)
    if str(value.type).lower() == "time_ns":  # DuckDB compares it with no other type of time
        return value.flavor.text(str(clock))
    return value.flavor.literal(clock, "TIME")


def _moment(moment: date, value: Value) -> str:
    if not isinstance(moment, datetime):
        if value.type.kind is Kind.DATE:
            return value.flavor.literal(moment, "DATE")
        moment = datetime.combine(moment, time.min)
    zone = zone_named(value.field.zone)
    if value.type.zoned:
        return value.flavor.literal(moment.replace(tzinfo=moment.tzinfo or zone), "TIMESTAMPTZ")
    try:
        local = moment.astimezone(zone).replace(tzinfo=None) if moment.tzinfo else moment
    except OverflowError:  # within hours of the year 1 or 10,000
        local = datetime.min if moment.year == 1 else datetime.max
    return value.flavor.literal(local, "TIMESTAMP")
