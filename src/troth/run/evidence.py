"""What a failed check shows of its bad rows: the SQL that selects them, and a few of them."""

from contextlib import suppress
from dataclasses import dataclass, replace

from troth.base.errors import TrothError
from troth.checks.measures import fields_of
from troth.checks.rejection import FILE, ROW
from troth.checks.results import Outcome
from troth.contract.model import Field
from troth.engines.protocol import Row
from troth.run.binding import Task
from troth.run.execution import Executor
from troth.sql.flavor import Flavor
from troth.sql.lowering import source_of
from troth.sql.relation import FILE_INDEX, ROW_NUMBER, Numbering, Relation
from troth.sql.values import Value

SAMPLE_ROWS = 5
SAMPLE_COLUMNS = 12
SAMPLE_CHARACTERS = 100
_LISTED_LINES = 20
_WIDE_SOURCE = 5_000  # characters, which is some 200 columns
_WIDE_FAILURES = 50
_SMALL = 20_000  # rows
# As text, a file's bytes are ASCII and escapes such as \x0A. In UTF-16 each other byte is zero.
_LINES = r"string_split_regex(replace(CAST(content AS TEXT), '\x00', ''), '(\\x0D)*\\x0A|\\x0D')"


@dataclass
class Evidence:
    """Gives the outcomes of one run their SQL and their bad rows."""

    executor: Executor
    with_samples: bool
    _wide_failures: int = 0

    def added(self, outcome: Outcome, task: Task) -> Outcome:
        if is_wide(task):
            self._wide_failures += outcome.status != "passed"
            if outcome.status == "passed" or self._wide_failures > _WIDE_FAILURES:
                return outcome
        outcome = replace(outcome, sql=_sql_of(task))
        is_broken = outcome.found is not None and outcome.status != "passed"
        if not (is_broken and task.lowered.rows) or task.scope.relation.is_partial:
            return outcome
        with suppress(TrothError):  # the verdict stands without it
            if self.with_samples:
                outcome = replace(outcome, samples=_samples(task, self.executor))
            if not outcome.sql or _is_small_text(task.scope.relation):
                outcome = _by_lines(outcome, task, self.executor)
        return outcome


def is_wide(task: Task) -> bool:
    """Whether its SQL lists so many of a file's columns that a copy for each check would swamp the run."""
    return len(task.scope.source) > _WIDE_SOURCE


def _is_small_text(relation: Relation) -> bool:
    """Whether it is a text file whose lines can be numbered in no time, which takes a copy of it."""
    is_text = relation.kind == "file" and any(type.loose for type in relation.columns.values())
    return is_text and (relation.size or 0) <= _SMALL


def _sql_of(task: Task) -> str | None:
    """The query to show. None if it could not be run afterwards, or would not read all the rows."""
    sql = task.lowered.evidence
    is_gone = any(each.is_temporary and each.sql in sql for each in task.relations)
    return None if is_gone or task.scope.relation.is_partial else sql


def _samples(task: Task, executor: Executor) -> tuple[dict[str, str | None], ...]:
    """A few of the rows behind a failure. Only declared columns can be known not to be classified."""
    assert task.check.table
    relation, flavor = task.scope.relation, task.scope.flavor
    at_fault = {field.lineage[0] for field in fields_of(task.check.measure)}
    columns = sorted(task.check.table.columns, key=lambda c: (not c.is_primary_key, c.field not in at_fault))
    hidden = {relation.find(str(column.field)) for column in columns if column.is_sensitive}
    names = [name for column in columns if (name := relation.find(str(column.field))) and name not in hidden]
    names = names[:SAMPLE_COLUMNS]
    numbering, rows = _first_rows(
        task, executor, [_cell(name, relation, flavor) for name in names], SAMPLE_ROWS
    )

    def place(row: Row) -> dict[str, str]:
        if not numbering:
            return {}
        return ({FILE: numbering.files[row[-2]]} if len(numbering.files) > 1 else {}) | {ROW: str(row[-1])}

    return tuple({**place(row), **dict(zip(names, row, strict=False))} for row in rows)


def _by_lines(outcome: Outcome, task: Task, executor: Executor) -> Outcome:
    """Name the first file's bad lines. Where the rows were read from a copy, they stand for the query too."""
    numbering, rows = _first_rows(task, executor, [], _LISTED_LINES)
    if not (numbering and rows):
        return outcome
    file, flavor = numbering.files[rows[0][0]], task.scope.flavor
    lines = [str(line) for index, line in rows if index == rows[0][0]]
    some = ", ".join(lines[:SAMPLE_ROWS]) + (" and others" if len(lines) > SAMPLE_ROWS else "")
    place = f"In {file}, see {numbering.unit}{'s' if len(lines) > 1 else ''} {some}."
    outcome = replace(outcome, hint=f"{outcome.hint} {place}" if outcome.hint else place, names_lines=True)
    if outcome.sql or numbering.unit != "line" or file.lower().endswith(".gz") or "://" in file:
        return outcome
    source = f"read_blob({flavor.text(file)}), unnest([{', '.join(lines)}]) AS bad(line)"
    return replace(outcome, sql=f"SELECT line, {_LINES}[line] AS text FROM {source}")


def _first_rows(
    task: Task, executor: Executor, cells: list[str], limit: int
) -> tuple[Numbering | None, list[Row]]:
    """Those cells of the first bad rows. Rows of files end with their file's index and their number."""
    assert task.lowered.rows
    relation, order = task.scope.relation, ""
    if relation.renumber and not relation.numbering:
        with suppress(TrothError):
            relation = relation.renumber()
    numbering = relation.numbering if relation.kind == "file" else None
    if numbering:
        cells, order = [*cells, FILE_INDEX, ROW_NUMBER], f" ORDER BY {FILE_INDEX}, {ROW_NUMBER}"
    rows = replace(task.lowered.rows, source=source_of(relation, task.scope.flavor))
    return numbering, executor.fetch(f"{rows.select(', '.join(cells))}{order} LIMIT {limit}") if cells else []


def _cell(name: str, relation: Relation, flavor: Flavor) -> str:
    value = Value(flavor, flavor.name(name), relation.columns[name], Field(name))
    return flavor.prefix.format(value.text, str(SAMPLE_CHARACTERS))
