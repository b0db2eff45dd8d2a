"""The promises in `slaProperties`: freshness, availability, retention, and the ends of support and life."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from decimal import Decimal

from troth.base.errors import Mistake, Unsupported
from troth.base.findings import Finding, closest, did_you_mean
from troth.checks.measures import ANY_COLUMN, Clock, Newest, Oldest, Timed, Untimed
from troth.checks.model import (
    Available,
    Check,
    Compare,
    Gap,
    NoOlderThan,
    Promise,
    Severity,
    Subject,
    Threshold,
    gap,
    read_promise,
)
from troth.checks.periods import DAY, HOUR
from troth.checks.time_column import LATENCY, by_time, property_of, subjects_of
from troth.checks.times import UNITS, Duration, parse_duration, parse_moment
from troth.contract.model import Contract
from troth.contract.nodes import Map, Node

_CHECKED = {
    **dict.fromkeys(LATENCY, "freshness"),
    **dict.fromkeys(("frequency", "fy", "frequencyofupdate"), "frequency"),
    **dict.fromkeys(("timeofavailability", "td"), "time_of_availability"),
    **dict.fromkeys(("retention", "re"), "retention"),
    **dict.fromkeys(("endofsupport", "es"), "end_of_support"),
    **dict.fromkeys(("endoflife", "el"), "end_of_life"),
}
_SPELLINGS = (
    *("latency", "freshness", "frequency", "timeOfAvailability"),
    *("retention", "endOfSupport", "endOfLife"),
)
_AGES = ("freshness", "frequency", "retention")
_OF_ROWS = (*_AGES, "time_of_availability")


def compile_service_level(contract: Contract, entry: Node) -> Iterator[Check | Gap]:
    whole = Subject(contract)
    if not isinstance(entry, Map) or not (name := entry.text("property")):
        promise = whole.promise("servicelevel", entry.span, "servicelevel")
        yield Gap(promise, "mistake", "A service level needs a `property`.", rule="invalid-value")
        return
    meaning = _meaning(entry)

    def promise_of(subject: Subject) -> Promise:
        type = f"servicelevel_{meaning or name}"
        return subject.promise(
            type, entry.span, "servicelevel", entry.text("id"), description=entry.text("description")
        )

    try:
        subjects = subjects_of(contract, entry, meaning in _OF_ROWS)
        if meaning in _AGES:
            _age_of(entry)  # a mistake is one mistake, however many tables it is about
    except Mistake as mistake:
        yield gap(promise_of(whole), mistake)
        return
    if meaning not in _OF_ROWS:
        subjects = [whole]
    elif subjects == [whole]:
        subjects = [Subject(contract, table) for table in contract.tables] or subjects
    read = (
        _age
        if meaning in _AGES
        else _availability
        if meaning in _OF_ROWS
        else _deadline
        if meaning
        else _prose
    )
    # The others only warn, but for a retention, which with no column has nothing to measure.
    severity: Severity = "error" if meaning in ("freshness", "time_of_availability") else "warning"
    for subject in subjects:
        yield from read_promise(promise_of(subject), read, subject, entry, meaning, severity=severity)


def stated_age(entry: Map) -> Duration | None:
    """The length of time in a latency, frequency or retention."""
    # Nobody keeps data for minutes, or promises it fresh within months.
    m_stands_for = "mo" if _meaning(entry) == "retention" else "min"
    if _meaning(entry) not in _AGES:
        return None
    return parse_duration(entry.string("value") or "", entry.string("unit"), m_stands_for)


def ambiguous_units(contract: Contract) -> Iterator[Finding]:
    """A warning for each retention in `m`, which is months there and minutes everywhere else."""
    for entry in contract.service_levels:
        if _meaning(entry) == "retention" and re.fullmatch(r"[^a-z]*m", _written(entry), re.IGNORECASE):
            message = "The unit `m` may be minutes or months. For a retention it is taken as months."
            span = entry.span_of("unit" if entry.get("unit") else "value")
            yield Finding("ambiguous-unit", "warning", message, span, "Write `months` or `minutes`.")


def _meaning(entry: Map) -> str | None:
    return _CHECKED.get(property_of(entry))


def _written(entry: Map) -> str:
    return " ".join(filter(None, (entry.text("value"), entry.text("unit"))))


def _age_of(entry: Map) -> Duration:
    if age := stated_age(entry):
        return age
    hint = (
        did_you_mean(entry.text("unit") or "", UNITS) or "Write `value: 4` with `unit: h`, or `value: PT4H`."
    )
    message = f"`{_written(entry)}` is not a length of time."
    raise Mistake("invalid-duration", message, entry.span_of("value"), hint)


def _age(promise: Promise, subject: Subject, entry: Map, meaning: str) -> Check:
    check = _of_rows(
        promise,
        subject,
        Oldest(ANY_COLUMN) if meaning == "retention" else Newest(ANY_COLUMN),
        f"to be no older than {_written(entry)}",
        NoOlderThan(_age_of(entry)),
    )
    return replace(check, severity="warning") if meaning == "frequency" else check


def _availability(promise: Promise, subject: Subject, entry: Map, meaning: str) -> Check:
    text = entry.string("value") or ""
    due = parse_moment(re.sub(r"\s*(UTC|GMT)$", "Z", text.strip(), flags=re.IGNORECASE))
    if not isinstance(due, time):
        hint = (
            "Write it as '06:00' or '06:00+02:00'. With no offset, it is in the column's `defaultTimezone`."
        )
        raise Unsupported(f"`{entry.text('value')}` is not a time of day.", hint)
    offset = None if (ahead := due.utcoffset()) is None else int(ahead.total_seconds())
    # A date with no zone of its own is one of this zone. Whole hours are near enough to tell its day.
    zone = f"Etc/GMT{-min(max(math.ceil(offset / HOUR), -12), 14):+}" if offset else None
    days = _days_between_updates(subject)
    return _of_rows(
        promise,
        subject,
        Newest(ANY_COLUMN, dates="noon", zone=zone),
        f"to be of {'the day' if days == 1 else f'the last {days} days'} from {entry.text('value')} on",
        Available(due.hour * HOUR + due.minute * 60 + due.second, offset, days),
    )


def _days_between_updates(subject: Subject) -> int:
    """The days in the table's `frequency`, and at least one."""
    days = []
    for entry in subject.contract.service_levels:
        if _meaning(entry) == "frequency" and (age := stated_age(entry)):
            named = subjects_of(subject.contract, entry, use_default=True)
            if any(each.table in (None, subject.table) for each in named):
                days.append(31 * age.months + math.ceil(age.seconds / DAY))
    return min(days, default=1) or 1


