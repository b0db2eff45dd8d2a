"""The questions in a project's review files, each with its answer and its contract."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from troth.base.changes import Change
from troth.contract.model import Contract
from troth.drafting.merging import is_about
from troth.drafting.questions import Question
from troth.drafting.review_file import RETIRED, REVIEW_FILE, Block, Reply, read_review, replies_change
from troth.project.discovery import contracts_below, find_contracts, is_contract, walk
from troth.project.workspace import Workspace

_OF_A_TABLE = re.compile(r"(?:Profile|Catalog) of ([^.]+)\..+")
"""The title of a section, with its table's schema."""


@dataclass(frozen=True, eq=False)
class Item:
    """One question of a review file."""

    file: Path
    block: Block
    question: Question
    """Its `contract` is None only if there is no telling which it is."""

    @property
    def reply(self) -> Reply:
        return self.block.reply or Reply()

    @property
    def answer(self) -> str:
        return self.reply.answer.strip()

    @property
    def identity(self) -> tuple[Path | str, str]:
        """What it shares with the same question in another section, as when it was imported and profiled."""
        contract = self.question.contract
        return contract.resolve() if contract else self.block.section, self.question.key


def review_files(workspace: Workspace) -> list[Path]:
    """Those in the project, and in its folders of contracts if they lie outside it."""
    tops = (workspace.project.root, *(each for each in workspace.project.contracts if each.is_dir()))
    found = (file for top in tops for file in walk(top) if file.name == REVIEW_FILE)
    return list({file.resolve(): file for file in found}.values())


def read_items(files: Sequence[Path], workspace: Workspace) -> list[Item]:
    @cache
    def below(folder: Path | None) -> list[Contract]:
        project = workspace.project
        paths = (
            contracts_below(folder) if folder else find_contracts((), project, project.root, may_be_none=True)
        )
        return list(workspace.library.readable(paths))

    @cache
    def is_there(path: Path) -> bool:
        return path.is_file() and is_contract(path.resolve())

    def placed(question: Question, block: Block, file: Path) -> Question:
        if question.contract and is_there(question.contract):
            return question
        found = (_by_name(question, block.section, below(each)) for each in (file.parent, None))
        return replace(question, contract=next(filter(None, found), None))

    blocks = ((file, block) for file in files for block in read_review(file))
    return [
        Item(file, block, placed(each, block, file)) for file, block in blocks for each in block.questions
    ]


def unanswered(items: Sequence[Item]) -> list[Item]:
    """Each question that has an answer in no section, once."""
    answered = {each.identity for each in items if each.reply.settles or not each.block.reply}
    items = [each for each in items if each.reply.note != RETIRED]
    return list({each.identity: each for each in items if each.identity not in answered}.values())


def reply_changes(replies: Iterable[tuple[Item, Reply]]) -> list[Change]:
    files: dict[Path, dict[Path | str, dict[str, Reply]]] = {}
    for item, reply in replies:
        files.setdefault(item.file, {}).setdefault(item.block.owner, {})[item.question.key] = reply
    return [replies_change(file, own) for file, own in files.items()]


def _by_name(question: Question, section: str, contracts: Sequence[Contract]) -> Path | None:
    """The one contract that has the question's table, for a file that names none or one that has moved."""
    place = _OF_A_TABLE.fullmatch(section)

    def likeness(contract: Contract) -> int:
        physical = [table.physical_name.split(".") for table in contract.tables]
        schemas = {
            *(parts[-2] for parts in physical if len(parts) > 1),
            *(each.known_schema for each in contract.servers),
        }
        if (
            place
            and (known := {each.casefold() for each in schemas if each})
            and place[1].casefold() not in known
        ):
            return 0
        names = [
            *(table.name for table in contract.tables),
            *(parts[-1] for parts in physical),
            contract.name,
        ]
        return max((len(name) for name in names if name and is_about(question, name)), default=0)

    scores = {contract.path: likeness(contract) for contract in contracts}
    most = max(scores.values(), default=0)
    best = [path for path, score in scores.items() if score == most]
    return best[0] if most and len(best) == 1 else None
