"""The work of a split on one snapshot: judge the input, mark its bad rows, and judge what is left."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from troth.base import limits
from troth.base.errors import QueryError, TrothError
from troth.checks import measures as m
from troth.checks.model import READABLE, Check, Gap, Promise
from troth.checks.rejection import ADDED, UNPARSED, may_reject
from troth.checks.results import Outcome, Run
from troth.contract.model import Field, Table
from troth.project.waivers import Waiver
from troth.run.binding import Bound, Task, undecided
from troth.run.finishing import with_waivers
from troth.run.runner import Snapshot
from troth.splitting.part import Part
from troth.splitting.settling import named, settled
from troth.sql import marking
from troth.sql.increments import counted_by
from troth.sql.lowering import Scope
from troth.sql.marking import Fault, Where
from troth.sql.relation import FILE_INDEX, ROW_NUMBER, Relation, Written


@dataclass
class Sifting:
    """Splits the tables of one run. `parts` stays empty if nothing may be written."""

    wanted: Collection[Table]
    """The tables to deliver. The run may have their parents too."""
    deliver: Callable[[Part], None]
    waivers: Sequence[Waiver]
    progress: Callable[[float, str], None]
    parts: list[Part] = field(default_factory=list, init=False)

    def __call__(self, snapshot: Snapshot) -> Run:
        self.parts = []
        self.progress(0.2, "Checking the rows")
        bound = snapshot.bind(snapshot.checks, snapshot.located)
        faults, first = _of_rows(bound)
        run = snapshot.judge(first)
        by_rows = {task.check.promise.key for task in faults}
        if _stops(with_waivers(run, self.waivers), by_rows):
            return replace(run, outcomes=tuple(_if_it_stops(each, by_rows) for each in run.outcomes))
        self.progress(0.4, "Marking the bad rows")
        broken = {outcome.promise.key for outcome in run.outcomes if outcome.status != "passed"}
        scopes = {each.check.table: each.scope for each in bound if isinstance(each, Task)}
        parts = _Tables(snapshot, faults, scopes, broken).settle()
        self.progress(0.5, "Checking the valid rows")
        kept = {outcome.promise.key: outcome for outcome in run.outcomes if outcome.promise.key not in broken}
        run = _of_valid_rows(snapshot, parts, kept)
        if not run.error:
            self.progress(0.6, "Writing")
            for table in self.wanted:
                self.deliver(parts[table])
            self.parts = [parts[table] for table in self.wanted]
        return run


def _of_rows(bound: Sequence[Bound]) -> tuple[dict[Task, Fault], list[Bound]]:
    """The tasks that reject rows, and all that is to be judged of the input: those, and its shape."""
    faults: dict[Task, Fault] = {}
    first: list[Bound] = []
    for entry in bound:
        if isinstance(entry, Task):
            try:
                if fault := marking.fault_of(entry.check, entry.scope):
                    faults[entry] = fault
                if fault or entry.check.promise.type == READABLE:
                    first.append(entry)
            except QueryError as error:  # nothing then tells whether the rule only counts rows
                first.append(undecided(entry.check, "error", error))
        elif isinstance(entry, Outcome | Gap) and not entry.promise.depends_on_the_clock:
            first.append(entry)
    return faults, first


def _stops(run: Run, by_rows: Collection[str]) -> bool:
    """Whether the shape is wrong, or some promise about rows could not be checked."""
    blocking = (gap for gap in run.gaps if gap.blocks)
    is_unchecked = any(gap.kind == "mistake" or not gap.promise.depends_on_the_clock for gap in blocking)
    others = (outcome for outcome in run.outcomes if not _found_bad_rows(outcome, by_rows))
    return (
        bool(run.error) or is_unchecked or any(o.pending or o.status in ("failed", "error") for o in others)
    )


def _found_bad_rows(outcome: Outcome, by_rows: Collection[str]) -> bool:
    """Whether a check has failed by rows that a split would reject, or by lines that do not parse."""
    is_counted = outcome.found if outcome.promise.key in by_rows else outcome.bad_rows
    return outcome.status == "failed" and bool(is_counted)


def _if_it_stops(outcome: Outcome, by_rows: Collection[str]) -> Outcome:
    """Bad rows are no reason why nothing was split, and would bury the one that is."""
    if not _found_bad_rows(outcome, by_rows):
        return outcome
    return Outcome(
        outcome.promise,
        "skipped",
        outcome.expected,
        cause="Nothing was split, so their bad rows are not reported.",
    )


@dataclass
class _Tables:
    """The tables of a split, each of which is marked again whenever a table that it reads loses rows."""

    snapshot: Snapshot
    faults: Mapping[Task, Fault]
    scopes: Mapping[Table | None, Scope]
    broken: Collection[str]
    """The keys of the checks that the input does not pass."""
    parts: dict[Table, Part] = field(default_factory=dict)
    valid: dict[Table, Relation] = field(default_factory=dict)
    """The valid rows of each table that has others."""

    def settle(self) -> dict[Table, Part]:
        tables = dict.fromkeys(check.table for check in self.snapshot.checks if check.table)
        reads = {table: {each for task in self._tasks(table) for each in _read_by(task)} for table in tables}
        waiting, rounds = sorted(tables, key=lambda table: len(reads[table])), Counter[Table]()
        while waiting:
            table = waiting.pop(0)
            rounds[table] += 1
            if rounds[table] > limits.SPLIT_ROUNDS:
                message = (
                    f"Rows of {table.label} are still being orphaned after {limits.SPLIT_ROUNDS} rounds."
                )
                raise TrothError(message, "Mend the first of them, which `troth test` shows.")
            before, part = self.parts.get(table), self._part(table)
            self.parts[table] = part
            if part.rejected != (before.rejected if before else 0):
                self.valid[table] = _valid_relation(part)
                waiting += [each for each in tables if table in reads[each] and each not in waiting]
        return self.parts

    def _tasks(self, table: Table) -> list[Task]:
        return [task for task in self.faults if task.check.table is table]

    def _part(self, table: Table) -> Part:
        """A check that the input passes rejects no row, unless a table that it reads has lost some."""
        rows, executor = self.snapshot.located[table], self.snapshot.executor
        assert isinstance(rows, Relation)
        tasks = [
            task
            for task in self._tasks(table)
            if task.check.promise.key in self.broken or not self.valid.keys().isdisjoint(_read_by(task))
        ]
        found = [*self._faults(table, tasks), *self._unmended(table)]
        marks, streams = (
            [marking.mark(number) for number in range(len(found))],
            all(map(_is_of_one_row, tasks)),
        )
        place, marked = [FILE_INDEX, ROW_NUMBER], rows.sql
        if found:
            marked = marking.marked(
                self._scope(table), [fault for _, fault in found], place, ", ".join(place)
            )
        if not streams:
            marked = settled(executor.engine, rows, marked, marks)
        tests = ["TRUE", marking.is_valid(marks), *(f"{mark} = 1" for mark in marks)]
        counts = ", ".join(f"COUNT(CASE WHEN {test} THEN 1 END)" for test in tests)
        ((total, valid, *each),) = executor.fetch(f"SELECT {counts} FROM {marked} AS _t")
        checks, recheck = [check for check, _ in found], partial(self._broken_in, table)
        return Part(
            table, executor.engine, rows, marked, streams, checks, each, valid, total - valid, recheck
        )

    def _scope(self, table: Table) -> Scope:
        scope = self.scopes[table]
        return replace(scope, relations={**scope.relations, **self.valid})

    def _faults(self, table: Table, tasks: Sequence[Task]) -> Iterator[tuple[Check, Fault]]:
        for task in tasks:
            # A rule's own name for its table means the rows that are being marked.
            scope = replace(
                task.scope, relations={**self._scope(table).relations, table: task.scope.relation}
            )
            yield task.check, marking.fault_of(task.check, scope) or self.faults[task]

    def _unmended(self, table: Table) -> Iterator[tuple[Check, Fault]]:
        """In rejected rows that have come back, a line that did not parse and whose cells are still empty."""
        if (scope := self.scopes.get(table)) and UNPARSED in scope.relation.columns:
            values = (scope.reach(Field(name)).value for name in scope.relation.columns if name not in ADDED)
            is_unmended = [scope.reach(Field(UNPARSED)).value.present, *(value.absent for value in values)]
            promise = Promise(f"{table.label}__{READABLE}", READABLE, "schema", table.node.span, table.label)
            yield Check(promise, table, m.RowCount(), "a row that parses"), Where(" AND ".join(is_unmended))

    def _broken_in(self, table: Table, delivered: Relation) -> list[Outcome]:
        """The promises about rows that the valid ones break, once they have the form in which they go on."""
        own = [task.check for task in self._tasks(table) if not _read_by(task)]
        bound = self.snapshot.bind(own, {**self.snapshot.located, table: delivered})
        run = self.snapshot.judge([each for each in bound if isinstance(each, Task)])
        return [outcome for outcome in run.outcomes if outcome.status == "failed"]


def _is_of_one_row(task: Task) -> bool:
    """Whether a row's own values decide, alike each time. Rows can then stream past, with nothing kept."""
    if isinstance(task.measure, m.Query):
        assert task.check.table
        return counted_by(task.lowered, task.scope, task.check.table) is not None
    return not isinstance(task.measure, m.Duplicates | m.Orphans)


