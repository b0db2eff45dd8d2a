"""How far what dbt left in the project can be believed: its artifacts, and the tables that it built."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from troth.base.errors import TrothError
from troth.dbt.build import BAD
from troth.dbt.files import modified
from troth.dbt.layout import Layout
from troth.dbt.log import UNFINISHED, BuildLog
from troth.dbt.manifest import CATALOG, MANIFEST, Built, Resource, read_catalog, read_manifest
from troth.dbt.profile import read_profile
from troth.dbt.project import KINDS, DbtProject
from troth.dbt.record import last_run, run_files
from troth.dbt.sync.spelling import fold
from troth.importing.dbt.project import Artifacts

_FRESH_SECONDS = 600
"""How long a catalog is believed. A source can change in a warehouse with no sign of it on this machine."""
_CLOSING_SECONDS = 2
"""How long after its catalog dbt may still write to a DuckDB file, as it closes that."""
_PLAIN = ("table", "view", "materialized_view")
"""The materializations that store just what the SQL selects."""


def fresh_artifacts(layout: Layout, environment: Mapping[str, str]) -> Artifacts | None:
    """The project's own manifest and catalog, if nothing has changed since dbt wrote them."""
    project = layout.project
    written = min(modified(project.target / name) for name in (MANIFEST, CATALOG))
    if time.time() - written > _FRESH_SECONDS or any(modified(path) > written for path in _inputs(project)):
        return None
    with suppress(TrothError):
        database = read_profile(project, None, environment).target(None).get("path")
        if not database or modified(project.folder / database) < written + _CLOSING_SECONDS:
            return Artifacts(read_manifest(project), read_catalog(project.target / CATALOG, ""), layout)
    return None


def _inputs(project: DbtProject) -> Iterator[Path]:
    """The files that the artifacts depend on. A folder's time tells that a file has gone."""
    for each in (project, *project.local_packages):
        yield from each.folder.glob("*.yml")
        for top in (folder for kind in KINDS for folder in each.folders(kind)):
            yield from (top, *top.rglob("*"))
    yield from (project.target / "run").rglob("*.*")


@dataclass
class Builds:
    """What dbt has built on this machine. It keeps the last statement for each node under `run/`."""

    layout: Layout
    target: str | None

    def is_edited(self, node: Resource) -> bool:
        """Whether dbt has run it here, and its file has changed since."""
        return bool(self._ran(node)) and self.is_newer(node)

    def is_newer(self, node: Resource) -> bool:
        """Whether its file changed after dbt last ran it, or dbt never did here."""
        return not (ran := self._ran(node)) or modified(self.layout.project.folder / node.path) > ran

    def is_current(self, model: Resource, built: Built, parents: Sequence[Resource]) -> bool:
        """Whether a model's table is known to be from its present code, and from its parents as they are."""
        if self.is_newer(model) or any(self._ran(each) > self._ran(model) for each in parents):
            return False
        if (event := self._log.last(model, self.target)) and event.status in (*BAD, "skipped", UNFINISHED):
            return False
        if model.language == "python":
            return True
        if model.materialized == "incremental":  # a run leaves its columns as they were
            return False
        is_plain = model.materialized in _PLAIN
        if is_plain and self._ran(model) < self._last_pull and self.was_seen_otherwise(model, built):
            return False  # the last pull saw further than this build, as after a change to a source
        texts = (file.read_text("utf-8", "replace") for file in run_files(self.layout.project, model))
        statement = "".join("".join(texts).split())
        code = "".join(model.compiled_code.split())
        return bool(code) and code in statement and (not is_plain or model.schema in statement)

    def was_seen_otherwise(self, node: Resource, built: Built) -> bool:
        """Whether the last pull saw other columns or types than the catalog has."""
        lines = self.layout.lock.subjects.get(node.id, {}).items()
        seen = {key[1]: line["type"] for key, line in lines if len(key) == 2 and "type" in line}
        return bool(seen) and seen != {fold(name): type for name, type in built.columns.items()}

    def _ran(self, node: Resource) -> float:
        return last_run(self.layout.project, node)

    @cached_property
    def _log(self) -> BuildLog:
        return BuildLog(self.layout.project)

    @cached_property
    def _last_pull(self) -> float:
        return modified(self.layout.lock.path)
