"""logs/dbt.log: how each table fared when dbt last built it.

run_results.json holds only the last command, so `dbt docs generate` or a run of one model wipes a failure
from it. dbt appends to its log, which so remembers.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from troth.dbt.manifest import Resource
from troth.dbt.project import DbtProject
from troth.dbt.release import as_dbt_sees, variable

_FILES = ("dbt.log.1", "dbt.log")
"""The older first. dbt starts a new file every 10 MB."""
_START = re.compile(r"={20} \S+ \| [\w-]+ =|Running with dbt=")
_TARGET = re.compile(r"threads \(target='([^'\n]*)'\)|for target '([^'\n]*)' \[")
_EMPTY = re.compile(r"""['"]empty['"]: ['"]True""")
# dbt 1 writes "2 of 5 ERROR creating sql table model main.orders ..... [ERROR in 0.2s]".
_RESULT = re.compile(r" of \d+ (?P<status>OK|ERROR|SKIP|PARTIAL|FAIL|PASS|WARN) (?P<what>[^\[\n]*)")
_RESULT_OF_DBT_2 = re.compile(r"Finished running \[[^]\n]*\] (?P<kind>\w+) +(?P<name>.+) \[(?P<status>\w+)\]")
_TABLE = re.compile(r"(?:model|file|relation|snapshotted|snapshotting) (.+?)(?: \.*$| due to |$)")
_STATUSES = {"OK": "success", "SKIP": "skipped", "PARTIAL": "error"}


@dataclass(frozen=True)
class Event:
    """How one table or test fared in one run of dbt."""

    status: str
    run: int
    """The run's place in the log."""
    target: str | None
    is_empty: bool


class BuildLog:
    """The one reader of dbt's log. Without one, it knows of no build."""

    def __init__(self, project: DbtProject) -> None:
        named = variable("LOG_PATH", as_dbt_sees(os.environ, project.folder))
        self._folder = project.folder / named if named else project.logs

    def last(self, node: Resource, target: str | None = None) -> Event | None:
        """The last event of a table or a test, on this target or else on any."""
        key = node.name if node.is_test else f"{node.schema}.{node.identifier}"
        events = reversed(self._events.get(key.casefold(), ()))
        return next((each for each in events if not target or each.target in (target, None)), None)

    @cached_property
    def builds(self) -> dict[int, str | None]:
        """The target of each run that built something, by its place in the log."""
        tables = (events for key, events in self._events.items() if "." in key)
        return {each.run: each.target for events in tables for each in events}

    @property
    def last_target(self) -> str | None:
        return self.builds[max(self.builds)] if self.builds else None

    @cached_property
    def _events(self) -> dict[str, list[Event]]:
        text, events = "", dict[str, list[Event]]()
        for name in _FILES:
            with suppress(OSError):
                text += (self._folder / name).read_text(encoding="utf-8", errors="replace")
        for place, run in enumerate(_START.split(text)):
            if results := list(_results(run)):
                target = found[1] or found[2] if (found := _TARGET.search(run)) else None
                is_empty = bool(_EMPTY.search(run))
                for key, status in results:
                    events.setdefault(key.casefold(), []).append(Event(status, place, target, is_empty))
        return events


def _results(run: str) -> Iterator[tuple[str, str]]:
    """Each table's `schema.name` or test's name, with its status as run_results.json would have it."""
    for found in _RESULT.finditer(run):
        status, what = _STATUSES.get(found["status"], found["status"].lower()), found["what"].strip()
        if table := _TABLE.search(what):
            yield ".".join(table[1].split(".")[-2:]), status
        elif words := what.rstrip(". ").split():
            yield words[-1].rpartition(".")[2], status
    for found in _RESULT_OF_DBT_2.finditer(run):
        parts = 2 if found["kind"] in ("model", "seed", "snapshot") else 1
        yield ".".join(found["name"].split(".")[-parts:]), found["status"]
