"""The lock's part in a plan: markers come from it before a node is merged, and go back to it afterwards."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from troth.base.changes import Change
from troth.base.text import plural
from troth.dbt.layout import Layout, Node
from troth.dbt.lock import Lines, Lock
from troth.dbt.sync import custom, ownership
from troth.dbt.sync.recording import record
from troth.dbt.sync.render import RenderedTable, Rendering

Claim = tuple[Rendering, RenderedTable]
"""A table, with its contract, that claims a node."""


@dataclass
class Locker:
    """Keeps the lock through one plan. In the inline layout it has a lock only if pull has started one."""

    layout: Layout
    is_plain: bool
    options: Mapping[str, object] | None
    """The flags to remember, or None if the lock is to go."""
    lock: Lock = field(init=False)
    """The lock as it is to be, once the plan is finished."""
    notes: list[str] = field(default_factory=list)
    _recorded: dict[str, Lines] = field(default_factory=dict)

    def open(self, node: Node) -> None:
        """Give a node the markers that the lock has for it."""
        if self._was_plain:
            ownership.mark(self.layout, node)

    def close(self, node: Node, claims: Sequence[Claim]) -> None:
        """Record a merged node, and leave its entry as it is to be written."""
        lines = (ownership.unmark if self.is_plain else ownership.lines_of)(self.layout, node)
        if claims:
            tables = [table for _, table in claims]
            self._recorded |= record(self.layout, lines, claims[0][0].contract, tables)

    def pass_over(self, node: Node) -> None:
        """Leave a node as it is. Its markers stay in the lock, unless that goes."""
        if self._was_plain and self.is_plain and self.layout.contract_of(node):
            ownership.unmark(self.layout, node)

    def finish(self, is_settled: Callable[[str], bool]) -> Iterator[Change]:
        """The change to the lock, if any."""
        lock, project = self.layout.lock, self.layout.project.name
        ours = lock.of_project(project)
        self.lock = replace(lock, subjects={k: v for k, v in lock.subjects.items() if k not in ours})
        if self.options is not None:
            for id, lines in ours.items():
                if (owner := lines.get((), {}).get("contract")) and not is_settled(owner):
                    self.lock.subjects[id] = lines
            self.lock.subjects |= self._recorded
            self._record_macros(project)
            self._note_severities()
            self.lock.set_options(project, {"markers": "lock" if self.is_plain else "inline", **self.options})
        yield from filter(None, [self.lock.change()])

    def _record_macros(self, project: str) -> None:
        """Keep a digest of each macro that a test of a promise runs through, so that no edit goes unseen."""
        lines = self.lock.of_project(project).values()
        tests = {kind[-1] for each in lines for key in each if (kind := ownership.kind_of(key))}
        subject, macros = f"macros.{project}", self.layout.test_macros.files(tests)
        for path, code in macros.items():
            key = ("file", Path(os.path.relpath(path, self.layout.project.folder)).as_posix())
            line = self.lock.subjects.setdefault(subject, {})[key] = {"sql": custom.digest(code.text)}
            before = self.layout.lock.line(subject, *key)
            if line != before and (before or (self._was_plain and path in self.layout.test_macros.files(()))):
                self.notes.append(
                    f"{path.as_posix()} has changed, and tests that stand for promises run through it. "
                    "Review it as you would a contract."
                )

    def _note_severities(self) -> None:
        """Say why plain tests have gained a severity."""
        old = self.layout.lock
        count = sum(
            line.get("severity") == "added" and "for" in (was := old.line(id, *key)) and "severity" not in was
            for id, lines in self._recorded.items()
            for key, line in lines.items()
        )
        if count and self.is_plain:
            self.notes.append(
                f"{plural(count, 'test')} would have had another severity than the contract asks for, "
                "as from dbt_project.yml, so each now states its own."
            )

    @property
    def _was_plain(self) -> bool:
        return self.layout.lock.options(self.layout.project.name).get("markers") == "lock"
