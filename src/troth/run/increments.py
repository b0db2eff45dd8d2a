"""Reading only what is new in a table, and still arriving at the numbers of all its rows.

A number is carried over from the last recorded run only where that is sure to give what a full read would.
All others are left unmeasured here, and the run then measures them as it always does.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import chain

from troth.base.text import first_few, plural
from troth.base.version import __version__
from troth.checks import measures as m
from troth.checks.judge import judge
from troth.checks.memory import Coverage, digest
from troth.contract.model import Table
from troth.run.binding import Task
from troth.run.execution import Executor
from troth.run.growth import ByFiles, ByTime, MustReadAll, look_back, settled_until
from troth.sql import increments as sql
from troth.sql.lowering import Scope, lower
from troth.sql.plan import Measurement

Follow = Callable[[Sequence[Task]], None]
"""Measures tasks, in as few queries as it can."""


@dataclass
class Increment:
    """One table in one run. Call `add_up`, let the run measure the rest, and then take `coverage`."""

    table: Table
    tasks: Sequence[Task]
    """One for each number that the run needs of the table, its row count first."""
    growth: ByFiles | ByTime
    before: Coverage | None
    executor: Executor
    follow: Follow
    as_of: datetime
    carried: set[Measurement] = field(default_factory=set, init=False)
    _new: Scope | None = field(default=None, init=False)
    _why_whole: str | None = field(default=None, init=False)
    _has_late_rows: bool = field(default=False, init=False)

    def add_up(self, full_every: timedelta | None) -> None:
        """Put into the executor each number that the new rows settle. With no `full_every`, none."""
        self.follow([probe for task in self.tasks for probe in self._parent_probes(task)])
        try:
            if full_every is not None:
                self._add_up(self._usable(full_every))
        except MustReadAll as reason:
            self._why_whole = str(reason)
        if not self.carried:
            self._new = None

    def _usable(self, full_every: timedelta) -> Coverage:
        if not (before := self.before):
            raise MustReadAll("no recorded run covers it")
        if before.shape != self._shape:
            raise MustReadAll("its columns, or the way that they are read, have changed")
        if not 0 <= self.as_of.timestamp() - before.read_whole < full_every.total_seconds():
            raise MustReadAll("a full read is due")
        return before

    def _add_up(self, before: Coverage) -> None:
        self._new = new = self.growth.new_rows(before)
        known = {task: before.numbers[key] for task in self.tasks if (key := _key(task)) in before.numbers}
        old = {task: None if text is None else Decimal(text) for task, text in known.items()}
        old = {task: number for task, number in old.items() if self._still_holds(task, number, before)}
        on_new = {task: each for task in old if new and (each := _on(task, new))}
        keys = {task: _range_of(task, new) for task in old if new and isinstance(task.measure, m.Duplicates)}
        count = self.tasks[0]
        # Joins wait until it is sure that the old rows need no reading.
        cheap = (each for task, each in on_new.items() if not isinstance(task.measure, m.Orphans))
        self.follow([*cheap, *chain.from_iterable(keys.values()), *self.extra_tasks])
        if new and not isinstance(self._measured(on_new[count]), Decimal):
            raise MustReadAll("the new rows could not be read alone")
        if isinstance(self.growth, ByTime):
            self._require_same_rows(old[count], on_new[count])
        for task, ends in keys.items():
            assert new and isinstance(task.measure, m.Duplicates)
            if repeats := sql.repeats_of(task.measure, task.scope, new, list(map(self._measured, ends))):
                on_new[task] = task.aside(repeats)
        self.follow(list(on_new.values()))
        for task, number in old.items():
            if not new:
                self._carry(task, number)
            elif task in on_new and isinstance(added := self._measured(on_new[task]), Decimal | None):
                self._carry(task, _together(task.measure, number, added))

    def _require_same_rows(self, settled: Decimal | None, new_count: Task) -> None:
        """A late or a deleted row lies among those that are not read, but it changes their count."""
        self.follow(self.tasks[:1])
        rows, new = self._measured(self.tasks[0]), self._measured(new_count)
        if not (isinstance(rows, Decimal) and isinstance(new, Decimal) and settled is not None):
            raise MustReadAll("its rows could not be counted")
        if rows - new != settled:
            self._has_late_rows = rows - new > settled
            raise MustReadAll("rows have come late" if self._has_late_rows else "old rows have gone")

    def _still_holds(self, task: Task, number: Decimal | None, before: Coverage) -> bool:
        """Whether the old rows' number is what it was, and can be joined with that of the new ones."""
        match measure := task.measure:
            case m.Orphans():  # an orphan may have found its parent, or a child may have lost one
                was, now = before.parents.get(_key(task), ()), self._parent(task, before)
                if not was or now is None:
                    return False
                return {*was} == {*now} and not self._new if number else {*was} <= {*now}
            case m.Duplicates() | m.Undelivered():
                return not number or not self._new
            case m.Newest() | m.Ahead():  # what lay in the future may be the newest by now
                return before.numbers.get(digest(m.Ahead(measure.field, measure.zone))) == "0"
        return True

    def _carry(self, task: Task, number: Decimal | None) -> None:
        # An old row of a database may have been mended, which only reading it again can show.
        if isinstance(self.growth, ByTime) and self._fails_by_old_rows(task, number):
            return
        self.executor.measured[task.lowered.measurement] = number
        self.carried.add(task.lowered.measurement)

    def _fails_by_old_rows(self, task: Task, number: Decimal | None) -> bool:
        assert self.before
        if task.measure == m.RowCount() or not Decimal(self.before.numbers[_key(task)] or 0):
            return False
        rows, wanted = self._measured(self.tasks[0]), task.lowered.measurement
        assert isinstance(rows, Decimal)
        checks = (each.check for each in self.tasks if each.lowered.measurement == wanted)
        return any(judge(check, number, int(rows), self.as_of).status != "passed" for check in checks)

    # What the next run is left.

    @property
    def extra_tasks(self) -> list[Task]:
        """For a table of a database, its newest time. It joins the scan of what is read."""
        if not isinstance(self.growth, ByTime):
            return []
        return [self.tasks[0].measuring(self.growth.newest, self._new or self.growth.whole)]

    def coverage(self) -> Coverage | None:
        """None if the run has not seen all the rows."""
        measured = {task: self._measured(task) for task in self.tasks if self._is_kept(task)}
        numbers = {task: each for task, each in measured.items() if isinstance(each, Decimal | None)}
        if self.tasks[0] not in numbers or self.growth.whole.relation.hidden or self.executor.hidden:
            return None
        parents = {_key(task): each for task in numbers if (each := self._parent(task, None))}
        coverage = Coverage(self._shape, {}, self.read_whole, parents)
        if isinstance(growth := self.growth, ByFiles):
            coverage = replace(coverage, files=sorted(growth.parts.stamps), layout=growth.parts.layout)
        elif isinstance(newest := self._measured(self.extra_tasks[0]), Decimal | None):
            before = self.before if self._new else None
            seconds = look_back(self.before, self._has_late_rows, is_whole=not before)
            until = max(settled_until(newest, seconds), before.until if before else 0)
            coverage = replace(coverage, files=sorted(growth.storage), until=until, look_back=seconds)
            numbers = self._without(growth.since(until), numbers)
        else:
            return None
        stored = {_key(task): None if number is None else str(number) for task, number in numbers.items()}
        return replace(coverage, numbers=stored) if self.tasks[0] in numbers else None

    def _is_kept(self, task: Task) -> bool:
        """A database finds a time by its index or its partitions, so there that is measured anew."""
        if isinstance(task.measure, m.Query):
            return sql.counted_by(task.lowered, task.scope, self.table) is not None
        return isinstance(self.growth, ByFiles) or not isinstance(task.measure, m.Timed)

    def _without(self, recent: Scope, numbers: dict[Task, Decimal | None]) -> dict[Task, Decimal | None]:
        """The numbers, less those of the rows that the next run will read again."""
        counts = (task for task, number in numbers.items() if number and _adds_up(task.measure))
        on_recent = {task: each for task in counts if (each := _on(task, recent))}
        self.follow(list(on_recent.values()))
        left = dict(numbers)
        for task, each in on_recent.items():
            whole, again = left.pop(task), self._measured(each)
            if whole is not None and isinstance(again, Decimal) and again <= whole:
                left[task] = whole - again
        return left

    def _parent_probes(self, task: Task) -> list[Task]:
        """What shows whether a parent in a database has lost a key."""
        if (
            not isinstance(task.measure, m.Orphans)
            or task.scope.relations[task.measure.parent].kind == "file"
        ):
            return []
        *_, greatest = self.before.parents.get(_key(task), [""]) if self.before else [""]
        probes = sql.parent_probes(task.measure, task.scope, greatest)
        return [task.aside(each) for each in probes]

    def _parent(self, task: Task, before: Coverage | None) -> Sequence[str] | None:
        """Marks of the parent, to store or to hold against `before`. It loses a mark if it loses a key."""
        if not isinstance(task.measure, m.Orphans):
            return None
        if parts := task.scope.relations[task.measure.parent].parts:
            return [parts.layout, *sorted(parts.stamps)]
        found = [self._measured(probe) for probe in self._parent_probes(task)]
        if not found or not all(isinstance(each, Decimal | None) for each in found):
            return None
        now, greatest, earlier = found
        if before:
            return [f"#{earlier}", *before.parents.get(_key(task), ())[1:]]
        return [f"#{now}", "" if greatest is None else str(greatest)]

    @property
    def _shape(self) -> str:
        relation = self.growth.whole.relation
        if isinstance(self.growth, ByTime):
            return digest(__version__, relation.shape, relation.sql, self.growth.newest)
        return digest(__version__, relation.shape, self.growth.parts.layout)

    def _measured(self, task: Task) -> object:
        return self.executor.measured.get(task.lowered.measurement, NotImplemented)

    # What the report says.

    @property
    def read_whole(self) -> float:
        return self.before.read_whole if self.before and self.carried else self.as_of.timestamp()

    @property
    def in_full(self) -> list[Task]:
        """The tasks that read every row, although others did not."""
        is_pruned = isinstance(self.growth, ByTime)
        return [
            task
            for task in self.tasks
            if task.lowered.measurement not in self.carried
            and not (is_pruned and isinstance(task.measure, m.Timed))
            and not (isinstance(task.measure, m.Duplicates) and sql.is_enforced(task.measure, task.scope))
        ]

    @property
    def new_rows(self) -> int:
        count = self.executor.measured.get(self._new.row_count) if self._new else 0
        return int(count) if isinstance(count, Decimal) else 0

    def note(self, rows: int) -> str:
        if not self.carried or not self.before:
            return f"Read all {plural(rows, 'row')}, since {self._why_whole}."
        when = datetime.fromtimestamp(self.before.read_whole, UTC)
        read = f"Read {self.new_rows:,} of {plural(rows, 'row')} ({self.growth.describe(self.before)})."
        keys = list(dict.fromkeys(task.check.promise.key for task in self.in_full))
        rest = f" {plural(len(keys), 'check')} read all rows: {first_few(keys)}." if keys else ""
        if self._new and any(isinstance(task.measure, m.Duplicates) for task in self.tasks):
            read += " Their keys were compared with those of all rows."
        return f"{read} The whole table was last read at {when:%Y-%m-%d %H:%M} UTC.{rest}"


