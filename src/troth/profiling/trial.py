"""Trying what a profile would propose. The runner has the last word, so a yes never fails on today's data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from troth.base.errors import TrothError
from troth.checks.compiler import Compiled, compile_contract
from troth.checks.measures import Orphans
from troth.checks.results import Run
from troth.contract.model import Contract, Server, Table
from troth.contract.reader import Library
from troth.drafting.merging import merge
from troth.drafting.questions import Question
from troth.engines.protocol import Source
from troth.linting.linter import new_errors
from troth.project.contracts import prepared_from
from troth.project.workspace import Workspace
from troth.run.loop import Access, run_contracts
from troth.run.options import Options
from troth.run.runner import Locator
from troth.sql.flavor import Flavor
from troth.sql.relation import Absent


@dataclass(frozen=True)
class Tried:
    broken: frozenset[str] = frozenset()
    """The keys of the questions whose proposal does not hold."""
    queries: int = 0
    note: str | None = None


def try_proposals(
    questions: Sequence[Question],
    before: Compiled,
    source: Source,
    access: Access,
    library: Library,
    workspace: Workspace,
) -> Tried:
    """Run the checks that the proposals would add to a contract, and none that it has."""
    path = before.contract.path
    text, known = before.contract.texts[path], {promise.key for promise in before.promises}
    whole = [each for each in questions if each.settle_yaml and not each.has_blank]
    if not whole:
        return Tried()

    def compiled(text: str) -> Compiled:
        own = library.with_texts({path: text})
        return compile_contract(own.load(path), own)

    try:
        merged = merge(text, path, whole, new_errors(path, text, library))
    except TrothError as error:
        return Tried(note=f"The proposals were not tried. {error.message}")
    run = _run(compiled(merged.text), known, source, access, workspace)
    if run is None:
        return Tried()
    if run.error:
        return Tried(note=f"The proposals were not tried. {run.error}")
    untold = [each.promise for each in run.outcomes if each.status == "error"]
    untold += (gap.promise for gap in run.gaps if gap.blocks)
    failed = {each.promise.key for each in run.outcomes if each.status == "failed"}
    # A parent may be out of this run's reach, and the profile has counted the orphans itself.
    failed |= {each.key for each in untold if each.type != "field_relationships"}

    def objection(text: str) -> str | None:
        return next((each.key for each in compiled(text).promises if each.key in failed), None)

    fitting = [each for each in whole if each.key not in merged.refused]
    broken = merge(text, path, fitting, objection).refused if failed else {}
    return Tried(frozenset(broken), len(run.queries))


def _run(
    after: Compiled, known: set[str], source: Source, access: Access, workspace: Workspace
) -> Run | None:
    (server,) = access.servers_of(after.contract)
    has_one_table = server.pinned and server.holds_files
    checks = tuple(
        check
        for check in after.checks
        if check.promise.key not in known and not (has_one_table and isinstance(check.measure, Orphans))
    )
    if not checks:
        return None
    new = replace(after, checks=checks, gaps=tuple(gap for gap in after.gaps if gap.promise.key not in known))
    locator = _AsProfiled({check.table for check in checks}, source, access.locator_of(after.contract))
    prepared = prepared_from(after.contract.path, new, (), workspace)
    options = Options(datetime.now(UTC))
    return run_contracts([prepared], workspace, options, replace(access, locator_of=lambda _: locator))[0]


@dataclass(frozen=True)
class _AsProfiled:
    """The `Locator` that finds the table where it was measured, which need not be where its contract says."""

    tables: set[Table | None]
    source: Source
    others: Locator | None

    def locate(self, source: Source, contract: Contract) -> Source | Absent | TrothError:
        if source.table in self.tables:
            table = replace(source.table, physical_name=self.source.table.physical_name)
            return replace(source, table=table, server=self.source.server, sql=self.source.sql)
        return self.others.locate(source, contract) if self.others else source

    def redirect(self, schema: str, name: str, server: Server, flavor: Flavor) -> str | None:
        return self.others.redirect(schema, name, server, flavor) if self.others else None
