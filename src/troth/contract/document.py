"""A YAML or JSON file, parsed into nodes by the rules of YAML 1.2 and cleared of credentials."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import yaml

from troth.base import limits
from troth.base.credentials import hidden, is_credential, without_credentials
from troth.base.errors import Mistake
from troth.base.findings import Finding, Span, likely_slip
from troth.base.scalars import WORDS
from troth.contract.nodes import Map, Node, Scalar, Seq, as_number
from troth.contract.variables import growth, substitute

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_STEPS: dict[type, int] = {
    **dict.fromkeys((yaml.SequenceStartEvent, yaml.MappingStartEvent), 1),
    **dict.fromkeys((yaml.SequenceEndEvent, yaml.MappingEndEvent), -1),
    yaml.ScalarEvent: 0,
}
_SURROGATE_PAIR = re.compile(r"(?<!\\)((?:\\\\)*)\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})", re.I)


@dataclass(frozen=True)
class Document:
    """One parsed file."""

    root: Node
    faults: tuple[Finding, ...]
    """Repeated keys. The document can still be read: the last value stands."""
    variables: Mapping[str, str]
    """The values that it took from the environment, by name."""
    text: str


def parse(text: str, path: str, environment: Mapping[str, str]) -> Document:
    """Parse one document and resolve its variables. Raises `Mistake` if it is not YAML."""
    original = text
    if path.endswith(".json"):  # JSON that YAML would refuse: tabs, and characters escaped in halves
        text = _SURROGATE_PAIR.sub(_join_halves, text.replace("\t", " "))
    try:
        _check_size(text, path)
        return _Composer(text, path, environment).document(original)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        span = Span(path, mark.line + 1, mark.column + 1) if mark else Span(path)
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        if "nesting depth" in problem:  # libyaml reads ahead in brackets, and meets its own limit first
            raise _too_deep(span) from None
        hint = "Check the indentation (spaces, not tabs), and quote text that holds `: `, `#` or brackets."
        raise Mistake(
            "yaml-syntax", f"This is not valid YAML: {problem}.", span, likely_slip(text, span.line) or hint
        ) from None


def _join_halves(match: re.Match[str]) -> str:
    return match[1] + bytes.fromhex(match[2] + match[3]).decode("utf-16-be")


def _check_size(text: str, path: str) -> None:
    """Count the values of a long text, which is several times quicker and smaller than building them."""
    if len(text) <= limits.VALUES:
        return
    values = depth = 0
    for event in iter(_LOADER(text).get_event, None):
        if (step := _STEPS.get(type(event))) is None:
            continue
        values, depth = values + (step >= 0), depth + step
        if values > limits.VALUES:
            raise _too_many(_span(event, path))
        if depth > limits.DEPTH:
            return  # the composer says where


def _span(event: yaml.Event, path: str) -> Span:
    assert event.start_mark
    return Span(path, event.start_mark.line + 1, event.start_mark.column + 1)


def _too_deep(span: Span) -> Mistake:
    return Mistake("yaml-limit", f"The document nests deeper than the limit of {limits.DEPTH}.", span)


def _too_many(span: Span) -> Mistake:
    message = f"The document has more than the limit of {limits.VALUES:,} values, aliases included."
    return Mistake("yaml-limit", message, span)


class _Anchored(NamedTuple):
    """A node with a YAML anchor, and what each alias of it adds towards the limits."""

    node: Node
    size: int
    characters: int
    height: int


class _Composer:
    """Builds nodes from the parser's events, so that limits apply before anything is expanded."""

    def __init__(self, text: str, path: str, environment: Mapping[str, str]) -> None:
        self.events = iter(yaml.parse(text, _LOADER))
        self.path = path
        self.environment = environment
        self.anchors: dict[str, _Anchored] = {}
        self.size = self.aliased = self.characters = 0
        self.deepest = 0
        self.faults: list[Finding] = []
        self.variables: dict[str, str] = {}

    def document(self, text: str) -> Document:
        roots = [self.node(event, "", 0) for event in self.events if isinstance(event, yaml.NodeEvent)]
        roots = [root for root in roots if not (isinstance(root, Scalar) and root.value is None)]
        if len(roots) > 1:
            message = "The file holds more than one YAML document."
            raise Mistake("yaml-syntax", message, roots[1].span, "Keep one contract in each file.")
        root = roots[0] if roots else Scalar(None, "", Span(self.path), "")
        return Document(root, tuple(self.faults), self.variables, text)

    def node(self, event: yaml.Event, key: str, depth: int) -> Node:
        assert isinstance(event, yaml.NodeEvent)
        span = _span(event, self.path)
        if isinstance(event, yaml.AliasEvent):
            return self.alias(event.anchor or "", depth, span)

        size_before, characters_before, deepest_before = self.size, self.characters, self.deepest
        self.deepest = 0
        self.grow(1, depth, span)
        if isinstance(event, yaml.ScalarEvent):
            node: Node = self.scalar(event, key, span)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = self.sequence(key, depth + 1, span)
        else:
            node = self.mapping(depth + 1, span)
        if event.anchor:
            grown = self.size - size_before, self.characters - characters_before, self.deepest - depth
            self.anchors[event.anchor] = _Anchored(node, *grown)
        self.deepest = max(self.deepest, deepest_before)
        return node

    def alias(self, name: str, depth: int, span: Span) -> Node:
        if not (anchored := self.anchors.get(name)):  # the name is not shown, since it may be a password
            hint = "Quote text that starts with `*`."
            raise Mistake("yaml-syntax", "No anchor of this name ends before this alias.", span, hint)
        self.aliased += anchored.size
        if self.aliased > limits.ALIASED_VALUES:
            message = f"The aliases expand to more than the limit of {limits.ALIASED_VALUES:,} values."
            raise Mistake("yaml-limit", message, span)
        self.grow(anchored.size, depth + anchored.height, span)
        self.lengthen(anchored.characters, span)
        return anchored.node

    def grow(self, size: int, depth: int, span: Span) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if self.size > limits.VALUES:
            raise _too_many(span)
        if depth > limits.DEPTH:
            raise _too_deep(span)

    def lengthen(self, characters: int, span: Span) -> None:
        self.characters += characters
        if self.characters > limits.CHARACTERS:
            message = (
                f"Aliases and variables expand to more than the limit of {limits.CHARACTERS:,} characters."
            )
            raise Mistake("yaml-limit", message, span)

    def scalar(self, event: yaml.ScalarEvent, key: str, span: Span) -> Scalar:
        text = event.value
        self.characters += len(text)
        if not event.style and event.tag not in ("!", "tag:yaml.org,2002:str"):
            if text in WORDS:
                return Scalar(WORDS[text], text, span, text)
            if (number := as_number(text)) is not None:
                return Scalar(int(text) if text.lstrip("+-").isdigit() else number, text, span, text)
        if "${" not in text:
            return Scalar(text, text, span, text)
        self.lengthen(growth(text, self.environment), span)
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


def redacted(node: Node, is_secret: bool = False) -> Node:
    """The node without credentials, so that nothing that quotes it can publish them.

    Only each scalar's `written` changes. Checks and connections use its `text`.
    """
    match node:
        case Scalar():
            shown = hidden(node.written) if is_secret else without_credentials(node.written)
            return node if shown == node.written else replace(node, written=shown, unredacted=node.written)
        case Seq():
            return replace(node, items=tuple(redacted(item, is_secret) for item in node.items))
        case Map():
            return replace(node, entries={key: _redacted_entry(node, key, is_secret) for key in node.entries})


def _redacted_entry(node: Map, key: str, is_secret: bool) -> Node:
    if key == "implementation" and (node.text("engine") or "").lower() == "dbt":
        return node.entries[key]  # it is copied into the dbt project as it is written, to be run there
    name = (node.text("property") or key) if key == "value" else key
    return redacted(node.entries[key], is_secret or is_credential(name))
