"""Which series a run continues. Neither id nor path is enough: versions share an id, and files move."""

import sqlite3

from troth.checks.results import Run
from troth.history.file import HistoryFile

_DATA = "data"
"""The server's name in a run with `--data`."""


def series_of(connection: sqlite3.Connection, file: HistoryFile, run: Run, asked: str | None) -> list[int]:
    """Several only for a run that ended before a server was chosen: that leaves each of them in doubt."""
    path = file.name_of(run.path)
    server = run.server or (None if asked == "all" else asked)
    related = connection.execute(
        "SELECT * FROM series WHERE path = ? OR contract = ? ORDER BY judged DESC", [path, run.contract_id]
    ).fetchall()
    here = [row for row in related if row["path"] == path and _agree(row["contract"], run.contract_id)]
    if server is None and (latest := {row["server"]: row["id"] for row in here[::-1]}):
        return [id for name, id in latest.items() if name != _DATA] or list(latest.values())
    candidates = (
        *(row for row in here if row["server"] == server),
        *(row for row in here if row["server"] is None and server != _DATA),
        *(row for row in related if row["server"] == server and _has_moved(row, path, file)),
    )
    if not candidates:
        added = connection.execute(
            "INSERT INTO series (contract, server, path) VALUES (?, ?, ?)", [run.contract_id, server, path]
        )
        return [added.lastrowid or 0]
    connection.execute(
        "UPDATE series SET contract = coalesce(?, contract), server = ?, path = ? WHERE id = ?",
        [run.contract_id, server, path, candidates[0]["id"]],
    )
    return [candidates[0]["id"]]


def _agree(stored: str | None, id: str | None) -> bool:
    """A contract that does not parse has no id."""
    return stored is None or id is None or stored == id


def _has_moved(row: sqlite3.Row, path: str, file: HistoryFile) -> bool:
    return row["path"] != path and not file.path_of(row["path"]).exists()
