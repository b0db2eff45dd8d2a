"""On random feeds and on every way of splitting: the parts are the input, and each reason is true."""

import csv
import json
import random
import re
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import troth
from tests.support import contract, delta, excel, write
from tests.support.dbt import DUCKDB_TARGET, dbt, postgres_target, project
from tests.support.servers import spark_server

BODY = """
schema:
- name: orders
  customProperties: [{property: dbtSplit, value: true}]
  properties:
  - {name: tag, logicalType: integer}
  - {name: id, logicalType: integer, primaryKey: true}
  - {name: code, logicalType: string, unique: true, logicalTypeOptions: {pattern: "^[a-z]+$"}}
  - {name: qty, logicalType: integer, required: true, logicalTypeOptions: {minimum: 0}}
  - {name: country, logicalType: string, enum: [{value: DE}, {value: FR}]}
  - {name: day, logicalType: date}
  - {name: customer, logicalType: integer, relationships: [{to: customers.id}]}
  - name: note
    logicalType: string
    quality: [{id: mostly, metric: nullValues, mustBeLessThan: 99, unit: percent}]
  quality:
  - {id: small, type: sql, query: "SELECT COUNT(*) FROM {object} WHERE {object}.qty / 1 > 90", mustBe: 0}
  - {id: some, type: sql, query: "SELECT COUNT(*) FROM {object} WHERE qty = 7", mustBe: 0, severity: warning}
- name: customers
  customProperties: [{property: dbtSplit, value: true}]
  properties:
  - {name: tag, logicalType: integer}
  - {name: id, logicalType: integer, primaryKey: true}
  - {name: name, logicalType: string, required: true}
"""
KEYS = {"orders": {"id": "id__field_primary_key_unique", "code": "code__field_unique"}}
KEYS["customers"] = {"id": "id__field_primary_key_unique"}
NOTES = [None, "plain", 'a "b", c', "two\nlines", "=1+1", "Zoë"]


def feed(seed):
    """Rows of text, as a partner might send them. `tag` tells each row from the others."""
    pick = random.Random(seed)

    def mostly(good, *bad):
        return pick.choice(bad) if pick.random() < 0.12 else good

    customers = [
        {"tag": str(n), "id": mostly(str(n), "1", "x", None), "name": mostly("Ann", None)}
        for n in range(1, 16)
    ]
    orders = [
        {
            "tag": str(n),
            "id": mostly(str(pick.randrange(200)), "two", None),
            "code": mostly("".join(pick.choices("abcdefghijklm", k=2)), "A1", None),
            "qty": mostly(str(pick.randrange(100)), "-4", "two", "2.5", None),
            "country": mostly("DE", "XX", "de", None),
            "day": mostly("2024-02-29", "2023-02-29", "soon", None),
            "customer": mostly(str(pick.randrange(1, 16)), "99", None),
            "note": pick.choice(NOTES),
        }
        for n in range(1, 121)
    ]
    return {"orders": orders, "customers": customers}


def whole(text):
    return int(text) if text and re.fullmatch(r"-?\d+", text) else None


def faults(table, row, customers):
    """The promises that a row breaks by itself, worked out without troth."""
    found = {
        "id__field_type": row["id"] and whole(row["id"]) is None,
        "id__field_primary_key_required": row["id"] is None,
        "name__field_required": table == "customers" and row["name"] is None,
    }
    if table == "orders":
        found |= {
            "code__field_regex": row["code"] == "A1",
            "qty__field_type": row["qty"] and whole(row["qty"]) is None,
            "qty__field_required": row["qty"] is None,
            "qty__field_minimum": (whole(row["qty"]) or 0) < 0,
            "country__field_enum": row["country"] in ("XX", "de"),
            "day__field_type": row["day"] in ("2023-02-29", "soon"),
            "customer__customers__id__field_relationships": row["customer"]
            and row["customer"] not in customers,
            "small": (whole(row["qty"]) or 0) > 90,
        }
    return {key for key, is_broken in found.items() if is_broken}


