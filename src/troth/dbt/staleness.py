"""Whether a table is what the project describes: its last build went well, and came after each edit."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from graphlib import CycleError, TopologicalSorter
from math import inf
from pathlib import Path

from troth.base.findings import Finding, Severity, Span
from troth.dbt.build import BAD, Build
from troth.dbt.files import YAML, Files
from troth.dbt.log import UNFINISHED, BuildLog
from troth.dbt.log_times import Time
from troth.dbt.manifest import Macro, Manifest, Resource
from troth.dbt.project import DbtProject
from troth.dbt.record import Record
from troth.dbt.seed_columns import SeedColumns
from troth.dbt.shared_edits import SharedEdits
from troth.dbt.thin_builds import ThinBuilds

RULE = "stale-build"
_Edit = tuple[float, Path]
"""An edited file, after a number that grows with time."""


class Staleness:
    """Whether what dbt last built is still what the project's files describe."""

    def __init__(
        self,
        project: DbtProject,
        build: Build,
        parse: Callable[[], Manifest],
        target: str | None,
        log: BuildLog | None = None,
    ) -> None:
        """`parse` gives the project as it is now. With a `target`, the builds of others do not count."""
        self.project, self.manifest, self._target = project, build.manifest, target
        self._log = log or BuildLog(project)
        self._record = Record(project, build.manifest, self._log, target)
        self.build = build if self._record.is_last else Build(build.manifest)
        self._files = Files(project, build.manifest)
        self._shared = SharedEdits(self._files, self._log, self._record, parse)
        self._thin = ThinBuilds(self.build, self._files, self._log, self._record, self._build_order)
        self._seeds = SeedColumns(self._files, self._log, self._record)
        self._finding = cache(self._find)
        self._built_edits = cache(self._find_built_edits)

    def of(self, ids: Iterable[str]) -> list[Finding]:
        """The findings for these nodes and all that they are built from, causes before their effects.

        An error says that a table may not be what the project describes.
        """
        nodes = sorted(self.manifest.upstream(ids), key=lambda id: self._build_order.get(id, 0))
        return list(filter(None, map(self._finding, nodes)))

    def _find(self, id: str) -> Finding | None:
        node = self.manifest.nodes[id]
        if not node.is_buildable:
            return None
        status = self._last_status(node)
        earliest, latest = self._record.built_at(node) or Time.at(inf)
        severity: Severity = "error"
        command, hint = self._command_for(node), None
        if status in BAD:
            fault = "failed in the last build"
            hint = f"dbt's log has the error. Mend it, and run {command}."
        elif status == UNFINISHED:
            fault = "is being built, or its last build was cut off"
        elif status == "skipped":
            fault = "was skipped in the last build, since something before it failed"
        elif thin := self._thin.fault(node):
            fault = thin
        elif edited := self._missed(node, latest):
            fault = f"was last built before {_named(edited)} changed"
            if not edited.exists():
                fault = f"may have been built before {_named(edited)} was deleted"
            command = self._command_for(node, edited)
            if self._files.is_still_committed(edited):
                hint = (
                    f"troth cannot tell when until the deletion is committed. Commit it, and run {command}."
                )
        elif earliest < latest and (edited := self._missed(node, earliest)):
            fault = f"may be older than {_named(edited)}: dbt's log does not give the day of its build"
            hint = f"Set DBT_LOG_FORMAT_FILE=json, so that dbt logs dates, and run {command}."
        elif edited := self._seeds.outgrown(node):
            fault = f"still has the columns that it had before {_named(edited)} changed"
        elif id in self._failed_a_test:
            severity, fault = "warning", "has failed a test in dbt since it was built"
            hint = "dbt's log names the test. The warning goes when that passes again."
        else:
            return None
        hint = hint or f"A check is only as fresh as the last build. Run {command}."
        span = Span((self.project.folder / node.path).as_posix())
        return Finding(RULE, severity, f"The {node.kind} {node.name} {fault}.", span, hint)

    def _command_for(self, node: Resource, edited: Path | None = None) -> str:
        """What builds a node anew. A plain build leaves a seed's columns and types as they were."""
        on = f" --target {self._target}" if self._target else ""
        may_have_changed = node.kind == "seed" and (not edited or edited.suffix in (".csv", *YAML))
        first = f"`dbt seed --full-refresh{on}`, and then " if may_have_changed else ""
        return first + self.project.command(f"build{on}")

    def _last_status(self, node: Resource) -> str | None:
        """The log has it once another command has run, and for a run that was cut off and left no results."""
        status, logged = self.build.status(node.id), self._record.last(node)
        is_later = logged and (logged.status == UNFINISHED or self._record.was_built_since_the_results(node))
        return logged.status if logged and (is_later or not status) else status

    @cached_property
    def _failed_a_test(self) -> set[str]:
        """The nodes with a test that has failed since they were built, and has not passed again."""
        failed = (id for id, result in self.build.tests.items() if result.status in BAD)
        nodes = {parent for id in failed for parent in self.manifest.parents(id)}
        for test in (node for node in self.manifest.nodes.values() if node.is_test):
            if (event := self._log.last(test, self._target)) and event.status in BAD:
                for id in self.manifest.parents(test.id):
                    built = self._record.last(self.manifest.nodes[id])
                    if built and built.run.place <= event.run.place and not self.build.status(test.id):
                        nodes.add(id)
        return nodes

    def _missed(self, node: Resource, built_at: float) -> Path | None:
        """A file with an edit that a node's table lacks, if it was built at that time."""
        return self._edited(node, built_at) or self._left_behind(node, built_at)

    def _edited(self, node: Resource, built_at: float) -> Path | None:
        """A file that changed since the node was built: by content if the manifest tells, else by time."""
        is_exact = self.build.is_one_run and self.build.status(node.id) == "success"
        is_exact = is_exact and not self._record.was_built_since_the_results(node)
        for file, part in self._made_of(node):
            is_same = self._files.holds(file, part) if is_exact and part else None
            if is_same is None:
                is_same = built_at == inf or not self._files.newer([file], built_at)
            if not is_same:
                return file
        return self._shared.missed(node, built_at, is_exact) if built_at < inf else None

    def _left_behind(self, node: Resource, built_at: float) -> Path | None:
        """An edited file upstream that dbt has built since it last built this table. A view follows it."""
        parents, logged = self.manifest.parents(node.id), self._record.last(node)
        if node.materialized == "view" or (logged and logged.run.place == self._log.last_build):
            return None
        behind = [file for time, file in map(self._latest_edits.__getitem__, parents) if time > built_at]
        if logged:  # it may have been built after the edit, and still before the edit was
            firsts = map(self._latest_first_builds.__getitem__, parents)
            behind += (file for place, file in firsts if place > logged.run.place)
        return behind[0] if behind else None

    @cached_property
    def _latest_edits(self) -> dict[str, _Edit]:
        return self._greatest_upstream(
            lambda node: (*self._built_edits(node), *self._shared.before_the_log(node))
        )

    @cached_property
    def _latest_first_builds(self) -> dict[str, _Edit]:
        return self._greatest_upstream(self._first_builds)

    def _find_built_edits(self, node: Resource) -> list[_Edit]:
        """The latest time of each edit to a node that dbt has built. A later one may hide it."""
        if not (built := self._record.built_at(node)):
            return []
        return [(min(self._files.changed(file), built.latest), file) for file, _ in self._made_of(node)]

    def _first_builds(self, node: Resource) -> Iterator[_Edit]:
        """The place of the run that first built each edit, if the log also has a run from before it."""
        events = self._record.events(node)
        runs = [each.run for each in events if each.status not in (*BAD, "skipped", UNFINISHED)]
        for time, file in self._built_edits(node):
            after = [run for run in runs if self._log.came_after(run, file, time)]
            if 0 < len(after) < len(runs):
                yield after[0].place, file
        yield from (*self._shared.first_builds(node), *self._seeds.first_builds(node))

    def _greatest_upstream(self, edits_of: Callable[[Resource], Iterable[_Edit]]) -> dict[str, _Edit]:
        """For each node, the greatest of its own edits and of those of all that it is built from."""
        greatest = dict.fromkeys(self.manifest.nodes, (0.0, Path()))
        for id in self._build_order:
            inherited = (greatest[each] for each in self.manifest.parents(id))
            own = edits_of(node) if (node := self.manifest.nodes[id]).is_buildable else ()
            greatest[id] = max([greatest[id], *inherited, *own])
        return greatest

    @cached_property
    def _build_order(self) -> dict[str, int]:
        """Each node's place in an order in which parents come first."""
        parents = {id: self.manifest.parents(id) for id in sorted(self.manifest.nodes)}
        try:
            return {id: place for place, id in enumerate(TopologicalSorter(parents).static_order())}
        except CycleError:  # which dbt parses, and cannot build
            return {}

    def _made_of(self, node: Resource) -> Iterator[tuple[Path, Resource | Macro | None]]:
        """The files that make a node, each with what the manifest read from it, if anything."""
        parts = [node, *(each for each in self.manifest.built_of(node) if each.ephemeral)]
        made = [each for part in parts for each in self._files.making(part, with_hooks=True)]
        yield from (*made, *self._files.holding(self.manifest.machinery))
        texts = (part.code if isinstance(part, Macro) else part.raw_code for _, part in made)
        yield from ((file, None) for file in self._shared.read_by(parts, [*texts, *node.hooks]))


def _named(edited: Path) -> str:
    return f"a file in {edited.as_posix()}" if edited.is_dir() else edited.as_posix()
