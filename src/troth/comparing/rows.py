"""Counting the rows and values that differ. Digests prove most equal, and only the rest is paired."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from troth.checks.measures import Duplicates
from troth.comparing.meter import Meter
from troth.comparing.model import Rows
from troth.contract.model import Table
from troth.run.rounds import Rounds
from troth.sql import passes
from troth.sql.comparison import Pairs, Versions
from troth.sql.counterparts import Counterparts, Part
from troth.sql.lowering import Scope, lower
from troth.sql.passes.goal import Goal
from troth.sql.plan import Aggregate, Measurement

_AT_ONCE = 100
"""The columns in one join. PostgreSQL refuses very many, and DuckDB plans them in quadratic time."""


@dataclass(frozen=True)
class Counted:
    """What differs."""

    rows: Rows
    changed: dict[Counterparts, int] = field(default_factory=dict)
    """The changed values of each column that has any."""
    copies: int = 0


def parts_of(columns: Iterable[Counterparts]) -> list[Part]:
    return list(dict.fromkeys(part for column in columns for part in column.parts))


@dataclass
class ByKey:
    """Matches rows by a key."""

    versions: Versions
    meter: Meter
    key: Sequence[Counterparts]

    def repeats(self, table: Table, scopes: Sequence[Scope]) -> list[int]:
        """The old and the new rows whose key another row has too. Only where both are 0 does it match."""
        sides = slice(1, 2) if self._has_same_keys else slice(2)  # then they have the same repeats
        wanted: Sequence[Measurement] = list(self.versions.repeats(self._parts))[sides]
        is_as_stored = all(each.old.type == each.new.type and not each.new.type.loose for each in self.key)
        if is_as_stored and not self._has_nulls:
            wanted = self._as_a_check_would(table, scopes[sides])
        return [0, *self.meter.counts(wanted)][-2:]

    def count(self, columns: Sequence[Counterparts], beside: Sequence[Aggregate]) -> Counted:
        """`beside` are measured in the same scans as the digests."""
        old, new = self._sizes
        digests = {each: self.versions.digests([*self._parts, *each.parts]) for each in columns}
        useful = filter(None, digests.values()) if self._has_same_keys else ()
        self.meter.attempt([*chain.from_iterable(useful), *beside])
        suspects = [each for each in columns if not self.meter.agree(digests[each])]
        if not (old and new) or (self._has_same_keys and not suspects):
            return Counted(Rows(old, new, removed=0 if new else old))
        matched, by_column, changed = 0, dict[Counterparts, int](), dict[Sequence[Part], int]()
        for batch in self.batches(suspects) or [()]:
            pairs = self.pairs(parts := tuple(parts_of(batch)))
            wanted = [pairs.where(pairs.differ(each.parts)) for each in batch]
            in_any = pairs.where(pairs.differ(parts) or "1 = 0")
            matched, changed[parts], *counts = self.meter.counts([pairs.count, in_any, *wanted])
            by_column |= {column: count for column, count in zip(batch, counts, strict=True) if count}
        return Counted(Rows(old, new, old - matched, self._in_any(changed, matched)), by_column)

    def batches(self, columns: Sequence[Counterparts]) -> list[Sequence[Counterparts]]:
        """The columns, in groups that can be paired together."""
        return [columns[start : start + _AT_ONCE] for start in range(0, len(columns), _AT_ONCE)]

    def pairs(self, values: Sequence[Part]) -> Pairs:
        can_join = self.versions.flavor.tuning.hash_joins and not self._has_nulls
        return (self.versions.joined if can_join else self.versions.sorted_together)(self._parts, values)

    def _in_any(self, changed: Mapping[Sequence[Part], int], matched: int) -> int:
        """The rows that changed, given how many did in each batch."""
        differing, most = [parts for parts, count in changed.items() if count], max(changed.values())
        if len(differing) < 2 or most == matched:
            return most

        def keys(parts: Sequence[Part]) -> str:
            pairs = self.pairs(parts)
            return f"SELECT * FROM {pairs.differing(parts, [pairs.parts[each].new for each in self._parts])}"

        distinct = f"(SELECT DISTINCT * FROM ({' UNION ALL '.join(map(keys, differing))}) AS _all) AS _keys"
        return self.meter.counts([Aggregate(distinct, "COUNT(*)")])[0]

    @cached_property
    def _parts(self) -> list[Part]:
        return parts_of(self.key)

    @cached_property
    def _sizes(self) -> list[int]:
        """The rows of both sides. The same scans tell whether their keys have a NULL, and are the same."""
        sizes = self.versions.each("COUNT(*)")
        self.meter.attempt([*sizes, *self.versions.nulls(self._parts), *(self._key_digests or ())])
        return self.meter.counts(sizes)

    @property
    def _key_digests(self) -> tuple[Aggregate, Aggregate] | None:
        return self.versions.digests(self._parts)

    @property
    def _has_same_keys(self) -> bool:
        old, new = self._sizes
        return old == new and self.meter.agree(self._key_digests)

    @property
    def _has_nulls(self) -> bool:
        return any(self.meter.counts(self.versions.nulls(self._parts)))

    def _as_a_check_would(self, table: Table, scopes: Sequence[Scope]) -> list[Measurement]:
        """Count repeats as `troth test` does, whose planner has cheaper ways than grouping the rows."""
        measure = Duplicates(tuple(each.new.field for each in self.key))
        goals = [Goal(lower(measure, s).measurement, measure, table, s, frozenset()) for s in scopes]
        rounds = Rounds(self.meter.executor, self.versions.flavor.max_columns, lambda share: None)
        rounds.follow(list(passes.routes(goals)))
        return [goal.plain for goal in goals]


@dataclass
class AsBags:
    """Matches each row with any that equals it, so a row that changed is one removed and one added."""

    versions: Versions
    meter: Meter

    def count(self, columns: Sequence[Counterparts], beside: Sequence[Aggregate]) -> Counted:
        sizes, digests = self.versions.each("COUNT(*)"), self.versions.digests(parts_of(columns))
        self.meter.attempt([*sizes, *(digests or ())])
        old, new = self.meter.counts(sizes)
        self.meter.attempt(beside)
        if not (old and new) or (old == new and self.meter.agree(digests)):
            return Counted(Rows(old, new, removed=0 if new else old))
        self.meter.attempt([self.versions.lost(parts := parts_of(columns)), self.versions.copies(parts)])
        if not (removed := self._lost(parts, old)):
            return Counted(Rows(old, new, 0), copies=self.meter.counts([self.versions.copies(parts)])[0])
        own = {each: self.versions.digests(each.parts) for each in columns}
        self.meter.attempt(chain.from_iterable(filter(None, own.values())))
        lost = {each: self._lost(each.parts, old) for each in columns if not self.meter.agree(own[each])}
        # Rows that only went take a value from every column, and change none.
        changed = {column: count for column, count in lost.items() if count > max(0, old - new)}
        return Counted(Rows(old, new, removed), changed)

    def batches(self, columns: Sequence[Counterparts]) -> list[Sequence[Counterparts]]:
        return [[each] for each in columns]

    def pairs(self, values: Sequence[Part]) -> Pairs:
        """One number's values, paired by their size."""
        (number,) = values
        return self.versions.ranked([], [Part(f"ABS({number.old})", f"ABS({number.new})"), number], values)

    def _lost(self, parts: Sequence[Part], old: int) -> int:
        """The old rows that have no equal. Floats cannot be grouped within rounding, so they are lined up."""
        (lost,) = self.meter.counts([self.versions.lost(parts)])
        if lost and (floats := [part for part in parts if part.rounding]):
            pairs = self.versions.ranked([part for part in parts if not part.rounding], floats, floats)
            lost = min(lost, old - self.meter.counts([pairs.where(f"NOT ({pairs.differ(floats)})")])[0])
        return lost
