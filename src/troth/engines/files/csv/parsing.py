"""Strict parsing of CSV: repairing what is harmless, and naming the line that is not."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import duckdb

from troth.base.errors import BadValue, QueryError, TrothError, Unreadable
from troth.base.text import plural
from troth.engines.files.csv.layout import Layout, declared_quoting, find_layout, header_endings
from troth.engines.files.csv.quotes import LONGEST_ROW, Grammar, may_be_unquoted, swallowed_lines
from troth.engines.files.datafile import File, shown
from troth.engines.files.discovery import Dataset
from troth.engines.files.header import records
from troth.engines.files.sandbox import Sandbox, columns_option, path_column
from troth.engines.files.text import TextFile, read_text
from troth.engines.protocol import Row
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import FILE_INDEX, ROW_NUMBER

# Line endings. These work on large blocks, so that Python never loops over rows.


def is_untidy(blocks: Iterable[str], separator: str) -> bool:
    """Whether lines end in more than one way, or some hold white space alone."""
    endings = set()
    for block in _whole_lines(blocks):
        pairs = block.count("\r\n")
        counts = {"\r\n": pairs, "\r": block.count("\r") - pairs, "\n": block.count("\n") - pairs}
        endings |= {ending for ending, count in counts.items() if count}
        if len(endings) > 1 or _white_line(separator).search("\n" + block.replace("\r", "\n")):
            return True
    return False


def tidy(blocks: Iterable[str], separator: str, quoted: bool) -> Iterator[str]:
    """The text with one kind of line ending, and lines of white space emptied. Quoted values are spared."""
    # Only a quote at the start of a field opens a value: the one in `5" nail` does not.
    value = re.compile(rf'((?<![^\r\n{re.escape(separator[-1])}])"[^"]*(?:""[^"]*)*)("?)')
    lead = "\n"
    for block in _whole_lines(blocks):
        # Unquoted text, a value, its closing quote, and so on.
        pieces = value.split(lead + block) if quoted else [lead + block]
        outside = re.sub(r"\r+\n|\r", "\n", "\0".join(pieces[::3]))
        pieces[::3] = _white_line(separator).sub("\n", outside).split("\0")
        yield "".join(pieces)[1:]
        lead = '"' if len(pieces) > 1 and not pieces[-2] else "\n"  # a value may go on in the next block


def _white_line(separator: str) -> re.Pattern[str]:
    white = " \t\x1a".replace(separator[0], "")  # DOS ended a file with Ctrl-Z
    return re.compile(rf"\n[{white}]+(?![^\n])")


def _whole_lines(blocks: Iterable[str]) -> Iterator[str]:
    """The same text, cut only at the ends of lines."""
    rest = ""
    for block in blocks:
        block = rest + block
        cut = block.rfind("\n") + 1 or block.rstrip("\r").rfind("\r") + 1
        yield block[:cut]
        rest = block[cut:]
    yield rest


_LONG_ROW = 1_000_000
"""The size of a long row. DuckDB refuses one of twice this, and drops a far longer last row in silence."""
_ROWS_TO_WALK = 200_000
"""Python finds a fault's true line this far into a file. Beyond, DuckDB's count of rows has to do."""
_TIDIED = "Mixed line endings, or lines of white space, were evened out."
_UNQUOTED = "Quotes were read as ordinary characters."
_BACKSLASHES = "A backslash escapes the quotes within a field."
MISQUOTED_RECORD = Unreadable(
    "has a quote that is misplaced or never closed",
    'A quoted value ends with a quote just before the separator, and a quote within it is written "".',
)


@dataclass(frozen=True)
class CsvFile:
    """A file's text, and how to parse it."""

    text: TextFile
    layout: Layout


class Malformed(Exception):
    """A row does not parse. Its text is DuckDB's, which quotes the row, so no user may see it."""


def open_csv(path: File, dataset: Dataset, sandbox: Sandbox) -> CsvFile:
    text = read_text(path, dataset, sandbox)
    if text.longest_line > LONGEST_ROW:
        raise _too_long(text)
    file = _laid_out(text, dataset, quoted=declared_quoting(dataset) is not False)
    # Mixed line endings make DuckDB fail, with two silent exceptions: it takes rows for part of the
    # header, and in a lone column it finds blank lines that are not there.
    lone = len(file.layout.names) == 1
    if len(header_endings(text, file.layout)) > 1 or (lone and _is_untidy(file)):
        return _tidied(file, dataset, sandbox)
    return file


