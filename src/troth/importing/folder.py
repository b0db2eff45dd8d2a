"""Writing a folder of drafted contracts. One that a person may have edited is not replaced unasked."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.text import Style
from troth.base.textfile import read_existing
from troth.project.workspace import StrPath


@dataclass(frozen=True)
class Comparison:
    """Drafts by what becomes of their files: written, already the same, or kept though they differ."""

    to_write: tuple[Change, ...]
    unchanged: tuple[Path, ...]
    kept: tuple[Path, ...]

    @property
    def written(self) -> tuple[Path, ...]:
        return tuple(change.path for change in self.to_write)


def output_folder(output: StrPath) -> Path:
    folder = Path(output)
    if folder.is_file() or folder.suffix.lower() in (".yaml", ".yml"):
        message = f"--output must be a folder, and {folder} names a file."
        raise TrothError(message, "Each table gets a file of its own.")
    return folder


def against_disk(drafts: Mapping[Path, str], overwrite: bool) -> Comparison:
    to_write, unchanged, kept = [], [], []
    for path, text in drafts.items():
        before = read_existing(path)
        if (before or "").replace("\r\n", "\n") == text:
            unchanged.append(path)
        elif before is None or overwrite:
            to_write.append(Change(path, before, text))
        else:
            kept.append(path)
    return Comparison(tuple(to_write), tuple(unchanged), tuple(kept))


def listing(written: tuple[Path, ...], kept: tuple[Path, ...], style: Style) -> Iterator[str]:
    yield from (f"{style('wrote', 'green')}     {style(path.as_posix())}" for path in written)
    yield from (f"{style('kept', 'yellow')}      {style(path.as_posix())}" for path in kept)
