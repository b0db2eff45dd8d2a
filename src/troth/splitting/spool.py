"""The rows of a dlt load on disk, from Python's objects to text for the checks, and back."""

import json
import pickle
from collections.abc import Iterator, Mapping
from datetime import date, time
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any

from troth.base.errors import TrothError
from troth.checks.rejection import ADDED, REASONS, ROW, unparsed_reason
from troth.contract.model import Logical, Table
from troth.dlt.names import normalized
from troth.engines.files.columns import declared_columns, meant_type
from troth.engines.frames import Frames, Records, package_of
from troth.splitting.columns import Conversion, conversions
from troth.splitting.part import Part
from troth.sql.values import CONTAINERS

Row = dict[str, Any]
_PAGE = 5_000
_normalized = lru_cache(maxsize=10_000)(normalized)
_SURPLUS = "_troth_surplus"
"""The fields beyond the header's, which `csv.DictReader` gives under the key None."""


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
        self._came, self._texts = folder / "came", folder / "texts"
        self.valid, self.rejected = folder / "valid", folder / "rejected"
        self._columns = {normalized(name): (name, column) for name, column in declared_columns(table).items()}
        self._page: list[Row] = []
        self.seen: dict[str, None] = {}
        """The names of all columns, as dlt will load them."""
        self.ragged = 0

    def add(self, row: Row) -> None:
        self._page.append(flat := dict(self._flattened(row)))
        self.seen |= dict.fromkeys(flat)
        self.ragged += _SURPLUS in flat
        if len(self._page) == _PAGE:
            self._flush()

    def records(self) -> Records | None:
        """The rows for the checks, if any came. A row may leave out an optional column, and so may all."""
        self._flush()
        present = [name for key, (name, c) in self._columns.items() if key in self.seen or c.is_optional]
        return Records(self._texts, present or [_SURPLUS]) if self._came.exists() else None

    def sort(self, part: Part) -> None:
        assert isinstance(part.engine, Frames)
        # dlt converts the text of what has more digits than DuckDB holds.
        typed = {normalized(name): each for name, each in conversions(part).items() if not each.lost}
        values = (
            each.value.sql if each.value.meant in CONTAINERS else f"if({REASONS} = '', {each.sql}, NULL)"
            for each in typed.values()
        )
        marked = f"(SELECT *, {part.reasons} AS {REASONS} FROM {part.marked})"
        verdicts = part.engine.sandbox.stream(
            f"SELECT {', '.join([REASONS, *values])} FROM {marked}{part.order_by}"
        )
        numbers, ragged = count(1), unparsed_reason(part.table) + "has more fields than the header"
        for page in pages_in(self._came):
            valid, rejected = [], []
            for row, number in zip(page, numbers, strict=False):
                reasons, *found = (ragged,) if _SURPLUS in row else next(verdicts)
                if reasons:
                    texts = {name: _as_text(value) for name, value in row.items()}
                    rejected.append(texts | {REASONS: reasons, ROW: number})
                else:
                    pairs = zip(typed.items(), found, strict=True)
                    valid.append(row | {n: _typed(row[n], value, c) for (n, c), value in pairs if n in row})
            _append(self.valid, valid)
            _append(self.rejected, rejected)

    def _flush(self) -> None:
        page, self._page = self._page, []
        _append(self._came, page)
        with self._texts.open("a", encoding="ascii") as texts:
            texts.writelines(json.dumps(self._as_texts(row)) + "\n" for row in page if _SURPLUS not in row)

    def _flattened(self, row: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
        """The values under dlt's names. An object that the contract lists as `address__zip` is opened."""
        for key, value in row.items():
            name = _SURPLUS if key is None else prefix + _normalized(str(key))
            if isinstance(value, Mapping) and name not in self._columns:
                yield from self._flattened(value, f"{name}__")
            elif name not in ADDED:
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


def _typed(came: Any, value: Any, conversion: Conversion) -> Any:
    """A valid value as it is to load. Of an object or a list, `value` is only the text."""
    if conversion.value.meant not in CONTAINERS or value is None:
        return value
    return json.loads(value) if isinstance(came, str) else came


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
