"""What `--incremental` reads, what it says of that, and what it leaves to the next run."""

import json
from pathlib import Path

import duckdb
import pytest

import troth
from tests.support import contract, database, delta, statuses, write
from tests.support.history import HISTORY
from tests.support.postgres import own_schema
from troth.base.errors import Terminated

BODY = """
schema:
- name: t
  properties:
  - {name: n, logicalType: number, logicalTypeOptions: {minimum: 0, maximum: 1000}}
  - {name: d, logicalType: date, partitioned: true}
  quality: [RULES]
"""
COUNTED = "{id: counted, type: sql, query: 'SELECT count(*) FROM t WHERE n = 7', mustBe: 0}"
WHOLE = "{id: whole, type: sql, query: 'SELECT sum(n) FROM t', mustBeLessThan: 99}"


def on_files(format, rules=COUNTED):
    contract(
        BODY.replace("RULES", rules),
        servers=[{"server": "dev", "type": "local", "path": "t", "format": format}],
    )


def on_database(rules=COUNTED):
    database("create table t as select 1 n, date '2024-01-01' + i::int d from range(10) r(i)")
    contract(BODY.replace("RULES", rules))


def add(name, n=1):
    Path("t").mkdir(exist_ok=True)
    duckdb.execute(f"copy (select {n} n, date '2024-01-01' d) to 't/{name}'")


def run(**options):
    return troth.test(incremental=True, **options).runs[0]


@pytest.mark.parametrize("format", ["parquet", "csv", "json"])
def test_old_files_are_not_read(format):
    on_files(format)
    add(f"a.{format}", -1)
    assert run().notes == ("t: Read all 1 row, since no recorded run covers it.",)
    add(f"b.{format}")
    second = run()
    assert (second.result, second.rows_read) == (
        "failed",
        1,
    ) and "Read 1 of 2 rows (1 new file)" in second.notes[0]
    assert second.queries and not any(f"a.{format}" in sql or "*." in sql for sql in second.queries)
    third = run()
    assert (third.result, third.rows_read, third.queries) == ("failed", 0, ())
    add(f"a.{format}")
    assert "a file was rewritten or removed" in (last := run()).notes[0] and last.result == "passed"


def test_a_new_file_that_changes_how_old_ones_are_read_has_them_read_again():
    on_files("csv")
    write("t/a.csv", "n;d\n1,5;2024-01-01\n2,25;2024-01-01\n")
    run()
    write("t/b.csv", "n;d\n1.500;2024-01-01\n")
    assert statuses(troth.test(incremental=True)) == statuses(troth.test())


def test_a_deletion_vector_is_a_rewritten_file():
    first, _ = delta.with_vectors()
    body = "schema: [{name: t, properties: [{name: id, required: true}, {name: p}]}]"
    contract(body, servers=[{"server": "dev", "type": "local", "path": "t", "format": "delta"}])
    before = run().readings[0].rows
    delta.delete_rows(first, [0])
    assert run().readings[0].rows == before - 1


def test_a_database_is_asked_for_the_latest_rows_by_a_literal(cli):
    on_database()
    run()
    database("insert into t values (7, '2024-01-11')")
    report = json.loads(cli("test", "--incremental", "--output-format", "json").out)
    (table,) = report["tables"]
    assert (report["result"], table["rows"], table["rowsRead"]) == ("failed", 11, 3)
    assert table["lastFullRead"] < report["timestampStart"]
    assert "\"d\" >= DATE '2024-01-09'" in next(sql for sql in report["queries"] if "n = 7" in sql)


def test_a_rule_that_does_more_than_count_reads_all_and_says_so():
    on_database(WHOLE)
    run()
    database("update t set n = 99 where d = '2024-01-01'")
    second = run()
    assert second.result == "failed" and "1 check read all rows: t__whole" in second.notes[0]


