"""A profile's questions: what the data suggests and the contract does not say, and where they disagree.

Like questions have the same evidence wherever they can, so that they are asked as one.
"""

from collections.abc import Iterator
from dataclasses import replace

from troth.base.text import plural
from troth.checks import conditions as c
from troth.checks.model import VOLUME
from troth.drafting.builder import column_yaml, enum_data, key_data, logical_type, snippet, types_data
from troth.drafting.questions import A_GRAIN, A_VALUE, Question, Rank
from troth.drafting.relations import (
    FileOf,
    catalog_questions,
    reference_question,
    reference_yaml,
    subject,
    unique_yaml,
)
from troth.drafting.time_questions import freshness_question, volume_question
from troth.engines.catalog import Entry
from troth.profiling.arrivals import Arrivals
from troth.profiling.measure import MOST_CHARACTERS, MOST_FREQUENT, ColumnProfile, Profile, may_identify
from troth.profiling.names import KEY_NAME, is_identifier, is_named_after, is_prose, is_quantity
from troth.profiling.promised import Promised
from troth.sql.types import Kind

_FEWEST_VALUES = 20
"""The fewest values that say anything of a column's form."""
_REPEATS = 5
"""The average number of times that each value must occur for the values to look like an enum."""

_ColumnQuestion = tuple[Rank, str, str, dict[str, object]]
"""A question about one column after its rank, then its evidence, and the promises that would settle it."""


def open_questions(profile: Profile, entry: Entry, promised: Promised, file_of: FileOf) -> list[Question]:
    """The questions that the data and the catalog raise. One that both raise has the evidence of both."""
    questions: dict[str, Question] = {}
    lacking, withheld = promised.lacking(entry), {each.name for each in profile.columns if each.classified}
    lacking = replace(
        lacking, labels={name: each for name, each in lacking.labels.items() if name not in withheld}
    )
    from_catalog = (replace(each, rank=Rank.KEY) for each in catalog_questions(lacking, file_of))
    for each in (*_from_data(profile, entry, promised, file_of), *from_catalog):
        if earlier := questions.get(each.key):  # the catalog knows the values that no row has yet
            each = replace(each, evidence=f"{earlier.evidence} {each.evidence}")
        questions[each.key] = each
    return list(questions.values())


def mixed_types(column: ColumnProfile) -> str:
    return ", ".join(f"{rows:,} {type}" for type, rows in column.mixed.items())


def _from_data(profile: Profile, entry: Entry, promised: Promised, file_of: FileOf) -> Iterator[Question]:
    key = tuple(promised.primary_key) or entry.primary_key or _likeliest_key(profile)
    yield from _about_table(profile, key, promised)
    yield from _about_keys(profile, key, promised)
    yield from _about_references(profile, promised, file_of)
    if profile.arrivals:
        yield from _about_time(profile.place.name, profile.arrivals, promised)
    for column in profile.columns:
        rules = [_about_type, _about_nulls, *(() if column.name in entry.labels else [_about_values])]
        for rule in rules:
            for rank, question, evidence, promises in rule(column, profile.rows, promised):
                yaml = column_yaml(promised.name(column.name), **promises) if promises else ""
                yield Question(subject(profile.place.name, [column.name]), question, evidence, yaml, rank)


def _about_table(profile: Profile, key: tuple[str, ...], promised: Promised) -> Iterator[Question]:
    table, rows = profile.place.name, plural(profile.rows, "row")
    if not promised.table.grain:
        told = f"told apart by {', '.join(key)}" if key else "and no key was found"
        yaml = snippet(
            {"dataGranularityDescription": f"One row for each {' and '.join(key)}." if key else A_GRAIN}
        )
        yield Question(table, "What does one row stand for?", f"{rows}, {told}.", yaml, Rank.DETAIL)
    if profile.rows and not promised.counts_rows:  # or every other promise would hold on an empty table
        yaml = snippet({"quality": [{"metric": "rowCount", "mustBeGreaterThan": 0}]})
        yield Question(table, "Is it never empty?", f"It has {rows}.", yaml, Rank.PROMISE)
    for column in promised.missing:
        evidence = "The contract declares it, and the table has no such column."
        yield Question(subject(table, [column.label]), "Is it still promised?", evidence, rank=Rank.CONFLICT)


