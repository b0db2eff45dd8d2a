"""manifest.json and catalog.json: a project's resources, what each depends on, and the columns it has."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from troth.base import inputs
from troth.base.errors import TrothError
from troth.base.graph import reachable
from troth.contract.model import Owner, Table
from troth.dbt.jinja import MACHINERY, parsed_once
from troth.dbt.project import DbtProject, mapping

MANIFEST, CATALOG = "manifest.json", "catalog.json"
_SECTIONS = (
    *("sources", "nodes", "functions", "unit_tests"),
    *("semantic_models", "metrics", "saved_queries", "exposures"),
)

Json = Mapping[str, Any]


@dataclass(frozen=True)
class Macro:
    """A macro of the project or of a package."""

    id: str
    name: str
    package: str
    path: str
    code: str
    calls: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Resource:
    """A source, seed, snapshot, model, test, exposure, or anything else that is part of dbt's graph."""

    id: str
    kind: str
    name: str
    package: str = ""
    source_name: str | None = None
    version: str | None = None
    database: str = ""
    schema: str = ""
    identifier: str = ""
    """The table's name in the database, if it is one. An ephemeral model's CTE is named after it."""
    parents: tuple[str, ...] = ()
    path: str = ""
    """Its file, relative to its package."""
    properties_path: str = ""
    """The YAML file that describes it, as `package://path`."""
    fqn: Sequence[str] = ()
    description: str = ""
    language: str = "sql"
    raw_code: str = ""
    compiled_code: str = ""
    checksum: str | None = None
    macros: tuple[str, ...] = ()
    columns: Mapping[str, Json] = field(default_factory=dict)
    """The columns that its YAML declares."""
    config: Json = field(default_factory=dict)
    has_contract: bool = False
    """Whether its model contract is enforced."""
    attached_to: str | None = None
    """For a generic test, the node that it stands under, unless that is a source."""
    test_metadata: Json = field(default_factory=dict)
    """For a generic test, its `name`, `namespace` and `kwargs`."""
    owners: tuple[Owner, ...] = ()
    url: str | None = None
    entry: Json = field(default_factory=dict, repr=False)
    """All that the manifest says of it, for the keys that have a single reader."""

    @property
    def materialized(self) -> str | None:
        return self.config.get("materialized")

    @property
    def paths(self) -> Iterator[tuple[str, str]]:
        """The files that define or describe it, each as a package and a path in that."""
        if self.kind != "operation":
            yield self.package, self.path
        package, _, properties = self.properties_path.partition("://")
        if properties:
            yield package, properties

    @property
    def hooks(self) -> list[str]:
        hooks = (hook for key in ("pre-hook", "post-hook") for hook in self.config.get(key) or ())
        return [str(mapping(hook).get("sql", hook)) for hook in hooks]

    @property
    def parsed_at(self) -> float:
        """When dbt last read it anew, or 0. dbt 1 keeps an entry from one command to the next if it can."""
        return float(self.entry.get("created_at") or 0)

    @property
    def ephemeral(self) -> bool:
        return self.materialized == "ephemeral"

    @property
    def is_source(self) -> bool:
        return self.kind == "source"

    @property
    def is_test(self) -> bool:
        return self.kind == "test"

    @property
    def is_stored(self) -> bool:
        """Whether a table or a view stands for it."""
        return self.is_source or self.is_buildable

    @property
    def is_buildable(self) -> bool:
        return self.kind in ("model", "seed", "snapshot") and not self.ephemeral

    @property
    def place(self) -> tuple[str, str, str]:
        return self.database, self.schema, self.identifier

    @property
    def label(self) -> str:
        """Its name as dbt's selectors spell it: `raw.events`, `orders`, `orders.v2`."""
        return ".".join(filter(None, (self.source_name, self.name, self.version and f"v{self.version}")))

    @property
    def selector(self) -> str:
        """What selects it on dbt's command line."""
        selector = f"source:{self.package}.{self.label}" if self.is_source else f"fqn:{'.'.join(self.fqn)}"
        return re.sub(r"[ ,]", "?", selector)  # a space or a comma would end it, and `?` matches either


