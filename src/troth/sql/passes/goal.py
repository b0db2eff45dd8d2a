"""What a pass is given, and what it gives back."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from troth.checks.measures import DataMeasure, RowsWhere
from troth.contract.model import Field, Table
from troth.sql.flavor import Tuning
from troth.sql.lowering import Scope
from troth.sql.plan import Aggregate, Measurement
from troth.sql.relation import Relation
from troth.sql.shape import ByValues
from troth.sql.types import Kind
from troth.sql.values import Value

Numbers = Sequence[Decimal | None]
Steps = Generator[Sequence[Measurement], Numbers, Decimal | None]
"""Asks for measurements, a round at a time, and returns the goal's number, or None if they leave a doubt."""

_SIMPLE = (Kind.TEXT, Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.BOOLEAN, Kind.DATE, Kind.TIMESTAMP)


@dataclass(frozen=True, eq=False)
class Goal:
    """One number of the plain plan."""

    plain: Measurement
    measure: DataMeasure | ByValues | None
    """None for a number that no check asks for, and that no pass knows."""
    table: Table
    scope: Scope
    scanned: frozenset[str]
    """The sources that the run scans in any case."""
    earliest: float | None = None
    """For the newest moment, the earliest one that would meet its check."""

    @property
    def tuning(self) -> Tuning:
        return self.scope.flavor.tuning

    @property
    def is_large(self) -> bool:
        return self.tuning.is_large(self.scope.relation.size)

    @property
    def may_read_twice(self) -> bool:
        """Whether a second read pays and is safe. A view or a filter may be dear, and give other rows."""
        relation = self.scope.relation
        return self.is_large and relation is self.scope.relations[self.table] and relation.kind != "view"

    def column(self, field: Field, relation: Relation | None = None) -> Value | None:
        """The field, if it is a whole column of single values that are judged as they are stored."""
        value = self.scope.reach(field, relation).value
        is_simple = not (field.parent or value.stored_as or value.type.assumed) and value.type.kind in _SIMPLE
        return value if is_simple and value.read() is value else None

    @property
    def tested(self) -> Value | None:
        """The column, if the goal counts the rows in which it meets a condition."""
        return self.column(self.measure.field) if isinstance(self.measure, RowsWhere) else None

    def count(self, predicate: str) -> Aggregate:
        return Aggregate(self.scope.source, f"COUNT(CASE WHEN {predicate} THEN 1 END)")


Shortcut = Callable[[Sequence[Goal]], Iterable[tuple[Goal, Steps]]]
"""Picks the goals that it may reach more cheaply."""
Rewrite = Callable[[Goal], Aggregate | None]
"""Gives a cheaper aggregate that always has the goal's value."""


def zero_if_zero(suspects: Aggregate) -> Steps:
    (found,) = yield [suspects]
    return found if found == 0 else None


def is_text(value: Value) -> bool:
    """Whether it is plain text, and not an enum, a UUID or padded text, which are cast first."""
    return value.type.kind is Kind.TEXT and value.text == value.sql
