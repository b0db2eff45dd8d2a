"""Decimal commas, thousands separators and other minus signs, decided from every value in the file."""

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
_PLAIN = "[+-]?{}"
_NEGATIVES = {"−5": "−{}", "(5)": r"\({}\)", "5-": "{}-"}
"""How typographers, accountants and SAP write -5."""


def probe(column: str, separator: str, dataset: Dataset) -> str:
    """A cheap aggregate that is true if a column may not mean what it seems to."""
    name = DUCKDB.name(column)
    odd = f"{name} <> '' AND TRY_CAST({name} AS DOUBLE) IS NULL"
    doubt_dots = _declared_mark(dataset) == "," or separator == ";"
    return f"bool_or({odd} OR contains({name}, '.'))" if doubt_dots else f"bool_or({odd})"


def respell(
    columns: Sequence[str], separator: str, source: str, dataset: Dataset, workspace: Workspace
) -> list[Respelling | None]:
    """Raises `TrothError` where the values can be read in two ways."""
    (found,) = workspace.fetch(f"SELECT {', '.join(map(_shapes, columns))} FROM {source}")
    shapes = {column: set(filter(None, listed or ())) for column, listed in zip(columns, found, strict=True)}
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
    """A column's few distinct shapes, whole numbers aside: 1.234,5 is 9.999,9.

    No thousands begin with 0, so 0,125 gets the shape 9999,999, which likewise has one reading.
    """
    name = DUCKDB.name(column)
    nines = f"translate(trim({name}), '012345678', '999999999')"
    shape = f"if(ltrim({name}, ' +-−(') ^@ '0', regexp_replace({nines}, '9', '9999'), {nines})"
    odd = DUCKDB.text(f"[-+]?[0-9]*([.,−(){_SPACES}]|[0-9]-)[-+0-9.,eE−(){_SPACES}]*")
    return f"list(DISTINCT CASE WHEN regexp_full_match({name}, {odd}) THEN {shape} END)"


def _pattern(mark: str, grouping: str, signs: Iterable[str]) -> str:
    digits = rf"\d*[{mark}]?\d+"
    if grouping:
        lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if "," in grouping else ""
        digits = rf"({digits}|([1-9]\d{{0,2}}([{grouping}]\d{{3}})+{lakhs})([{mark}]\d+)?)"
    signed = (sign.format(digits + r"([eE][+-]?\d+)?") for sign in signs)
    return f" *({'|'.join(signed)}) *"


def _fits(shape: str, mark: str, signs: Iterable[str] = (_PLAIN, *_NEGATIVES.values())) -> bool:
    return re.fullmatch(_pattern(mark, _GROUPING[mark], signs), shape) is not None


def _votes(shapes: Iterable[str]) -> set[str]:
    """The decimal marks that some value cannot be read without."""
    readings = ([mark for mark in _GROUPING if _fits(shape, mark)] for shape in shapes)
    return {marks[0] for marks in readings if len(marks) == 1}


def _evident_mark(column: str, own: set[str], in_file: set[str], separator: str) -> str | None:
    """None for a column that mixes both marks: its commas stay, and fail."""
    if len(_votes(own)) > 1:
        return None
    either_way = "".join(shape for shape in own if _fits(shape, ".") and _fits(shape, ","))
    if "." not in either_way and "," not in either_way:
        return min(_votes(own), default=".")
    votes = _votes(own) or _votes(in_file)
    semicolons = separator == ";"  # what spreadsheets write where the comma is decimal
    if votes == {"."} or not (semicolons or "," in either_way or "," in votes):
        return "."
    # One stray 1,5 must not turn every 1.234 into a thousand, so that takes more evidence.
    dots_group = semicolons or "," in _votes(shape for shape in in_file if "." in shape)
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
    signs = {name: sign for name, sign in _NEGATIVES.items() if any(_fits(s, mark, [sign]) for s in shapes)}
    assumed = ["decimal commas"] if mark == "," and "," in used else []
    assumed += [f"`{character}` between thousands" for character in grouping]
    assumed += [f"`{name}` for -5" for name in signs]
    if not assumed:
        return None
    # `translate` drops the characters that have no counterpart.
    before, after = (f"{mark}−({grouping})", ".--") if signs else (mark + grouping, ".")
    respelt = f"translate({DUCKDB.name(column)}, {DUCKDB.text(before)}, '{after}')"
    if "5-" in signs:
        respelt = rf"regexp_replace({respelt}, '^ *(.*)- *$', '-\1')"
    pattern = _pattern(mark, grouping, [_PLAIN, *signs.values()])
    return Respelling(column, where_it_fits(column, pattern, respelt), f"with {' and '.join(assumed)}")
