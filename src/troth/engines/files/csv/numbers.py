"""Numbers with decimal commas, thousands separators and other minus signs. Start with `Numbers`."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from troth.base.errors import Ambiguous, TrothError
from troth.base.text import plural
from troth.contract.model import Logical
from troth.engines.files.columns import as_cells
from troth.engines.files.csv.layout import Layout
from troth.engines.files.csv.resent import Forms
from troth.engines.files.csv.respelling import Respelling, Tally, settles, total, where_it_fits
from troth.engines.files.discovery import Dataset
from troth.engines.files.sandbox import Sandbox
from troth.sql.flavors.duckdb import DUCKDB

_SPACES = " '’\u00a0\u202f"
_GROUPING = {".": "," + _SPACES, ",": "." + _SPACES}
"""What can stand between thousands, beside each decimal mark."""
_OTHER = {".": ",", ",": "."}
_PLAIN = "[+-]?{}"
_NEGATIVES = {"−5": "−{}", "(5)": r"\({}\)", "5-": "{}-"}
"""How typographers, accountants and SAP write -5."""
_Shapes = dict[str, Tally]


@dataclass(frozen=True)
class Numbers:
    """What is known of one layout's numbers before any is read."""

    layout: Layout
    dataset: Dataset

    @cached_property
    def declared_mark(self) -> str | None:
        mark = self.dataset.server.get("decimalSeparator")
        if mark is not None and mark not in _GROUPING:
            raise TrothError('The server\'s `decimalSeparator` must be "." or ",".')
        return mark

    def doubts_points(self, logical: Logical) -> bool:
        """Whether 1.234 may mean 1234, even if no value has a decimal comma."""
        if self.declared_mark:
            return self.declared_mark == ","
        return (
            logical is Logical.INTEGER
            or self.layout.separator == ";"  # which spreadsheets write where the comma is decimal
            or any(each.written("decimalSeparator") == "," for each in self.dataset.server.stands_for)
        )

    def probe(self, column: str, logical: Logical) -> str:
        """A cheap aggregate that is true if a column may not mean what it seems to."""
        name = DUCKDB.name(column)
        # As counts, since DuckDB takes the square of their number to plan aggregates that each hold an AND.
        odd = f"count_if({name} <> '') > count(TRY_CAST({name} AS DOUBLE))"
        point = "%.%" if self.declared_mark else "%.___%"
        return f"{odd} OR bool_or({name} LIKE '{point}')" if self.doubts_points(logical) else odd

    def respell(
        self, columns: Mapping[str, Logical], source: str, sandbox: Sandbox, known: Forms
    ) -> Iterator[Respelling | None]:
        """The respelling of each column. Raises `Ambiguous` where values can be read in two ways."""
        found = _shapes(list(columns), source, sandbox)
        has_commas = any(_usual_mark(shapes) == "," for shapes in found)
        for (column, logical), shapes in zip(columns.items(), found, strict=True):
            mark = self.declared_mark or self._evident_mark(
                column, logical, shapes, has_commas, known.get(column, "")
            )
            yield _number_respelling(column, shapes, mark)

    def _evident_mark(
        self, column: str, logical: Logical, shapes: _Shapes, has_commas: bool, known: str
    ) -> str:
        """The file may put a column's points in doubt, but only the column's own values settle them.

        The form that is `known` from its feed does too, unless some value has the other mark.
        """
        is_known = known[:1] in _GROUPING
        mark = known[0] if is_known else _usual_mark(shapes)
        other, is_wary = _OTHER[mark], self.doubts_points(logical)
        marks = "[.,]" if is_wary or has_commas or mark == "," else ","
        doubtful = [shape for shape in shapes if _fits(shape, ".") and _fits(shape, ",")]
        if not any(re.search(marks, shape) for shape in doubtful):
            return mark
        in_doubt = total(shapes[shape] for shape in doubtful if re.search("[.,]", shape))
        telling, contrary = _only_with(mark, shapes), _only_with(other, shapes)
        is_evident = (
            not contrary if is_known else settles(total(telling.values()), total(contrary.values()), in_doubt)
        )
        if other in "".join(doubtful):
            # Beside 1.5 and 2.5, a 1,234 may as well have a stray decimal comma. A 1,234.5 rules that out,
            # though not for another file, which on its own would take its 1.234 as it is.
            is_of_one_file = mark == "." or is_wary or is_known or len(self.dataset.files) == 1
            is_evident = is_evident and is_of_one_file and other in "".join([known, *telling])
        if not is_evident:
            raise self._ambiguous(column, in_doubt, "1,234" if "," in "".join(doubtful) else "1.234")
        return mark

    def _ambiguous(self, column: str, in_doubt: Tally, example: str) -> Ambiguous:
        setting = 'the custom property `decimalSeparator`, with the value "." or ","'
        remedy = (
            f"read the file through a server with {setting}: --data takes no settings"
            if self.dataset.server.pinned
            else f"give the server {setting}"
        )
        return Ambiguous(
            column,
            f"The numbers in `{column}` are ambiguous: a spelling like {example}, "
            f"found in {plural(in_doubt.rows, 'row')}, may mean decimals or thousands.",
            f"If that is a slip, correct it. Otherwise {remedy}.",
        )


