"""Finding the two sides of a comparison: in files, in folders, or at a commit."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from troth.base.errors import Mistake, TrothError
from troth.base.textfile import decode, read_text
from troth.checks.compiler import Compiled, compile_contract
from troth.contract.model import Contract
from troth.contract.reader import Library
from troth.contract.variables import Deferred
from troth.diff.pairing import Pairing, pair
from troth.diff.settings import FormerSettings
from troth.project.discovery import declares_itself, find_contracts, is_named_as_contract
from troth.project.git import Checkout, Commit
from troth.project.settings import FILE, Project, parse_toml
from troth.project.workspace import StrPath, Workspace

_SUFFIXES = (".yaml", ".yml", ".json")


@dataclass
class Sides:
    """The old and the new contracts of a comparison, matched with each other."""

    contracts: Pairing[Compiled]
    workspace: Workspace
    """The one that read the new side, in which a variable may be unset."""
    unreadable: dict[Path, str] = field(default_factory=dict)
    """The files of the base that could not be read, each with the reason."""
    commit: Commit | None = None
    settings: FormerSettings | None = None

    @property
    def count(self) -> int:
        return len(self.new) + len(self.contracts.removed)

    @property
    def old(self) -> list[Compiled]:
        return [*(old for old, _ in self.contracts.pairs), *self.contracts.removed]

    @property
    def new(self) -> list[Compiled]:
        return [*(new for _, new in self.contracts.pairs), *self.contracts.added]

    def with_new(self, new: Compiled, workspace: Workspace) -> "Sides":
        """The same old side, against one contract that another workspace has read."""
        if any("${" in text for each in workspace.library.contracts for text in each.texts.values()):
            (new,) = _compiled([new.contract.path], _lenient(workspace))
        return replace(self, contracts=_by_id(self.old, [new]), workspace=_lenient(workspace))


def from_paths(old: StrPath, new: StrPath, workspace: Workspace) -> Sides:
    """The sides that two files or two folders hold."""
    workspace = _lenient(workspace)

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
    return Sides(
        Pairing([(before[0], after[0])], [], []) if is_one_file else _by_id(before, after), workspace
    )


def from_base(commit: Commit, paths: Sequence[StrPath], workspace: Workspace) -> Sides:
    """The contracts at a git commit, against those of the working tree."""
    former, workspace = FormerSettings(workspace, commit), _lenient(workspace)
    contents = commit.read(
        path for path in commit.blobs if path.suffix.lower() in _SUFFIXES or path.name == FILE
    )
    files_then = {path: data for path, data in contents.items() if path not in commit.links}
    contracts = [
        path for path, data in files_then.items() if is_named_as_contract(path) or declares_itself(data)
    ]
    settings = [path for path in contents if path.name == FILE]
    with commit.checked_out({path: contents[path] for path in (*contracts, *settings)}) as then:
        in_scope = _found_at_base(paths, then, settings)
    files = _found_now(paths, workspace.project, may_be_none=bool(in_scope))

    environment = (
        Deferred(former.environment, only_unset=True)
        if former.changed_variables
        else workspace.library.environment
    )
    library = Library(environment, lambda path: _text(path, contents))
    before, unreadable = [], dict[Path, str]()
    for path in (path for path in contracts if path in in_scope or not path.exists() or path in files):
        try:
            before.append(compile_contract(library.load(path), library))
        except TrothError as error:
            if path in in_scope:
                unreadable[path] = error.message
    # A contract that moved in from elsewhere is matched too, but only one from within can have been removed.
    within = _by_id([each for each in before if each.contract.path in in_scope], _compiled(files, workspace))
    moved = _by_id([each for each in before if each.contract.path not in in_scope], within.added)
    pairing = Pairing([*within.pairs, *moved.pairs], within.removed, moved.added)
    return Sides(pairing, workspace, unreadable, commit, former)


def _lenient(workspace: Workspace) -> Workspace:
    variables = Deferred(workspace.library.environment, only_unset=True)
    return replace(workspace, library=workspace.library.with_environment(variables))


def _found_now(paths: Sequence[StrPath], project: Project, may_be_none: bool) -> list[Path]:
    """The contract files of the working tree. With contracts at the base, finding none is an answer."""
    files: list[Path] = []
    for each in [[path] for path in paths or project.contracts] or [[]]:
        try:
            files += find_contracts(each, Project(), project.root)
        except TrothError:
            if not may_be_none:
                raise
    return list(dict.fromkeys(Path(os.path.relpath(file.resolve())) for file in files))


def _found_at_base(paths: Sequence[StrPath], then: Checkout, settings: Sequence[Path]) -> set[Path]:
    """The files that the same command would have found then, so a folder dropped since counts as removed."""
    above = [path for path in settings if Path.cwd().is_relative_to(path.parent.resolve())]
    nearest = sorted(above, key=lambda path: len(path.parts))[:1]
    # If this folder is new, the project may have moved here.
    projects = nearest or [path for path in settings if not path.exists() and not then.of(Path()).exists()]
    searches = [([then.of(Path(path))], Path()) for path in paths]
    if not paths:
        for file in projects:
            searches += [([each], Path()) for each in _listed(then.of(file))] or [([], then.of(file.parent))]
    found: set[Path] = set()
    for given, below in searches or [([], then.of(Path()))]:
        with suppress(TrothError):
            found.update(map(then.origin, find_contracts(given, Project(), below)))
    return found


def _listed(settings: Path) -> list[Path]:
    """The `contracts` of the base's troth.toml. The rest of that file need not be sound today."""
    try:
        names = parse_toml(read_text(settings), settings).get("contracts")
    except TrothError:
        return []
    names = names if isinstance(names, list) else [names]
    return [settings.parent / name for name in names if isinstance(name, str)]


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
    """Contracts matched by their ids. Two major versions of one may stand side by side."""
    return pair(
        before,
        after,
        lambda each: (each.contract.id, each.contract.major, each.contract.path),
        lambda each: (each.contract.id, each.contract.major),
        lambda each: each.contract.id,
    )
