"""Measures as SQL: the number to take, and the rows that lie behind it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import assert_never

from troth.base.errors import QueryError, Unsupported
from troth.checks import measures as m
from troth.checks.periods import Period
from troth.checks.time_column import LOAD_ID
from troth.contract.model import Field, Table
from troth.contract.references import match_name
from troth.contract.variables import COLUMN_PLACEHOLDERS, TABLE_PLACEHOLDERS
from troth.sql import rule_sql
from troth.sql.flavor import Flavor
from troth.sql.plan import Aggregate, Measurement, Statement
from troth.sql.predicates import either
from troth.sql.reach import Reach, reach
from troth.sql.relation import Relation
from troth.sql.shape import ByValues
from troth.sql.timeline import Timeline, dates_in
from troth.sql.types import NUMERIC, Kind
from troth.sql.values import Value

LOAD = Field(LOAD_ID)


@dataclass(frozen=True)
class Rows:
    """The rows at fault, as a FROM and a WHERE."""

    source: str
    where: str

    def select(self, columns: str = "*") -> str:
        return f"SELECT {columns} FROM {self.source} WHERE {self.where}"


@dataclass(frozen=True)
class Lowered:
    """A measure as SQL."""

    measurement: Measurement
    shown: Rows | str
    rows: Rows | None = None
    """The rows at fault, if they are whole rows of the table."""

    @property
    def evidence(self) -> str:
        """The query to show a person: the rows at fault or, where there are none to point at, the measure.

        It is written only when asked for, since it may list every column of a file.
        """
        return self.shown.select() if isinstance(self.shown, Rows) else self.shown


@dataclass(frozen=True)
class Scope:
    """One table, and what a measure on it may refer to."""

    flavor: Flavor
    relation: Relation
    """The rows under test."""
    relations: Mapping[Table, Relation]
    """Every table within reach, unfiltered."""
    siblings: Sequence[Table]
    """Those of its own contract, which a rule's SQL may call by their bare names."""
    now: str
    """The time, in seconds since 1970."""
    names: Mapping[str, str]
    """What `{table}`, `{schema}` and the like stand for."""
    redirect: Callable[[str, str], str | None] = lambda schema, name: None
    """What to write for a table that a rule's SQL names and the contract does not. None leaves it alone."""
    as_of: datetime | None = None
    """The time, if it is known as the SQL is written."""

    @cached_property
    def source(self) -> str:
        return source_of(self.relation, self.flavor)

    @property
    def is_filtered(self) -> bool:
        return self.relation not in self.relations.values()

    @property
    def row_count(self) -> Aggregate:
        return Aggregate(self.source, "COUNT(*)")

    def reach(self, field: Field, relation: Relation | None = None) -> Reach:
        if found := reach(field, relation or self.relation, self.flavor):
            return found
        raise QueryError(f"There is no column {field}.")

    def timeline(self, measure: m.Timed) -> Timeline:
        zone = measure.zone if isinstance(measure, m.Newest | m.Ahead) else None
        return Timeline(self.reach(measure.field).value, zone)


def source_of(relation: Relation, flavor: Flavor) -> str:
    needs_alias = flavor.aliases_tables or relation.sql.startswith("(")
    return f"{relation.sql} AS _t" if needs_alias else relation.sql


def lower(measure: m.DataMeasure | ByValues, scope: Scope) -> Lowered:
    match measure:
        case m.RowCount():
            return _measured(scope.row_count)
        case m.RowsWhere():
            return _rows_where([measure], scope)
        case ByValues(faults):
            return _rows_where(faults, scope)
        case m.Newest() | m.Ahead() | m.Oldest() | m.RowsIn() | m.LikePeriods():
            return _measured(_timed(measure, scope))
        case m.Duplicates(fields):
            return duplicates(fields, scope)
        case m.Orphans():
            return _orphans(measure, scope)
        case m.Undelivered(field):
            load, column = scope.reach(LOAD).value, scope.reach(field).value
            aggregate = Aggregate(scope.source, _undelivered(load, column))
            return Lowered(aggregate, by_load(scope.source, load, [column]))
        case m.Query():
            return _query(measure, scope)
        case _:
            assert_never(measure)