def _laid_out(text: TextFile, dataset: Dataset, quoted: bool) -> CsvFile:
    return CsvFile(text, replace(find_layout(text, dataset, quoted), long_rows=text.longest_line > _LONG_ROW))


def scan(files: Sequence[CsvFile], dataset: Dataset, sandbox: Sandbox, *options: str) -> str:
    """The rows of files of one layout and encoding."""
    layout, call = files[0].layout, _call(files, dataset, sandbox, *options)
    if not layout.spaced:
        return call
    first, *others = map(DUCKDB.name, layout.names)
    numbers = (FILE_INDEX, ROW_NUMBER) if layout.numbered else ()
    trimmed = (f"NULLIF(ltrim({name}, ' '), '') AS {name}" for name in others)
    return f"(SELECT {', '.join([*numbers, first, *trimmed, *path_column(dataset)])} FROM {call})"


def _call(files: Sequence[CsvFile], dataset: Dataset, sandbox: Sandbox, *options: str) -> str:
    layout, codec = files[0].layout, files[0].text.codec
    numbers = (FILE_INDEX, ROW_NUMBER) if layout.numbered else ()
    optional = {
        f"delim = {DUCKDB.text(layout.separator)}": layout.separator != ",",
        f"skip = {layout.skip}": layout.skip > 0,
        f"encoding = '{codec}'": codec != "utf-8",
        f"max_line_size = {LONGEST_ROW}, buffer_size = {LONGEST_ROW}": layout.long_rows,
    }
    return sandbox.call(
        "read_csv",
        dataset,
        [file.text.path for file in files],
        "auto_detect = false, header = true",
        f"escape = '{layout.escape}'" if layout.quoted else "quote = '', escape = ''",
        *(option for option, needed in optional.items() if needed),
        columns_option((*numbers, *layout.names), "TEXT"),
        *options,
    )


def parse(files: Sequence[CsvFile], aggregates: Iterable[str], dataset: Dataset, sandbox: Sandbox) -> Row:
    """Aggregate over every row, in which an empty field may be '' or NULL. Raises `Malformed`."""
    # DuckDB forgives surplus fields that are NULL, yet `1,Smith, Ann,` is a row whose values have shifted.
    strictly = "nullstr = chr(0)"
    try:
        source = scan(files, dataset, sandbox, strictly)
        (row,) = sandbox.fetch(f"SELECT {', '.join(aggregates)} FROM {source}")
        if duckdb.__version__.startswith("1."):  # forgives empty ones too, so they need a column to land in
            wider = replace(files[0].layout, names=(*files[0].layout.names, "_troth_surplus"))
            padded = (strictly, "null_padding = true, parallel = false")
            source = _call([replace(file, layout=wider) for file in files], dataset, sandbox, *padded)
            if sandbox.fetch(f"SELECT 1 FROM {source} WHERE _troth_surplus IS NOT NULL LIMIT 1"):
                raise Malformed("Expected Number of Columns")
    except QueryError as error:
        # Where a value runs on through two of its buffers, DuckDB asks to be run on one thread.
        if not isinstance(error, BadValue) and "Parallel CSV Reader" not in error.message:
            raise
        raise Malformed(str(error.__cause__)) from None
    return row


def repaired(file: CsvFile, dataset: Dataset, sandbox: Sandbox) -> CsvFile:
    """The file in a form that parses to its end, with no row inside a value. Raises if there is none."""
    original, fault = file, _fault(file, dataset, sandbox)
    if fault and _is_untidy(file):
        file = _tidied(file, dataset, sandbox)
        fault = _fault(file, dataset, sandbox)
    if fault and not file.text.whole:  # the fault may be a long value, which DuckDB reports in many ways
        file = CsvFile(file.text, replace(file.layout, long_rows=True))
        fault = _fault(file, dataset, sandbox)
    if fault and (escaped := _with_backslashes(file, sandbox)) and not _fault(escaped, dataset, sandbox):
        file, fault = escaped, None
    swallowed = None if fault else swallowed_lines(file.text, file.layout, dataset)
    if not fault and not swallowed:
        return file
    if (plain := _without_quoting(original, dataset, sandbox)) and not _fault(plain, dataset, sandbox):
        return plain
    raise _swallowing(file, *swallowed) if swallowed else _unreadable(file, fault or "")


