"""Comparing two versions of one contract: its status, servers, tables, columns, types and promises."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from troth.base.findings import Span
from troth.checks.columns import KEYS, OPTIONS
from troth.checks.compiler import Compiled
from troth.checks.measures import fields_of
from troth.contract.model import Column, Contract, Field, Logical, Server, Table
from troth.contract.nodes import Map
from troth.contract.server_types import DATABASE_KEYS, PATH_KEYS, standard_type
from troth.diff import metadata, pairing, promises
from troth.diff.constraints import Constraint, constraints_of
from troth.diff.model import Delta
from troth.diff.pairing import pair
from troth.sql.flavor import Flavor
from troth.sql.types import KINDS, Kind, Type

# The keys that are compared by meaning here, and so are no mere metadata.
_OF_CONTRACT = ("id", "version", "status", "servers", "schema", "slaProperties", "slaDefaultElement")
_OF_TABLE = ("name", "physicalName", "physicalType", "properties", "quality", "relationships")
_OF_COLUMN = (*_OF_TABLE, *KEYS, "primaryKeyPosition", "logicalType", "logicalTypeOptions", "items", "map")


_NOT_A_PLACE = ("server", "id", "description", "environment", "roles", "customProperties")
_SETTINGS = {
    *(key for each in DATABASE_KEYS.values() for key in each.levels),
    *("port", "path", "location", "endpointUrl", "format", "delimiter", "encoding", "decimalSeparator"),
}
_DEFAULTS = {
    ("duckdb", "schema", "main"),
    *((type, "port", str(each.port)) for type, each in DATABASE_KEYS.items()),
}


_NARROWER = {
    (Logical.INTEGER, Logical.NUMBER),
    (Logical.VECTOR, Logical.ARRAY),
    (Logical.MAP, Logical.OBJECT),
    *((logical, Logical.MOMENT) for logical in (Logical.DATE, Logical.TIMESTAMP, Logical.TIME)),
}


def compare(old: Compiled, new: Compiled, flavors: Sequence[Flavor]) -> Iterator[Delta]:
    """The deltas between two versions of a contract. Types are compared as the engines of `flavors` would."""
    before, after = old.contract, new.contract
    if before.id != after.id:
        yield Delta("contract-id-changed", f"The id {before.id} became {after.id}.", after.node.span_of("id"))
    yield from _status(before, after)
    yield from _servers(before, after)
    tables = pairing.tables(before, after)
    for table in tables.removed:
        yield Delta(
            "table-removed", f"The table {table.label} is gone.", after.node.span_of("schema"), table.label
        )
    for table in tables.added:
        yield Delta("table-added", f"The table {table.label} is new.", table.node.span, table.label)

    successors: dict[tuple[Table, Field | None], Table | Column] = {}
    for was, now in tables.pairs:
        successors[was, None] = now
        for siblings in pairing.columns(was.columns, now.columns):
            successors |= {(was, each.field): successor for each, successor in siblings.pairs}
    for was, now in tables.pairs:
        deltas = [*_table(was, now, old, new, flavors), *_promises(old, new, was, now, successors)]
        yield from (replace(delta, table=was.label) for delta in deltas)
    yield from promises.compare_unchecked(old, new)
    yield from metadata.compare(before.node, after.node, "The contract", _OF_CONTRACT)


def _status(old: Contract, new: Contract) -> Iterator[Delta]:
    was, now = old.status, new.status
    if was == now:
        return
    if now == "retired":
        rule = "contract-withdrawn" if was == "deprecated" else "contract-retired"
    elif new.is_draft and not old.is_draft and was != "retired":
        rule = "contract-unreleased"
    else:
        rule = "status-changed"
    yield Delta(rule, f"The status {was} became {now}.", new.node.span_of("status"))


def _within_schema(table: Table, contract: Contract) -> str:
    """A table's name without its servers' schema: `sales.orders` in the schema `sales` is `orders`."""
    schemas = {server.written_schema for server in contract.servers}
    return table.label.removeprefix(f"{schemas.pop()}.") if len(schemas) == 1 else table.label


def _table(
    old: Table, new: Table, was_in: Compiled, now_in: Compiled, flavors: Sequence[Flavor]
) -> Iterator[Delta]:
    required = {check.required_field for check in now_in.checks if check.table is new}
    around = (old.node, was_in.contract.node)
    is_moved = _within_schema(old, was_in.contract) != _within_schema(new, now_in.contract)
    if old.label != new.label and is_moved:
        yield Delta("table-renamed", f"The table {old.label} became {new.label}.", new.node.span)
    elif old.name != new.name:
        yield Delta("name-changed", f"The table {old.label} is now called {new.name}.", new.node.span)
    is_restated = old.description and metadata.gist(old.description) != metadata.gist(new.description)
    for delta in metadata.compare(old.node, new.node, old.label, _OF_TABLE, around[1:]):
        is_review = is_restated and delta.rule == "description-changed"
        yield replace(delta, rule="table-description-changed") if is_review else delta

    successors: dict[Column, Column] = {}
    for siblings in pairing.columns(old.columns, new.columns):
        successors |= dict(siblings.pairs)
        renamed = " If it was renamed, keep an `id` on it." if siblings.added else ""
        for column in siblings.removed:
            message = f"{old.label}.{column.label} is gone.{renamed}"
            yield Delta("column-removed", message, new.node.span_of("properties"), column=column.label)
        for column in siblings.added:
            rule, what = "required-column-added" if column.field in required else "column-added", "is new"
            if not column.name:  # the items of an array, say, were there all along
                rule, what = "promise-added", "is now described"
            yield Delta(rule, f"{new.label}.{column.label} {what}.", column.node.span, column=column.label)
        for was, now in siblings.pairs:
            yield from (
                replace(delta, column=was.label)
                for delta in _column(was, now, f"{old.label}.{was.label}", flavors, around)
            )

    key, new_key = old.primary_key, new.primary_key
    if key and {successors.get(column) for column in key} != set(new_key):
        before, after = (", ".join(column.label for column in side) for side in (key, new_key))
        span = new_key[0].node.span_of("primaryKey") if new_key else new.node.span
        state = f"({after})" if after else "gone"
        yield Delta("key-changed", f"The primary key of {old.label} was ({before}), and is {state}.", span)


def _column(
    old: Column, new: Column, subject: str, flavors: Sequence[Flavor], around: Sequence[Map]
) -> Iterator[Delta]:
    if old.field.step != new.field.step:
        span = new.node.span_of("physicalName" if new.node.get("physicalName") else "name")
        yield Delta("column-renamed", f"{subject} became {new.label}.", span)
    elif old.name != new.name:
        yield Delta("name-changed", f"{subject} is now called {new.name}.", new.node.span_of("name"))
    if rule := _type_rule(old, new, flavors):
        span = new.node.span_of("physicalType" if old.field.physical != new.field.physical else "logicalType")
        yield Delta(rule, f"{subject} {_type_change(old, new)}.", span)
    yield from metadata.compare(old.node, new.node, subject, _OF_COLUMN, around)
    before, after = _definitions(old), _definitions(new)
    for what in sorted(what for what in before.keys() & after.keys() if before[what] != after[what]):
        message = f"{subject}: {what} was {before[what]}, and is now {after[what]}."
        yield Delta("definition-changed", message, new.node.span)


def _definitions(column: Column) -> dict[str, str]:
    """What a column's enum labels, and the options that troth does not check, say that its values mean."""
    found = {f"the label of {value}": label for value, label in column.enum_labels.items()}
    for key, value in column.options.entries.items():
        if key not in (*OPTIONS, "defaultTimezone"):
            found[f"`{key}`"] = metadata.canonical(value)
    return found


