"""The measures that can be taken of a table. Equal ones are one, whichever promises ask for it."""

from dataclasses import dataclass, field
from typing import Literal

from troth.checks.conditions import Condition
from troth.checks.periods import Period
from troth.contract.model import Contract, Field, Table

TIMELESS = -62_135_596_800
"""The year 1: what `Oldest` gives if some value is no moment in time."""
ANY_COLUMN = Field("")
"""What stands for the time column in an `Untimed` measure."""

TimeOfDay = Literal["start", "noon", "end"]


@dataclass(frozen=True)
class RowCount:
    pass


@dataclass(frozen=True)
class RowsWhere:
    """Rows in which the field meets a condition. In a collection, one such value is enough."""

    field: Field
    condition: Condition


@dataclass(frozen=True)
class Newest:
    """The latest moment that is not in the future, in seconds since 1970."""

    field: Field
    dates: TimeOfDay | None = "end"
    """The moment of its day that a date stands for. None leaves dates out."""
    zone: str | None = None
    """The zone whose days its dates are, if the column has none."""


@dataclass(frozen=True)
class Ahead:
    """1 if some value lies in the future, else 0."""

    field: Field
    zone: str | None = None


@dataclass(frozen=True)
class Oldest:
    field: Field


@dataclass(frozen=True)
class RowsIn:
    """Rows of the last complete period, or of the like one so many steps before it."""

    field: Field
    period: Period
    back: int = 0
    onwards: bool = False
    """Whether the rows of all later complete periods count too."""


@dataclass(frozen=True)
class LikePeriods:
    """How many of those like periods ended after the table's first row."""

    field: Field
    period: Period


Timed = Newest | Ahead | Oldest | RowsIn | LikePeriods


@dataclass(frozen=True)
class Untimed:
    """A measure by the table's time, where the contract names no column for it. A run looks further."""

    measure: Timed


@dataclass(frozen=True)
class Duplicates:
    """Surplus rows per key, among those with no NULL in it."""

    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Orphans:
    """Rows whose key has no NULL in it and is not in the parent."""

    fields: tuple[Field, ...]
    parent_fields: tuple[Field, ...]
    parent: Table
    parent_contract: Contract = field(compare=False)


@dataclass(frozen=True)
class Undelivered:
    """1 if the column has no value in the rows of dlt's latest load, else 0."""

    field: Field


@dataclass(frozen=True)
class Query:
    """A rule's own SQL, placeholders and all."""

    sql: str
    field: Field | None


@dataclass(frozen=True)
class Clock:
    """The run's one reading of the time, in seconds since 1970."""


@dataclass(frozen=True)
class TablePresent:
    pass


@dataclass(frozen=True)
class TableKind:
    kind: str


@dataclass(frozen=True)
class Undeclared:
    """Columns, and members of structs, that the contract does not list."""

    declared: tuple[Field, ...]


@dataclass(frozen=True)
class ColumnPresent:
    field: Field


@dataclass(frozen=True)
class LogicalType:
    field: Field


@dataclass(frozen=True)
class PhysicalType:
    field: Field


@dataclass(frozen=True)
class Zoned:
    field: Field
    zoned: bool


@dataclass(frozen=True)
class ElementType:
    field: Field
    name: str


DataMeasure = RowCount | RowsWhere | Timed | Duplicates | Orphans | Undelivered | Query
ColumnShape = ColumnPresent | LogicalType | PhysicalType | Zoned | ElementType
Shape = TablePresent | TableKind | Undeclared | ColumnShape
"""A measure that the catalog answers, unless the engine keeps no type and the values must be judged."""
Measure = DataMeasure | Shape | Clock | Untimed


def fields_of(measure: Measure) -> tuple[Field, ...]:
    """The fields of its own table that a measure reads."""
    match measure:
        case Duplicates() | Orphans():
            return measure.fields
        case Query():
            return (measure.field,) if measure.field else ()
        case RowCount() | Clock() | Untimed() | TablePresent() | TableKind() | Undeclared():
            return ()
        case _:
            return (measure.field,)
