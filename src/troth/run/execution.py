"""Sending queries, several at once where the engine can. One bad check never takes others down."""

import logging
import time
from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial
from queue import SimpleQueue
from typing import Protocol, TypeVar, runtime_checkable

from troth.base.errors import Changed, QueryError, TrothError, Unreachable
from troth.contract.variables import conceal
from troth.engines.protocol import Engine, Row, why_hidden
from troth.sql.plan import Aggregate, Measurement, Scan, Statement

log = logging.getLogger("troth")

T = TypeVar("T")
Measured = Decimal | None | TrothError


class Lane(Protocol):
    """A further connection, which sees the same snapshot as the engine's own."""

    def fetch(self, sql: str) -> list[Row]: ...

    def cancel(self) -> None:
        """Stop the query that another thread is waiting for."""
        ...


@runtime_checkable
class Parallel(Protocol):
    """An engine that can show one state of the data to several connections."""

    def lanes(self, count: int) -> Sequence[Lane]:
        """Up to `count` connections that see the current snapshot, until it ends."""
        ...


@dataclass
class Executor:
    """Sends the queries of one run, and keeps what they measured."""

    engine: Engine
    variables: Mapping[str, str]
    threads: int = 1
    measured: dict[Measurement, Measured] = field(default_factory=dict)
    hidden: dict[Measurement, str] = field(default_factory=dict)
    """The measurements that may have missed rows, and why."""
    queries: list[str] = field(default_factory=list)
    lost: Unreachable | Changed | None = None
    """The error by which the connection or the snapshot was lost. No further query is sent."""
    lane: Lane | None = None
    """The connection to use, if not the engine's own."""

    def run_all(
        self, queries: Sequence[Scan | Statement], plain: Collection[Measurement]
    ) -> Generator[None, None, None]:
        """Run the queries, and yield as each ends."""
        lanes = () if self.lost else _lanes_of(self.engine, min(self.threads, len(queries)))
        if len(lanes) < 2:
            for query in queries:
                self.run(query, plain)
                yield
            return

        def on_lane(query: Scan | Statement, lane: Lane) -> Executor:
            own = replace(self, lane=lane, measured={}, hidden={}, queries=[])
            own.run(query, plain)
            return own

        with closing(_run_on_lanes([partial(on_lane, query) for query in queries], lanes)) as finished:
            for each in finished:
                self.measured |= each.measured
                self.hidden |= each.hidden
                self.queries += each.queries
                self.lost = self.lost or each.lost
                yield

    def run(self, query: Scan | Statement, plain: Collection[Measurement]) -> None:
        """Run one query. `plain` are the measurements of the unoptimized plan.

        If a query with a shortcut in it fails, its plain measurements are left for a later round.
        If a scan of plain ones fails, it is halved until the one at fault stands alone.
        """
        measurements: Sequence[Measurement] = query.aggregates if isinstance(query, Scan) else [query]
        try:
            rows = self.fetch(query.sql)
            values = rows[0] if isinstance(query, Scan) else [_single(rows)]
            if reason := why_hidden(self.engine, query.sql):
                self.hidden |= dict.fromkeys(measurements, reason)
            self.measured |= zip(measurements, map(_number, values), strict=True)
        except TrothError as error:
            if optional := [each for each in measurements if each not in plain]:
                log.debug("Falling back on the plain plan: %s", conceal(error.message, self.variables))
                self.measured |= dict.fromkeys(optional, error)
            elif isinstance(error, QueryError) and isinstance(query, Scan) and len(measurements) > 1:
                for half in query.halves():
                    self.run(half, plain)
            else:
                self.measured |= dict.fromkeys(measurements, error)

    def number(self, aggregate: Aggregate) -> Decimal | None:
        """One number, which is measured now unless it has been. Raises what its query raised."""
        if aggregate not in self.measured:
            self.run(Scan((aggregate,)), [aggregate])
        if isinstance(number := self.measured[aggregate], TrothError):
            raise number
        return number

    def fetch(self, sql: str) -> list[Row]:
        if self.lost:
            raise self.lost
        self.queries.append(sql)
        started = time.perf_counter()
        try:
            return (self.lane or self.engine).fetch(sql)
        except (Unreachable, Changed) as error:
            self.lost = error
            raise
        finally:
            if log.isEnabledFor(logging.DEBUG):
                log.debug("%.3f s\n%s", time.perf_counter() - started, conceal(sql, self.variables))


def _single(rows: list[Row]) -> object:
    hint = "It must give one number or boolean, such as a COUNT(*)."
    if len(rows) > 1:
        raise QueryError("The query gives several rows.", hint)
    if rows and len(rows[0]) != 1:
        raise QueryError(f"The query gives {len(rows[0])} columns.", hint)
    return rows[0][0] if rows else None


def _number(value: object) -> Decimal | None:
    if value is None or isinstance(value, Decimal):
        return value
    if isinstance(value, int | float):  # by its shortest spelling, the float 0.1 is 0.1
        return Decimal(repr(value) if isinstance(value, float) else value)
    raise QueryError(
        f"The query gives a value of type {type(value).__name__}.", "It must give a number or boolean."
    )


def _lanes_of(engine: Engine, count: int) -> Sequence[Lane]:
    return engine.lanes(count) if count > 1 and isinstance(engine, Parallel) else ()


def _run_on_lanes(jobs: Sequence[Callable[[Lane], T]], lanes: Sequence[Lane]) -> Generator[T, None, None]:
    """Do each job on a lane that is free. The results come in the order of the jobs."""
    free: SimpleQueue[Lane] = SimpleQueue()
    for lane in lanes:
        free.put(lane)

    def work(job: Callable[[Lane], T]) -> T:
        lane = free.get()
        try:
            return job(lane)
        finally:
            free.put(lane)

    with ThreadPoolExecutor(len(lanes)) as pool:
        futures = [pool.submit(work, job) for job in jobs]
        try:
            yield from (future.result() for future in futures)
        finally:  # after Ctrl-C, leave nothing running on the server
            running = [future for future in futures if not (future.done() or future.cancel())]
            while not all(future.done() for future in running):
                for lane in lanes:
                    lane.cancel()
                wait(running, 0.1)
