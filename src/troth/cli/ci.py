"""`troth ci`."""

from pathlib import Path
from typing import Any

import click

from troth.cli import common
from troth.cli.delivery import Delivery, say
from troth.engines.protocol import DEFAULT_TIMEOUT
from troth.gate.annotations import annotations, write_step_summary
from troth.gate.ci import STAGES, ci

_FORMATS = ("json", "junit", "markdown", "html", "sarif")


@click.command("ci")
@common.paths
@click.option(
    "--base",
    metavar="GIT_REF",
    help="The git commit to compare with. By default, the pull request's base, or else the default branch.",
)
@click.option("--changed", is_flag=True, help="Build and test only what changed, and what lies downstream.")
@click.option(
    "--state",
    type=Path,
    metavar="DIR",
    help="Build only what differs from the manifest.json in this folder, and defer the rest.",
)
@common.bump
@click.option("--skip", metavar="LIST", multiple=True, help=f"Leave out these stages: {', '.join(STAGES)}.")
@click.option(
    "--server", metavar="NAME", help="The server to test. With dbt, it must be the target's database."
)
@click.option("--data", metavar="SOURCE", help="Without dbt: test this instead, as for `troth test`.")
@click.option("--target", metavar="NAME", help="The dbt target to build.")
@click.option("--profiles-dir", type=Path, metavar="DIR", help="The folder of dbt's profiles.yml.")
@click.option(
    "--json-schema",
    type=Path,
    metavar="FILE",
    help="Validate against this JSON Schema instead of the standard's.",
)
@common.checks
@common.as_of
@common.switch("metadata-only", "Skip the checks that read rows, and the comparison.")
@common.switch("include-failed-samples", "Show a few bad or changed rows, without classified columns.")
@common.timeout(DEFAULT_TIMEOUT)
@common.threads
@common.fail_on
@common.outputs(*_FORMATS)
@common.switch("json", "Print the JSON report, alone.")
@common.publish
@common.ssl_verification
@click.option(
    "-v", "--verbose", is_flag=True, help="Also show notes, repeats, long SQL and the checks that passed."
)
@common.logs
@common.config_file
@common.debug
def command(paths: tuple[str, ...], delivery: Delivery, **options: Any) -> int:
    """Check a pull request: lint, look for breaking changes, build with dbt, test, and compare.

    It runs the stages that the project has. With paths and no project, those are lint and test.

    Example: troth ci --base origin/main --output junit.xml --output comment.md
    """
    report = ci(*paths, progress=None if delivery.printed else _announce, **options)

    def tell_the_service() -> None:
        for line in annotations(report.stages, delivery.verbose):
            click.echo(line, err=bool(delivery.printed))  # noqa: TID251 - these are troth's own commands
        write_step_summary(lambda: report.to_markdown(delivery.verbose))

    return delivery.deliver(report, tell_the_service)


def _announce(stage: str) -> None:
    if stage == "build":  # the only one that may take long enough to look stuck
        say("Building with dbt. Its log is logs/dbt.log in the dbt project.", err=True)
