"""The file's tables.

    series     a contract on a server: its verdict (`standing`), and the state last alerted (`announced`)
    runs       a run: its `result` within its `scope`, and the `standing` of the whole contract after it
    checks     a check, with its latest outcome and a `digest` of its query or condition, and of the servers
    outcomes   a check in a run
    readings   a table in a run; `place` is a hash of where it is
    memories   what a table's last run leaves to the next, as JSON with the fields of `checks/memory.py`
    incidents  a stretch of failure or warning; `ended` is NULL while it is open
    rounds     when the monitor last served a schedule
    alerts     an alert that is not delivered yet

`PRAGMA user_version` is the format's version. A released migration is never edited: a change is a new entry
at the end, with a file like `tests/history/format_2.sql`, which every later release must open.
"""

from datetime import UTC, datetime

APPLICATION_ID = int.from_bytes(b"TRTH")

_VERSION_1 = (
    """CREATE TABLE series (
    id INTEGER PRIMARY KEY,
    contract TEXT,
    server TEXT,
    path TEXT NOT NULL,
    standing TEXT,
    judged TEXT,
    announced TEXT
)""",
    """CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    started TEXT NOT NULL,
    finished TEXT NOT NULL,
    scope TEXT NOT NULL,
    result TEXT NOT NULL,
    standing TEXT,
    error TEXT,
    counts TEXT NOT NULL,
    contract_version TEXT,
    troth_version TEXT NOT NULL
)""",
    "CREATE INDEX runs_in_time ON runs (series, started)",
    """CREATE TABLE checks (
    id INTEGER PRIMARY KEY,
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    key TEXT NOT NULL,
    category TEXT NOT NULL,
    subject TEXT NOT NULL,
    description TEXT,
    expected TEXT,
    status TEXT NOT NULL,
    reason TEXT,
    checked TEXT NOT NULL,
    digest TEXT,
    UNIQUE (series, key)
)""",
    """CREATE TABLE outcomes (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    "check" INTEGER NOT NULL,
    status TEXT NOT NULL,
    observed REAL,
    reason TEXT,
    expires TEXT,
    PRIMARY KEY (run, "check")
) WITHOUT ROWID""",
    """CREATE TABLE incidents (
    id INTEGER PRIMARY KEY,
    "check" INTEGER NOT NULL REFERENCES checks ON DELETE CASCADE,
    status TEXT NOT NULL,
    reason TEXT,
    began TEXT NOT NULL,
    ended TEXT
)""",
    'CREATE INDEX incidents_of_check ON incidents ("check", ended)',
    """CREATE TABLE rounds (
    path TEXT NOT NULL,
    target TEXT NOT NULL,
    schedule TEXT NOT NULL,
    digest TEXT NOT NULL,
    finished TEXT NOT NULL,
    PRIMARY KEY (path, target, schedule)
)""",
    """CREATE TABLE alerts (
    id INTEGER PRIMARY KEY,
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    body TEXT NOT NULL
)""",
)

_VERSION_2 = (
    "ALTER TABLE series ADD COLUMN named INTEGER",
    "ALTER TABLE series ADD COLUMN watcher TEXT",
    "ALTER TABLE checks ADD COLUMN type TEXT",
    "ALTER TABLE checks ADD COLUMN announced INTEGER NOT NULL DEFAULT 0",
    """UPDATE checks SET announced = 1
    WHERE status = 'failed' AND series IN (SELECT id FROM series WHERE announced = 'red')""",
    """CREATE TABLE readings (
    run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    name TEXT NOT NULL,
    place TEXT NOT NULL,
    rows INTEGER NOT NULL,
    rows_read INTEGER NOT NULL,
    PRIMARY KEY (run, name)
) WITHOUT ROWID""",
    """CREATE TABLE memories (
    series INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    name TEXT NOT NULL,
    memory TEXT NOT NULL,
    started TEXT NOT NULL,
    PRIMARY KEY (series, name)
)""",
)

MIGRATIONS: tuple[tuple[str, ...], ...] = (_VERSION_1, _VERSION_2)
"""The statements that take a file from version N to N + 1, at index N. An empty file has version 0."""


def stamp(moment: datetime) -> str:
    """A time as it is stored: of fixed width and in UTC, so that text sorts as time does."""
    return moment.astimezone(UTC).isoformat(timespec="microseconds")


def moment(stamp: str) -> datetime:
    return datetime.fromisoformat(stamp)
