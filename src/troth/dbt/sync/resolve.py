"""Which dbt node a contract's table is, and what the project says of that node."""

import csv
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from troth.base.errors import Mistake, TrothError
from troth.base.graph import reachable
from troth.base.textfile import read_text
from troth.contract.model import Contract, Table
from troth.contract.references import match_name
from troth.dbt.jinja import UNREADABLE, Code, read_code
from troth.dbt.layout import Entry, Layout, Node, versions
from troth.dbt.project import mapping
from troth.dbt.sync import markers
from troth.dbt.sync.markers import original_setting
from troth.dbt.sync.properties import columns_in, node_entries

if TYPE_CHECKING:
    from troth.dbt.sync.model_code import Selections

COLLATION = re.compile(r"collate\b|collation\b|\bcitext\b", re.IGNORECASE)
_VERSION_SUFFIX = re.compile(r"_v\d+$")

_VERSION_IN_FILE_NAME = re.compile(r"(?:^|[-_. ])v(\d+)(?=[-_. ]|$)", re.IGNORECASE)

ENFORCED = "contract.enforced"


@dataclass(frozen=True)
class Resolver:
    """Finds the node for a contract's table, by the project's files alone."""

    layout: Layout
    by_physical_name: bool

    def node(self, table: Table, contract: Contract) -> Node:
        """The node that exists, or else the model that is yet to be written."""
        return self.existing(table, contract) or Node("model", self._plain_name(table))

    def existing(self, table: Table, contract: Contract, beside: Contract | None = None) -> Node | None:
        """The table's node, if the project has one.

        A parent is on the servers of the contract `beside` it, unless it has some of their names.
        """
        if named := table.custom("dbtModel"):
            return self._stated(named, table)
        own = {server.name: server for server in contract.servers}
        servers = [own.get(server.name, server) for server in (beside or contract).servers]
        *qualifiers, physical = table.physical_name.split(".")
        schemas = qualifiers[-1:] or [server.written_schema or "" for server in servers]
        stated = table.custom("dbtSource")
        for name in (physical, table.name):  # a source stands for a table that exists, whatever it is called
            sources = self._sources(name)
            if stated:
                found = [node for node in sources if node.source == stated]
            else:
                found = [node for node in sources if self._is_in(node, schemas)]
            if found:
                exact = [node for node in found if name in self._names(node)]
                return self._only(exact or found, table, contract)
        if stated:
            message = f"The dbt project has no source `{stated}` with a table `{table.label}`."
            raise Mistake("dbt-node", message, table.node.span_of("customProperties"))
        for name in (physical, table.name) if self.by_physical_name else (table.name, physical):
            built, sources = self._built(name, contract), self._sources(name)
            # A draft may be the model that is to be built from the source of the same name.
            others = [] if contract.is_draft and any(schemas) else sources
            if found := self._marked(sources, contract) or built or others:
                return self._only(found, table, contract)
        return None

    def loaded_at(self, table: Table, contract: Contract) -> str | None:
        """The `loaded_at_field` that the project's authors gave the table's source."""
        key = "loaded_at_field"
        with suppress(Mistake):  # which sync reports
            node = self.existing(table, contract)
            if node and node.source and (described := self.layout.find(node)):
                locked = self.layout.lock.line(node.unique_id(self.layout.project.name))
                is_ours = key in (*markers.managed(described.entry), *locked.get("managed", ()))
                own = None if is_ours else markers.get(described.entry, key)
                return str(own or markers.get(described.parent, key) or "") or None
        return None

    def named(self, schema: str, name: str, own_schemas: list[str]) -> Node | None:
        """What a rule's SQL means by a table that its contract does not have."""
        sources = self._sources(name)
        in_schema = [node for node in sources if self._is_in(node, [schema] if schema else own_schemas)]
        if in_schema or (schema and schema.casefold() not in map(str.casefold, own_schemas)):
            return in_schema[0] if in_schema else None
        found = self._built(name, None) or ([] if any(own_schemas) else sources)
        return found[0] if len(found) == 1 else None

    def code(self, node: Node) -> Path | None:
        """The file that defines a node, if it is written."""
        if not node.version:
            return self.layout.code.get(node)
        entry = self._entry(Node("model", node.name))
        stated = next((v.get("defined_in") for v in versions(entry) if str(v["v"]) == node.version), None)
        own = self.layout.code.get(Node("model", stated or f"{node.name}_v{node.version}"))
        if versions(entry):  # dbt lets the latest do without a suffix
            is_unsuffixed = node.version == self.latest.get(node.name)
        else:  # the model as it was before it had versions
            is_unsuffixed = all(
                version_order(node.version) < version_order(other) for other in self._versions(node.name)
            )
        return own or (self.layout.code.get(Node("model", node.name)) if is_unsuffixed else None)

    @cached_property
    def selections(self) -> dict[str, "Selections"]:
        """What has been read of its models' SQL, by dialect, so that a chain of `select *` is read once."""
        return {}

    @cached_property
    def collations(self) -> "_Collations":
        return _Collations(self.layout)

    @cached_property
    def latest(self) -> dict[str, str]:
        """The version that a plain `ref` leads to, for each versioned model."""
        entries = {
            node.name: described.entry
            for node, described in self.layout.described.items()
            if node.kind == "model"
        }
        return {
            name: str(
                entry.get("latest_version") or max((str(v["v"]) for v in versions(entry)), key=version_order)
            )
            for name, entry in entries.items()
            if versions(entry)
        }

    def _stated(self, label: str, table: Table) -> Node:
        """A model, seed or snapshot as dbt's selectors spell it: `orders`, or `orders.v2`."""
        name, _, version = label.partition(".v")
        if version in self._versions(name):
            return Node("model", name, version=version)
        if label not in self.latest and (found := self._built(label, None)):
            return found[0]
        message = f"The dbt project has no model, seed or snapshot `{label}`."
        hint = "A versioned model is named with its version, as in `orders.v2`."
        raise Mistake("dbt-node", message, table.node.span_of("customProperties"), hint)

    def _plain_name(self, table: Table) -> str:
        name = table.physical_name.split(".")[-1] if self.by_physical_name else table.name
        if not re.fullmatch(r"\w[\w-]*", name):
            hint = "Give it the model's name, or use --model-resolution physicalName."
            message = f"There is no dbt model `{table.label}`, nor could there be."
            raise Mistake("dbt-node", message, table.node.span, hint)
        return name

    def _entry(self, node: Node) -> Entry:
        return described.entry if (described := self.layout.described.get(node)) else {}

    def _sources(self, name: str) -> list[Node]:
        return self._sources_by_name.get(name.casefold(), [])

    @cached_property
    def _sources_by_name(self) -> dict[str, list[Node]]:
        index: dict[str, list[Node]] = {}
        for node in (node for node in self.layout.described if node.source):
            for name in set(map(str.casefold, self._names(node))):
                index.setdefault(name, []).append(node)
        return index

    def _names(self, source: Node) -> set[str]:
        return {source.name, str(self._entry(source).get("identifier") or source.name)}

    def _is_in(self, source: Node, schemas: list[str]) -> bool:
        schema = str(self.layout.described[source].parent.get("schema") or source.source)
        return schema.casefold() in map(str.casefold, schemas)

    def _built(self, name: str, contract: Contract | None) -> list[Node]:
        """The model, seed or snapshot of a name. `v2` in a contract's file name chooses a version."""
        token = contract and _VERSION_IN_FILE_NAME.search(contract.path.name)
        asked = str(int(token[1])) if token else None
        known = self._versions(name)
        if (
            asked
            and name not in self.latest
            and self._stands_alone(plain := Node("model", f"{name}_v{asked}"))
        ):
            return [plain]
        if asked and known:
            return [Node("model", name, version=asked)]
        if versions(entry := self._entry(Node("model", name))):
            if not contract:
                return [Node("model", name)]
            major = (contract.version or "").split(".")[0]
            latest = str(entry.get("latest_version") or max(known, key=version_order))
            return [Node("model", name, version=major if major in known else latest)]
        return match_name(name, ((node.name, node) for node in self._built_by_name.get(name.casefold(), ())))

    @cached_property
    def _built_by_name(self) -> dict[str, list[Node]]:
        index: dict[str, list[Node]] = {}
        for node in (node for node in self.layout.code if not node.source):
            index.setdefault(node.name.casefold(), []).append(node)
        return index

    def _stands_alone(self, node: Node) -> bool:
        """Whether `orders_v1` is a model of its own. As a version, its name would lead nowhere."""
        if node in self.layout.described or node not in self.layout.code:
            return node in self.layout.described
        naming = (code for code in map(self.layout.code_of, self.layout.code) if node.name in code.text)
        return any(call.name == node.name and not call.source for code in naming for call in code.references)

    def _versions(self, name: str) -> list[str]:
        listed = [str(version["v"]) for version in versions(self._entry(Node("model", name)))]
        return [*listed, *self._suffixes.get(name, ())]

    @cached_property
    def _suffixes(self) -> dict[str, list[str]]:
        """The numbers of the files such as `orders_v2.sql`, by the name before them."""
        found: dict[str, list[str]] = {}
        for name, _, number in (node.name.rpartition("_v") for node in self.layout.code):
            if number.isdigit():
                found.setdefault(name, []).append(number)
        return found

    def _marked(self, nodes: list[Node], contract: Contract) -> list[Node]:
        def owner(node: Node) -> object:
            return markers.read(self._entry(node)).get("contract_id") or self.layout.contract_of(node)

        return [node for node in nodes if owner(node) == contract.id]

    def _only(self, found: list[Node], table: Table, contract: Contract) -> Node:
        if len(found := self._marked(found, contract) or found) > 1:
            hint = "Give the server the source's `schema`, or the table a custom property `dbtSource`."
            message = f"`{table.label}` could be the {' or the '.join(map(str, found))}."
            raise Mistake("dbt-node", message, table.node.span, hint)
        return found[0]


