"""The build stage's result. A failed test is told by its promise if it has one, and else at its own line."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.findings import Finding, Severity, Span
from troth.base.text import plural
from troth.base.textfile import read_text
from troth.base.yamledit.tree import Node, line_number, parse
from troth.checks.results import Outcome
from troth.dbt.build import BAD, Build, Result
from troth.dbt.generic import location_of, spelt, tested_by
from troth.dbt.manifest import Manifest, Resource
from troth.dbt.project import DbtProject
from troth.gate.stages import Stage
from troth.report import findings
from troth.testing.remarks import PULL


def build_stage(build: Build, project: DbtProject, promises: Mapping[str, Outcome]) -> Stage:
    """`promises` has the outcome of each test that stands for one, by the test's id."""
    found = tuple(_faults(build, project, promises))
    statuses = Counter(
        result.status for id, result in build.results.items() if not id.startswith("operation.")
    )
    counts = {
        "failed": sum(statuses[status] for status in BAD),
        "skipped": statuses["skipped"],
        "warned": statuses["warn"],
    }
    parts = [f"{count:,} {word}" for word, count in counts.items() if count]
    parts += [f"{statuses['success']:,} built", f"{plural(statuses['pass'], 'test')} passed"]
    result = "failed" if counts["skipped"] else findings.result(found)
    return Stage("build", result, ", ".join(parts), found)


def _faults(build: Build, project: DbtProject, promises: Mapping[str, Outcome]) -> Iterator[Finding]:
    manifest, files = build.manifest, _Files(build.manifest, project)
    for id, result in build.results.items():
        if result.status not in (*BAD, "warn"):
            continue
        node = manifest.resources.get(id)
        rule = f"dbt-{id.partition('.')[0].replace('_', '-')}"
        severity: Severity = "warning" if result.status == "warn" else "error"
        if outcome := promises.get(id):
            message = f"dbt's test of {outcome.promise.subject or 'the contract'} {_fate(result)}."
            yield Finding(rule, severity, f"{message} {outcome.reason}", outcome.promise.span, outcome.hint)
        elif node and node.is_test and result.failures:
            message = f"dbt's test {_named(node, manifest)} {_fate(result)}"
            hint = f"To see them, run: dbt show --select {node.name}"
            found = f"{message}, with {plural(result.failures, 'failure')}."
            yield Finding(rule, severity, found, files.place_of(node), hint)
        else:
            message = f"{node.name if node else id}: {(result.message or result.status).strip()}"
            pull = PULL if "enforced contract" in message else None
            yield Finding(rule, severity, message, files.place_of(node), pull)


def _fate(result: Result) -> str:
    return "warned" if result.status == "warn" else "failed"


def _named(test: Resource, manifest: Manifest) -> str:
    if not (tested := test.test_metadata and tested_by(test, manifest)):
        return f"`{test.name}`"
    name, column, _ = spelt(test)
    return f"`{name}` on {'.'.join(filter(None, (tested.label, column)))}"


class _Files:
    """Where nodes are written. Each file is parsed once, however many of its tests fail."""

    def __init__(self, manifest: Manifest, project: DbtProject) -> None:
        self._manifest, self._project, self._parsed = manifest, project, cache(_parsed)

    def place_of(self, node: Resource | None) -> Span:
        if not (node and self._manifest.owns(node)):
            return Span(self._project.file.as_posix())
        file = self._project.folder / node.path
        if tested := node.test_metadata and tested_by(node, self._manifest):
            with suppress(TrothError):
                text, root = self._parsed(file)
                start = max(0, root.start_of(location_of(node, tested, root.data)))
                return Span(file.as_posix(), line_number(text, start), start - text.rfind("\n", 0, start))
        return Span(file.as_posix())


def _parsed(file: Path) -> tuple[str, Node]:
    text = read_text(file)
    return text, parse(text, file.as_posix())
