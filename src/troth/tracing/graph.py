"""The graph of tables and their readers. SQL is parsed only when a walk asks about it, and then once."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from troth.contract.model import Channel, Owner
from troth.dbt.manifest import Macro, Resource
from troth.sql.lineage.flow import Flow, Output, TableName, Unreadable, Use, used_as
from troth.tracing import templates
from troth.tracing.model import Unknown

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Node:
    """A table, or something that reads tables."""

    id: str
    name: str
    kind: str
    relation: TableName = ()
    parents: tuple[str, ...] = ()
    """The ids of the parents that it declares. Its SQL may name more."""
    code: str = ""
    """Its SQL, or other code if there is an `obstacle`. A source or an exposure has none."""
    dialect: str | None = None
    obstacle: Unknown | None = None
    """The reason why its code cannot be followed, if there is one."""
    catalog_columns: tuple[str, ...] = ()
    owners: tuple[Owner, ...] = ()
    support: tuple[Channel, ...] = ()
    path: str | None = None
    calls: int | None = None
    resource: Resource | None = None
    macros: tuple[Macro, ...] = ()
    own_tables: frozenset[str] = frozenset()
    """For a rule, the ids of its contract's tables. A bare name means one of those before any namesake."""


@dataclass(frozen=True)
class ContractTable:
    """A contract's description of a node."""

    id: str
    path: str
    table: str
    columns: Mapping[str, str]
    """The physical names of its columns, by their logical ones."""
    owners: tuple[Owner, ...]
    support: tuple[Channel, ...]


@dataclass(frozen=True)
class Relationship:
    """A foreign key that a contract declares."""

    child: Node
    column: str | None
    parent: Node
    parent_column: str | None
    """The column referred to. None if the parent has no such column, as when it was just removed."""
    where: str


class Tables:
    """Nodes by the names that SQL would use for them."""

    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self.by_name: defaultdict[str, list[Node]] = defaultdict(list)
        for node in nodes:
            self.add(node)

    def add(self, node: Node) -> None:
        if node.relation:
            self.by_name[node.relation[-1]].append(node)

    def named(self, name: TableName) -> list[Node]:
        """A schema narrows the choice only if it fits some: a dev manifest has not production's schemas."""
        found = self.by_name.get(name[-1], [])
        for place in (-2, -3)[: len(name) - 1]:
            if fitting := [node for node in found if node.relation[place:][:1] == (name[place],)]:
                found = fitting + [node for node in found if len(node.relation) < -place]
        return found


