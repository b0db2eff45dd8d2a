"""Reading YAML and JSON into nodes, by the rules of YAML 1.2."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import yaml

from troth.contract.nodes import Map, Node, Scalar, Seq, as_number
from troth.contract.variables import substitute
from troth.errors import Mistake, TrothError
from troth.findings import Finding, Span

MAX_BYTES = 20_000_000
MAX_DEPTH = 100
MAX_NODES = 1_000_000

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_SURROGATE_PAIR = re.compile(r"(?<!\\)((?:\\\\)*)\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.I)


@dataclass(frozen=True)
class Document:
    root: Node
    faults: tuple[Finding, ...]
    """Repeated keys. The document can still be read: the last value stands."""
    variables: Mapping[str, str]
    """The values that it took from the environment, by name."""


def read_text(path: Path) -> str:
    """A text file as people save it: UTF-8 or UTF-16 with or without a mark, else Windows-1252."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise TrothError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise TrothError(f"{path} is larger than the limit of {MAX_BYTES // 1_000_000} MB.")
    return decode(data, path)


def decode(data: bytes, path: Path) -> str:
    marked = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ("utf-16",) if marked else ("utf-8-sig", "cp1252"):
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    raise TrothError(f"{path} is not a text file.", "Save it as UTF-8.")


def parse(text: str, path: str, environment: Mapping[str, str]) -> Document:
    """Parse one document and resolve its variables. Raises `Mistake` if it is not YAML."""
    if path.endswith(".json"):  # JSON that YAML would refuse: tabs, and characters escaped in halves
        text = _SURROGATE_PAIR.sub(_join_halves, text.replace("\t", " "))
    try:
        return _Composer(text, path, environment).document()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        span = Span(path, mark.line + 1, mark.column + 1) if mark else Span(path)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        hint = "Check the indentation (spaces, not tabs), and quote text that holds `: `, `#` or brackets."
        raise Mistake("yaml-syntax", f"This is not valid YAML: {problem}.", span, hint) from None


def _join_halves(match: re.Match[str]) -> str:
    return match[1] + bytes.fromhex(match[2] + match[3]).decode("utf-16-be")


class _Composer:
    """Builds nodes from the parser's events, so that limits apply before anything is expanded."""

    def __init__(self, text: str, path: str, environment: Mapping[str, str]) -> None:
        self.events = iter(yaml.parse(text, _LOADER))
        self.path = path
        self.environment = environment
        self.anchors: dict[str, tuple[Node, int, int]] = {}  # a node, its size and its height
        self.size = 0
        self.deepest = 0
        self.faults: list[Finding] = []
        self.variables: dict[str, str] = {}

    def document(self) -> Document:
        roots = [self.node(event, "", 0) for event in self.events if isinstance(event, yaml.NodeEvent)]
        roots = [root for root in roots if not (isinstance(root, Scalar) and root.value is None)]
        if len(roots) > 1:
            message = "The file holds more than one YAML document."
            raise Mistake("yaml-syntax", message, roots[1].span, "Keep one contract in each file.")
        root = roots[0] if roots else Scalar(None, "", Span(self.path), "")
        return Document(root, tuple(self.faults), self.variables)

    def node(self, event: yaml.Event, key: str, depth: int) -> Node:
        assert isinstance(event, yaml.NodeEvent) and event.start_mark
        span = Span(self.path, event.start_mark.line + 1, event.start_mark.column + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise Mistake("yaml-syntax", f"No anchor &{event.anchor} ends before this alias.", span)
            node, size, height = self.anchors[event.anchor]
            self.grow(size, depth + height, span)
            return node

        size_before, deepest_before = self.size, self.deepest
        self.deepest = 0
        self.grow(1, depth, span)
        if isinstance(event, yaml.ScalarEvent):
            node = self.scalar(event, key, span)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self.sequence(key, depth + 1, span)
        else:
            node = self.mapping(depth + 1, span)
        if event.anchor:
            self.anchors[event.anchor] = (node, self.size - size_before, self.deepest - depth)
        self.deepest = max(self.deepest, deepest_before)
        return node

    def grow(self, size: int, depth: int, span: Span) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if self.size > MAX_NODES:
            message = f"The document has more than the limit of {MAX_NODES:,} values, aliases included."
            raise Mistake("yaml-limit", message, span)
        if depth > MAX_DEPTH:
            raise Mistake("yaml-limit", f"The document nests deeper than the limit of {MAX_DEPTH}.", span)

    def scalar(self, event: yaml.ScalarEvent, key: str, span: Span) -> Scalar:
        text = event.value
        if not event.style and event.tag not in ("!", "tag:yaml.org,2002:str"):
            if text in _WORDS:
                return Scalar(_WORDS[text], text, span, text)
            if (number := as_number(text)) is not None:
                return Scalar(int(text) if text.lstrip("+-").isdigit() else number, text, span, text)
        if "${" not in text:
            return Scalar(text, text, span, text)
        resolved, used, unset = substitute(text, key, self.environment)
        self.variables |= used
        return Scalar(resolved, resolved, span, text, unset)

    def sequence(self, key: str, depth: int, span: Span) -> Seq:
        items = []
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            items.append(self.node(event, key, depth))
        return Seq(tuple(items), span)

    def mapping(self, depth: int, span: Span) -> Map:
        node = Map({}, span, {})
        merged: list[Node] = []
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            name = self.node(event, "", depth)
            if not isinstance(name, Scalar):
                hint = "Quote text that starts with `{` or `[`."
                raise Mistake("yaml-syntax", "A key must be plain text.", name.span, hint)
            key = name.written
            value = self.node(next(self.events), key, depth)
            if key == "<<":
                merged += value.items if isinstance(value, Seq) else [value]
                continue
            if key in node:
                message = f"`{key}` is given twice, here and on line {node.key_spans[key].line}."
                self.faults.append(Finding("yaml-duplicate-key", "error", message, name.span, "Remove one."))
            node.entries[key], node.key_spans[key] = value, name.span
        for other in merged:
            if not isinstance(other, Map):
                raise Mistake("yaml-syntax", "Only a mapping can be merged with `<<`.", other.span)
            for key, value in other.entries.items():
                node.entries.setdefault(key, value)
                node.key_spans.setdefault(key, other.key_spans[key])
        return node