def _of_rows(promise: Promise, subject: Subject, measure: Timed, words: str, threshold: Threshold) -> Check:
    """The check of a service level, by the column that it names or else by its table's time."""
    if not subject.table:
        raise Unsupported("The contract has no table to take the time from.", "Describe one under `schema`.")
    which = "oldest" if isinstance(measure, Oldest) else "newest"
    if subject.column:
        named = replace(measure, field=subject.column.field)
        return subject.check(promise, named, f"the {which} value {words}", thresholds=(threshold,))
    untimed = subject.check(promise, Untimed(measure), f"the {which} data {words}", thresholds=(threshold,))
    return by_time(subject, untimed)


def _deadline(promise: Promise, subject: Subject, entry: Map, meaning: str) -> Check:
    end = parse_moment(entry.string("value") or "")
    if end is None or isinstance(end, time):
        raise Unsupported(f"`{entry.text('value')}` is not a date.", "Write it as 2030-12-31.")
    if not isinstance(end, datetime):
        end = datetime.combine(end, time.max)
    seconds = (end.replace(tzinfo=end.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)) / timedelta(seconds=1)
    expected = f"the {meaning.replace('_', ' ')}, {entry.text('value')}, to lie ahead"
    return subject.check(
        promise, Clock(), expected, thresholds=(Compare("<=", Decimal(seconds)),), severity="warning"
    )


def _prose(promise: Promise, subject: Subject, entry: Map, meaning: None) -> Gap:
    name = entry.text("property") or ""
    if (match := closest(name, _SPELLINGS)) and abs(len(match) - len(name)) <= 2:
        span = entry.span_of("property")
        raise Mistake("invalid-value", f"`{name}` is not a service level.", span, f"Did you mean `{match}`?")
    return Gap(replace(promise, dimension=None), "prose", f"{name}: {_written(entry)}")