def version_order(version: str) -> tuple[int, str]:
    return len(version), version


@dataclass(frozen=True)
class Model:
    """A model or any other node, with its settings as its author made them."""

    layout: Layout
    node: Node
    code: Path | None
    entries: Sequence[Entry]
    """Its entries in the YAML: the version's, if it is one, and then the model's."""

    @classmethod
    def of(cls, node: Node, resolver: Resolver) -> "Model":
        return cls(resolver.layout, node, resolver.code(node), node_entries(resolver.layout, node))

    def setting(self, key: str) -> Any:
        """A setting as dbt resolves it, less what was generated."""
        own = (entry for entry in self.entries if key not in markers.managed(entry))
        in_yaml = next(filter(None, (markers.config(entry).get(key) for entry in own)), None)
        return self.layout.setting_in(self.own_code, key) or in_yaml or self.in_project(key)

    @cached_property
    def own_code(self) -> Code:
        return read_code(self.code) if self.code else Code("")

    @cached_property
    def materialized(self) -> str:
        return str(self.setting("materialized") or "view")

    @cached_property
    def is_enforced_by_author(self) -> bool:
        """Whether its author turned on dbt's model contract. A setting that Jinja computes is believed."""
        if self.node.kind != "model":
            return False
        in_yaml = (original_setting(entry, ENFORCED) for entry in self.entries)
        levels = (self.enforced_in_code, *in_yaml, _enforced(self.in_project("contract")))
        enforced = str(next((level for level in levels if level is not None), False))
        return enforced != UNREADABLE and not re.search(r"(?i)\bfalse\b", enforced)

    @property
    def enforced_in_code(self) -> Any:
        """What its own `config()` says of `contract.enforced`, or None."""
        return _enforced(self.own_code.setting("contract"))

    @property
    def is_enforced_by_sync(self) -> bool:
        return ENFORCED in markers.managed(self.entries[0])

    @property
    def holds_constraints(self) -> bool:
        is_table = self.materialized not in ("view", "materialized_view", "ephemeral")
        return is_table and self.is_enforced_by_author

    def stated_types(self) -> dict[str, str]:
        """The `data_type` that the YAML has for each column, by its name in folded case."""
        listed = (column for entry in reversed(self.entries) for column in columns_in(entry))
        return {str(c["name"]).casefold(): str(c["data_type"]) for c in listed if c.get("data_type")}

    def all_in_project(self, key: str) -> list[Any]:
        """What each level of dbt_project.yml says, from the outermost."""
        path = self.code or self.layout.project.folders("model")[0] / f"{self.node.name}.sql"
        return self.layout.project_settings(self.node, path, key)

    def in_project(self, key: str) -> Any:
        return next(reversed(self.all_in_project(key)), None)


