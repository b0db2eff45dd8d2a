"""`troth compare` on files and DuckDB databases."""

import json
import logging
from decimal import Decimal
from pathlib import Path

import duckdb
import pytest

import troth
from tests.conformance import comparisons
from tests.support import DUCKDB_SERVER, contract, database, postgres_server, write

KEYED = """
schema:
  - name: t
    properties:
      - {name: id, logicalType: integer, primaryKey: true}
      - {name: v}
"""
SCHEMAS = [DUCKDB_SERVER | {"server": name, "schema": name} for name in ("old", "new")]


def _in_schemas(old, new, body=KEYED, **options):
    database(
        f"create schema old; create schema new; create table old.t as {old}; create table new.t as {new}"
    )
    return troth.compare(contract(body, servers=SCHEMAS), server="new", against="old", **options)


def _column(values):
    return f"select unnest(range({len(values)})) as id, unnest([{', '.join(map(str, values))}]) as v"


def _parquet(sql, name):
    duckdb.execute(f"copy ({sql}) to '{name}'")
    return name


@pytest.mark.parametrize("case", [case for group in comparisons.GROUPS.values() for case in group.values()])
def test_the_cases_of_every_engine(case):
    for side in ("old", "new"):
        database(case.sql(side), f"{side}.duckdb")
    key = json.dumps([{"name": name, "primaryKey": True} for name in case.key])
    path = contract(f"schema: [{{name: t, properties: {key}}}]", servers=())
    (found,) = troth.compare(path, data="new.duckdb", against="old.duckdb").tables
    assert (found.rows.added, found.rows.removed, found.rows.changed) == case.rows
    assert {each.name: (each.changed, each.factor) for each in found.columns} == case.changes


def test_the_command(cli):
    write("old.csv", "id,v\n1,12.50\n2,3.00\n3,8.25\n")
    write("new.csv", "id,v,extra\n1,1250,x\n2,300,y\n4,1,z\n")
    path = contract(KEYED.replace("name: v", "name: v, logicalType: number"), servers=())
    done = cli("compare", path, "--data", "new.csv", "--against", "old.csv", "--output", "report.json")
    assert (done.code, done.out) == (
        1,
        "CHANGED t  new.csv, against old.csv\n"
        "  3 rows before and 3 now, matched by id: 2 changed, 1 removed, 1 added.\n"
        "  New columns: extra.\n"
        "  Column  Changed  Factor  Sum before  Sum after\n"
        "  v             2     100       23.75      1,551\n\n"
        "History changed: 1 changed (1 table)\n",
    )
    report = json.loads(Path("report.json").read_text())
    (table,) = report["tables"]
    assert (report["result"], table["table"], table["key"]) == ("failed", "t", ["id"])
    assert table["rows"] == {"old": 3, "new": 3, "added": 1, "removed": 1, "changed": 2}
    assert table["columns"] == [{"name": "v", "changed": 2, "factor": 100}]
    assert table["sums"] == {"v": {"old": 23.75, "new": 1551}}


@pytest.mark.parametrize(
    ("old", "new", "factor"),
    [
        ([1234, 99, 0, 50_000], [12.34, 0.99, 0, 500], 0.01),
        ([1234, 999, 50_099], [12, 9, 500], 0.01),  # whole dollars
        ([10.01, 25.55, 7.77], [11.01, 28.11, 8.55], 1.1),  # rounded to cents
        ([5, -7], [-5, 7], -1),
        ([1, 2, "null"], [3, 6, "null"], 3),
        ([5], [50], 10),
        ([1024], [1], 1 / 1024),
        ([12], [13], None),
        ([7_751_938], [7_751_948], None),
        ([-1], [4_294_967_295], None),
        ([1, 2, 3], [2, 3, 4], None),
        ([1000, 1001, 1002], [1001, 1002, 1003], None),
        ([10, 20, 30], [100, 200, 30], None),
        ([10, 20, 0], [100, 200, 50], None),
        ([10, 20, 30], [100, 200, "null"], None),
        ([10, 20], [0, 0], None),
    ],
)
def test_a_factor_is_named_only_if_every_value_has_it(old, new, factor):
    (column,) = _in_schemas(_column(old), _column(new)).tables[0].columns
    assert column.factor == factor


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("1::int", "1.00::decimal(9, 2)", True),
        ("0.1::real", "0.1::double", True),
        ("1e9::double", "1e9 + 0.01", False),
        ("0.3", "0.1e0 + 0.2e0", True),
        ("20240101", "20240101::real", False),
        ("123456.78", "123456.797::real", False),
        ("4111111111111111", "4111111111111999::double", False),
        ("1234567890123456789", "1234567890123456789::double", False),
        ("1000000000000000000", "1e18", True),
        ("union_value(a := 1)::union(a int, b int)", "union_value(b := 1)::union(a int, b int)", False),
        ("-1::hugeint", "0::hugeint", False),
        ("1e20::decimal(38, 2)", "1e20::decimal(38, 2) + 0.01", False),
        ("100::decimal(9, 0)", "1::decimal(9, 2)", False),  # the same digits
        ("'007'", "7", False),
        ("'a' collate nocase", "'A' collate nocase", False),
        ("date '2030-01-01'", "timestamp '2030-01-01'", True),
        ("date '2030-01-01'", "timestamp '2030-01-01 00:00:01'", False),
        ("timestamp '2030-01-01'", "timestamptz '2030-01-01 01:00:00+01'", True),
        ("epoch_ms(1000)::timestamp_ms", "make_timestamp(1000)", False),
        ("interval '1 month'", "interval '30 days'", False),
        ("map {'a': 1, 'b': 2}", "map {'b': 2, 'a': 1}", True),
        ("{a: 0.3::double}", "{a: 0.1e0 + 0.2e0, b: 1}", True),
        ("{a: 1, b: 1}", "{a: 1}", False),
        ("{a: 1}", """'{"a": 1}'::json""", True),
        ("[1, 2]", "['1', '2']", False),
    ],
)
def test_values_of_any_two_types(old, new, is_same):
    report = _in_schemas(f"select 1 as id, {old} as v", f"select 1 as id, {new} as v")
    assert report.result == ("passed" if is_same else "failed"), report


