"""The page of one contract. It keeps the form, the YAML and the panel in step with the document.

Typing is only noted as it comes. A timer puts it into the text, so that keys which arrive during one round of
work share the next.
"""

import time
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from nicegui import run, ui

from troth.base.errors import TrothError
from troth.base.yamledit.tree import Location
from troth.drafting.questions import Question
from troth.editor import diagram
from troth.editor.answering import Answering
from troth.editor.checks import Checker, Linted, Tested
from troth.editor.desk import Desk
from troth.editor.document import Document, Version
from troth.editor.fields import Edit, select
from troth.editor.form import Form
from troth.editor.notes import distribute
from troth.editor.panel import Panel
from troth.editor.references import references
from troth.editor.saving import Saving
from troth.editor.shapes import Shape
from troth.editor.source import SourcePane
from troth.editor.widgets import Frame, box, button, enable, notify, reporting, text

T = TypeVar("T")

_TICK = 0.02
_PAUSE = 1.0
"""The seconds between looks at the disk. After as many, more typing in the YAML is another step to undo."""


def show_contract(desk: Desk, path: str) -> None:
    try:
        document = desk.open(Path(path))
    except TrothError as error:
        with Frame(desk, "Not found").header():
            box("grow")
        text(str(error), "note failed frame", "p")
    else:
        Page(desk, document)


