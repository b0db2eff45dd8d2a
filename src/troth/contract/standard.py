"""The standard's JSON Schema, for each version of ODCS 3.

Only the newest schema is published as a package. It is corrected here, in memory, and each older
version is stated as its differences from the next.

The schemas judge values, and only describe keys: a validator's own verdict on extra keys cascades, so
that one deep fault makes every key above it look unknown. Two annotations take its place.
`closed` marks a mapping that allows no other keys, and `since` a key that a later version brought.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from troth.base.errors import TrothError

Schema = dict[str, Any]

VERSIONS = ("v3.0.0", "v3.0.1", "v3.0.2", "v3.1.0", "v3.2.0")
LATEST = VERSIONS[-1]
OPERATORS = (
    "mustBe",
    "mustNotBe",
    "mustBeGreaterThan",
    "mustBeGreaterOrEqualTo",
    "mustBeLessThan",
    "mustBeLessOrEqualTo",
    "mustBeBetween",
    "mustNotBeBetween",
)

# RFC 0026a forbids only these characters in an id. The published patterns allow far fewer.
# No `\s`: some releases of the validator expand it, and then report a pattern that we cannot put in words.
_ID = r"[^ \t\r\n.#/\\@!%&^]+"
_WORD = "[A-Za-z_][A-Za-z0-9_]*"
_NAME = "[A-Za-z_][A-Za-z0-9_-]*"
_BY_ID = f"/?{_WORD}/{_ID}(?:/{_WORD}/{_ID})*"
_FILE = "(?:https?://)?[A-Za-z0-9._/-]+"
_REFERENCE = rf"^(?:{_NAME}(?:\.{_NAME})+|(?:{_FILE}\.ya?ml#)?{_BY_ID})$"
_REFERENCE_3_1 = rf"^(?:{_WORD}\.{_WORD}|(?:{_FILE}\.yaml#)?{_BY_ID})$"

PATTERNS_IN_WORDS = {
    f"^{_ID}$": r"text without spaces or any of `. # / \ @ ! % & ^`",
    _REFERENCE: "a reference such as `table.column` or `schema/<id>/properties/<id>`",
    _REFERENCE_3_1: "a reference such as `table.column` or `schema/<id>/properties/<id>`",
    "^sftp://.*": "an address that starts with `sftp://`",
}


def _references(pattern: str) -> dict[str, Schema]:
    """The ends of a relationship: each is one reference, or a list of them."""
    one = {"type": "string", "pattern": pattern}
    return {end: {**one, "type": ["string", "array"], "items": one, "minItems": 1} for end in ("from", "to")}


@dataclass(frozen=True)
class _Older:
    """How a version differs from the next. Every field is keyed by the name of a part of the schema."""

    lacks_keys: Mapping[str, str] = field(default_factory=dict)
    lacks_values: Mapping[tuple[str, str], str] = field(default_factory=dict)
    defines: Mapping[str, Mapping[str, Schema]] = field(default_factory=dict)
    requires: Mapping[str, str] = field(default_factory=dict)
    tolerant: str = ""


_FILE_SERVER = {
    "format": {"enum": ["parquet", "delta", "json", "csv"]},
    "delimiter": {"enum": ["new_line", "array"]},
}
_FLAGS = {"exclusiveMinimum": {"type": "boolean"}, "exclusiveMaximum": {"type": "boolean"}}
_OLDER = {
    "v3.1.0": _Older(
        lacks_keys={
            "Contract": "context",
            "SchemaElement": "deprecated synonyms",
            "SchemaObject": "context",
            "SchemaBaseProperty": "enum semanticType",
            "RelationshipBase": "id",
            "ServiceLevelAgreementProperty": "customProperties authoritativeDefinitions",
            "CustomProperty": "vendor",
            "AthenaServer": "workgroup",
            **{
                f"{kind}Server": "encoding"
                for kind in ("Azure", "Custom", "Glue", "Kafka", "Kinesis", "Local", "S3", "Sftp")
            },
        },
        lacks_values={
            ("SchemaBaseProperty", "logicalType"): "map vector",
            ("Server", "type"): (
                "btrieve exasol fastobjects hana iceberg ingres poet teradata vectorwise versant"
            ),
            ("Port", "port"): "string",
        },
        defines={"RelationshipBase": _references(_REFERENCE_3_1)},
        requires={"Contract": "version apiVersion kind id status", "AthenaServer": "stagingDir schema"},
    ),
    "v3.0.2": _Older(
        lacks_keys={
            "Server": "id",
            "CustomServer": "stream",
            "SchemaElement": "id",
            "SchemaObject": "relationships",
            "SchemaBaseProperty": "relationships",
            "DataQuality": "id",
            "DataQualityLibrary": "metric arguments",
            "AuthoritativeDefinition": "id description",
            "SupportItem": "id customProperties",
            "Pricing": "id",
            "TeamMember": "id tags customProperties authoritativeDefinitions",
            "Role": "id",
            "ServiceLevelAgreementProperty": "id description scheduler schedule",
            "CustomProperty": "id description",
        },
        lacks_values={
            ("SchemaBaseProperty", "logicalType"): "timestamp time",
            ("Server", "type"): "hive impala zen",
        },
        defines={
            "Contract": {"team": {"type": "array", "items": {"$ref": "#/$defs/TeamMember"}}},
            **dict.fromkeys(("AzureServer", "S3Server", "SftpServer"), _FILE_SERVER),
            **dict.fromkeys(("date options", "integer options", "number options"), _FLAGS),
            # The official schema asks for an integer, by a slip. Both must pass.
            "DuckdbServer": {"schema": {"type": ["string", "integer"]}},
            # The standard's text uses these keys, though its schema leaves them out.
            "DataQualityLibrary": {"validValues": {}},
            "DataQualitySql": {operator: {} for operator in OPERATORS},
        },
        requires={
            "DataQualityLibrary": "rule",
            "SupportItem": "channel url",
            "TeamMember": "",
            "CustomProperty": "",
        },
        tolerant=(
            "Server DataQuality AuthoritativeDefinition SupportItem Pricing TeamMember Role"
            " ServiceLevelAgreementProperty CustomProperty"
        ),
    ),
    "v3.0.1": _Older(
        lacks_keys={"SchemaBaseProperty": "physicalName", "TeamMember": "name description"},
        # The official schema defines `stagingDir` but requires `staging_dir`. Either must pass.
        defines={"AthenaServer": {"staging_dir": {}}},
        requires={"AthenaServer": "schema"},
    ),
    "v3.0.0": _Older(
        lacks_keys={
            "Contract": "authoritativeDefinitions",
            "Description": "authoritativeDefinitions customProperties",
            "Role": "customProperties",
        },
    ),
}

RESHAPED_KEYS = frozenset(
    {key for older in _OLDER.values() for _, key in older.lacks_values}
    | {"team", "from", "to", *_FILE_SERVER, *_FLAGS}
)
"""The keys to which a later version gave more values."""


@cache
def schema_of(version: str, with_prose: bool = False) -> Schema:
    """The schema of one of `VERSIONS`. It is shared, so it must not be changed."""
    # Parsing the file again is several times faster than a deep copy.
    schema: Schema = json.loads(_published(), object_hook=_close if with_prose else _trim)
    parts = _parts(schema)
    _correct(parts)
    _simplify(parts)
    for index in reversed(range(VERSIONS.index(version), len(VERSIONS) - 1)):
        _step_back(parts, _OLDER[VERSIONS[index]], since=VERSIONS[index + 1])
    if has_legacy_rules(version):
        _branch_as_3_0(parts)
    return schema


def has_legacy_rules(version: str) -> bool:
    """Whether a library rule is named by `rule`, not `metric`, and takes any number of operators."""
    return version.startswith("v3.0.")


def selector(condition: Schema) -> tuple[str, tuple[str, ...]]:
    """The key that an `if` clause tests, and the values that select its branch."""
    tests = [
        (key, test["const"])
        for option in condition.get("anyOf", [condition])
        for key, test in option.get("properties", {}).items()
    ]
    return tests[0][0], tuple(value for _, value in tests)


def _published() -> bytes:
    package = find_spec("open_data_contract_standard")
    if not (package and package.origin):
        hint = "Run: pip install 'open-data-contract-standard~=3.2.0'"
        raise TrothError("The package that holds the ODCS schema is not installed.", hint)
    return Path(package.origin).with_name("schema.json").read_bytes()


def _trim(schema: Schema) -> Schema:
    """Drop the prose, which only slows compiling."""
    for keyword in ("description", "examples", "title"):
        if isinstance(schema.get(keyword), str | list):  # otherwise it is a contract's key of that name
            del schema[keyword]
    return _close(schema)


def _close(schema: Schema) -> Schema:
    """Turn bans on extra keys into `closed`."""
    for keyword in ("additionalProperties", "unevaluatedProperties"):
        if schema.get(keyword) is False:
            del schema[keyword]
            schema["closed"] = True
    return schema


def _parts(schema: Schema) -> dict[str, Schema]:
    """Every part that is changed here, by name."""
    definitions = schema["$defs"]
    parts = {
        **definitions,
        **definitions["ServerSource"],
        "Contract": schema,
        "Description": schema["properties"]["description"],
        "AuthoritativeDefinition": definitions["AuthoritativeDefinitions"]["items"],
    }
    for branch in definitions["SchemaBaseProperty"]["allOf"]:
        if "if" in branch:
            _, (logical_type, *_) = selector(branch["if"])
            parts[f"{logical_type} test"] = branch["if"]
            parts[f"{logical_type} options"] = branch["then"]["properties"].get("logicalTypeOptions")
    return parts


def _correct(parts: dict[str, Schema]) -> None:
    """Mend what the published schema gets wrong."""
    # Without this, every property that has no logicalType is told that it lacks `map`.
    parts["map test"]["required"] = parts["vector test"]["required"] = ["logicalType"]
    parts["StableId"]["pattern"] = f"^{_ID}$"
    parts["RelationshipBase"]["properties"] |= _references(_REFERENCE)
    # It also lists the 2.x versions, whose contracts it does not describe.
    parts["Contract"]["properties"]["apiVersion"]["enum"] = list(reversed(VERSIONS))


def _simplify(parts: dict[str, Schema]) -> None:
    """Restate, with the same verdicts, the clauses whose failures say nothing that a person could use."""
    # That a rule has one operator, and that a relationship's ends have one shape, is checked with the keys.
    operators = parts["DataQualityOperators"]
    operators["properties"] = {
        name: value for option in operators.pop("oneOf") for name, value in option["properties"].items()
    }
    ends = parts["RelationshipSchemaLevel"]
    ends["allOf"] = [clause for clause in ends["allOf"] if "oneOf" not in clause]
    # A `metric` that is not text is a wrong metric, not a stray key.
    parts["DataQuality"]["allOf"][0]["if"]["anyOf"][1] = {"required": ["metric"]}
    # This repeats the base property's clause, which doubles the work at each level of nesting.
    parts["SchemaItemProperty"]["properties"] = {}


def _step_back(parts: dict[str, Schema], older: _Older, since: str) -> None:
    for name, keys in older.lacks_keys.items():
        for key in keys.split():
            parts[name]["properties"][key]["since"] = since
    for (name, key), values in older.lacks_values.items():
        part = parts[name]
        owner, keyword = (part["properties"][key], "enum") if "properties" in part else (part, "type")
        owner[keyword] = [value for value in owner[keyword] if value not in values.split()]
    for name, properties in older.defines.items():
        parts[name]["properties"] |= properties
    for name, keys in older.requires.items():
        parts[name]["required"] = keys.split()
    for name in older.tolerant.split():
        del parts[name]["closed"]


def _branch_as_3_0(parts: dict[str, Schema]) -> None:
    """The conditions that differ in 3.0."""
    # A rule with no type is a library rule, and nothing is asked of a query's operators.
    parts["DataQuality"]["allOf"][0]["if"] = {"properties": {"type": {"const": "library"}}}
    del parts["DataQualitySql"]["allOf"]
    # An array's items may have properties whatever their type. An object's are judged already.
    columns = {"type": "array", "items": {"$ref": "#/$defs/SchemaProperty"}}
    parts["SchemaItemProperty"] |= {
        "properties": {"properties": {}},
        "if": parts["object test"],
        "else": {"properties": {"properties": columns}},
    }
