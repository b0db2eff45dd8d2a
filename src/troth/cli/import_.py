import click

from troth.cli import import_database, import_dbt


@click.group("import")
def command() -> None:
    """Draft contracts from what another system already establishes."""


command.add_command(import_dbt.dbt)
command.add_command(import_database.postgres)
command.add_command(import_database.duckdb)
