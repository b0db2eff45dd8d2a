"""Alerts: queueing one when a contract's health changes, and posting the queue to a webhook."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from html import escape

import httpx

from troth.base.errors import TrothError
from troth.base.text import one_line
from troth.history.file import HistoryFile
from troth.history.reader import CheckState, PastRun, Series
from troth.history.report import format_time, label
from troth.monitor.process import Stopper
from troth.monitor.state import Health, MonitorState

_HEALTH: dict[str, Health] = {"failed": "red", "error": "unknown"}
_MOST_CHECKS = 5
_LONGEST_LINE = 400

VARIABLE = "TROTH_WEBHOOK_URL"
_TIMEOUT = 5

_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 300.0


def announce_if_changed(
    state: MonitorState, series: Series, run: PastRun, checks: Sequence[CheckState]
) -> None:
    """Queue an alert if the contract's health has changed, or a check has gone wrong that none has named."""
    if not series.standing:
        return
    wrong = [check for check in checks if check.status == "failed" or _is_late(check)]
    before, told = state.announced(series.id), state.announced_checks(series.id)
    health = _HEALTH.get(series.standing, "late" if wrong else "green")
    news = [check for check in wrong if check.key not in told]
    if health != before:
        state.announce(series.id, health, _body(_changed(series, before, run, checks, wrong), run.started))
    elif news:
        is_failure = any(check.status == "failed" for check in news)
        title = "🔴 Still broken, with a new failure" if is_failure else "🟡 Late"
        state.announce(series.id, health, _body([f"{title}: {label(series)}", *_listed(news)], run.started))
    in_doubt = (check.key for check in checks if check.status in ("error", "skipped", "unchecked"))
    state.set_announced_checks(series.id, {*told.intersection(in_doubt), *(check.key for check in wrong)})


def announce_gone(state: MonitorState, series: Series, now: datetime) -> None:
    lines = [f"⚪ No longer watched: {label(series)}", f"The contract in {series.path.name} is gone."]
    state.announce(series.id, "unknown", _body(lines, now))


def _is_late(check: CheckState) -> bool:
    """A missed `frequency` only warns, but it is what a team sets a watch for."""
    return (check.type, check.status) == ("servicelevel_frequency", "warning")


def _body(lines: Iterable[str], checked: datetime) -> str:
    """An alert as the JSON that Slack's incoming webhooks take."""
    text = "\n".join(map(_plain, [*lines, f"Checked at {format_time(checked)}."]))
    return json.dumps({"text": text, "mrkdwn": False})


def _changed(
    series: Series, before: Health, run: PastRun, checks: Sequence[CheckState], wrong: Sequence[CheckState]
) -> Iterator[str]:
    if series.standing == "failed":
        yield f"🔴 Broken: {label(series)}"
        yield from _listed(sorted(wrong, key=_is_late))
    elif series.standing == "error":
        yield f"⚪ Could not tell: {label(series)}"
        errors = [check for check in checks if check.status in ("error", "unchecked")]
        yield from (
            [run.error] if run.error else _listed([*sorted(errors, key=lambda check: check.status), *wrong])
        )
        if before == "red":
            yield "It was broken when troth could last tell."
    elif wrong:
        yield f"🟡 Late: {label(series)}"
        yield from _listed(wrong)
        if before == "red":
            yield "It is no longer broken."
    else:
        yield f"🟢 Recovered: {label(series)}"
        yield "It is kept, with warnings." if series.standing == "warning" else "It is kept."


def _listed(checks: Sequence[CheckState]) -> Iterator[str]:
    for check in checks[:_MOST_CHECKS]:
        yield f"• {' '.join(filter(None, (f'{check.name}:', check.description, check.reason)))}"
    if len(checks) > _MOST_CHECKS:
        yield f"and {len(checks) - _MOST_CHECKS} more"


def _plain(text: str) -> str:
    """A short line with no link or mention. Slack's are in angle brackets; its imitators also heed `@`."""
    line = one_line(text)
    cut = line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}…"
    return escape(cut, quote=False).replace("@", "@\u200b")


class _Undelivered(TrothError):
    """An alert that did not reach the webhook."""

    def __init__(self, reason: str, blames_body: bool = False) -> None:
        super().__init__(reason)
        self.blames_body = blames_body
        """Whether only this alert was refused, so that another may get through."""


@dataclass(frozen=True)
class Webhook:
    """The address that alerts are posted to. It is a secret, so no part of it is ever put in a message."""

    url: httpx.URL = field(repr=False)

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Webhook | None":
        if not (text := environment.get(VARIABLE, "").strip()):
            return None
        try:
            url = httpx.URL(text)
            if url.scheme in ("http", "https") and url.host:
                return cls(url)
        except (httpx.InvalidURL, ValueError):
            pass
        raise TrothError(f"{VARIABLE} is not a URL.", "It must start with https:// or http://.")

    def post(self, body: str) -> None:
        headers = {"content-type": "application/json"}
        try:  # as a stream, so that an answer without end is not waited for
            with httpx.stream("POST", self.url, content=body, headers=headers, timeout=_TIMEOUT) as response:
                status = response.status_code
        except httpx.TimeoutException:
            raise _Undelivered(f"the webhook did not answer within {_TIMEOUT} seconds") from None
        except (httpx.HTTPError, httpx.InvalidURL, OSError, OverflowError, ValueError) as error:
            raise _Undelivered(f"the webhook cannot be reached ({type(error).__name__})") from None
        if not 200 <= status < 300:
            raise _Undelivered(f"the webhook answered {status}", blames_body=status in (400, 413, 422))


@dataclass(frozen=True)
class Delivery:
    """How one attempt to empty the queue went."""

    sent: int = 0
    left: int = 0
    problem: str | None = None


@dataclass
class AlertSender:
    """The sender of queued alerts: in order, each at least once, with a growing pause after a failure."""

    webhook: Webhook
    file: HistoryFile
    stopper: Stopper
    _pause: float = 0
    _not_before: float = 0

    @property
    def seconds_to_retry(self) -> float | None:
        return max(self._not_before - time.monotonic(), 0) if self._pause else None

    def deliver(self) -> Delivery:
        if self.seconds_to_retry:
            return Delivery()
        with self.file.reading() as connection:
            alerts = MonitorState(connection).undelivered()
        sent, problem, held = 0, None, set[int]()
        for alert in alerts:
            if alert.series in held:  # a recovery must not overtake its failure
                continue
            try:
                with self.stopper.shielded():
                    self.webhook.post(alert.body)
                    with self.file.writing() as connection:
                        MonitorState(connection).remove(alert)
                sent += 1
            except _Undelivered as error:
                problem = error.message
                held.add(alert.series)
                if not error.blames_body:
                    break
        longer = _FIRST_PAUSE if sent or not self._pause else min(2 * self._pause, _LONGEST_PAUSE)
        self._pause = longer if problem else 0
        self._not_before = time.monotonic() + self._pause
        return Delivery(sent, len(alerts) - sent, problem)
