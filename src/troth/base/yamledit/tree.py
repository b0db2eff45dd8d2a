"""Parse YAML into nodes that know both their data and their place in the text.

The tree is built from parser events. PyYAML's own composer forgets where an alias stood, and its C
version overflows the stack on deep nesting.
"""

import re
from bisect import bisect
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import yaml
from yaml.reader import Reader, ReaderError

from troth.base import limits
from troth.base.errors import TrothError
from troth.base.findings import likely_slip
from troth.base.scalars import plain_value

COLON = re.compile(r"[ \t]*:")
MERGE = object()  # the data of a `<<` key

Location = tuple[Any, ...]
"""The keys and indexes that lead from the top of a document to a value."""
Dialect = Literal["dbt", "contract"]
"""How plain words are read: by YAML 1.1, where `NO` is false, or as in a contract, where it is Norway."""

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_TOO_DEEP = f"it is nested deeper than the limit of {limits.DEPTH}"


@dataclass(slots=True, eq=False)
class Node:
    """A value and its place in the text.

    `start` includes any anchor and tag. `end` is on the last line of content, before any comment.
    """

    kind: Literal["scalar", "alias", "mapping", "list"]
    start: int
    end: int
    data: Any
    style: str = ""  # a scalar's quote or block indicator; "flow" or "block" for a collection
    anchor: str | None = None  # the name that it defines or, for an alias, uses
    children: Sequence["Node"] = ()  # items, or keys and values in turn
    aliases: Sequence["Node"] = ()

    @property
    def is_block_scalar(self) -> bool:
        return self.style in ("|", ">")

    def location_at(self, position: int) -> "Location":
        """The way to the innermost entry that starts at or before a position."""
        step = 2 if self.kind == "mapping" else 1
        index = bisect(self.children[::step], position, key=lambda each: each.start) - 1
        if index < 0:
            return ()
        key = self.children[index * 2].data if self.kind == "mapping" else index
        return (key, *self.children[index * step + step - 1].location_at(position))

    def start_of(self, location: "Location") -> int:
        """Where the entry at the end of a way starts, or else the last one on the way that is there.

        -1 if none is.
        """
        step = 2 if self.kind == "mapping" else 1
        for index, entry in enumerate(self.children[::step]):
            if location and location[0] == (entry.data if self.kind == "mapping" else index):
                value = self.children[index * step + step - 1]
                inner = value.start_of(location[1:])
                return entry.start if inner < 0 else inner
        return -1

    def walk(self) -> Iterator["Node"]:
        """This node and all below it, in the order of the text."""
        pending = [self]
        while pending:
            node = pending.pop()
            yield node
            pending.extend(reversed(node.children))


def parse(text: str, path: str, dialect: Dialect = "dbt") -> Node:
    """The one document of a text without a BOM. An empty text is an empty scalar at its end."""
    try:
        return _Builder(text, path, dialect).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        problem = ", ".join(filter(None, (error.context, error.problem)))
        if "nesting depth" in problem:  # libyaml reads ahead in brackets, and meets its own limit first
            problem = _TOO_DEEP
        raise _invalid(text, path, mark.index if mark else 0, problem) from None
    except (ReaderError, UnicodeEncodeError):
        found = Reader.NON_PRINTABLE.search(text)
        raise _invalid(text, path, found.start() if found else 0, "a character is not printable") from None


def merged_into(mapping: Node) -> dict[Any, Any]:
    """What a mapping's `<<` keys bring in, whether or not its own keys override it."""
    merged: dict[Any, Any] = {}
    for key, value in zip(mapping.children[::2], mapping.children[1::2], strict=True):
        if key.data is MERGE:
            for part in reversed(_merge_parts(value)):  # the first one listed wins
                merged.update(part)
    return merged


