"""All that the command line prints and writes. `Delivery` takes a report to the user."""

import logging
import os
import stat
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from troth.base.errors import TrothError
from troth.base.text import Style, defused, defused_json

if TYPE_CHECKING:  # `troth --version` needs no more than this module
    from troth.report.base import Report

_EXTENSIONS = {
    ".json": "json",
    ".xml": "junit",
    ".md": "markdown",
    ".sarif": "sarif",
    ".html": "html",
    ".mmd": "mermaid",
}
_JSON = ("json", "sarif", "jsonschema", "avro")
_IN_CI = ("CI", "GITHUB_ACTIONS", "TF_BUILD", "TEAMCITY_VERSION")


@dataclass(frozen=True)
class Delivery:
    """Where a report goes, and which results fail the command."""

    files: Mapping[Path, str] = field(default_factory=dict)
    """Each with its format."""
    printed: str | None = None
    """The format of what goes to standard output, alone, in place of the text."""
    fail_on: str = "error"
    verbose: bool = False
    logs: bool = False
    publish: str | None = None
    ssl_verification: bool = True
    config_file: Path | None = None
    """The file of `--config-file`, which may hold the key for `publish`."""

    @classmethod
    def take(cls, options: dict[str, Any], formats: Sequence[str]) -> "Delivery":
        """Remove its options from a command's. Call it before the work, so that a slip here costs no run."""
        paths, format = options.pop("output"), options.pop("output_format")
        printed = None if paths else format
        if options.pop("json", False):
            printed = "json"
        if format and len(paths) > 1:
            raise TrothError(
                "--output-format suits one --output only.", "Name each file for its format instead."
            )
        files = {path: format or _format_of(path, formats) for path in paths}
        names = options.keys() & {"fail_on", "verbose", "logs", "publish", "ssl_verification"}
        own = {name: options.pop(name) for name in names}
        return cls(files, printed, config_file=options.get("config_file"), **own)

    def deliver(self, report: "Report", *extras: Callable[[], None], document: str | None = None) -> int:
        """Print, write and publish the report, and return the exit code.

        `extras` are further things to deliver. One that fails stops no other, and hides no verdict.
        A `document` takes standard output, so the report goes to standard error.
        """
        self.show(report, document)
        done = [
            attempt(partial(write, report, path, format, self.verbose)) for path, format in self.files.items()
        ]
        done += map(attempt, extras)
        done.append(attempt(partial(self._publish, report)))
        return report.exit_code(self.fail_on) or (0 if all(done) else 2)

    def show(self, report: "Report", document: str | None = None) -> None:
        from troth.report.base import Display

        if document is not None:
            _print_document(document, self.printed)
        elif self.printed:
            _print_document(report.render(self.printed, self.verbose) + "\n", self.printed)
            return
        color = wants_color(sys.stdout if document is None else sys.stderr)
        if text := report.to_text(Display(color, self.verbose, self.logs)):
            say(text, err=document is not None)

    def _publish(self, report: "Report") -> None:
        if not self.publish:
            return
        from troth.project.workspace import Workspace
        from troth.report.json import publish

        environment = Workspace.here(self.config_file).library.environment
        for run in report.runs_to_publish():
            if run.contract_id and not run.dry_run:
                publish(run, self.publish, self.ssl_verification, environment)


def _format_of(output: Path, known: Sequence[str]) -> str:
    if (format := _EXTENSIONS.get(output.suffix.lower(), "")) not in known:
        raise TrothError(f"Cannot tell a format from {output}.", f"Give --output-format {'|'.join(known)}.")
    return format


def write(report: "Report", path: Path, format: str, verbose: bool = False) -> None:
    from troth.base.textfile import write_output

    write_output(path, report.render(format, verbose) + "\n")


def attempt(step: Callable[[], None]) -> bool:
    """Whether it succeeded. If not, the user has been told why."""
    try:
        step()
    except TrothError as error:
        complain(error)
        return False
    return True


def wants_color(stream: TextIO) -> bool:
    if os.environ.get("NO_COLOR"):
        return False
    return bool(os.environ.get("FORCE_COLOR")) or (stream.isatty() and os.environ.get("TERM") != "dumb")


def say(text: str, err: bool = False) -> None:
    """All that troth prints for people passes through here."""
    _echo(defused(text), err=err, color=True)  # whoever made the text has already asked `wants_color`


def _echo(text: str | bytes, err: bool = False, **settings: Any) -> None:
    try:
        click.echo(text, err=err, **settings)
    except BrokenPipeError:  # the reader has seen enough, which click handles
        raise
    except OSError as error:
        stream = sys.stderr if err else sys.stdout
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python would try again as it exits
        raise TrothError(f"Cannot write the output: {error.strerror}.") from None


def read_key() -> str:
    """One key, without Enter where there is a terminal. Empty at the end of the input."""
    if sys.stdin.isatty():
        with suppress(EOFError):
            return click.getchar()
        return ""
    while (key := sys.stdin.read(1)).isspace():
        pass
    return key


def read_line(prompt: str) -> str:
    """The line that follows a key. In piped input, the key may have a line to itself."""
    click.echo(prompt, nl=False, err=True)
    return sys.stdin.readline().strip() or ("" if sys.stdin.isatty() else sys.stdin.readline().strip())


def _print_document(text: str, format: str | None) -> None:
    """Print in UTF-8, for a program to read. The text is changed only where a job's log may get it."""
    if format in _JSON:
        text = defused_json(text)
    elif any(map(os.environ.get, _IN_CI)) and not _is_file(sys.stdout):
        text = defused(text)
    _echo(text.encode("utf-8", "replace"), nl=False)


def _is_file(stream: TextIO) -> bool:
    try:
        return stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:  # it has no descriptor
        return False


def complain(error: TrothError) -> None:
    style = Style(wants_color(sys.stderr))
    hint = f"\n  {style(error.hint, 'cyan')}" if error.hint else ""
    say(f"{style('Error:', 'bold', 'red')} {style(error.message)}{hint}", err=True)


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None] | None]:
    if not sys.stderr.isatty() or logging.getLogger("troth").isEnabledFor(logging.DEBUG):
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
        yield lambda share, label: bar.update(task, completed=share, description=Style()(label))
