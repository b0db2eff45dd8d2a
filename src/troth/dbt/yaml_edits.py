"""Whether an edit of a project's YAML changed how a table is built.

Most such edits are of descriptions and tests, so a file's time only raises the question. The manifest answers
it while it still has the node as it was built. After that dbt's log does, as far as it shows.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

from troth.base.errors import TrothError, Unsupported
from troth.base.textfile import read_existing
from troth.dbt.drift import Files, modified
from troth.dbt.jinja import parsed_once
from troth.dbt.layout import entries, versions
from troth.dbt.log import BuildLog, Event
from troth.dbt.log_sql import RunSql, names
from troth.dbt.manifest import Manifest, Resource
from troth.dbt.project import DbtProject, load_mapping, mapping
from troth.dbt.record import Record, run_files
from troth.dbt.targets.external import external_location, is_external

_CHANGE_NO_ROW = {
    *("access", "contract", "description", "docs", "enabled", "freshness", "full_refresh", "grants", "group"),
    *("labels", "meta", "on_configuration_change", "on_schema_change", "persist_docs", "query_tag"),
    *("static_analysis", "tags"),
}
"""Any other setting may, as one of an adapter or of a macro."""
_IN_THE_LOG = {"alias", "database", "materialized", "schema"}


class YamlEdits:
    """The YAML of a project, beside one target's builds."""

    def __init__(
        self, project: DbtProject, files: Files, log: BuildLog, record: Record, parse: Callable[[], Manifest]
    ) -> None:
        """`parse` gives the project as it is now. It is called only after an edit of YAML or a macro."""
        self._project, self._files, self._manifest = project, files, files.manifest
        self._log, self._record, self._parse = log, record, parse
        self._set_up_in = cache(_set_up_in)

    def missed(self, node: Resource, built_at: float, is_in_manifest: bool) -> Path | None:
        """YAML or a new macro with an edit that a node's table lacks, if it was built at that time."""
        if modified(self._files.newest_shared) <= built_at:
            return None
        then = self._manifest.built_of(node)
        if not (self._present and node.id in self._present.nodes):
            sources = self._files.describing(each for each in then if each.is_source)
            return _newer((*self.setting_up(node), *sources), built_at)
        now = self._present.built_of(self._present.nodes[node.id])
        if added := self._added_macro(now[0], self._present, built_at):
            return added
        if is_in_manifest or all(0 < each.parsed_at <= built_at for each in then):
            return self._blamed(self._changed(then, now, self._present), node, built_at)
        unlike = list(self._unlike(now, self._record.last(node)))
        in_log = self._blamed([now[0]], node, built_at) if now[0] in unlike else None
        return in_log or _newer((*self._files.describing(unlike), *self.setting_up(now[0])), built_at)

    def setting_up(self, node: Resource) -> list[Path]:
        """The YAML in which an edit may have changed a node's rows, though the log would not show it."""
        own = (file for file in self._files.describing([node]) if node.name in self._set_up_in(file))
        return [*own, *self._files.settings_of(node)]

    def read_by(self, parts: list[Resource], texts: Iterable[str]) -> Iterator[Path]:
        """The YAML that a node's Jinja reads. Only its time can tell what that found there."""
        codes, settings = list(map(parsed_once, texts)), self._files.settings_of(parts[0])
        if any("var" in code.names for code in codes):
            yield from (*settings, self._project.folder / "vars.yml")
        if any(code.reads_properties for code in codes):
            yield from (*self._files.describing(parts), *settings)
        if any("graph" in code.names for code in codes):
            yield self._files.newest_shared

    def first_builds(self, node: Resource) -> Iterator[tuple[int, Path]]:
        """The place of the run that first built the last edit which the log shows, if a table is older."""
        builds = [each for each in self._record.events(node) if each.status == "success"]
        for after, before in pairwise(reversed(builds)):
            parts, started = self._manifest.built_of(node), before.run.started.earliest
            if after.run.place <= self._oldest_build or any(self._unlike(parts, after)):
                return
            if file := _newer(self._files.describing(self._unlike(parts, before)), started):
                yield after.run.place, file

    def _added_macro(self, node: Resource, present: Manifest, built_at: float) -> Path | None:
        """The file of a macro that the manifest lacks and a node now calls, as one that overrides another."""
        added = (
            each for each in present.macros_of(node, with_hooks=True) if each.id not in self._manifest.macros
        )
        return _newer(self._files.local((each.package, each.path) for each in added), built_at)

    def _blamed(self, changed: list[Resource], node: Resource, built_at: float) -> Path | None:
        """The file that is likeliest to have changed these parts of a node."""
        files = (*self._files.describing([*changed, node]), *self._files.settings_of(node))
        return (_newer(files, built_at) or self._files.newest_shared) if changed else None

    def _changed(self, then: list[Resource], now: list[Resource], present: Manifest) -> list[Resource]:
        """The parts of a node that the manifest has otherwise than the project. The first is the node."""
        before, after = _taken_from(then, self._manifest), _taken_from(now, present)
        changed = [each for each in (*now, *then) if before.get(each.id) != after.get(each.id)]
        # To begin enforcing a table's types changes no row, but to change them casts it anew.
        types = _enforced_types(then[0]), _enforced_types(now[0])
        is_recast = any(types[1].get(name, type) != type for name, type in types[0].items())
        return [now[0], *changed] if is_recast else changed

    def _unlike(self, parts: list[Resource], event: Event | None) -> Iterator[Resource]:
        """The parts of a node that a build in the log did not have as they are."""
        node, *others = parts
        run = self._log.sql_of(event.run) if event else RunSql("")
        if run.hooks(node) > len(node.hooks) or run.materialized(node) not in (None, node.materialized):
            yield node
        written = (file.read_text("utf-8", "replace") for file in run_files(self._project, node))
        sql = "\n".join(run.statements(node) or written)
        read = {each: _read_as(each) for each in others if not each.ephemeral}
        times = Counter(read.values())  # one of two that are now the same table may not have been
        yield from (each for each, name in read.items() if times[name] > 1 or not names(sql, *name))

    @cached_property
    def _oldest_build(self) -> int:
        """The place in the log of the earliest run of which a table still stands."""
        lasts = (self._record.last(node) for node in self._manifest.nodes.values() if node.is_buildable)
        return min((each.run.place for each in lasts if each), default=0)

    @cached_property
    def _present(self) -> Manifest | None:
        with suppress(TrothError):  # as on a server, which is tested without dbt
            return self._parse()
        return None


