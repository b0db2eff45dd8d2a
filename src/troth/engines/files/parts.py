"""A table's files for `--incremental`: which of them are new, and whether the others may stay closed."""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace

from troth.base.errors import TrothError
from troth.checks.memory import digest
from troth.contract.server_types import READING_KEYS
from troth.engines.files.columns import declared_columns
from troth.engines.files.datafile import File, Object
from troth.engines.files.discovery import Dataset, Format
from troth.engines.files.text import is_about_encoding
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Parts, Relation
from troth.sql.types import CSV_TEXT, LOOSE_JSON, LOOSE_TEXT, Type

_LOOSE = {"csv": CSV_TEXT, "any text": LOOSE_TEXT, "any json": LOOSE_JSON}


def stamp(file: File, dataset: Dataset, *more: object) -> str:
    """A hash that changes with the file's name or version."""
    return digest(
        str(file), (file.size, file.etag) if isinstance(file, Object) else dataset.stamps[file], *more
    )


def read_in_parts(dataset: Dataset, read: Callable[[Dataset], Relation]) -> Relation:
    """The rows of CSV, JSON or Parquet files, with their `Parts`."""
    covered, files = dataset.covered, {stamp(file, dataset): file for file in dataset.files}
    if covered is None or not declared_columns(dataset.table):  # a first line may then be no header
        return read(dataset)
    stamps, added = frozenset(files), None
    has_grown = bool(covered.stamps) and covered.stamps <= stamps
    new = tuple(file for key, file in files.items() if key not in covered.stamps)
    if has_grown and new:
        with suppress(TrothError):  # the other files may settle its doubts, or else their reading raises too
            added = read(replace(dataset, files=new, pattern="", strictness="strict"))
    # To open text is to read it. To open Parquet costs little, and lets a check of keys see all rows.
    if has_grown and covered.may_stay_closed and not (new and dataset.format is Format.PARQUET):
        known = added if new else _without_rows(covered.layout)
        if known and _layout(known, dataset) == covered.layout:
            # Its SQL is its own, or a number of the new rows would be taken for one of the table.
            parts = Parts(stamps, covered.layout, added, is_partial=True)
            return replace(known, sql=f"(FROM {known.sql})", parts=parts)
    whole = read(dataset)
    if whole.unparsed:  # the next run must find those lines again
        return whole
    layout = _layout(whole, dataset)
    if added and dataset.format is Format.PARQUET:  # whose notes only say how the files differ
        added = replace(added, notes=whole.notes)
    is_alike = added and _layout(added, dataset) == layout
    return replace(whole, parts=Parts(stamps, layout, added if is_alike else None))


def how_read(dataset: Dataset) -> str:
    """A hash of all that the contract says about reading the files."""
    settings = list(map(dataset.server.get, READING_KEYS))
    fields = sorted(repr(column.field) for column in dataset.table.walk())
    return digest(dataset.format.name, dataset.partitions, settings, fields)


def _layout(relation: Relation, dataset: Dataset) -> str:
    """How files were read. Their notes tell what was guessed, such as a decimal comma."""
    columns = {name: _spelt(type) for name, type in relation.columns.items()}
    layout = {
        "read": how_read(dataset),
        "columns": columns,
        "is_exact": _types(columns) == relation.columns,
        "notes": sorted(note for note in relation.notes if not is_about_encoding(note)),
    }
    return json.dumps(layout, sort_keys=True)


def _without_rows(layout: str) -> Relation | None:
    """What stands for files that stay closed. None if their types cannot be told from a layout."""
    stored = json.loads(layout)
    if not stored["is_exact"]:
        return None
    columns = _types(stored["columns"])
    nulls = (
        f"CAST(NULL AS {type.kind.name if type.loose else type}) AS {DUCKDB.name(name)}"
        for name, type in columns.items()
    )
    return Relation(f"(SELECT {', '.join(nulls)} LIMIT 0)", columns, "file", notes=tuple(stored["notes"]))


def _spelt(type: Type) -> str:
    return next((name for name, loose in _LOOSE.items() if loose == type), str(type))


def _types(columns: Mapping[str, str]) -> dict[str, Type]:
    return {name: _LOOSE.get(spelt) or DUCKDB.type(spelt) for name, spelt in columns.items()}
