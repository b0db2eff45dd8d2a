"""One table whose rows have been sorted into valid and rejected ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from troth.base.errors import TrothError
from troth.checks.model import Check
from troth.checks.rejection import ADDED
from troth.checks.results import Outcome
from troth.contract.model import Table
from troth.engines.protocol import Engine
from troth.sql import marking
from troth.sql.relation import FILE_INDEX, ROW_NUMBER, Relation


@dataclass(frozen=True)
class Part:
    """A table's rows, with a mark for each check that rejects some."""

    table: Table
    engine: Engine
    rows: Relation
    marked: str
    """The same rows with their marks, which every query sees alike."""
    is_in_order: bool
    checks: Sequence[Check]
    counts: Sequence[int]
    """How many rows each of those rejects."""
    valid: int
    rejected: int
    """The lines that do not parse are not among them."""
    broken_in: Callable[[Relation], Sequence[Outcome]]

    def require_kept(self, delivered: Relation, form: str) -> None:
        """Raise `TrothError` if the valid rows break a promise in that form, as an empty text does in CSV."""
        if broken := self.broken_in(delivered):
            subject, reason = broken[0].promise.subject, broken[0].reason
            message = f"{form}, the valid rows would break a promise on {subject}. {reason}"
            raise TrothError(message, "Choose another format, or a type that holds the values as they are.")

    @property
    def names(self) -> list[str]:
        """The columns that go on. A file of rejected rows that has been mended still has troth's own."""
        return [name for name in self.rows.columns if name not in ADDED]

    @property
    def valid_rows(self) -> str:
        return f"(SELECT * FROM {self.marked} AS _t WHERE {self._is_valid})"

    @property
    def rejected_rows(self) -> str:
        return f"(SELECT * FROM {self.marked} AS _t WHERE NOT ({self._is_valid}))"

    @property
    def order_by(self) -> str:
        """The clause that gives the marked rows the order of the input, unless they have kept it."""
        return "" if self.is_in_order else f" ORDER BY {FILE_INDEX}, {ROW_NUMBER}"

    @property
    def reasons(self) -> str:
        """SQL for the reasons of a marked row. They are empty for a valid one."""
        return marking.reasons(self.checks, self.engine.flavor)

    @property
    def _is_valid(self) -> str:
        return marking.is_valid(map(marking.mark, range(len(self.checks))))
