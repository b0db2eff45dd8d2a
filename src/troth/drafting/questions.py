"""Questions that only a person can settle, and how like ones are asked together."""

import hashlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cached_property
from pathlib import Path
from typing import Any

from troth.base import yamledit
from troth.base.errors import TrothError
from troth.base.text import one_line

A_VALUE, A_COLUMN, A_GRAIN = "...", "COLUMN", "One row for each ..."
"""What stands in a question's YAML for something that a person has to state."""
FEW = 3
"""So many like questions are rare."""

_PLURALS = {"Is it ": "Are they ", "Is its ": "Is their "}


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
    """The YAML to merge into the table if the answer is yes."""
    rank: Rank = Rank.PROMISE
    topic: str = ""
    """What like questions have in common, if that is not their wording."""
    contract: Path | None = None
    stored_key: str = ""
    """Its key in the review file that it was read from, which shows its words on one line."""

    @cached_property
    def key(self) -> str:
        return self.stored_key or key_of(self.subject, self.question)

    @cached_property
    def proposal(self) -> dict[str, Any]:
        """The data of its YAML. Empty if it has none, or a person has left it unreadable."""
        with suppress(TrothError):
            if isinstance(data := yamledit.load_contract(self.settle_yaml, Path()), dict):
                return data
        return {}

    @property
    def has_blank(self) -> bool:
        """Whether its YAML lacks a value."""
        match self.proposal:
            case {"slaProperties": [{"element": str(element)}]}:
                return element.endswith(f".{A_COLUMN}")
            case {"properties": [{"logicalTypeOptions": {"format": format}}]}:
                return bool(format == A_VALUE)
        return self.lacks_values or self.proposal.get("dataGranularityDescription") == A_GRAIN

    @property
    def takes_yes(self) -> bool:
        """Whether a yes is enough, once troth has read any values that it lacks."""
        return self.lacks_values or not self.has_blank

    @property
    def lacks_values(self) -> bool:
        """Whether it proposes a list of values, and withholds them."""
        match self.proposal:
            case {"properties": [{"enum": [{"value": value}]}]}:
                return bool(value == A_VALUE)
        return False

    def with_values(self, measured: Mapping[str, "Question"], is_shown: bool = False) -> "Question":
        """The question with the values that it withholds, from a profile's questions by their keys.

        Unless the person is shown them, they must be as many as the evidence said.
        """
        if not (found := measured.get(self.key)) or found.lacks_values:
            raise TrothError("The data no longer suggests a list.", "State one, such as [open, closed].")
        now, then = (each.evidence.partition(" in ")[0] for each in (found, self))
        if now != then and not is_shown:
            raise TrothError(
                f"The contract's server has other data than was profiled. {found.evidence}", "Profile again."
            )
        return replace(self, evidence=found.evidence, settle_yaml=found.settle_yaml)

    @property
    def column(self) -> str | None:
        """The name of the one column that it proposes something for, if it is about just that."""
        match self.proposal:
            case {"properties": [{"name": str(name)}], **others} if not others:
                return name if self.subject.endswith(f".{name}") else None
        return None

    @property
    def table(self) -> str | None:
        """The table of that column."""
        return self.column and self.subject.removesuffix(f".{self.column}")


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:10]


def ranked(questions: Iterable[Question]) -> list[list[Question]]:
    """Like questions together, by rank. Within one, the rare come first: they are the likelier slips."""
    groups: dict[tuple[Rank, str], list[Question]] = {}
    for each in questions:
        groups.setdefault((each.rank, each.topic or each.question), []).append(each)
    return sorted(groups.values(), key=lambda group: (group[0].rank, len(group) > FEW))


def joined(questions: Iterable[Question]) -> list[list[Question]]:
    """The questions as they are asked: as one, where only the column differs."""
    groups: dict[Hashable, list[Question]] = {}
    for number, each in enumerate(questions):
        alike = each.contract, each.table, each.question, each.evidence
        groups.setdefault(alike if _may_join(each) else number, []).append(each)
    return list(groups.values())


def _may_join(question: Question) -> bool:
    """Keys are rivals, so each is weighed alone. And a review file must give the table's name back."""
    table = question.table
    return bool(table and table == one_line(table)) and question.rank != Rank.KEY


def heading(group: Sequence[Question]) -> tuple[str, str]:
    """The subject and the wording of questions that are asked as one."""
    first = group[0]
    if len(group) == 1:
        return first.subject, first.question
    return f"These {len(group):,} columns of {first.table}", _reworded(first.question, _PLURALS)


def singular(wording: str) -> str:
    return _reworded(wording, {plural: one for one, plural in _PLURALS.items()})


def _reworded(wording: str, starts: dict[str, str]) -> str:
    found = (new + wording.removeprefix(old) for old, new in starts.items() if wording.startswith(old))
    return next(found, wording)


def yaml_of(group: Sequence[Question]) -> str:
    """The YAML of questions that are asked as one, with a line for each column."""
    if len(group) == 1:
        return group[0].settle_yaml
    lines = (f"  - {yamledit.inline(each.proposal['properties'][0])}\n" for each in group)
    return f"properties:\n{''.join(lines)}"
