"""The run loop, which `test`, `ci` and `monitor` share: each contract on each of its servers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial

from troth.base.errors import TrothError
from troth.base.text import first_few
from troth.checks.results import Run
from troth.contract.model import Contract, Server
from troth.engines.registry import Connections
from troth.project.contracts import Prepared
from troth.project.workspace import Workspace
from troth.run.options import Options
from troth.run.runner import Gone, Locator, Origin, OriginOf, Runner, Work


@dataclass(frozen=True)
class Access:
    """How the tables of contracts are reached."""

    servers_of: Callable[[Contract], Sequence[Server]]
    """The servers on which to test a contract. Raises `TrothError` if none can be chosen."""
    connections: Connections
    locator_of: Callable[[Contract], Locator | None] = lambda contract: None
    """What finds a contract's tables, if they may not be where it says."""
    origin_of: OriginOf = lambda table, contract: Origin()


def run_contracts(
    contracts: Sequence[Prepared],
    workspace: Workspace,
    options: Options,
    access: Access,
    *,
    options_for: Callable[[Contract, Server], Options] | None = None,
    progress: Callable[[float, str], None] | None = None,
    work: Work | None = None,
) -> list[Run]:
    """One run for each contract and server. A contract that cannot be run has one that says why.

    A retired contract whose tables are gone has none, since nothing is promised and nothing was checked.
    `options_for` is asked as each run starts, and overrides `options`. `progress` is told the share that is
    done, and the contract at hand.
    """

    def advance(done: int, share: float) -> None:
        if progress:
            progress((done + share) / len(contracts), contracts[done].run.path)

    variables, runs, gone = workspace.variables, [], []
    for done, prepared in enumerate(contracts):
        advance(done, 0)
        now, compiled = datetime.now(UTC), prepared.compiled
        run = replace(prepared.run, as_of=options.as_of, started=now, finished=now, dry_run=options.dry_run)
        if not compiled:
            runs.append(run)
            continue
        try:
            servers, locator = access.servers_of(compiled.contract), access.locator_of(compiled.contract)
        except TrothError as error:
            mistakes = (gap for gap in compiled.gaps if gap.kind == "mistake")
            runs.append(replace(run, gaps=(*run.gaps, *mistakes), error=str(error)))
            continue
        for server in servers:
            own = options_for(compiled.contract, server) if options_for else options
            tell = partial(advance, done)
            runner = Runner(
                compiled, server, access.connections, own, variables, tell, locator, access.origin_of, work
            )
            try:
                is_named = server in (*compiled.contract.servers, *workspace.project.servers)
                runs.append(runner.run(replace(run, is_server_named=is_named)))
            except Gone:
                gone.append(run.path)
    if gone and runs:
        note = f"Left out, as retired and with no table: {first_few(list(dict.fromkeys(gone)))}."
        runs[0] = replace(runs[0], notes=(*runs[0].notes, note))
    return runs
