"""How a table grows, and so which of its rows an earlier run has not covered: by files, or by time."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal

from troth.base.errors import QueryError, QueryRefused
from troth.base.text import plural
from troth.checks import measures as m
from troth.checks.memory import Coverage, digest
from troth.checks.periods import HOUR
from troth.run.execution import Executor
from troth.sql.lowering import Scope
from troth.sql.relation import Parts
from troth.sql.timeline import Timeline

_LEAST_LOOK_BACK, _LONGEST_LOOK_BACK = HOUR, 512 * HOUR


class MustReadAll(Exception):
    """What earlier runs measured no longer holds. The message follows "since"."""


class Unopened(Exception):
    """A check needs files that were left unopened, since an earlier run had covered them."""


@dataclass(frozen=True)
class ByFiles:
    """A table of files. One that is unchanged has the rows that it had."""

    whole: Scope
    parts: Parts

    def new_rows(self, before: Coverage) -> Scope | None:
        """None if there is no new file."""
        if not self.parts.stamps.issuperset(before.files):
            raise MustReadAll("a file was rewritten or removed")
        if len(self.parts.stamps) == len(before.files):
            return None
        if not self.parts.added:
            raise MustReadAll("the new files are not laid out as the others are")
        return replace(self.whole, relation=self.parts.added)

    def describe(self, before: Coverage) -> str:
        return plural(len(self.parts.stamps) - len(before.files), "new file")


@dataclass(frozen=True)
class ByTime:
    """A table of a database. Its rows before some time are taken to stay, for as long as their count does."""

    whole: Scope
    newest: m.Newest
    name: str
    storage: frozenset[str]
    """Hashes of where it is stored, as far as the engine tells."""

    @property
    def _line(self) -> Timeline:
        return self.whole.timeline(self.newest)

    def new_rows(self, before: Coverage) -> Scope:
        if not self.storage.issuperset(before.files):
            raise MustReadAll("it, or a partition of it, was built anew")
        return self.since(before.until)

    def since(self, moment: float) -> Scope:
        """The rows from then on, and those that have no time."""
        line = self._line
        recent = line.since(moment, "end")
        predicate = f"{recent} OR {line.value.absent if line.is_stored else f'({recent}) IS NULL'}"
        return replace(self.whole, relation=self.whole.relation.where(predicate))

    def describe(self, before: Coverage) -> str:
        return f"the latest by {self.name}"


def storage_of(scope: Scope, executor: Executor) -> frozenset[str]:
    if storage := scope.flavor.storage:
        with suppress(QueryError, QueryRefused):  # this role may not ask
            return frozenset(digest(*row) for row in executor.fetch(storage(scope.flavor, scope.relation)))
    return frozenset()


def look_back(before: Coverage | None, has_late_rows: bool, is_whole: bool) -> float:
    """How far before its newest row a table is read again. Late rows widen that, and full reads narrow it."""
    seconds = before.look_back if before else 0
    seconds = 8 * seconds if has_late_rows else seconds / 2 if is_whole else seconds
    return min(max(seconds, _LEAST_LOOK_BACK), _LONGEST_LOOK_BACK)


def settled_until(newest: Decimal | None, look_back: float) -> float:
    return max(math.floor(float(newest) - look_back), 0) if newest and newest.is_finite() else 0
