"""From a service level's outcomes, which are instants, to lengths of time."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median_low

from troth.history.model import Attainment, CheckState, Reading

_LEAST_REACH = timedelta(minutes=10)


def attainment(
    check: CheckState, readings: Sequence[Reading], since: datetime | None, now: datetime
) -> Attainment:
    """An outcome holds until the next, but not through a silence: what nobody watched was not met."""
    readings = [reading for reading in readings if reading.at <= now]
    met = missed = timedelta()
    if not readings:
        return Attainment(check, met, missed, timedelta())
    start, reach = max(readings[0].at, since or readings[0].at), _reach(readings)
    for reading, following in zip(readings, [*(each.at for each in readings[1:]), now], strict=True):
        end = min(following, reading.expires or reading.at + reach)
        held = max(end - max(reading.at, start), timedelta())
        if reading.status == "passed":
            met += held
        elif reading.status in ("failed", "warning"):  # a missed `frequency` only warns
            missed += held
    return Attainment(check, met, missed, max(now - start - met - missed, timedelta()))


def _reach(readings: Sequence[Reading]) -> timedelta:
    """Another scheduler's timetable is not known, so it is taken from the usual pause between runs."""
    pauses = [(later.at - earlier.at).total_seconds() for earlier, later in pairwise(readings)]
    return max(timedelta(seconds=2 * median_low(pauses or [0])), _LEAST_REACH)
