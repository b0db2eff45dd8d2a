"""troth.lock: what sync owns in a dbt project, and what pull last saw there.

    model.shop.orders = {"contract": "model.shop.orders", "table": "orders"}
    model.shop.orders column id = {"type": "INTEGER"}
    model.shop.orders column id test not_null = {"for": "orders__id__field_required"}

A line stands alone and holds no version, so that two branches seldom change the same one.
"""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from types import UnionType
from typing import Any

from troth.base import inputs
from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.textfile import read_existing

FILE = "troth.lock"

Key = tuple[str, ...]
"""What a line is about within its node: `()` for the node itself, or as in `("column", "id")`."""
Lines = dict[Key, dict[str, Any]]

_FORMAT = 1
_HEADER = "# Written by `troth dbt sync` and `troth dbt pull`. Commit it. After a merge conflict, run either."
_PLAIN_WORD = r"[\w./-]+"
_WORD = re.compile(rf'{_PLAIN_WORD}|"(?:\\.|[^"\\])*"')
_LINE = re.compile(rf"((?:(?:{_WORD.pattern})\s+)+)=\s*(\{{.*)")
_TYPES: dict[str, type | UnionType] = {
    **dict.fromkeys(("contract", "table", "server"), str),
    "type": str | None,
    "for": str | list,
    "managed": list,
    "replaced": dict,
}
_NO_ENTRY = ("#", "<<<<<<<", "=======", "|||||||", ">>>>>>>")
"""A comment, or git's mark of a conflict. Both sides of one are read."""


@dataclass
class Lock:
    """The lines of troth.lock. `subjects` is edited freely, and `text` stays what is on disk."""

    path: Path
    text: str | None = None
    subjects: dict[str, Lines] = field(default_factory=dict)
    """The lines of each node by dbt's unique id, and each project's options."""

    @classmethod
    def read(cls, folder: Path) -> "Lock":
        inputs.add(path := folder / FILE)
        text = read_existing(path)
        return cls(path, text, parse(text or "", path))

    def options(self, project: str) -> dict[str, Any]:
        """The layout of a dbt project, as `markers`, and the flags that it was synced with."""
        return self.subjects.get(f"options.{project}", {}).get((), {})

    def set_options(self, project: str, options: dict[str, Any]) -> None:
        self.subjects[f"options.{project}"] = {(): options}

    def line(self, subject: str, *key: str) -> dict[str, Any]:
        return self.subjects.get(subject, {}).get(key, {})

    def of_project(self, project: str) -> dict[str, Lines]:
        """The subjects of one dbt project. Several may share a troth.toml."""
        return {id: lines for id, lines in self.subjects.items() if id.split(".")[1:2] == [project]}

    def change(self) -> Change | None:
        """What it takes to bring the file in line with `subjects`."""
        text = self._text() if self.subjects else None
        is_same = text == (self.text and self.text.removeprefix("\ufeff").replace("\r\n", "\n"))
        return None if is_same else Change(self.path, self.text, text)

    def _text(self) -> str:
        subjects: dict[str, Lines] = {"format": {(): {"version": _FORMAT}}, **self.subjects}
        blocks = (
            "\n".join(sorted(_line((subject, *key), value) for key, value in lines.items()))
            for subject, lines in subjects.items()
            if lines
        )
        # With no line between them, git would take changes to two nodes for one conflict.
        return "\n\n".join([_HEADER, *sorted(blocks)]) + "\n"


def parse(text: str, path: Path) -> dict[str, Lines]:
    subjects: dict[str, Lines] = {}
    for number, line in enumerate(map(str.strip, text.removeprefix("\ufeff").split("\n")), 1):
        if line and not line.startswith(_NO_ENTRY):
            try:
                (subject, *key), value = _entry(line)
            except (ValueError, RecursionError):
                hint = "Delete the line, and run `troth dbt sync`."
                raise TrothError(f"{path}:{number} is not as troth writes it.", hint) from None
            subjects.setdefault(subject, {})[tuple(key)] = value
    if subjects.pop("format", {}).get((), {}).get("version", _FORMAT) != _FORMAT:
        raise TrothError(f"{path} was written by a later release of troth.", "Upgrade troth.")
    return subjects


def _entry(line: str) -> tuple[list[str], dict[str, Any]]:
    if not (found := _LINE.fullmatch(line)):
        raise ValueError
    words = [json.loads(word) if word.startswith('"') else word for word in _WORD.findall(found[1])]
    value = json.loads(found[2])
    if not all(isinstance(item, _TYPES.get(key, object)) for key, item in value.items()):
        raise ValueError
    return words, value


def _line(words: Key, value: dict[str, Any]) -> str:
    spelt = (word if re.fullmatch(_PLAIN_WORD, word) else json.dumps(word) for word in words)
    return f"{' '.join(spelt)} = {json.dumps(value, sort_keys=True, default=str)}"
