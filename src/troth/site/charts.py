"""Where the points of a curve go. A template makes the SVG."""

from dataclasses import dataclass
from datetime import datetime

from troth.history.curves import Curve


@dataclass(frozen=True)
class Point:
    """A measurement, and its place in a square of 100."""

    at: datetime
    value: str
    place: str


def plot(curve: Curve) -> list[Point]:
    """A curve's points. They are as far apart as their times, so that a silence shows."""
    across = _spread([at.timestamp() for at, _ in curve.points])
    return [
        Point(at, curve.spell(value), f"{x:.1f},{100 - y:.1f}")
        for (at, value), x, y in zip(curve.points, across, _spread(curve.values), strict=True)
    ]


def _spread(values: list[float]) -> list[float]:
    """The values from 0 to 100. If they are all the same, they are in the middle."""
    low, high = min(values), max(values)
    return [100 * (value - low) / (high - low) if high > low else 50 for value in values]
