"""CSV, parsed by patterns from lines of text. Spark's own parser pads, cuts and requotes rows in silence."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from troth.base.text import plural
from troth.contract.model import Logical
from troth.engines.files.columns import declared_among, meant_type
from troth.engines.files.csv import lacking
from troth.engines.files.csv.dates import ISO_DAY, ODD_CLOCK
from troth.engines.files.csv.layout import Layout, declared_quoting, find_layout
from troth.engines.files.csv.spelling import Respeller
from troth.engines.files.digits import has_long_numbers, numeric_columns, with_lost_digits
from troth.engines.files.discovery import Dataset
from troth.engines.spark.files.loading import FILE, NOT_TEXT, WHOLE, Irregular, Loader, finds
from troth.sql.flavors.spark import SPARK, SPARK_FILES
from troth.sql.relation import Relation
from troth.sql.types import CSV_TEXT

_QUOTED = r'"[^"]*+(?:""[^"]*+)*+"'
_LINE_BREAK = r"[\r\n]"
_RESPELT = "Its numbers or dates are not written in the standard way."
_MAY_SWALLOW = "Some of its quotes may be no more than characters."


@dataclass(frozen=True)
class _CsvFiles:
    """Files with one layout, as SQL over a source that has a record in each row's `value`."""

    layout: Layout
    first_line: str
    files: Sequence[Path]

    @property
    def separator(self) -> str:
        return rf"\x{{{ord(self.layout.separator):X}}}"

    @property
    def field(self) -> str:
        if not self.layout.quoted:
            return rf"[^{self.separator}\r\n]*+"
        return rf'(?:{_QUOTED}|(?! *")[^{self.separator}\r\n]*+)'

    @property
    def is_lone(self) -> bool:
        return len(self.layout.names) == 1

    def by_line(self, loader: Loader) -> str:
        """SQL for a record from each line. Spark splits a file, so it knows the header only by its text."""
        header = f"value = {SPARK.text(self.first_line)}"
        # A lone column's blank line is a NULL or nothing, by its place.
        fault = f"{NOT_TEXT} OR value = ''" if self.is_lone else NOT_TEXT
        return f"(SELECT *, {header} AS _header, {fault} AS _fault FROM {loader.lines(self.files)})"

    def by_file(self, loader: Loader) -> str:
        """SQL that cuts whole files into records, for line breaks and titles. No text stays unmatched."""
        record = rf"{self.field}(?:{self.separator}{self.field})*+(?![^\r\n])|[^\r\n]*+"
        pattern = SPARK.text(rf"\G(?!\z)({record})(?:\r*+\n|\r|\z)")
        records = rf"posexplode(regexp_extract_all(rtrim('\r\n', {WHOLE}), {pattern}, 1)) AS (_row, value)"
        rows = f"SELECT {FILE}, {NOT_TEXT} AS _fault, {records} FROM {loader.wholes(self.files)}"
        return (
            f"(SELECT *, _row = {self.layout.skip} AS _header FROM ({rows}) WHERE _row >= {self.layout.skip})"
        )

    @property
    def is_white(self) -> str:
        return finds("value", rf"\A[ \t\x1A&&[^{self.separator}]]*+\z")

    @property
    def is_blank(self) -> str:
        """A spreadsheet saves an empty row as separators alone."""
        quotes = '(?:"")?' if self.layout.quoted else ""
        empty = f"(?:{quotes}| *)" if self.layout.spaced else quotes
        return finds("value", rf"\A{quotes}(?:{self.separator}{empty}(?![^{self.separator}]))++\z")

    @property
    def is_sound(self) -> str:
        others = len(self.layout.names) - 1
        record = finds("value", rf"\A{self.field}(?:{self.separator}{self.field}){{{others}}}+\z")
        if self.is_lone:
            return f"(value = '' OR ({record} AND NOT {self.is_white}))"
        return f"({record} OR {self.is_white})"

    def split(self, records: str) -> str:
        """The same rows, with their fields in `_cells`."""
        closed = f"value || {SPARK.text(self.layout.separator)}"
        pattern = SPARK.text(rf"\G({self.field}){self.separator}")
        cells = (
            f"CASE WHEN contains(value, '\"') THEN regexp_extract_all({closed}, {pattern}, 1)"
            f" ELSE split(value, {SPARK.text(self.separator)}, -1) END"
        )
        return f"(SELECT *, {cells} AS _cells FROM {records})"

    def cell(self, name: str) -> str:
        index = self.layout.names.index(name)
        raw = f"get(_cells, {index})"
        unquoted = f"replace(substring({raw}, 2, length({raw}) - 2), '\"\"', '\"')"
        text = (
            f"CASE WHEN startswith({raw}, '\"') THEN {unquoted} ELSE {raw} END" if self.layout.quoted else raw
        )
        return f"NULLIF({f'ltrim({text})' if index and self.layout.spaced else text}, '')"


@dataclass(frozen=True)
class _Part:
    """The rows of the files that share one layout."""

    source: str
    columns: dict[str, str]
    notes: tuple[str, ...]
    long: set[str]
    """Its columns of long numbers."""
    doubt: str | None
    """Why the file engine has to agree."""


