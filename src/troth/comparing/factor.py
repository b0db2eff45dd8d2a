"""Whether all the values of a column changed by one factor, as they do when its unit changes."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

from troth.base.errors import QueryError
from troth.comparing.meter import Meter
from troth.comparing.rows import AsBags, ByKey
from troth.sql.comparison import Pairs
from troth.sql.counterparts import Counterparts, Part
from troth.sql.plan import Aggregate
from troth.sql.values import Value

_DIGITS = range(1, 10)
_ROUND_DIGITS = 4
"""As many as 1,024 has."""
_NOISE, _NOISE_OF_REALS = 1e-8, 1e-6
"""How far a value may lie from its exact multiple, relative to its size."""
_EVIDENCE = 5
"""Rounding is allowed for only if the values, and their changes, are so many times as large as it."""


def factors_of(columns: Sequence[Counterparts], matcher: ByKey | AsBags) -> dict[Counterparts, float]:
    """New over old, with as few digits as fit every pair of values, for the numeric columns that have it."""
    found: dict[Counterparts, float] = {}
    for batch in matcher.batches(columns):
        try:
            found |= _of_batch(batch, matcher)
        except QueryError:  # an overflow, which must not cost the others their factors
            for column in batch if len(batch) > 1 else ():
                with suppress(QueryError):
                    found |= _of_batch([column], matcher)
    return found


def _of_batch(columns: Sequence[Counterparts], matcher: ByKey | AsBags) -> dict[Counterparts, float]:
    numbers = {each: each.numbers for each in columns if each.numbers}
    floats = {each: Part(old.as_double, new.as_double) for each, (old, new) in numbers.items()}
    pairs, meter = matcher.pairs(list(floats.values())), matcher.meter
    searches = {each: _Search(pairs, pairs.parts[floats[each]], numbers[each]) for each in numbers}
    meter.attempt(chain.from_iterable(each.outline for each in searches.values()))
    misfits = {each: search.misfits(meter) for each, search in searches.items()}
    meter.attempt(chain.from_iterable(each.values() for each in misfits.values()))
    return {
        column: factor
        for column, counts in misfits.items()
        if (factor := next((each for each in counts if meter.counts([counts[each]]) == [0]), None))
    }


@dataclass(frozen=True)
class _Search:
    """The two rounds of measurements that find one column's factor."""

    pairs: Pairs
    number: Part
    values: tuple[Value, Value]

    @property
    def outline(self) -> list[Aggregate]:
        """The mean sizes before and after, the range before, and the changes that no factor explains."""
        pairs, old, new = self.pairs, self.number.old, self.number.new

        def over_finite(function: str, sql: str) -> Aggregate:
            return Aggregate(pairs.source, f"{function}(CASE WHEN {self._finite} THEN {sql} END)")

        return [
            over_finite("AVG", f"ABS({old})"),
            over_finite("AVG", f"{new} * SIGN({old})"),
            over_finite("MIN", f"NULLIF({old}, 0)"),
            over_finite("MAX", f"NULLIF({old}, 0)"),
            pairs.where(f"NOT COALESCE({self._finite}, FALSE) AND {self.number.differs(pairs.flavor)}"),
        ]

    def misfits(self, meter: Meter) -> dict[float, Aggregate]:
        """The factors that the outline suggests, each with the count of the pairs that it does not fit."""
        before, after, least, greatest, strays = (float(each or 0) for each in meter.numbers(self.outline))
        if strays or not (before and after):
            return {}
        old, new, found = self.number.old, self.number.new, {}
        noise = _NOISE_OF_REALS if any(each.type.name == "real" for each in self.values) else _NOISE
        for factor in _candidates(after / before, is_one_value=least == greatest):
            rounding = max(_unit(self.values[1]), abs(factor) * _unit(self.values[0]))
            is_evident = min(abs(after), abs(after - before)) >= _EVIDENCE * rounding
            slack = f"{noise:e} * ABS({new}) + {rounding if is_evident else 0:e}"
            misfit = f"CASE WHEN {self._finite} THEN ABS({new} - {old} * {factor:.9e}) > {slack} END"
            found[factor] = self.pairs.where(misfit)
        return found

    @property
    def _finite(self) -> str:
        return f"ABS({self.number.old}) < 1e300 AND ABS({self.number.new}) < 1e300"


def _candidates(ratio: float, is_one_value: bool) -> Iterator[float]:
    """The ratio with ever more digits. A single value always has one, so that must be round."""
    for factor in dict.fromkeys(float(f"{ratio:.{digits}g}") for digits in _DIGITS):
        size = max(abs(factor), 1 / abs(factor))
        is_round = math.isclose(size, round(float(f"{size:.{_ROUND_DIGITS}g}")), rel_tol=_NOISE)
        if abs(factor - 1) > _NOISE_OF_REALS and (is_round or not is_one_value):
            yield factor


def _unit(value: Value) -> float:
    """What its type rounds to."""
    return 0 if value.type.scale is None else float(10**-value.type.scale)
