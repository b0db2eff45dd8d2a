"""A CSV file's separator and header, found from its first rows and the contract's column names.

DuckDB's sniffer is never asked: it takes ragged rows for titles and `#` for a comment, and drops both.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from troth.contract.model import Logical
from troth.engines.files.discovery import Dataset, extension, shown
from troth.engines.files.names import declared_columns, distinct_names
from troth.engines.files.text import Text
from troth.errors import TrothError, Unreadable
from troth.sql.flavors.duckdb import DUCKDB

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "vertical bars"}
_SPELT_OUT = {"\\t": "\t", "tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}
_EXCEL_HINT = re.compile(r'"?sep=([^"\r\n])"?[\r\n]', re.IGNORECASE)
_SAMPLE_ROWS = 50


@dataclass(frozen=True)
class Layout:
    """How to parse a file. Files with equal layouts are read in one call."""

    separator: str
    skip: int
    """The rows above the header."""
    names: tuple[str, ...]
    unnamed: tuple[str, ...]
    """The made-up names among them. Such a column counts only if it holds a value."""
    notes: tuple[str, ...]
    escape: str = '"'
    long_rows: bool = False


@dataclass(frozen=True)
class Record:
    cells: list[str]
    first_line: int
    last_line: int

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


def records(lines: Iterable[str], separator: str) -> Iterator[Record]:
    """Rows as DuckDB counts them, blank lines included. It stops at a field too long for Python's parser."""
    single = separator if len(separator) == 1 else "\x1f"  # Python's parser takes one character
    lines = (line.replace(separator, single) for line in lines)
    reader = csv.reader(lines, delimiter=single, skipinitialspace=separator != " ")
    start = 1
    try:
        for cells in reader:
            yield Record(cells, start, reader.line_num)
            start = reader.line_num + 1
    except csv.Error:
        return


def find_layout(text: Text, dataset: Dataset) -> Layout:
    wanted = {name.strip().casefold() for name in declared_columns(dataset.table)}
    declared, hint = _declared_separator(dataset), _EXCEL_HINT.match(text.head)
    candidates = [declared] if declared else [hint[1]] if hint else list(_SEPARATORS)
    usual = "\t" if "tsv" in (extension(text.origin), (dataset.server.get("format") or "").lower()) else ","
    lines = _first_lines(text)
    guesses = [_guess(lines, separator, wanted, start=1 if hint else 0) for separator in candidates]
    if not (found := [guess for guess in guesses if guess]):
        what = "has no header row that can be read" if text.head.strip() else "is empty: it has no header row"
        raise Unreadable(f"{shown(text.origin)} {what}.")
    best = max(found, key=lambda guess: (guess.matches, guess.fit, guess.separator == usual))
    separator = ";" if not declared and _is_decimal_commas(best, dataset) else best.separator
    cells, notes = _header_cells(best) if separator == best.separator else best.header.cells, []
    if separator not in (declared, usual) and len(cells) > 1:
        notes.append(f"Fields are separated by {_SEPARATORS.get(separator, f'`{separator}`')}.")
    if titles := sum(1 for row in best.rows[bool(hint) : best.index] if row.filled):
        above = "a title row" if titles == 1 else f"{titles} title rows"
        notes.append(f"The header is on line {best.header.first_line}, below {above}.")
    if any(not row.cells for row in best.body[:-1]) and len(cells) > 1:
        notes.append("Blank lines were skipped.")
    found_names = _spelt_as_declared(cells, dataset, text, notes)
    names = tuple(distinct_names(found_names, dataset.table))
    unnamed = tuple(name for name, cell in zip(names, found_names, strict=True) if not cell)
    return Layout(separator, best.index, names, unnamed, tuple(notes))


def header_endings(text: Text, layout: Layout) -> set[str]:
    """The kinds of line ending from the top of a file to the end of its header."""
    lines = _first_lines(text)
    header = next(islice(records(lines, layout.separator), layout.skip, None))
    return {line[len(line.rstrip("\r\n")) :] for line in lines[: header.last_line]} - {""}


