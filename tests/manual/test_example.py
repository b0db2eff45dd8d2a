"""The examples, with real dbt and dlt."""

import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import troth
from tests.support import ROOT
from tests.support.dbt import artifact, dbt, postgres_target


@pytest.fixture
def shop(monkeypatch):
    shutil.copytree(
        ROOT / "examples/shop", "shop", ignore=shutil.ignore_patterns("*.duckdb", "target", "logs")
    )
    monkeypatch.chdir("shop")


def test_the_example_is_valid_and_synced(shop):
    assert troth.lint().result == "passed"
    assert troth.dbt_sync(check=True).changes == ()


@pytest.mark.slow
@pytest.mark.parametrize("server", ["duckdb", "postgres"])
def test_a_model_of_another_shape_does_not_build(shop, server, request, monkeypatch):
    where = []
    if server == "postgres":
        cluster = request.getfixturevalue("postgres")
        postgres_target(cluster, "shop")
        for key, value in {"HOST": cluster.host, "PORT": cluster.port, "USERNAME": "postgres"}.items():
            monkeypatch.setenv(f"DATACONTRACT_POSTGRES_{key}", str(value))
        where = ["--postgres", f"postgresql://postgres@{cluster.host}:{cluster.port}/shop"]

    def failures(*arguments):
        dbt("build", "--target", server, *arguments)
        return [
            (r["unique_id"], r["message"])
            for r in artifact("run_results.json")["results"]
            if r["status"] in ("fail", "error")
        ]

    subprocess.run([sys.executable, "load.py", *where], check=True)
    model = Path("models/marts/daily_revenue.sql")
    sql = model.read_text()
    for old, new, reason in (
        ("numeric(12, 2)", "text", "data type mismatch"),
        ("order_date,", "order_date, 1 as extra,", "missing in contract"),
    ):
        model.write_text(sql.replace(old, new))
        ((name, message),) = failures("--select", "+daily_revenue")
        assert name == "model.shop.daily_revenue" and reason in message


@pytest.fixture
def feed(monkeypatch):
    shutil.copytree(ROOT / "examples/feed", "feed", ignore=shutil.ignore_patterns("*.duckdb", ".dlt"))
    monkeypatch.chdir("feed")


def test_the_feed_is_valid_and_synced(feed):
    assert troth.lint().result == "passed" and troth.dlt_sync(check=True)


@pytest.mark.slow
def test_dlt_loads_the_good_rows_of_the_feed(feed, monkeypatch, tmp_path):
    monkeypatch.setenv("RUNTIME__DLTHUB_TELEMETRY", "false")
    monkeypatch.setenv("DLT_DATA_DIR", str(tmp_path / "dlt"))
    subprocess.run([sys.executable, "load.py"], check=True)
    (run,) = troth.test().runs
    assert (run.result, run.rows_read) == ("passed", 5)
    with duckdb.connect("warehouse.duckdb") as connection:
        rejected = connection.execute("select _troth_row from raw.deliveries__rejected order by 1").fetchall()
    assert rejected == [(2,), (4,), (6,), (7,), (8,)]
