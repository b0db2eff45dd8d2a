"""The commands that read no data, on servers other than DuckDB and PostgreSQL."""

import json
from pathlib import Path

import pytest
import yaml

import troth
from tests.support import contract, manifests, write
from troth.dbt.layout import Layout
from troth.dbt.manifest import Manifest
from troth.dbt.profile import read_profile
from troth.dbt.project import DbtProject
from troth.dbt.sync.resolve import Resolver
from troth.dbt.targets.database import TargetDatabase
from troth.dbt.targets.locator import NodeFinder
from troth.engines.protocol import Settings
from troth.gate.changed import with_dbt
from troth.profiling.target import Known, find_target
from troth.project.contracts import prepare
from troth.project.workspace import Workspace

BIGQUERY = {"server": "prod", "type": "bigquery", "project": "p", "dataset": "d"}
TAGS = "{name: tags, physicalType: array<string>, required: true}, {name: id, physicalType: int64, required: true}"


@pytest.fixture(autouse=True)
def _no_dbt(monkeypatch):
    monkeypatch.setenv("PATH", "")


def table(columns, server=BIGQUERY, more=""):
    return contract(f"schema: [{{name: orders, properties: [{columns}]}}]\n{more}", servers=[server])


def profile(**outputs):
    write("dbt_project.yml", "{name: p, profile: p}")
    write("profiles.yml", json.dumps({"p": {"target": next(iter(outputs)), "outputs": outputs}}))


def imported(adapter, target, *tests):
    nodes = {}
    for number, (name, arguments) in enumerate(tests):
        namespace, _, name = name.rpartition(".")
        nodes[f"test.p.t{number}"] = manifests.entry(
            "test",
            f"t{number}",
            attached_node="model.p.orders",
            original_file_path="models/orders.yml",
            config={"severity": "error"},
            test_metadata={
                "name": name,
                "namespace": namespace,
                "kwargs": {"column_name": "Name", **arguments},
            },
        )
    manifests.project(sources=(), adapter=adapter, extra=nodes, orders="select 1")
    column = {"name": "Name", "data_tests": [{name: arguments} for name, arguments in tests]}
    write("models/orders.yml", json.dumps({"models": [{"name": "orders", "columns": [column]}]}))
    profile(dev={"type": adapter, **target} if target else {})
    troth.import_dbt(".", "contracts")
    return yaml.safe_load(Path("contracts/orders.odcs.yaml").read_text())


def test_ddl_puts_no_not_null_on_an_array_where_the_engine_refuses_it():
    report = troth.export("sql", table(TAGS))
    assert [line.split()[0] for line in report.text.splitlines() if "NOT NULL" in line] == ["`id`"]
    assert [gap.promise.key for gap in report.gaps] == ["orders__tags__field_required"]


def test_nor_does_a_dbt_constraint():
    write("dbt_project.yml", "name: p")
    write("models/orders.sql", "{{ config(materialized='table') }} select 1")
    assert troth.dbt_sync(table(TAGS), enforce=True)
    columns = yaml.safe_load(Path("models/orders.yml").read_text())["models"][0]["columns"]
    assert [column["name"] for column in columns if "constraints" in column] == ["id"]


def test_dbt_reports_the_end_of_life_of_a_contract_with_no_table():
    write("dbt_project.yml", "name: p")
    report = troth.dbt_sync(contract("slaProperties: [{property: endOfLife, value: 2001-01-01}]"))
    assert [(gap.promise.type, gap.kind) for gap in report.gaps] == [
        ("servicelevel_end_of_life", "unchecked")
    ]


def test_dlt_reads_a_type_as_its_engine_does_and_claims_no_more_than_it_knows():
    columns = "{name: ts, logicalType: timestamp, physicalType: timestamp}, {name: id, physicalType: int}"
    report = troth.dlt_sync(table(columns, more="customProperties: [{property: dltSource, value: shop}]"))
    assert yaml.safe_load(Path("schemas/import/shop.schema.yaml").read_text())["tables"]["orders"][
        "columns"
    ] == {
        "ts": {"data_type": "timestamp", "timezone": True, "nullable": True},
        "id": {"data_type": "bigint", "nullable": True},
    }
    assert [gap.promise.type for gap in report.gaps] == ["field_physical_type"] * 2


def test_dlt_keeps_an_integer_whole_where_it_is_stored_as_a_decimal():
    server = {"server": "prod", "type": "snowflake", "account": "a", "database": "d", "schema": "s"}
    troth.dlt_sync(table("{name: id, physicalType: integer}", server), source="shop")
    written = yaml.safe_load(Path("schemas/import/shop.schema.yaml").read_text())
    assert written["tables"]["orders"]["columns"]["id"]["data_type"] == "bigint"


