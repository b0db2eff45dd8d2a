"""`troth import postgres` and `troth import duckdb`."""

import json
from pathlib import Path

import pytest
import yaml

import troth
from tests.support import database

SHOP = """
CREATE SCHEMA shop;
CREATE TABLE shop.customers (region TEXT, "No. #" INT, email VARCHAR(40) UNIQUE, PRIMARY KEY ("No. #", region));
CREATE TABLE shop."Order Book" (id INT PRIMARY KEY, parent INT REFERENCES shop."Order Book" (id));
CREATE TABLE shop.lines (
  order_id INT NOT NULL REFERENCES shop."Order Book" (ID), n INT CHECK (n > 0) CHECK (n <> 9), region TEXT, customer INT,
  price DECIMAL(9, 2), extra JSON, tags TEXT[], seen TIMESTAMPTZ, wait INTERVAL, token UUID, raw BYTEA,
  UNIQUE (order_id, n), FOREIGN KEY (customer, region) REFERENCES shop.customers ("No. #", region)
);
CREATE UNIQUE INDEX by_token ON shop.lines (token);
CREATE UNIQUE INDEX by_region ON shop.lines (lower(region));
CREATE VIEW shop.totals AS SELECT order_id, 1 AS one FROM shop.lines;
COMMENT ON TABLE shop.lines IS 'Sold: ${NOT_SET} # really';
COMMENT ON COLUMN shop.lines.price IS 'yes';
INSERT INTO shop.customers VALUES ('north', 1, NULL), ('south', 1, NULL);
INSERT INTO shop."Order Book" VALUES (1, NULL);
INSERT INTO shop.lines (order_id, n, region, customer) VALUES (1, 1, 'north', 1), (1, NULL, NULL, 7), (1, NULL, NULL, 7);
"""


@pytest.fixture
def pg(postgres, monkeypatch):
    """A connection to a database of its own, and the command that imports it."""
    monkeypatch.setenv("PGUSER", "postgres")
    with postgres.connect() as admin:
        admin.execute("CREATE DATABASE imported")
        with postgres.connect(dbname="imported") as connection:
            url = f"postgresql://postgres@{postgres.host}:{postgres.port}/imported"
            yield connection, ("import", "postgres", "--source", url, "--output", "out")
        admin.execute("DROP DATABASE imported WITH (FORCE)")


@pytest.fixture
def duck():
    return "import", "duckdb", "--source", database(SHOP), "--output", "out"


def table(path):
    (found,) = yaml.safe_load(Path(f"out/{path}.odcs.yaml").read_text())["schema"]
    return found


def promises(path):
    shape = {"name", "id", "logicalType", "physicalType"}
    found = {column["name"]: column.keys() - shape for column in table(path)["properties"]}
    return {name: keys for name, keys in found.items() if keys}


def assert_imported():
    assert len(list(Path("out").rglob("*.odcs.yaml"))) == 4
    assert promises("shop/lines") == {
        "order_id": {"required", "relationships"},
        "n": {"logicalTypeOptions"},
        "price": {"description"},
        "token": {"unique"},
    }
    assert [column.get("primaryKeyPosition") for column in table("shop/customers")["properties"]] == [
        2,
        1,
        None,
    ]
    assert table("shop/lines")["quality"][0]["arguments"] == {"properties": ["order_id", "n"]}
    assert table("shop/lines")["description"] == "Sold: ${NOT_SET} # really"
    assert (table("shop/totals")["physicalType"], promises("shop/totals")) == ("view", {})
    assert Path("out/REVIEW.md").read_text().count("WHERE NOT ((n ") == 1
    assert not troth.lint("out").findings
    report = troth.test("out")
    assert report.result == "passed", report
    assert sum(each.promise.type == "field_relationships" for each in report.outcomes) == 3


def test_duckdb(cli, duck):
    assert cli(*duck).code == 0
    assert_imported()


def test_postgres(cli, pg):
    connection, command = pg
    connection.execute(SHOP)
    assert cli(*command).code == 0
    assert_imported()
    (server,) = yaml.safe_load(Path("out/shop/lines.odcs.yaml").read_text())["servers"]
    assert server.keys() == {"server", "type", "host", "port", "database", "schema"}

    connection.execute(
        "DROP VIEW shop.totals; SET session_replication_role = replica; DELETE FROM shop.customers"
    )
    assert {each.promise.table for each in troth.test("out").failures} == {"totals", "lines"}


