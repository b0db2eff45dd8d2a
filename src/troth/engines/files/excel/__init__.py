"""Excel workbooks as one relation. Start with `read_excel`.

`workbook` reads the cells of a sheet, `grid` finds the table among them, and its rows go on as CSV.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time

from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import from_excel

from troth.base.errors import TrothError, Unreadable
from troth.contract.model import Column, Logical
from troth.engines.files.columns import declared_among, listed, meant_type
from troth.engines.files.csv import read_parsed
from troth.engines.files.csv.layout import Layout
from troth.engines.files.csv.parsing import CsvFile
from troth.engines.files.datafile import shown
from troth.engines.files.discovery import Dataset
from troth.engines.files.excel.grid import Grid, choose_sheet, read_grid
from troth.engines.files.excel.workbook import (
    MOST_BYTES,
    Cells,
    Error,
    Uncalculated,
    Value,
    opened,
    plain_text,
)
from troth.engines.files.sandbox import Sandbox
from troth.engines.files.text import written
from troth.engines.files.unparsed import SetAside
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Absent, Relation

_DAYS = (10_000, 100_000)
"""The day numbers of 1927 to 2173. A smaller number may be a year, and a larger one 20240131."""
_DATED = (Logical.DATE, Logical.TIMESTAMP, Logical.MOMENT)


def _without_point(number: str) -> str:
    """A number as 1234e-3 for 1.234, so that it is no evidence of a spelling, and safe from a respelling."""
    digits, _, exponent = number.partition("e")
    whole, point, fraction = digits.partition(".")
    return f"{whole}{fraction}e{int(exponent or 0) - len(fraction)}" if point else number


def _with_point(sql: str) -> str:
    return rf"if(regexp_full_match({sql}, '-?\d+e-\d+'), CAST(TRY_CAST({sql} AS DOUBLE) AS TEXT), {sql})"


@dataclass
class _ColumnWriter:
    """The writer of one column's cells as CSV text. It remembers the kinds of value that it met."""

    column: Column | None
    epoch: datetime
    has_text: bool
    kinds: set[type] = field(default_factory=set)
    day_numbers: bool = False

    def __post_init__(self) -> None:
        self.meant = meant_type(self.column) if self.column else None
        self._formatted = bool(self.column and self.column.field.format)

    def text(self, value: Value) -> str:
        if isinstance(value, int | float) and self._is_day_number(value):
            value, self.day_numbers = from_excel(value, self.epoch), True
        self.kinds.add(date if isinstance(value, datetime) and value.time() == time() else type(value))
        if isinstance(value, datetime) and self.meant is Logical.TIMESTAMP:
            return str(value)
        if isinstance(value, float) and self.hides_points:
            return _without_point(plain_text(value))
        return plain_text(value)

    @property
    def hides_points(self) -> bool:
        return self.has_text and self.meant in (Logical.INTEGER, Logical.NUMBER)

    @property
    def is_exact(self) -> bool:
        """Respelling would take the number 1.234 for a thousand, beside the text 1.234,5."""
        return float in self.kinds and not self.has_text

    @property
    def stored_type(self) -> str | None:
        """A `format` says how text is written, so real dates must not be held to it as text."""
        if not self._formatted or self.meant not in (*_DATED, Logical.TIME):
            return None
        if self.kinds <= {time} and self.meant is Logical.TIME:
            return "TIME"
        if self.kinds <= {date, datetime} and self.meant is not Logical.TIME:
            return "TIMESTAMP" if datetime in self.kinds or self.meant is Logical.TIMESTAMP else "DATE"
        return None

    def _is_day_number(self, value: float) -> bool:
        if self._formatted or isinstance(value, bool):
            return False
        if self.meant is Logical.TIME:
            return 0 <= value < 1
        return self.meant in _DATED and _DAYS[0] <= value < _DAYS[1]


def read_excel(dataset: Dataset, sandbox: Sandbox) -> Relation | Absent:
    """The rows, which are always numbered: they are copied in any case."""
    parts: list[CsvFile] = []
    writers: list[tuple[str, _ColumnWriter]] = []
    with SetAside(dataset, sandbox) as aside:
        for index, file in enumerate(dataset.files):
            with opened(file) as workbook:
                if isinstance(chosen := choose_sheet(workbook, dataset), Absent):
                    return chosen
                hint = "Name each sheet after its table, or put {model} in the path."
                sandbox.claim((file, chosen.title), dataset.table, hint)
                cells, place = Cells(chosen, workbook), f"{shown(file)}, sheet `{chosen.title}`,"
                grid = read_grid(cells, place, dataset.table, sandbox.new_folder() / "rows")
            declared, epoch = declared_among(list(grid.names.values()), dataset.table), workbook.book.epoch
            own = {
                name: _ColumnWriter(declared.get(name), epoch, n in grid.texts)
                for n, name in grid.names.items()
            }
            text = written(file, _lines(grid, index, own, cells.calculated, aside), sandbox)
            notes = [f"Read the sheet `{chosen.title}`."] if len(workbook.book.worksheets) > 1 else []
            parts.append(CsvFile(text, _layout(own, [*notes, *grid.notes])))
            writers += own.items()
    return aside.beside(_as_written(read_parsed(parts, dataset, sandbox), writers))


