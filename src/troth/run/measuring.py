"""One pass over a run's tables: take the numbers, judge them, and say what was read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property

from troth.base.errors import Changed, TrothError
from troth.base.text import first_few
from troth.checks import measures as m
from troth.checks.memory import Memory, Reading, digest
from troth.checks.model import Check, Gap
from troth.checks.results import Outcome, Run
from troth.checks.time_column import name_of
from troth.checks.timeliness import after_a_wipe
from troth.contract.model import Contract, Field, Table
from troth.run.binding import Bound, Task, Undated, skipped
from troth.run.evidence import Evidence
from troth.run.execution import Executor
from troth.run.growth import ByFiles, ByTime, Unopened, storage_of
from troth.run.increments import Increment
from troth.run.options import Options
from troth.run.past import Past
from troth.run.rounds import Progress, Rounds, numbers_of, routes_of
from troth.run.untimed import UntimedTable
from troth.run.verdicts import decide, future_notes, hidden_row_gaps, judge_deliveries
from troth.sql.lowering import Scope


@dataclass
class Measuring:
    """The checks of one run that need a query."""

    contract: Contract
    bound: Sequence[Bound]
    executor: Executor
    options: Options
    progress: Progress
    with_passes: bool
    past: Callable[[], Past | None]
    place_of: Callable[[Table], str]
    """Where a table was looked for."""
    time_of: Callable[[Table, Scope], Field | None]
    is_rebuilt: Callable[[Table], bool]
    _why_whole: dict[Table, str] = field(default_factory=dict, init=False)
    _memories: dict[Table, Memory] = field(default_factory=dict, init=False)

    def complete(self, run: Run) -> Run:
        executor, tasks = self.executor, self._tasks
        increments = list(self._increments()) if self.options.is_recorded else []
        for each in increments:
            each.add_up(self.options.full_every)
        self._require_opened()
        extra = (task for each in increments for task in each.extra_tasks)
        self._follow([*numbers_of(tasks), *extra], self.progress)
        deliveries = judge_deliveries(tasks, executor, lambda table: self._memory(table).filled)
        judged = [self._judged(entry, deliveries) for entry in self.bound]
        noted = list(self._readings({each.table: each for each in increments}))
        readings, notes = tuple(reading for reading, _ in noted), (note for _, note in noted)
        if isinstance(executor.lost, Changed):
            raise executor.lost
        unseen = hidden_row_gaps(self.contract, tasks, executor.hidden)
        counts = [each.rows_read for each in readings if each.rows_read is not None]
        return replace(
            run,
            outcomes=tuple(entry for entry in judged if isinstance(entry, Outcome)),
            gaps=(*run.gaps, *(entry for entry in judged if isinstance(entry, Gap)), *unseen),
            notes=(*run.notes, *filter(None, notes), *future_notes(tasks, executor), *self._unfiltered()),
            queries=tuple(executor.queries),
            readings=readings,
            rows_read=sum(counts) if counts or not executor.queries else None,
            error=str(executor.lost) if executor.lost else None,
        )

    @cached_property
    def _tasks(self) -> list[Task]:
        return [] if self.options.metadata_only else [each for each in self.bound if isinstance(each, Task)]

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self.executor, self.options.samples)

    @cached_property
    def _scopes(self) -> dict[Table, Scope]:
        entries = (each for each in self.bound if isinstance(each, Task | Undated))
        return {each.check.table: each.scope for each in entries if each.check.table}

    def _follow(self, tasks: Sequence[Task], progress: Progress = lambda share: None) -> None:
        left = [task for task in tasks if task.lowered.measurement not in self.executor.measured]
        routes = routes_of(left, self.with_passes)
        Rounds(self.executor, self.executor.engine.flavor.max_columns, progress).follow(routes)

    def _judged(self, entry: Bound, deliveries: Mapping[str, Outcome]) -> Outcome | Gap:
        if isinstance(entry, Outcome | Gap):
            return entry
        if self.options.metadata_only:
            return skipped(entry.check, "It reads rows, and --metadata-only was given.")
        if isinstance(entry, Undated):
            return self._judge_undated(entry.check, entry.scope)
        delivery = deliveries.get(entry.check.promise.key)
        verdict = delivery or decide(entry, self.executor, self._evidence, self.options)
        is_volume = isinstance(entry.measure, m.RowsIn) and not entry.scope.is_filtered
        return self._recalled(entry.check, verdict) if is_volume and isinstance(verdict, Outcome) else verdict

    def _recalled(self, volume: Check, outcome: Outcome) -> Outcome:
        assert volume.table
        memory, key = self._memory(volume.table), volume.promise.key
        if key in memory.judged:
            return after_a_wipe(volume, outcome)
        if outcome.found and not outcome.too_early:
            self._memories[volume.table] = replace(memory, judged=[*memory.judged, key])
        return outcome

    def _judge_undated(self, check: Check, scope: Scope) -> Outcome | Gap:
        assert check.table
        past = None if scope.is_filtered else self.past()
        table = UntimedTable(scope, self.executor, self.options.as_of, past, self._memory(check.table))
        verdict = table.judge(check)
        self._memories[check.table] = table.memory
        return verdict

    def _memory(self, table: Table) -> Memory:
        """What the next run is to know of a table, which starts as what the last one left."""
        if table not in self._memories:
            relation, past = self._scopes[table].relations[table], self.past()
            place = digest(self.place_of(table), relation.schema, relation.name)
            known = past.memory(table.label) if past else None
            self._memories[table] = known if known and known.place == place else Memory(place)
        return self._memories[table]

    def _increments(self) -> Iterator[Increment]:
        for table, scope in self._scopes.items():
            own = numbers_of([task for task in self._tasks if task.check.table is table])
            if not own or own[0].measure != m.RowCount():
                continue
            if isinstance(growth := self._growth(table, scope), str):
                self._why_whole[table] = growth
            else:
                before = self._memory(table).coverage
                yield Increment(table, own, growth, before, self.executor, self._follow, self.options.as_of)

    def _growth(self, table: Table, scope: Scope) -> ByFiles | ByTime | str:
        """How to tell a table's new rows, or else why they cannot be told."""
        relation = scope.relation
        if relation.parts:
            return ByFiles(scope, relation.parts)
        if relation.unparsed:
            return "some line does not parse"
        if relation.kind == "file":
            return "troth cannot tell which of them are new"
        if relation.kind != "table":
            return f"any row of a {relation.kind} may have changed"
        with suppress(TrothError):  # a column that is missing or tells no time, which its own check reports
            if self.is_rebuilt(table):
                return "it is built anew each time"
            if time := self.time_of(table, scope):
                newest = m.Newest(time, dates="start")
                scope.timeline(newest).seconds()
                return ByTime(scope, newest, name_of(time), storage_of(scope, self.executor))
        return "it has no time column by which to tell the new ones"

    def _require_opened(self) -> None:
        measured = self.executor.measured
        for task in numbers_of(self._tasks):
            wanted = task.lowered.measurement
            reads_on = wanted not in measured or (
                isinstance(task.measure, m.Undelivered) and measured[wanted]
            )
            if reads_on and any(relation.is_partial for relation in task.relations):
                raise Unopened

    def _readings(self, increments: Mapping[Table, Increment]) -> Iterator[tuple[Reading, str | None]]:
        """What was read of each table, and under --incremental a note that says so."""
        for table, scope in self._scopes.items():
            count, increment = self.executor.measured.get(scope.row_count), increments.get(table)
            rows = int(count) if isinstance(count, Decimal) else None
            whole = None if rows is None or scope.is_filtered else self.options.as_of.timestamp()
            reading, note = Reading(table.label, rows, rows, whole), None
            if increment and rows is not None:
                is_partly_read = all(isinstance(task.measure, m.Query) for task in increment.in_full)
                read = increment.new_rows if is_partly_read else rows
                reading = replace(reading, rows_read=read, read_whole=increment.read_whole)
                note = increment.note(rows)
            elif table in self._why_whole:
                note = f"Read all rows, since {self._why_whole[table]}."
            if self.options.is_recorded:
                reading = replace(reading, memory=self._left_behind(table, rows, increment))
            yield reading, f"{table.label}: {note}" if note and self.options.full_every is not None else None

    def _left_behind(self, table: Table, rows: int | None, increment: Increment | None) -> Memory:
        memory, own = self._memory(table), [task for task in self._tasks if task.check.table is table]
        delivered = (
            str(task.measure.field)
            for task in own
            if isinstance(task.measure, m.Undelivered)
            and self.executor.measured[task.lowered.measurement] == 0
        )
        memory = replace(memory, filled=sorted({*memory.filled, *(delivered if rows else ())}))
        if increment:
            return replace(memory, coverage=increment.coverage())
        # A rule that was measured alone may have found what the covered rows were not known to hold.
        is_untouched = all(isinstance(task.measure, m.Timed) for task in own)
        return memory if is_untouched else replace(memory, coverage=None)

    def _unfiltered(self) -> Iterator[str]:
        """A note on the rules that read past a filter, since troth does not rewrite an author's SQL."""
        rules = (task for task in self._tasks if isinstance(task.measure, m.Query) and task.scope.is_filtered)
        if keys := [task.check.promise.key for task in rules]:
            yield f"The filter does not apply to SQL rules, which read all rows: {first_few(keys)}."
