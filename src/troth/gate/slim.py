"""`--state`: a build of only what changed, in which the rest is deferred to another build's manifest."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.text import first_few, plural
from troth.checks.compiler import Compiled
from troth.checks.model import Check
from troth.checks.results import Run
from troth.contract.model import Contract
from troth.dbt.manifest import MANIFEST, Manifest, artifact
from troth.dbt.project import DbtProject
from troth.dbt.targets.locator import TargetLocator
from troth.gate.changed import nodes_read_by
from troth.project.contracts import Prepared
from troth.run.options import Options


def read_state(folder: Path, project: DbtProject) -> Manifest:
    if folder.resolve() == project.target.resolve():
        raise TrothError(
            f"--state is {folder}, which the build would overwrite.", "Copy it to another folder."
        )
    with artifact(folder / MANIFEST, "--state takes the folder of production's manifest.json.") as document:
        return Manifest(document)


class Deferral:
    """Keeps deferred tables from being tested, and from being counted as tested.

    A deferred table's promise still runs if it reads a table that was built, as a relationship to one does.
    """

    def __init__(self, locator: TargetLocator, jobs: Sequence[Prepared]) -> None:
        self._locator = locator
        self._without: dict[Contract, frozenset[str]] = {}
        self._wholly: set[str] = set()
        self.jobs: list[Prepared] = []
        """Those that have anything left to run."""
        names: list[str] = []
        for job in jobs:
            tables = self._deferred(job.compiled.contract) if job.compiled and locator.state else set()
            if not (job.compiled and tables):
                self.jobs.append(job)
                continue
            names += sorted(tables)
            if len(tables) == len(job.compiled.contract.tables):
                self._wholly.add(job.run.path)
            if self._leave_out(job.compiled, tables, job.run.path in self._wholly):
                self.jobs.append(job)
        self.notes = (
            [f"{plural(len(names), 'table')} deferred, and not tested: {first_few(names)}."] if names else []
        )

    def options(self, contract: Contract, options: Options) -> Options:
        without = self._without.get(contract, frozenset())
        return replace(options, selection=replace(options.selection, without=without))

    def counted(self, runs: Sequence[Run]) -> list[Run]:
        """The runs, less those of deferred contracts in which this build has broken nothing."""
        return [run for run in runs if run.path not in self._wholly or run.result in ("failed", "error")]

    def _deferred(self, contract: Contract) -> set[str]:
        finder, is_deferred = self._locator.finder, self._locator.is_deferred
        ids = {table.label: finder.ids({table: contract}) for table in contract.tables}
        return {label for label in ids if any(is_deferred(finder.manifest.nodes[id]) for id in ids[label])}

    def _leave_out(self, compiled: Compiled, tables: set[str], is_whole: bool) -> bool:
        """Note which promises are not to run. Returns whether any is left."""
        across = {check.promise.key for check in compiled.checks if self._reads_what_was_built(check)}
        theirs = (each.key for each in compiled.promises if is_whole or each.table in tables)
        self._without[compiled.contract] = frozenset(theirs).difference(across)
        return bool(across) or not is_whole

    def _reads_what_was_built(self, check: Check) -> bool:
        build = self._locator.build
        return any(build and build.status(id) for id in nodes_read_by(check, self._locator.finder))
