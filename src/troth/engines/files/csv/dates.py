"""Dates and times that are not written as ISO 8601. Start with `respell_dates`."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date

from troth.base.errors import Ambiguous
from troth.checks.times import layout, strptime_format
from troth.contract.model import Logical
from troth.engines.files.columns import as_cells
from troth.engines.files.csv.resent import Forms
from troth.engines.files.csv.respelling import Respelling, Tally, settles, where_it_fits
from troth.engines.files.sandbox import Sandbox
from troth.sql.flavors.duckdb import DUCKDB

_CLOCKS = {
    r"\d\d?:\d\d": "%H:%M",
    r"\d\d?:\d\d:\d\d([.,]\d+)?": "%H:%M:%S",
    r"\d\d?:\d\d [AaPp][Mm]": "%I:%M %p",
    r"\d\d?:\d\d:\d\d [AaPp][Mm]": "%I:%M:%S %p",
}
_ZONE = r"( ?(Z|UTC|GMT|[+-]\d\d(:?\d\d)?))?"
_TAIL = rf"(:\d\d(?: [AaPp][Mm])?)([.,]\d+)?{_ZONE}$"
"""A fraction and an offset are copied as text, since strptime would cut the one and drop the other."""
_ANY_CLOCK = r"\d\d?:\d\d.*"
ISO_DAY = "'%____-__-__%'"
ODD_CLOCK = r"(^|[ T])\d:|[AaPp][Mm]|:\d\d,\d|GMT"
"""Found in a time of day that checks cannot read as it is."""
_SHORT_YEAR = re.compile(r"\d\d?([./-])\d\d?\1\d\d")
_MOST_DAYS = 100_000
_ISO = "yyyy-MM-dd"
_DAY_PATTERNS = [
    _ISO,
    *(mark.join(parts) for mark in "./-" for parts in (("d", "M", "yyyy"), ("M", "d", "yyyy"))),
    *("yyyy/M/d", "yyyy.M.d", "yyyyMMdd", "d-MMM-yyyy", "d MMM yyyy", "d MMMM yyyy"),
    *("MMM d, yyyy", "MMMM d, yyyy", "MMM d yyyy", "MMMM d yyyy"),
]


def _read_days(pattern: str, texts: Iterable[str]) -> dict[str, date]:
    """Those of the texts that are days in this JDK pattern, with a month's name in any letter case."""
    days, rewrite = {}, layout(pattern).rewrite
    for text in texts:
        if iso := rewrite(text.title()):
            with suppress(ValueError):
                days[text] = date(*map(int, iso.split("-")))
    if pattern == "yyyyMMdd":  # 10121012 may as well be the tenth of December, so the year must be likely
        return {text: day for text, day in days.items() if 1900 <= day.year < 2100}
    return days


def probe_date(column: str, logical: Logical) -> str:
    """A cheap aggregate that is true if a column may need respelling."""
    name = DUCKDB.name(column)
    has_odd_clock = f"bool_or(regexp_matches({name}, {DUCKDB.text(ODD_CLOCK)}))"
    if logical is Logical.TIME:
        return has_odd_clock
    is_seldom_iso = f"count_if({name} <> '') > 2 * count_if({name} LIKE {ISO_DAY})"
    return is_seldom_iso if logical is Logical.DATE else f"{is_seldom_iso} OR {has_odd_clock}"


def respell_dates(
    columns: Mapping[str, Logical], source: str, sandbox: Sandbox, known: Forms
) -> Iterator[Respelling | None]:
    """The respellings that fit most rows. Raises `Ambiguous` where values can be read in two ways."""
    names, cells = list(columns), as_cells([f"trim({DUCKDB.name(name)})" for name in columns], source)
    day = f"regexp_replace(cell, '(^|,? |T){_ANY_CLOCK}', '')"
    clock = f"translate(substr(cell, length({day}) + 1), '012345678', '999999999')"
    counted = f"SELECT place, {day}, {clock}, count(*) FROM {cells} WHERE cell <> '' GROUP BY ALL"
    days, shapes = {name: Counter[str]() for name in names}, {name: set[str]() for name in names}
    for place, written, shape, count in sandbox.fetch(
        f"FROM ({counted}) QUALIFY count(*) OVER (PARTITION BY place) < {_MOST_DAYS}"
    ):
        days[names[place]][written] += count
        shapes[names[place]].add(shape)
    for name, logical in columns.items():
        if logical is Logical.TIME:
            yield _date_respelling(name, None, shapes[name])
        elif pattern := _day_pattern(name, days[name], known.get(name)):
            yield _date_respelling(name, pattern, shapes[name])


