"""A CSV file's separator and header, found from its first rows and the contract's column names.

DuckDB's sniffer is never asked: it takes ragged rows for titles and `#` for a comment, and drops both.
"""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from troth.base.errors import TrothError, Unreadable
from troth.contract.model import Logical
from troth.engines.files.columns import declared_columns, distinct_names, meant_type
from troth.engines.files.datafile import shown
from troth.engines.files.discovery import Dataset, extension
from troth.engines.files.header import (
    LOOSELY_MATCHED,
    SAMPLE_LINES,
    SEPARATORS,
    Guess,
    expected_in,
    guess_header,
    records,
    require_header,
    spelt_as_declared,
    titles_note,
)
from troth.engines.files.text import TextFile

_SPELT_OUT = {"\\t": "\t", "tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " "}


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
    spaced: bool
    """Whether a space after a separator is no part of the value."""
    quoted: bool = True
    """Whether a quote at the start of a field opens a value. Otherwise it is a character like any other."""
    escape: str = '"'
    long_rows: bool = False
    numbered: bool = False
    """Whether each row starts with two more fields: its file's index, and its line."""
    exact: frozenset[str] = frozenset()
    """The columns whose numbers came from a workbook as numbers, so that their spelling is not in doubt."""


def find_layout(text: TextFile, dataset: Dataset, quoted: bool) -> Layout:
    declared, lines = _declared_separator(dataset), _first_lines(text)
    usual = "\t" if "tsv" in (extension(text.origin), (dataset.server.get("format") or "").lower()) else ","
    guess = guess_header(lines, expected_in(dataset.table), declared, usual, quoted)
    if not guess:
        what = "has no header row that can be read" if text.head.strip() else "is empty: it has no header row"
        raise Unreadable(f"{shown(text.origin)} {what}.")
    require_header(guess.above, guess.header, dataset.table, shown(text.origin), "line")
    separator = ";" if not declared and _is_decimal_commas(guess, dataset) else guess.separator
    cells = guess.header.cells
    notes = list(_notes(guess, expected=declared or usual))
    if spaced := _is_spaced(guess, lines):
        notes.append("The space after each separator was skipped.")
    found = spelt_as_declared(cells, dataset.table, shown(text.origin))
    if found != cells:
        notes.append(LOOSELY_MATCHED)
    names = tuple(distinct_names(found, dataset.table))
    unnamed = tuple(name for name, cell in zip(names, found, strict=True) if not cell)
    return Layout(separator, guess.index, names, unnamed, tuple(notes), spaced, quoted)


def header_endings(text: TextFile, layout: Layout) -> set[str]:
    """The kinds of line ending from the top of a file to the end of its header."""
    return {line[len(line.rstrip("\r\n")) :] for line in header_lines(text, layout)} - {""}


def header_lines(text: TextFile, layout: Layout) -> list[str]:
    """The lines from the top of a file to the end of its header."""
    lines = _first_lines(text)
    header = next(islice(records(lines, layout.separator, layout.quoted), layout.skip, None))
    return lines[: header.last_line]


def declared_quoting(dataset: Dataset) -> bool | None:
    written = dataset.server.get("quoted")
    if written is not None and written.lower() not in ("true", "false"):
        raise TrothError("The server's `quoted` must be true or false.")
    return None if written is None else written.lower() == "true"


def _declared_separator(dataset: Dataset) -> str | None:
    if not (written := dataset.server.get("delimiter")):
        return None
    separator = _SPELT_OUT.get(written.lower(), written)
    if len(separator.encode()) > 4 or re.search(r'["\r\n\0]', separator):
        hint = 'Give the character between fields, such as ";" or "\\t".'
        raise TrothError(f"The server's `delimiter`, {written!r}, cannot separate fields.", hint)
    return separator


def _first_lines(text: TextFile) -> list[str]:
    lines = list(islice(io.StringIO(text.head, newline=""), SAMPLE_LINES))
    return lines if text.whole or len(lines) == 1 else lines[:-1]


def _is_decimal_commas(guess: Guess, dataset: Dataset) -> bool:
    """A lone column of numbers shows no separator, and a spreadsheet does not quote its decimal commas."""
    columns = list(declared_columns(dataset.table).values())
    if guess.separator != "," or len(guess.header.cells) > 1 or len(columns) != 1:
        return False
    split = sum(len(row.cells) == 2 for row in guess.body)
    return meant_type(columns[0]) is Logical.NUMBER and 2 * split > len(guess.body)


def _is_spaced(guess: Guess, lines: Sequence[str]) -> bool:
    """Whether a space follows the separators. Left in, it would keep an empty field from being NULL."""
    header, after = guess.header, guess.separator + " "
    names = "".join(lines[header.first_line - 1 : header.last_line])
    unquoted = "".join(lines[header.last_line : guess.rows[-1].last_line]).split('"')[::2]
    rows = " ".join(unquoted)  # a separator just before a quote needs no space
    in_header = names.count(guess.separator) == names.count(after) > 0
    return in_header and 2 * rows.count(after) >= rows.count(guess.separator) and len(header.cells) > 1


def _notes(guess: Guess, expected: str) -> Iterator[str]:
    several = len(guess.header.cells) > 1
    if several and guess.separator != expected:
        yield f"Fields are separated by {SEPARATORS.get(guess.separator, f'`{guess.separator}`')}."
    if titles := titles_note(guess.above, f"on line {guess.header.first_line}"):
        yield titles
    if several and any(not row.cells for row in guess.body[:-1]):
        yield "Blank lines were skipped."
