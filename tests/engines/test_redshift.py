"""Redshift's adapter, through the real driver, against PostgreSQL made to pass for it."""

import json
import re
import ssl
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

import troth
from tests.support import contract
from tests.support.cloud import EveryWarehouse, Shop, started
from tests.support.servers import loopback
from troth.sql.flavors.redshift import REDSHIFT

slow = pytest.mark.slow
PREFIX = "DATACONTRACT_REDSHIFT_"


@pytest.fixture(scope="module")
def warehouse(postgres):
    for warehouse in started("redshift", lambda module: module.on(postgres)):
        warehouse.execute("CREATE USER redshift_reader")
        yield warehouse
    with postgres.connect() as connection:
        connection.execute("DROP USER redshift_reader")


@pytest.fixture
def shop(warehouse, cli, monkeypatch):
    shop = Shop(warehouse, cli, monkeypatch)
    warehouse.proxy.statements.clear()
    return shop


@pytest.fixture
def reader(shop):
    shop.warehouse.execute(f"GRANT USAGE ON SCHEMA {shop.schema} TO redshift_reader")
    shop.unset(f"{PREFIX}AUTHENTICATION")
    shop.set(f"{PREFIX}USERNAME", "redshift_reader")


@pytest.fixture
def tls(shop, tmp_path):
    certificate, key = loopback.certificate(tmp_path)
    shop.warehouse.proxy.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    shop.warehouse.proxy.tls.load_cert_chain(certificate, key)
    shop.unset(f"{PREFIX}SSLMODE")
    return certificate


