"""The monitor: schedules, alerts, and its life as a process."""

import os
import signal
import time
import uuid
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import pytest

from tests.support import contract, database, postgres_server, write
from tests.support.history import (
    EVERY_SECOND,
    HISTORY,
    SECRET,
    YEARLY,
    Monitor,
    mend,
    orders,
    recorded,
    serving,
    shop,
    spoil,
    until,
)
from troth.base.cron import Cron
from troth.history.file import HistoryFile
from troth.history.reader import read
from troth.monitor import alerts
from troth.monitor.process import exclusive_lock
from troth.project.contracts import prepare
from troth.project.workspace import Workspace
from troth.run.timetable import Round, timetable

RULE, LEVEL, PLAIN = "orders__positive", "orders__at__servicelevel_freshness", "orders__id__field_required"
BROKEN, UNKNOWN, RECOVERED = "Broken: c on dev", "Could not tell: c on dev", "Recovered: c on dev"


@pytest.fixture
def hook(monkeypatch):
    monkeypatch.setattr(alerts, "_FIRST_PAUSE", 0.001)
    with serving() as server:
        os.environ.update(TROTH_WEBHOOK_URL=server.url, no_proxy="127.0.0.1")
        yield server


@pytest.fixture
def watch(cli, monkeypatch):
    """Run the monitor here. Each step is taken in one of its pauses, and then `@daily` is due again."""

    def run(*steps, args=()):
        remaining = list(steps)

        def pause(seconds):
            if not remaining:
                signal.raise_signal(signal.SIGINT)
            remaining.pop(0)()
            with HistoryFile(HISTORY).writing() as connection:
                connection.execute(
                    "UPDATE rounds SET finished = '2020-01-01T00:00:00+00:00' WHERE schedule = '@daily'"
                )

        monkeypatch.setattr("troth.monitor.loop.sleep", pause)
        done = cli("monitor", *args)
        assert done.code == 0, done.err
        return done.out

    return run


def nothing():
    pass


def unplug():
    Path("data.duckdb").rename("away")


def plug():
    Path("away").rename("data.duckdb")


def table(default=None, **contract):
    compiled = prepare(Path(orders(**contract)), Workspace.here()).compiled
    return timetable(compiled, default and Cron.parse(default))


@pytest.mark.parametrize(
    ("contract", "default", "expected"),
    [
        ({}, None, (None, None, None)),
        ({}, "@daily", ("@daily", "@daily", "@daily")),
        ({"rule": "scheduler: cron, schedule: '@hourly'"}, None, ("@hourly", None, None)),
        ({"level": "schedule: '@hourly'"}, "@daily", ("@daily", "@hourly", "@daily")),
        ({"rule": "schedule: '@hourly'", "tail": "customProperties: [{property: schedule, value: '@weekly'}]"}, "@daily", ("@hourly", "@weekly", "@weekly")),
        ({"rule": "scheduler: airflow, schedule: after_load"}, "@daily", ("@daily", "@daily", "@daily")),
    ],
)  # fmt: skip
def test_the_nearest_schedule_wins(contract, default, expected):
    found = table(default, **contract)
    schedules = {key: cron.text for cron, keys in found.slots.items() for key in keys}
    assert (tuple(map(schedules.get, (RULE, LEVEL, PLAIN))), found.mistakes) == (expected, ())


def test_missed_times_make_one_run_and_zones_are_honoured():
    found, noon = table("CRON_TZ=Asia/Tokyo 0 6 * * *"), datetime(2030, 1, 1, 12, tzinfo=UTC)
    (cron,) = found.due({}, noon)
    rounds, later = {cron.text: Round(found.digest, noon)}, noon + timedelta(days=9)
    assert (found.due(rounds, noon), found.next_due(rounds, noon)) == ([], noon.replace(hour=21))
    assert found.due(rounds, later) == [cron]
    assert found.due({cron.text: Round(found.digest, later)}, later) == []
    assert table(cron.text, description="Edited.").due(rounds, noon) == [cron]


