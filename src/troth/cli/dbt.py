"""`troth dbt pull`, `troth dbt sync` and `troth dbt test`."""

from pathlib import Path
from typing import Any

import click

from troth.base.errors import TrothError
from troth.cli import common
from troth.cli.delivery import Delivery, say
from troth.dbt.sync.sync import dbt_sync
from troth.testing.dbt_test import dbt_test

_RESOLUTIONS = click.Choice(("name", "physicalName"))
_project_options = common.together(
    common.paths,
    click.option("--project-dir", type=Path, metavar="DIR", help="The folder of dbt_project.yml."),
    click.option("--schema-name", metavar="NAME", help="Only this table of the contract."),
    click.option("--server", metavar="NAME", help="The server that dbt builds on, which chooses the SQL."),
    click.option("--target", metavar="NAME", help="The dbt target to use."),
    click.option("--profiles-dir", type=Path, metavar="DIR", help="The folder of dbt's profiles.yml."),
)


@click.group("dbt", cls=common.Group)
def command() -> None:
    """Keep contracts and a dbt project in step, and run the contracts' tests with dbt.

    Example: troth dbt pull
    """


@command.command("pull")
@click.option("--select", metavar="SELECTOR", help="Only what this selector of dbt's matches.")
@click.option("--owner", metavar="NAME", help="The team for each contract that has no owner.")
@click.option("--target", metavar="NAME", help="Read this dbt target's tables, and build none.")
@click.option("--project-dir", type=Path, metavar="DIR", help="The folder of dbt_project.yml.")
@click.option("--profiles-dir", type=Path, metavar="DIR", help="The folder of dbt's profiles.yml.")
@common.switch("dry-run", "Show the changes as a diff, and write nothing.")
@common.outputs("json")
@click.option("-v", "--verbose", is_flag=True, help="List every change.")
@common.config_file
@common.debug
def pull(delivery: Delivery, **options: Any) -> int:
    """Write or update the contracts from the dbt project, and then sync. The first time, it sets troth up.

    It exits 1 if dbt and a contract have both changed one thing.

    Example: troth dbt pull --owner analytics
    """
    from troth.pulling.pull import dbt_pull

    return delivery.deliver(dbt_pull(**options))


@command.command("sync")
@_project_options
@click.option(
    "--model-resolution",
    type=_RESOLUTIONS,
    help="Which key of a table names its dbt model. By default, `name`.",
)
@common.switch("prune", "Remove columns and tags that the contract does not declare.")
@common.switch("enforce", "Have dbt fail the build of a model whose columns or types differ.", default=None)
@click.option(
    "--severity", type=click.Choice(("error", "warn")), help="`warn` makes every generated test only warn."
)
@common.switch("dry-run", "Show the changes as a diff, and write nothing.")
@click.option("--check", is_flag=True, help="As --dry-run, and exit 1 if there are changes.")
@click.option(
    "--run-tests/--skip-tests",
    help="Then run `troth dbt test`. --output and --publish get its report.",
)
@common.run_outputs
@common.config_file
@common.debug
def sync(
    paths: tuple[str, ...],
    run_tests: bool,
    target: str | None,
    profiles_dir: Path | None,
    delivery: Delivery,
    **options: Any,
) -> int:
    """Write contracts' columns, settings and tests into a dbt project.

    With no PATH, the project's contracts, else every *.odcs.yaml below the dbt project.

    Example: troth dbt sync --project-dir warehouse --enforce
    """
    if run_tests and (options["check"] or options["dry_run"]):
        raise TrothError("--run-tests needs the files that --check and --dry-run do not write.")
    formats = {delivery.printed, *delivery.files.values()}
    if not run_tests and (delivery.publish or formats - {None, "json"}):
        raise TrothError("Without --run-tests there are no results to publish, and the only format is json.")
    report = dbt_sync(*paths, **options)
    if not run_tests:
        return delivery.deliver(report)
    say(f"{report}\n", err=True)  # what it refused, `dbt_test` refuses too, and so sets the exit code
    shared = {
        name: options[name]
        for name in ("project_dir", "schema_name", "model_resolution", "server", "config_file")
    }
    return delivery.deliver(dbt_test(*paths, target=target, profiles_dir=profiles_dir, **shared))


@command.command("test")
@_project_options
@click.option(
    "--model-resolution", type=_RESOLUTIONS, help="As given to `troth dbt sync`. By default, whichever fits."
)
@common.run_outputs
@common.config_file
@common.debug
def test(paths: tuple[str, ...], delivery: Delivery, **options: Any) -> int:
    """Run the contracts' tests with your own dbt. No project file changes.

    Example: troth dbt test orders.odcs.yaml --target ci
    """
    return delivery.deliver(dbt_test(*paths, **options))
