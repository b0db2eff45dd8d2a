"""Which checks run, on which rows, and as of when."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from troth.base.errors import TrothError
from troth.checks.model import Promise
from troth.contract.model import Contract, Table
from troth.project.waivers import Waiver
from troth.run.past import PastOf

CATEGORIES = {
    "properties": "schema",
    "quality": "quality",
    "slaProperties": "servicelevel",
    "custom": "custom",
    "schema": "schema",
    "servicelevel": "servicelevel",
}
DIMENSIONS = ("accuracy", "completeness", "conformity", "consistency", "coverage", "timeliness", "uniqueness")
MAX_THREADS = 64


@dataclass(frozen=True)
class Selection:
    """A promise is selected if it meets every criterion that is given."""

    table: str | None = None
    categories: frozenset[str] = frozenset()
    dimensions: frozenset[str] = frozenset()
    quality_ids: frozenset[str] = frozenset()
    tags: frozenset[str] = frozenset()
    without: frozenset[str] = frozenset()
    """Keys that are left out."""
    is_timeless: bool = False
    """Whether to leave out what depends on the clock."""

    def tables(self, contract: Contract) -> list[Table]:
        return [table for table in contract.tables if self.table is None or table.is_called(self.table)]

    def admits(self, promise: Promise, contract: Contract) -> bool:
        return (
            (not self.table or any(promise.table == table.label for table in self.tables(contract)))
            and (not self.categories or promise.category in self.categories)
            and (not self.dimensions or promise.dimension in self.dimensions)
            and (not self.quality_ids or promise.quality_id in self.quality_ids)
            and (not self.tags or not self.tags.isdisjoint(promise.tags))
            and promise.key not in self.without
            and not (self.is_timeless and promise.depends_on_the_clock)
        )


@dataclass(frozen=True)
class Options:
    """The flags and settings that decide what a run checks, and what it reports."""

    as_of: datetime
    selection: Selection = Selection()
    filter: str | None = None
    filters: Mapping[str, str] = field(default_factory=dict)
    metadata_only: bool = False
    dry_run: bool = False
    samples: bool = False
    threads: int = 1
    waivers: Sequence[Waiver] = ()
    past: PastOf | None = None
    is_recorded: bool = False
    """Whether the run is of whole tables as they are now, and leaves what it saw to the next."""
    full_every: timedelta | None = None
    """If given, only new rows are read, unless the last full read is this old."""

    def __post_init__(self) -> None:
        if not 1 <= self.threads <= MAX_THREADS:
            raise TrothError(f"--threads must be from 1 to {MAX_THREADS}.")

    def predicates(self, contract: Contract) -> dict[Table, str]:
        tables = self.selection.tables(contract)
        if self.filter and len(tables) > 1:
            hint = "Choose one with --schema-name, or give each its own with --filters."
            raise TrothError(f"--filter applies to one table, and the contract has {len(tables)}.", hint)
        if self.filter:
            return dict.fromkeys(tables, self.filter)
        return {table: sql for name, sql in self.filters.items() for table in tables if table.is_called(name)}
