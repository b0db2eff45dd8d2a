"""The check that a loader still delivers a column.

When a source stops sending a column, dlt keeps it in the table and fills it with NULL. An optional column may
also be NULL by chance, so the rows without a value are weighed against how often it used to have one.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from decimal import Decimal

from troth.base.text import plural
from troth.checks.judge import judge
from troth.checks.measures import ColumnPresent, RowsWhere, Undelivered
from troth.checks.model import Check, Subject
from troth.checks.results import Outcome, Status

FAILS_BELOW, WARNS_BELOW = 1e-4, 0.05
"""The chance of so long a run of NULLs in a column that is still delivered."""

_RULE = "a rule `{{metric: nullValues, unit: percent, {}: 100}}`"
_DROPPED = (
    "The source seems to have dropped or renamed it. Restore it, or remove it from the contract. "
    f"If it may stay empty, say so with {_RULE.format('mustBeLessOrEqualTo')}."
)
_NEVER = (
    "It was never filled, or it was dropped and a load has replaced the rows that would show it. "
    f"With --record, troth can tell which. To make both a failure, add {_RULE.format('mustBeLessThan')}. "
    "If it may stay empty, add that rule with `mustBeLessOrEqualTo`."
)


@dataclass(frozen=True)
class Load:
    """One of dlt's loads into a table, as seen from one column."""

    id: str
    rows: int
    values: int
    """Its rows in which the column is not NULL."""


def delivery_checks(subject: Subject, checks: Sequence[Check]) -> Iterator[Check]:
    """A check for each column of a loaded table, unless the contract says what all NULLs would mean."""
    assert subject.table
    own = [check for check in checks if check.table is subject.table]
    present = {check.measure.field for check in own if isinstance(check.measure, ColumnPresent)}
    settled = {check.required_field for check in own}
    settled |= {c.measure.field for c in own if isinstance(c.measure, RowsWhere) and _allows_all_nulls(c)}
    for column in subject.table.columns:
        if column.field in present - settled and not str(column.field).lower().startswith("_dlt_"):
            inner = replace(subject, column=column)
            promise = inner.promise("field_is_delivered", column.node.span, dimension="completeness")
            yield inner.check(promise, Undelivered(column.field), "dlt's latest load to deliver it")


def _allows_all_nulls(check: Check) -> bool:
    return (
        check.counts_nulls
        and check.percent
        and judge(check, Decimal(1), 1, datetime.now(UTC)).status == "passed"
    )


def judge_delivery(check: Check, loads: Sequence[Load], was_filled: bool) -> Outcome:
    """The outcome of such a check, from the table's loads, the oldest first.

    `was_filled` is whether a recorded run saw values in it, in rows that a load may have replaced since.
    """
    total = sum(load.rows for load in loads)
    filled = [number for number, load in enumerate(loads) if load.values]
    if not filled:
        found = f"no value in {plural(total, 'row')} of {plural(len(loads), 'load')}"
        if was_filled:
            found += ", although a recorded run saw some"
            return Outcome(check.promise, "failed", check.expected, found, hint=_DROPPED, rows=total)
        return Outcome(check.promise, "warning", check.expected, found, hint=_NEVER, rows=total)
    # Loads from before its first value say nothing: the column may not have existed.
    before, since = loads[filled[0] : filled[-1] + 1], loads[filled[-1] + 1 :]
    rows, values = sum(load.rows for load in before), sum(load.values for load in before)
    empty = sum(load.rows for load in since)
    status = _status(rows, values, empty)
    found = (
        f"no value in the {plural(empty, 'row')} after load {before[-1].id}, "
        f"and one in {values:,} of {plural(rows, 'row')} until then"
    )
    outcome = Outcome(check.promise, status, check.expected, found, rows=total)
    if status == "passed":
        return outcome
    return replace(outcome, hint=_DROPPED, observed=Decimal(empty), bad_rows=empty)


def _status(rows: int, values: int, empty: int) -> Status:
    if not empty:
        return "passed"
    # That all of its values would fall among the earlier rows, were they spread at random.
    chance = math.exp(_log_arrangements(rows, values) - _log_arrangements(rows + empty, values))
    if values == rows or chance < FAILS_BELOW:
        return "failed"
    return "warning" if 2 * values >= rows or chance < WARNS_BELOW else "passed"


def _log_arrangements(rows: int, values: int) -> float:
    return math.lgamma(rows + 1) - math.lgamma(rows - values + 1)
