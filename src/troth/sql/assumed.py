"""A table as its contract describes it, for writing SQL when no catalog is at hand.

A declared physical type is taken at its word. Without one, the type is `assumed`: the SQL then has to be
right for every type that the logical one allows.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from troth.checks.measures import Measure, Timed
from troth.contract.model import Column, Logical, Step, Table
from troth.sql.flavor import Flavor
from troth.sql.relation import Relation
from troth.sql.types import ANY_COLLECTION, Kind, Type
from troth.sql.values import CONTAINERS

_ANY: Mapping[Logical | None, Type] = {
    Logical.STRING: Type(Kind.TEXT, "any text", assumed=True),
    Logical.INTEGER: Type(Kind.INTEGER, "any integer", assumed=True),
    Logical.NUMBER: Type(Kind.DECIMAL, "any number", assumed=True),
    Logical.BOOLEAN: Type(Kind.BOOLEAN, "boolean", assumed=True),
    Logical.DATE: Type(Kind.DATE, "date", assumed=True),
    Logical.TIME: Type(Kind.TIME, "time", assumed=True),
    Logical.TIMESTAMP: Type(Kind.TIMESTAMP, "any timestamp", assumed=True),
}
_ANYTHING = Type(Kind.OTHER, "any type", assumed=True)


def assume(table: Table, schema: str | None, flavor: Flavor) -> Relation:
    *qualifiers, name = table.physical_name.split(".")
    parts = [*(qualifiers or filter(None, [schema])), name]
    columns = {
        str(column.field): type_of(column, flavor) for column in table.columns if not column.is_measure
    }
    return Relation(flavor.name(*parts), columns, schema=parts[-2] if len(parts) > 1 else None, name=name)


def with_time_columns(
    relation: Relation, measures: Iterable[Measure], spelt: Callable[[str], str]
) -> Relation:
    """The relation, with any time column that the contract does not declare."""
    names = (str(each.field.lineage[0]) for each in measures if isinstance(each, Timed))
    undeclared = {spelt(name): _ANYTHING for name in names if not relation.find(name)}
    return replace(relation, columns={**relation.columns, **undeclared})


def type_of(column: Column, flavor: Flavor) -> Type:
    field = column.field
    declared = flavor.type(field.physical or "")
    if _is_complete(declared, flavor):
        return declared
    if field.logical in CONTAINERS or declared.logical in CONTAINERS or column.children:
        return ANY_COLLECTION
    return _ANY.get(field.logical, _ANYTHING)


def _is_complete(type: Type, flavor: Flavor) -> bool:
    if type.kind not in (Kind.ARRAY, Kind.MAP, Kind.STRUCT):
        return type.kind is not Kind.OTHER
    if type.name == "map" and (Kind.MAP, Step.KEYS) not in flavor.elements:
        return False
    if flavor.flat_arrays and type.kind is Kind.ARRAY and any(c.kind is Kind.ARRAY for _, c in type.children):
        return False
    return bool(type.children) and all(_is_complete(child, flavor) for _, child in type.children)
