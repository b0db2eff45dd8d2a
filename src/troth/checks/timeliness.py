"""The verdict on a check of time: how new the data is, how old, or how much of it came.

`sql.time_assertions` is the same in SQL, for dbt and OpenMetadata. A change here belongs there too.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from statistics import median

from troth.base.text import plural
from troth.checks.judge import broken
from troth.checks.measures import TIMELESS, Ahead, LikePeriods, Newest, Oldest, RowsIn, Timed, fields_of
from troth.checks.model import Available, Check, Gap, NoOlderThan, Usual
from troth.checks.periods import DAY, ENOUGH, HOUR, WEEK, Period, utc_offset, zone_named
from troth.checks.results import Outcome
from troth.checks.times import describe_age

Numbers = Mapping[Timed, Decimal | None]

ONLY_DATES = (
    "The newest value is a date, which cannot show that the data is less than a day old.",
    "Name a timestamp column as the `element`, or promise a day or more.",
)
TOO_EARLY = "that it is too early to tell what is usual", "It is judged once the table is old enough."


def companions(check: Check) -> list[Timed]:
    """The measures that the verdict on a check needs besides its own."""
    match check.measure, check.thresholds:
        case RowsIn() as own, _:
            like = (replace(own, back=back) for back in range(1, own.period.like + 1))
            return [
                *like,
                replace(own, back=own.period.dead_after, onwards=True),
                LikePeriods(own.field, own.period),
            ]
        case Newest() as newest, (NoOlderThan(age),) if not age.months and age.seconds < DAY:
            return [replace(newest, dates=None)]
    return []


def remarks(check: Check) -> list[Timed]:
    """The measures that change no verdict, and are worth a note."""
    return [Ahead(check.measure.field, check.measure.zone)] if isinstance(check.measure, Newest) else []


def earliest(check: Check, as_of: datetime) -> float | None:
    """The earliest moment that meets the check, if it asks for one."""
    match check.thresholds:
        case (NoOlderThan(age),):
            return age.before(as_of).timestamp()
        case (Available(due, _, days),):
            offset = _offset(check, as_of)
            return ((as_of.timestamp() + offset - due) // DAY - (days - 1)) * DAY - offset
    return None


def _offset(check: Check, as_of: datetime) -> int:
    """That of a time of availability, else that of its column's zone."""
    (threshold,) = check.thresholds
    if isinstance(threshold, Available) and threshold.offset is not None:
        return threshold.offset
    return utc_offset(next((field.zone for field in fields_of(check.measure)), None), as_of)


def judge_time(check: Check, numbers: Numbers, as_of: datetime) -> Outcome | Gap:
    """The outcome of a check, from its own measure and its companions. One that is left out is NULL."""
    measure = check.measure
    assert isinstance(measure, Timed)
    observed, others = numbers[measure], [numbers.get(each) for each in companions(check)]
    if isinstance(measure, RowsIn):
        *like, recent, known = (int(count or 0) for count in others)
        when = _name(measure.period, as_of, measure.field.zone)
        if known >= ENOUGH and not recent:
            silence = describe_age(measure.period.dead_after * measure.period.step)
            found = f"no row {when}, nor in the {silence} before"
            return Outcome(check.promise, broken(check), check.expected, found, observed=Decimal(0))
        return judge_volume(check, int(observed or 0), like[:known], when)
    outcome = judge_age(check, observed, as_of)
    if outcome.status == "passed" and others and judge_age(check, others[0], as_of).status != "passed":
        return Gap(check.promise, "unchecked", *ONLY_DATES, severity=check.severity)
    return outcome


def judge_age(check: Check, moment: Decimal | None, as_of: datetime) -> Outcome:
    """The outcome of a check on the newest or the oldest moment."""
    if moment is None or not moment.is_finite():
        holds = isinstance(check.measure, Oldest) and not (moment and moment < 0)
        found = "no value" if moment is None else "a value that is no date"
    else:
        holds, found = moment >= Decimal(f"{earliest(check, as_of):.6f}"), _describe(check, moment, as_of)
    return Outcome(
        check.promise, "passed" if holds else broken(check), check.expected, found, observed=moment
    )


def _describe(check: Check, moment: Decimal, as_of: datetime) -> str:
    if moment <= TIMELESS + DAY:
        return "a value that is no date"
    if isinstance(check.thresholds[0], Available):
        zone = timezone(timedelta(seconds=_offset(check, as_of)))
        return f"one of {datetime.fromtimestamp(float(moment), zone):%Y-%m-%d}"
    age = as_of.timestamp() - float(moment)
    return f"one that is {describe_age(age)} old" if age > 0 else "one that is not yet past"


def judge_volume(check: Check, rows: int, like: Sequence[int], when: str) -> Outcome:
    """The outcome of a volume rule, from the rows of one period and those of the like ones before it."""
    (threshold,) = check.thresholds
    assert isinstance(threshold, Usual)
    outcome = Outcome(check.promise, "warning", check.expected, observed=Decimal(rows))
    if len(like) < ENOUGH:
        needs = f"that takes {plural(ENOUGH, 'comparable period')}, and the table has {len(like)}"
        found = f"{rows:,} {when}, and {TOO_EARLY[0]}: {needs}"
        return replace(outcome, found=found, hint=TOO_EARLY[1], too_early=True)
    usual = median(map(Fraction, like))
    change = f" ({float(rows / usual - 1):+.0%})" if usual else ""
    return replace(
        outcome,
        status="passed" if is_usual(rows, usual, threshold.within) else broken(check),
        found=f"{rows:,} {when}, where {round(usual):,} is usual{change}",
    )


def after_a_wipe(check: Check, outcome: Outcome) -> Outcome:
    """The outcome of a volume rule that a recorded run has judged, so that its table is not young."""
    if not outcome.too_early or outcome.observed:
        return outcome
    found = "no row, and the older ones that a recorded run compared with are gone"
    return replace(outcome, status=broken(check), found=found, hint=None, too_early=False)


def is_usual(rows: int, usual: Fraction, within: Fraction) -> bool:
    return abs(rows - usual) <= within * usual


def _name(period: Period, as_of: datetime, zone: str | None) -> str:
    middle = datetime.fromtimestamp(period.end(as_of, zone) - period.seconds / 2, zone_named(zone))
    if period.seconds == HOUR:
        return f"in the hour from {middle:%Y-%m-%d %H}:00"
    if period.seconds == WEEK:
        return f"in the week from {middle - timedelta(days=3):%Y-%m-%d}"
    return f"on {middle:%A %Y-%m-%d}"
