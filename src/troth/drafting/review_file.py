"""The review file: questions in Markdown that people write their answers into.

Comments mark its parts, since an answer may hold headings of its own. A command rewrites its own section's
questions, and whatever else a person has written is kept.
"""

import html
import os
import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

from troth.base import yamledit
from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.text import fenced, first_few, from_markdown, markdown, one_line
from troth.base.textfile import read_existing
from troth.drafting.builder import column_yaml, enum_data
from troth.drafting.questions import (
    A_VALUE,
    FEW,
    Question,
    heading,
    joined,
    key_of,
    ranked,
    singular,
    yaml_of,
)

REVIEW_FILE = "REVIEW.md"
RETIRED = "This is no longer asked, and is kept for its answer."
APPLIED = "This was put into the contract."

_HEADER = """\
# Contract review

These questions are for a person to settle. Run `troth review`, or write yes, no or a value as each
answer and run `troth review --apply`. troth rewrites the questions, and keeps the answers.
"""
_ANSWER = "**Answer:**"
_NOTE = re.compile(rf"^[*_]({RETIRED}|{APPLIED})[*_] *$".replace(" ", r"\s"), re.MULTILINE)

_END = "<!-- troth:end -->"
_MARKER = re.compile(r"^<!-- troth:question (\w+)(?:/(\w+))?(?: in (\S+))? --> *$", re.MULTILINE)
"""Its key, the digest of its text as troth wrote it, and its contract. The first format has only the key."""
_BLOCK_END = re.compile(r"^(?:<!-- troth:|.* <!-- troth:layout --> *$)", re.MULTILINE)
_SECTION = re.compile(r"^<!-- troth:section \w+ -->\s*^## (.*)", re.MULTILINE)
# The overview and the folds are marked line by line, so that whatever a person writes among them is kept.
_LAYOUT = " <!-- troth:layout -->"
_LAYOUT_LINE = re.compile(rf"^.*{_LAYOUT} *\n\n?", re.MULTILINE)
_PARTS = re.compile(
    r"\s*###\s(?P<subject>[^\n]*?):\s(?P<wording>[A-Z][^\n]*?) *$(?P<evidence>.*?)"
    r"(?:^If so:\s*^(?P<fence>`{3,})yaml *\n(?P<yaml>.*?)^(?P=fence) *$.*)?\Z",
    re.MULTILINE | re.DOTALL,
)
_COLUMNS_OF = re.compile(r"These [\d,]+ columns of (.+)")

_SHORT = 8
"""A section of so many questions is read as it is."""


class Reply(NamedTuple):
    """What follows a question: the answer as it was typed, and troth's note on it."""

    answer: str = ""
    note: str = ""

    @property
    def settles(self) -> bool:
        """An answer that was applied settles nothing by itself: the contract does, while it has it."""
        return bool(self.answer.strip()) and self.note != APPLIED


@dataclass(frozen=True)
class Block:
    """One question of the file, or several that are asked as one."""

    head: str
    """Its marker, heading, evidence and YAML."""
    questions: tuple[Question, ...]
    reply: Reply | None
    """None if someone has rewritten it, so that no part of it is known to be ours."""
    section: str = ""
    is_edited: bool = False
    """Whether a person has changed its head, which is then not rewritten."""

    @cached_property
    def owner(self) -> Path | str:
        """What its questions' keys are unique within: their contract, where the file names that."""
        contract = self.questions[0].contract
        return contract.resolve() if contract else self.section

    def __str__(self) -> str:
        if self.reply is None:
            return self.head
        note = f"*{self.reply.note}*" if self.reply.note else ""
        return "\n\n".join(filter(None, [self.head, note, _ANSWER + self.reply.answer]))

    def split(self, replies: Mapping[str, Reply | None], path: Path) -> list["Block"]:
        """The block with these replies, by key: as several if they differ. None leaves a question out."""
        groups: dict[Reply | None, list[Question]] = {}
        for each in self.questions:
            groups.setdefault(replies.get(each.key, self.reply), []).append(each)
        return [
            replace(self, reply=reply) if len(groups) == 1 else _block(group, reply, path, self.is_edited)
            for reply, group in groups.items()
            if reply is not None
        ]


def read_review(path: Path) -> list[Block]:
    return [block for _, _, block in _blocks(_plain(read_existing(path) or ""), path)]


