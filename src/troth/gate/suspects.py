"""The nodes of a dbt project that a change may have given other rows."""

from collections.abc import Collection
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import PurePosixPath

from troth.base.graph import reachable
from troth.dbt.aliases import seed_aliases
from troth.dbt.jinja import parsed_once
from troth.dbt.layout import Node
from troth.dbt.manifest import Manifest, Resource
from troth.diff.dbt_edits import DbtEdits
from troth.gate.table_names import TableNames


class Suspects:
    """The edits to a project, laid on its manifest. All nodes go by dbt's ids."""

    def __init__(self, edits: DbtEdits, manifest: Manifest) -> None:
        self._edits, self._manifest = edits, manifest
        self._seeds = seed_aliases(manifest)
        self._tables = {id: node for id, node in manifest.nodes.items() if node.identifier}

    @cached_property
    def edited(self) -> set[str]:
        """Those that are new, or have an edit of their own."""
        return {id for id, node in self._tables.items() if self._is_edited(node)}

    @cached_property
    def affected(self) -> list[str]:
        """Those, and all that reads them. Parents come first."""
        children: dict[str, list[str]] = {}
        for id in self._tables:
            for parent in self.read_by(id):
                children.setdefault(parent, []).append(id)
        found = reachable(sorted(self.edited), lambda id: children.get(id, ()))
        return list(
            TopologicalSorter(
                {id: [p for p in self.parents(id) if p in found] for id in found}
            ).static_order()
        )

    @property
    def roots(self) -> list[Resource]:
        """The nodes from which dbt's `+` leads to all that are affected."""
        affected = set(self.affected)
        return [self._tables[id] for id in self.affected if affected.isdisjoint(self._manifest.parents(id))]

    def parents(self, id: str) -> Collection[str]:
        """A source that is another name for a seed has that as its parent."""
        return (
            [self._seeds[id]]
            if id in self._seeds
            else [p for p in self._manifest.parents(id) if p in self._tables]
        )

    def read_by(self, id: str) -> set[str]:
        """Its parents, and the tables that its SQL names with no `ref`."""
        return {*self.parents(id), *self._named.get(id, ())} - {id}

    @cached_property
    def _named(self) -> dict[str, set[str]]:
        names = TableNames(node for node in self._tables.values() if node.is_buildable)
        models = (node for node in self._tables.values() if node.kind == "model" and node.language == "sql")
        return {
            node.id: {each.id for each in names.found_in(node.compiled_code or node.raw_code)}
            for node in models
        }

    def is_provable(self, id: str) -> bool:
        """Whether equal rows on this target would settle its own edits."""
        node = self._tables[id]
        return not self._manifest.owns(node) or self._edits.is_provable(as_written(node))

    def _is_edited(self, node: Resource) -> bool:
        edits = self._edits
        if not self._manifest.owns(node):
            return edits.has_other_packages or bool(
                edits.names.edits_behind(parsed_once(node.raw_code, node.language))
            )
        written = as_written(node)
        return written in edits.by_node or bool(edits.then and written not in edits.then.layout.code)


def as_written(node: Resource) -> Node:
    """One of the project's own nodes, as its files name it."""
    if node.kind == "model":
        return Node("model", PurePosixPath(node.path).stem)
    return (
        Node("source", node.name, node.source_name)
        if node.is_source
        else Node("seed" if node.kind == "seed" else "snapshot", node.name)
    )
