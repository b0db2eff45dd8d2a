"""`troth profile`: the function, the draft and review file that it writes, and its report."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from troth.base import changes, inputs
from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.text import Style, one_line, plural
from troth.base.textfile import read_existing
from troth.checks.compiler import compile_contract
from troth.contract.reader import read_contract
from troth.contract.variables import conceal
from troth.drafting.builder import contract_yaml, logical_type, stable_id, types_data
from troth.drafting.questions import REVIEW_FILE, Question, review_change
from troth.drafting.relations import (
    FileOf,
    default_server_name,
    relative_path,
    server_data,
    subject,
    table_data,
)
from troth.engines.catalog import Place
from troth.engines.protocol import DEFAULT_TIMEOUT, Settings, require_timeout
from troth.engines.registry import Connections
from troth.profiling.measure import ColumnProfile, Profile
from troth.profiling.questions import open_questions, promised_by
from troth.profiling.survey import Survey, survey
from troth.profiling.target import Declared, Target, find_target
from troth.project.workspace import StrPath, Workspace
from troth.report.base import Display, Report

_HEADER = ("column", "type", "nulls", "distinct", "length", "range", "frequent")
_RIGHT_ALIGNED = ("nulls", "distinct")
_FREQUENT_SHOWN = 3


# A number, a date or a time; an email address; a UUID.
_LIKE_A_VALUE = re.compile(r"[-+]?\d[\d.,:/TZ +-]*|\S+@\S+\.\w+|[\da-fA-F]{8}(-[\da-fA-F]{4,12}){4}")


@dataclass(frozen=True, repr=False)
class ProfileReport(Report):
    """A table's figures and open questions, and the files that were written."""

    written: tuple[Path, ...]
    _full: tuple[Profile, tuple[Question, ...]]
    _without_values: tuple[Profile, tuple[Question, ...]]

    def to_json(self, values: bool = True) -> Any:
        """The data that `--output-format json` writes. Without `values`, no range and no frequent value."""
        return _as_json(*(self._full if values else self._without_values))

    def without_values(self) -> "ProfileReport":
        """The report without any cell's value, for a file that may be committed."""
        return replace(self, _full=self._without_values)

    def to_text(self, display: Display) -> str:
        text = _as_text(*self._full, display.style)
        wrote = "\n".join(f"Wrote {one_line(str(path))}." for path in self.written)
        return f"{text}\n\n{wrote}" if wrote else text


@inputs.recording()
def profile(
    table: StrPath,
    *,
    data: StrPath | None = None,
    server: str | None = None,
    contract: StrPath | None = None,
    output: StrPath | None = None,
    review: StrPath | None = None,
    values: bool = False,
    overwrite: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
    config_file: StrPath | None = None,
) -> ProfileReport:
    """Measure a table, a data file or a contract's table. The arguments are those of `troth profile`.

    `output` is the file for a drafted contract. Raises `TrothError` if the table cannot be measured.
    """
    require_timeout(timeout)
    draft_file = Path(output) if output else None
    review_file = Path(review) if review else None
    _refuse_bad_files(draft_file, review_file, overwrite)
    workspace = Workspace.here(config_file)
    if draft_file:
        inputs.spare(draft_file)  # before any contract is read, since --overwrite may redraft one
    replaced = read_existing(draft_file) if draft_file else None
    contract_file = Path(contract) if contract else None
    target = find_target(os.fspath(table), contract_file, os.fspath(data or "") or None, server, workspace)
    if draft_file and target.declared and not target.server.pinned:
        hint = "Leave out --output to get its open questions, or give --data to draft it afresh."
        raise TrothError(f"{target.name} already has a contract, {target.declared.contract.path}.", hint)
    variables = workspace.variables
    found = _survey(target, Settings(workspace.library.environment, timeout), variables)

    home = draft_file or (target.declared.contract.path if target.declared else None)
    if (home or review) and not values:
        _refuse_values_as_names(found, target.declared)
    path = home or Path("draft.odcs.yaml")
    file_of = _file_finder(found.profile.place, path, target)
    draft = _draft(found, target, path, file_of, workspace)
    against = None if draft_file else target.declared
    declared = against or _read_draft(draft, path)
    compiled = compile_contract(declared.contract, workspace.library, False)
    promised = promised_by(compiled, declared.table, found.relation, found.flavor)

    measured = _annotated(found.profile, against, variables)
    bare = measured.without_values()
    questions = open_questions(measured, found.entry, promised, file_of)
    bare_questions = open_questions(bare, found.entry, promised, file_of)
    edits = [Change(draft_file, replaced, draft)] if draft_file else []
    if home and not review_file:
        review_file = home.with_name(REVIEW_FILE)
    if review_file:
        title = f"Profile of {measured.place}"
        edits.append(review_change(review_file, title, questions if values else bare_questions))
    edits = [edit for edit in edits if edit.after != edit.before]
    changes.apply(edits)
    return ProfileReport(tuple(edit.path for edit in edits), (measured, questions), (bare, bare_questions))


