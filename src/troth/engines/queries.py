"""What adapters share in running a query: its time-out, waiting for locks, and the wording of errors."""

import re
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from threading import Thread
from time import monotonic
from typing import TypeVar

from troth.base.errors import Changed, QueryRefused

T = TypeVar("T")

GRACE = 5
"""Seconds after the time-out at which a server should end a query by itself, should troth be gone."""
_PATIENCE = 10
"""Seconds that a query is given to stop. A server that has vanished never confirms it."""


def within(seconds: float, query: Callable[[], T], cancel: Callable[[], object]) -> T:
    """The query's result. At the time-out, or on Ctrl-C, it is cancelled from this thread."""
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(query())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    try:
        if wait([future], seconds).done:
            return future.result()
        raise timed_out(seconds)
    finally:
        # A query that has not reached the server yet does not notice the first attempt.
        end = monotonic() + _PATIENCE
        while not future.done() and monotonic() < end:
            with suppress(Exception):
                cancel()
            wait([future], 0.5)


def without_rows(sql: str) -> str:
    """A query with the same columns."""
    return f"SELECT * FROM (\n{sql}\n) AS _query LIMIT 0"


def timed_out(seconds: float) -> QueryRefused:
    hint = "Allow more time with --timeout. `troth test` can also read fewer rows, with --filter."
    return QueryRefused(f"The query was cancelled after {seconds:g} seconds.", hint)


def without_values(message: str) -> str:
    """An engine's complaint about a value, less the value: it may be personal data."""
    return re.sub(r"""(?<!\w)["'].*|(?<=with value )\S+""", "(a value)", message, flags=re.DOTALL)


class Locked(QueryRefused):
    """A table that another session has locked for longer than troth waits."""

    def __init__(self, table: str = "A table that the query reads") -> None:
        hint = "Test it when the load or migration has ended, or wait longer with --timeout."
        super().__init__(f"{table} is locked by another session.", hint)
        self.table = table


class Replaced(Changed):
    """A table that a loader swapped for another during the run."""

    def __init__(self, table: str = "A table") -> None:
        super().__init__(f"{table} was replaced while it was being read.", "Test it when the load has ended.")


class Blocked(Exception):
    """A table that could not be locked at once. It may be worth waiting for."""

    def __init__(self, table: str) -> None:
        self.table = table


@dataclass
class LockWaits:
    """Waits for tables that a loader has locked, on engines where a run holds its tables."""

    timeout: float
    given_up: set[str] = field(default_factory=set)
    """Tables that have cost a whole time-out. Later contracts do not wait for them again."""

    @contextmanager
    def entering(
        self,
        attempt: Callable[[Collection[str]], AbstractContextManager[T]],
        wait: Callable[[str, float], None] = lambda table, seconds: None,
    ) -> Iterator[T]:
        """Repeat `attempt` until it is not `Blocked`. It is told which tables to do without.

        Each attempt that fails lets go of all its locks, so no loader waits for a run that waits for it.
        """
        deadline = monotonic() + self.timeout
        locked: set[str] = set()
        with ExitStack() as stack:
            while True:
                try:
                    entered = stack.enter_context(attempt(locked))
                    break
                except Blocked as blocked:
                    if blocked.table not in self.given_up and monotonic() < deadline:
                        wait(blocked.table, deadline - monotonic())
                    if blocked.table in self.given_up or monotonic() >= deadline:
                        self.given_up.add(blocked.table)
                        locked.add(blocked.table)
            yield entered
