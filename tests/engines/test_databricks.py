"""Databricks: the real connector against a stand-in, whose SQL runs on Spark."""

import json
import sys

import pytest

import troth
from tests.support import contract, write
from tests.support.servers import spark_server
from tests.support.splitting import SPLIT, split_on
from troth.engines.spark.catalog import from_text

pytest.importorskip("databricks.sql", reason="The connector is missing: pip install 'troth[databricks]'")
pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

PREFIX = "DATACONTRACT_DATABRICKS_"
ORDERS = """
schema:
- name: Orders
  physicalType: table
  properties:
  - {name: id, physicalType: bigint, unique: true}
  - {name: code, physicalType: varchar(3)}
  - {name: status, physicalType: string, quality: [{metric: invalidValues, arguments: {validValues: [open]}, mustBe: 0}]}
  - {name: extra, physicalType: variant, logicalType: object, properties: [{name: n, logicalType: integer}]}
- {name: recent, physicalType: view, properties: [{name: id}]}
- {name: wide, properties: [{name: s, logicalType: object, properties: [{name: m29, logicalType: integer}]}]}
"""


@pytest.fixture(scope="module")
def stand_in():
    if not spark_server.is_installed():
        pytest.skip(spark_server.INSTALL_HINT)
    from tests.support.servers import databricks_server

    spark = spark_server.session()
    spark.sql("create schema unity")
    spark.sql(
        "create table unity.orders (id bigint, code varchar(3), status string collate utf8_lcase, extra variant) using parquet partitioned by (id)"
    )
    spark.sql(
        """insert into unity.orders (id, code, status, extra) values (1, 'a', 'open', parse_json('{"n": 1}')), (2, 'b', 'OPEN', parse_json('{"n": "2"}'))"""
    )
    spark.sql("create view unity.above as select id from unity.orders")
    spark.sql("create view unity.recent as select 1 as id")
    spark.sql(f"create view unity.wide as select struct({', '.join(f'1 as m{n}' for n in range(30))}) as s")
    with databricks_server.running(spark) as workspace:
        yield workspace
    spark.sql("drop schema unity cascade")


@pytest.fixture
def workspace(stand_in, monkeypatch):
    for name, value in stand_in.environment.items():
        monkeypatch.setenv(name, value)
    for seen in (stand_in.statements, stand_in.tokens, stand_in.row_filters, stand_in.tagged):
        seen.clear()
    stand_in.drops_at = stand_in.cancels_at = None
    return stand_in


def server(workspace, **keys):
    return [{"server": "dbx", **workspace.keys, "schema": "unity", **keys}]


def rule(workspace, query="select 0", **keys):
    quality = json.dumps([{"type": "sql", "query": query, "mustBe": 0}])
    return contract(
        f"schema: [{{name: recent, properties: [{{name: id}}], quality: {quality}}}]",
        servers=server(workspace, **keys),
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("catalog", "listing"),
    [
        ("spark_catalog", "information_schema.columns"),
        ("hive_metastore", "SHOW TABLES"),
        ("federated", "SHOW TABLES"),
    ],
)
def test_types_collations_and_variants_from_one_listing(workspace, catalog, listing):
    report = troth.test(contract(ORDERS, servers=server(workspace, catalog=catalog)))

    assert [
        (o.promise.subject, o.observed) for o in report.outcomes if o.status not in ("passed", "warning")
    ] == [
        ("Orders.status", 1),
        ("Orders.extra.n", 1),
    ]
    assert sum(listing in sql for sql in workspace.statements) == 1
    assert workspace.sessions[-1]["QUERY_TAGS"] == "application:troth"


@pytest.mark.slow
def test_a_row_filter_is_reported(workspace):
    workspace.row_filters.append(("spark_catalog", "unity", "recent"))

    assert [gap.reason for gap in troth.test(rule(workspace)).gaps] == [
        "A row filter may hide rows from this user."
    ]


@pytest.mark.slow
def test_a_policy_that_goes_by_tags_is_seen_beneath_a_view(workspace):
    path = rule(workspace, "select count(*) - 2 from above")
    assert troth.test(path).result == "passed"

    workspace.tagged.append("orders")
    report = troth.test(path)

    assert report.result == "error"
    assert [gap.reason for gap in report.gaps] == [
        "A row filter or a column mask may hide rows or values from this user."
    ]


@pytest.mark.slow
@pytest.mark.parametrize(("table", "result"), [("private", "error"), ("gone", "failed")])
def test_a_table_that_may_not_be_read_is_not_reported_as_missing(workspace, table, result):
    path = contract(f"schema: [{{name: {table}, properties: [{{name: id}}]}}]", servers=server(workspace))

    assert troth.test(path).result == result


@pytest.mark.slow
def test_a_foreign_catalog_is_imported(workspace, cli):
    source = f"databricks://{workspace.keys['host']}/federated?schema=unity"

    done = cli("import", "databricks", "--source", source, "--table", "recent", "--output", "out")

    assert done.code == 0, done.err
    assert troth.test("out").result == "passed"


