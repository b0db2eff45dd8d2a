"""A file as a rule's own SQL sees it: with types, so that `amount < 0` means what it says."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from troth.base.errors import Unsupported
from troth.contract.model import Column, Field, Logical, Step, Table
from troth.engines.files.columns import as_cells, declared_among
from troth.engines.files.sandbox import Sandbox
from troth.engines.protocol import Row
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Relation
from troth.sql.types import Kind
from troth.sql.values import Value, element_name

_WIDEST = 38
_SAMPLE_ROWS = 10_000
_LOOKS = {  # a leading zero marks a code, not a number
    "HUGEINT": r"-?(0|[1-9]\d{0,35})",
    "DOUBLE": r"-?(0|[1-9]\d{0,35})(\.\d+)?([eE][+-]?\d{1,2})?",
    "BOOLEAN": "(?i)true|false",
    "DATE": r"\d{4}-\d\d-\d\d",
    "TIMESTAMPTZ": r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)?",
}
_WIDER = {frozenset({"HUGEINT", "DOUBLE"}): "DOUBLE", frozenset({"DATE", "TIMESTAMPTZ"}): "TIMESTAMPTZ"}


def with_view(relation: Relation, table: Table, sandbox: Sandbox) -> Relation:
    declared = declared_among(list(relation.columns), table)
    values = {
        name: Value.stored(
            DUCKDB, DUCKDB.name(name), type, declared[name].field if name in declared else Field(name)
        )
        for name, type in relation.columns.items()
    }
    untyped = {name: value for name, value in values.items() if value.type.loose and not value.meant}
    typed = {name: _as_declared(value, declared.get(name)) for name, value in values.items()}
    typed |= _as_evident(untyped, relation.sql, sandbox)
    relation = replace(
        relation, retyped={name: sql for name, sql in typed.items() if sql != DUCKDB.name(name)}
    )
    columns = relation.typed_columns(DUCKDB.name) or "*"
    view = sandbox.create_view(table.physical_name, f"SELECT {columns} FROM {relation.sql}")
    # Each typed row carries the row that it came from, which is the one selected.
    rows = f"SELECT {columns}, _troth_stored FROM {relation.sql} AS _troth_stored"
    selection = f"SELECT _troth_stored.* FROM ({rows}) AS _t"
    return replace(relation, view=view, selection=selection if relation.retyped else None)


def _as_declared(value: Value, column: Column | None) -> str:
    physical = DUCKDB.type(value.field.physical or "")
    try:
        typed = value.read()
        if typed.source and physical.kind is Kind.DECIMAL and physical.size and physical.size[0] <= _WIDEST:
            return DUCKDB.cast(typed.source, f"DECIMAL({physical.size[0]}, {physical.size[1]})")
        if column and typed.type.kind is Kind.JSON and value.meant in (Logical.ARRAY, Logical.VECTOR):
            return _as_list(typed, column)  # or `len` would count the characters of its JSON
        return typed.sql
    except Unsupported:  # a date format that cannot be followed, which its own check reports
        return value.text


def _as_list(value: Value, column: Column) -> str:
    items = next((child for child in column.children if child.field.step is Step.ITEMS), None)
    field = items.field if items else Field(Step.ITEMS, value.field)
    found = value.elements(field)
    assert found
    listed = f"list_transform({found[0]}, lambda {element_name(field)}: {_as_declared(found[1], items)})"
    return f"CASE WHEN {value.is_json('array')} THEN {listed} END"


def _as_evident(values: Mapping[str, Value], source: str, sandbox: Sandbox) -> dict[str, str]:
    """Columns that the contract gives no type, as the type that all of their values have."""
    if not values:
        return {}
    rows, types = _evident_types(values, f"(FROM {source} LIMIT {_SAMPLE_ROWS})", sandbox)
    # A sample can show that a column is text, but only all rows can show that it is not.
    open_ = {name: value for name, value in values.items() if types[name] != "TEXT"}
    if rows == _SAMPLE_ROWS and open_:
        types |= _evident_types(open_, source, sandbox)[1]
    return {name: _cast(value, types[name]) for name, value in values.items()}


def _evident_types(
    values: Mapping[str, Value], source: str, sandbox: Sandbox
) -> tuple[int, dict[str, str | None]]:
    """The number of rows, and each column's type."""
    counts = count_looks(values, source, sandbox.fetch)
    rows = max(sum(each.values()) for each in counts.values())
    return rows, {name: common_type(frozenset(filter(None, each))) for name, each in counts.items()}


def count_looks(
    values: Mapping[str, Value], source: str, fetch: Callable[[str], list[Row]]
) -> dict[str, dict[str | None, int]]:
    """How many of each column's values look like each type. None stands for NULL."""
    counts: dict[str, dict[str | None, int]] = {name: {} for name in values}
    for type in dict.fromkeys(value.type for value in values.values()):
        names = [name for name, value in values.items() if value.type == type]
        look = look_in_duckdb(Value(DUCKDB, "cell", type, Field("cell")))
        cells = as_cells([values[name].sql for name in names], source)
        for place, seen, rows in fetch(f"SELECT place, {look}, count(*) FROM {cells} GROUP BY ALL"):
            counts[names[place]][seen] = rows
    return counts


def look_in_duckdb(value: Value) -> str:
    return look(value, _fits)


def _fits(value: Value, type: str, pattern: str) -> str:
    return f"regexp_full_match({value.text}, '{pattern}') AND TRY_CAST({value.text} AS {type}) IS NOT NULL"


def look(value: Value, fits: Callable[[Value, str, str], str]) -> str:
    """SQL for the name of the type that one value looks like.

    `fits` is the engine's test that the whole value matches a type's pattern, and converts to that type.
    """

    def cases(*types: str) -> str:
        return " ".join(f"WHEN {fits(value, type, _LOOKS[type])} THEN '{type}'" for type in types)

    if value.type.kind is not Kind.JSON:
        return f"CASE WHEN {value.absent} THEN NULL {cases(*_LOOKS)} ELSE 'TEXT' END"
    string = f"CASE {cases('DATE', 'TIMESTAMPTZ')} ELSE 'TEXT' END"
    return (
        f"CASE WHEN {value.absent} THEN NULL WHEN {value.is_json('string')} THEN {string}"
        f" {cases('HUGEINT', 'DOUBLE', 'BOOLEAN')} ELSE 'JSON' END"
    )


def common_type(types: frozenset[str]) -> str | None:
    if len(types) <= 1:
        return min(types, default=None)
    return "JSON" if "JSON" in types else _WIDER.get(types, "TEXT")


def _cast(value: Value, type: str | None) -> str:
    if type is None:
        return "NULL"  # which, having no type, compares with anything
    if type == "JSON":
        return value.sql
    return value.text if type == "TEXT" else f"CAST({value.text} AS {type})"
