"""`troth test`."""

import json
from typing import Any

import click

from troth.base.errors import TrothError
from troth.cli import common
from troth.cli.delivery import Delivery, complain, progress_bar, say
from troth.engines.protocol import DEFAULT_TIMEOUT
from troth.testing.recording import NotRecorded
from troth.testing.test import test


@click.command("test")
@common.paths
@click.option("--server", metavar="NAME", help="The server to test, or `all`.")
@click.option(
    "--data",
    metavar="SOURCE",
    help="Test these data files, this DuckDB file or this database URL, and no server.",
)
@common.dbt_target
@common.engine
@click.option("--schema-name", metavar="NAME", help="Only this table of the contract.")
@common.checks
@click.option("--dimension", metavar="LIST", multiple=True, help="Only checks of these quality dimensions.")
@click.option("--quality-id", metavar="LIST", multiple=True, help="Only the quality rules with these ids.")
@click.option("--tag", metavar="LIST", multiple=True, help="Only the quality rules with one of these tags.")
@click.option("--filter", metavar="SQL", help="Test only the rows that meet this SQL condition.")
@click.option("--filters", metavar="JSON", help='A condition for each table: {"orders": "id > 9"}.')
@common.switch("metadata-only", "Skip the checks that read rows.")
@common.switch("dry-run", "Print the SQL instead of running it.")
@common.switch("include-failed-samples", "Show a few bad rows, without classified columns.")
@common.as_of
@common.timeout(DEFAULT_TIMEOUT)
@common.threads
@click.option("--record", is_flag=True, help="Add the runs to the history. --history implies it.")
@click.option(
    "--incremental",
    is_flag=True,
    help="Read only what is new since the last recorded run. It implies --record.",
)
@common.history
@common.run_outputs
@common.config_file
@common.debug
def command(paths: tuple[str, ...], filters: str | None, delivery: Delivery, **options: Any) -> int:
    """Check live data against contracts.

    A PATH is a file, a folder or a glob. With none, the project's contracts.

    Example: troth test orders.odcs.yaml --server prod --output report.xml
    """
    if options["dry_run"] and (options["record"] or options["history"] or options["incremental"]):
        say("A dry run is not recorded.", err=True)
    try:
        with progress_bar() as progress:
            report = test(*paths, filters=_filters(filters), progress=progress, **options)
    except NotRecorded as error:
        complain(error)
        return delivery.deliver(error.report) or 2
    return delivery.deliver(report)


def _filters(text: str | None) -> dict[str, str] | None:
    try:
        filters = {} if text is None else json.loads(text)
    except ValueError:
        filters = None
    if not isinstance(filters, dict) or not all(
        isinstance(sql, str) and sql.strip() for sql in filters.values()
    ):
        hint = """Write it as --filters '{"orders": "id > 9"}'."""
        raise TrothError("--filters must be a JSON object from table names to SQL predicates.", hint)
    return filters