def _measured(aggregate: Aggregate) -> Lowered:
    return Lowered(aggregate, f"SELECT {aggregate.sql} FROM {aggregate.source}")


def _rows_where(measures: Sequence[m.RowsWhere], scope: Scope) -> Lowered:
    rows = Rows(scope.source, either(scope.reach(each.field).rows_where(each.condition) for each in measures))
    return Lowered(Aggregate(rows.source, f"COUNT(CASE WHEN {rows.where} THEN 1 END)"), rows, rows)


def flatten(
    fields: Sequence[Field], relation: Relation, scope: Scope, keeping: str | None = None
) -> tuple[str, list[Value]]:
    """A source with one row for each value of these fields, and the fields in it. It also has `keeping`."""
    reached = [scope.reach(field, relation) for field in fields]
    if len({each.collections for each in reached}) > 1:
        raise Unsupported("The key's parts lie in different collections.", "State it as a `type: sql` rule.")
    source = source_of(relation, scope.flavor)
    for hop in reached[0].collections:
        select = scope.flavor.explode.format(hop.elements, hop.name, source)
        source = f"({select.replace('SELECT', f'SELECT {keeping},', 1) if keeping else select}) AS _t"
    return source, [each.value for each in reached]


def complete(values: Sequence[Value]) -> str:
    return " AND ".join(value.read().present for value in values)


def _keys(values: Sequence[str]) -> str:
    return ", ".join(f"{sql} AS _k{number}" for number, sql in enumerate(values))


def _among(query: str, keys: Sequence[str], flavor: Flavor) -> str:
    """Whether a query has a row with these keys. It shows only `_k0`, ..., so it shadows no column."""
    equal = " AND ".join(f"_k{number} = {sql}" for number, sql in enumerate(keys))
    return flavor.among.format(query, equal, *keys)


def duplicates(fields: Sequence[Field], scope: Scope, among: Scope | None = None) -> Lowered:
    """The surplus rows of every key, or only of the keys that some other rows have."""
    source, values = flatten(fields, scope.relation, scope)
    keys = [value.key for value in values]
    positions = ", ".join(str(number + 1) for number in range(len(keys)))
    counted = complete(values)
    if among:
        theirs, _ = flatten(fields, among.relation, among)
        counted += f" AND {_among(f'SELECT {_keys(keys)} FROM {theirs}', keys, scope.flavor)}"
    repeats = (
        f"SELECT {_keys(keys)}, COUNT(*) AS _copies FROM {source} WHERE {counted} "
        f"GROUP BY {positions} HAVING COUNT(*) > 1"
    )
    rows = Rows(source, _among(repeats, keys, scope.flavor))
    surplus = Aggregate(f"({repeats}) AS _repeats", "COALESCE(SUM(_copies - 1), 0)")
    return Lowered(surplus, rows, rows if source == scope.source else None)


def orphans(measure: m.Orphans, scope: Scope, keeping: str | None = None) -> Rows:
    """The rows whose key is not in the parent or, for a key in a collection, the elements."""
    source, children = flatten(measure.fields, scope.relation, scope, keeping)
    parent_source, parents = flatten(measure.parent_fields, scope.relations[measure.parent], scope)
    ours, theirs = zip(*chain.from_iterable(map(_joinable, children, parents)), strict=True)
    missing = f"NOT {_among(f'SELECT {_keys(theirs)} FROM {parent_source}', ours, scope.flavor)}"
    return Rows(source, " AND ".join([*(child.present for child in children), missing]))


def _orphans(measure: m.Orphans, scope: Scope) -> Lowered:
    rows = orphans(measure, scope)
    count = Aggregate(f"{rows.source} WHERE {rows.where}", "COUNT(*)")
    return Lowered(count, rows, rows if rows.source == scope.source else None)


