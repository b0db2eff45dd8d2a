"""`troth split`."""

from pathlib import Path
from typing import Any

import click

from troth.base.errors import TrothError
from troth.cli import common
from troth.cli.delivery import Delivery, progress_bar
from troth.engines.protocol import DEFAULT_TIMEOUT
from troth.splitting.split import split


@click.command("split")
@click.argument("path")
@click.option("--data", metavar="FILES", help="The files to split, if not those of the contract's server.")
@click.option("--server", metavar="NAME", help="The server that has them.")
@click.option(
    "--valid", metavar="FILE", required=True, help="The file for the good rows: .csv, .jsonl or .parquet."
)
@click.option(
    "--rejected", metavar="FILE", required=True, help="The file for the bad rows, with their reasons."
)
@click.option(
    "--max-rejected",
    metavar="N|P%",
    default="0",
    show_default=True,
    help="Exit 1 only if more than this many rows are rejected.",
)
@click.option("--schema-name", metavar="NAME", help="Only this table of the contract.")
@common.as_of
@common.timeout(DEFAULT_TIMEOUT)
@common.fail_on
@common.outputs("json")
@click.option("-v", "--verbose", is_flag=True, help="List the checks that the valid rows passed.")
@common.config_file
@common.debug
def command(path: str, delivery: Delivery, **options: Any) -> int:
    """Write the rows that keep a contract to one file, and the others with their reasons to another.

    Example: troth split orders.odcs.yaml --data feed.csv --valid good.parquet --rejected bad.csv
    """
    outputs = {Path(options[name]).resolve() for name in ("valid", "rejected")}
    if any(file.resolve() in outputs for file in delivery.files):
        raise TrothError("--output names a file of the rows.", "Name another for the report.")
    with progress_bar() as progress:
        report = split(path, progress=progress, **options)
    return delivery.deliver(report)
