"""A Mermaid entity-relationship diagram: tables, columns, types, keys and relationships."""

import re
from collections.abc import Callable, Sequence

from troth.base.text import mermaid_text
from troth.checks import measures as m
from troth.checks.model import NONE, Check, Promise
from troth.contract.model import Column, Table
from troth.exporting.job import Job, identifier

_MOST_CHARACTERS = 50_000
_KEYS = ("PK", "FK", "UK")

Carry = Callable[[Promise], None]
"""A function that is told of each promise that the diagram shows."""


def export(job: Job) -> str:
    text, _ = diagram(job.tables, job.checks, job.carry)
    if len(text) > _MOST_CHARACTERS:
        limit = f"Mermaid draws {_MOST_CHARACTERS:,} characters unless `maxTextSize` is raised."
        job.notes.append(f"{limit} Try --schema-name.")
    return text


def diagram(
    tables: Sequence[Table], checks: Sequence[Check], carry: Carry = lambda _: None, only_keys: bool = False
) -> tuple[str, dict[Table, str]]:
    """The diagram of these tables and their parents, and each one's id in it."""
    references = [(check, check.measure) for check in checks if isinstance(check.measure, m.Orphans)]
    own: dict[Table | None, list[Check]] = {table: [] for table in tables}
    for check in checks:
        own.get(check.table, []).append(check)
    drawn = dict.fromkeys([*tables, *(measure.parent for _, measure in references)])
    ids = {table: f"t{number}" for number, table in enumerate(drawn, 1)}
    lines = ["erDiagram"]
    for table, id in ids.items():
        entity = f'  {id}["{mermaid_text(table.label)}"]'
        lines += (
            [f"{entity} {{", *_attributes(table, own[table], carry, only_keys), "  }"]
            if table in own
            else [entity]
        )
    for check, measure in references:
        if check.table:
            label = mermaid_text(", ".join(map(str, measure.fields)))
            line = _cardinality(measure, own[check.table])
            lines.append(f'  {ids[measure.parent]} {line} {ids[check.table]} : "{label}"')
            carry(check.promise)
    return "\n".join(lines) + "\n", ids


def _attributes(table: Table, own: Sequence[Check], carry: Carry, only_keys: bool) -> list[str]:
    columns = {column.field: column for column in table.walk() if not column.is_measure}
    keys: dict[object, set[str]] = {field: set() for field in columns}
    for check in own:
        if key := _key(check):
            for field in m.fields_of(check.measure):
                keys.get(field, set()).add(key)
        is_type = isinstance(check.measure, m.PhysicalType) or (
            isinstance(check.measure, m.LogicalType) and not check.measure.field.format
        )
        if key or is_type or isinstance(check.measure, m.TablePresent | m.ColumnPresent | m.Undeclared):
            carry(check.promise)
    required = {check.required_field: check for check in own}
    for field in columns.keys() & required.keys():
        carry(required[field].promise)
    shown = {field: column for field, column in columns.items() if keys[field] or not only_keys}
    return [_attribute(column, keys[field], field in required, only_keys) for field, column in shown.items()]


def _key(check: Check) -> str | None:
    if check.constraint == "primary_key":
        return "PK"
    if isinstance(check.measure, m.Duplicates) and len(check.measure.fields) == 1:
        return "UK" if _is_strict(check) else None
    return "FK" if isinstance(check.measure, m.Orphans) else None


def _is_strict(check: Check) -> bool:
    return check.thresholds == NONE and check.severity == "error"


def _attribute(column: Column, keys: set[str], required: bool, is_brief: bool) -> str:
    """A column's line. Mermaid takes few characters in a name or a type, so the rest is in the comment."""
    name = _word(column.label)
    type = _word(column.logical_type or column.field.logical or "any")
    remarks = [column.label if name != column.label else None, column.physical_type]
    if required and "PK" not in keys:
        remarks.append("required")
    comment = mermaid_text(", ".join(filter(None, remarks[:1] if is_brief else remarks)))
    marks = ", ".join(key for key in _KEYS if key in keys)
    return "    " + " ".join(filter(None, (type, name, marks, comment and f'"{comment}"')))


def _word(text: str) -> str:
    word = identifier(text)
    return f"{word}_" if re.fullmatch("|".join(_KEYS), word, re.IGNORECASE) else word


def _cardinality(reference: m.Orphans, own: Sequence[Check]) -> str:
    is_required = set(reference.fields) <= {each.required_field for each in own}
    is_unique = any(each.measure == m.Duplicates(reference.fields) and _is_strict(each) for each in own)
    return f"{'||' if is_required else '|o'}--{'o|' if is_unique else 'o{'}"
