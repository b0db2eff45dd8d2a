"""A relation's figures in at most four scans: all columns, frequent values, composite keys, and days."""

import logging
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import reduce
from itertools import combinations, islice
from typing import Any

from troth.base.errors import Ambiguous, QueryError, Unsupported
from troth.contract.model import Field, Logical
from troth.drafting.evident import Evident
from troth.drafting.time_questions import likely_time
from troth.engines.catalog import ForeignKey, Place
from troth.engines.protocol import Engine, Row
from troth.profiling.arrivals import Arrivals, Day, by_day
from troth.profiling.names import is_identifier, is_prose
from troth.sql.flavor import Flavor
from troth.sql.plan import Aggregate, Scan, plan
from troth.sql.relation import Relation
from troth.sql.timeline import Timeline
from troth.sql.types import NUMERIC, TEMPORAL, Kind, Type
from troth.sql.values import Value

MOST_FREQUENT = 10
MOST_CHARACTERS = 100
_MOST_KEY_COLUMNS = 12
_MOST_COMBINATIONS = 16
_SMALL = 20
_ORDERED_KINDS = (Kind.TEXT, *NUMERIC, *TEMPORAL)
_COMPARABLE_KINDS = (*_ORDERED_KINDS, Kind.BOOLEAN)
_KEY_KINDS = (Kind.INTEGER, Kind.TEXT, Kind.DATE, Kind.TIMESTAMP, Kind.DECIMAL)

log = logging.getLogger("troth")


@dataclass(frozen=True)
class ColumnProfile:
    """The figures of one column. Each is None where it has no meaning for the type, or was not taken."""

    name: str
    type: Type
    """The type that the catalog has. In CSV and JSON it is `loose`."""
    read_as: Type
    """Its type or, where it has none, the one that all of its values have."""
    classified: bool = False
    nulls: int | None = None
    distinct: int | None = None
    blanks: int | None = None
    min_length: int | None = None
    max_length: int | None = None
    minimum: str | None = None
    maximum: str | None = None
    frequent: tuple[tuple[str, int], ...] = ()
    mixed: Mapping[str, int] = field(default_factory=dict)
    """If its values have several types, how many have each."""
    ambiguous: tuple[Ambiguous, Logical] | None = None
    is_never_negative: bool = False


@dataclass(frozen=True)
class Reference:
    """A likely foreign key, as measured."""

    key: ForeignKey
    rows: int
    """The number of rows in which the column is not NULL."""
    orphans: int


@dataclass(frozen=True)
class Profile:
    """The figures of one relation."""

    place: Place
    kind: str
    rows: int
    columns: tuple[ColumnProfile, ...]
    keys: tuple[tuple[str, ...], ...] = ()
    references: tuple[Reference, ...] = ()
    arrivals: Arrivals | None = None
    notes: tuple[str, ...] = ()
    queries: int = 0
    """The number of its queries that read rows."""

    def without_values(self) -> "Profile":
        """The profile without any cell's value. Files are made from this, so no renderer can leak one."""
        columns = (replace(column, minimum=None, maximum=None, frequent=()) for column in self.columns)
        return replace(self, columns=tuple(columns))


def measure(
    place: Place, found: Evident, engine: Engine, classified: Collection[str], time: str | None
) -> Profile:
    """A relation's profile. The values of classified columns never leave the server.

    `time` is the time column, if a contract declares one.
    """
    scanner, relation, readable = Scanner(engine), found.stored, found.typed
    ambiguous = {error.column: (error, logical) for error, logical in found.ambiguous}
    source = f"{readable.sql} AS _t"
    values = {name: value_of(name, readable, engine) for name in relation.columns}
    wanted = {name: _figures(value, name in classified) for name, value in values.items()}
    aggregates = [sql for figures in wanted.values() for sql in figures.values()]
    taken = scanner.aggregate(source, ["COUNT(*)", *aggregates])
    if "COUNT(*)" not in taken:
        raise scanner.failures[Aggregate(source, "COUNT(*)")]
    rows = int(taken["COUNT(*)"])
    columns = [
        ColumnProfile(
            name,
            type,
            readable.columns[name],
            name in classified,
            **{figure: taken[sql] for figure, sql in wanted[name].items() if sql in taken},
            mixed=found.mixed.get(name, {}),
            ambiguous=ambiguous.get(name),
        )
        for name, type in relation.columns.items()
    ]
    failed = [name for name, each in wanted.items() if not taken.keys() >= set(each.values())]
    complete = [column for column in columns if column.name not in failed]
    repeating = [values[column.name] for column in complete if _repeats(column, rows)]
    frequent = _frequent_values(repeating, source, scanner)
    keys = _candidate_keys(complete, rows, values, source, scanner)
    notes = [f"The engine could not compute every figure of {name}." for name in failed]
    filled = {each.name: each.read_as for each in complete if each.distinct and not each.classified}
    time = likely_time(filled) if time is None else time
    arrivals = _arrivals(values[time], source, scanner) if time in filled else None
    return Profile(
        place,
        relation.kind,
        rows,
        tuple(_completed(column, frequent.get(column.name, ())) for column in columns),
        tuple(keys),
        arrivals=arrivals,
        notes=(*relation.notes, *filter(None, [relation.hidden]), *notes),
        queries=scanner.queries,
    )


