"""The settings that a project's first pull gives it."""

import json
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from troth.base.changes import Change
from troth.base.errors import TrothError
from troth.base.textfile import read_existing
from troth.project.settings import parse_toml

CONTRACTS = "contracts"
_NO_OWNER = (
    'no-owner = "info"  # remove this line once `troth dbt pull --owner NAME` has given each contract one'
)


def first_settings(file: Path, dbt_folder: Path, adapter: str, exempt: list[str], has_owners: bool) -> Change:
    """The change that writes troth.toml, or adds to one the settings that it does not have."""
    dbt_dir = Path(os.path.relpath(dbt_folder, file.parent)).as_posix()
    listed = "".join(f"\n    {_toml(path)}," for path in exempt)
    wanted = {
        "": [
            f"contracts = {_toml([CONTRACTS])}",
            f"exempt = [  # these need no contract yet{listed}\n]" if exempt else "",
        ],
        "dbt": [
            f"project_dir = {_toml(dbt_dir)}" if dbt_dir != "." else "",
            'markers = "lock"',
            f"adapters = {_toml([adapter])}",
        ],
        "lint": ["" if has_owners else _NO_OWNER],
    }
    before = read_existing(file)
    text = (before or "").removeprefix("\ufeff").replace("\r\n", "\n")
    present = parse_toml(text, file)
    for table, lines in wanted.items():
        stated = present.get(table, {}) if table else present
        text = _with_lines(text, table, [line for line in lines if line and line.split()[0] not in stated])
    try:
        parse_toml(text, file)
    except TrothError:
        hint = f'Put `markers = "lock"` and `adapters = {_toml([adapter])}` under a heading [dbt].'
        raise TrothError(f"troth cannot add its settings to {file} as that is written.", hint) from None
    return Change(file, before, text.replace("\n", "\r\n") if "\r\n" in (before or "") else text)


def exempting(others: Iterable[Path], chosen: Collection[Path], root: Path) -> list[str]:
    """The fewest folders and files that cover the `others`, and of the `chosen` only what shares a file."""
    in_use = {folder for path in chosen for folder in _within(path, root).parents} | {Path()}
    tops = set()
    for path in (_within(path, root) for path in others):
        tops.add(next((folder for folder in reversed(path.parents) if folder not in in_use), path))
    return sorted(top.as_posix() for top in tops)


def _within(path: Path, root: Path) -> Path:
    return Path(os.path.relpath(path, root))


def _with_lines(text: str, table: str, lines: list[str]) -> str:
    added = "".join(f"{line}\n" for line in lines)
    if not (added and table):
        return added + text
    if heading := re.search(rf"(?m)^[ \t]*\[[ \t]*{table}[ \t]*\].*\n?", text):
        return f"{text[: heading.end()].rstrip(chr(10))}\n{added}{text[heading.end() :]}"
    return f"{text.rstrip(chr(10))}\n\n[{table}]\n{added}"


def _toml(value: object) -> str:
    """A text or a list of texts as TOML, which spells them as JSON does."""
    return json.dumps(value, ensure_ascii=False)
