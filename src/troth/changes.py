"""Changes to files, as values: shown, checked or written, they are the same."""

import difflib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from troth import atomic
from troth.errors import TrothError


@dataclass(frozen=True)
class Change:
    path: Path
    before: str | None
    """None for a new file."""
    after: str | None
    """None for a file that is deleted."""

    @property
    def action(self) -> str:
        return "create" if self.before is None else "delete" if self.after is None else "update"

    @property
    def diff(self) -> str:
        sides = [(text or "").splitlines() for text in (self.before, self.after)]
        names = ["/dev/null" if text is None else self.path.as_posix() for text in (self.before, self.after)]
        return "\n".join(difflib.unified_diff(sides[0], sides[1], names[0], names[1], lineterm=""))


def apply(changes: Iterable[Change]) -> None:
    """Deletions come last, so that being cut short leaves a test too many rather than one too few."""
    for change in sorted(changes, key=lambda change: change.after is None):
        if change.after is not None:
            atomic.write_text(change.path, change.after)
            continue
        try:
            change.path.unlink(missing_ok=True)
        except OSError as error:
            raise TrothError(f"Cannot delete {change.path}: {error.strerror}.") from None
        with suppress(OSError):  # unless it holds something else
            change.path.parent.rmdir()