@pytest.mark.parametrize(
    ("type", "old", "new", "is_same"),
    [
        ("logicalType: number", "1.5", "1.50", True),
        ("logicalType: number", "0.3", "0.30000000000000004", True),
        ("logicalType: number", "12345678901234567890.01", "12345678901234567890.02", False),
        ("logicalType: number", "4111111111111111", "4111111111111112", False),
        ("logicalType: number", "90071992547409931", "90071992547409932", False),
        ("logicalType: number", "123456789012.34", "123456789012.35", False),
        ("logicalType: time", "10:00:00+01:00", "10:00:00+05:00", False),
        ("logicalType: time", "10:00:00+10", "10:00:00-10", False),
        ("logicalType: time", "10:00:00+01:00", "10:00:00.0+01", True),
        ("logicalType: time", "10:00:00Z", "10:00:00+00:00", True),
        ("physicalType: 'decimal(16, 2)'", "99999999999999.98", "99999999999999.99", False),
        ("logicalType: integer", "", "two", False),
        ("logicalType: integer", "two", "three", False),
        ("logicalType: string", "007", "7", False),
        ("logicalType: timestamp", "2030-01-01T00:00:00Z", "2030-01-01 01:00:00+01:00", True),
        ("logicalType: timestamp", "2030-01-01T00:00:00.123456781Z", "2030-01-01T00:00:00.123456782Z", False),
    ],
)
def test_text_is_read_as_the_contract_says(type, old, new, is_same):
    path = contract(KEYED.replace("name: v", f"name: v, {type}"), servers=())
    report = troth.compare(
        path, data=write("new.csv", f"id,v\n1,{new}\n"), against=write("old.csv", f"id,v\n1,{old}\n")
    )
    assert report.result == ("passed" if is_same else "failed"), report


@pytest.mark.parametrize(
    ("text", "stored", "is_same"),
    [
        ("1234567890123456789", "1234567890123456789::double", False),  # as pandas leaves an id
        ("1.2345678901234568e+18", "1234567890123456789::double", True),
        ("765432.1", "765432.1::real", True),
        ("20240101", "20240101::real", False),
        ("123456789012.34", "123456789012.44", False),
    ],
)
def test_a_number_in_a_file_keeps_its_digits(text, stored, is_same):
    new = _parquet(f"select 1 as id, {stored} as v", "new.parquet")
    report = troth.compare(
        contract(KEYED, servers=()), data=new, against=write("old.csv", f"id,v\n1,{text}\n")
    )
    assert report.result == ("passed" if is_same else "failed"), report


def test_names_that_differ_only_in_case_are_two_columns():
    body = KEYED.replace("name: v", "name: Masse")
    both = "select 1 as id, 1 as Masse, {} as Maße".format
    assert _in_schemas(both(2), "select 1 as id, 1 as Masse", body).tables[0].gone_columns == ("Maße",)
    Path(DUCKDB_SERVER["database"]).unlink()
    (found,) = _in_schemas(both(2), both(3), body).tables
    assert ([each.name for each in found.columns], list(found.sums)) == (["Maße"], ["Masse"])


