"""What a column's name suggests. It decides which questions are worth asking, and never an answer."""

import re

KEY_NAME = re.compile(r"(.+?)(?:(?i:[_ ](id|key|code|no|number))|(?<=[a-z])(Id|ID|Key|Code|No|Number))")
"""The name of a column that is a key, such as `customer_id`: the thing, then the suffix."""

_IDENTIFIER = re.compile(
    r".?id|[gu]uid|\w*key|[ps]k|code|no|nr|num|number|ref|reference|hash|token|slug|url|uri"
    r"|e?mail|username|login|handle|sku|isbn|ean|upc|gtin|iban|vin|serial"
)
_PROSE = {"description", "desc", "comment", "comments", "note", "notes", "text", "body", "message", "summary"}
_PROSE |= {"remark", "remarks", "info", "details", "content", "bio", "password"}
_LABELS = {"year", "month", "week", "day", "zip", "zipcode", "postcode", "phone"}


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(words(name)[-1])) or "email" in words(name)


def is_prose(name: str) -> bool:
    return words(name)[-1] in _PROSE


def is_superior(thing: str) -> bool:
    """Whether it is likely another row of the same table."""
    return words(thing)[-1] in ("parent", "manager", "supervisor")


def is_quantity(name: str) -> bool:
    """Whether numbers under this name measure something, and do not merely name it."""
    return not is_identifier(name) and words(name)[-1] not in _LABELS


def is_named_after(table: str, thing: str) -> bool:
    """Whether a table is named after a thing: `customer`, `customers` or `dim_customers`."""
    table, thing = "_".join(words(table)), "_".join(words(thing))
    forms = (thing, f"{thing}s", f"{thing}es", f"{thing[:-1]}ies")
    return any(f"_{table}".endswith(f"_{form}") for form in forms)


def may_refer_to(table: str, thing: str) -> bool:
    """Whether a table is named after the thing or after its last words, as with `original_language`."""
    parts = words(thing)
    return any(is_named_after(table, "_".join(parts[start:])) for start in range(len(parts)))
