"""Promises, and what becomes of them: each ends as exactly one `Check` or one `Gap`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal

from troth.base.errors import Mistake, Unsupported
from troth.base.findings import Finding, Span
from troth.base.text import first_few
from troth.checks.conditions import Condition, IsNull, operands
from troth.checks.measures import Measure, Orphans, RowsWhere, Timed, Undeclared, Untimed
from troth.checks.times import Duration
from troth.contract.model import Column, Contract, Field, Table
from troth.contract.nodes import Scalar
from troth.contract.variables import STAND_IN

Category = Literal["schema", "quality", "servicelevel", "custom"]
GapKind = Literal["unchecked", "waived", "prose", "mistake"]
Severity = Literal["error", "warning"]
Operator = Literal["=", "!=", ">", ">=", "<", "<="]

VOLUME = "volume"
"""The type of a volume rule's promise."""
READABLE = "records_readable"
"""The type of the promise that every row of a file parses."""
_DIMENSIONS = {
    "completeness": ("required", "required_properties", "null_values", "missing_values"),
    "uniqueness": ("unique", "unique_items", "duplicate_values"),
    "consistency": ("relationships",),
    "timeliness": ("freshness", "frequency", "time_of_availability"),
}


@dataclass(frozen=True)
class Promise:
    """One thing that a contract says about its data."""

    key: str
    """A name that is unique in its contract, and unchanged when lines move or thresholds change."""
    type: str
    category: Category
    span: Span
    table: str | None = None
    column: str | None = None
    description: str | None = None
    dimension: str | None = None
    quality_id: str | None = None
    tags: tuple[str, ...] = ()
    digest: str | None = field(default=None, compare=False)
    """A hash of what its check measures, where the check's wording may not say it all."""

    @property
    def subject(self) -> str:
        return ".".join(filter(None, (self.table, self.column)))

    @property
    def depends_on_the_clock(self) -> bool:
        """Whether data that keeps it now may break it later, just by standing still."""
        return self.category == "servicelevel" or self.type == VOLUME


@dataclass(frozen=True)
class Compare:
    operator: Operator
    value: Decimal


@dataclass(frozen=True)
class Between:
    low: Decimal
    high: Decimal
    inside: bool


@dataclass(frozen=True)
class NoOlderThan:
    age: Duration


@dataclass(frozen=True)
class Available:
    """From a time of day on, the newest value is of that day. Until then, the day before is still due."""

    due: int
    """Seconds after midnight."""
    offset: int | None
    """By how many seconds that clock is ahead of UTC. None for the column's zone."""
    days: int
    """How many days count as current, for a table that is updated less than daily."""


@dataclass(frozen=True)
class Usual:
    within: Fraction
    """The share by which a count may differ from the median of the like periods."""


Threshold = Compare | Between | NoOlderThan | Available | Usual
NONE = (Compare("=", Decimal(0)),)
"""The thresholds of a check that allows no bad row."""


@dataclass(frozen=True)
class Check:
    """A promise that can be enforced: a measure of a table, and the thresholds that it must meet."""

    promise: Promise
    table: Table | None
    measure: Measure
    expected: str
    """The promise in words, to follow "Expected". Keep them: histories and dbt's files hold them."""
    thresholds: tuple[Threshold, ...] = NONE
    percent: bool = False
    severity: Severity = "error"
    constraint: Literal["primary_key", "unique"] | None = None
    """The key that it upholds, if the contract says `primaryKey` or `unique`. A quality rule has none."""

    @property
    def stand_ins(self) -> set[str]:
        """The stand-ins for variables that its SQL must hold, if it was compiled with `Deferred` ones."""
        parts: object
        match self.measure:
            case Undeclared():
                return set()
            case _ if isinstance(self.measure, Timed | Untimed):  # an age has been multiplied by its unit
                parts = self.measure
            case Orphans():
                parts = self.measure.fields, self.thresholds
            case _:
                parts = self.measure, self.thresholds
        return {stand_in for operand in operands(parts) for stand_in in STAND_IN.findall(str(operand))}

    @property
    def has_variable(self) -> bool:
        """Whether the contract writes a part of it as a `${VAR}`."""
        return "${" in self.expected or bool(self.stand_ins)

    @property
    def has_unresolved_variable(self) -> bool:
        """Whether its condition on values still holds a `${VAR}` in place of a value."""
        measure = self.measure
        return isinstance(measure, RowsWhere) and any("${" in str(x) for x in operands(measure.condition))

    @property
    def counts_nulls(self) -> bool:
        return isinstance(self.measure, RowsWhere) and self.measure.condition == IsNull()

    @property
    def required_field(self) -> Field | None:
        """The field in which a single NULL fails this check, if it is such a check."""
        is_strict = self.thresholds == NONE and self.severity == "error"
        if is_strict and self.counts_nulls and isinstance(self.measure, RowsWhere):
            return self.measure.field
        return None


