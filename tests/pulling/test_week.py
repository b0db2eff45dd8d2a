"""A week on a branch, with enforcement on. Each day is an edit in dbt and a pull, and the build stays green."""

from pathlib import Path

import pytest

import troth
from tests.support import edit, write
from tests.support.dbt import DUCKDB_TARGET, postgres_target, use_dbt
from tests.support.git import commit, git
from tests.support.pulling import breaks, build, columns, files, pull, pulled, shop

STAGING = "models/stg_orders.sql"


@pytest.fixture(params=["dbt 2 on DuckDB", pytest.param("dbt 1 on PostgreSQL", marks=pytest.mark.slow)])
def target(request):
    if request.param == "dbt 2 on DuckDB":
        use_dbt("2")
        return DUCKDB_TARGET
    use_dbt()
    return postgres_target(request.getfixturevalue("postgres"), "week")


def day():
    report = pull()
    build()
    commit()
    return report


def test_a_week_on_a_branch(target):
    shop(target=target)
    pull(owner="analytics")
    edit("troth.toml", "[dbt]\n", "[dbt]\nenforce = true\n")
    edit(
        "contracts/orders.odcs.yaml",
        "      - name: cents\n",
        "      # Never below zero.\n      - name: cents\n",
    )
    edit(
        "contracts/orders.odcs.yaml", "      - name: cents\n", "      - name: cents\n        required: true\n"
    )
    assert not day().differences
    assert Path("models/shop.yml").read_text().count("enforced: true") == 1
    git("checkout", "-b", "week")

    edit(STAGING, "    cents,\n", "    channel,\n    cents,\n")
    report = day()
    assert [(each.rule, each.target) for each in report.differences] == [
        ("column-added", "orders.channel"),
        ("column-added", "stg_orders.channel"),
    ]
    assert list(columns("orders")) == ["order_id", "customer_id", "channel", "cents", "status"]
    assert (pulled("orders")["version"], pulled("customers")["version"]) == ("1.1.0", "1.0.0")

    edit(STAGING, "id as order_id", "id as order_key")
    report = day()
    assert breaks(report) == [
        ("column-renamed", "orders.order_id"),
        ("column-renamed", "stg_orders.order_id"),
    ]
    assert repr(report).startswith("BREAKING  orders.order_id became order_key.")
    key = columns("orders")["order_key"]
    assert (key["description"], key["required"], key["unique"]) == ("Its number.", True, True)
    assert "- name: order_key   # the key" in Path("models/shop.yml").read_text()

    edit(STAGING, "    cents,", "    cast(cents as bigint) as cents,")
    assert breaks(day()) == [("type-changed", "orders.cents"), ("type-changed", "stg_orders.cents")]
    assert columns("orders")["cents"]["physicalType"].lower() == "bigint"

    write("models/channels.sql", "select channel, count(*) as orders from {{ ref('orders') }} group by 1")
    Path("models/customers.sql").unlink()
    edit("models/shop.yml", "          - relationships:\n", "          - not_null\n")
    edit("models/shop.yml", """              arguments: {to: "ref('customers')", field: customer_id}\n""", "")
    report = day()
    assert report.added == ("channels",)
    assert breaks(report) == [
        ("contract-retired", "model.shop.customers"),
        ("promise-removed", "orders.customer_id"),
    ]
    assert (pulled("customers")["status"], pulled("customers")["version"]) == ("retired", "2.0.0")
    assert not Path("models/customers.yml").exists()

    edit("models/shop.yml", "One row for each order.", "One row for each order, paid or not.")
    edit(
        "models/shop.yml",
        "          - accepted_values:",
        "          - not_null\n          - accepted_values:",
    )
    by_hand = Path("models/shop.yml").read_text()
    report = pull()
    assert sorted(each.rule for each in report.differences) == ["promise-added", "table-description-changed"]
    assert not breaks(report)
    assert set(by_hand.splitlines()) <= set(Path("models/shop.yml").read_text().splitlines())
    assert pulled("orders")["schema"][0]["description"] == "One row for each order, paid or not."

    assert columns("orders")["cents"]["required"] and pulled("orders")["team"] == {"name": "analytics"}
    assert "# Never below zero." in Path("contracts/orders.odcs.yaml").read_text()
    assert (gate := troth.ci(base="main")), gate
    before = files()
    assert repr(troth.dbt_pull()) == "Up to date: 0 files changed"
    assert files() == before
