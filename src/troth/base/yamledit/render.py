"""New data as YAML text, indented the way its file is. PyYAML's emitter is too slow for this."""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import lru_cache
from itertools import islice
from typing import Any

from troth.base.scalars import Number
from troth.base.yamledit.source import Source
from troth.base.yamledit.tree import Node, has_entries

# Scalars, written so that YAML 1.1 (dbt) and YAML 1.2 (editors, ODCS tools) read the same value.

# Control characters, what YAML 1.1 takes for a line break, surrogates and the BOM.
_UNPRINTABLE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff"
_NEEDS_ESCAPE = re.compile(rf"[\t\n{_UNPRINTABLE}]")
_ESCAPED = re.compile(rf'["\\\t\n{_UNPRINTABLE}]')
_ESCAPES = {'"': r"\"", "\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}

# Wider than either version's rules: whatever resembles a number, a date or a keyword gets quotes.
_NOT_TEXT = re.compile(
    r"y|n|yes|no|on|off|true|false|null|~|=|<<|[-+]?\.(inf|nan)|[-+.\d][-+.:_\d a-fotxz]*|", re.IGNORECASE
)
_SYNTAX = re.compile(r"""^[-?:,\[\]{}#&*!|>'"%@`\s]|^\.\.\.|:\s|\s#|[:\s]$""")
_FLOW_SYNTAX = re.compile(r"[,\[\]{}?:]")

# These need an indentation or keep indicator, or would not outlive an editor that trims lines.
_NOT_LITERAL = re.compile(rf"[{_UNPRINTABLE}]|\A\s|[ \t]$|\n\n\Z", re.MULTILINE)


def scalar(value: Any, flow: bool = False, quote: str = "") -> str:
    """A value on one line. `quote` is the style of the scalar that it replaces, kept if it can be."""
    if type(value) is str:
        return _string(value, flow, quote)
    if value is None:
        return "null"
    if type(value) is Number:
        return str(value)
    if type(value) in (bool, int):
        return str(value).lower()
    if type(value) is float:
        return _float(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return f"!!binary '{b64encode(value).decode()}'"
    if isinstance(value, dict | list) and not value:
        return "{}" if isinstance(value, dict) else "[]"
    raise TypeError(f"YAML has no plain form for a {type(value).__name__}")


def fits_literal(value: Any) -> bool:
    """Whether a `|` block would hold this value exactly."""
    return type(value) is str and "\n" in value and not _NOT_LITERAL.search(value)


@lru_cache(maxsize=4096)
def _string(text: str, flow: bool, quote: str) -> str:
    if quote == '"' or _NEEDS_ESCAPE.search(text):
        return _double_quoted(text)
    if quote != "'":
        if not (_NOT_TEXT.fullmatch(text) or _SYNTAX.search(text) or (flow and _FLOW_SYNTAX.search(text))):
            return text
        if "'" in text and not _ESCAPED.search(text):
            return _double_quoted(text)
    return "'" + text.replace("'", "''") + "'"


def _double_quoted(text: str) -> str:
    return '"' + _ESCAPED.sub(lambda found: _ESCAPES.get(found[0], f"\\u{ord(found[0]):04X}"), text) + '"'


def _float(value: float) -> str:
    text = repr(value)
    if text.endswith(("inf", "nan")):
        return f"{text[:-3]}.{text[-3:]}"
    return text if "." in text else text.replace("e", ".0e")  # YAML 1.1 reads `1e+20` as text


NO_KEY = object()  # the key of a list item

_MAX_KEY_LENGTH = 1000  # a parser looks no further than 1,024 characters for the colon
_INDENTS_SAMPLED = 300


@dataclass(frozen=True, slots=True)
class Layout:
    """Block style. The methods give lines without their line ends."""

    indent: int = 2  # from a key to the keys under it
    list_indent: int = 2  # from a key to the dashes under it
    item_indent: int = 2  # from a dash to its item
    literals: bool = True

    def before(self, source: Source, place: int, column: int) -> "Layout":
        """The layout for lines that go in at `place`: without literals, if one could not end there."""
        return self if source.can_end_literal(place, column) else replace(self, literals=False)

    def block(self, value: Any, column: int) -> list[str]:
        lines: list[str] = []
        self._write_block(lines, value, column, " " * column)
        return lines

    def entry(self, key: Any, value: Any, column: int) -> list[str]:
        return self.block([value] if key is NO_KEY else {key: value}, column)

    def after_key(self, value: Any, column: int) -> list[str]:
        """What follows the colon of a key at `column`. The first line continues the key's own."""
        lines: list[str] = []
        self._write_value(lines, value, column, "")
        return lines

    def child_column(self, value: Any, key_column: int) -> int:
        return key_column + (self.list_indent if isinstance(value, list) else self.indent)

    def _write_block(self, lines: list[str], value: Any, column: int, lead: str) -> None:
        """`lead` fills the first line up to `column`: spaces, or the dashes of the lists around it."""
        margin = " " * column
        if isinstance(value, list):
            for item in value:
                self._write_item(lines, item, column + self.item_indent, lead + "-".ljust(self.item_indent))
                lead = margin
            return
        for key, item in value.items():
            name = scalar(key)
            if len(name) > _MAX_KEY_LENGTH:
                lines.append(f"{lead}? {name}")
                lead, name = margin, ""
            self._write_value(lines, item, column, f"{lead}{name}:")
            lead = margin

    def _write_item(self, lines: list[str], item: Any, column: int, lead: str) -> None:
        if has_entries(item):
            self._write_block(lines, item, column, lead)
        else:
            self._write_scalar(lines, item, column, lead)

    def _write_value(self, lines: list[str], value: Any, key_column: int, lead: str) -> None:
        if has_entries(value):
            lines.append(lead)
            column = self.child_column(value, key_column)
            self._write_block(lines, value, column, " " * column)
        else:
            self._write_scalar(lines, value, key_column + self.indent, lead + " ")

    def _write_scalar(self, lines: list[str], value: Any, column: int, lead: str) -> None:
        if self.literals and fits_literal(value):
            lines.append(lead + ("|" if value.endswith("\n") else "|-"))
            lines += [line and " " * column + line for line in value.removesuffix("\n").split("\n")]
        else:
            lines.append(lead + scalar(value))


def inline(value: Any) -> str:
    """Any value on one line, in flow style."""
    if isinstance(value, dict):
        return "{" + ", ".join(map(inline_entry, value, value.values())) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    return scalar(value, flow=True)


def inline_entry(key: Any, value: Any) -> str:
    return inline(value) if key is NO_KEY else f"{inline(key)}: {inline(value)}"


def layout_of(source: Source, root: Node) -> Layout:
    """The indents that a file uses most. One that it never shows follows from the others."""
    widths: dict[str, int] = {}
    for (kind, width), _ in Counter(islice(_indents(source, root), _INDENTS_SAMPLED)).most_common():
        widths.setdefault(kind, width)
    item_indent = widths.get("item", 2)
    indent = widths.get("mapping") or max(widths.get("list", 0), item_indent)
    return Layout(indent, widths.get("list", indent), item_indent)


def _indents(source: Source, root: Node) -> Iterator[tuple[str, int]]:
    blocks = (node for node in root.walk() if node.style == "block")
    for entry in (entry for block in blocks for entry in source.entries(block)):
        if entry.value.style != "block":
            continue
        width = source.column(source.content_start(entry.value)) - source.column(entry.start)
        if entry.key is None:
            yield "item", max(width, 2)
        elif width >= 0:
            yield entry.value.kind, width
