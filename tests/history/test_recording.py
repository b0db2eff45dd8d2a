"""Recording runs, and what the history says about them."""

import os
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import troth
from tests.support import DUCKDB_SERVER, contract, database, write
from tests.support.history import HISTORY, mend, orders, recorded, shop, spoil
from troth.history.file import HistoryFile
from troth.history.reader import PastOutcome, attainment
from troth.history.writer import Entry, append

RULE = "orders__positive"


def check(account, key=RULE):
    return next(each for each in account["checks"] if each["key"] == key)


def record_at(*moments):
    run, file = troth.test().runs[0], HistoryFile(HISTORY)
    with file.writing() as connection:
        for moment in moments:
            append(connection, file, Entry(replace(run, started=moment, finished=moment)))


def ago(**age):
    return datetime.now(UTC) - timedelta(**age)


def test_nothing_is_recorded_unasked_or_in_a_dry_run(cli):
    shop()
    cli("test")
    assert "not recorded" in cli("test", "--record", "--dry-run").err
    for args in ((), ("--prune", "1d")):
        done = cli("history", *args)
        assert (done.code, HISTORY.parent.exists()) == (2, False)
        assert "troth test --record" in done.err


def test_a_failure_dates_from_its_first_run_and_lasts_through_an_outage(cli):
    shop()
    cli("test", "--record")
    spoil()
    assert cli("test", "--record").code == 1
    Path("data.duckdb").rename("away")
    assert cli("test", "--record").code == 2
    assert "could not tell at the last run" in cli("history").out
    Path("away").rename("data.duckdb")
    cli("test", "--record")
    (account,) = recorded(cli)
    assert [run["result"] for run in account["runs"]] == ["passed", "failed", "error", "failed"]
    assert check(account)["failingSince"] == account["runs"][1]["timestampStart"]
    assert "orders (positive) has failed since" in cli("history", "c").out
    mend()
    cli("test", "--record")
    (account,) = recorded(cli, "c.odcs.yaml")
    assert (account["result"], check(account)["failingSince"]) == ("passed", None)
    assert [each["ended"] for each in account["incidents"]] == [account["runs"][-1]["timestampStart"]]


@pytest.mark.parametrize(
    ("args", "scope"),
    [
        (("--filter", "amount > 0"), "filtered"),
        (("--filters", '{"orders": "amount > 0"}'), "filtered"),
        (("--checks", "quality"), "partial"),
        (("--dimension", "timeliness"), "partial"),
        (("--metadata-only",), "partial"),
    ],
)
@pytest.mark.slow
def test_a_run_of_a_part_is_no_verdict(cli, args, scope):
    shop()
    database("INSERT INTO orders VALUES (NULL, 0, now())")
    assert cli("test", "--record", *args).code == 0
    assert recorded(cli)[0]["result"] is None
    cli("test", "--record")
    cli("test", "--record", *args)
    (account,) = recorded(cli)
    assert (account["result"], check(account, "orders__id__field_required")["result"]) == ("failed", "failed")
    assert (account["runs"][-1]["scope"], account["runs"][-1]["result"]) == (scope, None)
    assert "Kept" not in cli("history").out


def test_a_warning_about_the_whole_run_is_an_incident_until_it_stops(cli):
    shop(tail="colour: red")
    cli("test", "--record")
    cli("test", "--record")
    orders()
    cli("test", "--record")
    (account,) = recorded(cli)
    (incident,), runs = account["incidents"], account["runs"]
    assert (incident["result"], "colour" in incident["reason"]) == ("warning", True)
    assert (incident["began"], incident["ended"]) == (runs[0]["timestampStart"], runs[2]["timestampStart"])
    assert {each["result"] for each in account["checks"]} == {"passed"}


def test_a_part_can_break_the_whole(cli):
    shop()
    cli("test", "--record")
    spoil()
    cli("test", "--record", "--quality-id", "positive")
    assert recorded(cli)[0]["result"] == "failed"


def test_an_earlier_clock_does_not_freshen_stale_data(cli):
    shop()
    database("""UPDATE orders SET "at" = '2020-01-01'""")
    cli("test", "--record")
    assert cli("test", "--record", "--as-of", "2020-01-01T12:00").code == 0
    (account,) = recorded(cli)
    assert (account["result"], account["serviceLevels"][0]["share"]) == ("failed", 0)


def test_a_slow_writer_does_not_undo_a_newer_result(cli):
    shop()
    spoil()
    record_at(ago(minutes=1))
    mend()
    record_at(ago(minutes=2))
    (account,) = recorded(cli)
    assert (account["result"], account["incidents"][0]["ended"]) == ("failed", None)


def test_a_pass_from_a_clock_that_ran_ahead_hides_no_failure(cli):
    shop()
    record_at(ago(days=-1))
    spoil()
    assert cli("monitor", "--once").code == 1
    (account,) = recorded(cli)
    assert (account["result"], check(account)["result"]) == ("failed", "failed")


def test_pruning_forgets_a_deleted_contract_and_a_misspelt_server(cli):
    shop()
    orders(name="d.odcs.yaml", id="d")
    cli("test", "--record")
    cli("test", "--record", "--server", "dve")
    Path("d.odcs.yaml").unlink()
    assert "Deleted 0 runs" in cli("history", "--prune", "1d").out
    assert "Deleted 3 runs" in cli("history", "--prune", "0s").out
    assert [(each["dataContractId"], each["server"]) for each in recorded(cli)] == [("c", "dev")]


