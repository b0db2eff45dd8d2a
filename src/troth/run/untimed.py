"""Checks of time on a table that has no time column: by its store's word, or by what recorded runs saw."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

from troth.base.errors import QueryError, QueryRefused, TrothError
from troth.checks import measures as m
from troth.checks.memory import Change, Memory, digest
from troth.checks.model import Check, Gap
from troth.checks.periods import SKEW
from troth.checks.results import Outcome
from troth.checks.time_column import HOW_TO_NAME
from troth.checks.timeliness import earliest, judge_age, judge_volume
from troth.checks.times import describe_age
from troth.run.binding import undecided
from troth.run.execution import Executor
from troth.run.growth import Unopened
from troth.run.past import Past
from troth.sql.lowering import Scope, fingerprint
from troth.sql.relation import Written

_OR_RECORD = f"{HOW_TO_NAME} Or let recorded runs watch it, with --record."
_OR_WAIT = f"{HOW_TO_NAME} Or keep recording runs, and a later one will tell."
_SEEN = "when recorded runs last saw it change"


@dataclass
class UntimedTable:
    """One such table in one run. `memory` is what the next run is to know of it."""

    scope: Scope
    executor: Executor
    as_of: datetime
    past: Past | None
    memory: Memory

    def judge(self, check: Check) -> Outcome | Gap:
        assert isinstance(check.measure, m.Untimed)
        try:
            if isinstance(measure := check.measure.measure, m.RowsIn):
                return self._volume(check, measure)
            return self._freshness(check)
        except TrothError as error:
            return undecided(check, "error", error)

    def _freshness(self, check: Check) -> Outcome | Gap:
        if not self.executor.number(self.scope.row_count):  # emptying a table is a write, too
            return replace(judge_age(check, None, self.as_of), found="no row")
        why = "its store does not say when it was last written"
        if (written := self._written()) and written.seconds <= self.as_of.timestamp() + SKEW:
            outcome = self._by(check, written.seconds, written.by)
            if written.proves_fresh or outcome.status != "passed":
                return outcome
            why = f"{written.by} can only show it stale, since maintenance moves that too"
        elif written:
            why = f"{written.by} lies in the future"
        if not self.past:
            return _unchecked(check, f"{check.promise.table} has no time column, and {why}.", _OR_RECORD)
        change = self._change()
        outcome = self._by(check, change.seen, _SEEN)
        allowed = self.as_of.timestamp() - (earliest(check, self.as_of) or 0)
        has_shrunk = change.shrunk is not None and self._by(check, change.shrunk, _SEEN).status == "passed"
        if has_shrunk and (outcome.status != "passed" or change.before is None):
            why = "recorded runs have lately only seen it shrink, which need not have brought a row"
        elif outcome.status != "passed":
            return outcome
        elif change.before is None:
            why = "no recorded run has seen it change yet"
        elif (pause := change.seen - change.before) > allowed + SKEW:
            why = f"it changed at some time between two recorded runs that were {describe_age(pause)} apart"
        else:
            return outcome
        return _unchecked(check, f"{check.promise.table} has no time column, and {why}.", _OR_WAIT)

    def _by(self, check: Check, seconds: float, source: str) -> Outcome:
        outcome = judge_age(check, Decimal(f"{seconds:.6f}"), self.as_of)
        return replace(outcome, found=f"{outcome.found}, by {source}")

    def _written(self) -> Written | None:
        relation, flavor = self.scope.relation, self.scope.flavor
        if relation.written:
            return relation.written()
        for log in (
            flavor.write_logs if relation.kind == "table" else ()
        ):  # a view's is that of its definition
            with suppress(QueryError, QueryRefused):  # it has no such log, or this role may not read that
                ((seconds,),) = self.executor.fetch(log.query(flavor, relation))
                if seconds is not None:
                    return Written(float(seconds), log.name, log.proves_fresh)
        return None

    def _change(self) -> Change:
        now, known = self.as_of.timestamp(), self.memory.change
        if known and known.looked == now:  # for another check of this run
            return known
        if self.scope.relation.is_partial:
            raise Unopened
        rows, *hashes = map(self.executor.number, fingerprint(self.scope))
        columns = digest(self.scope.relation.shape)
        change = Change(int(rows or 0), columns, digest(*hashes), now, known.looked if known else None, now)
        if known and not _has_news(change, known):
            shrunk = now if change.rows < known.rows else known.shrunk
            change = replace(change, seen=known.seen, before=known.before, shrunk=shrunk)
        self.memory = replace(self.memory, change=change)
        return change

    def _volume(self, check: Check, measure: m.RowsIn) -> Outcome | Gap:
        """Its rows now, against the last count in each like period."""
        if not self.past:
            reason = f"{check.promise.table} has no time column, and there are no recorded row counts."
            return _unchecked(check, reason, _OR_RECORD)
        period, rows = measure.period, int(self.executor.number(self.scope.row_count) or 0)
        starts = [period.end(self.as_of, None, back) for back in range(1, period.like + 1)]
        counts = self.past.counts(check.promise.table or "", self.memory.place, starts[-1])
        last = {start: count for at, count in counts for start in starts if 0 <= at - start < period.seconds}
        return judge_volume(check, rows, list(last.values()), "in the table, by its recorded row counts")


def _has_news(now: Change, known: Change) -> bool:
    """Whether some row is sure to be new. A new column changes the hash, and brings none."""
    if now.rows != known.rows:
        return now.rows > known.rows
    return now.columns == known.columns and now.digest != known.digest


def _unchecked(check: Check, reason: str, hint: str) -> Gap:
    return Gap(check.promise, "unchecked", reason, hint, severity=check.severity)