def _completed(column: ColumnProfile, frequent: Sequence[tuple[str, int]]) -> ColumnProfile:
    ends = column.minimum or "-", column.maximum or "-"  # NaN and Infinity start with no digit either
    is_never_negative = column.read_as.kind in NUMERIC and all(end[0].isdigit() for end in ends)
    return replace(column, frequent=tuple(frequent), is_never_negative=is_never_negative)


@dataclass
class Scanner:
    """A runner of queries that counts them, and keeps the errors of the aggregates that failed."""

    engine: Engine
    queries: int = 0
    failures: dict[Aggregate, QueryError] = field(default_factory=dict)

    def fetch(self, sql: str) -> list[Row]:
        self.queries += 1
        log.debug("%s", sql)
        return self.engine.fetch(sql)

    def aggregate(self, source: str, expressions: Sequence[str]) -> dict[str, Any]:
        """The value of each aggregate, by its SQL. One that fails is left out, and takes no other with it."""
        scans = plan((Aggregate(source, sql) for sql in expressions), self.engine.flavor.max_columns)
        return {sql: value for scan in scans if isinstance(scan, Scan) for sql, value in self._run(scan)}

    def _run(self, scan: Scan) -> Iterator[tuple[str, Any]]:
        try:
            yield from zip((each.sql for each in scan.aggregates), self.fetch(scan.sql)[0], strict=True)
        except QueryError as error:
            if len(scan.aggregates) == 1:
                self.failures[scan.aggregates[0]] = error
                return
            for half in scan.halves():
                yield from self._run(half)


def value_of(name: str, relation: Relation, engine: Engine, alias: str = "_t") -> Value:
    flavor = engine.flavor
    return Value.stored(flavor, f"{alias}.{flavor.name(name)}", relation.columns[name], Field(name))


def _figures(value: Value, classified: bool) -> dict[str, str]:
    """An aggregate for each field of `ColumnProfile` that applies."""
    kind = value.type.kind
    figures = {
        "nulls": f"COUNT(CASE WHEN {value.absent} THEN 1 END)",
        "distinct": f"COUNT(DISTINCT {_identity(value)})",
    }
    if kind is Kind.TEXT:
        figures["blanks"] = f"COUNT(CASE WHEN {value.flavor.length.format(value.text)} = 0 THEN 1 END)"
    if classified:
        return figures
    if kind in (Kind.TEXT, Kind.ARRAY):
        length = value.flavor.length.format(value.text)
        if kind is Kind.ARRAY:
            length = f"CASE WHEN {value.present} THEN {value.flavor.array_length.format(value.sql)} END"
        figures |= {"min_length": f"MIN({length})", "max_length": f"MAX({length})"}
    if kind in _ORDERED_KINDS:
        figures["minimum"] = _shortened(f"MIN({value.comparable})", value.flavor)
        figures["maximum"] = _shortened(f"MAX({value.comparable})", value.flavor)
    return figures


def _identity(value: Value) -> str:
    """The SQL by which values are told apart. Not every type has an equality, but each has a text."""
    if value.type.kind in _COMPARABLE_KINDS:
        return value.comparable
    return f"CASE WHEN {value.present} THEN {_as_text(value)} END"


def _as_text(value: Value) -> str:
    """A value as text. JSON keeps its quotes, so that "1" is not the number 1."""
    if value.type.kind is not Kind.JSON:
        return value.text
    return value.comparable if Kind.JSON in value.flavor.as_key else value.flavor.convert(value.sql, "TEXT")


def _shortened(sql: str, flavor: Flavor) -> str:
    return flavor.prefix.format(flavor.convert(sql, "TEXT"), str(MOST_CHARACTERS))


