"""The part of a project that `--changed` leaves to build and to test. In doubt, that is everything."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from troth.checks.compiler import Compiled
from troth.checks.measures import Orphans, Query
from troth.checks.model import Check
from troth.contract.model import Contract, Server
from troth.dbt.profile import PROFILES
from troth.dbt.project import KINDS, READ_BY_DBT, DbtProject
from troth.dbt.targets.locator import NodeFinder
from troth.engines.files.discovery import EXTENSIONS, extension
from troth.project.contracts import Prepared
from troth.project.discovery import is_named_as_contract
from troth.project.servers import DUCKDB_SUFFIXES
from troth.project.settings import FILE
from troth.run.binding import tables_read

_SETTINGS = (FILE, PROFILES, ".dbtignore", ".env")


@dataclass(frozen=True)
class Scope:
    """The contracts to test and the models to build."""

    jobs: Sequence[Prepared]
    ends: set[str] | None = None
    """The nodes that dbt is to build, with all that they are built from. None stands for all."""


def without_dbt(jobs: Sequence[Prepared], files: Collection[Path], shared: Sequence[Server]) -> Scope:
    """The contracts that changed files reach. Any may be tested on a `shared` server, such as `--data`."""
    has_new_settings = any(file.name in (FILE, ".env") for file in files)
    if has_new_settings or any(_may_read(server, files) for server in shared):
        return Scope(jobs)
    return Scope([job for job in jobs if _is_touched(job, files)])


def with_dbt(
    jobs: Sequence[Prepared], files: Collection[Path], finder: NodeFinder, shared: Sequence[Server]
) -> Scope:
    """The contracts and models that changed files reach in a dbt project."""
    manifest, project = finder.manifest, finder.resolver.layout.project
    owners: dict[Path, list[str]] = {}
    for id, node in manifest.nodes.items():
        for file in (path for package, path in node.paths if package == manifest.project):
            owners.setdefault((project.folder / file).resolve(), []).append(id)
    contracts = {Path(job.run.path).resolve() for job in jobs}
    places, reads_data = _places_of_code(project), manifest.adapter == "duckdb"
    others = (file for file in files if file not in owners and file not in contracts)
    if any(_may_change_anything(file, places, reads_data) for file in others):
        return Scope(jobs)

    edited = {id for file in files for id in owners.get(file, ())}
    for job in jobs:
        if job.compiled and _is_edited(job.compiled.contract, files):
            edited |= nodes_read(job.compiled, finder, own=True)
    reached = set(manifest.downstream(edited))
    reads = [(job, nodes_read(job.compiled, finder) if job.compiled else set()) for job in jobs]
    has_new_data = any(server.holds_files and _may_read(server, files) for server in shared)
    chosen = [
        (job, nodes)
        for job, nodes in reads
        if nodes & reached or _is_touched(job, files) or (has_new_data and not nodes)
    ]
    # An empty database needs all that they are built from, and all that their tests compare them with.
    needed = reached.union(*(nodes for _, nodes in chosen))
    tests = {id for id in needed if manifest.nodes[id].is_test and manifest.parents(id)}
    ends = (needed - tests).union(*map(manifest.parents, tests))
    # dbt 2 leaves out a test unless one selector alone has all that it reads.
    ends |= {id for id in tests if len(manifest.parents(id)) > 1}
    return Scope([job for job, _ in chosen], ends)


def _is_touched(job: Prepared, files: Collection[Path]) -> bool:
    """Whether a contract changed, or one that it refers to did, or its data."""
    if not job.compiled or job.has_mistakes:
        return True
    contracts = [job.compiled.contract, *tables_read(job.compiled).values()]
    servers = job.compiled.contract.servers
    has_new_data = any(_may_read(server, files) for server in servers)
    return has_new_data or any(_is_edited(each, files) for each in contracts)


def _is_edited(contract: Contract, files: Collection[Path]) -> bool:
    return any(path.resolve() in files for path in contract.texts)


def _may_read(server: Server, files: Collection[Path]) -> bool:
    """Whether a server may read one of the files. Which data files it does read is not known yet."""
    if server.holds_files:
        return not all(map(is_named_as_contract, files))
    database = server.written("database") if server.written_type == "duckdb" else None
    return any(file.name == Path(database or "").name for file in files)


def _places_of_code(project: DbtProject) -> set[Path]:
    """The folders that dbt reads, and the macros' files. A path or a link may lead out of the project."""
    places: list[Path] = []
    for each in (project, *project.local_packages):
        places += [each.folder, *each.files("macro")]
        places += (folder for kind in KINDS for folder in each.folders(kind))
    return set(map(Path.resolve, places))


def _may_change_anything(file: Path, places: set[Path], reads_data: bool) -> bool:
    """Whether a file may affect any model, as a macro, a setting, a package or a deleted model does.

    If the database `reads_data` files, any of those may. A changed folder is a submodule or a link.
    """
    if is_named_as_contract(file):
        return False
    is_data = extension(file) in EXTENSIONS or file.suffix in DUCKDB_SUFFIXES
    if file.name in _SETTINGS or file.is_dir() or (reads_data and is_data):
        return True
    # What lies in a hidden folder at the top, such as .github, is not dbt's.
    is_inside = file in places or any(
        each.parent in places and not each.name.startswith(".") for each in (file, *file.parents)
    )
    return is_inside and file.suffix in READ_BY_DBT


def nodes_read(compiled: Compiled, finder: NodeFinder, own: bool = False) -> set[str]:
    """The nodes of its tables and, unless only its `own`, of all that its checks may read."""
    ids = finder.ids(dict.fromkeys(compiled.contract.tables, compiled.contract))
    return ids if own else ids.union(*(nodes_read_by(check, finder) for check in compiled.checks))


def nodes_read_by(check: Check, finder: NodeFinder) -> set[str]:
    """The nodes that a relationship or a rule's SQL may read, besides its own table."""
    if isinstance(measure := check.measure, Orphans):
        return finder.ids({measure.parent: measure.parent_contract})
    words = re.findall(r"\w+", measure.sql.casefold()) if isinstance(measure, Query) else ()
    return {node.id for word in words for node in finder.manifest.named(word)}
