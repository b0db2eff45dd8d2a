"""A contract in the making, and the account of what its source says that it does not."""

import json
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Any

from troth.base import limits
from troth.base.errors import TrothError
from troth.base.text import one_line
from troth.base.textfile import read_text
from troth.drafting.builder import Data

RECURSIVE = "The type contains itself, which a contract cannot express."
_DEEPEST = limits.DEPTH // 4  # a level of properties takes two levels of YAML


@dataclass
class Draft:
    """The parts of a contract that a reader has found so far."""

    tables: list[Data] = field(default_factory=list)
    servers: list[Data] = field(default_factory=list)
    left_out: list[tuple[str, str]] = field(default_factory=list)
    """The things that the contract cannot say, each after its place in the source."""
    notes: list[str] = field(default_factory=list)
    _columns: int = 0

    def add_table(self, name: str, record: Data) -> None:
        """Add a table that was read as if it were a column of type `object`."""
        self.tables.append({"name": name, **{key: record.get(key) for key in ("description", "properties")}})

    def leave_out(self, where: str, what: str) -> None:
        what = one_line(what)
        self.left_out.append((where, what if len(what) <= 200 else f"{what[:199]}…"))

    def count_column(self, where: str, depth: int) -> None:
        """Count a column against the limits. Definitions that use each other twice grow exponentially."""
        self._columns += 1
        if self._columns > limits.COLUMNS:
            raise TrothError(f"The source has more than the limit of {limits.COLUMNS:,} columns.")
        if depth > _DEEPEST:
            raise TrothError(f"{where} nests deeper than the limit of {_DEEPEST}.")


def read_json(path: Path) -> Any:
    """The data of a JSON file, with exact numbers."""
    try:
        return json.loads(read_text(path), parse_float=Decimal, parse_constant=Decimal)
    except json.JSONDecodeError as error:
        raise TrothError(f"{path}:{error.lineno} is not valid JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise TrothError(f"{path} nests too deeply, or holds a number too long, to be read.") from None


def name_of(path: Path) -> str:
    return path.name.split(".")[0] or "data"
