"""One graph from the contracts, a dbt project and query history, for every command that needs lineage."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from troth.base.errors import TrothError
from troth.contract.model import Contract, Table
from troth.dbt.finding import find_dbt_project, require_dbt_project
from troth.dbt.manifest import Manifest
from troth.dbt.project import DbtProject
from troth.project.discovery import find_contracts
from troth.project.workspace import Workspace
from troth.tracing.from_contracts import ContractsPart
from troth.tracing.from_dbt import DbtPart, read_dbt
from troth.tracing.from_queries import QuerySources, gather_queries, query_nodes
from troth.tracing.graph import Graph, Node
from troth.tracing.matching import NodeIndex
from troth.tracing.model import Trace, Unknown
from troth.tracing.walk import downstream


@dataclass(frozen=True)
class Dependencies:
    """The graph, with the way to it from the tables of contracts."""

    graph: Graph
    index: NodeIndex
    has_dbt: bool

    def nodes_of(self, contract: Contract, table: Table) -> list[Node]:
        """The nodes of a table: at least one, and several if its name fits several of dbt's."""
        return self.index.locate(contract, table)

    def impact(
        self, contract: Contract, table: Table, column: str | None = None, by_relationships: bool = True
    ) -> Trace:
        """All that a change to a table reaches, or to a column by its present or former physical name."""
        return self.downstream(self.nodes_of(contract, table), column, by_relationships)

    def downstream(self, nodes: Sequence[Node], column: str | None, by_relationships: bool = True) -> Trace:
        trace = downstream(self.graph, nodes, column, by_relationships)
        strangers = [node.name for node in nodes if self.has_dbt and not node.resource]
        notes = (f"The dbt project has no source or model for {name}." for name in strangers)
        return replace(trace, notes=(*trace.notes, *notes))


def load_dependencies(
    workspace: Workspace,
    contracts: Iterable[Contract] | None = None,
    *,
    former: Iterable[Contract] = (),
    project_dir: Path | None = None,
    target_path: Path | None = None,
    sources: QuerySources | None = None,
    need_manifest: bool = False,
    manifest: Manifest | None = None,
) -> Dependencies:
    """Build the graph from `contracts`, or else the project's, and from its dbt project and queries.

    `former` are older versions, whose tables may be asked about. A manifest that is missing or damaged
    becomes an unknown of every trace, unless `need_manifest`. A given `manifest` stands in for it.
    """
    unknown: list[Unknown] = []
    contracts = list(_project_contracts(workspace, unknown) if contracts is None else contracts)
    dbt = None
    find = require_dbt_project if target_path else find_dbt_project  # to name artifacts is to ask for one
    if root := find(project_dir, workspace.project):
        try:
            dbt = read_dbt(DbtProject(root, target_path), manifest)
        except TrothError as error:
            if need_manifest:
                raise
            unknown.append(Unknown(root.resolve().name, "dbt project", error.message, error.hint))
    built = dbt or DbtPart(notes=() if root else ("No dbt project was found, so no models were read.",))
    promised = ContractsPart(NodeIndex(built.nodes, built.manifest, contracts, workspace), workspace.library)
    for contract in contracts:
        promised.add(contract)
    for contract in former:
        for table in contract.tables:
            promised.index.locate(contract, table)
    queries = gather_queries(sources or QuerySources(), built.dialect, workspace, contracts, unknown)
    nodes = (
        *built.nodes,
        *promised.index.own.values(),
        *promised.rules,
        *query_nodes(queries, built.manifest.project if built.manifest else None),
    )
    graph = Graph(
        {node.id: node for node in nodes},
        promised.contracts,
        promised.relationships,
        (*unknown, *promised.unknown),
        built.notes,
    )
    return Dependencies(graph, promised.index, has_dbt=dbt is not None)


def _project_contracts(workspace: Workspace, unknown: list[Unknown]) -> Iterator[Contract]:
    project = workspace.project
    try:
        paths = find_contracts((), project, project.root)
    except TrothError as error:
        paths = []
        if project.contracts:
            unknown.append(Unknown("contracts", "contract", error.message, error.hint))
    for path in paths:
        try:
            yield workspace.library.load(path)
        except TrothError as error:
            unknown.append(Unknown(path.as_posix(), "contract", error.message, error.hint))
