"""`troth profile`, on real engines."""

import json
from pathlib import Path

import pytest
import yaml

import troth
from tests.support import contract, database, postgres_server, write
from tests.support.reviews import say_yes_to_all
from troth.engines.duckdb import DuckDB

SHOP = """
CREATE TABLE customers (id INT PRIMARY KEY);
INSERT INTO customers SELECT i FROM generate_series(0, 9) AS t(i);
CREATE TABLE orders (
  order_id INT NOT NULL, customer_id INT, status TEXT, amount DECIMAL(10, 2), code TEXT, note TEXT,
  unused TEXT, day DATE, paid BOOLEAN, extra JSON, tags TEXT[]
);
INSERT INTO orders SELECT 77000 + i, i % 10, CASE WHEN i < 60 THEN 'opened' ELSE 'settled' END, 4321 + i % 7,
  CASE WHEN i > 0 THEN 'zq' || (100 + i) END, CASE WHEN i < 5 THEN '' WHEN i < 9 THEN 'whisper' END,
  NULL, DATE '2031-03-01' + CAST(i % 3 AS INT), i % 2 = 0, '{}', ARRAY['a', 'b']
FROM generate_series(0, 99) AS t(i);
"""
VALUES = ("77000", "77099", "opened", "settled", "4321", "4327", "zq1", "whisper", "2031")
ORDERS = """
schema:
  - name: orders
    properties:
"""


@pytest.fixture(params=["duckdb", "postgres"])
def shop(request):
    """What `--data` takes."""
    if request.param == "duckdb":
        yield database(SHOP)
        return
    cluster = request.getfixturevalue("postgres")
    write(".env", "DATACONTRACT_POSTGRES_USERNAME=postgres")
    with cluster.connect() as connection:
        connection.execute(f"CREATE SCHEMA profiled; SET search_path = profiled; {SHOP}")
        yield f"postgresql://{cluster.host}:{cluster.port}/postgres?schema=profiled"
        connection.execute("DROP SCHEMA profiled CASCADE")


def figures(*args, **options):
    report = troth.profile(*args, **options).to_json()
    return report | {"columns": {column["name"]: column for column in report["columns"]}}


def asked(report):
    return {(each["subject"], each["question"]) for each in report["questions"]}


def test_figures(shop):
    report = figures("orders", data=shop)
    columns = report["columns"]
    assert (report["rows"], report["candidateKeys"]) == (100, [["order_id"]])
    assert report["candidateReferences"] == [
        {"column": "customer_id", "table": "customers", "to": "id", "rows": 100, "orphans": 0}
    ]
    keys = ("logicalType", "nulls", "distinct", "minimum", "maximum", "minLength", "maxLength")
    assert {
        name: tuple(map(columns[name].get, keys)) for name in ("amount", "note", "day", "tags", "extra")
    } == {
        "amount": ("number", 0, 7, "4321.00", "4327.00", None, None),
        "note": ("string", 91, 2, "", "whisper", 0, 7),
        "day": ("date", 0, 3, "2031-03-01", "2031-03-03", None, None),
        "tags": ("array", 0, 1, None, None, 2, 2),
        "extra": (None, 0, 1, None, None, None, None),
    }
    assert columns["status"]["frequent"] == [
        {"value": "opened", "rows": 60},
        {"value": "settled", "rows": 40},
    ]
    assert not list(Path().glob("*.md"))


def test_the_draft_holds_only_catalog_facts_and_passes(shop):
    troth.profile("orders", data=shop, output="contracts/orders.odcs.yaml")
    (table,) = yaml.safe_load(Path("contracts/orders.odcs.yaml").read_text())["schema"]
    beyond_types = {
        column["name"]: extra
        for column in table["properties"]
        if (extra := column.keys() - {"name", "logicalType", "physicalType"})
    }
    assert beyond_types == {"order_id": {"required"}}
    assert not troth.lint("contracts").findings
    assert troth.test("contracts").result == "passed"


