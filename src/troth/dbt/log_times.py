"""When each run in dbt's log began.

dbt 2 and the JSON format give the date. dbt 1 gives times of day alone, in which a pause of over a day looks
shorter than it was. So a run began no earlier than by counting on from the file's creation, and no later than
by counting back from its last write. Only the last run has no pause after it.
"""

import re
from collections.abc import Sequence
from datetime import datetime
from itertools import accumulate, pairwise
from math import inf, remainder
from typing import NamedTuple

_CLOCK = re.compile(r"(\d\d):(\d\d):(\d\d\.\d{6}) \[")
_ANY_CLOCK = re.compile(r'(\d\d):(\d\d):(\d\d\.\d{6})(?: \[|Z"\}\}$)', re.MULTILINE)
_LAST_CLOCK = re.compile(f"(?s:.*){_ANY_CLOCK.pattern}", re.MULTILINE)
_DATE = re.compile(r'(?:=+ |.*"ts": ")(\d{4}-\d\d-\d\dT[\d:.]+Z)')
_DAY = 24 * 3600


class Time(NamedTuple):
    """When something happened, as closely as that is known."""

    earliest: float
    latest: float

    @classmethod
    def at(cls, moment: float) -> "Time":
        return cls(moment, moment)


def starts(runs: Sequence[str], created: float | None, written: float) -> list[Time]:
    """When each run in one file began, given when the file was created and last written."""
    dates = list(map(_date, runs))
    firsts = {at: found for at, run in enumerate(runs) if not dates[at] and (found := _CLOCK.search(run))}
    clocks = [_seconds(*found.groups()) for found in firsts.values()]
    if firsts:
        clocks.append(_seconds(*_CLOCK.findall(runs[max(firsts)])[-1]))
    # Lines of two threads may be a little out of order, which is no pause of a day.
    elapsed = list(accumulate(((b - a + 1) % _DAY - 1 for a, b in pairwise(clocks)), initial=0.0))
    times = [date or Time(0, written) for date in dates]
    for at, seconds in zip(firsts, elapsed, strict=False):
        latest = written - (elapsed[-1] - seconds)
        earliest = min(created + seconds, latest) if created else 0
        times[at] = Time.at(latest) if at == len(runs) - 1 else Time(earliest, latest)
    return times


def lasted(run: str) -> float:
    """The seconds from a run's first line to its last."""
    first, last = _ANY_CLOCK.search(run), _LAST_CLOCK.match(run)
    return (_seconds(*last.groups()) - _seconds(*first.groups()) + 1) % _DAY - 1 if first and last else inf


def start_before(moment: float, started: Time, seconds: float) -> float:
    """When a run of that length began, given a moment in it. That settles the day, if it has clocks."""
    return moment - min((moment - started.latest) % _DAY, seconds) if seconds < inf else moment


def began_at(text: str, moment: float) -> bool:
    """Whether a log's first line has the time of day of that moment."""
    local, found = datetime.fromtimestamp(moment), _CLOCK.search(text)
    clock = _seconds(local.hour, local.minute, local.second + local.microsecond / 1e6)
    return bool(found and abs(remainder(_seconds(*found.groups()) - clock, _DAY)) < 2)


def _date(run: str) -> Time | None:
    found = _DATE.match(run)
    return Time.at(datetime.fromisoformat(found[1]).timestamp()) if found else None


def _seconds(*clock: str | float) -> float:
    return sum(float(part) * unit for part, unit in zip(clock, (3600, 60, 1), strict=True))
