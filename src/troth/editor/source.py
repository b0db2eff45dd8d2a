"""The YAML beside the form.

The page sends its whole text, and is sent texts and marks by calls. NiceGUI would send the text that it last
knew with each change of a property, over whatever has been typed since.
"""

from collections.abc import Callable, Sequence

from nicegui import ui

from troth.base.findings import Finding
from troth.editor.document import Version


class SourcePane:
    def __init__(self, text: str, typed: Callable[[str], None], moved: Callable[[int], None]) -> None:
        self.text, self._typed = text, typed
        """What the page shows."""
        self._editor = editor = ui.codemirror(
            text, language="YAML", indent="  ", theme="githubLight"
        ).classes("source")
        view = f"getElement({editor.id}).editor"
        editor.on(
            "update:value",
            lambda event: self._receive(event.args),
            js_handler=f"() => emit({view}.state.doc.toString())",
        )
        editor.on(
            "selection-change",
            lambda event: moved(event.args),
            throttle=0.15,
            leading_events=False,
            js_handler=f"() => document.activeElement.closest('.source') && emit(troth.cursorLine({view}))",
        )

    def show(self, text: str) -> None:
        if text != self.text:
            self.text = text
            self._call("setEditorValue", text)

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
        self._call("setDecorations", marks)

    def reveal(self, line: int) -> None:
        self._editor.client.run_javascript(f"troth.reveal({self._editor.id}, {line})")

    def set_theme(self, is_dark: bool) -> None:
        self._call("setTheme", "githubDark" if is_dark else "githubLight")

    def _call(self, method: str, argument: object) -> None:
        self._editor.run_method(method, argument)

    def _receive(self, text: str) -> None:
        self.text = text
        self._typed(text)