def _about_time(table: str, arrivals: Arrivals, promised: Promised) -> Iterator[Question]:
    column, by = promised.name(arrivals.column), f"By {arrivals.column},"
    days, (fired, of) = arrivals.latency()
    if arrivals.is_stale(days):  # no rule on its arrivals would hold today
        return
    if promised.types.isdisjoint(("servicelevel_freshness", "servicelevel_frequency")):
        evidence = (
            f"{by} a latency of {plural(days, 'day')} would have fired {plural(fired, 'time')} "
            f"in {plural(of, 'day')}."
        )
        yield freshness_question(table, f"{promised.table.name}.{column}", evidence, days)
    period, (fired, of) = arrivals.volume()
    if VOLUME not in promised.types and of:
        evidence = (
            f"{by} a rule on the rows of each {period} would have fired in {fired:,} of {plural(of, period)}."
        )
        yield volume_question(table, None if promised.has_time else column, evidence, period)


def _likeliest_key(profile: Profile) -> tuple[str, ...]:
    """The candidate that is named as this table's own, and else the first that is no reference."""
    references = {each.key.columns for each in profile.references}

    def likeness(key: tuple[str, ...]) -> tuple[bool, ...]:
        thing = KEY_NAME.fullmatch(key[0])
        is_own = key[0].lower() == "id" or bool(thing and is_named_after(profile.place.name, thing[1]))
        return len(key) == 1 and is_own, key not in references, all(map(is_identifier, key))

    return max(profile.keys, key=likeness, default=())


def _about_keys(profile: Profile, key: tuple[str, ...], promised: Promised) -> Iterator[Question]:
    table, declared = profile.place.name, promised.primary_key
    if not declared and set(key) in map(set, profile.keys):
        names = list(map(promised.name, key))
        yaml = snippet({"properties": [{"name": name, **key_data(name, names)} for name in names]})
        evidence = f"No NULLs and no duplicates in {plural(profile.rows, 'row')}."
        yield Question(subject(table, key), "Is it the primary key?", evidence, yaml, Rank.KEY)
    referring = {*promised.referring, *(frozenset(each.key.columns) for each in profile.references)}
    for column in profile.columns:
        if column.distinct is None or column.nulls is None:
            continue
        about, present = subject(table, [column.name]), profile.rows - column.nulls
        if column.distinct < present and (declared == [column.name] or promised.is_unique(column.name)):
            evidence = f"The contract says so, and it has {plural(present - column.distinct, 'duplicate')}."
            yield Question(about, "Is it really unique?", evidence, rank=Rank.CONFLICT)
        elif (
            column.distinct == present >= _FEWEST_VALUES
            and may_identify(column)
            and key != (column.name,)
            and frozenset([column.name]) not in (*promised.unique, *referring)
        ):
            evidence = f"No duplicates among its {present:,} values."
            yield Question(
                about, "Is it unique?", evidence, unique_yaml([promised.name(column.name)]), Rank.KEY
            )


def _about_references(profile: Profile, promised: Promised, file_of: FileOf) -> Iterator[Question]:
    for reference in profile.references:
        if frozenset(reference.key.columns) in promised.referring:
            continue
        found = plural(reference.rows, "row")
        named = replace(reference.key, columns=tuple(map(promised.name, reference.key.columns)))
        evidence = f"The value is found there for all {found} that have one."
        yaml = reference_yaml(named, profile.place, file_of)
        if reference.orphans:
            evidence = f"Of {found} with a value, {reference.orphans:,} have one that is not there."
            evidence, yaml = f"{evidence} It can be promised once those are mended.", ""
        about = subject(profile.place.name, reference.key.columns)
        yield Question(
            about, reference_question(named), evidence, yaml, Rank.KEY, "Does it refer to another table?"
        )


