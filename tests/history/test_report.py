"""What `troth history` draws, and which series speak for a contract."""

from pathlib import Path

import pytest

from tests.support import DUCKDB_SERVER, contract, database
from tests.support.history import mend, orders, recorded, shop, spoil

OTHER = {"server": "old", "type": "duckdb", "database": "other.duckdb"}
BAD = 'CREATE TABLE orders AS SELECT 1 AS id, -1 AS amount, now() AS "at"'


def is_broken(cli):
    """In the terminal and on the site alike."""
    assert cli("catalog", "--output", "site").code == 0
    on_site = 'data-result="failed"' in Path("site/index.html").read_text(encoding="utf-8")
    assert on_site == ("Broken" in cli("history").out) == any(e["result"] == "failed" for e in recorded(cli))
    return on_site


def test_counts_and_freshness_are_drawn(cli):
    shop()
    for step in (spoil, spoil, mend):
        step()
        cli("test", "--record")
    out = cli("history").out
    assert "Between 1 row and 3 rows, and 1 row at the last run." in out and " ▆█▃ " in out
    assert "orders (positive): No refunds." in out and "Age of the newest data in orders.at" in out
    curves = {each["kind"]: [value for _, value in each["points"]] for each in recorded(cli)[0]["overTime"]}
    assert curves["rows"] == [2, 3, 1] and all(0 <= age < 60 for age in curves["age"])


def test_a_server_counts_for_as_long_as_the_contract_names_it(cli):
    shop(servers=[DUCKDB_SERVER, OTHER])
    database(BAD, "other.duckdb")
    for server in ("all", "dev"):
        cli("test", "--record", "--server", server)
    assert is_broken(cli)
    orders()
    assert not is_broken(cli) and "no longer names this server" in cli("history").out
    assert "Broken" in cli("history", "--server", "old").out


@pytest.mark.parametrize(
    ("runs", "counts"),
    [("D", True), ("sD", False), ("Ds", False), ("sDD", True), ("DDs", False)],
)
def test_runs_with_data_count_only_while_they_are_how_it_is_tested(cli, runs, counts):
    shop()
    database(BAD, "other.duckdb")
    for run in runs:
        cli("test", "--record", *(["--data", "other.duckdb"] if run == "D" else []))
    assert is_broken(cli) == counts


def test_a_result_by_a_time_column_that_the_run_found_is_current(cli):
    database("CREATE TABLE t AS SELECT epoch(now())::text AS _dlt_load_id")
    contract("schema: [{name: t}]\nslaProperties: [{property: latency, value: 1, unit: d}]")
    cli("test", "--record")
    cli("catalog", "--output", "site")
    assert 'data-result="passed"' in Path("site/index.html").read_text(encoding="utf-8")


def test_a_server_of_troth_toml_counts_wherever_the_history_is_read(cli, monkeypatch):
    Path("project").mkdir()
    monkeypatch.chdir("project")
    database(BAD)
    Path("troth.toml").write_text("[servers.prod]\ntype = 'duckdb'\ndatabase = 'data.duckdb'\n")
    cli("test", orders(servers=()), "--record")
    assert "Broken" in cli("history").out
    monkeypatch.chdir("..")
    assert "Broken" in cli("history", "--history", "project/.troth/history.sqlite").out