@dataclass(frozen=True)
class Gap:
    """A promise that is not enforced, and why."""

    promise: Promise
    kind: GapKind
    reason: str
    hint: str | None = None
    rule: str | None = None
    """For a mistake, the lint rule that reports it."""
    severity: Severity = "error"
    """The severity if it is unchecked: a warning if it is another tool's, or has nothing to measure."""

    @property
    def blocks(self) -> bool:
        """Whether a run that has it cannot tell."""
        return self.kind == "mistake" or (self.kind == "unchecked" and self.severity == "error")

    @classmethod
    def of(cls, finding: Finding) -> "Gap":
        """A mistake that belongs to no single promise."""
        promise = Promise(
            f"{finding.rule}__{finding.span.line}_{finding.span.column}", finding.rule, "schema", finding.span
        )
        return cls(promise, "mistake", finding.message, finding.hint, finding.rule)


@dataclass(frozen=True)
class Subject:
    """What a promise is about: a whole contract, one of its tables, or a column."""

    contract: Contract
    table: Table | None = None
    column: Column | None = None

    def promise(
        self, type: str, span: Span, category: Category = "schema", name: str | None = None, **details: Any
    ) -> Promise:
        """A promise about this subject. Its key ends in `name`, or else in its type."""
        table = self.table.label if self.table else None
        column = self.column.label if self.column else None
        key = "__".join(filter(None, (table, column, name or type)))
        if not details.get("dimension") and category in ("schema", "servicelevel"):
            implied = (dimension for dimension, endings in _DIMENSIONS.items() if type.endswith(endings))
            details["dimension"] = next(implied, "conformity")
        return Promise(key, type, category, span, table, column, **details)

    def check(self, promise: Promise, measure: Measure, expected: str, **details: Any) -> Check:
        return Check(promise, self.table, measure, expected, **details)

    def no_rows(self, promise: Promise, condition: Condition, expected: str) -> Check:
        assert self.column
        return self.check(promise, RowsWhere(self.column.field, condition), expected)


def read_promise(
    promise: Promise, read: Callable[..., Check | Gap | None], *args: Any, severity: Severity = "error"
) -> Iterator[Check | Gap]:
    """Read one promise with `read(promise, *args)`. Whatever goes wrong, it does not vanish.

    `read` returns None only for what promises nothing, such as `required: false`.
    """
    try:
        if result := read(promise, *args):
            yield result
    except (Mistake, Unsupported) as error:
        yield gap(promise, error, severity)


def gap(promise: Promise, error: Mistake | Unsupported, severity: Severity = "error") -> Gap:
    if isinstance(error, Unsupported):
        return Gap(promise, "unchecked", error.message, error.hint, severity=severity)
    located = replace(promise, span=error.finding.span)
    return Gap(located, "mistake", error.message, error.hint, error.finding.rule)


def listing(values: Sequence[Scalar]) -> str:
    """Values for a sentence, as the contract writes them."""
    return first_few(["NULL" if value.value is None else value.written or "''" for value in values])
