"""Rewrites: aggregates that always give the same number as the plain one, for less work."""

from troth.checks.conditions import IsNull, LengthIn, Matches, Not, OneOf
from troth.checks.measures import RowsWhere
from troth.sql.passes.goal import Goal, is_text
from troth.sql.plan import Aggregate, Statement
from troth.sql.predicates import predicate
from troth.sql.rule_sql import own_count
from troth.sql.values import Value


def folded(goal: Goal) -> Aggregate | None:
    """A rule that only counts rows of its table, as one more column of that table's scan."""
    if not (goal.tuning.folds_rules and isinstance(goal.plain, Statement)):
        return None
    # A rule sees all the rows whatever the filter, and a file's as the types that the contract declares.
    relation, query = goal.scope.relation, goal.plain.query
    if relation is not goal.scope.relations[goal.table] or relation.selection:
        return None
    if goal.scope.source not in goal.scanned:  # with no scan to join, its own query may find an index
        return None
    return goal.count(f"({counted})") if (counted := own_count(query, relation)) else None


def nulls(goal: Goal) -> Aggregate | None:
    """The NULLs are the rows less the values, which a column store counts without looking at them."""
    match goal.measure:
        case RowsWhere(_, IsNull()) if goal.tuning.is_columnar and goal.is_large and (value := goal.tested):
            return Aggregate(goal.scope.source, f"COUNT(*) - COUNT({value.sql})")
    return None


def bytes_first(goal: Goal) -> Aggregate | None:
    """A text has no more characters than bytes, so only the long ones need to be decoded."""
    match goal.measure, _text(goal), goal.tuning.byte_length:
        case RowsWhere(_, Not(LengthIn(None, limit)) as too_long), Value() as value, str(byte_length):
            return goal.count(f"{byte_length.format(value.sql)} > {limit} AND {predicate(too_long, value)}")
    return None


def listed(goal: Goal) -> Aggregate | None:
    """The values that are not listed are all the values less those that are."""
    match goal.measure, _text(goal), goal.tuning.listed:
        case RowsWhere(_, Not(OneOf(texts))), Value() as value, str(template) if texts:
            if not value.type.loose:  # text files have no dictionaries
                known = template.format(value.sql, ", ".join(map(value.flavor.text, sorted(texts))))
                return Aggregate(goal.scope.source, f"COUNT({value.sql}) - COUNT({known})")
    return None


def grouped(goal: Goal) -> Aggregate | None:
    """An aggregate that matches a pattern once for each value, in a column of few values."""
    relation = goal.scope.relation
    match goal.measure, _text(goal):
        case RowsWhere(field, Not(Matches()) as mismatch), Value() as value if goal.tuning.groups_patterns:
            if goal.may_read_twice and relation.find(str(field.step)) in relation.repetitive:
                values = f"SELECT {value.comparable} AS _value, COUNT(*) AS _copies FROM {goal.scope.source}"
                bad = predicate(mismatch, Value(value.flavor, "_value", value.type, field))
                total = f"COALESCE(SUM(CASE WHEN {bad} THEN _copies END), 0)"
                return Aggregate(f"({values} GROUP BY 1) AS _values", total)
    return None


def _text(goal: Goal) -> Value | None:
    return value if goal.is_large and (value := goal.tested) and is_text(value) else None
