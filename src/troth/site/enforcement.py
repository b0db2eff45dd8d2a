"""Where each promise is enforced. Every tool is asked for its real plan, and is credited with no more."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from troth.base.errors import TrothError
from troth.checks.compiler import Compiled
from troth.checks.measures import Orphans
from troth.checks.model import Check, Gap
from troth.checks.results import Outcome
from troth.checks.time_column import LOAD_ID
from troth.contract.model import Contract, Server
from troth.contract.server_types import server_keys, standard_type
from troth.contract.variables import SERVER_PLACEHOLDERS, conceal
from troth.dbt.engines import dbt_engines
from troth.dbt.layout import Layout, Node
from troth.dbt.sync import render as dbt
from troth.dbt.sync.scope import Plan
from troth.dbt.sync.wanted import Test
from troth.dbt.sync.weakening import weakening
from troth.dlt.schema_file import SUFFIX
from troth.dlt.sync import dlt_plan
from troth.engines.protocol import Settings
from troth.engines.registry import Connections, flavor_of
from troth.history.records import TrackRecord
from troth.linting.generated import dbt_plan
from troth.project.contracts import Prepared
from troth.project.servers import pinned_server
from troth.project.settings import Project
from troth.project.workspace import StrPath, Workspace
from troth.run.binding import Binder, Undated
from troth.run.options import Options
from troth.site.model import Coverage, Tool, ToolStatus
from troth.sql.assumed import assume

_STALE = "Its generated files are not current. Run `troth {} sync`."
_REFUSED = "`troth {} sync` refuses this contract."
_NO_TIME = "The contract names no time column, so only a run can show whether it is checked."
_ONLY_WARNS = "It only warns."


@dataclass
class _Statuses:
    """What one tool does about one contract's promises, by their keys."""

    tool: Tool
    by_key: dict[str, ToolStatus] = field(default_factory=dict)

    def grant(self, checks: Sequence[Check], obstacle: str | None, note: str = "") -> None:
        """Credit the tool with the checks, unless there is an obstacle."""
        is_unsynced = (obstacle or "").startswith((_STALE.format(self.tool), _REFUSED.format(self.tool)))
        status = ToolStatus(self.tool, not obstacle, obstacle or note, "unsynced" if is_unsynced else None)
        self.by_key |= {check.promise.key: status for check in checks}

    def explain(self, gaps: Sequence[Gap]) -> None:
        """Give the gaps' reasons for the promises that have no status yet."""
        for gap in gaps:
            self.by_key.setdefault(gap.promise.key, ToolStatus(self.tool, False, gap.reason))


class Enforcement:
    """What troth, dbt, dlt and OpenMetadata each do about the promises of a project."""

    def __init__(
        self,
        workspace: Workspace,
        prepared: Mapping[Path, Prepared],
        paths: Sequence[StrPath],
        openmetadata: bool = False,
    ) -> None:
        self.workspace = workspace
        self.notes: list[str] = []
        """Why a tool could not be asked."""
        self._engines = dbt_engines(workspace.project)
        self._by_contract: dict[Path, list[_Statuses]] = {}
        self._ask("dbt", _of_dbt(workspace, prepared, paths))
        self._ask("dlt", _of_dlt(workspace, paths))
        if openmetadata:
            self._ask("OpenMetadata", _of_openmetadata(workspace, paths))

    def coverage(self, compiled: Compiled, records: Sequence[TrackRecord]) -> list[Coverage]:
        contract = compiled.contract
        others = (each.by_key for each in self._by_contract.get(contract.path.resolve(), ()))
        tools = [
            _of_runner(compiled, self.workspace, self._engines) | _left_unchecked(compiled, records),
            *others,
        ]
        variables = {**self.workspace.project.variables, **contract.variables}

        def cover(entry: Check | Gap) -> Coverage:
            found = filter(None, (tool.get(entry.promise.key) for tool in tools))
            statuses = tuple(replace(status, note=conceal(status.note, variables)) for status in found)
            if isinstance(entry, Gap):
                gap = replace(entry, reason=conceal(entry.reason, variables))
                return Coverage(entry.promise, None, gap, statuses)
            expected = conceal(entry.expected, variables)
            return Coverage(entry.promise, expected, None, statuses, entry.severity == "warning")

        return [*map(cover, compiled.checks), *map(cover, compiled.gaps)]

    def _ask(self, tool: Tool, answers: Iterator[tuple[Path, _Statuses]]) -> None:
        """Take all of a tool's answers, or none if it fails on the way."""
        try:
            for path, of_tool in list(answers):
                self._by_contract.setdefault(path.resolve(), []).append(of_tool)
        except TrothError as error:
            what = "it" if tool == "OpenMetadata" else "its files"
            note = f"No promise is credited to {tool}, since {what} could not be checked. {error}"
            self.notes.append(conceal(note, self.workspace.library.variables))


