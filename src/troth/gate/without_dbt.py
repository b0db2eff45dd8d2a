"""The test stage of a project without dbt: the contracts on their data as it is."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from troth.base.credentials import without_credentials
from troth.base.errors import TrothError
from troth.base.text import first_few
from troth.contract.server_types import PATH_KEYS
from troth.contract.variables import conceal
from troth.gate.base import Base
from troth.gate.stages import UNCHANGED, Stage, tested
from troth.project.contracts import Prepared
from troth.project.servers import place_of, server_for_data
from troth.project.workspace import Workspace
from troth.run.loop import Access
from troth.run.options import Options
from troth.testing.source import DataSource, Places
from troth.testing.test import run_tests


def test_as_it_is(
    jobs: Sequence[Prepared],
    workspace: Workspace,
    options: Options,
    source: DataSource,
    timeout: float,
    base: Base | None,
    files: Collection[Path] | None,
) -> Stage:
    """With `files`, only the contracts that those changed files reach are tested."""
    if files is not None:
        from troth.gate.changed import without_dbt

        shared = [server_for_data(str(source.data))] if source.data else workspace.project.servers
        if not (jobs := without_dbt(jobs, files, shared).jobs):
            return Stage("test", "skipped", UNCHANGED)
    runs = run_tests(jobs, workspace, options, source, timeout)
    access = Places(source, workspace, jobs, timeout).access()
    with access.connections:
        if base:
            base.hold_to_old_promises(runs, options, access)
    places = list(dict.fromkeys(_places(jobs, workspace, access)))
    return replace(tested(runs), notes=(f"Tested in {first_few(places, 4)}.",) if places else ())


def _places(jobs: Sequence[Prepared], workspace: Workspace, access: Access) -> Iterator[str]:
    """Where each server leads, whatever it is called."""
    for contract in (job.compiled.contract for job in jobs if job.compiled):
        with suppress(TrothError):  # its run says why it has no server
            for server in access.servers_of(contract):
                place = place_of(server, workspace.library.environment)
                type = place.pop("type") or ""
                if path := place.get(key := PATH_KEYS.get(type, "location")):
                    words = path if key == "location" else Path(os.path.relpath(path)).as_posix()
                    words += f", schema {place['schema']}" if place.get("schema") else ""
                else:
                    words = f"{type} {'/'.join(filter(None, place.values()))}"
                yield without_credentials(conceal(words, workspace.variables))