def _survey(target: Target, settings: Settings, variables: Mapping[str, str]) -> Survey:
    try:
        with Connections(settings) as connections:
            engine = connections.engine(target.server)
            return survey(target.name, target.server, target.declared, engine, settings)
    except TrothError as error:
        hint = error.hint and conceal(error.hint, variables)
        raise TrothError(conceal(error.message, variables), hint) from None


def _refuse_bad_files(draft: Path | None, review: Path | None, overwrite: bool) -> None:
    if draft and draft.suffix.lower() not in (".yaml", ".yml"):
        raise TrothError(f"{draft} is not a name for a YAML file.", f"Try {draft.stem}.odcs.yaml.")
    if draft and draft.exists() and not overwrite:
        hint = f"To profile against it, run `troth profile {draft}`. To replace it, pass --overwrite."
        raise TrothError(f"{draft} already exists.", hint)
    if review and review.suffix.lower() != ".md":
        raise TrothError(f"{review} is not a name for a Markdown file.", f"Try {REVIEW_FILE}.")


def _refuse_values_as_names(found: Survey, declared: Declared | None) -> None:
    """Refuse column names that look like values: a file with no header has its first row for names."""
    columns = declared.table.columns if declared else ()
    known = {found.relation.find(str(column.field)) for column in columns}
    for column in found.profile.columns:
        if column.type.loose and column.name not in known and _LIKE_A_VALUE.fullmatch(column.name):
            message = f"The column name `{one_line(column.name)}` looks like a cell's value."
            hint = "If the file has no header, add one. If that is the name, pass --values to write it."
            raise TrothError(message, hint)


def _file_finder(place: Place, path: Path, target: Target) -> FileOf:
    def file_of(parent: Place) -> str | None:
        if parent == place:
            return ""
        files = [
            contract.path
            for contract in target.contracts
            for table in contract.tables
            if table.physical_name == parent.name
            and (table.id or table.name) == stable_id(parent.name)
            and {each.written_schema or "" for each in contract.servers} & {parent.schema}
        ]
        if len(files) != 1:
            return None
        return "" if files[0].resolve() == path.resolve() else relative_path(files[0], path)

    return file_of


def _draft(found: Survey, target: Target, path: Path, file_of: FileOf, workspace: Workspace) -> str:
    place, table = found.profile.place, table_data(found.entry, found.relation, file_of)
    if target.server.pinned:
        servers = [server_data(found.server, default_server_name(workspace.project), place.schema, path)]
    else:  # troth.toml has the server, and may name another schema
        servers, table = [], {"name": place.name, "physicalName": None, **table}
        table["physicalName"] = target.name if target.name.casefold() != place.name.casefold() else None
    id = str(place) if servers else target.name
    return contract_yaml({"id": id, "servers": servers, "schema": [table]})


def _read_draft(text: str, path: Path) -> Declared:
    contract = read_contract(text, path, {})
    if not contract.tables:
        raise TrothError("This table's name cannot be written in a contract, where ${...} is a variable.")
    return Declared(contract, contract.tables[0])


def _annotated(profile: Profile, against: Declared | None, variables: Mapping[str, str]) -> Profile:
    """The profile with variables concealed, and a note on the contract that it was held against."""
    notes = [conceal(note, variables) for note in profile.notes]
    if against:
        notes.append(f"Held against {against.contract.path.as_posix()}. `troth test` is what enforces it.")
    place = profile.place._replace(schema=conceal(profile.place.schema, variables))
    return replace(profile, place=place, notes=tuple(notes))


