"""A database's catalog: what it records about its own tables. No row is read.

A run finds a contract's tables and their columns in it. Importing and profiling also read each `Entry`, with
its comments and constraints.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal, NamedTuple, Protocol, TypeVar, runtime_checkable

from troth.base.errors import QueryError, QueryRefused
from troth.base.findings import did_you_mean
from troth.contract.references import match_name
from troth.engines.protocol import Engine, Located
from troth.sql.flavor import Flavor
from troth.sql.relation import Absent, Relation, Steady
from troth.sql.types import Kind, Type

T = TypeVar("T")

_LABEL = re.compile(r"'((?:[^']|'')*)'")


def places(name: str, database: str, schemas: list[str]) -> list[tuple[str, str]]:
    """The schemas and tables that a physical name may stand for. A dot may be part of the name."""
    parts = [part.strip('"`') for part in name.split(".")]
    if len(parts) == 3 and parts[0].casefold() == database.casefold():
        parts = parts[1:]
    return [*((schema, name) for schema in schemas), *([(parts[0], parts[1])] if len(parts) == 2 else [])]


def find_table(candidates: list[tuple[str, str]], catalog: Mapping[str, Mapping[str, T]]) -> T | Absent:
    """The first of these schemas and names that the catalog has, which goes by schema and then by name."""
    for schema, name in candidates:
        tables = next(iter(match_name(schema, catalog.items())), None)
        if found := match_name(name, (tables or {}).items()):
            return found[0]
    if tables is None:
        return Absent(f"no table {name}, and no others in schema {schema}")
    return Absent(f"no table {name} in schema {schema}", did_you_mean(name, tables))


@dataclass(frozen=True)
class Labels:
    """The values of a column's enum type."""

    values: tuple[str, ...]
    depth: int = 0
    """How many arrays lie between the column and them."""
    doubt: str | None = None
    """Why a row may hold another value."""


def labels_in(type: Type, depth: int = 0) -> Labels | None:
    """The labels of a type that is spelt with them, as in `ENUM('a', 'b')[]`."""
    if type.kind is Kind.ARRAY and type.children:
        return labels_in(type.children[0][1], depth + 1)
    if not str(type).upper().startswith("ENUM("):
        return None
    return Labels(tuple(label.replace("''", "'") for label in _LABEL.findall(str(type))), depth)


class Listed(NamedTuple):
    """One column, with its names as the catalog spells them."""

    schema: str
    table: str
    kind: str
    """`table`, `view` or `materialized view`."""
    column: str
    type: Type
    required: bool = False
    """The engine refuses a NULL there."""
    comment: str | None = None
    table_comment: str | None = None
    steady: Steady = "query"
    labels: Labels | None = None


@dataclass
class Schemas:
    """A catalog that is read one schema at a time, by an engine that lists its columns in one query."""

    flavor: Flavor
    database: str | None
    """What stands before the schema in a table's full name, if anything does."""
    read: Callable[[str], Iterable[Listed]]
    """The columns of the schemas of this name in any letter case, in order. None if there is no such one."""
    _columns: dict[str, Sequence[Listed]] = field(default_factory=dict)
    _relations: dict[str, dict[str, dict[str, Relation]]] = field(default_factory=dict)

    def columns(self, schema: str) -> Sequence[Listed]:
        if schema not in self._columns:
            self._columns[schema] = sorted(self.read(schema), key=_place)
        return self._columns[schema]

    def locate(self, physical_name: str, schema: str | None) -> Located:
        """The table of that name, which may have its own schema in it."""
        candidates = places(physical_name, self.database or "", [schema] if schema else [])
        if not candidates:
            hint = "Give the server a `schema`, or write one into the table's `physicalName`."
            return QueryRefused(f"No schema is named in which to look for {physical_name}.", hint)
        try:
            catalog = {name: tables for each, _ in candidates for name, tables in self._tables(each).items()}
        except (QueryError, QueryRefused) as error:
            return error
        found = find_table(candidates, catalog)
        if isinstance(found, Absent) and physical_name.count(".") == 2 and len(candidates) == bool(schema):
            hint = "Give it a server of its own, in its own contract."
            return QueryRefused(f"{physical_name} seems to be in another database than the server's.", hint)
        return found

    def _tables(self, wanted: str) -> Mapping[str, Mapping[str, Relation]]:
        if wanted not in self._relations:
            found: dict[str, dict[str, Relation]] = {}
            for (schema, table, kind, steady), columns in groupby(self.columns(wanted), _place):
                sql = self.flavor.name(*filter(None, (self.database, schema, table)))
                types = {each.column: each.type for each in columns}
                relation = Relation(sql, types, kind, schema=schema, name=table, steady=steady)
                found.setdefault(schema, {})[table] = relation
            self._relations[wanted] = found
        return self._relations[wanted]


