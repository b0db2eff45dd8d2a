"""The history as a stored format: old files, other people's files, crowds and kills."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import ROOT
from tests.support.history import HISTORY, TROTH, recorded, shop, until
from troth.checks.memory import Memory
from troth.history import format
from troth.history.file import HistoryFile

VERSION_1 = ROOT / "tests/history/format_1.sql"
VERSION_2 = VERSION_1.with_stem("format_2")
RECORD = """
import pathlib, sys, time, troth
from troth.history.file import HistoryFile
from troth.history.writer import Entry, append
file, entry = HistoryFile(pathlib.Path(".troth/history.sqlite")), Entry(troth.test().runs[0])
"""


def execute(script, path=HISTORY):
    Path(path).parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def query(sql, path=HISTORY):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(sql).fetchall()


def files():
    return {path.name: path.read_bytes() for path in HISTORY.parent.iterdir()}


def test_a_file_of_version_1_is_read_and_continued(cli):
    execute(VERSION_1.read_text(encoding="utf-8"))
    (account,) = recorded(cli)
    assert [run["result"] for run in account["runs"]] == ["passed", "failed", "error", None, "failed"]
    assert [each["key"] for each in account["incidents"] if not each["ended"]] == ["orders__positive"]
    assert account["serviceLevels"][0]["share"] == 1
    shop()
    cli("test", "--record")
    (account,) = recorded(cli)
    assert (account["result"], len(account["runs"])) == ("passed", 6)
    assert account["incidents"][0]["ended"]


def test_the_migration_from_version_1_keeps_every_value(cli):
    execute(VERSION_1.read_text(encoding="utf-8"))
    names = [name for (name,) in query("SELECT name FROM sqlite_master WHERE type = 'table'")]
    before = {name: query(f"SELECT * FROM {name}") for name in names}
    HistoryFile(HISTORY).prepare()
    assert query("PRAGMA user_version") == [(len(format.MIGRATIONS),)]
    for name, rows in before.items():
        assert [row[: len(rows[0])] for row in query(f"SELECT * FROM {name}")] == rows
    assert query("SELECT key FROM checks WHERE announced") == [("orders__positive",)]


def test_a_file_of_version_2_is_read_with_what_its_runs_left(cli):
    execute(VERSION_2.read_text(encoding="utf-8"))
    assert [value for _, value in recorded(cli)[0]["overTime"][0]["points"]] == [10, 11]
    t, u = (Memory.from_json(text) for (text,) in query("SELECT memory FROM memories ORDER BY name"))
    assert (t.filled, t.coverage.look_back, u.change.rows) == (["c", "d"], 3600, 1)


@pytest.mark.parametrize("stored", [VERSION_1, VERSION_2], ids=lambda path: path.stem)
def test_a_migrated_file_has_the_tables_of_a_new_one(cli, stored):
    """Fails if a released migration is edited."""
    execute(stored.read_text(encoding="utf-8"))
    shop()
    cli("test", "--record")
    cli("test", "--history", "new.sqlite")
    tables = "SELECT name, sql FROM sqlite_master ORDER BY name"
    assert query(tables) == query(tables, "new.sqlite")


def test_a_migration_is_whole_or_absent_and_reading_makes_none(cli, monkeypatch):
    execute(VERSION_1.read_text(encoding="utf-8"))
    shop()
    before, released, step = files(), format.MIGRATIONS, "ALTER TABLE runs ADD COLUMN note TEXT"
    monkeypatch.setattr(format, "MIGRATIONS", (*released, (step, "SELECT nonsense")))
    assert cli("test", "--record").code == 2
    monkeypatch.setattr(format, "MIGRATIONS", (*released, (step,)))
    assert len(recorded(cli)[0]["runs"]) == 5
    assert files() == before
    assert cli("test", "--record").code == 0
    assert query("PRAGMA user_version") == [(len(released) + 1,)]
    assert query("SELECT count(*), count(note) FROM runs") == [(6, 0)]


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (f"PRAGMA application_id = {format.APPLICATION_ID}; PRAGMA user_version = 999", "format version 999"),
        ("CREATE TABLE runs (mine)", "not a troth history"),
        ("PRAGMA journal_mode = WAL; PRAGMA user_version = 1; CREATE TABLE t (a)", "not a troth history"),
        (None, "not a troth history"),
    ],
    ids=["newer", "foreign", "foreign with a log", "text"],
)
def test_a_newer_or_foreign_file_is_refused_and_left_alone(cli, script, said):
    shop()
    execute(script or "")
    if not script:
        HISTORY.write_text("notes")
    before = files()
    for args in (("test", "--record"), ("history",), ("history", "--prune", "1d"), ("monitor", "--once")):
        done = cli(*args)
        assert (done.code, files()) == (2, before)
        assert said in done.err


def test_a_damaged_file_and_a_folder_are_said_so(cli):
    shop()
    cli("test", "--record")
    HISTORY.write_bytes(HISTORY.read_bytes()[:5000])
    assert "move it aside" in cli("history").err
    assert "Cannot use the history" in cli("test", "--history", ".troth").err


def test_a_run_that_cannot_be_recorded_is_still_reported(cli):
    shop()
    cli("test", "--record")
    execute("CREATE TRIGGER full BEFORE INSERT ON outcomes BEGIN SELECT raise(ABORT, 'disk is full'); END")
    done = cli("test", "--record")
    assert (done.code, "Kept" in done.out, "disk is full" in done.err) == (2, True, True)
    assert len(recorded(cli)[0]["runs"]) == 1


@pytest.mark.slow
def test_concurrent_writers_lose_no_run_even_while_creating_the_file(cli):
    shop()
    script = f"""{RECORD}
print(flush=True)
sys.stdin.read()
for _ in range(20):
    with file.writing() as connection:
        append(connection, file, entry)
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(4)]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert subprocess.run([*TROTH, "test", "--record"], capture_output=True).returncode == 0
    assert [writer.wait() for writer in writers] == [0] * 4
    assert [len(account["runs"]) for account in recorded(cli)] == [81]


@pytest.mark.slow
def test_a_kill_in_mid_write_loses_no_earlier_run(cli):
    shop()
    cli("test", "--record")
    before, size = recorded(cli)[0]["runs"], HISTORY.stat().st_size
    script = f"""{RECORD}
with file.writing() as connection:
    connection.execute("PRAGMA cache_size = 1")  # so that unfinished pages reach the file itself
    while True:
        append(connection, file, entry)
"""
    writer = subprocess.Popen([sys.executable, "-c", script])
    try:
        until(lambda: HISTORY.stat().st_size > size)
    finally:
        writer.kill()
        writer.wait()
    assert Path(f"{HISTORY}-journal").exists()
    assert recorded(cli)[0]["runs"] == before
    assert cli("test", "--record").code == 0
    assert query("PRAGMA integrity_check") == [("ok",)]
    assert len(recorded(cli)[0]["runs"]) == 2
