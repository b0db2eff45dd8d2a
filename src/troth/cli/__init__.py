"""The command line. Each command parses, calls one function, prints, and picks the exit code."""

import logging
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from troth.cli import init, lint, test
from troth.cli.common import ConfigFile, complain
from troth.errors import TrothError
from troth.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("init")(init.command)
app.command("lint")(lint.command)
app.command("test")(test.command)


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"troth {__version__}")
        raise typer.Exit


@app.callback()
def _troth(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
    config_file: ConfigFile = None,
) -> None:
    """Enforce ODCS data contracts. Exits 0 if they are kept, 1 if broken, and 2 if it could not tell."""
    context.obj = config_file


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")  # a legacy console cannot show every name
    try:
        app(args=argv, prog_name="troth")
    except SystemExit as exit:
        return exit.code if isinstance(exit.code, int) else 0
    except TrothError as error:
        complain(error)
    except Exception as error:  # Python would exit 1, which here means broken data
        logging.getLogger("troth").debug("Unexpected error", exc_info=True)
        hint = "This is a bug in troth. Please report it, with what --debug prints."
        complain(TrothError(f"{type(error).__name__}: {error}", hint))
    return 2