def _enforced(contract: Any) -> Any:
    return contract.get("enforced") if isinstance(contract, dict) else contract


def seed_values(seed: Model) -> dict[str, Sequence[str]]:
    """A seed's values by column, in order. There are none if it cannot be read, which dbt will report."""
    if not seed.code:
        return {}
    delimiter = markers.get(seed.entries[0], "delimiter") or seed.in_project("delimiter")
    try:
        header, *rows = csv.reader(read_text(seed.code).splitlines(True), delimiter=delimiter or ",")
    except (TrothError, csv.Error, TypeError, ValueError):
        return {}
    return {name: [row[at] for row in rows if at < len(row)] for at, name in enumerate(header)}


class _Collations:
    """The nodes that name a collation, and all that is built from them. Only the database knows for sure."""

    def __init__(self, layout: Layout) -> None:
        macros = (macro.text for macro in layout.macros if not macro.text.startswith(markers.MACRO_HEADER))
        shared = [repr(layout.project.settings), *macros]
        self._everywhere = any(map(COLLATION.search, shared))
        collated = [
            _VERSION_SUFFIX.sub("", node.name)
            for node in layout.code
            if COLLATION.search(layout.code_of(node).text) or COLLATION.search(_seed_types(layout, node))
        ]
        readers = defaultdict(list)
        if collated:  # most projects have none, and are spared the parsing of every model
            for node in layout.code:
                for call in layout.code_of(node).references:
                    if not call.source:
                        parent = _VERSION_SUFFIX.sub("", call.name)
                        readers[parent].append(_VERSION_SUFFIX.sub("", node.name))
        self._names = reachable(collated, lambda name: readers[name])

    def __contains__(self, node: Node) -> bool:
        return self._everywhere or (not node.source and _VERSION_SUFFIX.sub("", node.name) in self._names)


def _seed_types(layout: Layout, node: Node) -> str:
    """A seed's `column_types`, less those that sync wrote: one sync must not change what the next writes."""
    entry = layout.described[node].entry if node in layout.described else {}
    stated, generated = mapping(markers.get(entry, "column_types")), markers.managed(entry)
    return " ".join(str(type) for name, type in stated.items() if f"column_types.{name}" not in generated)
