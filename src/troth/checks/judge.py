"""The verdict on a check, from its measured number, in exact arithmetic.

`sql.assertions` is the same in SQL, for dbt and OpenMetadata. A change here belongs there too.
"""

import operator
from collections.abc import Callable
from datetime import datetime
from decimal import Context, Decimal
from fractions import Fraction
from itertools import count

from troth.base.text import plural
from troth.checks.measures import Clock, Duplicates, Orphans, RowsWhere, Shape, Undelivered
from troth.checks.model import Between, Check, Compare, Operator, Threshold
from troth.checks.results import Outcome, Status

_OPERATORS: dict[Operator, Callable[[Fraction, Fraction], bool]] = {
    "=": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}
_COUNTS_ROWS = RowsWhere | Duplicates | Orphans | Shape  # a shape comes here only by its values
ON_A_BOUND = (
    "That is exactly on a bound, which the standard excludes and other tools include. "
    "Say which with mustBeGreaterThan, mustBeGreaterOrEqualTo, mustBeLessThan or mustBeLessOrEqualTo."
)


def judge(check: Check, observed: Decimal | None, rows: int | None, as_of: datetime) -> Outcome:
    """The outcome of a check. `observed` is the check's measure, and `rows` the size of its table."""
    value = Fraction(observed) if observed is not None and observed.is_finite() else None
    if check.percent and value is not None:
        value = 100 * value / rows if rows else Fraction(0)
    verdicts = [holds(threshold, value) for threshold in check.thresholds]
    status: Status = "passed"
    if False in verdicts:
        status = broken(check)
    elif None in verdicts:
        status = "warning"
    counts_rows = isinstance(check.measure, _COUNTS_ROWS) and observed is not None
    return Outcome(
        check.promise,
        status,
        check.expected,
        _describe(check, observed, rows, as_of),
        hint=ON_A_BOUND if None in verdicts and False not in verdicts else None,
        observed=Decimal(f"{float(value):.6g}") if check.percent and value is not None else observed,
        rows=rows,
        bad_rows=int(observed or 0) if counts_rows else None,
    )


def broken(check: Check) -> Status:
    return "failed" if check.severity == "error" else "warning"


def holds(threshold: Threshold, value: Fraction | None) -> bool | None:
    """Whether a value meets a threshold. None where the contract can be read either way."""
    if value is None:
        return False
    if isinstance(threshold, Compare):
        return _OPERATORS[threshold.operator](value, Fraction(threshold.value))
    assert isinstance(threshold, Between), "`timeliness` judges the others"
    low, high = Fraction(threshold.low), Fraction(threshold.high)
    if threshold.inside and value == low == 0:
        return True  # no count is below 0, so nobody means to exclude it
    return None if value in (low, high) else (low < value < high) == threshold.inside


def _describe(check: Check, observed: Decimal | None, rows: int | None, as_of: datetime) -> str:
    if observed is None:
        return "no value"
    match check.measure:
        case Clock():
            return f"that the date is {as_of:%Y-%m-%d}"
        case measure if isinstance(measure, _COUNTS_ROWS) and rows is not None:
            share = f" ({_rounded(100 * observed / rows, check, 4)}%)" if check.percent and rows else ""
            kind = "surplus" if isinstance(check.measure, Duplicates) else "bad"
            if check.promise.category == "quality" or observed > rows:
                return f"{observed:,} in {plural(rows, 'row')}{share}"
            return f"{plural(int(observed), f'{kind} row')} in {rows:,}"
        case Undelivered():
            return "no value in it" if observed else "a value in it" if rows else "no load"
    return _rounded(observed, check, 6)


def _rounded(number: Decimal, check: Check, digits: int) -> str:
    """The number to so many digits, or as many more as its whole part and its verdict need."""
    if not number.is_finite():
        return str(number)

    def verdicts(value: Decimal) -> list[bool | None]:
        return [holds(threshold, Fraction(value)) for threshold in check.thresholds]

    precisions = count(max(digits, number.adjusted() + 1))
    shorter = (number.normalize(Context(precision)) for precision in precisions)
    return f"{next(each for each in shorter if verdicts(each) == verdicts(number)):,f}"
