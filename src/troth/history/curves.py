"""A series' numbers over time, and their drawing in a terminal."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Literal

from troth.base.text import plural
from troth.checks.model import VOLUME
from troth.checks.times import describe_age
from troth.history.reader import CheckState, HistoryReader, Series

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 40
_MOST_CHECKS = 12
_OF_AGE = ("servicelevel_freshness", "servicelevel_frequency")


@dataclass(frozen=True)
class Curve:
    """What was measured in each run, oldest first."""

    name: str
    """A table's name, or a check's key."""
    kind: Literal["rows", "age", "value"]
    """An age is in seconds."""
    title: str
    points: Sequence[tuple[datetime, float]]
    unit: str = ""
    """`%`, or the noun for one of what it counts. The history does not hold that of a check."""

    @property
    def values(self) -> list[float]:
        return [value for _, value in self.points]

    def spell(self, value: float) -> str:
        if self.kind == "age":
            return describe_age(value)
        if self.unit in ("", "%"):
            return f"{value:,.12g}{self.unit}"
        return plural(round(value), self.unit)

    @property
    def summary(self) -> str:
        low, high, last = map(self.spell, (min(self.values), max(self.values), self.values[-1]))
        return f"Always {last}" if low == high else f"Between {low} and {high}, and {last} at the last run"

    @property
    def bars(self) -> str:
        """A bar for each run. One that several runs share shows the worst of them."""
        values, width = self.values, min(len(self.points), _WIDTH)
        worst = min if self.kind == "rows" else max
        heights = [
            worst(values[n * len(values) // width : (n + 1) * len(values) // width]) for n in range(width)
        ]
        low, high = min(0, *values), max(values)
        return "".join(_BARS[round((len(_BARS) - 1) * (each - low) / (high - low or 1))] for each in heights)


def curves(
    history: HistoryReader, series: Series, since: datetime | None, also: Container[str] = ()
) -> list[Curve]:
    """The rows of each table, the age of its data, and the numbers of checks that are worth watching.

    `also` has the keys of further checks to draw.
    """
    counts = history.row_counts(series, since).items()
    of_rows = (Curve(name, "rows", f"Rows of {name}", points, "row") for name, points in counts)
    had_incident = {incident.key for incident in history.incidents(series, since)}
    checks = history.checks(series)
    watched = [check for check in checks if _is_age(check) or _is_count(check, had_incident)]
    ordered = (*sorted(watched, key=_is_age, reverse=True), *(each for each in checks if each.key in also))
    of_checks = (_of_check(history, series, check, since) for check in dict.fromkeys(ordered))
    return [*filter(_is_a_line, of_rows), *islice(filter(_is_a_line, of_checks), _MOST_CHECKS)]


def _of_check(history: HistoryReader, series: Series, check: CheckState, since: datetime | None) -> Curve:
    points = [
        (each.at, each.observed)
        for each in history.outcomes(series, check.key)
        if each.observed is not None and each.at >= (since or each.at)
    ]
    if not _is_age(check):
        return Curve(check.key, "value", check.title, points)
    ages = [(at, max(at.timestamp() - newest, 0)) for at, newest in points]
    return Curve(check.key, "age", f"Age of the newest data in {check.name}", ages)


def _is_a_line(curve: Curve) -> bool:
    return len(curve.points) > 1


def _is_age(check: CheckState) -> bool:
    return check.type in _OF_AGE


def _is_count(check: CheckState, had_incident: set[str]) -> bool:
    return check.type == VOLUME or (check.key in had_incident and check.category != "servicelevel")
