"""Cases for `troth compare` that any engine can be given. DuckDB runs their SQL, and the engine gets the values."""

import os
from contextlib import ExitStack
from dataclasses import dataclass, field
from unittest import mock

import duckdb
import yaml

import troth
from tests.conformance.data import Data
from tests.conformance.warehouses import CannotHold
from tests.support import contract
from troth.contract.model import Table
from troth.engines.protocol import Settings, Source, Typing
from troth.engines.registry import Connections
from troth.project.servers import pinned_server
from troth.sql.flavors.duckdb import DUCKDB


@dataclass(frozen=True)
class Case:
    columns: str
    old: str
    new: str
    key: tuple
    rows: tuple
    """Added, removed and changed."""
    changes: dict = field(default_factory=dict)
    """By column, its changed values and its factor."""
    new_columns: str | None = None

    def sql(self, side):
        """What makes the table `t` of a side."""
        columns = (side == "new" and self.new_columns) or self.columns
        return f"create table t ({columns}); insert into t values {getattr(self, side)}"


_SAME = "(1, 'a', 1.50, date '2030-01-01', true), (2, null, null, null, null)"
GROUPS = {
    "plain": {
        "same": Case(
            "id int, note text, price decimal(9, 2), day date, paid boolean", _SAME, _SAME, ("id",), (0, 0, 0)
        ),
        "edited": Case(
            "id int, note text, cents int, share double",
            "(1, 'a', 1200, 0.3), (2, 'b', 250, 1), (3, null, 0, null), (4, 'd', 1, 1), (6, 'f', null, 2)",
            "(1, 'A', 120000, 0.1e0 + 0.2e0), (2, 'b ', 25000, 1), (3, '', 0, 0), (5, 'd', 1, 1), (6, 'f', null, 2)",
            ("id",),
            (1, 1, 3),
            {"note": (3, None), "cents": (2, 100), "share": (1, None)},
        ),
        "swapped": Case(
            "id int, n int", "(1, 5), (2, 6)", "(1, 6), (2, 5)", ("id",), (0, 0, 2), {"n": (2, None)}
        ),
        "retyped": Case(
            "id int, n bigint",
            "(1, 5), (2, 4111111111111111), (3, 1234567890123456789)",
            "(1, 5), (2, 4111111111111112), (3, 1234567890123456789)",
            ("id",),
            (0, 0, 2),
            {"n": (2, None)},
            new_columns="id int, n double",
        ),
        "null_keys": Case(
            "a int, b text, n int",
            "(1, null, 1), (1, 'x', 2), (1, 'X', 3)",
            "(1, null, 9), (1, 'x', 2), (1, 'X', 3)",
            ("a", "b"),
            (0, 0, 1),
            {"n": (1, None)},
        ),
        "bags": Case(
            "kind text, amount decimal(9, 2)",
            "('a', 1200), ('a', 1200), (null, 50), ('b', null)",
            "('a', 12), ('a', 12), (null, 0.5), ('b', null)",
            (),
            (3, 3, 0),
            {"amount": (3, 0.01)},
        ),
        "noisy_bags": Case(
            "kind text, share double",
            "('a', 0.3), ('b', 1)",
            "('a', 0.1e0 + 0.2e0), ('b', 1), ('b', 1)",
            (),
            (1, 0, 0),
        ),
    },
    "nan": {
        "odd": Case(
            "id int, x double",
            "(1, 'nan'), (2, 'inf'), (3, 'nan'), (4, 'inf')",
            "(1, 'nan'), (2, 'inf'), (3, '1'), (4, '-inf')",
            ("id",),
            (0, 0, 2),
            {"x": (2, None)},
        )
    },
    "nested": {
        "deep": Case(
            "id int, tags text[], place struct(city text, zip int)",
            "(1, ['a', 'b'], {city: 'x', zip: 1}), (2, ['a'], {city: 'y', zip: 2}), (3, ['c'], {city: 'z', zip: 3})",
            "(1, ['b', 'a'], {city: 'x', zip: 1}), (2, ['a'], {city: 'y', zip: 9}), (3, ['c'], {city: 'z', zip: 3})",
            ("id",),
            (0, 0, 2),
            {"tags": (1, None), "place": (1, None)},
        )
    },
}


def check(warehouse):
    """Assert each case that the engine can hold. Every engine holds the plain ones."""
    for group, cases in GROUPS.items():
        with ExitStack() as stack:
            stack.enter_context(mock.patch.dict(os.environ, warehouse.environment))
            try:
                servers = [_loaded(warehouse, group, side, stack) for side in ("old", "new")]
            except CannotHold:
                assert group != "plain"
                continue
            tables = [_table(name, case) for name, case in cases.items()]
            path = contract(yaml.safe_dump({"schema": tables}), servers=servers)
            engine = "spark" if getattr(warehouse, "args", ()) else None
            report = troth.compare(
                path, server="new", against="old", engine=engine, include_failed_samples=True
            )
            for found, case in zip(report.tables, cases.values(), strict=True):
                _assert_as_expected(found, case, report)
            if group == "plain" and not engine:
                _assert_types_of_a_query(servers[0])


def _assert_as_expected(found, case, report):
    assert not found.error, report
    assert (found.rows.added, found.rows.removed, found.rows.changed) == case.rows, report
    assert {each.name.lower(): (each.changed, each.factor) for each in found.columns} == case.changes, report
    if case.key:
        assert (
            tuple(len(found.samples.get(kind, ())) for kind in ("added", "removed", "changed")) == case.rows
        ), report
    if found.table == "edited":
        assert {name.lower(): sums for name, sums in found.sums.items()}["cents"] == (1451, 145001), report


def _assert_types_of_a_query(keys):
    """The gate asks an engine for the columns of a model's SQL. They are of the kinds that its table has."""
    server = pinned_server({key: str(value) for key, value in keys.items()})
    with Connections(Settings(os.environ, 600, in_utc=False)) as connections:
        if isinstance(engine := connections.engine(server), Typing):
            source = Source(Table("same", "same", "same", (), server.node), server)
            with engine.snapshot([source]) as located:
                table = located[source]
                asked = engine.columns_of(f"WITH _all AS (SELECT * FROM {table.sql}) SELECT * FROM _all")
            assert [(n, t.kind) for n, t in asked.items()] == [(n, t.kind) for n, t in table.columns.items()]


def _loaded(warehouse, group, side, stack):
    fold = warehouse.flavor.fold
    schema = fold(f"troth_{group}_{side}")
    tables = [_data(fold(name), case, side, fold) for name, case in GROUPS[group].items()]
    warehouse.load(schema, tables)
    stack.callback(warehouse.drop, schema)
    return {"server": side, **warehouse.server(schema)}


def _data(name, case, side, fold):
    with duckdb.connect() as database:
        database.execute(case.sql(side))
        columns = {
            fold(column): DUCKDB.type(type) for column, type, *_ in database.sql("describe t").fetchall()
        }
        return Data(name, columns, database.sql("from t").fetchall(), is_view=False, ignores_case=False)


def _table(name, case):
    columns = _data(name, case, "old", str).columns
    return {"name": name, "properties": [{"name": each, "primaryKey": each in case.key} for each in columns]}
