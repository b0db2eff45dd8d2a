"""The report of `troth test` and `troth dbt test`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from troth.checks.model import Gap
from troth.checks.results import Outcome, Result, Run, worst_of
from troth.report import json, markdown, terminal
from troth.report.base import Display, Report


@dataclass(frozen=True, repr=False)
class TestReport(Report):
    """One run for each contract and server."""

    __test__: ClassVar[bool] = False  # or pytest would collect it from every module that imports it
    _folds = True

    runs: tuple[Run, ...]
    asked_server: str | None = None
    """The server that the call or troth.toml chose, or `data`."""

    @property
    def result(self) -> Result:
        """The worst of its runs' results."""
        return worst_of(run.result for run in self.runs)

    @property
    def outcomes(self) -> list[Outcome]:
        return [outcome for run in self.runs for outcome in run.outcomes]

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == "failed"]

    @property
    def gaps(self) -> list[Gap]:
        return [gap for run in self.runs for gap in run.gaps]

    def to_json(self) -> Any:
        """What `--output-format json` writes: an object for one run, a list for several."""
        return json.runs(self.runs)

    def to_text(self, display: Display) -> str:
        return terminal.render(self.runs, display)

    def to_markdown(self, verbose: bool = False) -> str:
        return markdown.render(self.runs, verbose)

    def to_junit(self) -> str:
        from troth.report import junit

        return junit.render(self.runs)

    def to_html(self) -> str:
        from troth.report import html

        return html.render(self.runs)

    def runs_to_publish(self) -> tuple[Run, ...]:
        return self.runs
