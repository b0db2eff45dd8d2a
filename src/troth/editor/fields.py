"""One input for each kind of value, and what the parts of a form ask of their page."""

from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from nicegui import ui

from troth.base import yamledit
from troth.base.errors import TrothError
from troth.base.scalars import plain_value
from troth.base.yamledit.tree import Location
from troth.contract.validity.keys import DECIDING_KEYS
from troth.editor.references import in_words
from troth.editor.shapes import Shape
from troth.editor.widgets import FIELD

Edit = Callable[[dict[str, Any]], object]
_Element = TypeVar("_Element", bound=ui.element)

_LONG = {"description", "purpose", "usage", "limitations", "dataGranularityDescription", "instructions"}
_CODE = {"query", "transformLogic", "implementation"}
_USUAL = {
    "status": ("draft", "proposed", "active", "deprecated", "retired"),
    "classification": ("public", "internal", "confidential", "restricted"),
    "format": ("csv", "json", "parquet", "delta", "xlsx"),
    "property": ("latency", "frequency", "timeOfAvailability", "retention", "endOfSupport", "endOfLife"),
    "unit": ("minutes", "hours", "days", "years"),
}
_OF = {"format": "servers", "property": "slaProperties", "unit": "slaProperties"}
"""For a key that means several things, the section in which it has those usual values."""


class Host(Protocol):
    """The form that a field is in."""

    def edit(self, change: Edit, source: Hashable = None) -> None:
        """Change the contract. With no `source`, the form is then drawn again."""

    def go(self, location: Location, is_new: bool = False) -> None: ...

    def track(self, element: _Element, location: Location) -> _Element:
        """Have the YAML follow this element's focus, and let it keep that when the form is drawn again."""

    def notes(self, location: Location, is_summary: bool = False) -> None:
        """Leave room here for the findings, promises and questions at a location."""

    def references(self, with_others: bool) -> list[str]:
        """The contract's columns and, `with_others`, the keys of the other contracts."""


def field(shape: Shape, host: Host, label: str | None = None, is_bare: bool = False) -> ui.element:
    """The input for a scalar, a list of scalars or free YAML. A bare one, as in a table, shows no label."""
    label = label or shape.name
    element = _input(shape, host, None if is_bare else label)
    element.props.update({"aria-label": label, "title": shape.help})
    return host.track(element.classes("wide" if is_wide(shape) else ""), shape.location)


def is_wide(shape: Shape) -> bool:
    return shape.kind in ("values", "yaml") or shape.location[-1] in ("from", "to") or _has_lines(shape)


def _has_lines(shape: Shape) -> bool:
    return shape.location[-1] in _LONG | _CODE or "\n" in spelt(shape.value)


def spelt(value: object) -> str:
    return "" if value is None else value if isinstance(value, str) else yamledit.inline(value)


def select(
    options: Sequence[str] | dict[Any, str],
    value: Any,
    label: str | None,
    chosen: Callable[[Any], object],
    **more: Any,
) -> ui.select:
    """A choice that also offers the present value, whatever that is."""
    offered = dict(options) if isinstance(options, dict) else {each: each for each in options}
    offered |= {
        each: spelt(each)
        for each in (value if isinstance(value, list) else [value])
        if each is not None and each not in offered
    }
    element = ui.select(
        offered, value=value, label=label, on_change=lambda event: chosen(event.value), **more
    )
    return element.props(f"{FIELD} options-dense")


def _input(shape: Shape, host: Host, label: str | None) -> ui.element:
    key, kind, value = shape.location[-1], shape.kind, shape.value
    decides_others = key in (*DECIDING_KEYS, "apiVersion")

    def put(new: Any) -> None:
        new = None if new in ("", []) else new
        host.edit(lambda data: shape.set(data, new), None if decides_others else shape.location)

    if kind == "flag":
        unset = False if value is False or key == "timezone" else None  # there, false is a promise too
        box = ui.checkbox(label or "", value=bool(value)).props("dense")
        return box.on_value_change(lambda event: put(event.value or unset))
    if kind == "choice":
        is_optional = bool(label) and key not in ("apiVersion", "kind")
        return select(shape.choices, value, label, put, clearable=is_optional)
    if kind == "yaml":
        return _yaml(label, value, put)
    if key in ("from", "to"):
        return _ends(label, value, host.references(key == "to"), put)
    if kind == "values":
        return chips(label, value or [], shape[0].kind == "text", put)
    element: ui.input
    if _has_lines(shape):
        element = ui.textarea(label, value=spelt(value)).props("autogrow")
    else:
        element = ui.input(label, value=spelt(value), autocomplete=_usual(shape, host))
    element.on_value_change(
        lambda event: put(event.value if kind == "text" else plain_value(event.value.strip()))
    )
    return element.props(FIELD).classes("code" if key in _CODE else "")


def _usual(shape: Shape, host: Host) -> list[str]:
    """The values with which an input completes what is typed."""
    section, key = shape.location[0], shape.location[-1]
    if key == "element":
        return host.references(False)
    return list(_USUAL.get(key, ())) if _OF.get(key, section) == section else []


def _ends(label: str | None, value: Any, references: list[str], put: Callable[[Any], None]) -> ui.element:
    """One end of a relationship, which is a column or a list of them."""

    def chosen(ends: list[str]) -> None:
        put(ends[0] if len(ends) == 1 else ends)

    present = [spelt(each) for each in (value if isinstance(value, list) else [value]) if each]
    offered = {each: in_words(each) for each in (*references, *present)}
    return select(offered, present, label, chosen, multiple=True, with_input=True).props("use-chips")


class _Chips(ui.input_chips):
    """The page keeps the list itself, or a value entered before the server has answered replaces the last."""

    LOOPBACK = None

    def __init__(self, label: str | None, texts: list[str], changed: Callable[[list[str]], object]) -> None:
        super().__init__(
            label, value=texts, new_value_mode="add-unique", on_change=lambda event: changed(event.value)
        )
        self.on("update:model-value", js_handler=f"(texts) => troth.keep({self.id}, texts)")


def chips(
    label: str | None, values: list[Any], are_texts: bool, put: Callable[[list[Any]], object]
) -> ui.element:
    """A list of scalars. Those that stay keep their type, so `'1'` does not become a number."""
    known = {"NULL" if each is None else spelt(each) or "''": each for each in values}

    def read(texts: list[str]) -> list[Any]:
        return [known[text] if text in known else text if are_texts else plain_value(text) for text in texts]

    element = _Chips(label, list(known), lambda texts: put(read(texts)))
    return element.props(f'{FIELD} placeholder="Type a value, then Enter"').classes("wide chips")


def _yaml(label: str | None, value: Any, put: Callable[[Any], None]) -> ui.element:
    def fault(text: str) -> str | None:
        try:
            put(yamledit.load_contract(text, Path("line")))
        except TrothError as error:
            return f"Not applied. {error.message}"
        return None

    element = ui.textarea(
        label, value="" if value is None else yamledit.dump(value).rstrip("\n"), validation=fault
    )
    return element.props(f"{FIELD} autogrow hide-bottom-space").classes("code")
