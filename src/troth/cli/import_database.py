"""`troth import postgres` and `troth import duckdb`."""

from pathlib import Path
from typing import Any, Literal

import click

from troth.cli import common


def _options(command: common.F) -> common.F:
    for option in (
        common.debug,
        common.config_file,
        click.option(
            "--output-format",
            type=click.Choice(("json",), case_sensitive=False),
            help="Print the report as JSON.",
        ),
        click.option("--overwrite", is_flag=True, help="Replace contracts that are already there."),
        click.option("--owner", metavar="NAME", help="The team that owns them."),
        click.option("--table", metavar="NAME", multiple=True, help="Only this relation. May be repeated."),
        click.option("--schema", metavar="NAME", multiple=True, help="Only this schema. May be repeated."),
        click.option(
            "--output",
            type=Path,
            required=True,
            metavar="FOLDER",
            help="Gets SCHEMA/TABLE.odcs.yaml for each.",
        ),
    ):
        command = option(command)
    return command


@click.command("postgres")
@click.option("--source", required=True, metavar="URL", help="postgresql://host/database, or only the host.")
@click.option("--port", type=click.IntRange(1, 65535), metavar="PORT", help="The port, if --source has none.")
@click.option("--database", metavar="NAME", help="The database, if --source has none.")
@_options
def postgres(**options: Any) -> int:
    """Write a contract for each table and view, from what PostgreSQL's catalog establishes.

    Example: troth import postgres --source postgresql://localhost/shop --schema sales --output contracts
    """
    return _run("postgres", **options)


@click.command("duckdb")
@click.option("--source", required=True, metavar="FILE", help="The database.")
@_options
def duckdb(**options: Any) -> int:
    """Write a contract for each table and view, from what DuckDB's catalog establishes.

    Example: troth import duckdb --source shop.duckdb --output contracts
    """
    return _run("duckdb", **options)


def _run(engine: Literal["postgres", "duckdb"], output_format: str | None, **options: Any) -> int:
    from troth.api.import_database import import_database

    report = import_database(engine, **options)
    common.emit(None, output_format, {"json": report.to_json}, report.text)
    return 0
