"""When a table's rows came, and how often a rule on freshness or volume would have fired."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from troth.checks.periods import DAY, ENOUGH, MONDAY, PERIODS, Period
from troth.checks.timeliness import is_usual
from troth.checks.volume import WITHIN
from troth.sql.timeline import Timeline

MOST_DAYS = 400
_LATENCIES = (1, 2, 4, 7, 31)
_BEARABLE = Fraction(1, 20)
"""The share of days or weeks on which a rule may have fired, and still be proposed."""


class Day(NamedTuple):
    """The rows of one day in UTC, and the first and the last time among them in seconds since 1970."""

    number: int
    rows: int
    first: float
    last: float


class Trial(NamedTuple):
    fired: int
    of: int

    @property
    def is_bearable(self) -> bool:
        return self.fired <= _BEARABLE * self.of


@dataclass(frozen=True)
class Arrivals:
    column: str
    days: Sequence[Day]
    """The last days that have rows, the oldest first. There is at least one."""
    now: float

    def latency(self) -> tuple[int, Trial]:
        """The fewest days of latency that would seldom have been broken, and how often in how many days."""
        pauses = [later.first - earlier.last for earlier, later in pairwise(self.days)]
        span = self.days[-1].number - self.days[0].number + 1
        trials = [(days, Trial(sum(each > days * DAY for each in pauses), span)) for days in _LATENCIES]
        # A monthly table breaks a daily latency only once a month, and is then stale for all of it.
        usual = median(pauses or [0])
        return next(
            ((days, each) for days, each in trials if each.is_bearable and usual <= days * DAY), trials[-1]
        )

    def is_stale(self, days: int) -> bool:
        return self.now - self.days[-1].last > days * DAY

    def volume(self) -> tuple[str, Trial]:
        """The period for a volume rule, and in how many of the judged ones it would have fired."""
        daily, weekly = self._volume(PERIODS["day"]), self._volume(PERIODS["week"])
        is_better = not daily.is_bearable and weekly.fired * daily.of < daily.fired * weekly.of
        return ("week", weekly) if is_better else ("day", daily)

    def _volume(self, period: Period) -> Trial:
        def number(seconds: float) -> int:
            return int(seconds - MONDAY) // period.seconds

        rows = Counter[int]()
        for day in self.days:
            rows[number(day.number * DAY)] += day.rows
        first, last, stride = min(rows), min(max(rows), number(self.now) - 1), period.step // period.seconds
        verdicts = []
        for at in range(max(first + ENOUGH * stride, last + 1 - MOST_DAYS), last + 1):
            like = [rows[each] for back in range(1, period.like + 1) if (each := at - back * stride) >= first]
            is_alive = any(rows[each] for each in range(at - period.dead_after * stride, at + 1))
            verdicts.append(
                is_alive and is_usual(rows[at], median(map(Fraction, like)), Fraction(WITHIN, 100))
            )
        return Trial(verdicts.count(False), len(verdicts))


def by_day(line: Timeline, source: str, now: float) -> str:
    """A query for the fields of each `Day`, the latest first."""
    times = (
        f"SELECT FLOOR({line.seconds('noon')} / {DAY}) AS _day, {line.seconds()} AS _at "
        f"FROM {source} WHERE {line.is_past(f'{now:.0f}')}"
    )
    return (
        f"SELECT _day, COUNT(*), MIN(_at), MAX(_at) FROM ({times}) AS _times "
        f"GROUP BY _day ORDER BY _day DESC LIMIT {MOST_DAYS}"
    )
