"""The last steps of a run: waivers for unchecked promises, drafts that are pending, and secrets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

from troth.base.credentials import without_credentials
from troth.checks.model import Gap
from troth.checks.results import Outcome, Run
from troth.contract.variables import conceal
from troth.project.waivers import UNCHECKED, Waiver

_ALL_PENDING = (
    "Nothing was checked: the contract is a draft, and none of its tables is built yet. "
    "Build one, or see that the server is the right one."
)
Text = TypeVar("Text", str, str | None)


def with_waivers(run: Run, waivers: Sequence[Waiver]) -> Run:
    """The run, in which an unchecked promise blocks a pass unless it is waived or its table is pending."""
    waiting = {*run.pending, None} if run.is_pending else run.pending
    today = datetime.now(UTC).date()

    def excuse(gap: Gap) -> Gap:
        key = gap.promise.key
        # A service level that names no table has a key for each, and one for all.
        keys = {key, key.removeprefix(f"{gap.promise.table}__")} if _is_of_whole_tables(gap) else {key}
        covering = [w for w in waivers if any(w.covers(UNCHECKED, run.contract_id or "", k) for k in keys)]
        if valid := next((waiver for waiver in covering if waiver.holds_on(today)), None):
            return replace(gap, kind="waived", reason=f"{gap.reason} Waived: {valid.reason}", hint=None)
        if covering:
            gap = replace(gap, reason=f"{gap.reason} Its waiver expired on {covering[0].expiry}.")
        return replace(gap, severity="warning") if gap.promise.table in waiting else gap

    return replace(run, gaps=tuple(excuse(gap) if gap.kind == "unchecked" else gap for gap in run.gaps))


def _is_of_whole_tables(gap: Gap) -> bool:
    return gap.promise.category == "servicelevel" and not gap.promise.column


def unless_all_pending(runs: Sequence[Run]) -> list[Run]:
    """The runs, which become errors if all are of drafts with no table yet, since nothing was checked."""
    if all(run.is_pending and not run.dry_run for run in runs):
        return [replace(run, error=run.error or _ALL_PENDING) for run in runs]
    return list(runs)


def concealed(run: Run, variables: Mapping[str, str]) -> Run:
    """The run, with no credential or variable's value in its SQL or in what the engine said.

    The compiler's own wording needs no such care, since it keeps each `${NAME}`.
    """

    def hide(text: Text) -> Text:
        return text and without_credentials(conceal(text, variables))

    def hide_in(outcome: Outcome) -> Outcome:
        samples = tuple(
            {name: cell and conceal(cell, variables) for name, cell in row.items()} for row in outcome.samples
        )
        found = hide(outcome.found) if outcome.observed is None else outcome.found
        return replace(
            outcome,
            found=found,
            cause=hide(outcome.cause),
            hint=hide(outcome.hint),
            sql=hide(outcome.sql),
            samples=samples,
        )

    return replace(
        run,
        outcomes=tuple(map(hide_in, run.outcomes)),
        gaps=tuple(replace(gap, reason=hide(gap.reason), hint=hide(gap.hint)) for gap in run.gaps),
        notes=tuple(map(hide, run.notes)),
        error=hide(run.error),
        filters={table: hide(sql) for table, sql in run.filters.items()},
        queries=tuple(map(hide, run.queries)),
    )