def _shapes(columns: Sequence[str], source: str, sandbox: Sandbox) -> list[_Shapes]:
    """Each column's few distinct shapes, whole numbers aside: 1.234,5 is 9.999,9.

    No thousands begin with 0, so 0,125 gets the shape 9999,999, which likewise has one reading.
    """
    cells = as_cells([f"trim({DUCKDB.name(name)})" for name in columns], source)
    nines = "translate(cell, '012345678', '999999999')"
    shape = f"if(ltrim(cell, '+-−(') ^@ '0', regexp_replace({nines}, '9', '9999'), {nines})"
    odd = DUCKDB.text(f"[-+]?[0-9]*([.,−(){_SPACES}]|[0-9]-)[-+0-9.,eE−(){_SPACES}]*")
    found: list[_Shapes] = [{} for _ in columns]
    for place, form, rows, least, greatest in sandbox.fetch(
        f"SELECT place, {shape}, count(*), min(cell), max(cell) FROM {cells}"
        f" WHERE regexp_full_match(cell, {odd}) GROUP BY ALL"
    ):
        found[place][form] = Tally(rows, frozenset((least, greatest)))
    return found


def _number_pattern(mark: str, grouping: str, signs: Iterable[str]) -> str:
    digits = rf"\d*[{mark}]?\d+"
    if grouping:
        lakhs = r"|[1-9]\d?(,\d\d)+,\d{3}" if "," in grouping else ""
        digits = rf"({digits}|([1-9]\d{{0,2}}([{grouping}]\d{{3}})+{lakhs})([{mark}]\d+)?)"
    signed = (sign.format(digits + r"([eE][+-]?\d+)?") for sign in signs)
    return f" *({'|'.join(signed)}) *"


def _fits(shape: str, mark: str, signs: Iterable[str] = (_PLAIN, *_NEGATIVES.values())) -> bool:
    return re.fullmatch(_number_pattern(mark, _GROUPING[mark], signs), shape) is not None


def _only_with(mark: str, shapes: _Shapes) -> _Shapes:
    """The shapes that cannot be read with the other decimal mark."""
    return {shape: shapes[shape] for shape in shapes if _fits(shape, mark) and not _fits(shape, _OTHER[mark])}


def _usual_mark(shapes: _Shapes) -> str:
    return max(_GROUPING, key=lambda mark: total(_only_with(mark, shapes).values()).rows)


def _number_respelling(column: str, shapes: _Shapes, mark: str) -> Respelling | None:
    used = "".join(shape for shape in shapes if _fits(shape, mark))
    grouping = "".join(character for character in _GROUPING[mark] if character in used)
    signs = {name: sign for name, sign in _NEGATIVES.items() if any(_fits(s, mark, [sign]) for s in shapes)}
    has_strays = bool(_only_with(_OTHER[mark], shapes))
    is_notable = has_strays or (mark == "," and "," in used)
    assumed = ["decimal commas" if mark == "," else "decimal points"] if is_notable else []
    between = dict.fromkeys("spaces" if each.isspace() else f"`{each}`" for each in grouping)
    assumed += [f"{each} between thousands" for each in between]
    assumed += [f"`{name}` for -5" for name in signs]
    if not assumed:
        return None
    # `translate` drops the characters that have no counterpart.
    before, after = (f"{mark}−({grouping})", ".--") if signs else (mark + grouping, ".")
    respelt = f"translate({DUCKDB.name(column)}, {DUCKDB.text(before)}, '{after}')"
    if "5-" in signs:
        respelt = rf"regexp_replace({respelt}, '^ *(.*)- *$', '-\1')"
    pattern = _number_pattern(mark, grouping, [_PLAIN, *signs.values()])
    stray = f"TRY_CAST({DUCKDB.name(column)} AS DOUBLE) IS NOT NULL" if mark == "," and has_strays else None
    sql = where_it_fits(column, pattern, respelt, stray)
    return Respelling(column, sql, f"with {' and '.join(assumed)}", mark + grouping)


def is_number(text: str) -> bool:
    return _fits(text, ".") or _fits(text, ",")


def is_odd_number(text: str) -> bool:
    """Whether a number may need respelling."""
    return bool(re.search(rf"[,−({_SPACES}]|\d-$|\.\d{{3}}\b", text))
