"""What a history holds, as values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from troth.checks.results import Result, Status

Scope = Literal["full", "scheduled", "partial", "filtered", "as-of"]
"""How much a run says about its contract.

full: every check. scheduled: the checks that were due; the others keep their last outcomes.
partial: some checks, by hand. filtered: some rows. as-of: another time than the present.
"""
CheckStatus = Status | Literal["unchecked", "retired"]
"""A retired check is one that the contract no longer has."""


@dataclass(frozen=True)
class Series:
    """One contract on one server, over time."""

    id: int
    contract_id: str | None
    server: str | None
    path: Path
    """Absolute."""
    standing: Result | None
    """The contract's result as a whole. None while only parts of it have been tested."""
    judged: datetime | None
    """When the last full or scheduled run started."""

    @property
    def name(self) -> str:
        return self.contract_id or self.path.name


@dataclass(frozen=True)
class PastRun:
    id: int
    started: datetime
    finished: datetime
    scope: Scope
    result: Result
    """Of what this run covered, which `scope` says."""
    standing: Result | None
    """Of the whole contract after this run. None for a run that cannot speak for the whole."""
    error: str | None
    counts: Mapping[str, int]
    contract_version: str | None


@dataclass(frozen=True)
class CheckState:
    """A check, and its latest outcome on whole tables."""

    key: str
    category: str
    subject: str
    description: str | None
    expected: str | None
    digest: str | None
    status: CheckStatus
    reason: str | None
    checked: datetime
    failing_since: datetime | None
    """Only a pass ends a failure, so this lasts through runs that could not tell."""


@dataclass(frozen=True)
class Incident:
    """From the run in which a check failed or warned, to the run in which it no longer did."""

    key: str
    status: Literal["failed", "warning"]
    reason: str | None
    began: datetime
    ended: datetime | None


@dataclass(frozen=True)
class Reading:
    """One outcome of one check."""

    at: datetime
    status: CheckStatus
    observed: float | None = None
    expires: datetime | None = None
    """By when the monitor should have looked again."""


@dataclass(frozen=True)
class Attainment:
    """How a service level fared over time."""

    check: CheckState
    met: timedelta
    missed: timedelta
    unknown: timedelta

    @property
    def share(self) -> float | None:
        """Of the time in which troth could tell. None if it never could."""
        known = self.met + self.missed
        return self.met / known if known else None


@dataclass(frozen=True)
class Account:
    """All that is known of one series."""

    series: Series
    runs: Sequence[PastRun]
    checks: Sequence[CheckState]
    incidents: Sequence[Incident]
    service_levels: Sequence[Attainment]
