"""What stands beside a part of the form: lint's findings, the promises in words, and the open questions."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from nicegui import ui

from troth.base.errors import TrothError
from troth.base.findings import Finding
from troth.base.text import first_few
from troth.base.yamledit.tree import Location
from troth.checks import measures as m
from troth.checks.model import Check, Gap
from troth.checks.results import Outcome, Run
from troth.drafting.merging import Merger, entries
from troth.drafting.questions import Question, heading, yaml_of
from troth.editor.checks import Linted
from troth.editor.document import Version
from troth.editor.widgets import FIELD, box, button, markup, text
from troth.reviewing.answers import example_of

Answer = Callable[[list[Question], str], Any]
_OF_SHAPE = (m.TablePresent, m.TableKind, m.Undeclared, m.ColumnPresent, m.LogicalType, m.PhysicalType)


class Said(NamedTuple):
    """A promise in words, with its verdict if this very text has been tested."""

    text: str
    status: str


@dataclass
class Notes:
    findings: list[Finding] = field(default_factory=list)
    promises: list[Said] = field(default_factory=list)
    questions: list[Question] = field(default_factory=list)


@dataclass
class Slot:
    """Room in the form for the notes at a location, and for those below it that have none."""

    element: ui.element
    is_summary: bool
    shown: Notes = field(default_factory=Notes)

    def show(self, notes: Notes, answer: Answer) -> None:
        if notes == self.shown:
            return
        self.shown = notes
        with self.element.clear():
            if notes.findings or notes.promises:
                ui.html(markup("notes", findings=notes.findings, promises=notes.promises))
            for each in notes.questions:
                question_row([each], answer, is_named=each.subject.endswith(")"))


def distribute(
    slots: Mapping[Location, Slot],
    version: Version,
    linted: Linted,
    runs: Sequence[Run],
    questions: Sequence[Question],
    path: str,
) -> dict[Location, Notes]:
    """The notes for each slot. A finding goes to the nearest, and the rest only to one of their own part."""
    notes = {location: Notes() for location in slots}

    def nearest(location: Location, is_own: bool) -> Notes:
        for end in range(len(location), -1, -1):
            if location[:end] in slots:
                is_lost = (
                    is_own
                    and any(isinstance(step, int) for step in location[end:])
                    and not slots[location[:end]].is_summary
                )
                is_elsewhere = not end and len(location) > 1 and location[0] != "description"
                return Notes() if is_lost or is_elsewhere else notes[location[:end]]
        return Notes()

    for finding in linted.findings:
        if finding.span.path == path:
            location = version.location_of(finding.span)
            is_of_entry = finding.rule == "schema-missing-key"  # which starts where its first key does
            nearest(location[:-1] if is_of_entry else location, False).findings.append(finding)
    verdicts = {each.promise.key: each for run in runs for each in run.outcomes}
    promised: list[Check | Gap] = [*linted.compiled.checks, *linted.compiled.gaps] if linted.compiled else []
    for each in promised:
        if each.promise.span.path == path and (said := _said(each, verdicts.get(each.promise.key))):
            location = version.location_of(each.promise.span)
            nearest(_part(location), True).promises.append(said)
    for question, location in _located(questions, version):
        nearest(location, True).questions.append(question)
    return notes


def question_row(group: list[Question], answer: Answer, is_named: bool) -> None:
    first, (subject, wording) = group[0], heading(group)
    columns = f" {first_few([each.column or '' for each in group], 12)}." if len(group) > 1 else ""
    with box("question") as row:
        with box("asked"):
            text(f"{subject}: {wording}" if is_named else wording, tag="strong")
            text(f" {first.evidence.replace('`', '')}{columns}", "muted", "span")
            if proposed := _proposed(first):
                text(proposed, "proposed")
        if first.proposal and not first.takes_yes:
            stated = ui.input(placeholder=(example_of(first) or "").partition(". ")[0]).props(FIELD)
            stated.on("keydown.enter", lambda: answer(group, stated.value))
            stated.props["aria-label"] = f"Answer: {subject}: {wording}"
            button("Apply", lambda: answer(group, stated.value), "small")
        for word in ("Yes", "No") if first.proposal and first.takes_yes else ("No",):
            element = button(
                word if first.proposal else "Dismiss", partial(answer, group, word.lower()), "small once"
            )
            element.props["aria-label"] = f"{word}: {subject}: {wording}"
    row.props["title"] = yaml_of(group)


def _proposed(question: Question) -> str:
    """The value that a yes would write, where the question does not say it."""
    match question.proposal:
        case {"properties": [{"enum": list(values)}]} if not question.lacks_values:
            return ", ".join(str(each.get("value")) for each in values if isinstance(each, dict))
        case {"dataGranularityDescription": str(grain)} if not question.has_blank:
            return grain
    return ""


def _said(entry: Check | Gap, outcome: Outcome | None) -> Said | None:
    """Nothing for a promise that a field or a tick already states, unless it is not kept."""
    if isinstance(entry, Gap):
        return Said(f"Not checked. {entry.reason}", "unchecked") if entry.kind == "unchecked" else None
    if outcome and outcome.status not in ("passed", "skipped"):
        return Said(outcome.reason, outcome.status)
    is_ticked = entry.promise.category == "schema" and (entry.counts_nulls or entry.constraint)
    if is_ticked or isinstance(entry.measure, _OF_SHAPE):
        return None
    return Said(f"Expects {entry.expected}.", outcome.status if outcome else "")


def _part(location: Location) -> Location:
    """The table, column or other entry that a location is in."""
    ends = [
        end for end, step in enumerate(location, 1) if isinstance(step, int) and location[end - 2] != "enum"
    ]
    return location[: max(ends, default=0)]


def _located(questions: Iterable[Question], version: Version) -> Iterator[tuple[Question, Location]]:
    contract = Merger(version.data)
    places: dict[int, Location] = {}
    for index, table in enumerate(entries(contract.data, "schema")):
        places[id(table)] = ("schema", index)
        places |= {
            id(each): ("schema", index, "properties", at)
            for at, each in enumerate(entries(table, "properties"))
        }
    for question in questions:
        with suppress(TrothError):
            table, named = contract.table_of(question), entries(question.proposal, "properties")
            name = named[0].get("name") if len(named) == 1 else question.subject.partition(".")[2]
            yield question, places[id(contract.column(table, str(name)) or table)]
