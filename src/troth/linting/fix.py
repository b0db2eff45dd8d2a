"""Setting single values in a contract's file, and leaving every other line as it is."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from troth.base import yamledit
from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.scalars import plain_value
from troth.base.textfile import read_existing
from troth.contract.model import Contract
from troth.contract.nodes import Map, Node, Seq

Route = tuple[str | int, ...]

_MOVED = "The file changed while troth ran."


@dataclass(frozen=True, eq=False)
class Edit:
    """A value to set under a key of one mapping in a contract."""

    contract: Contract
    holder: Map
    key: str
    value: str | bool


def plan_fixes(edits: Sequence[Edit]) -> tuple[list[Change], dict[Edit, str]]:
    """The files' new text, and the reason for each edit that could not be made."""
    changes, refused = [], dict[Edit, str]()
    for contract in dict.fromkeys(edit.contract for edit in edits):
        own = [edit for edit in edits if edit.contract is contract]
        try:
            before = after = read_existing(contract.path) or ""
        except TrothError as error:
            refused |= dict.fromkeys(own, error.message)
            continue
        try:
            after = _edited(before, own)
        except TrothError:  # one edit that cannot be made should not hold up the rest
            for edit in own:
                try:
                    after = _edited(after, [edit])
                except TrothError as error:
                    refused[edit] = error.message
        if after != before:
            changes.append(Change(contract.path, before, after))
    return changes, refused


def _edited(text: str, edits: Sequence[Edit]) -> str:
    contract = edits[0].contract
    routes: dict[Map, list[Route]] = {}
    for node, route in _routes(contract.node, ()):
        routes.setdefault(node, []).append(route)
    data = yamledit.load_contract(text, contract.path)
    for edit in edits:
        if Path(edit.holder.span.path) != contract.path:
            raise TrothError(f"It is inherited from {edit.holder.span.path}.")
        if len(routes[edit.holder]) > 1:
            raise TrothError("A YAML anchor shares it with another place.")
        if "${" in (edit.holder.text(edit.key) or ""):
            raise TrothError("The value comes from a variable.")
        holder = _at(data, routes[edit.holder][0])
        if holder.get("name") not in (name := edit.holder.text("name"), plain_value(name or "")):
            raise TrothError(_MOVED)
        _put(holder, edit.key, edit.value)
    return yamledit.update_contract(text, data, contract.path)


def _at(root: Any, route: Route) -> dict[str, Any]:
    try:
        return reduce(getitem, route, root)  # type: ignore[no-any-return]
    except (LookupError, TypeError):
        raise TrothError(_MOVED) from None


def _put(holder: dict[str, Any], key: str, value: object) -> None:
    """Set a key. A new one goes before `physicalType`, else after `name`, where people write it."""
    if key in holder:
        holder[key] = value
        return
    keys, items = list(holder), list(holder.items())
    after_name = keys.index("name") + 1 if "name" in keys else len(keys)
    items.insert(max(1, keys.index("physicalType")) if "physicalType" in keys else after_name, (key, value))
    holder.clear()
    holder.update(items)


def _routes(node: Node, route: Route) -> Iterator[tuple[Map, Route]]:
    if isinstance(node, Map):
        yield node, route
        for key, value in node.entries.items():
            yield from _routes(value, (*route, key))
    elif isinstance(node, Seq):
        for index, item in enumerate(node.items):
            yield from _routes(item, (*route, index))
