"""An Avro schema, or the one in the header of an Avro data file. fastavro reads and validates it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from troth.base.errors import TrothError
from troth.drafting.builder import Data, in_order, set_enum
from troth.importing.draft import RECURSIVE, Draft, read_json

_MAGIC = b"Obj\x01"


def _typed(logical: str, **options: object) -> Data:
    return {"logicalType": logical, "logicalTypeOptions": options}


_PRIMITIVES: dict[str, Data] = {
    "null": {},
    "boolean": _typed("boolean"),
    "string": _typed("string"),
    "int": _typed("integer", format="i32"),
    "long": _typed("integer", format="i64"),
    "float": _typed("number", format="f32"),
    "double": _typed("number", format="f64"),
    **{name: {"physicalType": "binary"} for name in ("bytes", "fixed")},
}
# By name and underlying type. On any other type, the specification has a logical type ignored.
_LOGICAL: dict[tuple[str, str], Data] = {
    ("date", "int"): _typed("date"),
    ("time-millis", "int"): _typed("time"),
    ("time-micros", "long"): _typed("time"),
    **{("uuid", type): _typed("string", format="uuid") for type in ("string", "fixed")},
    **{
        (f"{local}timestamp-{unit}", "long"): _typed("timestamp", timezone=not local)
        for local in ("", "local-")
        for unit in ("millis", "micros", "nanos")
    },
}
_UNDEFINED = "troth:undefined"
_KNOWN_KEYS = ("type", "name", "namespace", "doc", "fields", "symbols", "items", "values")


def read(path: Path) -> Draft:
    named: dict[str, Data] = {}
    parsed = _parse(path, named)
    reader = _AvroReader(named, Draft())
    schemas = parsed if isinstance(parsed, list) else [parsed]
    records = [each for each in schemas if isinstance(each, dict) and each.get("fields")]
    names = [record["name"].split(".")[-1] for record in records]
    for record, short in zip(records, names, strict=True):
        name = short if names.count(short) == 1 else record["name"].replace(".", "_")
        reader.draft.add_table(name, reader.column(record, name, ()))
    if not reader.draft.tables:
        raise TrothError(f"{path} describes no record with fields, so it gives no table.")
    return reader.draft


def _parse(path: Path, named: dict[str, Data]) -> Any:
    try:
        import fastavro
    except ImportError:
        hint = "Install it with: pip install 'troth[avro]'"
        raise TrothError("Reading Avro needs fastavro.", hint) from None
    try:
        with path.open("rb") as file:
            is_data = file.read(len(_MAGIC)) == _MAGIC
            file.seek(0)
            schema = json.loads(fastavro.reader(file).metadata["avro.schema"]) if is_data else read_json(path)
        return _with_stand_ins(json.loads(json.dumps(schema, default=float)), named)
    except OSError as error:
        raise TrothError(f"Cannot read {path}: {error.strerror}.") from None
    except TrothError:
        raise
    except Exception as error:  # it has no one class for a bad schema: KeyError, TypeError and more
        raise TrothError(f"{path} is not a valid Avro schema ({type(error).__name__}: {error}).") from None


def _with_stand_ins(schema: Any, named: dict[str, Data]) -> Any:
    """The parsed schema, with a stand-in for each type that it does not define, such as another file's."""
    from fastavro.schema import UnknownType, parse_schema

    missing: dict[str, Data] = {}
    while True:
        named.clear()
        named |= missing
        try:
            return parse_schema(schema, named, _write_hint=False)
        except UnknownType as error:
            unknown: Any = error.name
            if isinstance(unknown, str) and unknown not in missing:
                missing[unknown] = {"type": "null", _UNDEFINED: unknown}
            elif isinstance(unknown, dict) and _UNDEFINED not in unknown:  # the very node of the schema
                unknown |= {"type": "null", _UNDEFINED: json.dumps(unknown["type"]).strip('"')}
            else:
                raise


@dataclass(frozen=True)
class _AvroReader:
    named: dict[str, Data]
    draft: Draft

    def column(self, schema: Any, where: str, within: tuple[str, ...]) -> Data:
        self.draft.count_column(where, len(within))
        branches = schema if isinstance(schema, list) else [schema]
        others = [each for each in branches if each not in ("null", {"type": "null"})]
        required = {"required": len(others) == len(branches) or None}
        if len(others) == 1:
            return in_order(self._single(others[0], where, within) | required)
        if others:
            names = (each if isinstance(each, str) else each.get("name", each["type"]) for each in others)
            self.draft.leave_out(where, f"The union of {', '.join(names)}. A column has one type.")
        return in_order(required)

    def _single(self, schema: Any, where: str, within: tuple[str, ...]) -> Data:
        schema = self.named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
        if _UNDEFINED in schema:
            self.draft.leave_out(where, f"The type {schema[_UNDEFINED]}. The file does not define it.")
            return {}
        type, logical = schema["type"], str(schema.get("logicalType"))
        if logical == "decimal" and type in ("bytes", "fixed") and "precision" in schema:
            physical = f"decimal({schema['precision']},{schema.get('scale', 0)})"
            return {"logicalType": "number", "physicalType": physical}
        if (logical, type) in _LOGICAL:
            return _LOGICAL[logical, type]
        self._leave_out_unknown_keys(schema, where)
        if type in _PRIMITIVES:
            return _PRIMITIVES[type]
        if type == "enum":
            column: Data = {"description": schema.get("doc"), "logicalType": "string"}
            if schema["symbols"]:
                set_enum(column, schema["symbols"])
            return column
        if type == "array":
            items = self.column(schema["items"], f"{where}[]", (*within, ""))
            return {"logicalType": "array", "items": items}
        if type == "map":
            value = self.column(schema["values"], f"{where}[value]", (*within, ""))
            if value:
                return {"logicalType": "map", "map": {"key": {"logicalType": "string"}, "value": value}}
        elif schema["name"] in within:
            self.draft.leave_out(where, f"The fields of {schema['name']}. {RECURSIVE}")
        else:
            fields = [self._field(each, where, (*within, schema["name"])) for each in schema["fields"]]
            return {"description": schema.get("doc"), "logicalType": "object", "properties": fields}
        return {"logicalType": "object"}

    def _field(self, field: Data, parent: str, within: tuple[str, ...]) -> Data:
        where = f"{parent}.{field['name']}"
        column = self.column(field["type"], where, within)
        self._leave_out_unknown_keys({key: value for key, value in field.items() if value is not None}, where)
        described = {"description": field.get("doc") or column.get("description")}
        return in_order({"name": field["name"], **column, **described})

    def _leave_out_unknown_keys(self, schema: Data, where: str) -> None:
        for key in schema:
            if key not in _KNOWN_KEYS:
                self.draft.leave_out(where, f"{key}: {json.dumps(schema[key])}")
