"""run_results.json: one run of dbt, and how each node fared in it."""

import re
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from troth.base.errors import TrothError
from troth.base.text import plural
from troth.dbt.manifest import Json, Manifest, artifact, read_manifest
from troth.dbt.project import DbtProject

RESULTS = "run_results.json"
BAD = ("error", "fail", "runtime error", "partial success")
"""The statuses of a node that failed itself. What lies downstream of it is `skipped`."""
_BUILT_TOO = ("warn", "reused")
"""dbt 2's words for a relation that was built with a warning, or that was up to date."""
_NEVER_RUN = ("source", "analysis", "exposure", "metric", "semantic model", "saved query")
_INTERNAL_FRAME = re.compile(r"\n *\(in dbt_internal_packages/.*")
_BUILDS = ("build", "run", "seed", "snapshot", "retry")
_RUNS_NO_SQL = {"generate": "docs generate", "compile": "compile", "show": "show"}
"""The commands that report success for what they did not build or test."""
_WRITTEN = re.compile(r'"generated_at": ?"(?P<date>[^"]+Z)", ?"invocation_id": ?"(?P<id>[^"]+)"')
EMPTIED = re.compile(r"\(select \* from [^\n()]+ limit 0\)")
"""What `--empty` makes of each `ref`."""
NO_ROWS = re.compile(r"limit\s+0", re.IGNORECASE)


@dataclass(frozen=True)
class Result:
    """How one node fared in a run."""

    status: str
    """dbt's word for it. For a test: `pass`, `warn`, `fail`, `error` or `skipped`."""
    failures: int | None
    message: str | None
    compiled_code: str | None
    finished: datetime


class Build:
    """The one reader of run_results.json. Without any, it is a run in which nothing was built."""

    def __init__(self, manifest: Manifest, run_results: Json | None = None) -> None:
        document = run_results or {"results": []}
        metadata = document.get("metadata") or {}
        self.manifest = manifest
        self.arguments: Json = dict(document.get("args") or {})
        self.is_one_run = bool(manifest.invocation) and manifest.invocation == metadata.get("invocation_id")
        """Whether the manifest holds the code that the results are about. Most commands rewrite it."""
        self.results = {
            each["unique_id"]: self._result(each, metadata)
            for each in document["results"]
            if not self._had_nothing_to_run(each)
        }

    def after(self, earlier: "Build") -> "Build":
        """This build with the results of an earlier one of the same code, which built other nodes."""
        both = copy(self)
        both.results = earlier.results | self.results
        return both

    def status(self, id: str) -> str | None:
        return self.results[id].status if id in self.results else None

    @cached_property
    def tests(self) -> dict[str, Result]:
        """The results of the tests that the manifest still has."""
        nodes = self.manifest.nodes
        return {id: result for id, result in self.results.items() if id in nodes and nodes[id].is_test}

    def is_current(self, test: str) -> bool:
        """Whether the manifest has a test in the form in which it ran."""
        return self.is_one_run or self.results[test].compiled_code == self.manifest.nodes[test].compiled_code

    @cached_property
    def is_empty(self) -> bool:
        """Whether it ran with `--empty`. dbt 2 does not say, but it shows in what each `ref` became."""
        if "empty" in self.arguments or not self.is_one_run:
            return bool(self.arguments.get("empty"))
        return any(
            EMPTIED.search(node.compiled_code) and not NO_ROWS.search(node.raw_code)
            for node in self.manifest.nodes.values()
        )

    def _had_nothing_to_run(self, entry: Json) -> bool:
        """Whether it is `skipped` as dbt 2 calls an ephemeral model, and not for a failure before it."""
        node = self.manifest.resources.get(entry["unique_id"])
        return entry["status"] == "skipped" and bool(node and (node.ephemeral or node.kind in _NEVER_RUN))

    def _result(self, entry: Json, metadata: Json) -> Result:
        """A node's result in the words of dbt 1, whichever release wrote it."""
        id, status, failures = entry["unique_id"], str(entry["status"]), entry.get("failures")
        if status in _BUILT_TOO and id.startswith(("model.", "seed.", "snapshot.")):
            status = "success"
        message = entry.get("message") and _INTERNAL_FRAME.sub("", entry["message"])
        if failures and message in ("Error", "Warn"):
            message = f"Got {plural(failures, 'result')}."
        node = self.manifest.nodes.get(id) if self.is_one_run else None
        code = entry.get("compiled_code") or (node.compiled_code if node else None) or None
        ends = {step.get("name"): step.get("completed_at") for step in entry.get("timing") or ()}
        moment = datetime.fromisoformat(ends.get("execute") or metadata["generated_at"])
        return Result(status, failures, message, code, moment.replace(tzinfo=moment.tzinfo or UTC))


def last_build(project: DbtProject) -> Build:
    """What dbt last built in the project. Raises `TrothError` if there is no manifest."""
    manifest = read_manifest(project, f"Run {project.command('build')}.")
    with suppress(TrothError):
        build = _read(project, manifest, "")
        if build.arguments.get("which") in _BUILDS:
            return build
    return Build(manifest)


def last_results(project: DbtProject) -> tuple[str, float] | None:
    """The id of the run that wrote run_results.json, and when it did. The file says both at its start."""
    with suppress(OSError, ValueError), (project.target / RESULTS).open("rb") as file:
        if found := _WRITTEN.search(file.read(1000).decode()):
            return found["id"], datetime.fromisoformat(found["date"]).timestamp()
    return None


def last_test_run(project: DbtProject, manifest: Manifest) -> Build:
    """The last run. Raises `TrothError` if it held no data to its tests, since they pass then."""
    file = project.target / RESULTS
    build_it, catalog_it = map(project.command, ("build", "docs generate --no-compile"))
    hint = f"Run {build_it}. To get a catalog and keep the results, use {catalog_it}."
    build = _read(project, manifest, hint) if file.exists() else Build(manifest)
    if command := _hollow_command(build):
        raise TrothError(f"{file.as_posix()} is from `dbt {command}`, where a failing test passes.", hint)
    return build


def _read(project: DbtProject, manifest: Manifest, hint: str) -> Build:
    with artifact(project.target / RESULTS, hint) as document:
        if not isinstance(document["results"], list):
            raise TypeError
        return Build(manifest, document)


def _hollow_command(build: Build) -> str | None:
    if command := _RUNS_NO_SQL.get(str(build.arguments.get("which"))):
        return command
    if build.tests and build.is_empty:
        return "build --empty"
    # A test that ran never has this status.
    return "docs generate" if any(each.status == "success" for each in build.tests.values()) else None