@pytest.fixture
def aws(shop):
    """The requests made to an AWS that gives out the reader's password."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            minted = {"dbUser": "redshift_reader", "dbPassword": "minted", "expiration": 0}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(minted).encode())

    with HTTPServer((loopback.HOST, 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        shop.set("AWS_ENDPOINT_URL", f"http://{loopback.HOST}:{server.server_port}")
        for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
            shop.set(f"DATACONTRACT_S3_{name}", "made-up")
        shop.set(f"{PREFIX}REGION", "eu-west-1")
        yield asked
        server.shutdown()


@slow
class TestRedshift(EveryWarehouse):
    endless = "SELECT 0 FROM pg_sleep(60)"
    smuggled = "SELECT 0) AS a; COMMIT; DELETE FROM orders; SELECT * FROM (SELECT 0"

    def was_cancelled(self, shop):
        return any("pg_cancel_backend" in sql for sql in shop.warehouse.proxy.statements)


@slow
def test_a_rule_cannot_write(shop):
    shop.warehouse.execute(f"CREATE SEQUENCE {shop.schema}.counter")

    assert "read-only transaction" in shop.test(rule="SELECT nextval('counter')")[1]


@slow
def test_a_view_that_needs_to_write_is_read_and_the_writing_undone(shop):
    shop.warehouse.execute(
        f"""CREATE FUNCTION {shop.schema}.fussy() RETURNS int LANGUAGE plpgsql AS $$ BEGIN
        IF current_setting('transaction_read_only')::boolean THEN RAISE 'transaction is read-only'; END IF;
        DELETE FROM orders; RETURN 0; END $$"""
    )

    assert shop.test(rule="SELECT fussy()")[0] == 0
    assert shop.test(rule="SELECT COUNT(*) - 3 FROM orders")[0] == 0


@slow
def test_queries_are_tagged_and_the_catalog_is_read_once_for_a_schema(shop):
    assert shop.cli("test", shop.write(name="a.odcs.yaml"), shop.write(name="b.odcs.yaml")).code == 0

    sent = shop.warehouse.proxy.statements
    assert "SET query_group TO 'troth'" in sent
    assert sum("svv_columns" in sql for sql in sent) == 1


@slow
@pytest.mark.parametrize("place", [{"schema": "shared_a"}, {"table": "datashare.shared_a.orders"}])
def test_the_tables_of_a_datashare_are_found(shop, place):
    shop.warehouse.execute("CREATE SCHEMA IF NOT EXISTS shared_a")
    shop.warehouse.execute(f"CREATE TABLE IF NOT EXISTS shared_a.orders AS TABLE {shop.schema}.orders")
    report = troth.test(shop.write(id={"unique": True}, **place))

    assert [outcome.promise.type for outcome in report.failures] == ["field_unique"]


@slow
@pytest.mark.parametrize(
    ("table", "rule"), [("orders", None), ("v", None), ("open", "SELECT MIN(id) - 1 FROM orders")]
)
def test_rows_that_a_policy_hides_are_unchecked(shop, reader, table, rule):
    for sql in (
        "CREATE TABLE {0}.open AS TABLE {0}.orders LIMIT 1",
        "CREATE VIEW {0}.v WITH (security_invoker) AS TABLE {0}.orders",
        "CREATE POLICY first ON {0}.orders USING (id = 1)",
        "ALTER TABLE {0}.orders ENABLE ROW LEVEL SECURITY",
        "GRANT SELECT ON ALL TABLES IN SCHEMA {0} TO redshift_reader",
    ):
        shop.warehouse.execute(sql.format(shop.schema))
    shop.set(f"{PREFIX}PASSWORD", "minted")
    report = troth.test(shop.write(rule, id={"unique": True}, table=table))

    assert (report.result, [gap.promise.key for gap in report.gaps]) == (
        "error",
        [f"{table}__records_visible"],
    )


@slow
@pytest.mark.parametrize(
    ("load", "failure"),
    [
        (["UPDATE {0} SET id = NULL, status = 'new'"], "field_required"),
        (["DROP TABLE {0}", "CREATE TABLE {0} AS SELECT 1 AS id, 'new' AS status"], "field_physical_type"),
    ],
)
def test_a_table_that_changes_between_two_queries_is_judged_as_one_state(shop, load, failure):
    """The old rows break only the rule, and the new ones only what was checked before it."""
    statements = [sql.format(f"{shop.schema}.orders") for sql in load]

    def change(share, path):
        while share and statements:
            shop.warehouse.execute(statements.pop(0))

    rule = "SELECT COUNT(DISTINCT status) - 1 FROM orders"
    report = troth.test(shop.write(rule, id={"required": True, "physicalType": "bigint"}), progress=change)

    assert [outcome.promise.type for outcome in report.failures] == [failure]


@slow
def test_a_check_that_the_second_reading_cannot_make_is_not_kept(shop):
    table = f"{shop.schema}.loads"
    shop.warehouse.execute(f"CREATE TABLE {table} AS SELECT CAST(now() AS text) AS at")
    statements = [f"UPDATE {table} SET at = CAST(current_date AS text)"]

    def change(share, path):
        while share and statements:
            shop.warehouse.execute(statements.pop())

    body = """
    schema: [{name: loads, quality: [{type: sql, query: SELECT 0, mustBe: 0}], properties: [{name: at}]}]
    slaProperties: [{property: latency, value: 1, unit: h, element: loads.at}]"""
    report = troth.test(contract(body, servers=[shop.server]), progress=change)

    assert report.result == "error" and "is a date" in report.gaps[0].reason


@slow
def test_incremental_reads_new_rows_until_the_table_is_created_anew(shop):
    def load(first):
        rows = f"VALUES ({first}, DATE '2024-01-01'), (1, '2024-01-20')"
        shop.warehouse.execute(f"DROP TABLE IF EXISTS {shop.schema}.x")
        shop.warehouse.execute(f"CREATE TABLE {shop.schema}.x (c, d) AS {rows}")

    load(1)
    columns = "{name: c, required: true}, {name: d, physicalType: date, partitioned: true}"
    contract(f"schema: [{{name: x, properties: [{columns}]}}]", servers=[shop.server])
    assert [troth.test(incremental=True).runs[0].rows_read for _ in range(2)] == [2, 1]
    load("NULL")
    assert troth.test(incremental=True).result == "failed"


@slow
def test_a_locked_table_costs_one_wait_and_is_named(shop, postgres, monkeypatch):
    monkeypatch.setattr("troth.engines.redshift._BRIEF", 0.2)
    paths = shop.write(id={"required": True}, name="a.yaml"), shop.write(id={"required": True}, name="b.yaml")
    with postgres.connect(dbname="redshift") as loader, loader.transaction():
        loader.execute(f"LOCK {shop.schema}.orders")
        runs = troth.test(*paths, timeout=1).runs

    assert [run.outcomes[-2].cause for run in runs] == [
        f"{shop.schema}.orders is locked by another session."
    ] * 2
    assert sum("COUNT(" in sql and "EXPLAIN" not in sql for sql in shop.warehouse.proxy.statements) == 1


@slow
def test_a_lost_connection_is_not_a_pass(shop):
    code, said = shop.test(rule="SELECT 0 AS hang_up")

    assert code == 2
    assert "connection to Redshift was lost" in said


@slow
@pytest.mark.parametrize(("password", "says"), [("minted", "needs USAGE"), ("hunter2", f"{PREFIX}PASSWORD")])
def test_a_missing_grant_and_a_wrong_password(shop, reader, password, says):
    shop.set(f"{PREFIX}PASSWORD", password)
    code, said = shop.test(id={"required": True})

    assert code == 2
    assert says in said
    assert password not in said


@slow
def test_the_certificate_is_verified(shop, tls):
    assert "certificate verify failed" in shop.test()[1]

    shop.set("SSL_CERT_FILE", str(tls))
    assert shop.test()[0] == 0


@slow
def test_iam(shop, reader, tls, aws):
    shop.set("SSL_CERT_FILE", str(tls))
    shop.set(f"{PREFIX}WORKGROUP", "analytics")
    shop.warehouse.execute(f"GRANT SELECT ON {shop.schema}.orders TO redshift_reader")

    assert shop.test(id={"required": True})[0] == 0
    assert list(map(json.loads, aws)) == [{"dbName": "redshift", "workgroupName": "analytics"}]


@pytest.mark.parametrize(
    "pattern", ["", "^$", "a", "^a*$", "^(a|)$", "a|b", r"\B", "(?!a)", "(?=a)", "^a+$", "(a?){2}"]
)
def test_the_empty_text_is_settled_without_the_regex_functions(pattern):
    expected = pattern == r"\B" or re.search(pattern, "") is not None  # Python's own \B fails there

    assert ("LENGTH(c) = 0 OR" in REDSHIFT.matches("c", pattern)) == expected
