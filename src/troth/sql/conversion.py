"""A value of no type as the type that its contract gives it, once it has passed the checks of that type."""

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
    if value.meant is Logical.TIMESTAMP and column and column.options.flag("timezone") is False:
        return COMMON_TYPES["timestamp"]
    return COMMON_TYPES["bigint"] if value.meant is Logical.INTEGER else None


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
    if target.children:
        return flavor.cast(typed.sql, for_cast(target, flavor))
    if target.kind is Kind.DECIMAL and typed.source:  # a float between them would lose digits
        return flavor.cast(flavor.trim.format(typed.source), for_cast(target, flavor))
    is_narrower = target.kind in (Kind.INTEGER, Kind.FLOAT) or target.name in ("uuid", "varchar")
    return f"CAST({typed.sql} AS {for_cast(target, flavor)})" if is_narrower else typed.sql