def _about_type(column: ColumnProfile, rows: int, promised: Promised) -> Iterator[_ColumnQuestion]:
    declared = promised.columns.get(column.name)
    if not declared:
        evidence = "The table has it, and the contract does not."
        yield (
            Rank.CONFLICT,
            "Is it promised to consumers?",
            evidence,
            {"logicalType": None, **types_data(column.type)},
        )
    elif column.name in promised.mistyped:
        says = " stored as ".join(filter(None, [declared.field.logical, declared.field.physical]))
        types = types_data(column.type)
        evidence = f"It is {types['physicalType']}, and the contract says {says}."
        yield Rank.CONFLICT, "Is the relation's type the right one?", evidence, types
    if not (column.type.loose and column.distinct):
        return
    logical = logical_type(column.read_as)
    if column.ambiguous and column.ambiguous[1].is_temporal:
        error, type = column.ambiguous
        promises: dict[str, object] = {"logicalType": type.value, "logicalTypeOptions": {"format": A_VALUE}}
        yield Rank.CONFLICT, "How are its dates written?", str(error), promises
    elif (
        column.ambiguous
        or (declared and (declared.field.logical or declared.field.physical))
        or (column.mixed and column.type.kind is Kind.JSON)
    ):
        return
    elif logical and column.mixed:
        evidence = f"Its values have mixed types: {mixed_types(column)}."
        yield Rank.CONFLICT, f"Is its type {logical}?", evidence, {"logicalType": logical}
    elif logical:
        evidence = f"It fits every value in {plural(rows, 'row')}."
        yield Rank.PROMISE, f"Is its type {logical}?", evidence, {"logicalType": logical}


def _about_nulls(column: ColumnProfile, rows: int, promised: Promised) -> Iterator[_ColumnQuestion]:
    of_rows = plural(rows, "row")
    if column.nulls and promised.is_required(column.name):
        evidence = f"The contract says so, and it is NULL in {column.nulls:,} of {of_rows}."
        yield Rank.CONFLICT, "Is it really required?", evidence, {}
    elif rows and column.nulls == 0 and not promised.restricts(column.name, c.IsNull):
        yield Rank.PROMISE, "Is it required?", f"No NULLs in {of_rows}.", {"required": True}


def _about_values(column: ColumnProfile, rows: int, promised: Promised) -> Iterator[_ColumnQuestion]:
    present = rows - (column.nulls or 0)
    is_unclear = column.classified or column.mixed or column.ambiguous or is_prose(column.name)
    if present < _FEWEST_VALUES or is_unclear or promised.restricts(column.name, c.OneOf, c.Matches):
        return
    if _looks_like_enum(column, present):
        yield _enum_question(column, present)
    elif _has_fixed_length(column) and not promised.restricts(column.name, c.LengthIn):
        evidence = f"Every value has {plural(column.min_length or 0, 'character')}."
        options = {"minLength": column.min_length, "maxLength": column.max_length}
        yield (
            Rank.DETAIL,
            "Is its length fixed?",
            evidence,
            {"logicalType": "string", "logicalTypeOptions": options},
        )
    elif _is_amount(column, present) and not promised.restricts(column.name, c.InRange):
        declared = promised.columns.get(column.name)
        logical = (declared and declared.logical_type) or logical_type(column.read_as)
        promises: dict[str, object] = {"logicalType": logical, "logicalTypeOptions": {"minimum": 0}}
        yield Rank.PROMISE, "Is it never negative?", f"Nothing below 0 in {plural(rows, 'row')}.", promises


def _looks_like_enum(column: ColumnProfile, present: int) -> bool:
    is_whole = column.read_as.kind is Kind.TEXT and (column.max_length or 0) <= MOST_CHARACTERS
    return is_whole and 1 < (column.distinct or 0) <= min(MOST_FREQUENT, present // _REPEATS)


def _has_fixed_length(column: ColumnProfile) -> bool:
    is_text = column.read_as.kind is Kind.TEXT and column.read_as.name not in ("uuid", "enum")
    return is_text and (column.distinct or 0) > 1 and 0 < (column.min_length or 0) == column.max_length


def _is_amount(column: ColumnProfile, present: int) -> bool:
    is_serial = column.read_as.kind is Kind.INTEGER and column.distinct == present
    return column.is_never_negative and is_quantity(column.name) and not is_serial


def _enum_question(column: ColumnProfile, present: int) -> _ColumnQuestion:
    evidence = f"Only {plural(column.distinct or 0, 'distinct value')} in {plural(present, 'row')}."
    values = sorted(value for value, _ in column.frequent)
    if not values:
        evidence += f" A yes reads those of {column.name} from the data."
    return Rank.PROMISE, "Is its list of values closed?", evidence, {"enum": enum_data(values or [A_VALUE])}
