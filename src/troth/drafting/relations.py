"""Drafting from a relation that has no contract yet: its table, its server and its open questions."""

import glob
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.findings import Span
from troth.contract.model import Server, Table
from troth.contract.nodes import Map, Scalar
from troth.contract.server_types import PATH_KEYS, server_keys, standard_type
from troth.drafting.builder import (
    Data,
    column_yaml,
    custom_properties,
    file_name,
    in_order,
    key_data,
    no_duplicates,
    pointer,
    snippet,
    stable_id,
    types_data,
)
from troth.drafting.questions import Question
from troth.drafting.values import declared_values, value_questions
from troth.engines.addresses import setting
from troth.engines.catalog import Entry, ForeignKey, Place, Unproven
from troth.engines.protocol import Engine, Located, Settings, Source
from troth.project.settings import Project
from troth.sql.relation import Absent, Relation
from troth.sql.types import Type

_NOWHERE = Span("")

FileOf = Callable[[Place], str | None]
"""A function that gives the path to a relation's contract: empty for this one, and None if it has none."""


def table_data(entry: Entry, relation: Relation, file_of: FileOf) -> Data:
    """A contract's table, with all that the relation's catalog entry establishes."""
    keys = [key for key in entry.foreign_keys if file_of(key.parent) is not None]
    values = declared_values(entry)
    return {
        "name": entry.place.name,
        "id": stable_id(entry.place.name),
        "physicalType": None if relation.kind == "file" else relation.kind.split()[-1],
        "description": entry.comment,
        "properties": [
            in_order(_column(name, type, entry) | values.get(name, {}))
            | {"relationships": _column_references(name, keys, file_of)}
            for name, type in relation.columns.items()
        ],
        "relationships": [
            _composite_reference(key, entry.place, file_of) for key in keys if len(key.columns) > 1
        ],
        "quality": [_unique_rule(columns) for columns in entry.unique if len(columns) > 1],
    }


def catalog_questions(entry: Entry, file_of: FileOf) -> Iterator[Question]:
    """A question for each constraint in the catalog that a contract cannot simply declare."""
    place = entry.place
    outside = [
        Unproven("reference", key.columns, f"{key.parent} has no contract here to refer to.", key)
        for key in entry.foreign_keys
        if file_of(key.parent) is None
    ]
    for each in (*outside, *entry.unproven):
        about = subject(place.name, each.columns)
        if key := each.reference:
            evidence = f"The catalog has this foreign key. {each.why}"
            yield Question(about, reference_question(key), evidence, reference_yaml(key, place, file_of))
        elif each.kind == "unique":
            evidence = f"The catalog has a unique constraint. {each.why}"
            yield Question(about, "Is it unique in all rows?", evidence, unique_yaml(each.columns))
        else:
            evidence = f"The catalog says NOT NULL. {each.why}"
            yield Question(about, "Is it required?", evidence, column_yaml(each.columns[0], required=True))
    yield from value_questions(entry)


def subject(table: str, columns: Sequence[str]) -> str:
    """The subject of a question: `table.column`, or `table (a, b)`."""
    return f"{table}.{columns[0]}" if len(columns) == 1 else f"{table} ({', '.join(columns)})"


def reference_question(key: ForeignKey) -> str:
    return f"Does it refer to {subject(key.parent.name, key.parent_columns)}?"


def unique_yaml(columns: Sequence[str]) -> str:
    if len(columns) == 1:
        return column_yaml(columns[0], unique=True)
    return snippet({"quality": [_unique_rule(columns)]})


def reference_yaml(key: ForeignKey, place: Place, file_of: FileOf) -> str:
    """The snippet that declares a foreign key. A parent with no contract is expected beside this one."""

    def or_beside(parent: Place) -> str:
        return file_name(parent.name) if (file := file_of(parent)) is None else file

    if len(key.columns) == 1:
        return column_yaml(key.columns[0], relationships=_column_references(key.columns[0], [key], or_beside))
    return snippet({"relationships": [_composite_reference(key, place, or_beside)]})


