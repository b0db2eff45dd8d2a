"""A table's time column, which says when each row arrived. It is never guessed from a name or a type."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from troth.base.errors import Mistake, Unsupported
from troth.checks.measures import Oldest, Timed, Untimed
from troth.checks.model import Check, Gap, Subject, gap
from troth.contract.model import Column, Contract, Field, Logical, Table
from troth.contract.nodes import Map
from troth.contract.references import dangling, find_element, match_name

LOAD_ID = "_dlt_load_id"
"""The column with the id of dlt's load: its time in seconds, as text that sorts in the order of time."""
LATENCY = ("latency", "ly", "freshness")
HOW_TO_NAME = "Name its time column, as in `element: orders.loaded_at`, or mark that `partitioned: true`."

_MOMENTS = (Logical.DATE, Logical.TIMESTAMP, Logical.MOMENT)
_PHYSICAL = re.compile(r"\s*(date(32|64)?|(small)?datetime\w*|timestamp\w*)\b(?!.*[\[<])", re.IGNORECASE)
_NAME = r"""(?:([^\W\d]\w*)|"([^"]+)"|`([^`]+)`)"""
_TYPE = r"[\w ]+(?:\(\d\))?"
_BY = " (by "
_LOADED_AT = re.compile(rf"{_NAME}(?:\s*::\s*{_TYPE})?|cast\(\s*{_NAME}\s+as\s+{_TYPE}\)", re.IGNORECASE)


def tells_time(column: Column) -> bool:
    """Whether the contract gives it the type of a date or a timestamp."""
    field = column.field
    is_moment = field.logical in _MOMENTS or bool(_PHYSICAL.match(field.physical or ""))
    return is_moment and not (field.repeated or column.is_measure)


def declared_time(contract: Contract, table: Table) -> Column | None:
    """The `element` of the table's latency, else its one partitioned date, else the one date in its key."""
    if named := next(_latency_columns(contract, table), None):
        return named
    partitions = [column for column in table.walk() if column.is_partitioned]
    for columns in (partitions, table.primary_key):
        if len(moments := list(filter(tells_time, columns))) == 1:
            return moments[0]
    return None


def undeclared_time(table: Table, loaded_at: str | None, has_load_id: bool) -> Field | None:
    """The time column where the contract names none: its dbt source's `loaded_at_field`, or dlt's load id."""
    name = LOAD_ID if has_load_id else None
    if loaded_at:
        if not (found := _LOADED_AT.fullmatch(loaded_at.strip())):
            reason = f"The `loaded_at_field` of {table.label} in dbt is an expression, and not a column."
            raise Unsupported(reason, HOW_TO_NAME)
        name = next(filter(None, found.groups()))
    if name is None:
        return None
    declared = match_name(name, ((str(column.field), column.field) for column in table.columns))
    return declared[0] if declared else Field(name)


def by_time(subject: Subject, check: Check) -> Check:
    """An `Untimed` check, by the table's time column if the contract declares one."""
    assert subject.table
    column = declared_time(subject.contract, subject.table)
    return by_column(check, column.field, column.label) if column else check


def by_column(check: Check, field: Field, label: str | None = None) -> Check:
    """An `Untimed` check, now that its column is known."""
    assert isinstance(check.measure, Untimed)
    measure: Timed = replace(check.measure.measure, field=field)
    return replace(check, measure=measure, expected=f"{check.expected}{_BY}{name_of(field, label)})")


def without_column(expected: str) -> str:
    """The wording that `by_column` started from, for a column that only a run could find."""
    return expected.partition(_BY)[0]


def by_undeclared(check: Check, loaded_at: str | None, has_load_id: bool) -> Check | Gap:
    """A check as a tool can take it that has only SQL: by a time column, if it needs one."""
    if not isinstance(check.measure, Untimed):
        return check
    assert check.table
    try:
        time = undeclared_time(check.table, loaded_at, has_load_id)
    except Unsupported as error:
        return gap(check.promise, error, check.severity)
    return by_column(check, time) if time else without_time(check)


def without_time(check: Check) -> Gap:
    """The gap of an `Untimed` check where only a column would do. A retention then has nothing to measure."""
    assert isinstance(check.measure, Untimed)
    if isinstance(check.measure.measure, Oldest):
        reason = "The table has no time column by which to tell the age of its rows."
        return Gap(check.promise, "unchecked", reason, HOW_TO_NAME, severity="warning")
    reason = "The table has no time column, so only `troth test` can check this."
    return Gap(check.promise, "unchecked", reason, HOW_TO_NAME, severity="warning")


def name_of(time: Field, label: str | None = None) -> str:
    return "dlt's load id" if is_load_id(time) else label or str(time)


def is_load_id(field: Field) -> bool:
    return str(field).lower() == LOAD_ID


def property_of(entry: Map) -> str:
    """A service level's `property`, in one spelling."""
    return "".join(filter(str.isalpha, (entry.text("property") or "").lower()))


def subjects_of(contract: Contract, entry: Map, use_default: bool) -> list[Subject]:
    """What a service level's element names: columns, tables, or with no element the whole contract."""
    element = entry.scalar("element") or (contract.node.scalar("slaDefaultElement") if use_default else None)
    if not element:
        return [Subject(contract)]
    whole = element.resolved().strip()
    subjects = []
    for text in [whole] if find_element(whole, contract) else map(str.strip, whole.split(",")):
        found = [Subject(contract, target.table, target.column) for target in find_element(text, contract)]
        found = found or [
            Subject(contract, t) for t in match_name(text, ((t.name, t) for t in contract.tables))
        ]
        if not found:
            raise dangling("dangling-sla-element", element, text, contract)
        subjects += found
    return subjects


def _latency_columns(contract: Contract, table: Table) -> Iterator[Column]:
    for entry in contract.service_levels:
        if property_of(entry) in LATENCY:
            with suppress(Mistake):  # which its own promise reports
                named = subjects_of(contract, entry, use_default=True)
                columns = (each.column for each in named if each.table is table and each.column)
                yield from (column for column in columns if not column.field.repeated)
