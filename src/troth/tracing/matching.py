"""Which node of the graph a contract's table is. Tables of one name are told apart by where they are."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import PurePath

from troth.base.errors import TrothError
from troth.contract.model import Contract, Server, Table
from troth.contract.server_types import server_keys, standard_type
from troth.dbt.manifest import Manifest
from troth.dbt.sync import markers
from troth.project.servers import place_of
from troth.project.workspace import Workspace
from troth.sql.lineage.flow import TableName
from troth.tracing.graph import Node, Tables


@dataclass(frozen=True)
class _Place:
    """Where a table is on one server."""

    address: tuple[str, ...]
    """The engine, and what leads to the database or the files."""
    database: str
    schema: str
    name: str

    @property
    def is_known(self) -> bool:
        return all(part and "${" not in part for part in (self.database, self.schema))


@dataclass(frozen=True, eq=False)
class _Claim:
    """A contract's table, with the names and places by which it is matched."""

    contract: Contract
    table: Table
    names: Sequence[TableName]
    places: Sequence[_Place]

    @property
    def relation(self) -> TableName:
        return self.names[0] if len(self.names) == 1 else self.names[0][-1:]

    def fit(self, node: Node) -> tuple[bool, bool, bool]:
        """The evidence that it is one of dbt's nodes, the strongest first."""
        marker = markers.read(dict(node.resource.entry)) if node.resource else {}
        return (
            any(node.relation[-2:-1] == (place.schema,) for place in self.places),
            any(node.relation[-3:-2] == (place.database,) for place in self.places),
            marker.get("contract_id") == self.contract.id,
        )


@dataclass
class _Holders:
    """The contracts that fit one of dbt's nodes best."""

    fit: tuple[bool, ...]
    ids: set[str]
    places: set[_Place]


