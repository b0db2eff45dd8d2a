"""Whether an edit of a file that many tables share, as YAML and macros are, changed how one is built.

Most such edits are of descriptions and tests, so a file's time only raises the question. The manifest answers
it while it still has the node as it was built. After that only dbt's log can clear a table, and in doubt the
time stands.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from troth.base.errors import TrothError, Unsupported
from troth.dbt.files import Files
from troth.dbt.jinja import parsed_once
from troth.dbt.log import BuildLog, Event
from troth.dbt.log_sql import RunSql, names
from troth.dbt.manifest import Manifest, Resource
from troth.dbt.record import Record
from troth.dbt.targets.external import external_location, is_external

_CHANGE_NO_ROW = {
    *("access", "contract", "description", "docs", "enabled", "freshness", "full_refresh", "grants", "group"),
    *("labels", "latest_version_pointer", "meta", "on_configuration_change", "on_schema_change"),
    *("persist_docs", "query_tag", "static_analysis", "tags"),
}
"""Any other setting may, as one of an adapter or of a macro."""
_OF_A_PLAIN_MODEL = {"alias", "database", "lookback", "materialized", "quoting", "schema", "transient"}
"""Those that say only where and how its SQL is stored, or that dbt gives every model."""


class SharedEdits:
    """The YAML and the macros of a project, beside one target's builds."""

    def __init__(self, files: Files, log: BuildLog, record: Record, parse: Callable[[], Manifest]) -> None:
        """`parse` gives the project as it is now. It is called only after an edit of YAML or a macro."""
        self._files, self._manifest = files, files.manifest
        self._log, self._record, self._parse = log, record, parse

    def missed(self, node: Resource, built_at: float, is_in_manifest: bool) -> Path | None:
        """A file with an edit that a node's table may lack, if it was built at that time."""
        last = self._record.last(node)
        since = (file for place, file in self._rewritten_macros if last and place > last.run.place)
        if file := self._files.newer(since, built_at):
            return file
        then = self._manifest.built_of(node)
        if not self._files.newer([self._files.newest_shared, *self._files.describing(then)], built_at):
            return None
        if not ((present := self._present) and node.id in present.nodes):
            return self._newer(then, built_at)
        now = present.built_of(present.nodes[node.id])
        if is_in_manifest:
            return self._changed(then, now, present, built_at)
        ran_at, sql = self._record.ran_at(node) or built_at, self._sql_of(last)
        if all(0 < each.parsed_at <= ran_at for each in then):
            # A log that has no SQL has no word of macros either.
            unlogged = None if sql.work(node) else self._newer((), built_at)
            return self._changed(then, now, present, built_at) or unlogged
        doubted = {each.id for each in _in_doubt(now, sql)}
        parts = (each for each in (*now, *then) if each.id in doubted)
        return self._newer(parts, built_at, anywhere=not sql.only_loaded(node))

    def read_by(self, parts: list[Resource], texts: Iterable[str]) -> Iterator[Path]:
        """The files that a node's Jinja reads. Only their times can tell what that found there."""
        codes = list(map(parsed_once, texts))
        if any("var" in code.names for code in codes):
            yield from self._files.settings
        if any(code.reads_properties for code in codes):
            yield from (*self._files.describing(parts), *self._files.settings)
        if any(code.names & {"graph", "context"} for code in codes):  # through which it reaches any of them
            yield self._files.newest_shared

    def first_builds(self, node: Resource) -> Iterator[tuple[int, Path]]:
        """The place of the last run in which an edit gave a node other SQL, if some table is older."""
        parts = self._manifest.built_of(node)
        for after, before in pairwise(reversed(self._record.builds(node))):
            if after.run.place <= self._oldest_build:
                return
            if file := self._edit_between(before, after, parts):
                yield after.run.place, file
                return

    def before_the_log(self, node: Resource) -> Iterator[tuple[float, Path]]:
        """The latest time of each edit that a node may have been built with before the log has a build."""
        if built := self._record.built_at(node):
            logged = self._record.builds(node)
            first = min(built.latest, logged[0].run.started.earliest) if logged else built.latest
            for file in self._bearing_on(self._manifest.built_of(node)):
                yield min(self._files.changed(file), first), file

    def _edit_between(self, before: Event, after: Event, parts: list[Resource]) -> Path | None:
        """A file by which two builds of a node may differ. A seed's SQL does not show its types."""
        node, began = parts[0], before.run.started.earliest
        if not (file := self._newer(parts, began)):
            return None
        if node.kind == "seed":
            return self._newer(parts, began, anywhere=not self._sql_of(before).only_loaded(node))
        work = self._sql_of(after).work(node)
        return None if work and work == self._sql_of(before).work(node) else file

    def _changed(
        self, then: list[Resource], now: list[Resource], present: Manifest, built_at: float
    ) -> Path | None:
        """The file that is likeliest to have changed a node, if the manifest has it otherwise than now."""
        before, after = _taken_from(then, self._manifest), _taken_from(now, present)
        parts = [each for each in (*now, *then) if before.get(each.id) != after.get(each.id)]
        called = (*self._manifest.macros_run_for(then), *present.macros_run_for(now))
        macros = [each for each in called if _code(each.id, self._manifest) != _code(each.id, present)]
        if not (parts or macros or _is_recast(then[0], now[0])):
            return None
        suspects = (*(file for file, _ in self._files.holding(macros)), *self._bearing_on([*parts, now[0]]))
        return self._files.newer(suspects, built_at) or self._files.newest_shared

    def _newer(self, parts: Iterable[Resource], moment: float, anywhere: bool = True) -> Path | None:
        return self._files.newer(self._bearing_on(parts, anywhere), moment)

    def _bearing_on(self, parts: Iterable[Resource], anywhere: bool = True) -> list[Path]:
        """The shared files in which an edit may change these parts of a node. Folders say least."""
        return sorted((*self._files.describing(parts, anywhere), self._files.newest_for_all), key=Path.is_dir)

    def _sql_of(self, event: Event | None) -> RunSql:
        return self._log.sql_of(event.run) if event else RunSql("")

    @cached_property
    def _rewritten_macros(self) -> list[tuple[int, Path]]:
        """The macros' files that dbt 1 read anew or missed, each after the place of the last run that did.

        It may keep a node's entry then, though a macro that overrode one of dbt's has been cut.
        """
        found = ((place, self._files.of_macros(*path)) for path, place in self._log.changes.items())
        return [(place, file) for place, file in found if file]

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