@dataclass(frozen=True)
class _Guess:
    """The first rows under one separator, and which of them is the header."""

    separator: str
    rows: Sequence[Record]
    index: int
    matches: int

    @property
    def header(self) -> Record:
        return self.rows[self.index]

    @property
    def body(self) -> Sequence[Record]:
        return self.rows[self.index + 1 :]

    @property
    def fit(self) -> tuple[int, int]:
        """How well the separator makes a table, for when the names do not settle it."""
        width = len(self.header.cells)
        return (1 + sum(len(row.cells) == width for row in self.body), width) if width > 1 else (0, 0)


def _declared_separator(dataset: Dataset) -> str | None:
    if not (written := dataset.server.get("delimiter")):
        return None
    separator = _SPELT_OUT.get(written.lower(), written)
    if len(separator.encode()) > 4 or re.search(r'["\r\n\0]', separator):
        hint = 'Give the character between fields, such as ";" or "\\t".'
        raise TrothError(f"The server's `delimiter`, {written!r}, cannot separate fields.", hint)
    return separator


def _first_lines(text: Text) -> list[str]:
    lines = list(islice(io.StringIO(text.head, newline=""), _SAMPLE_ROWS * 4))
    return lines if text.whole or len(lines) == 1 else lines[:-1]


def _guess(lines: Sequence[str], separator: str, wanted: set[str], start: int) -> _Guess | None:
    rows = list(islice(records(lines, separator), _SAMPLE_ROWS))
    best = None
    for index, row in enumerate(rows[start:], start):
        matches = len(wanted.intersection(cell.strip().casefold() for cell in row.cells))
        if best is None:
            best = _Guess(separator, rows, index, matches) if row.filled else None
        elif matches > best.matches and _are_titles(rows[start:index], row, matches == len(wanted)):
            best = _Guess(separator, rows, index, matches)
    return best


def _are_titles(above: Sequence[Record], header: Record, complete: bool) -> bool:
    """Rows as full as the header may be data, unless a blank row parts them from a header with every name."""
    return all(row.filled < header.filled for row in above) or (complete and not above[-1].filled)


def _is_decimal_commas(guess: _Guess, dataset: Dataset) -> bool:
    """A lone column of numbers shows no separator, and a spreadsheet does not quote its decimal commas."""
    columns = list(declared_columns(dataset.table).values())
    if guess.separator != "," or len(guess.header.cells) > 1 or len(columns) != 1:
        return False
    field = columns[0].field
    meant = field.logical or DUCKDB.type(field.physical or "").logical
    return meant is Logical.NUMBER and 2 * sum(len(row.cells) == 2 for row in guess.body) > len(guess.body)


def _header_cells(guess: _Guess) -> list[str]:
    """The header, made as wide as the rows where only it, or only they, end in a separator."""
    cells, rows = guess.header.cells, [row.cells for row in guess.body if row.filled]
    widths = {len(row) for row in rows}
    if widths == {len(cells) - 1} and not cells[-1]:
        return cells[:-1]
    if widths == {len(cells) + 1} and len(rows) > 1 and not any(row[-1] for row in rows):
        return [*cells, ""]
    return cells


def _spelt_as_declared(cells: Sequence[str], dataset: Dataset, text: Text, notes: list[str]) -> list[str]:
    """The header's names, in the contract's spelling where only case or outer spaces differ."""
    declared = declared_columns(dataset.table)
    folded = {name.strip().casefold(): name for name in declared}
    names = [cell if cell in declared else cell.strip() for cell in cells]
    for key, spelling in folded.items():
        alike = [index for index, name in enumerate(names) if name.strip().casefold() == key]
        meant = [index for index in alike if names[index] == spelling] or alike
        if len(meant) > 1:
            hint = "Which of them the contract means cannot be told. Rename or remove one."
            raise Unreadable(f"The header of {shown(text.origin)} names `{spelling}` more than once.", hint)
        if meant and names[meant[0]] not in declared:
            names[meant[0]] = spelling
    if names != list(cells):
        notes.append("Header names were matched without regard to letter case and outer spaces.")
    return names
