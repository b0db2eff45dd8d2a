"""Running a plan, so that one bad check never takes others down."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from troth.contract.variables import conceal
from troth.engines.protocol import Engine, Row
from troth.errors import QueryError, TrothError, Unreachable
from troth.sql.plan import Measurement, Scan, Statement

log = logging.getLogger("troth")

Measured = Decimal | None | TrothError


@dataclass
class Executor:
    engine: Engine
    variables: Mapping[str, str]
    measured: dict[Measurement, Measured] = field(default_factory=dict)
    queries: list[str] = field(default_factory=list)
    lost: Unreachable | None = None

    def run(self, query: Scan | Statement) -> None:
        measurements: Sequence[Measurement] = query.aggregates if isinstance(query, Scan) else [query]
        try:
            rows = self.fetch(query.sql)
            values = rows[0] if isinstance(query, Scan) else [_single(rows)]
            self.measured |= zip(measurements, map(_number, values), strict=True)
        except TrothError as error:
            if isinstance(error, QueryError) and isinstance(query, Scan) and len(measurements) > 1:
                for half in query.halves():
                    self.run(half)
            else:
                self.measured |= dict.fromkeys(measurements, error)

    def fetch(self, sql: str) -> list[Row]:
        if self.lost:
            raise self.lost
        self.queries.append(sql)
        started = time.perf_counter()
        try:
            return self.engine.fetch(sql)
        except Unreachable as error:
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
