"""The monitor's loop, and its log: run what is due, record it, and say when a contract's health changes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from time import sleep

from troth.base.cron import Cron
from troth.base.errors import TrothError
from troth.base.text import Style, one_line, plural
from troth.checks.results import Result, worst_of
from troth.checks.times import parse_duration
from troth.engines.protocol import require_timeout
from troth.history.file import HistoryFile, locate
from troth.history.reader import CheckState, HistoryReader, PastRun, Series
from troth.history.report import format_time, label, tally, verdict
from troth.history.writer import Entry, append
from troth.monitor.alerts import VARIABLE, AlertSender, Delivery, Webhook, announce_gone, announce_if_changed
from troth.monitor.process import Stopper, exclusive_lock
from troth.monitor.state import MonitorState
from troth.monitor.watchlist import Tester, Watched, Watchlist, with_schedule_mistakes
from troth.project.workspace import StrPath, Workspace
from troth.run.loop import Access
from troth.run.timetable import Round, Timetable
from troth.testing.source import DataSource

_Schedules = tuple[tuple[str, ...], tuple[str, ...]]
"""A contract's schedules, and remarks on those that cannot be followed."""
_MOST_REASONS = 3

_LONGEST_SLEEP = 30.0
"""The longest pause in seconds, and so how soon an edit to a contract is noticed."""
_SHORTEST_SLEEP = 0.2
"""The shortest pause in seconds, which is long enough for another monitor to take the lock."""
_RETRIES_OF_ONCE = 2
_FULL_EVERY = "1d"


def monitor(
    *paths: StrPath,
    log: "Log",
    cron: str | None,
    once: bool,
    server: str | None,
    data: str | None,
    target: str | None = None,
    profiles_dir: StrPath | None = None,
    project_dir: StrPath | None = None,
    history: StrPath | None,
    incremental: bool = False,
    full_every: str | None = None,
    timeout: float,
    config_file: StrPath | None,
) -> Result:
    """Watch until stopped, which is `passed`. With `once`, return the worst of the contracts' results."""
    source = DataSource(server, data, target=target, profiles_dir=profiles_dir, project_dir=project_dir)
    require_timeout(timeout)
    stopper = Stopper()
    with stopper.listening():
        workspace = Workspace.here(config_file)
        webhook = Webhook.from_environment(workspace.library.environment)
        watchlist = Watchlist(paths, None if cron is None else Cron.parse(cron), workspace)
        file = locate(history)
        tester = Tester(watchlist, file, source, timeout, _full_every(incremental, full_every))
        sender = AlertSender(webhook, file, stopper) if webhook else None
        running = _Monitor(watchlist, tester, file, sender, stopper, log)
        watched = running.first_reading(timeout)
        tester.places(watched).require_valid()
        if not once:
            _require_schedule(watched)
            tester.require_server(watched)
        file.prepare()
        if not webhook:
            log.warn(f"{VARIABLE} is not set, so runs are recorded and nobody is alerted.")
        if once:
            return running.once(timeout)
        running.forever()
    log.note("Stopped.")
    return "error" if once else "passed"


def _full_every(incremental: bool, text: str | None) -> timedelta | None:
    if not incremental:
        if text is not None:
            raise TrothError("--full-every goes with --incremental. Without that, every run reads all rows.")
        return None
    age = parse_duration(_FULL_EVERY if text is None else text, None, m_stands_for="")
    if not age:
        raise TrothError(f"--full-every does not understand `{text}`.", "Write an age, such as 6h, 1d or 1w.")
    now = datetime.now(UTC)
    return now - age.before(now)


def _require_schedule(watched: Sequence[Watched]) -> None:
    if not any(each.timetable.slots for each in watched):
        names = ", ".join(each.path.as_posix() for each in watched[:5]) + (", ..." if watched[5:] else "")
        raise TrothError(
            f"Nothing would be watched: there is no cron schedule in {names}.",
            "Give --cron '*/15 * * * *', or add a `schedule` to the contract or one of its rules.",
        )


