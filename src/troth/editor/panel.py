"""The panel below the YAML: lint's findings, the change, the test, the questions and the relationships."""

from collections.abc import Callable, Sequence
from functools import partial

from nicegui import ui

from troth.base.findings import Finding
from troth.checks.results import Run, worst_of
from troth.diff import report as changes
from troth.diff.versions import next_version
from troth.drafting.questions import Question, joined
from troth.editor.checks import Compared
from troth.editor.notes import Answer, question_row
from troth.editor.widgets import box, button, markup, text
from troth.report import html
from troth.report.terminal import verdict

TABS = ("Lint", "Change", "Test", "Questions", "Diagram")
_TONES = {"red": "failed", "yellow": "warning", "green": "passed"}
_MOST_SHOWN = 100


class Panel:
    """Each tab carries its own verdict, so that all are in sight at once."""

    def __init__(
        self, jump: Callable[[int], None], opened: Callable[[str], object], set_version: Callable[[str], None]
    ) -> None:
        self._opened = opened
        self._buttons: dict[str, ui.element] = {}
        self._badges: dict[str, ui.label] = {}
        self.bodies: dict[str, ui.element] = {}
        self._asked: list[Question] | None = None
        with box("panel"):
            with box("tabs").props("role=tablist"):
                for number, tab in enumerate(TABS, 1):
                    with button(tab, partial(self._open, tab), keys=f"Alt+{number}").props(
                        "role=tab"
                    ) as element:
                        self._buttons[tab], self._badges[tab] = element, text("", tag="span")
            for tab in TABS:
                self.bodies[tab] = box("panel-body").props("role=tabpanel tabindex=0")
                self.bodies[tab].props["aria-label"] = tab
                clicked = (
                    "(e) => { const at = e.target.closest('[data-line]'); if (at) emit(+at.dataset.line) }"
                )
                self.bodies[tab].on("click", lambda event: jump(event.args), js_handler=clicked)
        with self.bodies["Lint"]:
            self._findings = ui.html()
        with self.bodies["Change"]:  # these stay, since a button that is drawn again loses a click
            with box("needs"):
                self._needed, self._version = text("", tag="strong"), ""
                self._bump = text("", "small", "button").on("click", lambda: set_version(self._version), [])
            self._changes = ui.html()
        self._bump.set_visibility(False)
        self.show(TABS[0])
        self.show_test((), None, is_current=True)

    def _open(self, tab: str) -> object:
        self.show(tab)
        return self._opened(tab)

    def show_lint(self, findings: Sequence[Finding], path: str) -> None:
        errors = sum(each.severity == "error" for each in findings)
        self._badge(
            "Lint", "failed" if errors else "warning" if findings else "passed", str(len(findings) or "Valid")
        )
        shown, more = findings[:_MOST_SHOWN], len(findings[_MOST_SHOWN:])
        self._findings.set_content(markup("lint", findings=shown, more=more, path=path))

    def show_change(self, compared: Compared) -> None:
        differences = [each for revision in compared.revisions for each in revision.differences]
        word, color = changes.verdict(differences) if differences else ("None", "green")
        is_untold = compared.fault and not differences
        self._badge("Change", *(("error", "Cannot tell") if is_untold else (_TONES[color], word)))
        needed = (changes.bump(each, judged=False) for each in compared.revisions)
        self._needed.set_text(" ".join(filter(None, needed)))
        self._version = next(filter(None, (next_version(each, ()) for each in compared.revisions)), "")
        self._bump.text = self._bump.props["aria-label"] = f"Set the version to {self._version}"
        self._bump.set_visibility(bool(self._version))
        listed = [(each, list(changes.impact(each))) for each in differences[:_MOST_SHOWN]]
        more, notes = len(differences[_MOST_SHOWN:]), changes.notes(differences)
        self._changes.set_content(
            markup("change", base=compared.base, fault=compared.fault, listed=listed, more=more, notes=notes)
        )

    def await_checks(self) -> None:
        self._badges["Lint"].classes("stale")
        self._badge("Change", "untested", "…")

    def show_test(self, runs: Sequence[Run], fault: str | None, is_current: bool) -> None:
        """A verdict on an earlier text is never shown as one on this."""
        result = worst_of(run.result for run in runs)
        if not (runs or fault):
            self._badge("Test", "untested", "Not run")
        else:
            self._badge("Test", *((result, verdict(runs)[0]) if is_current else ("outdated", "Out of date")))
        with self.bodies["Test"].clear():
            ui.html(html.render(runs, "test.html", __package__, fault=fault, is_current=is_current))

    def await_test(self) -> None:
        self._badge("Test", "untested", "Running…")

    def show_questions(
        self, questions: list[Question], answer: Answer, profile: Callable[[], object]
    ) -> None:
        if questions == self._asked:
            return
        self._asked, groups = questions, joined(questions)
        self._badge("Questions", "tool" if groups else "", str(len(groups) or ""))
        with self.bodies["Questions"].clear():
            with box("needs"):
                text(
                    "What the data suggests, and only you can settle." if groups else "No question is open.",
                    "muted",
                )
                button("Profile the data", profile, "small")
            for group in groups[:_MOST_SHOWN]:
                question_row(group, answer, is_named=True)

    def _badge(self, tab: str, tone: str, words: str) -> None:
        self._badges[tab].classes(replace=f"badge {tone}" if words else "").set_text(words)
        self._buttons[tab].props["aria-label"] = f"{tab} {words}".strip()

    def show(self, tab: str) -> None:
        for each in TABS:
            self._buttons[each].props["aria-selected"] = each == tab
            self.bodies[each].set_visibility(each == tab)
