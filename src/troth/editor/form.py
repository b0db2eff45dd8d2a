"""The form: one part of a contract at a time, with the sections to choose from beside it."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, TypeVar

from nicegui import ui

from troth.base.errors import TrothError
from troth.base.findings import Finding
from troth.base.text import first_few
from troth.base.yamledit.tree import Location
from troth.editor import lists
from troth.editor.fields import Edit, field, is_wide
from troth.editor.notes import Slot
from troth.editor.rules import BUILT, build_rule
from troth.editor.shapes import Shape, name_of, value_at
from troth.editor.widgets import box, button, text

_Element = TypeVar("_Element", bound=ui.element)
_SECTIONS = (
    *("schema", "slaProperties", "servers", "team", "roles", "support", "price", "context"),
    *("authoritativeDefinitions", "customProperties"),
)
_TABLES_LISTED = 30


class Form:
    """It is the `Host` of its fields. `drawn` is told whenever it has new slots."""

    def __init__(
        self,
        edit: Callable[[Edit, Hashable], None],
        current: Callable[[], dict[str, Any] | None],
        references: Callable[[bool], list[str]],
        reveal: Callable[[Location], None],
        drawn: Callable[[], None],
    ) -> None:
        self._edit, self._current, self.references = edit, current, references
        self._reveal, self._drawn = reveal, drawn
        self.location: Location = ()
        self.slots: dict[Location, Slot] = {}
        self._data: dict[str, Any] = {}
        self._views: dict[Location, lists.View] = {}
        self._opened: set[Location] = set()
        self._counts: dict[Location, ui.label] = {}
        self._navigation = box("sections", "nav").props("aria-label=Sections")
        with box("form", "main"):
            with box() as self.banners:
                self._fault = text("", "banner failed").props("role=alert")
            self._body = box("form-body")

    def edit(self, change: Edit, source: Hashable = None) -> None:
        self._edit(change, source)

    def go(self, location: Location, is_new: bool = False) -> None:
        """Show the page that has this location, with its line in the YAML. A new entry's name is selected."""
        self._show(self._page_of(location, is_exact=True), "input" if is_new else "h1")
        self._reveal(location)

    def follow(self, location: Location) -> None:
        """Show the page that has the YAML's cursor, which keeps the focus."""
        if (page := self._page_of(location, is_exact=False)) != self.location:
            self._show(page, "")

    def _show(self, page: Location, focused: str) -> None:
        self.location = page
        self.draw()
        self._body.client.run_javascript(f"troth.arrive('{focused}')")

    def track(self, element: _Element, location: Location) -> _Element:
        element.props["data-at"] = "/".join(map(str, location))
        return element.on("focus", lambda: self._reveal(location), [])

    def notes(self, location: Location, is_summary: bool = False) -> None:
        self.slots[location] = Slot(box("notes"), is_summary)

    def draw(self, keeps_focus: bool = True) -> None:
        """After a change from elsewhere, the field in the same place may be another column's."""
        if not keeps_focus:
            self._body.client.run_javascript("troth.focused = null")
        self._catch_up()
        self.location, self.slots = self._page_of(self.location, is_exact=True), {}
        root = Shape.of(self._data)
        with self._navigation.clear():
            self._sections(root)
        with self._body.clear():
            self._page(Shape.of(self._data, self.location))
        self._drawn()

    def wait_for(self, fault: TrothError | None) -> None:
        """While the YAML has a fault, the form shows what it last could, and takes no edit."""
        self._fault.set_text(
            f"The form waits until the YAML can be read. Nothing is lost. {fault.message}" if fault else ""
        )
        if self._body.props.get("inert", False) != bool(fault):
            self._body.props["inert"] = bool(fault)

    def retitle(self, data: dict[str, Any]) -> None:
        """Follow a name that is being typed, without drawing its field again."""
        self._data = data
        if self.location and (title := lists.title_of(Shape.of(data, self.location))) != self._title.text:
            self._title.set_text(title)
            with self._navigation.clear():
                self._sections(Shape.of(data))

    def count(self, locations: Sequence[tuple[Location, Finding]]) -> None:
        """Show beside each section how many findings it has."""
        for section, label in self._counts.items():
            own = [
                each
                for at, each in locations
                if at[: len(section)] == section and (section or not at or at[0] not in _SECTIONS)
            ]
            label.set_text(str(len(own) or ""))
            label.classes(
                replace="count failed" if any(each.severity == "error" for each in own) else "count warning"
            )

    def _catch_up(self) -> None:
        if (data := self._current()) and data is not self._data:
            self.location, self._data = lists.relocated(self.location, self._data, data), data

    def _page_of(self, location: Location, is_exact: bool) -> Location:
        """A page is the contract's own, a section, an entry of a list, or an `enum` that was asked for."""
        self._catch_up()
        shape = Shape.of(self._data)
        page: Location = ()
        for step in location:
            shape = shape[step]
            is_entry = isinstance(step, int) and shape.value is not None and shape.kind == "group"
            is_list = is_exact and shape.location == location and step == "enum"
            is_hidden = is_entry and shape.home == "enum" and not is_exact
            if (is_entry and not is_hidden) or is_list or shape.location in ((each,) for each in _SECTIONS):
                page = shape.location
        return page

    def _sections(self, root: Shape) -> None:
        self._counts = {}
        tables = root["schema"] if root["schema"].kind == "entries" else None
        links: dict[Location, str] = {(): "About"}
        for key in (key for key in _SECTIONS if key in root.keys):
            links[key,] = name_of(key)
            if key == "schema" and tables:
                links |= {
                    (key, at): lists.title_of(tables[at])
                    for at in range(min(len(tables.value or ()), _TABLES_LISTED))
                }
        here = max((each for each in links if self.location[: len(each)] == each), key=len)
        for location, label in links.items():
            is_empty = value_at(self._data, location) is None
            with button(
                label, partial(self.go, location), f"depth-{len(location)} {'empty' if is_empty else ''}"
            ) as link:
                self._counts[location] = text("", "count", "span")
            if location == here:
                link.props["aria-current"] = "page"

    def _page(self, shape: Shape) -> None:
        location = shape.location
        with box("crumbs"):
            for end in range(1, len(location)):
                if self._page_of(location[:end], is_exact=False) == location[:end]:
                    button(
                        lists.title_of(Shape.of(self._data, location[:end])),
                        partial(self.go, location[:end]),
                        "plain small",
                    )
        with box("heading"):
            self._title = text(lists.title_of(shape) if location else "About", tag="h1").props("tabindex=-1")
            if location and isinstance(location[-1], int):
                lists.entry_buttons(shape, self, len(value_at(self._data, location[:-1])))
        if len(location) == 1 and shape.help:
            text(shape.help, "muted small", "p")
        if shape.home == "quality" and shape.kind == "group":
            build_rule(shape, self, self._data)
        self.notes(location)
        if shape.kind == "group":
            self._group(shape)
        elif shape.kind == "entries":
            self._entries(shape)
        else:
            with box("fields"):
                field(shape, self)

    def _group(self, shape: Shape) -> None:
        elsewhere = _SECTIONS if not shape.location else BUILT if shape.home == "quality" else ()
        keys = [key for key in shape.keys if key not in elsewhere]
        is_open = shape.location in self._opened
        shown = [key for key in keys if shape.is_prominent(key)]
        self._parts([shape[key] for key in shown])
        more = "More" if shape.location == self.location else f"More under {shape.name.lower()}"
        if rest := [key for key in keys if key not in shown]:
            label = (
                "Fewer fields"
                if is_open
                else f"{more}: {first_few([name_of(key).lower() for key in rest], 3)}"
            )
            toggle = button(label, partial(self._toggle, shape.location), "plain small more-fields")
            self.track(toggle, (*shape.location, "more")).props["aria-expanded"] = is_open
            self._parts([shape[key] for key in rest] if is_open else [])

    def _parts(self, parts: Sequence[Shape]) -> None:
        nested = [each for each in parts if each.kind in ("group", "entries")]
        with box("fields"):
            simple = (each for each in parts if each.kind not in ("group", "entries"))
            for part in sorted(simple, key=lambda each: (is_wide(each), each.kind == "flag")):
                with box(f"field {'wide' if is_wide(part) else part.kind}"):
                    field(part, self)
                    self.notes(part.location)
        for part in nested:
            with box("part", "section"):
                if part.home == "enum":
                    lists.values(part, self)
                    continue
                text(name_of(part.location[-1]), tag="h2").props["title"] = part.help
                self.notes(part.location)
                (self._group if part.kind == "group" else self._entries)(part)

    def _entries(self, shape: Shape) -> None:
        lists.entries(shape, self, self._views.setdefault(shape.location, lists.View()), self.draw)

    def _toggle(self, location: Location) -> None:
        self._opened ^= {location}
        self.draw()
