"""A list of a contract in the form: columns as a table, and all else as a row for each entry."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any

from nicegui import ui

from troth.base.text import one_line
from troth.base.yamledit.tree import Location
from troth.drafting.builder import Data
from troth.editor.fields import Host, chips, field, spelt
from troth.editor.references import in_words
from troth.editor.rules import new_rule
from troth.editor.shapes import Shape, name_of, value_at
from troth.editor.widgets import FIELD, box, button, enable, text

ROWS = 20
"""So many entries are drawn at a time, which keeps a wide table as quick as a narrow one."""

_CELLS = {
    "name": "Name",
    "logicalType": "Type",
    "required": "Required",
    "unique": "Unique",
    "primaryKey": "Key",
}
_TITLES = (
    "name",
    "server",
    "username",
    "channel",
    "role",
    "property",
    "synonym",
    "question",
    "constraint",
    "url",
    "value",
    "id",
    "metric",
    "type",
)
_NEW: dict[str, tuple[str, Data]] = {
    "schema": ("table", {"name": "new_table"}),
    "properties": ("column", {"name": "new_column", "logicalType": "string"}),
    "servers": (
        "server",
        {"server": "new_server", "type": "local", "path": "data/{table}.csv", "format": "csv"},
    ),
    "slaProperties": ("service level", {"property": "latency", "value": 24, "unit": "hours"}),
    "relationships": ("relationship", {"type": "foreignKey"}),
    "members": ("member", {"username": "new_member"}),
    "team": ("member", {"username": "new_member"}),
    "roles": ("role", {"role": "new_role"}),
    "support": ("channel", {"channel": "new_channel"}),
    "enum": ("value", {"value": "new_value"}),
    "synonyms": ("synonym", {"synonym": "new_synonym"}),
    "authoritativeDefinitions": ("link", {"url": "https://example.com", "type": "businessDefinition"}),
    "customProperties": ("property", {"property": "new_property", "value": "value"}),
    "verifiedStatements": ("statement", {"question": "New question"}),
    "constraints": ("constraint", {"constraint": "New constraint"}),
    "quality": ("rule", {}),
}


@dataclass
class View:
    """The part of a long list that is shown."""

    first: int = 0
    sought: str = ""


def title_of(shape: Shape) -> str:
    """What an entry is called, in a list and in a heading."""
    if not isinstance(index := shape.location[-1], int):
        return shape.name
    return _own_name(shape) or f"{_NEW.get(shape.home or '', ('entry', {}))[0].capitalize()} {index + 1}"


def _own_name(shape: Shape) -> str:
    if shape.home == "relationships":
        ends = value_at(shape.value, ("to",)) or []
        return ", ".join(in_words(spelt(each)) for each in (ends if isinstance(ends, list) else [ends]))
    keys = ("name", "description", "id") if shape.home == "quality" else _TITLES
    names = (one_line(spelt(value_at(shape.value, (key,)))) for key in keys)
    return next(filter(None, names), "")[:80]


def relocated(location: Location, before: Data, after: Data) -> Location:
    """Where an entry is now, by what it holds or by its name. One that has gone leaves its list."""
    found: Location = ()
    for end, step in enumerate(location, 1):
        at = step
        if isinstance(step, int) and before:
            old, new = Shape.of(before, location[:end]), Shape.of(after, found)
            count, name = len(new.value) if isinstance(new.value, list) else 0, _own_name(old)
            nearest = (new[at] for at in sorted(range(count), key=partial(_distance, step)))
            alike = (
                each for each in nearest if each.value == old.value or (name and _own_name(each) == name)
            )
            is_renamed = count == len(value_at(before, location[: end - 1]) or ())
            at = next((each.location[-1] for each in alike), step if is_renamed else None)
        if at is None:
            break
        found = (*found, at)
    return found


def _distance(one: int, other: int) -> int:
    return abs(one - other)


def entries(shape: Shape, host: Host, view: View, redraw: Callable[[], None]) -> None:
    listed, is_table = shape.value or [], shape.home == "properties"
    sought = view.sought.casefold()
    found = [
        index for index in range(len(listed)) if not sought or sought in title_of(shape[index]).casefold()
    ]
    view.first = min(view.first, max(len(found) - 1, 0)) // ROWS * ROWS
    with box("list-head"):
        if len(listed) > ROWS or view.sought:
            _pager(shape, host, view, len(found), redraw)
    with box("card list columns-table" if is_table else "card list"):
        if is_table and listed:
            with box("cells head").props("aria-hidden=true"):
                for label in _CELLS.values():
                    text(label)
        for index in found[view.first : view.first + ROWS]:
            with box("list-row"):
                (_column if is_table else _entry)(shape[index], host)
                host.notes((*shape.location, index), is_summary=True)
        with box("list-row"):
            noun = _NEW.get(shape.home or "", ("entry", {}))[0]
            button(f"Add a {noun}", partial(add, shape, host), "plain")


def values(shape: Shape, host: Host) -> None:
    """A column's `enum` as a list to type into. An entry that stays keeps its label and its comment."""
    known = {spelt(each.get("value")): each for each in shape.value or ()}

    def put(listed: list[Any]) -> None:
        new = [known.get(spelt(each), {"value": each}) for each in listed]
        host.edit(lambda data: shape.set(data, new or None), shape.location)

    with box("fields"):
        element = chips(
            name_of("enum"), [each.get("value") for each in shape.value or ()], shape.is_in_text_column, put
        )
        host.track(element, shape.location)
    host.notes(shape.location)
    button("Give the values labels", partial(host.go, shape.location), "plain small")


