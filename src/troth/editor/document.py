"""One contract while it is edited: its text, the way back, and the file that it came from."""

import re
from collections.abc import Callable, Hashable
from functools import cached_property
from itertools import accumulate, takewhile
from pathlib import Path
from typing import Any

from troth.base import limits, textfile, yamledit
from troth.base.errors import TrothError
from troth.base.findings import Span
from troth.base.yamledit.tree import Location, Node

_MOST_UNDONE = 200


class ChangedOnDisk(TrothError):
    """The file is no longer the one that was opened."""


class Version:
    """One state of the text, with plain line ends."""

    def __init__(self, text: str, path: Path, source: Hashable = None) -> None:
        self.text, self._path = text, path
        self.source = source
        """The field whose typing made it. More typing there replaces it, and is undone with it."""

    @cached_property
    def tree(self) -> Node | TrothError:
        try:
            tree = yamledit.parse_contract(self.text, self._path)
        except TrothError as error:
            return error
        return tree if isinstance(tree.data, dict) else TrothError("The text is not a YAML mapping.")

    @property
    def data(self) -> dict[str, Any] | None:
        """None while the YAML cannot be read. It is shared, and must not be changed."""
        return self.tree.data if isinstance(self.tree, Node) else None

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *accumulate(len(line) + 1 for line in self.text.split("\n"))]

    def location_at(self, position: int) -> Location:
        return self.tree.location_at(position) if isinstance(self.tree, Node) else ()

    def location_of(self, span: Span) -> Location:
        return self.location_at(self.line_starts[min(span.line, len(self.line_starts)) - 1] + span.column - 1)

    def line_of(self, location: Location) -> int:
        start = self.tree.start_of(location) if isinstance(self.tree, Node) else -1
        return self.text.count("\n", 0, max(start, 0)) + 1


class Document:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._stored = self._on_disk()
        self.saved = self._text_of(self._stored)
        self.now = Version(self.saved, path)
        self._earlier: list[str] = []
        self._later: list[str] = []

    @property
    def is_saved(self) -> bool:
        return self.now.text == self.saved

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    @property
    def can_redo(self) -> bool:
        return bool(self._later)

    def set_text(self, text: str, source: Hashable = None) -> None:
        if text == self.now.text:
            return
        if not self._continues(source):
            self._earlier = [*self._earlier[-_MOST_UNDONE:], self.now.text]
        self._later, self.now = [], Version(text, self.path, source)

    def edit(self, change: Callable[[dict[str, Any]], object], source: Hashable = None) -> None:
        """Change the data, and only those lines that must. Raises `TrothError` if that would lose something.

        Typing starts anew from where it began, so a field that is empty for a moment keeps its comment.
        """
        if isinstance(self.now.tree, TrothError):
            raise self.now.tree
        text = self._earlier[-1] if self._continues(source) else self.now.text
        change(data := yamledit.load_contract(text, self.path))
        self.set_text(yamledit.update_contract(text, data, self.path), source)

    def undo(self) -> None:
        self._move(self._earlier, self._later)

    def redo(self) -> None:
        self._move(self._later, self._earlier)

    def changed_on_disk(self) -> bytes | None:
        """What the file holds, if that is not what it held. A file that has gone holds nothing."""
        found = self._on_disk() if self.path.exists() else b""
        return None if found == self._stored else found

    def take(self, stored: bytes) -> None:
        """Go on from what the file holds now. The text so far is one undo away."""
        self.saved, self._stored = self._text_of(stored), stored
        self.set_text(self.saved)

    def save(self, replacing: bytes | None = None) -> None:
        """Write the text. `replacing` is a change on disk that the person has seen, and gives up."""
        if self.changed_on_disk() not in (None, replacing):
            raise ChangedOnDisk(f"{self.path.as_posix()} has changed on disk.")
        if replacing is not None or not self.is_saved:
            text = _as_stored(self.now.text, self._stored)
            textfile.write_text(self.path, text)
            self.saved, self._stored, self.now.source = self.now.text, text.encode(errors="replace"), None

    def _continues(self, source: Hashable) -> bool:
        return source is not None and source == self.now.source

    def _move(self, origin: list[str], other: list[str]) -> None:
        if origin:
            other.append(self.now.text)
            self.now = Version(origin.pop(), self.path)

    def _on_disk(self) -> bytes:
        if (size := self.path.stat().st_size if self.path.is_file() else 0) > limits.EDITED_SIZE:
            message = f"{self.path} has {size:,} bytes, and the editor's limit is {limits.EDITED_SIZE:,}."
            raise TrothError(message, "Give each table a contract of its own.")
        return textfile.read_bytes(self.path)

    def _text_of(self, stored: bytes) -> str:
        return textfile.decode(stored, self.path)


def _as_stored(text: str, stored: bytes) -> str:
    """The text with the file's byte-order mark, its usual line end, and each unchanged line as it was."""
    old = stored.removeprefix(b"\xef\xbb\xbf").decode(errors="replace")
    usual = "\r\n" if 2 * old.count("\r\n") > old.count("\n") else "\n"
    olds, news = _lines(old), _lines(text)

    def shared(pairs: "zip[tuple[str, str]]") -> int:
        return sum(1 for _ in takewhile(lambda pair: pair[0].replace("\r\n", "\n") == pair[1], pairs))

    head = shared(zip(olds, news, strict=False))
    tail = shared(zip(reversed(olds[head:]), reversed(news[head:]), strict=False))
    middle = "".join(news[head : len(news) - tail]).replace("\n", usual)
    mark = "\ufeff" if stored.startswith(b"\xef\xbb\xbf") else ""
    return "".join([mark, *olds[:head], middle, *olds[len(olds) - tail :]])


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)
