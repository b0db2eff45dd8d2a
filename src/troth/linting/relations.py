"""The relations that a dbt project builds and reads, told from its files.

CI lints before dbt has run, so there may be no manifest. One that is there may be old, so it only fills in
what the files do not say.
"""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from troth.base.findings import Span
from troth.base.graph import reachable
from troth.dbt.aliases import Place, aliases_among, source_aliases
from troth.dbt.expressions import Context
from troth.dbt.jinja import Code, rendered
from troth.dbt.layout import Layout, Node
from troth.dbt.manifest import Manifest, Resource
from troth.dbt.profile import Target
from troth.dbt.project import mapping

UNKNOWN_SCHEMA = "(default)"
"""The target's schema, where no profile says what it is."""
_SCHEMA_MACRO = "generate_schema_name"


@dataclass(eq=False)
class Relation:
    """A table or view that dbt builds or reads, or that dlt loads."""

    label: str
    kind: str
    name: str
    schema: str | None
    aliases: frozenset[str]
    """The names that its schema may have, in lower case. They differ between a config and its targets."""
    span: Span
    is_ephemeral: bool = False
    is_switched_off: bool = False
    """Whether a variable or the target disables it here. Another run of dbt may build it."""
    parents: list["Relation"] = field(default_factory=list)

    def ancestors(self) -> set["Relation"]:
        return set(reachable(self.parents, lambda relation: relation.parents))


