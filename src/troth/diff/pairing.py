"""Matching each old table, column or promise with the new one that it became."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from troth.contract.model import Column, Contract, Table

T = TypeVar("T")


@dataclass(frozen=True)
class Pairing(Generic[T]):
    """Old and new things: those that match, those that are gone, and those that are new."""

    pairs: list[tuple[T, T]]
    removed: list[T]
    added: list[T]


def pair(old: Iterable[T], new: Iterable[T], *keys: Callable[[T], Hashable | None]) -> Pairing[T]:
    """Match by the first key, then what is left by the next. A key of None matches nothing."""
    result = Pairing[T]([], list(old), list(new))
    for key in keys:
        if not (result.removed and result.added):
            break
        waiting: dict[Hashable, list[T]] = {}
        for item in result.removed:
            waiting.setdefault(key(item), []).append(item)
        waiting.pop(None, None)
        result.pairs.extend((olds.pop(0), item) for item in result.added if (olds := waiting.get(key(item))))
        paired_old, paired_new = {id(was) for was, _ in result.pairs}, {id(now) for _, now in result.pairs}
        result.removed[:] = [item for item in result.removed if id(item) not in paired_old]
        result.added[:] = [item for item in result.added if id(item) not in paired_new]
    return result


def tables(old: Contract, new: Contract) -> Pairing[Table]:
    return pair(old.tables, new.tables, lambda t: t.id, lambda t: t.name, lambda t: t.label)


def columns(old: Sequence[Column], new: Sequence[Column]) -> Iterator[Pairing[Column]]:
    """The pairing of these siblings, and then those of their children."""
    siblings = pair(old, new, lambda c: c.id, lambda c: c.name or None, lambda c: c.field.step)
    yield siblings
    for before, after in siblings.pairs:
        yield from columns(before.children, after.children)
