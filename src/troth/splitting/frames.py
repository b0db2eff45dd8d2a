"""The two parts of a split as data frames, of the kind that was given."""

from collections.abc import Mapping
from decimal import Decimal
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from troth.checks.rejection import ADDED, FILE, REASONS, ROW
from troth.engines.duckdb.session import timed
from troth.engines.frames import Frames, package_of
from troth.splitting.columns import conversions, exactly
from troth.splitting.part import Part
from troth.sql.relation import ROW_NUMBER, Relation
from troth.sql.types import Kind

if TYPE_CHECKING:
    from troth.engines.spark.engine import Spark


def as_frames(part: Part) -> tuple[Any, Any]:
    """The valid rows and the rejected ones."""
    flavor, found = part.engine.flavor, conversions(part)
    typed = exactly(found, lambda each: True)
    added = {REASONS: part.reasons, FILE: flavor.convert("NULL", "TEXT"), ROW: ROW_NUMBER}
    if not isinstance(part.engine, Frames):
        return _on_spark(part, part.valid_rows, typed), _on_spark(part, part.rejected_rows, added)
    if typed:
        part.require_kept(_as_relation(part, typed), "With the contract's types")
    decimals = [name for name, each in found.items() if each.target and each.target.kind is Kind.DECIMAL]
    return _taken(part, part.valid_rows, typed, decimals), _taken(part, part.rejected_rows, added, [])


def _query(part: Part, rows: str, changed: Mapping[str, str]) -> str:
    quote = part.engine.flavor.name
    columns = {**{name: quote(name) for name in part.names}, **changed}
    return f"SELECT {', '.join(f'{sql} AS {quote(name)}' for name, sql in columns.items())} FROM {rows} AS _t"


def _on_spark(part: Part, rows: str, changed: Mapping[str, str]) -> Any:
    return cast("Spark", part.engine).connection.kept(_query(part, rows, changed))


def _as_relation(part: Part, typed: Mapping[str, str]) -> Relation:
    assert isinstance(part.engine, Frames)
    view = part.engine.sandbox.create_view(part.table.physical_name, _query(part, part.valid_rows, typed))
    return Relation(view, part.engine.columns_of(view))


def _taken(part: Part, rows: str, changed: Mapping[str, str], decimals: list[str]) -> Any:
    """These rows of the frame itself, which keeps its index and its types. Some columns are set anew."""
    assert isinstance(part.engine, Frames)
    frame, quote = part.engine.frames[part.table], part.engine.flavor.name
    package = package_of(frame)
    if package == "pandas":  # which DuckDB would give floats for them
        changed = {name: f"CAST({sql} AS TEXT)" if name in decimals else sql for name, sql in changed.items()}
    elif package != "polars":  # Arrow cannot take rows from a view of text, so DuckDB does
        types = zip(part.rows.columns, import_module("pyarrow").table(frame).schema.types, strict=True)
        changed = {**{name: quote(name) for name, type in types if "_view" in str(type)}, **changed}
    selected = [
        f"{ROW_NUMBER} - 1 AS {ROW_NUMBER}",
        *(f"{sql} AS {quote(name)}" for name, sql in changed.items()),
    ]
    query, connection = f"SELECT {', '.join(selected)} FROM {rows} ORDER BY 1", part.engine.connection
    result = connection.sql(query)
    new = timed(
        connection, result.df if package == "pandas" else result.to_arrow_table, part.engine.settings.timeout
    )
    if package == "pandas":
        return _of_pandas(frame, new, list(part.rows.columns), decimals)
    if package == "polars":
        new = import_module("polars").from_arrow(new)
        return frame[new[ROW_NUMBER]].drop(ADDED, strict=False).with_columns(new.drop(ROW_NUMBER))
    return _of_arrow(frame, new, list(part.rows.columns))


def _of_arrow(frame: Any, new: Any, names: list[str]) -> Any:
    arrow = import_module("pyarrow")
    given = arrow.table(frame)
    columns = {
        name: column.take(new[ROW_NUMBER])
        for name, column in zip(names, given.columns, strict=True)
        if name not in (*ADDED, *new.column_names)
    }
    order = [name for name in names if name not in ADDED]
    return arrow.table(dict.fromkeys(order) | columns | {name: new[name] for name in new.column_names[1:]})


def _of_pandas(frame: Any, new: Any, names: list[str], decimals: list[str]) -> Any:
    """`names` are those of the frame's columns in SQL. Its own labels need not be text."""
    labels = dict(zip(names, frame.columns, strict=True))
    taken = frame.take(new.pop(ROW_NUMBER)).drop(columns=list(ADDED), errors="ignore")
    for name in new:
        values = new[name].map(Decimal, na_action="ignore") if name in decimals else new[name]
        taken[labels.get(name, name)] = values.array
    return taken
