"""In a dbt project, the commands that connect to nothing take a contract with no server to be dbt's."""

from pathlib import Path

import pytest

import troth
from tests.support import manifests, write

CONTRACT = """\
apiVersion: v3.2.0
kind: DataContract
id: model.p.orders
version: 1.0.0
status: active
schema:
  - name: orders
    properties: [{name: amount, physicalType: FLOAT, required: true}]
"""
ORDERS = "orders.odcs.yaml"


@pytest.fixture(autouse=True, params=["troth.toml", "profiles.yml"])
def _project(_isolated, request):
    manifests.project(
        orders={"sql": "select 1 as amount", "alias": "sales"},
        returns={"sql": "select 1 as amount", "alias": "sales", "schema": "other"},
    )
    write("dbt_project.yml", "name: p\nprofile: p")
    write(ORDERS, CONTRACT)
    texts = {
        "troth.toml": '[dbt]\nadapters = ["duckdb"]',
        "profiles.yml": "p: {outputs: {dev: {type: duckdb}}}",
    }
    write(request.param, texts[request.param])


def test_the_catalog_credits_the_runner(cli):
    assert "5 of 5 promises enforced" in cli("catalog").out


def test_an_export_is_for_dbt_s_engine(cli):
    assert cli("export", "sql", ORDERS).out == cli("export", "sql", ORDERS, "--dialect", "duckdb").out != ""
    write(ORDERS, CONTRACT + "    customProperties: [{property: dbtSource, value: raw}]")
    assert "sources:\n  - name: raw\n" in cli("export", "dbt-sources", ORDERS).out


def test_types_are_compared_as_dbt_s_engine_has_them():
    write("new.yaml", CONTRACT.replace("FLOAT", "DOUBLE PRECISION"))
    assert troth.breaking(ORDERS, "new.yaml").result == "failed"  # to PostgreSQL they are one type
    Path("new.yaml").write_text(CONTRACT.replace("FLOAT", "REAL"))
    assert troth.breaking(ORDERS, "new.yaml").ok


def test_lineage_tells_apart_two_models_with_one_alias(cli):
    write(ORDERS, CONTRACT + "    physicalName: sales")
    assert ORDERS in cli("impact", "orders").out
    assert ORDERS not in cli("impact", "returns").out
