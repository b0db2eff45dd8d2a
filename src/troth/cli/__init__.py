"""The command line. A command is a module here: its options, one call, and one line to deliver the report.

`common` has the options that commands share, and `delivery` all printing. `main` is the entry point.
"""

import atexit
import gc
import io
import logging
import os
import pkgutil
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import chain
from keyword import iskeyword
from pathlib import Path
from types import FrameType

import click

from troth.base import inputs
from troth.base.errors import Terminated, TrothError
from troth.base.version import __version__
from troth.cli.common import Group
from troth.cli.delivery import complain, say

_SHARED = ("common", "delivery")
"""The modules here that are not commands."""
_BY_JOB = {
    "Write contracts": ("profile", "review", "edit", "init", "import"),
    "Check contracts and data": ("lint", "test", "split"),
    "Enforce them in your tools": ("dbt", "dlt", "openmetadata"),
    "Change things safely": ("ci", "breaking", "changelog", "compare", "impact"),
    "Watch production": ("monitor", "history"),
    "Share them": ("catalog", "lineage", "export"),
}
"""The sections of the help. A command that is in none follows them."""


class _Commands(Group):
    """Each command is the `command` of the module of its name, imported only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (module.name.removesuffix("_") for module in pkgutil.iter_modules(__path__))
        return list(dict.fromkeys([*chain(*_BY_JOB.values()), *(n for n in names if n not in _SHARED)]))

    def section_of(self, name: str) -> str:
        return next((job for job, names in _BY_JOB.items() if name in names), "More")

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = f"{cmd_name}_" if iskeyword(cmd_name) else cmd_name
        command: click.Command = import_module(f"troth.cli.{module}").command
        return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(__version__, message="troth %(version)s")
@click.option("--config-file", type=Path, metavar="FILE", help="A datacontract-config.yaml with credentials.")
@click.pass_context
def troth(context: click.Context, config_file: Path | None) -> None:
    """Enforce ODCS data contracts.

    A command exits 0 if the contracts are kept, 1 if one is broken, and 2 if troth could not tell. In a dbt
    project, start with `troth dbt pull`. For any other data, start with `troth profile`.

    Example: troth test orders.odcs.yaml --data orders.csv
    """
    context.obj = config_file


def _spare_collector() -> None:
    """Collect garbage seldom. One command's modules and contracts live to the end, and make none."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # or the interpreter would look through them all as it exits


def _terminate(number: int, frame: FrameType | None) -> None:
    raise Terminated


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:  # the process is this one command
        _spare_collector()
        signal.signal(signal.SIGTERM, _terminate)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")  # a legacy console cannot show every name
    if "_TROTH_COMPLETE" in os.environ:
        from troth.cli.completion import answer

        return answer(troth)
    try:
        with inputs.recording():
            return troth.main(argv, "troth", standalone_mode=False) or 0
    except click.Abort as abort:
        say("Cancelled.", err=True)
        return 143 if isinstance(abort.__context__, Terminated) else 130
    except click.ClickException as error:
        error.show(usage := io.StringIO())
        say(usage.getvalue().rstrip(), err=True)
    except TrothError as error:
        complain(error)
    except Exception as error:  # Python would exit 1, which here means broken data
        logging.getLogger("troth").debug("Unexpected error", exc_info=True)
        hint = "This is a bug in troth. Please report it, with what --debug prints."
        complain(TrothError(f"{type(error).__name__}: {error}", hint))
    return 2
