"""A seed as the base had it, as a query of literals. Loading it would be a write."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.textfile import read_text
from troth.dbt.manifest import Resource
from troth.dbt.project import mapping
from troth.sql.flavor import Flavor, spell
from troth.sql.types import COMMON_TYPES, Type

SEED_BYTES = 2_000_000
_LOOKS = {
    "bigint": r"-?\d{1,18}",
    "double": r"-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?",
    "boolean": r"(?i)true|false",
    "date": r"\d{4}-\d\d-\d\d",
    "timestamp": r"\d{4}-\d\d-\d\d([ T][\d:.]+(Z|[-+][\d:]+)?)?",
}
"""The types that dbt gives a seed's column, each with the values that it takes for one."""


def seed_sql(seed: Resource, file: Path, built: Mapping[str, Type], flavor: Flavor) -> str:
    """The rows of a seed's file. `built` are the columns that its table has now."""
    text = io.StringIO(read_text(file))
    try:
        header, *rows = filter(None, csv.reader(text, delimiter=str(seed.config.get("delimiter") or ",")))
        columns = list(zip(*rows, strict=True))
        named = list(zip(header, columns, strict=True))
    except (csv.Error, ValueError, TypeError):
        raise TrothError(f"The base's seed {seed.name} has no rows, or does not parse.") from None
    known, stated = {name.casefold(): name for name in built}, mapping(seed.config.get("column_types"))
    casts = []
    for at, (name, cells) in enumerate(named):
        real = known.get(name.casefold(), flavor.fold(name))
        type = stated.get(name) or _type(cells, built.get(real), flavor)
        casts.append(f"CAST(_c{at} AS {type}) AS {flavor.name(real)}")

    def literal(cell: str) -> str:
        """dbt reads the word null as NULL, except on DuckDB, which loads the file itself."""
        is_null = not cell or (_is_null(cell) and flavor.dialect != "duckdb")
        return flavor.convert("NULL", "TEXT") if is_null else flavor.text(cell)

    values = ",\n".join(f"({', '.join(map(literal, row))})" for row in rows)
    names = ", ".join(f"_c{at}" for at in range(len(header)))
    return f"SELECT {', '.join(casts)} FROM (VALUES {values}) AS _seed ({names})"


def _is_null(cell: str) -> bool:
    return cell.strip().lower() in ("", "null")


def _type(cells: Sequence[str], built: Type | None, flavor: Flavor) -> str:
    """The type that a column has now, unless its old values are of another kind, which a cast could round."""
    values = {cell for cell in cells if not _is_null(cell)}
    fitting = [
        COMMON_TYPES[name] for name, look in _LOOKS.items() if all(re.fullmatch(look, v) for v in values)
    ]
    if built and (not fitting or built.kind in {each.kind for each in fitting}):
        return str(built)
    return spell(next(iter(fitting), COMMON_TYPES["text"]), flavor)