def test_each_answer_settles_its_question_and_holds(shop):
    troth.profile("customers", data=shop, output="customers.odcs.yaml")
    first = figures("orders", data=shop, output="orders.odcs.yaml")
    assert figures("orders.odcs.yaml")["questions"] == first["questions"]
    assert asked(first) >= {
        ("orders.order_id", "Is it the primary key?"),
        ("orders.customer_id", "Does it refer to customers.id?"),
        ("orders.status", "Is it required?"),
        ("orders.status", "Is its list of values closed?"),
        ("orders.amount", "Is it never negative?"),
        ("orders.code", "Is it unique?"),
        ("orders.code", "Is its length fixed?"),
    }
    assert not asked(first) & {("orders.order_id", "Is it required?"), ("orders.code", "Is it required?")}

    say_yes_to_all()
    assert not troth.review(apply=True).for_a_person
    assert not troth.lint("orders.odcs.yaml").findings
    assert troth.test("orders.odcs.yaml").result == "passed"
    assert "- value: opened" in Path("orders.odcs.yaml").read_text()
    Path("REVIEW.md").unlink()
    assert asked(figures("orders")) == set()


def test_files_hold_no_values_unless_told(cli):
    database(SHOP)

    def leaked(*flags):
        assert (
            cli(
                "profile", "orders", "--data", "data.duckdb", "--output", "o.yaml", "--overwrite", *flags
            ).code
            == 0
        )
        done = cli("profile", "o.yaml", "--output", "o.json", *flags)
        assert "opened" in done.out
        files = {name: Path(name).read_text() for name in ("o.yaml", "o.json", "REVIEW.md")}
        return {name for name, text in files.items() if any(value in text for value in VALUES)}

    assert leaked() == set()
    assert leaked("--values") == {"o.json", "REVIEW.md"}
    assert leaked() == set()


@pytest.mark.parametrize("target", [["c.odcs.yaml"], ["orders"], ["main.ORDERS", "--data", "data.duckdb"]])
def test_classified_values_are_shown_nowhere(cli, target):
    database(SHOP)
    contract(
        ORDERS + "      - {name: state, physicalName: STATUS, classification: secret}\n      - {name: day}"
    )
    done = cli("profile", *target, "--values", "--output", "o.json")
    everything = done.out + Path("o.json").read_text() + Path("REVIEW.md").read_text()
    assert [value for value in VALUES if value in everything] == ["2031"]


@pytest.mark.parametrize("column", ["{name: status, clasification: secret}", "{name: status"])
def test_a_contract_that_may_classify_and_is_faulty_stops_it(cli, column):
    database(SHOP)
    contract(f"{ORDERS}      - {column}")
    done = cli("profile", "orders", "--data", "data.duckdb")
    assert (done.code, done.out) == (2, "")
    assert "c.odcs.yaml" in done.err


def test_where_contract_and_data_disagree():
    database("CREATE TABLE orders AS FROM (VALUES (1, 1, 'x', 1), (1, NULL, 'y', 2)) t(a, b, c, d)")
    columns = ("a, unique: true", "b, required: true", "c, logicalType: date", "gone")
    contract(ORDERS + "".join(f"      - {{name: {each}}}\n" for each in columns))
    assert asked(figures("orders")) >= {
        ("orders.a", "Is it really unique?"),
        ("orders.b", "Is it really required?"),
        ("orders.c", "Is the relation's type the right one?"),
        ("orders.d", "Is it promised to consumers?"),
        ("orders.gone", "Is it still promised?"),
    }


