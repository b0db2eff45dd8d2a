"""What a contract says of a table beside its tests: descriptions, tags, types and a source's freshness."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

from troth.checks.measures import Newest
from troth.checks.model import Check, NoOlderThan
from troth.checks.time_column import is_load_id
from troth.contract.model import Column, Element, Field, Logical, Table
from troth.contract.nodes import plain
from troth.dbt.layout import Entry
from troth.dbt.sync import markers
from troth.dbt.sync.adapters import Adapters, DataType
from troth.dbt.sync.markers import original_setting, setting
from troth.dbt.sync.properties import columns_in, declared_columns
from troth.dbt.sync.resolve import Model, seed_values
from troth.dbt.sync.spelling import literal, needs_quotes
from troth.dbt.sync.tests import TestWriter
from troth.dbt.sync.wanted import Wanted
from troth.sql.assumed import type_of
from troth.sql.flavor import Flavor, spell
from troth.sql.types import COMMON_TYPES, Kind, Type

_BY_LOGICAL = {
    Logical.STRING: "text",
    Logical.INTEGER: "bigint",
    Logical.DATE: "date",
    Logical.BOOLEAN: "boolean",
}
_GUESSES = {
    "integer": re.compile(r"[-+]?[$€£]?\d[\d,]*(\.0*)?%?"),
    "double precision": re.compile(r"[-+]?[$€£]?(\d[\d,]*\.?\d*|\.\d+)([eE][-+]?\d+)?%?"),
    "date": re.compile(r"\d{4}-\d\d-\d\d"),
    "timestamp": re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d\S*)?"),
    "boolean": re.compile("true|false", re.IGNORECASE),
}
_TIME_OF_DAY = re.compile(r"[T ][0:.]*[1-9]")

_PERIODS = (("day", 86_400), ("hour", 3_600), ("minute", 60))


def wanted_for(
    table: Table, model: Model, parent: Entry, checks: Sequence[Check], writer: TestWriter, enforce: bool
) -> Wanted:
    """What a table wants of its node, tests aside. What someone set there or on its `parent` stays."""
    adapters, node, entry = writer.adapters, model.node, model.entries[-1]
    wanted = _documentation(table, writer.is_plain)
    if writer.is_plain and wanted.tags:
        elsewhere = set(_tags_elsewhere(model, parent)).difference(_listed(markers.get(entry, "tags")))
        wanted.tags = [tag for tag in wanted.tags if tag not in elsewhere]
    declared, stated = declared_columns(table, writer.template), model.stated_types()
    builds = model.is_enforced_by_author
    listed = (column for each in reversed(model.entries) for column in columns_in(each))
    whose = {str(column["name"]).casefold(): markers.whose_data_type(column) for column in listed}
    for name, column in declared.items():
        own = wanted.columns[name] = _documentation(column, writer.is_plain)
        own.is_enforced = builds
        # Never from the logical type: dbt's check of types allows no widening.
        is_typed = builds or not writer.is_plain or name.casefold() in stated
        if not (type := is_typed and DataType.of_field(column.field, adapters)):
            continue
        if writer.is_plain and not builds:
            spelling = _plain_data_type(type, stated.get(name.casefold()), whose.get(name.casefold()))
        else:
            spelling = _data_type(type, stated.get(name.casefold()), builds)
        if spelling:
            own.properties = {"data_type": literal(spelling)} | own.properties
    if node.kind == "seed":
        wanted.settings |= _column_types(
            model, declared, adapters, trusts_guess=writer.is_plain and not enforce
        )
    settings = ("loaded_at_field", "loaded_at_query", "freshness.error_after", "freshness.warn_after")
    if (
        node.kind == "source"
        and all(_is_free(entry, path) for path in settings)
        and not markers.get(parent, "freshness")
    ):
        wanted.settings |= _freshness(table, checks, adapters)
    return wanted


def _documentation(element: Element, is_plain: bool) -> Wanted:
    description = element.description
    only_for_troth = (
        "dbtModel",
        "dbtNoTestsFor",
        "dbtSplit",
        *(("dbtSource", "dbtGenericTests") if is_plain else ()),
    )
    meta = {**element.custom_properties.entries, "classification": element.node.get("classification")}
    return Wanted(
        properties={"description": literal(description)} if description else {},
        tags=[literal(tag) for tag in element.tags],
        settings={
            f"meta.{name}": literal(plain(value, resolved=False))
            for name, value in meta.items()
            if value and name not in (markers.KEY, *only_for_troth)
        },
    )


def _data_type(type: DataType, stated: str | None, builds: bool) -> str | None:
    """A column's `data_type`, or None to leave it. It only documents, unless dbt `builds` from it."""
    if builds and (type.fault or (stated and type.accepts(stated))):
        return None
    return type.physical if stated == type.physical else type.spelling or type.physical


