"""Delta tables. delta-rs replays the log, and DuckDB reads the Parquet files that it leaves alive.

delta-rs is given a copy of the log. So it needs no credentials, and a commit during the run changes nothing.
"""

import json
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, count
from operator import not_
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from deltalake import DeltaTable

from troth.base.errors import QueryError, QueryRefused, TrothError, Unreadable
from troth.checks.memory import digest
from troth.engines.files.datafile import File, Object, shown
from troth.engines.files.discovery import DELTA_LOG, Dataset, Format
from troth.engines.files.parquet import describe, row_numbers, verify_parquet
from troth.engines.files.parts import how_read, stamp
from troth.engines.files.sandbox import FILE_COLUMN, Sandbox
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import FILE_INDEX, ROW_NUMBER, Numbering, Parts, Relation
from troth.sql.types import Type

# The log: what the table holds now.

_UNDERSTOOD = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening", "typeWidening-preview"),
    *("v2Checkpoint", "vacuumProtocolCheck"),
    *("variantType", "variantType-preview"),  # often set with no such column, and one is refused by its type
}
_NUMBERED = re.compile(rf"{DELTA_LOG}/(\d{{20}})\.(json|checkpoint\.[\w.-]+)")
_BESIDE_THE_LOG = re.compile(rf"{DELTA_LOG}/_sidecars/\w[\w.-]*|(\w+/)?deletion_vector_[\w-]+\.bin")
_EXPORT = "Test the table through Spark or Databricks, or test an export of it."


@dataclass(frozen=True)
class Part:
    """A data file that is alive."""

    file: File
    partition: Mapping[str, object]
    vector: object
    """What names its deletion vector, if it has one."""


@dataclass(frozen=True)
class Version:
    """One version of a table: its schema and its live files."""

    number: int
    fields: Sequence[Mapping[str, Any]]
    """The schema, as the log writes it."""
    mapped: bool
    """Whether the files know columns by other names."""
    parts: Sequence[Part]
    deletions: Path | None
    """A CSV file of what deletion vectors take out: an index into `parts`, and a row of that file."""


def latest_version(dataset: Dataset, sandbox: Sandbox) -> Version:
    files = {str(file).removeprefix(dataset.pattern).replace("\\", "/"): file for file in dataset.files}
    copy = sandbox.new_folder()
    needed = {name: files[name] for name in _needed(files)}
    sandbox.admit(dataset, [file for name, file in needed.items() if name.startswith(DELTA_LOG)])
    _copy(needed, copy)
    try:
        return _replay(DeltaTable(copy), files, dataset, copy)
    except (TrothError, KeyboardInterrupt):
        raise
    except BaseException as error:  # delta-rs raises bare exceptions, and a panic is not even an Exception
        complaint = " ".join(str(error).partition("\n\n")[0].split())[:200]
        complaint = re.sub(rf"(file://)?/?{re.escape(copy.as_posix().lstrip('/'))}/?", "", complaint)
        raise TrothError(f"The log of the Delta table {_name(dataset)} cannot be read: {complaint}") from None


def _name(dataset: Dataset) -> str:
    return dataset.pattern if "://" in dataset.pattern else shown(Path(dataset.pattern))


def _needed(files: Mapping[str, File]) -> Iterator[str]:
    """The log from its last checkpoint on, and the deletion vectors."""
    try:
        with files[f"{DELTA_LOG}/_last_checkpoint"].open("rb") as pointer:
            start = int(json.load(pointer)["version"])
    except (KeyError, TypeError, ValueError):
        start = 0
    for name in files:
        numbered = _NUMBERED.fullmatch(name)
        if int(numbered[1]) >= start if numbered else _BESIDE_THE_LOG.fullmatch(name):
            yield name


def _copy(files: Mapping[str, File], folder: Path) -> None:
    if objects := [file for file in files.values() if isinstance(file, Object)]:
        objects[0].bucket.download_all(objects)
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, folder / name)


def _replay(table: DeltaTable, files: Mapping[str, File], dataset: Dataset, copy: Path) -> Version:
    mode = table.metadata().configuration.get("delta.columnMapping.mode", "none").lower()
    unknown = set(table.protocol().reader_features or ()) - _UNDERSTOOD
    if unknown or mode not in ("none", "name"):
        feature = f"the feature {min(unknown)}" if unknown else f"column mapping by {mode}"
        raise TrothError(f"The Delta table {_name(dataset)} uses {feature}, which cannot be read.", _EXPORT)
    actions: Any = table.get_add_actions()

    def column(name: str) -> list[Any]:
        return list(actions[name].to_pylist()) if name in actions.column_names else [None] * len(actions)

    names = [unquote(path) for path in column("path")]
    parts = [
        Part(_file(name, files, dataset), values or {}, vector)
        for name, values, vector in zip(names, column("partition"), column("deletion_vector"), strict=True)
    ]
    deleted = sum(vector["cardinality"] for vector in column("deletion_vector") if vector)
    deletions = _deletions(table, names, deleted, copy) if deleted else None
    fields = json.loads(table.schema().to_json())["fields"]
    return Version(table.version(), fields, mode == "name", parts, deletions)


