"""The report of `troth profile`, for a terminal and as JSON."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from troth.base.text import Style, first_few, one_line, plural
from troth.checks.results import Result
from troth.drafting.builder import logical_type, types_data
from troth.drafting.questions import Question, heading, joined, ranked
from troth.drafting.relations import subject
from troth.profiling.measure import ColumnProfile, Profile
from troth.profiling.questions import mixed_types
from troth.report.base import Display, Report

_HEADER = ("column", "type", "nulls", "distinct", "length", "range", "frequent")
_TABLES_HEADER = ("table", "rows", "columns", "candidate key", "questions")
_RIGHT_ALIGNED = ("nulls", "distinct", "rows", "columns", "questions")
_FREQUENT_SHOWN = 3
_FILES_SHOWN = 3


@dataclass(frozen=True)
class Figures:
    """One table's profile and its open questions."""

    profile: Profile
    questions: Sequence[Question]


@dataclass(frozen=True, repr=False)
class ProfileReport(Report):
    """The figures and open questions of one table or of many, and the files that were written."""

    written: tuple[Path, ...]
    _full: Sequence[Figures]
    _without_values: Sequence[Figures]
    _is_whole: bool
    _left_out: Mapping[str, str]
    """The relations that were not measured, each with the reason."""
    _has_failures: bool
    _require_names: Callable[[], None]
    """Raises `TrothError` if a column's name may be a cell's value."""

    @property
    def result(self) -> Result:
        return "error" if self._has_failures else "passed"

    def to_json(self, values: bool = True) -> Any:
        """The data that `--output-format json` writes. Without `values`, no range and no frequent value."""
        tables = [
            _as_json(each.profile, each.questions)
            for each in (self._full if values else self._without_values)
        ]
        if not self._is_whole:
            return {"formatVersion": 1, **tables[0]}
        left_out = [{"relation": name, "reason": reason} for name, reason in self._left_out.items()]
        return {"formatVersion": 1, "tables": tables, "leftOut": left_out}

    def without_values(self) -> "ProfileReport":
        """The report without any cell's value, for a file that may be committed."""
        self._require_names()
        return replace(self, _full=self._without_values)

    def to_text(self, display: Display) -> str:
        style = display.style
        blocks = _of_many(self._full, style) if self._is_whole else _of_one(self._full[0], style)
        left_out = [
            f"{style('left out', 'yellow')}  {one_line(f'{name}: {why}')}"
            for name, why in self._left_out.items()
        ]
        return "\n\n".join("\n".join(block) for block in (*blocks, left_out, list(self._closing())) if block)

    def _closing(self) -> Iterator[str]:
        drafts = [path for path in self.written if path.suffix.lower() != ".md"]
        if len(drafts) > _FILES_SHOWN:
            yield f"Wrote {plural(len(drafts), 'contract')} in {one_line(os.path.commonpath(drafts))}."
        shown = (path for path in self.written if len(drafts) <= _FILES_SHOWN or path not in drafts)
        yield from (f"Wrote {one_line(str(path))}." for path in shown)
        if any(question.contract for each in self._full for question in each.questions):
            yield "Answer the questions with `troth review`, or in `troth edit`."
        elif self._is_whole and any(each.questions for each in self._full):
            yield "With --output FOLDER, each table gets a contract to answer them in."


def _as_json(profile: Profile, questions: Sequence[Question]) -> dict[str, Any]:
    return {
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
        "notes": [*profile.notes, *_remarks(profile)],
        "queries": profile.queries,
    }


def _column_json(column: ColumnProfile) -> dict[str, Any]:
    return {
        "name": column.name,
        "physicalType": types_data(column.type).get("physicalType"),
        "logicalType": _logical(column),
        "classified": column.classified,
        "mixedTypes": dict(column.mixed) or None,
        "nulls": column.nulls,
        "distinct": column.distinct,
        "minLength": column.min_length,
        "maxLength": column.max_length,
        "minimum": column.minimum,
        "maximum": column.maximum,
        "frequent": [{"value": value, "rows": rows} for value, rows in column.frequent],
    }


