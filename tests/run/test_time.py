"""Freshness and volume where the contract names no time column, and what a check of time reads."""

import os
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import pytest
from deltalake import DeltaTable

import troth
from tests.support import contract, database, delta, statuses, write
from tests.support.history import HISTORY
from tests.support.postgres import own_schema
from tests.support.servers import postgres_cluster
from troth.checks.memory import Memory
from troth.history.format import moment, stamp

FRESH, DAY = "t__servicelevel_freshness", 86_400
DAILY = (
    "schema: [{name: t, properties: [{name: c}]}]\nslaProperties: [{property: latency, value: 1, unit: d}]"
)
VOLUME = "{id: v, type: custom, engine: troth, implementation: {volume: day}}"


@pytest.fixture
def db(postgres, monkeypatch):
    yield from own_schema(postgres, monkeypatch)


def verdict(key=FRESH, **options):
    report = troth.test(**options)
    outcomes = {each.promise.key: (each.status, each.reason) for each in report.outcomes}
    return (outcomes | {gap.promise.key: (gap.kind, gap.reason) for gap in report.gaps})[key]


def files(path, format):
    return [{"server": "dev", "type": "local", "path": path, "format": format}]


def go_back(**age):
    """Make every recorded run so much older."""
    seconds = timedelta(**age).total_seconds()

    def earlier(text):
        memory = Memory.from_json(text)
        if change := memory.change:
            times = {
                name: at - seconds
                for name in ("seen", "before", "looked", "shrunk")
                if (at := getattr(change, name))
            }
            memory = replace(memory, change=replace(change, **times))
        return memory.to_json()

    with closing(sqlite3.connect(HISTORY)) as connection, connection:
        connection.create_function("earlier", 1, earlier)
        connection.create_function("before", 1, lambda at: stamp(moment(at) - timedelta(**age)))
        connection.execute("UPDATE memories SET memory = earlier(memory)")
        connection.execute('UPDATE runs SET started = "before"(started)')


@pytest.mark.parametrize(
    ("days", "status"), [((9, 0.5), "passed"), ((9, 2), "failed"), ((9, -2), "unchecked")]
)
def test_files_are_as_fresh_as_the_newest(days, status):
    contract(DAILY, servers=files("t/*.csv", "csv"))
    for number, age in enumerate(days):
        os.utime(write(f"t/{number}.csv", "c\n1\n"), (time.time() - age * DAY,) * 2)
    found, reason = verdict()
    assert found == status and "the time of its newest file" in reason


def test_a_delta_table_is_as_fresh_as_its_last_commit_of_rows():
    contract(DAILY, servers=files("t", "delta"))
    for number in range(2):
        delta.save({"c": [number]}, mode="append")
    assert verdict()[0] == "passed"
    for commit in DeltaTable("t").history():
        log, at = Path(f"t/_delta_log/{commit['version']:020}.json"), commit["timestamp"]
        write(log, log.read_text().replace(str(at), str(at - 3000 * DAY)))
    DeltaTable("t").optimize.compact()
    DeltaTable("t").delete("c = 0")
    status, reason = verdict()
    assert status == "failed" and "3 days old, by the Delta table's last commit" in reason


def test_recorded_runs_see_a_table_change_and_stand_still():
    database("create table t as select 1 c")
    contract(DAILY)
    assert verdict()[0] == "unchecked" and not HISTORY.exists()
    assert verdict(record=True)[0] == "unchecked"  # it may have stood so for years
    go_back(hours=5)
    database("update t set c = 2")
    assert verdict(record=True)[0] == "passed"
    go_back(hours=23)
    assert verdict(record=True)[0] == "passed"
    go_back(hours=2)
    status, reason = verdict()
    assert status == "failed" and "by when recorded runs last saw it change" in reason
    go_back(days=9)
    database("update t set c = 3")
    assert verdict(record=True)[0] == "unchecked"  # that may have been nine days ago


def test_another_place_is_not_a_change():
    contract(DAILY, servers=())
    for number in range(2):
        data = database(f"create table t as select {number} c", f"{number}.duckdb")
        assert verdict(record=True, data=data)[0] == "unchecked"


@pytest.mark.parametrize(("rows", "status"), [(100, "passed"), (40, "failed")])
def test_volume_with_no_time_column_goes_by_recorded_counts(rows, status):
    database("create table t as from range(100) r(c)")
    contract(f"schema: [{{name: t, properties: [{{name: c}}], quality: [{VOLUME}]}}]")
    assert verdict("t__v")[0] == "unchecked"
    for _ in range(3):
        assert verdict("t__v", record=True)[0] == "warning"
        go_back(days=7)
    database(f"delete from t where c >= {rows}")
    assert verdict("t__v")[0] == status


@pytest.mark.parametrize(
    ("field", "status"),
    [("seen", "failed"), ("seen::timestamp", "failed"), ("c", "passed"), ("greatest(c, seen)", "unchecked")],
)
def test_a_dbt_source_s_loaded_at_field_tells_the_time(field, status):
    database("create table t as select now() c, now() - interval 3 day seen")
    write("dbt_project.yml", "name: p\n")
    write("models/s.yml", f"sources: [{{name: main, loaded_at_field: '{field}', tables: [{{name: t}}]}}]")
    contract(DAILY)
    assert verdict()[0] == status


