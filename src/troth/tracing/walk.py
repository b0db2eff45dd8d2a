"""Walks along the graph, downstream and upstream, and the traces that they make."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TypeVar

from troth.base.graph import reachable
from troth.sql.lineage.flow import Flow, Star, Use, Via
from troth.tracing.graph import ContractTable, Graph, Node, Relationship
from troth.tracing.model import Link, Reached, Trace, Unknown

T = TypeVar("T")


_WITH_TEXT = ("query", "rule")


def downstream(
    graph: Graph, origins: Sequence[Node], column: str | None = None, by_relationships: bool = True
) -> Trace:
    """All that a change to tables or a column reaches.

    The column need not exist any more: it is found wherever SQL names it or a star would pass it on.
    """
    walk = _Downstream(graph, by_relationships)
    marks = _spread(origins, column, walk.effects)
    trace = _as_trace(graph, origins, column, marks, walk.unknown.values())
    return replace(trace, unaffected=len(walk.asked - marks.keys()))


def upstream(graph: Graph, origins: Sequence[Node], column: str | None = None) -> Trace:
    """All that tables or a column are made from: what gives the values, and what picks the rows."""
    walk = _Upstream(graph)
    marks = _spread(origins, column, walk.needs)
    return _as_trace(graph, origins, column, marks, walk.unknown.values())


def upstream_among(graph: Graph, tables: Mapping[T, Sequence[Node]]) -> dict[T, list[T]]:
    """For each table, those of the others that it is built from or refers to, furthest upstream first."""

    def among(key: T, relationships: bool) -> list[T]:
        above = _ancestors(graph, tables[key], relationships).difference(tables[key])
        return [other for other, nodes in tables.items() if above.intersection(nodes)]

    built_from = {key: among(key, relationships=False) for key in tables}
    related = {key: among(key, relationships=True) for key in tables}
    # A fact refers to a dimension that is often built from it. Then the way that the data flows decides.
    found = {
        key: [other for other in others if other in built_from[key] or key not in related[other]]
        for key, others in related.items()
    }
    return {key: sorted(others, key=lambda other: len(found[other])) for key, others in found.items()}


def _ancestors(graph: Graph, nodes: Iterable[Node], relationships: bool) -> set[Node]:
    def parents(node: Node) -> list[Node]:
        referred = (each.parent for each in graph.referred_from(node) if relationships)
        return [*graph.parents(node), *referred]

    return set(reachable((parent for node in nodes for parent in parents(node)), parents))


@dataclass
class _Mark:
    """The part of a node that a walk has reached, and the links by which it came."""

    columns: set[str] = field(default_factory=set)
    whole: bool = False
    links: set[Link] = field(default_factory=set)

    def absorb(self, other: "_Mark") -> bool:
        """Add another mark to this one, and return whether there is now more to pass on."""
        grew = (other.whole and not self.whole) or not other.columns <= self.columns
        self.columns |= other.columns
        self.whole |= other.whole
        self.links |= other.links
        return grew


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Collect garbage less often. Parsing makes millions of objects, and would take a tenth longer."""
    before = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        yield
    finally:
        gc.set_threshold(*before)


@_rare_collections()
def _spread(
    origins: Sequence[Node], column: str | None, step: Callable[[Node, _Mark], Iterable[tuple[Node, _Mark]]]
) -> dict[Node, _Mark]:
    """The marks of all that `step` leads to, breadth first. A node is revisited only if its mark grows."""
    marks = {node: _Mark({column.lower()}) if column else _Mark(whole=True) for node in origins}
    pending = dict.fromkeys(origins)
    while pending:
        node = next(iter(pending))
        del pending[node]
        for other, mark in list(step(node, marks[node])):
            is_new = other not in marks
            if marks.setdefault(other, _Mark()).absorb(mark) or is_new:
                pending[other] = None
    return marks


