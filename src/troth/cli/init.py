from pathlib import Path

import click

from troth.api.init import DEFAULT_FILE, init
from troth.cli import common
from troth.report.text import printable


@click.command("init")
@click.argument("file", type=Path, default=DEFAULT_FILE)
@common.switch("overwrite", "Replace an existing file.")
@common.debug
def command(file: Path, overwrite: bool) -> None:
    """Write a contract to start from.

    Example: troth init orders.odcs.yaml
    """
    written = printable(str(init(file, overwrite=overwrite)))
    common.say(f"Wrote {written}. Describe your table in it, then run: troth test {written} --data FILE")
