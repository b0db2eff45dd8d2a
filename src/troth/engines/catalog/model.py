from dataclasses import dataclass, field
from typing import Literal, NamedTuple


class Place(NamedTuple):
    schema: str
    name: str

    def __str__(self) -> str:
        return ".".join(filter(None, self))


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    parent: Place
    parent_columns: tuple[str, ...]


@dataclass(frozen=True)
class Unproven:
    """A constraint that is declared, and that the database does not vouch for in every row."""

    kind: Literal["required", "unique", "reference"]
    columns: tuple[str, ...]
    why: str
    reference: ForeignKey | None = None


@dataclass
class Entry:
    """One relation. Every constraint outside `unproven` holds for all of its rows."""

    place: Place
    comment: str | None = None
    obstacle: str | None = None
    """Why it cannot be read, if that is known."""
    is_partition: bool = False
    comments: dict[str, str] = field(default_factory=dict)
    required: set[str] = field(default_factory=set)
    primary_key: tuple[str, ...] = ()
    unique: list[tuple[str, ...]] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    """The conditions of its CHECK constraints, in SQL."""
    unproven: list[Unproven] = field(default_factory=list)

    def add_unique(self, columns: tuple[str, ...]) -> None:
        if set(columns) not in map(set, [self.primary_key, *self.unique]):
            self.unique.append(columns)

    def add_foreign_key(self, key: ForeignKey) -> None:
        if key not in self.foreign_keys:
            self.foreign_keys.append(key)
