"""Hive partitions: a folder named `year=2024` gives a column to every row below it."""

import re
from dataclasses import replace

from troth.engines.files.discovery import Dataset
from troth.engines.files.workspace import FILE_COLUMN
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Relation
from troth.sql.types import LOOSE_TEXT

_NULLS = ("", "NULL", "__HIVE_DEFAULT_PARTITION__")


def with_partitions(relation: Relation, dataset: Dataset) -> Relation:
    """Add the columns, as text: a folder's name has no type, and DuckDB's guess would be judged as one."""
    if not dataset.partitions:
        return relation
    stored = {name.casefold() for name in relation.columns}
    keys = [key for key in dataset.partitions if key.casefold() not in stored]
    selected = [
        f"* EXCLUDE ({FILE_COLUMN})",
        *(f"{_value(key, dataset)} AS {DUCKDB.name(key)}" for key in keys),
    ]
    return replace(
        relation,
        sql=f"(SELECT {', '.join(selected)} FROM {relation.sql})",
        columns={**relation.columns, **dict.fromkeys(keys, LOOSE_TEXT)},
    )


def _value(key: str, dataset: Dataset) -> str:
    pattern = rf"(?i).*[/\\]{re.escape(key)}=([^/\\]*)[/\\]"
    found = (re.match(pattern, str(file)) for file in dataset.files)
    values = {match[1] if match else "" for match in found}
    sql = f"regexp_extract({FILE_COLUMN}, {DUCKDB.text(pattern)}, 1)"
    for null in values.intersection(_NULLS):
        sql = f"NULLIF({sql}, '{null}')"
    return f"url_decode({sql})" if any("%" in value for value in values) else sql
