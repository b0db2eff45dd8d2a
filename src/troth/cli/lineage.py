"""`troth lineage`."""

from pathlib import Path
from typing import Any

import click

from troth.cli import common
from troth.cli.delivery import Delivery
from troth.tracing.lineage import lineage

trace_options = common.together(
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
    click.option("--dialect", metavar="NAME", help="The SQL dialect of --queries, if it is not dbt's."),
    click.option("--pg-stat-statements", is_flag=True, help="Also read PostgreSQL's query statistics."),
    click.option("--server", metavar="NAME", help="The server to read them from, or `all`."),
    common.outputs("json", "mermaid"),
    common.config_file,
    common.debug,
)


@click.command("lineage")
@trace_options
def command(name: str, delivery: Delivery, **options: Any) -> int:
    """Show what lies upstream and downstream of a table or column.

    NAME is a model, a source or a contract's table, with or without a column.

    Example: troth lineage fct_events.amount_cents --output lineage.mmd
    """
    return delivery.deliver(lineage(name, **options))
