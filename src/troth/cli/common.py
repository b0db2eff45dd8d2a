"""The options that commands share."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from functools import reduce, wraps
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import click

from troth.base.credentials import without_credentials
from troth.cli.delivery import Delivery, say

F = TypeVar("F", bound=Callable[..., Any])


class Group(click.Group):
    """A command that holds others."""

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Whole first sentences, which click would cut at the end of the line."""
        width = max(map(len, names := self.list_commands(ctx)))
        for section, own in groupby(names, self.section_of):
            commands = ((name.ljust(width), self.get_command(ctx, name)) for name in own)
            rows = [(name, each.get_short_help_str(sys.maxsize)) for name, each in commands if each]
            with formatter.section(section):
                formatter.write_dl(rows)

    def section_of(self, name: str) -> str:
        return "Commands"


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(without_credentials(self.format(record)), err=True)


def _start_logging(debug: bool) -> None:
    log = logging.getLogger("troth")
    debug = debug or os.environ.get("DATACONTRACT_CLI_DEBUG", "").lower() in ("1", "true")
    log.setLevel(logging.DEBUG if debug else logging.NOTSET)
    log.handlers = [_Log()]
    logging.lastResort = _Log(logging.WARNING)  # a driver's warning may quote a query


def switch(name: str, help: str, default: bool | None = False, **settings: Any) -> Callable[[F], F]:
    """A flag with its `--no-` twin, as datacontract-cli has them."""
    return click.option(f"--{name}/--no-{name}", default=default, help=help, **settings)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    """Several options as one decorator, in the order in which the help lists them."""
    return lambda command: reduce(lambda inner, option: option(inner), reversed(options), command)


def delivers(*formats: str) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Gives a command the argument `delivery`, in place of the options that `Delivery.take` takes."""

    def decorate(command: Callable[..., int]) -> Callable[..., int]:
        @wraps(command)
        def run(**options: Any) -> int:
            delivery = Delivery.take(options, formats)
            return command(delivery=delivery, **options)

        return run

    return decorate


def output_format(formats: Sequence[str], help: str) -> Callable[[F], F]:
    return click.option("--output-format", type=click.Choice(formats, case_sensitive=False), help=help)


def outputs(*formats: str) -> Callable[[F], F]:
    """`--output` and `--output-format`, as the argument `delivery`."""
    help = "By default, that of each file's extension. Without --output, the report replaces the text."
    return together(
        click.option(
            "--output",
            type=Path,
            metavar="FILE",
            multiple=True,
            help="Also write a report to this file. May be repeated.",
        ),
        output_format(formats, help),
        delivers(*formats),
    )


def timeout(default: float) -> Callable[[F], F]:
    help = "Cancel a query after this long."
    return click.option("--timeout", metavar="SECONDS", default=default, show_default=True, help=help)


paths = click.argument("paths", nargs=-1, metavar="[PATH]...")
threads = click.option(
    "--threads",
    metavar="N",
    default=1,
    show_default=True,
    help="Send this many queries at once to PostgreSQL, all on one snapshot.",
)
checks = click.option(
    "--checks",
    metavar="LIST",
    multiple=True,
    help="Run only these kinds of check: properties, quality, slaProperties, custom.",
)
as_of = click.option("--as-of", metavar="TIME", help="Judge service levels at this ISO 8601 time.")
engine = click.option(
    "--engine",
    type=click.Choice(["spark"]),
    help="Read files and catalog tables with Spark: a local one, or SPARK_REMOTE.",
)
dbt_folders = together(
    click.option("--profiles-dir", type=Path, metavar="DIR", help="The folder of dbt's profiles.yml."),
    click.option("--project-dir", type=Path, metavar="DIR", help="The folder of dbt_project.yml."),
)
dbt_target = together(
    click.option("--target", metavar="NAME", help="Test each table where this dbt target puts it."),
    dbt_folders,
)
bump = click.option("--bump", is_flag=True, help="Raise each contract's version to what its changes need.")
fail_on = click.option(
    "--fail-on",
    type=click.Choice(("warning", "error", "never")),
    default="error",
    show_default=True,
    help="Which results make the command fail.",
)
config_file = click.option(
    "--config-file",
    type=Path,
    metavar="FILE",
    callback=lambda context, _, path: path or context.obj,  # it may also stand before the command
    help="A datacontract-config.yaml with credentials.",
)
history = click.option(
    "--history", type=Path, metavar="FILE", help="The history's file. By default .troth/history.sqlite."
)
debug = switch(
    "debug",
    "Log each step to standard error.",
    callback=lambda context, _, debug: _start_logging(debug),
    expose_value=False,
)


publish = click.option("--publish", metavar="URL", help="POST each run to this URL, as JSON.")
ssl_verification = switch("ssl-verification", "Verify the certificate of --publish.", default=True)
logs = switch("logs", "Print every query that ran.")
run_outputs = together(
    fail_on,
    outputs("json", "junit", "markdown", "html"),
    publish,
    ssl_verification,
    click.option("-v", "--verbose", is_flag=True, help="Also show long SQL, and the checks that passed."),
    logs,
)
"""Those of a command that checks data."""
