"""The shop on PostgreSQL, with a webhook: a row that never passed through code is caught."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from tests.support import ROOT
from tests.support.dbt import postgres_target, use_dbt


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


@pytest.fixture
def by_hand(postgres, monkeypatch):
    """Loads the example, and gives a way to run SQL there."""
    shutil.copytree(
        ROOT / "examples/shop", "shop", ignore=shutil.ignore_patterns("*.duckdb", "target", "logs", ".troth")
    )
    monkeypatch.chdir("shop")
    postgres_target(postgres, "shop")
    place = {"HOST": postgres.host, "PORT": str(postgres.port), "USERNAME": "postgres"}
    use_dbt()
    for key, value in place.items():
        monkeypatch.setenv(f"DATACONTRACT_POSTGRES_{key}", value)
    address = f"postgresql://postgres@{postgres.host}:{postgres.port}/shop"
    subprocess.run([sys.executable, "load.py", "--postgres", address], check=True)
    with pytest.importorskip("psycopg").connect(address, autocommit=True) as connection:
        yield connection.execute


@pytest.mark.slow
def test_a_negative_order_is_caught_by_the_monitor_and_the_gate_and_stays_in_the_history(
    by_hand, cli, monkeypatch
):
    def gate():
        done = cli("ci", "--target", "postgres", "--server", "postgres", "--json")
        report = json.loads(done.out)
        failed = [c["key"] for run in report["runs"] for c in run["checks"] if c["result"] == "failed"]
        return done.code, [stage["result"] for stage in report["stages"]], failed

    def monitor():
        return cli("monitor", "--once", "--server", "postgres").code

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
