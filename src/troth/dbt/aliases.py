"""Sources that are another name for a relation of the project, and so need no contract of their own."""

from collections.abc import Mapping

from troth.dbt.manifest import Manifest

Place = tuple[str, str, str]
"""A table's database, schema and name."""


def source_aliases(manifest: Manifest) -> dict[str, str]:
    """The sources that need no contract, each with the node that it is another name for, by dbt's ids."""
    own = (node for node in manifest.nodes.values() if node.is_stored and manifest.owns(node))
    return aliases_among({node.id: node.place for node in own})


def seed_aliases(manifest: Manifest) -> dict[str, str]:
    """Those that are another name for a seed."""
    return {id: real for id, real in source_aliases(manifest).items() if real.startswith("seed.")}


def aliases_among(places: Mapping[str, Place]) -> dict[str, str]:
    """All such sources, from each node's place. A table is the node that builds it, else its first source."""
    tables: dict[tuple[str, ...], str] = {}
    aliases = {}
    for id in sorted(places, key=lambda id: (_is_source(id), id)):
        first = tables.setdefault(tuple(map(str.casefold, places[id])), id)
        if first != id and _is_source(id):
            aliases[id] = first
    return aliases


def _is_source(id: str) -> bool:
    return id.startswith("source.")
