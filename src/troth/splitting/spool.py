"""The rows of a dlt load on disk, from Python's objects to text for the checks, and back."""

import json
import pickle
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from troth.base.errors import TrothError
from troth.checks.rejection import REASONS, ROW
from troth.contract.model import Logical, Table
from troth.dlt.names import normalized
from troth.engines.files.columns import declared_columns, meant_type
from troth.engines.frames import Frames, Records, package_of
from troth.splitting.columns import conversions
from troth.splitting.part import Part
from troth.sql.relation import ROW_NUMBER
from troth.sql.values import CONTAINERS

if TYPE_CHECKING:
    pass

Row = dict[str, Any]
_PAGE = 5_000


def rows_in(item: Any) -> Iterator[Row]:
    """The rows of what a resource yields: one, a list of them, or a data frame."""
    if isinstance(item, list):
        for each in item:
            yield from rows_in(each)
    elif package_of(item) == "pandas":
        yield from item.astype(object).where(item.notna(), None).to_dict("records")
    elif package_of(item) in ("pyarrow", "polars"):
        yield from item.to_pylist() if package_of(item) == "pyarrow" else item.to_dicts()
    elif isinstance(item, Mapping):
        yield dict(item)
    elif hasattr(item, "model_dump"):
        yield item.model_dump(by_alias=True)
    else:
        raise TrothError(
            f"The resource yields a {type(item).__name__}, which is no row.", "Yield dictionaries."
        )


class Spool:
    """The rows of a load on disk: as they came, as text for the checks, and at last as the two parts."""

    def __init__(self, folder: Path, table: Table) -> None:
        self._came, self._texts, self.valid, self.rejected = (
            folder / name for name in ("came", "texts", "valid", "rejected")
        )
        self._columns = {normalized(name): (name, column) for name, column in declared_columns(table).items()}
        self.seen: dict[str, None] = {}
        """The names of all columns, as dlt will load them."""
        self.count = 0

    def add(self, rows: Iterable[Row]) -> None:
        with self._texts.open("a", encoding="ascii") as texts:
            for page in _pages(dict(self._flattened(row)) for row in rows):
                _append(self._came, page)
                texts.writelines(json.dumps(self._as_texts(row)) + "\n" for row in page)
                self.seen |= dict.fromkeys(name for row in page for name in row)
                self.count += len(page)

    def records(self) -> Records:
        """A row may leave out an optional column, and so may all."""
        present = (
            name for key, (name, column) in self._columns.items() if key in self.seen or column.is_optional
        )
        return Records(self._texts, list(present) or ["_troth_nothing"])

    def sort(self, part: Part) -> None:
        assert isinstance(part.engine, Frames)
        # dlt converts the text of what has more digits than DuckDB holds.
        typed = {normalized(name): each for name, each in conversions(part).items() if not each.lost}
        values = (
            each.value.sql if each.value.meant in CONTAINERS else f"if(_reasons = '', {each.sql}, NULL)"
            for each in typed.values()
        )
        marked = f"(SELECT *, {part.reasons} AS _reasons FROM {part.marked})"
        verdicts = part.engine.sandbox.stream(
            f"SELECT {', '.join([ROW_NUMBER, '_reasons', *values])} FROM {marked}"
        )
        rows = (row for page in pages_in(self._came) for row in page)
        for page in _pages(zip(rows, verdicts, strict=True)):
            valid, rejected = [], []
            for row, (number, reasons, *found) in page:
                if reasons:
                    rejected.append(
                        {name: _as_text(value) for name, value in row.items()}
                        | {REASONS: reasons, ROW: number}
                    )
                    continue
                for (name, each), value in zip(typed.items(), found, strict=True):
                    if name in row:
                        is_held = each.value.meant in CONTAINERS and value is not None
                        row[name] = (
                            (json.loads(value) if isinstance(row[name], str) else row[name])
                            if is_held
                            else value
                        )
                valid.append(row)
            _append(self.valid, valid)
            _append(self.rejected, rejected)

    def _flattened(self, row: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        """The values under dlt's names. An object that the contract lists as `address__zip` is opened."""
        for key, value in row.items():
            name = prefix + normalized(str(key))
            if isinstance(value, Mapping) and name not in self._columns:
                yield from self._flattened(value, f"{name}__")
            elif name not in (REASONS, ROW):
                yield name, value

    def _as_texts(self, row: Row) -> dict[str, str | None]:
        """An empty text is NULL where it could be no value, as it comes from a CSV reader."""
        texts = {}
        for key, (name, column) in self._columns.items():
            text = _as_text(row.get(key))
            texts[name] = None if text == "" and meant_type(column) not in (None, Logical.STRING) else text
        return texts


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, date | time):
        return value.isoformat()
    return json.dumps(value, default=str) if isinstance(value, bool | Mapping | list | tuple) else str(value)


def _pages(items: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(items)
    while page := list(islice(remaining, _PAGE)):
        yield page


def _append(file: Path, page: list[Row]) -> None:
    if page:
        with file.open("ab") as stream:
            pickle.dump(page, stream)


def pages_in(file: Path) -> Iterator[list[Row]]:
    if not file.exists():
        return
    with file.open("rb") as stream:
        while stream.peek(1):
            yield pickle.load(stream)
