"""What the respelling of numbers and that of dates share: its form, and how much evidence it takes."""

from collections.abc import Iterable
from dataclasses import dataclass

from troth.sql.flavors.duckdb import DUCKDB

_SHARE = 5
_MANY = 20


@dataclass(frozen=True)
class Respelling:
    """A column's text in the spelling that checks read. Text that does not fit stays as it is, and fails."""

    column: str
    sql: str
    assumption: str
    """The words that follow "Read `amount`" in a note, such as "with decimal commas"."""
    form: str | None
    """Its decimal mark and then what stands between thousands, or the pattern of its days."""


@dataclass(frozen=True)
class Tally:
    """A count of some of a column's rows."""

    rows: int
    values: frozenset[str]
    """Two or more of their values, unless they all have the same."""


def total(tallies: Iterable[Tally]) -> Tally:
    parts = list(tallies)
    return Tally(sum(part.rows for part in parts), frozenset().union(*(part.values for part in parts)))


def settles(telling: Tally, contrary: Tally, doubtful: Tally) -> bool:
    """Whether the values that have only one reading show how to read those that have two.

    A typo has only one reading too, so it takes several values, in a fair share of the rows. For many
    a smaller share will do: of numbers with three decimals, only a tenth have lost a last zero.
    """
    share = _MANY if telling.rows >= _MANY else _SHARE
    is_enough = len(telling.values) > 1 and share * telling.rows >= doubtful.rows
    return is_enough and telling.rows >= _SHARE * contrary.rows


def where_it_fits(column: str, pattern: str, respelt: str, stray: str | None = None) -> str:
    """SQL that respells the values that match a pattern.

    `stray` is true of other text that checks would accept. That is marked, so that it fails too.
    """
    name = DUCKDB.name(column)
    marked = f" WHEN {stray} THEN {name} || ' (unlike the rest)'" if stray else ""
    return (
        f"CASE WHEN regexp_full_match({name}, {DUCKDB.text(pattern)}) THEN {respelt}{marked} ELSE {name} END"
    )
