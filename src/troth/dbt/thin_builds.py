"""Tables that dbt built on less than their data, with `--empty` or `--sample`, and those built from them."""

from collections.abc import Iterable
from functools import cached_property
from itertools import zip_longest

from troth.dbt.build import NO_ROWS, Build
from troth.dbt.files import Files
from troth.dbt.log import WINDOW, BuildLog, Event, Run
from troth.dbt.manifest import Resource
from troth.dbt.record import Record
from troth.dbt.release import version_in

_EMPTY = "was last built with --empty, so it has no rows"
_SAMPLED = "was last built with --sample, so it has only some of its rows"


class ThinBuilds:
    """One target's builds. `order` has the ids of the nodes, parents first."""

    def __init__(
        self, build: Build, files: Files, log: BuildLog, record: Record, order: Iterable[str]
    ) -> None:
        self._build, self._manifest, self._files = build, build.manifest, files
        self._log, self._record, self._order = log, record, order

    def fault(self, node: Resource) -> str | None:
        """Why a table that was built without an error lacks rows, as the rest of a sentence about it."""
        if fault := self._fault_of(node, self._record.last(node)):
            return fault
        if self._log.last_build in self._thin_after.get(node.id, ()):
            return "was last built from a table that lacked rows, after --empty or --sample"
        return None

    def _fault_of(self, node: Resource, event: Event | None) -> str | None:
        if self._was_empty(node, event) and (node.kind != "seed" or self._empties_seeds):
            return _EMPTY
        if node.kind == "seed" and event and self._left_out_rows(node, event.run):
            return _EMPTY
        if not (event and event.run.has_windows) or node.config.get("incremental_strategy") == "microbatch":
            return None
        is_sampled = any(map(WINDOW.search, self._log.sql_of(event.run).work(node)))
        return _SAMPLED if is_sampled and not WINDOW.search(node.raw_code) else None

    def _was_empty(self, node: Resource, event: Event | None) -> bool:
        """The results say, while they and the manifest are that build's. After that the log does."""
        is_last = event is self._record.last(node) and not self._record.was_built_since_the_results(node)
        if is_last and self._build.status(node.id) and (self._build.is_empty or self._build.is_one_run):
            return self._build.is_empty
        return bool(event and (event.run.is_empty or (event.run.seems_empty and not self._has_own_limit)))

    def _left_out_rows(self, seed: Resource, run: Run) -> bool:
        """Whether a run loaded nothing from a file that has more than a header."""
        texts = (self._files.code(file) or "" for file, _ in self._files.holding([seed]))
        was_cleared = run.has_seeds_alone and self._log.sql_of(run).only_cleared(seed)
        return was_cleared and any("\n" in text for text in texts)

    @cached_property
    def _thin_after(self) -> dict[str, set[int]]:
        """For each node, the places in the log of the runs after which it lacked rows."""
        found = dict[str, set[int]]()
        if not any(run.may_be_thin for run in self._log.builds.values()):
            return found
        for node in map(self._manifest.nodes.__getitem__, self._order):
            read = {place for id in self._manifest.parents(node.id) for place in found[id]}
            builds = self._record.builds(node) if node.is_buildable else []
            follows = node.ephemeral or node.materialized == "view"
            places = found[node.id] = set(read) if follows else set()
            for build, following in zip_longest(builds, builds[1:]):
                if self._fault_of(node, build) or (build.run.place in read and not follows):
                    until = following.run.place if following else self._log.last_build + 1
                    places.update(range(build.run.place, until))
        return found

    @cached_property
    def _empties_seeds(self) -> bool:
        return (version_in(self._manifest.dbt_version or "") or ()) >= (1, 12)

    @cached_property
    def _has_own_limit(self) -> bool:
        return any(NO_ROWS.search(node.raw_code) for node in self._manifest.nodes.values())