def test_postgres_tells_when_its_commit_times_are_on(postgres_binaries, monkeypatch):
    with postgres_cluster.running(postgres_binaries, "track_commit_timestamp=on") as cluster:
        for own in own_schema(cluster, monkeypatch):
            contract(DAILY, servers=[own.server])
            status, reason = verdict()
            assert status == "passed" and "PostgreSQL's commit times" in reason
            assert verdict(as_of=datetime.now(UTC) + timedelta(days=2))[0] == "failed"


@pytest.mark.parametrize("newest", ["now()", "now() - interval '9 days'"])
def test_time_on_an_index_reads_a_few_blocks(db, newest):
    db.execute(f"""
        create table big as select {newest} - i * interval '1 hour' c from generate_series(-1, 200000) i;
        insert into big values ('9999-12-31'); create index on big (c); analyze big""")
    body = f"""
    schema: [{{name: big, properties: [{{name: c, partitioned: true, logicalType: timestamp}}], quality: [{VOLUME}]}}]
    slaProperties: [{{property: latency, value: 1, unit: d}}, {{property: retention, value: 99, unit: y}}]
    """
    (run,) = troth.test(contract(body, servers=[db.server])).runs
    assert run.result == ("passed" if newest == "now()" else "failed")
    assert "has values in the future" in run.notes[0]
    plans = [
        db.execute(f"explain (analyze, buffers, format json) {sql}").fetchone()[0] for sql in run.queries
    ]
    blocks = sum(plan[0]["Plan"][f"Shared {how} Blocks"] for plan in plans for how in ("Hit", "Read"))
    assert 0 < blocks < 80  # of 900


def test_with_history_a_column_that_a_replace_load_emptied_fails():
    database("create table t as select 'x' c, '1700000000.5' _dlt_load_id")
    contract("schema: [{name: t, properties: [{name: c}]}]")
    troth.test(record=True)
    database("update t set c = null, _dlt_load_id = '1700000001.5'")
    for _ in range(2):
        assert statuses(troth.test(record=True))["t__c__field_is_delivered"] == "failed"
    HISTORY.unlink()
    assert statuses(troth.test())["t__c__field_is_delivered"] == "warning"


@pytest.mark.parametrize(
    ("implementation", "says"),
    [
        ("{volume: month}", "hour, day or week"),
        ("{volume: day, within: 0.5}", "a percentage"),
        ("{volume: day, whithin: 5%}", "Did you mean `within`?"),
        ("day", "is a mapping"),
    ],
)
def test_a_volume_rule_that_makes_no_sense_is_a_mistake(cli, implementation, says):
    contract(f"schema: [{{name: t, quality: [{VOLUME.replace('{volume: day}', implementation)}]}}]")
    done = cli("lint")
    assert done.code == 1 and says in done.out


def test_a_retention_in_m_warns():
    database("create table t as select now() c")
    contract(DAILY.replace("latency, value: 1, unit: d", "retention, value: 1, unit: m, element: t.c"))
    (run,) = troth.test().runs
    assert run.result == "warning" and [each.rule for each in run.findings] == ["ambiguous-unit"]


def test_a_table_with_no_rows_is_not_fresh():
    contract(DAILY, servers=files("t.csv", "csv"))
    write("t.csv", "c\n")
    assert [verdict(incremental=True)[0] for _ in range(2)] == ["failed", "failed"]


def test_a_new_column_is_no_new_data():
    database("create table t as select 1 c")
    contract(DAILY)
    for _ in range(2):
        troth.test(record=True)
        go_back(hours=15)
    database("alter table t add column more int")
    assert verdict()[0] == "failed"


def test_a_wiped_table_is_not_taken_for_a_young_one():
    database("create table t as select current_date - i::int c from range(40) r(i)")
    contract(f"schema: [{{name: t, properties: [{{name: c, quality: [{VOLUME}]}}]}}]")
    assert verdict("t__c__v", record=True)[0] == "passed"
    database("delete from t")
    assert verdict("t__c__v", record=True)[0] == "failed"


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
@pytest.mark.parametrize("incremental", [False, True])
def test_a_new_file_with_no_rows_is_no_new_data(format, incremental):
    contract(DAILY, servers=files("t", format))
    Path("t").mkdir()
    for days, rows, status in ((9, 1, "failed"), (0.5, 0, "failed"), (0.2, 1, "passed"), (0, 0, "passed")):
        name = f"t/{days}.{format.replace('json', 'jsonl')}"
        duckdb.execute(f"copy (from range({rows}) r(c)) to '{name}'")
        os.utime(name, (time.time() - days * DAY,) * 2)
        assert verdict(incremental=incremental)[0] == status


def test_deleted_rows_are_no_new_data():
    database("create table t as from range(9) r(c)")
    contract(DAILY)
    steps = [
        ("select 1", "unchecked"),
        ("insert into t values (9)", "passed"),
        ("delete from t where c = 0", "passed"),  # by the insert
        ("delete from t where c = 1", "unchecked"),  # which may as well have been a new, smaller snapshot
        ("select 1", "unchecked"),
        ("select 1", "failed"),
        ("insert into t values (10)", "passed"),
    ]
    for sql, status in steps:
        database(sql)
        assert verdict(record=True)[0] == status, sql
        go_back(hours=15)