@runtime_checkable
class Browsable(Protocol):
    """An engine whose tables can be listed, so that contracts can be imported from them."""

    @property
    def schemas(self) -> Schemas: ...


def why_unlisted(table: str, run: Callable[[str], object]) -> QueryRefused | None:
    """The refusal, if a table that the catalog leaves out is there and the user may not read it."""
    try:
        run(f"SELECT * FROM {table} LIMIT 0")
    except QueryRefused as error:
        return error
    except QueryError:
        pass
    return None


def _place(column: Listed) -> tuple[str, str, str, Steady]:
    return column.schema, column.table, column.kind, column.steady


class Place(NamedTuple):
    """Where a relation is in its database."""

    schema: str
    name: str

    def __str__(self) -> str:
        return ".".join(filter(None, self))


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    parent: Place
    parent_columns: tuple[str, ...]


@dataclass(frozen=True)
class Unproven:
    """A constraint that is declared, and that the database does not vouch for in every row."""

    kind: Literal["required", "unique", "reference"]
    columns: tuple[str, ...]
    why: str
    reference: ForeignKey | None = None


@dataclass
class Entry:
    """One relation. A constraint holds for all of its rows, unless it is in `unproven` or has a doubt."""

    place: Place
    comment: str | None = None
    obstacle: str | None = None
    """Why it cannot be read, if that is known."""
    is_partition: bool = False
    comments: dict[str, str] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)
    primary_key: tuple[str, ...] = ()
    unique: list[tuple[str, ...]] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    """The conditions of its CHECK constraints and of its domains', in SQL on its own columns."""
    unproven: list[Unproven] = field(default_factory=list)
    labels: dict[str, Labels] = field(default_factory=dict)
    doubts: dict[str, str] = field(default_factory=dict)
    """For some of `checks`, why it need not hold for every row."""
    domains: dict[str, str] = field(default_factory=dict)
    """For some of `checks`, the domain that it comes from."""
    types: dict[str, Type] = field(default_factory=dict)
    """The types that `checks` compare, beneath any domain. Text in a loose collation is left out."""
    dialect: str | None = None
    """SQLGlot's name for the SQL of `checks`."""

    def add_check(self, condition: str, doubt: str | None = None, domain: str | None = None) -> None:
        if condition in self.checks:
            return
        self.checks.append(condition)
        if doubt:
            self.doubts[condition] = doubt
        if domain:
            self.domains[condition] = domain

    def add_unique(self, columns: tuple[str, ...]) -> None:
        if set(columns) not in map(set, [self.primary_key, *self.unique]):
            self.unique.append(columns)

    def add_foreign_key(self, key: ForeignKey) -> None:
        if key not in self.foreign_keys:
            self.foreign_keys.append(key)


@runtime_checkable
class Constrained(Protocol):
    """An engine that enforces keys and other constraints, and can list them."""

    def entries(self, schema: str | None) -> dict[Place, Entry]:
        """The relations of one schema, or of all but the system's."""
        ...


@runtime_checkable
class Describing(Protocol):
    """An engine that may have no `information_schema`, and then describes its tables one by one."""

    def described(self, database: str | None, schemas: Sequence[str]) -> dict[Place, Entry] | None:
        """The relations of these schemas. None if this database can list them after all."""
        ...


def read_catalog(engine: Engine, schema: str | None) -> dict[Place, Entry]:
    """The relations of a schema, if the engine can list them in a few queries. Call it within a snapshot."""
    if isinstance(engine, Constrained):
        return engine.entries(schema)
    return _listed_entries(engine, filter(None, [schema])) if isinstance(engine, Browsable) else {}


def read_schemas(engine: Engine, schemas: Sequence[str], database: str | None = None) -> dict[Place, Entry]:
    """The relations of at least these schemas. Where there are foreign keys, of all, for their parents."""
    if isinstance(engine, Describing) and (entries := engine.described(database, schemas)) is not None:
        return entries
    return _listed_entries(engine, schemas) if isinstance(engine, Browsable) else read_catalog(engine, None)


def _listed_entries(engine: Browsable, schemas: Iterable[str]) -> dict[Place, Entry]:
    """Entries with no keys, since a warehouse does not enforce them."""
    entries: dict[Place, Entry] = {}
    for column in (column for schema in schemas for column in engine.schemas.columns(schema)):
        place = Place(column.schema, column.table)
        entry = entries.setdefault(place, Entry(place, column.table_comment or None))
        if column.comment:
            entry.comments[column.column] = column.comment
        if column.required:
            entry.required.add(column.column)
        if column.labels:
            entry.labels[column.column] = column.labels
    return entries
