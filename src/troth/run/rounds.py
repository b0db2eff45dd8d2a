"""Rounds of queries. A route asks for numbers step by step; what all ask for in one round is fused."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from decimal import Decimal

from troth.base.errors import TrothError
from troth.checks.measures import Query, RowCount, Timed
from troth.checks.timeliness import earliest
from troth.run.binding import Task
from troth.run.execution import Executor
from troth.sql import passes
from troth.sql.passes import Route
from troth.sql.passes.goal import Goal, Steps
from troth.sql.plan import Measurement, Scan, Statement, plan

Progress = Callable[[float], None]
"""Told what share of a run's queries is done."""


def numbers_of(tasks: Sequence[Task]) -> list[Task]:
    """A task for every number that these need: first the row count of each table that is scanned anyway."""
    scanning = {task.scope.source: task for task in tasks if _scans(task)}
    counts = (task.measuring(RowCount(), task.scope) for task in scanning.values())
    return [*counts, *(each for task in tasks for each in (task, *task.others))]


def _scans(task: Task) -> bool:
    return task.measure is not None and not isinstance(task.measure, Query | Timed)


def routes_of(tasks: Sequence[Task], with_passes: bool) -> list[Route]:
    """A route for each distinct number to measure. Only passes find a cheaper one."""
    scanned = frozenset(task.scope.source for task in tasks if _scans(task))
    goals: dict[Measurement, Goal] = {}
    for task in tasks:
        if (wanted := task.lowered.measurement) not in goals:
            assert task.check.table and task.scope.as_of
            since = earliest(task.check, task.scope.as_of)
            goals[wanted] = Goal(wanted, task.measure, task.check.table, task.scope, scanned, since)
    if with_passes:
        return list(passes.routes(list(goals.values())))
    return [Route(each, each) for each in goals]


def planned_queries(routes: Sequence[Route], max_columns: int) -> tuple[list[str], list[str]]:
    """The queries of the first round, and those that would follow if every shortcut gave up."""
    asked = dict.fromkeys(each for route in routes for each in next(route.steps()))
    first = plan(asked, max_columns)
    later = plan((route.rewritten for route in routes if route.rewritten not in asked), max_columns)
    return [query.sql for query in first], [query.sql for query in later]


@dataclass
class Rounds:
    """Follows routes to their ends. Each number is left in the executor, under its plain measurement."""

    executor: Executor
    max_columns: int
    progress: Progress
    _done: float = field(default=0, init=False)

    def follow(self, routes: Sequence[Route]) -> None:
        measured, plain = self.executor.measured, {route.plain for route in routes}
        steps = {route.plain: route.steps() for route in routes}
        waiting = {wanted: next(each) for wanted, each in steps.items()}
        while waiting:
            asked = (each for request in waiting.values() for each in request if each not in measured)
            self._run(plan(asked, self.max_columns), plain, is_last=_all_plain(waiting.values(), plain))
            waiting = {
                wanted: request
                for wanted, before in waiting.items()
                if (request := self._advance(wanted, steps[wanted], before))
            }

    def _advance(
        self, wanted: Measurement, steps: Steps, request: Sequence[Measurement]
    ) -> Sequence[Measurement]:
        """What a route needs next. Nothing, if it has arrived."""
        measured, hidden = self.executor.measured, self.executor.hidden
        while wanted not in measured:
            answers = [measured[each] for each in request if each in measured]
            if any(isinstance(answer, TrothError) for answer in answers):
                return [wanted]  # a cheaper query failed, so the plain plan takes over
            if len(answers) < len(request):
                return request
            if reason := next(filter(None, map(hidden.get, request)), None):
                hidden[wanted] = reason
            try:
                request = steps.send([each if isinstance(each, Decimal) else None for each in answers])
            except StopIteration as arrival:
                measured[wanted] = arrival.value
        return ()

    def _run(self, queries: Sequence[Scan | Statement], plain: set[Measurement], is_last: bool) -> None:
        """A round that may not be the last takes half of the progress that is left."""
        share = (1 - self._done) / (1 if is_last else 2)
        with closing(self.executor.run_all(queries, plain)) as finished:
            for _ in queries:
                self.progress(self._done)
                next(finished)
                self._done += share / len(queries)


def _all_plain(requests: Iterable[Sequence[Measurement]], plain: set[Measurement]) -> bool:
    return all(each in plain for request in requests for each in request)
