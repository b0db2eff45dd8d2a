"""After any run of changes to a table and its contract, `--incremental` gives the verdict of a full run."""

import itertools
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

import troth
from tests.support import contract
from tests.support.postgres import own_schema

STEPS = 25
NOW = datetime.now(UTC).replace(tzinfo=None, microsecond=0)
SCHEMAS = {
    "orders": pa.schema(
        {
            "id": pa.int64(),
            "customer": pa.int64(),
            "amount": pa.int64(),
            "note": pa.string(),
            "placed": pa.timestamp("us"),
        }
    ),
    "customers": pa.schema({"id": pa.int64()}),
}


class Files:
    """A folder for each table, and a file for each batch."""

    hides_updates = False

    def __init__(self, format):
        self.format = format
        self.server = {"server": "dev", "type": "local", "path": "{model}", "format": format}

    def put(self, table, name, rows):
        Path(table).mkdir(exist_ok=True)
        batch = pa.Table.from_pylist(rows, SCHEMAS[table])
        duckdb.from_arrow(batch).query("b", f"COPY b TO '{table}/{name}.{self.format}'")

    def replace(self, table, name, old, rows):
        self.put(table, name, rows)

    def remove(self, table, name, old):
        Path(table, f"{name}.{self.format}").unlink()


class Delta(Files):
    def put(self, table, name, rows):
        batch = pa.Table.from_pylist(rows, SCHEMAS[table])
        write_deltalake(table, batch.append_column("batch", [[name] * len(rows)]), mode="append")

    def replace(self, table, name, old, rows):
        self.remove(table, name, old)
        self.put(table, name, rows)

    def remove(self, table, name, old):
        DeltaTable(table).delete(f"batch = {name}")


class Database:
    hides_updates = True

    def __init__(self, connection, server):
        self.execute, self.server = connection.execute, server
        self.execute("""
            create table orders (id int, customer int, amount int, note text, placed timestamp, batch int);
            create table customers (id int, batch int)""")

    def put(self, table, name, rows):
        spelt = (
            ["null" if value is None else f"'{value}'" for value in (*row.values(), name)] for row in rows
        )
        self.execute(f"insert into {table} values ({'), ('.join(map(', '.join, spelt))})")

    def replace(self, table, name, old, rows):
        self.remove(table, name, old)
        self.put(table, name, rows)

    def remove(self, table, name, old):
        self.execute(f"delete from {table} where batch = {name}")


class Reopened:
    """A DuckDB file, which troth can open only while nothing writes to it."""

    def execute(self, sql):
        with duckdb.connect("data.duckdb") as connection:
            connection.execute(sql)


