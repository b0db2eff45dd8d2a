"""What PostgreSQL's enums and domains say of the columns that have them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from troth.engines.catalog import Entry, Labels, Unproven
from troth.engines.protocol import Engine
from troth.sql.flavors.postgres import POSTGRES

NOT_VALID = "It is NOT VALID, so older rows were never checked."

_TYPES = """
SELECT t.oid, t.typtype::text, format_type(t.oid, NULL), t.typarray, t.typbasetype,
  format_type(t.typbasetype, t.typtypmod), t.typnotnull,
  ARRAY(SELECT enumlabel::text FROM pg_catalog.pg_enum WHERE enumtypid = t.oid ORDER BY enumsortorder)
FROM pg_catalog.pg_type t WHERE t.typtype IN ('d', 'e')
"""
_CHECKS = """
SELECT contypid, pg_get_expr(conbin, 0), convalidated FROM pg_catalog.pg_constraint
WHERE contypid <> 0 AND contype = 'c' ORDER BY conname
"""
# As the server writes a condition, a name in capitals is quoted. So a bare VALUE is the keyword.
_VALUE = re.compile(r"""'(?:[^']|'')*'|"(?:[^"]|"")*"|\b(VALUE)\b""")


@dataclass(frozen=True)
class _Enum:
    labels: tuple[str, ...]


@dataclass(frozen=True)
class _Array:
    element: int


@dataclass(frozen=True)
class _Domain:
    name: str
    base: int
    base_spelling: str
    not_null: bool
    checks: list[tuple[str, bool]] = field(default_factory=list)
    """Each condition, and whether it was validated."""


UserTypes = Mapping[int, _Enum | _Array | _Domain]
"""The enums, the domains and the arrays of either, by oid."""


class TypedColumn(NamedTuple):
    name: str
    sql: str
    type: int
    spelling: str
    has_loose_collation: bool
    doubt: str | None
    """Why its values need not be of its type."""
    null_doubt: str | None
    """Why it may be NULL though its domain may not."""


def read_user_types(engine: Engine) -> UserTypes:
    types: dict[int, _Enum | _Array | _Domain] = {}
    for oid, kind, name, array, base, base_spelling, not_null, labels in engine.fetch(_TYPES):
        types[oid] = _Enum(tuple(labels)) if kind == "e" else _Domain(name, base, base_spelling, not_null)
        types[array] = _Array(oid)
    for oid, condition, is_valid in engine.fetch(_CHECKS):
        if isinstance(domain := types.get(oid), _Domain):
            domain.checks.append((condition, is_valid))
    return types


def add_type_facts(entry: Entry, column: TypedColumn, types: UserTypes) -> None:
    """Add what a column's type establishes, through all the domains and arrays that it is made of."""
    type, spelling, depth = types.get(column.type), column.spelling, 0
    while isinstance(type, _Domain | _Array):
        if isinstance(type, _Array):
            type, depth = types.get(type.element), depth + 1
        else:
            _add_domain(entry, column, type, depth, is_of_enum=isinstance(types.get(type.base), _Enum))
            spelling = spelling if depth else type.base_spelling
            type = types.get(type.base)
    if isinstance(type, _Enum):
        entry.labels[column.name] = Labels(type.labels, depth, column.doubt)
    if not column.has_loose_collation:
        entry.types[column.name] = POSTGRES.type("enum" if type and not depth else spelling)


def _add_domain(entry: Entry, column: TypedColumn, domain: _Domain, depth: int, is_of_enum: bool) -> None:
    def on_column(condition: str) -> str:
        value = f"_item{depth}" if depth else column.sql
        if is_of_enum:  # an enum's operators do not take its domains
            value = f"({value})::{domain.base_spelling}"
        if column.has_loose_collation:  # a domain's CHECK does not heed it, and a pattern would refuse it
            value = f'({value} COLLATE "default")'
        sql = _VALUE.sub(lambda found: value if found[1] else found[0], condition)
        for level in range(depth, 0, -1):
            array = f"_item{level - 1}" if level > 1 else column.sql
            items = f"(SELECT unnest({array}) AS _item{level}) AS _items{level}"
            sql = f"(NOT EXISTS (SELECT 1 FROM {items} WHERE NOT {sql}))"
        return sql

    null_doubt = column.doubt or column.null_doubt
    is_asked = any((each.kind, each.columns) == ("required", (column.name,)) for each in entry.unproven)
    if domain.not_null and depth:
        entry.add_check(on_column("(VALUE IS NOT NULL)"), column.doubt, domain.name)
    elif domain.not_null and not null_doubt:
        entry.required.add(column.name)
    elif domain.not_null and null_doubt and column.name not in entry.required and not is_asked:
        entry.unproven.append(Unproven("required", (column.name,), null_doubt))
    for condition, is_valid in domain.checks:
        doubt = null_doubt if " NULL" in condition else column.doubt
        entry.add_check(on_column(condition), doubt if is_valid else NOT_VALID, domain.name)