def _of_runner(compiled: Compiled, workspace: Workspace, engines: Sequence[Server]) -> dict[str, ToolStatus]:
    """What `troth test` would check, by key. With no connection, tables are taken as described."""
    servers = _servers(compiled.contract, workspace.project)
    if not (servers or compiled.contract.is_retired):  # it is tested where dbt's target puts it
        servers = engines
    obstacles = [(server.name, _obstacles(compiled, server, workspace)) for server in servers]
    by_key = {
        gap.promise.key: ToolStatus("troth", False, f"{gap.reason} {gap.hint or ''}".rstrip())
        for gap in compiled.gaps
    }
    for check in compiled.checks:
        key = check.promise.key
        by_key[key] = _runner_status([(name, found.get(key)) for name, found in obstacles])
    return by_key


def _left_unchecked(compiled: Compiled, records: Sequence[TrackRecord]) -> dict[str, ToolStatus]:
    """The checks that the tables, as they turned out to be, let no server's last run make."""
    by_key = {}
    for key in (check.promise.key for check in compiled.checks):
        states = [record.verdicts[key] for record in records if key in record.verdicts]
        if states and all(state.status == "unchecked" for state in states):
            by_key[key] = ToolStatus("troth", False, f"The last run did not check it. {states[0].reason}")
    return by_key


def _servers(contract: Contract, project: Project) -> Sequence[Server]:
    """The servers to judge by. Those of troth.toml count if the contract has none, or as the default."""
    own = {server.name for server in contract.servers}
    default = (each for each in project.servers if each.name == project.server and each.name not in own)
    return (*contract.servers, *default) if own else project.servers


def _runner_status(obstacles: Sequence[tuple[str, str | None]]) -> ToolStatus:
    """A check's status, from each server's name and its obstacle there."""
    if not obstacles:
        return ToolStatus("troth", False, "The contract names no server.")
    able = [name for name, obstacle in obstacles if not obstacle]
    reasons = list(dict.fromkeys(obstacle for _, obstacle in obstacles if obstacle))
    if not able:
        return ToolStatus("troth", False, " ".join(reasons))
    return ToolStatus("troth", True, f"Only on {', '.join(able)}. {' '.join(reasons)}" if reasons else "")


def _obstacles(compiled: Compiled, server: Server, workspace: Workspace) -> dict[str, str]:
    """Why a check would not run on this server, by the promise's key."""
    try:
        if not any(check.table for check in compiled.checks):
            raise TrothError("The contract describes no table.")
        return dict([*_unbound(compiled, server), *_out_of_reach(compiled, server, workspace)])
    except TrothError as error:
        return {check.promise.key: error.message for check in compiled.checks}


def _unbound(compiled: Compiled, server: Server) -> Iterator[tuple[str, str]]:
    """The checks that cannot be bound to SQL for the server's engine, each with the reason."""
    flavor, contract = flavor_of(server), compiled.contract
    parents = (check.measure.parent for check in compiled.checks if isinstance(check.measure, Orphans))
    located = {table: assume(table, None, flavor) for table in (*contract.tables, *parents)}
    # As written, since a variable for the server's schema need not be set where the catalog is built.
    names = {key: text for key in SERVER_PLACEHOLDERS if (text := server.written(key))}
    options = Options(datetime.now(UTC))
    binder = Binder(flavor, contract, pinned_server(names), located, {}, options)
    for bound in binder.bind(compiled.checks, compiled.checks):
        if isinstance(bound, Gap) or (isinstance(bound, Outcome) and bound.status == "error"):
            yield bound.promise.key, bound.reason
        elif isinstance(bound, Undated) and not (server.holds_files or bound.scope.relation.find(LOAD_ID)):
            yield bound.check.promise.key, _NO_TIME


def _out_of_reach(compiled: Compiled, server: Server, workspace: Workspace) -> Iterator[tuple[str, str]]:
    """The relationships whose two tables no one query reaches, each with the reason."""
    address = Connections(Settings(workspace.library.environment, timeout=1)).address
    for check in compiled.checks:
        if not isinstance(check.measure, Orphans):
            continue
        namesakes = (each for each in check.measure.parent_contract.servers if each.name == server.name)
        if (theirs := next(namesakes, server)) is server:
            continue
        is_apart = _place(theirs) != _place(server)
        with suppress(TrothError):  # a driver or a variable may be missing here, and then the words decide
            is_apart = address(theirs) != address(server)
        if is_apart:
            yield check.promise.key, f"{check.measure.parent.label} is in another database."