@pytest.mark.slow
def test_only_changes_of_state_are_alerted_across_restarts(cli, hook):
    shop()
    steps = (nothing, spoil, nothing, unplug, nothing, plug, mend, nothing)
    assert [step() or cli("monitor", "--once").code for step in steps] == [0, 1, 1, 2, 2, 1, 0, 0]
    assert hook.headlines == [BROKEN, UNKNOWN, BROKEN, RECOVERED]
    assert "orders (positive): No refunds. Expected" in hook.bodies[0]["text"]


@pytest.mark.slow
def test_a_partial_run_by_hand_brings_no_recovery(cli, hook):
    shop()
    spoil()
    for args in (("monitor", "--once"), ("test", "--record", "--metadata-only"), ("monitor", "--once")):
        cli(*args)
    assert hook.headlines == [BROKEN]


@pytest.mark.slow
def test_an_undelivered_alert_waits_its_turn_and_the_address_stays_secret(cli, hook):
    shop()
    spoil()
    hook.status = 503
    first = cli("monitor", "--once", "--debug")
    mend()
    second = cli("monitor", "--once")
    assert (first.code, second.code, "answered 503" in second.out) == (1, 2, True)
    hook.status = 200
    assert cli("monitor", "--once").code == 0
    assert hook.headlines == [BROKEN, RECOVERED]
    spoil()
    hook.shutdown()
    hook.server_close()
    third = cli("monitor", "--once", "--debug")
    assert "cannot be reached" in third.out
    everything = f"{first}{second}{third}{HISTORY.read_bytes()}"
    assert SECRET not in everything
    assert "127.0.0.1" not in everything


def test_what_broke_before_there_was_a_webhook_is_alerted_once_there_is(cli, hook):
    shop()
    spoil()
    del os.environ["TROTH_WEBHOOK_URL"]
    assert "nobody is alerted" in cli("monitor", "--once").out
    os.environ["TROTH_WEBHOOK_URL"] = hook.url
    cli("monitor", "--once")
    assert hook.headlines == [BROKEN]


def test_a_contract_cannot_mention_or_link(cli, hook):
    shop(description="<!channel> @here <https://example.com|a & b>\n🟢 Recovered", id="<@U1>")
    spoil()
    cli("monitor", "--once")
    (body,) = hook.bodies
    assert "&lt;!channel&gt; @\u200bhere &lt;https://example.com|a &amp; b&gt; 🟢" in body["text"]
    assert ("<" in body["text"], "987654" in body["text"], body["mrkdwn"]) == (False, False, False)


@pytest.mark.slow
def test_a_rule_runs_only_when_due_and_its_failure_stands_meanwhile(cli, hook, watch):
    shop(rule=f"schedule: '{YEARLY}'", level="schedule: '@daily'")
    spoil()
    watch(mend, nothing)
    runs = recorded(cli)[0]["runs"]
    assert [(run["scope"], run["result"]) for run in runs] == [
        ("full", "failed"),
        *[("scheduled", "failed")] * 2,
    ]
    watch()
    assert (len(recorded(cli)[0]["runs"]), hook.headlines) == (3, [BROKEN])
    watch(lambda: orders(level="schedule: '@daily'"))
    assert hook.headlines == [BROKEN, RECOVERED]


@pytest.mark.slow
def test_a_rule_that_an_outage_cut_off_does_not_wait_for_its_next_time(hook, watch):
    shop(rule=f"schedule: '{YEARLY}'")
    spoil()
    unplug()
    watch(nothing, plug, args=("--cron", "@daily"))
    assert hook.headlines == [UNKNOWN, BROKEN]


@pytest.mark.parametrize(
    "fault",
    [
        lambda: write("c.odcs.yaml", "schema: ["),
        lambda: Path("c.odcs.yaml").unlink(),
        lambda: write("troth.toml", "contracts = ["),
        lambda: orders(level="schedule: sometimes"),
    ],
    ids=["unreadable", "deleted", "project file", "schedule"],
)
@pytest.mark.slow
def test_a_bad_edit_is_alerted_and_outlived(hook, watch, fault):
    shop(level="schedule: '@daily'")
    watch(fault, nothing, lambda: (write("troth.toml", ""), orders(level="schedule: '@daily'")))
    assert hook.headlines == [UNKNOWN, RECOVERED]


