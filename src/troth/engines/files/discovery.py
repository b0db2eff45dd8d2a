"""Discovery: from a server's `path` and `format` to the files of one table.

`find` searches local folders. Buckets share its rules for what a glob or a folder takes.
"""

import glob
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from fnmatch import fnmatch, fnmatchcase
from itertools import product
from pathlib import Path
from typing import TypeVar
from unicodedata import normalize

from troth.base.errors import Mistake, TrothError
from troth.contract.model import Server, Table
from troth.contract.variables import TABLE_PLACEHOLDERS
from troth.engines.files.columns import listed
from troth.engines.files.datafile import File, Stamps, shown, stamped
from troth.engines.protocol import Covered, Source, Strictness
from troth.sql.relation import Absent

DELTA_LOG = "_delta_log"
PACKED = re.compile(
    r"(\.tar)?\.(gz|gzip|bz2|xz|lzma|zst|zstd|lz4|lzo|br|snappy|deflate|z|zip|7z|rar|tgz)$", re.IGNORECASE
)
"""The end of a compressed file's name."""

_HIDDEN_FOLDERS = (".", "_temporary", "_spark_metadata", DELTA_LOG, "__MACOSX")
_OF_TOOLS = (".git", ".dvc", ".idea", ".vscode", ".venv", ".ipynb_checkpoints", "__MACOSX")
Parts = tuple[str, ...]


@dataclass(frozen=True)
class Pattern:
    """A glob, matched against a path's parts, so that folders and buckets follow one rule."""

    steps: tuple[str, ...]
    """The parts between its slashes. With none, it stands for the folder in which it starts."""
    fits: Callable[[str, str], bool] = fnmatchcase

    @classmethod
    def of(cls, glob: str, fits: Callable[[str, str], bool] = fnmatchcase) -> "Pattern":
        return cls(tuple(glob.split("/")) if glob else (), fits)

    def names(self, file: Parts) -> bool:
        return () in self._remainders(file)

    def holds(self, file: Parts) -> bool:
        """Whether it names a folder that has the file below it, with no hidden folder between."""
        return any(rest and not any(map(_is_hidden, rest[:-1])) for rest in self._remainders(file))

    def enters(self, folder: Parts) -> bool:
        """Whether it may name or hold something below this folder."""
        return any(len(folder) in reached for reached in self._reached(folder)) or self.holds((*folder, ""))

    def nearly_takes(self, file: Parts) -> bool:
        """Whether at most letter case, compression or a hidden name keeps it from the file."""
        *folders, name = map(_plain, file)
        spellings = ((*folders, name), (*folders, PACKED.sub("", name)))
        is_near = any(self._lenient.names(each) or self._lenient.holds(each) for each in spellings)
        return is_near and not any(folder in _OF_TOOLS for folder in file[:-1])

    def nearly_enters(self, folder: Parts) -> bool:
        return folder[-1] not in _OF_TOOLS and self._lenient.enters(tuple(map(_plain, folder)))

    @property
    def _lenient(self) -> "Pattern":
        return Pattern(tuple(map(_plain, self.steps)))

    def _remainders(self, parts: Parts) -> list[Parts]:
        """What is left of a path after each way in which the steps match its start."""
        *_, reached = self._reached(parts)
        return [parts[index:] for index in reached]

    def _reached(self, parts: Parts) -> Iterator[frozenset[int]]:
        """How many parts may have been matched: at the start, and after each step."""
        reached = {0}
        yield frozenset(reached)
        for step in self.steps:
            if step == "**":
                for index, part in enumerate(parts):
                    if index in reached and not part.startswith("."):
                        reached.add(index + 1)
            else:
                fitting = (index for index in reached if index < len(parts) and self.fits(parts[index], step))
                reached = {index + 1 for index in fitting if step[:1] == "." or parts[index][:1] != "."}
            yield frozenset(reached)


def _is_hidden(folder: str) -> bool:
    return folder.startswith(_HIDDEN_FOLDERS)


