"""`Report`, the base of all that a command returns."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from troth.base.text import Style
from troth.checks.results import Result, Run


@dataclass(frozen=True)
class Display:
    """How a report is shown on a terminal."""

    color: bool = False
    verbose: bool = False
    logs: bool = False
    """Whether to show every query that ran."""

    @property
    def style(self) -> Style:
        return Style(self.color)


def exit_code(result: Result, fail_on: str = "error") -> int:
    codes = {"passed": 0, "warning": 1 if fail_on == "warning" else 0, "failed": 1, "error": 2}
    return 0 if fail_on == "never" else codes[result]


class Report(ABC):
    """What a command found or did. It is true when the command would exit 0.

    A subclass has a method `to_FORMAT` for each format that its command's `--output-format` offers.
    """

    _folds: ClassVar[bool] = False
    """Whether its Markdown folds what repeats, and so `to_markdown` takes `verbose`."""

    @abstractmethod
    def to_text(self, display: Display) -> str:
        """What the command prints for a person."""

    @property
    def result(self) -> Result:
        """A command that gives no verdict has passed if it returns at all."""
        return "passed"

    @property
    def ok(self) -> bool:
        return self.exit_code() == 0

    def exit_code(self, fail_on: str = "error") -> int:
        return exit_code(self.result, fail_on)

    def render(self, format: str, verbose: bool = False) -> str:
        write = getattr(self, f"to_{format}")
        document = write(verbose) if format == "markdown" and self._folds else write()
        return document if isinstance(document, str) else json.dumps(document, indent=2)

    def runs_to_publish(self) -> Sequence[Run]:
        return ()

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        """The terminal report, so that a notebook or a failed `assert` shows what broke."""
        return self.to_text(Display())
