"""Comparing two versions of one table: which columns, by which key, and what may be shown of them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

from troth.base.errors import Changed, TrothError, Unreachable
from troth.base.text import plural
from troth.comparing.factor import factors_of
from troth.comparing.meter import Meter
from troth.comparing.model import ColumnChange, Comparison
from troth.comparing.rows import AsBags, ByKey, Counted
from troth.comparing.samples import samples_of
from troth.contract.model import Column, Contract, Field, Table
from troth.run.execution import Executor
from troth.sql.comparison import Versions
from troth.sql.counterparts import Counterparts, Part
from troth.sql.lowering import Scope
from troth.sql.plan import Aggregate
from troth.sql.reach import reach
from troth.sql.relation import Relation
from troth.sql.types import Kind


@dataclass(frozen=True)
class Scheme:
    """What the contract, or both of its versions, say about comparing a table."""

    contract: Contract
    table: Table
    key: Sequence[Column]
    volatile: Collection[str]
    """The names of the columns to leave out."""
    open: Collection[str]
    """Those whose values may be shown. Only a declared column can be known not to be classified."""

    @classmethod
    def of(cls, contract: Contract, table: Table, former: Table | None = None) -> "Scheme":
        """With a `former` version, that alone says what is volatile, or a change could hide itself."""

        def names(columns: Iterable[Column]) -> set[str]:
            return {str(column.field) for column in columns}

        declared = (*table.columns, *(former.columns if former else ()))
        classified = {name.casefold() for name in names(each for each in declared if each.is_sensitive)}
        open = {name for name in names(declared) if name.casefold() not in classified}
        volatile = names(column for column in (former or table).columns if column.is_volatile)
        unique = [column for column in table.columns if column.is_unique and column.is_required]
        key = table.primary_key or unique[:1]
        return cls(contract, table, key, volatile, open)

    @property
    def blank(self) -> Comparison:
        """A comparison that has found nothing yet."""
        return Comparison(self.contract.id, self.table.label)


@dataclass
class TableComparer:
    """Compares two relations that one engine has in one snapshot."""

    scheme: Scheme
    old: Relation
    new: Relation
    executor: Executor
    with_samples: bool = False

    def compare(self, or_as_bags: bool = False) -> Comparison:
        """What goes wrong is the comparison's `error`, unless the connection or the snapshot is lost."""
        kept = set(self._common.values())
        found = replace(
            self.scheme.blank,
            new_columns=tuple(name for name in self.new.columns if name not in self._common),
            gone_columns=tuple(name for name in self.old.columns if name not in kept),
            left_out=tuple(name for name in self._common if name in self._volatile),
        )
        try:
            if not self.columns:
                raise TrothError("The two versions have no column in common that can be compared.")
            return self._filled(found, *self._matcher(or_as_bags))
        except (Changed, Unreachable):
            raise
        except TrothError as error:
            return replace(found, error=str(error))

    @cached_property
    def columns(self) -> list[Counterparts]:
        declared = {self.new.find(str(column.field)): column.field for column in self.scheme.table.columns}
        names = (name for name in self._common if name not in self._volatile)
        found = (self._counterparts(name, declared.get(name) or Field(name)) for name in names)
        return list(filter(None, found))

    @cached_property
    def versions(self) -> Versions:
        old, new = self._scopes
        return Versions(old.flavor, old.source, new.source)

    @cached_property
    def _scopes(self) -> list[Scope]:
        flavor, table = self.executor.engine.flavor, self.scheme.table
        return [Scope(flavor, each, {table: each}, (), "0", {}) for each in (self.old, self.new)]

    @cached_property
    def _common(self) -> dict[str, str]:
        """The old name of each column that both have. It may differ in case, unless that is another's."""
        former = {name: self.old.find(name) for name in self.new.columns}
        return {name: was for name, was in former.items() if was and self.new.find(was) == name}

    @cached_property
    def _volatile(self) -> set[str | None]:
        return set(map(self.new.find, self.scheme.volatile))

    def _counterparts(self, name: str, field: Field) -> Counterparts | None:
        old, new = (reach(field, each, self.executor.engine.flavor) for each in (self.old, self.new))
        return Counterparts(name, old.value, new.value) if old and new else None

    def _key(self) -> list[Counterparts]:
        """The parts of the key, or none unless all can be compared."""
        columns, key = {each.name: each for each in self.columns}, []
        for field in (column.field for column in self.scheme.key):
            part = columns.get(self.new.find(str(field.lineage[0].step)) or "")
            if part and field.parent:
                part = None if field.repeated else self._counterparts(str(field), field)
            if not part:
                return []
            key.append(part)
        return key

    def _matcher(self, or_as_bags: bool) -> tuple[ByKey | AsBags, str | None]:
        """How rows are matched, and a note if that is not by the contract's key."""
        meter = Meter(self.executor)
        bags, named = AsBags(self.versions, meter), ", ".join(column.label for column in self.scheme.key)
        if not (key := self._key()):
            return bags, f"The key ({named}) cannot be compared, so whole rows were." if named else None
        by_key = ByKey(self.versions, meter, key)
        old, new = by_key.repeats(self.scheme.table, self._scopes)
        if not (old or new):
            return by_key, None
        repeats = f"{plural(new or old, 'row')} of the {'new' if new else 'old'} version"
        fault = f"The key ({named}) is not unique: it is repeated in {repeats}."
        if or_as_bags:
            return bags, f"{fault} So whole rows were compared."
        raise TrothError(fault, "Mend the data, or give the contract the key that it really has.")

    def _filled(self, found: Comparison, matcher: ByKey | AsBags, note: str | None) -> Comparison:
        key = matcher.key if isinstance(matcher, ByKey) else []
        values = [each for each in self.columns if each not in key]
        shown = set(map(self.new.find, self.scheme.open))
        open = [each for each in self.columns if each.name in shown]
        summed = {each.name: each.numbers for each in open if each not in key and each.numbers}
        sums = {name: self.versions.each("SUM({0})", [Part(a.sql, b.sql)]) for name, (a, b) in summed.items()}
        counted = matcher.count(values, [each for both in sums.values() for each in both])

        def total(name: str, side: int) -> Decimal | None:
            """A sum, without the noise that floats leave in its last digits."""
            found, type = matcher.meter.known(sums[name][side]), summed[name][side].type
            if not found or type.kind is not Kind.FLOAT:
                return found
            return Decimal(f"{float(found):.{7 if type.bits == 32 else 13}g}")

        return replace(
            found,
            key=tuple(each.name for each in key),
            rows=counted.rows,
            copies=counted.copies,
            columns=tuple(self._changes(counted, matcher)),
            sums={name: (total(name, 0), total(name, 1)) for name in sums},
            samples=samples_of(matcher, counted, self.columns, open) if self.with_samples else {},
            notes=(note,) if note else (),
            error=self._doubt(),
        )

    def _changes(self, counted: Counted, matcher: ByKey | AsBags) -> Iterator[ColumnChange]:
        """A factor changes every value but 0, so it is looked for only where most of those changed."""
        rows, is_keyed = counted.rows, isinstance(matcher, ByKey)
        scalable = {
            column: Aggregate(self.versions.old, f"COUNT(NULLIF({column.numbers[0].sql}, 0))")
            for column in counted.changed
            if column.numbers and (is_keyed or rows.old == rows.new)
        }
        values = dict(zip(scalable, matcher.meter.counts(list(scalable.values())), strict=True))
        asked = [c for c in values if not is_keyed or 2 * counted.changed[c] >= values[c] - rows.removed]
        factors = factors_of(asked, matcher)
        return (ColumnChange(each.name, count, factors.get(each)) for each, count in counted.changed.items())

    def _doubt(self) -> str | None:
        """Why some differences may be out of sight."""
        if hidden := self.old.hidden or self.new.hidden or next(iter(self.executor.hidden.values()), None):
            return f"{hidden} Compare with a role that sees them all."
        for relation in (self.old, self.new):
            for name in (each.name for each in self.columns):
                for inexact in relation.inexact.get(relation.find(name) or "", ()):
                    if inexact.blurs("text"):
                        return f"`{name}` {inexact.reason}. {inexact.hint}"
        return None
