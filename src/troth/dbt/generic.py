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


def location_of(test: Resource, tested: Resource, properties: Any) -> tuple[str | int, ...]:
    """The way to a generic test in the data of its file, as far as that can be followed."""
    name, column, _ = spelt(test)
    holder = [("sources", tested.source_name), ("tables", tested.name)] if tested.is_source else []
    steps = [*(holder or [(f"{tested.kind}s", tested.name)]), ("columns", column)]
    location: tuple[str | int, ...] = ()
    for key, wanted in (*steps, ("data_tests", name), ("tests", name)):
        listed = properties.get(key) if isinstance(properties, dict) else None
        names = list(map(_name_of, listed)) if isinstance(listed, list) else []
        # Of several tests of one kind, none is taken: the entry that holds them is right for all.
        if wanted and listed and names.count(wanted) == 1:
            location, properties = (*location, key, names.index(wanted)), listed[names.index(wanted)]
    return location


def _name_of(entry: Any) -> Any:
    """The name of a model, table, column or test, however dbt lets it be written."""
    if not isinstance(entry, dict):
        return entry
    return entry.get("test_name") or entry.get("name") or next(iter(entry), None)
