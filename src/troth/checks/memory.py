"""What one recorded run leaves to the next about a table. Times are seconds since 1970.

The history stores a `Memory` as JSON, under the names of these fields.
"""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field


@dataclass(frozen=True)
class Change:
    """When runs saw a table's rows change."""

    rows: int
    columns: str
    digest: str
    """The number of rows as they last were, a hash of their columns, and one of their values."""
    seen: float
    """When a run last saw them change."""
    before: float | None
    """When the run before that one looked. None if there was none."""
    looked: float
    shrunk: float | None = None
    """When a run has since seen them become fewer. That is not in `seen`: it need not have brought a row."""


@dataclass(frozen=True)
class Coverage:
    """The rows that need not be read again, and what was measured of them."""

    shape: str
    """A hash of all that decides how the rows are read."""
    numbers: Mapping[str, str | None]
    """The numbers of those rows, by a hash of each measure."""
    read_whole: float
    """When every row was last read."""
    parents: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each relationship, what shows that its parent has lost no key since."""
    files: Sequence[str] = ()
    """A hash of each file's name and version, or of each place in which a database stores the table."""
    layout: str = ""
    """For files, how they were read."""
    until: float = 0
    """For a database, the rows are those before this time."""
    look_back: float = 0
    """By how long that was before its newest row."""


@dataclass(frozen=True)
class Memory:
    place: str
    """A hash of where the table is. What was seen in one place says nothing of another."""
    change: Change | None = None
    coverage: Coverage | None = None
    filled: Sequence[str] = ()
    """The columns that dlt has been seen to deliver."""
    judged: Sequence[str] = ()
    """The keys of the volume rules for which the table has been old enough."""

    def to_json(self) -> str:
        return json.dumps(asdict(self), separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Memory":
        stored = json.loads(text)
        change, coverage = stored.pop("change"), stored.pop("coverage")
        return cls(change=change and Change(**change), coverage=coverage and Coverage(**coverage), **stored)


@dataclass(frozen=True)
class Reading:
    """What a run read of one table."""

    table: str
    rows: int | None
    """None if they were not counted."""
    rows_read: int | None
    read_whole: float | None
    """When every row was last read, in this run or an earlier one."""
    memory: Memory | None = None
    """None unless the run is to be recorded."""


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]
