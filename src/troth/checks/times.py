"""Dates, times and durations as text: ISO 8601, JDK patterns such as `dd.MM.yyyy`, and `30 min`."""

import calendar
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from fractions import Fraction
from functools import cache

from troth.base.errors import Unsupported
from troth.base.text import plural

OFFSET = r"(?:Z|[+-](?:0\d|1[0-5])(?::?[0-5]\d)?)"
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)

_TOKEN = re.compile(r"'((?:[^']|'')*)'|([A-Za-z])\2*|.", re.DOTALL)
_NUMBERS = {
    "M": ("month", "%m"),
    "d": ("day", "%d"),
    "H": ("hour", "%H"),
    "m": ("minute", "%M"),
    "s": ("second", "%S"),
}
# For a run of pattern letters: the part that it gives, strptime's code, and the text that it matches.
_PARTS = {
    **dict.fromkeys(("y", "yyyy", "uuuu", "YYYY"), ("year", "%Y", r"\d{4}")),
    **dict.fromkeys(("yy", "uu", "YY"), ("short_year", "%y", r"\d\d")),
    "MMM": ("month", "%b", "|".join(month[:3] for month in MONTHS)),
    "MMMM": ("month", "%B", "|".join(MONTHS)),
    **{letter: (*number, r"\d\d?") for letter, number in _NUMBERS.items()},
    **{letter * 2: (*number, r"\d\d") for letter, number in _NUMBERS.items()},
    **{"S" * width: ("fraction", "%f", rf"\d{{{width}}}") for width in range(1, 10)},
    **{letter * width: ("offset", "%z", OFFSET) for letter in "XxZ" for width in (1, 2, 3, 5)},
}


@dataclass(frozen=True)
class Layout:
    """A JDK pattern as a rewrite of the text into ISO order. Numbers are not padded by it."""

    regex: str
    replacement: str
    month_names: tuple[str, ...]
    has_date: bool
    has_time: bool

    def rewrite(self, text: str) -> str | None:
        if not (match := re.fullmatch(self.regex, text, re.ASCII)):
            return None
        text = match.expand(re.sub(r"\\(\d)", r"\\g<\1>", self.replacement))
        for number, name in enumerate(self.month_names, 1):
            text = text.replace(name, str(number))
        return text


@cache
def layout(pattern: str) -> Layout:
    """The layout of a date pattern. Raises `Unsupported` if that cannot be followed exactly."""
    regex, groups, optional = "", dict[str, str](), 0
    for token in _TOKEN.finditer(pattern):
        text = token[0]
        if token[2]:
            part, _, spelling = _PARTS.get(text, (None, "", ""))
            if not part or part in groups or (optional and part not in ("fraction", "offset")):
                raise _unsupported(pattern, f"`{text}` there is not supported")
            groups[part] = rf"\{len(groups) + 1}"
            regex += f"({spelling})"
        elif text == "[" or (text == "]" and optional):
            optional += 1 if text == "[" else -1
            regex += "(?:" if text == "[" else ")?"
        else:
            literal = text if token[1] is None else token[1].replace("''", "'") or "'"
            regex += re.sub(r"[][\\^$.|?*+(){}]", r"\\\g<0>", literal)
    year = groups.get("year") or ("short_year" in groups and f"20{groups['short_year']}")
    if optional or not (year or "hour" in groups):
        raise _unsupported(pattern, "it gives neither a year nor an hour")
    day = f"{year}-{groups.get('month', 1)}-{groups.get('day', 1)}" if year else ""
    clock = "{hour}:{minute}:{second}.{fraction}0{offset}".format_map(
        {"minute": 0, "second": 0, "fraction": "", "offset": "", "hour": 0} | groups
    )
    names = MONTHS if "MMMM" in pattern else tuple(month[:3] for month in MONTHS) if "MMM" in pattern else ()
    has_time = "hour" in groups
    return Layout(f"^{regex}$", f"{day} {clock}".strip() if has_time else day, names, bool(year), has_time)


def strptime_format(pattern: str) -> str:
    """A JDK pattern in strptime's codes. It must have no quoted or optional part."""
    return _TOKEN.sub(lambda token: _PARTS[token[0]][1] if token[2] else token[0], pattern)


def looks_like_layout(text: str) -> bool:
    return re.search(r"yy|YY|uu|HH|hh:|MM.?dd|dd.?MM", text) is not None


