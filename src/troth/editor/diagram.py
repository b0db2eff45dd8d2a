"""The diagram of relationships, as `troth export mermaid` draws it but with the keys alone."""

from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from nicegui import ui

from troth.base.errors import TrothError
from troth.checks.compiler import compile_contract
from troth.checks.measures import Orphans
from troth.editor.desk import Desk
from troth.editor.widgets import text
from troth.exporting.mermaid import diagram

_MOST_TABLES = 150

Drawing = tuple[str, dict[str, Path]]
"""Mermaid's text, and the contract of each table in it by its id there."""


def address_of(path: Path) -> str:
    return f"/contract?{urlencode({'path': path.as_posix()})}"


def drawing(desk: Desk, around: Path | None = None) -> Drawing:
    """The relationships of all contracts, or those from and to one."""
    library, compiled = desk.workspace().library, []
    for path in desk.contracts():
        with suppress(TrothError):
            compiled.append(compile_contract(library.load(path), library))
    homes = {table: each.contract.path for each in compiled for table in each.contract.tables}
    links = {
        check: check.measure
        for each in compiled
        for check in each.checks
        if isinstance(check.measure, Orphans)
    }
    shown = {
        check: link
        for check, link in links.items()
        if around in (None, link.parent_contract.path, check.table and homes[check.table])
    }
    tables = list(
        dict.fromkeys(table for check, link in shown.items() for table in (link.parent, check.table) if table)
    )
    checks = [check for each in compiled for check in each.checks if check in shown or check not in links]
    content, ids = diagram(tables, checks, only_keys=True)
    return content, {id: homes[table] for table, id in ids.items() if table in homes}


def draw(drawn: Drawing, is_dark: bool | None) -> None:
    content, files = drawn
    if not files:
        text(
            "There is no relationship yet. Add one to a column, or profile the data to find some.",
            "muted",
            "p",
        )
    elif len(files) > _MOST_TABLES:
        text(
            f"{len(files):,} tables are too many for one picture. Each contract shows its own.", "muted", "p"
        )
    else:
        config = {
            "theme": "dark" if is_dark else "neutral",
            "look": "classic",
            "maxTextSize": len(content) + 1,
            "maxEdges": 5000,
            "securityLevel": "strict",
        }
        ui.mermaid(content, config, on_node_click=lambda event: _open(event.node_id, files)).classes(
            "diagram"
        )


def _open(id: str, files: dict[str, Path]) -> None:
    if id in files:
        ui.navigate.to(address_of(files[id]))
