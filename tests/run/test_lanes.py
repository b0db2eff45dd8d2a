"""Several connections at once, the catalog in bulk, and other work that a run saves itself."""

import signal
import threading
import time

import duckdb
import pytest

import troth
from tests.support import contract, database, postgres_server, write
from troth.contract import standard
from troth.contract.validity.keys import DECIDING_KEYS
from troth.engines.duckdb import DuckDB

OURS = "select count(*) from pg_stat_activity where application_name = 'troth'"


@pytest.fixture
def db(postgres, monkeypatch):
    monkeypatch.setenv("DATACONTRACT_POSTGRES_USERNAME", "postgres")
    with postgres.connect() as connection:
        connection.execute(
            "create schema lanes; create table lanes.t as select 1 c; create table lanes.u (c int)"
        )
        connection.server = postgres_server(postgres, "lanes")
        yield connection
        connection.execute("drop schema lanes cascade")


def with_rules(db, *queries, name="c.odcs.yaml"):
    rules = ", ".join(
        f'{{id: r{n}, type: sql, mustBe: 0, query: "{query}"}}' for n, query in enumerate(queries)
    )
    return contract(f"schema: [{{name: t, quality: [{rules}]}}]", name, servers=[db.server])


def numbers(run):
    return [outcome.observed for outcome in run.outcomes if outcome.promise.quality_id]


