"""What pull's edits come to for a contract's consumers, and the version that announces them."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from troth.checks.compiler import Compiled
from troth.diff.contract import compare
from troth.diff.model import Delta, Revision
from troth.diff.rules import Judge
from troth.diff.versions import next_version
from troth.pulling.document import Document
from troth.sql.flavor import Flavor

_PART_OF_A_RENAME = ("column-added", "required-column-added", "promise-added", "unchecked-promise-changed")


def raise_version(document: Document, now: Compiled, flavor: Flavor, majors: Collection[str]) -> Revision:
    """Judge a contract's edits as `troth breaking` would, and give it the version that they need.

    `majors` are those of the contracts with its id. A version of a model cannot take that of another, and
    goes past them all only to be retired.
    """
    judge = Judge(for_producer=False, waivers=(), today=datetime.now(UTC).date())
    revision = judge.revision(document.contract, now.contract, _deltas(document, now, flavor))
    version = next_version(revision, majors)
    if revision.least_version and not version and now.contract.is_retired:
        highest = max(int(each) for each in majors if each.isdigit())
        version = next_version(replace(revision, least_version=f"{highest + 1}.0.0"), ())
    if not version:
        return revision
    document.data["version"] = version
    told = (replace(each, severity="info", hint=None) for each in revision.differences)
    return replace(revision, new_version=version, least_version=None, differences=tuple(told))


def _deltas(document: Document, now: Compiled, flavor: Flavor) -> Iterator[Delta]:
    """The deltas, in which a rename is one. Without an `id`, two files show a removal and an addition."""
    tables = {column: table for table in document.contract.tables for column in table.columns}
    renamed = {(tables[column].label, column.label): name for column, name in document.renamed.items()}
    moved = {*renamed, *((table, name) for (table, _), name in renamed.items())}
    for delta in compare(document.before, now, [flavor]):
        subject = (delta.table or "", delta.column or "")
        if delta.rule == "column-removed" and subject in renamed:
            yield replace(
                delta,
                rule="column-renamed",
                message=f"{delta.table}.{delta.column} became {renamed[subject]}.",
            )
        elif delta.rule == "column-removed":
            yield replace(delta, message=f"{delta.table}.{delta.column} is gone.")
        elif delta.rule in ("contract-retired", "contract-withdrawn"):
            yield replace(
                delta, message=f"{_names(document)} has no table in dbt now, so its contract is retired."
            )
        elif delta.rule == "status-changed":
            yield replace(delta, message=f"{_names(document)} is {now.contract.status} now.")
        elif not (delta.rule in _PART_OF_A_RENAME and subject in moved):
            yield delta


def _names(document: Document) -> str:
    return ", ".join(table.label for table in document.contract.tables)
