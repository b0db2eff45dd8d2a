"""The files that go with a change, and that people then write in: a proposal, and a review's questions."""

import hashlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from troth.base import changes, inputs
from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.text import markdown, markdown_table
from troth.base.textfile import read_existing
from troth.checks.compiler import Compiled
from troth.checks.model import NONE, Check
from troth.diff import report
from troth.diff.model import Difference, Revision
from troth.drafting.questions import Question
from troth.drafting.review_file import review_change
from troth.tracing.report import CAVEAT

_HASH_COMMENT = "<!-- Drafted by troth: "


_OPEN = "*(to decide)*"
_CONSUMERS = ("exposure", "query", "contract")


def write_proposal(path: Path, revisions: Sequence[Revision]) -> None:
    """Write a change proposal. It ends in a hash of itself, so that only an untouched one is replaced."""
    before = read_existing(path)
    existing = (before or "").replace("\r\n", "\n")
    if existing.strip() and existing != _with_hash(existing.rpartition(f"\n\n{_HASH_COMMENT}")[0]):
        raise TrothError(f"{path} holds text that troth did not write.", "Name another file, or delete it.")
    changes.apply([Change(path, before, _with_hash(_proposal(revisions)))])


def write_review(path: Path, revisions: Sequence[Revision], contracts: Sequence[Compiled]) -> None:
    """Add the questions about each changed contract to a review file."""
    inputs.spare(path)
    by_path = {each.contract.path.as_posix(): each for each in contracts}
    for revision in revisions:
        if not revision.new_version or revision.path not in by_path:
            continue
        differences = [f"{each.message} ({each.change})" for each in revision.differences]
        change = review_change(
            path, f"Changes to {revision.contract}", _review_questions(by_path[revision.path], differences)
        )
        if change.after and change.after != change.before:
            changes.apply([change])


def _with_hash(text: str) -> str:
    return f"{text}\n\n{_HASH_COMMENT}{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]} -->\n"


def _proposal(revisions: Sequence[Revision]) -> str:
    """A change proposal in Markdown. It fills in what is known, and asks about the rest."""
    blocks = [block for revision in revisions if not revision.is_of_settings for block in _revision(revision)]
    return "\n\n".join(blocks or ["# Change proposal", "No contract changed."])


def _revision(revision: Revision) -> Iterator[str]:
    yield f"# Change proposal: {markdown(revision.contract)}"
    yield "## Changes"
    yield report.changes_table(revision, judged=False)
    yield "## Version"
    yield markdown(
        " ".join(filter(None, [f"{report.versions(revision)}.", report.bump(revision, judged=False)]))
    )
    yield from _affected(revision.differences)
    yield "## Notice to consumers"
    yield "\n".join(f"> {line}".rstrip() for line in _notice(revision))
    yield "## Open questions"
    for title, questions in _open_questions(revision.differences).items():
        yield f"### {title}"
        yield "\n".join(f"- [ ] {markdown(question)}" for question in dict.fromkeys(questions))


def _affected(changes: Sequence[Difference]) -> Iterator[str]:
    reached = report.downstream(changes)
    for title, are_consumers in (("Affected models", False), ("Affected consumers", True)):
        rows: list[tuple[str, ...]] = [
            (each.name, each.kind, ", ".join(each.columns), ", ".join(each.contacts))
            for each in reached
            if (each.kind in _CONSUMERS) == are_consumers
        ]
        yield f"## {title}"
        yield markdown_table(("Name", "Kind", "Columns", "Contact"), rows) if rows else "None was found."
    doubts = [
        f"{each.name} could not be ruled out. {each.reason} {each.hint or ''}"
        for each in report.unknown(changes)
    ]
    yield "\n".join(f"- {markdown(line)}" for line in (*doubts, *report.notes(changes), CAVEAT))


def _notice(revision: Revision) -> Iterator[str]:
    version = revision.least_version or revision.new_version
    subject = f"Version {version} of {revision.contract}" if version else f"The end of {revision.contract}"
    yield f"{markdown(subject)} takes effect on {_OPEN}."
    news = [each for each in revision.differences if each.rule != "version-decreased"]
    for kinds, heading in ((("breaking",), "You may have to act:"), (("additive", "review"), "Also:")):
        if told := [each for each in news if each.change in kinds]:
            yield from ("", heading, *(f"- {markdown(each.message)}" for each in told))
    origins = (origin for each in revision.differences for trace in each._impact for origin in trace.origins)
    contacts = dict.fromkeys(contact for origin in origins for contact in origin.contacts)
    yield from ("", f"Questions go to {markdown(', '.join(contacts)) or _OPEN}.")


def _open_questions(changes: Sequence[Difference]) -> dict[str, list[str]]:
    def about(*rules: str) -> list[str]:
        return [each.target for each in changes if each.rule in rules]

    added = about("column-added", "required-column-added")
    rewritten = about("unit-changed", "grain-changed", "type-changed", "key-changed", "model-sql-changed")
    moved = about("column-renamed", "column-removed", "table-renamed", "table-removed", "server-moved")
    tightened = about("promise-added", "promise-strengthened", "severity-raised", "type-narrowed")
    backfill = [
        *(f"Do earlier rows get a value for {name}?" for name in added),
        *(f"Is the history of {name} restated, or does its meaning change on a date?" for name in rewritten),
        *(f"Do earlier rows keep the stricter promise on {name}?" for name in tightened),
    ]
    return {
        "Default behaviour": [
            *(
                f"What did consumers assume without {name}, and what is it when the source has none?"
                for name in added
            ),
            "What does a consumer that changes nothing see?",
        ],
        "Backfill": backfill or ["Does any earlier row change?"],
        "Validation": [
            *(f"{each.message} {each.reason}" for each in changes if each.change == "review"),
            "Beyond the contract's own checks, which totals are compared before and after, and by whom?",
        ],
        "Rollout window": [
            *(f"How long does the old form of {name} stay beside the new?" for name in moved),
            "When are consumers told, and when does it take effect?",
        ],
        "Rollback": ["What would make you go back, how, and what happens to rows written in between?"],
    }


def _review_questions(compiled: Compiled, changes: list[str]) -> Iterator[Question]:
    """The questions that only a person can answer about a new version. `changes` has each change in words."""
    contract = compiled.contract
    at = f"in version {contract.version}" if contract.version else "now"
    for table in contract.tables:
        checks = [check for check in compiled.checks if check.table is table]
        grain = table.grain
        settle = "" if grain else "dataGranularityDescription: One row for each ..."
        yield Question(table.label, f"Is the grain true {at}?", grain or "The contract states none.", settle)
        if required := dict.fromkeys(check.promise.column or "" for check in checks if _forbids_null(check)):
            evidence = (
                f"It promises a value for {', '.join(required)}. A default that hides a gap is not one."
            )
            yield Question(table.label, f"Is `required` honest {at}?", evidence)
        for check in checks:
            if check.promise.category == "quality":
                question = f"Does the rule {check.promise.key} encode the business answer {at}?"
                evidence = f"{check.promise.description or ''} It expects {check.expected}.".strip()
                yield Question(check.promise.subject, question, evidence)
    question = f"Does the change break a consumer {at}, in a way that no rule can see?"
    yield Question(contract.id, question, " ".join(changes))


def _forbids_null(check: Check) -> bool:
    return check.counts_nulls and check.thresholds == NONE
