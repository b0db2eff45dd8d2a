"""Quality rules: library metrics, SQL, and those for people or for other tools."""

import hashlib
import json
import re
from collections.abc import Iterator
from decimal import Decimal

from troth.base import limits
from troth.base.errors import Mistake, Unsupported
from troth.base.findings import closest, did_you_mean
from troth.checks import volume
from troth.checks.columns import matching, one_of
from troth.checks.conditions import Condition, IsNull, OneOf, any_of, unless
from troth.checks.measures import Duplicates, Measure, Query, RowCount, RowsWhere
from troth.checks.model import (
    VOLUME,
    Between,
    Category,
    Check,
    Compare,
    Gap,
    Operator,
    Promise,
    Severity,
    Subject,
    Threshold,
    listing,
    read_promise,
)
from troth.contract.model import Column, Field
from troth.contract.nodes import Map, Node, Scalar, Seq
from troth.contract.references import find_in_table
from troth.contract.variables import is_deferred

WARNING_SEVERITIES = ("info", "warning", "warn", "low", "minor", "trivial")
COMPARISONS: dict[str, tuple[Operator, str]] = {
    "mustBe": ("=", ""),
    "mustNotBe": ("!=", "other than "),
    "mustBeGreaterThan": (">", "above "),
    "mustBeGreaterOrEqualTo": (">=", "at least "),
    "mustBeLessThan": ("<", "below "),
    "mustBeLessOrEqualTo": ("<=", "at most "),
}
_RANGES = {"mustBeBetween": True, "mustNotBeBetween": False}
OPERATORS = (*COMPARISONS, *_RANGES)
_METRICS = {  # a metric's type of check, and the arguments that it takes
    "nullValues": ("field_null_values", ()),
    "missingValues": ("field_missing_values", ("missingValues",)),
    "invalidValues": ("field_invalid_values", ("validValues", "pattern")),
    "duplicateValues": ("field_duplicate_values", ("properties",)),
    "rowCount": ("row_count", ()),
}
_OLDER_METRICS = {
    "nullCheck": "nullValues",
    "nullCount": "nullValues",
    "validValues": "invalidValues",
    "duplicateCount": "duplicateValues",
    "uniqueCheck": "duplicateValues",
    "countCheck": "rowCount",
}
_KINDS = ("text", "library", "sql", "custom")
_PERCENT = ("percent", "percentage", "%")
_ROWS = ("rows", "row", "count", "records", "values")
_MEASURED = ("query", "arguments", "validValues", "engine", "implementation")


def compile_rule(subject: Subject, rule: Node) -> Iterator[Check | Gap]:
    if not isinstance(rule, Map):
        promise = subject.promise("quality_text", rule.span, "quality")
        yield Gap(promise, "mistake", "Each entry of `quality` must be a mapping.", rule="invalid-value")
        return
    kind = _kind(rule)
    type = f"quality_{kind}"
    if kind == "library" and _metric(rule) in _METRICS:
        type = _METRICS[_metric(rule)][0]
    if type == "field_duplicate_values" and not subject.column:
        type = "model_duplicate_values"
    if kind == "custom" and volume.is_volume(rule):
        type = VOLUME
    category: Category = "custom" if kind == "custom" else "quality"
    promise = subject.promise(
        type,
        rule.span,
        category,
        name=rule.text("id") or _slug(rule.text("name")) or f"{type}_{_fingerprint(rule, kind)}",
        description=rule.text("description") or rule.text("name"),
        dimension=rule.text("dimension"),
        quality_id=rule.text("id"),
        tags=rule.texts("tags"),
    )
    yield from read_promise(promise, _read, subject, rule, kind, severity=_severity(rule))


def only_warns(rule: Map) -> bool:
    severity = rule.get("severity")
    return isinstance(severity, Scalar) and severity.text.lower() in WARNING_SEVERITIES


def _severity(rule: Map) -> Severity:
    return "warning" if only_warns(rule) else "error"


def _kind(rule: Map) -> str:
    """The rule's `type`, or what its keys make plain where that is left out or left at the default."""
    declared = (rule.text("type") or "library").lower()
    if declared != "library" or _metric(rule):
        return declared
    if rule.get("query"):
        return "sql"
    if rule.get("implementation") or rule.get("engine"):
        return "custom"
    return "library" if rule.get("type") or _operators(rule) or rule.get("arguments") else "text"


def _metric(rule: Map) -> str:
    node = rule.get("metric") or rule.get("rule")
    name = node.text if isinstance(node, Scalar) else ""
    return _OLDER_METRICS.get(name, name)


def _operators(rule: Map) -> list[str]:
    return [key for key in OPERATORS if key in rule]


def _slug(name: str | None) -> str:
    return re.sub(r"\W+", "_", name or "").strip("_")