def _plain_data_type(type: DataType, stated: str | None, whose: str | None) -> str | None:
    """The `data_type` of a column that is not enforced. An author's follows once the two have agreed."""
    if not stated or whose == "added":
        return None
    if type.accepts(stated):
        return stated
    return _data_type(type, stated, builds=False) if whose else None


def _tags_elsewhere(model: Model, parent: Entry) -> Iterator[str]:
    """The tags that a node has from its code, its source, its other entry or dbt_project.yml."""
    in_yaml = (markers.get(entry, "tags") for entry in (parent, *model.entries))
    for tags in (model.own_code.setting("tags"), *in_yaml, *model.all_in_project("tags")):
        yield from _listed(tags)


def _listed(tags: object) -> list[str]:
    return [str(tag) for tag in (tags if isinstance(tags, list) else [tags]) if tag]


def _is_free(entry: Entry, path: str) -> bool:
    return setting(entry, path) is None or path in markers.managed(entry)


def _freshness(table: Table, checks: Sequence[Check], adapters: Adapters) -> dict[str, Any]:
    """The settings for `dbt source freshness`. It has one column, so the strictest promise chooses it."""
    ages = [
        (
            check.severity != "error",
            threshold.age.months * 30 * 86_400 + threshold.age.seconds,
            check.measure.field,
        )
        for check in checks
        if isinstance(check.measure, Newest) and not check.measure.field.parent and not check.has_variable
        for threshold in check.thresholds
        if isinstance(threshold, NoOlderThan)
    ]
    if not ages:
        return {}
    ages.sort(key=lambda age: age[:2])
    column = next((column for column in table.columns if column.field == ages[0][2]), None)
    if not column or is_load_id(column.field):  # only the test can read it
        return {}
    loaded_at = _loaded_at(column, adapters.main) if adapters.are_usual else _timestamp(column, adapters)
    if not loaded_at:
        return {}
    settings: dict[str, Any] = {"loaded_at_field": literal(loaded_at)}
    for only_warns, seconds, field in ages:
        if field == column.field:
            period, size = next((unit for unit in _PERIODS if seconds % unit[1] == 0), _PERIODS[-1])
            limit = {"count": max(1, math.ceil(seconds / size)), "period": period}
            settings.setdefault(f"freshness.{'warn' if only_warns else 'error'}_after", limit)
    return settings


def _timestamp(column: Column, adapters: Adapters) -> str | None:
    """The column, if dbt can take it as it is. The test sees to any other."""
    name, type = str(column.field), type_of(column, adapters.main)
    if type.kind is not Kind.TIMESTAMP or (column.field.zone and not type.zoned):
        return None
    return adapters.agreed(lambda flavor: flavor.name(name)) if needs_quotes(name) else name


