"""A YAML or JSON document as a tree in which every node knows its place."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from troth.base.errors import Mistake, Unsupported
from troth.base.findings import Span
from troth.base.scalars import NUMBER


@dataclass(frozen=True, slots=True)
class Scalar:
    """A value that keeps its text, since only a column's type can say what `010` or `1.10` means."""

    value: str | bool | int | Decimal | None
    text: str
    span: Span = field(compare=False)
    written: str = field(compare=False)
    """The text before variables were resolved, less credentials. Reports show this."""
    unset: tuple[str, ...] = field(default=(), compare=False)
    """Variables in the text that have no value. They are a mistake only where the text is needed."""
    unredacted: str | None = field(default=None, compare=False, repr=False)
    """What `written` was, if it held a credential."""

    @property
    def identity(self) -> str:
        """The text as written, whatever the spacing. It is for comparing and hashing, and is never shown."""
        return " ".join((self.unredacted or self.written).split())

    @property
    def has_variable(self) -> bool:
        return "${" in self.written

    def resolved(self) -> str:
        if self.unset:
            name = self.unset[0]
            hint = f"Set it in the environment or in .env, or give a default: ${{{name}:-value}}."
            raise Mistake("variable-unset", f"The variable ${{{name}}} is not set.", self.span, hint)
        return self.text

    def number(self) -> Decimal | None:
        """The number that this spells, quoted or not."""
        return as_number(self.resolved())


@dataclass(frozen=True, slots=True)
class Seq:
    items: tuple["Node", ...]
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True, eq=False)
class Map:
    """A mapping. Its typed readers return None for an absent key and raise `Mistake` for a wrong value."""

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

    def scalar(self, key: str) -> Scalar | None:
        node = self.get(key)
        if node is None or isinstance(node, Scalar):
            return node
        raise self.invalid(key, "a single value")

    def string(self, key: str) -> str | None:
        node = self.scalar(key)
        return node.resolved() if node else None

    def flag(self, key: str) -> bool | None:
        text = self.string(key)
        if text is not None and text.lower() not in ("true", "false"):
            raise self.invalid(key, "true or false")
        return None if text is None else text.lower() == "true"

    def number(self, key: str) -> Decimal | None:
        node = self.scalar(key)
        number = node.number() if node else None
        if node and number is None:
            raise self.invalid(key, "a number")
        return number

    def count(self, key: str) -> int | None:
        number = self.number(key)
        if number is not None and (number < 0 or number != number.to_integral_value()):
            raise self.invalid(key, "a whole number, 0 or more")
        return None if number is None else int(number)

    def map(self, key: str) -> "Map":
        """The mapping under a key; an empty one if there is none."""
        node = self.get(key) or Map({}, self.span_of(key), {})
        if not isinstance(node, Map):
            raise self.invalid(key, "a mapping")
        return node

    def items(self, key: str) -> tuple["Node", ...]:
        node = self.get(key) or Seq((), self.span)
        if not isinstance(node, Seq):
            raise self.invalid(key, "a list")
        return node.items

    def scalars(self, key: str) -> list[Scalar]:
        """A list of values. A value on its own is a list of one."""
        node = self.get(key)
        items = (node,) if isinstance(node, Scalar) else self.items(key)
        scalars = [item for item in items if isinstance(item, Scalar)]
        if len(scalars) < len(items):
            raise self.invalid(key, "a list of single values")
        return scalars

    def listed(self, key: str) -> list["Map"]:
        """Whatever mappings are listed under a key, for the parts of a contract that promise nothing."""
        node = self.get(key)
        return [item for item in node.items if isinstance(item, Map)] if isinstance(node, Seq) else []

    def texts(self, key: str) -> tuple[str, ...]:
        """Whatever texts are listed under a key. A text on its own is a list of one."""
        node = self.get(key)
        items = node.items if isinstance(node, Seq) else [node]
        return tuple(item.written for item in items if isinstance(item, Scalar))

    def custom_properties(self) -> "Map":
        """`customProperties`, as a mapping from each `property` to its `value`."""
        named = {name: entry for entry in self.listed("customProperties") if (name := entry.text("property"))}
        values = {name: value for name, entry in named.items() if (value := entry.get("value"))}
        return Map(values, self.span, {name: entry.span for name, entry in named.items()})

    def invalid(self, key: str, wanted: str) -> Mistake:
        return Mistake("invalid-value", f"`{key}` must be {wanted}.", self.span_of(key))


Node = Scalar | Seq | Map


def as_number(text: str) -> Decimal | None:
    return Decimal(text) if NUMBER.fullmatch(text.strip()) else None


def leaves(node: Node, key: str = "") -> Iterator[tuple[str, Scalar]]:
    """Every scalar in a node, with the nearest key above it."""
    match node:
        case Scalar():
            yield key, node
        case Seq():
            for item in node.items:
                yield from leaves(item, key)
        case Map():
            for name, entry in node.entries.items():
                yield from leaves(entry, name)


def plain(node: Node, resolved: bool = True) -> Any:
    """The node as JSON-like Python data, with its variables resolved or as they are written."""
    match node:
        case Map():
            return {key: plain(value, resolved) for key, value in node.entries.items()}
        case Seq():
            return [plain(item, resolved) for item in node.items]
        case Scalar():
            if not resolved and node.written != node.text:
                return node.written
            if isinstance(node.value, Decimal):
                return float(node.value) if node.value.adjusted() < 308 else int(node.value)
            return node.value


def plain_number(number: Decimal) -> int | float:
    """The same number as JSON and YAML are written from, where Python has one."""
    if number.is_finite() and number == number.to_integral_value() and number.adjusted() < 40:
        return int(number)
    if not number.is_finite() or Decimal(repr(float(number))) != number:
        raise Unsupported("The number has more digits than can be written exactly.")
    return float(number)
