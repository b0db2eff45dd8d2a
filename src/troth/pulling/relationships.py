"""Keeping relationships sound when a column or a table at either of their ends is renamed or goes."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from troth.checks.measures import Orphans
from troth.checks.model import Check
from troth.contract.model import Column, Table
from troth.dbt.sync.spelling import marker_key
from troth.pulling.document import Document, remove


class _End(NamedTuple):
    """A column that a relationship joins."""

    document: Document
    table: Table
    column: Column
    key: str
    """`from` or `to`."""

    @property
    def is_gone(self) -> bool:
        """Whether it went while the relationship stays. One that goes with its own table needs no care."""
        removed = self.document.removed
        return self.column in removed or (self.key == "to" and self.table in removed)

    @property
    def new_name(self) -> str | None:
        return self.document.renamed.get(self.column)


def follow_ends(documents: Sequence[Document]) -> None:
    """Give each relationship the new names of its ends, and remove one that has lost an end."""
    if any(each.renamed or each.removed for each in documents):
        by_path = {each.path: each for each in documents}
        for document in documents:
            _follow(document, by_path)


def _follow(document: Document, by_path: Mapping[Path, Document]) -> None:
    tables = document.contract.tables
    elements: list[Table | Column] = [*tables, *(column for table in tables for column in table.columns)]
    places = {link.span: (each, at) for each in elements for at, link in enumerate(each.relationships)}
    lost = []
    for check in document.before.checks if places else ():
        ends = [end for end in _ends(check, document, by_path) if end.is_gone or end.new_name]
        if not ends or check.promise.span not in places:
            continue
        element, at = places[check.promise.span]
        link = (holder := document.entry(element))["relationships"][at]
        for end in ends:
            if end.is_gone:
                lost.append((holder, link))
                document.dropped.add(marker_key(check.promise))
            elif end.key in link:
                link[end.key] = _respelt(link[end.key], end.column.name, str(end.new_name))
    for holder, link in lost:
        remove(holder, "relationships", link)


def _ends(check: Check, document: Document, by_path: Mapping[Path, Document]) -> Iterator[_End]:
    if not (isinstance(measure := check.measure, Orphans) and check.table):
        return
    sides = (
        (document, check.table, measure.fields, "from"),
        (by_path.get(measure.parent_contract.path), measure.parent, measure.parent_fields, "to"),
    )
    for owner, table, fields, key in sides:
        yield from (_End(owner, table, each, key) for each in table.columns if owner and each.field in fields)


def _respelt(reference: object, old: str, name: str) -> object:
    """A reference such as `orders.id` with a column's new name. One that goes by id needs no change."""
    if isinstance(reference, list):
        return [_respelt(each, old, name) for each in reference]
    return str(reference).removesuffix(old) + name if str(reference).endswith(f".{old}") else reference
