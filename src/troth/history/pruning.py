"""Making a history smaller."""

import sqlite3
from datetime import datetime

from troth.history.file import HistoryFile
from troth.history.format import stamp


def prune(file: HistoryFile, before: datetime) -> int:
    """Returns how many runs went. Open incidents, undelivered alerts and each last verdict stay."""
    with file.writing() as connection:
        removed = _forget_abandoned(connection, file, before)
        removed += connection.execute(
            """DELETE FROM runs WHERE started < ?
            AND started IS NOT (SELECT judged FROM series WHERE id = runs.series)""",
            [stamp(before)],
        ).rowcount
        connection.execute("DELETE FROM incidents WHERE ended < ?", [stamp(before)])
        connection.execute("DELETE FROM checks WHERE status = 'retired' AND checked < ?", [stamp(before)])
    if removed:
        file.compact()
    return removed


def _forget_abandoned(connection: sqlite3.Connection, file: HistoryFile, before: datetime) -> int:
    """A silent series goes if its contract is gone, or if it never had a check (a slip in --server)."""
    silent = connection.execute(
        """SELECT id, path, (SELECT count(*) FROM runs WHERE series = s.id) AS runs,
        EXISTS (SELECT 1 FROM checks WHERE series = s.id) AS has_checks FROM series s
        WHERE NOT EXISTS (SELECT 1 FROM runs WHERE series = s.id AND started >= ?)
        AND id NOT IN (SELECT series FROM alerts)""",
        [stamp(before)],
    )
    gone = [row for row in silent if not row["has_checks"] or not file.path_of(row["path"]).exists()]
    connection.executemany("DELETE FROM series WHERE id = ?", [(row["id"],) for row in gone])
    return sum(row["runs"] for row in gone)
