"""Whether all the values of a column changed by one factor, as they do when its unit changes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from troth.base.errors import QueryError
from troth.comparing.meter import Meter
from troth.sql.comparison import Pairs
from troth.sql.counterparts import Counterparts, Part
from troth.sql.plan import Aggregate
from troth.sql.values import Value

_DIGITS = range(1, 10)
_NOISE, _NOISE_OF_REALS = 1e-8, 1e-6
"""How far a value may lie from its exact multiple, relative to its size."""
_EVIDENCE = 5
"""Rounding is allowed for only if the values, and their changes, are so many times as large as it."""


def factor_of(column: Counterparts, pair: Callable[[Sequence[Part]], Pairs], meter: Meter) -> float | None:
    """New over old, with as few digits as fit every pair of values."""
    if not column.numbers:
        return None
    old, new = (value.flavor.convert(value.sql, "DOUBLE PRECISION") for value in column.numbers)
    pairs = pair([Part(old, new)])
    with suppress(QueryError):  # an overflow
        return _search(pairs, pairs.parts[Part(old, new)], column.numbers, meter)
    return None


def _search(pairs: Pairs, number: Part, values: tuple[Value, Value], meter: Meter) -> float | None:
    old, new = number.old, number.new
    finite = f"ABS({old}) < 1e300 AND ABS({new}) < 1e300"

    def over_finite(function: str, sql: str) -> Aggregate:
        return Aggregate(pairs.source, f"{function}(CASE WHEN {finite} THEN {sql} END)")

    wanted = [
        over_finite("AVG", f"ABS({old})"),
        over_finite("AVG", f"{new} * SIGN({old})"),
        over_finite("MIN", f"NULLIF({old}, 0)"),
        over_finite("MAX", f"NULLIF({old}, 0)"),
        pairs.where(f"NOT COALESCE({finite}, FALSE) AND {number.differs(pairs.flavor)}"),
    ]
    before, after, least, greatest, strays = (float(each or 0) for each in meter.numbers(wanted))
    if strays or not (before and after):
        return None
    misfits, noise = {}, _NOISE_OF_REALS if any(each.type.name == "real" for each in values) else _NOISE
    for factor in _candidates(after / before, is_one_value=least == greatest):
        rounding = max(_unit(values[1]), abs(factor) * _unit(values[0]))
        is_evident = min(abs(after), abs(after - before)) >= _EVIDENCE * rounding
        slack = f"{noise:e} * ABS({new}) + {rounding if is_evident else 0:e}"
        misfit = f"CASE WHEN {finite} THEN ABS({new} - {old} * {factor:.9e}) > {slack} END"
        misfits[factor] = pairs.where(misfit)
    counts = meter.counts(list(misfits.values()))
    return next((factor for factor, count in zip(misfits, counts, strict=True) if not count), None)


def _candidates(ratio: float, is_one_value: bool) -> Iterator[float]:
    """The ratio with ever more digits. A single value always has one, so that must be round."""
    for factor in dict.fromkeys(float(f"{ratio:.{digits}g}") for digits in _DIGITS):
        is_round = factor.is_integer() or round(1 / factor, 5).is_integer()
        if abs(factor - 1) > _NOISE_OF_REALS and (is_round or not is_one_value):
            yield factor


def _unit(value: Value) -> float:
    """What its type rounds to."""
    return 0 if value.type.scale is None else float(10**-value.type.scale)
