"""Parquet files as one relation, with the types that they store."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import duckdb

from troth.base.errors import QueryError, QueryRefused, TrothError, Unreadable, Unsupported
from troth.contract.model import Column, Logical, Step
from troth.engines.files.columns import case_collision, declared_among, declared_columns, listed
from troth.engines.files.datafile import File, shown
from troth.engines.files.discovery import Dataset
from troth.engines.files.sandbox import FILE_COLUMN, Sandbox
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import FILE_INDEX, ROW_NUMBER, Edge, Inexact, Numbering, Relation
from troth.sql.types import LOOSE_TEXT, NUMERIC, TEMPORAL, Kind, Type

# Footers: what the files say of their columns, before DuckDB gives those its own types.

NO_TYPE = LOOSE_TEXT
"""The type of a column which pyarrow or Polars wrote when they had no value to go by."""


class Node(NamedTuple):
    """An entry of a footer's tree."""

    name: str
    num_children: int | None
    type: str | None
    repetition_type: str | None
    converted_type: str | None
    scale: int | None
    precision: int | None
    logical_type: str | None


@dataclass(frozen=True)
class Schema:
    """A schema that some of the files share."""

    files: Sequence[File]
    columns: Mapping[str, Type]
    """The columns as DuckDB reads them."""
    nodes: Mapping[str, Sequence[Node]]
    """Each column as it is stored: itself, then what it holds."""


def read_schemas(dataset: Dataset, sandbox: Sandbox) -> list[Schema]:
    """All footers are read, since DuckDB would cast later files to the first one's types."""
    footers = f"parquet_schema({sandbox.paths(dataset, dataset.files)})"
    numbered = f"SELECT *, row_number() OVER () AS n FROM {footers}"
    tree = f"list(({', '.join(Node._fields)}) ORDER BY n)"
    per_file = f"SELECT file_name, {tree} AS tree FROM ({numbered}) GROUP BY file_name"
    rows = sandbox.fetch(
        f"SELECT list(file_name ORDER BY file_name), tree FROM ({per_file}) GROUP BY tree ORDER BY 1"
    )
    by_name = {PurePath(str(file)): file for file in dataset.files}
    schemas = []
    for names, entries in rows:
        files, stored = [by_name[PurePath(name)] for name in names], list(_columns(entries))
        _refuse_case_collisions([nodes[0].name for nodes in stored], dataset)
        columns = describe(files[:1], dataset, sandbox)
        nodes = dict(zip(columns, stored, strict=True))
        for name in columns:
            untyped = [node.logical_type == "NullType()" for node in nodes[name] if not node.num_children]
            if any(untyped):
                columns[name] = _without_types(columns[name], iter(untyped))
        schemas.append(Schema(files, columns, nodes))
    return schemas


def describe(files: Sequence[File], dataset: Dataset, sandbox: Sandbox, *options: str) -> dict[str, Type]:
    rows = sandbox.fetch(f"DESCRIBE FROM {sandbox.call('read_parquet', dataset, files, *options)}")
    return {name: DUCKDB.type(type) for name, type, *_ in rows if name != FILE_COLUMN}


def _columns(entries: Sequence[Sequence[Any]]) -> Iterator[list[Node]]:
    """A footer lists its tree depth first, from the root, with each node's number of children."""
    nodes, open_ = [], 1
    for node in map(Node._make, entries[1:]):
        nodes.append(node)
        open_ += (node.num_children or 0) - 1
        if not open_:
            yield nodes
            nodes, open_ = [], 1


def _without_types(type: Type, untyped: Iterator[bool]) -> Type:
    """The type with no type in its `untyped` leaves, which DuckDB 1.5 describes as integers."""
    if not type.children:
        return NO_TYPE if next(untyped) else type
    children = tuple((name, _without_types(child, untyped)) for name, child in type.children)
    return replace(type, children=children)


def _refuse_case_collisions(names: Sequence[str], dataset: Dataset) -> None:
    """Refuse `id` beside `ID`. DuckDB calls the second `ID_1`, so a check of `ID` would read `id`."""
    seen: dict[str, str] = {}
    for name in names:
        first = seen.setdefault(name.lower(), name)
        if first != name and name in declared_columns(dataset.table):
            raise case_collision(first, name)


# Columns that DuckDB may not hold exactly: by their stored type, or as it joins several types.

