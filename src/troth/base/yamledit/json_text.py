"""A contract that is kept as JSON. It is spliced as YAML where that leaves JSON, and else written anew."""

import json
import re
from typing import Any

from troth.base.scalars import Number


def is_json(text: str) -> bool:
    try:
        json.loads(text.removeprefix("\ufeff"))
    except ValueError:
        return False
    return True


def written_like(text: str, data: Any) -> str:
    """The data as JSON, with the indent and the line ends of `text`."""
    indented = re.search(r"^[ \t]+", text, re.MULTILINE)
    after = _json(data, "\n", indented[0] if indented else "  ") + ("\n" if text.endswith("\n") else "")
    return after.replace("\n", "\r\n") if "\r\n" in text else after


def _json(value: Any, margin: str, indent: str) -> str:
    inner = margin + indent
    if isinstance(value, dict) and value:
        items = (f"{_json(str(key), '', '')}: {_json(item, inner, indent)}" for key, item in value.items())
        return f"{{{inner}{f',{inner}'.join(items)}{margin}}}"
    if isinstance(value, list) and value:
        return f"[{inner}{f',{inner}'.join(_json(item, inner, indent) for item in value)}{margin}]"
    return value if isinstance(value, Number) and is_json(value) else json.dumps(value, ensure_ascii=False)
