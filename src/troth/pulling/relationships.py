"""Keeping relationships sound when a column or a table at either of their ends is renamed or goes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from troth.checks.measures import Orphans
from troth.contract.model import Column, Table
from troth.dbt.layout import Entry
from troth.pulling.document import Document, remove


def follow_ends(documents: Sequence[Document]) -> None:
    """Give each relationship the new names of its ends, and remove one that has lost an end."""
    if not any(each.renamed or each.removed for each in documents):
        return
    by_path = {each.path: each for each in documents}
    for document in documents:
        for holder, link, ends in list(_relationships(document, by_path)):
            if any(column in owner.removed or table in owner.removed for owner, table, column, _ in ends):
                remove(holder, "relationships", link)
            for owner, _, column, key in ends:
                if (name := owner.renamed.get(column)) and key in link:
                    link[key] = _respelt(link[key], column.name, name)


def _relationships(
    document: Document, by_path: Mapping[Path, Document]
) -> Iterator[tuple[Entry, Entry, list[tuple[Document, Table, Column, str]]]]:
    """Each entry of `relationships`, after the mapping that has it, with the columns that it joins."""
    tables = document.contract.tables
    elements: list[Table | Column] = [*tables, *(column for table in tables for column in table.columns)]
    if not (
        places := {link.span: (each, at) for each in elements for at, link in enumerate(each.relationships)}
    ):
        return
    for check in document.before.checks:
        measure = check.measure
        if isinstance(measure, Orphans) and check.table and check.promise.span in places:
            sides = (
                (document, check.table, measure.fields, "from"),
                (by_path.get(measure.parent_contract.path), measure.parent, measure.parent_fields, "to"),
            )
            ends = [
                (owner, table, column, key)
                for owner, table, fields, key in sides
                for column in table.columns
                if owner and column.field in fields
            ]
            if any(c in owner.renamed or owner.removed & {table, c} for owner, table, c, _ in ends):
                element, at = places[check.promise.span]
                yield (holder := document.entry(element)), holder["relationships"][at], ends


def _respelt(reference: object, old: str, name: str) -> object:
    """A reference such as `orders.id` with a column's new name. One that goes by id needs no change."""
    if isinstance(reference, list):
        return [_respelt(each, old, name) for each in reference]
    return str(reference).removesuffix(old) + name if str(reference).endswith(f".{old}") else reference
