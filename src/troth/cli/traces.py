"""The options that `lineage` and `impact` share."""

from pathlib import Path

import click

from troth.cli import common

FORMATS = ("json", "mermaid")


def options(command: common.F) -> common.F:
    for option in reversed(
        (
            click.argument("name"),
            click.option("--project-dir", type=Path, metavar="DIR", help="The dbt project."),
            click.option(
                "--target-path", type=Path, metavar="DIR", help="Where dbt wrote its artifacts, as for dbt."
            ),
            click.option(
                "--queries",
                type=Path,
                metavar="FILE",
                multiple=True,
                help="Query history as SQL, CSV or JSON Lines. May be repeated.",
            ),
            click.option("--dialect", metavar="NAME", help="The SQL of --queries, if it is not dbt's."),
            click.option(
                "--pg-stat-statements", is_flag=True, help="Also read PostgreSQL's query statistics."
            ),
            click.option("--server", metavar="NAME", help="The server to read them from, or `all`."),
            common.outputs(*FORMATS),
            common.config_file,
            common.debug,
        )
    ):
        command = option(command)
    return command