def _repeats(column: ColumnProfile, rows: int) -> bool:
    is_comparable = column.read_as.kind in _COMPARABLE_KINDS and not column.classified
    return is_comparable and (column.distinct or 0) < rows - (column.nulls or 0)


def _frequent_values(
    values: Sequence[Value], source: str, scanner: Scanner
) -> dict[str, list[tuple[str, int]]]:
    """The most frequent values of each column. The columns are unpivoted, so one GROUP BY serves all."""
    if not values:
        return {}
    flavor = scanner.engine.flavor
    numbers = " UNION ALL ".join(f"SELECT {number} AS _column" for number in range(len(values)))
    text = " ".join(f"WHEN {n} THEN {flavor.exact_text.format(value.text)}" for n, value in enumerate(values))
    cells = (
        f"SELECT _column, CASE _column {text} END AS _value FROM {source} CROSS JOIN ({numbers}) AS _numbers"
    )
    rank = "ROW_NUMBER() OVER (PARTITION BY _column ORDER BY COUNT(*) DESC, _value)"
    counted = (
        f"SELECT _column, _value, COUNT(*) AS _rows, {rank} AS _rank FROM ({cells}) AS _cells"
        " WHERE _value IS NOT NULL GROUP BY _column, _value"
    )
    frequent: dict[str, list[tuple[str, int]]] = {}
    for number, text, rows in scanner.fetch(
        f"SELECT _column, {_shortened('_value', flavor)}, _rows FROM ({counted}) AS _counted"
        f" WHERE _rank <= {MOST_FREQUENT} ORDER BY _column, _rank"
    ):
        frequent.setdefault(str(values[number].field), []).append((text, rows))
    return frequent


def _arrivals(time: Value, source: str, scanner: Scanner) -> Arrivals | None:
    now = datetime.now(UTC).timestamp()
    try:
        rows = scanner.fetch(by_day(Timeline(time), source, now))
    except (QueryError, Unsupported):  # it tells no time, which `troth test` reports
        return None
    days = [
        Day(int(day), count, float(first), float(last))
        for day, count, first, last in rows
        if math.isfinite(day)
    ]
    return Arrivals(str(time.field), days[::-1], now) if days else None


def _candidate_keys(
    columns: Sequence[ColumnProfile], rows: int, values: dict[str, Value], source: str, scanner: Scanner
) -> list[tuple[str, ...]]:
    """The columns without NULLs that tell all rows apart, alone or else in twos or threes."""
    parts = [column for column in columns if _may_be_in_key(column)]
    unrepeated = [column for column in parts if column.distinct == rows]
    if alone := [column for column in unrepeated if may_identify(column) or column is columns[0]]:
        return [(column.name,) for column in alone]
    # What seldom repeats, as a time of day does, tells rows apart by chance beside any other column.
    often = rows - 1 if rows < _SMALL else rows // 2
    parts = [each for each in parts if (each.distinct or 0) <= often or is_identifier(each.name)]
    # Keys tend to come first in a table, and no combination has more values than its parts multiply to.
    possible = (
        tuple(column.name for column in each)
        for size in (2, 3)
        for each in sorted(combinations(parts[:_MOST_KEY_COLUMNS], size), key=lambda c: parts.index(c[-1]))
        if math.prod(column.distinct or 0 for column in each) >= rows
    )
    pair = scanner.engine.flavor.pair.format
    counts = {
        key: f"COUNT(DISTINCT {reduce(pair, (values[name].comparable for name in key))})"
        for key in islice(possible, _MOST_COMBINATIONS)
    }
    taken = scanner.aggregate(source, list(counts.values()))
    unique = [key for key, sql in counts.items() if taken.get(sql) == rows]
    return [key for key in unique if not any(set(other) < set(key) for other in unique)]


def _may_be_in_key(column: ColumnProfile) -> bool:
    is_amount = column.read_as.kind is Kind.DECIMAL and column.read_as.scale != 0
    varies = (column.distinct or 0) > 1
    is_text = is_prose(column.name) or (column.max_length or 0) > MOST_CHARACTERS
    return column.read_as.kind in _KEY_KINDS and not (is_amount or is_text) and column.nulls == 0 and varies


def may_identify(column: ColumnProfile) -> bool:
    """Whether someone might promise that it is unique, to judge by its name or its form."""
    is_code = column.read_as.kind is Kind.TEXT and 0 < (column.min_length or 0) == column.max_length
    is_named = is_identifier(column.name) and column.read_as.kind in _KEY_KINDS
    return (
        is_named
        or column.read_as.name == "uuid"
        or (is_code and not (is_prose(column.name) or column.ambiguous))
    )
