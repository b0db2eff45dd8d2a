"""The two parts of a split as files, which appear together and whole, or not at all."""

import codecs
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from troth.base import inputs
from troth.base.errors import TrothError
from troth.checks.rejection import FILE, REASONS, ROW, unparsed_reason
from troth.checks.times import strptime_format
from troth.contract.model import Field, Logical, Table
from troth.engines.files.columns import declared_among
from troth.engines.files.csv.spelling import promises_spelling
from troth.engines.files.discovery import EXTENSIONS, Format, fill
from troth.engines.files.engine import FileEngine
from troth.engines.files.sandbox import Sandbox
from troth.engines.frames import Frames
from troth.splitting.columns import Conversion, conversions, exactly
from troth.splitting.part import Part
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import FAULT, FILE_INDEX, ROW_NUMBER
from troth.sql.types import Kind
from troth.sql.values import Value

_BLOCK = 1 << 20
_RESPELT = (Logical.INTEGER, Logical.BOOLEAN, Logical.DATE)
"""The types whose values CSV gets in one spelling. A number keeps its zeros, and a time its offset."""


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

    def write(self, part: Part) -> None:
        assert isinstance(part.engine, FileEngine | Frames) and part.rows.numbering
        sandbox, (valid, rejected) = part.engine.sandbox, self.paths[part.table]
        inputs.spare(valid)
        inputs.spare(rejected)
        self._draft(valid, _written(_valid(part, _format_of(valid)), valid, ",", sandbox))
        # Where the comma is decimal, a spreadsheet expects the semicolons that it wrote.
        separator = ";" if part.rows.numbering.separator == ";" else ","
        file = _written(_rejected(part, _format_of(rejected)), rejected, separator, sandbox)
        self._draft(rejected, _for_excel(file) if _format_of(rejected) is Format.CSV else file)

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
    return sandbox.write(query, options)


def _for_excel(file: Path) -> Path:
    """The text, after a byte-order mark if it is not ASCII. Without one, Excel garbles UTF-8."""
    with _writing(file), file.open("rb") as text:
        if all(block.isascii() for block in iter(lambda: text.read(_BLOCK), b"")):
            return file
        text.seek(0)
        with (marked := file.with_suffix(".csv")).open("wb") as out:
            out.write(codecs.BOM_UTF8)
            shutil.copyfileobj(text, out)
    return marked


def _valid(part: Part, format: Format) -> str:
    typed = exactly(conversions(part), lambda each: not _stays(each, format))
    declared = declared_among(part.names, part.table)
    values = (
        typed.get(name) or _as_read(name, part, format, declared[name].field if name in declared else None)
        for name in part.names
    )
    columns = _select_list(dict(zip(part.names, values, strict=True)))
    return f"SELECT {columns} FROM {part.valid_rows}{part.order_by}"


def _stays(conversion: Conversion, format: Format) -> bool:
    """Whether a column is written as it was read. CSV has no types, and a spelling may be promised."""
    value, column = conversion.value, conversion.column
    if format is Format.PARQUET:
        return False
    if value.type.kind is Kind.JSON:
        return True
    assert value.meant
    is_spelt = bool(column and promises_spelling(column, value.meant))
    if format is Format.JSON:
        return value.meant.is_temporal and (is_spelt or bool(conversion.lost))
    return is_spelt or bool(conversion.lost) or value.meant not in _RESPELT


def _as_read(name: str, part: Part, format: Format, declared: Field | None = None) -> str:
    """A column's values, as a file of this format holds them."""
    value = Value.stored(DUCKDB, DUCKDB.name(name), part.rows.columns[name], Field(name))
    if format is Format.PARQUET:
        return value.sql
    if value.type.kind in (Kind.DATE, Kind.TIMESTAMP) and declared and declared.format:
        return f"strftime({value.sql}, {DUCKDB.text(strptime_format(declared.format))})"
    if format is Format.CSV and value.type.kind in (Kind.ARRAY, Kind.MAP, Kind.STRUCT):
        return f"to_json({value.sql})"
    return value.text if format is Format.CSV and value.type.kind is Kind.JSON else value.sql


def _rejected(part: Part, format: Format) -> str:
    numbering, unparsed = part.rows.numbering, part.rows.unparsed
    assert numbering
    came = {name: numbering.came.get(name) or _as_read(name, part, format) for name in part.names}
    place = f"{FILE_INDEX}, {ROW_NUMBER}"
    if not unparsed:
        rows = f"SELECT {_select_list(came)}, {part.reasons} AS {REASONS}, {place} FROM {part.rejected_rows}"
    else:
        holds_json = format is not Format.CSV and any(t.kind is Kind.JSON for t in part.rows.columns.values())
        like = "to_json({})" if holds_json else "CAST({} AS TEXT)"
        ours = {name: like.format(sql) for name, sql in came.items()}
        theirs = {name: like.format(DUCKDB.name(name)) for name in came}
        why = DUCKDB.text(unparsed_reason(part.table))
        rows = (
            f"SELECT {_select_list(ours)}, {part.reasons} AS {REASONS}, {place} FROM {part.rejected_rows} "
            f"UNION ALL SELECT {_select_list(theirs)}, {why} || {FAULT}, {place} FROM {unparsed.sql}"
        )
    files = ", ".join(map(DUCKDB.text, numbering.files))
    own = {REASONS: REASONS, FILE: f"CAST([{files}] AS TEXT[])[{FILE_INDEX} + 1]"}
    if format is Format.CSV:
        own = {name: _no_formula(sql) for name, sql in own.items()}
    columns = {name: DUCKDB.name(name) for name in part.names} | own | {ROW: ROW_NUMBER}
    return (
        f"SELECT {_select_list(columns)} FROM ({rows}){f' ORDER BY {place}' if unparsed else part.order_by}"
    )


def _no_formula(text: str) -> str:
    """An apostrophe makes a spreadsheet take a cell for text."""
    return rf"regexp_replace({text}, '^\s*[=+@-]', '''\0')"


def _select_list(values: Mapping[str, str]) -> str:
    return ", ".join(f"{sql} AS {DUCKDB.name(name)}" for name, sql in values.items())
