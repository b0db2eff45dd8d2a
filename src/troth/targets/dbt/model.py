"""What a contract wants of a dbt node, before any of it meets the project's own YAML."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from troth.checks.model import Check


@dataclass(frozen=True)
class Test:
    """One dbt test. Promises that mean the same share it, since dbt refuses a test twice."""

    key: str
    checks: tuple[Check, ...]
    severity: str
    """As it is to be written. `--severity warn` may have lowered it."""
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
    column: str
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Singular(Test):
    label: str
    sql: str
    graded: bool


@dataclass
class Wanted:
    """For a node, or for one of its columns."""

    properties: dict[str, Any] = field(default_factory=dict)
    """Keys such as `description`, which stay if the contract later stops giving them."""
    tags: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    """By paths such as `contract.enforced`. They go when the contract no longer asks for them."""
    tests: list[Generic] = field(default_factory=list)
    columns: dict[str, "Wanted"] = field(default_factory=dict)
