"""dbt-duckdb's external sources: those that are files, with no table in the database."""

from collections.abc import Collection
from string import Template

from troth.base.errors import Unsupported
from troth.base.graph import reachable
from troth.dbt.manifest import Json, Manifest, Resource
from troth.dbt.project import mapping

_KEY = "external_location"


def is_external(node: Resource) -> bool:
    """Whether dbt reads a source from its `external_location`. A plugin loads its source into a table."""
    return node.is_source and _KEY in (settings := _settings(node)) and "plugin" not in settings


def file_readers(manifest: Manifest) -> Collection[str]:
    """The nodes that read files whenever they are queried: external sources and models, and views on them."""
    views: dict[str, list[str]] = {}
    for node in (node for node in manifest.nodes.values() if node.materialized in ("view", "ephemeral")):
        for parent in node.parents:
            views.setdefault(parent, []).append(node.id)
    files = (
        id for id, node in manifest.nodes.items() if is_external(node) or node.materialized == "external"
    )
    return reachable(files, lambda id: views.get(id, ())) if manifest.adapter == "duckdb" else ()


def written_location(source: Resource) -> str:
    """An external source's location with its placeholders, which all its tables may share."""
    return str(_settings(source)[_KEY])


def external_sql(source: Resource) -> str:
    """What dbt writes after FROM for an external source, as a subquery."""
    location = external_location(source)
    if "(" not in location and not location.startswith("'"):
        location = "'" + location.replace("'", "''") + "'"
    return f"(SELECT * FROM {location})"


def external_location(source: Resource) -> str:
    """An external source's location, with its placeholders filled in."""
    settings = _settings(source)
    own = {"name": source.name, "identifier": source.identifier, "schema": source.schema}
    values, template = {**own, "database": source.database, **settings}, written_location(source)
    try:
        match settings.get("formatter"):
            case "oldstyle":
                return template % values
            case "template":
                return Template(template).substitute(values)
            case _:
                return template.format_map(values)
    except (LookupError, AttributeError, TypeError, ValueError):
        hint = "Check its placeholders, and its `formatter`."
        raise Unsupported(f"The `{_KEY}` of the source {source.label} cannot be filled in.", hint) from None


def _settings(source: Resource) -> Json:
    """Its `meta` and `config` as one, the table's over the source's. Releases keep them in different keys."""
    metas = (source.entry.get("source_meta"), source.entry.get("meta"), source.config.get("meta"))
    levels = (*map(mapping, metas), source.config)
    return {key: value for level in levels for key, value in level.items() if value is not None}
