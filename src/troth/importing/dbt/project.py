"""A dbt project's relations and tests, as its manifest and catalog describe them.

The manifest says which tests run. The project's own files, where they are at hand, say in what words.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, cast

from troth.base.errors import TrothError
from troth.base.textfile import read_existing
from troth.dbt.finding import DBT_PROJECT_FILE
from troth.dbt.generic import spelt, tested_by
from troth.dbt.jinja import Code
from troth.dbt.layout import Entry, Kind, Layout, Node
from troth.dbt.manifest import CATALOG, MANIFEST, Built, Manifest, Resource, artifact, read_catalog
from troth.dbt.project import DbtProject
from troth.dbt.sync import inherited, markers
from troth.dbt.sync.custom import unmarked
from troth.dbt.sync.properties import (
    WrittenTest,
    find_tests,
    identity,
    node_entries,
    split_column,
)
from troth.dbt.sync.singular import HEADER
from troth.dbt.sync.spelling import reference
from troth.dbt.sync.wanted import Place
from troth.engines.registry import flavor_for, flavor_named
from troth.sql.flavor import Flavor


@dataclass(frozen=True, eq=False)
class Relation:
    """A model, seed, snapshot or source."""

    node: Node
    resource: Resource
    built: Built | None
    entries: list[Entry]
    """Its entries in the YAML: the version's, if it is one, and then the model's."""

    @property
    def label(self) -> str:
        return self.resource.label


@dataclass(frozen=True)
class Artifacts:
    """A project's manifest, with its catalog and its own files where those are at hand."""

    manifest: Manifest
    catalog: Mapping[str, Built] | None
    layout: Layout | None

    @property
    def name(self) -> str:
        return str(self.manifest.project)

    @property
    def adapter(self) -> str:
        return str(self.manifest.adapter)

    @property
    def flavor(self) -> Flavor:
        return flavor_for(self.adapter) or flavor_named("postgres")

    @cached_property
    def relations(self) -> dict[str, Relation]:
        """All the enabled relations, those of packages and ephemeral ones too."""
        return {
            id: self._relation(each) for id, each in sorted(self.manifest.nodes.items()) if each.identifier
        }

    @cached_property
    def tests(self) -> list[Resource]:
        """The project's own tests that run. One of a disabled model stays in the manifest, switched off."""
        tests = (node for _, node in sorted(self.manifest.nodes.items()) if node.is_test)
        return [test for test in tests if self.manifest.owns(test) and test.config.get("enabled", True)]

    @cached_property
    def latest(self) -> dict[str, str]:
        versioned = (each for each in self.manifest.nodes.values() if each.version)
        return {each.name: str(each.entry["latest_version"]) for each in versioned}

    @cached_property
    def calls(self) -> dict[str, str]:
        """Each relation's `ref` or `source`, by the name that compiled SQL has for it."""
        relations = self.relations.values()
        return {str(each.resource.entry.get("relation_name")): reference(each.node) for each in relations}

    def _relation(self, resource: Resource) -> Relation:
        node = node_of(resource)
        return Relation(
            node, resource, (self.catalog or {}).get(resource.id), node_entries(self.layout, node)
        )


def node_of(resource: Resource) -> Node:
    return Node(cast(Kind, resource.kind), resource.name, resource.source_name, resource.version)


def read_project(source: Path) -> Artifacts:
    """Read a project's folder, or its manifest. The catalog is looked for beside the manifest."""
    if not source.exists():
        raise TrothError(f"There is no {source}.", "Name a dbt project's folder, or its manifest.json.")
    if source.name == DBT_PROJECT_FILE:
        source = source.parent
    root = None
    if (source / DBT_PROJECT_FILE).is_file():
        root, file = source, DbtProject(source).target / MANIFEST
    elif source.is_file() or (source / MANIFEST).is_file():
        file = source if source.is_file() else source / MANIFEST
        above = (file.parent, file.parent / "..", file.parent / ".." / "..")
        root = next((folder for folder in above if (folder / DBT_PROJECT_FILE).is_file()), None)
    else:
        raise TrothError(f"There is neither {DBT_PROJECT_FILE} nor {MANIFEST} in {source}.")

    project = DbtProject(root) if root else None
    hint = (
        f"Run `dbt build`, and then {project.command('docs generate') if project else '`dbt docs generate`'}."
    )
    with artifact(file, hint) as document:
        manifest = Manifest(document)
    if not manifest.project:
        raise TrothError(f"{file.as_posix()} is not a manifest of dbt 1.6 or later.", hint)
    catalog = read_catalog(beside, hint) if (beside := file.with_name(CATALOG)).exists() else None
    return Artifacts(
        manifest, catalog, Layout(project) if project and project.name == manifest.project else None
    )