def _column(name: str, type: Type, entry: Entry) -> Data:
    keys = [entry.primary_key, *entry.unique, *(key.columns for key in entry.foreign_keys)]
    return {
        "name": name,
        "id": stable_id(name) if any(name in key for key in keys) else None,  # references go by id
        **types_data(type),
        "description": entry.comments.get(name),
        "required": name in entry.required or None,
        "unique": (name,) in entry.unique or None,
        **key_data(name, entry.primary_key),
    }


def _unique_rule(columns: Sequence[str]) -> Data:
    return {"id": stable_id(f"unique_{'__'.join(columns)}"), **no_duplicates(columns)}


def _column_references(column: str, keys: Sequence[ForeignKey], file_of: FileOf) -> list[Data]:
    return [
        {"to": pointer(file_of(key.parent), key.parent.name, key.parent_columns[0])}
        for key in keys
        if key.columns == (column,)
    ]


def _composite_reference(key: ForeignKey, place: Place, file_of: FileOf) -> Data:
    return {
        "from": [pointer("", place.name, column) for column in key.columns],
        "to": [pointer(file_of(key.parent), key.parent.name, column) for column in key.parent_columns],
    }


def undeclared_source(name: str, server: Server) -> Source:
    """The source for a table of which nothing is declared."""
    return Source(Table(name, name, name, (), Map({}, _NOWHERE, {})), server)


def require_relation(found: Located) -> Relation:
    """The relation that an engine located. Raises `TrothError` if it is absent or cannot be read."""
    if isinstance(found, Absent):
        raise TrothError(f"Found {found.reason}.", found.hint)
    if isinstance(found, TrothError):
        raise found
    return found


def with_settings(server: Server, settings: Mapping[str, str]) -> Server:
    entries = {key: Scalar(value, value, _NOWHERE, value) for key, value in settings.items()}
    return replace(server, node=replace(server.node, entries=server.node.entries | entries))


def database_data(server: Server, engine: Engine, settings: Settings) -> Data:
    """The keys that say where a database is, and nothing of who connects to it. It needs an open snapshot."""
    if server.type == "duckdb":
        return {"type": "duckdb", "database": server.get("database")}
    if server.type == "spark":  # the standard has no such type, and a session has no address
        return {"type": "custom", "catalog": setting("spark", "catalog", server, settings)}

    type = standard_type(server.type)
    keys = server_keys(type)
    found = {key: setting(type, key, server, settings) for key in keys.place}
    if type == "postgres":  # its driver has variables and defaults of its own
        found = {key: value or settings.environment.get(f"PG{key.upper()}") for key, value in found.items()}
        ((found["database"],),) = engine.fetch("SELECT current_database()::text")
        found["host"] = found["host"] or "localhost"
    if "port" not in found and (own := server.get("port")):  # the standard has no key for it here
        return {"type": type, **found, **custom_properties({"port": own})}
    port = found.get("port") or keys.port
    return {"type": type, **found, "port": int(port) if str(port).isdigit() and port else port}


def server_data(place: Data, name: str | None, schema: str, contract: Path) -> Data:
    """An entry of `servers`. A relative path starts at the contract, wherever troth is then run."""
    data = {"server": name or place["type"], **place, server_keys(place["type"]).schema: schema or None}
    if (key := PATH_KEYS.get(place["type"])) and not Path(data[key]).is_absolute():
        data[key] = relative_path(Path(data[key]), contract)
    return data


def relative_path(path: Path, contract: Path) -> str:
    return Path(os.path.relpath(path.expanduser().resolve(), contract.resolve().parent)).as_posix()


def default_server_name(project: Project) -> str | None:
    """The name under which `troth test` will look for a new contract's server."""
    defined = {"all", *(server.name for server in project.servers)}
    return None if project.server in defined else project.server


def table_name_for(path: str) -> str:
    """The name of a data file's table: `orders` for orders.csv, and for orders/*.parquet."""
    parts = (part.split(".")[0] for part in reversed(Path(path).absolute().parts))
    return next((part for part in parts if part and not glob.has_magic(part)), "data")
