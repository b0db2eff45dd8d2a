"""What the runner needs of an engine."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol, runtime_checkable

from troth.base.errors import TrothError
from troth.contract.model import Server, Table
from troth.sql.flavor import Flavor
from troth.sql.relation import Absent, Relation
from troth.sql.types import Type

Row = tuple[Any, ...]
Located = Relation | Absent | TrothError
"""What looking for a table gave. `Unreadable` breaks its contract; any other error leaves it undecided."""

Strictness = Literal["strict", "lenient", "numbered"]
"""How files are read. `lenient` sets aside the lines that do not parse. `numbered` also numbers the rows."""


@dataclass(frozen=True)
class Covered:
    """The files of a table that an earlier run has read, as its `Parts` named them."""

    stamps: frozenset[str] = frozenset()
    layout: str = ""
    may_stay_closed: bool = False
    """Whether they need not even be opened, where that would mean reading them."""


@dataclass(frozen=True)
class Source:
    """A table of a contract, on a server."""

    table: Table
    server: Server
    also_read: tuple[str, ...] = ()
    """What the contract's SQL rules seem to name as tables. An engine that locks tables locks these too."""
    shape_only: bool = False
    """Whether no row will be read, so that nothing needs to be locked."""
    sql: str | None = None
    """A DuckDB query in brackets that stands for the table, as for a dbt source that is a file."""
    note: str | None = None
    """Where it was looked for, if the contract does not say."""
    covered: Covered | None = None
    """Given if the run wants to know the table's `Parts`."""
    strictness: Strictness = "strict"


@dataclass(frozen=True)
class Surroundings:
    """What a DuckDB database needs beyond its own file, in order to be read as dbt reads it."""

    folder: Path
    """The folder from which the paths in its views start."""
    queries: tuple[str, ...]
    """The queries, besides its views, whose files are to be readable."""
    attached: Mapping[str, Path]
    session: tuple[tuple[str, str], ...] = ()
    """The settings under which a model's SQL runs."""


@dataclass(frozen=True)
class Settings:
    """The settings that come from the person running troth, never from a contract."""

    environment: Mapping[str, str]
    timeout: float
    """Seconds for one statement."""
    given_host: str | None = None
    """The host that the command line names."""
    surroundings: Surroundings | None = None
    in_utc: bool = True
    """False leaves a session in the server's own time zone, in which dbt runs a model's SQL."""


class Engine(Protocol):
    """One connection. Contracts whose servers have the same address share it."""

    @property
    def flavor(self) -> Flavor: ...

    def snapshot(self, sources: Sequence[Source]) -> AbstractContextManager[dict[Source, Located]]:
        """One run: find its tables, then answer `fetch` read-only, from one state of the data.

        Bare table names resolve as on the first source's server.
        """
        ...

    def fetch(self, sql: str) -> list[Row]:
        """Run one SELECT. Raises `QueryError`, `QueryRefused`, `Unreadable`, `Changed` or `Unreachable`."""
        ...

    def close(self) -> None: ...


@runtime_checkable
class Metered(Protocol):
    """An engine that bills by what a query reads."""

    def estimate(self, queries: Sequence[str]) -> list[str]:
        """Notes on what these would cost, without running them."""
        ...


@runtime_checkable
class Typing(Protocol):
    """An engine that dbt builds on, and that can tell what a model's SQL would give."""

    def columns_of(self, sql: str) -> dict[str, Type]:
        """The columns of one SELECT, in order. It reads no row, and raises what `fetch` raises."""
        ...


@runtime_checkable
class Guarded(Protocol):
    """An engine with policies that hide rows, and that can tell where one applies."""

    def hides(self, sql: str) -> str | None:
        """Why rows may have been out of sight of this SELECT, which has just been fetched."""
        ...


def why_hidden(engine: Engine, sql: str) -> str | None:
    return engine.hides(sql) if isinstance(engine, Guarded) else None


@runtime_checkable
class Placed(Protocol):
    """The address of a database that dbt may build in."""

    @property
    def place(self) -> str:
        """Which database it is, in one spelling and with no user."""
        ...


class Address(Hashable, Protocol):
    """Where a connection goes. Tables at equal addresses can be joined."""

    def connect(self, settings: Settings) -> Engine:
        """Open a connection. Raises `Unreachable`."""
        ...


DEFAULT_TIMEOUT = 600.0
_LONGEST = 2_000_000  # in milliseconds, it still fits a server's 32-bit setting


def require_timeout(timeout: float) -> None:
    if not 0 < timeout <= _LONGEST:
        raise TrothError(f"--timeout must be above 0 and at most {_LONGEST:,} seconds.")
