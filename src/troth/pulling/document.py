"""A contract while pull edits it, and a table of it beside the relation that it is about."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from troth.base import yamledit
from troth.base.errors import TrothError
from troth.base.findings import Span
from troth.base.textfile import read_existing
from troth.checks.compiler import Compiled, compile_contract
from troth.contract.model import Column, Contract, Table, dates_cover_times
from troth.contract.reader import Library
from troth.dbt.layout import Entry
from troth.dbt.sync.spelling import fold
from troth.drafting.builder import put
from troth.importing.dbt.project import Relation
from troth.project.contracts import mistakes


@dataclass(frozen=True)
class Conflict:
    """One thing that both dbt and the contract have changed. Pull takes neither."""

    span: Span
    message: str


@dataclass(eq=False)
class Document:
    """A contract's file. `data` is edited freely, and `text` then differs only in the lines that must."""

    contract: Contract
    library: Library
    conflicts: list[Conflict] = field(default_factory=list)
    renamed: dict[Column, str] = field(default_factory=dict)
    removed: set[Table | Column] = field(default_factory=set)
    dropped: set[str] = field(default_factory=set)
    """The keys of the relationships that went with one of their ends."""
    is_new: bool = False
    """Whether its file has yet to be written, as that of a renamed model has."""
    _as_read: str | None = None
    _entries: dict[Table | Column, Entry] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return self.contract.path

    @cached_property
    def before(self) -> Compiled:
        return compile_contract(self.contract, self.library)

    @cached_property
    def original(self) -> str:
        return self.contract.texts[self.path] if self.is_new else read_existing(self.path) or ""

    @cached_property
    def data(self) -> Entry:
        """Its YAML as plain data. Most contracts need no change, and are never read for this."""
        if gap := next(iter(mistakes(self.before)), None):
            raise TrothError(f"{gap.promise.span}: {gap.reason}", gap.hint or "Mend it, and pull again.")
        data: Entry = yamledit.load(self.original, self.path.as_posix())
        self._as_read = repr(data)
        for table, entry in zip(self.contract.tables, data.get("schema") or (), strict=True):
            self._entries[table] = entry
            self._entries |= zip(table.columns, entry.get("properties") or (), strict=False)
        return data

    def entry(self, element: Table | Column) -> Entry:
        """The part of `data` for a table, or for one of its own columns."""
        if self.data and element not in self._entries:
            message = (
                f"{element.node.span}: {element.label} is defined in another file, which pull does not edit."
            )
            raise TrothError(message, "Make the change there, and pull again.")
        return self._entries[element]

    def name_owner(self, name: str) -> None:
        team = self.data.get("team")
        if isinstance(team, list) or dates_cover_times(self.contract.api_version):  # as ODCS 3.0 has it
            self.data["team"] = [*(team or ()), {"username": name, "role": "owner"}]
        else:
            self.data["team"] = {**(team or {}), "name": name}

    @property
    def is_edited(self) -> bool:
        return self.is_new or (self._as_read is not None and repr(self.data) != self._as_read)

    @property
    def text(self) -> str:
        return yamledit.update(self.original, self.data, self.path.as_posix())


@dataclass(frozen=True)
class Pair:
    """A table of a contract, and the relation in dbt that it is."""

    document: Document
    table: Table
    relation: Relation

    @property
    def id(self) -> str:
        return self.relation.resource.id

    @property
    def entry(self) -> Entry:
        return self.document.entry(self.table)

    def conflict(self, span: Span, message: str) -> None:
        self.document.conflicts.append(Conflict(span, message))


def name_of(column: Entry) -> str:
    """A column's name in dbt, in folded case."""
    return fold(column.get("physicalName") or column.get("name"))


def remove(holder: Entry, key: str, item: object) -> None:
    """Take this very item out of a list, and the list with it if that is then empty."""
    put(holder, key, [each for each in holder.get(key) or () if each is not item] or None)
