"""`troth dlt sync`."""

from pathlib import Path
from typing import Any

import click

from troth.cli import common
from troth.cli.delivery import Delivery
from troth.dlt.sync import dlt_sync


@click.group("dlt", cls=common.Group)
def command() -> None:
    """Have dlt refuse a load that does not fit the contracts.

    Example: troth dlt sync --check
    """


@command.command("sync")
@common.paths
@click.option("--source", metavar="NAME", help="Only this dlt source. It takes in contracts that name none.")
@click.option(
    "--schema-dir",
    type=Path,
    metavar="DIR",
    help="The pipeline's import_schema_path. By default that of troth.toml, else schemas/import.",
)
@common.switch("dry-run", "Show the changes as a diff, and write nothing.")
@click.option("--check", is_flag=True, help="As --dry-run, and exit 1 if there are changes.")
@common.outputs("json")
@common.fail_on
@common.config_file
@common.debug
def sync(paths: tuple[str, ...], delivery: Delivery, **options: Any) -> int:
    """Write the contracts' columns as dlt import schemas, frozen against changes.

    A contract, or one of its tables, names its source with the custom property `dltSource`.

    Example: troth dlt sync orders.odcs.yaml --source shop
    """
    return delivery.deliver(dlt_sync(*paths, **options))
