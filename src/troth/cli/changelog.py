"""`troth changelog`."""

from typing import Any

import click

from troth.base.text import printable
from troth.cli import common
from troth.cli.delivery import Delivery, say
from troth.diff.breaking import changelog
from troth.diff.report import ChangeReport
from troth.project.git import has_moved_on

sides = common.together(
    click.argument("paths", nargs=-1, metavar="OLD NEW | [PATH]..."),
    click.option(
        "--merge-base", is_flag=True, help="Compare with where this branch left --base, as `troth ci` does."
    ),
    click.option(
        "--base",
        metavar="GIT_REF",
        help="Compare the working tree with this git commit. By default, the default branch.",
    ),
    click.option(
        "--perspective",
        type=click.Choice(("consumer", "producer")),
        default="consumer",
        show_default=True,
        help="Judge changes as the data's consumer or as its producer.",
    ),
)
"""What is compared, and for whom."""


def note_a_moved_base(report: ChangeReport, options: dict[str, Any]) -> None:
    """A column that the base has gained since looks removed here, which few expect."""
    base = options["base"]
    if report.differences and base and not options["merge_base"] and has_moved_on(base):
        note = f"`{base}` has commits that this branch lacks, and they count as undone here."
        say(f"{printable(note)} --merge-base leaves them out.", err=True)


@click.command("changelog")
@sides
@common.outputs("json", "markdown")
@common.config_file
@common.debug
def command(paths: tuple[str, ...], delivery: Delivery, **options: Any) -> int:
    """List what changed between two files, two folders, or a commit and now. Exits 0 whatever it finds.

    Example: troth changelog --base v1.4.0 --output-format markdown
    """
    report = changelog(*paths, **options)
    return delivery.deliver(report, lambda: note_a_moved_base(report, options))
