"""Hive partitions: a folder named `year=2024` gives a column to every row below it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from troth.base.errors import TrothError
from troth.engines.files.discovery import Dataset
from troth.engines.files.sandbox import FILE_COLUMN, Sandbox
from troth.engines.protocol import Row
from troth.sql.flavor import Flavor
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Relation
from troth.sql.types import LOOSE_TEXT

_NULLS = ("", "NULL", "__HIVE_DEFAULT_PARTITION__")


def with_partitions(relation: Relation, dataset: Dataset, sandbox: Sandbox) -> Relation:
    """Add the columns, as text: a folder's name has no type, and DuckDB's guess would be judged as one."""
    if not dataset.partitions:
        return relation
    folders = {key: _value(key, dataset) for key in dataset.partitions}
    keys = unstored(folders, relation, DUCKDB, sandbox.fetch)
    selected = [f"* EXCLUDE ({FILE_COLUMN})", *(f"{folders[key]} AS {DUCKDB.name(key)}" for key in keys)]
    return replace(
        relation,
        sql=f"(SELECT {', '.join(selected)} FROM {relation.sql})",
        columns={**relation.columns, **dict.fromkeys(keys, LOOSE_TEXT)},
    )


def unstored(
    folders: Mapping[str, str], rows: Relation, flavor: Flavor, fetch: Callable[[str], list[Row]]
) -> list[str]:
    """The keys that are no column of the files. `folders` has the SQL for each key's value."""
    stored = {name.casefold(): flavor.name(name) for name in rows.columns}
    for key, value in folders.items():
        column = stored.get(key.casefold())
        if column and fetch(
            f"SELECT 1 FROM {rows.sql} WHERE {column} IS NULL AND {value} IS NOT NULL LIMIT 1"
        ):
            message = f"`{key}` is a column of the files, and some rows have it only in their folder's name."
            raise TrothError(message, "Store it in every row, or in no file.")
    return [key for key in folders if key.casefold() not in stored]


def _value(key: str, dataset: Dataset) -> str:
    pattern = rf"(?i).*[/\\]{re.escape(key)}=([^/\\]*)[/\\]"
    found = (re.match(pattern, str(file)) for file in dataset.files)
    values = {match[1] if match else "" for match in found}
    sql = f"regexp_extract({FILE_COLUMN}, {DUCKDB.text(pattern)}, 1)"
    for null in values.intersection(_NULLS):
        sql = f"NULLIF({sql}, '{null}')"
    return f"url_decode({sql})" if any("%" in value for value in values) else sql