class Page:
    def __init__(self, desk: Desk, document: Document) -> None:
        self.desk, self.document, self.name = desk, document, document.path.as_posix()
        self._checker, self._answering = Checker(desk, document.path), Answering(desk, document)
        self._pending: dict[Hashable, Callable[[], None]] = {}
        self._shown: Version | None = None
        self._linted: tuple[Version, Linted] | None = None
        self._compared: Linted | None = None
        self._tested: Tested | None = None
        self._is_tested = False
        """Whether that test is of this text, on this server, with the other contracts as they are."""
        self._known = document.now
        """The last text that this page made or showed. A later one came from the disk or from another tab."""
        self._typed_at, self._burst = 0.0, 0
        self._server: str | None = None
        self._server_names: list[str] = []
        self._lay_out()
        self._refresh()
        ui.timer(_TICK, self._keep_up)
        ui.timer(_TICK, self._compare)
        ui.timer(_PAUSE, self._watch)
        ui.timer(0, self._read_questions, once=True)

    def _lay_out(self) -> None:
        frame = Frame(self.desk, self.document.path.name)
        with frame.header():
            text(self.name, "place")
            self._state = text("", "muted small grow").props("role=status")
            self._undo = button(
                "Undo", partial(self._step, self.document.undo), icon="undo", keys="Control+Z"
            )
            self._redo = button(
                "Redo", partial(self._step, self.document.redo), icon="redo", keys="Control+Shift+Z Control+Y"
            )
            self._servers = box("servers")
            self._test_button = button("Test", self._test, keys="Control+Enter")
            button("Save", self._save, "primary", keys="Control+S")
        with ui.splitter(value=57, limits=(25, 80)).classes("workspace") as columns:
            with columns.before, box("left"):
                self._form = Form(self._edit, self._data, self._references, self._reveal, self._annotate)
                with self._form.banners:
                    self._saving = Saving(self.desk, self.document, self._saved)
            with (
                columns.after,
                ui.splitter(horizontal=True, value=58, limits=(10, 90)).classes("right") as rows,
            ):
                with rows.before:
                    self._source = SourcePane(self.document.now.text, self._typed, self._follow)
                with rows.after:
                    self._panel = Panel(self._jump, self._opened, self._set_version)
        frame.on_theme.append(self._source.set_theme)
        tables = (self.document.now.data or {}).get("schema")
        self._form.location = ("schema", 0) if isinstance(tables, list) and len(tables) == 1 else ()

    # From the person to the document.

    def _edit(self, change: Edit, source: Hashable) -> None:
        source = source and (id(self), source)
        self._pending[source] = partial(self.document.edit, change, source)
        if source is None:
            self._refresh()

    def _typed(self, text: str) -> None:
        self._burst += time.monotonic() - self._typed_at > _PAUSE
        self._typed_at = time.monotonic()
        self._pending[self._source] = partial(self.document.set_text, text, (self._source, self._burst))

    def _flush(self) -> None:
        pending, self._pending = self._pending, {}
        if self.document.now is not self._known:  # the edits were meant for a text that has gone
            return
        for apply in pending.values():
            shown, self._shown = self._shown, None  # after an error, a field may show what the text lacks
            with reporting(self._state):
                apply()
                self._shown = shown
        self._known = self.document.now

    def _data(self) -> dict[str, Any] | None:
        self._flush()
        return self.document.now.data

    def _step(self, move: Callable[[], None]) -> None:
        self._flush()
        move()
        self._known = self.document.now
        self._refresh()

    # From the document to the page.

    def _refresh(self) -> None:
        self._flush()
        document, before = self.document, self._shown
        self._state.set_text("Saved" if self._saving.is_saved else "Not saved")
        if (now := document.now) is before:
            return
        is_foreign, self._shown, self._known = now is not self._known, now, now
        self._linted = None
        enable(self._undo, document.can_undo)
        enable(self._redo, document.can_redo)
        self._source.show(now.text)
        self._panel.await_checks()
        self._check_test()
        is_typed_here = before and isinstance(now.source, tuple) and now.source[0] == id(self)
        if now.data is not None and is_typed_here and not is_foreign:
            self._form.retitle(now.data)
        elif now.data is not None:
            self._form.draw(keeps_focus=not is_foreign)
        self._form.wait_for(now.tree if isinstance(now.tree, TrothError) else None)

    async def _keep_up(self) -> None:
        self._refresh()
        if self._linted and self._linted[0] is self._shown:
            return
        version = self.document.now
        if linted := await run.io_bound(self._checker.lint, version.text):
            self._linted = version, linted
            self._show_lint()

    def _show_lint(self) -> None:
        if not self._linted or (version := self._linted[0]) is not self.document.now:
            return
        linted = self._linted[1]
        own = [each for each in linted.findings if each.span.path == self.name]
        self._source.mark(version, own)
        self._panel.show_lint(linted.findings, self.name)
        self._show_servers(linted)
        self._annotate()

    def _annotate(self) -> None:
        if not self._linted or (version := self._linted[0]) is not self.document.now or version.data is None:
            return
        linted, questions = self._linted[1], self._answering.open()
        runs = self._tested.runs if self._tested and self._is_tested else ()
        slots = self._form.slots
        for location, notes in distribute(slots, version, linted, runs, questions, self.name).items():
            slots[location].show(notes, self._answer)
        own = (each for each in linted.findings if each.span.path == self.name)
        self._form.count([(version.location_of(each.span), each) for each in own])
        self._panel.show_questions(questions, self._answer, self._profile)

    async def _compare(self) -> None:
        if not self._linted or self._linted[0] is not self.document.now or self._linted[1] is self._compared:
            return
        version, self._compared = self._linted
        compared = await run.io_bound(self._checker.compare, self._compared)
        if compared and version is self.document.now:
            self._panel.show_change(compared)
            traced = await run.io_bound(self._checker.traced, compared)
            if traced and traced != compared and version is self.document.now:
                self._panel.show_change(traced)

    def _set_version(self, version: str) -> None:
        self._edit(lambda data: Shape.of(data)["version"].set(data, version), None)

    def _show_servers(self, linted: Linted) -> None:
        """Among several servers, `troth test` guesses none. Here the choice is in sight."""
        if not (linted.compiled and linted.workspace):
            return
        project = linted.workspace.project
        names = list(
            dict.fromkeys(each.name for each in (*linted.compiled.contract.servers, *project.servers))
        )
        if names == self._server_names:
            return
        self._server_names = names
        wanted = [name for name in (self._server, project.server, *names) if name in names]
        self._server = wanted[0] if len(names) > 1 else None
        with self._servers.clear():
            if self._server is not None:
                select(names, self._server, None, self._choose_server).props("aria-label=Server")

    # Each of the form and the YAML follows the other.

    def _reveal(self, location: Location) -> None:
        self._source.reveal(self.document.now.line_of(location))

    def _follow(self, line: int) -> None:
        self._flush()
        if (version := self.document.now).data is not None and line < len(version.line_starts):
            self._form.follow(version.location_at(version.line_starts[line] - 1))

    def _jump(self, line: int) -> None:
        self._follow(line)
        self._source.reveal(line)

    def _references(self, with_others: bool) -> list[str]:
        return references(self.desk, self.document, with_others)

    # What takes a while, and may fail.

    async def _attempt(self, work: Callable[[], T]) -> T | None:
        with reporting(self._state):
            return await run.io_bound(work)
        return None

    async def _test(self) -> None:
        self._refresh()
        enable(self._test_button, False)
        self._tested = None
        self._panel.show("Test")
        self._panel.await_test()
        try:
            self._tested = await run.io_bound(self._checker.test, self.document.now.text, self._server)
        finally:
            enable(self._test_button, True)
        self._check_test(is_new=True)

    def _check_test(self, is_new: bool = False) -> None:
        if not (tested := self._tested):
            return
        is_of_this = tested.text == self.document.now.text and tested.server == self._server
        is_tested = is_of_this and self.desk.still_has(tested.basis)
        if is_new or is_tested != self._is_tested:
            self._is_tested = is_tested
            self._panel.show_test(tested.runs, tested.fault, is_tested)
            self._annotate()

    def _choose_server(self, name: str) -> None:
        self._server = name
        self._check_test()

    async def _opened(self, tab: str) -> None:
        if tab == "Change":  # git's base may have moved
            self._compared = None
        elif tab == "Diagram":
            drawn = await self._attempt(partial(diagram.drawing, self.desk, self.document.path))
            with self._panel.bodies[tab].clear():
                if drawn:
                    diagram.draw(drawn, self.desk.is_dark)

    async def _read_questions(self) -> None:
        await self._attempt(self._answering.read)
        self._annotate()

    async def _profile(self) -> None:
        self._refresh()
        with self._state:
            waiting = ui.notification("Profiling the data…", spinner=True, timeout=None)
        await self._attempt(partial(self._answering.profile, self._server))
        waiting.dismiss()
        self._annotate()

    async def _answer(self, questions: list[Question], answer: str) -> None:
        self._refresh()
        if self._answering.needs_profile(questions, answer):
            await self._profile()
        with reporting(self._state):
            if answer == "no":
                self._answering.decline(questions)
            else:
                for reason in self._answering.accept(questions, answer):
                    notify(reason)
                self._known = self.document.now
        self._refresh()
        self._annotate()

    async def _save(self) -> None:
        self._refresh()
        await self._saving.save()

    def _saved(self) -> None:
        self._compared = None  # outside git, the old side is the saved file
        self._answering.record()

    def _watch(self) -> None:
        """A verdict may also rest on other contracts, and on the project's settings."""
        self._flush()
        self._saving.watch()
        self._check_test()
        if self._linted and not self.desk.still_has(self._linted[1].basis):
            self._linted = None
            self._panel.await_checks()
