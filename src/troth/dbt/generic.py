"""A generic test in the manifest, as its author spelt it."""

from typing import Any, NamedTuple

from troth.dbt.jinja import Code, Reference
from troth.dbt.manifest import Manifest, Resource


class Spelt(NamedTuple):
    """A generic test's name with its package, its column, and its other arguments."""

    name: str
    column: str | None
    arguments: dict[str, Any]


def spelt(test: Resource) -> Spelt:
    metadata = test.test_metadata
    arguments = {key: value for key, value in metadata["kwargs"].items() if key != "model"}
    column = arguments.pop("column_name", None)
    name = ".".join(filter(None, (metadata.get("namespace"), metadata["name"])))
    return Spelt(name, column and str(column), arguments)


def tested_by(test: Resource, manifest: Manifest) -> Resource | None:
    """The node that a generic test stands under. dbt attaches none to a source, so its `model` must tell."""
    if test.attached_to:
        return manifest.nodes.get(test.attached_to)
    sources = [node for id in manifest.parents(test.id) if (node := manifest.nodes[id]).is_source]
    tested = Code(str(test.test_metadata["kwargs"].get("model"))).references if len(sources) > 1 else None
    return next(
        (each for each in sources if not tested or Reference(each.name, each.source_name) in tested), None
    )
