"""The YAML beside the form.

The page sends its whole text, and is sent texts and marks by calls. NiceGUI would send the text that it last
knew with each change of a property, over whatever has been typed since.
"""

import json
from collections.abc import Callable, Sequence

from nicegui import ui

from troth.base.findings import Finding
from troth.editor.document import Version


class SourcePane:
    def __init__(self, text: str, typed: Callable[[str], None], moved: Callable[[int], None]) -> None:
        self._text, self._typed = text, typed
        self._sent = 0
        """How many texts the page has been sent. The last replaces what was typed before it came."""
        self._editor = editor = ui.codemirror(text, language="YAML", indent="  ", theme="githubLight")
        editor.classes("source")
        editor.on(
            "update:value",
            lambda event: self._receive(*event.args),
            js_handler=f"() => troth.typed({editor.id}, emit)",
        )
        editor.on(
            "selection-change",
            lambda event: moved(event.args),
            throttle=0.15,
            leading_events=False,
            js_handler=f"() => troth.moved({editor.id}, emit)",
        )

    def show(self, text: str) -> None:
        if text != self._text:
            self._text, self._sent = text, self._sent + 1
            self._run("show", text, self._sent)

    def mark(self, version: Version, findings: Sequence[Finding]) -> None:
        """Write each line's first finding at its end."""
        last, marks = len(version.line_starts) - 1, []
        for line, finding in {min(each.span.line, last): each for each in reversed(findings)}.items():
            tone = "failed" if finding.severity == "error" else "warning"
            words = f"{finding.message} {finding.hint or ''}".strip()
            marks.append(
                {
                    "kind": "line",
                    "line": line,
                    "class": f"marked {tone}",
                    "attributes": {"data-finding": words},
                }
            )
        self._editor.run_method("setDecorations", marks)

    def reveal(self, line: int) -> None:
        self._run("reveal", line)

    def set_theme(self, is_dark: bool) -> None:
        self._editor.run_method("setTheme", "githubDark" if is_dark else "githubLight")

    def _run(self, function: str, *arguments: object) -> None:
        self._editor.client.run_javascript(
            f"troth.{function}(...{json.dumps([self._editor.id, *arguments])})"
        )

    def _receive(self, text: str, received: int) -> None:
        if received == self._sent:
            self._text = text
            self._typed(text)