def test_what_postgres_does_not_vouch_for_is_a_question(cli, pg):
    connection, command = pg
    connection.execute("""
        CREATE SCHEMA far; CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN code AS VARCHAR(3);
        CREATE TABLE far.parts (id INT PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE far.parts_all PARTITION OF far.parts DEFAULT;
        CREATE TABLE t (a INT, b INT, c INT REFERENCES far.parts, d INT, m mood, k code, p POINT);
        INSERT INTO t (a, b) VALUES (1, 1), (2, 1);
        ALTER TABLE t ADD FOREIGN KEY (a) REFERENCES far.parts NOT VALID;
        CREATE UNIQUE INDEX ON t (b) WHERE a = 1; CREATE UNIQUE INDEX ON t (d) INCLUDE (a);
        CREATE TABLE elder (id INT PRIMARY KEY); CREATE TABLE heir () INHERITS (elder);
        INSERT INTO elder VALUES (1); INSERT INTO heir VALUES (1);
        CREATE TABLE "T" (x INT); CREATE MATERIALIZED VIEW ready AS SELECT 1 AS x;
        CREATE MATERIALIZED VIEW unready AS SELECT 1 AS x WITH NO DATA;
    """)
    report = json.loads(cli(*command, "--output-format", "json").out)
    assert {each["subject"] for each in report["questions"]} == {"t.a", "t.b", "elder.id"}
    assert [each["relation"] for each in report["leftOut"]] == ["public.unready"]
    assert len({path.lower() for path in report["written"]}) == 6
    assert promises("public/t") == {"c": {"relationships"}, "d": {"unique"}, "m": {"enum"}}
    assert troth.lint("out").ok
    assert (tested := troth.test("out")).result == "passed", tested
    assert (
        troth.profile("public.t", contract="out/public/t.odcs.yaml")
        .to_json()["notes"][0]
        .startswith("Compared")
    )


def test_a_host_with_flags_and_no_password_in_any_file(cli, pg, postgres, monkeypatch):
    pg[0].execute("CREATE TABLE t (a INT)")
    monkeypatch.setenv("DATACONTRACT_POSTGRES_PASSWORD", "hunter2")
    place = ("--source", postgres.host, "--port", postgres.port, "--database", "imported")
    assert cli("import", "postgres", *place, "--output", "out", "--owner", "Sales").code == 0
    text = Path("out/public/t.odcs.yaml").read_text()
    assert ("hunter2" in text, yaml.safe_load(text)["team"]) == (False, {"name": "Sales"})


def test_nothing_is_overwritten_unless_told(cli, duck):
    cli(*duck)
    file = Path("out/shop/lines.odcs.yaml")
    drafted = file.read_text()
    file.write_text(drafted + "# mine\n")
    done = cli(*duck)
    assert ("--overwrite" in done.out, file.read_text().endswith("# mine\n")) == (True, True)
    cli(*duck, "--overwrite")
    assert file.read_text() == drafted


def test_a_key_to_a_relation_that_is_left_out_is_a_question(cli, duck):
    assert cli(*duck, "--schema", "SHOP", "--table", "lines").code == 0
    assert "relationships" not in Path("out/shop/lines.odcs.yaml").read_text()
    assert Path("out/REVIEW.md").read_text().count("Does it refer to") == 2
    assert troth.test("out").result == "passed"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["duckdb", "--source", "missing.duckdb"], "does not exist"),
        (["duckdb", "--source", "data.duckdb", "--table", "line"], "lines"),
        (["duckdb", "--source", "data.duckdb", "--schema", "shops"], "shop"),
        (["duckdb", "--source", "data.duckdb", "--output", "x.odcs.yaml"], "folder"),
    ],
)
def test_refusals(cli, duck, args, message):
    done = cli("import", args[0], "--output", "out", *args[1:])
    assert (done.code, message in done.err, Path("out").exists()) == (2, True, False)


def test_a_password_in_the_source_is_refused(cli, postgres):
    url = f"postgresql://me:hunter2@{postgres.host}:{postgres.port}/postgres"
    done = cli("import", "postgres", "--source", url, "--output", "out")
    assert (done.code, "--source holds a password" in done.err, "hunter2" in done.err) == (2, True, False)
