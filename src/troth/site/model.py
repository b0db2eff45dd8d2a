"""What the site shows, as values."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from troth.checks.model import Gap, Promise
from troth.checks.results import RESULTS
from troth.contract.model import Contract, Owner
from troth.history.records import TrackRecord
from troth.site.lineage import Lineage

Tool = Literal["troth", "dbt", "dlt", "OpenMetadata"]


@dataclass(frozen=True)
class ToolStatus:
    """What one tool does about one promise."""

    tool: Tool
    enforces: bool
    note: str = ""
    """Why the tool does not enforce it, or within what limits it does."""
    alarm: Literal["unsynced", "failed"] | None = None
    """Whether the tool's generated files lag behind the contract, or it has found the promise broken."""


@dataclass(frozen=True)
class Coverage:
    """A promise, and what each tool does about it."""

    promise: Promise
    expected: str | None
    """What its check expects. None unless it compiled to one."""
    gap: Gap | None
    statuses: tuple[ToolStatus, ...]
    only_warns: bool = False

    @property
    def is_prose(self) -> bool:
        return bool(self.gap and self.gap.kind == "prose")

    @property
    def is_enforced(self) -> bool:
        return any(status.enforces for status in self.statuses)


_RESULT_ORDER = ("untested", *RESULTS[:2], "outdated", *RESULTS[2:])
"""The results of track records, from best to worst."""


@dataclass(frozen=True)
class Entry:
    """All that the site shows of one contract's file."""

    path: str
    file: str
    """The path as the site shows it."""
    contract: Contract | None
    """The contract, or None if the file cannot be read as one."""
    problems: Sequence[str] = ()
    """Its mistakes, which keep `troth test` from passing."""
    warnings: Sequence[str] = ()
    coverage: Sequence[Coverage] = ()
    records: Sequence[TrackRecord] = ()
    lineage: Lineage = field(default_factory=Lineage)

    @property
    def id(self) -> str:
        return self.contract.id if self.contract else self.file

    @property
    def title(self) -> str:
        return (self.contract and (self.contract.name or self.contract.data_product)) or self.id

    @property
    def version(self) -> str:
        return (self.contract and self.contract.version) or ""

    @property
    def status(self) -> str:
        return (self.contract and self.contract.written_status) or ""

    @property
    def domain(self) -> str:
        return (self.contract and self.contract.domain) or ""

    @cached_property
    def owners(self) -> Sequence[Owner]:
        return self.contract.owners if self.contract else ()

    @cached_property
    def checkable(self) -> int:
        """How many promises a tool could enforce. Prose, such as a price, is not among them.

        A file that cannot be read counts as one, so that no total is 100% beside it.
        """
        return sum(not covered.is_prose for covered in self.coverage) if self.contract else 1

    @cached_property
    def enforced(self) -> int:
        return sum(covered.is_enforced for covered in self.coverage)

    @property
    def unenforced(self) -> int:
        return self.checkable - self.enforced

    @property
    def tools(self) -> dict[Tool, int]:
        """How many promises each tool enforces, for the tools that were asked."""
        counts: dict[Tool, int] = {}
        for status in (status for covered in self.coverage for status in covered.statuses):
            counts[status.tool] = counts.get(status.tool, 0) + status.enforces
        return counts

    @cached_property
    def worst(self) -> TrackRecord | None:
        """The record of the server with the worst result."""
        return max(self.records, key=lambda record: _RESULT_ORDER.index(record.result), default=None)

    @property
    def result(self) -> str:
        """The recorded result, or `mistake` if `troth test` would not pass today whatever it once said."""
        recorded = self.worst.result if self.worst else "untested"
        return "mistake" if self.problems and recorded != "failed" else recorded