def _joinable(child: Value, parent: Value) -> list[tuple[str, str]]:
    """What is equal if two keys are. A side without a type takes the other's; unlike types meet as text."""
    kinds = {side.type.kind for side in (child, parent)}
    if any(side.type.assumed and side.type.kind is Kind.OTHER for side in (child, parent)) and not kinds & {
        Kind.TEXT,
        Kind.JSON,
    }:
        # Nothing is known of it, so the engine decides. Only a collation must not.
        may_collate = kinds == {Kind.OTHER} and child.flavor.exact_text != "{0}"
        return [(child.sql, parent.sql), *([(_if_words(child), _if_words(parent))] if may_collate else [])]
    ours, theirs = child.read(parent.read().type.logical), parent.read(child.read().type.logical)
    families = {Kind.DECIMAL if side.type.kind in NUMERIC else side.type.kind for side in (ours, theirs)}
    if families <= {Kind.DATE, Kind.TIMESTAMP} and ours.type.zoned != theirs.type.zoned:
        return [(ours.instant, theirs.instant), *(_digits(ours, theirs) if len(families) == 1 else ())]
    if families == {Kind.DATE, Kind.TIMESTAMP}:
        return [(_midnight(ours), _midnight(theirs))]
    if len(families) == 1 and not families & {Kind.TEXT, Kind.JSON}:
        return [(ours.opaque, theirs.opaque), *_digits(ours, theirs)]
    exact = child.flavor.exact_text
    return [(exact.format(child.text), exact.format(parent.text))]


def _digits(ours: Value, theirs: Value) -> list[tuple[str, str]]:
    """The digits that a key lost when it was read from text. Against a true float, they do not count."""
    kinds = [side.type.kind for side in (ours, theirs) if side.digits]
    if not kinds or any(side.type.kind is Kind.FLOAT and not side.digits for side in (ours, theirs)):
        return []
    digits = ours.flavor.written_digits[kinds[0]].format
    return [(digits(ours.source or ours.text), digits(theirs.source or theirs.text))]


def _if_words(value: Value) -> str:
    """Its exact text, unless it reads as a number or a time, which have several spellings for one value."""
    flavor, text = value.flavor, value.text
    is_figure = flavor.matches(text, r"^[-+]?[0-9]([-+0-9 .:T]*[0-9Z])?$")
    return flavor.exact_text.format(f"CASE WHEN NOT ({is_figure}) THEN {text} ELSE '' END")


def _midnight(moment: Value) -> str:
    return moment.flavor.coerce(moment.sql, "TIMESTAMP") if moment.type.kind is Kind.DATE else moment.sql


def lower_timed(measures: Sequence[m.Timed], scope: Scope) -> dict[m.Timed, Aggregate]:
    """Measures of one column's time. One that ignores dates is left out if there is nothing else."""
    return {
        measure: _timed(measure, scope)
        for measure in measures
        if not (
            isinstance(measure, m.Newest) and not measure.dates and scope.timeline(measure).has_only_dates
        )
    }


def _timed(measure: m.Timed, scope: Scope) -> Aggregate:
    (source, _), line = flatten([measure.field], scope.relation, scope), scope.timeline(measure)
    match measure:
        case m.Newest(_, dates):
            return Aggregate(
                source, f"MAX(CASE WHEN {line.is_past(scope.now)} THEN {line.seconds(dates)} END)"
            )
        case m.Ahead():
            assert scope.as_of, "only a run takes notes"
            return Aggregate(source, f"COALESCE(MAX(CASE WHEN {line.is_ahead(scope.as_of)} THEN 1 END), 0)")
        case m.Oldest():
            return Aggregate(source, f"MIN({line.oldest()})")
        case _:
            return _by_period(measure, line, source, scope)


