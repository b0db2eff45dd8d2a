"""The lock's part in a plan: markers come from it before a node is merged, and go back to it afterwards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from troth.base.changes import Change
from troth.dbt.layout import Layout, Node
from troth.dbt.lock import Lines, Lock
from troth.dbt.sync import ownership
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
            self.lock.set_options(project, {"markers": "lock" if self.is_plain else "inline", **self.options})
        yield from filter(None, [self.lock.change()])

    @property
    def _was_plain(self) -> bool:
        return self.layout.lock.options(self.layout.project.name).get("markers") == "lock"
