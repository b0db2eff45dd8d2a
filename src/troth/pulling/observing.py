"""What dbt has now: its manifest, and the columns of each relation as the project's code makes them.

The catalog tells only what was built. For a model that has been edited since, `probe` asks the database.
No table that exists is changed.
"""

import glob
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from troth.base.errors import TrothError
from troth.dbt.command import Dbt, open_dbt
from troth.dbt.graph import Graph
from troth.dbt.layout import Layout
from troth.dbt.manifest import Built, Manifest, Resource
from troth.dbt.profile import read_profile
from troth.dbt.sync.describe import guessed_type
from troth.dbt.sync.model_code import changing_hook
from troth.dbt.sync.resolve import Model, Resolver, seed_values
from troth.dbt.sync.spelling import fold
from troth.dbt.targets.external import external_sql, is_external
from troth.importing.dbt.project import Artifacts, node_of
from troth.pulling import probe
from troth.pulling.freshness import Builds, fresh_artifacts
from troth.sql.flavor import spell
from troth.sql.types import Kind

_LOCAL_FILE = re.compile(r"FROM '([^':~]+)'\)$")
_TOO_WIDE = {
    Kind.INTEGER: (Kind.FLOAT, Kind.TEXT),
    Kind.DATE: (Kind.TIMESTAMP, Kind.TEXT),
    **dict.fromkeys((Kind.FLOAT, Kind.TIMESTAMP, Kind.BOOLEAN), (Kind.TEXT,)),
}
"""For a seed's column, the kinds of value that its table could not take as they are."""
_INTROSPECTS = re.compile(r"\b(get_columns_in_relation|run_query|statement)\s*\(")


@dataclass(frozen=True)
class Observed:
    """A project as dbt has it now."""

    project: Artifacts
    probed: Collection[str] = ()
    """The nodes whose columns are those of their code, which has yet to be built."""
    unknown: Collection[str] = ()
    """The nodes whose columns cannot be told before dbt builds them."""
    may_change: Collection[str] = ()
    """The models that take their list of columns from a table which has yet to be rebuilt."""
    outgrown: Collection[str] = ()
    """The seeds and incremental models whose tables a plain build may leave with their old columns."""
    selected: Collection[str] | None = None
    """The ids that `--select` matches, if it was given."""
    built: Collection[str] = ()
    """The names of the seeds and models that dbt was asked to build, since they were missing."""


@dataclass
class Observer:
    """Runs dbt as far as it is needed, and not at all if its artifacts are fresh."""

    layout: Layout
    environment: Mapping[str, str]
    adapters: Sequence[str]
    """What troth.toml says that the project builds on."""
    target: str | None
    profiles_dir: Path | None
    may_build: bool
    _stack: ExitStack = field(default_factory=ExitStack)

    def observe(self, select: str | None, is_wanted: Callable[[Resource], bool]) -> Observed:
        """The project. Only the columns of the nodes that are selected, or else wanted, are made sure of."""
        with self._stack:
            selected = self._dbt.ls(select) if select else None

            def columns_in(project: Artifacts) -> _Columns:
                own = (each for each in project.manifest.nodes.values() if project.manifest.owns(each))
                wanted = (each for each in own if (each.id in selected if selected else is_wanted(each)))
                stored = [each for each in wanted if each.is_stored]
                return _Columns(project, self.layout, Builds(self.layout, self.target), stored)

            is_usual = not (self.target or self.profiles_dir)
            fresh = fresh_artifacts(self.layout, self.environment) if is_usual else None
            if fresh and not columns_in(fresh).doubtful:
                return Observed(fresh, selected=selected)
            columns = columns_in(self._generated())
            if built := self._build(columns.missing()) if self.may_build else ():
                columns = columns_in(self._generated())
            return replace(columns.ask(self._dbt), selected=selected, built=built)

    @cached_property
    def _dbt(self) -> Dbt:
        project = self.layout.project
        profile = read_profile(project, self.profiles_dir, self.environment)
        target = profile.target(self.target).name or self.target
        return self._stack.enter_context(open_dbt(project.folder, target, profile.folder, self.environment))

    def _generated(self) -> Artifacts:
        project = Artifacts(*self._dbt.catalog(self.layout.project.target), self.layout)
        if self.adapters and project.adapter not in self.adapters:  # every type would seem to have changed
            message = f"The target is on {project.adapter}, and the contracts are for {self.adapters[0]}."
            raise TrothError(message, "Choose another with --target, or change `adapters` in troth.toml.")
        return project

    def _build(self, nodes: list[Resource]) -> list[str]:
        for command, kind in (("seed", "seed"), ("run", "model")):  # a model may read a seed as a source
            if chosen := [node for node in nodes if node.kind == kind]:
                self._dbt.create(command, chosen)
        return [node.name for node in nodes]