@dataclass
class Graph:
    """The nodes of a project, with the contracts that describe them and the relationships between them."""

    nodes: Mapping[str, Node]
    contracts: Mapping[Node, Sequence[ContractTable]] = field(default_factory=dict)
    relationships: Sequence[Relationship] = ()
    unknown: Sequence[Unknown] = ()
    """The things that could not be read, and could hide a reader of anything."""
    notes: Sequence[str] = ()
    _flows: dict[Node, Flow | Unknown | None] = field(default_factory=dict, repr=False)

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.nodes.values())

    def declared(self, node: Node) -> list[Node]:
        return [self.nodes[id] for id in node.parents if id in self.nodes]

    def readers(self, node: Node) -> list[Node]:
        """The nodes that declare it as a parent, or whose SQL names it without `ref` or `source`."""
        suspects = self._by_word.get(_key_word(node), ())
        named = (each for each in suspects if node.id not in each.parents and self._names(each, node))
        return [*self._children.get(node.id, ()), *named]

    def parents(self, node: Node) -> list[Node]:
        named = (each for word in self._table_words(node) for each in self._tables_by_word[word])
        declared = self.declared(node)
        return [*declared, *(each for each in named if each not in declared and self._names(node, each))]

    def referring_to(self, node: Node) -> list[Relationship]:
        return [each for each in self._relationships.get(node.id, ()) if each.parent is node]

    def referred_from(self, node: Node) -> list[Relationship]:
        return [each for each in self._relationships.get(node.id, ()) if each.child is node]

    def flow(self, node: Node) -> Flow | Unknown:
        """The way that columns pass through a node's SQL, or the reason why that is unknown."""
        if node.obstacle:
            return node.obstacle
        if node not in self._flows:
            self._flows[node] = None  # a model may read itself, and ask for its own columns
            self._flows[node] = self._read(node)
        return self._flows[node] or Unknown(node.name, node.kind, "It reads itself.")

    def names_for(self, table: Node, flow: Flow) -> set[TableName]:
        """The names by which a query reads a table, if it does."""
        return {name for name in flow.tables if table in self.tables.named(name)}

    def flow_if_read(self, node: Node) -> Flow | Unknown | None:
        """A node's flow, if that is known without parsing any more."""
        return node.obstacle or self._flows.get(node)

    def columns(self, node: Node) -> Sequence[str] | None:
        """All of a node's columns in order, if known: from its SQL, or else from dbt's older catalog."""
        if node.code and isinstance(flow := self.flow(node), Flow) and flow.shape.ordered:
            names = [item.name for item in flow.shape.items if isinstance(item, Output) and item.name]
            if len(names) == len(flow.shape.items) and node.kind != "snapshot":  # which gets more columns
                return names
        return [name.lower() for name in node.catalog_columns] or None

    def described_columns(self, node: Node) -> dict[str, str]:
        """The columns that dbt's catalog and YAML and the contracts name, as spelt there, by lower case."""
        promised = (name for contract in self.contracts.get(node, ()) for name in contract.columns.values())
        declared = node.resource.columns if node.resource else ()
        return {name.lower(): name for name in (*declared, *promised, *node.catalog_columns)}

    def known_columns(self, node: Node) -> set[str]:
        return {*(self.columns(node) or ()), *self.described_columns(node)}

    def _read(self, node: Node) -> Flow | Unknown:
        from troth.sql.lineage.statement import read_flow  # SQLGlot is slow to import

        configured = templates.configured_words(node.resource) if node.resource else set()
        uncompiled = templates.uncompiled_words(node.resource, node.macros) if node.resource else set()
        try:
            flow = read_flow(node.code, node.dialect, self._columns_named, configured | uncompiled)
        except Unreadable as error:
            return Unknown(node.name, node.kind, str(error))
        hidden = (
            *used_as("config", _meant(configured, flow)),
            *used_as("unknown", _meant(uncompiled | flow.unexplained, flow)),
        )
        return replace(flow, shape=replace(flow.shape, rows=flow.shape.rows.union(hidden)))

    def _columns_named(self, name: TableName) -> Sequence[str] | None:
        found = self.tables.named(name)
        return self.columns(found[0]) if len(found) == 1 else None

    def _names(self, reader: Node, table: Node) -> bool:
        """Whether a reader's code names a table."""
        if isinstance(flow := self.flow(reader), Flow):
            return any(not self._is_shadowed(table, name, reader) for name in self.names_for(table, flow))
        if not reader.resource:
            return True
        # In a model, a bare word is more likely a column or a CTE than a table.
        name, code = re.escape(table.relation[-1]), reader.code.lower()
        schemas = re.findall(rf"""(\w*)["`\]\\]*\.["`\[\\]*{name}\b""", code)
        if re.search(rf"\b(from|join)\s+{name}\b", code) and not re.search(rf"\b{name}\s+as\s*\(", code):
            schemas.append("")
        named = (self.tables.named((schema, table.relation[-1])) for schema in schemas)
        return reader is not table and any(table in nodes for nodes in named)

    def _is_shadowed(self, table: Node, name: TableName, reader: Node) -> bool:
        """Whether a rule means a table of its own contract by this name, and not the given one."""
        own = reader.own_tables.intersection(node.id for node in self.tables.named(name))
        return len(name) == 1 and bool(own) and table.id not in own

    def _table_words(self, node: Node) -> list[str]:
        return sorted(templates.words(node.code) & self._tables_by_word.keys())

    @cached_property
    def _tables_by_word(self) -> dict[str, list[Node]]:
        return _grouped((_key_word(node), node) for node in self.nodes.values() if node.relation)

    @cached_property
    def _by_word(self) -> dict[str, list[Node]]:
        return _grouped((word, node) for node in self.nodes.values() for word in self._table_words(node))

    @cached_property
    def _relationships(self) -> dict[str, list[Relationship]]:
        return _grouped((end.id, each) for each in self.relationships for end in {each.child, each.parent})

    @cached_property
    def _children(self) -> dict[str, list[Node]]:
        return _grouped((parent, node) for node in self.nodes.values() for parent in node.parents)


def _meant(words: set[str] | frozenset[str], flow: Flow) -> Iterator[Use]:
    """The reads that these words would be, were they columns somewhere in the query."""
    for word in words:
        column = None if word == templates.ANY else word
        yield from (Use(table, column, sure=False) for table in flow.tables)
    yield from (use for output in flow.watched if output.name in words for use in output.uses)


def _key_word(node: Node) -> str:
    """A word that any SQL which names the table must hold."""
    return max(sorted(templates.words(node.relation[-1])), key=len, default="") if node.relation else ""


def _grouped(pairs: Iterable[tuple[str, T]]) -> dict[str, list[T]]:
    groups: dict[str, list[T]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups
