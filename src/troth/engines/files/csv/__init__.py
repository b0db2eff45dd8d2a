"""CSV files as one relation of text columns. Start with `read_csv`.

`layout` finds each file's separator and header, `parsing` proves that its rows parse, and `spelling` rewrites
`numbers` and `dates` such as `1.234,5` in the form that checks read. `quotes` tells where each record ends,
and by that `numbering` gives the rows their lines. `resent` is for rejected rows that come back.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress

from troth.base.errors import TrothError, Unreadable
from troth.base.text import plural
from troth.engines.files.columns import declared_columns, listed
from troth.engines.files.csv.layout import Layout
from troth.engines.files.csv.numbering import numbered
from troth.engines.files.csv.parsing import (
    CsvFile,
    Malformed,
    least_broken,
    open_csv,
    parse,
    parses,
    repaired,
    scan,
)
from troth.engines.files.csv.quotes import may_swallow
from troth.engines.files.csv.resent import as_cell
from troth.engines.files.csv.respelling import Respelling
from troth.engines.files.csv.spelling import Respeller
from troth.engines.files.datafile import shown
from troth.engines.files.digits import has_long_numbers, numeric_columns, with_lost_digits
from troth.engines.files.discovery import Dataset
from troth.engines.files.sandbox import Sandbox, path_column
from troth.engines.files.unparsed import SetAside
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import FILE_INDEX, ROW_NUMBER, Numbering, Relation
from troth.sql.types import CSV_TEXT

_TOTALS = ("Total", "TOTAL", "Totals", "Total:", "Grand Total", "Sum")


class _LineBreaks(Exception):
    """Raised if some value has several lines, which may be rows."""


def read_csv(dataset: Dataset, sandbox: Sandbox) -> Relation:
    files = [open_csv(file, dataset, sandbox) for file in dataset.files]
    if not dataset.is_numbered:
        with suppress(Malformed, _LineBreaks):
            return _read_all(files, dataset, sandbox, vetted=False)
    faults = []
    for index, file in enumerate(files):
        try:
            files[index] = repaired(file, dataset, sandbox)
        except Unreadable as fault:
            if dataset.strictness == "strict":
                raise
            faults.append(fault)
            files[index] = least_broken(file, dataset, sandbox)
    if not (faults or dataset.is_numbered):
        return read_parsed(files, dataset, sandbox)
    with SetAside(dataset, sandbox) as aside:
        files = [numbered(file, index, aside, sandbox) for index, file in enumerate(files)]
    if faults and not (aside.count and all(parses(file, dataset, sandbox) for file in files)):
        raise faults[0]
    return aside.beside(read_parsed(files, dataset, sandbox))


def read_parsed(files: Sequence[CsvFile], dataset: Dataset, sandbox: Sandbox) -> Relation:
    """The relation of files that are known to parse."""
    try:
        return _read_all(files, dataset, sandbox, vetted=True)
    except Malformed:
        raise TrothError(f"{shown(dataset.files[0])} changed while it was read.", "Run again.") from None


def _read_all(files: Sequence[CsvFile], dataset: Dataset, sandbox: Sandbox, vetted: bool) -> Relation:
    parts, long = zip(*(_read(group, dataset, sandbox, vetted) for group in _alike(files)), strict=True)
    relation, table = _union(parts, dataset), dataset.table
    if not declared_columns(table):
        # Nothing shows that the first line is a header, so a report must not spell it out.
        sandbox.unquotable.update(relation.columns)
        rows = sandbox.create_view(f"{table.physical_name} (as text)", f"SELECT * FROM {relation.sql}")
        relation = replace(relation, sql=rows)
    return with_lost_digits(relation, table, DUCKDB, sandbox.fetch, set().union(*long))


def _alike(files: Sequence[CsvFile]) -> list[list[CsvFile]]:
    groups: dict[object, list[CsvFile]] = {}
    for file in files:
        alone = file.text.path if _trailing_nulls(file) else None
        groups.setdefault((file.layout, file.text.codec, alone), []).append(file)
    return list(groups.values())


def _trailing_nulls(file: CsvFile) -> int:
    """Where there is one column, DuckDB reads each blank line as a NULL, even after the last row."""
    endings = file.text.tail.replace("\r\n", "\n").replace("\r", "\n")
    return max(len(endings) - len(endings.rstrip("\n")) - 1, 0) if len(file.layout.names) == 1 else 0


def _read(
    files: Sequence[CsvFile], dataset: Dataset, sandbox: Sandbox, vetted: bool
) -> tuple[Relation, set[str]]:
    """Files of one layout, and their columns of long numbers.

    A single pass proves that they parse, and finds what needs a closer look.
    """
    layout, source = files[0].layout, scan(files, dataset, sandbox)
    respeller = Respeller(layout, dataset)
    probes = respeller.probes() | {name: f"bool_or({DUCKDB.name(name)} <> '')" for name in layout.unnamed}
    in_doubt = not vetted and any(may_swallow(file.text, dataset) for file in files)
    breaks = _line_breaks(layout.names) if in_doubt else "false"
    numeric = numeric_columns(layout.names, dataset.table)
    lengths = f"[{', '.join(has_long_numbers(DUCKDB.name(name)) for name in numeric)}]"
    aggregates = [_count_blank(layout.names), _odd_rows(layout.names), breaks, lengths, *probes.values()]
    blank_rows, odd_rows, has_breaks, are_long, *answers = parse(files, aggregates, dataset, sandbox)
    if has_breaks:
        raise _LineBreaks
    flagged = {name for name, answer in zip(probes, answers, strict=True) if answer}
    changes = respeller.respell(flagged, source, sandbox)
    unused = set(layout.unnamed) - flagged

    selected = _select_list(layout, unused, changes, dataset)
    clause = _without_blanks(files[0], blank_rows, source, sandbox)
    notes = [note for file in files for note in (*file.text.notes, *layout.notes)]
    if blank_rows:
        notes.append(f"Skipped {plural(blank_rows, 'blank row')}, of separators alone.")
    if odd_rows:
        notes.append("A row looks like a total or a repeated header. It counts like any other.")
    relation = Relation(
        sql=f"(SELECT {selected} FROM {source}{clause})" if clause or selected != "*" else source,
        columns={name: CSV_TEXT for name in layout.names if name not in unused},
        kind="file",
        notes=(*notes, *_notes(changes)),
    )
    if layout.numbered:
        names = [shown(file) for file in dataset.files]
        came = {c.column: f"COALESCE({_came(c.column)}, {DUCKDB.name(c.column)})" for c in changes}
        spelt = as_cell((change.column, change.form) for change in changes)
        spellings = {shown(file.text.origin): spelt for file in files if changes}
        relation = replace(relation, numbering=Numbering(names, "line", came, layout.separator, spellings))
    return relation, set(compress(numeric, are_long))


def _count_blank(names: Sequence[str]) -> str:
    """A spreadsheet saves an empty row as separators alone. In a lone column, an empty row is a NULL."""
    blank = " AND ".join(f"COALESCE({DUCKDB.name(name)}, '') = ''" for name in names)
    return f"count_if({blank})" if len(names) > 1 else "count_if(false)"


def _odd_rows(names: Sequence[str]) -> str:
    first, words = DUCKDB.name(names[0]), (*_TOTALS, names[0], f"\ufeff{names[0]}")
    return f"bool_or({first} IN ({', '.join(map(DUCKDB.text, words))}))"


def _line_breaks(names: Sequence[str]) -> str:
    """Whether a name or a value holds a line break."""
    if any("\n" in name or "\r" in name for name in names):
        return "true"
    tests = (f"contains({DUCKDB.name(name)}, chr({code}))" for name in names for code in (10, 13))
    return f"bool_or({' OR '.join(tests)})"


def _without_blanks(file: CsvFile, blank_rows: int, source: str, sandbox: Sandbox) -> str:
    """The clause, if one is needed, that leaves out what DuckDB takes for rows of NULLs."""
    if blank_rows:
        return f" WHERE COALESCE({', '.join(map(DUCKDB.name, file.layout.names))}) IS NOT NULL"
    if trailing := _trailing_nulls(file):
        ((rows,),) = sandbox.fetch(f"SELECT count(*) FROM {source}")
        return f" LIMIT {rows - trailing}"
    return ""


def _select_list(
    layout: Layout, unused: Collection[str], changes: Sequence[Respelling], dataset: Dataset
) -> str:
    """It names each column, since DuckDB takes the square of their number to bind `* REPLACE`."""
    if not (unused or changes or layout.numbered):
        return "*"
    selected = {name: DUCKDB.name(name) for name in layout.names if name not in unused}
    selected |= {change.column: f"{change.sql} AS {DUCKDB.name(change.column)}" for change in changes}
    columns = [*selected.values(), *path_column(dataset)]
    if not layout.numbered:
        return ", ".join(columns)
    numbers = (f"CAST({name} AS BIGINT) AS {name}" for name in (FILE_INDEX, ROW_NUMBER))
    came = (f"{DUCKDB.name(change.column)} AS {_came(change.column)}" for change in changes)
    return ", ".join([*numbers, *columns, *came])


def _came(column: str) -> str:
    return DUCKDB.name(f"_troth_came {column}")


def _notes(changes: Sequence[Respelling]) -> list[str]:
    columns: dict[str, list[str]] = {}
    for change in changes:
        columns.setdefault(change.assumption, []).append(change.column)
    return [f"Read {listed(names)} {assumption}." for assumption, names in columns.items()]


def lacking(names: Sequence[str], dataset: Dataset) -> str:
    columns = listed(names) if declared_columns(dataset.table) else "columns that others have"
    return f"Some files lack {columns}, read as NULL there."


def _union(parts: Sequence[Relation], dataset: Dataset) -> Relation:
    """Join by column name, which for DuckDB has no letter case."""
    names = {name.lower(): name for part in reversed(parts) for name in part.columns}
    ordered = dict.fromkeys(names[name.lower()] for part in parts for name in part.columns)
    notes = [note for part in parts for note in part.notes]
    if partial := [name for name in ordered if not all(part.find(name) for part in parts)]:
        notes.append(lacking(partial, dataset))
    numberings = [part.numbering for part in parts if part.numbering]
    union = " UNION ALL BY NAME ".join(f"SELECT * FROM {part.sql}" for part in parts)
    return replace(
        parts[0],
        sql=f"({union})" if len(parts) > 1 else parts[0].sql,
        columns=dict.fromkeys(ordered, CSV_TEXT),
        notes=tuple(dict.fromkeys(notes)),
        numbering=_joined(numberings) if numberings else None,
    )


def _joined(numberings: Sequence[Numbering]) -> Numbering:
    return replace(
        numberings[0],
        came={name: sql for each in numberings for name, sql in each.came.items()},
        separator=";" if all(each.separator == ";" for each in numberings) else ",",
        spellings={file: text for each in numberings for file, text in each.spellings.items()},
    )
