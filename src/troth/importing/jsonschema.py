"""A JSON Schema of any draft. A keyword that is neither carried nor a mere annotation is reported."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import jsonschema_rs

from troth.base.errors import TrothError, Unsupported
from troth.checks import regex
from troth.checks.formats import PATTERNS
from troth.drafting.builder import Data, in_order, set_enum, set_option
from troth.importing.draft import RECURSIVE, Draft, name_of, read_json

Keywords = list[tuple[str, Any]]
"""The keywords that must all hold of one value. Through `allOf` and `$ref`, one may come twice."""

_TEMPORAL_FORMATS = {"date": "date", "date-time": "timestamp", "time": "time"}
_WIDTHS = {"int32": "i32", "int64": "i64", "float": "f32", "double": "f64"}
_NOT_CONSTRAINTS = (
    *("$schema", "$id", "id", "$anchor", "$comment", "$defs", "definitions"),
    *("title", "description", "examples", "deprecated", "type"),
)
_TYPES = ("null", "boolean", "integer", "number", "string", "array", "object")
_NULL = ({"type": "null"}, {"type": ["null"]}, {"const": None}, {"enum": [None]})
_DRAFTS = (
    "https://json-schema.org/draft/2020-12/schema",
    "http://json-schema.org/draft-07/schema#",
    "http://json-schema.org/draft-04/schema#",
)
_REFERENCE_STANDS_ALONE = re.compile(r"draft-0[3-7]")
_MOST_KEYWORDS = 10_000


def read(path: Path) -> Draft:
    root = read_json(path)
    if not isinstance(root, dict):
        raise TrothError(f"{path} is not a JSON Schema.", "For a file of data, use `troth import json`.")
    try:
        _require_valid(root, str(path))
        root, draft = _rebased(root, "#", "#"), Draft()
    except RecursionError:
        raise TrothError(f"{path} nests too deeply to be read.") from None
    reader = _JsonSchemaReader(root, draft)
    title = root.get("title")
    name = title if isinstance(title, str) and title.isidentifier() else name_of(path)
    top = reader.column(root, name, ())
    tables = {name: top.get("items") or top}
    if not tables[name].get("properties"):  # a file of definitions
        homes = [(home, key) for home in ("$defs", "definitions") for key in root.get(home) or ()]
        tables = {key: reader.column(root[home][key], key, ()) for home, key in homes}
    elif tables[name] is not top:
        for key, value in (top.get("logicalTypeOptions") or {}).items():
            draft.leave_out(name, f"{key}: {value}, of the list of records")
    for name, table in tables.items():
        if table.get("properties"):
            for key, value in (table.get("logicalTypeOptions") or {}).items():
                draft.leave_out(name, f"{key}: {value}, of the record as a whole")
            draft.add_table(name, table)
    if not draft.tables:
        raise TrothError(f"{path} describes no object with `properties`, so it gives no table.")
    return draft


def _require_valid(schema: Any, name: str) -> None:
    """Refuse a schema that is valid in no draft. Many a schema does not say which it is in."""
    root = schema if isinstance(schema, dict) else {"allOf": [schema]}
    root = json.loads(json.dumps(root, default=float), object_hook=_without_unknown_type)
    errors = []
    for draft in _DRAFTS:
        try:
            jsonschema_rs.meta.validate(root | {"$schema": draft})
            return
        except ValueError as error:
            errors.append(str(error).splitlines()[0][:200])
    raise TrothError(f"{name} is not a valid JSON Schema: {errors[0]}.")


def _unknown_types(schema: Data) -> list[str]:
    stated = schema.get("type")
    names = stated if isinstance(stated, list) else [stated]
    return [name for name in names if isinstance(name, str) and name not in _TYPES]


def _without_unknown_type(schema: Data) -> Data:
    """A type such as `date` costs only its own column, so it does not make the file invalid."""
    return {key: value for key, value in schema.items() if key != "type" or not _unknown_types(schema)}


def _rebased(node: Any, base: str, pointer: str) -> Any:
    """The schema with each `#/...` starting at the file's root, where under an `$id` it started at that."""
    if isinstance(node, list):
        return [_rebased(each, base, f"{pointer}/{at}") for at, each in enumerate(node)]
    if not isinstance(node, dict):
        return node
    if isinstance(id := node.get("$id"), str) and "://" in id and "#" not in id.rstrip("#"):
        base = pointer
    return {
        key: base + value[1:]
        if key == "$ref" and isinstance(value, str) and value.startswith("#/")
        else _rebased(value, base, f"{pointer}/{quote(key.replace('~', '~0').replace('/', '~1'), '$')}")
        for key, value in node.items()
    }


