"""The builder of contracts: their parts as plain data, and the YAML that a person goes on to edit.

Every importer, and `troth profile`, spells ODCS with these functions.
"""

import hashlib
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from troth.base import yamledit
from troth.base.errors import Unsupported
from troth.contract.nodes import plain_number
from troth.contract.variables import VARIABLE
from troth.sql.flavor import Flavor
from troth.sql.types import COMMON_TYPES, Kind, Type, parse_type

Data = dict[str, Any]
"""A part of a contract, with the standard's keys. Those that hold nothing are not written."""

API_VERSION = "v3.2.0"
_FIRST_VERSION = "0.1.0"

_SECTION_START = re.compile(r"^(?=(?:servers|schema|slaProperties|team|customProperties):$)", re.MULTILINE)
_VERBATIM = ("implementation", "value", "arguments")
"""Keys that hold another tool's data, in which an empty value may mean something."""
_ENUM = re.compile(r"\bENUM\((?:'(?:[^']|'')*'(?:, ?)?)*\)", re.IGNORECASE)
_NUMBER_OPTIONS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_OPTIONS = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    **dict.fromkeys(("integer", "number"), (*_NUMBER_OPTIONS, "multipleOf", "format")),
    "date": _NUMBER_OPTIONS,
    **dict.fromkeys(("timestamp", "time"), (*_NUMBER_OPTIONS, "timezone")),
    "array": ("minItems", "maxItems", "uniqueItems"),
    "object": ("minProperties", "maxProperties"),
}
KEY_ORDER = (
    *("name", "id", "description", "dataGranularityDescription", "logicalType", "physicalType", "required"),
    *("unique", "primaryKey", "primaryKeyPosition", "logicalTypeOptions", "enum"),
)


def contract_yaml(contract: Mapping[str, Any], has_data: bool = False) -> str:
    """The YAML of a whole contract, with the standard's header and without keys that hold nothing.

    One whose data exists is active, since a draft's table only warns when it goes.
    """
    header = {"apiVersion": API_VERSION, "kind": "DataContract", "id": None, "name": None}
    status = "active" if has_data else "draft"
    text = snippet({**header, "version": _FIRST_VERSION, "status": status, **contract})
    return _SECTION_START.sub("\n", text)


def snippet(data: Mapping[str, Any]) -> str:
    """The YAML of any part of a contract, without the keys that hold nothing."""
    return yamledit.dump(pruned(data))


def column_yaml(name: str, **promises: object) -> str:
    """The snippet that gives one column these keys."""
    return snippet({"properties": [{"name": name, **promises}]})


def stable_id(name: str) -> str:
    """A name in the few characters that ODCS allows in an id, and so in a reference."""
    plain = re.sub(r"[^A-Za-z0-9_-]+", "_", name)
    return name if plain == name else f"{plain}-{short_hash(name)}"


def short_hash(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:6]


def file_name(table: str) -> str:
    return f"{stable_id(table)}.odcs.yaml"


def pointer(file: str | None, table: str, column: str) -> str:
    """A reference to a column by ids. `table.column` can neither leave a file nor hold every name."""
    path = f"schema/{stable_id(table)}/properties/{stable_id(column)}"
    return f"{file}#/{path}" if file else path


def logical_type(physical: str | Type, flavor: Flavor | None = None) -> str | None:
    """The `logicalType` that a physical type establishes. JSON, binary and unknown types have none."""
    if isinstance(physical, str):
        physical = flavor.type(physical) if flavor else parse_type(physical, COMMON_TYPES)
    if physical.loose:
        return None
    if physical.kind is Kind.MAP:  # `map` would oblige the contract to describe its keys and values
        return "object"
    return physical.logical.value if physical.logical else None


def types_data(type: Type) -> Data:
    """A column's logical and physical type."""
    if type.loose:
        return {}
    # DuckDB and MySQL spell an enum by its labels. Those belong in `enum`, where they are checked.
    physical = _ENUM.sub("enum", str(type))
    return {"logicalType": logical_type(type), "physicalType": physical}


def key_data(column: str, key: Sequence[str]) -> Data:
    """The keys that state a column's part in a primary key."""
    if column not in key:
        return {}
    return {"primaryKey": True, "primaryKeyPosition": key.index(column) + 1 if len(key) > 1 else None}


def enum_data(values: Iterable[Any]) -> list[Data]:
    return [{"value": value} for value in values]


def no_duplicates(columns: Sequence[str]) -> Data:
    """The quality rule that several columns are unique together."""
    return {"metric": "duplicateValues", "arguments": {"properties": list(columns)}, "mustBe": 0}


def custom_properties(values: Mapping[str, Any]) -> Data:
    """The key `customProperties`, with those of the values that hold something."""
    entries = [{"property": name, "value": value} for name, value in values.items() if value]
    return {"customProperties": entries} if entries else {}


def takes_option(column: Data, key: str) -> bool:
    return key in _OPTIONS.get(column.get("logicalType") or "", ())


def set_option(column: Data, key: str, value: Any) -> None:
    """Add one of `logicalTypeOptions`, or tighten it. Raises `Unsupported` if a contract cannot say it."""
    if not takes_option(column, key):
        raise Unsupported(f"It does not apply to the type {column.get('logicalType') or 'of this column'}.")
    value, options = _scalar(value), column.setdefault("logicalTypeOptions", {})
    if options.setdefault(key, value) == value:
        return
    if isinstance(value, str) or not key.lower().removeprefix("exclusive").startswith(("min", "max")):
        raise Unsupported(f"The column has another `{key}`.")
    stricter = max if "min" in key.lower() else min
    options[key] = stricter(options[key], value)


def set_enum(column: Data, values: Iterable[Any]) -> None:
    """Set a column's `enum`. A second list leaves the values that both have."""
    wanted = {(type(value) is bool, value): value for value in map(_scalar, values)}  # as True == 1
    if "enum" in column:
        earlier = {(type(entry["value"]) is bool, entry["value"]) for entry in column["enum"]}
        wanted = {key: value for key, value in wanted.items() if key in earlier}
    if not wanted:
        raise Unsupported("It allows no value.")
    column["enum"] = enum_data(wanted.values())


def in_order(column: Data) -> Data:
    """A column with its keys in the usual order, less those that hold nothing."""
    return {key: column[key] for key in (*KEY_ORDER, *column) if column.get(key) not in (None, [], {})}


def put(entry: Data, key: str, value: Any, after: Sequence[str] = ()) -> None:
    """Set a key, or remove it for None. A new one follows the last of the keys `after`, or else all."""
    if value is None:
        entry.pop(key, None)
    elif key in entry:
        entry[key] = value
    else:
        items = list(entry.items())
        at = max((at for at, (name, _) in enumerate(items, 1) if name in after), default=len(items))
        entry.clear()
        entry.update([*items[:at], (key, value), *items[at:]])


def _scalar(value: Any) -> Any:
    if isinstance(value, list | dict):
        raise Unsupported("A contract lists single values only.")
    if isinstance(value, str) and VARIABLE.search(value):
        raise Unsupported("A contract would read `${...}` as a variable.")
    return plain_number(value) if isinstance(value, Decimal) else value


def pruned(value: Any) -> Any:
    """The value without its empty parts: an empty section would claim a promise that nobody made."""
    if isinstance(value, Mapping):
        entries = {key: item if key in _VERBATIM else pruned(item) for key, item in value.items()}
        return {key: item for key, item in entries.items() if key == "value" or item not in (None, [], {})}
    return [pruned(item) for item in value] if isinstance(value, list | tuple) else value
