"""Which tables a node reads, and having its SQL read others in their place."""

import re
from collections.abc import Collection, Iterable
from graphlib import TopologicalSorter

from troth.base.graph import reachable
from troth.dbt.aliases import seed_aliases
from troth.dbt.manifest import Manifest, Resource
from troth.dbt.sync.spelling import needs_quotes

_NEXT_WORD = r"(?=(?:\s|--[^\n]*)*+(\w+|.?))"


class Graph:
    """dbt's graph without its ephemeral models. A source that is another name for a seed has it as parent."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self._aliases = seed_aliases(manifest)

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


def reading(sql: str, parent: Resource, stand_in: str) -> str:
    """The SQL, which reads a stand-in in place of a table. Its columns may still go by the table's name."""
    relation = str(parent.entry["relation_name"])
    name, pattern = relation.rpartition(".")[2], rf"{re.escape(relation)}(?![\w$]){_NEXT_WORD}"
    is_named = re.search(rf"(?i)\b{re.escape(parent.identifier)}[\"`]?\.", sql)

    def replaced(found: re.Match[str]) -> str:
        following = found[1].lower()
        if following == ".":
            return name
        has_alias = following in ("as", '"', "`") or (
            following.isidentifier() and not needs_quotes(following)
        )
        return f"{stand_in} as {name}" if is_named and not has_alias else stand_in

    return re.sub(pattern, replaced, sql)