def _file(name: str, files: Mapping[str, File], dataset: Dataset) -> File:
    if file := files.get(name):
        return file
    if re.match(r"/|[\w+.-]+:/", name) or ".." in name.split("/"):
        message = f"The Delta table {_name(dataset)} names files outside its folder, as a shallow clone does."
        raise TrothError(message, _EXPORT)
    hint = "It may have been deleted by hand, or by a VACUUM that kept too little."
    raise Unreadable(f"The Delta table {_name(dataset)} lacks {name}, which its log names.", hint)


def _deletions(table: DeltaTable, names: Sequence[str], expected: int, copy: Path) -> Path:
    indexes = {name: index for index, name in enumerate(names)}
    path, found = copy / "deleted rows.csv", 0
    with path.open("w", encoding="ascii") as out:
        batches: Any = table.deletion_vectors()
        for batch in batches:
            for url, kept in zip(batch["filepath"], batch["selection_vector"], strict=True):
                index = indexes[unquote(url.as_py()).partition(f"/{copy.name}/")[2]]
                rows = list(compress(count(), map(not_, kept.as_py())))
                out.writelines(f"{index},{row}\n" for row in rows)
                found += len(rows)
    if found != expected:
        raise ValueError(f"its deletion vectors hold {found} rows, where it says {expected}")
    return path


# The schema in SQL. The files may be older than the schema, and may use other names.

DeltaType = str | Mapping[str, Any]
_PRIMITIVES = {
    "string": "VARCHAR", "binary": "BLOB", "boolean": "BOOLEAN",
    "byte": "TINYINT", "short": "SMALLINT", "integer": "INTEGER", "long": "BIGINT",
    "float": "FLOAT", "double": "DOUBLE",
    "date": "DATE", "timestamp": "TIMESTAMPTZ", "timestamp_ntz": "TIMESTAMP",
}  # fmt: skip


def sql_type(type: DeltaType) -> str:
    match type:
        case str():
            if type in _PRIMITIVES or re.fullmatch(r"decimal\(\d+, ?\d+\)", type):
                return _PRIMITIVES.get(type, type)
        case {"type": "struct", "fields": fields}:
            members = (f"{DUCKDB.name(field['name'])} {sql_type(field['type'])}" for field in fields)
            return f"STRUCT({', '.join(members)})"
        case {"type": "array", "elementType": element}:
            return f"{sql_type(element)}[]"
        case {"type": "map", "keyType": key, "valueType": value}:
            return f"MAP({sql_type(key)}, {sql_type(value)})"
    raise TrothError(f"A Delta column of the type {type} cannot be read.")


@dataclass(frozen=True)
class _Projection:
    """The SQL that reads stored columns as the schema's. `mapped` is as in `Version`."""

    mapped: bool

    def member(self, owner: str, stored: Iterable[tuple[str, Type]], field: Mapping[str, Any]) -> str:
        """A column of a row, or a field of a struct. One that no file has yet is NULL."""
        physical = field["metadata"]["delta.columnMapping.physicalName"] if self.mapped else field["name"]
        for name, type in stored:
            if name.lower() == physical.lower():
                return self._value(f"{owner}.{DUCKDB.name(name)}", type, field["type"])
        return f"CAST(NULL AS {sql_type(field['type'])})"

    def _value(self, sql: str, stored: Type, type: DeltaType) -> str:
        target = sql_type(type)
        if isinstance(type, str) or stored.kind is not DUCKDB.type(target).kind:
            return f"CAST({sql} AS {target})"
        each = f"_e{len(target)}"  # an inner type is shorter, so no inner lambda gets the same name
        if type["type"] == "struct":
            members = (
                f"{DUCKDB.name(field['name'])} := {self.member(sql, stored.children, field)}"
                for field in type["fields"]
            )
            return f"CASE WHEN {sql} IS NOT NULL THEN struct_pack({', '.join(members)}) END"
        if type["type"] == "array":
            element = self._value(each, stored.children[0][1], type["elementType"])
            return f"list_transform({sql}, lambda {each}: {element})"
        key = self._value(f"{each}.key", stored.children[0][1], type["keyType"])
        value = self._value(f"{each}.value", stored.children[1][1], type["valueType"])
        return f"map_from_entries(list_transform(map_entries({sql}), lambda {each}: ({key}, {value})))"