def test_the_filter_does_not_claim_a_rule():
    on_database()
    assert "does not apply to SQL rules" in troth.test(filter="d > '2024-01-05'").runs[0].notes[0]


@pytest.mark.parametrize("narrowing", [{"filter": "d > '2024-01-05'"}, {"as_of": "2024-01-05"}])
def test_a_run_of_other_rows_or_times_covers_nothing(narrowing):
    on_database()
    assert "no effect" in run(**narrowing).notes[-1]
    assert "no recorded run covers it" in run().notes[0]


def test_a_run_of_some_checks_covers_no_other():
    on_files("parquet")
    add("a.parquet")
    run()
    add("b.parquet", -1)
    assert run(checks="quality").result == "passed"
    assert run().result == "failed"


def test_a_killed_run_loses_no_coverage_and_claims_none(after_queries):
    def kill():
        raise Terminated

    on_files("parquet")
    add("a.parquet")
    run()
    add("b.parquet", -1)
    after_queries([kill])
    with pytest.raises(Terminated):
        run()
    last = run()
    assert (last.result, last.rows_read) == ("failed", 1)


@pytest.mark.parametrize(("every", "code"), [("1d", 0), ("0.001s", 1)])
def test_the_monitor_finds_an_updated_row_at_its_next_full_read(cli, every, code):
    on_database()
    assert cli("monitor", "--once", "--incremental").code == 0
    database("update t set n = -1 where d = '2024-01-01'")
    for _ in range(2):
        assert cli("monitor", "--once", "--incremental", "--full-every", every).code == code


@pytest.mark.parametrize("flags", [["--full-every", "1d"], ["--incremental", "--full-every", "5m"]])
def test_a_full_every_that_makes_no_sense_is_refused(cli, flags):
    on_database()
    done = cli("monitor", "--once", *flags)
    assert done.code == 2 and "--full-every" in done.err and not HISTORY.exists()


def test_a_view_is_read_in_full():
    on_database()
    database("alter table t rename to u; create table refunds (n int)")
    database("create view t as select n - (select count(*) from refunds) n, d from u where n = 1")
    run()
    database("insert into refunds values (1), (1)")
    last = run()
    assert last.notes == ("t: Read all rows, since any row of a view may have changed.",)
    assert (last.result, last.rows_read) == ("failed", 10)


@pytest.mark.parametrize(("materialized", "result"), [("table", "failed"), ("incremental", "passed")])
def test_a_model_that_dbt_builds_anew_is_read_in_full(materialized, result):
    on_database()
    write("dbt_project.yml", "name: p\n")
    write("models/t.sql", f"{{{{ config(materialized='{materialized}') }}}} select 1")
    run()
    database("update t set n = -1 where d = '2024-01-01'")
    assert run().result == result


def test_a_data_frame_is_read_in_full():
    contract(BODY.replace("RULES", COUNTED), servers=())
    for n, result in ((1, "passed"), (-1, "failed")):
        rows = f"select if(i = 0, {n}, 1) n, date '2024-01-01' + i::int d from range(10) r(i)"
        assert run(data=duckdb.sql(rows).to_arrow_table()).result == result


def test_postgres_tells_a_reloaded_partition_from_a_new_one(postgres, monkeypatch):
    for db in own_schema(postgres, monkeypatch):
        db.execute("""
            drop table t; create table t (n int, d date) partition by range (d);
            create table a partition of t for values from ('2024-01-01') to ('2024-02-01');
            insert into t values (1, '2024-01-01'), (1, '2024-01-20')""")
        contract(BODY.replace("RULES", COUNTED), servers=[db.server])
        run()
        db.execute("create table b partition of t default; insert into t values (1, '2024-02-02')")
        assert "Read 2 of 3 rows" in run().notes[0]
        db.execute("truncate a; insert into t values (-1, '2024-01-01'), (1, '2024-01-20')")
        assert (last := run()).result == "failed" and "built anew" in last.notes[0]
