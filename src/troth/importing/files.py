"""CSV, JSON and Parquet, read as `troth test` reads them. Text gets only the types that its values have."""

import json
from pathlib import Path
from typing import Any

from troth.base.errors import TrothError
from troth.contract.nodes import as_number, plain
from troth.drafting.builder import Data, logical_type, types_data
from troth.drafting.evident import Evident, evident
from troth.drafting.relations import server_data, undeclared_source
from troth.engines.protocol import Engine, Settings
from troth.engines.registry import Connections
from troth.importing.draft import Draft
from troth.project.servers import pinned_server, server_for_data
from troth.sql.relation import Relation
from troth.sql.types import TEMPORAL, Kind, Type

_JSON_TYPES = {"VARCHAR": "string", "BOOLEAN": "boolean", "BIGINT": "integer", "UBIGINT": "integer"}
_JSON_TYPES |= {"HUGEINT": "integer", "DOUBLE": "number"}
_FROM_FOOTERS = "Only types are read. A column that Parquet marks as required is not promised to be."
_FROM_VALUES = "The types are those that every value has today. `troth profile` asks about keys and ranges."


def read(format: str, path: str, name: str, settings: Settings, contract: Path, server: str | None) -> Draft:
    given = server_for_data(path) if "://" in path else pinned_server({"type": "local", "path": path})
    if not (given.get("path") or given.get("location")):
        raise TrothError("--source must be a file, a glob, or a location such as s3://bucket/orders/*.csv.")
    place = plain(given.node) | {"format": format}
    ours, draft = undeclared_source(name, pinned_server(place)), Draft()
    with Connections(settings) as connections:
        engine = connections.engine(ours.server)
        with evident(ours, engine) as found:
            relation, columns = found.stored, _columns(found, engine, name, draft)
    if not columns:
        raise TrothError(f"{path} has no columns.")
    draft.tables.append({"name": name, "properties": columns})
    draft.servers.append(server_data(place, server, "", contract))
    draft.notes += [*relation.notes, _FROM_FOOTERS if format == "parquet" else _FROM_VALUES]
    if format == "csv" and any(as_number(each) is not None or "@" in each for each in relation.columns):
        draft.notes.append(
            "Some names look like values. If the file has no header, add one and import again."
        )
    return draft


def _columns(found: Evident, engine: Engine, table: str, draft: Draft) -> list[Data]:
    inferred, structures = found.typed.columns, _structures(found.stored, engine)
    columns = []
    for error, _ in found.ambiguous:
        draft.notes.append(f"{error.message} It is drafted as text.")
    for name, stored in found.stored.columns.items():
        where = f"{table}.{name}"
        if not stored.loose:
            column = _from_type(stored)
        elif name in structures and inferred[name].kind not in TEMPORAL:
            column = _from_json(structures[name], where, draft, 0)
        else:
            column = {"logicalType": logical_type(inferred[name])}
            if not column["logicalType"]:
                draft.leave_out(where, "Its type, since it has no values to tell one from.")
        columns.append({"name": name, **column})
    return columns


def _from_type(type: Type, is_column: bool = True) -> Data:
    """A column of a stored type. Only the outermost gets a physical type, which speaks for all inside it."""
    column = types_data(type) if is_column else {"logicalType": logical_type(type)}
    if type.kind is Kind.STRUCT:
        column["properties"] = [{"name": name, **_from_type(child, False)} for name, child in type.children]
    elif type.kind is Kind.ARRAY and type.children:
        column["items"] = _from_type(type.children[0][1], False)
    return column


def _structures(relation: Relation, engine: Engine) -> dict[str, Any]:
    """The shape that all values of each JSON column fit. Where they differ, it says JSON."""
    names = [name for name, type in relation.columns.items() if type.loose and type.kind is Kind.JSON]
    if not names:
        return {}
    shapes = ", ".join(f"json_group_structure({engine.flavor.name(name)})" for name in names)
    (row,) = engine.fetch(f"SELECT {shapes} FROM {relation.sql} AS _t")
    return {name: json.loads(shape or '"NULL"') for name, shape in zip(names, row, strict=True)}


def _from_json(shape: Any, where: str, draft: Draft, depth: int) -> Data:
    draft.count_column(where, depth)
    if isinstance(shape, list):
        return {"logicalType": "array", "items": _from_json(shape[0], f"{where}[]", draft, depth + 1)}
    if isinstance(shape, dict):
        inner = ({"name": k, **_from_json(v, f"{where}.{k}", draft, depth + 1)} for k, v in shape.items())
        return {"logicalType": "object", "properties": list(inner)}
    if shape not in _JSON_TYPES:
        why = "it has no values to tell one from" if shape == "NULL" else "its values are of several types"
        draft.leave_out(where, f"Its type, since {why}.")
    return {"logicalType": _JSON_TYPES.get(shape)}
