"""The functions `impact` and `lineage`: from the name that a person typed to a report."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.findings import did_you_mean
from troth.project.workspace import StrPath, Workspace
from troth.tracing.from_queries import QuerySources
from troth.tracing.graph import Graph, Node
from troth.tracing.loading import Dependencies, load_dependencies
from troth.tracing.model import Trace
from troth.tracing.report import ImpactReport, LineageReport
from troth.tracing.walk import upstream


def impact(
    name: str,
    *,
    project_dir: StrPath | None = None,
    target_path: StrPath | None = None,
    queries: StrPath | Iterable[StrPath] = (),
    dialect: str | None = None,
    pg_stat_statements: bool = False,
    server: str | None = None,
    config_file: StrPath | None = None,
) -> ImpactReport:
    """Find what a change to `table` or `table.column` would reach.

    The arguments are those of `troth impact`. Raises `TrothError` if the name means nothing, or if dbt's
    manifest or the queries cannot be read.
    """
    sources = QuerySources(_files(queries), dialect, pg_stat_statements, server)
    loaded = _load(Workspace.here(config_file), project_dir, target_path, sources)
    return ImpactReport(_downstream(loaded, *_find_named(loaded.graph, name)))


def lineage(
    name: str,
    *,
    project_dir: StrPath | None = None,
    target_path: StrPath | None = None,
    queries: StrPath | Iterable[StrPath] = (),
    dialect: str | None = None,
    pg_stat_statements: bool = False,
    server: str | None = None,
    config_file: StrPath | None = None,
) -> LineageReport:
    """Find what `table` or `table.column` is made from, and what is made from it. See `impact`."""
    sources = QuerySources(_files(queries), dialect, pg_stat_statements, server)
    loaded = _load(Workspace.here(config_file), project_dir, target_path, sources)
    nodes, column = _find_named(loaded.graph, name)
    return LineageReport(upstream(loaded.graph, nodes, column), _downstream(loaded, nodes, column))


def _load(
    workspace: Workspace, project_dir: StrPath | None, target_path: StrPath | None, sources: QuerySources
) -> Dependencies:
    loaded = load_dependencies(
        workspace,
        project_dir=Path(project_dir) if project_dir else None,
        target_path=Path(target_path) if target_path else None,
        sources=sources,
        need_manifest=True,
    )
    if not loaded.has_dbt and not loaded.graph.contracts and not loaded.graph.unknown:
        hint = "Name the dbt project with --project-dir, or run this where the contracts are."
        raise TrothError("There is no dbt project and no contract here.", hint)
    return loaded


def _downstream(loaded: Dependencies, nodes: list[Node], column: str | None) -> Trace:
    trace = loaded.downstream(nodes, column)
    return _with_column_checked(loaded.graph, nodes, trace) if column else trace


def _files(given: StrPath | Iterable[StrPath]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else list(map(Path, given))


def _find_named(graph: Graph, text: str) -> tuple[list[Node], str | None]:
    """The table and column that a person typed. The longest start that names a table is the table."""
    index: dict[str, dict[int, list[Node]]] = {}
    for node in graph.nodes.values():
        for rank, name in _spellings(graph, node):
            index.setdefault(name.lower(), {}).setdefault(rank, []).append(node)
    parts = [part.strip('"`') for part in text.strip().removeprefix("source:").split(".")]
    for length in range(len(parts), 0, -1):
        if all(parts) and (by_rank := index.get(".".join(parts[:length]).lower())):
            nodes = _one_table(text, list(dict.fromkeys(by_rank[min(by_rank)])))
            if parts[length:] and not (nodes[0].relation or nodes[0].code):
                raise TrothError(f"The {nodes[0].kind} {nodes[0].name} has no columns.", "Name it alone.")
            return nodes, _physical_column(graph, nodes, parts[length]) if parts[length:] else None
    known = [node.name for node in graph.nodes.values() if node.relation]
    hint = did_you_mean(text, known) or did_you_mean(text.rpartition(".")[0], known)
    raise TrothError(
        f"No model, source or contract's table is called `{text}`.",
        hint or " ".join(graph.notes) or "Write it as `model`, `source.table` or `model.column`.",
    )


def _physical_column(graph: Graph, nodes: Sequence[Node], name: str) -> str:
    """The name by which SQL knows a column that a person may know by the contract's."""
    name = name.partition("[")[0] or name
    if any(name.lower() in graph.described_columns(node) for node in nodes):
        return name
    contracts = (contract for node in nodes for contract in graph.contracts.get(node, ()))
    found = (
        physical
        for c in contracts
        for logical, physical in c.columns.items()
        if logical.lower() == name.lower()
    )
    return next(found, name)


def _with_column_checked(graph: Graph, nodes: Sequence[Node], trace: Trace) -> Trace:
    """The downstream trace, unless its column is misspelt: that affects nothing, which is no answer."""
    column = trace.column
    known = {name for node in nodes for name in graph.known_columns(node)}
    if not column or column.lower() in known:
        return trace
    table = nodes[0].name
    reached = [graph.nodes[each.id] for each in trace.reached if each.id in graph.nodes]
    dangles = any(each.parent_column is None for node in nodes for each in graph.referring_to(node))
    guess = did_you_mean(column, known)
    if dangles or any(_holds(node.code, column) for node in (*nodes, *reached)):
        note = f"{table} is not known to have `{column}`, so it is traced by name alone."
    elif any(graph.columns(node) or graph.contracts.get(node) for node in nodes):
        hint = guess or " ".join([f"It has {', '.join(sorted(known))}.", *graph.notes])
        raise TrothError(f"{table} has no column `{column}`, and nothing downstream names one.", hint)
    else:
        note = f"The columns of {table} are not known, and no SQL names `{column}`. Check the spelling."
    return replace(trace, notes=(*trace.notes, " ".join(filter(None, (note, guess)))))


def _holds(code: str, column: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(column)}(?!\w)", code, re.IGNORECASE) is not None


def _spellings(graph: Graph, node: Node) -> Iterator[tuple[int, str]]:
    """A node's names, each with a rank: dbt's come before the database's, and those before contracts'."""
    if node.relation or node.resource:
        yield 0 if node.relation else 3, node.name
        yield 0, node.id
    if node.resource and node.relation:
        yield 1, node.resource.name
    yield from ((1, ".".join(node.relation[start:])) for start in range(len(node.relation)))
    for contract in graph.contracts.get(node, ()):
        yield from ((2, contract.table), (2, f"{contract.id}.{contract.table}"), (4, contract.id))


def _one_table(text: str, nodes: list[Node]) -> list[Node]:
    """The nodes, if they are one table: the versions of a model, or dbt's names for one relation."""
    models = {
        node.id.rpartition(".v")[0] if node.resource and node.resource.version else node.id for node in nodes
    }
    if len(models) > 1 and len({node.relation if node.resource else node.id for node in nodes}) > 1:
        distinct = len({node.name for node in nodes}) == len(nodes)
        listed = ", ".join(node.name if distinct else node.id for node in nodes)
        raise TrothError(f"`{text}` could mean several tables.", f"Choose one of {listed}.")
    return nodes
