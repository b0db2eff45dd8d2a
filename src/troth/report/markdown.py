"""Runs as Markdown, fit for a pull request."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from troth.base.text import fenced, first_few, markdown, markdown_table
from troth.checks.results import Run
from troth.report.folding import alike
from troth.report.terminal import remedy, tally, upstream_failures, verdict

_ORDER = ("failed", "error", "mistake", "warning", "unchecked", "waived")
_HEADER = ("Result", "Subject", "What", "Where")


class _Row(NamedTuple):
    """A row of a run's table."""

    result: str
    subject: str
    what: str
    where: str


def render(runs: Sequence[Run], verbose: bool = False) -> str:
    upstream = "\n".join(f"- {markdown(sentence)}" for sentence in upstream_failures(runs))
    head = [f"## {verdict(runs)[0]}", markdown(tally(runs)), *filter(None, [upstream])]
    return "\n\n".join([*head, *sections(runs, verbose)])


def sections(runs: Sequence[Run], verbose: bool) -> Iterator[str]:
    """A section for each run in which something is amiss, and then one for what repeats word for word."""
    rows = [_rows(run) for run in runs]
    groups = alike((row for own in rows for row in own), _likeness, verbose)
    repeated = [group for group in groups if len(group) > 1]
    gathered = {row for group in repeated for row in group}
    for run, own in zip(runs, rows, strict=True):
        if left := [row for row in own if row not in gathered]:
            yield "\n\n".join(_section(run, left))
    if repeated:
        yield f"### In many places\n\n{markdown_table(_HEADER, list(map(_as_one, repeated)))}"


def _rows(run: Run) -> list[_Row]:
    rows = [
        *([_Row("error", "", run.error, run.path)] if run.error else []),
        *(
            _Row(o.status, o.promise.subject, f"{o.reason} {o.hint or ''}", str(o.promise.span))
            for o in run.outcomes
        ),
        *(
            _Row(g.kind, g.promise.subject, f"{g.reason} {remedy(g) or ''}", str(g.promise.span))
            for g in run.gaps
        ),
        *(_Row("warning", "", f"{f.message} {f.hint or ''}", str(f.span)) for f in run.findings),
    ]
    return sorted((row for row in rows if row.result in _ORDER), key=lambda row: _ORDER.index(row.result))


def _likeness(row: _Row) -> tuple[str, str] | None:
    """What rows must share to be one. Whatever is broken keeps its own."""
    return (row.result, row.what) if row.result in ("warning", "unchecked", "waived") else None


def _as_one(rows: list[_Row]) -> tuple[str, ...]:
    subjects = first_few(list(dict.fromkeys(row.subject for row in rows if row.subject)), 3)
    return rows[0]._replace(subject=subjects, where=first_few([row.where for row in rows], 1))


def _section(run: Run, rows: list[_Row]) -> Iterator[str]:
    yield "### " + markdown((run.contract_id or run.path) + run.on_server)
    yield markdown_table(_HEADER, list(rows))
    if queries := [outcome.sql for outcome in run.outcomes if outcome.status == "failed" and outcome.sql]:
        yield "<details><summary>The SQL behind the failures</summary>"
        yield fenced(";\n\n".join(queries), "sql")
        yield "</details>"