def _in_doubt(parts: list[Resource], run: RunSql) -> Iterator[Resource]:
    """The parts of a node of which a build's SQL does not prove that they were as they are."""
    node, *others = parts
    settings = {key for key, value in node.config.items() if value} - _CHANGE_NO_ROW - _OF_A_PLAIN_MODEL
    if settings or node.version or not run.only_created(node):
        yield node
    sql = "\n".join(run.work(node))
    code = "\n".join(each.raw_code for each in parts if each is node or each.ephemeral)
    times = Counter(map(_read_as, others))
    movable = [each for each in others if each.is_source or each.version]
    for each in others:
        name = _read_as(each)
        # The SQL may have the name for another reason, or have had two in each other's place.
        is_ambiguous = times[name] > 1 or names(code, *name) or (each in movable and len(movable) > 1)
        if is_ambiguous or not names(sql, *name):
            yield each


def _taken_from(parts: list[Resource], manifest: Manifest) -> dict[str, object]:
    """What a node's build takes from YAML for each of its parts."""
    node, *others = parts
    settings = {key: value for key, value in node.config.items() if key not in _CHANGE_NO_ROW}
    own = node.raw_code, settings, {hook.id: hook.raw_code for hook in manifest.operations}
    return {node.id: own, **{each.id: each.raw_code if each.ephemeral else _read_as(each) for each in others}}


def _code(macro: str, manifest: Manifest) -> str | None:
    return manifest.macros[macro].code if macro in manifest.macros else None


def _is_recast(then: Resource, now: Resource) -> bool:
    """To begin enforcing a table's types changes no row, but to change them casts it anew."""
    before, after = (
        {name: column.get("data_type") for name, column in node.columns.items() if node.has_contract}
        for node in (then, now)
    )
    return any(after.get(name, type) != type for name, type in before.items())


def _read_as(node: Resource) -> tuple[str, str]:
    """What a `ref` or a `source` becomes, and the database before it."""
    if node.ephemeral:
        return f"__dbt__cte__{node.identifier}", ""
    with suppress(Unsupported):  # which dbt cannot build either
        if is_external(node):
            return external_location(node), ""
    return f"{node.schema}.{node.identifier}", node.database
