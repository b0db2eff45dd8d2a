"""Decimal commas and thousands separators, decided from every value in the file."""

import re
from collections.abc import Iterable, Sequence

from troth.engines.files.discovery import Dataset
from troth.engines.files.spelling import Respelling, where_it_fits
from troth.engines.files.workspace import Workspace
from troth.errors import TrothError
from troth.sql.flavors.duckdb import DUCKDB

_SPACES = " '’\u00a0\u202f"
_GROUPING = {".": "," + _SPACES, ",": "." + _SPACES}
"""What can stand between thousands, beside each decimal mark."""


def probe(column: str, separator: str, dataset: Dataset) -> str:
    """A cheap aggregate that is true if a column may not mean what it seems to."""
    name = DUCKDB.name(column)
    odd = f"{name} <> '' AND TRY_CAST({name} AS DOUBLE) IS NULL"
    doubt_dots = _declared_mark(dataset) == "," or separator == ";"
    return f"bool_or({odd} OR contains({name}, '.'))" if doubt_dots else f"bool_or({odd})"


def respell(
    columns: Sequence[str], separator: str, source: str, dataset: Dataset, workspace: Workspace
) -> list[Respelling | None]:
    (found,) = workspace.fetch(f"SELECT {', '.join(map(_shapes, columns))} FROM {source}")
    shapes = {column: set(listed or ()) for column, listed in zip(columns, found, strict=True)}
    in_file = set().union(*shapes.values())
    return [
        _respelling(column, own, _declared_mark(dataset) or _evident_mark(column, own, in_file, separator))
        for column, own in shapes.items()
    ]


def _declared_mark(dataset: Dataset) -> str | None:
    mark = dataset.server.get("decimalSeparator")
    if mark is not None and mark not in _GROUPING:
        raise TrothError('The server\'s `decimalSeparator` must be "." or ",".')
    return mark


def _shapes(column: str) -> str:
    """A column's few distinct shapes: 1.234,5 is 9.999,9. A leading zero, which no group has, is kept."""
    digits = f"trim({DUCKDB.name(column)}, ' +-')"
    shape = f"if({digits} ^@ '0', '0', '') || translate({digits}, '012345678E-', '999999999e+')"
    numeric = DUCKDB.text(f"[-+0-9.,eE{_SPACES}]{{1,60}}")
    return f"list(DISTINCT {shape}) FILTER (regexp_full_match({DUCKDB.name(column)}, {numeric}))"


def _pattern(mark: str, grouping: str) -> str:
    whole = r"\d*"
    if grouping:
        lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if "," in grouping else ""
        whole = rf"(\d*|[1-9]\d{{0,2}}([{grouping}]\d{{3}})+{lakhs})"
    return rf" *[+-]?{whole}([{mark}]\d+)?([eE][+-]?\d+)? *"


def _fits(shape: str, mark: str) -> bool:
    return re.fullmatch(_pattern(mark, _GROUPING[mark]), shape) is not None


def _votes(shapes: Iterable[str]) -> set[str]:
    """The decimal marks that some value cannot be read without."""
    readings = ([mark for mark in _GROUPING if _fits(shape, mark)] for shape in shapes)
    return {marks[0] for marks in readings if len(marks) == 1}


def _evident_mark(column: str, own: set[str], in_file: set[str], separator: str) -> str | None:
    """None for a column that mixes both marks: its commas stay, and fail."""
    if len(_votes(own)) > 1:
        return None
    either_way = "".join(shape for shape in own if _fits(shape, ".") and _fits(shape, ","))
    votes = _votes(own) or _votes(in_file)
    if "." not in either_way and "," not in either_way:
        return min(_votes(own), default=".")
    if votes == {"."} or (separator != ";" and "," not in either_way and "," not in votes):
        return "."
    # One stray 1,5 must not turn every 1.234 into a thousand, so that takes more evidence.
    dots_group = separator == ";" or "," in _votes(shape for shape in in_file if "." in shape)
    if votes == {","} and (dots_group or "." not in either_way):
        return ","
    example = "1,234" if "," in either_way else "1.234"
    raise TrothError(
        f"The numbers in `{column}` are ambiguous: a spelling like {example} may mean decimals or thousands.",
        'Give the server the custom property `decimalSeparator`, with the value "." or ",".',
    )


def _respelling(column: str, shapes: set[str], mark: str | None) -> Respelling | None:
    if mark is None:
        return None
    used = "".join(shape for shape in shapes if _fits(shape, mark))
    grouping = "".join(character for character in _GROUPING[mark] if character in used)
    commas = mark == "," and "," in used
    if not (grouping or commas):
        return None
    # `translate` drops the characters that have no counterpart.
    respelt = f"translate({DUCKDB.name(column)}, {DUCKDB.text(mark + grouping)}, '.')"
    assumed = ["decimal commas"] * commas + [f"`{grouping[:1]}` between thousands"] * bool(grouping)
    sql = where_it_fits(column, _pattern(mark, grouping), respelt)
    return Respelling(column, sql, f"with {' and '.join(assumed)}")
