"""HTML that needs no network: the report of a run, and what the site and the export share with it.

`render` makes the report. `fill` fills any template, and escapes and censors every value on the way.
"""

import re
from base64 import b64encode
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from importlib.resources import files

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from troth.base.credentials import HIDDEN, without_credentials
from troth.base.findings import Span
from troth.base.text import plural, printable
from troth.base.version import __version__
from troth.checks.results import RESULTS, Result, Run, worst_of
from troth.report.terminal import VERDICTS, remedy, tally, upstream_failures, verdict

_ADDRESS = re.compile(r"(?i)(https?://[^\s/\\]|mailto:)\S+")
_MOST_HEADINGS = 7
_PLAIN_KEYS = {
    "apiVersion": "ODCS version",
    "id": "ID",
    "url": "address",
    "enum": "allowed values",
    "quality": "quality rules",
    "logicalTypeOptions": "limits and format",
    "dataGranularityDescription": "what a row is",
}
_PROBLEMS = ("failed", "error", "mistake", "warning", "unchecked")
_ORDER = (*_PROBLEMS, "waived", "skipped", "passed", "prose")


@dataclass(frozen=True)
class _Entry:
    """An outcome, a gap or a finding."""

    status: str
    subject: str
    text: str
    span: Span
    description: str | None = None
    hint: str | None = None
    sql: str | None = None
    samples: Sequence[Mapping[str, str | None]] = ()


@dataclass(frozen=True)
class _Section:
    """One run's part of the report."""

    run: Run
    verdict: str
    problems: list[_Entry]
    rest: list[_Entry]


def render(
    runs: Sequence[Run],
    template: str = "report.html",
    package: str = __name__,
    result: Result | None = None,
    **more: object,
) -> str:
    """The report of some runs. The gate has a `template` that builds on it, and a `result` of its own."""
    result = result or worst_of(run.result for run in runs)
    findings = {finding for run in runs for finding in run.findings}
    counts = sum((run.counts for run in runs), Counter(warning=len(findings)))
    return fill(
        template,
        package,
        result=result,
        verdict=verdict(runs, result)[0],
        tally=tally(runs) if runs else "No data was tested.",
        finished=max((run.finished for run in runs), default=None),
        counts={status: counts[status] for status in _ORDER if counts[status]},
        upstream=upstream_failures(runs),
        sections=map(_section, sorted(runs, key=lambda run: -RESULTS.index(run.result))),
        **more,
    )


def _section(run: Run) -> _Section:
    entries = sorted(_entries(run), key=lambda entry: _ORDER.index(entry.status))
    problems = [entry for entry in entries if entry.status in _PROBLEMS]
    return _Section(run, verdict([run])[0], problems, entries[len(problems) :])


def _entries(run: Run) -> Iterator[_Entry]:
    for outcome in run.outcomes:
        promise = outcome.promise
        yield _Entry(
            outcome.status,
            promise.subject or promise.type,
            outcome.reason or f"Expected {outcome.expected}.",
            promise.span,
            promise.description,
            outcome.hint,
            outcome.sql,
            outcome.samples,
        )
    for gap in run.gaps:
        promise = gap.promise
        subject = promise.subject or gap.rule or promise.type
        yield _Entry(gap.kind, subject, gap.reason, promise.span, promise.description, remedy(gap))
    for finding in run.findings:
        yield _Entry("warning", finding.rule, finding.message, finding.span, hint=finding.hint)


def fill(template: str, package: str = __name__, /, **values: object) -> str:
    """A page from one of a package's `templates`, which may build on those that are here."""
    return _environment(package).get_template(template).render(values)


@cache
def asset(name: str, package: str = __name__) -> str:
    """The text of a style sheet or a script among a package's `assets`."""
    return (files(package) / "assets" / name).read_text("utf-8")


@cache
def _environment(package: str) -> Environment:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader(__name__)]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "moment": _moment,
        "plural": plural,
        "digest": _digest,
        "sentence": sentence,
        "headings": _headings,
        "in_words": _in_words,
    }
    environment.tests["address"] = _is_address
    environment.globals |= {
        "asset": lambda name: Markup(asset(name)),
        "now": lambda: datetime.now(UTC),
        "troth_version": __version__,
        "verdicts": {result: words for result, (words, _) in VERDICTS.items()},
    }
    return environment


def _shown(value: object) -> object:
    """A value without credentials or control characters. Every value passes here, and is then escaped."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return without_credentials(printable(value))
    return "" if value is None else value


def sentence(text: str) -> Markup:
    """One of troth's messages as markup. They put names and commands in backticks."""
    parts = re.split(r"`([^`\n]+)`", without_credentials(printable(text)))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts)
    )


def _is_address(text: str) -> bool:
    """Whether text from a contract may become a link. One with a token or a secret would lead nowhere."""
    return bool(_ADDRESS.fullmatch(text)) and "${" not in text and HIDDEN not in text and _shown(text) == text


def _moment(when: datetime) -> str:
    return f"{when.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _headings(value: object) -> list[str]:
    """The keys of a list of mappings, if they are few and plain enough for a table."""
    if not (isinstance(value, list) and all(isinstance(row, dict) for row in value)):
        return []
    cells = [(key, cell) for row in value for key, cell in row.items()]
    keys = list(dict.fromkeys(key for key, _ in cells))
    return keys if len(keys) <= _MOST_HEADINGS and all(isinstance(cell, str) for _, cell in cells) else []


def _in_words(key: str) -> str:
    """A key of the standard, for a reader who does not know it."""
    return _PLAIN_KEYS.get(key) or re.sub(r"(?<=[a-z])[A-Z]", lambda letter: f" {letter[0].lower()}", key)


def _digest(text: str) -> str:
    return b64encode(sha256(text.encode()).digest()).decode()
