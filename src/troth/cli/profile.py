"""`troth profile`."""

from pathlib import Path
from typing import Any

import click

from troth.base import inputs
from troth.base.errors import TrothError
from troth.cli import common
from troth.cli.delivery import Delivery, progress_bar, write
from troth.engines.protocol import DEFAULT_TIMEOUT
from troth.profiling.profile import profile
from troth.project.servers import DUCKDB_SUFFIXES


@click.command("profile")
@click.argument("table", metavar="[WHAT]", required=False)
@click.option(
    "--data", metavar="SOURCE", help="Where the table is: data files, a DuckDB file, or a database's URL."
)
@click.option("--server", metavar="NAME", help="The table's server, from its contract or troth.toml.")
@click.option(
    "--contract",
    type=Path,
    metavar="FILE",
    help="The table's contract. By default, the one that describes it.",
)
@click.option(
    "--schema", metavar="NAME", multiple=True, help="Of a database, only this schema. May be repeated."
)
@click.option(
    "--output",
    type=Path,
    metavar="PATH",
    help="Draft a contract (.yaml) or a folder of them, or save the figures (.json).",
)
@common.output_format(["json"], "Without --output, the figures alone go to standard output.")
@click.option(
    "--review",
    type=Path,
    metavar="FILE",
    help="The file for the questions. By default, REVIEW.md beside the contract.",
)
@click.option(
    "--values", is_flag=True, help="Write ranges and frequent values too, except those of classified columns."
)
@click.option("--overwrite", is_flag=True, help="Replace the file that --output names.")
@common.timeout(DEFAULT_TIMEOUT)
@common.config_file
@common.debug
def command(table: str | None, output: Path | None, output_format: str | None, **options: Any) -> int:
    """Measure tables, draft their contracts, and list the open questions.

    WHAT is a table's name, a data file, a database, a folder of data files, or contracts. By default it is
    the database of --data or --schema, or else the project's contracts.

    Example: troth profile shop.duckdb --output contracts
    """
    suffix = output.suffix.lower() if output else None
    is_whole = not table or "://" in table or table.endswith(DUCKDB_SUFFIXES) or Path(table).is_dir()
    is_folder = output and (output.is_dir() or (not suffix and (is_whole or not output_format)))
    draft = output if is_folder or suffix in (".yaml", ".yml") else None
    figures = None if draft else output
    if figures and not output_format and suffix != ".json":
        raise TrothError(f"Cannot tell a format from {figures}.", "End its name in .odcs.yaml or in .json.")
    if figures:
        for given in filter(None, (table, options["data"], options["contract"])):
            inputs.add(Path(given))
        inputs.spare(figures)  # before the review file is written
        _spare_other_files(figures, options["overwrite"])
    with progress_bar() as progress:
        report = profile(table, output=draft, progress=progress, **options)
    if not figures:
        return Delivery(printed=output_format).deliver(report)
    saved = report if options["values"] else report.without_values()
    return Delivery().deliver(report, lambda: write(saved, figures, "json"))


def _spare_other_files(figures: Path, overwrite: bool) -> None:
    """Data and contracts may be JSON too, so only earlier figures are replaced unasked."""
    if figures.name.lower().endswith(".odcs.json"):
        raise TrothError("A contract is drafted in YAML.", f"Try {figures.with_suffix('.yaml')}.")
    if figures.is_file() and not overwrite and not _is_replaceable(figures):
        hint = "Choose another name, or pass --overwrite."
        raise TrothError(f"{figures} already exists, and is not a profile.", hint)


def _is_replaceable(file: Path) -> bool:
    try:
        with file.open("rb") as stream:
            start = stream.read(100).split()
    except OSError:
        return False
    return not start or (
        start[:2] == [b"{", b'"formatVersion":'] and start[3:4] in ([b'"table":'], [b'"tables":'])
    )
