"""The SELECT for each of the two files, in the form that its format can hold."""

from collections.abc import Iterable, Mapping

from troth.checks.rejection import FILE, REASONS, ROW, SPELLING, UNPARSED, unparsed_reason
from troth.checks.times import strptime_format
from troth.contract.model import Field, Logical
from troth.engines.files.columns import declared_among
from troth.engines.files.csv.spelling import promises_spelling
from troth.engines.files.discovery import Format
from troth.splitting.columns import Conversion
from troth.splitting.part import Part
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import FAULT, FILE_INDEX, ROW_NUMBER
from troth.sql.types import Kind
from troth.sql.values import Value

_RESPELT = (Logical.INTEGER, Logical.BOOLEAN, Logical.DATE)
"""The types whose values CSV gets in one spelling. A number keeps its zeros, and a time its offset."""


def valid_query(part: Part, typed: Mapping[str, str], format: Format) -> str:
    declared = declared_among(part.names, part.table)
    values = (
        typed.get(name) or _as_read(name, part, format, declared[name].field if name in declared else None)
        for name in part.names
    )
    columns = _select_list(dict(zip(part.names, values, strict=True)))
    return f"SELECT {columns} FROM {part.valid_rows}{part.order_by}"


def stays(conversion: Conversion, format: Format) -> bool:
    """Whether a column is written as it was read. CSV has no types, and a spelling may be promised."""
    value, column = conversion.value, conversion.column
    if format is Format.PARQUET:
        return False
    if value.type.kind is Kind.JSON:
        return True
    assert value.meant
    is_spelt = bool(column and promises_spelling(column, value.meant))
    if format is Format.JSON:
        return value.meant.is_temporal and (is_spelt or bool(conversion.lost))
    return is_spelt or bool(conversion.lost) or value.meant not in _RESPELT


def _as_read(name: str, part: Part, format: Format, declared: Field | None = None) -> str:
    """A column's values, as a file of this format holds them."""
    value = Value.stored(DUCKDB, DUCKDB.name(name), part.rows.columns[name], Field(name))
    is_json = declared and DUCKDB.type(declared.physical or "").kind is Kind.JSON
    if is_json and value.type.kind is Kind.TEXT and format is not Format.CSV:
        return f"CAST({value.sql} AS JSON)"
    if format is Format.PARQUET:
        return value.sql
    if value.type.kind in (Kind.DATE, Kind.TIMESTAMP) and declared and declared.format:
        return f"strftime({value.sql}, {DUCKDB.text(strptime_format(declared.format))})"
    if format is Format.CSV and value.type.kind in (Kind.ARRAY, Kind.MAP, Kind.STRUCT):
        return f"to_json({value.sql})"
    return value.text if format is Format.CSV and value.type.kind is Kind.JSON else value.sql


def rejected_query(part: Part, format: Format) -> str:
    numbering, unparsed = part.rows.numbering, part.rows.unparsed
    assert numbering
    came = {name: numbering.came.get(name) or _as_read(name, part, format) for name in part.names}
    if unparsed:  # a workbook's cells are text there, whatever the others are
        came |= {name: f"CAST({came[name]} AS TEXT)" for name in unparsed.columns if name in came}
    resent = {
        name: _as_read(name, part, Format.CSV) for name in (UNPARSED, SPELLING) if name in part.rows.columns
    }
    place, order = f"{FILE_INDEX}, {ROW_NUMBER}", part.order_by
    cells = _select_list(came | resent | {REASONS: part.reasons})
    rows = f"SELECT {cells}, {place} FROM {part.rejected_rows}"
    if unparsed:
        why = f"{DUCKDB.text(unparsed_reason(part.table))} || {FAULT} AS {REASONS}"
        rows += f" UNION ALL BY NAME SELECT *, {why} FROM {unparsed.sql}"
        order = f" ORDER BY {place}"
    own = {REASONS: REASONS, FILE: _by_file(numbering.files)}
    if format is Format.CSV:
        own = {name: _no_formula(sql) for name, sql in own.items()}
    own[ROW] = ROW_NUMBER
    if UNPARSED in resent or (unparsed and UNPARSED in unparsed.columns):
        own[UNPARSED] = UNPARSED
    if format is Format.CSV and SPELLING in resent:
        own[SPELLING] = SPELLING
    elif format is Format.CSV and numbering.spellings:
        own[SPELLING] = _by_file(numbering.spellings.get(file, "{}") for file in numbering.files)
    columns = {name: DUCKDB.name(name) for name in part.names} | own
    return f"SELECT {_select_list(columns)} FROM ({rows}){order}"


def _by_file(texts: Iterable[str]) -> str:
    """SQL for the text that goes with a row's file."""
    return f"CAST([{', '.join(map(DUCKDB.text, texts))}] AS TEXT[])[{FILE_INDEX} + 1]"


def _no_formula(text: str) -> str:
    """An apostrophe makes a spreadsheet take a cell for text."""
    return rf"regexp_replace({text}, '^\s*[=+@-]', '''\0')"


def _select_list(values: Mapping[str, str]) -> str:
    return ", ".join(f"{sql} AS {DUCKDB.name(name)}" for name, sql in values.items())
