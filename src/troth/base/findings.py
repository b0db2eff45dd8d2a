"""Positions in a file, and what troth has to say about them."""

from bisect import bisect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

_SLIPS = {
    "\n```": "The file is still inside a Markdown code fence. Remove those lines.",
    "\n<<<<<<< ": "The file holds an unresolved merge conflict.",
    "\n=======": "The file holds an unresolved merge conflict.",
    "\xa0": "There is a no-break space here or just above, as a web page pastes it. Type a plain one.",
    "“": "There are curly quotes here or just above, as a word processor types them. Use straight ones.",
}
_NEAR = 10

Severity = Literal["error", "warning", "info"]


@dataclass(frozen=True, slots=True, order=True)
class Span:
    """A place in a file. Lines and columns count from 1."""

    path: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True, slots=True)
class Finding:
    """One fault in a contract: what is wrong, where, and what to do about it."""

    rule: str
    severity: Severity
    message: str
    span: Span
    hint: str | None = None


@dataclass(frozen=True, slots=True)
class Coverage:
    """How many of one schema's relations have a contract."""

    schema: str
    contracted: int
    exempt: int
    missing: int
    pending: int
    """Drafts that await their code. They are not relations yet."""

    @property
    def relations(self) -> int:
        return self.contracted + self.exempt + self.missing


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that this one is probably a misspelling of."""
    from difflib import get_close_matches

    by_letters = {_letters(candidate): candidate for candidate in known}
    matches = get_close_matches(_letters(word), by_letters, n=1, cutoff=0.75)
    return by_letters[matches[0]] if matches else None


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    match = closest(word, known)
    return match and f"Did you mean `{match}`?"


class Spellings:
    """Known words among which many are looked up, each in a time that does not grow with their number.

    A slip leaves a word's start or its end as it was. So the word that was meant is near it in the order of
    the alphabet, read from the one side or from the other.
    """

    def __init__(self, known: Iterable[str]) -> None:
        spelt = [(_letters(word), word) for word in known]
        self._orders = {step: sorted((key[::step], word) for key, word in spelt) for step in (1, -1)}

    def near(self, word: str) -> Iterator[str]:
        for step, order in self._orders.items():
            at = bisect(order, (_letters(word)[::step],))
            yield from (known for _, known in order[max(0, at - _NEAR) : at + _NEAR])


def likely_slip(text: str, line: int) -> str | None:
    """What pasting or merging has left at a syntax error. A parser may notice it a few lines late."""
    near = "\n" + "\n".join(text.split("\n", line)[max(0, line - 3) : line])
    return next((hint for mark, hint in _SLIPS.items() if mark in near), None)


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, word.lower()))
