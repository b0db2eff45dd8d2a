"""In-place editing of YAML: say what the data should be, and only the lines that must change do.

    data = load(text, path)
    data["models"][0]["columns"].append({"name": "id"})
    text = update(text, data, path)

`tree` parses, `plan` decides what becomes of each entry, and `editor` and `flow` splice the text. No edit is
returned until it has been read back.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from troth.base.errors import TrothError
from troth.base.yamledit.editor import Editor
from troth.base.yamledit.json_text import is_json, written_like
from troth.base.yamledit.render import Layout, inline, layout_of, scalar
from troth.base.yamledit.source import Source, UnsafeEdit
from troth.base.yamledit.tree import Dialect, Node, has_entries, parse, same

__all__ = [
    "UnsafeEdit",
    "dump",
    "inline",
    "load",
    "load_contract",
    "parse_contract",
    "update",
    "update_contract",
]

_BOM = "\ufeff"  # taken off before parsing, because the C and Python parsers count it differently


def load(text: str, path: str) -> Any:
    """The data as dbt reads it. No two parts of it are one object, so it is safe to change."""
    return parse(text.removeprefix(_BOM), path).data


def load_contract(text: str, path: Path) -> Any:
    """The data as a contract means it, with its variables as they are written."""
    return _copy(parse_contract(text, path).data)


def parse_contract(text: str, path: Path) -> Node:
    """The tree of a contract. It is shared, so it must not be changed."""
    text = text.replace("\t", " ") if path.suffix == ".json" else text  # YAML refuses JSON's tabs
    return _tree(text.removeprefix(_BOM), path.as_posix(), "contract")


def update_contract(text: str, wanted: Any, path: Path) -> str:
    """As `update`, for the data of `load_contract`."""
    if path.suffix != ".json":
        return update(text, wanted, path.as_posix(), "contract")
    if same(load_contract(text, path), wanted):
        return text
    with suppress(TrothError):
        if is_json(spliced := update(text, wanted, path.as_posix(), "contract")):
            return spliced
    return written_like(text, wanted)


def dump(data: Any) -> str:
    """The text of a new file."""
    return "\n".join(Layout().block(data, 0) if has_entries(data) else [scalar(data)]) + "\n"


def update(text: str, wanted: Any, path: str, dialect: Dialect = "dbt") -> str:
    """`text`, changed as little as it takes to load as `wanted`. Raises `UnsafeEdit` if it cannot be.

    Read the file without newline translation, so that CRLF survives.
    """
    if "\r" in text and "\n" not in text:  # the line ends of the old Mac OS
        return update(text.replace("\r", "\n"), wanted, path, dialect).replace("\n", "\r")
    body = text.removeprefix(_BOM)
    root = _tree(body, path, dialect)
    if same(root.data, wanted):
        return text
    source = Source(body, path)
    draft = body
    for draft in _drafts(source, root, wanted, dialect):
        if _loads_as(draft, wanted, path, dialect):
            return _BOM + draft if text.startswith(_BOM) else draft
    reason = "the edited text would not read back as intended"
    raise source.refusal(_first_difference(body, draft), reason, "Make the change by hand.")


@lru_cache(maxsize=2)
def _tree(text: str, path: str, dialect: Dialect) -> Node:
    """The texts before and after an edit, which the editor asks about again with each key."""
    return parse(text, path, dialect)


def _copy(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _copy(value) for key, value in data.items()}
    return list(map(_copy, data)) if isinstance(data, list) else data


def _drafts(source: Source, root: Node, wanted: Any, dialect: Dialect) -> Iterator[str]:
    """The edit, and then its repairs: only a block scalar's value depends on the text after it."""
    editor = Editor(source, layout_of(source, root))
    editor.edit_root(root, wanted)
    text, seams = source.spliced(editor.splices, 0, len(source.text))
    for draft in _with_and_without_repair(text, seams, dialect):
        if source.unterminated:
            yield draft.removesuffix("\n").removesuffix("\r")
        yield draft
    if source.unterminated and (stripped := _strip_last_scalar(source, root)):
        yield from _drafts(
            Source(stripped, source.path), parse(stripped, source.path, dialect), wanted, dialect
        )


def _with_and_without_repair(text: str, seams: list[int], dialect: Dialect) -> Iterator[str]:
    """A deletion can bring a comment or blank line up against a block scalar. Move it out of reach."""
    yield text
    try:
        scalars = [node for node in parse(text, "", dialect).walk() if node.is_block_scalar]
    except TrothError:
        return
    for node in reversed(scalars):
        if inside := [seam for seam in seams if node.start < seam <= node.end and text[seam - 1] == "\n"]:
            end = text.find("\n", node.end) + 1
            unindented = re.sub(r"(?m)^[ \t]+", "", text[inside[0] : end].lstrip())
            text = text[: inside[0]] + unindented + text[end:]
    yield text


def _strip_last_scalar(source: Source, root: Node) -> str | None:
    """A `|` that ends the file without a newline has none in its value. With text below, that is `|-`."""
    *_, last = root.walk()
    if not last.is_block_scalar or last.end < source.line_end(len(source.text) - len(source.newline)):
        return None
    text = source.text.removesuffix(source.newline)
    start = source.content_start(last) + 1
    header = text[start:].split(maxsplit=1)[0] if text[start : start + 1].strip() else ""
    return None if "-" in header else f"{text[:start]}{header.strip('+')}-{text[start + len(header) :]}"


def _loads_as(text: str, wanted: Any, path: str, dialect: Dialect) -> bool:
    try:
        return same(_tree(text, path, dialect).data, wanted)
    except TrothError:
        return False


def _first_difference(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((index for index, (a, b) in pairs if a != b), min(len(one), len(other)))
