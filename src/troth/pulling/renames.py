"""Telling a renamed column from one that went while another came. Only a renamed one keeps its promises."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from pathlib import Path

from troth.base.errors import TrothError
from troth.dbt.manifest import Manifest, Resource
from troth.project.git import Commit, last_change

_TOKEN = re.compile(r"\w+|[^\w\s\"`]")
_ENDS_AN_ITEM = ("select", "distinct")


@dataclass
class Renames:
    """The evidence for renames, in the code of models as it is and as it was at the last committed pull."""

    manifest: Manifest
    folder: Path
    lock: Path
    _found: dict[str, dict[str, str]] = field(default_factory=dict)
    _code: dict[str, str] = field(default_factory=dict)

    def of(
        self, node: Resource, gone: Collection[str], new: Collection[str], by_words: dict[str, str]
    ) -> dict[str, str]:
        """The new name of each renamed column. Ask about parents first.

        `by_words` has the pairs that the author's own YAML shows, by giving one the other's description.
        """
        shown = set(by_words.items())
        for id in self.manifest.upstream([node.id]) if gone and new else ():
            shown.update(self._found.get(id, {}).items())
            shown.update(self._in_code(self.manifest.nodes[id], gone, new))
        pairs = [pair for pair in product(gone, new) if pair in shown]
        names = [name for pair in pairs for name in pair]
        self._found[node.id] = {old: now for old, now in pairs if names.count(old) == names.count(now) == 1}
        return self._found[node.id]

    def _in_code(
        self, node: Resource, gone: Collection[str], new: Collection[str]
    ) -> Iterator[tuple[str, str]]:
        """The pairs for which a model has `old as new`, perhaps cast, or a new alias on an expression."""
        if node.kind != "model" or not (now := _aliases(node.raw_code, new)):
            return
        then = _aliases(self._earlier(node), gone)
        for old, name in product(gone, now):
            column = rf"(\w+ \. )?{re.escape(old)}"
            passed_on = re.compile(rf"{column}( : : \w+( \(.*\))?)?|cast \( {column} as .* \)")
            if any(map(passed_on.fullmatch, now[name])) or now[name] & then.get(old, set()):
                yield old, name

    def _earlier(self, node: Resource) -> str:
        if node.id not in self._code:
            path = Path(os.path.relpath(self.folder / node.path))
            files = self._commit.read([path]) if self._commit else {}
            self._code[node.id] = files.get(path, b"").decode(errors="replace")
        return self._code[node.id]

    @cached_property
    def _commit(self) -> Commit | None:
        with suppress(TrothError):
            return Commit.named(last_change(self.lock) or "HEAD")
        return None


def _aliases(code: str, names: Collection[str]) -> dict[str, set[str]]:
    """The expressions that some code gives these aliases to, as words and signs. It may hold Jinja."""
    tokens = _TOKEN.findall(re.sub(r"--[^\n]*", "", code).casefold())
    found: dict[str, set[str]] = {}
    for at in (at for at, token in enumerate(tokens[:-1]) if token == "as" and tokens[at + 1] in names):
        start, depth = at, 0
        while start and (depth or tokens[start - 1] not in (",", "(", *_ENDS_AN_ITEM)):
            start -= 1
            depth += {")": 1, "(": -1}.get(tokens[start], 0)
        found.setdefault(tokens[at + 1], set()).add(" ".join(tokens[start:at]))
    return found
