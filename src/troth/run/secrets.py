"""Keeping the values of variables out of a finished run."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TypeVar

from troth.checks.results import Outcome, Run
from troth.contract.variables import conceal

Text = TypeVar("Text", str, str | None)


def concealed(run: Run, variables: Mapping[str, str]) -> Run:
    """The compiler's own wording keeps its tokens. This covers SQL, and what the engine said."""

    def hide(text: Text) -> Text:
        return text and conceal(text, variables)

    def hide_in(outcome: Outcome) -> Outcome:
        found = hide(outcome.found) if outcome.observed is None else outcome.found
        return replace(
            outcome, found=found, cause=hide(outcome.cause), hint=hide(outcome.hint), sql=hide(outcome.sql)
        )

    if not variables:
        return run
    return replace(
        run,
        outcomes=tuple(map(hide_in, run.outcomes)),
        gaps=tuple(replace(gap, reason=hide(gap.reason), hint=hide(gap.hint)) for gap in run.gaps),
        notes=tuple(map(hide, run.notes)),
        error=hide(run.error),
        queries=tuple(map(hide, run.queries)),
    )
