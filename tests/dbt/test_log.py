"""dbt's log has times of day and no dates, so each run is placed by counting back from the last."""

import os
from pathlib import Path

from tests.support import manifests, write
from troth.dbt.log import BuildLog
from troth.dbt.manifest import read_manifest
from troth.dbt.project import DbtProject

RUN = """
============================== {0}.000000 | 1f ==============================
{0}.000000 [info ] [MainThread]: Concurrency: 1 threads (target='{1}')
{0}.000000 [info ] [Thread-1 (]: 1 of 1 OK created sql table model main.orders ..... [OK in 0.1s]
"""


def test_a_run_is_placed_before_midnight_and_a_run_out_of_order_is_no_day_earlier():
    manifests.project(sources=(), orders="select 1")
    runs = {"first": "23:00:00", "second": "01:00:01", "third": "01:00:00", "last": "02:30:00"}
    os.utime(write("logs/dbt.log", "".join(RUN.format(runs[name], name) for name in runs)), (10**9, 10**9))
    project = DbtProject(Path())
    log, orders = BuildLog(project), read_manifest(project).nodes["model.p.orders"]
    ago = [10**9 - log.last(orders, name).run.started for name in runs]
    assert ago == [3.5 * 3600, 1.5 * 3600 - 1, 1.5 * 3600, 0]
