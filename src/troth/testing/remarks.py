"""Remarks on finished runs: which command mends a dbt table's contract, and which failures lie upstream."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from troth.base.errors import TrothError
from troth.checks.results import Outcome, Run, UpstreamFailure
from troth.contract.model import Contract, Table
from troth.dbt.finding import find_dbt_project
from troth.project.workspace import StrPath, Workspace

PULL = "If the change is meant, `troth dbt pull` brings it into the contract."
_BUILD = "If the model already fits the contract, build it again."
_OF_SHAPE = ("model_exists", "undeclared_columns", "field_is_present", "field_type", "field_physical_type")


def with_pull_hints(runs: Sequence[Run], workspace: Workspace, project_dir: StrPath | None) -> list[Run]:
    """The same runs, in which a dbt table that is missing or has other columns says what to run."""
    if not any(_has_other_shape(outcome) for run in runs for outcome in run.outcomes):
        return list(runs)
    try:
        if not (folder := find_dbt_project(project_dir, workspace.project)):
            return list(runs)
        from troth.dbt.layout import Layout
        from troth.dbt.project import DbtProject
        from troth.dbt.sync.resolve import Resolver

        resolver = Resolver(Layout(DbtProject(folder)), by_physical_name=False)
    except TrothError:  # this only adds a hint
        return list(runs)

    def hinted(outcome: Outcome, path: str) -> Outcome:
        if _has_other_shape(outcome):
            contract = workspace.library.load(Path(path))
            tables = (table for table in contract.tables if table.label == outcome.promise.table)
            with suppress(TrothError):
                if any(resolver.existing(table, contract) for table in tables):
                    if outcome.promise.type == "model_exists":
                        return replace(outcome, hint="If dbt has not built it yet, run `dbt build`.")
                    guess = outcome.hint if outcome.promise.type == "field_is_present" else None
                    return replace(outcome, hint=" ".join(filter(None, (guess, PULL, _BUILD))))
        return outcome

    return [replace(run, outcomes=tuple(hinted(each, run.path) for each in run.outcomes)) for run in runs]


def _has_other_shape(outcome: Outcome) -> bool:
    """Whether the catalog, and not the values, differs from the contract."""
    is_broken = outcome.status in ("failed", "warning")
    return is_broken and outcome.promise.type in _OF_SHAPE and outcome.observed is None


def with_upstream_failures(
    runs: Sequence[Run], workspace: Workspace, project_dir: StrPath | None = None
) -> list[Run]:
    """The same runs, each knowing the other contracts' failures that lie upstream of its own."""
    if len({run.path for run in runs if run.result == "failed"}) < 2:
        return list(runs)
    try:
        return _explained(runs, workspace, project_dir)
    except Exception:  # this only adds a remark, so no state of dbt's files may cost the verdict
        logging.getLogger("troth").debug("Could not relate the failures", exc_info=True)
        return list(runs)


def _explained(runs: Sequence[Run], workspace: Workspace, project_dir: StrPath | None) -> list[Run]:
    from troth.tracing.loading import load_dependencies
    from troth.tracing.walk import upstream_among

    contracts = {run.path: workspace.library.load(Path(run.path)) for run in runs if run.outcomes}
    folder = Path(project_dir) if project_dir else None
    loaded = load_dependencies(workspace, contracts.values(), project_dir=folder)
    failed = {
        (place, table.label): loaded.nodes_of(contracts[run.path], table)
        for place, run in enumerate(runs)
        if run.result == "failed"
        for table in _failed_tables(run, contracts[run.path])
    }
    tested = {(run.path, run.server) for run in runs}
    found: dict[int, list[UpstreamFailure]] = {}
    for (place, table), causes in upstream_among(loaded.graph, failed).items():
        run = runs[place]
        for other, upstream in ((runs[at], name) for at, name in causes):
            # A failure on another server counts only for a contract that was not tested on this one.
            if other.path != run.path and (
                other.server == run.server or (other.path, run.server) not in tested
            ):
                found.setdefault(place, []).append(
                    UpstreamFailure(table, upstream, other.contract_id, other.path)
                )
    return [
        replace(run, upstream_failures=tuple(dict.fromkeys(found.get(place, ()))))
        for place, run in enumerate(runs)
    ]


def _failed_tables(run: Run, contract: Contract) -> Iterator[Table]:
    labels = {outcome.promise.table for outcome in run.outcomes if outcome.status == "failed"}
    return (table for table in contract.tables if table.label in labels or None in labels)
