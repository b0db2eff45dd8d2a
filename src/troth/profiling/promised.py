"""What a contract already says of a table. That is not asked again."""

from dataclasses import dataclass, field, replace

from troth.base.errors import Unsupported
from troth.checks import conditions as c
from troth.checks import measures as m
from troth.checks.compiler import Compiled
from troth.checks.model import Check
from troth.checks.time_column import declared_time
from troth.contract.model import Column, Table
from troth.drafting.values import unpromised_values
from troth.engines.catalog import Entry, Unproven
from troth.sql.flavor import Flavor
from troth.sql.relation import Relation
from troth.sql.shape import Seen, inspect


@dataclass
class Promised:
    """A table's promises, by the real names of its columns."""

    table: Table
    columns: dict[str, Column] = field(default_factory=dict)
    missing: list[Column] = field(default_factory=list)
    mistyped: set[str] = field(default_factory=set)
    conditions: dict[str, set[type]] = field(default_factory=dict)
    """The kinds of condition that each column's values are held to, whatever the threshold."""
    unique: set[frozenset[str]] = field(default_factory=set)
    referring: set[frozenset[str]] = field(default_factory=set)
    queries: list[str] = field(default_factory=list)
    types: set[str] = field(default_factory=set)
    """Those of its promises."""
    has_time: bool = False
    counts_rows: bool = False

    def restricts(self, column: str, *kinds: type) -> bool:
        """Whether a column's values are held to any of these kinds of condition."""
        return not self.conditions.get(column, set()).isdisjoint(kinds)

    @property
    def primary_key(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.is_primary_key]

    def is_unique(self, name: str) -> bool:
        return name in self.columns and self.columns[name].is_unique

    def is_required(self, name: str) -> bool:
        return name in self.columns and (self.columns[name].is_required or self.columns[name].is_primary_key)

    def lacking(self, entry: Entry) -> Entry:
        """The catalog entry with only those constraints that the contract lacks, all as unproven."""
        why = "The contract does not promise it."
        keys = filter(None, [entry.primary_key, *entry.unique])
        constraints = [
            *(Unproven("required", (name,), why) for name in sorted(entry.required)),
            *(Unproven("unique", key, why) for key in keys),
            *(Unproven("reference", key.columns, why, key) for key in entry.foreign_keys),
            *entry.unproven,
        ]
        unproven = [each for each in constraints if not self._has(each)]
        return replace(
            unpromised_values(entry, self.columns, self.restricts, self.queries), unproven=unproven
        )

    def _has(self, constraint: Unproven) -> bool:
        if constraint.kind == "required":
            return self.restricts(constraint.columns[0], c.IsNull)
        keys = self.unique if constraint.kind == "unique" else self.referring
        return frozenset(constraint.columns) in keys

    def name(self, column: str) -> str:
        """The contract's name for a column."""
        return self.columns[column].name if column in self.columns else column


def promised_by(compiled: Compiled, table: Table, relation: Relation, flavor: Flavor) -> Promised:
    promised = Promised(table, has_time=bool(declared_time(compiled.contract, table)))
    for column in table.columns:
        if name := relation.find(str(column.field)):
            promised.columns[name] = column
        elif not column.is_measure:
            promised.missing.append(column)
    for check in compiled.checks:
        if check.table is table:
            _add_check(check, promised, relation, flavor)
    return promised


def _add_check(check: Check, promised: Promised, relation: Relation, flavor: Flavor) -> None:
    names = [relation.find(str(each)) or "" for each in m.fields_of(check.measure)]
    promised.types.add(check.promise.type)
    match check.measure:
        case m.RowsWhere(_, condition):
            promised.conditions.setdefault(names[0], set()).update(map(type, c.atoms(condition)))
        case m.Duplicates():
            promised.unique.add(frozenset(names))
        case m.RowCount():
            promised.counts_rows = True
        case m.Query(sql):
            promised.queries.append(sql)
        case m.Orphans():
            promised.referring.add(frozenset(names))
        case m.LogicalType() | m.PhysicalType() if names[0]:
            try:
                seen = inspect(check.measure, relation, flavor)
            except Unsupported:
                return
            if isinstance(seen, Seen) and not seen.holds:
                promised.mistyped.add(names[0])
