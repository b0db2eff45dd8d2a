"""Delivering the runs of any command that checks data."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from troth.cli import common
from troth.errors import TrothError

if TYPE_CHECKING:
    from troth.api.reports import TestReport

FORMATS = ("json", "junit", "markdown")

OutputFormat = Annotated[str | None, typer.Option(metavar="FORMAT", help="json, junit or markdown.")]
Publish = Annotated[str | None, typer.Option(metavar="URL", help="POST each run there, as JSON.")]
SslVerification = Annotated[
    bool,
    typer.Option("--ssl-verification/--no-ssl-verification", help="Verify the certificate of --publish."),
]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="List the checks that passed too.")]


@dataclass(frozen=True)
class Delivery:
    output: Path | None
    format: str | None
    fail_on: common.FailOn
    publish: str | None
    ssl_verification: bool
    config_file: Path | None = None
    verbose: bool = False
    logs: bool = False

    def finish(self, report: "TestReport") -> int:
        """Show, write and publish the report. Returns the exit code."""
        code = self.fail_on.exit_code(report.result)
        for step in (self._emit, self._publish):
            try:
                step(report)
            except TrothError as error:
                common.complain(error)
                code = code or 2
        return code

    def _emit(self, report: "TestReport") -> None:
        from troth.report import junit, markdown, terminal

        def on_terminal(color: bool) -> str:
            return terminal.render(report.runs, color=color, verbose=self.verbose, logs=self.logs)

        renderers = {
            "json": report.to_json,
            "junit": lambda: junit.render(report.runs),
            "markdown": lambda: markdown.render(report.runs),
        }
        common.emit(self.output, self.format, renderers, on_terminal)

    def _publish(self, report: "TestReport") -> None:
        if not self.publish:
            return
        from troth.api.workspace import Workspace
        from troth.report.publish import publish

        environment = Workspace.here(self.config_file).library.environment
        for run in report.runs:
            if run.contract_id and not run.dry_run:
                publish(run, self.publish, self.ssl_verification, environment)
