"""A profile's questions: what the data suggests and the contract does not say, and where they disagree."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from troth.base.errors import Unsupported
from troth.base.text import plural
from troth.checks import conditions as c
from troth.checks import measures as m
from troth.checks.compiler import Compiled
from troth.checks.model import VOLUME, Check
from troth.checks.time_column import declared_time
from troth.contract.model import Column, Table
from troth.drafting.builder import column_yaml, enum_data, key_data, logical_type, snippet, types_data
from troth.drafting.questions import Question
from troth.drafting.relations import (
    FileOf,
    catalog_questions,
    reference_question,
    reference_yaml,
    subject,
    unique_yaml,
)
from troth.drafting.time_questions import freshness_question, volume_question
from troth.engines.catalog import Entry, Unproven
from troth.profiling.arrivals import Arrivals
from troth.profiling.measure import MOST_CHARACTERS, MOST_FREQUENT, ColumnProfile, Profile
from troth.profiling.survey import KEY_NAME
from troth.sql.flavor import Flavor
from troth.sql.relation import Relation
from troth.sql.shape import Seen, inspect
from troth.sql.types import NUMERIC, Kind

_KEYS_ASKED = 3
_FEWEST_VALUES = 20
"""The fewest values that say anything of a column's form."""
_REPEATS = 5
"""The average number of times that each value must occur for the values to look like an enum."""

_ColumnQuestion = tuple[str, str, dict[str, object]]
"""A question about one column, its evidence, and the promises that would settle it."""


@dataclass
class Promised:
    """What a contract already says of a table, by the real names of its columns. That is not asked again."""

    table: Table
    columns: dict[str, Column] = field(default_factory=dict)
    missing: list[Column] = field(default_factory=list)
    mistyped: set[str] = field(default_factory=set)
    conditions: dict[str, set[type]] = field(default_factory=dict)
    """The kinds of condition that each column's values are held to, whatever the threshold."""
    unique: set[frozenset[str]] = field(default_factory=set)
    referring: set[frozenset[str]] = field(default_factory=set)
    queries: list[str] = field(default_factory=list)
    types: set[str] = field(default_factory=set)
    """Those of its promises."""
    has_time: bool = False

    def restricts(self, column: str, *kinds: type) -> bool:
        """Whether a column's values are held to any of these kinds of condition."""
        return not self.conditions.get(column, set()).isdisjoint(kinds)

    @property
    def primary_key(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.is_primary_key]

    def is_unique(self, name: str) -> bool:
        return name in self.columns and self.columns[name].is_unique

    def is_required(self, name: str) -> bool:
        return name in self.columns and (self.columns[name].is_required or self.columns[name].is_primary_key)

    def lacking(self, entry: Entry) -> Entry:
        """The catalog entry with only those constraints that the contract lacks, all as unproven."""
        why = "The contract does not promise it."
        keys = filter(None, [entry.primary_key, *entry.unique])
        constraints = [
            *(Unproven("required", (name,), why) for name in sorted(entry.required)),
            *(Unproven("unique", key, why) for key in keys),
            *(Unproven("reference", key.columns, why, key) for key in entry.foreign_keys),
            *entry.unproven,
        ]
        checks = [each for each in entry.checks if not any(each in query for query in self.queries)]
        unproven = [each for each in constraints if not self._has(each)]
        return Entry(entry.place, checks=checks, unproven=unproven)

    def _has(self, constraint: Unproven) -> bool:
        if constraint.kind == "required":
            return self.restricts(constraint.columns[0], c.IsNull)
        keys = self.unique if constraint.kind == "unique" else self.referring
        return frozenset(constraint.columns) in keys

    def name(self, column: str) -> str:
        """The contract's name for a column."""
        return self.columns[column].name if column in self.columns else column


def promised_by(compiled: Compiled, table: Table, relation: Relation, flavor: Flavor) -> Promised:
    promised = Promised(table, has_time=bool(declared_time(compiled.contract, table)))
    for column in table.columns:
        if name := relation.find(str(column.field)):
            promised.columns[name] = column
        elif not column.is_measure:
            promised.missing.append(column)
    for check in compiled.checks:
        if check.table is table:
            _add_check(check, promised, relation, flavor)
    return promised


def _add_check(check: Check, promised: Promised, relation: Relation, flavor: Flavor) -> None:
    names = [relation.find(str(each)) or "" for each in m.fields_of(check.measure)]
    promised.types.add(check.promise.type)
    match check.measure:
        case m.RowsWhere(_, condition):
            promised.conditions.setdefault(names[0], set()).update(map(type, c.atoms(condition)))
        case m.Duplicates():
            promised.unique.add(frozenset(names))
        case m.Query(sql):
            promised.queries.append(sql)
        case m.Orphans():
            promised.referring.add(frozenset(names))
        case m.LogicalType() | m.PhysicalType() if names[0]:
            try:
                seen = inspect(check.measure, relation, flavor)
            except Unsupported:
                return
            if isinstance(seen, Seen) and not seen.holds:
                promised.mistyped.add(names[0])


