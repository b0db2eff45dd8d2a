"""The SQL by which a run that reads only new rows still judges the whole table's rules and keys."""

import re
from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal

from troth.checks import measures as m
from troth.contract.model import Table
from troth.sql.lowering import Lowered, Scope, duplicates, flatten, source_of
from troth.sql.plan import Aggregate, Statement
from troth.sql.rule_sql import own_count
from troth.sql.types import Kind

_MOVES_WITH_THE_CLOCK = re.compile(r"'[^']*\b(now|today|yesterday|tomorrow)\b", re.IGNORECASE)


def counted_by(rule: Lowered, scope: Scope, table: Table) -> str | None:
    """The predicate of a rule that only counts rows of its table, each of which counts alike in every run."""
    assert isinstance(rule.measurement, Statement)
    relation = scope.relation
    predicate = own_count(rule.measurement.query, relation)
    if not predicate or _MOVES_WITH_THE_CLOCK.search(predicate):
        return None
    # A file's column of no declared type has the type that all its values have, which a new file may change.
    typed = {
        relation.find(str(each.field)) for each in table.columns if each.field.logical or each.field.physical
    }
    guessed = (name for name, type in relation.columns.items() if type.loose and name not in typed)
    return None if any(name.lower() in predicate.lower() for name in guessed) else predicate


def count_where(predicate: str, rows: Scope) -> Aggregate:
    """A rule's count among some rows. A rule sees a file's columns as the contract's types."""
    relation = rows.relation
    if relation.selection and relation.view:
        relation = replace(relation, sql=relation.view)
    return Aggregate(source_of(relation, rows.flavor), f"COUNT(CASE WHEN ({predicate}) THEN 1 END)")


def is_enforced(key: m.Duplicates, scope: Scope) -> bool:
    return scope.relation.enforces_key(map(str, key.fields))


def key_range(key: m.Duplicates, rows: Scope) -> list[Aggregate]:
    """The least and the greatest value of the key's first whole number, if it has one."""
    return [
        Aggregate(rows.source, f"{end}({sql})")
        for sql in _whole_numbers(key, rows)[:1]
        for end in ("MIN", "MAX")
    ]


def _whole_numbers(key: m.Duplicates, scope: Scope) -> list[str]:
    values = (scope.reach(field).value for field in key.fields if not field.parent)
    return [value.sql for value in values if value.type.kind is Kind.INTEGER]


def repeats_of(key: m.Duplicates, whole: Scope, new: Scope, ends: Sequence[object]) -> Aggregate | None:
    """The table's surplus rows that have a key of the new rows. None where counting all is no dearer.

    `ends` is the `key_range` of the new rows. Where keys rise, that leaves few old ones to compare.
    """
    if whole.relation.is_partial or is_enforced(key, whole) or not whole.flavor.tuning.hash_joins:
        return None
    if ends and all(isinstance(end, Decimal) for end in ends):
        within = f"{_whole_numbers(key, whole)[0]} BETWEEN {ends[0]} AND {ends[1]}"
        whole = replace(whole, relation=replace(whole.relation, selection=None).where(within))
    surplus = duplicates(key.fields, whole, among=new).measurement
    assert isinstance(surplus, Aggregate)
    return surplus


def parent_probes(reference: m.Orphans, scope: Scope, greatest: str) -> list[Aggregate]:
    """A hash of the parent's keys, its greatest, and the hash of those up to an earlier greatest.

    Only a key of one whole number has a greatest, and only if the history may hold it. A parent that merely
    gains such keys keeps the last hash.
    """
    if not (hashing := scope.flavor.hashing):
        return []
    source, values = flatten(reference.parent_fields, scope.relations[reference.parent], scope)
    keys = Aggregate(source, hashing.digest.format(", ".join(value.text for value in values)))
    is_secret = any(
        each.is_sensitive for each in reference.parent.walk() if each.field in reference.parent_fields
    )
    if len(values) > 1 or values[0].type.kind is not Kind.INTEGER or is_secret:
        return [keys, Aggregate(source, "MAX(CASE WHEN FALSE THEN 0 END)"), keys]
    key, is_bounded = values[0].sql, re.fullmatch(r"-?\d+", greatest)
    earlier = replace(keys, source=f"{source} WHERE {key} <= {greatest}") if is_bounded else keys
    return [keys, Aggregate(source, f"MAX({key})"), earlier]
