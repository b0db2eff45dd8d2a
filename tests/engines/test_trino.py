"""What only Trino can get wrong. The conformance suite holds the rest."""

import itertools
import json
import sys
from dataclasses import dataclass

import pytest

import troth
from tests.support import contract, statuses
from tests.support.regex_cases import misreadings
from tests.support.servers import trino_server
from tests.support.servers.loopback import free_port
from tests.support.splitting import SPLIT, split_on
from troth.base.errors import QueryRefused
from troth.engines.protocol import Settings
from troth.engines.registry import Connections
from troth.project.servers import pinned_server
from troth.sql.flavors.trino import TRINO

pytestmark = pytest.mark.slow

NUMBERS = itertools.count()
ENDLESS = "select sum(a * b * d) from unnest(sequence(1, 9999)) x(a), unnest(sequence(1, 9999)) y(b), unnest(sequence(1, 9999)) z(d)"


@pytest.fixture(scope="module")
def server():
    pytest.importorskip("trino", reason="The driver is missing: pip install 'troth[trino]'")
    if not trino_server.JAVA.exists():
        pytest.skip(trino_server.INSTALL_HINT)
    with trino_server.running() as running:
        yield running


@dataclass
class Schema:
    server: trino_server.Trino
    name: str

    def execute(self, sql):
        return self.server.execute(sql, self.name)

    def contract(self, body, name="c.odcs.yaml", **keys):
        return contract(
            body, name, servers=[{"server": "lake", **self.server.keys, "schema": self.name, **keys}]
        )

    def rules(self, *queries, table="t", **keys):
        rules = [
            {"id": f"r{n}", "type": "sql", "mustBe": 0, "query": query} for n, query in enumerate(queries)
        ]
        return self.contract(
            f"schema: [{{name: t, physicalName: {table}, properties: [{{name: c}}], quality: {json.dumps(rules)}}}]",
            **keys,
        )


@pytest.fixture
def db(server):
    """A schema with an empty table `t`."""
    schema = Schema(server, f"own_{next(NUMBERS)}")
    schema.execute(f"create schema {schema.name}")
    schema.execute("create table t(c int)")
    return schema


# One table and one run, since a query costs the same however much it asks.
COLUMNS = {
    "padded": (
        "cast('a' as char(3))",
        "logicalType: string, enum: [{value: a}], logicalTypeOptions: {maxLength: 1}",
        "",
    ),
    "address": ("ipaddress '10.0.0.1'", "logicalType: string, logicalTypeOptions: {format: ipv4}", ""),
    "spaced": (
        """cast(row(2, now()) as row("Unit Price" int, "at" timestamp with time zone))""",
        "logicalType: object, properties: [{name: unit price, logicalType: integer, logicalTypeOptions: {maximum: 1}}, {name: at, logicalType: timestamp}]",
        "maximum",
    ),
    "rows": (
        "cast(array[row(1, 2), row(1, 3)] as array(row(a int, b int)))",
        "logicalType: array, items: {logicalType: object, properties: [{name: a, unique: true}, {name: b, unique: true}]}",
        "unique",
    ),
    "nanos": (
        "timestamp '2024-01-01 00:00:00.000000001'",
        "logicalType: timestamp, logicalTypeOptions: {maximum: '2024-01-01T00:00:00'}",
        "maximum",
    ),
    "wide": (
        "decimal '100000000000000000001'",
        "logicalType: integer, logicalTypeOptions: {maximum: 100000000000000000000}",
        "maximum",
    ),
    "line_end": ("'true' || chr(10)", "logicalType: boolean, physicalType: varchar", "type"),
    "utc": (
        "'2024-01-01 10:00:00.1234569 UTC'",
        "logicalType: timestamp, physicalType: varchar, logicalTypeOptions: {maximum: '2024-01-01T10:00:00.123456Z'}",
        "",
    ),
    "digits": (
        "json '[5]'",
        "properties: [{name: '0', logicalType: integer, logicalTypeOptions: {maximum: 1}}]",
        "type",
    ),
    "whole": (
        "json '[1,1.0]'",
        "logicalType: array, logicalTypeOptions: {uniqueItems: true}",
        "unique_items",
    ),
    "tenth": (
        "double '0.1'",
        r"quality: [{metric: invalidValues, arguments: {pattern: '^0\.1$'}, mustBe: 0}]",
        "",
    ),
}


def test_values_are_judged_as_on_every_engine(db):
    db.execute(
        "create table x as select " + ", ".join(f'{sql} "{name}"' for name, (sql, *_) in COLUMNS.items())
    )
    properties = ", ".join(f"{{name: {name}, {keys}}}" for name, (_, keys, _) in COLUMNS.items())
    report = troth.test(db.contract(f"schema: [{{name: x, properties: [{properties}]}}]"))
    found = [
        (key.split("__")[1].split(".")[0].removesuffix("[]"), key.split("__field_")[-1], status)
        for key, status in statuses(report).items()
        if status != "passed"
    ]
    assert sorted(found) == sorted(
        (name, failure, "failed") for name, (*_, failure) in COLUMNS.items() if failure
    ), repr(report)


def test_patterns_mean_what_they_do_in_ecma_262(server):
    assert misreadings(TRINO, server.execute, count=60) == []


def test_failed_rows_can_be_sampled(db, cli):
    db.execute("create table x as select 2 c, array[1] a, json '{}' j, 0.1e0 f")
    path = db.contract(
        "schema: [{name: x, properties: [{name: c, enum: [{value: 1}]}, {name: a}, {name: j}, {name: f}]}]"
    )
    checks = json.loads(cli("test", path, "--include-failed-samples", "--output-format", "json").out)[
        "checks"
    ]
    assert [check["failedSamples"] for check in checks if check["result"] == "failed"] == [
        [{"c": "2", "a": "[1]", "j": "{}", "f": "0.1"}]
    ]


