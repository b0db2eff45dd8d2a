"""Comparing what a contract says only in words: descriptions, and meaning that no check can hold."""

import json
import re
from collections.abc import Collection, Iterator, Sequence

from troth.contract.nodes import Map, Node, Seq
from troth.diff.model import Delta

_MEANINGS = {
    "dataGranularityDescription": "grain-changed",
    "unit": "unit-changed",
    "currency": "unit-changed",
}
_OWN_RULES = {
    "description": "description-changed",
    "classification": "classification-changed",
    "transformLogic": "definition-changed",
    "deprecated": "status-changed",
    "price": "unchecked-promise-changed",
}


def compare(
    old: Map, new: Map, subject: str, compared: Collection[str], around: Sequence[Map] = ()
) -> Iterator[Delta]:
    """The deltas in a node's keys, less those `compared` elsewhere. `around` are the old node's parents."""
    before, after = _statements(old), _statements(new)
    for key in sorted(before.entries | after.entries):
        was, now = before.get(key), after.get(key)
        if key in compared or canonical(was) == canonical(now):
            continue
        name = key.removeprefix("customProperties.")
        rule = _OWN_RULES.get(key, "metadata-changed")
        meant = next(filter(None, (_statements(node).text(key) for node in (old, *around))), None)
        if meant and name in _MEANINGS and _gist(name, meant) != _gist(name, after.text(key)):
            rule = _MEANINGS[name]
        elif key in ("price", "transformLogic") and not was:
            rule = "metadata-changed"
        yield Delta(rule, _message(subject, name, before, after, key), after.span_of(key))


def canonical(node: Node | None, without: Collection[str] = (), ordered: bool = False) -> str:
    """A node as text that ignores spacing and order, except for the order of another tool's lists."""
    match node:
        case Map():
            kept = ((key, value) for key, value in node.entries.items() if key not in without)
            texts = {key: canonical(value, (), ordered or key == "implementation") for key, value in kept}
            return json.dumps(texts, sort_keys=True)
        case Seq():
            items = [canonical(item, (), ordered) for item in node.items]
            return json.dumps(items if ordered else sorted(items)) if items else ""
    return node.identity if node else ""


def _statements(node: Map) -> Map:
    """A node's keys, with each custom property as one more."""
    custom = node.custom_properties()
    entries = {key: value for key, value in node.entries.items() if key != "customProperties"}
    named = {
        key: f"customProperties.{key.lower() if key.lower() in _MEANINGS else key}" for key in custom.entries
    }
    entries |= {named[key]: value for key, value in custom.entries.items()}
    return Map(entries, node.span, node.key_spans | {named[key]: custom.span_of(key) for key in named})


def _gist(name: str, text: str | None) -> object:
    """The part of a text that carries its meaning: a sentence's words, or a unit's letters (mW is not MW)."""
    return gist(text) if name == "dataGranularityDescription" else text


def gist(sentence: str | None) -> list[str]:
    """A sentence's words and signs, whatever their case and punctuation."""
    return re.findall(r"""\w+|[^\w\s.,;:'"`*()-]""", (sentence or "").lower())


def _message(subject: str, name: str, before: Map, after: Map, key: str) -> str:
    was, now = (_short(side.text(key)) for side in (before, after))
    if not before.get(key):
        return f"{subject} now has `{name}`" + (f": {now}" if now else "") + "."
    if not after.get(key):
        return f"{subject} no longer has `{name}`" + (f": {was}" if was else "") + "."
    return f"{subject} has another `{name}`" + (f": {was} became {now}" if was and now else "") + "."


def _short(text: str | None) -> str | None:
    return f'"{" ".join(text.split())}"' if text and len(text) <= 80 else None