_WIDEST = 38
_UPGRADE = "Install DuckDB 2 or later."


def inexact_columns(
    schemas: Sequence[Schema], columns: Mapping[str, Type], dataset: Dataset, sandbox: Sandbox
) -> dict[str, list[Inexact]]:
    """What each column may lose. `columns` has the types in which all files are read together."""
    joined = {name.lower(): name for name in columns}
    found: dict[str, list[Inexact]] = {}
    for schema in schemas:
        for own in schema.columns:
            name = joined[own.lower()]
            for inexact in _losses(own, schema, columns[name], dataset, sandbox):
                found.setdefault(name, []).append(inexact)
    return found


def _losses(name: str, schema: Schema, joined: Type, dataset: Dataset, sandbox: Sandbox) -> Iterator[Inexact]:
    own, nodes, column = schema.columns[name], schema.nodes[name], DUCKDB.name(name)

    def in_some_row(condition: str, *options: str) -> Callable[[Edge], bool]:
        source = sandbox.call("read_parquet", dataset, schema.files, *options)
        rows = cache(lambda: sandbox.fetch(f"SELECT 1 FROM {source} WHERE {condition} LIMIT 1"))
        return lambda _: bool(rows())

    if any((node.precision or 0) > _WIDEST for node in nodes):
        reason = f"is a decimal of over {_WIDEST} digits, which troth reads as a float"
        yield Inexact(reason, f"Write it with {_WIDEST} digits or fewer.", NUMERIC)
    if sum("NanoSeconds" in (node.logical_type or "") for node in nodes) > str(own).count("_NS"):
        reason = "is stored in nanoseconds, which this DuckDB cuts off"
        yield Inexact(reason, _UPGRADE, TEMPORAL)
    if any(node.type == "INT96" for node in nodes):
        has_nanoseconds = rf"regexp_matches(CAST({column} AS TEXT), ':\d\d\.\d{{7}}')"
        blurs = partial(_or_upgrade, name, in_some_row(has_nanoseconds, "int96_as = 'struct'"))
        reason = "has nanoseconds, which troth cuts off an INT96 timestamp"
        yield Inexact(reason, "Write it as a 64-bit timestamp.", TEMPORAL, blurs)
    if own not in (joined, NO_TYPE):
        there_and_back = f"TRY_CAST(TRY_CAST({column} AS {joined}) AS {own})"
        reason = f"is {own} in some files, and has values that {joined}, the type of all, cannot hold"
        is_rounded = in_some_row(f"{there_and_back} IS DISTINCT FROM {column}")
        yield Inexact(reason, "Write the files with one type.", (*NUMERIC, *TEMPORAL), is_rounded)


def _or_upgrade(name: str, blurs: Callable[[Edge], bool], edge: Edge) -> bool:
    try:
        return blurs(edge)
    except QueryError as error:
        if "int96_as" not in error.message:
            raise
        raise Unsupported(f"`{name}` may have nanoseconds, which this DuckDB cuts off.", _UPGRADE) from None


def read_parquet(dataset: Dataset, sandbox: Sandbox) -> Relation:
    relation = joined(schemas_of(dataset, sandbox), dataset, sandbox)
    if not dataset.is_numbered:
        return relation
    sql = f"(SELECT *, {row_numbers(relation.columns)} FROM {relation.sql} AS _row)"
    return replace(relation, sql=sql, numbering=Numbering([shown(file) for file in dataset.files]))


def row_numbers(stored: Iterable[str]) -> str:
    """The columns that number the rows of `read_parquet(...) AS _row`, whose own are `stored`."""
    if taken := [name for name in stored if name.lower() in ("file_index", "file_row_number")]:
        raise Unsupported(f"The column `{taken[0]}` hides DuckDB's numbers of the rows.", "Rename it.")
    return f"CAST(_row.file_index AS BIGINT) AS {FILE_INDEX}, _row.file_row_number + 1 AS {ROW_NUMBER}"


def schemas_of(dataset: Dataset, sandbox: Sandbox) -> list[Schema]:
    try:
        return read_schemas(dataset, sandbox)
    except (QueryError, QueryRefused):
        verify_parquet(dataset, sandbox, "count(*)")
        raise


