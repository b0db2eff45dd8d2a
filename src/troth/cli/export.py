"""`troth export FORMAT`."""

from pathlib import Path
from typing import Any

import click

from troth.cli import common
from troth.cli.delivery import Delivery

# Each format's purpose, and the file of its example.
_FORMATS = {
    "sql": ("CREATE TABLE in the server's dialect, with the constraints that it enforces.", "orders.sql"),
    "jsonschema": ("A JSON Schema for the records of one table.", "orders.schema.json"),
    "avro": ("An Avro schema for the records of one table.", "orders.avsc"),
    "pydantic-model": ("A Python module with a Pydantic model for each table.", "orders.py"),
    "dbt-models": ("dbt's YAML for the tables as models, with their tests.", "models/orders.yml"),
    "dbt-sources": ("dbt's YAML for the tables as sources, with their tests.", "models/sources.yml"),
    "mermaid": ("A Mermaid diagram of the tables and their relationships.", "orders.mmd"),
    "markdown": ("The whole contract as a Markdown page.", "orders.md"),
    "html": ("The whole contract as one HTML page.", "orders.html"),
}


@click.group("export", cls=common.Group)
def command() -> None:
    """Write a contract in another format, and list the promises that it leaves out.

    Example: troth export sql orders.odcs.yaml --dialect postgres
    """


def _add(format: str, purpose: str, file: str) -> None:
    example = f"Example: troth export {format} orders.odcs.yaml --output {file}"

    @command.command(format, help=f"{purpose}\n\n{example}")
    @click.argument("path", required=False)
    @click.option("--output", type=Path, metavar="FILE", help="Write this file instead of standard output.")
    @click.option("--server", metavar="NAME", help="The server whose schema and types are meant.")
    @click.option("--schema-name", metavar="NAME", help="Only this table.")
    @common.config_file
    @common.debug
    def run(**options: Any) -> int:
        from troth.exporting.export import export

        report = export(format, **options)
        if report.written:
            return Delivery().deliver(report)
        return Delivery(printed=format).deliver(report, document=report.text)

    if format == "sql":
        click.option("--dialect", metavar="ENGINE", help="Write this engine's SQL, not the server's.")(run)


for _format, _details in _FORMATS.items():
    _add(_format, *_details)
