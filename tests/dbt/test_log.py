"""What dbt 1's log, which has times of day and no dates, tells of when each run began."""

import os
from datetime import datetime
from pathlib import Path

import pytest

from tests.support import manifests, write
from troth.dbt.log import BuildLog
from troth.dbt.manifest import read_manifest
from troth.dbt.project import DbtProject

HOUR, DAY = 3600, 24 * 3600
NOW = datetime(2001, 7, 9, 10).timestamp()
RUN = """
============================== {clock}.000000 | 1f ==============================
{clock}.000000 [info ] [MainThread]: Running with dbt=1.12.0
{clock}.000000 [info ] [MainThread]: Found 1 model
{clock}.000000 [info ] [Thread-1 (]: 1 of 1 OK created sql table model main.orders ..... [OK in 0.1s]
"""
OF_DBT_2 = """==================== 2001-09-09T01:46:40.000000Z | 1f ====================
01:46:40.000000 [info ]: Finished running [  0.01s] model main.orders [success]
"""
AS_JSON = """{"info": {"msg": "Running with dbt=1.12.0", "ts": "2001-09-09T01:46:40.000000Z"}}
{"info": {"msg": "1 of 1 OK created sql table model main.orders ..... [OK in 0.1s]"}}
"""


def run(clock):
    return RUN.format(clock=clock)


def starts(*files, folder):
    """Of each run in these files of the log, which come with the times of their last writes."""
    manifests.project(sources=(), orders="select 1")
    for age, (text, written) in enumerate(reversed(files)):
        os.utime(write(f"logs/dbt.log.{age}".removesuffix(".0"), text), (written, written))
    os.utime("logs", (folder, folder))
    project = DbtProject(Path())
    log, orders = BuildLog(project), read_manifest(project).nodes["model.p.orders"]
    return [each.run.started for each in log.of(orders)]


def test_a_run_is_placed_before_midnight_and_a_run_out_of_order_is_no_day_earlier():
    log = "".join(map(run, ("23:00:00", "01:00:01", "01:00:00", "10:00:00")))
    times = [NOW - 11 * HOUR, NOW - 9 * HOUR + 1, NOW - 9 * HOUR, NOW]
    assert starts((log, NOW), folder=times[0]) == [(each, each) for each in times]


@pytest.mark.parametrize(
    ("folder", "earliest"),
    [
        (NOW - HOUR - 2 * DAY, NOW - HOUR - 2 * DAY),
        (NOW - HOUR + 5, 0),  # another file has come into the folder
    ],
)
def test_days_that_the_log_does_not_show_widen_the_time_of_each_run_but_the_last(folder, earliest):
    log = run("09:00:00") + run("10:00:00")
    assert starts((log, NOW), folder=folder) == [(earliest, NOW - HOUR), (NOW, NOW)]


def test_each_older_file_dates_the_next_and_a_run_may_span_two():
    cut = (spanning := run("08:00:00")).rindex("08:00:00")
    then = NOW - 2 * HOUR - 3 * DAY
    files = [
        (run("07:00:00") + spanning[:cut], then),
        ("08:00:00.000000 [", then),
        (spanning[cut:] + run("09:00:00") + run("10:00:00"), NOW),
    ]
    times = [(0, then - HOUR), (then, then), (then + HOUR, NOW - HOUR), (NOW, NOW)]
    assert starts(*files, folder=then - HOUR) == times


@pytest.mark.parametrize("dated", [OF_DBT_2, AS_JSON])
def test_a_date_in_the_log_is_taken_as_it_is_and_leaves_other_runs_their_times(dated):
    first, *others = starts((run("09:00:00") + dated * 2, 10**9), folder=NOW - HOUR)
    assert (first.earliest, others) == (NOW - HOUR, [(10**9, 10**9)] * 2)
