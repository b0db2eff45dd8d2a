"""CSV files as one relation of text columns."""

from collections.abc import Sequence
from dataclasses import replace

from troth.contract.model import Column, Logical
from troth.contract.nodes import Map
from troth.engines.files import dates, numbers
from troth.engines.files.csv_sheet import Malformed, Sheet, mended, open_sheet, parse, scan
from troth.engines.files.discovery import Dataset, shown
from troth.engines.files.names import declared_among, listed
from troth.engines.files.spelling import Respelling, meant_type
from troth.engines.files.text import read_text
from troth.engines.files.workspace import Workspace
from troth.errors import TrothError
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Relation
from troth.sql.types import LOOSE_TEXT

_NUMERIC = (Logical.INTEGER, Logical.NUMBER)
_TEMPORAL = (Logical.DATE, Logical.TIMESTAMP, Logical.TIME, Logical.MOMENT)


def read_csv(dataset: Dataset, workspace: Workspace) -> Relation:
    encoding = dataset.server.get("encoding")
    texts = (read_text(file, encoding, workspace, latin_1=True) for file in dataset.files)
    sheets = [open_sheet(text, dataset, workspace) for text in texts]
    try:
        return _union([_read(group, dataset, workspace) for group in _alike(sheets)])
    except Malformed:
        sheets = [mended(sheet, dataset, workspace) for sheet in sheets]
    try:
        return _union([_read(group, dataset, workspace) for group in _alike(sheets)])
    except Malformed:
        raise TrothError(f"{shown(dataset.files[0])} changed while it was read.", "Run again.") from None


def _alike(sheets: Sequence[Sheet]) -> list[list[Sheet]]:
    groups: dict[object, list[Sheet]] = {}
    for sheet in sheets:
        alone = sheet.text.path if _trailing_nulls(sheet) else None
        groups.setdefault((sheet.layout, sheet.text.codec, alone), []).append(sheet)
    return list(groups.values())


def _trailing_nulls(sheet: Sheet) -> int:
    """Where there is one column, DuckDB reads each blank line as a NULL, even after the last row."""
    endings = sheet.text.tail.replace("\r\n", "\n").replace("\r", "\n")
    return max(len(endings) - len(endings.rstrip("\n")) - 1, 0) if len(sheet.layout.names) == 1 else 0


def _read(sheets: Sequence[Sheet], dataset: Dataset, workspace: Workspace) -> Relation:
    """Files of one layout. A single pass proves that they parse, and finds what needs a closer look."""
    layout, source = sheets[0].layout, scan(sheets, dataset, workspace)
    typed = _typed_columns(layout.names, dataset)
    probes = {name: f"bool_or({DUCKDB.name(name)} <> '')" for name in layout.unnamed}
    for name, logical in typed.items():
        probes[name] = (
            numbers.probe(name, layout.separator, dataset)
            if logical in _NUMERIC
            else dates.probe(name, logical)
        )
    blank = _blank_row(layout.names) if len(layout.names) > 1 else "false"
    blank_rows, *answers = parse(sheets, [f"count_if({blank})", *probes.values()], dataset, workspace)
    flagged = [name for name, answer in zip(probes, answers, strict=True) if answer]

    respelt = [
        dates.respell(name, typed[name], source, workspace)
        for name in flagged
        if typed.get(name) in _TEMPORAL
    ]
    numeric = [name for name, logical in typed.items() if logical in _NUMERIC]
    if set(numeric).intersection(flagged):
        respelt += numbers.respell(numeric, layout.separator, source, dataset, workspace)
    changes = [change for change in respelt if change]
    unused = [name for name in layout.unnamed if name not in flagged]

    clause, notes = "", [note for sheet in sheets for note in (*sheet.text.notes, *layout.notes)]
    if blank_rows:
        clause = f" WHERE COALESCE({', '.join(map(DUCKDB.name, layout.names))}) IS NOT NULL"
        notes.append(f"Skipped {blank_rows} blank row{'s' * (blank_rows > 1)}, of separators alone.")
    elif trailing := _trailing_nulls(sheets[0]):
        ((rows,),) = workspace.fetch(f"SELECT count(*) FROM {source}")
        clause = f" LIMIT {rows - trailing}"
    selected = _select_list(unused, changes)
    return Relation(
        sql=f"(SELECT {selected} FROM {source}{clause})" if clause or selected != "*" else source,
        columns={name: LOOSE_TEXT for name in layout.names if name not in unused},
        kind="file",
        notes=(*notes, *_notes(changes)),
    )


def _blank_row(names: Sequence[str]) -> str:
    return " AND ".join(f"{DUCKDB.name(name)} = ''" for name in names)


def _typed_columns(names: Sequence[str], dataset: Dataset) -> dict[str, Logical]:
    """The columns of numbers, dates and times whose spelling the contract leaves open."""
    return {
        name: logical
        for name, column in declared_among(names, dataset.table).items()
        if (logical := meant_type(column))
        and logical in (*_NUMERIC, *_TEMPORAL)
        and not _promises_spelling(column, logical)
    }


def _promises_spelling(column: Column, logical: Logical) -> bool:
    """Such a promise has to meet the file's own text, or the respelling would keep it."""
    options = column.node.map("logicalTypeOptions")
    rules = [rule for rule in column.node.items("quality") if isinstance(rule, Map)]
    if any("pattern" in node for node in (options, *(rule.map("arguments") for rule in rules))):
        return True
    return logical in _TEMPORAL and options.get("format") is not None


def _select_list(unused: Sequence[str], changes: Sequence[Respelling]) -> str:
    excluded = ", ".join(map(DUCKDB.name, unused))
    replaced = ", ".join(f"{change.sql} AS {DUCKDB.name(change.column)}" for change in changes)
    return "*" + (f" EXCLUDE ({excluded})" if unused else "") + (f" REPLACE ({replaced})" if changes else "")


def _notes(changes: Sequence[Respelling]) -> list[str]:
    columns: dict[str, list[str]] = {}
    for change in changes:
        columns.setdefault(change.assumption, []).append(change.column)
    return [f"Read {listed(names)} {assumption}." for assumption, names in columns.items()]


def _union(parts: Sequence[Relation]) -> Relation:
    """Join by column name, which for DuckDB has no letter case."""
    names = {name.lower(): name for part in reversed(parts) for name in part.columns}
    ordered = dict.fromkeys(names[name.lower()] for part in parts for name in part.columns)
    notes = [note for part in parts for note in part.notes]
    if partial := [name for name in ordered if not all(part.find(name) for part in parts)]:
        notes.append(f"Some files lack {listed(partial)}, read as NULL there.")
    union = " UNION ALL BY NAME ".join(f"SELECT * FROM {part.sql}" for part in parts)
    return replace(
        parts[0],
        sql=f"({union})" if len(parts) > 1 else parts[0].sql,
        columns=dict.fromkeys(ordered, LOOSE_TEXT),
        notes=tuple(dict.fromkeys(notes)),
    )