def _plain(name: str) -> str:
    return name.lower().lstrip("._")


def walk(top: Path, pattern: Pattern) -> Iterator[tuple[Parts, bool]]:
    """Each file on the pattern's way, and each folder that it just misses, with whether it is a folder.

    Links are followed, unless they lead back. Raises `OSError`.
    """

    def below(above: Parts, way: tuple[Path, ...]) -> Iterator[tuple[Parts, bool]]:
        with os.scandir(top.joinpath(*above)) as listing:
            entries = list(listing)
        for entry in entries:
            parts = (*above, entry.name)
            if not _is_folder(entry, parts, pattern):
                yield parts, False
                continue
            real = Path(entry).resolve()
            if pattern.enters(parts) and not any(folder.is_relative_to(real) for folder in way):
                yield from below(parts, (*way, real))
            elif pattern.nearly_enters(parts):
                yield parts, True

    return below((), (top.resolve(),))


def _is_folder(entry: os.DirEntry[str], parts: Parts, pattern: Pattern) -> bool:
    try:
        if entry.is_symlink():
            entry.stat()
        return entry.is_dir()
    except OSError:  # a link that leads nowhere may stand for a disk that is not mounted
        if pattern.enters(parts) and not entry.name.startswith("."):
            raise
        return False


class Format(Enum):
    """A kind of file, by the extensions and values of `format` that stand for it."""

    CSV = ("csv", "tsv")
    JSON = ("json", "jsonl", "ndjson")
    PARQUET = ("parquet", "pq")
    EXCEL = ("xlsx", "xlsm", "excel")
    DELTA = ("delta",)


_FORMATS = {name: format for format in Format for name in format.value}
EXTENSIONS = {name: format for name, format in _FORMATS.items() if name not in ("excel", "delta")}
_SUPPORTED = "troth reads csv, tsv, json, jsonl, parquet, xlsx and delta."
_PLACEHOLDER = re.compile(rf"\$?\{{(?:{'|'.join(TABLE_PLACEHOLDERS)})\}}")
_URL = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)
_F = TypeVar("_F", bound=File)


@dataclass(frozen=True)
class Dataset:
    """The files that hold one table."""

    table: Table
    server: Server
    format: Format
    files: tuple[File, ...]
    """The data files or, for a Delta table, all that lie in its folder."""
    pattern: str
    """A glob that may match just these files. Of a Delta table, its folder, with a closing slash."""
    partitions: tuple[str, ...]
    """The keys of the `key=value` folders that stand for columns."""
    left_out: tuple[str, ...] = ()
    """What lies among the files and is not read."""
    stamps: Stamps = field(default_factory=dict)
    """The versions of the local files, as they were found."""
    covered: Covered | None = None
    strictness: Strictness = "strict"

    @property
    def is_numbered(self) -> bool:
        return self.strictness == "numbered"


def find(source: Source) -> Dataset | Absent:
    """The local files of a table. Raises `OSError` for a folder that cannot be listed."""
    path, declared = _path(source), declared_format(source.server)
    bases = dict.fromkeys(Path(os.path.normpath(base.absolute())) for base in (source.server.folder, Path()))
    others: list[str] = []
    for base, spelling in product(bases, _spellings(path)):
        root, rest = _split(base, spelling, source.table.physical_name)
        if declared in (None, Format.DELTA) and not rest and (root / DELTA_LOG).is_dir():
            # The log comes first, so that the later list holds every file that it names.
            whole = stamped(_all_below(root / DELTA_LOG))
            whole = {**stamped(_all_below(root)), **whole}
            top = f"{root}{os.sep}"
            return Dataset(source.table, source.server, Format.DELTA, tuple(whole), top, (), stamps=whole)
        if declared is not Format.DELTA:
            files, left_out = _expand(root, Pattern.of(rest, fnmatch), declared)
            if files:
                return _dataset(source, root, rest, files, left_out)
            others += left_out
    wanted = fill(path, source.table.physical_name)
    where = "" if Path(path).is_absolute() else f" in {' or '.join(map(str, bases))}"
    hint = "A relative `path` starts at the contract's folder, then at the working directory."
    return Absent(
        f"no {sought(declared)} at {wanted}{where}", passed_over(others) or (hint if where else None)
    )


