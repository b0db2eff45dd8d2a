from pathlib import Path
from typing import Annotated

import typer

from troth.api.init import DEFAULT_FILE, init
from troth.cli.common import say
from troth.report.text import printable


def command(
    file: Annotated[Path, typer.Argument(metavar="[FILE]", help="Where to write it.")] = Path(DEFAULT_FILE),
    overwrite: Annotated[
        bool, typer.Option("--overwrite/--no-overwrite", help="Replace an existing file.")
    ] = False,
) -> None:
    """Write a contract to start from.

    Example: troth init orders.odcs.yaml
    """
    written = init(file, overwrite=overwrite)
    say(printable(f"Wrote {written}. Describe your table in it, then run: troth test {written} --data FILE"))