class Manifest:
    """The one reader of manifest.json."""

    def __init__(self, document: Json) -> None:
        metadata = document.get("metadata") or {}
        self.project = _text(metadata.get("project_name"))
        self.adapter = _text(metadata.get("adapter_type"))
        self.dbt_version = _text(metadata.get("dbt_version"))
        self.invocation = _text(metadata.get("invocation_id"))
        groups = {group["name"]: group.get("owner") for group in (document.get("groups") or {}).values()}
        self.resources = {
            id: _resource(id, entry, groups)
            for section in _SECTIONS
            for id, entry in (document.get(section) or {}).items()
        }
        self.nodes = {id: self.resources[id] for id in (*document["nodes"], *(document.get("sources") or ()))}
        """The resources that dbt runs or reads: no exposures, metrics or the like."""
        self.macros = {
            id: _macro(id, entry)
            for id, entry in (document.get("macros") or {}).items()
            if entry["package_name"] not in ("dbt", f"dbt_{self.adapter}")
        }
        """The macros, without dbt's own and the adapter's."""
        disabled = (entry for entries in (document.get("disabled") or {}).values() for entry in entries)
        self.disabled_paths = frozenset(map(_path, disabled))

    def owns(self, part: Resource | Macro) -> bool:
        """Whether it is the project's own, and not a package's."""
        return part.package == self.project

    def named(self, name: str) -> list[Resource]:
        """The stored nodes that have this name, or whose tables have, in any letter case."""
        return self._by_name.get(name.casefold(), [])

    def stated(self, table: Table) -> list[Resource]:
        """The nodes that a contract's table names outright, with `dbtModel` or `dbtSource`."""
        if model := table.custom("dbtModel"):
            named = self.named(model.partition(".v")[0])
            return [each for each in named if each.label.casefold() == model.casefold()]
        source = table.custom("dbtSource")
        return [each for each in self._namesakes(table) if source and each.source_name == source]

    def nodes_of(self, table: Table, schema: str | None) -> list[Resource]:
        """The nodes that a contract's table may be: all of its name, if the schema does not decide.

        It takes the manifest alone. `Resolver` tells which one it is, but reads all the project's YAML.
        """
        found, qualifiers = self._namesakes(table), table.physical_name.split(".")[:-1]
        schema = (qualifiers[-1] if qualifiers else schema or "").casefold()
        return self.stated(table) or [each for each in found if each.schema.casefold() == schema] or found

    def parents(self, id: str) -> list[str]:
        return [parent for parent in self.nodes[id].parents if parent in self.nodes]

    def built_of(self, node: Resource) -> list[Resource]:
        """A node, then the ephemeral models that are part of it and the relations that it reads."""

        def parents(id: str) -> list[str]:
            return self.parents(id) if id == node.id or self.nodes[id].ephemeral else []

        return [self.nodes[id] for id in reachable([node.id], parents)]

    def upstream(self, ids: Iterable[str]) -> Collection[str]:
        """These nodes, and all that they are built from."""
        return reachable(ids, self.parents)

    def downstream(self, ids: Iterable[str]) -> Collection[str]:
        """These nodes, and all that is built from them or tests them."""
        children: dict[str, list[str]] = {}
        for id in self.nodes:
            for parent in self.parents(id):
                children.setdefault(parent, []).append(id)
        return reachable(ids, lambda id: children.get(id, ()))

    def macros_of(self, resource: Resource, with_hooks: bool = False) -> list[Macro]:
        """The macros that its code may call, at any depth, and those that only its hooks may if asked.

        Names count besides dbt's own list, which lacks what overrides a macro and, in dbt 2, most hooks.
        """
        listed = (id for id in resource.macros if with_hooks or id.rpartition(".")[2] in resource.raw_code)
        codes = map(parsed_once, (resource.raw_code, *(resource.hooks if with_hooks else ())))
        named = (id for code in codes for name in sorted(code.names) for id in self._macro_ids.get(name, ()))
        return self._with_their_calls((*listed, *named))

    def macros_run_for(self, parts: Sequence[Resource]) -> list[Macro]:
        """All the macros that the build of a node may run, given what it is built of."""
        coded = (parts[0], *(each for each in parts if each.ephemeral))
        return [*(each for part in coded for each in self.macros_of(part, with_hooks=True)), *self.machinery]

    @cached_property
    def machinery(self) -> list[Macro]:
        """The macros that every build runs: those of the project's hooks, and its own in place of dbt's."""
        hooked = (each.id for hook in self.operations for each in self.macros_of(hook, with_hooks=True))
        own = (id for id, each in self.macros.items() if self.owns(each))
        return self._with_their_calls((*hooked, *(id for id in own if MACHINERY.fullmatch(_dispatched(id)))))

    @cached_property
    def operations(self) -> list[Resource]:
        """The project's own `on-run-start` and `on-run-end` hooks."""
        return [node for node in self.nodes.values() if node.kind == "operation" and self.owns(node)]

    def _with_their_calls(self, ids: Iterable[str]) -> list[Macro]:
        def called_by(id: str) -> list[str]:
            calls = self.macros[id].calls if id in self.macros else ()
            return [*calls, *self._macro_ids.get(_dispatched(id), ())]

        return [self.macros[id] for id in reachable(ids, called_by) if id in self.macros]

    @cached_property
    def _macro_ids(self) -> dict[str, list[str]]:
        index: dict[str, list[str]] = {}
        for id in self.macros:
            index.setdefault(_dispatched(id), []).append(id)
        return index

    def _namesakes(self, table: Table) -> list[Resource]:
        return list(dict.fromkeys((*self.named(table.physical_name.split(".")[-1]), *self.named(table.name))))

    @cached_property
    def _by_name(self) -> dict[str, list[Resource]]:
        index: dict[str, list[Resource]] = {}
        for node in (node for node in self.nodes.values() if node.is_stored):
            for name in {node.name.casefold(), node.identifier.casefold()}:
                index.setdefault(name, []).append(node)
        return index


