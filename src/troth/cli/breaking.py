"""`troth breaking`."""

from pathlib import Path
from typing import Any

import click

from troth.cli import common
from troth.cli.changelog import note_a_moved_base, sides
from troth.cli.delivery import Delivery
from troth.diff.breaking import breaking


@click.command("breaking")
@sides
@click.option(
    "--project-dir", type=Path, metavar="DIR", help="The dbt project, for impact and changed models."
)
@click.option(
    "--queries", type=Path, metavar="FILE", multiple=True, help="Query history, as for `troth impact`."
)
@click.option("--proposal", type=Path, metavar="FILE", help="Write a change proposal, in Markdown.")
@click.option(
    "--review", type=Path, metavar="FILE", help="Add what only a person can judge to this review file."
)
@common.bump
@common.fail_on
@common.outputs("json", "sarif", "markdown")
@common.config_file
@common.debug
def command(paths: tuple[str, ...], delivery: Delivery, **options: Any) -> int:
    """Find breaking changes, and exit 1 for one that no major version or waiver covers.

    Example: troth breaking --base origin/main --proposal proposal.md
    """
    report = breaking(*paths, **options)
    return delivery.deliver(report, lambda: note_a_moved_base(report, options))
