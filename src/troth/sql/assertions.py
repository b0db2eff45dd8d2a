"""A check as a query that returns rows only when it does not pass, for tools that judge by rows.

This is `checks.judge` in SQL. The conformance suite holds the two to the same verdicts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import partial

from troth.checks import conditions as c
from troth.checks import measures as m
from troth.checks.model import NONE, Between, Check, Compare, Operator, Threshold
from troth.contract.model import Field
from troth.contract.variables import is_deferred
from troth.sql.flavor import Flavor
from troth.sql.literals import exactly
from troth.sql.lowering import Scope, lower
from troth.sql.plan import Aggregate, Statement
from troth.sql.predicates import predicate
from troth.sql.shape import ByValues
from troth.sql.time_assertions import time_assertion
from troth.sql.values import Value

Comparison = Callable[[Operator, Decimal], str]
"""SQL for the observed value against a number."""


@dataclass(frozen=True)
class Assertion:
    """A query that returns rows only if its check does not pass."""

    sql: str
    graded: bool = False
    """Its one row has a column `level`: 1 for what only warns, such as a value exactly on a bound, else 2."""


def now(flavor: Flavor) -> str:
    return flavor.epoch.format(flavor.now)


def assertion(check: Check, measure: m.DataMeasure | m.Clock | ByValues, scope: Scope) -> Assertion:
    compare = partial(_in_percent if check.percent else _plainly, scope.flavor)
    if isinstance(measure, m.Clock):
        return _judged(check, f"SELECT {scope.now} AS observed", compare, scope.flavor)
    if isinstance(measure, m.Timed):
        return Assertion(*time_assertion(check, measure, scope))
    lowered = lower(measure, scope)
    if isinstance(lowered.measurement, Statement):
        return _of_a_query(check, lowered.measurement, lowered.evidence, scope.flavor)
    if check.thresholds == NONE and not isinstance(measure, m.RowCount):
        return Assertion(lowered.evidence)
    columns = [f"{lowered.measurement.sql} AS observed"]
    if check.percent:
        columns.append(f"{_beside(scope.row_count, lowered.measurement)} AS total")
    measured = f"SELECT {', '.join(columns)} FROM {lowered.measurement.source}"
    return _judged(check, measured, compare, scope.flavor)


def _beside(extra: Aggregate, main: Aggregate) -> str:
    return extra.sql if extra.source == main.source else f"(SELECT {extra.sql} FROM {extra.source})"


def _plainly(flavor: Flavor, operator: Operator, number: Decimal) -> str:
    return f"observed {operator} {exactly(number, flavor)}"


def _in_percent(flavor: Flavor, operator: Operator, number: Decimal) -> str:
    """A comparison in percent, multiplied out so that no division rounds. An empty table has 0 of 1."""
    return f"100 * observed {operator} {exactly(number, flavor)} * GREATEST(total, 1)"


def _of_a_query(check: Check, statement: Statement, evidence: str, flavor: Flavor) -> Assertion:
    # As a scalar subquery it gives NULL for no row, and is an error for several rows or columns.
    result = f"SELECT (\n{statement.query}\n) AS "
    if evidence != statement.query:  # only a plain count has rows behind it
        return _judged(check, result + "observed", partial(_plainly, flavor), flavor)

    # As text, a boolean becomes a word. Through JSON, text keeps the quotes that make the cast refuse it.
    word = flavor.json_source.format("result") if flavor.json_source else flavor.convert("result", "TEXT")
    words = "WHEN 'true' THEN '1' WHEN 'false' THEN '0' WHEN 'null' THEN NULL"
    bare = f"""REPLACE({word}, '"', '')""" if flavor.json_source else word
    not_finite = f"LOWER({bare}) IN ('nan', '-nan', 'inf', '-inf', 'infinity', '-infinity')"
    text = f"CASE WHEN NOT {not_finite} THEN CASE {word} {words} ELSE {word} END END"
    measured = f"SELECT {text} AS observed FROM ({result}result) AS _rule"
    type = flavor.parsed_number
    number = Value(flavor, _strictly(flavor, type), flavor.type(type), Field("observed"), source="observed")

    def compare(operator: Operator, limit: Decimal) -> str:
        bound = c.Bound(limit, inclusive="=" in operator)
        span = c.InRange(low=None if "<" in operator else bound, high=None if ">" in operator else bound)
        return f"({predicate(c.Not(span) if operator == '!=' else span, number)})"

    return _judged(check, measured, compare, flavor)


def _strictly(flavor: Flavor, type: str) -> str:
    """The result as a number. Anything else is an error where the engine allows, or NULL, which fails."""
    return flavor.cast("observed", type) if type in flavor.parsers else f"CAST(observed AS {type})"


def _judged(check: Check, measured: str, compare: Comparison, flavor: Flavor) -> Assertion:
    source = f"FROM ({measured}) AS _measured"
    tolerable = " AND ".join(
        _holds(threshold, compare, flavor, strictly=False) for threshold in check.thresholds
    )
    holds = " AND ".join(_holds(threshold, compare, flavor, strictly=True) for threshold in check.thresholds)
    where = f"WHERE observed IS NULL OR NOT ({holds})"
    if holds == tolerable:
        return Assertion(f"SELECT *\n{source}\n{where}")
    return Assertion(
        f"SELECT *, CASE WHEN {tolerable} THEN 1 ELSE 2 END AS level\n{source}\n{where}", graded=True
    )


def _holds(threshold: Threshold, compare: Comparison, flavor: Flavor, strictly: bool) -> str:
    match threshold:
        case Compare(operator, number):
            return compare(operator, number)
        case Between(low, high, inside) if strictly and is_deferred((low, high)):
            if inside:
                at_zero = f"{compare('=', low)} AND {compare('=', Decimal(0))}"
                return f"({compare('>', low)} AND {compare('<', high)} OR {at_zero})"
            in_order = f"{exactly(low, flavor)} <= {exactly(high, flavor)}"
            return f"{in_order} AND ({compare('<', low)} OR {compare('>', high)})"
        case Between(low, high, inside=True):
            above = compare(">" if strictly and low != 0 else ">=", low)
            return f"{above} AND {compare('<' if strictly and high != low else '<=', high)}"
        case Between(low, high):
            return (
                f"({compare('<' if strictly else '<=', low)} OR {compare('>' if strictly else '>=', high)})"
            )
        case _:
            raise AssertionError("`time_assertions` writes the others")
