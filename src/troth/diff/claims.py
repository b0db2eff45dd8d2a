"""From compiled checks to claims, in which two ways of saying one thing are equal."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import replace
from decimal import Decimal

from troth.checks import conditions as c
from troth.checks import measures as m
from troth.checks.model import NONE, Check
from troth.contract.model import Field, Logical, Table
from troth.contract.nodes import as_number
from troth.contract.variables import COLUMN_PLACEHOLDERS, TABLE_PLACEHOLDERS
from troth.diff.implication import Claim

Naming = Callable[[Table, Field | None], str]
"""The name of a table, or of one of its columns, that both versions share."""

_SQL_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|'(?:\\.|[^']|'')*'|"(?:[^"]|"")*"|\$(\w*)\$.*?\$\1\$|\w+|\S""", re.DOTALL
)


def claims(checks: Iterable[Check], name: Naming) -> Iterator[Claim]:
    """What exists, and its type, is compared by structure instead."""
    for check in checks:
        assert check.table
        columns = tuple(name(check.table, field) for field in m.fields_of(check.measure))
        for kind, about, detail in _measured(check, check.table, columns, name):
            fails = check.severity == "error"
            yield Claim(
                kind, about, detail, check.thresholds, check.percent, fails, check.promise, check.expected
            )


def sql_tokens(sql: str) -> list[str]:
    """Without spacing, the case of words, a closing semicolon, and comments that hold no Jinja."""
    tokens = (match[0] for match in _SQL_TOKEN.finditer(sql))
    live = (token for token in tokens if not token.startswith(("--", "/*")) or re.search(r"\{[{%]", token))
    words = [token.lower() if token[0].isalnum() or token[0] == "_" else token for token in live]
    return words[:-1] if words[-1:] == [";"] else words


def _measured(
    check: Check, table: Table, columns: tuple[str, ...], name: Naming
) -> Iterator[tuple[str, tuple[str, ...], Hashable]]:
    match measure := check.measure:
        case m.RowsWhere(field, condition):
            # To forbid any of several things is to forbid each.
            parts = (
                condition.conditions
                if isinstance(condition, c.AnyOf) and check.thresholds == NONE
                else [condition]
            )
            yield from (("rows", columns, _plain(part, field)) for part in parts)
        case m.Duplicates():
            yield "duplicates", tuple(sorted(columns)), None
        case m.Orphans():
            theirs = (name(measure.parent, field) for field in measure.parent_fields)
            pairs = sorted(zip(columns, theirs, strict=True))
            parent = (
                measure.parent_contract.id,
                name(measure.parent, None),
                tuple(each for _, each in pairs),
            )
            yield "orphans", tuple(each for each, _ in pairs), parent
        case m.Query(sql):
            spelt = dict.fromkeys(TABLE_PLACEHOLDERS, name(table, None))
            spelt |= dict.fromkeys(COLUMN_PLACEHOLDERS, columns[0]) if columns else {}
            filled = re.sub(r"\$?\{(\w+)\}", lambda match: spelt.get(match[1], match[0]), sql)
            own_name = {table.name.lower(): name(table, None).lower()}
            yield "query", (), " ".join(own_name.get(token, token) for token in sql_tokens(filled))
        case m.RowCount() | m.Newest() | m.Oldest():
            yield type(measure).__name__, columns, None
        case m.Zoned(_, detail) | m.ElementType(_, detail) | m.TableKind(detail):
            yield type(measure).__name__, columns, detail


def _plain(condition: c.Condition, field: Field) -> c.Condition:
    """1.0 is 1 in a column of numbers, and an integer above 0 is at least 1."""
    match condition:
        case c.Not(inner):
            return c.Not(_plain(inner, field))
        case c.AnyOf(parts):
            return c.AnyOf(tuple(_plain(part, field) for part in parts))
        case c.OneOf(texts) if field.logical in (Logical.INTEGER, Logical.NUMBER):
            return c.OneOf(
                frozenset(text if (n := as_number(text)) is None else _digits(n) for text in texts)
            )
        case c.InRange(low, high) if field.logical is Logical.INTEGER:
            return replace(
                condition, low=low and _whole(low, low=True), high=high and _whole(high, low=False)
            )
    return condition


def _digits(number: Decimal) -> str:
    text = f"{number:f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _whole(bound: c.Bound, low: bool) -> c.Bound:
    if not isinstance(bound.point, Decimal):
        return bound
    if bound.inclusive:
        return c.Bound(Decimal(math.ceil(bound.point) if low else math.floor(bound.point)))
    return c.Bound(Decimal(math.floor(bound.point) + 1 if low else math.ceil(bound.point) - 1))
