"""A contract's open questions in the editor. A yes is an edit like any other, and a no is written at once."""

from dataclasses import dataclass, field

from troth.base import changes
from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.drafting.merging import Merger, merge
from troth.drafting.questions import Question
from troth.drafting.review_file import APPLIED, Reply
from troth.editor.desk import Desk
from troth.editor.document import Document
from troth.linting.linter import new_errors
from troth.profiling.profile import profile_contract, review_changes
from troth.reviewing.answers import decided, is_yes
from troth.reviewing.items import Item, read_items, reply_changes, review_files, unanswered


@dataclass
class Answering:
    desk: Desk
    document: Document
    _items: list[Item] = field(default_factory=list)
    _measured: dict[str, Question] | None = None
    """The questions of a profile that was taken here, which have the values that a review file withholds."""
    _accepted: dict[str, tuple[str, Question]] = field(default_factory=dict)
    """Each answer that has been put into the text, and what it put there, by its question's key."""

    def read(self) -> None:
        workspace, own = self.desk.workspace(), self.document.path.resolve()
        items = unanswered(read_items(review_files(workspace), workspace))
        self._items = [each for each in items if each.identity[0] == own]

    def profile(self, server: str | None) -> None:
        """Measure the contract's tables, and write their questions as `troth profile` does."""
        tables = profile_contract(self.document.path, server, self.desk.workspace())
        self._measured = {question.key: question for each in tables for question in each.figures.questions}
        self._write(review_changes(tables))

    def open(self) -> list[Question]:
        """The questions that the text has not settled."""
        contract = Merger(self.document.now.data)
        settled = {key for key, (_, proposal) in self._accepted.items() if contract.has(proposal)}
        questions = (self._shown(each.question) for each in self._items if each.question.key not in settled)
        return [each for each in questions if not each.proposal or contract.would_change(each)]

    def needs_profile(self, questions: list[Question], answer: str) -> bool:
        return self._measured is None and is_yes(answer) and any(each.lacks_values for each in questions)

    def accept(self, questions: list[Question], answer: str) -> list[str]:
        """Put an answer into the text. Returns why some of it is not there."""
        document, contract = self.document, Merger(self.document.now.data)
        proposals, refused = [], []
        if not is_yes(answer) and "dataGranularityDescription" in questions[0].proposal:
            answer = f'"{answer}"'  # here a text is never a remark
        for question in questions:
            try:
                if question.lacks_values and is_yes(answer):
                    question = question.with_values(self._measured or {})
                proposals.append(decided(question, answer, contract))
            except TrothError as error:
                refused.append(str(error))
        wanted, text = list(filter(None, proposals)), document.now.text
        merged = merge(
            text, document.path, wanted, new_errors(document.path, text, self.desk.workspace().library)
        )
        document.set_text(merged.text)
        self._accepted |= {each.key: (answer, each) for each in wanted}
        return list(dict.fromkeys([*refused, *merged.refused.values()]))

    def decline(self, questions: list[Question]) -> None:
        keys = {each.key for each in questions}
        self._write(reply_changes((each, Reply(" no")) for each in self._items if each.question.key in keys))

    def record(self) -> None:
        """Write the answers that the saved contract holds."""
        contract = Merger(self.document.now.data)
        kept = {key: answer for key, (answer, proposal) in self._accepted.items() if contract.has(proposal)}
        items = (each for each in self._items if each.question.key in kept)
        self._write(reply_changes((each, Reply(f" {kept[each.question.key]}", APPLIED)) for each in items))

    def _shown(self, question: Question) -> Question:
        is_measured = question.lacks_values and question.key in (self._measured or ())
        return question.with_values(self._measured or {}, is_shown=True) if is_measured else question

    def _write(self, edits: list[Change]) -> None:
        if edits := [each for each in edits if each.after != each.before]:
            for each in edits:
                self.desk.require_writable(each.path)
            changes.apply(edits)
            self.read()