@pytest.mark.parametrize("old", ["old.csv", "old.jsonl", "old.parquet", "old.duckdb"])
@pytest.mark.parametrize("new", ["new.parquet", "new.duckdb"])
def test_files_and_databases_meet(old, new):
    rows = "select i::int as id, (i * {})::decimal(9, 2) as v, date '2030-01-01' as day from range(1, 4) r(i)"
    for name, sql in ((old, rows.format(1.5)), (new, rows.format(15))):
        database(f"create table t as {sql}", name) if name.endswith("duckdb") else _parquet(sql, name)
    (found,) = troth.compare(contract(KEYED, servers=()), data=new, against=old).tables
    assert [(each.name, each.changed, each.factor) for each in found.columns] == [("v", 3, 10)]


def test_a_view_reads_its_own_database_though_the_other_has_the_same_name():
    for folder, value in (("old", 1), ("new", 2)):
        Path(folder).mkdir()
        sql = f"create table base as select 1 as id, {value} as v; create view t as from shop.main.base"
        database(sql, f"{folder}/shop.duckdb")
    report = troth.compare(contract(KEYED, servers=()), data="new/shop.duckdb", against="old/shop.duckdb")
    assert report.tables[0].rows.changed == 1


def test_a_view_cannot_read_other_files():
    write("secret.csv", "id,v\n1,1\n")
    database("create view t as from 'secret.csv'", "old.duckdb")
    report = troth.compare(
        contract(KEYED, servers=()), data=write("new.csv", "id,v\n1,1\n"), against="old.duckdb"
    )
    assert report.result == "error"


@pytest.mark.parametrize(
    ("old", "new", "code", "words"),
    [
        ("from (values (1, 1)) r(id, v)", "from (values (1, 1), (2, 2)) r(id, v)", 0, "1 added"),
        ("select 1 as id, 1 as v", "select 1 as id, 1 as v, 2 as w", 0, "New columns: w"),
        ("select 1 as id, 1 as v, 2 as w", "select 1 as id, 1 as v", 1, "Columns that are gone: w"),
        ("select 1 as id, 1 as v, 2 as w", "select 1 as id, 1 as v, 3 as w", 1, "1 changed"),
        ("select 1 as id, 1 as v", "select 1 as id, 1 as v where false", 1, "1 removed"),
        ("select 1 as id, 1 as v where false", "select 1 as id, 1 as v", 0, "nothing was compared"),
        ("from (values (1, 1), (1, 1)) r(id, v)", "from (values (1, 1), (1, 1)) r(id, v)", 2, "not unique"),
        ("from (values (1, 1), (1, 2)) r(id, v)", "select 1 as id, 1 as v", 2, "of the old version"),
        ("select 1 as v", "select 1 as id, 1 as v", 0, "The key (id) cannot be compared"),
    ],
)
def test_verdicts(old, new, code, words):
    report = _in_schemas(old, new)
    assert report.exit_code() == code
    assert words in repr(report)


@pytest.mark.parametrize(("new", "copies"), [("[1, 2, 3]", 0), ("[1, 2, 2, 2, 3, 3]", 2)])
def test_new_rows_that_repeat_old_ones_warn(new, copies):
    report = _in_schemas("select unnest([1, 2]) as v", f"select unnest({new}) as v", "schema: [{name: t}]")
    assert (report.tables[0].copies, report.result) == (copies, "warning" if copies else "passed")


def test_a_column_that_is_unique_and_required_is_a_key():
    body = KEYED.replace("primaryKey: true", "unique: true, required: true")
    assert _in_schemas(_column([1, 2]), _column([2, 1]), body).tables[0].key == ("id",)


def test_a_marked_column_is_left_out_and_named():
    body = KEYED.replace("name: v", "name: v, customProperties: [{property: volatile, value: true}]")
    report = _in_schemas(_column([1]), _column([2]), body)
    assert report.ok
    assert "Left out, as they differ from run to run: v." in repr(report)


@pytest.mark.parametrize("is_keyed", [True, False])
@pytest.mark.parametrize("with_samples", [True, False])
def test_values_are_shown_only_on_request_and_never_if_classified(is_keyed, with_samples):
    body = KEYED if is_keyed else KEYED.replace("true", "false")
    body += "      - {name: salary, classification: restricted}\n"
    rows = "from (values (1, 'open-{0}', 7771 * {0}, 'undeclared'), ({0}0, 'x', 8881, 'undeclared')) r(id, v, salary, u)"
    report = _in_schemas(rows.format(1), rows.format(2), body, include_failed_samples=with_samples)
    assert "salary" in [each.name for each in report.tables[0].columns]
    for text in (repr(report), *map(report.render, ("json", "markdown", "html"))):
        assert ("open-2" in text) == with_samples
        assert not any(
            value in text for value in ("7771", "7,771", "8881", "15542", "16,652", "16652", "undeclared")
        )