@pytest.mark.slow
def test_a_bare_name_is_not_sought_in_the_last_contracts_schema(workspace):
    quality = "[{type: sql, query: select count(*) - 2 from orders, mustBe: 0}]"
    body = (
        f"schema: [{{name: r, physicalName: unity.recent, properties: [{{name: id}}], quality: {quality}}}]"
    )
    paths = [
        contract(body, f"{id}.odcs.yaml", server(workspace, schema=schema), id=id)
        for id, schema in (("a", "unity"), ("b", "none"))
    ]

    assert [run.result for run in troth.test(*paths).runs] == ["passed", "error"]


@pytest.mark.slow
def test_the_environment_wins_over_the_contract(workspace, monkeypatch):
    path = rule(
        workspace, "select count(*) - 2 from orders", host="not a host", catalog="other", schema="other"
    )
    for name, value in {
        "SERVER_HOSTNAME": f"https://{workspace.keys['host']}/",
        "CATALOG": "spark_catalog",
        "SCHEMA": "unity",
    }.items():
        monkeypatch.setenv(PREFIX + name, value)

    assert troth.test(path).result == "passed"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("secret", "code", "tokens"), [("dose-secret", 0, {"Bearer granted"}), ("dose-wrong", 2, set())]
)
def test_a_service_principal(workspace, monkeypatch, cli, secret, code, tokens):
    monkeypatch.delenv(PREFIX + "TOKEN")
    monkeypatch.setenv(PREFIX + "CLIENT_ID", "robot")
    monkeypatch.setenv(PREFIX + "CLIENT_SECRET", secret)

    done = cli("test", rule(workspace))

    assert (done.code, set(workspace.tokens)) == (code, tokens)
    assert ("invalid_client" in done.out) == (code == 2)
    assert secret not in done.out + done.err


@pytest.mark.slow
@pytest.mark.parametrize(("host", "code"), [("127.0.0.1", 0), ("localhost", 2)])
def test_a_profile_serves_only_its_own_host(workspace, monkeypatch, host, code):
    own = workspace.keys["host"].replace("127.0.0.1", host)
    monkeypatch.setenv(
        "DATABRICKS_CONFIG_FILE",
        write("cfg", f"[dev]\nhost = https://{own}\nauth_type = pat\ntoken = dapi-personal\n"),
    )
    monkeypatch.delenv(PREFIX + "TOKEN")
    monkeypatch.setenv(PREFIX + "PROFILE", "dev")

    assert troth.test(rule(workspace)).ok == (code == 0)
    assert bool(workspace.tokens) == (code == 0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variables", "says", "is_sent"),
    [
        ({PREFIX + "TOKEN": "dapi-wrong"}, f"Set {PREFIX}TOKEN", True),
        ({PREFIX + "TOKEN": ""}, "no credentials", False),
        ({PREFIX + "HTTP_PATH": ""}, "HTTP path", False),
        ({"TROTH_ALLOWED_HOSTS": "other"}, "not in TROTH_ALLOWED_HOSTS", False),
    ],
)
def test_no_way_in(workspace, monkeypatch, cli, variables, says, is_sent):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    done = cli("test", rule(workspace))

    assert (done.code, bool(workspace.tokens)) == (2, is_sent)
    assert says in " ".join(done.out.split())
    assert "dapi-" not in done.out + done.err


@pytest.mark.slow
def test_a_time_out_cancels_the_query(workspace, cli):
    done = cli(
        "test",
        rule(workspace, "select count(*) from range(100000000000) where hash(id) = id"),
        "--timeout",
        "8",
    )

    assert done.code == 2
    assert "cancelled after 8 seconds" in done.out
    assert workspace.cancelled
    assert not spark_server.tracker().getActiveJobsIds()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mishap", "says"), [("drops_at", "was lost"), ("cancels_at", "cancelled on Databricks")]
)
def test_a_query_that_does_not_end_is_could_not_tell(workspace, cli, mishap, says):
    setattr(workspace, mishap, "last_words")

    done = cli("test", rule(workspace, "select 0 as last_words"))

    assert done.code == 2
    assert says in done.out


def test_types_as_information_schema_spells_them():
    type = from_text(
        "struct<unit price:decimal(9,2) NOT NULL,tags:array<string collate UTF8_LCASE>,`a:b`:timestamp>"
    )

    assert [(name, str(child)) for name, child in type.children] == [
        ("unit price", "decimal(9,2)"),
        ("tags", "array<string>"),
        ("a:b", "timestamp"),
    ]
    assert type.children[2][1].zoned


def test_a_missing_extra_gives_its_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "troth.engines.databricks", None)

    done = cli(
        "test",
        contract(ORDERS, servers=[{"server": "dbx", "type": "databricks", "catalog": "c", "schema": "s"}]),
    )

    assert done.code == 2
    assert "pip install 'troth[databricks]'" in done.out


@pytest.mark.slow
def test_the_sql_of_dbt_s_split_runs(workspace):
    assert split_on(server(workspace)[0], "databricks", "orders") == SPLIT