def _set_up_in(file: Path) -> set[str]:
    """The nodes to which a file gives a setting that may change rows, and that the log does not show."""
    data = load_mapping(read_existing(file), file)
    return {
        str(entry["name"])
        for key in ("models", "seeds", "snapshots")
        for entry in entries(data, key, file)
        for level in (entry, *versions(entry))
        if mapping(level.get("config")).keys() - _CHANGE_NO_ROW - _IN_THE_LOG or "defined_in" in level
    }


def _taken_from(parts: list[Resource], manifest: Manifest) -> dict[str, object]:
    """What a node's build takes from YAML for each of its parts."""
    node, *others = parts
    settings = {key: value for key, value in node.config.items() if key not in _CHANGE_NO_ROW}
    own = node.raw_code, settings, {hook.id: hook.raw_code for hook in manifest.operations}
    return {node.id: own, **{each.id: each.raw_code if each.ephemeral else _read_as(each) for each in others}}


def _enforced_types(node: Resource) -> dict[str, object]:
    return {name: column.get("data_type") for name, column in node.columns.items() if node.has_contract}


def _read_as(node: Resource) -> tuple[str, str]:
    """What a `ref` or a `source` becomes, and the database before it."""
    with suppress(Unsupported):  # which dbt cannot build either
        if is_external(node):
            return external_location(node), ""
    return f"{node.schema}.{node.identifier}", node.database


def _newer(files: Iterable[Path], moment: float) -> Path | None:
    """The first of some files that was edited since, or is gone."""
    return next((file for file in files if not 0 < modified(file) <= moment), None)