class NodeIndex:
    """An index from the tables of contracts to the nodes that they stand for."""

    def __init__(
        self,
        nodes: Sequence[Node],
        manifest: Manifest | None,
        contracts: Iterable[Contract],
        workspace: Workspace,
    ) -> None:
        self.manifest = manifest
        self.own: dict[_Claim, Node] = {}
        """The nodes of tables that dbt does not have, by the first claim to each."""
        self._workspace, self._built = workspace, Tables(nodes)
        self._by_id = {node.id: node for node in nodes}
        self._by_dbt_name: dict[str, list[Node]] = {}
        for node in nodes:
            if node.resource and node.relation:
                self._by_dbt_name.setdefault(node.resource.name.lower(), []).append(node)
        self._claim = cache(self._read_claim)
        self._holders: dict[Node, _Holders] = {}
        self._firsts: dict[Hashable, _Claim] = {}
        self._uses = Counter(node.name.lower() for node in nodes)

        claims = [self._claim(contract, table) for contract in contracts for table in contract.tables]
        for claim in claims:
            for node in self._stated(claim) or self._namesakes(claim):
                self._hold(claim, node)
        # A node's name depends on whether it has namesakes, so all are counted before any is made.
        for claim in sorted(claims, key=lambda claim: not claim.places):
            if not self._in_dbt(claim):
                self._first(claim)

    def locate(self, contract: Contract, table: Table) -> list[Node]:
        """The table's dbt nodes, several if its schema does not decide. Else a node of its own."""
        claim = self._claim(contract, table)
        if nodes := self._in_dbt(claim):
            return nodes
        if (first := self._first(claim)) not in self.own:
            self.own[first] = self._node(first)
        return [self.own[first]]

    def _in_dbt(self, claim: _Claim) -> list[Node]:
        return self._stated(claim) or [
            node
            for node in self._namesakes(claim)
            if not (self._is_taken(node, claim) or self._is_another_source(node, claim))
        ]

    def _stated(self, claim: _Claim) -> list[Node]:
        return [self._by_id[each.id] for each in self.manifest.stated(claim.table)] if self.manifest else []

    def _namesakes(self, claim: _Claim) -> list[Node]:
        names = claim.names
        found = list(dict.fromkeys(node for name in names for node in self._built.named(name)))
        exact = [node for node in found if node.relation[-2:] in [name[-2:] for name in names]]
        if len(names[0]) == 1:  # with no schema, dbt's name tells apart models that have one alias
            exact = [node for node in found if node in self._by_dbt_name.get(claim.table.name.lower(), ())]
        return exact or found or self._by_dbt_name.get(names[0][-1], [])

    def _hold(self, claim: _Claim, node: Node) -> None:
        fit = self._fit(claim, node)
        if node not in self._holders or self._holders[node].fit < fit:
            self._holders[node] = _Holders(fit, set(), set())
        if (holders := self._holders[node]).fit == fit:
            holders.ids.add(claim.contract.id)
            holders.places.update(claim.places)

    def _fit(self, claim: _Claim, node: Node) -> tuple[bool, ...]:
        return (bool(self._stated(claim)), *claim.fit(node))

    def _is_taken(self, node: Node, claim: _Claim) -> bool:
        """Whether a contract for a table somewhere else fits the node better.

        A poor fit alone proves nothing, since a development manifest has not production's schemas.
        """
        if not (claim.places and (holders := self._holders.get(node)) and holders.places):
            return False
        is_elsewhere = claim.contract.id not in holders.ids and holders.places.isdisjoint(claim.places)
        return is_elsewhere and self._fit(claim, node) < holders.fit

    def _is_another_source(self, node: Node, claim: _Claim) -> bool:
        """Whether it is a source in another database and schema. Unlike a model, one is where dbt says."""
        engine = standard_type(self.manifest.adapter or "") if self.manifest else None
        comparable = [place for place in claim.places if place.address[0] == engine]
        is_known = (
            bool(comparable) and all(place.is_known for place in comparable) and len(node.relation) == 3
        )
        return node.kind == "source" and is_known and not any(claim.fit(node))

    def _first(self, claim: _Claim) -> _Claim:
        """The first claim to the same table: in one of its places, or in another version of its contract."""
        places: Sequence[Hashable] = claim.places or [claim.relation]  # with no server, the name decides
        keys = [(claim.contract.id, claim.relation), *places]
        first = next((self._firsts[key] for key in keys if key in self._firsts), None)
        if not first:
            self._uses[".".join(claim.relation)] += 1
        for key in (*keys, claim.relation):
            self._firsts.setdefault(key, first or claim)
        return first or claim

    def _node(self, claim: _Claim) -> Node:
        relation, name = claim.relation, claim.table.label.rpartition(".")[2]
        id, label = ".".join(relation), ".".join((*relation[:-1], name))
        if is_shared := self._uses[id] > 1:
            id, label = f"{claim.contract.id}.{id}", f"{claim.contract.id}.{label}"
        if claim.places and (is_shared or self._built.named(relation)):
            # Under a short name, it would be taken to be read by all SQL that reads a namesake.
            relation = (claim.places[0].database, claim.places[0].schema, relation[-1])
        return Node(f"table.{id}", label, "table", relation)

    def _read_claim(self, contract: Contract, table: Table) -> _Claim:
        parts = tuple(part.strip('"`') for part in table.physical_name.lower().split("."))
        servers = contract.servers or self._workspace.project.servers
        schemas = dict.fromkeys(filter(None, map(_schema, servers)))
        names: list[TableName] = [(schema, *parts) for schema in schemas if len(parts) == 1]
        return _Claim(contract, table, names or [parts], [self._place(server, parts) for server in servers])

    def _place(self, server: Server, name: TableName) -> _Place:
        found = place_of(server, self._workspace.library.environment)
        settings = {key: value or server.written(key) or "" for key, value in found.items()}
        keys = server_keys(server.written_type)
        schema = settings.pop(keys.schema, "") or server.written_schema or ""
        database = settings.pop(keys.database or "", "")
        if server.written_type == "duckdb":  # which calls a database after its file
            settings["file"], database = database, PurePath(database).stem
        qualified = (database.lower(), schema.lower(), name[-1])
        database, schema, table = (*qualified[: -len(name)], *name[-3:])
        return _Place(tuple(settings.values()), database, schema, table)


def _schema(server: Server) -> str | None:
    with suppress(TrothError):  # such as a variable that is set only where the data is
        return (server.schema or "").lower()
    return None
