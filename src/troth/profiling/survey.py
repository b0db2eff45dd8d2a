"""Everything that a profile needs from a server: the relation, its catalog entry, figures and references."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from troth.base.errors import QueryError, QueryRefused, TrothError
from troth.checks.time_column import declared_time
from troth.contract.model import Server, Table
from troth.drafting.builder import Data
from troth.drafting.relations import database_data, require_relation, undeclared_source, with_settings
from troth.engines.catalog import Entry, ForeignKey, Place, read_catalog
from troth.engines.protocol import Engine, Settings, Source
from troth.profiling.measure import Profile, Reference, Scanner, measure, value_of, with_inferred_types
from troth.profiling.target import Declared
from troth.sql.flavor import Flavor
from troth.sql.relation import Relation
from troth.sql.types import NUMERIC

_MOST_REFERENCES = 10
KEY_NAME = re.compile(r"(.+?)(?:(?i:[_ ](id|key|code|no|number))|(?<=[a-z])(Id|ID|Key))")
"""The name of a column that is a key, such as `customer_id`: the thing, then the suffix."""


@dataclass(frozen=True)
class Survey:
    """What was learnt of a relation on its server."""

    profile: Profile
    relation: Relation
    entry: Entry
    flavor: Flavor
    server: Data
    """The relation's place, in the keys of a contract's server."""


def survey(
    name: str, server: Server, declared: Declared | None, engine: Engine, settings: Settings
) -> Survey:
    """Locate a relation, read its catalog entry and measure it."""
    # Read without the contract's types, under which a value that breaks them would count as NULL.
    ours = undeclared_source(name, server)
    with engine.snapshot([ours]) as located:
        relation = require_relation(located[ours])
        if not relation.columns:
            raise TrothError(f"{name} has no columns.")
        place = Place(relation.schema or "", relation.name or name)
        if relation.kind == "file":
            where, sources = _file_server_and_siblings(ours)
            entries = {each: Entry(each) for each in sources}
        else:
            where, entries = database_data(server, engine, settings), read_catalog(engine, place.schema)
            sources = {each: undeclared_source(str(each), server) for each in entries}
        classified = _classified_columns(relation, declared.table if declared else None)
        time = declared_time(declared.contract, declared.table) if declared else None
        profile = measure(
            place, relation, engine, classified, relation.find(str(time.field)) if time else None
        )
    entry = entries.get(place) or Entry(place)
    known = {key.columns for key in entry.foreign_keys}
    if pairs := [pair for pair in _likely_parents(profile, entries.values()) if (pair[0],) not in known]:
        profile = _with_references(profile, pairs, sources | {place: ours}, engine)
    return Survey(profile, relation, entry, engine.flavor, where)


def _classified_columns(relation: Relation, declared: Table | None) -> set[str]:
    """The columns whose values are withheld.

    Beside a classified column, one that is not declared may be that column under a new name.
    """
    columns = declared.columns if declared else ()
    if not any(column.is_sensitive for column in columns):
        return set()
    classified = {str(column.field).casefold() for column in columns if column.is_sensitive}
    public = {relation.find(str(column.field)) for column in columns}
    return {name for name in relation.columns if name not in public or name.casefold() in classified}


def _file_server_and_siblings(ours: Source) -> tuple[Data, dict[Place, Source]]:
    """A file's server, and the files of its kind beside it."""
    from troth.engines.files.discovery import Dataset, find

    if ours.server.type != "local":  # a bucket is not searched for more
        given = {key: ours.server.get(key) for key in ("location", "endpointUrl", "format")}
        return {"type": "s3", **given}, {}
    dataset = find(ours)
    assert isinstance(dataset, Dataset)
    where = {"type": "local", "path": ours.server.get("path"), "format": dataset.format.value[0]}
    file, *others = dataset.files
    assert isinstance(file, Path)
    beside = [] if others else sorted(each for each in file.parent.iterdir() if each.suffix == file.suffix)
    names = {each.name.split(".")[0]: each for each in beside if each != file}
    return where, {
        Place("", name): undeclared_source(name, with_settings(ours.server, {"path": str(path)}))
        for name, path in names.items()
    }


