"""A copy of a CSV file in which each row starts with its line's number, and which has only rows that parse.

DuckDB tells no line of a row. The copy keeps each row's text, so that DuckDB alone reads the values.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from troth.engines.files.csv.layout import header_lines
from troth.engines.files.csv.parsing import MISQUOTED_RECORD, CsvFile, ragged_record
from troth.engines.files.csv.quotes import Grammar
from troth.engines.files.datafile import shown
from troth.engines.files.sandbox import Sandbox
from troth.engines.files.unparsed import SetAside


def numbered(file: CsvFile, index: int, aside: SetAside, sandbox: Sandbox) -> CsvFile:
    text = file.text.rewritten(_rows(file, index, aside), sandbox)
    return CsvFile(text, replace(file.layout, skip=0, numbered=True))


def _rows(file: CsvFile, index: int, aside: SetAside) -> Iterator[str]:
    layout, name = file.layout, shown(file.text.origin)
    separator, width, lines = layout.separator, len(layout.names), file.text.lines()
    top = len(header_lines(file.text, layout))
    yield separator.join(["c"] * (width + 2)) + "\n"
    last = 0
    for number, held, fields in Grammar(layout).records(islice(lines, top, None)):
        if not (text := "".join(held).rstrip("\r\n")) or (fields == 1 and not text.strip(" \t\x1a")):
            continue
        # In a lone column, a blank line before the last row is a NULL.
        for blank in range(last + 1, number) if width == 1 else ():
            yield f"{index}{separator}{top + blank}{separator}\n"
        last, line = number + len(held) - 1, top + number
        if fields == width:
            yield f"{index}{separator}{line}{separator}{text}\n"
        else:
            fault = ragged_record(fields, width) if fields else MISQUOTED_RECORD
            aside.add((index, line), f"{name}, line {line},", fault, text)
