"""Numbers and times that a text file writes with more digits than the engine holds.

Keys, relationships and lists of numbers compare the digits as written, and a bound's tie is settled by a
decimal. What is left in doubt is looked for only when a check asks.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, time
from decimal import Decimal
from functools import cache, partial

from troth.base.errors import Unsupported
from troth.checks.conditions import MultipleOf
from troth.contract.model import Column, Field, Logical, Table
from troth.engines.files.columns import declared_among, meant_type
from troth.engines.protocol import Row
from troth.sql.flavor import Flavor
from troth.sql.literals import breaks_ties, significant
from troth.sql.relation import Edge, Inexact, Relation
from troth.sql.types import NUMERIC, Kind
from troth.sql.values import Value

_FLOAT_DIGITS = 15
_TIE_DIGITS = 18
_WIDEST = 38
_NUMBERS = (Logical.INTEGER, Logical.NUMBER)
_CLOCKED = (Logical.TIMESTAMP, Logical.TIME, Logical.MOMENT)
_TIMES = (Kind.TIMESTAMP, Kind.TIME)


def numeric_columns(names: Sequence[str], table: Table) -> list[str]:
    declared = declared_among(names, table)
    return [name for name in declared if meant_type(declared[name]) in _NUMBERS]


def has_long_numbers(sql: str) -> str:
    """A cheap aggregate, for DuckDB and Spark, that is false if a float holds each number in a column."""
    return f"bool_or({_is_longer(sql, _FLOAT_DIGITS)})"


def with_lost_digits(
    relation: Relation,
    table: Table,
    flavor: Flavor,
    fetch: Callable[[str], list[Row]],
    long: Collection[str] = (),
) -> Relation:
    """The relation, with the columns whose digits may be lost marked as inexact.

    `long` are the columns that may hold long numbers. One of text with no declared type always may.
    """
    declared = declared_among(list(relation.columns), table)
    values = {
        name: Value(
            flavor, flavor.name(name), type, declared[name].field if name in declared else Field(name)
        )
        for name, type in relation.columns.items()
    }
    suspects = [value for name, value in values.items() if name in long and value.meant in (None, *_NUMBERS)]
    search = _Search(relation.sql, cache(fetch), suspects)
    inexact = {
        name: losses
        for name, value in values.items()
        if (losses := [*relation.inexact.get(name, ()), *_of_text(search.losses(value, declared.get(name)))])
    }
    return replace(relation, inexact=inexact)


def _of_text(losses: Iterable[Inexact]) -> list[Inexact]:
    return [replace(each, keeps_text=True) for each in losses]


@dataclass(frozen=True)
class _Search:
    """The queries that look for lost digits in one relation."""

    source: str
    fetch: Callable[[str], list[Row]]
    """Remembers its answers."""
    long: Sequence[Value]

    def losses(self, value: Value, column: Column | None) -> Iterator[Inexact]:
        kinds: tuple[Kind, ...]
        is_own = value.meant is None or value.meant in _CLOCKED
        if is_own or (column and any(meant_type(inner) in _CLOCKED for inner in column.walk())):
            reason = "holds a time with digits beyond the microsecond, which troth cuts off"
            kinds = (Kind.TEXT, *_TIMES) if is_own else _TIMES
            yield Inexact(reason, "Round it to microseconds.", kinds, partial(self._blurs_time, value))
        if value not in self.long and (value.meant or value.type.kind is not Kind.TEXT):
            return
        kinds = (Kind.TEXT, *NUMERIC)
        if value.meant is Logical.INTEGER and not (value.field.physical or value.field.format):
            reason = f"holds an integer of over {_WIDEST} digits, which troth cannot hold"
            yield Inexact(
                reason, "Declare it a string with a `pattern`.", kinds, lambda _: self._is_too_long(value)
            )
        elif value.read(Logical.NUMBER).digits:
            reason = "holds a number with more digits than this check can keep"
            hint = f"Round it to {_FLOAT_DIGITS} digits, or give the column the `physicalType` double."
            yield Inexact(reason, hint, kinds, partial(self._blurs_number, value))

    def _any(self, condition: str) -> bool:
        return bool(self.fetch(f"SELECT 1 FROM {self.source} AS _t WHERE {condition} LIMIT 1"))

    def _blurs_time(self, value: Value, edge: Edge) -> bool:
        """Cutting keeps the order, so a bound is in doubt only if a value is cut to its seconds."""
        if isinstance(edge, date | time):
            seconds = rf"0?{getattr(edge, 'second', 0)}\.{getattr(edge, 'microsecond', 0):06}"
        elif edge == "anywhere":
            seconds = r"\d\d?\.\d{6}"
        else:
            return False
        try:
            text = value.read().source or value.text
        except Unsupported:  # a date format that cannot be followed, which its own check reports
            return False
        return self._any(value.flavor.matches(text, f":{seconds}0*[1-9]"))

    def _blurs_number(self, value: Value, edge: Edge) -> bool:
        flavor, number = value.flavor, value.read(Logical.NUMBER)
        assert number.exact
        is_wide = f"COALESCE({number.digits} <> {_digits(number.exact, flavor)}, TRUE)"
        match edge:
            case Decimal() if not _is_plain(edge) or self._may_be_wide(value):
                ties = f"{number.sql} = {flavor.literal(float(edge), 'DOUBLE PRECISION')}"
                unsettled = is_wide if breaks_ties(edge) else "TRUE"
                return self._any(f"{ties} AND {number.digits} <> '{significant(edge)}' AND {unsettled}")
            case MultipleOf(factor) if self._may_be_wide(value):
                in_doubt = f"{_is_rounded(value)} AND {is_wide}"
                if significant(factor) == "1" and factor <= 1:  # a scale, which the text itself shows
                    scaled = rf"^[^.eE]*(\.\d{{0,{-factor.adjusted()}}}0*)? *$"
                    in_doubt += f" AND NOT {flavor.matches(value.text, scaled)}"
                return self._any(in_doubt)
            case "anywhere" if not value.meant:  # a rule sees whole numbers of no declared type as they are
                return self._any(f"{_is_rounded(value)} AND {flavor.matches(value.text, '[.eE]')}")
            case "anywhere":
                declared = flavor.type(value.field.physical or "")
                is_decimal = declared.kind is Kind.DECIMAL and declared.size and declared.size[0] <= _WIDEST
                return not is_decimal and self._any(_is_rounded(value))
        return False

    def _is_too_long(self, value: Value) -> bool:
        pattern = rf"^ *[+-]?0*[1-9]\d{{{_WIDEST},}}(\.0*)? *$"
        return self._may_be_wide(value) and self._any(value.flavor.matches(value.text, pattern))

    def _may_be_wide(self, value: Value) -> bool:
        """One pass answers for all columns, since many files write floats in 17 digits that lose nothing."""
        values = self.long if value in self.long else [value]
        (found,) = self.fetch(f"SELECT {', '.join(map(_has_wide, values))} FROM {self.source} AS _t")
        return bool(found[values.index(value)])


def _has_wide(value: Value) -> str:
    """An aggregate that is false if each number fits a float, the decimal for ties, or the widest integer."""
    if not value.read(Logical.NUMBER).digits:
        return f"bool_or(length({value.text}) > {_WIDEST})"
    return f"bool_or(CASE WHEN {_is_longer(value.text, _TIE_DIGITS)} THEN {_is_rounded(value)} END)"


def _is_longer(sql: str, digits: int) -> str:
    return f"length({sql}) > {digits} OR contains({sql}, 'e') OR contains({sql}, 'E')"


def _is_plain(number: Decimal) -> bool:
    """Whether both a float and the decimal for ties hold it."""
    return breaks_ties(number) and Decimal(repr(float(number))) == number


def _digits(sql: str, flavor: Flavor) -> str:
    return flavor.written_digits[Kind.FLOAT].format(flavor.convert(sql, "TEXT"))


def _is_rounded(value: Value) -> str:
    number = value.read(Logical.NUMBER)
    return f"{number.digits} <> {_digits(number.sql, value.flavor)}"
