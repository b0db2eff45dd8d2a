"""From a table's files to its rows in DuckDB, whatever their format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from troth.base.errors import Unreachable
from troth.engines.files.causes import with_causes
from troth.engines.files.datafile import Object
from troth.engines.files.discovery import Dataset, Format
from troth.engines.files.parquet import read_parquet
from troth.engines.files.partitions import with_partitions
from troth.engines.files.parts import read_in_parts
from troth.engines.files.sandbox import Sandbox
from troth.engines.files.views import with_view
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Absent, Relation


def open_table(dataset: Dataset, sandbox: Sandbox) -> tuple[Relation | Absent, Dataset]:
    """The rows, and the files that really hold them."""
    again = partial(_renumbered, dataset, sandbox)
    match dataset.format:
        case Format.DELTA:
            with _extra("delta"):
                from troth.engines.files.delta import read_delta
            relation, dataset = read_delta(dataset, sandbox)
        case Format.EXCEL:
            with _extra("excel"):
                from troth.engines.files.excel import read_excel
            _fetch_ahead(dataset)
            if isinstance(sheets := read_excel(dataset, sandbox), Absent):
                return sheets, dataset
            relation = with_partitions(sheets, dataset, sandbox)
        case _:
            relation = read_in_parts(dataset, partial(_read, sandbox=sandbox))
    relation = with_causes(replace(relation, size=_guess_rows(dataset)), dataset.table, sandbox)
    if relation.numbering and not dataset.is_numbered:  # as it was copied anyway
        again = partial(with_view, relation, dataset.table, sandbox)
        columns = ", ".join(map(DUCKDB.name, relation.columns)) or "NULL"
        relation = replace(relation, sql=f"(SELECT {columns} FROM {relation.sql})", numbering=None)
    relation = with_view(relation, dataset.table, sandbox)
    if (parts := relation.parts) and parts.added:
        relation = replace(
            relation, parts=replace(parts, added=with_view(parts.added, dataset.table, sandbox))
        )
    return replace(relation, renumber=cache(again), is_temporary=sandbox.is_scratch(relation.sql)), dataset


def _renumbered(dataset: Dataset, sandbox: Sandbox) -> Relation:
    relation, _ = open_table(replace(dataset, covered=None, strictness="numbered"), sandbox)
    assert isinstance(relation, Relation)
    return relation


def _read(dataset: Dataset, sandbox: Sandbox) -> Relation:
    _fetch_ahead(dataset)
    match dataset.format:  # a reader takes a while to import, so only the one that is needed is
        case Format.CSV:
            from troth.engines.files.csv import read_csv

            relation = read_csv(dataset, sandbox)
        case Format.JSON:
            from troth.engines.files.json import read_json

            relation = read_json(dataset, sandbox)
        case _:
            relation = read_parquet(dataset, sandbox)
    return replace(with_partitions(relation, dataset, sandbox), size=_guess_rows(dataset))


def _fetch_ahead(dataset: Dataset) -> None:
    """Download Parquet's footers from a bucket, and all of any text or workbook, which is read repeatedly."""
    if objects := [file for file in dataset.files if isinstance(file, Object)]:
        bucket = objects[0].bucket
        (bucket.fetch_footers if dataset.format is Format.PARQUET else bucket.download_all)(objects)


def _guess_rows(dataset: Dataset) -> int:
    size = sum(file.stat().st_size if isinstance(file, Path) else file.size for file in dataset.files)
    return size // (100 if dataset.format in (Format.CSV, Format.JSON) else 20)


@contextmanager
def _extra(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        hint = f"Install it with: pip install 'troth[{name}]'"
        raise Unreachable(f"The reader for {name.title()} is missing ({error}).", hint) from None
