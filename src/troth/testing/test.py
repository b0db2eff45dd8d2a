"""`troth test`: live data against contracts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, date, datetime

from troth.base.errors import TrothError
from troth.base.findings import did_you_mean
from troth.base.text import comma_separated
from troth.checks.results import Run
from troth.dbt.finding import find_dbt_project
from troth.engines.protocol import DEFAULT_TIMEOUT, require_timeout
from troth.project.contracts import Prepared, prepare, require_table
from troth.project.discovery import find_contracts
from troth.project.workspace import StrPath, Workspace
from troth.run.finishing import unless_all_pending
from troth.run.loop import run_contracts
from troth.run.options import CATEGORIES, DIMENSIONS, Options, Selection
from troth.testing.recording import Recording
from troth.testing.remarks import with_pull_hints, with_upstream_failures
from troth.testing.report import TestReport
from troth.testing.source import DataSource, Places


def test(
    *paths: StrPath,
    server: str | None = None,
    data: object = None,
    target: str | None = None,
    profiles_dir: StrPath | None = None,
    project_dir: StrPath | None = None,
    engine: str | None = None,
    spark: object = None,
    schema_name: str | None = None,
    checks: str | Iterable[str] = (),
    dimension: str | Iterable[str] = (),
    quality_id: str | Iterable[str] = (),
    tag: str | Iterable[str] = (),
    filter: str | None = None,
    filters: Mapping[str, str] | None = None,
    metadata_only: bool = False,
    dry_run: bool = False,
    include_failed_samples: bool = False,
    as_of: date | str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    threads: int = 1,
    record: bool = False,
    history: StrPath | None = None,
    incremental: bool = False,
    config_file: StrPath | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> TestReport:
    """Check live data against contracts. The arguments are those of `troth test`.

    `data` stands in for the contracts' servers: a path or URL as for `--data`, an open DuckDB or psycopg
    connection, an Arrow, pandas or Polars table, or a mapping from table names to such tables.
    `target` is a dbt target, and each table is then tested where that puts it.
    `spark` is a Spark session, which then reads the files, the catalog tables, or the DataFrames in `data`.
    `progress` is told the share of the work that is done, and the contract at hand.

    Broken data, a mistake in a contract and a failed connection are all results. `TrothError` is raised
    only when the call itself makes no sense, as with a path that matches no contract, or when the runs
    cannot be recorded.
    """
    if filter and filters:
        raise TrothError("Give either --filter or --filters, not both.")
    require_timeout(timeout)
    selection = Selection(
        None if schema_name == "all" else schema_name,
        categories_of(checks),
        _names(dimension, "--dimension", DIMENSIONS),
        comma_separated(quality_id),
        comma_separated(tag),
    )
    workspace = Workspace.here(config_file)
    options = Options(
        as_of=moment_of(as_of),
        selection=selection,
        filter=filter,
        filters=filters or {},
        metadata_only=metadata_only,
        dry_run=dry_run,
        samples=include_failed_samples,
        threads=threads,
        waivers=workspace.project.waivers,
    )
    prepared = [prepare(path, workspace) for path in find_contracts(paths, workspace.project)]
    contracts = selected(prepared, options)
    source = DataSource(server, data, engine, spark, target, profiles_dir, project_dir)
    recording = Recording(
        history,
        options,
        is_on=bool(record or history or incremental),
        is_now=not as_of,
        is_incremental=incremental,
    )
    runs = run_tests(contracts, workspace, recording.begin(), source, timeout, progress)
    if not runs:
        raise TrothError("Nothing was checked: each contract is retired, and its tables are gone.")
    return recording.end(TestReport(tuple(unless_all_pending(runs)), source.name(workspace.project)))


test.__test__ = False  # type: ignore[attr-defined]  # or pytest would collect it wherever it is imported


def run_tests(
    contracts: Sequence[Prepared],
    workspace: Workspace,
    options: Options,
    source: DataSource,
    timeout: float,
    progress: Callable[[float, str], None] | None = None,
) -> list[Run]:
    """The runs, with remarks on dbt's last build and on failures upstream."""
    places = Places(source, workspace, contracts, timeout)
    places.require_valid()
    access = places.access()
    with access.connections:
        runs = run_contracts(contracts, workspace, options, access, progress=progress)
    if source.data is None and not options.dry_run and _may_have_dbt(source, workspace):
        from troth.testing.last_build import with_last_build

        runs = with_pull_hints(with_last_build(runs, workspace, places), workspace, source.project_dir)
    return with_upstream_failures(runs, workspace, source.project_dir)


def _may_have_dbt(source: DataSource, workspace: Workspace) -> bool:
    try:
        return bool(find_dbt_project(source.project_dir, workspace.project))
    except TrothError:  # the runs get a warning that says so
        return True


def selected(contracts: Sequence[Prepared], options: Options) -> Sequence[Prepared]:
    """Refuse a name that no contract knows, and leave out contracts of which nothing is selected."""
    selection = options.selection
    compiled = [prepared.compiled for prepared in contracts if prepared.compiled]
    for name in filter(None, (selection.table, *options.filters)):
        require_table(name, contracts)
    promises = [promise for each in compiled for promise in each.promises]
    for noun, wanted, known in (
        ("id", selection.quality_ids, {promise.quality_id or "" for promise in promises}),
        ("tag", selection.tags, {tag for promise in promises for tag in promise.tags}),
    ):
        if compiled and (unknown := wanted - known):
            name = min(unknown)
            raise TrothError(f"No quality rule has the {noun} `{name}`.", did_you_mean(name, known))

    def is_selected(prepared: Prepared) -> bool:
        if not prepared.compiled or prepared.has_mistakes or selection == Selection():
            return True
        return any(
            selection.admits(promise, prepared.compiled.contract) for promise in prepared.compiled.promises
        )

    return list(filter(is_selected, contracts)) or contracts


def categories_of(checks: str | Iterable[str]) -> frozenset[str]:
    """The categories of promises that `--checks` names."""
    return frozenset(CATEGORIES[name] for name in _names(checks, "--checks", CATEGORIES))


def _names(given: str | Iterable[str], flag: str, known: Iterable[str]) -> frozenset[str]:
    names = comma_separated(given)
    if unknown := names.difference(known):
        name = min(unknown)
        raise TrothError(
            f"{flag} does not know `{name}`.", did_you_mean(name, known) or f"Use {', '.join(known)}."
        )
    return names


def moment_of(as_of: date | str | None) -> datetime:
    try:
        moment = datetime.now(UTC) if as_of is None else datetime.fromisoformat(str(as_of))
    except ValueError:
        raise TrothError(
            f"--as-of does not understand `{as_of}`.", "Write it as 2030-01-31T06:00:00Z."
        ) from None
    return moment.replace(tzinfo=moment.tzinfo or UTC)