def add(shape: Shape, host: Host) -> None:
    index = len(shape.value or ())

    def change(data: Data) -> None:
        listed, new = value_at(data, shape.location) or [], dict(_NEW.get(shape.home or "", ("", {}))[1])
        if shape.home == "quality":
            new = new_rule(shape, data.get("apiVersion"))
        elif "name" in new:
            names = (new["name"] + (f"_{number}" if number > 1 else "") for number in count(1))
            new["name"] = next(name for name in names if all(each.get("name") != name for each in listed))
        shape.set(data, [*listed, new])

    host.edit(change)
    host.go((*shape.location, index), is_new=True)


def entry_buttons(shape: Shape, host: Host, siblings: int) -> None:
    """Those that move an entry within its list, or take it out."""
    *above, index = shape.location

    def move(by: int) -> None:
        def change(data: Data) -> None:
            listed = value_at(data, tuple(above))
            listed.insert(index + by, listed.pop(index))

        host.edit(change)
        host.go((*above, index + by))

    def remove() -> None:
        host.edit(lambda data: shape.set(data, None))
        host.go(_owner(tuple(above)))

    enable(button("Move up", partial(move, -1), icon="arrow_upward"), index > 0)
    enable(button("Move down", partial(move, 1), icon="arrow_downward"), index < siblings - 1)
    button("Remove", remove, "once", icon="delete_outline")


def _owner(listed: Location) -> Location:
    """The page on which a list is shown."""
    return listed if len(listed) == 1 else listed[:-1]


def _column(shape: Shape, host: Host) -> None:
    name = title_of(shape)
    with box("cells"):
        for key, label in _CELLS.items():
            field(shape[key], host, f"{label} of {name}", is_bare=True)
        button(f"Open {name}", partial(host.go, shape.location), icon="chevron_right")


def _entry(shape: Shape, host: Host) -> None:
    title = title_of(shape)
    scalars = (spelt(value) for value in shape.value.values() if not isinstance(value, dict | list))
    details = (
        ""
        if shape.home in ("quality", "relationships")
        else " · ".join(one_line(each) for each in scalars if one_line(each)[:80] != title)
    )
    with button("", partial(host.go, shape.location), "entry-link") as link:
        link.props["aria-label"] = f"Open {title}"
        text(title, tag="strong")
        text(details[:200], "muted", "span")


def _pager(shape: Shape, host: Host, view: View, total: int, redraw: Callable[[], None]) -> None:
    def show(first: int, sought: str) -> None:
        view.first, view.sought = first, sought
        redraw()

    search = ui.input(
        placeholder="Find by name", value=view.sought, on_change=lambda event: show(0, event.value)
    )
    host.track(search.props(f'{FIELD} debounce=250 aria-label="Find by name"'), (*shape.location, "sought"))
    text(f"{min(view.first + 1, total):,}–{min(view.first + ROWS, total):,} of {total:,}", "muted small")
    for label, icon, first in (
        ("Previous", "chevron_left", view.first - ROWS),
        ("Next", "chevron_right", view.first + ROWS),
    ):
        element = button(label, partial(show, first, view.sought), icon=icon)
        enable(host.track(element, (*shape.location, label)), 0 <= first < total)
