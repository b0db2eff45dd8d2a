"""Checks as marks on rows: a query in which each row says which promises it breaks.

It renders the same conditions as `lowering`, so a row is marked if and only if a run would count it.
Keys are the exception, since a run counts the surplus rows and does not say which they are.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from troth.checks import measures as m
from troth.checks.model import Check
from troth.checks.rejection import may_reject, reason
from troth.sql.flavor import Flavor
from troth.sql.lowering import Scope, complete, lower, orphans
from troth.sql.plan import Statement
from troth.sql.rule_sql import RowRule, row_rule
from troth.sql.shape import ByValues, inspect


class Where(NamedTuple):
    """A condition on a row's values, as SQL."""

    predicate: str


Fault = Where | RowRule | m.Orphans | m.Duplicates
"""What is wrong with a row that a check rejects."""


def fault_of(check: Check, scope: Scope) -> Fault | None:
    """None if the check rejects no row. Raises what lowering it raises."""
    if not may_reject(check):
        return None
    measure = check.measure
    match (
        answer := inspect(measure, scope.relation, scope.flavor) if isinstance(measure, m.Shape) else measure
    ):
        case m.Orphans() | m.Duplicates():
            return answer
        case m.RowsWhere() | ByValues():
            rows = lower(answer, scope).rows
            assert rows
            return Where(rows.where)
        case m.Query():
            statement = lower(answer, scope).measurement
            assert isinstance(statement, Statement)
            return row_rule(statement.query, scope.relation, scope.flavor.dialect)
    return None


def mark(number: int) -> str:
    """The column that is 1 in the rows that have the fault of this number, and else 0."""
    return f"_troth_{number}"


def is_valid(marks: Iterable[str]) -> str:
    return " AND ".join(f"{each} = 0" for each in marks) or "TRUE"


def reasons(checks: Sequence[Check], flavor: Flavor) -> str:
    """A marked row's reasons, as one text. The checks are in the order of their marks."""
    texts = (
        f"CASE WHEN {mark(number)} = 1 THEN {flavor.text('; ' + reason(check))} ELSE '' END"
        for number, check in enumerate(checks)
    )
    joined = "\n  || ".join(texts) or flavor.text("")
    return f"SUBSTR({joined}, 3)"


def marked(scope: Scope, faults: Sequence[Fault], carried: Sequence[str], order: str) -> str:
    """The rows of a scope as a query in brackets, with a `mark` for each fault.

    `carried` are the rows' further columns. Of rows with one key, the first by `order` stays.
    """
    rows, numbered = _Layers(scope, scope.relation.sql, list(carried)), dict(enumerate(faults))
    rows.add({mark(n): fault.predicate for n, fault in numbered.items() if isinstance(fault, Where)})
    for number, fault in numbered.items():
        if isinstance(fault, RowRule):
            rows.of_a_rule(number, fault)
        elif isinstance(fault, m.Orphans):
            rows.of_orphans(number, fault)
    keys = {n: fault for n, fault in numbered.items() if isinstance(fault, m.Duplicates)}
    rows.of_keys(keys, is_valid(mark(n) for n in numbered if n not in keys), order)
    return rows.sql


@dataclass
class _Layers:
    """One SELECT around another, each of which adds marks."""

    scope: Scope
    sql: str
    carried: list[str]

    def of_a_rule(self, number: int, rule: RowRule) -> None:
        """A rule sees the contract's types. For that long, the columns as they are go by other names."""
        relation, quote = self.scope.relation, self.scope.flavor.name
        aside = {name: f"_troth_as_read_{position}" for position, name in enumerate(relation.retyped)}
        typed = [
            relation.typed_columns(quote),
            *(f"{quote(name)} AS {other}" for name, other in aside.items()),
        ]
        back = [
            f"{aside[name]} AS {quote(name)}" if name in aside else quote(name) for name in relation.columns
        ]
        inner = f"(SELECT {', '.join([*typed, *self.carried])} FROM {self.sql} AS _t) AS {rule.alias}"
        own = _as_mark(mark(number), f"(\n{rule.predicate}\n)")
        self.sql = f"(SELECT {', '.join([*back, *self.carried, own])}\nFROM {inner})"
        self.carried.append(mark(number))

    def of_orphans(self, number: int, measure: m.Orphans) -> None:
        """A join with the orphans' values. A subquery for each row may take PostgreSQL quadratic time."""
        flavor, is_nested = self.scope.flavor, measure.fields[0].repeated
        fields = [measure.fields[0].lineage[0]] if is_nested else measure.fields
        values = [self.scope.reach(field).value for field in fields]
        texts = {f"_troth_k{position}": flavor.exact_text.format(v.text) for position, v in enumerate(values)}
        keeping = flavor.name(self.scope.relation.find(str(fields[0])) or "") if is_nested else None
        listed = ", ".join(f"{sql} AS {name}" for name, sql in texts.items())
        found = orphans(measure, self.scope, keeping).select(f"DISTINCT {listed}")
        equal = " AND ".join(f"{sql} = {name}" for name, sql in texts.items())
        self.add({mark(number): "_troth_k0 IS NOT NULL"}, f"\nLEFT JOIN ({found}) AS _orphans ON {equal}")

    def of_keys(self, keys: Mapping[int, m.Duplicates], is_sound: str, order: str) -> None:
        """A row repeats a key if an earlier one that stays has it.

        Under several keys, whether that one stays depends on the other keys. The first round takes each sound
        row to stay, and so rejects too many. The second then rejects too few, and the third no longer.
        """
        stays = is_sound
        for round in (["_1", "_2", ""] if len(keys) > 1 else [""]) if keys else ():
            repeats = {mark(n) + round: self._follows(key, stays, order) for n, key in keys.items()}
            self.add(repeats)
            stays = f"{is_sound} AND {is_valid(repeats)}"

    def _follows(self, key: m.Duplicates, stays: str, order: str) -> str:
        values = [self.scope.reach(field).value for field in key.fields]
        earlier = (
            f"PARTITION BY {', '.join(value.key for value in values)} ORDER BY {order} "
            "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING"
        )
        return f"{complete(values)} AND COUNT(CASE WHEN {stays} THEN 1 END) OVER ({earlier}) > 0"

    def add(self, predicates: Mapping[str, str], join: str = "") -> None:
        if predicates:
            marks = ",\n  ".join(_as_mark(name, sql) for name, sql in predicates.items())
            self.sql = f"(SELECT _t.*,\n  {marks}\nFROM {self.sql} AS _t{join})"
            self.carried += predicates


def _as_mark(name: str, predicate: str) -> str:
    return f"CASE WHEN {predicate} THEN 1 ELSE 0 END AS {name}"
