"""What a CI service is told: the annotations that it reads from its log, and the step's summary."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.findings import Finding
from troth.base.text import defused, one_line, printable
from troth.gate.stages import Stage, findings_of
from troth.report.folding import folded

_CHECKOUTS = ("GITHUB_WORKSPACE", "BUILD_SOURCESDIRECTORY", "CI_PROJECT_DIR")
_GITHUB = {"%": "%25", "\r": "%0D", "\n": "%0A"}
_AZURE = {"%": "%AZP25", "\r": "%0D", "\n": "%0A"}


def annotations(stages: Sequence[Stage], verbose: bool = False) -> Iterator[str]:
    """Findings as the commands that GitHub Actions or Azure Pipelines reads from a log. None elsewhere."""
    if os.environ.get("GITHUB_ACTIONS", "").lower() == "true":
        yield from _for_github(stages, verbose)
    elif os.environ.get("TF_BUILD", "").lower() == "true":
        yield from _for_azure(stages, verbose)


def write_step_summary(markdown: Callable[[], str]) -> None:
    """Append to GitHub's step summary, if there is one. Other commands of the step write there too."""
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as summary:
                summary.write(f"\n{markdown()}\n")
        except OSError as error:
            raise TrothError(f"Cannot write the step summary {path}: {error.strerror}.") from None


def _for_github(stages: Sequence[Stage], verbose: bool) -> Iterator[str]:
    for severity, title, message, finding in _entries(stages, verbose):
        place = {}
        if finding:
            span = finding.span
            place = {"file": in_repository(span.path), "line": str(span.line), "col": str(span.column)}
        properties = ",".join(
            f"{key}={_escaped(value, _GITHUB | {':': '%3A', ',': '%2C'})}"
            for key, value in (place | {"title": title}).items()
        )
        yield f"::{severity} {properties}::{_escaped(message, _GITHUB)}"


def _for_azure(stages: Sequence[Stage], verbose: bool) -> Iterator[str]:
    for severity, title, message, finding in _entries(stages, verbose):
        place = ""
        if finding:
            path = _escaped(in_repository(finding.span.path), _AZURE | {";": "%3B", "]": "%5D"})
            place = f"sourcepath={path};linenumber={finding.span.line};"
        yield f"##vso[task.logissue type={severity};{place}]{_escaped(f'{title}: {message}', _AZURE)}"


def in_repository(path: str) -> str:
    """A path from the root of the checkout, as a CI service counts it. A job may run further down."""
    root = next(filter(None, map(os.environ.get, _CHECKOUTS)), None)
    if root and (file := Path(path).resolve()).is_relative_to(top := Path(root).resolve()):
        return file.relative_to(top).as_posix()
    return path


def _entries(stages: Sequence[Stage], verbose: bool) -> list[tuple[str, str, str, Finding | None]]:
    """The severity, title, message and finding of each annotation. Errors come first, as few are shown."""
    entries: list[tuple[str, str, str, Finding | None]] = []
    for stage in stages:
        if stage.error:
            entries.append(("error", f"troth {stage.name}", stage.error, None))
        for each in folded((each for each in findings_of(stage) if each.severity != "info"), verbose):
            message = "\n".join(filter(None, (each.message, each.hint)))
            entries.append((each.severity, one_line(f"troth {stage.name} ({each.rule})"), message, each))
    return sorted(entries, key=lambda entry: entry[0] != "error")


def _escaped(text: str, escapes: dict[str, str]) -> str:
    return "".join(escapes.get(character, character) for character in defused(printable(text)))
