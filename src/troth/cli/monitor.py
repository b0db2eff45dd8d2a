"""`troth monitor`."""

import sys
from typing import Any

import click

from troth.base.text import Style
from troth.cli import common
from troth.cli.delivery import say, wants_color
from troth.engines.protocol import DEFAULT_TIMEOUT
from troth.report.base import exit_code


@click.command("monitor")
@common.paths
@click.option("--cron", metavar="EXPRESSION", help="When to run the checks that have no schedule, in UTC.")
@click.option("--once", is_flag=True, help="Run every check now, alert, and exit as `troth test` does.")
@click.option("--server", metavar="NAME", help="The server to test, or `all`.")
@click.option(
    "--data",
    metavar="SOURCE",
    help="Test these data files, this DuckDB file or this database URL, and no server.",
)
@common.dbt_target
@click.option("--incremental", is_flag=True, help="Read only what is new since the last run.")
@click.option(
    "--full-every", metavar="AGE", help="With --incremental, how often to read all rows. By default 1d."
)
@common.history
@common.timeout(DEFAULT_TIMEOUT)
@common.config_file
@common.debug
def command(paths: tuple[str, ...], **options: Any) -> int:
    """Test contracts on a schedule, record each run, and alert on a change.

    When a contract breaks, is late, recovers, disappears or cannot be judged, a message for Slack is posted
    to the address in TROTH_WEBHOOK_URL. It runs until SIGTERM or Ctrl-C.

    Example: troth monitor --server prod --cron '*/15 * * * *'
    """
    from troth.monitor.loop import Log, monitor

    log = Log(say, Style(wants_color(sys.stdout)))
    return exit_code(monitor(*paths, log=log, **options))
