"""Whether an edit of a project's YAML changed how a table is built.

Most such edits are of descriptions and tests, so a file's time only raises the question. The manifest answers
it while it still has the node as it was built. After that dbt's log does, as far as it shows.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

from troth.base.errors import TrothError, Unsupported
from troth.base.textfile import read_existing
from troth.dbt.drift import modified
from troth.dbt.layout import entries, versions
from troth.dbt.log import BuildLog, Event
from troth.dbt.log_sql import names
from troth.dbt.manifest import Manifest, Resource
from troth.dbt.project import DbtProject, load_mapping, mapping
from troth.dbt.record import Record, run_files
from troth.dbt.targets.external import external_location, is_external

_YAML = (".yml", ".yaml")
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
        self,
        project: DbtProject,
        manifest: Manifest,
        log: BuildLog,
        record: Record,
        parse: Callable[[], Manifest],
    ) -> None:
        """`parse` gives the project as it is now. It is called only if YAML is newer than a build."""
        self._project, self._manifest, self._log, self._record = project, manifest, log, record
        self._parse = parse
        self._set_up_in = cache(_set_up_in)

    def missed(self, node: Resource, built_at: float, is_in_manifest: bool) -> Path | None:
        """A YAML file with an edit that a node's table lacks, if it was built at that time."""
        then = self._manifest.built_of(node)
        if self._newest <= built_at and all(map(Path.exists, self._files(then))):
            return None
        if not (self._present and node.id in self._present.nodes):
            sources = self._files(each for each in then if each.is_source)
            return _newer((*self.setting_up(node), *sources), built_at)
        now = self._present.built_of(self._present.nodes[node.id])
        if not (is_in_manifest or all(0 < each.parsed_at <= built_at for each in then)):
            unlike = self._files(self._unlike(now, self._record.last(node)))
            return _newer((*self.setting_up(now[0]), *unlike), built_at)
        before, after = _taken_from(then), _taken_from(now)
        changed = [each for each in (*now, *then) if before.get(each.id) != after.get(each.id)]
        return _newer((*self._files(changed), self._project.file), built_at) if changed else None

    def setting_up(self, node: Resource) -> list[Path]:
        """The YAML in which an edit may have changed a node's rows, though the log would not show it."""
        own = (file for file in self._files([node]) if node.name in self._set_up_in(file))
        return [*own, self._project.file]

    def first_builds(self, node: Resource) -> Iterator[tuple[int, Path]]:
        """The place of the run that first built the last edit which the log shows, if a table is older."""
        builds = [each for each in self._record.events(node) if each.status == "success"]
        for after, before in pairwise(reversed(builds)):
            parts, started = self._manifest.built_of(node), before.run.started.earliest
            if after.run.place <= self._oldest_build or any(self._unlike(parts, after)):
                return
            if file := _newer(self._files(self._unlike(parts, before)), started):
                yield after.run.place, file

    def _unlike(self, parts: list[Resource], event: Event | None) -> Iterator[Resource]:
        """Those of a node's parts that a build did not have as they are. The first is the node."""
        node, *others = parts
        run = self._log.sql_of(event.run) if event else None
        statements = run.statements(node) if run else []
        hooks = sum(len(node.config.get(key) or ()) for key in ("pre-hook", "post-hook"))
        if run and (run.hooks(node) > hooks or run.materialized(node) not in (None, node.materialized)):
            yield node
        written = (file.read_text("utf-8", "replace") for file in run_files(self._project, node))
        sql = "\n".join(statements or written)
        yield from (each for each in others if not (each.ephemeral or names(sql, *_read_as(each))))

    def _files(self, nodes: Iterable[Resource]) -> list[Path]:
        """The project's own YAML files that define or describe these nodes."""
        paths = (path for node in nodes for path in self._manifest.own_paths(node))
        return [self._project.folder / path for path in dict.fromkeys(paths) if path.endswith(_YAML)]

    @cached_property
    def _oldest_build(self) -> int:
        """The place in the log of the earliest run of which a table still stands."""
        lasts = (self._record.last(node) for node in self._manifest.nodes.values() if node.is_buildable)
        return min((each.run.place for each in lasts if each), default=0)

    @cached_property
    def _newest(self) -> float:
        files = (file for file in self._project.files("model", "seed", "snapshot") if file.suffix in _YAML)
        # Contracts may lie among them.
        return max(modified(file) for file in (self._project.file, *files) if ".odcs." not in file.name)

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
        if mapping(level.get("config")).keys() - _CHANGE_NO_ROW - _IN_THE_LOG
    }


def _taken_from(parts: list[Resource]) -> dict[str, object]:
    """What a node's build takes from YAML: its own settings, and the relations that it reads."""
    node, *others = parts
    settings = {key: value for key, value in node.config.items() if key not in _CHANGE_NO_ROW}
    return {node.id: settings, **{each.id: each.ephemeral or _read_as(each) for each in others}}


def _read_as(node: Resource) -> tuple[str, str]:
    """What a `ref` or a `source` becomes, and the database before it."""
    with suppress(Unsupported):  # which dbt cannot build either
        if is_external(node):
            return external_location(node), ""
    return f"{node.schema}.{node.identifier}", node.database


def _newer(files: Iterable[Path], moment: float) -> Path | None:
    """The first of some files that was edited since, or is gone."""
    return next((file for file in files if not 0 < modified(file) <= moment), None)
