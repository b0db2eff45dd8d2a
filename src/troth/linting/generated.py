"""Whether generated files are current. Lint asks each sync for its plan, so the two cannot disagree."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.findings import Finding, Span
from troth.checks.model import Gap
from troth.contract.model import Contract
from troth.contract.nodes import leaves
from troth.dbt.layout import Layout, find_layout
from troth.dbt.project import dbt_version
from troth.dbt.release import Version, installed_version
from troth.dbt.sync import markers
from troth.dbt.sync.scope import DbtScope, Plan
from troth.dlt.names import mentions_source
from troth.linting.linter import Linted, found
from troth.linting.structure import migrating
from troth.linting.survey import Survey
from troth.project.contracts import Prepared, prepared_from
from troth.project.settings import Project
from troth.project.workspace import StrPath, Workspace

_OLDER_SHAPES: tuple[Version, ...] = ((2, 0, 0), (1, 9, 99), (1, 8, 99))
_STALE = {
    "create": "A generated file is missing.",
    "update": "This file is not what the contracts generate.",
    "delete": "No contract generates this file any more.",
}


def generators(project: Project, layout: Layout | None) -> list[str]:
    """The tools for which a project has generated files, or asks for them."""
    from troth.dlt.sync import DEFAULT_FOLDER

    schemas = project.dlt_schema_dir or project.root / DEFAULT_FOLDER
    has_dbt = layout and (project.has_dbt_table or was_synced(layout))
    has_dlt = project.dlt_schema_dir or (project.file and any(schemas.glob("*.schema.yaml")))
    return [tool for tool, has in (("dbt", has_dbt), ("dlt", has_dlt)) if has]


def check_dbt_files(
    workspace: Workspace, linted: Sequence[Linted], survey: Survey, layout: Layout, faulty: Container[str]
) -> Iterator[Finding]:
    """The faults in dbt's generated files. Files that are `faulty` already explain sync's refusal."""
    if not (workspace.project.has_dbt_table or was_synced(layout)):
        return
    try:
        plan = _closest_plan(
            DbtScope((), layout.project.folder, workspace, _ready(linted, workspace)), layout
        )
    except TrothError as error:
        yield found("cannot-generate", error.message, survey.dbt_file or Span(""), error.hint)
        return
    yield from drift_in(plan)
    windows = {claim.contract.path: claim.table.node.span for claim in migrating(survey)}
    for rendering in plan.renderings.values():
        gaps = rendering.gaps
        if span := windows.get(rendering.contract.path):
            rivalry = [gap for gap in gaps if gap.rule == "dbt-node"]
            gaps = [gap for gap in gaps if gap not in rivalry]
            message = "Two major versions share one dbt node, so its generated tests follow neither."
            if rivalry:
                yield found("migration-window", message, span, rivalry[0].hint)
        yield from _refusals(gaps, faulty, "dbt")


def drift_in(plan: Plan) -> Iterator[Finding]:
    """What `troth dbt sync --check` would fail on."""
    pullable = {each.path for each in plan.replaced if each.can_be_pulled}
    for change in plan.changes:
        finding = stale_file(change, "dbt")
        hint = "If the contract changed, run `troth dbt sync`. To keep an edit here, run `troth dbt pull`."
        yield replace(finding, hint=hint) if change.path in pullable else finding
    yield from plan.weakened


def check_dlt_files(workspace: Workspace, survey: Survey, faulty: Container[str]) -> Iterator[Finding]:
    project = survey.project
    folder = project.dlt_schema_dir or project.root / "schemas" / "import"
    has_files = any(folder.glob("*.schema.yaml"))
    names_a_source = any(mentions_source(claim.table, claim.contract) for claim in survey.claims)
    if not (has_files or names_a_source):
        return

    from troth.dlt.sync import run_dlt_sync

    try:
        report = run_dlt_sync(workspace, (), "check")
    except TrothError as error:
        if names_a_source:  # or else the files are not troth's, and there was nothing to do
            yield found("cannot-generate", error.message, Span(str(project.file)), error.hint)
        return
    yield from (stale_file(change, "dlt") for change in report.changes)
    yield from _refusals(report.gaps, faulty, "dlt")


def dbt_plan(
    workspace: Workspace, prepared: Mapping[Path, Prepared], paths: Sequence[StrPath]
) -> Plan | None:
    """The plan by which lint would judge these contracts' files. None where nothing is synced to dbt."""
    layout = find_layout(workspace.project)
    if not (layout and (workspace.project.has_dbt_table or was_synced(layout))):
        return None
    defers = any(each.compiled and _generates_variables(each.compiled.contract) for each in prepared.values())
    scope = DbtScope(paths, layout.project.folder, workspace, dict.fromkeys(prepared) if defers else prepared)
    return _closest_plan(scope, layout)


