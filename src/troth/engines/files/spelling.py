"""What the modules that respell a CSV file's numbers and dates share."""

from dataclasses import dataclass

from troth.contract.model import Column, Logical
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.types import LOOSE_TEXT
from troth.sql.values import Value


@dataclass(frozen=True)
class Respelling:
    """A column's text in the spelling that checks read. Text that does not fit stays as it is, and fails."""

    column: str
    sql: str
    assumption: str
    """To follow "Read `amount`", such as "with decimal commas"."""


def meant_type(column: Column) -> Logical | None:
    return Value(DUCKDB, "", LOOSE_TEXT, column.field).meant


def where_it_fits(column: str, pattern: str, respelt: str) -> str:
    name = DUCKDB.name(column)
    return f"CASE WHEN regexp_full_match({name}, {DUCKDB.text(pattern)}) THEN {respelt} ELSE {name} END"