def least_broken(file: CsvFile, dataset: Dataset, sandbox: Sandbox) -> CsvFile:
    """A file that cannot be `repaired`, in the form in which most of its lines parse."""
    file = _tidied(file, dataset, sandbox) if _is_untidy(file) else file
    forms = list(
        filter(None, [file, _with_backslashes(file, sandbox), _without_quoting(file, dataset, sandbox)])
    )

    def broken(form: CsvFile) -> int:
        found = Grammar(form.layout).records(form.text.lines())
        return sum(record.fields != len(form.layout.names) for record in found)

    file = min(forms, key=broken) if len(forms) > 1 else file
    if swallowed := swallowed_lines(file.text, file.layout, dataset):
        raise _swallowing(file, *swallowed)
    return file


def _without_quoting(file: CsvFile, dataset: Dataset, sandbox: Sandbox) -> CsvFile | None:
    if not may_be_unquoted(file.text, file.layout, dataset):
        return None
    plain = _laid_out(file.text, dataset, quoted=False)
    plain = _tidied(plain, dataset, sandbox) if _is_untidy(plain) else plain
    return CsvFile(plain.text, replace(plain.layout, notes=(*plain.layout.notes, _UNQUOTED)))


def parses(file: CsvFile, dataset: Dataset, sandbox: Sandbox) -> bool:
    return not _fault(file, dataset, sandbox)


def _fault(file: CsvFile, dataset: Dataset, sandbox: Sandbox) -> str | None:
    try:
        parse([file], ["count(*)"], dataset, sandbox)
    except Malformed as fault:
        return str(fault)
    return None


def _with_backslashes(file: CsvFile, sandbox: Sandbox) -> CsvFile | None:
    """The file read with \\" for a quote within a value, as Spark and MySQL write it, if it has one."""
    if not file.layout.quoted or not any('\\"' in block for block in file.text.blocks()):
        return None
    text, layout = file.text, replace(file.layout, escape="\\", notes=(*file.layout.notes, _BACKSLASHES))
    if any("\\" in re.sub(r'\\[\\"]', "", line) for line in text.lines()):
        text = text.rewritten(Grammar(layout).with_backslashes_doubled(text.lines()), sandbox)
    return CsvFile(text, layout)


def _is_untidy(file: CsvFile) -> bool:
    return is_untidy(file.text.blocks(), file.layout.separator)


def _tidied(file: CsvFile, dataset: Dataset, sandbox: Sandbox) -> CsvFile:
    separator, quoted = file.layout.separator, file.layout.quoted
    text = file.text.rewritten(tidy(file.text.blocks(), separator, quoted), sandbox, _TIDIED)
    return _laid_out(text, dataset, quoted)


def _too_long(text: TextFile) -> TrothError:
    message = f"{shown(text.origin)} has a row of more than {LONGEST_ROW // 10**6} MB, which cannot be read."
    return TrothError(message, "Look for a quote that is never closed, or save the table as Parquet.")


def _swallowing(file: CsvFile, first: int, last: int) -> TrothError:
    return TrothError(
        f"{shown(file.text.origin)} has a quote that makes one row of lines {first} to {last}, "
        "though each looks like a row of its own.",
        "Correct the quote, or give the server the custom property `quoted`: "
        "false if this file quotes no value, true if those lines are one row.",
    )


def _unreadable(file: CsvFile, fault: str) -> TrothError:
    if "Maximum line size" in fault and file.layout.long_rows:
        return _too_long(file.text)
    name, width = shown(file.text.origin), len(file.layout.names)
    reported = re.search(r"CSV Error on Line: (\d+)", fault)
    number = int(reported[1]) if reported else None
    place, fields = f", row {number}," if number else "", None
    rows = islice(
        records(file.text.lines(), file.layout.separator, file.layout.quoted),
        min(number or _ROWS_TO_WALK, _ROWS_TO_WALK),
    )
    for index, row in enumerate(rows, 1):
        ragged = index > file.layout.skip + 1 and len(row.cells) not in (0, width)
        if index == number or (ragged and not number):
            place, fields = f", line {row.first_line},", len(row.cells)
            break
    is_ragged = "Expected Number of Columns" in fault and fields != width
    what = ragged_record(fields, width) if is_ragged else MISQUOTED_RECORD
    return Unreadable(f"{name}{place} {what.message}.", what.hint)


def ragged_record(fields: int | None, width: int) -> Unreadable:
    found = plural(fields, "field") if fields else "another number of fields"
    mend = (
        "Give each row all fields"
        if fields and fields < width
        else "Quote each value that holds the separator"
    )
    hint = f"{mend}. If the separator was misjudged, set the server's `delimiter`."
    return Unreadable(f"has {found}, where the header has {width}", hint)
