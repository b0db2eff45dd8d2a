"""Files as Spark views: their rows, the columns that their folders give, and types for a rule's SQL."""

import codecs
import gzip
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from troth.base.errors import QueryError, TrothError, Unsupported
from troth.contract.model import Column, Field, Logical, Step, Table
from troth.engines.files.columns import declared_among
from troth.engines.files.datafile import shown
from troth.engines.files.discovery import Dataset
from troth.engines.files.partitions import unstored
from troth.engines.files.text import SKIPPED_MARK, TextFile
from troth.engines.files.views import common_type, look
from troth.engines.spark.connection import Connection
from troth.sql.flavors.spark import SPARK, SPARK_FILES
from troth.sql.relation import Relation
from troth.sql.types import LOOSE_TEXT, Kind
from troth.sql.values import Value, element_name

FILE = "_troth_path"
"""The column that holds the URL of each row's file."""
NOT_TEXT = "(NOT is_valid_utf8(value) OR contains(value, chr(0)))"
WHOLE = r"regexp_replace(value, '\\A\\uFEFF', '')"
"""The text of a file that was read whole."""

_HEAD = 1 << 20
_LARGEST_WHOLE = 128_000_000
_GZIP_RATIO = 8
_STRICTLY = {"ignoreCorruptFiles": "false", "ignoreMissingFiles": "false", "recursiveFileLookup": "true"}
_NULL_FOLDERS = "'', 'NULL', '__HIVE_DEFAULT_PARTITION__'"


class Irregular(Exception):
    """A file is not in the plain form. `otherwise` holds if the file engine assumes no more than it does."""

    def __init__(self, reason: str, otherwise: Relation | None = None) -> None:
        self.reason = reason
        self.otherwise = otherwise


def refused(dataset: Dataset, reason: str) -> TrothError:
    others = " and the files beside it" if len(dataset.files) > 1 else ""
    message = f"Spark cannot read {shown(dataset.files[0])}{others} as the file engine does. {reason}"
    return TrothError(message, "Test it without Spark, or read it into a DataFrame and pass that as `data`.")


def finds(sql: str, pattern: str) -> str:
    """SQL that is true where a pattern, in Java's own syntax, is found."""
    return f"({sql} RLIKE {SPARK.text(pattern)})"


@dataclass(frozen=True)
class Loader:
    """The way to hand one table's files to Spark."""

    connection: Connection
    dataset: Dataset

    @property
    def files(self) -> list[Path]:
        return [Path(str(file)) for file in self.dataset.files]

    def load(self, format: str, files: Sequence[Path], schema: str, options: Mapping[str, str]) -> str:
        """The name of a view of these files, which also has the column `FILE`."""

        def frame() -> Any:
            reader = self.connection.spark.read.format(format).schema(schema).options(**_STRICTLY, **options)
            loaded = reader.load(["file:" + re.sub(r"[][\\{}*?]", r"\\\g<0>", f.as_posix()) for f in files])
            if len(loaded.inputFiles()) != len(files):
                raise refused(self.dataset, "Spark passes over files whose names begin with `_` or `.`.")
            return loaded.selectExpr("*", f"_metadata.file_path AS {FILE}")

        try:
            return self.connection.define("_troth_files", frame)
        except QueryError as error:
            if "PATH_NOT_FOUND" not in error.message:
                raise
            hint = "A cluster must have the files at the same path as this machine."
            raise TrothError(f"Spark does not see {shown(files[0])}.", hint) from None

    def lines(self, files: Sequence[Path], **options: str) -> str:
        return self.load("text", files, "value STRING", options)

    def wholes(self, files: Sequence[Path]) -> str:
        """One row for each file, so each has to fit into one task's memory."""
        for file in files:
            if file.stat().st_size * (_GZIP_RATIO if file.suffix == ".gz" else 1) > _LARGEST_WHOLE:
                raise Irregular(f"{shown(file)} is too large to read whole, and has no record on each line.")
        return self.lines(files, wholetext="true")

    def head(self, file: Path) -> TextFile:
        """The start of a file in UTF-8. Spark checks the encoding of the rest."""
        if (self.dataset.server.get("encoding") or "utf8").lower().replace("-", "") != "utf8":
            raise Irregular("Its encoding is not UTF-8.")
        try:
            with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as stream:
                start = stream.read(_HEAD)
            head = codecs.getincrementaldecoder("utf-8")().decode(start)
        except (UnicodeDecodeError, EOFError, zlib.error, gzip.BadGzipFile):
            head = "\0"
        if "\0" in head:
            raise Irregular("It is neither plain UTF-8 nor a .gz file of that.")
        notes = (SKIPPED_MARK,) if head.startswith("\ufeff") else ()
        return TextFile(file, file, "utf-8", head.removeprefix("\ufeff"), len(start) < _HEAD, "", notes)

    def named(self, rows: Relation) -> Relation:
        """The rows under their table's name, with a column for each folder such as `year=2024`."""
        folders = {key: _folder(key) for key in self.dataset.partitions}
        keys = unstored(folders, rows, SPARK, self.connection.fetch)
        selected = ", ".join(
            [f"* EXCEPT ({FILE})", *(f"{folders[key]} AS {SPARK.name(key)}" for key in keys)]
        )
        name = self.connection.define_query(self.dataset.table.name, f"SELECT {selected} FROM {rows.sql}")
        return replace(
            rows, sql=name, columns={**rows.columns, **dict.fromkeys(keys, LOOSE_TEXT)}, kind="file"
        )


