"""A column read as time: its values as seconds since 1970, and predicates by which an engine can prune."""

import math
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta
from functools import cached_property

from troth.base.errors import Unsupported
from troth.checks import measures as m
from troth.checks.periods import DAY, MONDAY, SKEW, Period, zone_named
from troth.checks.time_column import is_load_id
from troth.contract.model import Logical
from troth.sql.flavor import Flavor
from troth.sql.literals import point
from troth.sql.types import Kind
from troth.sql.values import Value

_BEFORE_ITS_END: dict[m.TimeOfDay, int] = {"start": DAY, "noon": DAY // 2, "end": 0}


@dataclass(frozen=True)
class Timeline:
    """A column of dates, of timestamps, of text that holds either, or of dlt's load ids."""

    value: Value
    zone: str | None = None
    """The zone whose days its dates are, if the column has none."""

    @cached_property
    def _moment(self) -> Value:
        if is_load_id(self.value.field):
            return self.value.parse(Logical.STRING).parse(Logical.NUMBER)
        moment = self.value.read(Logical.MOMENT)
        if moment.type.kind not in (Kind.DATE, Kind.TIMESTAMP):
            hint = "Name a date or timestamp column instead."
            raise Unsupported(f"The column is of type {moment.type}, which tells no time.", hint)
        return moment

    @property
    def has_only_dates(self) -> bool:
        return self._moment.type.kind is Kind.DATE

    @property
    def is_stored(self) -> bool:
        """Whether the engine holds it in the order of time, so that an index or a partition can serve."""
        value = self.value
        if value.field.parent or value.stored_as or value.type.assumed or value.type.loose:
            return False
        return value.type.kind is Kind.TEXT if is_load_id(value.field) else self._moment is value

    def at(self, end: str) -> "Timeline":
        """The `MIN` or `MAX` of a stored column."""
        return replace(self, value=replace(self.value, sql=f"{end}({self.value.sql})"))

    def seconds(self, dates: m.TimeOfDay | None = "end") -> str:
        moment = self._moment
        if is_load_id(moment.field):
            return moment.sql
        if self.has_only_dates:
            return self._of_date(moment, dates)
        if moment.source and moment.meant is not Logical.TIMESTAMP:  # text that may hold dates or timestamps
            date = self._of_date(self.value.parse(Logical.DATE, moment.field.format), dates)
            is_date = moment.flavor.matches(moment.source, r"^[^:]*$")
            return f"CASE WHEN {is_date} THEN {date} ELSE {_epoch(moment, moment.field.zone)} END"
        return _epoch(moment, moment.field.zone)

    def _of_date(self, date: Value, dates: m.TimeOfDay | None) -> str:
        if dates is None:
            return "NULL"
        midnight = replace(date, sql=date.flavor.next_day.format(date.sql))
        end = _epoch(midnight, date.field.zone or self.zone)
        return f"({end} - {earlier})" if (earlier := _BEFORE_ITS_END[dates]) else end

    def is_past(self, now: str) -> str:
        """Whether a value is not in the future. Today's date is not."""
        return f"{self.seconds('start')} <= {now} + {SKEW}"

    def is_ahead(self, as_of: datetime) -> str:
        """The opposite, in a form that also finds `infinity`."""
        return self.since(as_of.timestamp() + SKEW + 1e-6, "start")

    def oldest(self) -> str:
        """Its seconds, in which neither `-infinity` nor text that is no date passes for no value."""
        moment = self._moment
        has_infinity = moment.flavor.has_infinity and not is_load_id(moment.field)
        timeless = f"{moment.sql} < DATE '0001-01-01'" if has_infinity else "FALSE"
        timeless += f" OR ({self.value.present} AND {moment.absent})" if moment.source else ""
        return f"CASE WHEN {timeless} THEN {m.TIMELESS} ELSE {self.seconds()} END"

    def since(self, moment: float, dates: m.TimeOfDay | None = "noon") -> str:
        return self._compared(">=", moment, dates)

    def before(self, moment: float, dates: m.TimeOfDay | None = "noon") -> str:
        return self._compared("<", moment, dates)

    def _compared(self, operator: str, moment: float, dates: m.TimeOfDay | None) -> str:
        value = self.value
        if not self.is_stored:
            return f"{self.seconds(dates)} {operator} {moment:.6f}"
        if is_load_id(value.field):  # ten digits from 2001 to 2286
            return f"{value.sql} {operator} {value.flavor.text(f'{max(math.ceil(moment), 0):010}')}"
        moment = max(moment, m.TIMELESS + 3 * DAY)
        if not self.has_only_dates:
            return f"{value.sql} {operator} {point(_instant(moment), value)}"
        start = _instant(moment - DAY + _BEFORE_ITS_END[dates or "noon"])
        local = start.astimezone(zone_named(value.field.zone or self.zone))
        first = local.date() + timedelta(days=local.time() != time.min)
        return f"{value.sql} {operator} {point(first, value)}"

    def periods_ago(self, period: Period, now: str) -> str:
        """SQL for a value's period: 0 for the current one, and 1 for the last that is complete."""
        offset = utc_offset(self.value.field.zone, self.value.flavor)
        start = f"FLOOR(({now}{plus(offset)} - {MONDAY}) / {period.seconds}) * {period.seconds} + {MONDAY}"
        return f"CEIL(({start}{minus(offset)} - {self.seconds(dates_in(period))}) / {period.seconds})"


def dates_in(period: Period) -> m.TimeOfDay | None:
    """A date is in the day and the week of its noon, which no change of the clocks moves, and in no hour."""
    return "noon" if period.seconds >= DAY else None


def utc_offset(zone: str | None, flavor: Flavor) -> str | None:
    """SQL for the seconds by which a zone is ahead of UTC now."""
    if zone is None:
        return None
    there = flavor.epoch.format(flavor.in_zone.format(flavor.utc_now, flavor.text(zone)))
    return f"ROUND({flavor.epoch.format(flavor.now)} - {there})"


def plus(term: str | None) -> str:
    return f" + {term}" if term else ""


def minus(term: str | None) -> str:
    return f" - {term}" if term else ""


def _instant(seconds: float) -> datetime:
    return datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)


def _epoch(moment: Value, zone: str | None) -> str:
    flavor, sql = moment.flavor, moment.sql
    if not moment.type.zoned and (zone or not flavor.epoch_takes_local):
        sql = flavor.in_zone.format(sql, flavor.text(zone or "UTC"))
    return flavor.epoch.format(sql)
