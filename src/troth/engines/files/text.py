"""A data file as text: its compression and its encoding.

DuckDB checks only the columns that a query selects, and 1.4 takes a truncated gzip file for a whole one.
So every byte is decoded here first, a large block at a time.
"""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from troth.base.errors import TrothError, Unreadable
from troth.base.textfile import detect_encoding, encoding_sample
from troth.engines.files.datafile import File, shown
from troth.engines.files.discovery import Dataset, Format
from troth.engines.files.sandbox import Sandbox

SKIPPED_MARK = "A byte-order mark was skipped."
_NOTES = {
    **dict.fromkeys(("utf-16", "utf-16-le", "utf-16-be"), "Read as UTF-16."),
    "cp1252": "Read as Windows-1252, since it is not UTF-8.",
}
_NAME_IT = "Save it as UTF-8 or, if it is in another encoding, name that in the server's `encoding`."
_BLOCK = 1 << 20
_GZIP = b"\x1f\x8b"
_PACKED = {
    b"PK\x03\x04": "a zip archive or a workbook",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard",
    b"\xfd7zXZ\0": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
}


@dataclass(frozen=True)
class TextFile:
    """A data file whose bytes all decode, and what was seen of it on the way."""

    origin: File
    path: File
    """What DuckDB reads: the file itself if it can, else a copy in UTF-8."""
    codec: str
    """The encoding of `path`."""
    head: str
    """The first block of the text."""
    whole: bool
    """Whether `head` is all of the text."""
    tail: str
    """The last character that is not white space, and all that follows it."""
    notes: tuple[str, ...]
    longest_line: int = 0
    """The bytes of the longest line, counting only the blocks that lie wholly within it."""
    has_quotes: bool = True

    def blocks(self) -> Iterator[str]:
        return _decode(self.path, self.codec)

    def lines(self, newline: str = "") -> Iterator[str]:
        opener, codec = gzip.open if _is_gzip(self.path) else open, self.codec.replace("utf-8", "utf-8-sig")
        with opener(self.path, "rt", encoding=codec, newline=newline) as file:
            yield from file

    def rewritten(self, blocks: Iterable[str], sandbox: Sandbox, *notes: str) -> "TextFile":
        return written(self.origin, blocks, sandbox, *self.notes, *notes)


def written(origin: File, blocks: Iterable[str], sandbox: Sandbox, *notes: str) -> TextFile:
    """A temporary file in UTF-8, which stands in for `origin`."""
    path = sandbox.copy_of(origin)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(blocks)
    return replace(_survey(path, "utf-8"), origin=origin, notes=notes)


def is_about_encoding(note: str) -> bool:
    """Whether a note is of one file's bytes, and so says nothing of how another is read."""
    return note in (SKIPPED_MARK, *_NOTES.values())


class _Undecodable(Exception):
    """A line holds bytes that are not in the file's encoding."""

    def __init__(self, line: int) -> None:
        self.line = line


def read_text(file: File, dataset: Dataset, sandbox: Sandbox) -> TextFile:
    """A file, or a copy of it that DuckDB can read. Raises `Unreadable`."""
    declared = dataset.server.get("encoding")
    try:
        _refuse_archives(file)
        text = _as_declared(file, declared) if declared else _as_detected(file)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise Unreadable(f"{shown(file)} is a damaged or incomplete gzip file.") from None
    codec = _native_codec(text, dataset.format)
    return replace(text, codec=codec) if codec else text.rewritten(text.blocks(), sandbox)


def _native_codec(text: TextFile, format: Format) -> str | None:
    """The encoding in which DuckDB can read the file itself. A copy's SQL is of no use after the run."""
    if _is_gzip(text.path) != (text.path.suffix == ".gz"):  # DuckDB goes by the name
        return None
    if text.codec in ("utf-8", "ascii"):
        return "utf-8" if format is Format.CSV or not _has_utf_8_mark(text.path) else None
    if format is Format.CSV and text.codec in ("cp1252", "iso8859-1") and _is_latin_1(text):
        return "latin-1"
    return None