def read(loader: Loader) -> Relation:
    """CSV files as one relation of text columns. Raises `Irregular`."""
    groups: dict[tuple[Layout, str], list[Path]] = {}
    notes: list[str] = []
    for file in loader.files:
        text = loader.head(file)
        layout = find_layout(text, loader.dataset, quoted=declared_quoting(loader.dataset) is not False)
        if len(layout.separator) > 1:
            raise Irregular("Its separator has several characters.")
        groups.setdefault((layout, re.split("[\r\n]", text.head, maxsplit=1)[0]), []).append(file)
        notes += (*text.notes, *layout.notes)
    parts = [_part(_CsvFiles(layout, first, files), loader) for (layout, first), files in groups.items()]
    relation = _union(parts, notes, loader.dataset)
    long = set().union(*(part.long for part in parts))
    relation = with_lost_digits(relation, loader.dataset.table, SPARK_FILES, loader.connection.fetch, long)
    if doubt := next((part.doubt for part in parts if part.doubt), None):
        raise Irregular(doubt, relation)
    return relation


def _part(group: _CsvFiles, loader: Loader) -> _Part:
    """One pass proves that every row parses, and finds what needs a closer look."""
    layout = group.layout
    is_simple = not layout.skip and (not layout.quoted or group.first_line.count('"') % 2 == 0)
    spellings = list(_odd_spellings(group, loader.dataset))
    numeric = numeric_columns(layout.names, loader.dataset.table)
    lengths = [has_long_numbers(f"CASE WHEN NOT _header THEN {group.cell(name)} END") for name in numeric]
    for records in (group.by_line, group.by_file) if is_simple else (group.by_file,):
        source = group.split(records(loader))
        probes = [
            "count_if(_header)",
            f"count_if(_fault OR NOT (_header OR {group.is_sound}))",
            f"count_if(NOT _header AND {group.is_blank})",
            " OR ".join(spellings) or "FALSE",
            f"bool_or({finds('value', _LINE_BREAK)})" if records == group.by_file else "FALSE",
            *lengths,
            *(f"bool_or(NOT _header AND {group.cell(name)} IS NOT NULL)" for name in layout.unnamed),
        ]
        (found,) = loader.connection.fetch(f"SELECT {', '.join(probes)} FROM {source}")
        headers, faults, blanks, is_odd, has_breaks, *rest = found
        long, filled = set(compress(numeric, rest)), rest[len(numeric) :]
        if headers == len(group.files) and not faults:
            unused = {name for name, used in zip(layout.unnamed, filled, strict=True) if not used}
            skipped = "_header" if group.is_lone else f"_header OR {group.is_white} OR {group.is_blank}"
            notes = [f"Skipped {plural(blanks, 'blank row')}, of separators alone."] if blanks else []
            columns = {name: group.cell(name) for name in layout.names if name not in unused}
            doubt = _RESPELT if is_odd else _MAY_SWALLOW if has_breaks else None
            return _Part(f"{source} WHERE NOT ({skipped})", columns, tuple(notes), long, doubt)
    raise Irregular("Its quoting or its encoding is not the usual one.")


def _odd_spellings(group: _CsvFiles, dataset: Dataset) -> Iterator[str]:
    """Aggregates that are true wherever the file engine might respell a column, and seldom elsewhere."""
    declared = declared_among(group.layout.names, dataset.table)
    respeller = Respeller(group.layout, dataset)
    for name in respeller.probes():
        cell, logical = (
            f"trim(CASE WHEN NOT _header THEN {group.cell(name)} END)",
            meant_type(declared[name]),
        )
        if logical in (Logical.INTEGER, Logical.NUMBER):
            point = r"|\." if respeller.numbers.declared_mark else r"|\.\d{3}"
            point = point if respeller.numbers.doubts_points(logical) else ""
            odd = finds(cell, rf"[,−() '’\xA0\u202F]|\d-{point}")
            yield f"bool_or({odd} AND {finds(cell, '[0-9]')})"
            continue
        if logical is not Logical.DATE:
            yield f"bool_or({finds(cell, ODD_CLOCK)})"
        if logical is not Logical.TIME:
            yield f"count_if({cell} <> '') > 2 * count_if({cell} LIKE {ISO_DAY})"


def _union(parts: Sequence[_Part], notes: Sequence[str], dataset: Dataset) -> Relation:
    """Join by column name, in any letter case."""
    folded = [{name.lower(): sql for name, sql in part.columns.items()} for part in parts]
    spellings = {name.lower(): name for part in reversed(parts) for name in part.columns}
    names = list(dict.fromkeys(spellings[key] for columns in folded for key in columns))

    def select(part: _Part, columns: dict[str, str]) -> str:
        cells = (f"{columns.get(name.lower(), 'string(NULL)')} AS {SPARK.name(name)}" for name in names)
        return f"SELECT {', '.join(cells)}, {FILE} FROM {part.source}"

    notes = [*notes, *(note for part in parts for note in part.notes)]
    if partial := [name for name in names if not all(name.lower() in columns for columns in folded)]:
        notes.append(lacking(partial, dataset))
    union = " UNION ALL ".join(map(select, parts, folded))
    return Relation(f"({union})", dict.fromkeys(names, CSV_TEXT), notes=tuple(dict.fromkeys(notes)))
