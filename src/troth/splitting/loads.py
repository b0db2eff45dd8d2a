"""A split inside a dlt load: a resource's bad rows go to a table of their own, and the good ones load.

Keys are of the whole load, so its rows wait on disk until the resource has given its last.
"""

import logging
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from troth.base.errors import TrothError
from troth.checks import measures as m
from troth.checks.model import Check
from troth.checks.rejection import REASONS, ROW, may_reject
from troth.contract.model import Table
from troth.dlt.names import normalized
from troth.engines.frames import Records
from troth.project.workspace import StrPath
from troth.report import terminal
from troth.report.base import Display
from troth.splitting.report import Allowance, SplitReport, TableSplit
from troth.splitting.split import Job
from troth.splitting.spool import Row, Spool, pages_in, rows_in
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.rule_sql import tables_named
from troth.sql.types import Kind
from troth.testing.source import DataSource

if TYPE_CHECKING:
    from dlt.extract import DltResource

log = logging.getLogger("troth")

SUFFIX = "__rejected"


def dlt_split(
    resource: "DltResource",
    path: StrPath,
    *,
    schema_name: str | None = None,
    max_rejected: int | str = "100%",
) -> "DltResource":
    """A dlt resource that loads the rows which keep a contract, and sends the others to `<table>__rejected`.

    It raises `TrothError`, and so fails the load, if the rows lack a required column, if a promise about
    rows cannot be checked, or if more are rejected than `max_rejected`.
    """
    import dlt
    from dlt.extract import DltResource

    if not isinstance(resource, DltResource) or resource.has_dynamic_table_name:
        raise TrothError(
            "dlt_split takes a dlt resource of one table.", "Of a source, pass one of its `resources`."
        )
    job, name = Job.of(path), str(resource.table_name)
    if job.prepared.has_mistakes:
        run = replace(job.prepared.run, gaps=tuple(job.prepared.mistakes))
        raise TrothError("\n\n".join(terminal.problems([run], Display())))
    load = _Load(job, _table_of(job, schema_name, name), resource, Allowance.of(max_rejected))

    def rows() -> Iterator[object]:
        yield from load.items()

    split = dlt.resource(rows, name=resource.name, section=resource.section, selected=resource.selected)
    # The original still runs these, on the rows as they come.
    hints: Any = {
        key: hint for key, hint in (resource._hints or {}).items() if key not in ("incremental", "validator")
    }
    split.merge_hints(hints | {"original_columns": hints.get("columns")})
    return split


def _table_of(job: Job, schema_name: str | None, loaded_as: str) -> Table:
    tables = job.tables(schema_name, None)
    if len(tables) > 1:
        tables = [
            each for each in tables if normalized(each.physical_name.split(".")[-1]) == normalized(loaded_as)
        ]
    if len(tables) != 1:
        raise TrothError(
            f"The contract has no table `{loaded_as}`.", "Name the one that is meant in `schema_name`."
        )
    return tables[0]


@dataclass(frozen=True)
class _Load:
    """The rows that one resource gives, on their way through a split."""

    job: Job
    table: Table
    resource: "DltResource"
    allowance: Allowance

    def items(self) -> Iterator[object]:
        from dlt.extract.hints import HintsMeta
        from dlt.extract.items import DataItemWithMeta
        from dlt.extract.pipe_iterator import PipeIterator

        with tempfile.TemporaryDirectory(prefix="troth-") as scratch:
            spool = Spool(Path(scratch), self.table)
            # To iterate the resource itself would give it a state of its own, and lose its marks.
            with PipeIterator.from_pipes([self.resource._pipe], yield_parents=False) as pipe:
                for each in pipe:
                    if self._is_for_another_table(each.meta):
                        yield DataItemWithMeta(each.meta, each.item)
                        continue
                    if isinstance(each.meta, HintsMeta):
                        yield DataItemWithMeta(each.meta, [])
                    for row in rows_in(each.item):
                        spool.add(row)
            if records := spool.records():
                self._split(records, spool)
                yield from pages_in(spool.valid)
                yield from self._rejected(spool)

    def _is_for_another_table(self, meta: Any) -> bool:
        if hasattr(meta, "file_path"):
            raise TrothError(
                "The resource imports whole files, whose rows cannot be split.", "Yield the rows."
            )
        name = getattr(meta, "table_name", None) or getattr(meta, "hints", {}).get("table_name")
        return name not in (None, self.resource.table_name)

    def _split(self, records: Records, spool: Spool) -> None:
        assert self.job.compiled
        without = [each.promise.key for each in self.job.compiled.checks if not self._is_of_one_load(each)]
        without += [each.promise.key for each in self.job.compiled.gaps if each.promise.depends_on_the_clock]
        run, parts = self.job.run(DataSource(data=records), [self.table], spool.sort, without)
        report = SplitReport(
            run, [TableSplit.of(part, ragged=spool.ragged) for part in parts], self.allowance
        )
        if not report.ok:
            raise TrothError(f"Nothing of {self.table.label} is loaded.\n\n{report.to_text(Display())}")
        if report.tables[0].rejected:
            log.warning("%s", report.to_text(Display()))

    def _is_of_one_load(self, check: Check) -> bool:
        """Whether the rows of one load can break a check by themselves. `troth test` has the others."""
        if any(str(field).startswith("_dlt_") for field in m.fields_of(check.measure)):
            return False
        match measure := check.measure:
            case m.TablePresent():
                return True
            case m.Orphans():
                return False
            case m.Duplicates() if _chooses_among_versions(self.resource):
                return False
            case m.PhysicalType() if DUCKDB.type(measure.field.physical or "").kind is Kind.OTHER:
                return False
            case m.Query() if not _reads_only(measure.sql, self.table):
                return False
        return may_reject(check)

    def _rejected(self, spool: Spool) -> Iterator[object]:
        import dlt

        def variant(page: list[Row], columns: Any) -> object:
            hints: Any = dlt.mark.make_hints(
                table_name=f"{self.resource.table_name}{SUFFIX}",
                write_disposition="append",
                columns=columns,
                schema_contract="evolve",
            )
            hints.update(primary_key=[], merge_key=[], original_columns=columns, nested_hints={})
            return dlt.mark.with_hints(page, hints, create_table_variant=True)

        columns = {name: {"data_type": "text"} for name in (*spool.seen, REASONS)} | {
            ROW: {"data_type": "bigint"}
        }
        for number, page in enumerate(pages_in(spool.rejected)):
            if not number:
                yield variant([], {})  # a variant starts with its resource's columns
            yield variant(page, columns)


def _chooses_among_versions(resource: "DltResource") -> bool:
    """Whether the resource has told dlt which of the rows with one key is to stay."""
    columns = resource.columns
    return isinstance(columns, Mapping) and any("dedup_sort" in hint for hint in columns.values())


def _reads_only(query: str, table: Table) -> bool:
    return all(table.is_called(name) for name in tables_named(query))
