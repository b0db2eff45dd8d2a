"""The history's part in `troth test`: what the runs take from it, and what they add."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING

from troth.base.errors import TrothError
from troth.checks.results import Run
from troth.project.workspace import StrPath
from troth.run.options import Options, Selection
from troth.run.past import Past
from troth.testing.report import TestReport

if TYPE_CHECKING:  # most runs never need SQLite
    from troth.history.file import HistoryFile
    from troth.history.reader import Scope

_IN_FULL = "--incremental has no effect with --filter, --filters or --as-of."


class NotRecorded(TrothError):
    """The runs were made, and the history could not take them."""

    def __init__(self, cause: TrothError, report: TestReport) -> None:
        super().__init__(cause.message, cause.hint)
        self.report = report


@dataclass
class Recording:
    """One call of `troth.test`. Even one that is not recorded may ask a history when a table last changed."""

    given: StrPath | None
    options: Options
    is_on: bool
    is_now: bool
    is_incremental: bool

    def begin(self) -> Options:
        """The options for the runs. A file that cannot be written is refused now, and costs no run."""
        options = self.options
        if options.dry_run:
            return options
        if self.is_on:
            self._file.prepare()
        if not self._is_of_the_present:
            return options
        full_every = timedelta.max if self.is_incremental else None
        return replace(options, past=self._past, is_recorded=self.is_on, full_every=full_every)

    def end(self, report: TestReport) -> TestReport:
        if not self.is_on or self.options.dry_run:
            return report
        from troth.history.writer import Entry, append

        if self.is_incremental and not self._is_of_the_present:
            first, *others = report.runs
            report = replace(report, runs=(replace(first, notes=(*first.notes, _IN_FULL)), *others))
        try:
            with self._file.writing() as connection:
                for run in report.runs:
                    append(connection, self._file, Entry(run, self._scope(run), report.asked_server))
        except TrothError as error:
            raise NotRecorded(error, report) from None
        return report

    @property
    def _is_of_the_present(self) -> bool:
        """Whether the runs see whole tables as they are now."""
        return self.is_now and not (self.options.filter or self.options.filters)

    @cached_property
    def _file(self) -> "HistoryFile":
        from troth.history.file import locate

        return locate(self.given)

    def _past(self, run: Run) -> Past | None:
        from troth.history.past import RecordedPast

        return RecordedPast.of(self._file, run)

    def _scope(self, run: Run) -> "Scope":
        if run.filters or self.options.filter:
            return "filtered"
        if not self.is_now:
            return "as-of"
        return "partial" if self.options.metadata_only or self.options.selection != Selection() else "full"
