"""A split inside a dlt load: a resource's bad rows go to a table of their own, and the good ones load."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import partial
from itertools import filterfalse
from typing import TYPE_CHECKING

from troth.base.errors import TrothError
from troth.base.text import first_few
from troth.checks import measures as m
from troth.checks.conditions import Bound, InRange
from troth.checks.model import Check, Subject
from troth.checks.rejection import fitting, may_reject
from troth.contract.model import Logical, Table
from troth.dlt.names import normalized
from troth.project.workspace import StrPath
from troth.report import terminal
from troth.report.base import Display
from troth.splitting.report import Allowance, SplitReport, TableSplit
from troth.splitting.split import Job
from troth.splitting.spool import Spool
from troth.sql.conversion import capacity, target_of
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.rule_sql import tables_named
from troth.sql.types import LOOSE_TEXT, Kind
from troth.sql.values import Value
from troth.testing.source import DataSource

if TYPE_CHECKING:
    from dlt.extract import DltResource

log = logging.getLogger("troth")

_OF_PYTHON: Mapping[Logical | None, InRange] = {
    Logical.DATE: InRange(Bound(date.min), Bound(date.max)),
    Logical.TIMESTAMP: InRange(*(Bound(end.replace(tzinfo=UTC)) for end in (datetime.min, datetime.max))),
}


def dlt_split(
    resource: "DltResource",
    path: StrPath,
    *,
    schema_name: str | None = None,
    max_rejected: int | str = "100%",
) -> "DltResource":
    """Make a dlt resource load the rows that keep a contract, and send the others to `<table>__rejected`.

    The load fails with `TrothError` if the rows lack a required column, if a promise about rows cannot be
    checked, or if more are rejected than `max_rejected`. It returns the resource, as `add_map` does.
    """
    from troth.splitting.step import SplitStep

    if not SplitStep.suits(resource):
        hint = "Of a source, pass one of its `resources`."
        raise TrothError("dlt_split takes a dlt resource of one table.", hint)
    job = Job.of(path)
    if job.prepared.has_mistakes:
        run = replace(job.prepared.run, gaps=tuple(job.prepared.mistakes))
        raise TrothError("\n\n".join(terminal.problems([run], Display())))
    table, allowance = _table_of(job, schema_name, str(resource.table_name)), Allowance.of(max_rejected)
    return SplitStep(table, partial(_split, _with_capacities(job, table), table, allowance)).add_to(resource)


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


def _with_capacities(job: Job, table: Table) -> Job:
    """The job, in which a value that dlt could not load is a bad one. It would fail the whole load."""
    assert job.compiled
    subject, more = Subject(job.compiled.contract, table), []
    for column in table.columns:
        value = Value(DUCKDB, "", LOOSE_TEXT, column.field)
        if condition := capacity(value, target_of(value, column)) or _OF_PYTHON.get(value.meant):
            more.append(fitting(subject, column, condition))
    compiled = replace(job.compiled, checks=(*job.compiled.checks, *more))
    return replace(job, prepared=replace(job.prepared, compiled=compiled))


def _split(job: Job, table: Table, allowance: Allowance, spool: Spool, has_versions: bool) -> None:
    """Sort the rows that have come. With `has_versions`, dlt is to choose among those that share a key."""
    assert job.compiled
    beyond = [each for each in job.compiled.checks if _needs_more(each, has_versions)]
    if left := [each.promise.key for each in beyond if each.table is table]:
        log.warning("dlt_split rejects no row for %s. Run `troth test` after the load.", first_few(left))
    without = [each.promise.key for each in (*beyond, *filterfalse(_rejects, job.compiled.checks))]
    without += [each.promise.key for each in job.compiled.gaps if each.promise.depends_on_the_clock]
    run, parts = job.run(DataSource(data=spool.records()), [table], spool.sort, without)
    report = SplitReport(run, [TableSplit.of(part, ragged=spool.ragged) for part in parts], allowance)
    if not report.ok:
        raise TrothError(f"Nothing of {table.label} is loaded.\n\n{report.to_text(Display())}")
    if report.tables[0].rejected:
        log.warning("%s", report.to_text(Display()))


def _rejects(check: Check) -> bool:
    """Whether a check is about the rows that a resource gives. dlt adds its own columns later."""
    if not check.table or any(str(field).startswith("_dlt_") for field in m.fields_of(check.measure)):
        return False
    return may_reject(check) or isinstance(check.measure, m.TablePresent)


def _needs_more(check: Check, has_versions: bool) -> bool:
    """Whether it takes more than the rows of one load to tell which of them break a check."""
    if not (check.table and _rejects(check)):
        return False
    match measure := check.measure:
        case m.Duplicates():
            return has_versions
        case m.PhysicalType():
            return DUCKDB.type(measure.field.physical or "").kind is Kind.OTHER
        case m.Query():
            return not all(map(check.table.is_called, tables_named(measure.sql)))
    return isinstance(measure, m.Orphans)