def _read_by(task: Task) -> list[Table]:
    """The tables whose valid rows decide which rows a task rejects."""
    if isinstance(task.measure, m.Orphans):
        return [task.measure.parent]
    if isinstance(task.measure, m.Query):
        read = (
            each
            for each, found in task.scope.relations.items()
            if (found.view or found.sql) in task.lowered.evidence
        )
        return [each for each in read if each is not task.check.table]
    return []


def _valid_relation(part: Part) -> Relation:
    rows, quote = part.rows, part.engine.flavor.name
    sql = f"(SELECT {', '.join(map(quote, rows.columns))} FROM {part.valid_rows} AS _t)"
    view = named(
        part.engine, part.table.physical_name, f"SELECT {rows.typed_columns(quote)} FROM {sql} AS _t"
    )
    written = rows.written and partial(_last_valid_write, part)
    return replace(
        rows, sql=sql, view=view, written=written, numbering=None, renumber=None, is_temporary=True
    )


def _last_valid_write(part: Part) -> Written | None:
    """A file of nothing but bad rows makes no table fresh."""
    assert part.rows.written
    files = part.engine.fetch(f"SELECT DISTINCT {FILE_INDEX} FROM {part.valid_rows} AS _t")
    return part.rows.written([index for (index,) in files])


def _of_valid_rows(snapshot: Snapshot, parts: Mapping[Table, Part], kept: Mapping[str, Outcome]) -> Run:
    """The run of every check on the valid rows. What every row of the input keeps is not measured again."""
    valid = {
        table: replace(_valid_relation(part) if part.rejected else part.rows, unparsed=None)
        for table, part in parts.items()
    }

    def is_known(check: Check) -> bool:
        is_of_one_table = not isinstance(check.measure, m.Orphans | m.Query)
        return check.promise.key in kept and may_reject(check) and is_of_one_table

    bound = snapshot.bind(snapshot.checks, {**snapshot.located, **valid})
    return snapshot.judge(
        [
            kept[each.check.promise.key] if isinstance(each, Task) and is_known(each.check) else each
            for each in bound
        ]
    )
