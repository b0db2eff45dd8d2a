"""`troth review`: the function, and the sitting in which answers are taken."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from troth.base import changes, inputs, yamledit
from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.textfile import read_existing
from troth.contract.reader import Library
from troth.drafting.merging import Merger, merge
from troth.drafting.questions import Question
from troth.drafting.review_file import APPLIED, RETIRED, REVIEW_FILE, Reply
from troth.linting.linter import new_errors
from troth.project.workspace import StrPath, Workspace
from troth.reviewing.answers import decided, is_yes
from troth.reviewing.items import Item, read_items, reply_changes, review_files, unanswered
from troth.reviewing.report import Answered, ReviewReport


@inputs.recording()
def review(
    file: StrPath | None = None, *, apply: bool = False, config_file: StrPath | None = None
) -> ReviewReport:
    """List the open questions of a review file or, with none, of all the project's.

    With `apply`, first put the answers that are written there into the contracts.
    """
    sitting = Review(file, Workspace.here(config_file))
    if apply:
        sitting.apply()
    return sitting.report()


class Review:
    """One sitting. Each answer is written as it is given, so that stopping loses none."""

    def __init__(self, file: StrPath | None, workspace: Workspace) -> None:
        self.workspace = workspace
        path = Path(file) if file else None
        path = path / REVIEW_FILE if path and path.is_dir() else path
        self.files = [path] if path else review_files(workspace)
        if not self.files or not self.files[0].is_file():
            hint = "`troth profile`, `troth import` and `troth dbt pull` write one."
            raise TrothError(f"There is no {path or REVIEW_FILE}.", hint)
        self._items = read_items(self.files, workspace)
        if path and not self._items and "# Contract review" not in (read_existing(path) or ""):
            raise TrothError(
                f"{path} is not a review file.", f"Name a {REVIEW_FILE} that troth wrote, or none."
            )
        self._applied: list[Answered] = []
        self._declined: list[Answered] = []
        self._left: list[Answered] = []
        self._written: dict[Path, None] = {}
        self._taken: set[tuple[Path | str, str]] = set()
        self._shown: set[tuple[Path | None, str]] = set()
        self._contracts: dict[Path, Merger] = {}
        self._measured: dict[Path, dict[str, Question]] = {}

    def open_items(self) -> list[Item]:
        """The questions that nobody has answered, and that the contract has not settled since."""
        return [
            each
            for each in unanswered(self._items)
            if each.identity not in self._taken and self.is_open(each)
        ]

    def is_open(self, item: Item) -> bool:
        question = item.question
        with suppress(TrothError):  # answering it says what is wrong
            if question.proposal and question.contract:
                return self._contract(question.contract).would_change(question)
        return not item.answer

    def show(self, question: Question) -> Question:
        """The question as a person is to see it. Raises `TrothError` if its values cannot be read."""
        self._shown.add((question.contract, question.key))
        return self._with_values(question)

    def answer(self, items: Sequence[Item], text: str) -> list[Answered]:
        """Write one answer for these questions and act on it. Returns what is left to a person."""
        return self._take([(each, Reply(f" {text}")) for each in items])

    def apply(self) -> None:
        """Act on the answers in the files."""
        self._take([(each, each.reply) for each in self._written_answers()])
        for item in self._items:
            if not item.block.reply:
                self._left.append(
                    Answered(item.question, "", "Its line **Answer:** is gone, or was changed.")
                )
            elif self._is_reworded(item):
                why = "Another answer was applied, and troth takes no promise back. Edit the contract."
                self._left.append(Answered(item.question, item.answer, why))

    def report(self) -> ReviewReport:
        waiting = [
            Answered(each.question, each.answer)
            for each in self._written_answers()
            if self._would_apply(each)
        ]
        project = self.workspace.project
        return ReviewReport(
            *(self._applied, self._declined, self._left, waiting),
            [each.question for each in self.open_items()],
            list(self._written),
            project.has_dbt_table,
        )

    def _with_values(self, question: Question) -> Question:
        if not (question.lacks_values and question.contract):
            return question
        from troth.profiling.profile import profile_contract

        if question.contract not in self._measured:
            tables = profile_contract(question.contract, None, self.workspace)
            self._measured[question.contract] = {q.key: q for each in tables for q in each.figures.questions}
        return question.with_values(
            self._measured[question.contract], (question.contract, question.key) in self._shown
        )

    def _is_reworded(self, item: Item) -> bool:
        """Whether an answer that was applied now says no, or states what the contract does not."""
        question = item.question
        if item.reply.note != APPLIED or is_yes(item.answer) or not question.contract or self.is_open(item):
            return False
        try:
            proposal = self._decided(question, item.answer)
            return not (proposal and self._contract(question.contract).has(proposal))
        except TrothError:
            return False

    def _written_answers(self) -> list[Item]:
        return [each for each in self._items if each.reply.settles and each.identity not in self._taken]

    def _would_apply(self, item: Item) -> bool:
        with suppress(TrothError):
            is_wanted = is_yes(item.answer) or self._decided(item.question, item.answer)
            return bool(is_wanted) and item.reply.note != RETIRED
        return False

    def _contract(self, path: Path) -> Merger:
        if path not in self._contracts:
            self._contracts[path] = Merger(yamledit.load_contract(read_existing(path) or "", path))
        return self._contracts[path]

    def _decided(self, question: Question, answer: str) -> Question | None:
        return decided(
            question, answer, self._contract(question.contract) if question.contract else Merger({})
        )

    def _take(self, answers: Sequence[tuple[Item, Reply]]) -> list[Answered]:
        """Contracts and review files are written together, or not at all."""
        replies, edits = dict(answers), []
        proposals: dict[Path, dict[Item, Question]] = {}
        applied, declined, left = list[Answered](), list[Answered](), list[Answered]()
        for item, reply in answers:
            try:
                if proposal := self._proposal(item, reply):
                    assert proposal.contract
                    proposals.setdefault(proposal.contract, {})[item] = proposal
                else:
                    declined.append(Answered(item.question, reply.answer.strip()))
            except TrothError as error:
                left.append(Answered(item.question, reply.answer.strip(), str(error)))
        for path, own in proposals.items():
            change, refused = self._merged(path, list(own.values()))
            edits.append(change)
            for item, proposal in own.items():
                answered = Answered(proposal, replies[item].answer.strip(), refused.get(proposal.key, ""))
                (left if answered.reason else applied).append(answered)
                if not answered.reason:
                    replies[item] = replies[item]._replace(note=APPLIED)
        edits = [each for each in (*edits, *reply_changes(replies.items())) if each.after != each.before]
        changes.apply(edits)
        self._written |= dict.fromkeys(each.path for each in edits)
        self._contracts = {path: each for path, each in self._contracts.items() if path not in proposals}
        self._taken.update(item.identity for item in replies)
        self._applied += applied
        self._declined += declined
        self._left += left
        return left

    def _proposal(self, item: Item, reply: Reply) -> Question | None:
        question = item.question
        if is_yes(reply.answer) and reply.note != RETIRED:
            question = self._with_values(question)
        proposal = self._decided(question, reply.answer)
        if not proposal:
            return None
        if not proposal.contract:
            raise TrothError("There is no one contract that has its table.", "Profile its table again.")
        if reply.note == RETIRED and not self._contract(proposal.contract).has(proposal):
            hint = "Delete the line that says so to apply it."
            raise TrothError("It is no longer asked, so the data may not bear it out.", hint)
        return proposal

    def _merged(self, path: Path, proposals: Sequence[Question]) -> tuple[Change, dict[str, str]]:
        try:
            text = read_existing(path) or ""
            merged = merge(
                text, path, proposals, new_errors(path, text, Library(self.workspace.library.environment))
            )
        except TrothError as error:
            return Change(path, None, None), {each.key: str(error) for each in proposals}
        return Change(path, text, merged.text), merged.refused
