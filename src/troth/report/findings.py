"""Findings as text, JSON, SARIF and Markdown."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from troth.base.credentials import without_credentials
from troth.base.errors import TrothError
from troth.base.findings import Finding, Span
from troth.base.text import markdown_table, plural
from troth.base.textfile import read_text
from troth.base.version import __version__
from troth.checks.results import Result
from troth.report.base import Display
from troth.report.folding import Fold, folds

_COLORS = {"error": "red", "warning": "yellow", "info": "cyan"}
_WIDTH = 160


def result(findings: Sequence[Finding]) -> Result:
    severities = {finding.severity for finding in findings}
    return "failed" if "error" in severities else "warning" if "warning" in severities else "passed"


def summary(findings: Sequence[Finding], files: int) -> str:
    counts = Counter(finding.severity for finding in findings)
    parts = [plural(counts["error"], "error"), plural(counts["warning"], "warning")]
    if counts["info"]:
        parts.append(plural(counts["info"], "note"))
    return f"{', '.join(parts)} in {plural(files, 'contract')}"


def details(findings: Sequence[Finding], display: Display) -> list[str]:
    """A paragraph for each, which shows its line of the file. Many that are alike share one, without it."""
    style = display.style

    @cache
    def lines(path: str) -> list[str]:
        with suppress(TrothError):
            if not Path(path).is_symlink():  # a pull request could have it lead to a file of credentials
                return read_text(Path(path)).split("\n")
        return []

    def headline(finding: Finding) -> str:
        span = finding.span
        label = style(finding.severity, "bold", _COLORS[finding.severity])
        place, rule = style(f"{span}:{span.column}:", "bold"), style(f"[{finding.rule}]", "dim")
        return f"{place} {label} {style(finding.message)} {rule}"

    def block(fold: Fold) -> str:
        finding, *others = fold.findings
        span, parts = finding.span, list(map(headline, fold.shown))
        is_of_the_file = span == Span(span.path)  # and not of its first word
        if not (others or is_of_the_file) and (source := _excerpt(lines(span.path), span.line)).strip():
            start = max(0, span.column - _WIDTH // 2) if len(source) > _WIDTH else 0
            parts.append(style(f"{span.line:>5} | ", "dim") + style(source[start : start + _WIDTH]))
            parts.append(
                style("      | ", "dim")
                + " " * (span.column - 1 - start)
                + style("^", _COLORS[finding.severity])
            )
        if finding.hint:
            parts.append(style(f"      = {finding.hint}", "cyan"))
        return "\n".join(parts)

    return list(map(block, folds(findings, display.verbose)))


def finding_as_json(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "message": _with_hint(finding),
        "path": finding.span.path,
        "line": finding.span.line,
        "column": finding.span.column,
    }


def as_sarif(findings: Sequence[Finding], purposes: Mapping[str, str]) -> dict[str, Any]:
    def entry(finding: Finding) -> dict[str, Any]:
        span, path = finding.span, Path(finding.span.path)
        location = {
            "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(span.path)},
            "region": {"startLine": span.line, "startColumn": span.column},
        }
        return {
            "ruleId": finding.rule,
            "level": "note" if finding.severity == "info" else finding.severity,
            "message": {"text": _with_hint(finding)},
            "locations": [{"physicalLocation": location}],
        }

    used = sorted({finding.rule for finding in findings})
    rules = [{"id": id, "shortDescription": {"text": purposes[id]}} for id in used]
    tool = {"driver": {"name": "troth", "version": __version__, "rules": rules}}
    return {"version": "2.1.0", "runs": [{"tool": tool, "results": [entry(finding) for finding in findings]}]}


def as_table(findings: Sequence[Finding]) -> str:
    """The findings as a table in Markdown."""
    rows: list[tuple[str, ...]] = [(f.severity, str(f.span), _with_hint(f), f.rule) for f in findings]
    return markdown_table(("Severity", "Where", "What", "Rule"), rows)


def _excerpt(lines: Sequence[str], number: int) -> str:
    """One line, without credentials. The line above may reveal one, as `property: password` does."""
    pair = lines[max(0, number - 2) : number] if 0 < number <= len(lines) else ()
    return without_credentials("\n".join(pair)).rpartition("\n")[2]


def _with_hint(finding: Finding) -> str:
    return f"{finding.message} {finding.hint}" if finding.hint else finding.message
