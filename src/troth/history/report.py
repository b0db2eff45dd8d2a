"""`troth history`: choosing the series, and showing them to a person or as JSON."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from troth.base.errors import TrothError
from troth.base.findings import did_you_mean
from troth.base.text import Style, one_line, plural
from troth.checks.results import Result
from troth.checks.times import describe_age, parse_duration
from troth.history import writer
from troth.history.curves import Curve, curves
from troth.history.file import HistoryFile
from troth.history.former import former_series
from troth.history.reader import Attainment, CheckState, HistoryReader, Incident, PastRun, Series, read
from troth.project.settings import find_project_file
from troth.project.workspace import Workspace
from troth.report.base import Display, Report
from troth.report.terminal import VERDICTS

_FORMAT_VERSION = 1
_MOST_IN_DETAIL = 5
_MOST_INCIDENTS = 10
_SCOPES = {
    "partial": "only some checks ran",
    "filtered": "only some rows were read",
    "as-of": "it was run as of another time",
}
_PENDING = "its tables are not built yet"
_DID = {"failed": "failed", "warning": "warned"}


@dataclass(frozen=True)
class SeriesHistory:
    """All that is known of one series."""

    series: Series
    runs: Sequence[PastRun]
    checks: Sequence[CheckState]
    incidents: Sequence[Incident]
    service_levels: Sequence[Attainment]
    curves: Sequence[Curve]
    why_former: str | None
    """Why it no longer speaks for its contract, if it does not."""


@dataclass(frozen=True, repr=False)
class HistoryReport(Report):
    """What `troth history` shows."""

    histories: Sequence[SeriesHistory]
    now: datetime

    def to_json(self) -> Any:
        return {"formatVersion": _FORMAT_VERSION, "contracts": list(map(_series_as_json, self.histories))}

    def to_text(self, display: Display) -> str:
        in_detail = len(self.histories) <= _MOST_IN_DETAIL
        labels = [label(history.series) for history in self.histories]
        blocks = [
            "\n".join(_series_lines(history, self.now, display.style, in_detail, labels.count(name) > 1))
            for history, name in zip(self.histories, labels, strict=True)
        ]
        if not in_detail:
            return "\n".join(
                [*blocks, "", "For one contract's runs and incidents, run `troth history CONTRACT`."]
            )
        return "\n\n".join(blocks) or "No run is recorded yet."


@dataclass(frozen=True, repr=False)
class PruneReport(Report):
    """What `troth history --prune` deleted."""

    deleted: int
    before: datetime

    def to_text(self, display: Display) -> str:
        return f"Deleted {plural(self.deleted, 'run')} from before {format_time(self.before)}."

    def to_json(self) -> Any:
        return {"deleted": self.deleted}


def show_history(
    file: HistoryFile, names: Sequence[str], server: str | None, since: str | None, limit: int, now: datetime
) -> HistoryReport:
    """The history of the named contracts. Each name is a contract's id, its file, or a folder above it."""
    start = None if since is None else _parse_time(since, "--since", now)
    with read(file) as history:
        known = history.series()
        chosen = list(dict.fromkeys(each for name in names for each in _named(name, known))) or known
        servers = {each.server for each in chosen if each.server}
        if server not in (None, "all", *servers):
            raise TrothError(f"No run on `{server}` is recorded.", did_you_mean(server or "", servers))
        chosen = [each for each in chosen if server in (None, "all", each.server)]
        former = _former(history, known, {each.path for each in chosen}) if server in (None, "all") else {}
        histories = [
            SeriesHistory(
                each,
                history.runs(each, start, limit),
                history.checks(each),
                history.incidents(each, start),
                history.service_levels(each, start, now),
                curves(history, each, start),
                former.get(each),
            )
            for each in chosen
        ]
        return HistoryReport(histories, now)


