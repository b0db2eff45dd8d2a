from pathlib import Path
from typing import Annotated

import typer

from troth.cli import common


def command(
    context: typer.Context,
    paths: common.Paths = None,
    json_schema: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Validate against this JSON Schema instead of the standard's."),
    ] = None,
    output: common.Output = None,
    output_format: Annotated[
        str | None, typer.Option(metavar="FORMAT", help="json, sarif or markdown.")
    ] = None,
    fail_on: common.FailOnOption = common.FailOn.ERROR,
    all_errors: Annotated[
        bool, typer.Option("--all-errors", hidden=True)
    ] = True,  # as datacontract-cli needs
    config_file: common.ConfigFile = None,
    debug: common.Debug = False,
) -> None:
    """Find every fault in contracts, without touching data.

    Example: troth lint contracts/ --output lint.sarif
    """
    from troth.api.lint import lint
    from troth.linting.linter import RULES
    from troth.report import findings

    common.configure_logging(debug)
    format = common.choose_format(output, output_format, ("json", "sarif", "markdown"))
    report = lint(*paths or (), json_schema=json_schema, config_file=config_file or context.obj)
    renderers = {
        "json": report.to_json,
        "sarif": lambda: findings.as_sarif(
            report.findings, {id: purpose for id, (_, purpose) in RULES.items()}
        ),
        "markdown": lambda: findings.as_markdown(report.findings, len(report.paths)),
    }
    common.emit(
        output, format, renderers, lambda color: findings.as_text(report.findings, len(report.paths), color)
    )
    raise typer.Exit(fail_on.exit_code(report.result))
