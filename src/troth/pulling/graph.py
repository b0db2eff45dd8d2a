"""Which tables a relation's columns come from."""

from collections.abc import Collection, Iterable
from graphlib import TopologicalSorter

from troth.base.graph import reachable
from troth.dbt.aliases import source_aliases
from troth.dbt.manifest import Manifest, Resource


class Graph:
    """dbt's graph without its ephemeral models. A source that is another name for a seed has it as parent."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self._aliases = {
            id: real for id, real in source_aliases(manifest).items() if real.startswith("seed.")
        }

    def parents(self, node: Resource) -> list[Resource]:
        ids = [self._aliases[node.id]] if node.id in self._aliases else self.manifest.parents(node.id)
        found: dict[Resource, None] = {}
        for parent in (self.manifest.nodes[id] for id in ids):
            found |= dict.fromkeys(self.parents(parent) if parent.ephemeral else [parent])
        return [each for each in found if each.is_stored]

    def upstream(self, nodes: Iterable[Resource]) -> Collection[Resource]:
        """These nodes, and all that they are built from."""
        return reachable(nodes, self.parents)

    def in_order(self, nodes: Iterable[Resource]) -> list[Resource]:
        """The same, parents first."""
        every = sorted(self.upstream(nodes), key=lambda node: node.id)
        return list(TopologicalSorter({node: self.parents(node) for node in every}).static_order())