def _folder(key: str) -> str:
    def decoded(sql: str) -> str:
        return f"url_decode(replace({sql}, '+', '%2B'))"

    value = f"regexp_extract({decoded(FILE)}, {SPARK.text(f'(?is).*/{re.escape(key)}=([^/]*)/')}, 1)"
    return f"CASE WHEN {value} NOT IN ({_NULL_FOLDERS}) THEN {decoded(value)} END"


# The view for a rule's own SQL, with the types that the file engine would give the columns.

_WIDEST = 38


def with_view(relation: Relation, table: Table, connection: Connection) -> Relation:
    declared, quote = declared_among(list(relation.columns), table), SPARK_FILES.name
    values = {
        name: Value(SPARK_FILES, quote(name), type, declared[name].field if name in declared else Field(name))
        for name, type in relation.columns.items()
        if type.kind is not Kind.TIME
    }
    typed = {name: _as_declared(value, declared.get(name)) for name, value in values.items()}
    untyped = {name: value for name, value in values.items() if value.type.loose and not value.meant}
    typed |= _as_evident(untyped, relation.sql, connection)
    relation = replace(relation, retyped={name: sql for name, sql in typed.items() if sql != quote(name)})
    if not (relation.retyped or relation.numbering):
        return relation
    columns = relation.typed_columns(quote)
    view = connection.define_query(f"{table.name} (typed)", f"SELECT {columns} FROM {relation.sql}")
    # Each typed row carries the row that it came from, which is the one selected.
    rows = f"SELECT {columns}, struct(*) AS _troth_stored FROM {relation.sql}"
    return replace(relation, view=view, selection=f"SELECT _troth_stored.* FROM ({rows}) AS _t")


def _as_declared(value: Value, column: Column | None) -> str:
    physical = SPARK_FILES.type(value.field.physical or "")
    try:
        typed = value.read()
    except Unsupported:  # a date format that cannot be followed, which its own check reports
        return value.text
    if typed.source and physical.kind is Kind.DECIMAL and physical.size and physical.size[0] <= _WIDEST:
        return SPARK_FILES.cast(typed.source, f"DECIMAL({physical.size[0]}, {physical.size[1]})")
    if column and typed.type.kind is Kind.JSON and value.meant in (Logical.ARRAY, Logical.VECTOR):
        items = next((child for child in column.children if child.field.step is Step.ITEMS), None)
        field = items.field if items else Field(Step.ITEMS, value.field)
        if found := typed.elements(field):
            return f"transform({found[0]}, {element_name(field)} -> {_as_declared(found[1], items)})"
    if typed.type.kind is Kind.JSON:  # JSON's null is a value to Spark
        return f"CASE WHEN {typed.present} THEN {typed.sql} END"
    return typed.text if typed.type.kind is Kind.TIME else typed.sql


def _as_evident(values: Mapping[str, Value], source: str, connection: Connection) -> dict[str, str]:
    """Columns that the contract gives no type, as the type that all of their values have."""
    if not values:
        return {}
    looks = ", ".join(f"collect_set({look(value, _fits)})" for value in values.values())
    (found,) = connection.fetch(f"SELECT {looks} FROM {source}")
    types = dict(zip(values, (common_type(frozenset(seen)) for seen in found), strict=True))
    return {name: _cast(value, types[name]) for name, value in values.items()}


def _fits(value: Value, type: str, pattern: str) -> str:
    is_whole = finds(value.text, rf"\A(?:{pattern})\z")
    return f"{is_whole} AND {_cast(value, type)} IS NOT NULL"


def _cast(value: Value, type: str | None) -> str:
    if type is None:
        return "NULL"
    if type == "JSON":
        return f"CASE WHEN {value.present} THEN {value.sql} END"
    if type == "TEXT":
        return value.text
    return SPARK_FILES.cast(value.text, SPARK_FILES.parsed_integer if type == "HUGEINT" else type)