def _on(task: Task, rows: Scope) -> Task | None:
    """The task on some of its table's rows, if its number for those tells anything of the whole."""
    assert task.measure
    match measure := task.measure:
        case m.Query():
            assert task.check.table
            predicate = sql.counted_by(task.lowered, task.scope, task.check.table)
            return task.aside(sql.count_where(predicate, rows), rows) if predicate else None
        case m.Duplicates():
            return None
        case m.Orphans() if task.scope.relations[measure.parent].is_partial:
            return None
    return replace(task, lowered=lower(measure, rows), scope=rows)


def _range_of(task: Task, rows: Scope) -> list[Task]:
    assert isinstance(task.measure, m.Duplicates)
    return [task.aside(each, rows) for each in sql.key_range(task.measure, rows)]


def _adds_up(measure: object) -> bool:
    return not isinstance(measure, m.Duplicates | m.Orphans | m.Undelivered)


def _together(measure: object, old: Decimal | None, new: Decimal | None) -> Decimal | None:
    numbers = [each for each in (old, new) if each is not None]
    if isinstance(measure, m.Newest | m.Ahead | m.LikePeriods):
        return max(numbers, default=None)
    return min(numbers, default=None) if isinstance(measure, m.Oldest) else sum(numbers, Decimal(0))


def _key(task: Task) -> str:
    """A name for the task's number that is the same in every run, whatever files its table has by then."""
    match measure := task.measure:
        case m.RowsIn() | m.LikePeriods():
            assert task.scope.as_of
            return digest(measure, measure.period.end(task.scope.as_of, measure.field.zone))
        case m.Newest() | m.Ahead() | m.Oldest() | m.Duplicates():
            return digest(measure)
        case m.Orphans(fields, theirs, parent):
            types = [str(task.scope.reach(each, task.scope.relations[parent]).value.type) for each in theirs]
            return digest(fields, theirs, parent.physical_name, types)
        case m.Query():
            assert task.check.table
            return digest("rule", sql.counted_by(task.lowered, task.scope, task.check.table))
    return digest(task.lowered.measurement.sql)
