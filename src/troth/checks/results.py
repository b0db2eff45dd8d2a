"""What a run found. Reports and stored history see nothing else."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from typing import Literal

from troth.base.findings import Finding
from troth.checks.memory import Reading
from troth.checks.model import Gap, Promise

Status = Literal["passed", "warning", "failed", "error", "skipped"]
Result = Literal["passed", "warning", "failed", "error"]
RESULTS: tuple[Result, ...] = ("passed", "warning", "error", "failed")
"""The results from best to worst. Data known to be broken outranks data that could not be judged."""
DATA = "data"
"""The server's name in a run on `--data`. Reports for people leave it out."""


def worst_of(results: Iterable[Result]) -> Result:
    """The worst of some results. With none, nothing was checked, which is an error."""
    return max(results, key=RESULTS.index, default="error")


@dataclass(frozen=True)
class Outcome:
    """The verdict on one check."""

    promise: Promise
    status: Status
    expected: str
    found: str | None = None
    """What was measured, in words. None if nothing was, and then `cause` says why."""
    cause: str | None = None
    hint: str | None = None
    observed: Decimal | None = None
    rows: int | None = None
    """Rows in the table."""
    bad_rows: int | None = None
    sql: str | None = None
    """The query that selects the bad rows; for a measure that has none, the measure itself."""
    samples: tuple[Mapping[str, str | None], ...] = ()
    names_lines: bool = False
    """Whether the hint says where in a file the bad rows are, which a person finds handier than SQL."""
    pending: bool = False
    """Whether it only says that a draft's table is not built yet."""
    too_early: bool = False
    """Whether it only says that the table is too young for a volume rule."""

    @property
    def reason(self) -> str:
        if self.found is None:
            return self.cause or ""
        return f"Expected {self.expected}, found {self.found}."


@dataclass(frozen=True)
class UpstreamFailure:
    """A failed table of another contract, which a failed table of this one is built from or refers to."""

    table: str
    upstream_table: str
    contract_id: str | None
    path: str


@dataclass(frozen=True)
class Run:
    """One contract against one server."""

    path: str
    as_of: datetime
    started: datetime
    finished: datetime
    contract_id: str | None = None
    contract_version: str | None = None
    server: str | None = None
    outcomes: tuple[Outcome, ...] = ()
    gaps: tuple[Gap, ...] = ()
    findings: tuple[Finding, ...] = ()
    """Warnings about the contract's form."""
    notes: tuple[str, ...] = ()
    """What was assumed in order to read the data."""
    error: str | None = None
    """Why the run as a whole could not tell, such as a failed connection."""
    queries: tuple[str, ...] = ()
    """The SQL that measured the data or, in a dry run, that would."""
    filters: Mapping[str, str] = field(default_factory=dict)
    rows_read: int | None = None
    """The rows that were read of all tables. None if troth itself counted none."""
    is_server_named: bool | None = None
    """Whether the contract or troth.toml names the server, as they do not a dbt target."""
    servers_digest: str = ""
    """A hash of the servers that the contract and its parents may be read on, as they are written."""
    readings: tuple[Reading, ...] = ()
    deselected: int = 0
    dry_run: bool = False
    upstream_failures: tuple[UpstreamFailure, ...] = ()

    @property
    def on_server(self) -> str:
        """The words ` on SERVER`, to follow the contract's name, if a server was tested."""
        return f" on {self.server}" if self.server and self.server != DATA else ""

    def digest_of(self, promise: Promise) -> str:
        """What must be as it was, beside a check's wording, for its result to hold still."""
        return f"{promise.digest or ''}@{self.servers_digest}"

    @property
    def counts(self) -> Counter[str]:
        """How many promises ended in each status, and as each kind of gap."""
        return Counter([*(outcome.status for outcome in self.outcomes), *(gap.kind for gap in self.gaps)])

    @property
    def pending(self) -> set[str | None]:
        """The tables that are not built yet."""
        return {outcome.promise.table for outcome in self.outcomes if outcome.pending}

    @property
    def is_pending(self) -> bool:
        """Whether that left nothing to check."""
        on_tables = (outcome for outcome in self.outcomes if outcome.promise.table)
        return bool(self.pending) and all(each.pending or each.status == "skipped" for each in on_tables)

    @property
    def result(self) -> Result:
        counts = self.counts
        if counts["failed"]:
            return "failed"
        if self.error or counts["error"] or any(gap.blocks for gap in self.gaps):
            return "error"
        if counts["warning"] or counts["unchecked"] or self.findings or self.dry_run:
            return "warning"
        return "passed"

    def with_gaps_as_warnings(self, gaps: Iterable[Gap]) -> "Run":
        """The run of a command that writes promises for another tool. It judges no data, so gaps warn."""
        return replace(self, gaps=tuple(replace(gap, severity="warning") for gap in gaps))