def _place(server: Server) -> list[str | None]:
    type = standard_type(server.written_type)
    return [type, *map(server.written, server_keys(type).place)]


def _refusal(tool: Tool, gaps: Sequence[Gap]) -> str | None:
    """Why a sync refuses a contract, if it has a mistake."""
    mistakes = (gap.reason for gap in gaps if gap.kind == "mistake")
    return next((f"{_REFUSED.format(tool)} {reason}" for reason in mistakes), None)


def _of_dbt(
    workspace: Workspace, prepared: Mapping[Path, Prepared], paths: Sequence[StrPath]
) -> Iterator[tuple[Path, _Statuses]]:
    if not (plan := dbt_plan(workspace, prepared, paths)):
        return
    changed = {change.path for change in plan.changes}
    # Versions of one contract are synced together, so a mistake in one holds back the others.
    refusals = {
        each.contract.id: _refusal("dbt", each.gaps) for each in plan.renderings.values() if each.has_mistakes
    }
    for rendering in plan.renderings.values():
        of_tool, id = _Statuses("dbt"), rendering.contract.id
        obstacle = refusals.get(id) or (_STALE.format("dbt") if id in plan.stale else None)
        for table in rendering.tables:
            _dbt_table(
                of_tool, plan, rendering, table, obstacle or _why_not_built(plan.layout, table), changed
            )
        of_tool.explain(rendering.gaps)
        yield rendering.contract.path, of_tool


def _why_not_built(layout: Layout, table: dbt.RenderedTable) -> str | None:
    if not table.code:
        return f"The {table.node} is not written."
    written = Node("model", table.code.stem) if table.node.version else table.node
    return None if layout.is_enabled(written) else f"The {table.node} is disabled."


def _dbt_table(
    of_tool: _Statuses,
    plan: Plan,
    rendering: dbt.Rendering,
    table: dbt.RenderedTable,
    obstacle: str | None,
    changed: set[Path],
) -> None:
    described = plan.layout.described.get(replace(table.node, version=None))
    properties = described.file.path if described else None
    # `Plan.stale` speaks only of tests. The model's contract is in the properties file.
    is_stale = properties is None or properties in changed
    of_tool.grant(table.enforced, obstacle or (_STALE.format("dbt") if is_stale else None))
    for test in table.tests:
        keys = weakening(plan.layout, rendering, table, test, plan.is_plain)
        setting = f"dbt_project.yml sets `{keys[0]}` on its test." if keys else None
        of_tool.grant(test.checks, obstacle or setting, _severity_note(test))


def _severity_note(test: Test) -> str:
    return _ONLY_WARNS if test.severity != test.promised_severity else ""


def _of_dlt(workspace: Workspace, paths: Sequence[StrPath]) -> Iterator[tuple[Path, _Statuses]]:
    renderings, planned = dlt_plan(paths, workspace)
    stale = {change.path.name.removesuffix(SUFFIX) for change in planned}
    for rendering in renderings:
        of_tool, obstacle = _Statuses("dlt"), _refusal("dlt", rendering.gaps)
        if not obstacle and any(table.source.name in stale for table in rendering.tables):
            obstacle = _STALE.format("dlt")
        of_tool.grant(rendering.enforced, obstacle)
        of_tool.explain(rendering.gaps)
        yield rendering.contract.path, of_tool


def _of_openmetadata(workspace: Workspace, paths: Sequence[StrPath]) -> Iterator[tuple[Path, _Statuses]]:
    """What OpenMetadata enforces. A push proves nothing, so only an audit of the server earns it credit."""
    from troth.openmetadata.audit import audit_in

    audit = audit_in(workspace, paths, {}, None)
    for run, promises in zip(audit.runs, audit.states, strict=True):
        of_tool = _Statuses("OpenMetadata")
        for each in promises:
            note = each.reason or ""
            if each.last_run and not note:
                last = f"Its last result, at {each.last_run:%Y-%m-%d %H:%M} UTC, was {each.last_result}."
                note = f"It runs on the schedule `{each.schedule}`. {last}"
            enforces = each.state == "enforced"
            has_failed = enforces and each.last_result == "Failed"
            status = ToolStatus(of_tool.tool, enforces, note, "failed" if has_failed else None)
            of_tool.by_key[each.promise.key] = status
        of_tool.explain(run.gaps)
        yield Path(run.path), of_tool