@dataclass(frozen=True)
class Built:
    """A relation in catalog.json: as the database describes it."""

    columns: Mapping[str, str]
    """The columns' types by their names, in the table's order."""
    comments: Mapping[str, str | None]
    metadata: Mapping[str, str | None]
    """Its `database`, `schema`, `name` and `type`."""


def read_manifest(project: DbtProject, hint: str | None = None) -> Manifest:
    """The project's manifest. If it is missing or damaged, raises `TrothError` with `hint` for a remedy."""
    hint = hint or f"Run {project.command('docs generate')}, or `dbt compile` if nothing is built yet."
    with artifact(project.target / MANIFEST, hint) as document:
        return Manifest(document)


def read_catalog(file: Path, hint: str) -> dict[str, Built]:
    """The built relations by dbt's unique id. Raises `TrothError` if it is missing or damaged."""
    catalog = {}
    with artifact(file, hint) as document:
        for id, table in (document["nodes"] | (document.get("sources") or {})).items():
            listed = table["columns"]
            columns = (pair for pair in listed.items() if not _is_member(pair[0], listed))
            ordered = sorted(columns, key=lambda pair: pair[1].get("index") or 0)
            types = {name: str(column.get("type") or "") for name, column in ordered}
            comments = {name: column.get("comment") for name, column in ordered}
            catalog[id] = Built(types, comments, table.get("metadata") or {})
    return catalog


def _is_member(name: str, columns: Json) -> bool:
    """Whether a row is a member of a struct, such as `address.city`. dbt-bigquery lists these as columns."""
    parent, dot, _ = name.partition(".")
    type = str(columns.get(parent, {}).get("type"))
    return bool(dot) and type.startswith(("STRUCT<", "ARRAY<", "RECORD"))