def open_questions(
    profile: Profile, entry: Entry, promised: Promised, file_of: FileOf
) -> tuple[Question, ...]:
    """The questions that the data and the catalog raise. One that both raise has the evidence of both."""
    questions: dict[tuple[str, str], Question] = {}
    from_catalog = catalog_questions(promised.lacking(entry), file_of)
    for each in (*_from_data(profile, promised, file_of), *from_catalog):
        if earlier := questions.get((each.subject, each.question)):
            each = replace(earlier, evidence=f"{earlier.evidence} {each.evidence}")
        questions[each.subject, each.question] = each
    return tuple(questions.values())


def _from_data(profile: Profile, promised: Promised, file_of: FileOf) -> Iterator[Question]:
    yield from _about_table(profile, promised)
    yield from _about_keys(profile, promised)
    if profile.arrivals:
        yield from _about_time(profile.place.name, profile.arrivals, promised)
    for reference in profile.references:
        if frozenset(reference.key.columns) not in promised.referring:
            found = plural(reference.rows, "row")
            evidence = (
                f"Of {found} with a value, {reference.orphans:,} have one that is not there."
                if reference.orphans
                else f"The value is found there for all {found} that have one."
            )
            named = replace(reference.key, columns=tuple(map(promised.name, reference.key.columns)))
            yaml = reference_yaml(named, profile.place, file_of)
            about = subject(profile.place.name, reference.key.columns)
            yield Question(about, reference_question(named), evidence, yaml)
    for column in profile.columns:
        for rule in (_about_type, _about_nulls, _about_values):
            for question, evidence, promises in rule(column, profile.rows, promised):
                yaml = column_yaml(promised.name(column.name), **promises) if promises else ""
                yield Question(subject(profile.place.name, [column.name]), question, evidence, yaml)


def _about_table(profile: Profile, promised: Promised) -> Iterator[Question]:
    table = profile.place.name
    if not promised.table.grain:
        keys = "; ".join(", ".join(key) for key in profile.keys[:_KEYS_ASKED])
        told = f"told apart by {keys}" if keys else "and no key was found"
        yaml = snippet({"dataGranularityDescription": "One row for each ..."})
        yield Question(table, "What does one row stand for?", f"{plural(profile.rows, 'row')}, {told}.", yaml)
    if not profile.rows:
        yaml = snippet({"quality": [{"id": "not_empty", "metric": "rowCount", "mustBeGreaterThan": 0}]})
        yield Question(table, "Must it have rows?", "It is empty, so its data suggests nothing yet.", yaml)
    for column in promised.missing:
        evidence = "The contract declares it, and the relation has no such column."
        yield Question(subject(table, [column.label]), "Is it still promised?", evidence)


def _about_time(table: str, arrivals: Arrivals, promised: Promised) -> Iterator[Question]:
    column, by = promised.name(arrivals.column), f"By {arrivals.column},"
    if promised.types.isdisjoint(("servicelevel_freshness", "servicelevel_frequency")):
        days, (fired, of) = arrivals.latency()
        evidence = (
            f"{by} a latency of {plural(days, 'day')} would have fired {plural(fired, 'time')} "
            f"in {plural(of, 'day')}{', and would fire now' if arrivals.is_stale(days) else ''}."
        )
        yield freshness_question(table, f"{promised.table.name}.{column}", evidence, days)
    if VOLUME not in promised.types:
        period, (fired, of) = arrivals.volume()
        evidence = (
            f"{by} a rule on the rows of each {period} would have fired in {fired:,} of {plural(of, period)}."
            if of
            else f"{by} it is too young to tell how often a rule on its rows of each day would have fired."
        )
        yield volume_question(table, None if promised.has_time else column, evidence, period)


def _about_keys(profile: Profile, promised: Promised) -> Iterator[Question]:
    declared, rows = promised.primary_key, plural(profile.rows, "row")
    for key in profile.keys[:_KEYS_ASKED]:
        about, names = subject(profile.place.name, key), list(map(promised.name, key))
        evidence = f"No NULLs and no duplicates in {rows}."
        if not declared:
            yaml = snippet({"properties": [{"name": name, **key_data(name, names)} for name in names]})
            yield Question(about, "Is it the primary key?", evidence, yaml)
        elif not any(unique <= set(key) for unique in promised.unique):
            yield Question(about, "Is it unique?", evidence, unique_yaml(names))
    for column in profile.columns:
        if column.distinct is None or column.nulls is None:
            continue
        about, present = subject(profile.place.name, [column.name]), profile.rows - column.nulls
        if column.distinct < present and (declared == [column.name] or promised.is_unique(column.name)):
            evidence = f"The contract says so, and it has {plural(present - column.distinct, 'duplicate')}."
            yield Question(about, "Is it really unique?", evidence)
        elif (
            column.nulls
            and column.distinct == present >= _FEWEST_VALUES
            and column.read_as.kind in (Kind.TEXT, Kind.INTEGER)
            and frozenset([column.name]) not in promised.unique
        ):
            evidence = f"No duplicates among the {present:,} values that are not NULL."
            yield Question(about, "Is it unique?", evidence, unique_yaml([promised.name(column.name)]))


