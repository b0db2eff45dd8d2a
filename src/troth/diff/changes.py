"""All that changed between two sides. The gate adds what it finds in the data, and then it is judged."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Literal

from troth.base.errors import TrothError
from troth.base.findings import Span, did_you_mean
from troth.checks.compiler import Compiled
from troth.checks.measures import Orphans
from troth.contract.model import Contract, Server
from troth.dbt.engines import dbt_engines
from troth.dbt.former import FormerProject
from troth.dbt.layout import Layout
from troth.diff.contract import compare
from troth.diff.dbt_edits import DbtEdits
from troth.diff.dbt_tables import DbtTables
from troth.diff.model import Delta, Revision
from troth.diff.rules import RULES, Judge
from troth.diff.sides import Sides
from troth.diff.versions import next_version
from troth.engines.registry import flavor_for, flavor_named
from troth.project.contracts import mistakes
from troth.project.settings import FILE
from troth.project.waivers import UNCHECKED
from troth.sql.flavor import Flavor

Perspective = Literal["consumer", "producer"]


@dataclass
class Pair:
    """Two versions of one contract, and the deltas between them that have been found so far."""

    old: Compiled
    new: Compiled
    deltas: list[Delta] = field(default_factory=list)


@dataclass
class Changes:
    """The changes between two sides. Its scratch files last until `stack` closes."""

    sides: Sides
    perspective: Perspective
    layout: Layout | None
    stack: ExitStack
    raises_versions: bool = False
    """Whether each contract is judged as if it had the version that it needs."""

    @cached_property
    def edits(self) -> DbtEdits | None:
        """Those to the dbt project, if there is one and the old side is a commit."""
        if not (self.layout and (commit := self.sides.commit) and (settings := self.sides.settings)):
            return None
        former = FormerProject(self.layout.project, commit, self.stack)
        return DbtEdits(self.layout, former, settings.changed_variables)

    @cached_property
    def pairs(self) -> list[Pair]:
        """Raises `TrothError` if a new version has a mistake that the old did not."""
        sides, project = self.sides, self.sides.workspace.project
        is_placed = all(each.contract.servers for each in sides.new)
        engines = () if is_placed or project.servers else dbt_engines(project)
        contracts = [(old.contract, new.contract) for old, new in sides.contracts.pairs]
        tables = DbtTables(self.edits, contracts) if self.edits else None

        def deltas(old: Compiled, new: Compiled) -> Iterator[Delta]:
            yield from () if _is_untouched(old, new) else _compared(old, new, engines)
            if sides.commit and old.contract.path != new.contract.path:
                yield Delta(
                    "contract-moved", f"It was in {old.contract.path.as_posix()}.", new.contract.node.span
                )
            yield from sides.settings.moves(old.contract, new.contract) if sides.settings else ()
            yield from tables.deltas(old.contract, new.contract) if tables else ()

        return [Pair(old, new, list(deltas(old, new))) for old, new in sides.contracts.pairs]

    def revisions(self) -> list[Revision]:
        """A revision for each contract that changed, after one for the settings if those did."""
        sides, judge = self.sides, self._judge
        revisions = [
            self._revision(pair)
            for pair in self.pairs
            if pair.deltas or pair.old.contract.version != pair.new.contract.version
        ]
        for added in (each.contract for each in sides.contracts.added):
            revisions.append(
                judge.revision(None, added, [Delta("contract-added", f"{added.id} is new.", added.node.span)])
            )
        for gone in (each.contract for each in sides.contracts.removed):
            rule = "contract-withdrawn" if gone.status in ("deprecated", "retired") else "contract-removed"
            revisions.append(judge.revision(gone, None, [Delta(rule, f"{gone.id} is gone.", gone.node.span)]))
        for path, reason in sides.unreadable.items():
            name = path.as_posix()
            message = f"At the base, {name} cannot be read. {reason}"
            revisions.append(self._of_a_file(name, [Delta("contract-unreadable", message, Span(name))]))
        settings = self._of_a_file(FILE, sides.settings.deltas() if sides.settings else ())
        return [
            each for each in (settings, *sorted(revisions, key=lambda each: each.path)) if each.differences
        ]

    def _revision(self, pair: Pair) -> Revision:
        old, new = pair.old.contract, pair.new.contract
        revision = self._judge.revision(old, new, pair.deltas)
        if self.raises_versions and (version := next_version(revision, self._majors(new))):
            return replace(self._judge.revision(old, new, pair.deltas, version), raised=True)
        return revision

    def _majors(self, contract: Contract) -> list[str]:
        others = (each.contract for each in self.sides.new if each.contract is not contract)
        return [each.major for each in others if each.id == contract.id]

    def _of_a_file(self, name: str, deltas: Iterable[Delta]) -> Revision:
        return Revision(name, name, None, None, tuple(self._judge.difference(each, name) for each in deltas))

    @cached_property
    def _judge(self) -> Judge:
        if self.perspective not in ("consumer", "producer"):
            raise TrothError(f"`{self.perspective}` is not a perspective.", "Use consumer or producer.")
        known, waivers = (*RULES, UNCHECKED), self.sides.workspace.project.waivers
        for waiver in waivers:
            if waiver.rule not in known:
                hint = did_you_mean(waiver.rule, known)
                raise TrothError(f"troth.toml waives `{waiver.rule}`, which is not a rule.", hint)
        return Judge(self.perspective == "producer", waivers, datetime.now(UTC).date())


def _is_untouched(old: Compiled, new: Compiled) -> bool:
    """Whether a contract's text and variables are the same, and so is each that it refers to."""

    def sources(compiled: Compiled) -> tuple[object, ...]:
        parents = (check.measure for check in compiled.checks if isinstance(check.measure, Orphans))
        contract, texts = compiled.contract, [each.parent_contract.texts for each in parents]
        return contract.path, contract.texts, contract.variables, compiled.gaps, texts

    return sources(old) == sources(new)


def _compared(old: Compiled, new: Compiled, engines: Sequence[Server]) -> list[Delta]:
    # A mistake hides what its promise says. One that was there before hides it on both sides.
    found = mistakes(new)
    known = {(gap.promise.subject, gap.rule) for gap in mistakes(old)} if found else set()
    if gap := next((gap for gap in found if (gap.promise.subject, gap.rule) not in known), None):
        raise TrothError(f"{gap.promise.span}: {gap.reason}", gap.hint or "`troth lint` lists every fault.")
    return list(compare(old, new, _flavors([*old.contract.servers, *new.contract.servers] or engines)))


def _flavors(servers: Sequence[Server]) -> list[Flavor]:
    """The SQL flavors of these servers. PostgreSQL's stands in for any that troth does not know."""
    types = {server.written_type for server in servers}
    return list({flavor_for(type) or flavor_named("postgres") for type in types or {"postgres"}})