def line_number(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _merge_parts(value: Node) -> list[Any]:
    return value.data if isinstance(value.data, list) else [value.data]


def _invalid(text: str, path: str, position: int, problem: str) -> TrothError:
    line = line_number(text, position)
    hint = likely_slip(text, line) or "Correct the file and run again."
    return TrothError(f"{path}:{line}: cannot read this YAML: {problem}.", hint)


class _Builder:
    def __init__(self, text: str, path: str, dialect: Dialect) -> None:
        self.text = text
        self.path = path
        self.dialect = dialect
        self.loader: Any = _Loader(text)
        self.next_event = self.loader.get_event
        self.anchors: dict[str, Node] = {}
        self.aliases: dict[str, list[Node]] = {}
        self.plain: dict[str, Any] = {}  # files repeat a few words, and resolving one is slow
        self.size = self.copied = self.characters = 0

    def document(self) -> Node:
        self.next_event()  # the stream's start
        if type(self.next_event()) is yaml.StreamEndEvent:
            return Node("scalar", len(self.text), len(self.text), None)
        root = self._value(self.next_event(), 0)
        self.next_event()  # the document's end
        if type(event := self.next_event()) is not yaml.StreamEndEvent:
            raise self._error(event.start_mark.index, "a second document starts here, and only one may")
        return root

    def _value(self, event: Any, depth: int) -> Node:
        node = self._node(event, depth)
        if node.data is MERGE:
            raise self._error(node.start, "`<<` needs quotes where it is not a key")
        return node

    def _node(self, event: Any, depth: int) -> Node:
        kind = type(event)
        self.size += 1
        if self.size > limits.VALUES:
            raise self._error(
                event.start_mark.index, f"it has more than the limit of {limits.VALUES:,} values"
            )
        if kind is yaml.ScalarEvent:
            node = self._scalar(event)
        elif kind is yaml.AliasEvent:
            return self._alias(event, depth)
        else:
            node = self._collection(event, depth)
        if event.anchor:
            self._define(event.anchor, node)
        return node

    def _scalar(self, event: Any) -> Node:
        style, data = event.style, event.value
        if event.tag:
            data = self._construct(event)
        elif not style:
            if data not in self.plain:
                is_simple = self.dialect == "contract" and data != "<<"
                self.plain[data] = plain_value(data) if is_simple else self._construct(event)
            data = self.plain[data]
        node = Node("scalar", event.start_mark.index, event.end_mark.index, data, style or "")
        if style and node.is_block_scalar:
            node.end = self._block_scalar_end(node, event.value)
        return node

    def _construct(self, event: Any) -> Any:
        tag = event.tag
        if tag in (None, "!"):
            tag = self.loader.resolve(yaml.ScalarNode, event.value, event.implicit)
        if tag in (_TAG + "str", _TAG + "value"):
            return event.value
        if tag == _TAG + "merge":
            return MERGE
        try:
            node = yaml.ScalarNode(tag, event.value, event.start_mark, event.end_mark)
            return self.loader.construct_object(node, deep=True)
        except (ValueError, LookupError, AttributeError):  # how PyYAML reports `2024-13-45` or `!!bool x`
            problem = f"this is not a valid {tag.removeprefix(_TAG)}, and as text it needs quotes"
            raise self._error(event.start_mark.index, problem) from None

    def _block_scalar_end(self, node: Node, value: str) -> int:
        """The parser's mark is past any blank lines that follow. Keep only those that are content."""
        written = self.text[node.start : node.end]
        filled = len(written.rstrip(" \t\r\n"))
        blank_lines = value[len(value.rstrip(" \t\n")) :].removesuffix("\n").count("\n")
        lines = written[filled:].split("\n")[: 1 + blank_lines]
        return node.start + filled + len("\n".join(lines).removesuffix("\r"))

    def _collection(self, event: Any, depth: int) -> Node:
        start = event.start_mark.index
        is_list = type(event) is yaml.SequenceStartEvent
        self._limit_depth(depth, start)
        if event.tag and event.tag not in ("!", _TAG + ("seq" if is_list else "map")):
            raise self._error(start, f"the tag `{event.tag.replace(_TAG, '!!')}` is not supported")
        node = Node("list" if is_list else "mapping", start, start, None)
        closing = self._fill_list(node, depth + 1) if is_list else self._fill_mapping(node, depth + 1)
        node.style = "flow" if event.flow_style else "block"
        # A block, and the `a: b` in `[a: b]`, close on an empty mark that lies past any comments.
        bracketed = event.flow_style and closing.start_mark.index < closing.end_mark.index
        node.end = closing.end_mark.index if bracketed else node.children[-1].end
        return node

    def _fill_list(self, node: Node, depth: int) -> Any:
        items = []
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth))
        node.children, node.data = items, [item.data for item in items]
        return event

    def _fill_mapping(self, node: Node, depth: int) -> Any:
        children: list[Node] = []
        data = {}
        while type(event := self.next_event()) is not yaml.MappingEndEvent:
            key = self._node(event, depth)
            value = self._value(self.next_event(), depth)
            if type(key.data) is not str:
                self._check_key(key, value)
            if value.start == value.end:  # in a flow mapping, the parser puts it at the next token
                colon = COLON.match(self.text, key.end)
                value.start = value.end = colon.end() if colon else key.end
            children += (key, value)
            data[key.data] = value.data
        node.children, node.data = children, data
        if MERGE in data:
            del data[MERGE]
            node.data = merged_into(node) | data
        return event

    def _check_key(self, key: Node, value: Node) -> None:
        if isinstance(key.data, dict | list):
            raise self._error(key.start, "a key is a mapping or a list (a `{{ ... }}` value needs quotes)")
        if key.data is MERGE and not all(isinstance(part, dict) for part in _merge_parts(value)):
            raise self._error(key.start, "`<<` can only merge mappings")

    def _define(self, name: str, node: Node) -> None:
        if name in self.anchors:
            raise self._error(node.start, f"the anchor `&{name}` is defined twice")
        self.anchors[name] = node
        node.anchor = name
        node.aliases = self.aliases[name] = []

    def _alias(self, event: Any, depth: int) -> Node:
        name, start = event.anchor, event.start_mark.index
        if name not in self.anchors:
            raise self._error(start, f"the alias `*{name}` does not come after the whole of its anchor")
        data = self._copy(self.anchors[name].data, depth, start)
        node = Node("alias", start, event.end_mark.index, data, anchor=name)
        self.aliases[name].append(node)
        return node

    def _copy(self, data: Any, depth: int, position: int) -> Any:
        self.copied += 1
        if self.copied > limits.ALIASED_VALUES:
            raise self._error(
                position, f"its aliases expand to more than the limit of {limits.ALIASED_VALUES:,} values"
            )
        self.characters += len(data) if isinstance(data, str) else 0
        if self.characters > limits.CHARACTERS:
            raise self._error(
                position, f"its aliases expand to more than the limit of {limits.CHARACTERS:,} characters"
            )
        if not isinstance(data, dict | list):
            return data
        self._limit_depth(depth, position)
        if isinstance(data, list):
            return [self._copy(item, depth + 1, position) for item in data]
        return {key: self._copy(value, depth + 1, position) for key, value in data.items()}

    def _limit_depth(self, depth: int, position: int) -> None:
        if depth >= limits.DEPTH:
            raise self._error(position, _TOO_DEEP)

    def _error(self, position: int, problem: str) -> TrothError:
        return _invalid(self.text, self.path, position, problem)


