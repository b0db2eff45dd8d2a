"""What comparing one table found. Reports see nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal

from troth.checks.results import Result

Sample = Mapping[str, str | None]


@dataclass(frozen=True)
class Rows:
    """How many rows each version has, and what became of them."""

    old: int
    new: int
    removed: int
    changed: int = 0
    """Without a key, a row that changed counts as one removed and one added."""

    @property
    def added(self) -> int:
        return self.new - self.old + self.removed


@dataclass(frozen=True)
class ColumnChange:
    """A column in which existing values changed."""

    name: str
    changed: int
    factor: float | None = None
    """New over old, if that is the same for all its values."""


@dataclass(frozen=True)
class Comparison:
    """Two versions of one table."""

    contract: str
    table: str
    places: tuple[str, str] | None = None
    """Where the old and the new version were read."""
    key: tuple[str, ...] = ()
    rows: Rows | None = None
    """None if they could not be counted."""
    copies: int = 0
    """If rows were only added: those that repeat an old one, as they do when a join fans out."""
    columns: tuple[ColumnChange, ...] = ()
    sums: Mapping[str, tuple[Decimal | None, Decimal | None]] = field(default_factory=dict)
    """The old and the new sum of each numeric column that is declared, and not classified."""
    new_columns: tuple[str, ...] = ()
    gone_columns: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    """The columns that differ from run to run."""
    samples: Mapping[str, tuple[Sample, ...]] = field(default_factory=dict)
    """Some rows that were `changed`, `removed` or `added`."""
    notes: tuple[str, ...] = ()
    error: str | None = None
    """Why finding no difference would prove nothing."""

    @property
    def is_rewritten(self) -> bool:
        """Whether existing rows changed or went."""
        return bool(self.rows and (self.rows.changed or self.rows.removed))

    @property
    def is_same(self) -> bool:
        """Whether it is proved to have the same rows, in the columns that were compared."""
        return bool(self.rows and not (self.error or self.is_rewritten or self.rows.added))

    @property
    def result(self) -> Result:
        if self.is_rewritten or self.gone_columns:
            return "failed"
        if self.error:
            return "error"
        return "passed" if self.rows and self.rows.old and not self.copies else "warning"
