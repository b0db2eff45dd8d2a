"""What git knows: files as they were at a commit, and how a branch stands to its base."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain, product
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory

from troth.base.errors import TrothError
from troth.base.limits import FILE_BYTES


@dataclass(frozen=True)
class Checkout:
    """Some files of a commit, in a scratch folder."""

    top: Path
    scratch: Path

    def of(self, path: Path) -> Path:
        """The place in the checkout of a path in the working tree."""
        return Path(os.path.normpath(self.scratch / os.path.relpath(path, self.top)))

    def origin(self, path: Path) -> Path:
        """The place in the working tree of a path in the checkout."""
        return Path(os.path.relpath(self.top / os.path.relpath(path.resolve(), self.scratch)))


@dataclass(frozen=True)
class Commit:
    """The list of a commit's files."""

    id: str
    top: Path
    links: frozenset[Path]
    blobs: dict[Path, str]
    """The object id of each file, by its path relative to the working directory."""
    oversized: frozenset[Path]
    """The files that are too large to read, and so are not among those."""

    @classmethod
    def named(cls, ref: str) -> "Commit":
        root = _git("rev-parse", "--show-toplevel")
        if root.returncode:
            reason = root.stderr.decode(errors="replace").partition("\n")[0].removeprefix("fatal: ")
            raise TrothError(f"--base needs a git repository: {reason}.", "Or compare two files or folders.")
        found = _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
        if found.returncode:
            raise _unknown_ref(ref)
        id, top = found.stdout.decode().strip(), Path(os.fsdecode(root.stdout.strip()))
        blobs, links, oversized = {}, set(), set()
        for line in _git("ls-tree", "-r", "-l", "-z", "--full-tree", id).stdout.split(b"\0"):
            details, _, name = line.partition(b"\t")
            if not details.startswith((b"100", b"120")):  # a submodule
                continue
            path = Path(os.path.relpath(top / os.fsdecode(name)))
            if int(details.split()[3]) > FILE_BYTES:
                oversized.add(path)
                continue
            blobs[path] = details.split()[2].decode()
            if details.startswith(b"120"):
                links.add(path)
        return cls(id, top, frozenset(links), blobs, frozenset(oversized))

    @cached_property
    def changed(self) -> set[Path]:
        """The files that now differ from its own, committed or not, as absolute paths."""
        listings = [
            _git("-C", str(self.top), "diff", "--name-only", "--no-renames", "-z", self.id, "--"),
            _git("-C", str(self.top), "ls-files", "--others", "--exclude-standard", "-z"),
        ]
        if any(listing.returncode for listing in listings):
            raise TrothError(f"git cannot list what changed since `{self.id}`.")
        names = (name for listing in listings for name in listing.stdout.split(b"\0") if name)
        return {Path(self.top, os.fsdecode(name)).resolve() for name in names}

    @contextmanager
    def checked_out(self, contents: Mapping[Path, bytes]) -> Iterator[Checkout]:
        """A checkout of these files and of the commit's links, which can be searched as a working tree is."""
        with TemporaryDirectory(prefix="troth-base-") as name:
            checkout = Checkout(self.top, Path(name).resolve())
            for path, data in contents.items():
                if path not in self.links and (copy := checkout.of(path)).is_relative_to(checkout.scratch):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(data)
            for path, data in self.read(self.links).items():
                link, target = checkout.of(path), os.fsdecode(data)
                ends = (link.resolve(), (link.parent / target).resolve())
                if all(end.is_relative_to(checkout.scratch) for end in ends):
                    with suppress(OSError):  # Windows may not allow links
                        link.parent.mkdir(parents=True, exist_ok=True)
                        link.symlink_to(target)
            yield checkout

    def read(self, paths: Iterable[Path]) -> dict[Path, bytes]:
        """The contents of those files that the commit has, read in one call of git."""
        wanted = {path: blob for path in paths if (blob := self.blobs.get(Path(os.path.relpath(path))))}
        request = "".join(f"{blob}\n" for blob in wanted.values())
        output = _git("cat-file", "--batch", input=request.encode()).stdout
        contents, position = {}, 0
        for path in wanted:
            start = output.find(b"\n", position) + 1
            header = output[position:start].split()
            if len(header) != 3:
                hint = "This may be a partial clone: fetch the base in full."
                raise TrothError(f"git does not have the base's {path}.", hint)
            end = start + int(header[2])
            contents[path], position = output[start:end], end + 1
        return contents