def _as_json(profile: Profile, questions: Sequence[Question]) -> dict[str, Any]:
    return {
        "formatVersion": 1,
        "table": profile.place.name,
        "schema": profile.place.schema or None,
        "kind": profile.kind,
        "rows": profile.rows,
        "columns": list(map(_column_json, profile.columns)),
        "candidateKeys": list(map(list, profile.keys)),
        "candidateReferences": [
            {
                "column": each.key.columns[0],
                "table": each.key.parent.name,
                "to": each.key.parent_columns[0],
                "rows": each.rows,
                "orphans": each.orphans,
            }
            for each in profile.references
        ],
        "questions": [
            {
                "subject": q.subject,
                "question": q.question,
                "evidence": q.evidence,
                "yaml": q.settle_yaml or None,
            }
            for q in questions
        ],
        "notes": list(profile.notes),
        "queries": profile.queries,
    }


def _column_json(column: ColumnProfile) -> dict[str, Any]:
    return {
        "name": column.name,
        "physicalType": types_data(column.type).get("physicalType"),
        "logicalType": _logical(column),
        "classified": column.classified,
        "nulls": column.nulls,
        "distinct": column.distinct,
        "minLength": column.min_length,
        "maxLength": column.max_length,
        "minimum": column.minimum,
        "maximum": column.maximum,
        "frequent": [{"value": value, "rows": rows} for value, rows in column.frequent],
    }


def _as_text(profile: Profile, questions: Sequence[Question], style: Style) -> str:
    size = f"{profile.kind}, {plural(profile.rows, 'row')}, {plural(len(profile.columns), 'column')}"
    asked = [
        f"  {one_line(f'{q.subject}: {q.question}')} {style(one_line(q.evidence), 'dim')}" for q in questions
    ]
    blocks = [
        [f"{style(one_line(str(profile.place)), 'bold')}  {style(size, 'dim')}"],
        list(_column_table(profile.columns, style)),
        [*map(one_line, _candidate_lines(profile))],
        [style(plural(len(asked), "open question"), "bold", "yellow"), *asked] if asked else [],
        [style(one_line(note), "dim") for note in profile.notes],
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _candidate_lines(profile: Profile) -> Iterator[str]:
    if profile.keys:
        yield f"Candidate keys: {'; '.join(', '.join(key) for key in profile.keys)}"
    for each in profile.references:
        parent = subject(each.key.parent.name, each.key.parent_columns)
        yield f"Candidate reference: {each.key.columns[0]} -> {parent} ({plural(each.orphans, 'orphan')})"


def _column_table(columns: Sequence[ColumnProfile], style: Style) -> Iterator[str]:
    rows = [_HEADER, *map(_cells, columns)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.rjust(width) if title in _RIGHT_ALIGNED else cell.ljust(width)
            for cell, width, title in zip(row, widths, _HEADER, strict=True)
        )
        line = "  " + "  ".join(cells).rstrip()
        yield style(line, "dim") if row is _HEADER else style(line)


def _cells(column: ColumnProfile) -> tuple[str, ...]:
    inferred = f"{logical}?" if (logical := _logical(column)) else "?"
    shown = column.frequent[:_FREQUENT_SHOWN]
    frequent = (f"{_truncated(value, 16)} ({rows:,})" for value, rows in shown if rows > 1)
    return (
        one_line(column.name),
        inferred if column.type.loose else _truncated(types_data(column.type)["physicalType"].lower(), 28),
        *("?" if count is None else f"{count:,}" for count in (column.nulls, column.distinct)),
        _range_text(column.min_length, column.max_length),
        "(withheld)" if column.classified else _range_text(column.minimum, column.maximum),
        ", ".join(frequent),
    )


def _logical(column: ColumnProfile) -> str | None:
    return logical_type(column.read_as) if column.distinct or not column.type.loose else None


def _range_text(low: object, high: object) -> str:
    return " .. ".join(_truncated(str(end), 20) for end in dict.fromkeys((low, high)) if end is not None)


def _truncated(text: str, width: int) -> str:
    text = one_line(text) or repr(text)
    return text if len(text) <= width else text[: width - 1] + "~"