def test_sums_are_exact():
    report = _in_schemas(_column(["12345678901234567890.01"]), _column(["12345678901234567890.02"]))
    assert report.tables[0].sums == {
        "v": (Decimal("12345678901234567890.01"), Decimal("12345678901234567890.02"))
    }


@pytest.mark.parametrize(("new", "joined"), [("i", []), ("i + 1", ["v"])])
def test_only_what_the_digests_leave_in_doubt_is_joined(new, joined, caplog):
    rows = "select i as id, {} as v, i::text as w from range(100) r(i)"
    with caplog.at_level(logging.DEBUG, "troth"):
        _in_schemas(rows.format("i"), rows.format(new))
    joins = " ".join(message for message in caplog.messages if " JOIN " in message)
    assert [name for name in "vw" if f'"{name}"' in joins] == joined


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--server", "new", "--against", "new"], "Both sides are the same table"),
        (["--data", "data.duckdb", "--against", "./data.duckdb"], "Both sides are the same table"),
        (["--data", "t.csv", "--against", "./t.csv"], "Both sides are the same table"),
        (["--server", "new", "--against", "prod"], "no server, dbt target or file `prod`"),
        (["--server", "new", "--against", "gone.csv"], "no old version"),
        (["--server", "new", "--against", "gone.duckdb"], "does not exist"),
        (["--server", "old", "--against", "new"], "The new version cannot be read"),
        (["--against", "new"], "Choose one with --server"),
    ],
)
def test_what_proves_nothing_is_exit_2(cli, arguments, words):
    database(
        "create schema old; create schema new; create table new.t as select 1 as id; create table t as from new.t"
    )
    write("t.csv", "id\n1\n")
    done = cli("compare", contract(KEYED, servers=SCHEMAS), *arguments)
    assert done.code == 2
    assert words in done.out + done.err


def test_a_mistake_in_the_contract_stops_it():
    report = _in_schemas(_column([1]), _column([1]), KEYED.replace("primaryKey", "primarykey"))
    assert report.result == "error"


def test_sides_that_one_query_cannot_reach(postgres):
    path = contract(KEYED, servers=[postgres_server(postgres, "public", username="postgres")])
    report = troth.compare(path, against=write("old.csv", "id,v\n1,1\n"))
    assert report.exit_code() == 2
    assert "one query cannot reach both" in repr(report)


def test_a_table_wider_than_a_join_may_be(postgres):
    def table(schema, value):
        columns = ", ".join(f"{value(at)} as c{at}" for at in range(900))
        return f"create table {schema}.t as select id, {columns} from generate_series(1, 9) as id"

    edits = {0: "case when id < 3 then 0 else id end", 450: "case when id in (2, 5) then 0 else id end"}
    with postgres.connect() as connection:
        connection.execute("create schema wide_old; create schema wide_new")
        connection.execute(table("wide_old", lambda at: "id"))
        connection.execute(table("wide_new", lambda at: edits.get(at, "id")))
        connection.execute("insert into wide_new.t (id) values (10)")
    servers = [
        postgres_server(postgres, f"wide_{name}", username="postgres") | {"server": name}
        for name in ("old", "new")
    ]
    (found,) = troth.compare(contract(KEYED, servers=servers), server="new", against="old").tables
    assert (found.rows.changed, found.rows.added) == (3, 1)
    assert {each.name: each.changed for each in found.columns} == {"c0": 2, "c450": 2}


def test_rows_that_the_role_cannot_see_are_no_proof(postgres, monkeypatch):
    with postgres.connect() as connection:
        connection.execute("create role blinkered login password 'right-password'")
        for schema, hidden in (("seen_old", 1), ("seen_new", 2)):
            connection.execute(f"""
                create schema {schema}; create table {schema}.t as select * from (values (1, 1), (2, {hidden})) r(id, v);
                alter table {schema}.t enable row level security; create policy p on {schema}.t using (id = 1);
                grant usage on schema {schema} to blinkered; grant select on {schema}.t to blinkered
            """)
    monkeypatch.setenv("DATACONTRACT_POSTGRES_USERNAME", "blinkered")
    monkeypatch.setenv("DATACONTRACT_POSTGRES_PASSWORD", "right-password")
    servers = [postgres_server(postgres, f"seen_{name}", server=name) for name in ("old", "new")]
    report = troth.compare(contract(KEYED, servers=servers), server="new", against="old")
    assert report.result == "error"
    assert "Row-level security" in repr(report)
