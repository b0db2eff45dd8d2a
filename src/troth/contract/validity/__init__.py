"""Whether a contract is valid in the version of ODCS that it declares.

Keys are judged first, by a walk that also mends them (`keys`). A JSON Schema validator then judges the
values of the mended contract (`values`), so that one slip is reported once, without its consequences.
"""

import json
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import jsonschema_rs

from troth.base.errors import TrothError
from troth.base.findings import Finding, Severity
from troth.base.textfile import read_text
from troth.contract import standard
from troth.contract.document import parse
from troth.contract.nodes import Map, Node, Scalar, plain
from troth.contract.validity.keys import check_keys
from troth.contract.validity.location import Location, holds_variable
from troth.contract.validity.values import Fault, faults_in

RULES: Mapping[str, tuple[Severity, str]] = {
    "schema-missing-key": ("error", "A key that the standard requires is missing."),
    "schema-misspelt-key": ("error", "A key is not in the standard, and resembles one that is."),
    "schema-unknown-key": ("error", "A key is not in the standard, which allows no others in that place."),
    "schema-misplaced-key": ("error", "A key of the standard belongs in another place, or to another type."),
    "schema-newer-feature": ("error", "A key or value needs a later `apiVersion` than the one declared."),
    "schema-wrong-type": ("error", "A value is of the wrong kind, such as a number where text is needed."),
    "schema-bad-value": ("error", "A value is not among those that the standard allows."),
    "schema-operators": ("error", "A quality rule has no operator, or several."),
    "misspelt-key": ("error", "A key resembles one of the standard, in a place that tolerates extra keys."),
    "unknown-key": ("warning", "A key means nothing to the standard, in a place that tolerates extra keys."),
}


def validate(root: Map) -> list[Finding]:
    """Every fault of form, in file order. A missing or unknown `apiVersion` is judged as the latest."""
    return list(_validated(root))


@lru_cache(maxsize=1)  # linting a contract and comparing it both ask
def _validated(root: Map) -> list[Finding]:
    declared = root.get("apiVersion")
    version = declared.text if isinstance(declared, Scalar) else None
    if version not in standard.VERSIONS:
        version = standard.LATEST
    mended, findings = check_keys(root, version)
    return _in_order([*findings, *_check_values(mended, version)])


def validate_against(root: Node, schema_path: Path) -> list[Finding]:
    """Every fault by a JSON Schema of the user's own. It may refer to other files, but never to a URL."""
    schemas = [_read_schema(schema_path)]

    def retrieve(uri: str) -> Any:
        schemas.append(_read_schema(_local_path(uri)))
        return schemas[-1]

    try:
        validator = jsonschema_rs.validator_for(
            schemas[0], validate_formats=True, retriever=retrieve, base_uri=schema_path.resolve().as_uri()
        )
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        reason = str(error).splitlines()[0].rstrip(".")
        raise TrothError(f"{schema_path} is not a usable JSON Schema: {reason}.") from None
    return _in_order(fault.finding for fault in faults_in(root, validator, _keys_named_in(schemas)))


@cache
def _validator(version: str) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(standard.schema_of(version), validate_formats=True)


def _check_values(root: Map, version: str) -> list[Finding]:
    """The faults in values. One that this version refuses and a later one accepts is a newer feature."""
    faults = faults_in(root, _validator(version))
    suspects = {fault.location.path: fault for fault in faults if _may_be_newer(fault)}
    newer: dict[Fault, Finding] = {}
    for later in standard.VERSIONS[standard.VERSIONS.index(version) + 1 :]:
        if suspects:
            still_wrong = {fault.location.path for fault in faults_in(root, _validator(later))}
            for path in suspects.keys() - still_wrong:
                fault = suspects.pop(path)
                newer[fault] = _as_newer(fault.location, version, later)
    return [newer.get(fault, fault.finding) for fault in faults]


def _may_be_newer(fault: Fault) -> bool:
    here = fault.location
    if here.key == "port":  # text is allowed there for the sake of variables; other text is a slip
        return holds_variable(here.node)
    is_typo = (fault.finding.hint or "").startswith("Did you mean")
    return here.key in standard.RESHAPED_KEYS and fault.finding.rule != "schema-missing-key" and not is_typo


def _as_newer(here: Location, declared: str, since: str) -> Finding:
    if isinstance(here.node, Scalar):
        return here.too_new(f"`{here.key}: {here.node.written}`", since, declared)
    return here.too_new(f"`{here.key}` as {here.found}", since, declared)


def _in_order(findings: Iterable[Finding]) -> list[Finding]:
    """The findings in file order. A part that is reused through a YAML alias has its own reported once."""
    unique = {(finding.span, finding.message): finding for finding in findings}
    return sorted(unique.values(), key=lambda finding: finding.span)


def _read_schema(path: Path) -> Any:
    text = read_text(path)
    try:
        is_yaml = path.suffix in (".yaml", ".yml")
        schema = plain(parse(text, str(path), {}).root) if is_yaml else json.loads(text)
    except (ValueError, RecursionError, TrothError) as error:
        raise TrothError(f"Cannot read the JSON Schema {path}: {str(error).rstrip('.')}.") from None
    if not isinstance(schema, dict | bool):
        raise TrothError(f"{path} is not a JSON Schema, which is an object.")
    return schema


def _local_path(uri: str) -> Path:
    from urllib.request import url2pathname  # slow to import, and seldom needed

    address = urlsplit(uri)
    if address.scheme != "file" or address.netloc:
        raise TrothError("troth fetches no remote schema. Save it to a file, and refer to that.")
    return Path(url2pathname(address.path))


def _keys_named_in(schema: Any) -> set[str]:
    if isinstance(schema, list):
        return set().union(*map(_keys_named_in, schema))
    if not isinstance(schema, dict):
        return set()
    properties = schema.get("properties")
    return _keys_named_in(list(schema.values())).union(properties if isinstance(properties, dict) else ())
