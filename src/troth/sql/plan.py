"""Fusing aggregates, so that a table is scanned once however many checks it has."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Aggregate:
    """One number, computed over the rows of a FROM clause."""

    source: str
    sql: str


@dataclass(frozen=True)
class Statement:
    """A rule's own query. Nothing is known of its rows and columns."""

    query: str

    @property
    def sql(self) -> str:
        # Two rows tell "one" from "several", and as a subquery it can only be a SELECT.
        return f"SELECT * FROM (\n{self.query}\n) AS _rule LIMIT 2"


@dataclass(frozen=True)
class Scan:
    """Aggregates over one source, in one query."""

    aggregates: tuple[Aggregate, ...]

    @property
    def sql(self) -> str:
        columns = ",\n  ".join(aggregate.sql for aggregate in self.aggregates)
        return f"SELECT\n  {columns}\nFROM {self.aggregates[0].source}"

    def halves(self) -> tuple["Scan", "Scan"]:
        middle = len(self.aggregates) // 2
        return Scan(self.aggregates[:middle]), Scan(self.aggregates[middle:])


Measurement = Aggregate | Statement


def plan(measurements: Iterable[Measurement], max_columns: int) -> list[Scan | Statement]:
    """The fewest queries that take these measurements, each only once."""
    by_source: dict[str, list[Aggregate]] = {}
    statements = []
    for measurement in dict.fromkeys(measurements):
        if isinstance(measurement, Aggregate):
            by_source.setdefault(measurement.source, []).append(measurement)
        else:
            statements.append(measurement)
    scans = [
        Scan(tuple(aggregates[start : start + max_columns]))
        for aggregates in by_source.values()
        for start in range(0, len(aggregates), max_columns)
    ]
    return [*scans, *statements]
