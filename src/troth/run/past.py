"""What a run may ask of the recorded runs before it."""

from collections.abc import Callable, Sequence
from typing import Protocol

from troth.checks.memory import Memory
from troth.checks.results import Run


class Past(Protocol):
    """The history of one contract on one server. It raises `TrothError` if it cannot be read."""

    def memory(self, table: str) -> Memory | None: ...

    def has_passed(self, key: str) -> bool:
        """Whether the check of this key has passed in any run."""
        ...

    def counts(self, table: str, place: str, since: float) -> Sequence[tuple[float, int]]:
        """When the table's rows were counted in that place, and how many there were, the oldest first."""
        ...


PastOf = Callable[[Run], Past | None]
"""Finds the history of the contract and the server that a run names. None if there is no history."""