def _loaded_at(column: Column, flavor: Flavor) -> str | None:
    """SQL for the column as an instant, on DuckDB and PostgreSQL."""
    name, type = str(column.field), type_of(column, flavor)
    sql = flavor.name(name) if needs_quotes(name) else name
    if column.field.format and type.kind not in (Kind.DATE, Kind.TIMESTAMP):
        return None  # only the test can read it
    if type.kind is Kind.DATE:
        sql = f"(cast({sql} as timestamp) + interval '1 day')"  # a date counts as the end of that day
    elif type.kind is not Kind.TIMESTAMP or (type.assumed and column.field.zone):
        # One cast for all would drop a text's offset, and read an instant in the session's zone.
        has_offset = f"translate(cast({sql} as text), '-Z', '++') like '%:%+%'"
        local = f"cast({sql} as timestamp) at time zone {flavor.text(column.field.zone or 'UTC')}"
        return f"case when {has_offset} then cast({sql} as timestamptz) else {local} end"
    if column.field.zone and not type.zoned:
        return f"{sql} at time zone {flavor.text(column.field.zone)}"
    return sql


def _column_types(
    seed: Model, declared: Mapping[str, Column], adapters: Adapters, trusts_guess: bool
) -> dict[str, Any]:
    """A seed's `column_types`. Without one, dbt guesses a column's type, and 007 becomes 7.

    A type that the project gives a column stays, unless it breaks the contract. With `trusts_guess`, so
    does the guess.
    """
    entry, found, settings = seed.entries[0], seed_values(seed), {}
    in_project = seed.in_project("column_types") if seed.code else None
    headers = {name.casefold(): name for name in found}
    for name, column in declared.items():
        header = name if name in found else headers.get(name.casefold(), name)
        path, cells = f"column_types.{header}", found.get(header, ())
        own = original_setting(entry, path) or (
            in_project.get(header) if isinstance(in_project, dict) else None
        )
        type = DataType.of_field(column.field, adapters)
        if own and (not type or type.accepts(str(own))):
            continue
        type = type or _by_logical(column.field, cells, path in markers.managed(entry), adapters)
        if type and trusts_guess and not own and cells and type.accepts(guessed_type(cells)):
            continue
        if type and not (type.fault or any(_rounds(f.type(type.physical), cells) for f in type.flavors)):
            settings[path] = literal(type.spelling)
    return settings


def guessed_type(cells: Sequence[str]) -> str:
    """The type that dbt gives a seed's column with these values."""
    values = [cell.strip() for cell in cells if cell.strip().lower() not in ("", "null")]
    return next((type for type, pattern in _GUESSES.items() if all(map(pattern.fullmatch, values))), "text")


def _by_logical(field: Field, cells: Sequence[str], is_set: bool, adapters: Adapters) -> DataType | None:
    """A seed column's type by its logical type. dbt's own guess for integers stands while they fit it."""
    if field.logical not in _BY_LOGICAL or (field.format and field.logical is Logical.DATE):
        return None
    if field.logical is Logical.INTEGER and not is_set and all(abs(n) < 2**31 for n in _numbers(cells)):
        return None
    type = COMMON_TYPES[_BY_LOGICAL[field.logical]]
    return DataType.of(adapters.agreed(lambda flavor: spell(type, flavor)) or type.name, adapters)


def _rounds(type: Type, cells: Sequence[str]) -> bool:
    """Whether the load would round a value to fit this type, so that no test could see what it was."""
    if type.kind is Kind.DATE:
        return any(map(_TIME_OF_DAY.search, cells))
    return type.scale is not None and any(_decimals(number) > type.scale for number in _numbers(cells))


def _decimals(number: Decimal) -> int:
    _, digits, exponent = number.as_tuple()
    text = "".join(map(str, digits))
    return -int(exponent) - (len(text) - len(text.rstrip("0"))) if number else 0


def _numbers(cells: Sequence[str]) -> Iterable[Decimal]:
    for cell in cells:
        try:
            number = Decimal(cell)
        except InvalidOperation:
            continue
        if number.is_finite():
            yield number
