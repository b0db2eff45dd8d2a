"""What the form shows for a part of a contract, as the standard's own schema describes that part."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from troth.base.findings import Span
from troth.base.yamledit.tree import Location
from troth.contract import standard
from troth.contract.nodes import Map, Scalar
from troth.contract.standard import Schema
from troth.contract.validity.keys import DECIDING_KEYS, Clause, NodeSpec
from troth.drafting.builder import put

Kind = Literal["text", "value", "flag", "choice", "values", "group", "entries", "yaml"]
"""`value` is a scalar of any type, `values` a list of those, and `yaml` whatever has no form."""

_FIRST = {
    None: "name id version status domain description tags",
    "schema": "name physicalName description dataGranularityDescription properties quality relationships",
    "properties": (
        "name description logicalType physicalType required unique primaryKey classification "
        "logicalTypeOptions enum items map properties relationships quality"
    ),
    "items": "logicalType required logicalTypeOptions enum items map properties",
    "logicalTypeOptions": (
        "minimum maximum minLength maxLength pattern format timezone minItems maxItems uniqueItems dimensions"
    ),
    "quality": "description",
    "servers": "server type environment",
    "slaProperties": "property value unit element description",
    "team": "name description members",
    "members": "username name role",
    "roles": "role access description",
    "support": "channel url tool scope",
    "relationships": "from to",
    "enum": "value label description",
    "description": "purpose usage limitations",
}
"""The keys that are shown even when they are empty, in order, by the key that their part stands under."""
_SELDOM = ("id", "tags", "customProperties", "authoritativeDefinitions", "roles")
_OF_A_TYPE = ("logicalTypeOptions", "items", "map", "properties")
_NAMES = {
    "schema": "Tables",
    "properties": "Columns",
    "quality": "Rules",
    "slaProperties": "Service levels",
    "enum": "Allowed values",
    "logicalType": "Type",
    "logicalTypeOptions": "Limits and format",
    "dataGranularityDescription": "What one row stands for",
    "authoritativeDefinitions": "Links",
    "apiVersion": "ODCS version",
    "contractCreatedTs": "Created",
    "url": "URL",
}
_NOWHERE = Span("")


def name_of(key: object) -> str:
    return _NAMES.get(str(key)) or re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(key)).capitalize()


def value_at(data: object, location: Location) -> Any:
    found: Any = data
    with suppress(LookupError, TypeError):
        for step in location:
            found = found[step] if isinstance(found, dict | list) else None
        return found
    return None


@dataclass(frozen=True)
class Shape:
    """One place in a contract, whether or not it holds anything yet."""

    location: Location
    value: Any
    _clauses: list[Clause]
    _root: Schema
    is_in_text_column: bool = False
    """Whether it is a part of a column of strings, among whose values `007` is no number."""

    @classmethod
    def of(cls, data: dict[str, Any], location: Location = ()) -> "Shape":
        version = data.get("apiVersion")
        root = standard.schema_of(
            version if version in standard.VERSIONS else standard.LATEST, with_prose=True
        )
        shape = cls((), data, [Clause(root)], root)
        for step in location:
            shape = shape[step]
        return shape

    def __getitem__(self, step: object) -> "Shape":
        found = self._spec.entries() if isinstance(step, int) else self._spec.under(str(step))
        clauses = [Clause(schema) for schema, unmet in found if not unmet]
        type = value_at(self.value, ("logicalType",))
        is_text = self.is_in_text_column if type is None else type == "string"
        return Shape((*self.location, step), value_at(self.value, (step,)), clauses, self._root, is_text)

    @property
    def name(self) -> str:
        is_of_server = self.location[0] == "servers" and self.location[-1] == "schema"
        return "Schema" if is_of_server else name_of(self.location[-1])

    @property
    def home(self) -> str | None:
        """The key that it stands under, such as `properties` for a column."""
        return next((step for step in reversed(self.location) if isinstance(step, str)), None)

    @cached_property
    def kind(self) -> Kind:
        types, value = self._types, self.value
        if isinstance(value, list) or (value is None and "array" in types and "object" not in types):
            if self[0]._has_keys:
                return "entries" if all(isinstance(each, dict) for each in value or ()) else "yaml"
            return "yaml" if any(isinstance(each, dict | list) for each in value or ()) else "values"
        if isinstance(value, dict) or (value is None and (self._has_keys or types == {"object"})):
            return "group" if self._has_keys else "yaml"
        if self.choices:
            return "choice"
        if types == {"boolean"} and isinstance(value, bool | None):
            return "flag"
        return "text" if types == {"string"} else "value"

    @property
    def choices(self) -> list[str]:
        return next((schema["enum"] for schema in self._schemas if "enum" in schema), [])

    @property
    def help(self) -> str:
        """The standard's own words for it."""
        return next((text for each in self._schemas if isinstance(text := each.get("description"), str)), "")

    @cached_property
    def keys(self) -> list[Any]:
        """All that it has or may have, in the order in which they are shown and written."""
        present = list(self.value) if isinstance(self.value, dict) else []
        possible = [key for key in self._spec.keys if self._may_have(key)]
        first = [key for key in (*self._first, *self._of_its_type) if key in possible or key in present]
        return list(dict.fromkeys([*first, *sorted(possible, key=lambda key: key in _SELDOM), *present]))

    def is_prominent(self, key: str) -> bool:
        """Whether a key is shown without being asked for."""
        is_small = self.home not in _FIRST and self.home not in ("key", "value")
        is_own = key in self._of_its_type
        is_usual = (
            key in self._first or self._spec.requires(key) or ((is_small or is_own) and key not in _SELDOM)
        )
        return (is_usual or self[key].value is not None) and (key, self[key].value) != (
            "kind",
            "DataContract",
        )

    def set(self, data: dict[str, Any], value: Any) -> None:
        """Give this place a value in a contract's data. None takes it out, with what that leaves empty."""
        *above, key = self.location
        parent = Shape.of(data, tuple(above))
        if isinstance(key, int):
            parent.value[key : key + 1] = [] if value is None else [value]
        elif isinstance(parent.value, dict):
            put(parent.value, key, value, parent.keys[: parent.keys.index(key)] if key in parent.keys else ())
        elif value is not None:
            parent.set(data, {key: value})
        if parent.value in ({}, []) and above and isinstance(above[-1], str):
            parent.set(data, None)

    @property
    def _first(self) -> list[str]:
        return _FIRST.get("items" if self.home in ("key", "value") else self.home, "").split()

    @property
    def _of_its_type(self) -> list[str]:
        return self._spec.selected_keys if self.home == "servers" else []

    @cached_property
    def _spec(self) -> NodeSpec:
        deciding = {key: value_at(self.value, (key,)) for key in DECIDING_KEYS}
        entries = {
            key: Scalar(text, text, _NOWHERE, text) for key, text in deciding.items() if isinstance(text, str)
        }
        return NodeSpec.of(Map(dict(entries), _NOWHERE, {}), self._clauses, self._root)

    @cached_property
    def _schemas(self) -> list[Schema]:
        return [
            each
            for schema, unmet in self._spec.clauses
            if not unmet
            for each in (schema, *schema.get("anyOf", ()))
        ]

    @property
    def _types(self) -> "frozenset[str]":
        stated = (each["type"] for each in self._schemas if "type" in each)
        return frozenset(name for each in stated for name in ([each] if isinstance(each, str) else each))

    @property
    def _has_keys(self) -> bool:
        return any("properties" in schema for schema in self._schemas)

    def _may_have(self, key: str) -> bool:
        definitions = [schema for schema, unmet in self._spec.under(key) if not unmet]
        if not definitions or any("since" in each or each.get("deprecated") is True for each in definitions):
            return False
        if any(key in schema.get("not", {}).get("required", ()) for schema in self._schemas):
            return False
        if key in _OF_A_TYPE and self._spec.under("primaryKey"):  # a column's, which only some types have
            return bool(value_at(self.value, ("logicalType",))) and self[key].kind != "yaml"
        return True