def _former(history: HistoryReader, known: Sequence[Series], paths: set[Path]) -> dict[Series, str]:
    former: dict[Series, str] = {}
    with suppress(TrothError):  # a history can be read where its contracts cannot
        workspace = Workspace.here(None)
        # Another project's troth.toml may name servers that this one does not.
        for path in (
            each for each in paths if find_project_file(each.parent) in (None, workspace.project.file)
        ):
            with suppress(TrothError):
                own = [each for each in known if each.path == path]
                former |= former_series(history, own, workspace.library.load(path), workspace.project)
    return former


def prune_history(file: HistoryFile, age: str, now: datetime) -> PruneReport:
    """Delete the runs that are older than an age or a date."""
    before = _parse_time(age, "--prune", now)
    if before > now:
        raise TrothError(f"--prune {age} lies in the future.", "Give an age, such as 90d, or a past date.")
    with file.reading():  # or a slip in the file's name would create one
        pass
    return PruneReport(writer.prune(file, before), before)


def _named(name: str, known: Sequence[Series]) -> list[Series]:
    found = [each for each in known if each.contract_id == name]
    found = found or [each for each in known if each.path.is_relative_to(Path(name).resolve())]
    if not found:
        hint = did_you_mean(name, (each.name for each in known)) or "`troth history` lists those that are."
        raise TrothError(f"No run of `{name}` is recorded.", hint)
    return found


def _parse_time(text: str, flag: str, now: datetime) -> datetime:
    # A bare `m` is refused: taking months for minutes would prune what was meant to stay.
    if age := parse_duration(text, None, m_stands_for=""):
        return age.before(now)
    try:
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        hint = "Write an age, such as 30min, 12h, 90d or 6mo, or a time, such as 2030-01-31."
        raise TrothError(f"{flag} does not understand `{text}`.", hint) from None


def label(series: Series) -> str:
    """A series as messages name it: `orders on prod`."""
    return f"{series.name} on {series.server}" if series.server else series.name


def format_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def format_duration(length: timedelta) -> str:
    return "a second" if length < timedelta(seconds=1.5) else describe_age(length.total_seconds())


def percent(part: timedelta, whole: timedelta) -> str:
    """A share of time, rounded down so that 100% means all of it."""
    return f"{10_000 * part // whole / 100:g}%"


def verdict(result: Result, style: Style) -> str:
    return style(VERDICTS[result][0], "bold", VERDICTS[result][1])


def tally(run: PastRun) -> str:
    """How many checks of a run ended in each status: `3 passed, 1 failed`."""
    names = {"deselected": "not due" if run.scope == "scheduled" else "not selected"}
    return ", ".join(f"{count:,} {names.get(name, name)}" for name, count in run.counts.items() if count)


def _series_lines(
    history: SeriesHistory, now: datetime, style: Style, in_detail: bool, shares_label: bool
) -> Iterator[str]:
    series = history.series
    name = style(one_line(label(series) + (f" ({series.path.name})" if shares_label else "")), "bold")
    standing = verdict(series.standing, style) if series.standing else "No verdict"
    age = f"tested {format_duration(now - series.judged)} ago" if series.judged else "never tested in full"
    if history.why_former:
        yield f"{name}: No longer counts, since {history.why_former} ({age})"
        return
    yield f"{name}: {standing} ({age})"
    sections = {
        "Open incidents": [
            _failing(check, check.incident, style) for check in history.checks if check.incident
        ],
        "Service levels": [line for level in history.service_levels for line in _level(level, style)],
        "Over time": list(_drawn(history.curves, style)) if in_detail else [],
        "Past incidents": list(_past_incidents(history.incidents, style)) if in_detail else [],
        "Runs": [_run(run, style) for run in history.runs] if in_detail else [],
    }
    for heading, lines in sections.items():
        if lines:
            yield f"  {style(heading, 'dim')}"
            yield from (f"    {line}" for line in lines)


def _failing(check: CheckState, incident: Incident, style: Style) -> str:
    since = f"{check.name} has {_DID[incident.status]} since {format_time(incident.began)}"
    if check.is_in_doubt:
        return style(one_line(f"{since}, and troth could not tell at the last run: {incident.reason}"))
    return style(one_line(f"{since}: {check.reason}"))


