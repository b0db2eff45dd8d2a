"""The SELECT for each of the two files, in the form that its format can hold."""

from collections.abc import Mapping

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
    more = {UNPARSED: _as_read(UNPARSED, part, Format.CSV)} if UNPARSED in part.rows.columns else {}
    if numbering.spelling and format is Format.CSV:
        more[SPELLING] = numbering.spelling
    place, order = f"{FILE_INDEX}, {ROW_NUMBER}", part.order_by
    rows = (
        f"SELECT {_select_list(came | more)}, {part.reasons} AS {REASONS}, {place} FROM {part.rejected_rows}"
    )
    if unparsed:
        why = f"{DUCKDB.text(unparsed_reason(part.table))} || {FAULT} AS {REASONS}"
        rows += f" UNION ALL BY NAME SELECT *, {why} FROM {unparsed.sql}"
        order = f" ORDER BY {place}"
    has_lines = UNPARSED in more or (unparsed and UNPARSED in unparsed.columns)
    last = [*([UNPARSED] if has_lines else []), *(name for name in more if name != UNPARSED)]
    files = ", ".join(map(DUCKDB.text, numbering.files))
    own = {REASONS: REASONS, FILE: f"CAST([{files}] AS TEXT[])[{FILE_INDEX} + 1]"}
    if format is Format.CSV:
        own = {name: _no_formula(sql) for name, sql in own.items()}
    columns = {name: DUCKDB.name(name) for name in part.names} | own | {ROW: ROW_NUMBER}
    return f"SELECT {', '.join([_select_list(columns), *last])} FROM ({rows}){order}"


def _no_formula(text: str) -> str:
    """An apostrophe makes a spreadsheet take a cell for text."""
    return rf"regexp_replace({text}, '^\s*[=+@-]', '''\0')"


def _select_list(values: Mapping[str, str]) -> str:
    return ", ".join(f"{sql} AS {DUCKDB.name(name)}" for name, sql in values.items())
