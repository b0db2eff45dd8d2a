"""What a YAML scalar without quotes stands for in a contract."""

import re
from typing import Any

NUMBER = re.compile(r"[-+]?(\.[0-9]+|[0-9]{1,400}(\.[0-9]*)?)([eE][-+]?[0-9]{1,3})?")
WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
"""With numbers, the only ones that are not text."""


class Number(str):
    """A number of a contract, as it is spelt: only a column's type can say what `010` or `1.10` means."""


def plain_value(text: str) -> Any:
    if text in WORDS:
        return WORDS[text]
    if not NUMBER.fullmatch(text):
        return text
    number = int(text) if text.lstrip("+-").isdigit() else float(text)
    return number if str(number) == text and "e" not in text else Number(text)