def test_few_queries_read_rows_however_many_columns(monkeypatch):
    wide = ", ".join(f"i % {n + 2} AS c{n}" for n in range(60))
    database(
        "CREATE TABLE shops AS SELECT i AS id FROM range(9) t(i);"
        f"CREATE TABLE wide AS SELECT i // 100 AS shop_id, i % 100 AS line, {wide} FROM range(1000) t(i)"
    )
    queries, fetch = [], DuckDB.fetch
    monkeypatch.setattr(DuckDB, "fetch", lambda self, sql: queries.append(sql) or fetch(self, sql))
    report = figures("wide", data="data.duckdb")
    reading = [sql for sql in queries if '"wide"' in sql and not sql.startswith("DESCRIBE")]
    assert len(reading) == report["queries"] == 6  # the last two try the proposals
    assert report["candidateKeys"][0] == ["shop_id", "line"]
    assert report["candidateReferences"][0]["orphans"] == 100
    assert figures("shops", data="data.duckdb")["queries"] <= 3


@pytest.mark.parametrize(
    "parent", ["SELECT i + 50 AS id FROM range(9) t(i)", "SELECT i % 3 AS id FROM range(9) t(i)"]
)
def test_a_like_name_alone_is_no_reference(parent):
    database(f"CREATE TABLE shops AS {parent}; CREATE TABLE t AS SELECT i AS shop_id FROM range(3) t(i)")
    assert figures("t", data="data.duckdb")["candidateReferences"] == []


@pytest.mark.parametrize("format", ["csv", "json", "parquet"])
def test_files(format):
    database(f"{SHOP} COPY orders TO 'orders.{format}'; COPY customers TO 'customers.{format}'")
    report = figures(f"orders.{format}", output="contracts/orders.odcs.yaml")
    assert report["columns"]["customer_id"]["logicalType"] == "integer"
    assert (report["columns"]["unused"]["distinct"], report["notes"][0]) == (0, "NULL in every row: unused.")
    assert report["candidateReferences"][0]["table"] == "customers"
    has_types = "logicalType" in Path("contracts/orders.odcs.yaml").read_text()
    assert has_types == (format == "parquet") != (("orders.day", "Is its type date?") in asked(report))
    assert not troth.lint("contracts").findings
    assert troth.test("contracts").result == "passed"


def test_a_value_that_breaks_the_contracts_type_is_not_counted_as_null():
    write("export.csv", "n\n1\nx\n")
    server = {"server": "s", "type": "local", "path": "export.csv", "format": "csv"}
    contract(ORDERS + "      - {name: n, logicalType: integer}", servers=[server])
    report = figures("export.csv")
    assert (report["table"], report["columns"]["n"]["nulls"]) == ("orders", 0)


def test_a_column_that_cannot_be_computed_takes_no_other_with_it():
    database("CREATE VIEW v AS SELECT a, CAST(a AS INT) AS b FROM (VALUES ('1'), ('x')) t(a)")
    report = figures("v", data="data.duckdb")
    assert (report["columns"]["a"]["distinct"], report["columns"]["b"]["nulls"]) == (2, None)
    assert ("v.b", "Is it required?") not in asked(report)


def test_names_stay_names(cli):
    database("""CREATE TABLE "it's {0}.%s" AS SELECT 1 AS "a""b", chr(27) AS _t FROM range(2)""")
    done = cli("profile", "it's {0}.%s", "--data", "data.duckdb", "--output", "t.odcs.yaml")
    assert (done.code, "\x1b" in done.out) == (0, False)
    assert troth.test("t.odcs.yaml").result == "passed"


def test_an_empty_table_suggests_nothing():
    database("CREATE TABLE t (a INT, b TEXT)")
    assert asked(figures("t", data="data.duckdb")) == {("t", "What does one row stand for?")}


def test_a_projects_server_and_first_contract(cli):
    database("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS a")
    write("troth.toml", 'contracts = ["contracts"]\n[servers.dev]\ntype = "duckdb"\ndatabase = "data.duckdb"')
    assert cli("profile", "s.t", "--output", "contracts/t.odcs.yaml").code == 0
    assert troth.test().result == "passed"
    assert json.loads(cli("profile", "t", "--output-format", "json").out)["rows"] == 1


