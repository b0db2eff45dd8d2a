"""The relation that each table of a contract is, by the manifest of one target."""

from contextlib import suppress
from dataclasses import dataclass, replace

from troth.base.errors import Mistake, TrothError
from troth.contract.model import Contract, Server, Table
from troth.dbt.build import Build
from troth.dbt.manifest import Manifest, Resource
from troth.dbt.sync.resolve import Resolver
from troth.dbt.targets.database import TargetDatabase
from troth.dbt.targets.external import external_sql, is_external, written_location
from troth.engines.protocol import Source
from troth.project.servers import pinned_server
from troth.sql.flavor import Flavor
from troth.sql.relation import Absent


@dataclass(frozen=True)
class NodeFinder:
    """Finds the manifest's node for a contract's table."""

    manifest: Manifest
    resolver: Resolver
    target_schemas: frozenset[str]
    """The schemas of all the profile's targets, production's among them."""

    def node(self, table: Table, contract: Contract) -> Resource | None:
        """A table's dbt node: the one that sync writes to, or that of an installed package."""
        manifest = self.manifest
        if not (written := self.resolver.existing(table, contract)):
            named = manifest.named(table.physical_name.split(".")[-1])
            packaged = [node for node in named if not manifest.owns(node)]
            return packaged[0] if len(packaged) == 1 else None
        node = manifest.nodes.get(written.unique_id(self.resolver.layout.project.name))
        if not (node and node.is_source) or table.custom("dbtSource") or is_external(node):
            return node
        # A source may be production's copy of a model that was just built elsewhere.
        twins = self.built_as(node.schema, node.identifier)
        return twins[0] if len(twins) == 1 else node

    def ids(self, tables: dict[Table, Contract]) -> set[str]:
        """The nodes of those tables that have one. A run reports the others."""
        found: list[Resource | None] = []
        for table, contract in tables.items():
            with suppress(TrothError):
                found.append(self.node(table, contract))
        return {node.id for node in found if node}

    def built_as(self, schema: str, name: str) -> list[Resource]:
        """The nodes that one of the profile's targets would build as this table."""

        def schemas(node: Resource) -> set[str]:
            custom = str(node.config.get("schema") or "").casefold()
            prefixed = {f"{each}_{custom}" if custom else each for each in self.target_schemas}
            return {*prefixed, custom, node.schema.casefold()}

        named = self.manifest.named(name)
        return [node for node in named if node.is_buildable and schema.casefold() in schemas(node)]


@dataclass(frozen=True)
class TargetLocator:
    """The `Locator` by which the runner looks for each table where a target puts it."""

    finder: NodeFinder
    database: TargetDatabase
    build: Build | None = None
    """The run of dbt that must have built each table, if troth has just made one."""
    state: Manifest | None = None
    """The manifest to which that run deferred what it did not build."""

    def is_deferred(self, node: Resource) -> bool:
        is_left = node.is_buildable and self.build and not self.build.status(node.id)
        return bool(is_left and self.state and node.id in self.state.nodes)

    def placed(self, node: Resource) -> Resource:
        """The node as it says where its table is: the state's, if it is deferred."""
        return self.state.nodes[node.id] if self.state and self.is_deferred(node) else node

    def locate(self, source: Source, contract: Contract) -> Source | Absent | TrothError:
        """The place to look for a table, or the reason why what stands there would prove nothing."""
        table = source.table
        try:
            node = self.finder.node(table, contract)
            if node and (node.is_stored or not contract.is_retired):
                return self._source_at(self.placed(node), source)
        except TrothError as error:
            if not (contract.is_retired and isinstance(error, Mistake)):
                return error
        if table.custom("dltSource") or contract.custom("dltSource"):
            return source
        if contract.is_draft or contract.is_retired:
            return Absent(f"no dbt model {table.label}")
        hint = (
            "Write or enable its model, or declare it as a source. "
            "If the model was deleted, `troth dbt pull` retires the contract."
        )
        return TrothError(
            f"dbt neither builds nor reads {table.label}, so what it holds proves nothing.", hint
        )

    def redirect(self, schema: str, name: str, server: Server, flavor: Flavor) -> str | None:
        """The name that a rule's SQL must read in place of a table that it names as production has it."""
        named = self.finder.manifest.named(name)
        meant = (schema or server.schema or "").casefold()
        there = [node for node in named if node.schema.casefold() == meant]
        built = [node for node in named if node.is_buildable]
        is_own = meant == (server.schema or "").casefold()
        found = (
            [node for node in there if node.is_buildable]
            or self.finder.built_as(meant, name)
            or there
            or (built if is_own else [])
            or ([] if meant else named)
        )
        if len({node.place for node in found}) == 1:
            self._require_testable(node := self.placed(found[0]))
            if self._is_files(node):
                return external_sql(node)
            # dbt's own spelling knows whether the names are quoted, which matters on Snowflake.
            return node.entry.get("relation_name") or flavor.name(*filter(None, node.place))
        if built:
            hint = "Name it with the schema that dbt gives it, or declare it as a source."
            raise TrothError(f"The rule's `{name}` may or may not be a table that dbt builds.", hint)
        return None

    def _source_at(self, node: Resource, source: Source) -> Source:
        self._require_testable(node)
        if self._is_files(node):
            note = f"The source {node.source_name} is read from {written_location(node)}"
            return replace(source, server=pinned_server({}), sql=external_sql(node), note=note)
        schema, name = node.schema, node.identifier
        if self._is_elsewhere(node):
            name, schema = ".".join(node.place), ""
        server = pinned_server({"schema": schema} if schema else {})
        table = replace(source.table, physical_name=name)
        return replace(source, table=table, server=server, note=self._note(node, source))

    def _note(self, node: Resource, source: Source) -> str | None:
        """Where a table is, unless its contract says just that. The tables of a schema share one note."""
        where = ".".join(filter(None, (node.database or self.database.name, node.schema)))
        if self.is_deferred(node):
            return f"What is deferred is read in {where}."
        if node.identifier.casefold() != source.table.physical_name.split(".")[-1].casefold():
            return f"{self.database.label} has {source.table.label} as {where}.{node.identifier}."
        is_stated = not source.server.pinned and source.server.known_schema == node.schema
        return (
            None
            if is_stated and not self._is_elsewhere(node)
            else f"{self.database.label} is tested in {where}."
        )

    def _is_files(self, node: Resource) -> bool:
        return self.database.type == "duckdb" and is_external(node)

    def _is_elsewhere(self, node: Resource) -> bool:
        return node.database.casefold() not in ("", self.database.name.casefold())

    def _require_testable(self, node: Resource) -> None:
        name = node.name
        if not node.is_stored:
            raise TrothError(f"The model {name} is ephemeral, so there is no table to test.")
        if self._is_elsewhere(node) and not (self._is_files(node) or self.database.reaches(node.database)):
            here = self.database.name
            raise TrothError(f"dbt has {name} in the database {node.database}, and not in {here}.")
        if not (build := self.build):
            return
        nodes = build.manifest.nodes
        needed = [id for id in build.manifest.upstream([node.id]) if not self.is_deferred(nodes[id])]
        if missing := sorted(id for id in needed if nodes[id].is_buildable and build.status(id) != "success"):
            what = name if node.id in missing else f"{nodes[missing[0]].name}, upstream of {name}"
            raise TrothError(f"This run of dbt did not build {what}, so its data was not tested.")