def test_a_removed_check_stops_failing_and_an_unreadable_contract_does_not(cli):
    shop()
    spoil()
    cli("test", "--record")
    write("c.odcs.yaml", "schema: [")
    cli("test", "--record")
    (account,) = recorded(cli)
    assert account["result"] == "error"
    assert check(account)["failingSince"]
    contract("schema: [{name: orders, properties: [{name: id}, {name: amount}, {name: at}]}]")
    cli("test", "--record")
    (account,) = recorded(cli)
    assert [each["key"] for each in account["checks"] if each["failingSince"]] == []


def test_a_series_follows_a_moved_file_and_keeps_servers_and_versions_apart(cli):
    servers = [DUCKDB_SERVER, {**DUCKDB_SERVER, "server": "prod", "database": "none.duckdb"}]
    shop(servers=servers)
    cli("test", "--record", "--server", "all")
    Path("c.odcs.yaml").rename("v1.odcs.yaml")
    orders(name="v2.odcs.yaml", version="2.0.0")
    cli("test", "--record", "--server", "dev")
    found = [(Path(each["location"]).name, each["server"], len(each["runs"])) for each in recorded(cli)]
    assert found == [("c.odcs.yaml", "prod", 1), ("v1.odcs.yaml", "dev", 2), ("v2.odcs.yaml", "dev", 1)]
    assert [each["result"] for each in recorded(cli, "--server", "prod")] == ["error"]


def test_the_history_is_beside_the_project_file_unless_named(cli, monkeypatch, tmp_path):
    shop()
    write("troth.toml", 'contracts = ["c.odcs.yaml"]')
    cli("test", "--record")
    Path("deep").mkdir()
    monkeypatch.chdir("deep")
    cli("test", "--record")
    cli("test", "--history", "own.db")
    assert [len(each["runs"]) for each in recorded(cli) + recorded(cli, "--history", "own.db")] == [2, 1]
    assert (tmp_path / ".troth/.gitignore").exists()


def test_it_stores_no_sample_no_filter_and_no_secret(cli):
    os.environ["HIDDEN"] = "hunter2hunter2"
    body = """
    schema:
      - name: t
        properties: [{name: email, logicalType: string, logicalTypeOptions: {format: email}}]
        quality: [{type: sql, query: 'SELECT ${HIDDEN} FROM t', mustBe: 0}]
    """
    contract(body)
    database("CREATE TABLE t AS SELECT 'private-value' AS email")
    assert "private-value" in cli("test", "--record", "--include-failed-samples").out
    cli("test", "--record", "--filter", "email = 'private-value'")
    stored = HISTORY.read_bytes()
    assert b"${HIDDEN}" in stored
    assert b"private-value" not in stored
    assert b"hunter2" not in stored


@pytest.mark.parametrize(
    ("statuses", "since", "expected"),
    [
        ({0: "passed", 1: "failed", 2: "passed", 3: "passed"}, None, (3, 1, 0)),
        ({0: "passed", 1: "skipped", 2: "error", 3: "warning"}, None, (1, 1, 2)),
        ({0: "failed", 1: "failed", 2: "passed", 3: "passed"}, 1.5, (2, 0.5, 0)),
        ({0: "passed", 1: "passed", 2: "passed", 99: "failed"}, None, (4, 1, 95)),
        ({0: "unchecked"}, None, (0, 0, 1)),
    ],
    ids=["by time", "outage", "window", "silence", "never measured"],
)
def test_hours_met_missed_and_unknown(statuses, since, expected):
    def at(hour):
        return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(hours=hour)

    readings = [PastOutcome(at(hour), status) for hour, status in statuses.items()]
    found = attainment(None, readings, since and at(since), at(max(statuses) + 1))
    assert tuple(each / timedelta(hours=1) for each in (found.met, found.missed, found.unknown)) == expected
    assert found.share == (expected[0] / sum(expected[:2]) if any(expected[:2]) else None)


def test_the_share_of_a_service_level_leaves_out_an_outage(cli):
    shop()
    record_at(ago(hours=6), ago(hours=5), ago(hours=4))
    database("""UPDATE orders SET "at" = '2020-01-01'""")
    record_at(ago(hours=3))
    Path("data.duckdb").unlink()
    record_at(ago(hours=2), ago(hours=1))
    assert recorded(cli)[0]["serviceLevels"][0]["share"] == pytest.approx(0.75, abs=0.01)
    assert "It was missed for 60 minutes. troth could not tell for 2 hours." in cli("history").out
    assert recorded(cli, "--since", "90min")[0]["serviceLevels"][0]["share"] is None


def test_pruning_keeps_the_last_verdict_and_the_start_of_an_open_failure(cli):
    shop()
    spoil()
    record_at(first := ago(days=50), ago(days=40), ago(days=2), ago(days=1))
    assert "Deleted 2 runs" in cli("history", "--prune", "30d").out
    assert "Deleted 1 run " in cli("history", "--prune", "1h").out
    (account,) = recorded(cli)
    assert (len(account["runs"]), check(account)["failingSince"]) == (1, first.isoformat())


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("--prune", "3m"), "does not understand"),
        (("--prune", "30"), "does not understand"),
        (("--prune", "2999-01-01"), "future"),
        (("--prune", "1d", "c"), "whole file"),
        (("--since", "soon"), "does not understand"),
        (("nope",), "No run of `nope`"),
        (("--server", "prod"), "No run on `prod`"),
        (("--output", HISTORY, "--output-format", "json"), "is an input"),
    ],
)
def test_bad_input(cli, args, said):
    HistoryFile(HISTORY).prepare()
    done = cli("history", *args)
    assert done.code == 2
    assert said in done.err