def _likely_parents(profile: Profile, neighbours: Iterable[Entry]) -> list[tuple[str, Entry]]:
    """The columns that may be references, each with a relation named after it or keyed by it."""
    others = [entry for entry in neighbours if entry.place != profile.place and not entry.obstacle]
    found = [
        (column.name, entry)
        for column in profile.columns
        for entry in others
        if column.distinct and not entry.is_partition and _name_suggests(column.name, entry, profile.place)
    ]
    return found[:_MOST_REFERENCES]


def _with_references(
    profile: Profile, pairs: Sequence[tuple[str, Entry]], sources: Mapping[Place, Source], engine: Engine
) -> Profile:
    """The profile with those of the likely references that the data bears out, measured in one query."""
    places = dict.fromkeys([profile.place, *(entry.place for _, entry in pairs)])
    with engine.snapshot([sources[place] for place in places]) as located:
        found = {place: located[sources[place]] for place in places}
        relations = {
            place: with_inferred_types(each, engine)
            for place, each in found.items()
            if isinstance(each, Relation)
        }
        keys = [
            ForeignKey((column,), entry.place, (target,))
            for column, entry in pairs
            if relations.keys() >= {entry.place, profile.place}
            and (target := _parent_column(column, entry, relations[entry.place]))
        ]
        if not keys:
            return profile
        parts = (
            _reference_sql(n, key, relations[profile.place], relations[key.parent], engine)
            for n, key in enumerate(keys)
        )
        profile = replace(profile, queries=profile.queries + 1)
        try:
            counts = sorted(Scanner(engine).fetch("\nUNION ALL\n".join(parts)))
        except (QueryError, QueryRefused) as error:
            return replace(profile, notes=(*profile.notes, f"References were not measured. {error.message}"))
    references = (
        Reference(keys[number], rows, rows - matched)
        for number, rows, matched, copies in counts
        if copies == 1 and matched * 2 > rows  # or it is no key there, or the likeness of names is chance
    )
    return replace(profile, references=tuple(references))


def _name_suggests(column: str, parent: Entry, child: Place) -> bool:
    if not (match := KEY_NAME.fullmatch(column)):
        return parent.primary_key == (column,) and column.lower() not in ("id", "key", "code", "name")
    # In `orders`, `order_id` is the table's own key.
    return not _is_named_after(child.name, match[1]) and (
        parent.primary_key == (column,) or _is_named_after(parent.place.name, match[1])
    )


def _is_named_after(table: str, thing: str) -> bool:
    """Whether a table is named after a thing: `customer`, `customers` or `dim_customers`."""
    thing = thing.lower()
    forms = (thing, f"{thing}s", f"{thing}es", f"{thing[:-1]}ies")
    return any(f"_{table.lower()}".endswith(f"_{form}") for form in forms)


def _parent_column(column: str, parent: Entry, relation: Relation) -> str | None:
    match = KEY_NAME.fullmatch(column)
    names = [column, match[2] or match[3]] if match else [column]
    if len(parent.primary_key) == 1:
        names += parent.primary_key
    return next(filter(None, map(relation.find, names)), None)


def _reference_sql(number: int, key: ForeignKey, child: Relation, parent: Relation, engine: Engine) -> str:
    """A query for the rows with a value, those whose value the parent has, and its most copies there."""
    ours = value_of(key.columns[0], child, engine)
    theirs = value_of(key.parent_columns[0], parent, engine, "_p")
    if ours.type.kind in NUMERIC and theirs.type.kind in NUMERIC:
        left, right = ours.sql, theirs.sql
    else:
        left, right = (engine.flavor.exact_text.format(side.text) for side in (ours, theirs))
    keys = f"SELECT {right} AS _key, COUNT(*) AS _copies FROM {parent.sql} AS _p GROUP BY 1"
    return (
        f"SELECT {number}, COUNT(*), COUNT(_keys._key), MAX(_keys._copies) FROM {child.sql} AS _t"
        f" LEFT JOIN ({keys}) AS _keys ON {left} = _keys._key WHERE {ours.present}"
    )