@pytest.mark.parametrize("variable", ["PASSWORD", "JWT_TOKEN"])
def test_credentials_go_over_verified_https_and_are_never_shown(db, cli, monkeypatch, variable):
    right = trino_server.PASSWORD if variable == "PASSWORD" else db.server.token
    if variable == "PASSWORD":
        monkeypatch.setenv("DATACONTRACT_TRINO_USERNAME", trino_server.USER)
    monkeypatch.setenv(f"DATACONTRACT_TRINO_{variable}", right)
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
    monkeypatch.delenv("REQUESTS_CA_BUNDLE", raising=False)
    path = db.rules(f"select current_user <> '{trino_server.USER}'", port=db.server.secure_port)
    assert "certificate is not trusted" in cli("test", path).out
    assert "only over HTTPS" in cli("test", db.rules(name="plain.yaml", host=f"http://{db.server.host}")).out

    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(db.server.certificate))
    assert cli("test", path).code == 0
    monkeypatch.setenv(f"DATACONTRACT_TRINO_{variable}", "wrong-secret")
    done = cli("test", path)
    assert (done.code, "HTTP 401" in done.out, "wrong-secret" in done.out + done.err) == (2, True, False)


def test_the_host_that_is_allowed_is_the_one_that_is_called(db, cli, monkeypatch):
    monkeypatch.setenv("TROTH_ALLOWED_HOSTS", "db.example.org")
    assert (
        "not in TROTH_ALLOWED_HOSTS"
        in cli("test", db.rules(host=f"http://db.example.org@{db.server.host}")).out
    )


def test_the_environments_port_wins_over_one_in_the_host(db, cli, monkeypatch):
    monkeypatch.setenv("DATACONTRACT_TRINO_PORT", str(db.server.port))
    assert cli("test", db.rules(host=f"{db.server.host}:{free_port()}"), "--metadata-only").code == 0


def test_a_server_that_is_down_or_lacks_the_catalog_is_undecided(db, cli):
    for keys, says in (({"port": free_port()}, "connection refused"), ({"catalog": "nope"}, "nope")):
        done = cli("test", db.rules(**keys))
        assert (done.code, says in done.out) == (2, True)


def test_a_missing_driver_gives_its_install_command(db, cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "troth.engines.trino", raising=False)
    monkeypatch.setitem(sys.modules, "trino", None)
    assert "troth[trino]" in cli("test", db.rules()).out


def test_a_url_names_the_catalog_and_a_table_may_name_another(db, cli):
    url = f"trino://{db.server.host}:{db.server.port}/system?schema=runtime"
    assert (
        cli(
            "test", db.rules("select count(*) from {object}", table=f"memory.{db.name}.t"), "--data", url
        ).code
        == 0
    )


def test_a_table_that_may_not_be_read_is_undecided_and_not_missing(db, monkeypatch):
    db.execute("create table private(c int)")
    monkeypatch.setenv("DATACONTRACT_TRINO_USERNAME", "guest")
    report = troth.test(db.rules(table="private"))
    assert (report.result, "SELECT on the table" in repr(report)) == ("error", True)


def test_filters_and_masks_leave_the_verdict_open_for_those_they_apply_to(db, monkeypatch):
    db.execute("create table guarded as select cast(null as int) as c")
    db.execute("create table masked as select cast(null as int) as c, 1 as plain")
    db.execute("create view above security invoker as select * from guarded")

    def result(table, column="c"):
        return troth.test(db.rules(f"select count(*) from {table} where {column} is null")).result

    assert result("guarded") == "failed"
    monkeypatch.setenv("DATACONTRACT_TRINO_USERNAME", "guest")
    assert [result(table) for table in ("guarded", "above", "masked")] == ["error"] * 3
    assert result("masked", "plain") == "passed"


def test_a_rule_cannot_pass_a_statement_through_to_a_connector(db):
    through = "select count(*) from table /**/ (memory.system.query(query => 'select 1'))"
    report = troth.test(
        db.rules(through, "select count(*) - 2 from table(sequence(1, 2)) where 'table (' <> ''")
    )
    assert ("could write" in repr(report), statuses(report)["t__r1"]) == (True, "passed")


def test_a_failed_cast_shows_no_value(db):
    report = troth.test(db.rules("select year(cast(lower('SECRET') as date))"))
    assert (report.result, "secret" in repr(report)) == ("error", False)


def test_a_time_out_cancels_the_query_which_is_tagged(db):
    server = pinned_server({key: str(value) for key, value in db.server.keys.items()})
    engine = Connections(Settings({}, 60)).engine(server)
    engine.settings = Settings({}, 1)  # only now, or a busy machine would not get as far as this query
    with pytest.raises(QueryRefused, match="cancelled after 1 second"):
        engine.fetch(f"{ENDLESS} -- {db.name}")
    history = f"select source, error_code from system.runtime.queries where query like 'select sum%{db.name}'"
    assert db.execute(history) == [["troth", "USER_CANCELED"]]


def test_a_lost_connection_is_never_a_pass(db, monkeypatch):
    def move_the_server(share, path):
        if share:
            monkeypatch.setattr(
                "trino.client.TrinoRequest.statement_url", f"http://{db.server.host}:{free_port()}"
            )

    report = troth.test(db.rules("select 0", "select 1 - 1"), progress=move_the_server)
    assert (report.result, statuses(report)["t__r1"], "Cannot reach Trino" in repr(report)) == (
        "error",
        "error",
        True,
    )


def test_the_sql_of_dbt_s_split_runs(db):
    assert split_on({"server": "lake", **db.server.keys, "schema": db.name}, "trino", "t") == SPLIT