def _promises(
    old: Compiled,
    new: Compiled,
    was: Table,
    now: Table,
    successors: dict[tuple[Table, Field | None], Table | Column],
) -> Iterator[Delta]:
    """The deltas in a table's promises, less those of columns that came or went, as those are reported."""

    def name(table: Table, field: Field | None) -> str:
        if successor := successors.get((table, field)):
            return successor.label
        if table in new.contract.tables or table in old.contract.tables:
            return str(field or table.label)
        # A parent's own contract answers for its renames.
        element = next(column for column in table.walk() if column.field == field) if field else table
        return element.id or str(field or table.label)

    def place(constraint: Constraint) -> Span:
        return spans.get(constraint.promise.column, now.node.span)

    kept = {
        field: successor
        for (table, field), successor in successors.items()
        if table is was and isinstance(successor, Column)
    }
    spans = {str(field) if field else None: successor.node.span for field, successor in kept.items()}
    inherited = {successor.field for successor in kept.values()}
    before = [c for c in old.checks if c.table is was and all(f in kept for f in fields_of(c.measure))]
    after = [
        c
        for c in new.checks
        if c.table is now and (not (fields := fields_of(c.measure)) or not inherited.isdisjoint(fields))
    ]
    yield from promises.compare(list(constraints_of(before, name)), list(constraints_of(after, name)), place)