# The latest version as one relation.


def read_delta(dataset: Dataset, sandbox: Sandbox) -> tuple[Relation, Dataset]:
    """A table's latest version, and the Parquet files that hold its rows."""
    version = latest_version(dataset, sandbox)
    alive = _alive(version, dataset)
    sandbox.admit(alive, alive.files)
    relation = _relation(version, dataset, sandbox)
    if (covered := dataset.covered) is None:
        return relation, alive
    stamps = {stamp(part.file, dataset, part.partition, part.vector): part for part in version.parts}
    new = [part for key, part in stamps.items() if key not in covered.stamps]
    is_growth = new and covered.layout and not any(part.vector for part in new)
    added = _relation(replace(version, parts=new, deletions=None), dataset, sandbox) if is_growth else None
    layout = digest(how_read(dataset), version.fields)
    return replace(relation, parts=Parts(frozenset(stamps), layout, added)), alive


def _alive(version: Version, dataset: Dataset) -> Dataset:
    return replace(dataset, format=Format.PARQUET, files=tuple(p.file for p in version.parts), pattern="")


def _relation(version: Version, dataset: Dataset, sandbox: Sandbox) -> Relation:
    if version.parts:
        query = _query(version, _alive(version, dataset), sandbox)
    else:
        nulls = (_Projection(version.mapped).member("", (), field) for field in version.fields)
        numbers = f", 0 AS {FILE_INDEX}, 0 AS {ROW_NUMBER}" if dataset.is_numbered else ""
        query = f"SELECT {_select_list(list(nulls), version.fields)}{numbers} LIMIT 0"
    # A view, or the SQL of every check would list every file.
    view = sandbox.create_view(f"{dataset.table.physical_name} (Delta version {version.number})", query)
    described = sandbox.fetch(f"DESCRIBE FROM {view}")[: len(version.fields)]
    return Relation(
        view,
        {name: DUCKDB.type(type) for name, type, *_ in described},
        kind="file",
        notes=(f"Read version {version.number} of the Delta table.",),
        numbering=Numbering([shown(part.file) for part in version.parts]) if dataset.is_numbered else None,
    )


def _query(version: Version, alive: Dataset, sandbox: Sandbox) -> str:
    if objects := [file for file in alive.files if isinstance(file, Object)]:
        objects[0].bucket.fetch_footers(objects)
    options = ["union_by_name = true", f"filename = '{FILE_COLUMN}'"]
    try:
        stored = describe(alive.files, alive, sandbox, *options)
    except (QueryError, QueryRefused):
        verify_parquet(alive, sandbox, "count(*)")
        raise
    if version.deletions:
        options.append("file_row_number = true")
    source = f"{sandbox.call('read_parquet', alive, alive.files, *options)} AS _row"
    keys = [field["name"] for field in version.fields if field["name"] in version.parts[0].partition]
    if keys or version.deletions:
        file = f"replace(_row.{FILE_COLUMN}, '\\', '/')"
        source += f" LEFT JOIN ({_parts(version, keys)}) AS _part ON _part.col0 = {file}"
    if version.deletions:
        options = ["auto_detect = false, header = false, columns = {part: 'INTEGER', row: 'BIGINT'}"]
        source += (
            f" ANTI JOIN {sandbox.call('read_csv', alive, [version.deletions], *options)} AS _gone"
            " ON _gone.part = _part.col1 AND _gone.row = _row.file_row_number"
        )
    values = [
        f"CAST(_part.col{keys.index(field['name']) + 2} AS {sql_type(field['type'])})"
        if field["name"] in keys
        else _Projection(version.mapped).member("_row", stored.items(), field)
        for field in version.fields
    ]
    numbers = f", {row_numbers(stored)}" if alive.is_numbered else ""
    return f"SELECT {_select_list(values, version.fields)}{numbers} FROM {source}"


def _select_list(values: Sequence[str], fields: Sequence[Mapping[str, Any]]) -> str:
    return ", ".join(f"{sql} AS {DUCKDB.name(f['name'])}" for sql, f in zip(values, fields, strict=True))


def _parts(version: Version, keys: Sequence[str]) -> str:
    """Each file, its index, and its partition's values, which only the log holds."""
    rows = (
        [str(part.file).replace("\\", "/"), index, *(part.partition[key] for key in keys)]
        for index, part in enumerate(version.parts)
    )
    return "VALUES " + ", ".join(f"({', '.join(map(_literal, row))})" for row in rows)


def _literal(value: object) -> str:
    if isinstance(value, bytes):
        return f"from_hex('{value.hex()}')"
    return "NULL" if value is None else str(value) if type(value) is int else DUCKDB.text(str(value))