# Strict equality of plain data. Python's `==` takes True for 1 and 1 for 1.0; YAML does not.


def same(old: Any, new: Any) -> bool:
    """Equal in value and type at every depth. The order of keys does not count."""
    if type(old) is str:
        return type(new) is str and old == new
    if isinstance(old, dict):
        if not isinstance(new, dict) or old.keys() != new.keys():
            return False
        for key, value in old.items():
            if type(key) is not str:
                return fingerprint(old) == fingerprint(new)
            if not same(value, new[key]):
                return False
        return True
    if isinstance(old, list):
        return isinstance(new, list) and len(old) == len(new) and all(map(same, old, new))
    return type(old) is type(new) and str(old) == str(new)


def fingerprint(value: Any) -> Hashable:
    """A dictionary key that two values share when they are the `same`."""
    if type(value) is str:
        return value
    if isinstance(value, dict):
        return frozenset(zip(map(fingerprint, value), map(fingerprint, value.values()), strict=True))
    if isinstance(value, list):
        return tuple(map(fingerprint, value))
    return repr(value).encode()  # bytes, so that no string matches it; text, so that NaN matches NaN


def has_entries(value: Any) -> bool:
    """Whether it is a mapping or a list with something in it, and so can be written as a block."""
    return isinstance(value, dict | list) and bool(value)