def _servers(old: Contract, new: Contract) -> Iterator[Delta]:
    """The deltas in where the data is. Consumers go on reading the old place."""
    servers = pair(
        old.servers, new.servers, lambda s: s.name, lambda s: s.id, lambda s: tuple(_place(s).items())
    )
    for server in servers.removed:
        yield Delta("server-removed", f"The server {server.name} is gone.", new.node.span_of("servers"))
    for server in servers.added:
        yield Delta("server-added", f"The server {server.name} is new.", server.node.span)
    for before, after in servers.pairs:
        was, now = _place(before), _place(after)
        if before.name != after.name:
            yield Delta(
                "name-changed", f"The server {before.name} is now called {after.name}.", after.node.span
            )
        for key in sorted(was | now):
            if was.get(key) != now.get(key) and not _is_same_file(key, before, after):
                change = f"{was.get(key, 'none')} became {now.get(key, 'none')}"
                message = f"The server {after.name} has another `{key}`: {change}."
                yield Delta("server-moved", message, after.node.span_of(key))
        compared = {"server", "port", "schema", *was, *now, *(f"customProperties.{key}" for key in _SETTINGS)}
        yield from metadata.compare(before.node, after.node, f"The server {after.name}", compared)


def _place(server: Server) -> dict[str, str]:
    """The settings that say where a server's data is, from keys or custom properties, less the defaults."""
    custom = {key: node for key, node in server.custom_properties.entries.items() if key in _SETTINGS}
    nodes = custom | {key: node for key, node in server.node.entries.items() if key not in _NOT_A_PLACE}
    place = {key: metadata.canonical(nodes[key]) for key in sorted(nodes)}
    type = place["type"] = standard_type(server.written_type)
    return {key: value for key, value in place.items() if (type, key, value) not in _DEFAULTS}


def _is_same_file(key: str, before: Server, after: Server) -> bool:
    """Whether two paths reach one file, as they do after a contract moves to another folder."""
    paths = {
        os.path.normpath(server.folder.absolute() / (server.written(key) or "")) for server in (before, after)
    }
    return key == PATH_KEYS.get(after.written_type) and len(paths) == 1


def _type_rule(old: Column, new: Column, flavors: Sequence[Flavor]) -> str | None:
    """The rule for a change of type, if any. To be the same, it must be so on every engine that is named."""
    before, after = old.field, new.field
    if (before.format, before.zone, old.is_measure) != (after.format, after.zone, new.is_measure):
        return "type-changed"
    narrower, wider = (
        all(_is_within(a, b, flavor) for flavor in flavors) for a, b in ((after, before), (before, after))
    )
    if narrower == wider:
        return None if narrower else "type-changed"
    return "type-narrowed" if narrower else "type-widened"


def _type_change(old: Column, new: Column) -> str:
    """What differs, by its key: `had logicalType integer, and now has logicalType string`."""
    was, now = _type_keys(old), _type_keys(new)
    changed = [key for key in was if was[key] != now[key]] or list(was)  # or else the engines differ
    before, after = (
        " and ".join(f"{key} {keys[key]}" if keys[key] else f"no {key}" for key in changed)
        for keys in (was, now)
    )
    return f"had {before}, and now has {after}"


def _type_keys(column: Column) -> dict[str, str | None]:
    field = column.field
    return {
        "physicalType": column.physical_type,
        "logicalType": field.logical,
        "format": field.format,
        "defaultTimezone": field.zone,
        "semanticType": "measure" if column.is_measure else None,
    }


def _is_within(ours: Field, theirs: Field, flavor: Flavor) -> bool:
    """Whether every column that satisfies our types satisfies theirs."""
    physical = flavor.type(ours.physical) if ours.physical else None
    if theirs.physical and not (physical and _refines(physical, flavor.type(theirs.physical))):
        return False
    if not theirs.logical or (physical and _belongs(physical, theirs.logical)):
        return True
    if physical and not theirs.physical and physical.kind not in (Kind.OTHER, *KINDS[theirs.logical]):
        return False  # only a physical type that is stated makes text, say, acceptable as a date
    return ours.logical == theirs.logical or (ours.logical, theirs.logical) in _NARROWER


def _belongs(type: Type, logical: Logical) -> bool:
    if logical is Logical.INTEGER:
        return type.scale == 0
    return type.kind in KINDS[logical] and type.kind is not Kind.JSON and logical is not Logical.VECTOR


def _arguments(type: Type) -> str:
    """The text in a type's brackets that is no plain size, such as an enum's values."""
    inside = "" if type.size else type.spelling.partition("(")[2]
    return re.sub(r"('[^']*')|\s+|(\w+)", lambda match: match[1] or (match[2] or "").lower(), inside)


def _refines(ours: Type, theirs: Type) -> bool:
    """Whether ours is the same type as theirs, with at least the details that theirs states."""
    if ours.name != theirs.name or theirs.size not in ((), ours.size):
        return False
    if not theirs.children:
        return _arguments(theirs) in ("", _arguments(ours))
    pairs = zip(*(sorted(type.children, key=lambda child: child[0]) for type in (ours, theirs)), strict=False)
    return len(ours.children) == len(theirs.children) and all(
        a[0] == b[0] and _refines(a[1], b[1]) for a, b in pairs
    )
