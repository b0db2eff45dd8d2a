"""The two parts of a split as files, which appear together and whole, or not at all."""

import codecs
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from troth.base import inputs
from troth.base.errors import TrothError, Unreadable
from troth.contract.model import Table
from troth.engines.files.datafile import stamped
from troth.engines.files.discovery import EXTENSIONS, Dataset, Format, fill
from troth.engines.files.engine import FileEngine
from troth.engines.files.opening import open_table
from troth.engines.files.sandbox import Sandbox
from troth.engines.frames import Frames
from troth.project.servers import pinned_server
from troth.splitting.columns import conversions, exactly
from troth.splitting.part import Part
from troth.splitting.rendering import rejected_query, stays, valid_query
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import Relation

_BLOCK = 1 << 20


@dataclass
class Outputs:
    """The files of each table. They are written under hidden names, until `publish`."""

    paths: Mapping[Table, tuple[Path, Path]]
    """For the valid rows, and for the rejected ones."""
    _drafts: dict[Path, Path] = field(default_factory=dict)

    @classmethod
    def named(cls, valid: str, rejected: str, tables: Sequence[Table]) -> "Outputs":
        """Raises `TrothError` unless each table has two files of its own, in formats that can be written."""
        paths = {
            t: (Path(fill(valid, t.physical_name)), Path(fill(rejected, t.physical_name))) for t in tables
        }
        every = [path for pair in paths.values() for path in pair]
        if len({path.resolve() for path in every}) < len(every):
            hint = "Put {table} in their names, or choose one table with --schema-name."
            raise TrothError("Two outputs have the same name.", hint if len(tables) > 1 else None)
        for path in every:
            _format_of(path)
            inputs.spare(path)
            if path.exists() and not path.is_file():
                raise TrothError(f"{path} is not a file.", "Name another for the output.")
        return cls(paths)

    def require_outside(self, data: str) -> None:
        """Refuse an output in the folder or the glob of the input. The next split would read it."""
        for table, pair in self.paths.items():
            given = Path(fill(data, table.physical_name)).resolve()
            for path in pair:
                if path.resolve().is_relative_to(given) or path.resolve().match(str(given)):
                    raise TrothError(
                        f"{path} would lie among the input, {data}.", "Name another place for it."
                    )

    def write(self, part: Part) -> None:
        assert isinstance(part.engine, FileEngine | Frames) and part.rows.numbering
        sandbox, (valid, rejected) = part.engine.sandbox, self.paths[part.table]
        inputs.spare(valid)
        inputs.spare(rejected)
        format = _format_of(valid)
        typed = exactly(conversions(part), lambda each: not stays(each, format))
        file = _written(valid_query(part, typed, format), valid, ",", sandbox)
        if part.valid and (typed or format is not Format.PARQUET):
            _read_back(part, file, sandbox)
        self._draft(valid, file)
        format = _format_of(rejected)
        file = _written(rejected_query(part, format), rejected, part.rows.numbering.separator, sandbox)
        self._draft(rejected, _for_excel(file) if format is Format.CSV else file)

    def publish(self) -> None:
        """The valid files go first and come last, so that none lies beside another run's rejected rows."""
        valid, rejected = zip(*self.paths.values(), strict=True)
        for path in valid:
            with _writing(path):
                path.resolve().unlink(missing_ok=True)
        for path in (*rejected, *valid):
            with _writing(path):
                self._drafts.pop(path).replace(path.resolve())
            inputs.add(path)  # so that no report replaces it

    def discard(self) -> None:
        for draft in self._drafts.values():
            draft.unlink(missing_ok=True)

    def _draft(self, path: Path, written: Path) -> None:
        with _writing(path):
            target = path.resolve()  # a symbolic link stays one
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = self._drafts[path] = target.with_name(f".{target.name}.{os.getpid()}.tmp")
            shutil.move(written, draft)
            if target.is_file():
                shutil.copymode(target, draft)
            with draft.open("rb") as file:
                os.fsync(file.fileno())


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise TrothError(f"Cannot write {path}: {error.strerror}.") from None


def _format_of(path: Path) -> Format:
    if (format := EXTENSIONS.get(path.suffix.lower().lstrip("."))) in (
        Format.CSV,
        Format.JSON,
        Format.PARQUET,
    ):
        return format
    raise TrothError(f"Cannot tell a format from {path}.", "End its name in .csv, .jsonl or .parquet.")


def _written(query: str, path: Path, separator: str, sandbox: Sandbox) -> Path:
    """A query's rows in a scratch file, in the format of `path`."""
    suffix = path.suffix.lower()
    options = {
        Format.CSV: f"FORMAT csv, HEADER, DELIMITER {DUCKDB.text(chr(9) if suffix == '.tsv' else separator)}",
        Format.JSON: f"FORMAT json, ARRAY {suffix == '.json'}",
        Format.PARQUET: "FORMAT parquet",
    }[_format_of(path)]
    return sandbox.write(query, f"rows{suffix}", options)


def _read_back(part: Part, file: Path, sandbox: Sandbox) -> None:
    """Hold the valid file itself to the promises about rows. Not every format keeps every value."""
    form, server = f"As {file.suffix}", pinned_server({"type": "local", "quoted": "true"})
    dataset = Dataset(part.table, server, _format_of(file), (file,), "", (), stamps=stamped([file]))
    try:
        rows, _ = open_table(dataset, sandbox)
    except Unreadable:
        message = (
            f"{form}, the valid rows could not be read again: some value is NaN, or holds a NUL character."
        )
        raise TrothError(message, "Write Parquet.") from None
    assert isinstance(rows, Relation)
    if sandbox.fetch(f"SELECT count(*) FROM {rows.sql}") != [(part.valid,)]:
        raise TrothError(
            f"{form}, a valid row of nothing but NULL would be lost.", "Write Parquet or JSON Lines."
        )
    part.require_kept(rows, form)


def _for_excel(file: Path) -> Path:
    """The text, after a byte-order mark if it is not ASCII. Without one, Excel garbles UTF-8."""
    with _writing(file), file.open("rb") as text:
        if all(block.isascii() for block in iter(lambda: text.read(_BLOCK), b"")):
            return file
        text.seek(0)
        with (marked := file.with_name("marked")).open("wb") as out:
            out.write(codecs.BOM_UTF8)
            shutil.copyfileobj(text, out)
    return marked
