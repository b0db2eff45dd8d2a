"""Messages without the paths of the machine on which they were written."""

import re
from pathlib import Path, PureWindowsPath

_REST = r"""[/\\][^\s'"`]*"""


class Paths:
    """Shortens each absolute path in a message: to its place in the project, or else to its last part.

    A recorded message may be another machine's, so a path is known by its form.
    """

    def __init__(self, project: Path) -> None:
        self._root = project.resolve()
        # Only the folders that are known here can be followed past a space.
        folders = [re.escape(str(each)) for each in (self._root, Path.home()) if each.name]
        forms = [*(rf"{each}(?:{_REST}|\b)" for each in folders), rf"""(?:/[^\s/'"`]+|[A-Za-z]:){_REST}"""]
        self._absolute = re.compile(rf"""(?<![^\s'"`(\[=])(?:file://)?({"|".join(forms)})""")

    def shortened(self, message: str, contract_text: str = "") -> str:
        """The message. What the contract itself writes is left, since it may be a value and not a path."""

        def shorten(match: re.Match[str]) -> str:
            path = match[1].rstrip(".,;:)]")
            return match[0] if path in contract_text else self._short(path) + match[1][len(path) :]

        return self._absolute.sub(shorten, message)

    def of_file(self, file: Path) -> str:
        return self._short(str(file.parent.resolve() / file.name))

    def _short(self, path: str) -> str:
        if self._root.name and self._root in Path(path).parents:
            return Path(path).relative_to(self._root).as_posix()
        return f"…/{PureWindowsPath(path).name}"  # which splits at either slash
