"""From a server's `path` and `format` to the files of one table."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from troth.contract.model import Server, Table
from troth.contract.variables import TABLE_PLACEHOLDERS
from troth.engines.protocol import Source
from troth.errors import Mistake, TrothError
from troth.sql.relation import Absent


class Format(Enum):
    """A kind of file, by the extensions and values of `format` that stand for it."""

    CSV = ("csv", "tsv")
    JSON = ("json", "jsonl", "ndjson")
    PARQUET = ("parquet", "pq")


_FORMATS = {name: format for format in Format for name in format.value}
_SUPPORTED = "troth reads local csv, tsv, json, jsonl and parquet files."
_PLACEHOLDER = re.compile(rf"\$?\{{(?:{'|'.join(TABLE_PLACEHOLDERS)})\}}")
_URL = re.compile(r"([a-z][a-z0-9+.-]+)://", re.IGNORECASE)


@dataclass(frozen=True)
class Dataset:
    """The files that hold one table."""

    table: Table
    server: Server
    format: Format
    files: tuple[Path, ...]
    pattern: str
    """A glob that may match just these files."""
    partitions: tuple[str, ...]
    """The keys of the `key=value` folders that stand for columns."""


def find(source: Source) -> Dataset | Absent:
    path, declared = _path(source), _declared_format(source.server)
    bases = dict.fromkeys(Path(os.path.normpath(base.absolute())) for base in (source.server.folder, Path()))
    for base in bases:
        root, rest = _split(base, path, source.table.physical_name)
        if files := sorted(set(_expand(root, rest, declared))):
            format = declared or _evident_format(files)
            _refuse_delta(root, files)
            pattern = Path(glob.escape(str(root)), rest or f"**/*{files[0].suffix}")
            partitions = _partitions(root, files, source.table)
            return Dataset(source.table, source.server, format, tuple(files), str(pattern), partitions)
    wanted = _fill(path, source.table.physical_name)
    where = "" if Path(path).is_absolute() else f" in {' or '.join(map(str, bases))}"
    hint = "A relative `path` starts at the contract's folder, then at the working directory."
    kind = f"{declared.value[0]} file" if declared else "file"
    return Absent(f"no {kind} at {wanted}{where}", hint if where else None)


def shown(file: Path) -> str:
    """A file's name for a message."""
    return (file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file).as_posix()


def extension(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix.lstrip(".")


def _path(source: Source) -> str:
    node, path = source.server.node, source.server.get("path")
    if not path:
        hint = "Name a file, a folder or a glob, as in `path: data/{table}.csv`."
        raise Mistake("invalid-value", "A local server needs a `path`.", node.span, hint)
    if url := _URL.match(path):
        message = f"The `path` is a URL ({url[1]}://), and troth fetches none."
        raise TrothError(message, f"{_SUPPORTED} Download the data, and name the copy with --data.")
    return os.path.expanduser(path)  # noqa: PTH111 - pathlib raises for a file named ~lock.csv


def _declared_format(server: Server) -> Format | None:
    name = server.get("format")
    if name and name.lower() not in _FORMATS:
        raise TrothError(f"Files of the format `{name}` cannot be read.", _SUPPORTED)
    return _FORMATS[name.lower()] if name else None


def _evident_format(files: Sequence[Path]) -> Format:
    hint = f"Set the server's `format`. {_SUPPORTED}"
    for file in files:
        if extension(file) not in _FORMATS:
            raise TrothError(f"The format of {shown(file)} cannot be told from its name.", hint)
        if _FORMATS[extension(file)] is not _FORMATS[extension(files[0])]:
            raise TrothError(f"{shown(files[0])} and {shown(file)} differ in format.", hint)
    return _FORMATS[extension(files[0])]


def _fill(path: str, table: str) -> str:
    return _PLACEHOLDER.sub(lambda _: table, path)


def _split(base: Path, path: str, table: str) -> tuple[Path, str]:
    """The part of a path that exists as written, and the glob below it. `data [old]` can be a folder."""
    root, parts = base, list(Path(path).parts)
    while parts and (step := root / _fill(parts[0], table)).exists():
        root = step.resolve() if parts.pop(0) == ".." else step
    return root, _fill("/".join(parts), glob.escape(table))


def _expand(root: Path, pattern: str, format: Format | None) -> Iterator[Path]:
    matches = glob.glob(pattern, root_dir=root, recursive=True) if pattern else [""]  # noqa: PTH207
    for match in (root / match for match in matches):
        if match.is_dir():
            yield from _below(match, format.value if format else tuple(_FORMATS))
        elif not pattern or not _is_marker(match):
            yield match


def _below(top: Path, extensions: Sequence[str]) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise error  # by default a folder that cannot be listed is left out in silence

    for folder, folders, names in os.walk(top, onerror=refuse, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "_temporary", "_delta_log"))]
        files = (Path(folder, name) for name in names if not name.startswith("."))
        yield from (file for file in files if extension(file) in extensions)


def _is_marker(file: Path) -> bool:
    """Spark and Hadoop leave `_SUCCESS` and the like beside the data."""
    return file.name.startswith("_") and not file.suffix


def _refuse_delta(root: Path, files: Sequence[Path]) -> None:
    folders = {folder for file in files for folder in file.parents if folder.is_relative_to(root)}
    for folder in folders:
        if (folder / "_delta_log").is_dir():
            message = f"{shown(folder)} is a Delta table, whose files may hold rows that were deleted."
            raise TrothError(message, _SUPPORTED)


def _partitions(root: Path, files: Sequence[Path], table: Table) -> tuple[str, ...]:
    """Above the path's fixed part, `env=prod` may be just a folder: there the contract must name it."""
    declared = {str(column.field.step).casefold() for column in table.columns}
    keys = (
        match[1]
        for folder in dict.fromkeys(file.parent for file in files)
        for depth, name in enumerate(folder.parts)
        if (match := re.match(r"([^=]+)=", name))
        and (depth >= len(root.parts) or match[1].casefold() in declared)
    )
    return tuple({key.casefold(): key for key in keys}.values())
