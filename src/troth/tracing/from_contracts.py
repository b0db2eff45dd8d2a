"""The contracts' part of the graph: which table each describes, who owns it, and what it refers to."""

import re
from contextlib import suppress
from dataclasses import dataclass, field

from troth.base.errors import TrothError
from troth.contract.model import Column, Contract, Table
from troth.contract.nodes import Map, Scalar, Seq
from troth.contract.reader import Library
from troth.contract.references import follow
from troth.contract.server_types import dialect_of
from troth.tracing.graph import ContractTable, Node, Relationship
from troth.tracing.matching import NodeIndex
from troth.tracing.model import Unknown

_PLACEHOLDER = re.compile(r"\$?\{(\w+)\}")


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
        own = frozenset(node.id for table in contract.tables for node in self.index.locate(contract, table))
        for table in contract.tables:
            for node in self.index.locate(contract, table):
                self.contracts.setdefault(node, []).append(_contract_table(contract, table))
            for column in (None, *table.walk()):
                element = column or table
                for entry in element.relationships:
                    self._relate(contract, table, column, entry)
                with_sql = (rule for rule in element.rules if rule.text("query"))
                self.rules += (_rule(contract, rule, adapter, own) for rule in with_sql)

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


def _rule(contract: Contract, rule: Map, adapter: str | None, own_tables: frozenset[str]) -> Node:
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
        own_tables=own_tables,
    )


def _root(column: Column) -> str:
    """The name of the top-level column that holds this one. Lineage does not look inside columns."""
    return str(column.field.lineage[0].step).lower()


def _scalars(parent: Map, key: str) -> list[Scalar]:
    node = parent.get(key)
    return [item for item in (node.items if isinstance(node, Seq) else [node]) if isinstance(item, Scalar)]