def choose(files: Mapping[Parts, _F], pattern: Pattern, format: Format | None) -> tuple[list[_F], list[str]]:
    """The files that the pattern names, and the format's files in the folders that it names.

    Also the names of what is left out among them, with the likeliest data first.
    """
    files = {parts: file for parts, file in files.items() if not _is_marker(file)}
    taken = {parts for parts in files if pattern.names(parts)}
    held = {
        parts: _content(file)
        for parts, file in files.items()
        if parts not in taken and not file.name.startswith(".") and pattern.holds(parts)
    }
    # A workbook among other data is more likely a report than a part of it.
    wanted = {format} if format else set(held.values()) - {None, Format.EXCEL} or {Format.EXCEL}
    ours = sorted(parts for parts, content in held.items() if content in wanted)
    for parts in ours:
        if extension(files[parts]) in EXTENSIONS:
            taken.add(parts)
        elif (*parts[:-1], PACKED.sub("", parts[-1])) not in files:  # or it is that file's archive
            hint = "Unpack it, or give a glob that leaves it out."
            raise TrothError(f"{shown(files[parts])} is compressed, and troth unpacks only gzip.", hint)
    rest = (file for parts, file in files.items() if parts not in taken and pattern.nearly_takes(parts))
    left_out = sorted((not _content(f), shown(f)) for f in rest if _content(f) or not f.name.startswith("."))
    return [files[parts] for parts in sorted(taken)], [name for _, name in left_out]


def passed_over(names: Sequence[str]) -> str | None:
    """A hint for a path that leads to no data."""
    return f"Left out {listed(names)}. To read a file, name it or give a glob for it." if names else None


def sought(format: Format | None) -> str:
    """What a path should have led to."""
    return "Delta table" if format is Format.DELTA else f"{format.value[0]} file" if format else "file"


def extension(file: File) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix.lstrip(".")


def fill(path: str, table: str) -> str:
    return _PLACEHOLDER.sub(lambda _: table, path)


def declared_format(server: Server) -> Format | None:
    name = server.get("format")
    if name and name.lower() not in _FORMATS:
        raise TrothError(f"Files of the format `{name}` cannot be read.", _SUPPORTED)
    return _FORMATS[name.lower()] if name else None


def evident_format(files: Sequence[File]) -> Format:
    hint = f"Rename it, or give it as the `path` of a server that has a `format`. {_SUPPORTED}"
    for file in files:
        if extension(file) in ("xls", "xlsb", "ods", "numbers"):
            raise TrothError(f"{shown(file)} is a kind of workbook that cannot be read.", "Save it as .xlsx.")
        if extension(file) not in EXTENSIONS:
            raise TrothError(f"The format of {shown(file)} cannot be told from its name.", hint)
        if EXTENSIONS[extension(file)] is not EXTENSIONS[extension(files[0])]:
            raise TrothError(f"{shown(files[0])} and {shown(file)} differ in format.", hint)
    return EXTENSIONS[extension(files[0])]


def not_as_parquet(folder: str) -> TrothError:
    message = f"{folder} is a Delta table, whose files may hold rows that were deleted."
    return TrothError(message, "Name that folder itself, with `format: delta`.")


def partition_keys(fixed: int, files: Sequence[File], table: Table) -> tuple[str, ...]:
    """The keys of folders such as `env=prod`. In the path's `fixed` start, the contract must declare them."""
    declared = {str(column.field.step).casefold() for column in table.columns}
    keys = (
        match[1]
        for folder in dict.fromkeys(file.parent for file in files)
        for depth, name in enumerate(folder.parts)
        if (match := re.match(r"([^=]+)=", name)) and (depth >= fixed or match[1].casefold() in declared)
    )
    return tuple({key.casefold(): key for key in keys}.values())


