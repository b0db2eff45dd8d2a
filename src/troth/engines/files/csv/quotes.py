"""Where a CSV file's records begin and end, as DuckDB would find, and which of them are not well formed.

`"Best offer` in one row and `pipe 6"` in a later one are valid CSV, for a single value. So a record of
several lines is also held against the look of the table's rows.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from troth.contract.model import Logical
from troth.engines.files.columns import folded
from troth.engines.files.csv.layout import Layout, declared_quoting
from troth.engines.files.discovery import Dataset
from troth.engines.files.header import expected_in, fitting, records, types_under
from troth.engines.files.text import TextFile

LONGEST_ROW = 64_000_000


class Record(NamedTuple):
    number: int
    """That of its first line."""
    lines: Sequence[str]
    fields: int | None
    """None if a quote is misplaced or never closed. The record is then its first line alone."""


class Grammar:
    """The records of one layout."""

    def __init__(self, layout: Layout) -> None:
        self._layout, separator = layout, re.escape(layout.separator)
        inside = r'(?:[^"\\]++|\\.|"")*+' if layout.escape == "\\" else r'(?:[^"]++|"")*+'
        field = rf'(?: ?"{inside}" *|(?! ?")(?:(?!{separator}).)*+)'
        self._ends_open = re.compile(rf'(?:{field}{separator})*+ ?"{inside}', re.DOTALL).fullmatch
        self._is_whole = re.compile(rf"(?:{field}{separator})*+{field}[\r\n]*", re.DOTALL).fullmatch
        self._closed = re.compile(rf'(?:^|(?<={separator})) ?"{inside}" *(?={separator}|[\r\n]|$)', re.DOTALL)

    def records(self, lines: Iterable[str]) -> Iterator[Record]:
        separator, quoted = self._layout.separator, self._layout.quoted
        numbered, again, doomed = enumerate(lines, 1), deque[tuple[int, str]](), 0
        while first := again.popleft() if again else next(numbered, None):
            number, line = first
            if not quoted or '"' not in line:
                yield Record(number, (line,), line.count(separator) + 1)
                continue
            held, size, is_open = [line], len(line), bool(self._ends_open(line))
            # A value that opens among the lines of one that was not closed would come to the same end.
            while is_open and number >= doomed and size <= LONGEST_ROW:
                if not (more := again.popleft() if again else next(numbered, None)):
                    break
                held.append(more[1])
                size, is_open = size + len(more[1]), bool(self._ends_open('"' + more[1]))
            if not is_open and self._is_whole(text := "".join(held)):
                yield Record(number, held, self._closed.sub("", text).count(separator) + 1)
            else:
                yield Record(number, (line,), None)
                again.extendleft(reversed(list(enumerate(held, number))[1:]))
                doomed = max(doomed, number + len(held) - 1)

    def with_backslashes_doubled(self, lines: Iterable[str]) -> Iterator[str]:
        """The text, in which a backslash that escapes nothing is escaped itself. DuckDB would drop it."""

        def doubled(value: re.Match[str]) -> str:
            return re.sub(r'(\\[\\"])|\\', lambda found: found[1] or "\\\\", value[0])

        return (self._closed.sub(doubled, "".join(record.lines)) for record in self.records(lines))

    def looks_like_rows(self, lines: Sequence[str], types: Sequence[Logical | None]) -> bool:
        # A value that is closed on its own line is one field, whatever it holds.
        rows = [self._closed.sub("", line).split(self._layout.separator) for line in lines if line.strip()]
        if folded(rows[0][0].strip('"')) == folded(self._layout.names[0]):  # the header has a name for each
            rows[0] = [""] * len(rows[0])
        return _are_rows(rows, types)


def may_swallow(text: TextFile, dataset: Dataset) -> bool:
    return text.has_quotes and declared_quoting(dataset) is None


def may_be_unquoted(text: TextFile, layout: Layout, dataset: Dataset) -> bool:
    """The standard for TSV has no quoting, though spreadsheets write it. A quoted header proves it."""
    if layout.separator != "\t" or declared_quoting(dataset) is not None:
        return False
    top = islice(records(text.lines(), layout.separator, quoted=False), layout.skip + 1)
    return not any(cell.startswith('"') for row in top for cell in row.cells)


def swallowed_lines(text: TextFile, layout: Layout, dataset: Dataset) -> tuple[int, int] | None:
    """The first and last line of the first record whose lines look like rows."""
    if not may_swallow(text, dataset):
        return None
    grammar, types = Grammar(layout), types_under(layout.names, expected_in(dataset.table))
    for number, lines, _ in grammar.records(text.lines()):
        if len(lines) > 1 and grammar.looks_like_rows(lines, types):
            return number, number + len(lines) - 1
    return None


def _are_rows(rows: Sequence[Sequence[str]], types: Sequence[Logical | None]) -> bool:
    """The lines of an address may have as many commas as a row, but then words stand for its numbers."""
    if len(rows[0]) != len(types) or len(rows[-1]) != len(types):
        # The text that holds a stray quote may hold a stray separator too. Then the other lines must tell.
        fitted = (fitting(row, types) for row in rows[1:] if len(row) >= len(types) > 1)
        is_whole = len(rows) > 3 and all(len(row) == len(types) > 1 for row in rows[1:-1])
        signs = [all(fits) if fits else is_whole for fits in fitted]
        return 2 * signs.count(True) > len(rows) - 1
    signs = [len(row) == len(types) for row in rows[1:-1]]
    signs += [fits for row in rows if len(row) == len(types) for fits in fitting(row, types)]
    return all(signs) or signs.count(True) > 2 * signs.count(False)
