"""Following `table.column`, `schema/id/properties/id` and `other.yaml#...` to a column."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from troth.base.errors import Mistake, TrothError, Unsupported
from troth.base.findings import Spellings, did_you_mean
from troth.contract.model import Column, Contract, Table
from troth.contract.nodes import Scalar
from troth.contract.reader import Library, require_file

T = TypeVar("T")

_EXTERNAL = re.compile(r"(.+\.(?:ya?ml|json))#(.*)")


@dataclass(frozen=True)
class Target:
    """The column that a reference names, with its table and contract."""

    contract: Contract
    table: Table
    column: Column


def match_name(name: str, candidates: Iterable[tuple[str, T]]) -> list[T]:
    """What a name stands for: its exact matches, else a single match in another letter case."""
    pairs = list(candidates)
    if exact := [item for spelling, item in pairs if spelling == name]:
        return exact
    loose = [item for spelling, item in pairs if spelling.casefold() == name.casefold()]
    return loose if len(loose) == 1 else []


def follow(reference: Scalar, contract: Contract, library: Library, within: Table | None = None) -> Target:
    """The column that a relationship names. A bare column is looked for `within` a table.

    An inherited relationship may also name a column as the file that states it does.
    """
    text, home = reference.resolved(), Path(reference.span.path)
    if "://" in text:
        hint = "Refer to a copy in the repository, as in `customers.odcs.yaml#customers.id`."
        raise Unsupported("The parent contract is a URL, and troth fetches none.", hint)
    if external := _EXTERNAL.fullmatch(text):
        try:
            contract = _load(home.parent / external[1], library)
        except TrothError as error:
            message = f"`{reference.written}` leads to no contract. {error.message}"
            raise Mistake("dangling-reference", message, reference.span) from None
        text = external[2]
    if found := find_columns(text, contract) or (within and _bare(text, contract, [within])):
        return found[0]
    if not external and home != contract.path:
        with suppress(TrothError):
            if found := find_columns(text, library.load(home)):
                return found[0]
    raise dangling("dangling-reference", reference, text, contract)


def _load(path: Path, library: Library) -> Contract:
    require_file(path)
    return library.load(path)


def find_columns(text: str, contract: Contract) -> list[Target]:
    """The columns that a qualified name stands for: by logical names, then ids, then physical names."""
    name = text.lstrip("/")
    for spell in (_dotted, _by_id, _physical):
        if found := match_name(name, _index(contract, spell).get(name.casefold(), ())):
            return found
    return []


@lru_cache(maxsize=12)
def _index(
    contract: Contract, spell: Callable[[Table], Iterable[tuple[str, Column]]]
) -> dict[str, list[tuple[str, Target]]]:
    return by_folded_name(
        (name, Target(contract, table, column)) for table in contract.tables for name, column in spell(table)
    )


def by_folded_name(named: Iterable[tuple[str, T]]) -> dict[str, list[tuple[str, T]]]:
    """Without such an index, a wide table's references take the square of its width."""
    index: dict[str, list[tuple[str, T]]] = {}
    for name, item in named:
        index.setdefault(name.casefold(), []).append((name, item))
    return index


def find_element(text: str, contract: Contract) -> list[Target]:
    """The columns that a service level's element names. A bare name stands for it in every table."""
    return find_columns(text, contract) or _bare(text, contract, contract.tables)


def find_in_table(text: str, table: Table) -> Column | None:
    matches = (match_name(text, index.get(text.casefold(), ())) for index in _indexes(table))
    return next((found[0] for found in matches if found), None)


@lru_cache(maxsize=256)
def _indexes(table: Table) -> list[dict[str, list[tuple[str, Column]]]]:
    return [by_folded_name(_paths(table.columns)), by_folded_name((c.label, c) for c in table.walk())]


def dangling(rule: str, reference: Scalar, text: str, contract: Contract) -> Mistake:
    guess = did_you_mean(text, _spellings(contract).near(text))
    hint = guess or "Write it as `table.column`, with the names that the contract uses."
    message = f"`{reference.written}` names no column in {contract.path.name}."
    return Mistake(rule, message, reference.span, hint)


@lru_cache(maxsize=4)
def _spellings(contract: Contract) -> Spellings:
    return Spellings(name for table in contract.tables for name, _ in (*_dotted(table), *_by_id(table)))


def _bare(text: str, contract: Contract, tables: Iterable[Table]) -> list[Target]:
    return [Target(contract, table, column) for table in tables if (column := find_in_table(text, table))]


def _paths(columns: Sequence[Column], prefix: str = "") -> Iterator[tuple[str, Column]]:
    """Dotted logical paths. Items have no name, so `lines.sku` leads through the array `lines`."""
    for column in columns:
        if column.name:
            yield prefix + column.name, column
        yield from _paths(column.children, f"{prefix}{column.name}." if column.name else prefix)


def _dotted(table: Table) -> Iterator[tuple[str, Column]]:
    return _paths(table.columns, f"{table.name}.")


def _physical(table: Table) -> Iterator[tuple[str, Column]]:
    for column in table.walk():
        yield f"{table.physical_name}.{column.label}", column


def _by_id(table: Table) -> Iterator[tuple[str, Column]]:
    def below(columns: Sequence[Column], prefix: str) -> Iterator[tuple[str, Column]]:
        for column in columns:
            path = f"{prefix}/properties/{column.node.text('id') or column.name}" if column.name else prefix
            if column.name:
                yield path, column
            yield from below(column.children, path)

    return below(table.columns, f"schema/{table.node.text('id') or table.name}")