def _lines(
    grid: Grid, index: int, writers: Mapping[str, _ColumnWriter], calculated: bool, aside: SetAside
) -> Iterator[str]:
    """The table as CSV. As there, an empty row is a NULL in a lone column, and otherwise no row."""
    yield ",".join(["c"] * (len(writers) + 2)) + "\n"
    last, size = grid.header, 0
    for number, row in grid.rows():
        yield from (f"{index},{empty},\n" for empty in range(last + 1, number) if len(writers) == 1)
        last, cells = number, {name: row.get(column) for column, name in grid.names.items()}
        if error := _first_error(grid, number, row, writers, calculated):
            came = {name: None if value is None else plain_text(value) for name, value in cells.items()}
            aside.add((index, number), *error, came)
            continue
        fields = (
            "" if value is None else '"' + writers[name].text(value).replace('"', '""') + '"'
            for name, value in cells.items()
        )
        line = f"{index},{number},{','.join(fields)}\n"
        if (size := size + len(line)) > MOST_BYTES:  # a small file can repeat a long text in every cell
            raise TrothError(f"{grid.place} holds more text than the limit of {MOST_BYTES // 10**9} GB.")
        yield line


def _first_error(
    grid: Grid, number: int, row: Mapping[int, Value], writers: Mapping[str, _ColumnWriter], calculated: bool
) -> tuple[str, Unreadable] | None:
    """A row's first declared cell that holds an error, and the words for it."""
    for column, name in grid.names.items():
        if isinstance(value := row.get(column), Error | Uncalculated):
            where = f"{grid.place} cell {get_column_letter(column)}{number},"
            if isinstance(value, Error) and writers[name].column:
                return where, Unreadable(
                    f"holds an error ({value.code})", "Correct its formula, or clear it."
                )
            if isinstance(value, Uncalculated) and not (value.zero and calculated):
                hint = "Open the workbook in a spreadsheet program and save it, or write values."
                raise TrothError(f"{where} holds a formula that was never calculated.", hint)
    return None


def _layout(writers: Mapping[str, _ColumnWriter], notes: Sequence[str]) -> Layout:
    if dated := [name for name, writer in writers.items() if writer.day_numbers]:
        notes = [*notes, f"Read the numbers in {listed(dated)} as Excel's dates and times."]
    exact = frozenset(name for name, writer in writers.items() if writer.is_exact)
    return Layout(",", 0, tuple(writers), (), tuple(notes), spaced=False, numbered=True, exact=exact)


def _as_written(relation: Relation, writers: Sequence[tuple[str, _ColumnWriter]]) -> Relation:
    """The relation, with what the writers know of its columns."""
    numbering = relation.numbering
    assert numbering
    types: dict[str, set[str | None]] = {}
    came = dict(numbering.came)
    for name, writer in writers:
        types.setdefault(name, set()).add(writer.stored_type)
    hidden = {name: DUCKDB.name(name) for name, writer in writers if writer.hides_points}
    came |= {name: _with_point(came[name]) for name in hidden if name in came}
    if hidden:  # now that they have been respelt
        relation = _rewritten(relation, {name: _with_point(sql) for name, sql in hidden.items()})
    agreed = {name: type for name, (type, *others) in types.items() if type and not others}
    return _typed(replace(relation, numbering=replace(numbering, unit="row", came=came)), agreed)


def _typed(relation: Relation, types: Mapping[str, str]) -> Relation:
    if not types:
        return relation
    relation = _rewritten(relation, {name: f"{DUCKDB.name(name)}::{type}" for name, type in types.items()})
    columns = {**relation.columns, **{name: DUCKDB.type(type) for name, type in types.items()}}
    return replace(relation, columns=columns)


def _rewritten(relation: Relation, values: Mapping[str, str]) -> Relation:
    """The relation with other SQL for some columns. `* REPLACE` would take the square of their number."""
    kept = {name: DUCKDB.name(name) for name in relation.columns}
    selected = kept | {name: f"{sql} AS {kept[name]}" for name, sql in values.items()}
    rest = f"* EXCLUDE ({', '.join(kept.values())})"  # the rows' numbers
    return replace(relation, sql=f"(SELECT {', '.join(selected.values())}, {rest} FROM {relation.sql})")