def joined(schemas: Sequence[Schema], dataset: Dataset, sandbox: Sandbox) -> Relation:
    notes, columns = _differences(schemas, dataset), schemas[0].columns
    options = ["union_by_name = true"] if len(schemas) > 1 else []
    if options:
        columns = describe([schema.files[0] for schema in schemas], dataset, sandbox, *options)
    return Relation(
        sandbox.call("read_parquet", dataset, dataset.files, *options),
        columns,
        kind="file",
        notes=notes,
        inexact=inexact_columns(schemas, columns, dataset, sandbox),
    )


def verify_parquet(dataset: Dataset, sandbox: Sandbox, aggregate: str = "max(hash(COLUMNS(*)))") -> None:
    """Raise `Unreadable` for the first file of which an aggregate cannot be computed."""
    for file in dataset.files:
        if isinstance(file, Path):
            file.open("rb").close()  # a missing permission is not the data's fault
        with _blaming(file):
            sandbox.fetch(f"SELECT {aggregate} FROM {sandbox.call('read_parquet', dataset, [file])}")


@contextmanager
def _blaming(file: File) -> Iterator[None]:
    try:
        yield
    except (QueryError, QueryRefused) as error:
        innocent = (duckdb.OutOfMemoryException, duckdb.PermissionException, duckdb.NotImplementedException)
        if error.__cause__ is None or isinstance(error.__cause__, innocent):
            raise
        raise Unreadable(f"{shown(file)} is not Parquet, or is damaged or cut short.") from None


def _differences(schemas: Sequence[Schema], dataset: Dataset) -> tuple[str, ...]:
    """Notes on how the files differ. Raises `Unreadable` where joining them could hide a wrong type."""
    spellings = {name.lower(): name for schema in schemas for name in schema.columns}
    declared = declared_among(list(spellings.values()), dataset.table)
    partial, widened = [], []
    for key, name in spellings.items():
        stored = [
            (type, schema.files[0])
            for schema in schemas
            for n, type in schema.columns.items()
            if n.lower() == key
        ]
        types = {type: file for type, file in reversed(stored) if type != NO_TYPE}
        if len(stored) < len(schemas):
            partial.append(name)
        if len(types) > 1:
            widened.append(name)
        for one, other in combinations(types, 2):
            if not _interchangeable(one, other, declared.get(name)):
                raise _disagreement(name, *(f"{type} in {shown(types[type])}" for type in (other, one)))
    notes = [f"Some files lack {listed(partial)}, read as NULL there."] if partial else []
    if widened:
        notes.append(f"The files differ in the type of {listed(widened)}, read as the widest.")
    return tuple(notes)


def _disagreement(column: str, one: str, other: str) -> TrothError:
    return Unreadable(
        f"The files disagree on the type of `{column}`: {one}, {other}.", "Write them with one type."
    )


def _interchangeable(one: Type, other: Type, column: Column | None) -> bool:
    """Whether the contract's verdict on a column's type would be the same for both."""
    if column is None or _is_same(one, other):
        return True
    if column.field.physical:
        return False
    if column.field.logical is Logical.NUMBER and one.kind in NUMERIC and other.kind in NUMERIC:
        return True
    if one.kind is not other.kind or one.zoned != other.zoned or one.kind is Kind.OTHER:
        return False
    children = {str(child.field.step).lower(): child for child in column.children}
    theirs = _parts(other)
    shared = ((step, type) for step, type in _parts(one).items() if step in theirs)
    return all(_interchangeable(type, theirs[step], children.get(step)) for step, type in shared)


def _is_same(one: Type, other: Type) -> bool:
    """Whether two types agree, but for what has none in one, such as the items of empty lists."""
    if NO_TYPE in (one, other):
        return True
    ours, theirs = _parts(one), _parts(other)
    is_alike = replace(one, children=()) == replace(other, children=()) and list(ours) == list(theirs)
    return is_alike and all(map(_is_same, ours.values(), theirs.values()))


def _parts(type: Type) -> dict[str, Type]:
    """A nested type's children, under the steps that lead to them."""
    steps = {Kind.ARRAY: [Step.ITEMS], Kind.MAP: [Step.KEYS, Step.VALUES]}.get(type.kind)
    names = map(str, steps) if steps else (name for name, _ in type.children)
    return {name.lower(): child for name, (_, child) in zip(names, type.children, strict=True)}
