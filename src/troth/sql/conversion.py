"""A value of no type as the type that its contract gives it, once it has passed the checks of that type."""

from troth.checks.columns import FLOAT_LIMITS
from troth.checks.conditions import Condition, between
from troth.contract.model import Column, Logical
from troth.sql.flavor import Flavor, spell
from troth.sql.types import COMMON_TYPES, Kind, Type
from troth.sql.values import Value

WIDEST = 38
"""The most digits of an exact number."""


def target_of(value: Value, column: Column | None) -> Type | None:
    """The physical type if it says enough, or else one for the logical type. None if any will do."""
    declared = value.flavor.type(value.field.physical or "")
    if declared.kind is Kind.DECIMAL:
        return declared if declared.size and declared.size[0] <= WIDEST else None
    if declared.logical:
        return (
            declared
            if declared.children or declared.kind not in (Kind.ARRAY, Kind.MAP, Kind.STRUCT)
            else None
        )
    is_zoned = column.options.flag("timezone") if column else None
    if value.meant is Logical.TIMESTAMP and is_zoned is False:
        return COMMON_TYPES["timestamp"]
    if value.meant is Logical.TIME and is_zoned:
        return COMMON_TYPES["timetz"]
    return COMMON_TYPES["bigint"] if value.meant is Logical.INTEGER else None


def capacity(value: Value, target: Type | None) -> Condition | None:
    """What a number must be in order to fit its target, where no promise says so."""
    type = target or (
        value.flavor.type(value.flavor.parsed_number) if value.meant is Logical.NUMBER else None
    )
    if type and type.kind is Kind.FLOAT:
        limit = FLOAT_LIMITS[type.bits or 64]
        return between(limit.copy_negate(), limit)
    return between(*type.limits) if type and type.limits and not value.field.physical else None


def for_cast(type: Type, flavor: Flavor) -> str:
    spelling = spell(type, flavor)
    return spelling if flavor.casts_to_sizes else spelling.partition("(")[0]


def converted(value: Value, target: Type | None) -> str:
    flavor = value.flavor
    if target is None:
        return value.read().sql
    assert target.logical
    typed = value.parse(target.logical, value.field.format)
    if target.kind is Kind.TIMESTAMP and not target.zoned:
        return flavor.on_clocks.format(typed.sql, flavor.text(value.field.zone or "UTC"))
    if target.kind is Kind.TIME and target.zoned and typed.source:
        return flavor.cast(typed.source, for_cast(target, flavor))
    if target.children:
        return flavor.cast(typed.sql, for_cast(target, flavor))
    if target.kind is Kind.DECIMAL and typed.source:  # a float between them would lose digits
        return flavor.cast(flavor.trim.format(typed.source), for_cast(target, flavor))
    is_narrower = target.kind in (Kind.INTEGER, Kind.FLOAT) or target.name in ("uuid", "varchar")
    return f"CAST({typed.sql} AS {for_cast(target, flavor)})" if is_narrower else typed.sql