class _Downstream:
    """A walk from tables to their readers."""

    def __init__(self, graph: Graph, by_relationships: bool) -> None:
        self.graph = graph
        self.by_relationships = by_relationships
        """Whether the tables that refer to one count among them."""
        self.unknown: dict[Node, Unknown] = {}
        self.asked: set[Node] = set()

    def effects(self, parent: Node, mark: _Mark) -> Iterator[tuple[Node, _Mark]]:
        for child in self.graph.readers(parent):
            self.asked.add(child)
            if (effect := self._on_reader(parent, mark, child)).links:
                yield child, effect
        for relationship in self.graph.referring_to(parent) if self.by_relationships else ():
            if (effect := self._on_referrer(relationship, mark)).links:
                yield relationship.child, effect

    def _on_reader(self, parent: Node, mark: _Mark, child: Node) -> _Mark:
        if not child.code and not child.obstacle:  # nothing says which columns an exposure reads
            return _whole(parent, "declared")
        if not mark.whole and not mark.columns:
            return _Mark()
        # Whatever reads a table that may change as a whole is affected, so its SQL need not be parsed.
        flow = self.graph.flow(child) if mark.columns else self.graph.flow_if_read(child)
        if isinstance(flow, Unknown):
            return self._assume(parent, child, flow)
        effect = self._through(flow, parent, mark.columns, child) if flow and mark.columns else _Mark()
        if mark.whole:
            effect.absorb(_whole(parent, "table"))
        return effect

    def _through(self, flow: Flow, parent: Node, columns: set[str], child: Node) -> _Mark:
        """The effect that some columns of a parent have on a child, by way of the child's SQL."""
        if not (names := self.graph.names_for(parent, flow)):
            return self._assume(parent, child, _unseen(child, parent))

        def links(uses: Iterable[Use]) -> set[Link]:
            ours = (use for use in uses if use.table in names)
            return {
                Link(parent.id, use.via, column) for use in ours for column in columns if use.covers(column)
            }

        effect = _Mark(links=links(flow.shape.rows))
        effect.whole = bool(effect.links)
        for item in flow.shape.items:
            if found := links(item.uses):
                effect.links |= found
                if isinstance(item, Star):
                    effect.columns |= columns - item.but
                elif item.name:
                    effect.columns.add(item.name)
                else:  # its readers may know it by any name
                    effect.whole = True
        for via in ("order", "select"):  # what is left over needs the column, and passes nothing on
            used = {link.column for link in effect.links}
            idle = (link for link in links(flow.mentions) if link.via == via and link.column not in used)
            effect.links |= {replace(link, via="mention") if via == "select" else link for link in idle}
        if unclear := sorted(link.column or "" for link in effect.links if link.via == "unknown"):
            reason = f"`{unclear[0]}` may be used where troth cannot follow it, such as in a Jinja branch."
            self.unknown.setdefault(child, Unknown(child.name, child.kind, reason))
        return effect

    def _on_referrer(self, relationship: Relationship, mark: _Mark) -> _Mark:
        child, parent, target = relationship.child, relationship.parent, relationship.parent_column
        if target is None:
            reason = f"The relationship at {relationship.where} names no column of {parent.name}."
            return self._assume(parent, child, Unknown(child.name, child.kind, reason))
        if not mark.whole and target not in mark.columns:
            return _Mark()
        ours = {relationship.column} if relationship.column else set()
        return _Mark(ours, whole=not ours, links={Link(parent.id, "relationship", target)})

    def _assume(self, parent: Node, child: Node, unknown: Unknown) -> _Mark:
        self.unknown.setdefault(child, unknown)
        return _whole(parent, "unknown")


def _whole(previous: Node, via: Via) -> _Mark:
    return _Mark(whole=True, links={Link(previous.id, via)})


