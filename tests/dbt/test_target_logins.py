"""A target's database and credentials on each warehouse. Nothing connects, and dbt is not started."""

from pathlib import Path

import pytest

from tests.support import contract
from tests.support.dbt import project
from tests.support.drivers import require_driver
from tests.support.manifests import entry
from troth.dbt.build import Build
from troth.dbt.layout import Layout
from troth.dbt.manifest import Manifest
from troth.dbt.project import DbtProject
from troth.dbt.targets.external import external_sql
from troth.dbt.targets.target import DbtTarget
from troth.engines.protocol import Settings, Source
from troth.project.servers import pinned_server
from troth.project.workspace import Workspace

POSTGRES = {"type": "postgres", "host": "db.test", "dbname": "db", "user": "dbt", "pass": "hunter2"}
SNOWFLAKE = {"type": "snowflake", "account": "a", "database": "db", "user": "dbt", "password": "hunter2"}
NODES = {
    "nodes": {"model.shop.m": entry("model", "m")},
    "sources": {"source.shop.raw.t": entry("source", "t", database="landing", source_name="raw")},
}


def target(output, **environment):
    require_driver(output["type"])
    project({"models/s.yml": "sources: [{name: raw, tables: [{name: t}]}]"}, output)
    return DbtTarget(Layout(DbtProject(Path())), None, None, Settings(environment, 1), Build(Manifest(NODES)))


@pytest.mark.parametrize(
    ("output", "variable"),
    [
        (POSTGRES, "POSTGRES_PASSWORD"),
        (POSTGRES | {"type": "redshift"}, "REDSHIFT_PASSWORD"),
        (SNOWFLAKE, "SNOWFLAKE_PASSWORD"),
        ({"type": "databricks", "host": "h", "http_path": "/p", "token": "hunter2"}, "DATABRICKS_TOKEN"),
        ({"type": "trino", "host": "h", "database": "db", "jwt_token": "hunter2"}, "TRINO_JWT_TOKEN"),
    ],
)
def test_the_profile_lends_its_secret(output, variable):
    dev = target(output)
    assert dev.route(dev.database.server())[1].environment[f"DATACONTRACT_{variable}"] == "hunter2"


@pytest.mark.parametrize(
    ("own", "is_lent"),
    [({"USERNAME": "dbt"}, True), ({"USERNAME": "reader"}, False), ({"PASSWORD": "mine"}, False)],
)
def test_troth_s_own_login_comes_first(own, is_lent):
    dev = target(POSTGRES, **{f"DATACONTRACT_POSTGRES_{name}": value for name, value in own.items()})
    server, settings = dev.route(dev.database.server())
    assert ("hunter2" in settings.environment.values()) == is_lent
    assert server.get("username") == (None if "USERNAME" in own else "dbt")


def test_neither_a_contract_nor_a_variable_takes_the_secret_to_another_host():
    dev = target(SNOWFLAKE, DATACONTRACT_SNOWFLAKE_HOST="other.test")
    place = {"type": "snowflake", "account": "a", "database": "db", "host": "other.test"}
    server, settings = dev.route(pinned_server(place))
    assert server.get("host") is None and "other.test" not in settings.environment.values()
    assert "hunter2" not in dev.route(pinned_server(place | {"account": "b"}))[1].environment.values()


@pytest.mark.parametrize(
    ("output", "name"),
    [
        (SNOWFLAKE, "landing.main.t"),
        ({"type": "bigquery", "dataset": "main"}, "landing.main.t"),
        ({"type": "databricks", "host": "h", "http_path": "/p"}, "landing.main.t"),
        (POSTGRES, None),
    ],
)
def test_a_source_in_another_database_and_a_database_that_is_left_to_the_adapter(output, name):
    dev, read = target(output), Workspace.here().library.load(Path(contract("schema: [{name: t}]")))
    found = dev.locator.locate(Source(read.tables[0], dev.database.server()), read)
    assert dev.database.name == "db"
    assert found.table.physical_name == name if name else "in the database landing" in found.message
    beside = dict.fromkeys(("database", "project", "catalog"), "landing") | {"httpPath": "/p"}
    assert dev.database.is_beside(pinned_server(output | beside)) == bool(name)


@pytest.mark.parametrize(
    ("fields", "location"),
    [
        ({"source_meta": {"external_location": "{schema}/{name}.csv"}}, "'main/t.csv'"),
        ({"source_meta": {"external_location": "a"}, "meta": {"external_location": "it's"}}, "'it''s'"),
        ({"config": {"external_location": "read_csv('{day}.csv')", "day": 7}}, "read_csv('7.csv')"),
        ({"meta": {"external_location": "%(name)s.csv", "formatter": "oldstyle"}}, "'t.csv'"),
        ({"meta": {"external_location": "'$name.csv'", "formatter": "template"}}, "'t.csv'"),
    ],
)
def test_an_external_location_is_filled_in_as_dbt_duckdb_does(fields, location):
    (source,) = Manifest({"nodes": {"s": entry("source", "t", **fields)}}).nodes.values()
    assert external_sql(source) == f"(SELECT * FROM {location})"
