"""The top of a contract's page: why its result is what it is, and what else deserves attention."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from troth.history.reader import CheckState
from troth.history.records import TrackRecord
from troth.site.model import Entry

_TONES = ("mistake", "failed", "error", "outdated", "warning", "unchecked")
_NO_REASON = "The history does not say why. Run `troth test` to see."


@dataclass(frozen=True)
class Notice:
    """One thing that is wrong."""

    tone: str
    message: str
    subject: str = ""
    description: str | None = None
    server: str | None = None
    since: datetime | None = None
    is_in_doubt: bool = False
    """Whether it is an earlier run's, and the last could not tell if it still holds."""


def notices(entry: Entry) -> dict[str, list[Notice]]:
    """A contract's notices by their tone, the gravest first."""
    recorded = [notice for record in entry.records for notice in _of_record(record)]
    present = [
        *(Notice("mistake", problem) for problem in entry.problems),
        *(Notice("warning", warning) for warning in entry.warnings),
    ]
    # A fault in the contract's file was often recorded too, without its line or without its hint.
    others = (each for each in recorded if not any(each.message in said.message for said in present))
    found = dict.fromkeys((*present, *others, *_of_tools(entry)))
    return {tone: alike for tone in _TONES if (alike := [each for each in found if each.tone == tone])}


def _of_record(record: TrackRecord) -> Iterator[Notice]:
    found = [notice for check in record.checks for notice in _of_check(check, record)]
    if record.last.error:
        yield Notice("error", record.last.error, server=record.server)
    elif record.standing != "passed" and not found:
        yield Notice(record.standing, _NO_REASON, server=record.server)
    if record.is_outdated and not record.last.error:
        message = "The last run tested an earlier state of this contract."
        yield Notice("outdated", message, server=record.server)
    yield from found


def _of_check(check: CheckState, record: TrackRecord) -> Iterator[Notice]:
    about, incident = (check.subject, check.description, record.server), check.incident
    if incident and check.is_in_doubt:
        yield Notice(incident.status, incident.reason or "", *about, incident.began, is_in_doubt=True)
    elif incident:
        yield Notice(incident.status, check.reason or "", *about, incident.began)
    # A waived promise is recorded as unchecked too, and is no reason for the result.
    if check.status == "error" or (check.status == "unchecked" and record.last.counts.get("unchecked")):
        yield Notice(check.status, check.reason or "", *about)


def _of_tools(entry: Entry) -> Iterator[Notice]:
    for covered in entry.coverage:
        for status in covered.statuses:
            if status.alarm == "unsynced" and not entry.problems:  # which would be the reason
                yield Notice("warning", f"{status.tool} does not enforce all that it could. {status.note}")
            elif status.alarm == "failed":
                message = f"{status.tool} expected {covered.expected}, and its test failed. {status.note}"
                yield Notice("failed", message, covered.promise.subject, covered.promise.description)
