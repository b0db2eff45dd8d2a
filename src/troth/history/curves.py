"""A series' numbers over time, and their drawing in a terminal."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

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
    points: Sequence[tuple[datetime, float]]

    @property
    def title(self) -> str:
        return {"rows": f"Rows of {self.name}", "age": f"Age for {self.name}"}.get(self.kind, self.name)

    @property
    def summary(self) -> str:
        values = [value for _, value in self.points]
        spell: Callable[[float], str] = describe_age if self.kind == "age" else "{:,.12g}".format
        if min(values) == max(values):
            return f"always {spell(values[0])}"
        return f"{spell(min(values))} to {spell(max(values))}, last {spell(values[-1])}"

    @property
    def bars(self) -> str:
        """A bar for each run. One that several runs share shows the worst of them."""
        values, width = [value for _, value in self.points], min(len(self.points), _WIDTH)
        worst = min if self.kind == "rows" else max
        heights = [
            worst(values[n * len(values) // width : (n + 1) * len(values) // width]) for n in range(width)
        ]
        low, high = min(0, *values), max(values)
        return "".join(_BARS[round((len(_BARS) - 1) * (each - low) / (high - low or 1))] for each in heights)


def curves(history: HistoryReader, series: Series, since: datetime | None) -> Iterator[Curve]:
    """The rows of each table, the age of its data, and the numbers of checks that are worth watching."""
    for name, counts in history.row_counts(series, since).items():
        yield Curve(name, "rows", counts)
    had_incident = {incident.key for incident in history.incidents(series, since)}
    watched = [check for check in history.checks(series) if _is_age(check) or _is_count(check, had_incident)]
    for check in sorted(watched, key=_is_age, reverse=True)[:_MOST_CHECKS]:
        points = [
            (each.at, max(each.at.timestamp() - each.observed, 0) if _is_age(check) else each.observed)
            for each in history.outcomes(series, check.key)
            if each.observed is not None and each.at >= (since or each.at)
        ]
        yield Curve(check.key, "age" if _is_age(check) else "value", points)


def _is_age(check: CheckState) -> bool:
    return check.type in _OF_AGE


def _is_count(check: CheckState, had_incident: set[str]) -> bool:
    return check.type == VOLUME or (check.key in had_incident and check.category != "servicelevel")