@pytest.mark.slow
def test_monitors_with_different_schedules_do_not_undo_each_other(cli, watch):
    shop()
    for cron in (YEARLY, "0 0 1 7 *") * 2:
        watch(args=("--cron", cron))
    assert len(recorded(cli)[0]["runs"]) == 2


def test_time_after_the_monitor_has_stopped_is_not_met(watch):
    shop()
    watch(args=("--cron", EVERY_SECOND))
    with read(HistoryFile(HISTORY)) as history:
        (level,) = history.service_levels(*history.series(), now=datetime.now(UTC) + timedelta(hours=1))
    assert timedelta() < level.met < timedelta(seconds=30)


@pytest.mark.slow
def test_what_is_not_watched_is_said(cli, watch):
    shop()
    done = cli("monitor")
    assert (done.code, "no cron schedule in c.odcs.yaml" in done.err) == (2, True)
    orders(name="d.odcs.yaml", id="d", rule="schedule: '@daily'")
    said = watch(
        lambda: orders(name="e.odcs.yaml", id="e", rule="schedule: '@daily'"), Path("d.odcs.yaml").unlink
    )
    assert said.count("c.odcs.yaml has no schedule, and is not watched") == 1
    assert "d.odcs.yaml is gone" in said
    assert [each["dataContractId"] for each in recorded(cli)] == ["d", "e"]


@pytest.mark.parametrize(
    ("args", "url", "said"),
    [
        (("--cron", "often"), "", "not a cron expression"),
        (("--cron", "0 0 30 2 *"), "", "never comes"),
        (("--cron", "CRON_TZ=Mars/Base 0 0 * * *"), "", "no time zone"),
        (("--cron", "@daily", "--server", "prod"), "", "no server `prod`"),
        (("--once", "--timeout", "nan"), "", "--timeout must"),
        (("--once", "missing.yaml"), "", "No file matches"),
        (("--once",), SECRET, "is not a URL"),
    ],
)
def test_bad_input(cli, args, url, said):
    orders()
    os.environ["TROTH_WEBHOOK_URL"] = url
    done = cli("monitor", *args)
    assert (done.code, said in done.err, SECRET in done.err) == (2, True, False)


def test_once_gives_up_on_a_turn_that_does_not_come(cli):
    shop()
    cli("monitor", "--once")
    with exclusive_lock(HISTORY, None, nothing):
        assert "Another monitor" in cli("monitor", "--once", "--timeout", "0.1").err


@pytest.mark.slow
def test_two_monitors_share_the_work_and_retry_an_alert(cli, hook):
    shop()
    spoil()
    hook.status = 500
    with Monitor("--cron", EVERY_SECOND) as one, Monitor("--cron", EVERY_SECOND) as other:
        until(lambda: hook.refused and "Watching" in one.said and "Watching" in other.said)
        hook.status = 200
        until(lambda: hook.bodies and len(recorded(cli)[0]["runs"]) >= 3)
        with exclusive_lock(HISTORY, None, nothing):  # between runs, the DuckDB file is free for a writer
            mend()
        until(lambda: len(hook.bodies) == 2)
        assert (one.stop(), other.stop()) == (0, 0)
    runs = recorded(cli)[0]["runs"]
    assert all(a["timestampEnd"][:19] < b["timestampStart"][:19] for a, b in pairwise(runs))
    assert hook.headlines == [BROKEN, RECOVERED]


def endless(query, **head):
    rule = f"{{type: sql, query: '{query}', mustBe: 0}}"
    contract(f"schema: [{{name: t, properties: [{{name: a}}], quality: [{rule}]}}]", **head)


