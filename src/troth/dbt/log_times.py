"""When each run in dbt's log began.

dbt 2 and the JSON format give the date. dbt 1 gives times of day alone, so its runs are counted back from the
file's last write. A pause of over a day then counts as less, which is why a run has a span of time.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from math import inf
from typing import NamedTuple

_DATE = re.compile(r'(?:=+ |.*"ts": ")(\d{4}-\d\d-\d\dT[\d:.]+Z)')
_CLOCK = re.compile(r"(\d\d):(\d\d):(\d\d\.\d{6}) \[")
_DAY = 24 * 3600


class Time(NamedTuple):
    """When something happened, as closely as that is known."""

    earliest: float = 0
    latest: float = inf

    @classmethod
    def at(cls, moment: float) -> "Time":
        return cls(moment, moment)


def starts(runs: Sequence[str], created: float, written: float) -> list[Time]:
    """When each run in one file began, given about when the file was created and when it was last written."""
    counted = _counted_back(runs, written)
    hidden = _hidden(min(counted) - created)
    times = [Time(max(each - hidden, 0), each) if each < inf else Time() for each in counted]
    if counted[-1] < inf:  # no pause comes after it
        times[-1] = Time.at(counted[-1])
    return [_dated(run) or time for run, time in zip(runs, times, strict=True)]


def _dated(run: str) -> Time | None:
    found = _DATE.match(run)
    return Time.at(datetime.fromisoformat(found[1]).timestamp()) if found else None


def _hidden(gap: float) -> float:
    """How long the uncounted pauses are together, from the gap between a file's creation and its first run.

    That is whole days. Any other gap shows that the file was not created then.
    """
    return abs(gap) if -60 < gap < inf and (gap + 60) % _DAY < 120 else inf


def _counted_back(runs: Sequence[str], written: float) -> list[float]:
    """When each run began if no pause was over a day. Infinite for a run with no time of day."""

    def seconds(clock: tuple[str, ...]) -> float:
        return sum(float(part) * unit for part, unit in zip(clock, (3600, 60, 1), strict=True))

    counted = []
    moment, later = written, seconds(clocks[-1]) if (clocks := _CLOCK.findall(runs[-1])) else None
    for run in reversed(runs):
        if later is None or not (found := _CLOCK.search(run)):
            counted.append(inf)
            continue
        clock = seconds(found.groups())
        # Lines of two threads may be a little out of order, which is no pause of a day.
        moment, later = moment - ((later - clock + 1) % _DAY - 1), clock
        counted.append(moment)
    return counted[::-1]
