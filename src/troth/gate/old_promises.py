"""Holding the data to the base's contracts too, so that no change can loosen a rule and then break it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from troth.checks.measures import Orphans
from troth.checks.model import Check
from troth.checks.results import Outcome, Run
from troth.diff.changes import Pair
from troth.diff.model import Delta
from troth.diff.rules import RULES
from troth.project.contracts import prepared_from
from troth.project.workspace import Workspace
from troth.run.loop import Access, run_contracts
from troth.run.options import Options

RULE = "old-promise-broken"


def hold_to_old_promises(
    pairs: Sequence[Pair], runs: Sequence[Run], workspace: Workspace, options: Options, access: Access
) -> None:
    """Run the base's checks that the tested contracts no longer have, and add a delta for each that fails."""
    tested: dict[Path, list[Outcome]] = {}
    for run in runs:
        tested.setdefault(Path(run.path).resolve(), []).extend(run.outcomes)
    for pair in (each for each in pairs if each.deltas):
        if outcomes := tested.get(pair.new.contract.path.resolve()):
            failed = {each.promise.key for each in outcomes if each.status == "failed"}
            if keys := {check.promise.key for check in _dropped(pair)} - failed:
                pair.deltas += _broken(pair, keys, workspace, options, access)


def _dropped(pair: Pair) -> Iterator[Check]:
    """The old checks that no new one repeats, less those on what a breaking change is told about already."""

    def meaning(check: Check) -> tuple[object, ...]:
        measure = check.measure
        what = (
            (measure.fields, measure.parent_fields, measure.parent.label)
            if isinstance(measure, Orphans)
            else measure
        )
        return check.promise.subject, what, check.thresholds, check.percent, check.severity

    def subjects(kind: str) -> set[tuple[str | None, str | None]]:
        return {(each.table, each.column) for each in pair.deltas if RULES[each.rule].consumer == kind}

    kept, told, doubted = set(map(meaning, pair.new.checks)), subjects("breaking"), subjects("review")
    gone = {each.table for each in pair.deltas if each.rule in ("table-removed", "table-renamed")}
    for check in pair.old.checks:
        subject = check.promise.table, check.promise.column
        is_told = check.promise.table in gone or (subject in told and subject not in doubted)
        if check.severity == "error" and not (is_told or check.stand_ins or meaning(check) in kept):
            yield check


def _broken(
    pair: Pair, keys: Collection[str], workspace: Workspace, options: Options, access: Access
) -> Iterator[Delta]:
    new = pair.new.contract
    others = {promise.key for promise in pair.old.promises}.difference(keys)
    selection = replace(options.selection, without=options.selection.without | others)
    # The old promises are held against the very tables that were just tested.
    there = replace(
        access, servers_of=lambda _: access.servers_of(new), locator_of=lambda _: access.locator_of(new)
    )
    job = prepared_from(new.path, pair.old, (), workspace)
    spans = {promise.key: promise.span for promise in pair.new.promises}
    for run in run_contracts([job], workspace, replace(options, selection=selection, samples=False), there):
        for outcome in (
            each for each in run.outcomes if each.status == "failed" and each.promise.key in keys
        ):
            promise = outcome.promise
            name = f"The rule `{promise.quality_id}`" if promise.quality_id else "A promise"
            message = (
                f"{name} on {promise.subject or 'the contract'} fails as the base has it. {outcome.reason}"
            )
            yield Delta(RULE, message, spans.get(promise.key, new.node.span), promise.table, promise.column)
