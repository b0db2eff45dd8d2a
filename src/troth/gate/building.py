"""What the gate has dbt build, and how: afresh where code changed, and with no service levels."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.text import first_few
from troth.contract.model import Table
from troth.dbt.build import Build
from troth.dbt.command import Order
from troth.dbt.manifest import Resource
from troth.dbt.targets.target import DbtTarget
from troth.engines.protocol import Source
from troth.engines.registry import Connections
from troth.gate.suspects import Suspects
from troth.project.servers import pinned_server
from troth.sql.relation import Relation


@dataclass(frozen=True)
class Builder:
    """Runs `dbt build`: once, or twice if only some incremental models are to start over."""

    target: DbtTarget
    suspects: Suspects | None
    """What a change may have given other rows, if a node may be left with those of earlier code."""
    left_out: Sequence[str]
    """The names of the tests not to run."""

    def all(self, ends: Collection[str] | None) -> Build:
        """Build these nodes and all that they are built from, or else the whole project."""
        nodes = self.target.manifest.nodes if ends or self.suspects else {}
        order = Order(sorted(_with_ancestors(nodes[id]) for id in ends or ()), self._excluded)
        if not (suspects := self.suspects) or not any(_keeps_rows(nodes[id]) for id in suspects.affected):
            return self._build(order)
        self._require_refreshable()
        building = self.target.manifest.upstream(ends) if ends else nodes
        if all(id in suspects.affected for id in building if nodes[id].materialized == "incremental"):
            return self._build(replace(order, afresh=True))
        first = self._build(replace(order, excluded=[*order.excluded, *self._affected]))
        return self._build(Order(self._affected, self._excluded, afresh=True, with_neighbours=True)).after(
            first
        )

    def slim(self, state: Path, also: Collection[str]) -> Build:
        """Build what differs from a manifest or is affected, and `also` these. The rest is deferred."""
        self._require_refreshable()
        own = sorted(self.target.manifest.nodes[id].selector for id in also)
        selectors = ["state:modified+", *self._affected, *own]
        return self._build(Order(selectors, self._excluded, afresh=True, with_neighbours=True, state=state))

    def _build(self, order: Order) -> Build:
        with self.target.open() as dbt:
            return dbt.build(order, self.target.layout.project.target)

    @property
    def _excluded(self) -> list[str]:
        return [f"fqn:{name}" for name in self.left_out]

    @property
    def _affected(self) -> list[str]:
        return [f"{node.selector}+" for node in self.suspects.roots] if self.suspects else []

    def _require_refreshable(self) -> None:
        """Refuse to go on where dbt would add the new code's rows to a table of the old code's."""
        nodes = (self.target.manifest.nodes[id] for id in (self.suspects.affected if self.suspects else ()))
        pinned = [
            n for n in nodes if n.materialized == "incremental" and n.config.get("full_refresh") is False
        ]
        if names := [node.name for node in pinned if self._exists(node)]:
            message = f"{first_few(names)} may hold rows of earlier code, and has `full_refresh: false`."
            raise TrothError(message, "Drop its table on this target, or build in an empty schema.")

    def _exists(self, node: Resource) -> bool:
        server = pinned_server({"schema": node.schema})
        source = Source(
            Table(node.name, node.identifier, node.name, (), server.node), server, shape_only=True
        )
        with suppress(TrothError), Connections(self.target.settings, route=self.target.route) as connections:
            engine = connections.engine(self.target.database.server())  # DuckDB's file may not be there yet
            with engine.snapshot([source]) as located:
                return isinstance(located[source], Relation)
        return False


def _keeps_rows(node: Resource) -> bool:
    """Whether an earlier build leaves something in it: rows, or a seed's types."""
    return node.materialized in ("incremental", "seed")


def _with_ancestors(node: Resource) -> str:
    return node.selector if node.is_source else f"+{node.selector}"