def _fingerprint(rule: Map, kind: str) -> str:
    """A hash of what a rule measures, its operators and its severity. Stored histories depend on it."""

    def canonical(node: Node | None) -> object:
        match node:
            case Map():
                return {key: canonical(value) for key, value in node.entries.items()}
            case Seq():
                return sorted(json.dumps(canonical(item), sort_keys=True) for item in node.items)
        return node and node.identity

    measured = [canonical(rule.get(key)) for key in (("description",) if kind == "text" else _MEASURED)]
    if volume.is_volume(rule) and isinstance(stated := rule.get("implementation"), Map):
        measured = [stated.text("volume")]  # `within` is a threshold, which a key outlasts
    percent = (rule.text("unit") or "").lower() in _PERCENT
    identity = json.dumps([measured, percent, _operators(rule), only_warns(rule)], sort_keys=True)
    return hashlib.sha256(identity.encode()).hexdigest()[:6]


def _read(promise: Promise, subject: Subject, rule: Map, kind: str) -> Check | Gap:
    if kind not in _KINDS:
        raise rule.invalid("type", f"one of {', '.join(_KINDS)}")
    if promise.type == VOLUME:
        return volume.compile_volume(promise, subject, rule, _severity(rule))
    if kind == "custom":
        return _custom(promise, rule.text("engine"))
    if kind == "text":
        if rule.get("query") or _metric(rule):
            raise Unsupported(
                "`type: text` makes this rule a description.", "Remove that line to have it checked."
            )
        return Gap(promise, "prose", rule.text("description") or "A rule in words.")
    if rule.get("query") and _metric(rule):
        raise Mistake(
            "invalid-rule", "The rule has both a metric and a query.", rule.span, "Make it two rules."
        )

    percent = False
    if kind == "sql":
        measure, noun = _query(subject, rule), "the query's result"
    else:
        measure, noun = _library(subject, rule)
        percent = _in_percent(rule, measure)
        noun = (
            noun
            if isinstance(measure, RowCount)
            else f"the {'percentage' if percent else 'number'} of {noun}"
        )
    thresholds, words = _thresholds(rule, measure)
    expected, severity = f"{noun} to be {words}", _severity(rule)
    return subject.check(
        promise, measure, expected, thresholds=thresholds, percent=percent, severity=severity
    )


def _custom(promise: Promise, engine: str | None) -> Gap:
    hint = "Write it with `metric`, or as `type: sql`, to have it checked here."
    if not engine or engine.lower() == volume.ENGINE:
        raise Unsupported("It is a custom rule that names no other tool to run it.", hint)
    is_like_dbt = engine != "dbt" and set(engine.lower()) == set("dbt")  # too short a word for `did_you_mean`
    if guess := "Did you mean `dbt`?" if is_like_dbt else did_you_mean(engine, [volume.ENGINE]):
        raise Mistake("invalid-rule", f"There is no engine `{engine}`.", promise.span, guess)
    hint = f"`troth dbt test` and `troth ci` run it. {hint}" if engine == "dbt" else hint
    return Gap(promise, "unchecked", f"It is a rule for {engine}.", hint, severity="warning")


def _query(subject: Subject, rule: Map) -> Measure:
    if not (sql := (rule.string("query") or "").strip()):
        raise Mistake("invalid-rule", "The rule has `type: sql` and no `query`.", rule.span)
    if len(sql) > limits.SQL_LENGTH:
        message = f"The query is longer than the limit of {limits.SQL_LENGTH:,} characters."
        raise Mistake("invalid-rule", message, rule.span_of("query"), "Keep long lists in a table.")
    return Query(sql, subject.column.field if subject.column else None)


def _library(subject: Subject, rule: Map) -> tuple[Measure, str]:
    metric, arguments = _known_metric(rule), rule.map("arguments")
    for name in arguments.entries:
        if name not in (known := _METRICS[metric][1]):
            hint = did_you_mean(name, known) or f"It takes {' and '.join(known) or 'none'}."
            raise Mistake(
                "invalid-rule", f"{metric} has no argument `{name}`.", arguments.span_of(name), hint
            )
    for name in ("missingValues", "pattern", "properties", "validValues"):
        is_legacy = name == "validValues" and metric == "invalidValues" and not arguments.get(name)
        if rule.get(name) and not is_legacy:
            message, hint = f"`{name}` means nothing here.", "It belongs under `arguments`."
            raise Mistake("misplaced-promise", message, rule.span_of(name), hint)
    if metric == "rowCount":
        return RowCount(), "the number of rows"
    if metric == "duplicateValues" and arguments.get("properties"):
        columns = [_named(name, subject) for name in arguments.scalars("properties")]
        if columns:
            labels = ", ".join(column.label for column in columns)
            return Duplicates(tuple(column.field for column in columns)), f"duplicates of ({labels})"
    if not subject.column:
        where = (
            "List them in `arguments.properties`."
            if metric == "duplicateValues"
            else "Move it under a property."
        )
        raise Mistake("invalid-rule", f"{metric} on a table names no column.", rule.span, where)
    return _on_column(metric, subject.column.field, arguments, rule)


