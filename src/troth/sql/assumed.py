"""A table as its contract describes it, for writing SQL when no catalog is at hand."""

from dataclasses import replace

from troth.contract.model import Column, Logical, Table
from troth.sql.flavor import Flavor
from troth.sql.relation import Relation
from troth.sql.types import LOOSE_TEXT, Kind, Type

_USUAL = {
    Logical.STRING: "text",
    Logical.INTEGER: "bigint",
    Logical.NUMBER: "decimal",
    Logical.BOOLEAN: "boolean",
    Logical.DATE: "date",
    Logical.TIMESTAMP: "timestamptz",
    Logical.MOMENT: "timestamptz",
    Logical.TIME: "time",
}


def assume(table: Table, schema: str | None, flavor: Flavor) -> Relation:
    columns = {
        str(column.field.step): _type(column, flavor) for column in table.columns if not column.is_measure
    }
    *qualifiers, name = table.physical_name.split(".")
    parts = [*(qualifiers or filter(None, [schema])), name]
    return Relation(flavor.name(*parts), columns, schema=parts[-2] if len(parts) > 1 else None, name=name)


def _type(column: Column, flavor: Flavor) -> Type:
    field = column.field
    declared = flavor.type(field.physical) if field.physical else None
    if declared and declared.kind not in (Kind.OTHER, Kind.ARRAY, Kind.MAP, Kind.STRUCT):
        return declared
    if declared and declared.children:
        return declared
    if field.logical in _USUAL:
        return flavor.type(_USUAL[field.logical])
    return replace(flavor.type("json"), loose=True) if field.logical or column.children else LOOSE_TEXT