def require_true(rows, parts):
    """`parts` has each table's valid rows and its rejected ones, as dictionaries."""
    customers = {str(row["id"]) for row in parts["customers"][0]}
    for table, (valid, rejected) in parts.items():
        given = {row["tag"]: row for row in rows[table]}
        assert sorted(int(row["tag"]) for row in (*valid, *rejected)) == sorted(map(int, given))
        assert valid and rejected
        for row in valid:
            assert not faults(table, given[str(row["tag"])], customers)
            assert {name: None if value is None else str(value) for name, value in row.items()} == given[
                str(row["tag"])
            ]
        for column in KEYS[table]:
            values = [row[column] for row in valid if row[column] is not None]
            assert len(values) == len(set(values))
        for row in rejected:
            came = given[str(row["tag"])]
            assert {name: None if row[name] is None else str(row[name]) for name in came} == came
            repeated = {
                key
                for column, key in KEYS[table].items()
                if came[column]
                and any(str(v[column]) == came[column] and int(v["tag"]) < int(came["tag"]) for v in valid)
            }
            named = re.findall(rf"(?:^|; ){table}__(\w+): expected", row["_troth_reasons"])
            assert set(named) == faults(table, came, customers) | repeated


def as_arrow(rows):
    return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(rows[0], pa.string())))


def save(format, table, rows):
    """The rows in two files, where the format allows."""
    Path(table).mkdir()
    for number, half in enumerate((rows[:7], rows[7:])):
        if format == "csv":
            with Path(table, f"{number}.csv").open("w", newline="", encoding="cp1252") as file:
                csv.writer(file, delimiter=";").writerows([rows[0], *map(dict.values, half)])
        elif format == "xlsx":
            cells = [list(rows[0]), *([*row.values()] for row in half)]
            excel.save(cells, name=f"{table}/{number}.xlsx", strings_to_formulas=False)
        else:  # where a number is written as one, and a word is not
            numbers = ("tag", "id", "qty", "customer")
            typed = [
                row | {k: whole(v) for k, v in row.items() if k in numbers and whole(v) is not None}
                for row in half
            ]
            text = json.dumps(typed, indent=1) if format == "json" else "\n\n".join(map(json.dumps, typed))
            write(f"{table}/{number}.{format}", text)


def read(path):
    return pq.read_table(path).to_pylist() if path.suffix == ".parquet" else [*map(json.loads, path.open())]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("format", ["csv", "xlsx", "jsonl", "json"])
def test_text_files(format, seed):
    rows = feed(seed)
    for table in rows:
        save(format, table, rows[table])
    path = contract(BODY, servers=())
    report = troth.split(path, data="{table}", valid="out/{table}.parquet", rejected="{table}.jsonl")
    require_true(rows, {table: (read(report.valid[table]), read(report.rejected[table])) for table in rows})
    assert report.run.result != "failed" and troth.test(path, data="out/{table}.parquet")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("format", ["parquet", "delta"])
def test_typed_files(format, seed):
    def fits(table, row):
        return not any(key.endswith("field_type") for key in faults(table, row, ()))

    rows = {table: [row for row in each if fits(table, row)] for table, each in feed(seed).items()}
    types = {**dict.fromkeys(("tag", "id", "qty", "customer"), pa.int64()), "day": pa.date32()}
    for table, each in rows.items():
        Path(table).mkdir()
        typed = as_arrow(each).cast(pa.schema({name: types.get(name, pa.string()) for name in each[0]}))
        if format == "delta":
            delta.save(typed, table)
        else:
            pq.write_table(typed[:7], f"{table}/0.parquet")
            pq.write_table(typed[7:], f"{table}/1.parquet", row_group_size=10)
    path = contract(BODY, servers=())
    report = troth.split(path, data="{table}", valid="out/{table}.parquet", rejected="{table}.parquet")
    parts = {table: (read(report.valid[table]), read(report.rejected[table])) for table in rows}
    for row in (row for _, rejected in parts.values() for row in rejected):
        row.update({name: str(value) for name, value in row.items() if value is not None})
    require_true(rows, parts)
    assert troth.test(path, data="out/{table}.parquet")


