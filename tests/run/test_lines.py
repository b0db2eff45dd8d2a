"""What `troth test` says of the lines of a file: those that do not parse, and those that are bad."""

import gzip
from pathlib import Path

import duckdb
import pytest

import troth
from tests.support import contract, excel, statuses, write
from tests.support.files import write_parquet

BODY = """
schema:
- name: t
  properties: [{name: x}, {name: n, logicalType: integer, logicalTypeOptions: {minimum: 0}}]
  quality: [{id: all, type: sql, query: "SELECT COUNT(*) FROM (SELECT DISTINCT * FROM t)", mustBeLessThan: 9}]
"""
MINIMUM, READABLE = "t__n__field_minimum", "t__records_readable"


def outcomes(data, **options):
    return {
        each.promise.key: each
        for each in troth.test(contract(BODY, servers=()), data=data, **options).outcomes
    }


@pytest.mark.parametrize(
    ("name", "text"),
    [("t.csv", 'x,n\na,1\nb\na,1\nc,-1\n"d,1\n'), ("t.jsonl", '{"n":1}\n\n{"n"\n{"n":1}\n{"n":-1}\n7\n')],
)
def test_a_line_that_does_not_parse_hides_no_check(name, text):
    found = outcomes(write(name, text), include_failed_samples=True)
    assert f"{name}, line 3, " in found[READABLE].reason and "1 more row" in found[READABLE].reason
    assert {key for key, each in found.items() if each.status != "passed"} == {READABLE, MINIMUM}
    assert (found[MINIMUM].rows, found[MINIMUM].samples[0]["_troth_row"], found["t__all"].observed) == (
        3,
        "5",
        2,
    )


@pytest.mark.parametrize("options", [{"checks": "quality"}, {"filter": "n = 1"}, {"metadata_only": True}])
def test_no_selection_passes_over_such_a_line(options):
    assert outcomes(write("t.csv", "x,n\na,1\nb\n"), **options)[READABLE].status == "failed"


def test_such_a_line_is_found_by_each_incremental_run():
    contract(BODY, servers=[{"server": "dev", "type": "local", "path": "t"}])
    for name, row, status in (
        ("a", "a,1", "passed"),
        ("b", "b", "failed"),
        ("c", "c,1", "failed"),
        ("b", "b,1", "passed"),
    ):
        write(f"t/{name}.csv", f"x,n\n{row}\n")
        assert [statuses(troth.test(incremental=True))[READABLE] for _ in range(2)] == [status] * 2


def test_a_table_that_is_only_read_by_a_rule_must_parse():
    body = (
        "schema: [{name: t, quality: [{type: sql, query: 'SELECT COUNT(*) FROM u', mustBe: 0}]}, {name: u}]"
    )
    write("t.csv", "x\n1\n")
    write("u.csv", "x,y\n1\n")
    assert troth.test(contract(body, servers=()), data="{table}.csv", schema_name="t").result == "error"


def test_samples_name_their_files_and_keep_to_the_filter():
    write_parquet(
        {"t/a.parquet": "select 'a' x, -i n from range(3) r(i)", "t/b.parquet": "select 'b' x, -5 n"}
    )
    samples = outcomes("t", include_failed_samples=True, filter="n < -1")[MINIMUM].samples
    assert [(each["_troth_file"], each["_troth_row"]) for each in samples] == [
        ("t/a.parquet", "3"),
        ("t/b.parquet", "1"),
    ]


@pytest.mark.parametrize(("encoding", "end"), [("cp1252", "\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_the_sql_for_a_file_that_was_read_from_a_copy_can_be_run(encoding, end):
    Path("t.csv").write_bytes(end.join(["x,n", "€,1", "", "b,-1", "c,2"]).encode(encoding))
    assert duckdb.sql(outcomes("t.csv")[MINIMUM].sql).fetchall() == [(4, "b,-1")]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_person_is_told_the_lines_and_spared_the_sql(cli, encoding):
    Path("t.csv").write_bytes(("x,n\n" + "€,-1\n" * 30).encode(encoding))
    short, long = (cli("test", contract(BODY, servers=()), "--data", "t.csv", *v).out for v in ([], ["-v"]))
    assert "In t.csv, see lines 2, 3, 4, 5, 6 and others." in short
    assert ("SELECT" in short, "SELECT" in long) == (False, True)


def test_where_no_sql_could_be_run_the_rows_are_named():
    excel.save([["x", "n"], ["a", 1], ["b", -1]])
    Path("t.csv.gz").write_bytes(gzip.compress("x,n\n€,-1\n".encode("cp1252")))
    found = [outcomes(name)[MINIMUM] for name in ("t.xlsx", "t.csv.gz")]
    assert [(each.sql, each.hint) for each in found] == [
        (None, "In t.xlsx, see row 3."),
        (None, "In t.csv.gz, see line 2."),
    ]