def default_base() -> str | None:
    """The base when none is given: that of the pull request in CI, else the repository's default branch."""
    if base := _base_in_ci(os.environ):
        return base
    if not shutil.which("git"):
        return None
    listed = _git("for-each-ref", "--format=%(refname:short) %(symref:short)", "refs/remotes", "refs/heads")
    refs = dict(line.split(" ") for line in os.fsdecode(listed.stdout).splitlines())
    configured = os.fsdecode(_git("config", "init.defaultBranch").stdout.strip())
    names = ("main", "master", configured)
    stated = (target for target in refs.values() if target.startswith("origin/"))  # by origin/HEAD
    usual = (name for name in (*(f"origin/{name}" for name in names), *names) if name in refs)
    only = [name for name in refs if len(refs) == 1 and "/" not in name]
    return next(chain(stated, usual, only), None)


def _base_in_ci(environment: Mapping[str, str]) -> str | None:
    """The ref that a pull request, a merge queue or a merge request is to be merged into."""
    if branch := environment.get("GITHUB_BASE_REF"):
        return f"origin/{branch}"
    if environment.get("GITHUB_EVENT_NAME") == "merge_group":
        try:
            event = json.loads(Path(environment["GITHUB_EVENT_PATH"]).read_bytes())
            return str(event["merge_group"]["base_sha"])
        except (OSError, ValueError, LookupError, TypeError):
            raise TrothError("The merge queue's event names no base.", "Give --base.") from None
    # A merged-results pipeline has the target's tip in it, and only there is the first one set.
    names = ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA")
    return next(filter(None, map(environment.get, names)), None)


def fork_point(ref: str) -> str:
    """The commit at which this branch left `ref`. What `ref` has gained since is not removed here."""
    found = _git("merge-base", "--end-of-options", ref, "HEAD")
    return ref if found.returncode else found.stdout.decode().strip()


def last_change(path: Path) -> str | None:
    """The last commit that changed a file, if any did."""
    found = _git("log", "-1", "--format=%H", "--", os.fspath(path))
    return None if found.returncode else found.stdout.decode().strip() or None


def last_committed(path: Path) -> bytes:
    """What a file held when it was last committed, also if it has been deleted since. Empty if never."""
    last = last_change(path)
    for commit in (last, f"{last}^") if last else ():
        if not (found := _git("show", f"{commit}:./{os.path.relpath(path).replace(os.sep, '/')}")).returncode:
            return found.stdout
    return b""


def had_until(folder: Path, paths: Iterable[Path]) -> dict[Path, float]:
    """For the paths in a folder that HEAD has had, when it last did. Infinite for one that it still has."""
    if not shutil.which("git"):
        return {}
    # A committed folder may pose as a repository, whose settings would have git run its programs.
    git = partial(_git, "-C", str(folder), "-c", "safe.bareRepository=explicit")
    reflog = git("reflog", "--no-show-signature", "--date=unix", "--format=%H %gd").stdout.decode()
    left, moment = {"HEAD": inf}, inf
    for commit, entered in re.findall(r"(\w+) HEAD@\{(\d+)\}", reflog):  # the latest first
        left.setdefault(commit, moment)
        moment = float(entered)
    asked = list(product(reversed(left), paths))
    names = "".join(f"{commit}:./{path.relative_to(folder).as_posix()}\n" for commit, path in asked)
    answers = git("cat-file", "--batch-check=found", input=os.fsencode(names)).stdout.splitlines()
    return {
        path: left[commit] for (commit, path), said in zip(asked, answers, strict=False) if said == b"found"
    }


def has_moved_on(ref: str) -> bool:
    """Whether `ref` has commits that this branch lacks."""
    return _git("merge-base", "--is-ancestor", "--end-of-options", ref, "HEAD").returncode == 1


def _git(*arguments: str, input: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run(["git", *arguments], input=input, capture_output=True, check=False)
    except OSError:
        raise TrothError("--base needs git, and there is none on PATH.") from None


def _unknown_ref(ref: str) -> TrothError:
    if _git("rev-parse", "--is-shallow-repository").stdout.strip() == b"true":
        hint = "Use `git fetch --unshallow`; in CI, `fetch-depth: 0` (GitHub) or `GIT_DEPTH: 0` (GitLab)."
        return TrothError(f"This is a shallow clone, and it does not have `{ref}`.", hint)
    remote = _git("rev-parse", "--verify", "--quiet", "--end-of-options", f"origin/{ref}")
    hint = "Name a branch, tag or commit; `git fetch` may bring it."
    if remote.returncode == 0:
        hint = f"Did you mean `origin/{ref}`?"
    return TrothError(f"git knows no commit `{ref}`.", hint)
