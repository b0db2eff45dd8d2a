"""logs/dbt.log: how each table fared when dbt last built it.

run_results.json holds only the last command, so `dbt docs generate` or a run of one model wipes a failure
from it. dbt appends to its log, which so remembers.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from troth.dbt.build import EMPTIED
from troth.dbt.files import modified
from troth.dbt.log_sql import RunSql
from troth.dbt.log_times import Time, began_at, lasted, starts
from troth.dbt.manifest import Resource
from troth.dbt.project import DbtProject
from troth.dbt.release import as_dbt_sees, variable

_FILES = (*(f"dbt.log.{age}" for age in range(5, 0, -1)), "dbt.log")
"""The oldest first. dbt starts a new file every 10 MB."""
# A pattern that begins with plain text is searched for ten times as fast, and there may be 60 MB.
_HEADER = re.compile("=" * 19 + r"(?== \S+ \| [\w-]+ =)")
_END = re.compile(r"Finished running (?!node )")
_CHANGED = re.compile(r'Partial parsing: (?:updated|deleted) file: (\w+)://([^"\r\n]+)')
_TARGET = re.compile(r"threads \(target='([^'\n]*)'\)|for target '([^'\n]*)' \[")
_EMPTY = re.compile(r"""empty(?<=['"]empty)['"]: ['"]True""")
_SEEDS_ALONE = re.compile(r"Processed: (?!.*model).*seed")
# dbt 1 writes "2 of 5 ERROR creating sql table model main.orders ..... [ERROR in 0.2s]".
_RESULT = re.compile(r" of \d+ (?P<status>START|OK|ERROR|SKIP|PARTIAL|FAIL|PASS|WARN) (?P<what>[^\[\n]*)")
_RESULT_OF_DBT_2 = re.compile(r"Finished running \[[^]\n]*\] (?P<kind>\w+) +(?P<name>.+) \[(?P<status>\w+)\]")
_TABLE = re.compile(r"(?:model|file|relation|snapshot|snapshotted|snapshotting) (.+?)(?: \.*$| due to |$)")
WINDOW = re.compile(r"\(select \* from [^\n()]+ where .{1,99}? >= .{0,99}?\+00:00'.{0,99}? and .{1,99}? < ")
"""What `--sample` makes of a `ref`, as each batch of a microbatch model does."""
UNFINISHED = "start"
"""The status of what was running when dbt was killed, or is running now."""
_STATUSES = {"OK": "success", "SKIP": "skipped", "PARTIAL": "error"}


@dataclass(frozen=True)
class Run:
    """One command of dbt."""

    place: int
    """Its place in the log."""
    target: str | None
    started: Time
    seconds: float
    """How long it lasted. Infinite if its lines have no exact times."""
    is_empty: bool
    """Whether it says that it ran with `--empty`."""
    seems_empty: bool
    """Whether its SQL looks like that. dbt 2 shows it in no other way."""
    has_windows: bool
    """Whether its SQL reads a window of time, as with `--sample`."""
    has_seeds_alone: bool
    """Whether dbt 2 ran seeds and no model, so that no `ref` could show `--empty`."""

    @property
    def ended(self) -> float:
        """At the latest."""
        return self.started.latest + self.seconds

    @property
    def may_be_thin(self) -> bool:
        return self.is_empty or self.seems_empty or self.has_windows or self.has_seeds_alone


@dataclass(frozen=True)
class Event:
    """How one table or test fared in one run."""

    status: str
    run: Run
    schema: str | None
    """The table's, in folded case. None for a test."""


class BuildLog:
    """The one reader of dbt's log. Without one, it knows of no build."""

    def __init__(self, project: DbtProject) -> None:
        named = variable("LOG_PATH", as_dbt_sees(os.environ, project.folder))
        self._project, self._folder = project, project.folder / named if named else project.logs
        self.sql_of = cache(self._sql_of)

    def of(self, node: Resource, target: str | None = None, anywhere: bool = False) -> list[Event]:
        """The events of a table or a test, oldest first, on this target or else on any.

        With `anywhere`, a table of its name in any schema counts, as for another target's manifest.
        """
        schema = None if node.is_test else node.schema.casefold()
        events = self._events.get((node.name if node.is_test else node.identifier).casefold(), ())
        own = (each for each in events if each.schema == schema or (anywhere and schema and each.schema))
        return [each for each in own if not target or each.run.target in (target, None)]

    def last(self, node: Resource, target: str | None = None) -> Event | None:
        return events[-1] if (events := self.of(node, target)) else None

    @cached_property
    def builds(self) -> dict[int, Run]:
        """Each run that built something, by its place in the log."""
        runs = (each.run for events in self._events.values() for each in events if each.schema)
        return {run.place: run for run in runs}

    @cached_property
    def last_build(self) -> int:
        """The place of the last of those."""
        return max(self.builds, default=-1)

    @property
    def last_target(self) -> str | None:
        return self.builds[self.last_build].target if self.builds else None

    def place_of(self, invocation: str) -> int | None:
        """The place of the run with this id, if the log has it."""
        for place, (text, _) in reversed(list(enumerate(self._runs))):
            if invocation in text:  # dbt 1 has it in a heading, which ends where the run's first line begins
                return place + 1 if text.endswith("]: ") else place
        return None

    def came_after(self, run: Run, file: Path, edited_at: float) -> bool:
        """Whether a run began after an edit. If the times leave that open, dbt's word of a change decides."""
        earliest, latest = run.started
        if not earliest < edited_at <= latest:
            return earliest >= edited_at
        path = os.path.relpath(file, self._project.folder)
        return run.place >= self.changes.get((self._project.name, path), 0)

    @cached_property
    def changes(self) -> dict[tuple[str, str], int]:
        """For a package and a path, the place of the last run in which dbt 1 found it edited or gone."""
        return {
            (package, os.path.normpath(path)): place
            for place, (text, _) in enumerate(self._runs)
            for package, path in _CHANGED.findall(text)
        }

    def _sql_of(self, run: Run) -> RunSql:
        return RunSql(self._runs[run.place][0])

    @cached_property
    def _runs(self) -> list[tuple[str, Time]]:
        """The text of each run, and when it began."""
        runs: list[tuple[str, Time]] = []
        created = None
        for file in (self._folder / name for name in _FILES):
            with suppress(OSError):
                text, written = file.read_text(encoding="utf-8", errors="replace"), modified(file)
                # A folder has the time at which its newest file was created, which may be another one.
                if not runs and file.suffix == ".log" and began_at(text, modified(self._folder)):
                    created = modified(self._folder)
                parts = [part for run in text.split("Running with dbt=") for part in _HEADER.split(run)]
                times = starts(parts, created, written)
                if runs:  # a new file begins in the middle of a run
                    before, times[0] = runs.pop()
                    parts[0] = before + parts[0]
                runs += zip(parts, times, strict=True)
                created = written
        return runs

    @cached_property
    def _events(self) -> dict[str, list[Event]]:
        events = dict[str, list[Event]]()
        for place, (part, started) in enumerate(self._runs):
            if results := list(_results(part)):
                target = found[1] or found[2] if (found := _TARGET.search(part)) else None
                signs = (bool(sign.search(part)) for sign in (_EMPTY, EMPTIED, WINDOW, _SEEDS_ALONE))
                run = Run(place, target, started, lasted(part), *signs)
                for key, status in results:
                    schema, _, name = key.casefold().rpartition(".")
                    events.setdefault(name, []).append(Event(status, run, schema or None))
        return events


def _results(run: str) -> Iterator[tuple[str, str]]:
    """Each table's `schema.name` or test's name, with its status as run_results.json would have it."""
    has_ended = _END.search(run)
    for found in _RESULT.finditer(run):
        status, what = _STATUSES.get(found["status"], found["status"].lower()), found["what"].strip()
        if status == UNFINISHED and has_ended:
            continue
        if table := _TABLE.search(what):
            yield ".".join(table[1].split(".")[-2:]), status
        elif words := what.rstrip(". ").split():
            yield words[-1].rpartition(".")[2], status
    for found in _RESULT_OF_DBT_2.finditer(run):
        parts = 2 if found["kind"] in ("model", "seed", "snapshot") else 1
        yield ".".join(found["name"].split(".")[-parts:]), found["status"]
