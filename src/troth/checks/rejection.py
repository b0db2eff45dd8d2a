"""Which promises reject a row, and the words that the row then carries."""

from dataclasses import replace
from decimal import Decimal

from troth.checks import measures as m
from troth.checks.conditions import Condition, Not
from troth.checks.model import NONE, READABLE, Check, Compare, Subject
from troth.contract.model import Column, Table

REASONS, FILE, ROW = "_troth_reasons", "_troth_file", "_troth_row"
"""The columns that a rejected row gains."""
UNPARSED = "_troth_unparsed"
"""A further one, for a line that does not parse."""
SPELLING = "_troth_spelling"
"""And one that says how its feed writes numbers and dates, which a few rows would not show."""
ADDED = (REASONS, FILE, ROW, UNPARSED, SPELLING)

_AT_MOST_ZERO = (Compare("<=", Decimal(0)),)
_BELOW_ONE = (Compare("<", Decimal(1)),)


def simplified(check: Check) -> Check:
    """The check with `mustBe: 0` for `mustBeLessThan: 1` or 0 percent, which mean the same of a count."""
    counts = isinstance(check.measure, m.RowsWhere | m.Duplicates)
    return replace(check, thresholds=NONE, percent=False) if counts and _allows_no_row(check) else check


def may_reject(check: Check) -> bool:
    """Whether one bad row breaks it. Of an SQL rule, the query must also show that it only counts rows."""
    if isinstance(check.measure, m.Duplicates) and any(field.repeated for field in check.measure.fields):
        return False  # the values may repeat within a row, where none of them is the first to stay
    is_about_rows = isinstance(
        check.measure, m.RowsWhere | m.Duplicates | m.Orphans | m.ColumnShape | m.Query
    )
    return is_about_rows and check.severity == "error" and _allows_no_row(check)


def fitting(subject: Subject, column: Column, capacity: Condition) -> Check:
    """The check that a value fits the type that it is to get, where the contract leaves that type open."""
    subject = replace(subject, column=column)
    promise = subject.promise("field_fits", column.node.span)
    return subject.no_rows(promise, Not(capacity), "a value that its column can hold")


def reason(check: Check) -> str:
    """The check's key and what it expects. Those are the contract's words, and never a value of the data."""
    return f"{check.promise.key}: expected {expectation(check)}"


def unparsed_reason(table: Table) -> str:
    """The start of the reason for a row that does not parse. What is wrong with it follows."""
    return f"{table.label}__{READABLE}: expected a row that parses, and this "


def expectation(check: Check) -> str:
    if not isinstance(check.measure, m.Query):
        return check.expected
    name = check.promise.description or check.promise.quality_id or ""
    described = " ".join(name.split()).removesuffix(".")
    return f"a row that keeps the rule{f' ({described})' if described else ''}"


def _allows_no_row(check: Check) -> bool:
    return check.thresholds in (NONE, _AT_MOST_ZERO) or (check.thresholds == _BELOW_ONE and not check.percent)