def test_threads_share_one_snapshot_and_one_search_path_and_the_next_run_has_another(db):
    """Each rule gives its connection's process, times ten, plus the rows that it sees."""
    query = "select pg_backend_pid() * 10 + (select count(*) from u) + 0 * {} from pg_sleep(0.1)"
    paths = [with_rules(db, *map(query.format, range(3)), name=name) for name in ("a.yaml", "b.yaml")]
    calls = []

    def write_once_begun(share, path):
        calls.append(path)
        if calls == ["a.yaml"] * 2:  # after the snapshot is taken, and before any other connection joins it
            db.execute("insert into lanes.u values (1)")

    first, second = map(numbers, troth.test(*paths, threads=3, progress=write_once_begun).runs)
    assert ({n % 10 for n in first}, {n % 10 for n in second}) == ({0}, {1})
    assert 1 < len({n // 10 for n in (*first, *second)}) <= 3


def test_threads_change_neither_outcomes_nor_the_order_of_queries_and_cannot_write(db):
    db.execute("create sequence lanes.s")
    path = with_rules(
        db, "select 1 / 0", "select 0", "select 1", *(f"select nextval('s') - {n}" for n in range(4))
    )
    one, four = (troth.test(path, threads=threads).runs[0] for threads in (1, 4))
    assert (one.outcomes, one.queries, one.counts["error"]) == (four.outcomes, four.queries, 5)


def test_a_server_with_no_connection_to_spare_is_tested_with_one(db, monkeypatch):
    db.execute(
        "create role lonely login password 'pw' connection limit 1; grant usage on schema lanes to lonely"
    )
    monkeypatch.setenv("DATACONTRACT_POSTGRES_USERNAME", "lonely")
    monkeypatch.setenv("DATACONTRACT_POSTGRES_PASSWORD", "pw")
    assert numbers(troth.test(with_rules(db, "select 0", "select 1"), threads=4).runs[0]) == [0, 1]


def test_a_connection_that_is_lost_is_never_a_pass(db):
    path = with_rules(
        db, "select 0", "select 0 * pg_terminate_backend(pg_backend_pid())::int", "select 0 + 0"
    )
    assert troth.test(path, threads=2).result == "error"


def test_ctrl_c_leaves_no_query_running(db, cli, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts ignoring it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def sleeping():
        return db.execute(f"{OURS} and wait_event = 'PgSleep'").fetchone()[0]

    def interrupt():
        for _ in range(600):
            if sleeping() == 2:
                return signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.05)
        return None

    path = with_rules(db, *(f"select {n} from pg_sleep(60)" for n in range(3)))
    threading.Thread(target=interrupt).start()
    assert (cli("test", path, "--threads", 2).code, sleeping()) == (130, 0)


@pytest.mark.parametrize("command", ["test", "ci"])
def test_threads_must_be_a_sensible_number_and_other_engines_ignore_it(cli, command):
    database("create table t as select 1 c")
    path = contract("schema: [{name: t, properties: [{name: c, unique: true}]}]")
    assert [cli(command, path, "--threads", count).code for count in (4, 0, 65)] == [0, 2, 2]


def test_the_catalog_is_read_once_however_many_contracts(monkeypatch):
    database(";".join(f"create table t{n} (c int)" for n in range(5)))
    paths = [contract(f"schema: [{{name: t{n}, properties: [{{name: c}}]}}]", f"{n}.yaml") for n in range(5)]
    sent, fetch = [], DuckDB.fetch
    monkeypatch.setattr(DuckDB, "fetch", lambda self, sql: sent.append(sql) or fetch(self, sql))
    assert (troth.test(*paths).result, len(sent)) == ("passed", 3)


def test_the_catalog_spells_types_as_a_query_does():
    db = duckdb.connect().execute("""
        create type mood as enum ('a', 'b'); create type id as bigint;
        create table t (a mood, b id, c text collate nocase, d struct("x y" int)[], e decimal(9, 2), f json,
                        g as (e + 1), h map(text, id), i int[3], j timestamptz);
        create view v as from t
    """)
    kinds = ", ".join(f"{{name: {name}, physicalType: date}}" for name in "abcdefghij")
    path = contract(f"schema: [{{name: t, properties: [{kinds}]}}, {{name: v, properties: [{kinds}]}}]")
    found = [outcome.found for outcome in troth.test(path, data=db).failures]
    assert found[:10] == found[10:] and len(found) == 20


def test_a_place_is_remembered_by_all_the_keys_that_decide_it():
    def tested(schema):
        if isinstance(schema, dict):
            for option in schema["if"].get("anyOf", [schema["if"]]) if "if" in schema else ():
                yield from (*option.get("properties", ()), *option.get("required", ()))
        for inner in schema.values() if isinstance(schema, dict) else schema:
            yield from tested(inner) if isinstance(inner, dict | list) else ()

    assert {key for version in standard.VERSIONS for key in tested(standard.schema_of(version))} == {
        *DECIDING_KEYS
    }


@pytest.mark.parametrize(
    ("manifest", "result"),
    [
        (None, "passed"),
        ('{"metadata": {"adapter_type": "snowflake"}, "nodes": {"cut sh', "passed"),
        ('{"metadata": {"adapter_type": "duckdb"}, "nodes": {"cut sh', "error"),
        ('{"nodes": {"model.p.t": {}}}', "error"),
    ],
)
def test_a_build_that_cannot_be_read_is_not_taken_for_a_fresh_one(manifest, result):
    database("create table t as select 1 c")
    write("dbt_project.yml", "name: p")
    if manifest:
        write("target/manifest.json", manifest)
    report = troth.test(contract("schema: [{name: t, properties: [{name: c}]}]"))
    assert (report.result, "could not be told" in repr(report)) == (result, result == "error")


def test_a_dbt_project_that_cannot_be_read_matters_once_it_has_been_built():
    database("create table t as select 1 c")
    write("dbt_project.yml", "name: [")
    path = contract("schema: [{name: t, properties: [{name: c}]}]")
    assert troth.test(path).result == "warning"
    write("target/manifest.json", "{}")
    assert troth.test(path).result == "error"


@pytest.mark.parametrize(("status", "code"), [("draft", 2), ("active", 1)])
def test_a_mistyped_data_path_is_no_pending_table(cli, status, code):
    path = contract("schema: [{name: t, properties: [{name: c}]}]", status=status)
    done = cli("test", path, "--data", "typo.csv")
    assert (done.code, "typo.csv" in done.out) == (code, True)