def _known_metric(rule: Map) -> str:
    key, metric = "metric" if rule.get("metric") else "rule", _metric(rule)
    if not rule.string(key):
        hint = f"Add a `query`, or a `metric`: {', '.join(_METRICS)}."
        raise Mistake("invalid-rule", "The rule does not say what to measure.", rule.span, hint)
    if metric in _METRICS:
        return metric
    message, hint = (
        f"`{rule.text(key)}` is not a metric.",
        f"Use `type: sql`, or one of {', '.join(_METRICS)}.",
    )
    if key == "rule" and not closest(metric, _METRICS):  # ODCS 3.0 left the names to each tool
        raise Unsupported(message, hint)
    raise Mistake("invalid-rule", message, rule.span_of(key), did_you_mean(metric, _METRICS) or hint)


def _on_column(metric: str, field: Field, arguments: Map, rule: Map) -> tuple[Measure, str]:
    if metric == "duplicateValues":
        return Duplicates((field,)), "duplicates"
    if metric == "nullValues":
        return RowsWhere(field, IsNull()), "NULLs"
    if metric == "missingValues":
        if not (values := arguments.scalars("missingValues")):
            return RowsWhere(field, any_of(IsNull(), OneOf(frozenset([""])))), "NULLs and empty strings"
        conditions: list[Condition] = [IsNull()] if any(value.value is None for value in values) else []
        if (listed := one_of(values)).values:
            conditions.append(listed)
        return RowsWhere(field, any_of(*conditions)), f"missing values ({listing(values)})"

    wanted: dict[Condition, str] = {}
    if values := arguments.scalars("validValues") or rule.scalars("validValues"):
        wanted[one_of(values)] = f"other than {listing(values)}"
    if pattern := arguments.scalar("pattern"):
        wanted[matching(pattern)] = f"not matching {pattern.written}"
    if not wanted:
        hint = "Give `arguments.validValues` or `arguments.pattern`."
        raise Mistake("invalid-rule", "invalidValues does not say which values are valid.", rule.span, hint)
    return RowsWhere(field, unless(*wanted)), "values " + " or ".join(wanted.values())


def _named(name: Scalar, subject: Subject) -> Column:
    assert subject.table
    if column := find_in_table(name.resolved(), subject.table):
        return column
    hint = did_you_mean(name.text, subject.table.spellings.near(name.text))
    raise Mistake(
        "dangling-reference", f"`{name.written}` is no property of {subject.table.label}.", name.span, hint
    )


def _in_percent(rule: Map, measure: Measure) -> bool:
    unit = (rule.string("unit") or "rows").lower()
    if unit in _ROWS:
        return False
    if unit not in _PERCENT or isinstance(measure, RowCount):
        raise rule.invalid("unit", "rows" if isinstance(measure, RowCount) else "rows or percent")
    return True


def _thresholds(rule: Map, measure: Measure) -> tuple[tuple[Threshold, ...], str]:
    if read := [_threshold(rule, key) for key in _operators(rule)]:
        return tuple(threshold for threshold, _ in read), " and ".join(words for _, words in read)
    hint = "Add an operator, such as `mustBe: 0`."
    if rule.get("metric") or isinstance(measure, Query):
        raise Mistake("invalid-rule", "The rule does not say what its result must be.", rule.span, hint)
    if isinstance(measure, RowCount):  # under `rule:`, ODCS 3.0 asked for no operator
        raise Unsupported("The rule does not say how many rows there must be.", "Add `mustBeGreaterThan: 0`.")
    return (Compare("=", Decimal(0)),), "0"


def _threshold(rule: Map, key: str) -> tuple[Threshold, str]:
    if key in COMPARISONS:
        (operator, words), scalar = COMPARISONS[key], rule.scalar(key)
        value = Decimal(scalar.value) if scalar and isinstance(scalar.value, bool) else rule.number(key)
        if value is None:
            raise rule.invalid(key, "a number")
        return Compare(operator, value), f"{words}{rule.text(key)}"
    ends = rule.scalars(key)
    numbers = [number for end in ends if (number := end.number()) is not None]
    if len(ends) != 2 or len(numbers) != 2 or (numbers[0] > numbers[1] and not is_deferred(numbers)):
        raise rule.invalid(key, "two numbers, the smaller first")
    words = f"{'between' if _RANGES[key] else 'outside'} {ends[0].written} and {ends[1].written}"
    return Between(numbers[0], numbers[1], _RANGES[key]), words