def _about_type(column: ColumnProfile, rows: int, promised: Promised) -> Iterator[_ColumnQuestion]:
    declared = promised.columns.get(column.name)
    if not declared:
        evidence = "The relation has this column, and the contract does not."
        yield "Is it promised to consumers?", evidence, {"logicalType": None, **types_data(column.type)}
    elif column.name in promised.mistyped:
        says = " stored as ".join(filter(None, [declared.field.logical, declared.field.physical]))
        types = types_data(column.type)
        evidence = f"It is {types['physicalType']}, and the contract says {says}."
        yield "Is the relation's type the right one?", evidence, types
    untyped = not (declared and (declared.field.logical or declared.field.physical))
    if column.type.loose and untyped and column.distinct and (logical := logical_type(column.read_as)):
        evidence = f"The file has no types. This fits its {plural(rows - (column.nulls or 0), 'value')}."
        yield f"Is its type {logical}?", evidence, {"logicalType": logical}


def _about_nulls(column: ColumnProfile, rows: int, promised: Promised) -> Iterator[_ColumnQuestion]:
    of_rows = plural(rows, "row")
    if column.nulls and promised.is_required(column.name):
        evidence = f"The contract says so, and it is NULL in {column.nulls:,} of {of_rows}."
        yield "Is it really required?", evidence, {}
    elif rows and column.nulls == rows:
        yield "Is it in use?", f"It is NULL in all {of_rows}.", {}
    elif rows and column.nulls == 0 and not promised.restricts(column.name, c.IsNull):
        yield "Is it required?", f"No NULLs in {of_rows}.", {"required": True}
    if column.blanks and not promised.restricts(column.name, c.OneOf, c.LengthIn, c.Matches):
        evidence = f"It is the empty string in {column.blanks:,} of {of_rows}, which `required` lets pass."
        options = {"minLength": 1}
        yield "Is empty text a fault?", evidence, {"logicalType": "string", "logicalTypeOptions": options}


def _about_values(column: ColumnProfile, rows: int, promised: Promised) -> Iterator[_ColumnQuestion]:
    present = rows - (column.nulls or 0)
    if present < _FEWEST_VALUES or column.classified or promised.restricts(column.name, c.OneOf, c.Matches):
        return
    if _looks_like_enum(column, present):
        yield _enum_question(column, present)
    elif _has_fixed_length(column) and not promised.restricts(column.name, c.LengthIn):
        evidence = f"All {present:,} values have {plural(column.min_length or 0, 'character')}."
        options = {"minLength": column.min_length, "maxLength": column.max_length}
        yield "Is its length fixed?", evidence, {"logicalType": "string", "logicalTypeOptions": options}
    elif _is_quantity(column, present) and not promised.restricts(column.name, c.InRange):
        evidence = f"Its {present:,} values run from {column.minimum} to {column.maximum}."
        promises = {"logicalType": logical_type(column.read_as), "logicalTypeOptions": {"minimum": 0}}
        yield "Is it never negative?", evidence, dict(promises)


def _looks_like_enum(column: ColumnProfile, present: int) -> bool:
    is_whole = column.read_as.kind is Kind.TEXT and (column.max_length or 0) <= MOST_CHARACTERS
    return is_whole and 1 < (column.distinct or 0) <= min(MOST_FREQUENT, present // _REPEATS)


def _has_fixed_length(column: ColumnProfile) -> bool:
    is_text = column.read_as.kind is Kind.TEXT and column.read_as.name not in ("uuid", "enum")
    return is_text and bool(column.min_length) and column.min_length == column.max_length


def _is_quantity(column: ColumnProfile, present: int) -> bool:
    """Whether a column holds numbers that are no identifiers and are never below 0. This needs its range."""
    if column.read_as.kind not in NUMERIC or KEY_NAME.fullmatch(column.name):
        return False
    is_serial = column.read_as.kind is Kind.INTEGER and column.distinct == present
    return not is_serial and (column.minimum or "-")[0].isdigit() and (column.maximum or "-")[0].isdigit()


def _enum_question(column: ColumnProfile, present: int) -> _ColumnQuestion:
    evidence = f"Only {plural(column.distinct or 0, 'distinct value')} in {plural(present, 'row')}."
    values = sorted(value for value, _ in column.frequent)
    if not values:
        evidence += " With --values, they are listed here."
    return "Is its list of values closed?", evidence, {"enum": enum_data(values or ["..."])}
