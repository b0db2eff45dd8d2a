"""A rule built from choices: what to measure, how it compares, and with what."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nicegui import ui

from troth.base.scalars import plain_value
from troth.checks import volume
from troth.checks.periods import PERIODS
from troth.checks.rules import COMPARISONS, OPERATORS
from troth.contract.standard import has_legacy_rules
from troth.drafting.builder import Data, put
from troth.editor.fields import Host, chips, field, select, spelt
from troth.editor.shapes import Shape, value_at
from troth.editor.widgets import FIELD, box, text

_OF_COLUMN = {
    "nullValues": "The number of NULLs",
    "missingValues": "The number of missing values",
    "invalidValues": "The number of invalid values",
    "duplicateValues": "The number of duplicates",
}
_OF_TABLE = {"rowCount": "The number of rows", "duplicateValues": "The number of duplicates"}
_OTHERS = {
    "sql": "The result of a query",
    "volume": "Volume: the rows of the last",
    "text": "A rule in words",
    "custom": "Another tool's rule",
}
_COMPARED = {
    **{key: f"must be {words}".strip() for key, (_, words) in COMPARISONS.items()},
    "mustBeBetween": "must be between",
    "mustNotBeBetween": "must not be between",
}
_MEASURING = (
    "type",
    "metric",
    "rule",
    "arguments",
    "validValues",
    "query",
    "engine",
    "implementation",
    "unit",
)
BUILT = (*_MEASURING, *OPERATORS, "severity")
"""The keys that the choices stand for."""


def new_rule(shape: Shape, version: object) -> Data:
    """The rule to start from, in a list of rules."""
    return _rule_for("rowCount" if _is_of_table(shape) else "nullValues", version)


def build_rule(shape: Shape, host: Host, data: Data) -> None:
    kind = _kind(shape.value)
    kinds = (_OF_TABLE if _is_of_table(shape) else _OF_COLUMN) | _OTHERS

    def become(new: str, data: Data) -> None:
        rule = value_at(data, shape.location)
        kept = {key: value for key, value in rule.items() if key not in (*_MEASURING, *OPERATORS)}
        shape.set(data, kept | _rule_for(new, data.get("apiVersion")))

    with box("sentence"):
        host.track(
            _word(kinds, kind, "Measure", lambda new: host.edit(partial(become, new))),
            (*shape.location, "type"),
        )
        if kind == "volume":
            _volume(shape["implementation"], host)
        elif kind not in ("text", "custom"):
            _comparison(shape, host, kind)
        if kind != "text":
            _setting(shape["severity"], host, {"error": "or it fails", "warning": "or it warns"})
    with box("fields"):
        _arguments(shape, host, kind, data)


def _word(options: Any, value: str | None, label: str, chosen: Callable[[str], object]) -> ui.select:
    """A choice that is a part of the sentence, and so shows no label."""
    return select(options, value, None, chosen).props(f"aria-label={label}")


def _is_of_table(shape: Shape) -> bool:
    return shape.location[2:3] == ("quality",)


def _kind(rule: Data) -> str:
    if metric := rule.get("metric") or rule.get("rule"):
        return spelt(metric)
    if rule.get("engine") == volume.ENGINE and isinstance(rule.get("implementation"), dict):
        return "volume"
    implied = "sql" if "query" in rule else "custom" if "engine" in rule else "text"
    stated = spelt(rule.get("type"))
    return stated if stated in _OTHERS.keys() - {"volume"} else implied


def _rule_for(kind: str, version: object) -> Data:
    if kind == "volume":
        return {
            "type": "custom",
            "engine": volume.ENGINE,
            "implementation": {"volume": "day", "within": f"{volume.WITHIN}%"},
        }
    if kind == "sql":
        return {"type": "sql", "query": "SELECT COUNT(*) FROM {table} WHERE ", "mustBe": 0}
    if kind in _OTHERS:
        return {"type": kind}
    return {
        "rule" if has_legacy_rules(str(version)) else "metric": kind,
        "mustBeGreaterThan" if kind == "rowCount" else "mustBe": 0,
    }


def _comparison(shape: Shape, host: Host, kind: str) -> None:
    operator = next((key for key in shape.value if key in OPERATORS), None)

    def compare(new: str, data: Data) -> None:
        rule = value_at(data, shape.location)
        limits = rule.get(operator, 0)
        low = limits[0] if isinstance(limits, list) and limits else limits
        high = low + 1 if isinstance(low, int | float) else 1
        ends = limits if isinstance(limits, list) else [low, high]
        put(rule, new, low if new in COMPARISONS else ends, [operator or ""])
        rule.pop(operator, None)

    host.track(
        _word(_COMPARED, operator, "Comparison", lambda new: host.edit(lambda data: compare(new, data))),
        (*shape.location, "operator"),
    )
    if operator:
        limit = shape[operator]
        ends = {"From": limit[0], "To": limit[1]} if isinstance(limit.value, list) else {"Limit": limit}
        for label, end in ends.items():
            if label == "To":
                text("and")
            _number(end, host, label)
    if kind not in ("sql", "rowCount"):
        _setting(shape["unit"], host, {"rows": "rows", "percent": "percent of rows"})


def _setting(shape: Shape, host: Host, options: dict[str, str]) -> None:
    """A choice for a key that is left out when it has its first option."""
    usual = next(iter(options))

    def put_it(new: str) -> None:
        host.edit(lambda data: shape.set(data, None if new == usual else new))

    host.track(_word(options, spelt(shape.value) or usual, shape.name, put_it), shape.location)


def _number(shape: Shape, host: Host, label: str) -> None:
    """An empty one stays in the rule, where lint asks for it."""

    def typed(new: str) -> None:
        host.edit(
            lambda data: shape.set(data, plain_value(new.strip()) if new.strip() else ""), shape.location
        )

    element = ui.input(value=spelt(shape.value), on_change=lambda event: typed(event.value))
    host.track(element.props(f"{FIELD} aria-label={label}").classes("short"), shape.location)


def _volume(stated: Shape, host: Host) -> None:
    period = stated["volume"]
    chosen = _word(
        list(PERIODS),
        spelt(period.value),
        "Period",
        lambda new: host.edit(lambda data: period.set(data, new)),
    )
    host.track(chosen, period.location).classes("short")
    text("must be within")
    field(stated["within"], host, "Share", is_bare=True).classes("short")
    text("of the usual,")


def _arguments(shape: Shape, host: Host, kind: str, data: Data) -> None:
    arguments = shape["arguments"]

    def listed(place: Shape, label: str) -> None:
        def put_all(values: list[Any]) -> None:
            host.edit(lambda data: place.set(data, values or None), place.location)

        host.track(
            chips(
                label, place.value if isinstance(place.value, list) else [], place.is_in_text_column, put_all
            ),
            place.location,
        )

    if kind == "sql":
        field(shape["query"], host, "Query, in which {table} is the table")
    elif kind == "custom":
        field(shape["engine"], host)
        field(shape["implementation"], host)
    elif kind == "missingValues":
        listed(arguments["missingValues"], "Values that count as missing")
    elif kind in ("invalidValues", "validValues"):
        listed(shape["validValues"] if "rule" in shape.value else arguments["validValues"], "Valid values")
        field(arguments["pattern"], host, "Or a pattern that they match")
    elif kind == "duplicateValues" and _is_of_table(shape):
        place, columns = arguments["properties"], value_at(data, (*shape.location[:2], "properties")) or []
        names = [spelt(value_at(each, ("name",))) for each in columns]
        present = list(map(spelt, place.value)) if isinstance(place.value, list) else []
        chosen = select(
            names,
            present,
            "Of these columns together",
            lambda new: host.edit(lambda data: place.set(data, new or None), place.location),
            multiple=True,
        )
        host.track(chosen.props("use-chips").classes("wide"), place.location)