def replies_change(path: Path, replies: Mapping[Path | str, Mapping[str, Reply]]) -> Change:
    """The change that gives questions these replies, by their block's `owner` and their key, and no more."""
    before = read_existing(path)
    text, parts, done = _plain(before or ""), [], 0
    for start, end, block in _blocks(text, path):
        if block.reply and (blocks := block.split(replies.get(block.owner, {}), path)) != [block]:
            parts += [text[done:start], "\n\n".join(map(str, blocks))]
            done = end
    return _change(path, before, "".join([*parts, text[done:]])) if parts else Change(path, before, before)


def review_change(path: Path, section_title: str, questions: Iterable[Question]) -> Change:
    """The change that replaces one section of a review file. It changes nothing if that is up to date."""
    return sections_change(path, {section_title: questions})


def sections_change(path: Path, sections: Mapping[str, Iterable[Question]]) -> Change:
    """The change that replaces several sections of a review file, by title."""
    before = read_existing(path)
    text = original = _plain(before or _HEADER)
    for title, questions in sections.items():
        text = _with_section(text, title, questions, path)
    return Change(path, before, before) if text == original else _change(path, before, text)


def _plain(text: str) -> str:
    return re.sub("\r\n?", "\n", text)


def _change(path: Path, before: str | None, text: str) -> Change:
    return Change(path, before, text.replace("\n", "\r\n") if before and "\r\n" in before else text)


def _blocks(text: str, path: Path) -> Iterator[tuple[int, int, Block]]:
    """Each block, after where it starts and ends."""
    titles = [(0, ""), *((each.start(), from_markdown(each[1].strip())) for each in _SECTION.finditer(text))]
    for marker in _MARKER.finditer(text):
        start, following = marker.start(), _BLOCK_END.search(text, marker.end())
        own = text[start : following.start() if following else None].rstrip()
        _, title = titles[bisect(titles, start, key=lambda each: each[0]) - 1]
        yield start, start + len(own), replace(_parsed(own, path), section=title)


def _parsed(text: str, path: Path) -> Block:
    marker = _MARKER.match(text)
    assert marker
    head, is_ours, answer = text.partition(f"\n{_ANSWER}")
    note, head = _NOTE.search(head), _NOTE.sub("", head).rstrip()
    contract = Path(os.path.normpath(path.parent / unquote(marker[3]))) if marker[3] else None
    question = Question(one_line(head[marker.end() :])[:80], "", contract=contract, stored_key=marker[1])
    if parts := _PARTS.match(head, marker.end()):
        about, wording, evidence = (from_markdown(one_line(each)) for each in parts.group(1, 2, 3))
        question = replace(
            question, subject=about, question=wording, evidence=evidence, settle_yaml=parts["yaml"] or ""
        )
    if not is_ours:
        return Block(text, (question,), None)
    reply = Reply(answer, one_line(note[1]) if note else "")
    is_edited = bool(marker[2]) and marker[2] != _digest(head[marker.end() :])
    return Block(head, tuple(_members(question)) or (question,), reply, is_edited=is_edited)


def _digest(text: str) -> str:
    """Of the words and numbers alone, which a Markdown formatter leaves as they are."""
    return key_of(*re.findall(r"-?[^\W_]+", text))[:4]


def _members(whole: Question) -> list[Question]:
    """The questions that this one stands for, if it is about several columns."""
    if about := _COLUMNS_OF.fullmatch(whole.subject):
        with suppress(LookupError, TypeError):  # someone has spoilt its YAML
            return [
                replace(
                    whole,
                    subject=f"{about[1]}.{column['name']}",
                    question=singular(whole.question),
                    settle_yaml=yamledit.dump({"properties": [column]}),
                    stored_key="",
                )
                for column in whole.proposal["properties"]
            ]
    return []


def _block(group: Sequence[Question], reply: Reply, path: Path, is_edited: bool = False) -> Block:
    first, (subject, wording), yaml = group[0], heading(group), yaml_of(group)
    parts = [f"### {markdown(subject)}: {markdown(wording)}", markdown(first.evidence)]
    parts += ["If so:", fenced(yaml.rstrip("\n"), "yaml")] if yaml else []
    text = "\n\n".join(filter(None, parts))
    home = (
        f" in {quote(Path(os.path.relpath(first.contract, path.parent)).as_posix())}"
        if first.contract
        else ""
    )
    marker = f"<!-- troth:question {first.key}/{'edited' if is_edited else _digest(text)}{home} -->"
    return Block(f"{marker}\n{text}", tuple(group), reply, is_edited=is_edited)


