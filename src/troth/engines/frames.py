"""Data frames as tables. They have types, but one bad value turns a whole column into text."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import duckdb

from troth.base.errors import TrothError, Unreachable, Unsupported
from troth.contract.model import Logical, Table
from troth.contract.references import match_name
from troth.engines.duckdb import DuckDB
from troth.engines.files.columns import declared_among, meant_type
from troth.engines.files.digits import with_lost_digits
from troth.engines.files.sandbox import Sandbox
from troth.engines.files.views import with_view
from troth.engines.protocol import Located, Settings, Source
from troth.sql.flavor import Flavor
from troth.sql.flavors.duckdb import DUCKDB
from troth.sql.relation import FILE_INDEX, ROW_NUMBER, Absent, Inexact, Numbering, Relation
from troth.sql.types import KINDS, LOOSE_TEXT, TEMPORAL, Kind

_PACKAGES = ("psycopg", "pandas", "polars", "pyarrow", "pyspark")
_PANDAS_HAS_ONLY = {Logical.INTEGER: Kind.FLOAT, Logical.DATE: Kind.TIMESTAMP}
"""What pandas makes of whole numbers of which one is missing, and of dates."""


@dataclass(frozen=True)
class Records:
    """Rows that wait in a file of JSON Lines, with each value as text."""

    path: Path
    columns: Sequence[str]


def package_of(value: object) -> str:
    packages = [kind.__module__.partition(".")[0] for kind in type(value).__mro__]
    return next((name for name in packages if name in _PACKAGES), "")


def frame_for(table: Table, names: Sequence[str] | None, first: bool) -> str | Absent | Unsupported:
    """Which frame stands for a table. A lone one has no name, and takes the first table's."""
    if names is None:
        hint = "Pass a mapping from names to tables."
        return table.name if first else Unsupported("One table was given, and more are needed.", hint)
    known = [(name, name) for name in names]
    found = match_name(table.name, known) or match_name(table.physical_name, known)
    return found[0] if found else Absent(f"no table {table.name} among those given")


def by_value(relation: Relation, table: Table, flavor: Flavor) -> list[str]:
    """The columns of text that the contract gives a type of which text says nothing. Each value is judged."""
    found = []
    for name, column in declared_among(list(relation.columns), table).items():
        stored, promised = relation.columns[name], flavor.type(column.field.physical or "")
        is_other = meant_type(column) not in (None, Logical.STRING) and promised.kind is not Kind.TEXT
        is_narrower = promised.name in ("uuid", "varchar", "char") and promised != stored
        if stored.kind is Kind.TEXT and (is_other or is_narrower):
            found.append(name)
    return found


def _standing_in(frame: Any, relation: Relation, table: Table) -> list[str]:
    """The columns whose type is only what pandas makes of the contract's, or of having no value at all."""
    found, positions = [], {name: position for position, name in enumerate(relation.columns)}
    for name, column in declared_among(list(relation.columns), table).items():
        kind, meant, field = relation.columns[name].kind, meant_type(column), column.field
        if meant and kind is not DUCKDB.type(field.physical or "").kind and kind not in KINDS[meant]:
            is_empty = kind is Kind.FLOAT and frame.iloc[:, positions[name]].isna().all()
            if is_empty or (kind is _PANDAS_HAS_ONLY.get(meant) and not field.format):
                found.append(name)
    return found


def _cut_times(frame: Any, relation: Relation) -> dict[str, list[Inexact]]:
    """The columns of a pandas frame whose nanoseconds DuckDB cuts off, as it does beside a zone."""
    reason, hint = "has nanoseconds and a zone, and DuckDB cuts those off", "Round it to microseconds."
    columns = ((name, frame.iloc[:, position]) for position, name in enumerate(relation.columns))
    return {
        name: [Inexact(reason, hint, TEMPORAL, keeps_text=True)]
        for name, values in columns
        if getattr(values.dtype, "tz", None)
        and relation.columns[name].size != (9,)
        and values.dt.nanosecond.any()
    }


class Frames(DuckDB):
    """One table for a contract that has one, or a mapping from names to tables."""

    def __init__(self, data: Any, settings: Settings) -> None:
        self.sandbox = Sandbox(settings)
        super().__init__(self.sandbox.connection, settings, owned=True)
        self.named = isinstance(data, Mapping)
        self.frames: dict[Table, Any] = {}
        """The frame that each table was found in."""
        # From a sample, DuckDB would take a column of objects for integers, and round the one that is not.
        self.connection.execute(f"SET pandas_analyze_sample = {2**62}")
        try:
            given = data if self.named else {"_given": data}
            self._given = {name: self._register(name, frame) for name, frame in given.items()}
        except (duckdb.Error, ImportError) as error:
            raise Unreachable(f"Cannot read the table: {str(error).splitlines()[0]}") from None
        self.sandbox.confine()

    def _register(self, name: str, frame: Any) -> Any:
        if isinstance(frame, Records):
            self.sandbox.create_view(name, f"FROM {self.sandbox.records(frame.path, frame.columns)}")
            return frame
        if package_of(frame) == "polars" and hasattr(frame, "collect"):
            frame = frame.collect()  # or each query would compute it again, from files that may have changed
        if package_of(frame) not in ("pandas", "polars") and not hasattr(frame, "num_rows"):
            # A stream can be read once, and would look empty, and so clean, to the second query.
            frame = import_module("pyarrow").table(frame)
        self.connection.register(name, frame)
        self.sandbox.reserve(name)
        return frame

    @contextmanager
    def snapshot(self, sources: Sequence[Source]) -> Iterator[dict[Source, Located]]:
        yield {source: self._frame(source, first=source is sources[0]) for source in sources}

    def close(self) -> None:
        self.sandbox.close()

    def _frame(self, source: Source, first: bool) -> Located:
        name = frame_for(source.table, list(self._given) if self.named else None, first)
        if not isinstance(name, str):
            return name
        name = name if self.named else "_given"
        if not isinstance(found := self._describe([("main", name)]), Relation):
            return found
        self.frames[source.table] = self._given[name]
        try:
            return self._for(source, replace(found, kind="table"))
        except TrothError as error:
            return error

    def _for(self, source: Source, relation: Relation) -> Relation:
        table, is_numbered = source.table, source.strictness == "numbered"
        frame = self.frames[table]
        loose = list(frame.columns) if isinstance(frame, Records) else by_value(relation, table, DUCKDB)
        if package_of(frame) == "pandas":
            loose += _standing_in(frame, relation, table)
            cut = _cut_times(frame, relation)
            loose, relation = [name for name in loose if name not in cut], replace(relation, inexact=cut)
        if not (loose or is_numbered):
            return relation
        selected = {name: DUCKDB.name(name) for name in relation.columns}
        selected |= {name: f"CAST({selected[name]} AS TEXT) AS {selected[name]}" for name in loose}
        numbers = f", 0 AS {FILE_INDEX}, row_number() OVER () AS {ROW_NUMBER}" if is_numbered else ""
        relation = replace(
            relation,
            sql=f"(SELECT {', '.join(selected.values()) or '*'}{numbers} FROM {relation.sql})",
            columns={**relation.columns, **dict.fromkeys(loose, LOOSE_TEXT)},
            numbering=Numbering() if is_numbered else None,
        )
        return with_view(with_lost_digits(relation, table, DUCKDB, self.fetch, loose), table, self.sandbox)
