"""Local files on Spark, with the verdicts of the file engine.

That engine finds the files and reads their headers and footers, and Spark reads the rows. Where Spark
meets anything but the plain form of a format, the file engine has the last word: the file is broken, or
troth refuses to read it on Spark.
"""

from collections.abc import Callable
from dataclasses import replace

from troth.base.errors import QueryRefused
from troth.engines.files.csv import read_csv
from troth.engines.files.discovery import Dataset, Format
from troth.engines.files.json import read_json
from troth.engines.files.parquet import joined, schemas_of
from troth.engines.files.sandbox import Sandbox
from troth.engines.spark.connection import Connection
from troth.engines.spark.files import csv, json, parquet
from troth.engines.spark.files.loading import Irregular, Loader, refused, with_view
from troth.sql.relation import Relation


def read_table(connection: Connection, dataset: Dataset, sandbox: Sandbox) -> tuple[Relation, Dataset]:
    """Spark's way to read a table, for `FileTables`."""
    # The lines that parse would be in a copy, which the executors cannot see.
    loader = Loader(connection, replace(dataset, strictness="strict"))
    match dataset.format:
        case Format.CSV:
            rows = _read_text(loader, sandbox, csv.read, read_csv)
        case Format.JSON:
            rows = _read_text(loader, sandbox, json.read, read_json)
        case Format.PARQUET:
            schemas = schemas_of(dataset, sandbox)
            rows = parquet.read(loader, schemas, joined(schemas, dataset, sandbox))
        case _:
            raise refused(dataset, f"It is of the format {dataset.format.value[0]}.")
    return with_view(loader.named(rows), dataset.table, connection), dataset


def _read_text(
    loader: Loader,
    sandbox: Sandbox,
    on_spark: Callable[[Loader], Relation],
    on_duckdb: Callable[[Dataset, Sandbox], Relation],
) -> Relation:
    try:
        return on_spark(loader)
    except QueryRefused as error:
        if "FAILED_READ_FILE" in error.message:
            on_duckdb(loader.dataset, sandbox)
        raise
    except Irregular as irregular:
        checked = on_duckdb(loader.dataset, sandbox)
        expected = irregular.otherwise.notes if irregular.otherwise else ()
        news = [note for note in checked.notes if note not in expected]
        if news or not irregular.otherwise:
            raise refused(loader.dataset, " ".join([irregular.reason, *news])) from None
        return replace(irregular.otherwise, inexact=checked.inexact)
