"""A dbt project's part of the graph."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from troth.base.errors import TrothError
from troth.base.text import first_few
from troth.contract.server_types import dialect_of
from troth.dbt.drift import Drift, find_drift
from troth.dbt.jinja import Code, parsed_once
from troth.dbt.manifest import CATALOG, Built, Manifest, Resource, read_catalog, read_manifest
from troth.dbt.project import DbtProject
from troth.sql.lineage.flow import EPHEMERAL, TableName
from troth.tracing.graph import Node
from troth.tracing.model import Unknown
from troth.tracing.templates import asks_database

_WITH_CODE = ("model", "snapshot", "analysis")
_NOT_CONSUMERS = ("test", "unit test", "operation")


@dataclass(frozen=True)
class DbtPart:
    """The nodes of a dbt project, with notes on what is stale."""

    manifest: Manifest | None = None
    dialect: str | None = None
    nodes: tuple[Node, ...] = ()
    notes: tuple[str, ...] = ()


def read_dbt(project: DbtProject, fresh: Manifest | None = None) -> DbtPart:
    """Read a project's nodes. Raises `TrothError` if there is no `fresh` manifest, nor a sound one in it."""
    manifest = fresh or read_manifest(project)
    drift = find_drift(project, manifest)
    drift = replace(drift, others=()) if fresh else drift  # those go by the time of the one in the project
    notes = list(_staleness(project, manifest, drift))
    try:
        catalog = read_catalog(project.target / CATALOG, f"Run {project.command('docs generate')}.")
    except TrothError as error:
        catalog = {}
        if not fresh:
            notes.append(
                f"{error.message} Columns come from the SQL and the contracts. {error.hint or ''}".strip()
            )
    builder = _NodeBuilder(project, manifest, catalog, drift)
    resources = (each for each in manifest.resources.values() if each.kind not in _NOT_CONSUMERS)
    nodes = [*map(builder.node, resources), *map(builder.added, drift.added)]
    return DbtPart(manifest, builder.dialect, tuple(_with_sources_linked(nodes)), tuple(notes))


class _NodeBuilder:
    """The maker of a node for each of dbt's resources."""

    def __init__(
        self, project: DbtProject, manifest: Manifest, catalog: dict[str, Built], drift: Drift
    ) -> None:
        self.project = project
        self.manifest = manifest
        self.catalog = catalog
        self.drift = drift
        self.dialect = dialect_of(manifest.adapter)
        self.recompile = f"Run {project.command('compile')}."
        self.labels = Counter((each.kind, each.label) for each in manifest.resources.values())
        self.ids: dict[str, list[str]] = {}
        for each in manifest.resources.values():
            if each.identifier:
                self.ids.setdefault(each.label if each.source_name else each.name, []).append(each.id)
        for path in drift.added:
            self.ids.setdefault(PurePosixPath(path).stem, []).append(path)

    def node(self, resource: Resource) -> Node:
        shared = self.labels[resource.kind, resource.label] > 1
        ours = self.manifest.owns(resource) or not self.manifest.project
        node = Node(
            resource.id,
            f"{resource.package}.{resource.label}" if shared else resource.label,
            resource.kind,
            _relation(resource),
            resource.parents,
            dialect=self.dialect,
            catalog_columns=tuple(self.catalog[resource.id].columns) if resource.id in self.catalog else (),
            owners=resource.owners,
            path=self._path(resource.path) if ours and resource.path else None,
            resource=resource,
            macros=tuple(self.manifest.macros_of(resource)),
        )
        if resource.kind not in _WITH_CODE:
            return node
        code, edited = resource.compiled_code or resource.raw_code, self.drift.edited.get(resource.id, "")
        # dbt knows only the refs in the branches that it took.
        raw = parsed_once(resource.raw_code, resource.language)
        unparsed = [Code(edited, resource.language), *([raw] if raw.branches() else [])]
        return replace(
            node,
            parents=(*resource.parents, *self._referred_to(unparsed, resource.parents)),
            code=f"{code}\n{edited}" if edited else code,
            obstacle=self._obstacle(node, resource),
        )

    def added(self, path: str) -> Node:
        name, code = PurePosixPath(path).stem, self.drift.added[path]
        return Node(
            path,
            name,
            "model",
            (name.lower(),),
            tuple(self._referred_to([Code(code, "python" if path.endswith(".py") else "sql")])),
            code,
            obstacle=Unknown(name, "model", "It is not in dbt's manifest yet.", self.recompile),
            path=self._path(path),
            resource=Resource(path, "model", name),
        )

    def _obstacle(self, node: Node, resource: Resource) -> Unknown | None:
        if resource.id in self.drift.edited:
            reason, hint = "Its code has changed since dbt wrote its manifest.", self.recompile
        elif resource.language != "sql":
            reason, hint = f"It is written in {resource.language.title()}.", None
        elif not resource.compiled_code:
            reason, hint = "dbt's manifest has no compiled SQL for it.", self.recompile
        elif asks_database(resource, node.macros):
            reason, hint = "Its SQL is dynamic: it runs a query while it compiles.", None
        else:
            return None
        return Unknown(node.name, node.kind, reason, hint)

    def _referred_to(self, codes: list[Code], known: tuple[str, ...] = ()) -> list[str]:
        """The ids that code refers to. A name already resolved to one `known` version adds no other."""
        names = {".".join(filter(None, (ref.source, ref.name))) for code in codes for ref in code.references}
        choices = (self.ids.get(name, []) for name in sorted(names))
        return [id for ids in choices if set(ids).isdisjoint(known) for id in ids]

    def _path(self, path: str) -> str:
        return (self.project.folder / path).as_posix()


def _relation(resource: Resource) -> TableName:
    if not resource.identifier:
        return ()
    if resource.ephemeral:
        return (EPHEMERAL + resource.identifier.lower(),)
    parts = (resource.database, resource.schema, resource.identifier)
    return tuple(part.lower().strip('"`') for part in parts if part)


def _with_sources_linked(nodes: list[Node]) -> Iterator[Node]:
    """The nodes, in which a source that a seed or a model writes passes on all that happens to that."""
    writers = {node.relation: node for node in nodes if node.relation and node.kind != "source"}
    for node in nodes:
        if node.kind == "source" and (writer := writers.get(node.relation)):
            quoted = ".".join('"' + part.replace('"', '""') + '"' for part in node.relation)
            yield replace(node, parents=(writer.id,), code=f"select * from {quoted}", dialect=None)
        else:
            yield node


def _staleness(project: DbtProject, manifest: Manifest, drift: Drift) -> Iterator[str]:
    changed = [*(manifest.resources[id].path for id in drift.edited), *drift.added, *drift.others]
    if changed:
        which = first_few(list(map(str, changed)), 1)
        yield f"dbt's manifest is stale, since {which} changed. Run {project.command('docs generate')}."
    elif drift.catalog_is_old:
        yield f"dbt's {CATALOG} is older than the models. Run {project.command('docs generate')}."
