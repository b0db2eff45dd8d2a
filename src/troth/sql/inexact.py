"""Values that lost digits when they were read, and the checks whose verdict those digits could turn."""

import re
from collections.abc import Iterator, Sequence

from troth.base.errors import Unsupported
from troth.checks import conditions as c
from troth.checks import measures as m
from troth.contract.model import Field, Logical
from troth.contract.nodes import as_number
from troth.sql.flavor import Flavor
from troth.sql.lowering import Scope
from troth.sql.reach import reach
from troth.sql.relation import Edge, Inexact, Relation
from troth.sql.shape import ByValues, Seen
from troth.sql.types import NUMERIC, Kind

_HOLDERS = (Kind.JSON, Kind.ARRAY, Kind.MAP, Kind.STRUCT)
_EVERY_COLUMN = r"(select|distinct|[,.])\s*\*|columns\s*\("


def require_exact(measure: m.Measure, answer: m.Measure | Seen | ByValues, scope: Scope) -> None:
    """Raise `Unsupported` if lost digits could matter. `answer` is what the catalog made of the measure."""
    if not any(relation.inexact for relation in scope.relations.values()):
        return
    match answer:
        case Seen():
            if isinstance(measure, m.ColumnShape) and _asks_for_width(measure, scope):
                _require(measure.field, ["anywhere"], scope.relation, scope)
        case m.RowsWhere() | ByValues():
            for fault in answer.faults if isinstance(answer, ByValues) else [answer]:
                edges = [edge for atom in c.atoms(fault.condition) for edge in _edges(atom)]
                _require(fault.field, edges, scope.relation, scope)
        case m.Duplicates() | m.Orphans():
            for field in answer.fields:
                _require(field, ["text"], scope.relation, scope)
            if isinstance(answer, m.Orphans):
                for field in answer.parent_fields:
                    _require(field, ["text"], scope.relations[answer.parent], scope)
        case m.Query(sql, own):
            if own:
                _require(own, ["anywhere"], scope.relation, scope)
            for relation in scope.relations.values():
                for name in relation.inexact:
                    if re.search(rf"(?<!\w){re.escape(name)}(?!\w)|{_EVERY_COLUMN}", sql, re.IGNORECASE):
                        _require(Field(name), ["anywhere"], relation, scope)


def _require(field: Field, edges: Sequence[Edge], relation: Relation, scope: Scope) -> None:
    if inexact := loss(field, edges, relation, scope.flavor):
        raise Unsupported(f"`{relation.find(str(field.lineage[0].step))}` {inexact.reason}.", inexact.hint)


def loss(field: Field, edges: Sequence[Edge], relation: Relation, flavor: Flavor) -> Inexact | None:
    """The way in which some value of a field may have crossed one of these edges, if there is one."""
    for inexact in relation.inexact.get(relation.find(str(field.lineage[0].step)) or "", ()):
        reached = edges and reach(field, relation, flavor)
        may_hold = reached and reached.value.read().type.kind in (*inexact.kinds, *_HOLDERS)
        if may_hold and any(map(inexact.blurs, edges)):
            return inexact
    return None


def _asks_for_width(measure: m.ColumnShape, scope: Scope) -> bool:
    """The type in which a number is held says no more of the stored one than that it is a number."""
    asks = isinstance(measure, m.PhysicalType | m.ElementType) or (
        isinstance(measure, m.LogicalType) and measure.field.logical is Logical.INTEGER
    )
    reached = asks and reach(measure.field, scope.relation, scope.flavor)
    return bool(reached and reached.value.type.kind in (*NUMERIC, *_HOLDERS))


def _edges(condition: c.Condition) -> Iterator[Edge]:
    """Where the least change of a value changes whether it meets a simple condition."""
    match condition:
        case c.InRange(low, high):
            yield from (bound.point for bound in (low, high) if bound)
        case c.OneOf(values):
            numbers = (as_number(value) for value in values if re.search(r"\d", value))
            yield from ("anywhere" if number is None else number for number in numbers)
        case c.Parses(Logical.INTEGER):
            yield "whole"
        case c.MultipleOf():
            yield condition
        case c.LengthIn() | c.Matches() | c.UniqueItems():
            yield "text"
