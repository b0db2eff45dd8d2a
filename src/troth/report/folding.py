"""Folding what repeats, so that one cause is read once. JSON, SARIF and `--verbose` keep everything."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from troth.base.findings import Finding

T = TypeVar("T")

FEW = 3
"""So many alike are still shown in full."""
_LISTED = 5
_ERRORS_LISTED = 10


def alike(items: Iterable[T], likeness: Callable[[T], Hashable | None], verbose: bool) -> list[list[T]]:
    """The items in order, with more than a few of one likeness in one list. Any other is a list of one."""
    numbered: dict[Hashable, list[tuple[int, T]]] = {}
    for number, item in enumerate(items):
        key = None if verbose else likeness(item)
        numbered.setdefault((key, number if key is None else None), []).append((number, item))
    groups = [part for group in numbered.values() for part in ([group] if len(group) > FEW else zip(group))]
    return [[item for _, item in group] for group in sorted(groups, key=lambda group: group[0][0])]


def first_lines(lines: list[str]) -> list[str]:
    """The first of many lines that are alike, and one that counts the rest."""
    return [*lines[:_LISTED], _more(len(lines) - _LISTED)] if len(lines) > _LISTED + 1 else lines


@dataclass(frozen=True)
class Fold:
    """One finding, or many that have one remedy."""

    findings: list[Finding]

    @property
    def shown(self) -> list[Finding]:
        """Those that stand for all. The last one's message counts the rest."""
        first, *others = self.findings
        if first.severity == "error":  # each may need an edit of its own
            most = _ERRORS_LISTED
        else:
            most = _LISTED if any(each.message != first.message for each in others) else 1
        *shown, last = self.findings[:most]
        rest = len(self.findings) - most
        return [*shown, replace(last, message=f"{last.message} {_more(rest)}") if rest > 0 else last]


def folds(findings: Iterable[Finding], verbose: bool) -> list[Fold]:
    """Findings are alike if they have one rule, level and hint. With no hint, they must say the same."""
    groups = alike(findings, lambda each: (each.rule, each.severity, each.hint or each.message), verbose)
    return list(map(Fold, groups))


def folded(findings: Iterable[Finding], verbose: bool) -> list[Finding]:
    return [finding for fold in folds(findings, verbose) for finding in fold.shown]


def _more(count: int) -> str:
    return f"And {count:,} more like it, which -v lists."
