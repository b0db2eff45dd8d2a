"""Shortcuts for the checks of time, on a table that nothing else scans.

A bare MAX and a comparison with a literal are what an index, a partition or a block's statistics can answer.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from troth.checks import measures as m
from troth.checks.periods import SKEW
from troth.sql.lowering import periods_since
from troth.sql.passes.goal import Goal, Steps
from troth.sql.plan import Aggregate
from troth.sql.timeline import Timeline, dates_in


def pruned(goals: Sequence[Goal]) -> Iterator[tuple[Goal, Steps]]:
    busy = {goal.scope.source for goal in goals if _reads_every_row(goal)}
    for goal in goals:
        measure, scope = goal.measure, goal.scope
        if isinstance(measure, m.Timed) and scope.as_of and scope.source not in busy:
            line = scope.timeline(measure)
            if line.is_stored:
                yield goal, _steps(goal, measure, line, scope.as_of)


def _reads_every_row(goal: Goal) -> bool:
    if isinstance(goal.measure, m.RowCount):
        return goal.scope.relation.kind != "file"  # whose footers have the count
    return not isinstance(goal.measure, m.Timed | m.Query)


def _steps(goal: Goal, measure: m.Timed, line: Timeline, as_of: datetime) -> Steps:
    source, now, top = goal.scope.source, goal.scope.now, line.at("MAX")
    assert isinstance(goal.plain, Aggregate)
    match measure:
        case m.Oldest():
            (number,) = yield [Aggregate(source, line.at("MIN").oldest())]
        case m.Newest() | m.Ahead():
            recent = f"{source} WHERE {line.since(min(goal.earliest or 0, as_of.timestamp()), 'end')}"
            if isinstance(measure, m.Ahead):
                (number,) = yield [Aggregate(recent, f"CASE WHEN {top.is_ahead(as_of)} THEN 1 ELSE 0 END")]
                return number
            newest = f"CASE WHEN {top.is_past(now)} THEN {top.seconds(measure.dates)} END"
            (number,) = yield [Aggregate(recent, newest)]
            if number is None:  # it is stale, or something lies ahead
                past = line.before(as_of.timestamp() + SKEW + 1e-6, "start")
                (number,) = yield [Aggregate(f"{source} WHERE {past}", newest)]
        case m.RowsIn(_, period) | m.LikePeriods(_, period):
            zone, dates = measure.field.zone, dates_in(period)
            start = period.end(as_of, zone, period.like) - period.seconds
            window = f"{line.since(start, dates)} AND {line.before(period.end(as_of, zone), dates)}"
            (number,) = yield [replace(goal.plain, source=f"{source} WHERE {window}")]
            if isinstance(measure, m.LikePeriods) and number != period.like:  # there may be older rows
                (number,) = yield [Aggregate(source, periods_since(line.at("MIN"), period, as_of))]
    return number
