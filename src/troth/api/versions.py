"""Finding the two sides of a comparison: in files, in folders, or at a commit."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatch
from pathlib import Path

from troth.api.workspace import StrPath, Workspace
from troth.checks.compiler import Compiled, compile_contract
from troth.contract.document import decode
from troth.contract.model import Contract
from troth.contract.reader import Library
from troth.diff.pairing import Pairing, pair
from troth.errors import Mistake, TrothError
from troth.project.discovery import declares_itself, find_contracts, is_named_as_contract
from troth.project.git import Commit


@dataclass
class Sides:
    contracts: Pairing[Compiled]
    unreadable: dict[Path, str] = field(default_factory=dict)
    """Files of the base that could not be read, and why."""
    commit: Commit | None = None


def from_paths(old: StrPath, new: StrPath, workspace: Workspace) -> Sides:
    def found(path: StrPath) -> list[Path]:
        with suppress(TrothError):
            return find_contracts([path], workspace.project)
        return [] if Path(path).is_dir() else find_contracts([path], workspace.project)

    if Path(old).is_dir() != Path(new).is_dir() and Path(old).exists() and Path(new).exists():
        raise TrothError("Compare two files or two folders, not one of each.")
    before = _compiled(found(old), workspace)
    after = _compiled(found(new), workspace)
    if not before and not after:
        raise TrothError(f"There is no contract in {os.fspath(old)} or in {os.fspath(new)}.")
    is_one_file = Path(old).is_file() and Path(new).is_file()
    return Sides(Pairing([(before[0], after[0])], [], []) if is_one_file else _by_id(before, after))


def from_base(ref: str, paths: Sequence[StrPath], workspace: Workspace) -> Sides:
    commit = Commit.named(ref)
    candidates = commit.read(
        path for path in commit.blobs if path.suffix.lower() in (".yaml", ".yml", ".json")
    )
    texts = {
        path: data for path, data in candidates.items() if is_named_as_contract(path) or declares_itself(data)
    }
    scope = [Path(os.path.relpath(path)) for path in paths] or _project_scope(commit, workspace)
    in_scope = {path for path in texts if _is_within(path, scope)}

    library = Library(workspace.library.environment, lambda path: _text(path, candidates))
    before, unreadable = [], dict[Path, str]()
    for path in texts:
        try:
            before.append(compile_contract(library.load(path), library))
        except TrothError as error:
            unreadable |= {path: error.message} if path in in_scope else {}

    present = [
        path
        for path in paths
        if Path(path).exists() or not any(_is_within(each, [Path(os.path.relpath(path))]) for each in texts)
    ]
    files = _working_tree(present, paths, workspace, may_be_none=bool(in_scope))
    after = _compiled(files, workspace)
    # A contract that moved in from elsewhere is matched too, but only one from within can have been removed.
    before.sort(key=lambda each: each.contract.path not in in_scope)
    contracts = _by_id(before, after)
    contracts.removed[:] = [each for each in contracts.removed if each.contract.path in in_scope]
    return Sides(contracts, unreadable, commit)


def _working_tree(
    present: Sequence[StrPath], asked: Sequence[StrPath], workspace: Workspace, may_be_none: bool
) -> list[Path]:
    """With contracts at the base, finding none now is an answer."""
    project = workspace.project
    files: list[Path] = []
    for paths in [[path] for path in (present if asked else project.contracts)] or ([] if asked else [[]]):
        try:
            files += find_contracts(paths, replace(project, contracts=()))
        except TrothError:
            if not may_be_none or (asked and not Path(paths[0]).is_dir()):
                raise
    return list(dict.fromkeys(Path(os.path.relpath(file)) for file in files))


def _project_scope(commit: Commit, workspace: Workspace) -> list[Path]:
    """The project's folders, now and at the base: leaving one out of troth.toml removes its contracts."""
    project, listed = workspace.project, []
    for file, data in commit.read(filter(None, [project.file])).items():
        with suppress(ValueError):
            names = tomllib.loads(decode(data, file)).get("contracts") or []
            listed = [file.parent / str(name) for name in ([names] if isinstance(names, str) else names)]
    return [Path(os.path.relpath(path)) for path in (*project.contracts, *listed)]


def _is_within(path: Path, scope: Sequence[Path]) -> bool:
    if not scope:  # as contracts are found when nothing is named
        is_hidden = any(part.startswith(".") for part in path.parts)
        return not is_hidden and is_named_as_contract(path)
    places = (path, *path.parents)
    return any(
        fnmatch(place.as_posix(), each.as_posix().replace("**/", "*")) or place == each
        for each in scope
        for place in places
        if place != Path() or path.parts[0] != ".."
    )


def _text(path: Path, contents: Mapping[Path, bytes]) -> str:
    if (data := contents.get(Path(os.path.relpath(path)))) is None:
        raise TrothError(f"The base has no {path}.")
    return decode(data, path)


def _load(path: Path, library: Library) -> Contract:
    try:
        return library.load(path)
    except Mistake as mistake:
        raise TrothError(f"{mistake.finding.span}: {mistake.message}", mistake.hint) from None


def _compiled(files: Sequence[Path], workspace: Workspace) -> list[Compiled]:
    return [compile_contract(_load(file, workspace.library), workspace.library) for file in files]


def _by_id(before: Sequence[Compiled], after: Sequence[Compiled]) -> Pairing[Compiled]:
    """Two major versions of a contract may stand side by side."""
    return pair(
        before,
        after,
        lambda each: (each.contract.id, (each.contract.version or "").split(".")[0], each.contract.path),
        lambda each: (each.contract.id, (each.contract.version or "").split(".")[0]),
        lambda each: each.contract.id,
    )
