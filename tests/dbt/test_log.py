"""dbt 1's log has times of day and no dates, so each run is placed by counting back from the last."""

import os
from pathlib import Path

import pytest

from tests.support import manifests, write
from troth.dbt.log import BuildLog
from troth.dbt.manifest import read_manifest
from troth.dbt.project import DbtProject

NOW, HOUR, DAY = 10**9, 3600, 24 * 3600
RUN = """
============================== {0}.000000 | 1f ==============================
{0}.000000 [info ] [MainThread]: Running with dbt=1.12.0
{0}.000000 [info ] [MainThread]: Concurrency: 1 threads (target='{1}')
{0}.000000 [info ] [Thread-1 (]: 1 of 1 OK created sql table model main.orders ..... [OK in 0.1s]
"""
OF_DBT_2 = """==================== 2001-09-01T01:46:40.000000Z | 1f ====================
01:46:40.000000 [info ]: Finished running [  0.01s] model main.orders [success]
"""
AS_JSON = """{"info": {"msg": "Running with dbt=1.12.0", "ts": "2001-09-01T01:46:40.000000Z"}}
{"info": {"msg": "1 of 1 OK created sql table model main.orders ..... [OK in 0.1s]"}}
"""


def text(**runs):
    return "".join(RUN.format(clock, target) for target, clock in runs.items())


def starts(created, *files):
    """Of each run in these logs, which come with the times at which they were last written."""
    manifests.project(sources=(), orders="select 1")
    for name, (content, written) in zip(("dbt.log", "dbt.log.1"), reversed(files), strict=False):
        os.utime(write(f"logs/{name}", content), (written, written))
    os.utime("logs", (created, created))
    project = DbtProject(Path())
    return [each.run.started for each in BuildLog(project).of(read_manifest(project).nodes["model.p.orders"])]


def test_a_run_is_placed_before_midnight_and_a_run_out_of_order_is_no_day_earlier():
    log = text(first="23:00:00", second="01:00:01", third="01:00:00", last="02:30:00")
    times = [NOW - 3.5 * HOUR, NOW - 1.5 * HOUR + 1, NOW - 1.5 * HOUR, NOW]
    assert starts(times[0], (log, NOW)) == [(each, each) for each in times]


@pytest.mark.parametrize(
    ("created", "earliest"),
    [
        (NOW - HOUR - 2 * DAY, NOW - HOUR - 2 * DAY),
        (NOW - 600, 0),  # another file has come into the folder
        (NOW - HOUR + DAY, 0),
        (NOW - 2 * HOUR, 0),  # the clocks have changed
    ],
)
def test_days_that_the_log_does_not_show_widen_the_time_of_each_run_but_the_last(created, earliest):
    log = text(first="09:00:00", last="10:00:00")
    assert starts(created, (log, NOW)) == [(earliest, NOW - HOUR), (NOW, NOW)]


def test_the_older_file_is_counted_from_its_own_time_and_a_run_may_span_both():
    log = text(first="09:00:00", cut="10:00:00")
    old, new = log[: (cut := log.rindex("10:00:00"))], log[cut:] + text(last="11:00:00")
    then = NOW - HOUR - 3 * DAY
    assert starts(then, (old, then), (new, NOW)) == [(0, then - HOUR), (then, then), (NOW, NOW)]


@pytest.mark.parametrize("run", [OF_DBT_2, AS_JSON])
def test_a_date_in_the_log_is_taken_as_it_is(run):
    assert starts(NOW, (run + run, NOW)) == [(NOW - 8 * DAY, NOW - 8 * DAY)] * 2
