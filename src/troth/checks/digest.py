"""Telling two editions of a check apart, where their key and their wording are the same."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace

from troth.checks.measures import Query, RowsWhere
from troth.checks.model import Check
from troth.contract.variables import conceal


def with_digest(check: Check, variables: Mapping[str, str]) -> Check:
    """The wording of a check leaves out its query, and the end of a long list of values."""
    match check.measure:
        case Query(sql):
            text = conceal(sql, variables)
        case RowsWhere(condition=condition):
            text = ascii(_canonical(condition, variables))
        case _:
            return check
    digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
    return replace(check, promise=replace(check.promise, digest=digest))


def _canonical(value: object, variables: Mapping[str, str]) -> object:
    """The same in every process, whatever order a set has there and whatever a `${VAR}` holds."""
    if is_dataclass(value):
        parts = (getattr(value, field.name) for field in fields(value))
        return [type(value).__name__, *(_canonical(part, variables) for part in parts)]
    if isinstance(value, frozenset | tuple):
        return sorted(ascii(_canonical(item, variables)) for item in value)
    return conceal(str(value), variables)