class Shop:
    """Orders and their customers. Each public method is one thing that may happen between two runs."""

    def __init__(self, store, seed):
        self.store, self.random, self.numbers = store, random.Random(seed), itertools.count(1)
        self.batches = {"orders": {}, "customers": {}}
        self.clock = NOW - timedelta(hours=4 * STEPS + 12)
        self.promises = {"minimum": 0, "share": 30, "rule": "amount > 900", "key": True, "latency": 3}
        self._put("customers", [{"id": id} for id in range(1, 4)])
        self.append()
        self._write_contract()

    def append(self):
        self.clock += timedelta(hours=4)
        self._put("orders", [self._order(self.clock - timedelta(hours=n)) for n in range(3)])

    def append_a_fault(self):
        self.clock += timedelta(hours=4)
        self._put("orders", [self._order(self.clock), self._spoilt(self._order(self.clock))])

    def come_late(self):
        row = self._order(self.clock - timedelta(hours=self.random.choice([0.5, 9, 900])))
        self._put("orders", [self.random.choice([row, self._spoilt(row)])])

    def come_without_a_time_or_from_the_future(self):
        row = self._order(self.random.choice([None, NOW + timedelta(days=9)]))
        self._put("orders", [self.random.choice([row, self._spoilt(row)])])

    def mend(self):
        for name, rows in self.batches["orders"].items():
            if any(row["note"] == "spoilt" for row in rows):
                self._replace(
                    name, [self._order(row["placed"]) if row["note"] == "spoilt" else row for row in rows]
                )

    def spoil_an_old_row(self):
        name, rows = self.random.choice(list(self.batches["orders"].items()))
        self._replace(name, [self._spoilt(rows[0]), *rows[1:]])
        if self.store.hides_updates:  # the one lag, which the next full run ends
            troth.test(record=True)

    def delete_orders(self):
        self._remove("orders")

    def add_a_customer(self):
        self._put("customers", [{"id": self.random.choice([99, 100 + next(self.numbers)])}])

    def delete_customers(self):
        self._remove("customers")

    def edit_a_promise(self):
        choices = {
            "minimum": [0, 20],
            "share": [5, 30, 60],
            "rule": ["amount > 900", "amount > 80", "note = 'spoilt'"],
            "key": [True, False],
            "latency": [1, 3, 9],
        }
        name = self.random.choice(list(choices))
        self.promises[name] = self.random.choice(choices[name])
        self._write_contract()

    def stand_still(self):
        pass

    def _order(self, placed):
        note, amount = self.random.choice([None, "a", "b", "c"]), self.random.randrange(100)
        customer = self.random.choice(
            [row["id"] for rows in self.batches["customers"].values() for row in rows]
        )
        return {
            "id": next(self.numbers),
            "customer": customer,
            "amount": amount,
            "note": note,
            "placed": placed,
        }

    def _spoilt(self, row):
        taken = self.random.choice([each["id"] for rows in self.batches["orders"].values() for each in rows])
        faults = [{"id": taken}, {"id": None}, {"customer": 99}, {"amount": -1}, {"amount": 999}]
        return row | self.random.choice(faults) | {"note": "spoilt"}

    def _put(self, table, rows):
        name = next(self.numbers)
        self.batches[table][name] = rows
        self.store.put(table, name, rows)

    def _replace(self, name, rows):
        self.store.replace("orders", name, self.batches["orders"][name], rows)
        self.batches["orders"][name] = rows

    def _remove(self, table):
        if len(batches := self.batches[table]) > 1:
            name = self.random.choice(list(batches))
            self.store.remove(table, name, batches.pop(name))

    def _write_contract(self):
        body = """
        schema:
        - name: orders
          properties:
          - {{name: id, logicalType: integer, required: true, unique: {key}}}
          - {{name: customer, logicalType: integer, relationships: [{{to: customers.id}}]}}
          - {{name: amount, logicalType: integer, logicalTypeOptions: {{minimum: {minimum}}}}}
          - {{name: note, logicalType: string, quality: [{{metric: nullValues, mustBeLessThan: {share}, unit: percent, severity: warning}}]}}
          - {{name: placed, logicalType: timestamp, partitioned: true}}
          quality:
          - {{metric: rowCount, mustBeLessThan: 30}}
          - {{id: counted, type: sql, query: "SELECT count(*) FROM {{object}} WHERE {rule}", mustBe: 0}}
          {more}
        - name: customers
          properties: [{{name: id, logicalType: integer}}]
        slaProperties:
        - {{property: latency, value: {latency}, unit: d, element: orders}}
        - {{property: retention, value: 30, unit: d, element: orders}}
        """
        whole = '- {id: whole, type: sql, query: "SELECT max(amount) FROM {object}", mustBeLessThan: 500}'
        more = whole if self.promises["latency"] == 9 else ""
        contract(body.format(**self.promises, more=more), servers=[self.store.server])


@pytest.fixture(params=["parquet", "csv", "json", "delta", "duckdb", "postgres"])
def store(request, monkeypatch):
    if request.param == "postgres":
        for db in own_schema(request.getfixturevalue("postgres"), monkeypatch):
            yield Database(db, db.server)
    elif request.param == "duckdb":
        yield Database(Reopened(), {"server": "dev", "type": "duckdb", "database": "data.duckdb"})
    else:
        yield (Delta if request.param == "delta" else Files)(request.param)


def verdicts(report, with_numbers):
    (run,) = report.runs
    assert not run.error and not run.counts["error"], report
    return {
        each.promise.key: (each.status, each.observed if with_numbers or each.status != "passed" else None)
        for each in run.outcomes
    }


@pytest.mark.parametrize("seed", range(2))
def test_after_each_step_the_verdict_is_that_of_a_full_run(store, seed):
    shop, story, read_in_part = Shop(store, seed), [], 0
    events = [name for name in vars(Shop) if not name.startswith("_")] + ["append"] * 5 + ["mend"]
    troth.test(incremental=True)
    for _ in range(STEPS):
        story.append(shop.random.choice(events))
        getattr(shop, story[-1])()
        new, whole = troth.test(incremental=True), troth.test()
        # In a database, a mended row is still counted for as long as its check passes even so.
        assert verdicts(new, not store.hides_updates) == verdicts(whole, not store.hides_updates), story
        (orders,) = (each for each in new.runs[0].readings if each.table == "orders")
        read_in_part += orders.read_whole < new.runs[0].as_of.timestamp()
    assert read_in_part > STEPS / 4