def _level(level: Attainment, style: Style) -> Iterator[str]:
    yield style(one_line(level.check.title))
    if level.share is None:
        yield style(
            f"  troth could not tell whether it was met. {one_line(level.check.reason or '')}".rstrip()
        )
        return
    known = level.met + level.missed
    told = " in which troth could tell" if level.unknown else ""
    sentences = [f"It was met for {percent(level.met, known)} of the time{told} ({format_duration(known)})."]
    if level.missed:
        sentences.append(f"It was missed for {format_duration(level.missed)}.")
    if level.unknown:
        sentences.append(f"troth could not tell for {format_duration(level.unknown)}.")
    yield f"  {' '.join(sentences)}"


def _drawn(curves: Sequence[Curve], style: Style) -> Iterator[str]:
    for curve in curves:
        start, end = (f"{at.astimezone(UTC):%Y-%m-%d %H:%M}" for at, _ in (curve.points[0], curve.points[-1]))
        yield style(one_line(curve.title))
        yield f"  {style(start, 'dim')} {style(curve.bars)} {style(end, 'dim')}"
        yield f"  {curve.summary}."


def _past_incidents(incidents: Sequence[Incident], style: Style) -> Iterator[str]:
    past = [(each, each.ended - each.began) for each in incidents if each.ended]
    if earlier := past[:-_MOST_INCIDENTS]:
        yield f"--output-format json also lists {plural(len(earlier), 'earlier incident')}."
    for incident, lasted in past[-_MOST_INCIDENTS:]:
        did = f"{_DID[incident.status]} for {format_duration(lasted)}"
        yield f"{format_time(incident.began)}  {style(one_line(f'{incident.name} {did}: {incident.reason}'))}"


def _run(run: PastRun, style: Style) -> str:
    # Only a run that speaks for the whole contract gets a verdict's word and colour.
    what = (
        verdict(run.standing, style) if run.standing else f"No verdict ({_SCOPES.get(run.scope, _PENDING)})"
    )
    return f"{format_time(run.started)}  {what}: {style(one_line(run.error or tally(run)))}"


def _series_as_json(history: SeriesHistory) -> dict[str, Any]:
    series = history.series
    return {
        "dataContractId": series.contract_id,
        "server": series.server,
        "location": series.path.as_posix(),
        "result": None if history.why_former else series.standing,
        "noLongerCounts": history.why_former,
        "lastTested": _iso(series.judged),
        "checks": [
            {
                "key": check.key,
                "result": check.status,
                "reason": check.reason,
                "lastTested": _iso(check.checked),
                "failingSince": _iso(check.incident.began if check.incident else None),
            }
            for check in history.checks
        ],
        "serviceLevels": [
            {
                "key": level.check.key,
                "share": level.share,
                "metSeconds": level.met.total_seconds(),
                "missedSeconds": level.missed.total_seconds(),
                "unknownSeconds": level.unknown.total_seconds(),
            }
            for level in history.service_levels
        ],
        "incidents": [
            {
                "key": each.key,
                "result": each.status,
                "reason": each.reason,
                "began": _iso(each.began),
                "ended": _iso(each.ended),
            }
            for each in history.incidents
        ],
        "overTime": [
            {"name": each.name, "kind": each.kind, "points": [[_iso(at), value] for at, value in each.points]}
            for each in history.curves
        ],
        "runs": list(map(_run_as_json, history.runs)),
    }


def _run_as_json(run: PastRun) -> dict[str, Any]:
    return {
        "timestampStart": _iso(run.started),
        "timestampEnd": _iso(run.finished),
        "dataContractVersion": run.contract_version,
        "scope": run.scope,
        "result": run.standing,
        "resultInScope": run.result,
        "error": run.error,
        "counts": dict(run.counts),
    }


def _iso(moment: datetime | None) -> str | None:
    return moment.isoformat() if moment else None
