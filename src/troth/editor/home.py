"""The first page: every contract, the diagram of their relationships, and the start of a new one."""

from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from nicegui import run, ui

from troth.base.errors import TrothError
from troth.contract.model import Contract
from troth.drafting.builder import file_name
from troth.drafting.questions import joined
from troth.drafting.relations import table_name_for
from troth.editor import diagram
from troth.editor.desk import Desk
from troth.editor.fields import select
from troth.editor.widgets import FIELD, Frame, box, button, enable, markup, text
from troth.linting.lint import lint_in
from troth.reviewing.review import Review


class Row(NamedTuple):
    path: str
    address: str
    contract: Contract | None
    errors: int
    warnings: int
    questions: int
    is_saved: bool


class Home:
    def __init__(self, desk: Desk) -> None:
        self.desk, self._rows, self._frame = desk, list[Row](), Frame(desk, "Contracts")
        with self._frame.header():
            text("Editor", "place grow")
        with box("frame home", "main"):
            with box("heading"):
                text("Contracts", tag="h1")
                button("New contract", self._start, "primary", keys="Alt+N")
            self._search = ui.input(placeholder="Find a contract, a table or a column", on_change=self._show)
            self._search.props(f'{FIELD} autofocus aria-label="Find a contract"')
            self._list = ui.html('<p class="muted">Reading the contracts…</p>')
            text("Relationships", tag="h2")
            self._diagram = box("card padded")
        self._drawn: diagram.Drawing | None = None
        self._frame.on_theme.append(self._draw)
        ui.timer(0, self._read, once=True)

    async def _read(self) -> None:
        try:
            self._rows = await run.io_bound(_rows, self.desk) or []
            self._show()
            self._drawn = await run.io_bound(diagram.drawing, self.desk)
        except TrothError as error:
            self._list.set_content(markup("note", text=str(error)))
        self._draw(bool(self.desk.is_dark))

    def _draw(self, is_dark: bool) -> None:
        if self._drawn:
            with self._diagram.clear():
                diagram.draw(self._drawn, is_dark)

    def _show(self) -> None:
        words = self._search.value.casefold().split()
        rows = [row for row in self._rows if all(word in _words(row) for word in words)]
        self._list.set_content(markup("contracts", rows=rows, total=len(self._rows)))

    def _start(self) -> None:
        with ui.context.client.content:
            _NewContract(self.desk)


def _rows(desk: Desk) -> list[Row]:
    if not (paths := desk.contracts()):
        return []
    workspace, unsaved, asked = desk.workspace(), desk.unsaved(), Counter[Path]()
    report, linted = lint_in(workspace, [each for each in paths if each.exists()], False, None)
    counts = Counter((each.span.path, each.severity) for each in report.findings)
    contracts = {each.path: each.compiled.contract for each in linted if each.compiled}
    with suppress(TrothError):  # there is no review file
        groups = joined(each.question for each in Review(None, workspace).open_items())
        asked.update(group[0].contract.resolve() for group in groups if group[0].contract)
    return [
        Row(
            name,
            diagram.address_of(path)[1:],
            contracts.get(path),
            counts[name, "error"],
            counts[name, "warning"],
            asked[path.resolve()],
            path not in unsaved,
        )
        for path, name in zip(paths, map(Path.as_posix, paths), strict=True)
    ]


def _words(row: Row) -> str:
    tables = row.contract.tables if row.contract else ()
    names = (name for table in tables for name in (table.name, *(column.name for column in table.columns)))
    return " ".join(
        [row.path, *((row.contract.id, row.contract.name or "") if row.contract else ()), *names]
    ).casefold()


class _NewContract:
    """The dialog that drafts a contract."""

    def __init__(self, desk: Desk) -> None:
        self.desk, self._folder, self._proposed = desk, desk.folder, ""
        servers = [server.name for server in desk.workspace().project.servers]
        self._server = servers[0] if servers else None
        self._dialog = ui.dialog(value=True)
        with self._dialog.on("hide", self._dialog.delete), box("dialog new"):
            text("New contract", tag="h2")
            text(
                "troth drafts the columns, and asks what the data suggests. Name no data to get an example.",
                "muted",
                "p",
            )
            self._data = ui.input(
                "Data file, database file or URL", placeholder="data/orders.csv", on_change=self._propose
            )
            self._table = ui.input(
                "Table, if it is in a database", placeholder="sales.orders", on_change=self._propose
            )
            if servers:
                select(
                    servers, self._server, "Server, if no data is named", partial(setattr, self, "_server")
                )
            self._file = ui.input("Save as")
            for each in (self._data.props("autofocus"), self._table, self._file):
                each.props(FIELD).on("keydown.enter", self._create)
            self._fault = text("", "failed verdict").props("role=alert")
            with box("actions"):
                button("Cancel", self._dialog.close)
                self._button = button("Create", self._create, "primary")
        self._propose()

    def _propose(self) -> None:
        """Name the file after the table, until the person names it."""
        table, data = self._table.value.strip(), self._data.value.strip()
        name = table.rpartition(".")[2] or (table_name_for(data) if data else "new_table")
        if self._file.value == self._proposed:
            self._file.value = self._proposed = (self._folder / file_name(name)).as_posix()

    async def _create(self) -> None:
        if self._button.props.get("disabled"):
            return
        enable(self._button, False)
        file, table, data = (each.value.strip() for each in (self._file, self._table, self._data))
        try:
            if path := await run.io_bound(self.desk.create, Path(file), table, data, self._server):
                ui.navigate.to(diagram.address_of(path))
        except TrothError as error:
            self._fault.set_text(str(error))
        finally:
            enable(self._button, True)
