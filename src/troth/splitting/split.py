"""`troth split`: the function, which chooses the tables, runs the sifting and reports."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

from troth.base import inputs
from troth.base.errors import TrothError
from troth.base.graph import reachable
from troth.checks import measures as m
from troth.checks.compiler import Compiled
from troth.checks.rejection import may_reject
from troth.checks.results import Run
from troth.contract.model import Contract, Server, Table
from troth.engines.given import Given
from troth.engines.protocol import DEFAULT_TIMEOUT, require_timeout
from troth.project.contracts import Prepared, prepare, require_table
from troth.project.discovery import find_contracts
from troth.project.servers import choose_servers
from troth.project.workspace import StrPath, Workspace
from troth.run.loop import run_contracts
from troth.run.options import Options, Selection
from troth.splitting.files import Outputs
from troth.splitting.frames import as_frames
from troth.splitting.part import Part
from troth.splitting.report import Allowance, SplitReport, TableSplit
from troth.splitting.sifting import Sifting
from troth.testing.source import DataSource, Places
from troth.testing.test import moment_of

Progress = Callable[[float, str], None]

_NO_DATABASE = (
    "A split reads files and data frames, and troth never writes to a database.",
    "Give files with --data. In a database, let dbt do it: see `dbtSplit` in the manual.",
)


def split(
    path: StrPath,
    *,
    data: object = None,
    server: str | None = None,
    valid: StrPath | None = None,
    rejected: StrPath | None = None,
    max_rejected: int | str = 0,
    schema_name: str | None = None,
    as_of: date | str | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    config_file: StrPath | None = None,
    progress: Progress | None = None,
) -> SplitReport:
    """Sort a table's rows into those that keep a contract and those that do not, with their reasons.

    `data` is a path, as for `--data`, and then `valid` and `rejected` name the files to write. Or it is an
    Arrow, pandas, Polars or Spark table, or a mapping from table names to such tables, and the report's
    `valid` and `rejected` are of the same kind.

    A wrong shape and a promise that cannot be checked are results, in which nothing is split. `TrothError`
    is raised when the call itself makes no sense, or when a file cannot be put in its place.
    """
    require_timeout(timeout)
    allowance, source = Allowance.of(max_rejected), DataSource(server, data)
    is_files = data is None or isinstance(data, str | os.PathLike)
    if (is_files or valid or rejected) and not (valid and rejected):
        raise TrothError("Name the two files to write, with --valid and --rejected.")
    with inputs.recording():
        job = Job.of(path, config_file, as_of, timeout, progress)
        if not job.compiled:
            return SplitReport(job.prepared.run, (), allowance)
        tables = job.tables(schema_name, data)
        if valid and rejected:
            outputs = Outputs.named(str(valid), str(rejected), tables)
            if isinstance(data, str | os.PathLike):
                outputs.require_outside(os.fspath(data))
            return _to_files(job, source, outputs, allowance)
        return _to_frames(job, source, tables, allowance)


def _to_files(job: "Job", source: DataSource, outputs: Outputs, allowance: Allowance) -> SplitReport:
    try:
        run, parts = job.run(source, list(outputs.paths), outputs.write)
        if not parts:
            return SplitReport(run, (), allowance)
        outputs.publish()
    finally:
        outputs.discard()
    tables = [TableSplit.of(part, outputs.paths[part.table]) for part in parts]
    return SplitReport(run, tables, allowance, *_sides(outputs.paths, is_mapping=len(tables) > 1))


def _to_frames(job: "Job", source: DataSource, tables: Sequence[Table], allowance: Allowance) -> SplitReport:
    frames: dict[Table, tuple[Any, Any]] = {}
    run, parts = job.run(source, tables, lambda part: frames.update({part.table: as_frames(part)}))
    if not parts:
        return SplitReport(run, (), allowance)
    sides = _sides(frames, is_mapping=isinstance(source.data, Mapping))
    return SplitReport(run, [TableSplit.of(part) for part in parts], allowance, *sides)


def _sides(pairs: Mapping[Table, tuple[Any, Any]], is_mapping: bool) -> tuple[Any, Any]:
    if not is_mapping:
        return next(iter(pairs.values()))
    valid, rejected = ({table.name: pair[side] for table, pair in pairs.items()} for side in (0, 1))
    return valid, rejected


@dataclass(frozen=True)
class Job:
    """One contract, and the settings under which its tables are split."""

    prepared: Prepared
    workspace: Workspace
    options: Options
    timeout: float
    progress: Progress

    @classmethod
    def of(
        cls,
        path: StrPath,
        config_file: StrPath | None = None,
        as_of: date | str | None = None,
        timeout: float = DEFAULT_TIMEOUT,
        progress: Progress | None = None,
    ) -> "Job":
        workspace = Workspace.here(config_file)
        found = find_contracts([path], workspace.project)
        if len(found) > 1:
            raise TrothError(f"{path} holds {len(found)} contracts, and a split takes one.", "Name its file.")
        options = Options(moment_of(as_of), waivers=workspace.project.waivers)
        return cls(prepare(found[0], workspace), workspace, options, timeout, progress or (lambda *_: None))

    @property
    def compiled(self) -> Compiled | None:
        return self.prepared.compiled

    def tables(self, name: str | None, data: object) -> list[Table]:
        """The tables to split: the one of this name, or else all."""
        assert self.compiled
        if name:
            require_table(name, [self.prepared])
        tables = Selection(name).tables(self.compiled.contract)
        if not tables:
            raise TrothError("The contract has no table to split.", "Describe one under `schema`.")
        if len(tables) > 1 and not isinstance(data, str | os.PathLike | Mapping | None):
            hint = "Choose one with `schema_name`, or pass a mapping from names to tables."
            raise TrothError(f"One table was given, and the contract has {len(tables)}.", hint)
        return tables

    def run(
        self,
        source: DataSource,
        tables: Sequence[Table],
        deliver: Callable[[Part], None],
        without: Collection[str] = (),
    ) -> tuple[Run, list[Part]]:
        """The run, and the parts if all were delivered. `without` has the keys of checks to leave out."""
        places = Places(source, self.workspace, [self.prepared], self.timeout)
        places.require_valid()
        access = places.access()
        self._require_no_database(source, access.servers_of)
        selection = Selection(without=frozenset([*without, *self._others(tables, without)]))
        sifting = Sifting(tables, deliver, self.options.waivers, self.progress)
        self.progress(0, "Reading")
        with access.connections:
            options = replace(self.options, selection=selection)
            runs = run_contracts([self.prepared], self.workspace, options, access, work=sifting)
        if not runs:
            raise TrothError("Nothing was split: the contract is retired, and its tables are gone.")
        return replace(runs[0], deselected=0), [] if runs[0].error else sifting.parts

    def _others(self, tables: Sequence[Table], without: Collection[str]) -> list[str]:
        """The keys of what is promised of other tables. A parent's bad rows count: they orphan others."""
        assert self.compiled
        checks = [check for check in self.compiled.checks if check.promise.key not in without]
        rejecting = [
            check for check in checks if may_reject(check) or isinstance(check.measure, m.TablePresent)
        ]

        def parents(table: Table) -> list[Table]:
            measures = (check.measure for check in rejecting if check.table is table)
            return [each.parent for each in measures if isinstance(each, m.Orphans)]

        read = reachable(tables, parents)
        needed = {check.promise.key for check in rejecting if check.table in read}
        own, labels = {None, *(table.label for table in tables)}, {table.label for table in read}
        needed |= {
            gap.promise.key for gap in self.compiled.gaps if gap.blocks and gap.promise.table in labels
        }
        return [
            each.key for each in self.compiled.promises if each.table not in own and each.key not in needed
        ]

    def _require_no_database(
        self, source: DataSource, servers_of: Callable[[Contract], Sequence[Server]]
    ) -> None:
        assert self.compiled
        if not isinstance(source.data, str | os.PathLike | None):
            if Given(source.data).server_types:
                raise TrothError(*_NO_DATABASE)
            return
        contract = self.compiled.contract
        servers = (
            servers_of(contract)
            if source.data
            else choose_servers(contract, source.server, self.workspace.project)
        )
        if len(servers) > 1:
            raise TrothError("A split reads one server.", "Name it with --server.")
        if not servers[0].holds_files:
            raise TrothError(*_NO_DATABASE)
