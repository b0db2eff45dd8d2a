"""What is to be exported, and the account of what became of each promise."""

import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from troth.base.errors import TrothError, Unsupported
from troth.checks import measures as m
from troth.checks.compiler import Compiled
from troth.checks.model import NONE, Check, Gap, Promise
from troth.checks.rejection import simplified
from troth.contract.model import Contract, Server, Table
from troth.sql.flavor import Flavor

INEXPRESSIBLE = "The format has no way to say it."


@dataclass
class Job:
    """One export: its tables and engine, and what became of each promise.

    A promise counts as carried only if the format says so, so one that it overlooks is reported.
    """

    compiled: Compiled
    tables: tuple[Table, ...]
    server: Server | None = None
    flavor: Flavor | None = None
    """The server's flavor, or the one that was asked for."""
    notes: list[str] = field(default_factory=list)
    _carried: set[Promise] = field(default_factory=set)
    _reasons: dict[Promise, str] = field(default_factory=dict)

    @property
    def contract(self) -> Contract:
        return self.compiled.contract

    @property
    def schema(self) -> str | None:
        """The schema in which the server keeps a table whose name has none."""
        return self.server.schema if self.server else None

    @property
    def only_table(self) -> Table:
        if len(self.tables) > 1:
            names = ", ".join(table.name for table in self.tables)
            message = f"This format describes one table, and the contract has several: {names}."
            raise TrothError(message, "Choose one with --schema-name.")
        return self.tables[0]

    @property
    def checks(self) -> list[Check]:
        return [check for check in self.compiled.checks if check.table in (None, *self.tables)]

    @property
    def uncompiled(self) -> list[Gap]:
        """Prose, and the promises that `troth test` does not check either."""
        labels = {None, *(table.label for table in self.tables)}
        return [gap for gap in self.compiled.gaps if gap.promise.table in labels]

    @property
    def _entries(self) -> list[Check | Gap]:
        return [*self.checks, *self.uncompiled]

    def strict_checks(self, table: Table, besides: tuple[type, ...] = ()) -> Iterator[Check]:
        """The checks that one bad row breaks. A schema may refuse such a row, and no other."""
        for check in (simplified(check) for check in self.compiled.checks if check.table is table):
            if isinstance(check.measure, besides):
                continue
            if isinstance(check.measure, m.TablePresent):
                self.carry(check.promise)
            elif check.severity != "error":
                self.leave_out(check.promise, "It only warns, and a schema can only refuse.")
            elif check.thresholds != NONE or isinstance(check.measure, m.Query | m.RowCount):
                self.leave_out(check.promise, "It is a measure of the whole table.")
            elif check.has_unresolved_variable:
                reason = "It needs a variable's value, and none is written into an export."
                self.leave_out(check.promise, reason)
            else:
                yield check

    def carry(self, promise: Promise) -> None:
        self._carried.add(promise)

    def carry_all(self) -> None:
        self._carried.update(each.promise for each in self._entries)

    def leave_out(self, promise: Promise, reason: str) -> None:
        """Record why a promise is not carried. It outweighs `carry`, as a promise may have many parts."""
        self._reasons.setdefault(promise, reason)

    @contextmanager
    def carrying(self, promise: Promise) -> Iterator[None]:
        """A block that carries a promise, or leaves it out by raising `Unsupported`."""
        try:
            yield
        except Unsupported as error:
            self.leave_out(promise, error.message)
        else:
            self.carry(promise)

    def account(self) -> tuple[list[Promise], list[Gap]]:
        """The promises that were carried, and all the others."""
        carried, gaps = [], []
        for each in self._entries:
            promise = each.promise
            if promise in self._carried and promise not in self._reasons:
                carried.append(promise)
            elif isinstance(each, Gap):
                gaps.append(each)
            else:
                gaps.append(Gap(promise, "unchecked", self._reasons.get(promise, INEXPRESSIBLE)))
        return carried, gaps


def identifier(name: str, taken: Container[str] = ()) -> str:
    """The name in ASCII letters, digits and underscores, starting with a letter unless it is one already."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        name = re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_")
        name = name if name[:1].isalpha() else f"n_{name}"
    while name in taken:
        name += "_"
    return name
