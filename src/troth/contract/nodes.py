"""A YAML or JSON document as a tree in which every node knows its place."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from troth.errors import Mistake
from troth.findings import Span


@dataclass(frozen=True, slots=True)
class Scalar:
    """A value that keeps its text, since only a column's type can say what `010` or `1.10` means."""

    value: str | bool | int | Decimal | None
    text: str
    span: Span = field(compare=False)
    written: str = field(compare=False)
    """The text before variables were resolved. Reports show this, so that no secret is printed."""
    unset: tuple[str, ...] = field(default=(), compare=False)
    """Variables in the text that have no value. They are a mistake only where the text is needed."""

    def resolved(self) -> str:
        if self.unset:
            name = self.unset[0]
            hint = f"Set it in the environment or in .env, or give a default: ${{{name}:-value}}."
            raise Mistake("variable-unset", f"The variable ${{{name}}} is not set.", self.span, hint)
        return self.text


@dataclass(frozen=True, slots=True)
class Seq:
    items: tuple["Node", ...]
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True, eq=False)
class Map:
    entries: dict[str, "Node"]
    span: Span
    key_spans: dict[str, Span]

    def __contains__(self, key: str) -> bool:
        return key in self.entries

    def get(self, key: str) -> "Node | None":
        """The node under a key. A key with nothing after it counts as absent."""
        node = self.entries.get(key)
        return None if isinstance(node, Scalar) and node.value is None else node

    def text(self, key: str) -> str | None:
        """Whatever text stands under a key, for the parts of a contract that promise nothing."""
        node = self.get(key)
        return node.written if isinstance(node, Scalar) else None

    def span_of(self, key: str) -> Span:
        return self.key_spans.get(key, self.span)


Node = Scalar | Seq | Map


def plain(node: Node) -> Any:
    """The node as JSON-like Python data."""
    match node:
        case Map():
            return {key: plain(value) for key, value in node.entries.items()}
        case Seq():
            return [plain(item) for item in node.items]
        case Scalar():
            return float(node.value) if isinstance(node.value, Decimal) else node.value
