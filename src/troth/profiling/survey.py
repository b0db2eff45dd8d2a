"""Everything that a profile needs from a server: the relation, its catalog entry, figures and references."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from troth.base.errors import QueryError, QueryRefused, TrothError
from troth.checks.time_column import declared_time
from troth.contract.model import Server, Table
from troth.drafting.evident import evident, with_inferred_types
from troth.drafting.relations import table_name_for, undeclared_source, with_settings
from troth.engines.catalog import Entry, ForeignKey, Place, read_catalog
from troth.engines.protocol import Engine, Source
from troth.profiling.measure import Profile, Reference, Scanner, measure, value_of
from troth.profiling.names import KEY_NAME, is_superior, may_refer_to, words
from troth.profiling.target import DATA_SUFFIXES, Declared
from troth.sql.flavor import Flavor
from troth.sql.relation import Relation
from troth.sql.types import NUMERIC

_MOST_REFERENCES = 30


@dataclass(frozen=True)
class Survey:
    """What was learnt of a relation on its server."""

    profile: Profile
    relation: Relation
    entry: Entry
    flavor: Flavor


@dataclass
class Surveyor:
    """Measures relations. It reads a schema's catalog once for all of them."""

    _catalogs: dict[tuple[Engine, str], dict[Place, Entry]] = field(default_factory=dict)

    def survey(self, source: Source, server: Server, declared: Declared | None, engine: Engine) -> Survey:
        """Locate a relation, read its catalog entry and measure it. `server` is the one connected to."""
        # Read without the contract's types, under which a value that breaks them would count as NULL.
        name, table = source.table.physical_name, declared.table if declared else None
        with evident(source, engine, table) as found:
            relation = found.stored
            if not relation.columns:
                raise TrothError(f"{name} has no columns.")
            place = Place(relation.schema or "", relation.name or name)
            if relation.kind == "file":
                sources = _siblings(source)
                entries = {each: Entry(each) for each in sources}
            else:
                entries = self._catalog(engine, place.schema)
                sources = {each: undeclared_source(str(each), server) for each in entries}
            time = declared_time(declared.contract, declared.table) if declared else None
            time_column = relation.find(str(time.field)) if time else None
            profile = measure(place, found, engine, _classified_columns(relation, table), time_column)
        entry = entries.get(place) or Entry(place)
        known = {key.columns for key in entry.foreign_keys}
        if pairs := [pair for pair in _likely_parents(profile, entries.values()) if (pair[0],) not in known]:
            profile = _with_references(profile, pairs, sources | {place: source}, engine)
        return Survey(profile, relation, entry, engine.flavor)

    def _catalog(self, engine: Engine, schema: str) -> dict[Place, Entry]:
        if (engine, schema) not in self._catalogs:
            self._catalogs[engine, schema] = read_catalog(engine, schema)
        return self._catalogs[engine, schema]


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


def _siblings(ours: Source) -> dict[Place, Source]:
    """The tables that lie beside a local file, or beside a folder of files. A bucket is not searched."""
    from troth.engines.files.discovery import Dataset, find

    if ours.server.type != "local" or not isinstance(dataset := find(ours), Dataset):
        return {}
    own = Path(str(dataset.files[0]) if len(dataset.files) == 1 else ours.server.get("path") or "")
    beside = sorted(own.parent.iterdir(), key=lambda path: path.suffix == own.suffix) if own.exists() else []
    return {
        Place("", name): undeclared_source(name, with_settings(ours.server, {"path": str(path)}))
        for path, name in zip(beside, map(table_name_for, map(str, beside)), strict=True)
        if path.suffix == own.suffix
        or (ours.server.pinned and (path.suffix.lower() in DATA_SUFFIXES or path.is_dir()))
    }


def _likely_parents(profile: Profile, neighbours: Iterable[Entry]) -> list[tuple[str, Entry]]:
    """The columns that may be references, each with a relation named after it or keyed by it."""
    others = [
        each
        for each in neighbours
        if each.place != profile.place and not (each.obstacle or each.is_partition)
    ]
    own = Entry(profile.place, primary_key=next((key for key in profile.keys if len(key) == 1), ()))
    found: list[tuple[str, Entry]] = []
    for column in (each for each in profile.columns if each.distinct):
        match = KEY_NAME.fullmatch(column.name)
        is_of_own_table = bool(match and may_refer_to(profile.place.name, match[1]))
        if is_of_own_table and column.distinct == profile.rows:  # in `orders`, `order_id` is its own key
            continue
        parents = [entry for entry in others if _name_suggests(column.name, entry)]
        found += (
            (column.name, entry)
            for entry in sorted(parents, key=lambda each: _distance(each.place, profile.place))
        )
        if (
            match
            and own.primary_key not in ((), (column.name,))
            and (is_of_own_table or is_superior(match[1]))
        ):
            found.append((column.name, own))
    return found[:_MOST_REFERENCES]


def _distance(parent: Place, child: Place) -> tuple[bool, int]:
    """`stg_orders` likely refers to `stg_customers`, and `orders` to plain `customers`."""
    return words(parent.name)[0] != words(child.name)[0], len(parent.name)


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
            and (
                target := _parent_column(column, entry, relations[entry.place], entry.place == profile.place)
            )
        ]
        if not keys:
            return profile
        parts = (
            _reference_sql(n, key, relations[profile.place], relations[key.parent], engine)
            for n, key in enumerate(keys)
        )
        profile = replace(profile, queries=profile.queries + 1)
        try:
            counts = Scanner(engine).fetch("\nUNION ALL\n".join(parts))
        except (QueryError, QueryRefused) as error:
            return replace(profile, notes=(*profile.notes, f"References were not measured. {error.message}"))
    references: dict[tuple[str, ...], Reference] = {}
    for number, rows, matched, copies in sorted(counts, key=lambda each: (each[1] > each[2], each[0])):
        if copies == 1 and matched * 2 > rows:  # or it is no key there, or the likeness of names is chance
            references.setdefault(keys[number].columns, Reference(keys[number], rows, rows - matched))
    return replace(profile, references=tuple(references.values()))


def _name_suggests(column: str, parent: Entry) -> bool:
    if match := KEY_NAME.fullmatch(column):
        return parent.primary_key == (column,) or may_refer_to(parent.place.name, match[1])
    return parent.primary_key == (column,) and column.lower() not in ("id", "key", "code", "name")


def _parent_column(column: str, parent: Entry, relation: Relation, is_own: bool) -> str | None:
    """For `manager_staff_id`: that name, `staff_id` or `id`, and else the parent's key."""
    parts = words(column)
    names = (
        []
        if is_own
        else [column, *(glue.join(parts[at:]) for at in range(1, len(parts)) for glue in ("_", ""))]
    )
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
