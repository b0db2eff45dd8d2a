"""Numbers, dates and times in local spellings, such as `1.234,5` and `31.01.2024`. Start with `Respeller`.

A column's spelling is decided from all of its values, and becomes SQL that rewrites them for the checks.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

from troth.base.errors import Ambiguous, TrothError
from troth.checks.rejection import SPELLING
from troth.checks.times import layout, strptime_format
from troth.contract.model import Column, Logical
from troth.contract.nodes import Map
from troth.engines.files.columns import as_cells, declared_among, meant_type
from troth.engines.files.csv.layout import Layout
from troth.engines.files.csv.resent import Forms, feeds_in
from troth.engines.files.discovery import Dataset
from troth.engines.files.sandbox import Sandbox
from troth.sql.flavors.duckdb import DUCKDB

_SHARE = 5


@dataclass(frozen=True)
class Respelling:
    """A column's text in the spelling that checks read. Text that does not fit stays as it is, and fails."""

    column: str
    sql: str
    assumption: str
    """The words that follow "Read `amount`" in a note, such as "with decimal commas"."""
    form: str | None
    """Its decimal mark, or the pattern of its days."""


@dataclass(frozen=True)
class Tally:
    """A count of some of a column's rows."""

    rows: int
    values: frozenset[str]
    """Two or more of their values, unless they all have the same."""


def total(tallies: Iterable[Tally]) -> Tally:
    parts = list(tallies)
    return Tally(sum(part.rows for part in parts), frozenset().union(*(part.values for part in parts)))


def settles(telling: Tally, contrary: Tally, doubtful: Tally) -> bool:
    """Whether the values that have only one reading show how to read those that have two.

    A typo has only one reading too, so it takes several values, in a fair share of the rows.
    """
    is_enough = len(telling.values) > 1 and _SHARE * telling.rows >= doubtful.rows
    return is_enough and telling.rows >= _SHARE * contrary.rows


def where_it_fits(column: str, pattern: str, respelt: str, stray: str | None = None) -> str:
    """SQL that respells the values that match a pattern.

    `stray` is true of other text that checks would accept. That is marked, so that it fails too.
    """
    name = DUCKDB.name(column)
    marked = f" WHEN {stray} THEN {name} || ' (unlike the rest)'" if stray else ""
    return (
        f"CASE WHEN regexp_full_match({name}, {DUCKDB.text(pattern)}) THEN {respelt}{marked} ELSE {name} END"
    )


# Numbers: decimal commas, thousands separators and other minus signs.

_SPACES = " '’\u00a0\u202f"
_GROUPING = {".": "," + _SPACES, ",": "." + _SPACES}
"""What can stand between thousands, beside each decimal mark."""
_OTHER = {".": ",", ",": "."}
_PLAIN = "[+-]?{}"
_NEGATIVES = {"−5": "−{}", "(5)": r"\({}\)", "5-": "{}-"}
"""How typographers, accountants and SAP write -5."""
_Shapes = dict[str, Tally]


def _probe_number(column: str, separator: str, dataset: Dataset) -> str:
    """A cheap aggregate that is true if a column may not mean what it seems to."""
    name = DUCKDB.name(column)
    # As counts, since DuckDB takes the square of their number to plan aggregates that each hold an AND.
    odd = f"count_if({name} <> '') > count(TRY_CAST({name} AS DOUBLE))"
    doubt_dots = _declared_mark(dataset) == "," or separator == ";"
    return f"{odd} OR bool_or(contains({name}, '.'))" if doubt_dots else odd


def _respell_numbers(
    columns: Sequence[str],
    separator: str,
    source: str,
    dataset: Dataset,
    sandbox: Sandbox,
    known: Forms,
) -> list[Respelling | None]:
    """The respelling of each column. Raises `Ambiguous` where values can be read in two ways."""
    declared, found = _declared_mark(dataset), _shapes(columns, source, sandbox)
    # Spreadsheets write semicolons where the comma is decimal.
    doubt_dots = separator == ";" or any(_usual_mark(shapes) == "," for shapes in found)
    return [
        _number_respelling(
            column, shapes, declared or _evident_mark(column, shapes, doubt_dots, known.get(column))
        )
        for column, shapes in zip(columns, found, strict=True)
    ]


def _declared_mark(dataset: Dataset) -> str | None:
    mark = dataset.server.get("decimalSeparator")
    if mark is not None and mark not in _GROUPING:
        raise TrothError('The server\'s `decimalSeparator` must be "." or ",".')
    return mark


