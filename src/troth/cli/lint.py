"""`troth lint`."""

import time
from pathlib import Path
from typing import Any

import click

from troth.base.errors import TrothError
from troth.cli import common
from troth.cli.delivery import Delivery, complain, say
from troth.linting.lint import lint


@click.command("lint")
@common.paths
@click.option(
    "--json-schema",
    type=Path,
    metavar="FILE",
    help="Validate against this JSON Schema instead of the standard's.",
)
@click.option(
    "--all-errors", is_flag=True, hidden=True, expose_value=False
)  # datacontract-cli has to be asked
@click.option("--fix", is_flag=True, help="Write the domain model's logical types into the contracts.")
@click.option("--watch", is_flag=True, help="Lint again whenever a file changes, until Ctrl-C.")
@click.option("-v", "--verbose", is_flag=True, help="Show each finding in full, however often it repeats.")
@common.fail_on
@common.outputs("json", "sarif", "markdown")
@common.config_file
@common.debug
def command(paths: tuple[str, ...], watch: bool, delivery: Delivery, **options: Any) -> int:
    """Find every fault in contracts, without touching data.

    A PATH is a file, a folder or a glob. With none, the project's contracts, and with a troth.toml also
    the project's structure.

    Example: troth lint contracts/ --output lint.sarif
    """
    if watch:
        _watch(paths, delivery, options)
    return delivery.deliver(lint(*paths, **options))


def _watch(paths: tuple[str, ...], delivery: Delivery, options: dict[str, Any]) -> None:
    from troth.linting.watch import lint_on_change

    for result in lint_on_change(paths, next(iter(delivery.files), None), **options):
        click.clear()  # only on a terminal
        if isinstance(result, TrothError):
            complain(result)
        else:
            delivery.deliver(result)
        say(f"Linted at {time.strftime('%H:%M:%S')}. Watching for changes; Ctrl-C stops.", err=True)
