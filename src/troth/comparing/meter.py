"""Taking measurements on two versions of a table, fused and each only once."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from troth.base.errors import TrothError
from troth.run.execution import Executor
from troth.sql.plan import Aggregate, Measurement, plan


@dataclass(frozen=True)
class Meter:
    """An executor, for a caller that needs each number before it knows what to ask next."""

    executor: Executor

    def attempt(self, wanted: Iterable[Measurement]) -> None:
        """Measure these together. What goes wrong is raised only to whoever asks for a number."""
        executor = self.executor
        missing = (each for each in wanted if each not in executor.measured)
        for query in plan(missing, executor.engine.flavor.max_columns):
            executor.run(query, plain=())

    def numbers(self, wanted: Sequence[Measurement]) -> list[Decimal | None]:
        self.attempt(wanted)
        numbers: list[Decimal | None] = []
        for found in map(self.executor.measured.__getitem__, wanted):
            if isinstance(found, TrothError):
                raise found
            numbers.append(found)
        return numbers

    def counts(self, wanted: Sequence[Measurement]) -> list[int]:
        return [int(number or 0) for number in self.numbers(wanted)]

    def known(self, wanted: Measurement) -> Decimal | None:
        """The number, if it was measured without an error."""
        found = self.executor.measured.get(wanted)
        return found if isinstance(found, Decimal) and found.is_finite() else None

    def agree(self, digests: tuple[Aggregate, Aggregate] | None) -> bool:
        """Whether both were measured, and are equal."""
        old, new = map(self.known, digests) if digests else (None, None)
        return old is not None and old == new
