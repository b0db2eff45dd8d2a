"""`troth compare`."""

from typing import Any

import click

from troth.cli import common
from troth.cli.delivery import Delivery, progress_bar
from troth.comparing.compare import compare
from troth.engines.protocol import DEFAULT_TIMEOUT


@click.command("compare")
@common.paths
@click.option(
    "--against",
    metavar="OLD",
    required=True,
    help="The old version: a server's name, a dbt target, or whatever --data takes.",
)
@click.option("--server", metavar="NAME", help="The server that has the new version.")
@click.option("--data", metavar="SOURCE", help="The new version's data files, DuckDB file or database URL.")
@click.option("--target", metavar="NAME", help="The dbt target that has the new version.")
@common.dbt_folders
@common.engine
@click.option("--schema-name", metavar="NAME", help="Only this table of the contract.")
@common.switch("include-failed-samples", "Show a few rows that differ, without classified columns.")
@common.timeout(DEFAULT_TIMEOUT)
@common.fail_on
@common.outputs("json", "markdown", "html")
@common.config_file
@common.debug
def command(paths: tuple[str, ...], delivery: Delivery, **options: Any) -> int:
    """Compare the data with an older version of it, and exit 1 if existing rows changed or went.

    Example: troth compare orders.odcs.yaml --server dev --against prod
    """
    with progress_bar() as progress:
        report = compare(*paths, progress=progress, **options)
    return delivery.deliver(report)