@dataclass(frozen=True)
class _JsonSchemaReader:
    root: Data
    draft: Draft
    valid: set[str] = field(default_factory=set)
    """References to what is known to be a schema. The root's check passes over unknown keywords."""

    def column(self, schema: Any, where: str, within: tuple[str, ...], depth: int = 0) -> Data:
        """The column for a schema. Its `required` only means not null. `within` has the open references."""
        self.draft.count_column(where, depth)
        keywords, followed = Keywords(), list(within)
        types = self._flatten(schema, where, within, keywords, followed)
        first = dict(reversed(keywords))
        column = _typed(types, keywords) | {
            "description": first.get("description") or (first.get("title") if depth else None),
            "deprecated": first.get("deprecated") is True or None,
        }
        if types is not None and not column["logicalType"]:
            why = "A column has one type." if types - {"null"} else "It allows no value."
            self.draft.leave_out(where, f"type: {', '.join(sorted(types)) or 'none'}. {why}")
        inside = self._read_contents(column, keywords, where, tuple(followed), depth + 1)
        for key, value in (each for each in keywords if each[0] not in (*_NOT_CONSTRAINTS, *inside)):
            try:
                _carry(column, key, value)
            except Unsupported as error:
                written = json.dumps(value, default=float)[:80]
                self.draft.leave_out(where, f"{key}: {written}. {error.message}")
        return in_order(column)

    def _flatten(
        self, schema: Any, where: str, within: tuple[str, ...], keywords: Keywords, followed: list[str]
    ) -> set[str] | None:
        """Gather the keywords, and return the types that they allow. None allows any."""
        if not isinstance(schema, dict):
            if not schema:  # `false` allows nothing
                keywords.append(("not", {}))
            return None
        if len(keywords) + len(followed) > _MOST_KEYWORDS or len(within) > 100:
            raise TrothError(f"{where} is made of more than the limit of {_MOST_KEYWORDS:,} keywords.")
        schema = self._in_force(schema, where)
        stated = schema.get("type")
        allowed: list[set[str] | None] = []
        if unknown := _unknown_types(schema):
            self.draft.leave_out(where, f"type: {', '.join(unknown)}. JSON Schema has no such type.")
        elif stated is not None:
            allowed.append(set(stated) if isinstance(stated, list) else {stated})
        parts: list[tuple[Any, tuple[str, ...], set[str]]] = []
        for key, value in schema.items():
            if key == "$ref" and (target := self._target(value, where, within)) is not None:
                followed.append(value)
                parts.append((target, (*within, value), set()))
            elif key == "allOf":
                parts += [(each, within, set()) for each in value]
            elif (
                key in ("anyOf", "oneOf") and len(rest := [each for each in value if each not in _NULL]) == 1
            ):
                parts.append((rest[0], within, {"null"} if len(value) > 1 else set()))
            elif key not in ("$ref", "nullable"):
                keywords.append((key, value))
        for key in schema.keys() & {"enum", "const"}:
            allowed.append(set(map(_type_of, schema[key] if key == "enum" else [schema[key]])))
        for part, route, also in parts:
            inner = self._flatten(part, where, route, keywords, followed)
            allowed.append(inner and inner | also)
        limited = [each | {"integer"} if "number" in each else each for each in allowed if each is not None]
        nullable = {"null"} if schema.get("nullable") is True else set()  # OpenAPI's word
        return set.intersection(*limited) | nullable if limited else None

    def _in_force(self, schema: Data, where: str) -> Data:
        """The schema without what its draft ignores, and with draft 4's exclusive bounds in today's form."""
        schema = dict(schema)
        if "$ref" in schema and _REFERENCE_STANDS_ALONE.search(str(self.root.get("$schema"))):
            for key in [
                key for key in schema if key == "type" or key not in (*_NOT_CONSTRAINTS, "$ref", "nullable")
            ]:
                del schema[key]
                self.draft.leave_out(where, f"{key}. Up to draft 7, it has no effect beside $ref.")
        for key in ("minimum", "maximum"):
            exclusive = f"exclusive{key.title()}"
            if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and key in schema:
                schema[exclusive] = schema.pop(key)
        return schema

    def _target(self, reference: str, where: str, within: tuple[str, ...]) -> Any:
        if reference in within or reference == "#":
            self.draft.leave_out(where, f"$ref: {reference}. {RECURSIVE}")
            return None
        node: Any = self.root if reference.startswith("#/") else None
        for step in unquote(reference).split("/")[1:]:
            step = step.replace("~1", "/").replace("~0", "~")
            if isinstance(node, list):
                node = {str(at): each for at, each in enumerate(node)}
            node = node.get(step) if isinstance(node, dict) else None
        if node is None:
            self.draft.leave_out(where, f"$ref: {reference}. Only pointers within the file are followed.")
        elif reference not in self.valid:
            _require_valid(node, f"The target of {reference}")
            self.valid.add(reference)
        return node

    def _read_contents(
        self, column: Data, keywords: Keywords, where: str, within: tuple[str, ...], depth: int
    ) -> tuple[str, ...]:
        """Read what a container holds, and return the keywords that this has dealt with."""

        def all_of(name: str, schemas: list[Any]) -> Data:
            return self.column({"allOf": schemas}, where + name, within, depth)

        def every(key: str) -> list[Any]:
            return [value for name, value in keywords if name == key]

        if column["logicalType"] == "array" and all(isinstance(each, dict) for each in every("items")):
            if every("prefixItems"):  # `items` is then about the rest
                return ()
            column["items"] = all_of("[]", every("items")) if every("items") else None
            return ("items",)
        if column["logicalType"] != "object":
            return ()
        required = [name for names in every("required") for name in names]
        names = dict.fromkeys([*(name for members in every("properties") for name in members), *required])
        if names:
            column["properties"] = []
            for name in names:
                member = all_of(f".{name}", [each[name] for each in every("properties") if name in each])
                if name in required and not member.get("required"):
                    what = "required. It may be null, which a contract calls absent."
                    self.draft.leave_out(f"{where}.{name}", what)
                member["required"] = member.get("required") if name in required else None
                column["properties"].append(in_order({"name": name, **member}))
            return "properties", "required"
        values = every("additionalProperties")
        if values and all(isinstance(each, dict) for each in values) and not every("patternProperties"):
            key = all_of("[key]", [{"type": "string"}, *every("propertyNames")]) | {"required": None}
            if value := all_of("[value]", values):
                column |= {"logicalType": "map", "map": {"key": in_order(key), "value": value}}
                return "properties", "additionalProperties", "propertyNames"
        return ("properties",)


