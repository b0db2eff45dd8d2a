"""The contracts' part of the graph: which table each describes, who owns it, and what it refers to."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from troth.base.errors import TrothError
from troth.contract.model import Column, Contract, Server, Table
from troth.contract.nodes import Map, Scalar, Seq
from troth.contract.reader import Library
from troth.contract.references import follow
from troth.contract.server_types import dialect_of
from troth.dbt.manifest import Manifest
from troth.sql.lineage.flow import TableName
from troth.tracing.graph import ContractTable, Node, Relationship, Tables
from troth.tracing.model import Unknown

_PLACEHOLDER = re.compile(r"\$?\{(\w+)\}")


class NodeIndex:
    """An index from the tables of contracts to the nodes that they stand for."""

    def __init__(
        self, nodes: Sequence[Node], manifest: Manifest | None, default_servers: Sequence[Server]
    ) -> None:
        self.manifest, self.by_id = manifest, {node.id: node for node in nodes}
        self.default_servers = default_servers
        self.built = Tables(nodes)
        self.own: dict[str, Node] = {}
        self.by_dbt_name: dict[str, list[Node]] = {}
        for node in nodes:
            if node.resource and node.relation:
                self.by_dbt_name.setdefault(node.resource.name.lower(), []).append(node)

    def locate(self, contract: Contract, table: Table) -> list[Node]:
        """The table's dbt nodes, several if its schema does not decide. Else a node of its own."""
        if self.manifest and (stated := self.manifest.stated(table)):
            return [self.by_id[each.id] for each in stated]
        names = self._names(contract, table)
        found = list(dict.fromkeys(node for name in names for node in self.built.named(name)))
        exact = [node for node in found if node.relation[-2:] in [name[-2:] for name in names]]
        if len(names[0]) == 1:  # with no schema, dbt's name tells apart models that have one alias
            exact = [node for node in found if node in self.by_dbt_name.get(table.name.lower(), ())]
        if nodes := exact or found or self.by_dbt_name.get(names[0][-1]):
            return nodes
        relation = names[0] if len(names) == 1 else names[0][-1:]
        label = ".".join((*relation[:-1], table.label.rpartition(".")[2]))
        id = "table." + ".".join(relation)
        return [self.own.setdefault(id, Node(id, label, "table", relation))]

    def _names(self, contract: Contract, table: Table) -> list[TableName]:
        parts = tuple(part.strip('"`') for part in table.physical_name.lower().split("."))
        schemas = dict.fromkeys(filter(None, map(_schema, contract.servers or self.default_servers)))
        return [(schema, *parts) for schema in schemas] if schemas and len(parts) == 1 else [parts]


@dataclass
class ContractsPart:
    """The contracts' part of the graph, to which each contract is added in turn."""

    index: NodeIndex
    library: Library
    contracts: dict[Node, list[ContractTable]] = field(default_factory=dict)
    relationships: list[Relationship] = field(default_factory=list)
    rules: list[Node] = field(default_factory=list)
    unknown: list[Unknown] = field(default_factory=list)

    def add(self, contract: Contract) -> None:
        for fault in contract.faults:
            self.unknown.append(
                Unknown(contract.id, "contract", f"{fault.span}: {fault.message}", fault.hint)
            )
        adapter = self.index.manifest.adapter if self.index.manifest else None
        for table in contract.tables:
            for node in self.index.locate(contract, table):
                self.contracts.setdefault(node, []).append(_contract_table(contract, table))
            for column in (None, *table.walk()):
                element = column or table
                for entry in element.relationships:
                    self._relate(contract, table, column, entry)
                self.rules += (_rule(contract, rule, adapter) for rule in element.rules if rule.text("query"))

    def _relate(self, contract: Contract, table: Table, column: Column | None, entry: Map) -> None:
        starts, ends = _scalars(entry, "from"), _scalars(entry, "to")
        for place, end in enumerate(ends):
            child, name = table, _root(column) if column else None
            with suppress(TrothError, IndexError):
                start = follow(starts[place], contract, self.library, table)
                child, name = start.table, _root(start.column)
            self.relationships += (
                Relationship(ours, name, theirs, parent_column, str(end.span))
                for theirs, parent_column in self._targets(contract, end)
                for ours in self.index.locate(contract, child)
            )

    def _targets(self, contract: Contract, reference: Scalar) -> list[tuple[Node, str | None]]:
        """The nodes and columns that a reference leads to. If it dangles, the table that it seems to mean."""
        try:
            target = follow(reference, contract, self.library)
        except TrothError as error:
            if nodes := self._near(contract, reference.text):
                return [(node, None) for node in nodes]
            reason = f"Its relationship at {reference.span} cannot be followed. {error.message}"
            self.unknown.append(Unknown(contract.id, "contract", reason))
            return []
        return [(node, _root(target.column)) for node in self.index.locate(target.contract, target.table)]

    def _near(self, contract: Contract, reference: str) -> list[Node]:
        file, _, path = reference.rpartition("#")
        try:
            other = self.library.load(contract.path.parent / file) if file else contract
        except TrothError:
            return []
        name = re.split(r"[./]", path.lstrip("/").removeprefix("schema/"))[0].lower()
        tables = [t for t in other.tables if name in {n.lower() for n in (t.name, t.label, t.id or "")}]
        return [node for table in tables for node in self.index.locate(other, table)]


def _contract_table(contract: Contract, table: Table) -> ContractTable:
    columns = {column.name: str(column.field.step) for column in table.columns}
    return ContractTable(
        contract.id, contract.path.as_posix(), table.name, columns, contract.owners, contract.support
    )


def _rule(contract: Contract, rule: Map, adapter: str | None) -> Node:
    """The node of an SQL rule. Its own table is affected anyway, so its placeholders stand for none."""
    name = rule.text("id") or rule.text("name") or f"line {rule.span.line}"
    servers = sorted(contract.servers, key=lambda server: server.holds_files)  # a database's SQL comes first
    types = [server.written_type for server in servers] or [adapter or ""]
    return Node(
        f"rule.{rule.span}:{rule.span.column}",
        f"{contract.id}: {name}",
        "rule",
        code=_PLACEHOLDER.sub(r"__\1", rule.text("query") or ""),
        dialect=next(filter(None, map(dialect_of, types)), None),
        owners=contract.owners,
        support=contract.support,
        path=contract.path.as_posix(),
    )


def _schema(server: Server) -> str | None:
    with suppress(TrothError):  # such as a variable that is set only where the data is
        return (server.schema or "").lower()
    return None


def _root(column: Column) -> str:
    """The name of the top-level column that holds this one. Lineage does not look inside columns."""
    return str(column.field.lineage[0].step).lower()


def _scalars(parent: Map, key: str) -> list[Scalar]:
    node = parent.get(key)
    return [item for item in (node.items if isinstance(node, Seq) else [node]) if isinstance(item, Scalar)]
