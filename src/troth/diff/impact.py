"""What each change reaches: the tables and the consumers downstream of it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from troth.base.errors import TrothError
from troth.contract.model import Column, Contract, Table
from troth.dbt.manifest import Manifest
from troth.diff.model import Difference, Revision
from troth.diff.rules import RULES
from troth.diff.sides import Sides
from troth.project.discovery import find_contracts
from troth.project.workspace import Workspace
from troth.tracing.from_queries import QuerySources
from troth.tracing.loading import load_dependencies
from troth.tracing.model import Trace


def _is_noticeable(difference: Difference) -> bool:
    """Whether a consumer could notice a change. A new contract has none yet."""
    is_harmless = difference.change == "compatible" and RULES[difference.rule].bump != "minor"
    return not is_harmless and difference.rule != "contract-added"


def with_impact(
    revisions: list[Revision],
    sides: Sides,
    folder: Path | None,
    sources: QuerySources | None = None,
    manifest: Callable[[], Manifest | None] | None = None,
    files: Sequence[Path] | None = None,
) -> list[Revision]:
    """The revisions, in which each change that consumers could notice has its traces.

    `folder` is that of the dbt project. `manifest` is asked only if there is something to trace. Without
    one, that in the folder is read. `files` are the contracts that may be hit, if not the project's.
    """
    if not any(_is_noticeable(each) for revision in revisions for each in revision.differences):
        return revisions
    current, former = ([each.contract for each in side] for side in (sides.new, sides.old))
    compared = {contract.id for contract in (*current, *former)}
    others = [contract for contract in _readable(sides.workspace, files) if contract.id not in compared]
    dependencies = load_dependencies(
        sides.workspace,
        [*current, *others],
        former=former,
        project_dir=folder,
        sources=sources,
        manifest=manifest() if manifest else None,
    )
    by_id: dict[str, list[Contract]] = {}
    for contract in former:
        by_id.setdefault(contract.id, []).append(contract)
    by_ids = {
        (contract.id, table.id or table.name, column.id): column
        for contract in current
        for table in contract.tables
        for column in table.columns
    }

    @cache
    def trace(contract: Contract, table: Table, column: str | None, by_relationships: bool) -> Trace:
        return dependencies.impact(contract, table, column, by_relationships)

    def impact(difference: Difference) -> Iterator[Trace]:
        """The traces from a change, by the old names. A new column has no readers yet, but its table has."""
        is_new = difference.rule.endswith("column-added")
        for contract in by_id.get(difference.contract, ()):
            for table in (table for table in contract.tables if difference.table in (None, table.label)):
                tops = (top for top in table.columns if any(c.label == difference.column for c in top.walk()))
                top = None if is_new else next(tops, None)
                for column in difference.columns or (names_of(top, table, contract) if top else [None]):
                    yield trace(contract, table, column, not is_new)

    def names_of(column: Column, table: Table, contract: Contract) -> list[str | None]:
        """A relationship that goes by ids leads to a renamed column under its new name."""
        now = by_ids.get((contract.id, table.id or table.name, column.id), column) if column.id else column
        return list(dict.fromkeys([str(column.field), str(now.field)]))

    def traced(difference: Difference) -> Difference:
        return (
            replace(difference, _impact=tuple(impact(difference)))
            if _is_noticeable(difference)
            else difference
        )

    return [replace(each, differences=tuple(map(traced, each.differences))) for each in revisions]


def _readable(workspace: Workspace, files: Sequence[Path] | None) -> Iterator[Contract]:
    """All of the contracts that can be read, any of which may refer to a compared one."""
    project = workspace.project
    with suppress(TrothError):
        files = files or (find_contracts((), project, project.root) if project.file else ())
    return workspace.library.readable(files or ())
