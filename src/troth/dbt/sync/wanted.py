"""What a contract wants of a dbt node, before any of it meets the project's own YAML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from troth.checks.model import Check
from troth.dbt.layout import Entry


@dataclass(frozen=True)
class Test:
    """One dbt test. Promises that mean the same share it, since dbt refuses a test twice."""

    key: str
    checks: tuple[Check, ...]
    severity: str
    """The severity that is to be written. `--severity warn` may have lowered it."""
    versions: tuple[str, ...]

    @property
    def promised_severity(self) -> str:
        return "error" if any(check.severity == "error" for check in self.checks) else "warn"

    @property
    def description(self) -> str:
        first = self.checks[0]
        return (
            first.promise.description
            or f"{first.promise.subject or 'The contract'}: expects {first.expected}"
        )

    @property
    def marker(self) -> dict[str, Any]:
        return {
            "check": self.key,
            "include_in_tests": True,
            "contract_versions": list(self.versions),
            "generated": True,
        }


@dataclass(frozen=True)
class Generic(Test):
    """One of dbt's four built-in tests, on a column."""

    column: str
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Singular(Test):
    """A generated test that is a file of SQL."""

    label: str
    sql: str
    graded: bool
    """Whether its rows have a `level`, by which a value on a bound only warns."""
    instead_of: Generic | None = None
    """dbt's own test of the same promise, which compares as the column does."""
    backs_up: bool = False
    """Whether a hand-written test of the same promise could pass where this one fails."""


@dataclass(frozen=True)
class Authored(Test):
    """A generic test in its author's words: one that the project has, or that a `custom` rule spells out."""

    column: str | None
    name: str
    arguments: Mapping[str, Any]
    """Its arguments, without the `column_name`."""
    settings: Mapping[str, Any]
    """Its `config`, and its own `name` and `description`."""
    place: "Place | None"
    """Where the project has it, or None if it does not."""
    is_rule: bool = False
    implied: tuple[str, ...] = ()
    """The settings that its rule states and that it inherits anyway, so that they are not in `settings`."""


@dataclass(frozen=True)
class AuthoredFile(Test):
    """A singular test that a `custom` rule spells out."""

    path: Path
    sql: str


@dataclass(frozen=True, eq=False)
class Place:
    """Where a generic test stands in the project's YAML."""

    holder: Entry
    """The entry of the node or column whose list has it."""
    index: int
    column: str | None
    """The holder's name, if it is a column."""
    inherited: bool = False
    """Whether other versions of the model may run it too."""

    @property
    def id(self) -> tuple[int, int]:
        return id(self.holder), self.index


@dataclass
class Wanted:
    """What the entry of a node, or of one of its columns, should hold."""

    properties: dict[str, Any] = field(default_factory=dict)
    """Keys such as `description`, which stay if the contract later stops giving them."""
    tags: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    """Values by paths such as `contract.enforced`. They go when the contract no longer asks for them."""
    tests: list[Generic] = field(default_factory=list)
    columns: dict[str, "Wanted"] = field(default_factory=dict)
    order: Sequence[str] = ()
    """The order of the columns, where dbt builds the table in the order of its YAML."""
    is_enforced: bool = False
    """Whether dbt holds a column to its entry, as it does under a model contract."""

    def copy(self) -> "Wanted":
        """A copy whose properties, settings and columns can be changed."""
        columns = {name: column.copy() for name, column in self.columns.items()}
        return replace(self, properties=dict(self.properties), settings=dict(self.settings), columns=columns)