@dataclass(frozen=True)
class DbtRelations:
    """The reader of a dbt project's relations, as its default target has them."""

    layout: Layout
    target: Target | None
    manifest: Manifest | None

    def relations(self) -> dict[Node, Relation]:
        """The relation of each node. Nodes that are one table, such as a seed and its source, share one."""
        layout = self.layout
        relations = {node: self._relation(node) for node in layout.code if layout.is_enabled(node)}
        for source, node in self._aliases(relations).items():
            if relations[node].is_switched_off:  # the table is read all the same
                relations[node] = relations[source]
            relations[source] = relations[node]
        by_call: dict[tuple[str | None, str], list[Relation]] = {}
        for node, relation in relations.items():
            last = layout.entries_of(node)[-1]
            name = node.name if node.source else str(last.get("name", node.name))  # which versions share
            by_call.setdefault((node.source, name), []).append(relation)
        for node, relation in relations.items():
            for call in layout.code_of(node).references:
                relation.parents += by_call.get((call.source, call.name), ())
        return relations

    def _aliases(self, relations: dict[Node, Relation]) -> dict[Node, Node]:
        """The sources that are another name for a node: by the files, or by dbt unless they disagree."""
        nodes = {self._id(node): node for node, each in relations.items() if not each.is_ephemeral}
        places: dict[str, Place] = {
            id: (self._database(node), schema, relations[node].name)
            for id, node in nodes.items()
            if (schema := self._schema(node) or relations[node].schema)
        }

        def differ(*ids: str) -> bool:
            names = {relations[nodes[id]].name.casefold() for id in ids}
            known = filter(None, (self._schema(nodes[id]) for id in ids))
            schemas = {schema.casefold() for schema in known if UNKNOWN_SCHEMA not in schema}
            return len(names) > 1 or len(schemas) > 1

        by_dbt = source_aliases(self.manifest).items() if self.manifest else ()
        found = {id: other for id, other in by_dbt if {id, other} <= nodes.keys() and not differ(id, other)}
        return {nodes[id]: nodes[other] for id, other in (found | aliases_among(places)).items()}

    def _relation(self, node: Node) -> Relation:
        parsed, written = self._parsed(node), self._written_schema(node)
        stated, built_in, schema = rendered(written), parsed.schema if parsed else None, self._schema(node)
        if not schema or UNKNOWN_SCHEMA in schema:
            schema = built_in or schema or (stated if written else self._context.target["schema"])
        if node.source:  # one whose schema follows the target may be in any
            table, aliases = self.layout.entries_of(node)[0].get("identifier"), [stated]
        else:
            table, aliases = self.layout.setting(node, "alias"), [stated, schema, built_in]
        materialized = self._context.text(self.layout.setting(node, "materialized"))
        return Relation(
            str(node),
            node.kind,
            self._context.text(table) or (parsed.identifier if table and parsed else node.name),
            schema,
            frozenset(name.casefold() for name in aliases if name and UNKNOWN_SCHEMA not in name),
            self._span(node),
            is_ephemeral=materialized == "ephemeral",
            is_switched_off=self._is_switched_off(node),
        )

    def _written_schema(self, node: Node) -> Any:
        if node.source:
            return self.layout.entries_of(node)[-1].get("schema") or node.source
        fixed = self.layout.setting(node, "target_schema") if node.kind == "snapshot" else None
        return fixed or self.layout.setting(node, "schema")

    def _schema(self, node: Node) -> str | None:
        """A node's schema, if the files tell. By default dbt puts the target's in front of a stated one."""
        written = self._written_schema(node)
        stated = self._context.text(written)
        is_fixed = node.source or (node.kind == "snapshot" and self.layout.setting(node, "target_schema"))
        if is_fixed or (written and not stated):
            return stated
        if self._schema_macro:
            return self._context.output(
                self._schema_macro, stated, {"resource_type": node.kind, "name": node.name}
            )
        return "_".join(filter(None, (self._context.target["schema"], stated)))

    def _database(self, node: Node) -> str:
        """A node's database, which is empty for the target's own."""
        entry = self.layout.entries_of(node)[-1]
        written = entry.get("database") if node.source else self.layout.setting(node, "database")
        database = self._context.text(written) or str(written or "")
        return "" if database == self._context.target["database"] else database

    def _is_switched_off(self, node: Node) -> bool:
        if (setting := self.layout.setting(node, "enabled")) is None:
            return False
        if enabled := self._context.text(setting):
            return enabled.lower() == "false"
        if not self.manifest or self._parsed(node):
            return False
        return self.layout.code[node].relative_to(self.layout.project.folder).as_posix() in (
            self.manifest.disabled_paths
        )

    def _id(self, node: Node) -> str:
        """dbt's id of a node. The file of a model's version has another name than the model."""
        own, *model = self.layout.entries_of(node)
        if model and not node.source:
            node = Node("model", str(model[0]["name"]), version=str(own["v"]))
        return node.unique_id(self.layout.project.name)

    def _parsed(self, node: Node) -> Resource | None:
        return self.manifest.nodes.get(self._id(node)) if self.manifest else None

    def _span(self, node: Node) -> Span:
        path = self.layout.code[node]
        text = (self.layout.files[path].text or "") if path in self.layout.files else ""
        position = 0
        for name in filter(None, (node.source, node.name)):
            pattern = re.compile(rf"""\bname:\s*["']?{re.escape(name)}(?![\w-])""")
            if found := pattern.search(text, position + 1 if position else 0):
                position = found.start()
        line_start = text.rfind("\n", 0, position) + 1
        return Span(path.as_posix(), text.count("\n", 0, position) + 1, position - line_start + 1)

    @cached_property
    def _context(self) -> Context:
        target, project = self.target or Target(None, {}, {}), self.layout.project
        facts = {
            "name": target.name,
            "type": target.adapter,
            "schema": target.schema or UNKNOWN_SCHEMA,
            "database": target.get("database") or target.get("dbname") or UNKNOWN_SCHEMA,
        }
        variables = project.variables | mapping(project.variables.get(project.name))
        return Context({key: value for key, value in facts.items() if value}, variables)

    @cached_property
    def _schema_macro(self) -> Code | None:
        """The project's own macro that names schemas. It is empty if there is one, and it cannot be told."""
        files = [code for code in self.layout.macros if code.defines(_SCHEMA_MACRO)]
        found = (code.macros[_SCHEMA_MACRO] for code in files if _SCHEMA_MACRO in code.macros)
        return next(found, Code("")) if files else None
