"""The whole story on the example: a row that never passed through code is caught, and remembered."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import duckdb
import pytest
from dbt_support import PROGRAMS, QUIET, postgres_target
from support import ROOT
from test_gate import _no_host  # noqa: F401


@contextmanager
def webhook():
    """Its address, and the texts that were posted to it."""
    texts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            texts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"])
            self.send_response(200)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", texts
        server.shutdown()


@pytest.fixture(params=["duckdb", "postgres"])
def shop(request, monkeypatch):
    """The loaded example: its server's name, and a way to run SQL there by hand."""
    shutil.copytree(
        ROOT / "examples/shop", "shop", ignore=shutil.ignore_patterns("*.duckdb", "target", "logs", ".troth")
    )
    monkeypatch.chdir("shop")
    environment = QUIET | {"PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"}
    driver, address, where = duckdb, "shop.duckdb", []
    if request.param == "postgres":
        cluster = request.getfixturevalue("postgres")
        postgres_target(cluster, "shop")
        place = {"HOST": cluster.host, "PORT": str(cluster.port), "USERNAME": "postgres"}
        environment |= {f"DATACONTRACT_POSTGRES_{key}": value for key, value in place.items()}
        driver, address = (
            pytest.importorskip("psycopg"),
            f"postgresql://postgres@{cluster.host}:{cluster.port}/shop",
        )
        where = ["--postgres", address]
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    subprocess.run([sys.executable, "load.py", *where], check=True)

    def by_hand(sql):
        with driver.connect(address) as connection:
            connection.execute(sql)

    return request.param, by_hand


@pytest.mark.slow
def test_a_negative_order_is_caught_by_the_monitor_and_the_gate_and_stays_in_the_history(
    shop, cli, monkeypatch
):
    server, by_hand = shop

    def gate():
        done = cli("ci", "--target", server, "--server", server, "--json")
        report = json.loads(done.out)
        failed = [c["key"] for run in report["runs"] for c in run["checks"] if c["result"] == "failed"]
        return done.code, [stage["result"] for stage in report["stages"]], failed

    def monitor():
        return cli("monitor", "--once", "--server", server).code

    green = (0, ["passed", "passed", "skipped", "passed", "passed"], [])
    broken = "orders__total_amount__field_minimum"
    with webhook() as (address, alerts):
        monkeypatch.setenv("TROTH_WEBHOOK_URL", address)
        assert (gate(), monitor(), alerts) == (green, 0, [])

        by_hand("insert into raw.orders values (8, 1, current_date - 9, 'completed', -50.00)")
        assert monitor() == 1
        (alert,) = alerts
        assert "Broken" in alert and "total_amount" in alert
        assert gate() == (1, ["passed", "passed", "skipped", "failed", "failed"], [broken])

        by_hand("delete from raw.orders where total_amount < 0")
        assert (gate(), monitor()) == (green, 0)
        assert len(alerts) == 2 and "Recovered" in alerts[1]

    (orders,) = json.loads(cli("history", "shop-orders", "--output-format", "json").out)["contracts"]
    (incident,) = orders["incidents"]
    assert (orders["result"], incident["key"]) == ("passed", broken) and incident["began"] < incident["ended"]