def _of_one(figures: Figures, style: Style) -> list[list[str]]:
    profile = figures.profile
    size = f"{profile.kind}, {plural(profile.rows, 'row')}, {plural(len(profile.columns), 'column')}"
    asked = [_asked(group, style) for like in ranked(figures.questions) for group in joined(like)]
    return [
        [f"{style(one_line(str(profile.place)), 'bold')}  {style(size, 'dim')}"],
        list(_aligned([_HEADER, *map(_cells, profile.columns)], style)),
        [*map(one_line, (*_candidate_lines(profile), *_remarks(profile)))],
        [style(plural(len(asked), "open question"), "bold", "yellow"), *asked] if asked else [],
        [style(one_line(note), "dim") for note in profile.notes],
    ]


def _asked(group: Sequence[Question], style: Style) -> str:
    columns = f" ({first_few([each.column or '' for each in group])})" if len(group) > 1 else ""
    return f"  {one_line(': '.join(heading(group)))} {style(one_line(group[0].evidence + columns), 'dim')}"


def _of_many(tables: Sequence[Figures], style: Style) -> list[list[str]]:
    def cells(figures: Figures) -> tuple[str, ...]:
        profile = figures.profile
        key = _truncated(", ".join(profile.keys[0]), 40) if profile.keys else ""
        counts = (f"{count:,}" for count in (profile.rows, len(profile.columns)))
        return one_line(str(profile.place)), *counts, key, f"{len(joined(figures.questions)):,}"

    topics = [(like, len(joined(like))) for like in ranked(q for each in tables for q in each.questions)]
    total = sum(count for _, count in topics)
    overview = [
        f"  {count:>{len(str(total))}}  {one_line(like[0].topic or like[0].question)} "
        + style(one_line(first_few([each.subject for each in like], 2)), "dim")
        for like, count in topics
    ]
    return [
        list(_aligned([_TABLES_HEADER, *map(cells, tables)], style)),
        [one_line(f"{each.profile.place}: {remark}") for each in tables for remark in _remarks(each.profile)],
        [style(plural(total, "open question"), "bold", "yellow"), *overview] if total else [],
        [
            style(one_line(f"{each.profile.place}: {note}"), "dim")
            for each in tables
            for note in each.profile.notes
        ],
    ]


def _remarks(profile: Profile) -> Iterator[str]:
    """What is worth knowing of the data, and is nothing to promise."""
    if not profile.rows:
        yield "It is empty, so its data suggests nothing yet."
        return
    for column in profile.columns:
        if column.mixed:
            yield f"{column.name} has mixed types: {mixed_types(column)}."
        if column.ambiguous:
            yield str(column.ambiguous[0])
    if unused := [each.name for each in profile.columns if each.nulls == profile.rows]:
        yield f"NULL in every row: {first_few(unused)}."
    if blank := [f"{each.name} ({plural(each.blanks, 'row')})" for each in profile.columns if each.blanks]:
        yield f"Empty text, which `required` lets pass: {first_few(blank)}."


def _candidate_lines(profile: Profile) -> Iterator[str]:
    if profile.keys:
        yield f"Candidate keys: {'; '.join(', '.join(key) for key in profile.keys)}"
    for each in profile.references:
        parent = subject(each.key.parent.name, each.key.parent_columns)
        yield f"Candidate reference: {each.key.columns[0]} -> {parent} ({plural(each.orphans, 'orphan')})"


def _aligned(rows: Sequence[tuple[str, ...]], style: Style) -> Iterator[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.rjust(width) if title in _RIGHT_ALIGNED else cell.ljust(width)
            for cell, width, title in zip(row, widths, rows[0], strict=True)
        )
        line = "  " + "  ".join(cells).rstrip()
        yield style(line, "dim") if row is rows[0] else style(line)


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
