"""The results of a comparison: deltas as they are noticed, and differences as they are judged."""

from dataclasses import dataclass, field
from typing import Literal

from troth.base.findings import Finding, Severity, Span
from troth.project.settings import FILE
from troth.tracing.model import Reached, Trace

Kind = Literal["additive", "compatible", "breaking", "review"]
Bump = Literal["none", "patch", "minor", "major"]
KINDS: tuple[Kind, ...] = ("breaking", "review", "additive", "compatible")
"""The kinds of change, the weightiest first."""


@dataclass(frozen=True)
class Delta:
    """A difference as it is first noticed, before it is judged for consumers or for the producer."""

    rule: str
    message: str
    span: Span
    table: str | None = None
    column: str | None = None
    columns: tuple[str, ...] = ()
    """The columns whose values changed, if that is all that did."""


@dataclass(frozen=True)
class Difference:
    """One change to a contract, with the verdict on it."""

    rule: str
    change: Kind
    message: str
    reason: str
    """The reason why it is of that kind."""
    span: Span
    contract: str
    table: str | None = None
    column: str | None = None
    """The physical name, as with `table`. For what was renamed, the one that consumers know."""
    severity: Severity = "info"
    hint: str | None = None
    """The waiver or version that lets it pass, or the one that would."""
    columns: tuple[str, ...] = ()
    _impact: tuple[Trace, ...] = field(default=(), repr=False)

    @property
    def target(self) -> str:
        return ".".join(filter(None, (self.table, self.column))) or self.contract

    @property
    def affected(self) -> list[str]:
        """The names of what lies downstream."""
        return list(dict.fromkeys(each.name for each in self._reached))

    @property
    def _reached(self) -> list[Reached]:
        reached = (each for trace in self._impact for each in trace.reached)
        return [each for each in reached if (each.kind, each.name) != ("contract", self.contract)]

    @property
    def finding(self) -> Finding:
        return Finding(self.rule, self.severity, f"{self.message} {self.reason}", self.span, self.hint)


@dataclass(frozen=True)
class Revision:
    """One contract, from one version to the next."""

    contract: str
    path: str
    old_version: str | None
    new_version: str | None
    differences: tuple[Difference, ...]
    needs: Bump = "none"
    least_version: str | None = None
    """The lowest version that would announce the changes, if the new one does not."""
    raised: bool = False
    """Whether `--bump` gave it the new version."""

    @property
    def is_of_settings(self) -> bool:
        """Whether it is about the project's settings, and no contract."""
        return self.contract == self.path == FILE
