"""Hours, days and weeks as a run's clock sees them. All moments are seconds since 1970."""

from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo

HOUR, DAY, WEEK = 3_600, 86_400, 604_800
SKEW = 300
"""How far two clocks may differ. A value that is further ahead lies in the future."""
MONDAY = 4 * DAY
"""The first Monday of 1970, from which periods are counted."""
ENOUGH = 3
"""The like periods that it takes to tell what is usual."""


@dataclass(frozen=True)
class Period:
    """A length of time whose rows are counted, and the earlier ones that it is compared with."""

    name: str
    seconds: int
    step: int
    """The seconds from one like period to the next."""
    like: int
    """How many like periods there are."""

    @property
    def dead_after(self) -> int:
        """The steps without a row after which a table is dead. Soon after, that would come to be usual."""
        return self.like // 2

    def current(self, now: datetime, zone: str | None) -> int:
        """The start of the period that holds this moment."""
        offset = utc_offset(zone, now)
        return int(now.timestamp() + offset - MONDAY) // self.seconds * self.seconds + MONDAY - offset

    def end(self, now: datetime, zone: str | None, back: int = 0) -> int:
        """The end of the last complete period, or of the like one so many steps before it."""
        return self.current(now, zone) - back * self.step


PERIODS = {
    period.name: period
    for period in (Period("hour", HOUR, DAY, 7), Period("day", DAY, WEEK, 4), Period("week", WEEK, WEEK, 4))
}


def zone_named(name: str | None) -> tzinfo:
    if name is None:
        return UTC
    from zoneinfo import ZoneInfo

    return ZoneInfo(name)


def utc_offset(zone: str | None, now: datetime) -> int:
    """By how many seconds the zone's clocks are ahead of UTC."""
    offset = now.astimezone(zone_named(zone)).utcoffset()
    return int(offset.total_seconds()) if offset else 0
