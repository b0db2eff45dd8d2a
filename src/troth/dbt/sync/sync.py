"""`troth dbt sync`: the function, which plans the changes, writes them and reports."""

from dataclasses import replace
from typing import Literal

from troth.base import changes
from troth.base.errors import TrothError
from troth.base.findings import did_you_mean
from troth.dbt.sync.scope import DbtScope, Plan
from troth.project.contracts import require_table
from troth.project.workspace import StrPath, Workspace
from troth.report.sync import Mode, SyncReport

Resolution = Literal["name", "physicalName"]


def dbt_sync(
    *paths: StrPath,
    project_dir: StrPath | None = None,
    schema_name: str | None = None,
    model_resolution: Resolution | None = None,
    server: str | None = None,
    prune: bool = False,
    enforce: bool | None = None,
    severity: Literal["error", "warn"] | None = None,
    dry_run: bool = False,
    check: bool = False,
    config_file: StrPath | None = None,
) -> SyncReport:
    """Write contracts' columns, settings and tests into a dbt project. It needs neither dbt nor a warehouse.

    With `dry_run` or `check` nothing is written, and with `check` any change makes the report false.
    Raises `TrothError`, having written nothing, if a file cannot be edited safely.
    """
    scope = DbtScope(paths, project_dir, Workspace.here(config_file))
    if table := None if schema_name == "all" else schema_name:
        require_table(table, scope.chosen)
    _require_server(server, scope)
    flags = {"enforce": enforce, "severity": severity, "server": server, "model-resolution": model_resolution}
    options = replace(scope.options(flags), table=table, prune=prune)
    mode: Mode = "check" if check else "dry run" if dry_run else "write"
    plan = scope.plan(options)
    if not scope.chosen and not (plan.changes and (options.prune or mode != "write")):
        hint = (
            "To remove all that was generated from contracts, pass --prune." if plan.changes else "Name one."
        )
        raise TrothError(f"There is no *.odcs.yaml file in or below {scope.folder.resolve()}.", hint)
    if mode == "write":
        changes.apply(plan.changes)
    return report_of(plan, scope, mode)


def report_of(plan: Plan, scope: DbtScope, mode: Mode) -> SyncReport:
    tables = [
        table
        for rendering in plan.renderings.values()
        if not rendering.has_mistakes
        for table in rendering.tables
    ]
    return SyncReport(
        changes=tuple(plan.changes),
        notes=(*map(str, plan.replaced), *plan.notes),
        mode=mode,
        tests=sum(len(table.tests) for table in tables),
        _weakened=tuple(plan.weakened),
        _contracts=tuple(plan.run_of(each) for each in scope.chosen),
    )


def _require_server(name: str | None, scope: DbtScope) -> None:
    """Refuse a server that is not known, since its type would have chosen the SQL that is written."""
    own = (server for each in scope.chosen if each.compiled for server in each.compiled.contract.servers)
    known = [server.name for server in (*own, *scope.workspace.project.servers)]
    if name and known and name not in known:
        raise TrothError(
            f"There is no server `{name}`, only {', '.join(dict.fromkeys(known))}.", did_you_mean(name, known)
        )
