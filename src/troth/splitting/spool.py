"""The rows of a dlt load on disk, from Python's objects to text for the checks, and back."""

import base64
import json
import math
import pickle
import re
import tempfile
from collections.abc import Iterator, Mapping
from datetime import date, time
from enum import Enum
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from troth.base.errors import TrothError
from troth.checks import measures as m
from troth.checks.model import Check
from troth.checks.rejection import ADDED, REASONS, ROW, unparsed_reason
from troth.contract.model import Column, Logical, Table
from troth.dlt.names import normalized
from troth.engines.files.columns import declared_columns, meant_type
from troth.engines.frames import Frames, Records, package_of
from troth.splitting.columns import conversions
from troth.splitting.part import Part
from troth.sql.values import CONTAINERS

Row = dict[str, Any]
_Item = tuple[bool, list[Row]]
"""What a resource yielded: whether that was a single row, and its rows."""

_PAGE = 5_000
_SURPLUS = "_troth_surplus"
"""The fields beyond the header's, which `csv.DictReader` gives under the key None."""
_normalized = lru_cache(maxsize=10_000)(normalized)


class Spool:
    """The items of a load on disk: as they came, as text for the checks, and at last as the two parts."""

    def __init__(self, table: Table) -> None:
        self._columns = {normalized(name): (name, column) for name, column in declared_columns(table).items()}
        self._types = {key: meant_type(column) for key, (_, column) in self._columns.items()}
        self._items: list[_Item] = []
        self._texts: list[str] = []
        self._sorted = 0
        self._readers: dict[str, list[str]] = {}
        """For each column, the keys of the checks that have rejected rows for its values."""
        self.is_waiting = False
        """Whether some rows are not sorted yet."""
        self.seen: dict[str, None] = {}
        """The names of all columns, as dlt will load them."""
        self.ragged = 0
        self.has_valid = False

    def add(self, item: Any) -> None:
        rows = list(_rows_in(item))
        self._items.append((isinstance(item, Mapping) or hasattr(item, "model_dump"), rows))
        for flat in map(self._flat, rows):
            self.seen |= dict.fromkeys(flat)
            self.ragged += _SURPLUS in flat
            if _SURPLUS not in flat:
                self._texts.append(json.dumps(self._as_texts(flat)) + "\n")
        self.is_waiting = True
        if len(self._texts) >= _PAGE:
            self._flush()

    def records(self) -> Records:
        """All rows so far. One may leave out an optional column, and so may all."""
        self._flush()
        present = [name for key, (name, c) in self._columns.items() if key in self.seen or c.is_optional]
        return Records(self._file("texts"), present or [_SURPLUS])

    def sort(self, part: Part) -> None:
        """Give the waiting rows their verdicts. Those of the earlier ones cannot have changed."""
        assert isinstance(part.engine, Frames)
        # dlt converts the text of what has more digits than DuckDB holds.
        typed = {normalized(name): each for name, each in conversions(part).items() if not each.lost}
        values = (
            each.value.sql if each.value.meant in CONTAINERS else f"if({REASONS} = '', {each.sql}, NULL)"
            for each in typed.values()
        )
        marked = f"(SELECT *, {part.reasons} AS {REASONS} FROM {part.marked})"
        query = f"SELECT {', '.join([REASONS, *values])} FROM {marked}{part.order_by}"
        verdicts, number = part.engine.sandbox.stream(query), 0
        ragged = (unparsed_reason(part.table) + "has more fields than the header",)
        for name in ("valid", "rejected"):
            self._file(name).write_bytes(b"")
        for page in self._pages("came"):
            valid, rejected = list[_Item](), list[Row]()
            for is_single, rows in page:
                valid.append((is_single, []))
                for row in rows:
                    number, (reasons, *found) = number + 1, ragged if None in row else next(verdicts)
                    if number > self._sorted and reasons:
                        texts = {name: _as_text(value) for name, value in self._flat(row).items()}
                        rejected.append(texts | {REASONS: reasons, ROW: number})
                    elif number > self._sorted:
                        valid[-1][1].append(self._typed(row, dict(zip(typed, found, strict=True))))
            self._append("valid", valid)
            self._append("rejected", rejected)
        self._sorted, self.is_waiting, self.has_valid = number, False, bool(part.valid)
        self._readers = {
            key: [check.promise.key for check in part.checks if _reads(check, column)]
            for key, (_, column) in self._columns.items()
        }

    def valid_items(self) -> Iterator[Row | list[Row]]:
        """The last round's valid rows, singly or in lists, as they came. A transformer may count on that."""
        for page in self._pages("valid"):
            yield from (rows[0] if is_single else rows for is_single, rows in page if rows)

    def rejected_pages(self) -> Iterator[list[Row]]:
        return self._pages("rejected")

    def is_bad_value(self, name: str, value: Any) -> bool:
        """Whether each row that has this value in this column was rejected by a check that reads it."""
        if (text := _as_text(value)) is None:
            return False
        keys = [f"{key}: " for key in self._readers.get(name, ())]
        holders = (row for page in self.rejected_pages() for row in page if row.get(name) == text)
        blamed = sum(any(key in row[REASONS] for key in keys) for row in holders)
        came = (self._flat(row) for page in self._pages("came") for _, rows in page for row in rows)
        return bool(blamed) and blamed == sum(_as_text(row.get(name)) == text for row in came)

    def _flat(self, row: Mapping[Any, Any], prefix: str = "") -> Row:
        """The values under dlt's names. An object that the contract lists as `address__zip` is opened."""
        flat: Row = {}
        for key, value in row.items():
            name = _SURPLUS if key is None else prefix + _normalized(str(key))
            if isinstance(value, Mapping) and name not in self._columns:
                flat |= self._flat(value, f"{name}__")
            elif name not in ADDED:
                flat[name] = value
        return flat

    def _typed(self, row: Mapping[Any, Any], values: Row, prefix: str = "") -> Row:
        """The row under its own keys, with these values. That of an object or a list is only its text."""
        typed: Row = {}
        for key, came in row.items():
            name = prefix + _normalized(str(key))
            if isinstance(came, Mapping) and name not in self._columns:
                typed[key] = self._typed(came, values, f"{name}__")
            elif self._types.get(name) in CONTAINERS and values.get(name) is not None:
                typed[key] = json.loads(came) if isinstance(came, str) else came
            elif name not in ADDED:
                typed[key] = values.get(name, None if _is_missing(came) else came)
        return typed

    def _as_texts(self, flat: Row) -> dict[str, str | None]:
        """An empty text is NULL where it could be no value, as it comes from a CSV reader."""
        texts = {}
        for key, (name, _) in self._columns.items():
            text = _as_text(flat.get(key))
            texts[name] = None if text == "" and self._types[key] not in (None, Logical.STRING) else text
        return texts

    def _flush(self) -> None:
        self._append("came", self._items)
        with self._file("texts").open("a", encoding="ascii") as file:
            file.writelines(self._texts)
        self._items, self._texts = [], []

    @cached_property
    def _folder(self) -> tempfile.TemporaryDirectory[str]:
        """It goes when the spool does."""
        return tempfile.TemporaryDirectory(prefix="troth-")

    def _file(self, name: str) -> Path:
        return Path(self._folder.name, name)

    def _append(self, name: str, page: list[Any]) -> None:
        with self._file(name).open("ab") as stream:
            pickle.dump(page, stream)

    def _pages(self, name: str) -> Iterator[list[Any]]:
        with self._file(name).open("rb") as stream:
            while stream.peek(1):
                if page := pickle.load(stream):
                    yield page


def _reads(check: Check, column: Column) -> bool:
    if isinstance(check.measure, m.Query):
        return bool(re.search(rf"\b{re.escape(str(column.field))}\b", check.measure.sql, re.IGNORECASE))
    return column.field in m.fields_of(check.measure)


def _rows_in(item: Any) -> Iterator[Row]:
    """The rows of what a resource yields: one, a list of them, or a data frame."""
    if isinstance(item, list):
        for each in item:
            yield from _rows_in(each)
    elif package_of(item) == "pandas":
        yield from item.to_dict("records")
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


def _is_missing(value: Any) -> bool:
    """pandas, through which dlt reads CSV, has three more ways to say so."""
    is_nan = isinstance(value, float) and math.isnan(value)
    return value is None or is_nan or type(value).__name__ in ("NAType", "NaTType")


def _as_text(value: Any) -> str | None:
    """The text that dlt would load."""
    if isinstance(value, Enum):
        return _as_text(value.value)
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if _is_missing(value):
        return None
    if isinstance(value, date | time):
        return value.isoformat()
    return json.dumps(value, default=str) if isinstance(value, bool | Mapping | list | tuple) else str(value)
