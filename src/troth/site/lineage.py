"""Which part of the project's graph a contract's picture shows."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from troth.contract.model import Contract
from troth.contract.variables import conceal
from troth.project.workspace import Workspace
from troth.tracing.graph import Node
from troth.tracing.loading import load_dependencies

_UP, _DOWN = -1, 1
_DEPTH = 2
_MOST_IN_A_COLUMN = 8
_MOST_NOTES = 3

ArrowKind = Literal["flows", "refers", "skips"]
"""A flow of data, a relationship, or a flow through tables that are not drawn."""


@dataclass(frozen=True)
class Box:
    """A table, or a reader of tables, in the lineage picture."""

    name: str
    kind: str
    column: int
    """Its column in the picture: 0 for the contract's own tables, and less upstream."""
    is_table: bool
    contracts: Sequence[str]
    """The paths of the contracts that describe it."""


@dataclass(frozen=True)
class Arrow:
    """What joins two positions in `Lineage.boxes`."""

    start: int
    end: int
    kind: ArrowKind


@dataclass(frozen=True)
class Lineage:
    """What a contract's picture shows."""

    boxes: Sequence[Box] = ()
    arrows: Sequence[Arrow] = ()
    is_cut: bool = False
    """Whether the graph goes on beyond it."""
    notes: Sequence[str] = ()


class Neighbours:
    """The project's graph, from which the part around each contract is cut."""

    def __init__(self, workspace: Workspace, contracts: Sequence[Contract]) -> None:
        self._dependencies = load_dependencies(workspace, contracts)
        graph = self._dependencies.graph
        drawn = {id: node for id, node in graph.nodes.items() if node.kind != "rule"}
        self._graph = replace(graph, nodes=drawn)
        self._adjacent = cache(self._find_adjacent)
        self._nearest = {direction: self._find_nearest(direction) for direction in (_UP, _DOWN)}
        self._variables = variables = workspace.variables
        self._folded = {name: value.lower() for name, value in variables.items()}  # as the graph has schemas
        unknown = (each for each in self._graph.unknown if each.kind != "contract")
        notes = [f"{each.name}: {each.reason} {each.hint or ''}" for each in unknown]
        self._notes = [conceal(note, variables) for note in notes[:_MOST_NOTES]]

    def around(self, contract: Contract) -> Lineage:
        """Two steps each way and, where those end at no contract, the next tables that have one."""
        own = [node for table in contract.tables for node in self._dependencies.nodes_of(contract, table)]
        columns, seen = dict.fromkeys(own, 0), set[Node]()
        joins: dict[tuple[Node, Node], ArrowKind] = {}
        for direction in (_UP, _DOWN):
            frontier = own
            for depth in range(1, _DEPTH + 1):
                beside = (other for node in frontier for other in self._adjacent(node, direction))
                found = [node for node in dict.fromkeys(beside) if node not in columns]
                frontier = sorted(found, key=lambda node: self._steps_to_a_page(node, direction))
                del frontier[_MOST_IN_A_COLUMN:]
                columns |= dict.fromkeys(frontier, direction * depth)
                seen.update(found)
            seen.update(other for node in frontier for other in self._adjacent(node, direction))
            for edge, beyond, steps in self._beyond(frontier, direction, set(columns)):
                columns[beyond] = direction * (_DEPTH + 1)
                joins[(edge, beyond) if direction == _DOWN else (beyond, edge)] = (
                    "skips" if steps > 1 else "flows"
                )
        for node in columns:
            parents = self._adjacent(node, _UP).items()
            joins |= {(parent, node): kind for parent, kind in parents if parent in columns}
        places = {node: place for place, node in enumerate(columns)}
        arrows = [Arrow(places[start], places[end], kind) for (start, end), kind in joins.items()]
        boxes = [self._box(node, column) for node, column in columns.items()]
        return Lineage(boxes, arrows, not seen <= columns.keys(), self._notes)

    def _steps_to_a_page(self, node: Node, direction: int) -> float:
        if node in self._graph.contracts:
            return 0
        return min(self._nearest[direction].get(node, {}).values(), default=float("inf"))

    def _beyond(self, edge: list[Node], direction: int, drawn: set[Node]) -> Iterator[tuple[Node, Node, int]]:
        """The ways from the picture's edge to one more column of tables with contracts, and their lengths."""
        column = set[Node]()
        for node in edge:
            for other, steps in self._nearest[direction].get(node, {}).items():
                if other not in drawn and (other in column or len(column) < _MOST_IN_A_COLUMN):
                    column.add(other)
                    yield node, other, steps

    def _find_nearest(self, direction: int) -> dict[Node, dict[Node, int]]:
        """For each node without a contract, the steps to the first few with one in that direction.

        It is one search from all contracts at once: a search from each would take quadratic time.
        """
        nearest: dict[Node, dict[Node, int]] = {}
        pending = deque((node, node, 0) for node in self._graph.contracts)
        while pending:
            node, goal, steps = pending.popleft()
            for other in self._adjacent(node, -direction):
                if other not in self._graph.contracts:
                    known = nearest.setdefault(other, {})
                    if goal not in known and len(known) < _MOST_IN_A_COLUMN:
                        known[goal] = steps + 1
                        pending.append((other, goal, steps + 1))
        return nearest

    def _find_adjacent(self, node: Node, direction: int) -> dict[Node, ArrowKind]:
        """The nodes one step up or down, each with what joins the two."""
        graph = self._graph
        if direction == _UP:
            flows, references = graph.parents(node), [each.parent for each in graph.referred_from(node)]
        else:
            flows, references = graph.readers(node), [each.child for each in graph.referring_to(node)]
        joined: dict[Node, ArrowKind] = dict.fromkeys(references, "refers")
        joined.update((each, "flows") for each in flows)
        joined.pop(node, None)
        return {each: joined[each] for each in sorted(joined, key=lambda each: (joined[each], each.name))}

    def _box(self, node: Node, column: int) -> Box:
        paths = [each.path for each in self._graph.contracts.get(node, ())]
        name = node.name if node.resource else conceal(conceal(node.name, self._variables), self._folded)
        return Box(name, node.kind.replace("_", " "), column, bool(node.relation), paths)