FRAMES = {
    "arrow": (as_arrow, pa.Table.to_pylist),
    "polars": (lambda rows: pl.from_arrow(as_arrow(rows)), pl.DataFrame.to_dicts),
    "pandas": (
        lambda rows: pd.DataFrame(rows, index=range(500, 500 - len(rows), -1)),
        lambda frame: [
            {name: value.date() if isinstance(value, pd.Timestamp) else value for name, value in row.items()}
            for row in pa.Table.from_pandas(frame, preserve_index=False).to_pylist()
        ],
    ),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", FRAMES)
def test_frames(kind, seed):
    rows, (make, unmake), path = feed(seed), FRAMES[kind], contract(BODY, servers=())
    report = troth.split(path, data={table: make(each) for table, each in rows.items()})
    parts = {table: (unmake(report.valid[table]), unmake(report.rejected[table])) for table in rows}
    for row in parts["orders"][0]:
        row["day"] = row["day"] and f"{row['day']:%Y-%m-%d}"
    require_true(rows, parts)
    assert all(row["_troth_row"] == int(row["tag"]) for row in parts["orders"][1])
    assert troth.test(path, data=report.valid)


@pytest.mark.slow
@pytest.mark.skipif(not spark_server.is_installed(), reason=spark_server.INSTALL_HINT)
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_spark():
    rows, spark = feed(0), spark_server.session()
    frames = {
        table: spark.createDataFrame(
            [[*row.values()] for row in each], ", ".join(f"{c} string" for c in each[0])
        )
        for table, each in rows.items()
    }
    report = troth.split(contract(BODY, servers=()), data=frames)
    assert report.valid, report
    parts = {
        table: [[row.asDict() for row in side[table].collect()] for side in (report.valid, report.rejected)]
        for table in rows
    }
    require_true(rows, parts)
    assert all(row["_troth_row"] == int(row["tag"]) for row in parts["orders"][1])
    assert dict(report.valid["orders"].dtypes)["qty"] == "bigint"


@pytest.mark.slow
@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_dbt(engine, request):
    cluster = request.getfixturevalue("postgres") if engine == "postgres" else None
    models = {
        f"models/{table}{suffix}.sql": f"{{{{ split_{table}(source('raw', '{table}'), '{part}') }}}}"
        for table in KEYS
        for suffix, part in (("", "valid"), ("__rejected", "rejected"))
    }
    sources = "sources: [{name: raw, tables: [{name: orders}, {name: customers}]}]"
    project(
        models | {"models/raw.yml": sources}, postgres_target(cluster, "split") if cluster else DUCKDB_TARGET
    )
    contract(BODY.replace("- name: orders\n", "- name: orders\n  physicalType: view\n"), servers=())
    assert troth.dbt_sync()

    def connect():
        return cluster.connect(dbname="split") if cluster else duckdb.connect("data.duckdb")

    def rows_of(connection, name):
        found = connection.execute(f"select * from main.{name}")
        return [
            dict(zip((column[0] for column in found.description), row, strict=True))
            for row in found.fetchall()
        ]

    for seed in range(3):
        rows = feed(seed)
        for row in (*rows["orders"], *rows["customers"]):
            row["tag"] = str(1000 + int(row["tag"]))  # so that the order of their text is that of the feed
        with connect() as connection:
            connection.execute("create schema if not exists raw")
            for table, each in rows.items():
                columns, marks = (
                    ", ".join(f"{name} text" for name in each[0]),
                    ["%s" if cluster else "?"] * len(each[0]),
                )
                connection.execute(
                    f"create table if not exists raw.{table} ({columns}); delete from raw.{table}"
                )
                for row in reversed(each):
                    connection.execute(
                        f"insert into raw.{table} values ({', '.join(marks)})", [*row.values()]
                    )
        if not seed:  # the models are views
            built = dbt("build")
            assert built.returncode == 0, built.stdout
        with connect() as connection:
            require_true(
                rows, {t: (rows_of(connection, t), rows_of(connection, f"{t}__rejected")) for t in rows}
            )
