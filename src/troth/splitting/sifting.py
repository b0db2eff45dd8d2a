"""The work of a split on one snapshot: judge the input, mark its bad rows, and judge what is left."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from troth.base import limits
from troth.base.errors import QueryError, TrothError
from troth.checks import measures as m
from troth.checks.model import READABLE, Check, Gap
from troth.checks.rejection import may_reject
from troth.checks.results import Outcome, Run
from troth.contract.model import Table
from troth.project.waivers import Waiver
from troth.run.binding import Bound, Task, undecided
from troth.run.finishing import with_waivers
from troth.run.runner import Snapshot
from troth.splitting.part import Part
from troth.splitting.settling import named, settled
from troth.sql import marking
from troth.sql.increments import counted_by
from troth.sql.marking import Fault
from troth.sql.relation import FILE_INDEX, ROW_NUMBER, Relation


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
        if _stops(with_waivers(run, self.waivers), faults):
            return run
        self.progress(0.4, "Marking the bad rows")
        broken = {outcome.promise.key for outcome in run.outcomes if outcome.status != "passed"}
        parts = _Tables(snapshot, faults, broken).settle()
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


def _stops(run: Run, faults: Collection[Task]) -> bool:
    """Whether the shape is wrong, or some promise about rows could not be checked."""
    by_rows = {task.check.promise.key for task in faults}

    def is_fatal(outcome: Outcome) -> bool:
        is_counted = outcome.found if outcome.promise.key in by_rows else outcome.bad_rows
        return outcome.pending or outcome.status == "error" or (outcome.status == "failed" and not is_counted)

    blocking = (gap for gap in run.gaps if gap.blocks)
    is_unchecked = any(gap.kind == "mistake" or not gap.promise.depends_on_the_clock for gap in blocking)
    return bool(run.error) or is_unchecked or any(map(is_fatal, run.outcomes))


@dataclass
class _Tables:
    """The tables of a split, each of which is marked again whenever a table that it reads loses rows."""

    snapshot: Snapshot
    faults: Mapping[Task, Fault]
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
        marks = [marking.mark(number) for number in range(len(tasks))]
        marked, streams = self._marked(table, tasks) if tasks else rows.sql, all(map(_is_of_one_row, tasks))
        if not streams:
            marked = settled(executor.engine, rows, marked, marks)
        tests = ["TRUE", marking.is_valid(marks), *(f"{mark} = 1" for mark in marks)]
        counts = ", ".join(f"COUNT(CASE WHEN {test} THEN 1 END)" for test in tests)
        ((total, valid, *each),) = executor.fetch(f"SELECT {counts} FROM {marked} AS _t")
        checks = [task.check for task in tasks]
        return Part(table, executor.engine, rows, marked, streams, checks, each, valid, total - valid)

    def _marked(self, table: Table, tasks: Sequence[Task]) -> str:
        scope = tasks[0].scope
        now = replace(scope, relations={**scope.relations, **self.valid})
        # A rule's own name for its table means the rows that are being marked.
        of_rules = replace(now, relations={**now.relations, table: scope.relation})
        faults = [marking.fault_of(task.check, of_rules) or self.faults[task] for task in tasks]
        return marking.marked(now, faults, [FILE_INDEX, ROW_NUMBER], f"{FILE_INDEX}, {ROW_NUMBER}")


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
        part.engine, f"{part.table.name} (valid)", f"SELECT {rows.typed_columns(quote)} FROM {sql} AS _t"
    )
    return replace(rows, sql=sql, view=view, numbering=None, renumber=None, is_temporary=True)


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
