"""The functions `breaking` and `changelog`: compare two sides, judge each change, and trace its impact."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Literal

from troth.base import inputs
from troth.base.errors import TrothError
from troth.base.findings import Span, did_you_mean
from troth.checks.compiler import Compiled
from troth.checks.measures import Orphans
from troth.contract.model import Contract, Server, Table
from troth.contract.variables import Deferred
from troth.dbt.engines import dbt_engines
from troth.dbt.finding import find_dbt_project
from troth.dbt.layout import Layout
from troth.dbt.project import DbtProject
from troth.diff.contract import compare
from troth.diff.documents import write_proposal, write_review
from troth.diff.model import Delta, Difference, Revision
from troth.diff.model_sql import ModelSql
from troth.diff.report import ChangeReport
from troth.diff.rules import RULES, Judge
from troth.diff.sides import Sides, from_base, from_paths
from troth.engines.registry import flavor_for, flavor_named
from troth.project.contracts import mistakes
from troth.project.discovery import find_contracts
from troth.project.git import fork_point
from troth.project.waivers import UNCHECKED
from troth.project.workspace import StrPath, Workspace
from troth.sql.flavor import Flavor
from troth.tracing.from_queries import QuerySources
from troth.tracing.loading import load_dependencies
from troth.tracing.model import Trace

Perspective = Literal["consumer", "producer"]


def changelog(
    *paths: StrPath,
    base: str | None = None,
    merge_base: bool = False,
    perspective: Perspective = "consumer",
    config_file: StrPath | None = None,
) -> ChangeReport:
    """List what changed: between two files or folders, or since the git commit `base`.

    With `merge_base`, since this branch left `base`.
    Raises `TrothError` if a side cannot be read, or the new one has a mistake that the old did not.
    """
    workspace, sides = _open(Workspace.here(config_file), paths, base, merge_base)
    return replace(_report(sides, _revisions(sides, workspace, perspective, None)), judged=False)


@inputs.recording()
def breaking(
    *paths: StrPath,
    base: str | None = None,
    merge_base: bool = False,
    perspective: Perspective = "consumer",
    project_dir: StrPath | None = None,
    queries: Sequence[StrPath] = (),
    proposal: StrPath | None = None,
    review: StrPath | None = None,
    config_file: StrPath | None = None,
) -> ChangeReport:
    """List what changed, whether it breaks, and what it reaches; given `base`, dbt models' SQL counts too.

    The arguments are those of `changelog`. `proposal` and `review` are Markdown files to write. What people
    have written in them is never lost.
    """
    workspace, sides = _open(Workspace.here(config_file), paths, base, merge_base)
    folder, sources = Path(project_dir) if project_dir else None, QuerySources(list(map(Path, queries)))
    dbt = find_dbt_project(folder, workspace.project) if sides.commit else None
    revisions = _revisions(sides, workspace, perspective, Layout(DbtProject(dbt)) if dbt else None)
    revisions = _with_impact(revisions, sides, workspace, folder, sources)
    if proposal:
        write_proposal(Path(proposal), revisions)
    if review:
        write_review(Path(review), revisions, sides.new)
    return _report(sides, revisions)


def breaking_since(
    base: str, paths: Sequence[StrPath], workspace: Workspace, layout: Layout | None
) -> ChangeReport:
    """The report of `breaking` for the gate, which has already read the dbt project's `layout`."""
    workspace, sides = _open(workspace, paths, base, merge_base=False)
    revisions = _revisions(sides, workspace, "consumer", layout)
    folder = layout.project.folder if layout else None
    return _report(sides, _with_impact(revisions, sides, workspace, folder, QuerySources()))


def _open(
    plain: Workspace, paths: Sequence[StrPath], base: str | None, merge_base: bool
) -> tuple[Workspace, Sides]:
    """The two sides, and the workspace that read them, in which a variable may be unset."""
    variables = Deferred(plain.library.environment, only_unset=True)
    workspace = replace(plain, library=plain.library.with_environment(variables))
    if base is not None:
        return workspace, from_base(fork_point(base) if merge_base else base, paths, workspace)
    if merge_base:
        raise TrothError("--merge-base needs --base GIT_REF.")
    if len(paths) != 2:
        raise TrothError(
            "There is nothing to compare with.", "Give two files or folders, OLD and NEW, or --base GIT_REF."
        )
    return workspace, from_paths(paths[0], paths[1], workspace)


def _report(sides: Sides, revisions: list[Revision]) -> ChangeReport:
    return ChangeReport(tuple(revisions), len(sides.new) + len(sides.contracts.removed))