def _day_pattern(column: str, days: Counter[str], known: str | None) -> str | None:
    """The one that is `known` from the rows' feed needs no evidence, so long as there is none against it."""

    def tally(some: Iterable[str]) -> Tally:
        values = frozenset(some)
        return Tally(sum(days[day] for day in values), values)

    readings = {pattern: _read_days(pattern, days) for pattern in _DAY_PATTERNS}
    best = known if known and readings.get(known) else max(readings, key=lambda p: tally(readings[p]).rows)
    read = readings[best]
    if 2 * tally(day for day in days if _SHORT_YEAR.fullmatch(day)).rows > days.total():
        message = f"The dates in `{column}` are ambiguous: their years have two digits."
        raise Ambiguous(column, message, _hint("a pattern such as `dd.MM.yy`"))
    for rival, other in readings.items():
        doubtful = tally(day for day in read.keys() & other.keys() if read[day] != other[day])
        telling, contrary = tally(read.keys() - other), tally(other.keys() - read)
        if doubtful.rows and (contrary.rows if best == known else not settles(telling, contrary, doubtful)):
            message = f"The dates in `{column}` are ambiguous: the day or the month may come first."
            raise Ambiguous(column, message, _hint(f"`{best}` or `{rival}`"))
    return best if read else None


def _hint(patterns: str) -> str:
    return f"Set the column's `logicalTypeOptions.format` to {patterns}."


def _clocks(shapes: Collection[str]) -> dict[str, str]:
    """What follows the day in this column, as patterns and their formats."""
    known = {"": ""} | {
        lead + pattern + _ZONE: lead + format
        for lead in ("", " ", ", ", "T")
        for pattern, format in _CLOCKS.items()
    }
    return {key: format for key, format in known.items() if any(re.fullmatch(key, shape) for shape in shapes)}


def _date_respelling(column: str, day_pattern: str | None, shapes: Collection[str]) -> Respelling | None:
    """The respelling of dates or, with no `day_pattern`, of times of day.

    `shapes` are what follows the day, with a 9 for each digit.
    """
    clocks, day_format = _clocks(shapes), strptime_format(day_pattern or "")
    day = f"(?i:{layout(day_pattern).regex.strip('^$')})" if day_pattern else ""
    formats = [day_format + format for format in clocks.values() if day_format + format]
    is_usual = day_pattern in (None, _ISO)
    if not formats or (is_usual and not any(re.search(ODD_CLOCK, shape) for shape in shapes)):
        return None
    name = DUCKDB.name(column)
    head, tail = f"trim({name})", ""
    if any(re.sub(_TAIL, r"\1", shape) != shape for shape in shapes):
        head = rf"regexp_replace({head}, '{_TAIL}', '\1')"
        tail = f" || replace(replace(substr(trim({name}), length({head}) + 1), ',', '.'), 'GMT', 'UTC')"
    type = "TIME" if not day_pattern else "TIMESTAMP" if any(clocks) else "DATE"
    respelt = f"try_strptime({head}, [{', '.join(map(DUCKDB.text, formats))}])::{type}::TEXT{tail}"
    # On its own, strptime takes 24 for a year and "epoch" for a date.
    pattern = f" *{day}({'|'.join(clocks)}) *" if any(clocks) else f" *{day} *"
    stray = None if is_usual else f"{name} LIKE {ISO_DAY}"
    assumption = "with times such as 9:05 or 1:30 PM" if is_usual else f"as {day_pattern}"
    return Respelling(
        column, where_it_fits(column, pattern, f"COALESCE({respelt}, {name})", stray), assumption, day_pattern
    )


def day_of(text: str) -> str:
    """A value without its time of day."""
    return re.sub(f"(^|,? |[Tt]){_ANY_CLOCK}", "", text)


def count_days(texts: Collection[str]) -> int:
    """How many of the texts are days, in any spelling."""
    dated = {day for pattern in _DAY_PATTERNS for day in _read_days(pattern, set(texts))}
    return sum(text in dated or bool(_SHORT_YEAR.fullmatch(text)) for text in texts)
