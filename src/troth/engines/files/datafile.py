"""A data file, on disk or in a bucket, and how to notice that it changed under a run."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, BinaryIO, Literal

from troth.base.errors import Changed

if TYPE_CHECKING:
    from troth.engines.files.store.bucket import Bucket


@dataclass(frozen=True)
class Object:
    """One version of an object in a bucket, with as much of a `Path` as the readers need."""

    bucket: "Bucket" = field(repr=False)
    key: str
    size: int
    etag: str
    modified: float = field(compare=False)
    """When it was written, in seconds since 1970."""

    def __str__(self) -> str:
        return f"{self.bucket.url}/{self.key}"

    def __fspath__(self) -> str:
        """Whatever opens it in Python gets a copy, downloaded once."""
        return str(self.bucket.download(self))

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> PurePosixPath:
        return PurePosixPath(self.key.rpartition("/")[0])

    def open(self, mode: Literal["rb"]) -> BinaryIO:
        return Path(self).open(mode)


File = Path | Object


def shown(file: File) -> str:
    """A file's name for a message."""
    if isinstance(file, Object):
        return str(file)
    return (file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file).as_posix()


# Versions of local files. In a bucket, each read names the version that it wants.

Stamps = Mapping[Path, Hashable]
"""What tells one version of each file from another."""


def stamped(files: Iterable[Path]) -> Stamps:
    @cache
    def links(path: Path) -> Hashable:
        """One such as `latest` may be turned to other files and back, which leaves no trace on these."""
        above = links(path.parent) if path != path.parent else None
        return above, _version(path.lstat) if os.path.islink(path) else None  # noqa: PTH114 (it never raises)

    return {file: (_version(file.stat), links(file)) for file in files}


def require_unchanged(stamps: Stamps) -> None:
    for file, stamp in stamped(stamps).items():
        if stamp != stamps[file]:
            raise changed(shown(file))


@contextmanager
def checked_afterwards(check: Callable[[], None]) -> Iterator[None]:
    """Run a check after the block, even one that failed: a half-rewritten file can cause any failure."""
    try:
        yield
    except Exception:
        check()
        raise
    check()


def changed(what: str) -> Changed:
    return Changed(f"{what} changed while it was read.", "Run again once it is written.")


def _version(stat: Callable[[], os.stat_result]) -> Hashable:
    try:
        status = stat()
    except OSError:
        return None
    # `cp -p` and rsync set the time of modification, but no program can set that of the last change.
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
