"""A table as an engine found it: its SQL name, its columns' types, and what else the catalog tells."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from troth.base.errors import Unreadable
from troth.base.findings import Spellings
from troth.checks.conditions import MultipleOf, Point
from troth.sql.types import Kind, Type

Edge = Point | MultipleOf | Literal["whole", "text", "anywhere"]
"""Where a check's verdict turns: at one point, at each multiple, at each whole number, or between two values.

That last is `text` if the check reads a text as it is written, where there is one, and otherwise `anywhere`.
"""


@dataclass(frozen=True)
class Inexact:
    """A way in which some of a column's values may have lost digits when they were read."""

    reason: str
    """The words that follow the column's name in a message, such as "is stored in nanoseconds"."""
    hint: str
    kinds: tuple[Kind, ...]
    """The kinds of value that it concerns, at any depth in the column."""
    blurs: Callable[[Edge], bool] = lambda _: True
    """Whether a value may have crossed this edge. It may read the data, so only a check asks."""
    keeps_text: bool = False
    """Whether the column itself still has the digits, and only its values as numbers or times lack them."""


Steady = Literal["run", "query", "never"]
"""For how long a table is sure to show one whole state of its rows."""


@dataclass(frozen=True)
class Written:
    """When a store says that a table was last written."""

    seconds: float
    by: str
    """What a report calls the source of that time."""
    proves_fresh: bool = True


@dataclass(frozen=True)
class Parts:
    """The files of a table, for a run that may read only those that an earlier one has not."""

    stamps: frozenset[str]
    """A hash of each file's name and version."""
    layout: str
    """How they are read, in the engine's own words. Numbers of files read otherwise do not add up."""
    added: "Relation | None" = None
    """The rows of the new files, if there are any and they read as the others do."""
    is_partial: bool = False
    """Whether the other files were left unopened, so that the table's `sql` has only the new rows."""


FILE_INDEX, ROW_NUMBER = "_troth_in", "_troth_at"
"""The further columns of numbered rows: the file, counted from 0, and the line or row in it, from 1."""
FAULT = "_troth_fault"


@dataclass(frozen=True)
class Numbering:
    """Where numbered rows came from."""

    files: Sequence[str] = ()
    """Their names for a report. A data frame has none."""
    unit: Literal["line", "row"] = "row"
    came: Mapping[str, str] = field(default_factory=dict)
    """SQL for each column's values as they came, where checks read them in another spelling."""
    separator: str = ","
    """A semicolon if all the files have one. Where the comma is decimal, a spreadsheet expects that."""
    spellings: Mapping[str, str] = field(default_factory=dict)
    """The `SPELLING` of each file in which that of some column had to be worked out."""


@dataclass(frozen=True)
class Unparsed:
    """The lines of a table's files that are not among its rows, since they do not parse."""

    count: int
    first: Unreadable
    sql: str
    """Numbered rows with `FAULT`, and these columns as text."""
    columns: Sequence[str]


@dataclass(frozen=True, eq=False)
class Relation:
    sql: str
    """What follows FROM, with no alias: a quoted name, a table function or a query in brackets."""
    columns: Mapping[str, Type]
    kind: str = "table"
    """`table`, `view`, `materialized view` or `file`. A file may turn out not to parse."""
    view: str | None = None
    """What a rule's own SQL reads, if not `sql`: all the rows, and a file's as the contract's types."""
    selection: str | None = None
    """For a file: a SELECT of `sql`'s rows, whose WHERE clause would see the contract's types."""
    retyped: Mapping[str, str] = field(default_factory=dict)
    """SQL for each column that those two show otherwise."""
    schema: str | None = None
    name: str | None = None
    """Its schema and name, as the catalog spells them."""
    notes: tuple[str, ...] = ()
    """What was assumed in order to read it."""
    hidden: str | None = None
    """Why some of its rows may be out of sight."""
    inexact: Mapping[str, Sequence[Inexact]] = field(default_factory=dict)
    """The columns that are read with digits lost. A check whose verdict those could turn is unchecked."""
    steady: Steady = "run"
    size: int | None = None
    """The catalog's guess at its rows. It chooses a plan, and never an answer."""
    repetitive: frozenset[str] = frozenset()
    """Another guess: the columns that hold few values, each many times."""
    not_null: frozenset[str] = frozenset()
    unique: frozenset[frozenset[str]] = frozenset()
    """Columns and keys for which the engine itself vouches, on every row. Checks pass on its word."""
    written: Callable[..., Written | None] | None = None
    """For files, when they were last written. It may be given the indexes of those that count."""
    parts: Parts | None = None
    unparsed: Unparsed | None = None
    numbering: Numbering | None = None
    """Given if `sql` has `FILE_INDEX` and `ROW_NUMBER` beside the columns."""
    renumber: "Callable[[], Relation] | None" = None
    """Reads files again, with a numbering."""
    is_temporary: bool = False
    """Whether `sql` reads what goes when the run ends, such as a file's copy in UTF-8."""

    @property
    def is_partial(self) -> bool:
        return bool(self.parts and self.parts.is_partial)

    @property
    def shape(self) -> list[tuple[str, str]]:
        """Its columns and their types, as text that is the same in every run."""
        return sorted((name, str(type)) for name, type in self.columns.items())

    def typed_columns(self, quote: Callable[[str], str]) -> str:
        """The select list of its `view`."""
        return ", ".join(
            f"{self.retyped[name]} AS {quote(name)}" if name in self.retyped else quote(name)
            for name in self.columns
        )

    def enforces_key(self, columns: Iterable[str]) -> bool:
        names = {self.find(name) for name in columns}
        return any(key <= names for key in self.unique)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(name.casefold(), []).append(name)
        return names

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.columns)

    def find(self, name: str) -> str | None:
        """A column's real name: an exact match, else a single match in another letter case."""
        if name in self.columns:
            return name
        matches = self._by_folded_name.get(name.casefold(), [])
        return matches[0] if len(matches) == 1 else None

    def where(self, predicate: str) -> "Relation":
        """The relation with only the rows that meet a user's predicate."""
        selection = self.selection or f"SELECT * FROM {self.sql} AS _t"
        renumber = self.renumber
        return replace(
            self,
            sql=f"({selection} WHERE (\n{predicate}\n))",
            view=self.view or self.sql,
            renumber=renumber and (lambda: renumber().where(predicate)),
        )


@dataclass(frozen=True)
class Absent:
    """A table or a file that is not there."""

    reason: str
    """The words that follow "found" in a message, such as "no table orders in schema public"."""
    hint: str | None = None
