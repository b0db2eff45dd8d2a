"""Reading contracts for a command that acts on them, rather than one that lints them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from troth.base.errors import Mistake, TrothError
from troth.base.findings import Finding, did_you_mean
from troth.checks.compiler import Compiled, compile_contract
from troth.checks.measures import Orphans
from troth.checks.memory import digest
from troth.checks.model import Gap
from troth.checks.results import Run
from troth.checks.service_levels import ambiguous_units
from troth.contract.validity import validate
from troth.project.workspace import Workspace


@dataclass(frozen=True)
class Prepared:
    """A contract that has been read and compiled, as far as it could be."""

    run: Run
    """A run that so far holds only what is wrong with the contract's form."""
    compiled: Compiled | None = None

    @property
    def mistakes(self) -> list[Gap]:
        gaps = (*self.run.gaps, *(self.compiled.gaps if self.compiled else ()))
        return [gap for gap in gaps if gap.kind == "mistake"]

    @property
    def has_mistakes(self) -> bool:
        return not self.compiled or bool(self.mistakes)


def prepare(path: Path, workspace: Workspace) -> Prepared:
    """Read, validate and compile a contract. What goes wrong is recorded in the result, and not raised."""
    run = _empty_run(path)
    try:
        contract = workspace.library.load(path)
    except Mistake as mistake:
        return Prepared(replace(run, gaps=(Gap.of(mistake.finding),)))
    except TrothError as error:
        return Prepared(replace(run, error=str(error)))
    compiled = compile_contract(contract, workspace.library, workspace.project.undeclared_is_error)
    return prepared_from(path, compiled, validate(contract.node), workspace)


def prepared_from(
    path: Path, compiled: Compiled, findings: Sequence[Finding], workspace: Workspace
) -> Prepared:
    """The `Prepared` of a contract that is already compiled and validated."""
    # A misspelt key may be a promise that is lost. Any other fault of form leaves the meaning plain,
    # or the compiler has reported it as a mistake.
    misspelt = misspelt_keys(findings)
    reported = {gap.promise.span.line for gap in compiled.gaps if gap.kind == "mistake"}
    silenced = {rule for rule, level in workspace.project.lint.items() if level in ("off", "info")}
    form = (
        f
        for f in (*findings, *ambiguous_units(compiled.contract))
        if f not in misspelt and f.span.line not in reported and f.rule not in silenced
    )
    run = replace(
        _empty_run(path),
        contract_id=compiled.contract.id,
        contract_version=compiled.contract.version,
        servers_digest=_servers_digest(compiled, workspace),
        gaps=tuple(map(Gap.of, misspelt)),
        findings=tuple(replace(finding, severity="warning") for finding in form),
    )
    return Prepared(run, compiled)


def _servers_digest(compiled: Compiled, workspace: Workspace) -> str:
    parents = {each.measure.parent_contract for each in compiled.checks if isinstance(each.measure, Orphans)}
    named = (server for contract in {compiled.contract, *parents} for server in contract.servers)
    servers = (*named, *workspace.project.servers)
    return digest(*sorted({ascii((each.name, each.written_settings)) for each in servers}))


def _empty_run(path: Path) -> Run:
    now = datetime.now(UTC)
    return Run(path.as_posix(), now, now, now)


def mistakes(compiled: Compiled) -> list[Gap]:
    """The mistakes in a compiled contract, misspelt keys included."""
    misspelt = map(Gap.of, misspelt_keys(validate(compiled.contract.node)))
    return [*misspelt, *(gap for gap in compiled.gaps if gap.kind == "mistake")]


def misspelt_keys(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.rule.endswith("misspelt-key")]


def require_table(name: str, prepared: Sequence[Prepared]) -> None:
    """Raise `TrothError` if none of the contracts has a table of this name."""
    tables = [table for each in prepared if each.compiled for table in each.compiled.contract.tables]
    if tables and not any(table.is_called(name) for table in tables):
        hint = did_you_mean(name, (table.name for table in tables))
        raise TrothError(f"No contract has a table `{name}`.", hint)
