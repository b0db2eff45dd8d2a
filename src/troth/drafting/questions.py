"""The review file: what only a person can settle, in Markdown that people write their answers into."""

import hashlib
import html
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from pathlib import Path

from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.text import fenced, first_few, markdown, one_line
from troth.base.textfile import read_existing

REVIEW_FILE = "REVIEW.md"

_HEADER = """\
# Contract review

These questions are for a person to settle. Write after **Answer:**, and put what you decide into the
contract. troth rewrites the questions and their evidence, and keeps the answers.
"""
_ANSWER = "**Answer:**"
_RETIRED = "*This is no longer asked, and is kept for its answer.*"

# Comments mark the parts, since an answer may hold headings of its own.
_END = "<!-- troth:end -->"
_QUESTION = re.compile(r"^(?=<!-- troth:question \w+ -->$)", re.MULTILINE)
# The overview and the folds are marked line by line, so that whatever a person writes among them is kept.
_LAYOUT = " <!-- troth:layout -->"
_LAYOUT_LINE = re.compile(rf"^.*{_LAYOUT}\n\n?", re.MULTILINE)

_SHORT = 8
"""A section of so many questions is read as it is."""
_FEW = 3
"""So many like questions are not folded."""


class Rank(IntEnum):
    """How much hangs on an answer, from the most."""

    CONFLICT = auto()
    """Two accounts of a table disagree, so one of them is wrong today."""
    KEY = auto()
    """What identifies a row, or tells its age. Other promises rest on that."""
    PROMISE = auto()
    """Something that could be promised."""
    DETAIL = auto()
    """Either answer does little harm."""


@dataclass(frozen=True)
class Question:
    """Something about a table or a column that only a person can settle."""

    subject: str
    """A table, or `table.column`."""
    question: str
    """The wording. With the subject it identifies the question across runs, so it holds no figures."""
    evidence: str = ""
    settle_yaml: str = ""
    """The YAML to add to the contract if the answer is yes."""
    rank: Rank = Rank.PROMISE
    topic: str = ""
    """What like questions have in common, if that is not their wording."""


def ranked(questions: Iterable[Question]) -> list[list[Question]]:
    """Like questions together, by rank. Within one, the rare come first: they are the likelier slips."""
    groups: dict[tuple[Rank, str], list[Question]] = {}
    for each in questions:
        groups.setdefault((each.rank, each.topic or each.question), []).append(each)
    return sorted(groups.values(), key=lambda group: (group[0].rank, len(group) > _FEW))


def review_change(path: Path, section_title: str, questions: Iterable[Question]) -> Change:
    """The change that replaces one section of a review file. It changes nothing if that is up to date."""
    return sections_change(path, {section_title: questions})


def sections_change(path: Path, sections: Mapping[str, Iterable[Question]]) -> Change:
    """The change that replaces several sections of a review file, by title."""
    before = read_existing(path)
    text = original = (before or _HEADER).replace("\r\n", "\n")
    for title, questions in sections.items():
        text = _with_section(text, title, questions, path)
    if text == original:
        return Change(path, before, before)
    if before and "\r\n" in before:
        text = text.replace("\n", "\r\n")
    return Change(path, before, text)


def _with_section(text: str, title: str, questions: Iterable[Question], path: Path) -> str:
    start = f"<!-- troth:section {_key(title)} -->\n"
    head, found, rest = text.partition(start)
    body, ended, tail = rest.partition(f"\n{_END}")
    if found and (not ended or "\n<!-- troth:section " in body):
        raise TrothError(f"In {path}, the section `{title}` has no end.", f"Put {_END} after it.")
    heading = f"## {markdown(title)}"
    body = _LAYOUT_LINE.sub("", f"{body}\n") if found else heading
    preamble, *old = (block.strip() for block in _QUESTION.split(body))
    blocks = _merged(old, questions)
    if not blocks and not found:
        return text
    section = "\n\n".join([start + preamble, *blocks, _END]) if blocks or preamble != heading else ""
    return "\n\n".join(part.strip("\n") for part in (head, section, tail) if part.strip()) + "\n"


def _merged(old: list[str], questions: Iterable[Question]) -> list[str]:
    """Today's questions with their answers so far, then the answered ones that are no longer asked."""
    asked = {_marker(each): each for each in questions}
    answers: dict[str, str] = {}
    retired = []
    for block in old:
        marker = block.partition("\n")[0]
        question, found, answer = block.partition(f"\n{_ANSWER}")
        if not found:  # someone has rewritten it, so no part of it is known to be ours
            asked.pop(marker, None)
            retired.append(block)
        elif marker in asked:
            answers[marker] = answers.get(marker, "") + answer
        elif answer:
            retired.append(block if _RETIRED in question else f"{question}\n{_RETIRED}\n\n{_ANSWER}{answer}")
    return [*_arranged(list(asked.values()), answers), *retired]


def _arranged(questions: Sequence[Question], answers: Mapping[str, str]) -> Iterator[str]:
    """The blocks of a section. A long one starts with an overview, and folds its many like questions."""
    is_long = len(questions) > _SHORT
    groups = ranked(questions) if is_long else [sorted(questions, key=lambda each: each.rank)]
    if is_long:
        yield f"{len(questions):,} questions, with those that matter most first:{_LAYOUT}"
        yield "\n".join(f"{number}. {_overview(group)}{_LAYOUT}" for number, group in enumerate(groups, 1))
    for group in groups:
        blocks = [f"{_marker(each)}\n{_render(each)}{answers.get(_marker(each), '')}" for each in group]
        if is_long and len(group) > _FEW:
            title = html.escape(one_line(f"{_topic(group)} ({len(group):,})"), quote=False)
            blocks = [f"<details><summary>{title}</summary>{_LAYOUT}", *blocks, f"</details>{_LAYOUT}"]
        yield from blocks


def _overview(group: Sequence[Question]) -> str:
    return f"**{markdown(_topic(group))}** {markdown(first_few([each.subject for each in group], 2))}"


def _topic(group: Sequence[Question]) -> str:
    return group[0].topic or group[0].question


def _marker(question: Question) -> str:
    return f"<!-- troth:question {_key(question.subject, question.question)} -->"


def _render(question: Question) -> str:
    parts = [f"### {markdown(question.subject)}: {markdown(question.question)}", markdown(question.evidence)]
    if question.settle_yaml:
        parts += ["If so:", fenced(question.settle_yaml.rstrip("\n"), "yaml")]
    return "\n\n".join([*filter(None, parts), _ANSWER])


def _key(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:10]
