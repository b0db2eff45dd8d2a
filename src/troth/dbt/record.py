"""What a project's folder records of one target's builds. All targets share its log and its `run/` files."""

from functools import cache, cached_property
from math import inf
from pathlib import Path

from troth.dbt.build import last_results
from troth.dbt.files import modified
from troth.dbt.log import BuildLog, Event
from troth.dbt.log_times import Time, start_before
from troth.dbt.manifest import Manifest, Resource
from troth.dbt.project import DbtProject


class Record:
    """The builds of one target, or of any if none is given."""

    def __init__(self, project: DbtProject, manifest: Manifest, log: BuildLog, target: str | None) -> None:
        self._project, self._manifest, self._log, self._target = project, manifest, log, target
        self.is_last = not target or log.last_target in (None, target)
        """Whether no other target has been built since, so that run_results.json is this one's."""
        self._invocation, self._results_date = last_results(project) or ("", inf)
        self.events, self.ran_at = cache(self._events), cache(self._ran_at)

    def last(self, node: Resource) -> Event | None:
        return events[-1] if (events := self.events(node)) else None

    def builds(self, node: Resource) -> list[Event]:
        return [each for each in self.events(node) if each.status == "success"]

    def built_at(self, node: Resource) -> Time | None:
        """When the command that last built a node began. It read the files then, and saw no later edit."""
        ours, ran = self.last(node), self.ran_at(node)
        if ran is None:
            return ours.run.started if ours else None
        return Time.at(start_before(ran, ours.run.started, ours.run.seconds) if ours and ran else ran)

    def was_built_since_the_results(self, node: Resource) -> bool:
        """As by a run that wrote its artifacts elsewhere, or wrote none."""
        return bool((last := self.last(node)) and last.run.place > self._place_of_results)

    @cached_property
    def _place_of_results(self) -> float:
        place = self._log.place_of(self._invocation) if self._invocation else None
        return inf if place is None else place

    def _ran_at(self, node: Resource) -> float | None:
        """When the target last ran a node, by the files under `run/`. They are of whichever did so last."""
        ours = self.last(node)
        is_ours = (ours or self.is_last) and not self._was_last_built_elsewhere(node)
        if not (is_ours and (ran := last_run(self._project, node))):
            return None
        # A copy of the folder may have given them its own time. Then only the dates that dbt wrote count.
        ran = min(ran, ours.run.ended if ours else inf)
        is_unknown = ran > self._results_date + 1 and not self.was_built_since_the_results(node)
        return 0 if is_unknown else ran

    def _events(self, node: Resource) -> list[Event]:
        """A node's events, oldest first. The manifest may be another target's, with other schemas."""
        if (events := self._log.of(node, self._target)) or not self._target:
            return self._in_its_database(node, events)
        taken, anywhere = self._namesakes(node), self._log.of(node, self._target, anywhere=True)
        events = [each for each in anywhere if each.schema not in taken]
        if not (taken and events):
            return events
        # The log does not say which table of that name is this node's, so the worst off stands for it.
        lasts = {each.schema: each for each in events}.values()
        worst = min(lasts, key=lambda each: (each.status == "success", each.run.place))
        return [each for each in events if each.schema == worst.schema]

    def _in_its_database(self, node: Resource, events: list[Event]) -> list[Event]:
        """A target's name may have led to several databases, which only the SQL tells apart."""

        def is_ours(event: Event) -> bool | None:
            named = self._log.sql_of(event.run).databases(node)
            return node.database.casefold() in named if named else None

        if events and is_ours(events[-1]) is False and any(map(is_ours, events)):
            return [each for each in events if is_ours(each) is not False]
        return events

    def _was_last_built_elsewhere(self, node: Resource) -> bool:
        """Whether a node's last build was not the target's. Another target's namesake may pass for it."""
        ours, events = self.last(node), self._log.of(node, anywhere=True)
        if ours and self._namesakes(node):
            events = [each for each in events if each is ours or each.run.target != ours.run.target]
        return bool(events) and events[-1] is not ours

    def _namesakes(self, node: Resource) -> set[str]:
        """The schemas of the other nodes whose tables have its name."""
        others = (each for each in self._manifest.named(node.identifier) if each.id != node.id)
        return {each.schema.casefold() for each in others if each.is_buildable}


def run_files(project: DbtProject, node: Resource) -> list[Path]:
    """What dbt wrote when it last ran a node. Unlike its results, that outlives the next command."""
    path = project.target / "run" / node.package / node.path
    # dbt 2 writes a seed's as SQL, and a snapshot's into a folder of its file's name.
    files = {path, path.with_suffix(".sql"), *path.glob("**/*.sql")}
    if node.config.get("incremental_strategy") == "microbatch":
        files.update(path.with_suffix("").glob(f"{path.stem}_[0-9]*.sql"))
    return list(filter(Path.is_file, files))


def last_run(project: DbtProject, node: Resource) -> float:
    """When dbt last ran a node, or 0."""
    return max(map(modified, run_files(project, node)), default=0)
