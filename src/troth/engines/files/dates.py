"""Dates and times that are not written as ISO 8601, decided from every value in the column."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from troth.checks.times import MONTHS
from troth.contract.model import Logical
from troth.engines.files.spelling import Respelling, where_it_fits
from troth.engines.files.workspace import Workspace
from troth.errors import TrothError
from troth.sql.flavors.duckdb import DUCKDB

_PARTS = {  # a JDK pattern's letters: the same for strptime, and the text that they match
    "yyyy": ("%Y", r"\d{4}"),
    "MMMM": ("%B", "[A-Za-z]{3,9}"),
    "MMM": ("%b", "[A-Za-z]{3}"),
    "MM": ("%m", r"\d\d"),
    "M": ("%m", r"\d\d?"),
    "dd": ("%d", r"\d\d"),
    "d": ("%d", r"\d\d?"),
}
_PART = re.compile("|".join(_PARTS))
_CLOCKS = {
    r"\d\d?:\d\d": "%H:%M",
    r"\d\d?:\d\d:\d\d": "%H:%M:%S",
    r"\d\d?:\d\d:\d\d\.\d{1,6}": "%H:%M:%S.%f",
    r"\d\d?:\d\d [AaPp][Mm]": "%I:%M %p",
    r"\d\d?:\d\d:\d\d [AaPp][Mm]": "%I:%M:%S %p",
}
_ANY_CLOCK = r"\d\d?:\d\d.*"
_MOST_DAYS = 100_000


@dataclass(frozen=True)
class _Order:
    """One way to write a day."""

    pattern: str

    @property
    def format(self) -> str:
        return _PART.sub(lambda part: _PARTS[part[0]][0], self.pattern)

    @property
    def regex(self) -> str:
        return _PART.sub(lambda part: _PARTS[part[0]][1], self.pattern.replace(".", r"\."))

    def read(self, days: Iterable[str]) -> dict[str, date]:
        """Those of the texts that are days in this order."""
        named = _PART.sub(
            lambda part: f"(?P<{part[0][0]}>{_PARTS[part[0]][1]})", self.pattern.replace(".", r"\.")
        )
        matches = (match for day in days if (match := re.fullmatch(named, day)))
        return {match[0]: day for match in matches if (day := self._date(match))}

    def _date(self, match: re.Match[str]) -> date | None:
        names = [month.lower() if "MMMM" in self.pattern else month[:3].lower() for month in MONTHS]
        try:
            month = names.index(match["M"].lower()) + 1 if "MMM" in self.pattern else int(match["M"])
            day = date(int(match["y"]), month, int(match["d"]))
        except ValueError:
            return None
        # Eight digits may as well be 10121012, the tenth of December, so the year has to be a likely one.
        return day if self.pattern != "yyyyMMdd" or 1900 <= day.year < 2100 else None


_ORDERS = [
    *(_Order(mark.join(parts)) for mark in "./-" for parts in (("d", "M", "yyyy"), ("M", "d", "yyyy"))),
    *map(_Order, ("yyyy/M/d", "yyyy.M.d", "yyyyMMdd", "d-MMM-yyyy", "d MMM yyyy", "d MMMM yyyy")),
    *map(_Order, ("MMM d, yyyy", "MMMM d, yyyy")),
]


def probe(column: str, logical: Logical) -> str:
    """A cheap aggregate that is true if a column may need respelling.

    One ISO date settles that a column is meant to hold them, and then any other spelling is a fault.
    """
    name = DUCKDB.name(column)
    if logical is Logical.TIME:
        return f"bool_or({name} LIKE '_:%' OR {name} ILIKE '%M')"
    return f"bool_or({name} <> '') AND NOT bool_or({name} LIKE '%____-__-__%')"


def respell(column: str, logical: Logical, source: str, workspace: Workspace) -> Respelling | None:
    """Raises `TrothError` where the values can be read in two ways."""
    text = f"trim({DUCKDB.name(column)})"
    day = f"regexp_replace({text}, '(^|,? |T){_ANY_CLOCK}', '')"
    clock = f"translate(substr({text}, length({day}) + 1), '012345678', '999999999')"
    rows = workspace.fetch(
        f"SELECT DISTINCT {day}, {clock} FROM {source} WHERE {text} <> '' LIMIT {_MOST_DAYS}"
    )
    clocks = _clocks({clock for _, clock in rows})
    if logical is Logical.TIME:
        return _respelling(column, "", "", clocks, "TIME", "as times such as 9:05 or 1:30 PM")
    if len(rows) == _MOST_DAYS or not (order := _order(column, {day for day, _ in rows})):
        return None
    type = "TIMESTAMP" if any(clocks) else "DATE"
    return _respelling(column, order.regex, order.format, clocks, type, f"as {order.pattern}")


def _clocks(shapes: Iterable[str]) -> dict[str, str]:
    """What follows the day in this column, as patterns and their formats."""
    known = {"": ""} | {
        lead + pattern: lead + format for lead in ("", " ", ", ", "T") for pattern, format in _CLOCKS.items()
    }
    seen = {pattern for shape in shapes for pattern in known if re.fullmatch(pattern, shape)}
    return {pattern: format for pattern, format in known.items() if pattern in seen}


def _order(column: str, days: set[str]) -> _Order | None:
    readings = {order: order.read(days) for order in _ORDERS}
    best = max(readings, key=lambda order: len(readings[order]))
    read = readings[best]
    for rival, other in readings.items():
        # Only days that one order alone can read are evidence, and it must not point both ways.
        differ = any(read[day] != other[day] for day in read.keys() & other.keys())
        if differ and not other.keys() < read.keys():
            message = f"The dates in `{column}` are ambiguous: the day or the month may come first."
            raise TrothError(message, _hint(f"`{best.pattern}` or `{rival.pattern}`"))
    if not read and (short := [re.fullmatch(r"\d\d?([./-])\d\d?\1\d\d", day) for day in days]) and all(short):
        message = f"The dates in `{column}` are ambiguous: their years have two digits."
        raise TrothError(message, _hint("a pattern such as `dd.MM.yy`"))
    return best if read else None


def _hint(patterns: str) -> str:
    return f"Set the column's `logicalTypeOptions.format` to {patterns}."


def _respelling(
    column: str, day: str, day_format: str, clocks: dict[str, str], type: str, assumption: str
) -> Respelling | None:
    formats = [day_format + format for format in clocks.values() if day_format + format]
    if not formats:
        return None
    name = DUCKDB.name(column)
    parsed = f"try_strptime(trim({name}), [{', '.join(map(DUCKDB.text, formats))}])"
    # On its own, strptime takes 24 for a year and "epoch" for a date.
    pattern = f" *{day}({'|'.join(clocks)}) *" if any(clocks) else f" *{day} *"
    return Respelling(
        column, where_it_fits(column, pattern, f"COALESCE({parsed}::{type}::TEXT, {name})"), assumption
    )
