"""The shop, from real dbt on PostgreSQL to the makers' own test runner."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from urllib.parse import urlsplit

import pytest

from tests.support import ROOT
from tests.support.dbt import dbt, postgres_target
from tests.support.openmetadata import CASES, VERSIONS, Catalog, stand_in


def copy_shop(monkeypatch):
    shutil.copytree(
        ROOT / "examples/shop", "shop", ignore=shutil.ignore_patterns("*.duckdb", "target", "logs", ".troth")
    )
    monkeypatch.chdir("shop")


def load(url, *flags):
    subprocess.run([sys.executable, "load.py", "--postgres", url, *flags], check=True)


def build(url, monkeypatch):
    parts = urlsplit(url)
    for key, value in {
        "HOST": parts.hostname,
        "PORT": parts.port or 5432,
        "USERNAME": parts.username,
        "PASSWORD": parts.password or "",
    }.items():
        monkeypatch.setenv(f"DATACONTRACT_POSTGRES_{key}", str(value))
    load(url)
    for command in (("build",), ("docs", "generate", "--no-compile")):
        done = dbt(*command, "--target", "postgres")
        assert done.returncode == 0, done.stdout


def tell(catalog, service, url, cli):
    """It uses only what a real server has too."""

    def om(*arguments, code):
        done = cli("openmetadata", *arguments, "--service", service, "--output-format", "json")
        assert done.code == code, done.out + done.err
        return json.loads(done.out)

    load(url)
    assert cli("test", "--server", "postgres", "--record").code == 0
    pushed = om("push", "--schedule", "0 6 * * *", "--run", code=0)
    assert {check["result"] for check in pushed["checks"]} == {"passed"} and not pushed["findings"]
    audited = om("audit", code=0)
    assert {(each["state"], each["schedule"], each["lastResult"]) for each in audited["promises"]} == {
        ("enforced", "0 6 * * *", "Success")
    }
    assert {gap["type"] for gap in audited["gaps"]} == {
        "field_type",
        "field_physical_type",
        "model_physical_type",
        "undeclared_columns",
        "support",
    }
    assert not audited["findings"]
    assert om("push", "--schedule", "0 6 * * *", code=0)["requests"] == []

    mart, orders = f"{service}.shop.analytics.daily_revenue", f"{service}.shop.raw.orders"
    table = catalog.named("tables", mart, fields="columns,dataModel,testSuite")
    assert table["columns"][2]["description"] == "In euros, tax included."
    assert 'from "shop"."analytics"."stg_orders"' in table["dataModel"]["sql"]
    (edge,) = catalog.named("lineage/table", mart, upstreamDepth=1, downstreamDepth=0)["upstreamEdges"]
    revenue = {
        "fromColumns": [f"{service}.shop.analytics.stg_orders.total_amount"],
        "toColumn": f"{mart}.revenue",
    }
    assert revenue in edge["lineageDetails"]["columnsLineage"]
    cases = catalog.call(
        "GET", CASES, testSuiteId=table["testSuite"]["id"], fields="testDefinition,testCaseResult", limit=100
    )["data"]
    of_dbt = [each for each in cases if each["testDefinition"]["name"].startswith("dbt_")]
    assert of_dbt and {each["testCaseResult"]["testCaseStatus"] for each in cases} == {"Success"}
    assert {each["id"] for each in catalog.contract(mart)["qualityExpectations"]} == {
        each["id"] for each in cases if each not in of_dbt
    }
    assert catalog.contract(orders)["latestResult"]["status"] == "Success"

    load(url, "--negative-order")
    assert cli("test", "contracts/orders.odcs.yaml", "--server", "postgres", "--record").code == 1
    checks = om("push", "contracts/orders.odcs.yaml", "--run", code=1)["checks"]
    assert [(each["key"], each["reason"]) for each in checks if each["result"] != "passed"] == [
        (
            "orders__total_amount__field_minimum",
            "Expected values of at least 0, found 1 bad row in OpenMetadata's run.",
        )
    ]
    failing = [each["key"] for each in om("audit", code=0)["promises"] if each["lastResult"] == "Failed"]
    assert failing == ["orders__total_amount__field_minimum"]
    assert catalog.contract(orders)["latestResult"]["status"] == "Failed"


@pytest.mark.slow
def test_the_shop_on_each_version(postgres, monkeypatch, cli):
    catalogs = [stand_in(version, monkeypatch) for version in VERSIONS]
    postgres_target(postgres, "shop")
    url = f"postgresql://postgres@{postgres.host}:{postgres.port}/shop"
    copy_shop(monkeypatch)
    build(url, monkeypatch)
    for catalog in catalogs:
        monkeypatch.setenv("OPENMETADATA_HOST_PORT", catalog.url)
        catalog.add_postgres("online_shop", f"{postgres.host}:{postgres.port}", "shop")
        shutil.rmtree(".troth", ignore_errors=True)
        tell(catalog, "online_shop", url, cli)


@pytest.mark.real_server
def test_the_shop_on_a_real_server(monkeypatch, cli):
    """It adds a service of its own, and deletes that afterwards. tests/README.md says how to run it."""
    names = ("OPENMETADATA_HOST_PORT", "OPENMETADATA_JWT_TOKEN", "OPENMETADATA_TEST_POSTGRES")
    assert all(map(os.environ.get, names)), f"Set {', '.join(names)}."
    address, token, url = map(os.environ.get, names)
    catalog, service, parts = (
        Catalog(address.rstrip("/"), token),
        f"troth_test_{uuid.uuid4().hex[:8]}",
        urlsplit(url),
    )
    seen_as = (
        os.environ.get("OPENMETADATA_TEST_POSTGRES_FROM_SERVER") or f"{parts.hostname}:{parts.port or 5432}"
    )
    copy_shop(monkeypatch)
    build(url, monkeypatch)
    created = catalog.add_postgres(service, seen_as, "shop", parts.username, parts.password or "unused")
    try:
        tell(catalog, service, url, cli)
    finally:
        catalog.call(
            "DELETE", f"services/databaseServices/{created['id']}", hardDelete="true", recursive="true"
        )