@dataclass(frozen=True)
class GenericTest:
    """A generic test that dbt runs, in its author's words."""

    name: str
    column: str | None
    arguments: Entry
    settings: Entry
    warns: bool
    is_plain: bool
    """Whether it has no filter, no threshold and no severity that is set elsewhere."""
    place: Place | None
    """Where it stands in the project's YAML, if that is at hand."""

    def implementation(self, with_column: bool) -> Any:
        """The test as dbt spells it, for a `custom` rule. The rule itself carries a fixed severity."""
        config = {
            key: value for key, value in self.settings.items() if key != "severity" or "{" in str(value)
        }
        body = {key: config.pop(key) for key in ("name", "description") if key in config}
        arguments = ({"column_name": self.column} if with_column and self.column else {}) | self.arguments
        body |= {key: value for key, value in (("arguments", arguments), ("config", config)) if value}
        return json.loads(json.dumps({self.name: body}, default=str)) if body else self.name


@dataclass(frozen=True)
class SingularTest:
    """A file of SQL that dbt runs as a test."""

    file: str
    sql: str
    warns: bool
    description: str


@dataclass
class ProjectTests:
    """The project's tests, sorted by what becomes of them."""

    generic: dict[str, list[GenericTest]] = field(default_factory=dict)
    """The generic tests by their relation's id, as are the singular ones."""
    singular: dict[str, list[SingularTest]] = field(default_factory=dict)
    gone: list[str] = field(default_factory=list)
    """The names of those in the manifest, but no longer in the files."""
    left: list[str] = field(default_factory=list)
    """The names of those on nothing that gets a contract, or generated from one."""


def collect_tests(project: Artifacts, relations: dict[str, Relation]) -> ProjectTests:
    tests = ProjectTests()
    for parsed in project.tests:
        id = _subject(parsed, project, relations)
        if id not in relations or _is_generated(parsed):
            tests.left.append(parsed.name)
        elif parsed.test_metadata and (generic := _generic_test(parsed, relations[id], project)):
            tests.generic.setdefault(id, []).append(generic)
        elif not parsed.test_metadata and (singular := _singular_test(parsed, project)):
            tests.singular.setdefault(id, []).append(singular)
        else:
            tests.gone.append(parsed.name)
    return tests


def _is_generated(parsed: Resource) -> bool:
    return markers.KEY in parsed.path.split("/") or parsed.raw_code.startswith(HEADER)


def _subject(parsed: Resource, project: Artifacts, relations: dict[str, Relation]) -> str:
    """The id of the relation that a test is on. Of several that it reads, that is the one built last."""
    if parsed.test_metadata:
        return tested.id if (tested := tested_by(parsed, project.manifest)) else ""
    reads = [id for id in parsed.parents if id in relations]
    upstream = project.manifest.upstream(parent for id in reads for parent in project.manifest.parents(id))
    return next((id for id in reads if id not in upstream), "")


def _generic_test(parsed: Resource, relation: Relation, project: Artifacts) -> GenericTest | None:
    (name, column, arguments), place = spelt(parsed), None
    if project.layout:
        wanted = identity(name, column, arguments)
        alike = [
            (written, *split_column(written, place.column), place)
            for place, written in find_tests(relation.entries)
            if written.name == name and identity(name, *split_column(written, place.column)) == wanted
        ]
        named = [each for each in alike if each[0].settings.get("name") == parsed.name]
        if not (found := named or [each for each in alike if "name" not in each[0].settings]):
            return None
        written, column, arguments, place = found[0]
        settings = written.settings
        usual = inherited.of_generic(project.layout, relation.node, name, column, settings.get("name"))
        default = inherited.severity(usual)
        # The rule states what the project does to its test, or that would be a promise which is not kept.
        settings = {key: usual[key] for key in inherited.loosening(usual)} | settings
        if "{" in default:  # the project computes it, and has to go on doing so
            settings.setdefault("severity", default)
        is_evident = "severity" in settings or _warns(parsed) == (default.lower() == "warn")
        is_evident = is_evident and not project.layout.test_macros.is_own(name)
    else:
        settings, is_evident = _own_settings(parsed), True
    is_plain = "{" not in str(settings.get("severity")) and not WrittenTest({name: settings}).is_loosened
    is_plain = is_plain and is_evident and not inherited.loosening(parsed.config)
    return GenericTest(name, column, arguments, settings, _warns(parsed), is_plain, place)


def _own_settings(parsed: Resource) -> Entry:
    """A test's own settings: those in the code that dbt made of it. The rest are the project's."""
    keys = Code(parsed.raw_code).config
    settings = {key: parsed.config[key] for key in keys if key in parsed.config and key != "alias"}
    markers.write(settings, {}, in_config=False)
    short, namespace = parsed.test_metadata["name"], parsed.test_metadata.get("namespace")
    made_up = f"{namespace}_(source_)?{short}_" if namespace else f"(source_)?{short}_"
    return settings if re.match(made_up, parsed.name) else {"name": parsed.name, **settings}


def _singular_test(parsed: Resource, project: Artifacts) -> SingularTest | None:
    sql = read_existing(project.layout.project.folder / parsed.path) if project.layout else parsed.raw_code
    if sql is None:
        return None
    sql = unmarked(sql).removeprefix("\ufeff").replace("\r\n", "\n").strip() + "\n"
    file = str(parsed.entry["path"]).replace("\\", "/")
    return SingularTest(file, sql, _warns(parsed), parsed.description.strip())


def _warns(parsed: Resource) -> bool:
    return str(parsed.config.get("severity")).lower() == "warn"