def _by_period(measure: m.RowsIn | m.LikePeriods, line: Timeline, source: str, scope: Scope) -> Aggregate:
    """A run knows the time, and compares with literals. Other tools must work each row's period out."""
    period, dates = measure.period, dates_in(measure.period)
    if line.has_only_dates and not dates:
        raise Unsupported("The column holds dates, which tell no hour.", "Write `volume: day`.")
    if as_of := scope.as_of:
        if isinstance(measure, m.LikePeriods):
            return Aggregate(source, f"COALESCE(MAX({periods_since(line, period, as_of)}), 0)")
        end = period.end(as_of, measure.field.zone, measure.back)
        last = period.end(as_of, measure.field.zone) if measure.onwards else end
        within = f"{line.since(end - period.seconds, dates)} AND {line.before(last, dates)}"
        return Aggregate(source, f"COUNT(CASE WHEN {within} THEN 1 END)")
    source = f"(SELECT {line.periods_ago(period, scope.now)} AS _ago FROM {source}) AS _periods"
    stride = period.step // period.seconds
    if isinstance(measure, m.RowsIn):
        test = f"{'BETWEEN 1 AND' if measure.onwards else '='} {1 + measure.back * stride}"
        return Aggregate(source, f"COUNT(CASE WHEN _ago {test} THEN 1 END)")
    cases = (f"WHEN MAX(_ago) > {back * stride} THEN {back}" for back in range(period.like, 0, -1))
    return Aggregate(source, f"CASE {' '.join(cases)} ELSE 0 END")


def periods_since(line: Timeline, period: Period, as_of: datetime) -> str:
    """How many of the like periods ended after a value."""
    ends = {back: period.end(as_of, line.value.field.zone, back) for back in range(period.like, 0, -1)}
    cases = (f"WHEN {line.before(end, dates_in(period))} THEN {back}" for back, end in ends.items())
    return f"CASE {' '.join(cases)} ELSE 0 END"


def _query(measure: m.Query, scope: Scope) -> Lowered:
    names, field = dict(scope.names), measure.field
    sql = dict.fromkeys(TABLE_PLACEHOLDERS, scope.relation.view or scope.relation.sql)
    if field and not field.repeated:
        names |= dict.fromkeys(COLUMN_PLACEHOLDERS, scope.relation.find(str(field)) or str(field))
        if field.parent:
            sql |= dict.fromkeys(COLUMN_PLACEHOLDERS, scope.reach(field).value.read().sql)
    query = rule_sql.fill(measure.sql, names, sql, scope.flavor.name, scope.flavor.text_quotes)
    scope.flavor.vet(query)

    own = [(table, found) for table, found in scope.relations.items() if table in scope.siblings]

    def locate(schema: str, name: str) -> str | None:
        for spell in (attrgetter("name"), attrgetter("physical_name")):
            if not schema and (found := match_name(name, ((spell(t), r) for t, r in own))):
                return found[0].view or found[0].sql
        return scope.redirect(schema, name)

    count = rule_sql.plain_count(query, scope.relation) if scope.flavor.name_quotes.mark == '"' else None
    query = count.pointed_at(locate) if count else rule_sql.point_at(query, scope.flavor.dialect, locate)
    return Lowered(Statement(query), rule_sql.rows_behind(query))


def _undelivered(load: Value, column: Value) -> str:
    """1 if the last load left the column empty. It needs no grouping, so it joins the table's own scan."""
    last_with_value = f"MAX(CASE WHEN {column.present} THEN {_load_id(load)} END)"
    return (
        f"CASE WHEN {load.flavor.differs.format(f'MAX({_load_id(load)})', last_with_value)} THEN 1 ELSE 0 END"
    )


def fingerprint(scope: Scope) -> list[Aggregate]:
    """Numbers that change with a table's rows: their count and, where the engine has one, their hash."""
    flavor, columns = scope.flavor, scope.relation.columns
    if not flavor.hashing:
        return [scope.row_count]
    values = (Value.stored(flavor, flavor.name(name), columns[name], Field(name)) for name in sorted(columns))
    return [
        scope.row_count,
        Aggregate(scope.source, flavor.hashing.digest.format(", ".join(v.sql for v in values))),
    ]


def by_load(source: str, load: Value, columns: Sequence[Value]) -> str:
    """For each load, the latest first: its id, its rows, and how many values each column has in it."""
    counts = ", ".join(f"COUNT(CASE WHEN {column.present} THEN 1 END)" for column in columns)
    rows = f"FROM {source} WHERE {load.present}"
    return f"SELECT {_load_id(load)}, COUNT(*), {counts} {rows} GROUP BY 1 ORDER BY 1 DESC"


def _load_id(load: Value) -> str:
    return load.flavor.exact_text.format(load.text)
