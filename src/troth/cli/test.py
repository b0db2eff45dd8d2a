import json
from datetime import datetime
from typing import Annotated

import typer
from typer import Option

from troth.cli import common, runs
from troth.errors import TrothError

Names = list[str] | None


def command(
    context: typer.Context,
    paths: common.Paths = None,
    server: Annotated[str | None, Option(metavar="NAME", help="The server to test, or `all`.")] = None,
    data: Annotated[
        str | None,
        Option(
            metavar="SOURCE",
            help="Test this instead: a data file or glob, a DuckDB file, or postgresql://host/db.",
        ),
    ] = None,
    schema_name: Annotated[
        str | None, Option(metavar="NAME", help="Only this table of the contract.")
    ] = None,
    checks: Annotated[
        Names, Option(metavar="LIST", help="Only these of properties, quality, slaProperties, custom.")
    ] = None,
    dimension: Annotated[
        Names, Option(metavar="LIST", help="Only checks of these quality dimensions.")
    ] = None,
    quality_id: Annotated[
        Names, Option(metavar="LIST", help="Only the quality rules with these ids.")
    ] = None,
    tag: Annotated[
        Names, Option(metavar="LIST", help="Only the quality rules with one of these tags.")
    ] = None,
    filter: Annotated[str | None, Option(metavar="SQL", help="Only rows that meet this predicate.")] = None,
    filters: Annotated[
        str | None, Option(metavar="JSON", help='A predicate for each table: {"orders": "id > 9"}.')
    ] = None,
    metadata_only: Annotated[
        bool, Option("--metadata-only/--no-metadata-only", help="Skip the checks that read rows.")
    ] = False,
    dry_run: Annotated[
        bool, Option("--dry-run/--no-dry-run", help="Print the SQL instead of running it.")
    ] = False,
    include_failed_samples: Annotated[
        bool,
        Option(
            "--include-failed-samples/--no-include-failed-samples",
            help="Show a few bad rows, without classified columns.",
        ),
    ] = False,
    as_of: Annotated[
        str | None, Option(metavar="TIME", help="Judge service levels at this ISO 8601 time.")
    ] = None,
    timeout: Annotated[float, Option(metavar="SECONDS", help="Cancel a query after this long.")] = 600,
    fail_on: common.FailOnOption = common.FailOn.ERROR,
    output: common.Output = None,
    output_format: runs.OutputFormat = None,
    publish: runs.Publish = None,
    ssl_verification: runs.SslVerification = True,
    verbose: runs.Verbose = False,
    logs: Annotated[bool, Option("--logs/--no-logs", help="Print every query that ran.")] = False,
    config_file: common.ConfigFile = None,
    debug: common.Debug = False,
) -> None:
    """Check live data against contracts.

    Example: troth test orders.odcs.yaml --server prod --output report.xml
    """
    from troth.api.test import test

    common.configure_logging(debug)
    config_file = config_file or context.obj
    format = common.choose_format(output, output_format, runs.FORMATS)
    with common.progress_bar(shown=not debug) as progress:
        report = test(
            *paths or (),
            server=server,
            data=data,
            schema_name=schema_name,
            checks=checks or (),
            dimension=dimension or (),
            quality_id=quality_id or (),
            tag=tag or (),
            filter=filter,
            filters=_filters(filters),
            metadata_only=metadata_only,
            dry_run=dry_run,
            include_failed_samples=include_failed_samples,
            as_of=_time(as_of),
            timeout=timeout,
            config_file=config_file,
            progress=progress,
        )
    delivery = runs.Delivery(output, format, fail_on, publish, ssl_verification, config_file, verbose, logs)
    raise typer.Exit(delivery.finish(report))


def _filters(text: str | None) -> dict[str, str] | None:
    try:
        filters = {} if text is None else json.loads(text)
    except ValueError:
        filters = None
    if not isinstance(filters, dict) or not all(
        isinstance(sql, str) and sql.strip() for sql in filters.values()
    ):
        hint = """Write it as --filters '{"orders": "id > 9"}'."""
        raise TrothError("--filters must be a JSON object from table names to SQL predicates.", hint)
    return filters


def _time(text: str | None) -> datetime | None:
    try:
        return None if text is None else datetime.fromisoformat(text)
    except ValueError:
        raise TrothError(
            f"--as-of does not understand `{text}`.", "Write it as 2030-01-31T06:00:00Z."
        ) from None
