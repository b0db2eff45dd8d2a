"""From what a query measured, or how it failed, to a check's outcome."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import cast

from troth.base.errors import BadValue, TrothError, Unreadable
from troth.checks.deliveries import Load, judge_delivery
from troth.checks.judge import judge
from troth.checks.measures import Ahead, Orphans, Query, Shape, Timed, Undelivered, fields_of
from troth.checks.model import READABLE, Gap, Subject
from troth.checks.results import Outcome, Status
from troth.checks.time_column import name_of
from troth.checks.timeliness import Numbers, judge_time
from troth.contract.model import Contract, Table
from troth.run.binding import Task, skipped, undecided
from troth.run.evidence import Evidence
from troth.run.execution import Executor
from troth.run.options import Options
from troth.sql import lowering
from troth.sql.plan import Measurement

Filled = Callable[[Table], Collection[str]]
"""Gives the columns of a table in which recorded runs have seen values."""


def decide(task: Task, executor: Executor, evidence: Evidence, options: Options) -> Outcome | Gap:
    check = task.check
    numbers = {each.measure: executor.measured[each.lowered.measurement] for each in (task, *task.others)}
    observed = next(
        (each for each in numbers.values() if isinstance(each, TrothError)), numbers[task.measure]
    )
    rows = executor.measured.get(task.scope.row_count)
    if isinstance(rows, Unreadable) and check.promise.type != READABLE:
        return skipped(check, f"{check.promise.table} does not parse.")
    if check.percent and isinstance(rows, TrothError):
        observed = rows
    if isinstance(observed, TrothError):
        # While the table itself reads well, a cast that fails in the check of a type is that check's answer.
        mistyped = (
            isinstance(observed, BadValue) and isinstance(check.measure, Shape) and isinstance(rows, Decimal)
        )
        status: Status = "failed" if mistyped or isinstance(observed, Unreadable) else "error"
        return evidence.added(undecided(check, status, observed), task)
    count = int(rows) if isinstance(rows, Decimal) else None
    if isinstance(check.measure, Timed):
        if isinstance(judged := judge_time(check, cast(Numbers, numbers), options.as_of), Gap):
            return judged
        outcome = replace(judged, rows=count)
    else:
        outcome = judge(check, observed, count, options.as_of)
    is_vacuous = rows == 0 and task.scope.is_filtered and not isinstance(check.measure, Query)
    if is_vacuous and outcome.status == "passed":
        return skipped(check, f"The filter leaves no row of {check.promise.table}.")
    return evidence.added(outcome, task)


def future_notes(tasks: Sequence[Task], executor: Executor) -> Iterator[str]:
    ahead = (
        f"{task.check.promise.table}: {name_of(each.measure.field)}"
        for task in tasks
        for each in task.others
        if isinstance(each.measure, Ahead) and executor.measured[each.lowered.measurement] == 1
    )
    for column in dict.fromkeys(ahead):
        yield f"{column} has values in the future, which do not count. Local times need a `defaultTimezone`."


def judge_deliveries(tasks: Sequence[Task], executor: Executor, filled: Filled) -> dict[str, Outcome]:
    """Outcomes for the columns that have no value in their table's latest load, by the promise's key.

    It takes one more query for each table that has such columns.
    """
    suspects: dict[str, list[Task]] = {}
    for task in tasks:
        if (
            isinstance(task.check.measure, Undelivered)
            and executor.measured.get(task.lowered.measurement) == 1
        ):
            suspects.setdefault(task.scope.source, []).append(task)
    outcomes = (each for table in suspects.values() for each in _judge_loads(table, executor, filled))
    return {each.promise.key: each for each in outcomes}


def _judge_loads(tasks: Sequence[Task], executor: Executor, filled: Filled) -> Iterator[Outcome]:
    scope = tasks[0].scope
    columns = [scope.reach(field).value for task in tasks for field in fields_of(task.check.measure)]
    try:
        rows = executor.fetch(lowering.by_load(scope.source, scope.reach(lowering.LOAD).value, columns))
    except TrothError as error:
        yield from (undecided(task.check, "error", error) for task in tasks)
        return
    for position, task in enumerate(tasks, start=2):
        history = [Load(row[0], row[1], row[position]) for row in reversed(rows)]
        assert task.check.table and isinstance(task.measure, Undelivered)
        was_filled = not scope.is_filtered and str(task.measure.field) in filled(task.check.table)
        yield replace(judge_delivery(task.check, history, was_filled), sql=task.lowered.evidence)


def hidden_row_gaps(
    contract: Contract, tasks: Sequence[Task], hidden: Mapping[Measurement, str]
) -> Iterator[Gap]:
    """One gap for each table with rows that the role may not see, as severe as its most severe check."""
    affected: dict[Table, list[tuple[Task, str]]] = {}
    for task in tasks:
        if task.check.table and (reason := _why_hidden(task, hidden)):
            affected.setdefault(task.check.table, []).append((task, reason))
    for table, each in affected.items():
        yield Gap(
            Subject(contract, table).promise("records_visible", table.node.span),
            "unchecked",
            " ".join(dict.fromkeys(reason for _, reason in each)),
            "Test with a role that sees them all.",
            severity="error" if any(task.check.severity == "error" for task, _ in each) else "warning",
        )


def _why_hidden(task: Task, hidden: Mapping[Measurement, str]) -> str | None:
    measure, scope = task.check.measure, task.scope
    parent = scope.relations[measure.parent].hidden if isinstance(measure, Orphans) else None
    return scope.relation.hidden or parent or hidden.get(task.lowered.measurement)