@contextmanager
def artifact(file: Path, hint: str) -> Iterator[dict[str, Any]]:
    """The JSON of a file that dbt wrote. To stumble over its shape within the block is a `TrothError`."""
    inputs.add(file)
    try:
        data = file.read_bytes()
    except FileNotFoundError:
        raise TrothError(f"There is no {file.as_posix()}.", hint) from None
    except OSError as error:
        raise TrothError(f"Cannot read {file.as_posix()}: {error.strerror}.") from None
    try:
        yield json.loads(data)
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError):
        raise TrothError(f"{file.as_posix()} is not as dbt writes it.", hint) from None


def _resource(id: str, entry: Json, groups: Json) -> Resource:
    kind, name, config = entry["resource_type"], str(entry.get("name", id)), dict(entry.get("config") or {})
    is_table = kind in ("source", "seed", "snapshot", "model")
    return Resource(
        id,
        kind.replace("_", " "),
        name,
        package=str(entry.get("package_name") or ""),
        source_name=_text(entry.get("source_name")),
        version=_text(entry.get("version")),
        database=str(entry.get("database") or ""),
        schema=str(entry.get("schema") or ""),
        identifier=str(entry.get("identifier") or entry.get("alias") or name) if is_table else "",
        parents=_depends_on(entry, "nodes"),
        path=_path(entry),
        properties_path=_path(entry, "patch_path"),
        fqn=entry.get("fqn") or (),
        description=str(entry.get("description") or ""),
        language=str(entry.get("language") or "sql"),
        raw_code=str(entry.get("raw_code") or ""),
        compiled_code=str(entry.get("compiled_code") or ""),
        checksum=_checksum(entry.get("checksum")),
        macros=_depends_on(entry, "macros"),
        columns=dict(entry.get("columns") or {}),
        config=config,
        has_contract=kind == "model" and bool((entry.get("contract") or {}).get("enforced")),
        attached_to=_text(entry.get("attached_node")),
        test_metadata=entry.get("test_metadata") or {},
        owners=() if kind == "test" else tuple(dict.fromkeys(_owners(entry, config, groups))),
        url=_text(entry.get("url")),
        entry=entry,
    )


def _macro(id: str, entry: Json) -> Macro:
    code, calls = str(entry.get("macro_sql") or ""), _depends_on(entry, "macros")
    return Macro(id, str(entry["name"]), entry["package_name"], _path(entry), code, calls)


def _dispatched(macro_id: str) -> str:
    """The name by which a macro is called. dbt may choose `duckdb__cents` or `default__cents` for `cents`."""
    return macro_id.rpartition(".")[2].rpartition("__")[2]


def _owners(entry: Json, config: Json, groups: Json) -> Iterator[Owner]:
    """A resource's owners: an exposure's own, its group's, and `meta.owner`, which most projects use."""
    metas = (config.get("meta"), entry.get("meta"), entry.get("source_meta"))
    group = groups.get(entry.get("group") or config.get("group") or "")
    for given in (entry.get("owner"), group, *(meta.get("owner") for meta in metas if meta)):
        for owner in filter(None, given if isinstance(given, list) else [given]):
            if not isinstance(owner, dict):
                yield Owner(str(owner))
                continue
            email = owner.get("email")
            contact = ", ".join(map(str, email)) if isinstance(email, list) else _text(email)
            if name := _text(owner.get("name")) or contact:
                yield Owner(name, contact)


def _checksum(given: Json | str | None) -> str | None:
    """A unit test's checksum is text. Any other stands beside the name of its algorithm."""
    return given.get("checksum") if isinstance(given, Mapping) else given


def _depends_on(entry: Json, key: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, (entry.get("depends_on") or {}).get(key) or ())))


def _path(entry: Json, key: str = "original_file_path") -> str:
    return str(entry.get(key) or "").replace("\\", "/")  # it may come from Windows


def _text(value: object) -> str | None:
    return None if value is None else str(value)
