"""The gate's report as a comment for a pull request: one screen, the worst first, and the rest folded."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from textwrap import shorten
from typing import NamedTuple

from troth.base.findings import Finding, Severity
from troth.base.text import fenced, markdown, markdown_message, markdown_table, plural
from troth.comparing import report as comparisons
from troth.diff import report as differences
from troth.diff.model import Difference, Revision
from troth.gate.stages import SEVERITIES, Stage, findings_of, revisions_of
from troth.report import findings
from troth.report import markdown as runs_as_markdown
from troth.report.folding import folded

_LIMIT = 60_000  # GitHub refuses a comment of over 65,536 characters
_FOLDED_LINES = 150
_WORST = 6
_SETTINGS = 4
_CHARACTERS = 500
_ROWS_SHOWN = 50


class _Item(NamedTuple):
    """Something that a reviewer should know of."""

    severity: Severity
    label: str
    text: str
    where: str
    finding: Finding | None = None
    """The finding that it is, if it says all of that."""


def comment(stages: Sequence[Stage], verdict: str, verbose: bool) -> str:
    revisions = revisions_of(stages)
    settings = [
        each.message for revision in revisions if revision.is_of_settings for each in revision.differences
    ]
    items = _worst_first(_items(stages, verbose))
    table = markdown_table(
        ("Stage", "Result", "Detail"), [(s.name, s.result, _short(s.detail)) for s in stages]
    )
    blocks = [
        f"## Data contracts: {verdict}",
        _listed([f"**Settings:** {markdown_message(_short(each))}" for each in settings], _SETTINGS),
        _listed(list(map(_line, items)), _WORST),
        table,
        markdown_message(" ".join(note for stage in stages for note in stage.notes)),
    ]
    head = "\n\n".join(filter(None, blocks))
    told = {item.finding for item in items[:_WORST]}
    sections = list(_fitting(_sections(stages, revisions, told, verbose), _LIMIT - len(head), verbose))
    return "\n\n".join(
        [head, "<details><summary>More</summary>", *sections, "</details>"] if sections else [head]
    )


def _items(stages: Sequence[Stage], verbose: bool) -> Iterator[_Item]:
    """What blocks or warns, and the breaks, reviews and new rows that were let through."""
    for stage in stages:
        if stage.error:
            yield _Item("error", f"{stage.name} could not tell", stage.error, "")
        changes = [each for revision in stage.revisions for each in revision.differences]
        # Tables are compared parents first, which puts causes before their effects.
        order = {(each.contract, each.table): at for at, each in enumerate(stage.comparisons)}
        changes.sort(key=lambda each: order.get((each.contract, each.table or ""), 0))
        for each in filter(_is_notable, changes):
            text = " ".join(filter(None, (each.message, *differences.impact(each), each.hint)))
            yield _Item(each.severity, each.change.capitalize(), text, str(each.span))
        told = {each.finding for each in changes}
        others = (each for each in findings_of(stage) if each.severity != "info" and each not in told)
        for found in folded(others, verbose):
            text = " ".join(filter(None, (found.message, found.hint)))
            yield _Item(
                found.severity,
                f"{stage.name} {found.severity}",
                text,
                str(found.span),
                found if _short(text) == text else None,
            )


def _is_notable(difference: Difference) -> bool:
    """New rows break nothing, but they move every total, so a reviewer should see them."""
    return difference.change in ("breaking", "review") or difference.rule == "rows-added"


def _worst_first(items: Iterable[_Item]) -> list[_Item]:
    """Among those that are equally bad, the labels take turns, so that many of one kind hide no other."""
    seen, ranked = Counter[str](), []
    for item in items:
        seen[item.label] += 1
        ranked.append((SEVERITIES.index(item.severity), seen[item.label], item))
    return [item for *_, item in sorted(ranked, key=lambda each: each[:2])]


def _line(item: _Item) -> str:
    where = f" ({markdown(item.where)})" if item.where else ""
    return f"**{item.label}:** {markdown_message(_short(item.text))}{where}"


def _listed(lines: list[str], most: int) -> str:
    more = [f"And {len(lines) - most:,} more, below."] if len(lines) > most else []
    return "\n".join(f"- {line}" for line in (*lines[:most], *more))


def _short(text: str) -> str:
    return shorten(text, _CHARACTERS, placeholder=" …")


def _sections(
    stages: Sequence[Stage], revisions: Sequence[Revision], told: Collection[Finding | None], verbose: bool
) -> Iterator[str]:
    """What blocks comes first, so that it is never cut."""
    changed = [each for each in revisions if not differences.is_only_new(each)]
    blocking = [
        each
        for each in changed
        if any(d.severity == "error" for d in each.differences) or each.is_of_settings
    ]
    yield from map(_of_revision, blocking)
    for stage in sorted(stages, key=lambda stage: not stage.is_bad):
        if stage.error:
            yield f"### {stage.name}\n\n{fenced(stage.error, 'text')}"
        shown = folded((each for each in stage.findings if each.severity != "info"), verbose)
        if found := sorted(
            (each for each in shown if each not in told), key=lambda each: each.severity != "error"
        ):
            more = f"\n\nAnd {len(found) - _ROWS_SHOWN:,} more." if len(found) > _ROWS_SHOWN else ""
            yield f"### {stage.name}\n\n{findings.as_table(found[:_ROWS_SHOWN])}{more}"
        yield from (
            comparisons.as_markdown(each)
            for each in comparisons.worst_first(stage.comparisons)
            if not each.is_same
        )
        runs = sorted(stage.runs, key=lambda run: run.result not in ("failed", "error"))
        yield from runs_as_markdown.sections(runs, verbose)
    yield from (_of_revision(each) for each in changed if each not in blocking)
    yield from map(markdown, differences.new_contracts(revisions))


def _of_revision(revision: Revision) -> str:
    title = markdown(f"Changes to {revision.contract} {differences.versions(revision)}")
    advice = markdown(differences.bump(revision) or "")
    return "\n\n".join(filter(None, [f"### {title}", differences.changes_table(revision), advice]))


def _fitting(sections: Iterator[str], room: int, verbose: bool) -> Iterator[str]:
    lines, left_out = 0, 0
    for section in sections:
        if len(section) < room - 200 and (verbose or lines < _FOLDED_LINES):
            yield section
            room, lines = room - len(section) - 2, lines + section.count("\n") + 2
        else:
            left_out += 1
    if left_out:
        yield f"{plural(left_out, 'more section')} did not fit. The job's log has them all."
