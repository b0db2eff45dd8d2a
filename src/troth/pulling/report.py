"""The account that `troth dbt pull` gives: what breaks first, and little of the rest."""

from dataclasses import dataclass
from typing import Any

from troth.base.changes import Change
from troth.base.text import Style, first_few, one_line, plural
from troth.checks.results import Result
from troth.diff import report as changelog
from troth.diff.model import KINDS, Difference, Revision
from troth.pulling.document import Conflict
from troth.report import json
from troth.report.base import Display, Report
from troth.report.sync import SyncReport, diff_lines

_SHOWN = 12
"""The most lines about changes that break nothing."""
_LABELS = {
    "breaking": ("BREAKING", "red"),
    "review": ("REVIEW", "yellow"),
    "additive": ("added", "green"),
    "compatible": ("changed", "green"),
}
_WAY_OUT = "Pull took neither, and did not sync this contract. Make the two agree, and pull again."


@dataclass(frozen=True, repr=False)
class PullReport(Report):
    """What a pull changed or, in a dry run, would."""

    revisions: tuple[Revision, ...]
    """How each contract that was there has changed."""
    added: tuple[str, ...]
    """The relations that have a new contract."""
    conflicts: tuple[Conflict, ...]
    changes: tuple[Change, ...]
    """Every file: contracts, dbt's own, the lock and the settings."""
    notes: tuple[str, ...]
    _sync: SyncReport

    @property
    def differences(self) -> list[Difference]:
        """The changes to contracts, the weightiest first."""
        found = (each for revision in self.revisions for each in revision.differences)
        return sorted(found, key=lambda each: KINDS.index(each.change))

    @property
    def result(self) -> Result:
        """A break does not fail it, since the new version announces that."""
        if self._sync.result == "error":
            return "error"
        return "failed" if self.conflicts else "passed"

    def to_json(self) -> Any:
        synced = self._sync.to_json()
        return {
            "formatVersion": json.FORMAT_VERSION,
            **changelog.as_json(self.revisions, self.result),
            "added": list(self.added),
            "conflicts": [
                {"message": each.message, "path": each.span.path, "line": each.span.line}
                for each in self.conflicts
            ],
            "changes": [
                {"path": c.path.as_posix(), "action": c.action, "diff": c.diff} for c in self.changes
            ],
            "errors": synced["errors"] + [gap.reason for gap in self._sync.gaps if gap.kind == "mistake"],
            "notes": list(self.notes),
        }

    def to_text(self, display: Display) -> str:
        style, is_dry = display.style, self._sync.mode == "dry run"
        diffs = ["\n".join(diff_lines(change, style)) for change in self.changes] if is_dry else []
        blocks = [
            "\n".join(self._account(display)),
            *diffs,
            *self._sync.faults(display),
            "\n".join(f"{style('NOTE', 'dim')} {one_line(note)}" for note in self.notes),
            self._summary(style, is_dry),
        ]
        return "\n\n".join(filter(None, blocks))

    def _account(self, display: Display) -> list[str]:
        style = display.style

        def line(label: str, color: str, text: str) -> str:
            return f"{style(label.ljust(9), 'bold', color)} {one_line(text)}"

        lines = [(each.change, line(*_LABELS[each.change], _about(each))) for each in self.differences]
        weighty = [text for kind, text in lines if kind == "breaking"]
        for each in self.conflicts:
            weighty += [line("CONFLICT", "magenta", f"{each.message}  {each.span}"), f"{'':10}{_WAY_OUT}"]
        rest = [text for kind, text in lines if kind != "breaking"]
        if len(rest) > _SHOWN + 1 and not display.verbose:
            rest[_SHOWN:] = [f"{'':10}And {len(rest) - _SHOWN:,} more, which -v lists."]
        most = len(self.added) + len(self.revisions) if display.verbose else 4
        if self.added:
            rest.append(
                line("new", "green", f"{plural(len(self.added), 'contract')}: {first_few(self.added, most)}.")
            )
        raised = [
            f"{each.contract.rpartition('.')[2]} {each.new_version}"
            for each in self.revisions
            if each.new_version != each.old_version
        ]
        return [
            *weighty,
            *rest,
            *([line("version", "cyan", f"{first_few(raised, most * 2)}.")] if raised else []),
        ]

    def _summary(self, style: Style, is_dry: bool) -> str:
        breaks = sum(each.change == "breaking" for each in self.differences)
        parts = [f"{plural(len(self.changes), 'file')} {'to change' if is_dry else 'changed'}"]
        parts += [plural(breaks, "breaking change")] if breaks else []
        parts += [plural(len(self.conflicts), "conflict")] if self.conflicts else []
        if not self.ok:
            word, color = "Not all pulled", "magenta"
        elif is_dry:
            word, color = "Dry run", "cyan"
        else:
            word, color = "Pulled" if self.changes else "Up to date", "green"
        return f"{style(word + ':', 'bold', color)} {', '.join(parts)}"


def _about(difference: Difference) -> str:
    """A difference's message, which names its contract if it is about no table."""
    name = difference.contract.rpartition(".")[2]
    return (
        difference.message
        if difference.table or name in difference.message
        else f"{name}: {difference.message}"
    )