def _shapes(columns: Sequence[str], source: str, sandbox: Sandbox) -> list[_Shapes]:
    """Each column's few distinct shapes, whole numbers aside: 1.234,5 is 9.999,9.

    No thousands begin with 0, so 0,125 gets the shape 9999,999, which likewise has one reading.
    """
    cells = as_cells([f"trim({DUCKDB.name(name)})" for name in columns], source)
    nines = "translate(cell, '012345678', '999999999')"
    shape = f"if(ltrim(cell, '+-−(') ^@ '0', regexp_replace({nines}, '9', '9999'), {nines})"
    odd = DUCKDB.text(f"[-+]?[0-9]*([.,−(){_SPACES}]|[0-9]-)[-+0-9.,eE−(){_SPACES}]*")
    found: list[_Shapes] = [{} for _ in columns]
    for place, form, rows, least, greatest in sandbox.fetch(
        f"SELECT place, {shape}, count(*), min(cell), max(cell) FROM {cells}"
        f" WHERE regexp_full_match(cell, {odd}) GROUP BY ALL"
    ):
        found[place][form] = Tally(rows, frozenset((least, greatest)))
    return found


def _number_pattern(mark: str, grouping: str, signs: Iterable[str]) -> str:
    digits = rf"\d*[{mark}]?\d+"
    if grouping:
        lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if "," in grouping else ""
        digits = rf"({digits}|([1-9]\d{{0,2}}([{grouping}]\d{{3}})+{lakhs})([{mark}]\d+)?)"
    signed = (sign.format(digits + r"([eE][+-]?\d+)?") for sign in signs)
    return f" *({'|'.join(signed)}) *"


def _fits(shape: str, mark: str, signs: Iterable[str] = (_PLAIN, *_NEGATIVES.values())) -> bool:
    return re.fullmatch(_number_pattern(mark, _GROUPING[mark], signs), shape) is not None


def _only_with(mark: str, shapes: _Shapes) -> _Shapes:
    """The shapes that cannot be read with the other decimal mark."""
    return {shape: shapes[shape] for shape in shapes if _fits(shape, mark) and not _fits(shape, _OTHER[mark])}


def _usual_mark(shapes: _Shapes) -> str:
    return max(_GROUPING, key=lambda mark: total(_only_with(mark, shapes).values()).rows)


def _evident_mark(column: str, shapes: _Shapes, doubt_dots: bool, known: str | None) -> str:
    """The file may put a column's points in doubt, but only the column's own values settle them.

    The mark that is `known` from its feed does too, unless some value has the other.
    """
    mark = known if known in _GROUPING else _usual_mark(shapes)
    doubtful = [
        shape for shape in shapes if _fits(shape, ".") and _fits(shape, ",") and re.search("[.,]", shape)
    ]
    has_dots, has_commas = (any(character in shape for shape in doubtful) for character in ".,")
    if not has_commas and not (has_dots and (doubt_dots or known == ",")):
        return mark
    telling, contrary = (_only_with(each, shapes) for each in (mark, _OTHER[mark]))
    # Beside 1.5 and 2.5, a 1,234 may as well have a stray decimal comma. A 1,234.5 rules that out.
    is_plausible = _OTHER[mark] not in "".join(doubtful) or _OTHER[mark] in "".join(telling)
    in_doubt = total(shapes[shape] for shape in doubtful)
    is_evident = is_plausible and settles(total(telling.values()), total(contrary.values()), in_doubt)
    if (mark == known and not contrary) or (mark != known and is_evident):
        return mark
    example = "1,234" if has_commas else "1.234"
    raise Ambiguous(
        column,
        f"The numbers in `{column}` are ambiguous: a spelling like {example} may mean decimals or thousands.",
        'Give the server the custom property `decimalSeparator`, with the value "." or ",".',
    )


def _number_respelling(column: str, shapes: _Shapes, mark: str) -> Respelling | None:
    used = "".join(shape for shape in shapes if _fits(shape, mark))
    grouping = "".join(character for character in _GROUPING[mark] if character in used)
    signs = {name: sign for name, sign in _NEGATIVES.items() if any(_fits(s, mark, [sign]) for s in shapes)}
    assumed = ["decimal commas"] if mark == "," and "," in used else []
    assumed += [f"`{character}` between thousands" for character in grouping]
    assumed += [f"`{name}` for -5" for name in signs]
    if not assumed:
        return None
    # `translate` drops the characters that have no counterpart.
    before, after = (f"{mark}−({grouping})", ".--") if signs else (mark + grouping, ".")
    respelt = f"translate({DUCKDB.name(column)}, {DUCKDB.text(before)}, '{after}')"
    if "5-" in signs:
        respelt = rf"regexp_replace({respelt}, '^ *(.*)- *$', '-\1')"
    pattern = _number_pattern(mark, grouping, [_PLAIN, *signs.values()])
    has_points = mark == "," and _only_with(".", shapes)
    stray = f"TRY_CAST({DUCKDB.name(column)} AS DOUBLE) IS NOT NULL" if has_points else None
    sql = where_it_fits(column, pattern, respelt, stray)
    return Respelling(column, sql, f"with {' and '.join(assumed)}", mark)


