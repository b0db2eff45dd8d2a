"""The edits that reach a dbt node from outside dbt's graph: files, others' statements, and the session."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.textfile import read_existing
from troth.dbt.former import FormerProject
from troth.dbt.layout import Layout, Node
from troth.dbt.profile import PROFILES, SESSION_KEYS
from troth.dbt.project import load_mapping, mapping
from troth.diff.dbt_names import Edit
from troth.engines.files.discovery import EXTENSIONS, extension

WRITES = r"(?:update(?=[^;]{1,200}\sset\s)|delete\s+from|insert\s+into|merge\s+into|truncate(?:\s+table)?)\s+"
"""How a statement begins that changes the rows of the table that it names next."""
_TABLE = r"""(?:\{\{\s*ref\W+|(?:(?:\{\{[^}]*\}\}|["`]?\w+["`]?)\.)*["`]?)(\w+)"""
_STATEMENT = re.compile(rf"\b{WRITES}{_TABLE}(?=([^;]{{0,2000}}))", re.IGNORECASE)
_GLOB = re.compile(r"""\*[\w*./-]*\.\w+(\.gz)?['"]|/\*+['"]""")


@dataclass
class Outside:
    """No query shows what these did at the base, so none of them can be proved harmless."""

    layout: Layout
    former: FormerProject

    @cached_property
    def data_files(self) -> list[Path]:
        """The data files that changed, other than seeds."""
        seeds = {folder.resolve() for folder in self.layout.project.folders("seed")}
        files = (file for file in self.former.commit.changed if extension(file) in EXTENSIONS)
        return sorted(file for file in files if file.suffix != ".csv" or seeds.isdisjoint(file.parents))

    def files_in(self, texts: Sequence[str]) -> Iterator[Edit]:
        """The changed files that code may read: it has their type, and their name or a pattern."""
        text = "\n".join(texts)
        for file in self.data_files:
            is_named = file.name.partition(".")[0] in text or _GLOB.search(text)
            if is_named and f".{extension(file)}" in text.lower():
                yield Edit(Path(os.path.relpath(file)).as_posix(), is_provable=False)

    def writes_to(self, node: Node) -> list[Edit]:
        """The changed statements, in a hook or a macro, that name a node as the table to write to."""
        return self._writes.get(node.name.casefold(), [])

    @cached_property
    def sessions(self) -> list[Edit]:
        """A change to what a target sets in each session, such as the time zone."""
        files = (file for file in self.former.changed if file.name == PROFILES)
        changed = (_has_other_sessions(self.former.of(file), file) for file in files)
        return [Edit("a setting of dbt's targets", is_provable=False)] if any(changed) else []

    @cached_property
    def _writes(self) -> dict[str, list[Edit]]:
        found: dict[str, list[Edit]] = {}
        for file in (each for each in self.former.changed if each.suffix != ".csv" and not each.is_dir()):
            old, new = (_statements(each) for each in (self.former.of(file), file))
            edit = Edit(f"a statement in {Path(os.path.relpath(file)).as_posix()}", is_provable=False)
            for table, _ in old ^ new:
                found.setdefault(table, []).append(edit)
        return found


def _statements(file: Path) -> set[tuple[str, str]]:
    return {(each[1].casefold(), " ".join(each[2].split())) for each in _STATEMENT.finditer(_text(file))}


def _text(file: Path) -> str:
    with suppress(TrothError):  # a dump, say, which is too large to be code
        return read_existing(file) or ""
    return ""


def _has_other_sessions(before: Path, after: Path) -> bool:
    """Whether a target that both profiles have sets its sessions up otherwise."""
    old, new = _sessions(before), _sessions(after)
    return any(old[target] != new[target] for target in old.keys() & new.keys())


def _sessions(file: Path) -> dict[tuple[str, str], list[object]]:
    with suppress(TrothError):  # then dbt could not run with it
        return {
            (name, target): [mapping(output).get(key) for key in SESSION_KEYS]
            for name, profile in load_mapping(_text(file), file).items()
            for target, output in mapping(mapping(profile).get("outputs")).items()
        }
    return {}
