"""What the monitor watches, read afresh and tested over new connections for every run."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from troth.base.cron import Cron
from troth.base.errors import TrothError
from troth.checks.memory import digest
from troth.checks.results import Run
from troth.contract.model import Contract, Server
from troth.history.file import HistoryFile
from troth.history.past import RecordedPast
from troth.history.writer import Entry
from troth.monitor.state import MonitorState
from troth.project.contracts import Prepared, prepare
from troth.project.discovery import find_contracts
from troth.project.workspace import StrPath, Workspace
from troth.run.loop import Access, run_contracts
from troth.run.options import Options, Selection
from troth.run.timetable import Timetable, timetable
from troth.testing.source import DataSource, Places


@dataclass(frozen=True)
class Watched:
    """A contract, and when its checks are due."""

    path: Path
    prepared: Prepared
    timetable: Timetable


@dataclass
class Watchlist:
    """The contracts to watch. A fault at the first reading raises; after that, it is a result."""

    paths: Sequence[StrPath]
    default: Cron | None
    workspace: Workspace
    _found: dict[StrPath | None, list[Path]] = field(default_factory=dict)

    def read(self) -> list[Watched]:
        try:
            self.workspace = self.workspace.reloaded()
        except TrothError as error:
            return [self._watched(path, _failed(path, str(error))) for path in self._files()]
        sources: Sequence[StrPath | None] = self.paths or [None]
        for source in sources:
            try:
                self._found[source] = find_contracts([source] if source else [], self.workspace.project)
            except TrothError:
                if source not in self._found:
                    raise
                # Otherwise its last files stay on the list, and each says that it cannot be read.
        return [self._watched(path, prepare(path, self.workspace)) for path in self._files()]

    def name(self, file: HistoryFile) -> str:
        """What tells this list from that of another monitor of the same history."""
        return digest(*map(file.name_of, (".", *self.paths)))

    def _files(self) -> list[Path]:
        return list({path.resolve(): path for paths in self._found.values() for path in paths}.values())

    def _watched(self, path: Path, prepared: Prepared) -> Watched:
        return Watched(path, prepared, timetable(prepared.compiled, self.default))


@dataclass
class Tester:
    """The runner of watched contracts. Whatever goes wrong, it gives entries for the history."""

    watchlist: Watchlist
    file: HistoryFile
    source: DataSource
    timeout: float
    full_every: timedelta | None
    """If given, only new rows are read, and all of them this often."""

    @property
    def asked_server(self) -> str | None:
        return self.source.name(self.watchlist.workspace.project)

    def places(self, watched: Sequence[Watched]) -> Places:
        return Places(
            self.source, self.watchlist.workspace, [each.prepared for each in watched], self.timeout
        )

    @contextmanager
    def connected(self, watched: Sequence[Watched]) -> Iterator[Access]:
        access = self.places(watched).access()
        with access.connections:
            yield access

    def test(self, prepared: Prepared, not_due: frozenset[str], access: Access) -> list[Entry]:
        now = datetime.now(UTC)
        failed = replace(prepared.run, as_of=now, started=now, finished=now)
        try:
            return self._entries(prepared, not_due, access)
        except TrothError as error:
            return [Entry(replace(failed, error=str(error)), asked_server=self.asked_server)]
        except Exception as error:  # one contract must not end the watch over the others
            logging.getLogger("troth").debug("Unexpected error", exc_info=True)
            bug = f"A bug in troth ({type(error).__name__}). Please report it, with what --debug prints."
            return [Entry(replace(failed, error=bug), asked_server=self.asked_server)]

    def require_server(self, watched: Sequence[Watched]) -> None:
        """Raise if the server fits no contract: that is a fault of the command, and no cause for an alert."""
        errors, access = [], self.places(watched).access()
        for compiled in filter(None, (each.prepared.compiled for each in watched)):
            try:
                access.servers_of(compiled.contract)
                return
            except TrothError as error:
                errors.append(error)
        if errors:
            raise errors[0]

    def _entries(self, prepared: Prepared, not_due: frozenset[str], access: Access) -> list[Entry]:
        """Test a contract. A check that is not due is left out on each server that has its answer."""
        workspace, left_out = self.watchlist.workspace, dict[str | None, frozenset[str]]()
        options = Options(
            datetime.now(UTC),
            waivers=workspace.project.waivers,
            past=partial(RecordedPast.of, self.file),
            is_recorded=True,
            full_every=self.full_every,
        )

        def options_for(contract: Contract, server: Server) -> Options:
            with self.file.reading() as connection:
                path = self.file.name_of(prepared.run.path)
                left_out[server.name] = MonitorState(connection).answered(
                    path, contract.id, server.name, not_due
                )
            return replace(
                options, as_of=datetime.now(UTC), selection=Selection(without=left_out[server.name])
            )

        def entry(run: Run) -> Entry:
            keys = left_out.get(run.server, frozenset())
            return Entry(run, "scheduled" if keys else "full", self.asked_server, keys)

        runs = run_contracts([prepared], workspace, options, access, options_for=options_for)
        return list(map(entry, runs))


def with_schedule_mistakes(watched: Watched) -> Prepared:
    """The prepared contract, with the mistakes in its schedules among its gaps."""
    run = watched.prepared.run
    return replace(watched.prepared, run=replace(run, gaps=(*run.gaps, *watched.timetable.mistakes)))


def _failed(path: Path, error: str) -> Prepared:
    now = datetime.now(UTC)
    return Prepared(Run(path.as_posix(), now, now, now, error=error))
