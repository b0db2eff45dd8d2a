"""`troth import`: from a dbt project, from a file in another format, or from a database's catalog."""

from pathlib import Path
from typing import Any

import click

from troth.cli import common
from troth.cli.delivery import Delivery
from troth.contract.server_types import ENGINES, server_keys

_DRAFTED = "--output orders.odcs.yaml"
# Each format's purpose, and the arguments of its example.
_FORMATS = {
    "sql": ("Draft a contract from CREATE TABLE statements.", f"schema.sql --dialect postgres {_DRAFTED}"),
    "csv": ("Draft a contract from a CSV file's header and values.", f"orders.csv {_DRAFTED}"),
    "parquet": ("Draft a contract from a Parquet file's schema.", f"orders.parquet {_DRAFTED}"),
    "json": ("Draft a contract from JSON records.", f"orders.jsonl {_DRAFTED}"),
    "jsonschema": ("Draft a contract from a JSON Schema.", f"orders.schema.json {_DRAFTED}"),
    "avro": ("Draft a contract from an Avro schema or data file.", f"orders.avsc {_DRAFTED}"),
    "odcs": (
        "Upgrade an ODCS 3.0 or 3.1 contract to 3.2 in place, keeping its comments.",
        "orders.odcs.yaml",
    ),
}

_database_options = common.together(
    click.option(
        "--output",
        type=Path,
        required=True,
        metavar="FOLDER",
        help="The folder to write SCHEMA/TABLE.odcs.yaml in.",
    ),
    click.option("--schema", metavar="NAME", multiple=True, help="Only this schema. May be repeated."),
    click.option("--table", metavar="NAME", multiple=True, help="Only this table or view. May be repeated."),
    click.option("--owner", metavar="NAME", help="The team that owns them."),
    click.option("--overwrite", is_flag=True, help="Replace contracts that are already there."),
    common.output_format(["json"], "Print the report as JSON."),
    common.config_file,
    common.debug,
)


@click.group("import", cls=common.Group)
def command() -> None:
    """Draft contracts from a database, a dbt project, a schema or a data file.

    Example: troth import sql --source schema.sql --dialect postgres --output orders.odcs.yaml
    """


@command.command("dbt")
@click.option(
    "--source", type=Path, required=True, metavar="PATH", help="A dbt project's folder, or its manifest.json."
)
@click.option("--output", type=Path, required=True, metavar="DIR", help="The folder for the contracts.")
@click.option("--overwrite", is_flag=True, help="Replace contracts that are already there.")
@common.debug
def dbt(source: Path, output: Path, overwrite: bool) -> int:
    """Write a contract for each model, seed, snapshot and source, with the tests that it has.

    Run `dbt docs generate` first, for the columns and their types. In dbt 2, that is
    `dbt compile --write-catalog`.

    Example: troth import dbt --source warehouse --output contracts
    """
    from troth.importing.dbt.import_dbt import import_dbt

    return Delivery().deliver(import_dbt(source, output, overwrite=overwrite))


def _add_format(format: str, purpose: str, example: str) -> None:
    otherwise = "the source" if format == "odcs" else "standard output"

    @command.command(format, help=f"{purpose}\n\nExample: troth import {format} --source {example}")
    @click.option("--source", required=True, metavar="FILE", help="What to read.")
    @click.option("--output", type=Path, metavar="FILE", help=f"Write this file instead of {otherwise}.")
    @click.option("--overwrite", is_flag=True, help="Replace the --output file if it is already there.")
    @common.debug
    def run(**options: Any) -> int:
        from troth.importing.import_contract import import_contract

        report = import_contract(format, **options)
        has_file = options["output"] or format == "odcs"
        return Delivery().deliver(report, document=None if has_file else report.text)

    if format == "sql":
        help = "The SQL dialect, such as postgres or snowflake."
        click.option("--dialect", metavar="NAME", help=help)(run)
    if format != "odcs":
        click.option("--id", metavar="ID", help="The contract's id. By default the file's name.")(run)
        click.option("--owner", metavar="NAME", help="The team that owns it.")(run)


@command.command("postgres")
@click.option("--source", required=True, metavar="URL", help="postgresql://host/database, or only the host.")
@click.option("--port", type=click.IntRange(1, 65535), metavar="PORT", help="The port, if --source has none.")
@click.option("--database", metavar="NAME", help="The database, if --source has none.")
@_database_options
def postgres(**options: Any) -> int:
    """Write a contract for each table and view, from PostgreSQL's catalog.

    Example: troth import postgres --source postgresql://localhost/shop --schema sales --output contracts
    """
    return _import_database("postgres", **options)


@command.command("duckdb")
@click.option("--source", required=True, metavar="FILE", help="The database.")
@_database_options
def duckdb(**options: Any) -> int:
    """Write a contract for each table and view, from what DuckDB's catalog establishes.

    Example: troth import duckdb --source shop.duckdb --output contracts
    """
    return _import_database("duckdb", **options)


@command.command("spark")
@click.option(
    "--catalog",
    "source",
    default="",
    metavar="NAME",
    help="The catalog that has the schema. By default the session's own.",
)
@_database_options
def spark(**options: Any) -> int:
    """Write a contract for each table and view of a schema in Spark.

    The session is the one at SPARK_REMOTE. Test the contracts with --engine spark.

    Example: troth import spark --schema sales --output contracts
    """
    return _import_database("spark", **options)


def _add_engine(engine: str, place: str, title: str, example: str) -> None:
    purpose = f"Write a contract for each table and view of a schema in {title}."
    help = f"{purpose}\n\nExample: troth import {engine} --source {example} --output contracts"
    source = ("--source", "--project") if place == "project" else ("--source",)

    @command.command(engine, help=help)
    @click.option(
        *source, "source", required=True, metavar="NAME", help=f"The {place}, or a {engine}:// URL."
    )
    @click.option("--port", type=click.IntRange(1, 65535), metavar="PORT", help="The port, if it has one.")
    @click.option(
        "--database", "--catalog", "--dataset", "database", metavar="NAME", help="What holds the tables."
    )
    @_database_options
    def run(**options: Any) -> int:
        return _import_database(engine, **options)


def _import_database(engine: str, output_format: str | None, **options: Any) -> int:
    from troth.importing.database import import_database

    return Delivery(printed=output_format).deliver(import_database(engine, **options))


for _format, _details in _FORMATS.items():
    _add_format(_format, *_details)
for _engine, _row in ENGINES.items():
    if _row.import_help:
        _add_engine(_engine, server_keys(_engine).levels[0], *_row.import_help)