@pytest.mark.slow
@pytest.mark.parametrize(("args", "code"), [(("--cron", YEARLY), 0), (("--once",), 2)])
def test_sigterm_stops_a_duckdb_query_and_records_nothing(cli, hook, args, code):
    database("CREATE TABLE t AS SELECT 1 AS a")
    endless("SELECT sum(hash(range)) FROM range(1000000000000)")
    with Monitor("--debug", *args) as monitor:
        until(HISTORY.exists)
        time.sleep(1.5)
        assert monitor.stop() == code
    assert "range(1000000000000)" in monitor.said  # logged as it ended
    assert "Traceback" not in monitor.said
    assert (recorded(cli), hook.bodies) == ([], [])


@pytest.mark.slow
def test_postgres_a_lost_connection_is_outlived_and_sigterm_cancels_the_query(cli, hook, postgres):
    schema = f"watch_{uuid.uuid4().hex}"
    os.environ["DATACONTRACT_POSTGRES_USERNAME"] = "postgres"
    endless(f"SELECT count(*) FROM generate_series(1, 100000) {schema}, generate_series(1, 100000) b, generate_series(1, 1000) c", servers=[postgres_server(postgres, schema)])  # fmt: skip
    running = f"SELECT pid FROM pg_stat_activity WHERE application_name = 'troth' AND state = 'active' AND query LIKE '%100000) {schema}%'"
    with postgres.connect() as admin:
        admin.execute(f"CREATE SCHEMA {schema} CREATE TABLE t (a int)")
        with Monitor("--cron", EVERY_SECOND, "--timeout", "60") as monitor:
            (pid,) = until(lambda: admin.execute(running).fetchone())
            admin.execute("SELECT pg_terminate_backend(%s)", [pid])
            until(lambda: hook.bodies and admin.execute(running).fetchone())
            assert monitor.stop() == 0
        until(lambda: not admin.execute(running).fetchone(), 5)
    assert hook.headlines == ["Could not tell: c on pg"]
    assert [run["result"] for run in recorded(cli)[0]["runs"]] == ["error"]


REVENUE = """
schema:
- name: daily_revenue
  properties: [{name: order_date, physicalType: DATE, primaryKey: true}]
slaProperties:
- {property: frequency, value: "1", unit: d}
"""


def test_a_contract_that_names_no_column_turns_red_when_its_days_stop(cli, hook):
    contract(REVENUE + '- {property: freshness, value: "24", unit: h}')
    for days, code in ((0, 0), (3, 1), (0, 0)):
        day = datetime.now(UTC).date() - timedelta(days=days)
        database(f"CREATE OR REPLACE TABLE daily_revenue AS SELECT DATE '{day}' AS order_date")
        assert cli("monitor", "--once").code == code
    assert hook.headlines == [BROKEN, RECOVERED]


def test_a_missed_frequency_is_alerted_once(cli, hook):
    contract(REVENUE)
    for days in (0, 3, 4, 0):
        database(f"CREATE OR REPLACE TABLE daily_revenue AS SELECT current_date - {days} AS order_date")
        assert cli("monitor", "--once").code == 0
    assert hook.headlines == ["Late: c on dev", RECOVERED]


def test_each_new_failure_of_a_red_contract_is_alerted_once(cli, hook):
    shop()
    spoil()
    add, remove = "INSERT INTO orders VALUES (NULL, 1, now())", "DELETE FROM orders WHERE id IS NULL"
    for sql in ("SELECT 1", add, add, remove, add):
        database(sql)
        cli("monitor", "--once")
    assert hook.headlines == [BROKEN, *["Still broken, with a new failure: c on dev"] * 2]
    assert "orders.id:" in hook.bodies[1]["text"] and "positive" not in hook.bodies[1]["text"]


@pytest.mark.parametrize("is_alone", [True, False])
def test_a_contract_that_disappears_is_alerted_once(cli, hook, is_alone):
    shop()
    if not is_alone:
        orders(name="d.odcs.yaml", id="d")
    cli("monitor", "--once")
    Path("c.odcs.yaml").rename("moved.odcs.yaml")
    cli("monitor", "--once")
    assert hook.headlines == []
    Path("moved.odcs.yaml").unlink()
    for _ in range(2):
        cli("monitor", "--once")
    orders()
    cli("monitor", "--once")
    assert hook.headlines == ["No longer watched: c on dev", RECOVERED]
