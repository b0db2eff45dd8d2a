"""Cheaper ways to the numbers of the plain plan. They never change one.

A shortcut asks for other measurements, and works the number out from them or gives up. What no shortcut
settles is measured, by a rewrite if there is one. If a query of either kind fails, for any reason, the
plain plan takes over, so errors are the plain plan's too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from troth.sql.passes import keys, proofs, rewrites, times
from troth.sql.passes.goal import Goal, Rewrite, Shortcut, Steps
from troth.sql.plan import Measurement

SHORTCUTS: tuple[Shortcut, ...] = (
    times.pruned,
    proofs.enforced,
    proofs.screens,
    proofs.extremes,
    proofs.longest,
    keys.packed,
    keys.by_range,
    keys.together,
)
REWRITES: tuple[Rewrite, ...] = (
    rewrites.folded,
    rewrites.nulls,
    rewrites.bytes_first,
    rewrites.listed,
    rewrites.grouped,
)


@dataclass(frozen=True)
class Route:
    """The way to one number: by a shortcut if that settles it, and else by measuring it."""

    plain: Measurement
    rewritten: Measurement
    """The plain measurement, or a rewrite of it."""
    shortcut: Steps | None = None

    def steps(self) -> Steps:
        if self.shortcut and (number := (yield from self.shortcut)) is not None:
            return number
        (number,) = yield [self.rewritten]
        return number


def routes(goals: Sequence[Goal]) -> Iterator[Route]:
    """Each goal takes the first shortcut that picks it, and the first rewrite."""
    shortcuts: dict[Goal, Steps] = {}
    for shortcut in SHORTCUTS:
        shortcuts.update(shortcut([goal for goal in goals if goal not in shortcuts]))
    for goal in goals:
        rewritten = filter(None, (rewrite(goal) for rewrite in REWRITES))
        yield Route(goal.plain, next(rewritten, goal.plain), shortcuts.get(goal))