def _path(source: Source) -> str:
    node, path = source.server.node, source.server.get("path")
    if not path:
        hint = "Name a file, a folder or a glob, as in `path: data/{table}.csv`."
        raise Mistake("invalid-value", "A local server needs a `path`.", node.span, hint)
    if url := _URL.match(path):
        hint = "For a bucket, use `type: s3` and `location`. Else download the data, and name it with --data."
        raise TrothError(f"The `path` is a URL ({url[1]}://), and troth fetches none.", hint)
    return os.path.expanduser(path)  # noqa: PTH111 - pathlib raises for a file named ~lock.csv


def _spellings(path: str) -> list[str]:
    """A path from Windows has backslashes, and a name from macOS may have its accents as separate marks."""
    slashed = path.replace("\\", "/")
    return list(dict.fromkeys([path, slashed, normalize("NFC", slashed), normalize("NFD", slashed)]))


def _split(base: Path, path: str, table: str) -> tuple[Path, str]:
    """The part of a path that exists as written, and the glob below it. `data [old]` can be a folder."""
    root, parts = base, list(Path(path).parts)
    while parts and (step := root / fill(parts[0], table)).exists():
        root = step.resolve() if parts.pop(0) == ".." else step
    return root, fill(posixpath.normpath("/".join(parts)) if parts else "", glob.escape(table))


def _expand(root: Path, pattern: Pattern, format: Format | None) -> tuple[list[Path], list[str]]:
    if not root.is_dir():
        return [] if pattern.steps else [root], []
    entries = sorted(walk(root, pattern))
    files = {parts: root.joinpath(*parts) for parts, is_folder in entries if not is_folder}
    taken, left_out = choose(files, pattern, format)
    folders = (f"{shown(root.joinpath(*parts))}/" for parts, is_folder in entries if is_folder)
    return taken, [*folders, *left_out]


def _dataset(source: Source, root: Path, rest: str, files: list[Path], left_out: list[str]) -> Dataset:
    _refuse_delta(root, files)
    for file in files:
        if file.exists() and not file.is_file():  # a pipe would give its rows to one query only
            raise TrothError(
                f"{shown(file)} is a pipe or a device.", "Save its rows to a file, and test that."
            )
    return Dataset(
        source.table,
        source.server,
        declared_format(source.server) or evident_format(files),
        tuple(files),
        str(Path(glob.escape(str(root)), rest or f"**/*{files[0].suffix}")),
        partition_keys(len(root.parts), files, source.table),
        left_out=tuple(left_out),
        stamps=stamped(files),
    )


def _is_marker(file: File) -> bool:
    """Whether it is no data: `_SUCCESS` and the like from Spark and Hadoop, or Excel's and the desktop's."""
    is_desktops = file.name.startswith(("~$", "._")) or file.name.lower() in ("thumbs.db", "desktop.ini")
    return is_desktops or (file.name.startswith("_") and not file.suffix)


def _content(file: File) -> Format | None:
    """The format that a file's name gives, however it is compressed."""
    return EXTENSIONS.get(Path(PACKED.sub("", file.name.lower())).suffix.lstrip("."))


def _all_below(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error  # by default a folder that cannot be listed is left out in silence

    for folder, _, names in os.walk(top, onerror=refuse, followlinks=True):
        yield from (Path(folder, name) for name in names)


def _refuse_delta(root: Path, files: Sequence[Path]) -> None:
    while "=" in root.name:  # it may be one of the table's partitions
        root = root.parent
    folders = {folder for file in files for folder in file.parents if folder.is_relative_to(root)}
    for folder in folders:
        if (folder / DELTA_LOG).is_dir():
            raise not_as_parquet(shown(folder))