class _Columns:
    """Finds the columns of the wanted nodes, and of all that they are built from."""

    def __init__(self, project: Artifacts, layout: Layout, builds: Builds, wanted: list[Resource]) -> None:
        self.project, self.layout, self.builds = project, layout, builds
        self.catalog, self.graph = dict(project.catalog or {}), Graph(project.manifest)
        self.needed = self.graph.in_order(wanted)
        self.resolver = Resolver(layout, by_physical_name=False)

    def missing(self) -> list[Resource]:
        """The seeds and Python models that are not built, with the missing models that those read."""
        absent = [
            each for each in self.needed if each.kind in ("seed", "model") and each.id not in self.catalog
        ]
        for_python = self.graph.upstream(each for each in absent if each.language == "python")
        return [each for each in absent if each.kind == "seed" or each in for_python]

    @cached_property
    def doubtful(self) -> list[Resource]:
        """The nodes whose columns may not be those in the catalog, parents first."""
        found: dict[Resource, None] = {}
        for node in self.needed:
            parents, built = self.graph.parents(node), self.catalog.get(node.id)
            if node.kind == "snapshot":
                is_doubtful = not built
            elif is_external(node) or any(each in found and not is_external(each) for each in parents):
                is_doubtful = True
            elif node.is_source or not built:
                is_doubtful = not node.is_source
            elif node.kind == "seed":
                may_differ = self.builds.is_newer(node) or self.builds.was_seen_otherwise(node, built)
                is_doubtful = may_differ and self._seed_types(node) not in ({}, built.columns)
            else:
                is_doubtful = not self.builds.is_current(node, built, parents)
            found |= {node: None} if is_doubtful else {}
        return list(found)

    def ask(self, dbt: Dbt) -> Observed:
        queries = {node: sql for node in self.doubtful if (sql := self._query(node))}
        answers = probe.Answers({})
        while queries := self._answerable(queries):
            answers = probe.ask(dbt, self.layout.project, self.graph, queries)
            if not answers.failed:
                break
            self._excuse(answers)
            del queries[answers.failed]
        found = {node: columns for node in queries if (columns := answers.columns.get(node))}
        unknown = {node.id for node in self.doubtful if node not in found and not self._is_as_built(node)}
        outgrown = [
            node.id
            for node, columns in found.items()
            if (node.kind == "seed" or node.materialized == "incremental")
            and (built := self.catalog.get(node.id))
            and _differs(columns, built, with_types=node.kind == "seed")
        ]
        may_change = [
            node.id for node in self.needed if node.id not in unknown and self._is_behind(node, found)
        ]
        for node, columns in found.items():
            known = self.catalog.get(node.id) or Built({}, {}, {})
            comments = {name: known.comments.get(name) for name in columns}
            self.catalog[node.id] = Built(columns, comments, known.metadata)
        probed = {node.id for node in found}
        return Observed(replace(self.project, catalog=self.catalog), probed, unknown, may_change, outgrown)

    def _query(self, node: Resource) -> str | None:
        """SQL with a node's columns, if there is any."""
        if is_external(node):
            sql = external_sql(node)
            path = _LOCAL_FILE.search(sql)  # a query that fails would cost another start of dbt
            is_there = not path or glob.glob(path[1], root_dir=self.layout.project.folder, recursive=True)  # noqa: PTH207
            return sql[1:-1] if is_there else None
        if node.is_source:
            return f"select * from {self.graph.parents(node)[0].entry['relation_name']}"
        if node.kind == "seed":
            name = self.project.flavor.name
            columns = [
                f"cast(null as {type}) as {name(each)}" for each, type in self._seed_types(node).items()
            ]
            return f"select {', '.join(columns)}" if columns else None
        return None if self._needs_a_build(node) else node.compiled_code

    def _needs_a_build(self, node: Resource) -> bool:
        """Whether no query gives its columns, as for a snapshot, Python, or a hook that alters it."""
        if node.kind != "model":
            return node.kind == "snapshot"
        return node.language != "sql" or bool(
            node.config.get("post-hook") and changing_hook(self._model(node))
        )

    def _is_as_built(self, node: Resource) -> bool:
        """Whether the catalog is the best that can be had of a node, and is not known to be out of date."""
        return self._needs_a_build(node) and node.id in self.catalog and not self.builds.is_edited(node)

    def _seed_types(self, seed: Resource) -> dict[str, str]:
        """The columns of a seed's file. Each has its author's type, or its present one while that fits."""
        flavor, built, model = self.project.flavor, self.catalog.get(seed.id), self._model(seed)
        present = {fold(name): (name, type) for name, type in built.columns.items()} if built else {}
        of_sync = self.layout.lock.line(seed.id).get("managed", ())
        stated = seed.config.get("column_types") or {}
        types = {}
        for header, cells in seed_values(model).items():
            guess = flavor.type(guessed_type(cells))
            name, type = present.get(fold(header)) or (flavor.fold(header), "")
            if header in stated and f"column_types.{header}" not in of_sync:
                type = type if type and flavor.type(type) == flavor.type(stated[header]) else stated[header]
            elif not type or guess.kind in _TOO_WIDE.get(flavor.type(type).kind, ()):
                type = spell(guess, flavor)
            types[name] = type
        return types

    def _answerable(self, queries: dict[Resource, str]) -> dict[Resource, str]:
        """The queries, less those that read a table which is neither built nor asked about."""
        kept: dict[Resource, str] = {}
        for node, sql in queries.items():
            parents = self.graph.parents(node)
            if all(each in kept or each.id in self.catalog or each.is_source for each in parents):
                kept[node] = sql
        return kept

    def _excuse(self, answers: probe.Answers) -> None:
        """Raise dbt's error for the query that failed, unless that may be no fault of the node's code."""
        node = answers.failed
        assert node and answers.error
        sources = (each for each in self.graph.parents(node) if each.is_source)
        lacks_a_source = any(each.id not in self.catalog and each not in answers.columns for each in sources)
        is_excused = lacks_a_source and node.id not in self.catalog
        if node.kind == "model" and not (is_excused or self._is_behind(node, answers.columns)):
            lines = (line for line in answers.error.message.splitlines()[1:] if not probe.is_own(line))
            file = (self.layout.project.folder / node.path).as_posix()
            raise TrothError("\n".join([f"dbt cannot run {file}:", *lines]), "Mend it, and pull again.")

    def _is_behind(self, node: Resource, found: Mapping[Resource, Mapping[str, str]]) -> bool:
        """Whether a node's columns come from those of a built table, whose code now has others."""
        parents = (each for each in self.graph.parents(node) if each in found)
        is_reshaped = any(
            each.id not in self.catalog or _differs(found[each], self.catalog[each.id]) for each in parents
        )
        return is_reshaped and (self._needs_a_build(node) or _introspects(node, self.project.manifest))

    def _model(self, node: Resource) -> Model:
        return Model.of(node_of(node), self.resolver)


def _differs(columns: Mapping[str, str], built: Built, with_types: bool = False) -> bool:
    return (
        columns != built.columns if with_types else set(map(fold, columns)) != set(map(fold, built.columns))
    )


def _introspects(node: Resource, manifest: Manifest) -> bool:
    """Whether a model's SQL is made from what the database holds, as that of `dbt_utils.star` is."""
    macros = (macro.code for macro in manifest.macros_of(node))
    return any(map(_INTROSPECTS.search, (node.raw_code, *macros)))