def _as_detected(file: File) -> TextFile:
    sample = encoding_sample(_bytes(file))
    if _is_another_script(sample):
        hint = "Save it as UTF-8, or name the server's `encoding`, such as windows-1251 or shift_jis."
        raise TrothError(f"The encoding of {shown(file)} is neither UTF-8 nor a Western one.", hint)
    codec = detect_encoding(sample)
    note = SKIPPED_MARK if _has_utf_8_mark(file) else _NOTES.get(codec)
    try:
        return _survey(file, codec, (note,) if note else ())
    except _Undecodable as fault:
        message = f"{shown(file)}, line {fault.line}, holds bytes that are not {codec.upper()} text."
        raise Unreadable(message, _NAME_IT) from None


def _is_another_script(sample: bytes) -> bool:
    """Whether whole words are not UTF-8. Western languages scatter their accents.

    Almost any bytes decode as Windows-1252, and checks could pass on the garbled text.
    """
    text = sample.decode("utf-8", "surrogateescape").replace("\udca0", " ")  # a no-break space
    runs = [len(run) for run in re.findall("[\udc80-\udcff]+", text)]
    return 2 * sum(run for run in runs if run > 3) > sum(runs)


def _as_declared(file: File, declared: str) -> TextFile:
    codec = _codec(declared)
    promise = f"is not in the encoding that the server declares, {declared}"
    hint = "Save the file in that encoding, or correct the server's `encoding`."
    if not codec.startswith(("utf", "ascii")):  # almost any bytes decode as these, which proves little
        sample = encoding_sample(_bytes(file))
        if sample and sample.decode("utf-8", "ignore").encode() == sample:
            raise Unreadable(f"{shown(file)} {promise}: it is UTF-8.", hint)
    try:
        return _survey(file, codec)
    except _Undecodable as fault:
        raise Unreadable(f"{shown(file)}, line {fault.line}, {promise}.", hint) from None


def _codec(name: str) -> str:
    try:
        "a".encode(name)  # refuses the codecs that are not for text
        return codecs.lookup(name).name.removesuffix("-sig")
    except (LookupError, ValueError):
        hint = "Use a name such as UTF-8, UTF-16, ISO-8859-1 or windows-1252."
        raise TrothError(f"The server's `encoding`, {name}, is not known.", hint) from None


def _refuse_archives(file: File) -> None:
    start = next(_bytes(file, 8), b"")
    for magic, what in _PACKED.items():
        if start.startswith(magic):
            raise TrothError(f"{shown(file)} is {what}.", "troth reads plain and gzip-compressed text.")


def _has_utf_8_mark(file: File) -> bool:
    return next(_bytes(file, len(codecs.BOM_UTF8)), b"") == codecs.BOM_UTF8


def _survey(file: File, codec: str, notes: tuple[str, ...] = ()) -> TextFile:
    head, tail, blocks, line, longest, has_quotes = "", "", 0, 0, 0, False
    for block in _decode(file, codec):
        head, blocks = head or block, blocks + 1
        content = len(block.rstrip())
        tail = block[content - 1 :] if content else tail + block
        line = 0 if "\n" in block or "\r" in block else line + len(block.encode())
        longest, has_quotes = max(longest, line), has_quotes or '"' in block
    return TextFile(file, file, codec, head, blocks <= 1, tail, notes, longest, has_quotes)


def _decode(file: File, codec: str) -> Iterator[str]:
    decoder, line = codecs.getincrementaldecoder(codec)(), 1
    try:
        for index, data in enumerate(_bytes(file)):
            block = decoder.decode(data)
            if (nul := block.find("\0")) >= 0:  # binary data, a crash's zeros, or UTF-32
                line += block.count("\n", 0, nul)
                message = f"{shown(file)}, line {line}, holds a NUL character, which text does not."
                raise Unreadable(message, _NAME_IT)
            yield block if index else block.removeprefix("\ufeff")
            line += block.count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        raise _Undecodable(line + error.object.count(b"\n", 0, error.start)) from None
    except UnicodeError:  # the name UTF-16 needs a byte-order mark
        raise _Undecodable(line) from None


def _is_latin_1(text: TextFile) -> bool:
    """Whether a file lacks the bytes, such as the euro sign's, that DuckDB's Latin-1 refuses."""
    refused = [bytes([byte]) for byte in range(0x80, 0xA0)]
    return not any(byte in data for data in _bytes(text.path) for byte in refused)


def _is_gzip(file: File) -> bool:
    with file.open("rb") as stream:
        return stream.read(len(_GZIP)) == _GZIP


def _bytes(file: File, size: int = _BLOCK) -> Iterator[bytes]:
    with gzip.open(file) if _is_gzip(file) else file.open("rb") as stream:
        while data := stream.read(size):
            yield data