def _revisions(
    sides: Sides, workspace: Workspace, perspective: Perspective, layout: Layout | None
) -> list[Revision]:
    if perspective not in ("consumer", "producer"):
        raise TrothError(f"`{perspective}` is not a perspective.", "Use consumer or producer.")
    known = (*RULES, UNCHECKED)
    for waiver in workspace.project.waivers:
        if waiver.rule not in known:
            hint = did_you_mean(waiver.rule, known)
            raise TrothError(f"troth.toml waives `{waiver.rule}`, which is not a rule.", hint)
    judge = Judge(perspective == "producer", workspace.project.waivers, datetime.now(UTC).date())
    models = None
    if layout and sides.commit:
        models = ModelSql(layout, sides.commit, [each.contract for each in sides.new])

    is_placed = all(each.contract.servers for each in sides.new)
    engines = () if is_placed or workspace.project.servers else dbt_engines(workspace.project)

    revisions = [
        judge.revision(old.contract, new.contract, _deltas(old, new, sides, models, engines))
        for old, new in sides.contracts.pairs
    ]
    for added in (each.contract for each in sides.contracts.added):
        revisions.append(
            judge.revision(None, added, [Delta("contract-added", f"{added.id} is new.", added.node.span)])
        )
    for gone in (each.contract for each in sides.contracts.removed):
        rule = "contract-withdrawn" if gone.status in ("deprecated", "retired") else "contract-removed"
        revisions.append(judge.revision(gone, None, [Delta(rule, f"{gone.id} is gone.", gone.node.span)]))
    for path, reason in sides.unreadable.items():
        name = path.as_posix()
        delta = Delta("contract-unreadable", f"At the base, {name} cannot be read. {reason}", Span(name))
        revisions.append(Revision(name, name, None, None, (judge.difference(delta, name),)))
    return sorted((each for each in revisions if each.differences), key=lambda each: each.path)


def _deltas(
    old: Compiled, new: Compiled, sides: Sides, models: ModelSql | None, engines: Sequence[Server]
) -> Iterator[Delta]:
    deltas = [] if _is_untouched(old, new) else _compared(old, new, engines)
    yield from deltas
    if sides.commit and old.contract.path != new.contract.path:
        yield Delta("contract-moved", f"It was in {old.contract.path.as_posix()}.", new.contract.node.span)
    broken = {delta.table for delta in deltas if RULES[delta.rule].consumer == "breaking"}
    for table in new.contract.tables:
        if models and table.label not in broken:
            yield from models.deltas(table)


def _is_untouched(old: Compiled, new: Compiled) -> bool:
    """Whether a contract's text is the same, and so is that of every contract that it refers to."""

    def sources(compiled: Compiled) -> tuple[object, ...]:
        parents = (check.measure for check in compiled.checks if isinstance(check.measure, Orphans))
        contract = compiled.contract
        return contract.path, contract.texts, compiled.gaps, [each.parent_contract.texts for each in parents]

    return sources(old) == sources(new)


def _compared(old: Compiled, new: Compiled, engines: Sequence[Server]) -> list[Delta]:
    # A mistake hides what its promise says. One that was there before hides it on both sides.
    found = mistakes(new)
    known = {(gap.promise.subject, gap.rule) for gap in mistakes(old)} if found else set()
    if gap := next((gap for gap in found if (gap.promise.subject, gap.rule) not in known), None):
        raise TrothError(f"{gap.promise.span}: {gap.reason}", gap.hint or "`troth lint` lists every fault.")
    return list(compare(old, new, _flavors([*old.contract.servers, *new.contract.servers] or engines)))


def _flavors(servers: Sequence[Server]) -> list[Flavor]:
    """The SQL flavors of these servers. PostgreSQL's stands in for any that troth does not know."""
    types = {server.written_type for server in servers}
    return list({flavor_for(type) or flavor_named("postgres") for type in types or {"postgres"}})


def _with_impact(
    revisions: list[Revision],
    sides: Sides,
    workspace: Workspace,
    folder: Path | None,
    sources: QuerySources,
) -> list[Revision]:
    """The revisions, in which each change that consumers could notice has its traces."""
    if not revisions:
        return []
    current, former = ([each.contract for each in side] for side in (sides.new, sides.old))
    compared = {contract.id for contract in (*current, *former)}
    others = [contract for contract in _project_contracts(workspace) if contract.id not in compared]
    dependencies = load_dependencies(
        workspace, [*current, *others], former=former, project_dir=folder, sources=sources
    )

    @cache
    def trace(contract: Contract, table: Table, column: str | None) -> Trace:
        return dependencies.impact(contract, table, column)

    def impact(difference: Difference) -> Iterator[Trace]:
        """The traces from a change, by the old names. A new column has no readers yet, but its table has."""
        is_new = difference.rule.endswith("column-added")
        for contract in (contract for contract in former if contract.id == difference.contract):
            for table in (table for table in contract.tables if difference.table in (None, table.label)):
                tops = (top for top in table.columns if any(c.label == difference.column for c in top.walk()))
                yield trace(contract, table, None if is_new else next((str(top.field) for top in tops), None))

    def traced(difference: Difference) -> Difference:
        is_harmless = difference.change == "compatible" and RULES[difference.rule].bump != "minor"
        return difference if is_harmless else replace(difference, _impact=tuple(impact(difference)))

    return [replace(each, differences=tuple(map(traced, each.differences))) for each in revisions]


def _project_contracts(workspace: Workspace) -> Iterator[Contract]:
    """All of the project's readable contracts, any of which may refer to a compared one."""
    project = workspace.project
    if not project.file:
        return
    with suppress(TrothError):
        for path in find_contracts((), project, project.root):
            with suppress(TrothError):
                yield workspace.library.load(path)