def test_a_variables_value_stays_out_of_the_review(postgres, monkeypatch):
    monkeypatch.setenv("PGUSER", "postgres")
    monkeypatch.setenv("AREA", "pg_catalog")
    contract("schema: [{name: pg_am}]", servers=[postgres_server(postgres, "${AREA}")])
    troth.profile("c.odcs.yaml")
    assert "catalog." not in Path("REVIEW.md").read_text()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["ordrs", "--data", "data.duckdb"], "orders"),
        (["orders"], "--data"),
        (["data.duckdb", "--output", "all.odcs.yaml"], "a folder"),
        (["data.duckdb", "--schema", "sales"], "no relation in a schema"),
        (["orders", "--data", "data.duckdb", "--schema", "main"], "whole database"),
        (["data.duckdb", "--output", "contracts", "--overwrite"], "not a folder"),
        (["missing.csv"], "no file"),
        (["orders", "--data", "data.duckdb", "--server", "x"], "not both"),
        (["orders", "--data", "data.duckdb", "--output", "mine.yaml"], "--overwrite"),
        (["orders", "--data", "data.duckdb", "--review", "mine.yaml"], "Markdown"),
        (["orders", "--data", "data.duckdb", "--output", "x.txt"], "format"),
    ],
)
def test_refusals(cli, args, message):
    database("CREATE TABLE orders (a INT)")
    write("mine.yaml", "mine")
    done = cli("profile", *args)
    assert (done.code, message in done.err, "bug" in done.err) == (2, True, False)
    assert Path("mine.yaml").read_text() == "mine"


def test_figures_replace_only_earlier_figures(cli):
    write("orders.csv", "id\n1\n")
    write("events.json", '{"id": 1}')
    assert cli("profile", "orders.csv", "--output", "events.json").code == 2
    assert Path("events.json").read_text() == '{"id": 1}'
    assert cli("profile", "orders.csv", "--output", "orders.odcs.json").code == 2
    assert cli("profile", "orders.csv", "--output", "events.json", "--overwrite").code == 0
    assert cli("profile", "orders.csv", "--output", "events.json").code == 0


@pytest.mark.parametrize("cell", ["a@example.com", "4321", "2031-03-01"])
def test_a_first_row_is_not_written_as_column_names(cell):
    write("people.csv", f"whisper,{cell}\nother,{cell}\n")
    assert troth.profile("people.csv").written == ()
    with pytest.raises(troth.TrothError, match="no header"):
        troth.profile("people.csv", output="people.odcs.yaml")
    with pytest.raises(troth.TrothError, match="no header"):
        troth.profile("people.csv").without_values()
    assert not Path("REVIEW.md").exists()
    troth.profile("people.csv", output="people.odcs.yaml", values=True)
    troth.profile("people.odcs.yaml")  # the contract now vouches for the names


def test_freshness_and_volume_are_tried_on_the_past():
    # 120 days up to yesterday. Two in a row have no rows, and one has a tenth of them.
    database("""create table t as select date '1980-01-01' birth_date, current_date - i::int as "day"
        from range(1, 121) a(i), range(10) b(j) where i not in (50, 51) and (i <> 20 or j = 0)""")
    report = troth.profile("t", data="data.duckdb", output="t.odcs.yaml")
    found = {each["question"]: each for each in report.to_json()["questions"]}
    fresh, volume = found["Is its freshness promised?"], found["Is its usual volume promised?"]
    assert fresh["evidence"] == "By day, a latency of 1 day would have fired 1 time in 120 days."
    assert volume["evidence"] == "By day, a rule on the rows of each day would have fired in 3 of 99 days."

    draft = yaml.safe_load(Path("t.odcs.yaml").read_text()) | yaml.safe_load(fresh["yaml"])
    draft["schema"][0]["properties"][1] |= yaml.safe_load(volume["yaml"])["properties"][0]
    Path("t.odcs.yaml").write_text(yaml.safe_dump(draft))
    assert troth.test("t.odcs.yaml").result == "passed"
    assert not any(
        "promised" in each["question"] for each in troth.profile("t.odcs.yaml").to_json()["questions"]
    )