def _type_of(value: Any) -> str:
    names = {type(None): "null", bool: "boolean", str: "string", list: "array", dict: "object"}
    return names.get(type(value)) or ("integer" if value % 1 == 0 else "number")


def _typed(types: set[str] | None, keywords: Keywords) -> Data:
    if types is None:  # `properties` alone is how people describe an object
        return {"logicalType": "object" if dict(keywords).get("properties") else None, "required": None}
    named = types - ({"null", "integer"} if "number" in types else {"null"})
    logical = next(iter(named)) if len(named) == 1 else None
    if logical == "string":
        logical = next(
            (_TEMPORAL_FORMATS[v] for key, v in keywords if key == "format" and v in _TEMPORAL_FORMATS),
            logical,
        )
    return {"logicalType": logical, "required": "null" not in types or None}


def _carry(column: Data, key: str, value: Any) -> None:
    if key in ("enum", "const"):
        set_enum(column, [each for each in (value if key == "enum" else [value]) if each is not None])
    elif key == "format":
        _format(column, value)
    elif key == "pattern" and value == PATTERNS.get(column.get("logicalTypeOptions", {}).get("format")):
        pass  # the format says it, as in troth's own export
    elif key == "pattern":
        try:
            regex.parse(value)
        except regex.InvalidPattern as error:
            raise Unsupported(f"It is no ECMA-262 pattern: {error}") from None
        set_option(column, key, value)
    elif key.startswith(("min", "max", "exclusiveM")) or key in ("multipleOf", "uniqueItems"):
        if value is not False:
            _limit(column, key, value)
    elif key == "additionalProperties" and value is False:
        raise Unsupported('For a table, `undeclared_columns = "error"` in troth.toml says it.')
    elif not (key == "additionalProperties" and value in (True, {})):
        raise Unsupported("A contract has no way to say it.")


def _limit(column: Data, key: str, value: Any) -> None:
    if column["logicalType"] in _TEMPORAL_FORMATS.values():  # JSON Schema's bounds are on numbers
        raise Unsupported("It does not apply to a date or a time.")
    set_option(column, key, value)


def _format(column: Data, name: str) -> None:
    logical = column["logicalType"]
    if _TEMPORAL_FORMATS.get(name, "") == logical:
        if logical != "date":  # RFC 3339 demands an offset
            set_option(column, "timezone", True)
    elif logical == "string" and name in PATTERNS:
        set_option(column, "format", name)
    elif name in _WIDTHS and logical == ("integer" if name.startswith("int") else "number"):
        set_option(column, "format", _WIDTHS[name])
    else:
        raise Unsupported("troth does not check this format.")
