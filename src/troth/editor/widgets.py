"""The frame of every page, and the few widgets that all of them use. A person's text is never markup."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from typing import Any

from nicegui import ui

from troth.base.errors import TrothError
from troth.base.yamledit import UnsafeEdit
from troth.editor.desk import Desk
from troth.report import html

FIELD = "outlined dense stack-label"
RINGS = '<circle cx="7" cy="10" r="5"/><circle cx="13" cy="10" r="5"/>'
_BRAND = f'<svg viewBox="0 0 20 20" aria-hidden="true">{RINGS}</svg>troth'


def box(classes: str = "", tag: str = "div") -> ui.element:
    return ui.element(tag).classes(classes)


def text(content: str, classes: str = "", tag: str = "div") -> ui.label:
    label = ui.label(content).classes(classes)
    label.tag = tag
    return label


def markup(template: str, **values: object) -> str:
    """HTML from one of the editor's templates, which escape every value."""
    return html.fill(f"{template}.html", __package__, **values).strip()


def button(
    label: str, action: Callable[..., Any], classes: str = "", icon: str = "", keys: str = ""
) -> ui.element:
    """A button that shows its label or, with an `icon`, only that. `keys` press it from anywhere."""
    element = (box(f"icon {classes}", "button") if icon else text(label, classes, "button")).on(
        "click", action, []
    )
    element.props.update({"type": "button", "aria-label": label})
    if icon:
        with element:
            text(icon, "material-icons", "i").props("aria-hidden=true")
    if icon or keys:
        element.props["title"] = f"{label} ({keys.split()[0].replace('Control', 'Ctrl')})" if keys else label
    if keys:
        element.props["aria-keyshortcuts"] = keys
    return element


def enable(element: ui.element, is_enabled: bool) -> None:
    if element.props.get("disabled", False) == is_enabled:
        element.props["disabled"] = not is_enabled


def notify(error: TrothError | str) -> None:
    ui.notify(str(error), position="bottom", multi_line=True, timeout=8000, close_button="Close")


@contextmanager
def reporting(anchor: ui.element) -> Iterator[None]:
    """Show an error as a notice. The anchor outlasts what was clicked, which may be drawn again."""
    with anchor:
        try:
            yield
        except UnsafeEdit as error:
            notify(f"{error.message} Make this change in the YAML.")
        except TrothError as error:
            notify(error)


async def choose(title: str, content: str, **choices: str) -> str | None:
    """Ask in a dialog, whose `content` is from `markup`. Returns the name of the button that was pressed."""
    with ui.context.client.content, ui.dialog() as dialog, box("dialog"):
        text(title, tag="h2")
        ui.html(content)
        with box("actions"):
            button("Cancel", dialog.close).props("autofocus")
            for name, label in choices.items():
                button(label, lambda name=name: dialog.submit(name))
    chosen: str | None = await dialog
    dialog.delete()
    return chosen


class Frame:
    """The style and the header of a page."""

    def __init__(self, desk: Desk, title: str) -> None:
        self.desk, self.on_theme = desk, list[Callable[[bool], object]]()
        assets = files(__package__) / "assets"
        ui.page_title(f"{title} · troth")
        ui.add_head_html(f"<style>@layer components {{{html.asset('troth.css')}}}</style>")
        ui.add_head_html(f"<style>{(assets / 'editor.css').read_text('utf-8')}</style>")
        ui.add_head_html(f"<script>{(assets / 'editor.js').read_text('utf-8')}</script>")
        ui.colors(primary="var(--accent)")
        self._mode = ui.dark_mode(desk.is_dark)
        ui.timer(0, self._find_theme, once=True)

    @contextmanager
    def header(self) -> Iterator[None]:
        with box("top bar", "header"):
            with ui.link(target="/").classes("brand"):
                ui.html(_BRAND, sanitize=False, tag="span")
            yield
            button("Light or dark", lambda: self._set_theme(not self.desk.is_dark), icon="contrast")

    async def _find_theme(self) -> None:
        is_dark = self.desk.is_dark
        if is_dark is None:
            is_dark = await ui.run_javascript(
                "matchMedia('(prefers-color-scheme: dark)').matches", timeout=60
            )
        self._set_theme(is_dark)

    def _set_theme(self, is_dark: bool) -> None:
        self.desk.is_dark = self._mode.value = is_dark
        for follow in self.on_theme:
            follow(is_dark)