class _Upstream:
    """A walk from readers to the tables that they read."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.unknown: dict[Node, Unknown] = {}

    def needs(self, child: Node, mark: _Mark) -> Iterator[tuple[Node, _Mark]]:
        yield from self._of_code(child, mark)
        for each in self.graph.referred_from(child):
            if mark.whole or each.column in mark.columns:
                theirs = {each.parent_column} if each.parent_column else set()
                link = Link(child.id, "relationship", each.parent_column)
                yield each.parent, _Mark(theirs, whole=not theirs, links={link})

    def _of_code(self, child: Node, mark: _Mark) -> Iterator[tuple[Node, _Mark]]:
        parents = self.graph.parents(child)
        flow = self.graph.flow(child) if child.code and not mark.whole else self.graph.flow_if_read(child)
        if isinstance(flow, Unknown):
            self.unknown[child] = flow
        if mark.whole or not isinstance(flow, Flow):
            via: Via = "table" if child.code else "declared"
            need = _whole(child, "unknown" if isinstance(flow, Unknown) else via)
            yield from ((parent, need) for parent in parents)
            return
        uses = flow.shape.rows.union(*map(flow.shape.find, mark.columns))
        for parent in parents:
            if not (names := self.graph.names_for(parent, flow)):
                self.unknown.setdefault(child, _unseen(child, parent))
                yield parent, _whole(child, "unknown")
                continue
            need = self._need(child, parent, (use for use in uses if use.table in names), parents)
            yield parent, need if need.links else _Mark(links={Link(child.id, "table")})  # it gives only rows

    def _need(self, child: Node, parent: Node, uses: Iterable[Use], rivals: Sequence[Node]) -> _Mark:
        """The columns of a parent that some uses in a child's SQL need. `rivals` are all its parents."""
        need = _Mark()
        complete, known = self.graph.columns(parent), self.graph.known_columns(parent)
        for use in uses:
            if use.column is None:
                names = [name for name in known if use.covers(name)]
                if not complete:
                    need.absorb(_whole(child, use.via))
            elif use.sure or use.column in known:
                names = [use.column]
            else:  # a name that could be anyone's is dropped only on evidence
                elsewhere = any(use.column in self.graph.known_columns(rival) for rival in rivals)
                names = [] if complete or elsewhere or use.via in ("config", "unknown") else [use.column]
            need.absorb(_Mark(set(names), links={Link(child.id, use.via, name) for name in names}))
        return need


def _unseen(child: Node, parent: Node) -> Unknown:
    return Unknown(
        child.name, child.kind, f"It depends on {parent.name} in a way that its SQL does not show."
    )


def _as_trace(
    graph: Graph,
    origins: Sequence[Node],
    column: str | None,
    marks: dict[Node, _Mark],
    unknown: Iterable[Unknown],
) -> Trace:
    """The trace that a walk's marks make. They are in the order in which they were reached."""
    rank = {node.id: place for place, node in enumerate(marks)}
    nodes = {node: _reached(graph, node, mark, rank) for node, mark in marks.items()}
    return Trace(
        tuple(replace(nodes[node], links=()) for node in origins),
        column,
        (*(each for node, each in nodes.items() if node not in origins), *_contracts(graph, nodes)),
        tuple(dict.fromkeys((*unknown, *graph.unknown))),
        tuple(graph.notes),
    )


def _reached(graph: Graph, node: Node, mark: _Mark, rank: dict[str, int]) -> Reached:
    contracts, spelling = graph.contracts.get(node, ()), graph.described_columns(node)
    links = [link for link in mark.links if link.previous != node.id]
    links.sort(key=lambda link: (rank[link.previous], link.via != "select", link.via, link.column or ""))
    return Reached(
        node.id,
        node.name,
        node.kind,
        tuple(spelling.get(name, name) for name in sorted(mark.columns)),
        mark.whole,
        tuple(links),
        owners=tuple(
            dict.fromkeys((*(owner for contract in contracts for owner in contract.owners), *node.owners))
        ),
        support=tuple(
            dict.fromkeys((*(each for contract in contracts for each in contract.support), *node.support))
        ),
        path=node.path,
        url=node.resource.url if node.resource else None,
        sql=node.code if node.kind in _WITH_TEXT else None,
        calls=node.calls,
    )


def _contracts(graph: Graph, nodes: dict[Node, Reached]) -> Iterator[Reached]:
    """The contracts of the tables that were reached, whether or not they list the columns."""
    by_path: dict[str, list[tuple[ContractTable, Reached]]] = {}
    for node, table in nodes.items():
        for contract in graph.contracts.get(node, ()):
            by_path.setdefault(contract.path, []).append((contract, table))
    for path, pairs in by_path.items():
        contract, tables = pairs[0][0], [table for _, table in pairs]
        yield Reached(
            f"contract.{path}",
            contract.id,
            "contract",
            tuple(dict.fromkeys(name for table in tables for name in table.columns)),
            any(table.whole for table in tables),
            tuple(dict.fromkeys(Link(table.id, "contract") for table in tables)),
            contract.owners,
            contract.support,
            path,
        )
