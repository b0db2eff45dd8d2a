"""The report of `troth review`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from troth.base.text import Style, first_few, one_line, plural
from troth.checks.results import Result
from troth.drafting.questions import Question, joined
from troth.report.base import Display, Report


@dataclass(frozen=True)
class Answered:
    question: Question
    answer: str
    reason: str = ""
    """Why it is left to a person, if it is."""


@dataclass(frozen=True, repr=False)
class ReviewReport(Report):
    """What became of the answers, and the questions that are still open."""

    applied: Sequence[Answered]
    declined: Sequence[Answered]
    for_a_person: Sequence[Answered]
    waiting: Sequence[Answered]
    """The answers in the file that `--apply` would take."""
    open: Sequence[Question]
    written: Sequence[Path]
    _needs_sync: bool = False

    @property
    def result(self) -> Result:
        return "warning" if self.for_a_person else "passed"

    def to_json(self) -> Any:
        def asked(question: Question) -> dict[str, Any]:
            contract = question.contract and question.contract.as_posix()
            return {"subject": question.subject, "question": question.question, "contract": contract}

        groups = {"applied": self.applied, "declined": self.declined, "waiting": self.waiting}
        return {
            "result": self.result,
            **{
                key: [asked(each.question) | {"answer": each.answer} for each in group]
                for key, group in groups.items()
            },
            "forAPerson": [
                asked(each.question) | {"answer": each.answer, "reason": each.reason}
                for each in self.for_a_person
            ],
            "open": [
                asked(each) | {"evidence": each.evidence, "yaml": each.settle_yaml or None}
                for each in self.open
            ],
            "written": [path.as_posix() for path in self.written],
        }

    def to_text(self, display: Display) -> str:
        style = display.style
        blocks = [list(self._changed(style)), list(self._left(style)), [" ".join(self._summary())]]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def _changed(self, style: Style) -> Iterator[str]:
        subjects: dict[Path | None, list[str]] = {}
        for each in self.applied:
            subjects.setdefault(each.question.contract, []).append(each.question.subject)
        for path in sorted(filter(subjects.__contains__, self.written)):
            count = plural(len(subjects[path]), "answer")
            yield f"{style('updated', 'green')}  {style(path.as_posix())}  {style(count, 'dim')}"

    def _left(self, style: Style) -> Iterator[str]:
        alike: dict[tuple[str, str, str], list[str]] = {}
        for each in self.for_a_person:
            alike.setdefault((each.question.question, each.answer, each.reason), []).append(
                each.question.subject
            )
        for (question, answer, reason), subjects in alike.items():
            yield f"{style('FOR A PERSON', 'yellow')} {one_line(f'{first_few(subjects, 3)}: {question}')}"
            said = one_line(f"The answer is “{answer[:200]}”.") if answer else ""
            yield f"  {said} {style(one_line(reason), 'dim')}"

    def _summary(self) -> Iterator[str]:
        if self.applied:
            yield f"Applied {plural(len(self.applied), 'answer')}."
        if self.declined:
            yield f"{plural(len(self.declined), 'question')} with a no will not be asked again."
        if self.for_a_person:
            yield f"{plural(len(self.for_a_person), 'answer')} left for a person."
        count = len(joined(self.open))
        yield (
            f"{plural(count, 'question')} {'is' if count == 1 else 'are'} open."
            if count
            else "No question is open."
        )
        if self.waiting:
            yield f"`troth review --apply` takes {plural(len(self.waiting), 'answer')} from the file."
        if self.applied:
            yield f"Now run {'`troth dbt sync` and ' if self._needs_sync else ''}`troth test`."
