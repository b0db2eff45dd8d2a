"""Options and behaviour that commands share."""

import json
import logging
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TextIO

import typer

from troth import atomic
from troth.errors import TrothError
from troth.report.text import Ink


class FailOn(StrEnum):
    WARNING = "warning"
    ERROR = "error"
    NEVER = "never"

    def exit_code(self, result: str) -> int:
        if self is FailOn.NEVER:
            return 0
        return {"passed": 0, "warning": int(self is FailOn.WARNING), "failed": 1, "error": 2}[result]


Paths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[PATH]...",
        help="Contract files, folders or globs. Default: the project's contracts.",
        show_default=False,
    ),
]
Output = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the report to this file.")]
FailOnOption = Annotated[FailOn, typer.Option(help="The least that makes the exit code other than 0.")]
ConfigFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A datacontract-config.yaml with credentials.")
]
Debug = Annotated[bool, typer.Option("--debug/--no-debug", help="Log each step to standard error.")]

_EXTENSIONS = {".json": "json", ".xml": "junit", ".md": "markdown", ".sarif": "sarif", ".html": "html"}


def wants_color(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (stream.isatty() and os.environ.get("TERM") != "dumb")


def say(text: str) -> None:
    typer.echo(text, color=True)  # whoever made the text has already asked `wants_color`


def complain(error: TrothError) -> None:
    ink = Ink(wants_color(sys.stderr))
    hint = f"\n  {ink(error.hint, 'cyan')}" if error.hint else ""
    typer.echo(f"{ink('Error:', 'bold', 'red')} {ink(error.message)}{hint}", err=True, color=True)


def configure_logging(debug: bool) -> None:
    log = logging.getLogger("troth")
    debug = debug or os.environ.get("DATACONTRACT_CLI_DEBUG", "").lower() in ("1", "true")
    log.setLevel(logging.DEBUG if debug else logging.NOTSET)
    log.handlers = [logging.StreamHandler(sys.stderr)] if debug else []


def choose_format(output: Path | None, name: str | None, known: tuple[str, ...]) -> str | None:
    """Settled before any work is done, so that a slip here costs no run."""
    chosen = name.lower() if name else _EXTENSIONS.get(output.suffix.lower(), "") if output else None
    if chosen is not None and chosen not in known:
        problem = (
            f"`{name}` is not a format of this command." if name else f"Cannot tell a format from {output}."
        )
        raise TrothError(problem, f"Give --output-format as one of {', '.join(known)}.")
    return chosen


def emit(
    output: Path | None,
    format: str | None,
    renderers: Mapping[str, Callable[[], object]],
    terminal: Callable[[bool], str],
) -> None:
    """A format with no file goes to standard output, alone."""
    if output or not format:
        say(terminal(wants_color(sys.stdout)))
    if format:
        report = renderers[format]()
        text = report if isinstance(report, str) else json.dumps(report, indent=2)
        if output:
            atomic.write_text(output, text + "\n")
        else:
            say(text)


@contextmanager
def progress_bar(shown: bool) -> Iterator[Callable[[float, str], None] | None]:
    if not (shown and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = (
        SpinnerColumn(),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    console = Console(stderr=True, color_system="auto" if wants_color(sys.stderr) else None)
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda share, label: bar.update(task, completed=share, description=Ink()(label))