def parse_moment(text: str, pattern: str | None = None) -> datetime | date | time | None:
    """A date, a time or both, as ISO 8601 writes it or else as the pattern does."""
    spellings = [text.strip()]
    if pattern:
        with suppress(Unsupported):
            spellings.insert(0, layout(pattern).rewrite(text) or "")
    for spelling in spellings:
        padded = re.sub(r"(?<![\d.])\d(?!\d)", r"0\g<0>", spelling)
        has_date = re.match(r"\d{4}-", padded)
        kind = time if not has_date else date if len(padded) == len("yyyy-mm-dd") else datetime
        if has_date or ":" in padded:
            try:
                return kind.fromisoformat(padded)
            except ValueError:
                continue
    return None


def _unsupported(pattern: str, reason: str) -> Unsupported:
    hint = "Use the pattern letters y, M, d, H, m, s, S and X, or add a `pattern`."
    return Unsupported(f"The format `{pattern}` cannot be checked: {reason}.", hint)


_DAY = 86_400
_SECOND_UNITS = {
    name: Fraction(seconds)
    for seconds, names in (
        ("1/1000", "ms millisecond milliseconds"),
        (1, "s sec secs second seconds"),
        (60, "min mins minute minutes"),
        (3_600, "h hr hrs hour hours"),
        (_DAY, "d day days"),
        (7 * _DAY, "w wk wks week weeks"),
    )
    for name in names.split()
}
_MONTH_UNITS = {
    name: Fraction(months)
    for months, names in ((1, "mo mon month months"), (3, "q quarter quarters"), (12, "y yr yrs year years"))
    for name in names.split()
}
_ADVERBS = {
    "hourly": "1 h",
    "daily": "1 d",
    "weekly": "1 w",
    "monthly": "1 mo",
    "quarterly": "1 q",
    "yearly": "1 y",
}
UNITS = (*_SECOND_UNITS, *_MONTH_UNITS)

_AMOUNT = r"(\d{1,15}(?:\.\d{1,15})?|\.\d{1,15})"
_ISO = re.compile(
    rf"p(?=.*\d)(?:{_AMOUNT}y)?(?:{_AMOUNT}m)?(?:{_AMOUNT}w)?(?:{_AMOUNT}d)?"
    rf"(?:t(?:{_AMOUNT}h)?(?:{_AMOUNT}m)?(?:{_AMOUNT}s)?)?"
)
_ISO_UNITS = ("y", "mo", "w", "d", "h", "min", "s")
_PLAIN = re.compile(rf"(\d{{1,15}}/[1-9]\d{{0,14}}|{_AMOUNT})\s*([a-z]*)")


@dataclass(frozen=True)
class Duration:
    """A length of time. Months follow the calendar; all else is exact, so 24 h equals 1 d."""

    months: int
    seconds: Fraction

    def before(self, moment: datetime) -> datetime:
        year, month = divmod(moment.year * 12 + moment.month - 1 - self.months, 12)
        try:
            day = min(moment.day, calendar.monthrange(year, month + 1)[1])
            return moment.replace(year, month + 1, day) - timedelta(seconds=float(self.seconds))
        except (ValueError, OverflowError):
            return datetime.min.replace(tzinfo=UTC)


def parse_duration(value: str, unit: str | None, m_stands_for: str) -> Duration | None:
    """Read `4` with unit `d`, `1/2`, `30 min`, `PT2H` or `daily`. None if it is none of them."""
    text = value.strip().lower()
    if iso := _ISO.fullmatch(text):
        parts = [
            (Fraction(amount), name) for amount, name in zip(iso.groups(), _ISO_UNITS, strict=True) if amount
        ]
    elif plain := _PLAIN.fullmatch(_ADVERBS.get(text, text)):
        name = plain[3] or (unit or "").strip().lower()
        parts = [(Fraction(plain[1]), m_stands_for if name == "m" else name)]
    else:
        return None
    if any(name not in UNITS for _, name in parts):
        return None
    months, part_month = divmod(sum(amount * _MONTH_UNITS.get(name, 0) for amount, name in parts), 1)
    seconds = sum(amount * _SECOND_UNITS.get(name, 0) for amount, name in parts)
    return Duration(int(months), Fraction(seconds + part_month * 30 * _DAY))


def describe_age(seconds: float) -> str:
    for size, name in ((_DAY, "days"), (3_600, "hours"), (60, "minutes")):
        if abs(seconds) >= 2 * size:
            return f"{seconds / size:,.1f} {name}".replace(".0 ", " ")
    return plural(round(seconds), "second")