def was_synced(layout: Layout) -> bool:
    marked = any(markers.read(described.entry) for described in layout.described.values())
    has_folder = any((folder / markers.KEY).is_dir() for folder in layout.project.folders("test"))
    return marked or has_folder or bool(layout.lock.options(layout.project.name))


def _ready(linted: Sequence[Linted], workspace: Workspace) -> dict[Path, Prepared | None]:
    """The contracts as lint compiled them, for sync, unless a variable must stay one in what it writes."""
    if any(each.compiled and _generates_variables(each.compiled.contract) for each in linted):
        return dict.fromkeys(each.path for each in linted)
    return {
        each.path: prepared_from(each.path, each.compiled, each.invalid, workspace) if each.compiled else None
        for each in linted
    }


def _generates_variables(contract: Contract) -> bool:
    """Whether a variable would reach a generated file. Of a server, only the schema does."""
    promises = (node for key, node in contract.node.entries.items() if key != "servers")
    in_promises = any(scalar.has_variable for node in promises for _, scalar in leaves(node))
    return in_promises or any("${" in (server.written_schema or "") for server in contract.servers)


def _closest_plan(scope: DbtScope, layout: Layout) -> Plan:
    """The plan with the fewest changes, of all the ways to sync that troth.toml and this machine allow."""
    project = scope.workspace.project
    options = scope.options()
    version = dbt_version(layout.project, project.dbt_version, may_run=False)
    plans = [scope.plan(options, version, layout)]
    if not plans[0].changes:
        return plans[0]
    tables = (table for each in plans[0].renderings.values() for table in each.tables)
    if any(table.code is None and table.table.name != table.table.physical_name for table in tables):
        plans.append(scope.plan(replace(options, by_physical_name=True), version))
    if not (plans[0].stale or project.dbt_version or installed_version(may_run=False)):
        plans += (scope.plan(options, older) for older in _OLDER_SHAPES if older < version)
    return min(plans, key=lambda plan: len(plan.changes))


def stale_file(change: Change, tool: str) -> Finding:
    pairs = zip_longest((change.before or "").splitlines(), (change.after or "").splitlines())
    line = next((number for number, (old, new) in enumerate(pairs, 1) if old != new), 1)
    span = Span(change.path.as_posix(), max(1, min(line, len((change.before or "").splitlines()))))
    hint = f"Run `troth {tool} sync`; with --check it shows the difference."
    if tool == "dlt" and change.action == "create":
        hint = "Run `troth dlt sync`. If it is kept in another folder, set `schema_dir` under [dlt]."
    return found("stale-generated-file", _STALE[change.action], span, hint)


def _refusals(gaps: Iterable[Gap], faulty: Container[str], tool: str) -> Iterator[Finding]:
    for gap in gaps:
        if gap.kind == "mistake" and gap.promise.span.path not in faulty:
            message = f"`troth {tool} sync` refuses this contract. {gap.reason}"
            yield found("cannot-generate", message, gap.promise.span, gap.hint)
