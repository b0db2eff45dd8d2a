"""The setting `exempt`: the files whose relations need no contract."""

import os
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from troth.project.settings import Project, Setting

_WILDCARD = re.compile(r"[*?[]")


class Exemptions:
    """A project's exempt files, folders and patterns. There may be one for each of its models."""

    def __init__(self, project: Project) -> None:
        self._root = project.root
        self._entries = [(Path(entry.text).as_posix(), entry) for entry in project.exempt]
        self._texts = {text for text, _ in self._entries}
        self._patterns = list(filter(_WILDCARD.search, self._texts))

    def covers(self, file: str | Path) -> bool:
        """Whether a file is exempt. Its path starts at the working directory, as all of troth's do."""
        return bool(self._texts and self._naming(file))

    def unused(self, files: Iterable[str | Path]) -> list[Setting]:
        """The entries that cover none of these files."""
        used = {text for file in files for text in self._naming(file)} if self._texts else set()
        return [entry for text, entry in self._entries if text not in used]

    def _naming(self, file: str | Path) -> set[str]:
        """The entries that name a file, or a folder above it."""
        relative = Path(os.path.relpath(file, self._root))
        places = {place.as_posix() for place in (relative, *relative.parents)}
        return (self._texts & places) | {
            pattern
            for pattern in self._patterns
            for spelling in (pattern, pattern.replace("**/", ""))  # `**/` also stands for no folder at all
            if any(fnmatchcase(place, spelling) for place in places)
        }