def _with_section(text: str, title: str, questions: Iterable[Question], path: Path) -> str:
    start = f"<!-- troth:section {key_of(title)} -->\n"
    head, found, rest = text.partition(start)
    body, ended, tail = rest.partition(f"\n{_END}")
    if found and (not ended or "\n<!-- troth:section " in body):
        raise TrothError(f"In {path}, the section `{title}` has no end.", f"Put {_END} after it.")
    title_line = f"## {markdown(title)}"
    body = _LAYOUT_LINE.sub("", f"{body}\n") if found else title_line
    starts = [0, *(marker.start() for marker in _MARKER.finditer(body))]
    preamble, *old = (body[at:end].strip() for at, end in zip(starts, [*starts[1:], None], strict=True))
    blocks = _merged([_parsed(each, path) for each in old], questions, path)
    if not blocks and not found:
        return text
    section = "\n\n".join([start + preamble, *blocks, _END]) if blocks or preamble != title_line else ""
    return "\n\n".join(part.strip("\n") for part in (head, section, tail) if part.strip()) + "\n"


def _merged(old: Iterable[Block], questions: Iterable[Question], path: Path) -> list[str]:
    """Today's questions with their answers so far, then those that are edited or retired."""
    asked = {each.key: each for each in questions}
    replies: dict[str, Reply] = {}
    kept: list[Block] = []
    for block in old:
        answer, note = block.reply or Reply()
        current, retired = Reply(answer, note.replace(RETIRED, "")), Reply(answer, note or RETIRED)
        keys = [each.key for each in block.questions]
        if block.reply is None or block.is_edited:
            own = {key: current if asked.pop(key, None) else retired for key in keys}
            kept += block.split(own, path) if block.reply else [block]
        elif answer:
            for key in filter(asked.__contains__, keys):
                replies[key] = current._replace(answer=replies.get(key, Reply()).answer + answer)
            gone = block.split({key: None if key in asked else retired for key in keys}, path)
            kept += (_without_values(each, path) for each in gone)
    return [*_arranged(list(asked.values()), replies, path), *map(str, kept)]


def _without_values(block: Block, path: Path) -> Block:
    """A list may no longer be asked about because its column has been classified."""
    match block.questions[0].proposal:
        case {"properties": [{"name": name, "enum": _}]} if block.reply:
            withheld = (
                replace(each, settle_yaml=column_yaml(each.column or name, enum=enum_data([A_VALUE])))
                for each in block.questions
            )
            return _block(list(withheld), block.reply, path)
    return block


def _arranged(questions: Sequence[Question], replies: Mapping[str, Reply], path: Path) -> Iterator[str]:
    """The blocks of a section. A long one starts with an overview, and folds its many like questions."""

    def blocks_of(like: Sequence[Question]) -> list[Block]:
        whole = (_block(group, Reply(), path) for group in joined(like))
        return [part for block in whole for part in block.split(replies, path)]

    topics = [blocks_of(like) for like in ranked(questions)]
    is_long = (count := sum(map(len, topics))) > _SHORT
    if is_long:
        yield f"{count:,} questions, with those that matter most first:{_LAYOUT}"
        yield "\n".join(f"{number}. {_overview(each)}{_LAYOUT}" for number, each in enumerate(topics, 1))
    for blocks in topics:
        texts = list(map(str, blocks))
        if is_long and len(blocks) > FEW:
            title = html.escape(one_line(f"{_topic(blocks)} ({len(blocks):,})"), quote=False)
            texts = [f"<details><summary>{title}</summary>{_LAYOUT}", *texts, f"</details>{_LAYOUT}"]
        yield from texts


def _overview(blocks: Sequence[Block]) -> str:
    subjects = [each.subject for block in blocks for each in block.questions]
    return f"**{markdown(_topic(blocks))}** {markdown(first_few(subjects, 2))}"


def _topic(blocks: Sequence[Block]) -> str:
    first = blocks[0].questions[0]
    return first.topic or first.question