# Dates and times that are not written as ISO 8601.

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
    *("MMM d, yyyy", "MMMM d, yyyy"),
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


def _probe_date(column: str, logical: Logical) -> str:
    """A cheap aggregate that is true if a column may need respelling."""
    name = DUCKDB.name(column)
    has_odd_clock = f"bool_or(regexp_matches({name}, {DUCKDB.text(ODD_CLOCK)}))"
    if logical is Logical.TIME:
        return has_odd_clock
    is_seldom_iso = f"count_if({name} <> '') > 2 * count_if({name} LIKE {ISO_DAY})"
    return is_seldom_iso if logical is Logical.DATE else f"{is_seldom_iso} OR {has_odd_clock}"


def _respell_dates(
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


# Which columns are respelt.

_NUMERIC = (Logical.INTEGER, Logical.NUMBER)
_TEMPORAL = (Logical.DATE, Logical.TIMESTAMP, Logical.TIME, Logical.MOMENT)


def seems_like(texts: Collection[str]) -> Logical | None:
    """The type of most of these values, if they are times, or numbers that may need respelling."""
    texts = [text.strip() for text in texts if text.strip()]
    numeric = [text for text in texts if re.search(r"\d", text)]
    if 2 * len(numeric) <= len(texts):
        return None
    days = [re.sub(f"(^|,? |[Tt]){_ANY_CLOCK}", "", text) for text in numeric]
    if 2 * days.count("") > len(texts):
        return Logical.TIME
    dated = {day for pattern in _DAY_PATTERNS for day in _read_days(pattern, set(days))}
    if 2 * sum(day in dated or bool(_SHORT_YEAR.fullmatch(day)) for day in days) > len(texts):
        return Logical.DATE if days == numeric else Logical.TIMESTAMP
    numbers = [text for text in numeric if _fits(text, ".") or _fits(text, ",")]
    is_odd = any(re.search(rf"[,−({_SPACES}]|\d-$|\.\d{{3}}\b", text) for text in numbers)
    return Logical.NUMBER if is_odd and 2 * len(numbers) > len(texts) else None


@dataclass(frozen=True)
class Respeller:
    """The respelling of one layout's columns. It probes first, so that usual spellings cost no pass."""

    layout: Layout
    dataset: Dataset

    def probes(self) -> dict[str, str]:
        """An aggregate for each column, which is true if the column needs a closer look."""
        return {
            **{
                name: _probe_number(name, self.layout.separator, self.dataset)
                for name in self._open(_NUMERIC)
            },
            **{name: _probe_date(name, logical) for name, logical in self._open(_TEMPORAL).items()},
        }

    def respell(self, flagged: Collection[str], source: str, sandbox: Sandbox) -> list[Respelling]:
        if SPELLING not in self.layout.names:
            return self._of_one_feed(flagged, source, sandbox, {})
        changes: dict[str, Respelling] = {}
        for rows, known in feeds_in(source, sandbox).items():
            for new in self._of_one_feed({*flagged, *known}, f"(FROM {source} WHERE {rows})", sandbox, known):
                others = changes[new.column].sql if new.column in changes else DUCKDB.name(new.column)
                changes[new.column] = replace(new, sql=f"if({rows}, {new.sql}, {others})", form=None)
        return list(changes.values())

    def _of_one_feed(
        self, flagged: Collection[str], source: str, sandbox: Sandbox, known: Forms
    ) -> list[Respelling]:
        temporal = {name: logical for name, logical in self._open(_TEMPORAL).items() if name in flagged}
        numeric = list(self._open(_NUMERIC))
        changes = list(_respell_dates(temporal, source, sandbox, known)) if temporal else []
        if any(name in flagged for name in numeric):  # decimal commas put the points of the others in doubt
            changes += _respell_numbers(numeric, self.layout.separator, source, self.dataset, sandbox, known)
        return [change for change in changes if change]

    def _open(self, types: Sequence[Logical]) -> dict[str, Logical]:
        """The columns of these types whose spelling the contract leaves open."""
        return {
            name: logical
            for name, column in declared_among(self.layout.names, self.dataset.table).items()
            if (logical := meant_type(column))
            and logical in types
            and name not in self.layout.exact
            and not promises_spelling(column, logical)
        }


def promises_spelling(column: Column, logical: Logical) -> bool:
    """Whether a promise is about the file's own text, which a respelling must then not be allowed to keep."""
    arguments = [rule.get("arguments") for rule in column.rules]
    has_pattern = any(isinstance(each, Map) and "pattern" in each for each in (column.options, *arguments))
    return has_pattern or (logical in _TEMPORAL and "format" in column.options)