@dataclass
class _Monitor:
    """A running monitor."""

    watchlist: Watchlist
    tester: Tester
    file: HistoryFile
    sender: AlertSender | None
    stopper: Stopper
    log: "Log"

    def first_reading(self, timeout: float) -> list[Watched]:
        """Raises `TrothError` if a path leads to no contract, after an alert for any that it once led to."""
        try:
            return self.watchlist.read()
        except TrothError:
            if self.file.path.exists():
                with exclusive_lock(self.file.path, timeout, self.log.waiting):
                    self._note_gone(None)
                    self._deliver()
            raise

    def once(self, timeout: float) -> Result:
        """Run every check now. An alert that cannot be delivered is an error."""
        results: list[Result] = []
        with exclusive_lock(self.file.path, timeout, self.log.waiting):
            watched = self.watchlist.read()
            with self.tester.connected(watched) as access:
                for each in watched:
                    entries = self.tester.test(each.prepared, frozenset(), access)
                    results += self._record(entries)
            self._note_gone(watched)
            for _ in range(_RETRIES_OF_ONCE + 1):
                sleep(self._seconds_to_retry() or 0)
                if not (delivery := self._deliver()).left:
                    break
        return worst_of([*results, "error" if delivery.left else "passed"])

    def forever(self) -> None:
        while True:
            # What is due is settled under the lock, so a second monitor finds the work done.
            with exclusive_lock(self.file.path, None, self.log.waiting):
                self.file.prepare()
                watched = self.watchlist.read()
                self.log.watching({each.path.as_posix(): _schedules(each) for each in watched})
                with self.tester.connected(watched) as access:
                    upcoming = [self._run_due(each, access) for each in watched]
                self._note_gone(watched)
                self._deliver()
            self.stopper.check()
            sleep(self._pause(filter(None, upcoming)))

    def _run_due(self, watched: Watched, access: Access) -> datetime | None:
        """Run what is due of one contract, and return when more will be."""
        table, key = watched.timetable, (self.file.name_of(watched.path), self.tester.asked_server or "")
        with self.file.reading() as connection:
            rounds = MonitorState(connection).rounds(*key)
        if due := table.due(rounds, datetime.now(UTC)):
            entries = self.tester.test(with_schedule_mistakes(watched), table.not_due(due), access)
            round, schedules = Round(table.digest, datetime.now(UTC)), [cron.text for cron in due]
            self._record([_expiring(entry, table, round.finished) for entry in entries])
            with self.file.writing() as connection:  # a kill before this only repeats the run
                MonitorState(connection).save_round(*key, schedules, round)
            rounds |= dict.fromkeys(schedules, round)
        return table.next_due(rounds, datetime.now(UTC))

    def _record(self, entries: Sequence[Entry]) -> list[Result]:
        """Add the runs to the history, queue their alerts, and return the contracts' results."""
        self.stopper.check()  # a run that the signal cut short is no result
        with self.file.writing() as connection:
            history = HistoryReader(self.file, connection)
            ids = [id for entry in entries for id in append(connection, self.file, entry)]
            recorded = [
                (series, history.runs(series, limit=1)[0], history.checks(series))
                for series in map(history.series_by_id, ids)
            ]
            if self.sender:
                state = MonitorState(connection)
                for series, run, checks in recorded:
                    announce_if_changed(state, series, run, checks)
                    state.set_watcher(series.id, self.watchlist.name(self.file))
        for each in recorded:
            self.log.ran(*each)
        return [series.standing or run.result for series, run, _ in recorded]

    def _note_gone(self, watched: Sequence[Watched] | None) -> None:
        """Alert on each contract that has left the list. One that has only moved has been tested by now."""
        if not self.sender:
            return
        listed, name = {each.path.resolve() for each in watched or ()}, self.watchlist.name(self.file)
        with self.file.writing() as connection:
            history, state = HistoryReader(self.file, connection), MonitorState(connection)
            for id, watcher in state.watchers().items():
                series = history.series_by_id(id)
                is_missed = not series.path.exists() or (watched is not None and watcher == name)
                if is_missed and series.path not in listed:
                    announce_gone(state, series, datetime.now(UTC))
                    state.set_watcher(id, None)

    def _deliver(self) -> Delivery:
        delivery = self.sender.deliver() if self.sender else Delivery()
        self.log.delivered(delivery)
        return delivery

    def _seconds_to_retry(self) -> float | None:
        return self.sender.seconds_to_retry if self.sender else None

    def _pause(self, upcoming: Iterable[datetime]) -> float:
        now, retry = datetime.now(UTC), self._seconds_to_retry()
        waits = [(each - now).total_seconds() for each in upcoming]
        if retry is not None:
            waits.append(retry)
        return max(min([*waits, _LONGEST_SLEEP]), _SHORTEST_SLEEP)


def _schedules(watched: Watched) -> _Schedules:
    return tuple(cron.text for cron in watched.timetable.slots), watched.timetable.notes


def _expiring(entry: Entry, table: Timetable, finished: datetime) -> Entry:
    """The entry, with the time until which each service level's outcome holds."""
    levels = (each.promise.key for each in entry.run.outcomes if each.promise.category == "servicelevel")
    return replace(entry, expires=table.expiries(levels, finished))


@dataclass
class Log:
    """The monitor's log: a line for each run, and for each change in what it watches."""

    write: Callable[[str], None]
    style: Style
    _watched: Mapping[str, _Schedules] = field(default_factory=dict)

    def note(self, text: str) -> None:
        self._line(self.style(one_line(text)))

    def warn(self, text: str) -> None:
        self._line(f"{self.style('Warning:', 'yellow')} {self.style(one_line(text))}")

    def waiting(self) -> None:
        self.note("Waiting for another monitor to finish its run.")

    def watching(self, watched: Mapping[str, _Schedules]) -> None:
        """Log what has changed in the contracts that are watched, and in their schedules."""
        for path in sorted(self._watched.keys() - watched.keys()):
            self.warn(f"{path} is gone, and is no longer watched.")
        for path, (schedules, notes) in watched.items():
            if self._watched.get(path) == (schedules, notes):
                continue
            for note in notes:
                self.warn(note)
            if schedules:
                self.note(f"Watching {path} at {' and '.join(f'`{each}`' for each in schedules)}.")
            else:
                self.warn(f"{path} has no schedule, and is not watched. Give it one, or give --cron.")
        self._watched = watched

    def ran(self, series: Series, run: PastRun, checks: Sequence[CheckState]) -> None:
        bad = [check for check in checks if check.status in ("failed", "error")]
        if series.standing == "error" and not bad:
            bad = [check for check in checks if check.status == "unchecked"]
        reasons = [f"{check.name}: {check.reason}" for check in bad[:_MOST_REASONS]]
        details = one_line(" ".join([f"{label(series)}:", run.error or f"{tally(run)}.", *reasons]))
        word = verdict(series.standing, self.style) if series.standing else "Pending"
        self._line(f"{word}: {self.style(details)}")

    def delivered(self, delivery: Delivery) -> None:
        if delivery.sent:
            self.note(f"Sent {plural(delivery.sent, 'alert')}.")
        if problem := delivery.problem:
            alerts = plural(delivery.left, "alert")
            self.warn(f"Could not deliver {alerts}: {problem}. It will be tried again.")

    def _line(self, text: str) -> None:
        self.write(f"{self.style(format_time(datetime.now(UTC)), 'dim')}  {text}")