@pytest.mark.parametrize("type", ["local", "s3", "gcs"])
def test_a_rule_on_files_is_read_as_duckdb_s_sql(type):
    rule = "{name: id, quality: [{type: sql, query: 'select top 1 id from {object}', mustBe: 0}]}"
    findings = troth.lint(table(rule, {"server": "prod", "type": type})).findings
    assert "invalid-sql" in [finding.rule for finding in findings]


def test_dbt_s_mariadb_builds_on_a_mysql_server():
    profile(dev={"type": "mariadb", "schema": "d"})
    write("models/orders.sql", "select 1")
    write("troth.toml", "")
    table("{name: id}", {"server": "prod", "type": "mysql", "host": "h", "port": 1, "database": "d"})
    assert [finding.rule for finding in troth.lint().findings] == ["no-owner"]


def test_beside_dbt_changed_sees_the_files_of_a_server_in_troth_toml():
    write("dbt/dbt_project.yml", "name: p")
    write("troth.toml", '[servers.dev]\ntype = "local"\npath = "orders.csv"\n')
    workspace = Workspace.here()
    jobs = [prepare(Path(contract("schema: [{name: orders}]", servers=())), workspace)]
    placement = NodeFinder(
        Manifest({"nodes": {}}), Resolver(Layout(DbtProject(Path("dbt"))), False), frozenset()
    )
    for file, chosen in (("orders.csv", jobs), ("other.odcs.yaml", [])):
        assert with_dbt(jobs, {Path(file).resolve()}, placement, workspace.project.servers).jobs == chosen


def test_the_gate_knows_the_datasets_of_a_profile():
    profile(
        ci={"type": "bigquery", "project": "p", "dataset": "ci"}, prod={"type": "bigquery", "dataset": "Shop"}
    )
    assert read_profile(DbtProject(Path()), None, {}).schemas == {"ci", "shop"}


@pytest.mark.parametrize(
    ("stated", "server"),
    [
        ({"type": "bigquery", "database": "d"}, {"project": "d"}),
        ({"type": "redshift", "host": "h", "dbname": "d", "user": "u"}, {"host": "h", "database": "d", "username": "u"}),
        ({"type": "snowflake", "account": "a", "database": "d"}, {"account": "a", "database": "d"}),
        ({"type": "databricks", "host": "h", "http_path": "/p", "catalog": "d"}, {"host": "h", "httpPath": "/p", "catalog": "d"}),
        ({"type": "trino", "host": "h", "port": "1", "database": "d"}, {"host": "h", "port": "1", "catalog": "d"}),
    ],
)  # fmt: skip
def test_the_gate_makes_a_server_of_a_target(stated, server):
    database = TargetDatabase("ci", stated, Path(), Settings({}, 1))
    own = database.server()
    assert {key: own.get(key) for key in own.node.entries} == {"type": stated["type"], **server}
    assert database.name == "d"


@pytest.mark.parametrize(
    ("adapter", "target", "server"),
    [
        ("bigquery", {"project": "db"}, {"project": "db", "dataset": "main"}),
        ("mysql", {"host": "h"}, {"host": "h", "port": 3306, "database": "main"}),
        ("snowflake", {"account": "a"}, {"account": "a", "database": "db", "schema": "main"}),
        ("trino", {"host": "h", "port": 443}, {"host": "h", "port": 443, "catalog": "db", "schema": "main"}),
    ],
)
def test_an_import_from_dbt_writes_a_valid_server(adapter, target, server):
    assert imported(adapter, target)["servers"] == [{"server": "dev", "type": adapter, **server}]
    assert troth.lint("contracts")


@pytest.mark.parametrize(
    ("adapter", "target", "says"),
    [
        ("postgres", {"host": "h"}, {"query": """SELECT count(*) FROM {object} WHERE trim("Name") = ''"""}),
        ("bigquery", {"project": "db"}, {"query": "SELECT count(*) FROM {object} WHERE trim(`Name`) = ''"}),
        ("bigquery", None, {"engine": "dbt"}),
    ],
)
def test_an_imported_rule_quotes_a_column_as_its_engine_does(adapter, target, says):
    """In BigQuery "Name" is a text, so the rule would never fail."""
    written = imported(adapter, target, ("dbt_utils.not_empty_string", {}))
    (rule,) = written["schema"][0]["properties"][0]["quality"]
    assert rule.items() >= says.items()


@pytest.mark.parametrize("location", ["s3://lake/people/*.csv", "s3://lake/people"])
def test_a_profile_of_an_object_finds_the_contract_that_classifies_it(location):
    table("{name: ssn, classification: secret}", {"server": "prod", "type": "s3", "location": location})
    around = Known(workspace := Workspace.here()), workspace
    assert find_target("s3://lake/people/part-1.csv", None, None, None, *around).declared
    assert not find_target("s3://lake/places/part-1.csv", None, None, None, *around).declared
