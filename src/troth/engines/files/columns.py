"""A file's column names, and what the contract says of each.

DuckDB cannot tell `id` from `ID`, and would rename one out of sight.
"""

import unicodedata
from collections.abc import Sequence

from troth.base.errors import TrothError
from troth.base.text import first_few
from troth.contract.model import Column, Logical, Table
from troth.contract.references import by_folded_name, match_name
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.types import LOOSE_TEXT
from troth.sql.values import Value


def declared_columns(table: Table) -> dict[str, Column]:
    """The columns that a file should hold, by physical name."""
    return {str(column.field.step): column for column in table.columns if not column.is_measure}


def folded(name: str) -> str:
    """What is left of a name that people typed, once its case, spacing and Unicode form are set aside."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\u200b", "").split()).casefold()


def declared_among(names: Sequence[str], table: Table) -> dict[str, Column]:
    """What the contract says of these columns, by their names in the file."""
    index = by_folded_name(zip(names, names, strict=True))
    return {
        name: column
        for declared, column in declared_columns(table).items()
        for name in match_name(declared, index.get(declared.casefold(), ()))
    }


def as_cells(columns: Sequence[str], source: str) -> str:
    """A source with a row for each value of these columns: its column's `place` from 0, and the `cell`.

    One expression then serves all columns. DuckDB takes the square of their number to plan one for each.
    """
    cells = f"unnest(range({len(columns)})) AS place, unnest([{', '.join(columns)}]) AS cell"
    return f"(SELECT {cells} FROM {source})"


def distinct_names(found: Sequence[str], table: Table) -> list[str]:
    """Names that differ for DuckDB.

    Of those that collide, the contract's spelling or else the first stays. The rest get their position.
    """
    declared = declared_columns(table)
    kept: dict[str, int] = {}
    for index, name in enumerate(found):
        rival = found[kept.setdefault(name.casefold(), index)]
        if rival != name and name in declared:
            if rival in declared:
                raise case_collision(rival, name)
            kept[name.casefold()] = index
    return [
        name if name and kept[name.casefold()] == index else f"{name} (column {index + 1})".lstrip()
        for index, name in enumerate(found)
    ]


def case_collision(first: str, second: str) -> TrothError:
    message = (
        f"The columns `{first}` and `{second}` differ only in letter case, so SQL cannot tell them apart."
    )
    return TrothError(message, "Rename one of them in the file.")


def listed(names: Sequence[str]) -> str:
    """Names for a note."""
    return first_few([f"`{name}`" for name in names], 5)


def meant_type(column: Column) -> Logical | None:
    return Value(DUCKDB, "", LOOSE_TEXT, column.field).meant
