"""`troth edit`."""

from pathlib import Path

import click

from troth.cli import common
from troth.cli.delivery import say
from troth.editor.edit import edit


@click.command("edit")
@common.paths
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    default=0,
    help="The port to listen on. By default, any free one.",
)
@click.option("--no-open", is_flag=True, help="Only print the address, and open no browser.")
@common.config_file
@common.debug
def command(paths: tuple[str, ...], port: int, no_open: bool, config_file: Path | None) -> int:
    """Edit contracts in a browser, with lint, breaking changes and tests as you type.

    Example: troth edit contracts
    """
    edit(*paths, port=port, open_browser=not no_open, config_file=config_file, say=say)
    return 0
