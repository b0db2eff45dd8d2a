"""`troth.dlt_split`, in real dlt on DuckDB, under the freeze that `troth dlt sync` writes."""

from datetime import date
from enum import Enum

import duckdb
import pandas as pd
import pyarrow as pa
import pytest

import troth
from tests.support import contract

pytestmark = pytest.mark.slow

BODY = """
customProperties: [{property: dltSource, value: shop}]
schema:
- name: orders
  properties:
  - {name: id, logicalType: integer, primaryKey: true}
  - {name: qty, logicalType: integer, logicalTypeOptions: {minimum: 0}}
  - {name: ship_to__country, logicalType: string, enum: [{value: DE}]}
  - {name: day, logicalType: date}
  - {name: tags, logicalType: array, items: {logicalType: string}}
  - {name: _dlt_load_id, logicalType: string, required: true}
  quality:
  - {metric: rowCount, mustBeGreaterThan: 0}
  - {type: sql, query: "select count(*) from {object} where day > date '2050-01-01'", mustBe: 0}
"""


@pytest.fixture(autouse=True)
def dlt(monkeypatch, tmp_path):
    monkeypatch.setenv("RUNTIME__DLTHUB_TELEMETRY", "false")
    monkeypatch.setenv("DLT_DATA_DIR", str(tmp_path / "dlt"))
    contract(BODY, servers=[{"server": "dev", "type": "duckdb", "database": "data.duckdb", "schema": "raw"}])
    assert troth.dlt_sync()
    return pytest.importorskip("dlt")


@pytest.fixture
def load(dlt, tmp_path):
    def run(resource, **options):
        @dlt.source
        def shop():
            return troth.dlt_split(resource, "c.odcs.yaml", **options)

        destination = dlt.destinations.duckdb(str(tmp_path / "data.duckdb"))
        dlt.pipeline(
            "ingest", destination=destination, dataset_name="raw", import_schema_path="schemas/import"
        ).run(shop())

    return run


def rows(sql):
    with duckdb.connect("data.duckdb") as connection:
        return connection.execute(sql).fetchall()


@pytest.mark.parametrize("disposition", ["append", "merge", "replace"])
def test_good_rows_load_and_bad_ones_go_to_a_table_of_their_own(dlt, load, disposition):
    def orders():
        yield {"id": 1, "qty": "2", "shipTo": {"country": "DE"}, "day": date(2024, 1, 1), "tags": ["a"]}
        yield [
            {"id": 2, "qty": "two"},
            {"id": 3, "qty": -4, "shipTo": {"country": "XX"}},
            {"id": 4, "qty": ""},
        ]
        yield [{"id": 1, "qty": 9}, {"id": None, "day": "2024-01-01T10:00:00Z"}, {"id": 5, "tags": [1]}]

    hints = {
        "write_disposition": disposition,
        "primary_key": "id",
        "columns": {"qty": {"data_type": "bigint"}},
    }
    load(dlt.resource(orders, schema_contract="freeze", **hints))
    assert rows("select id, qty, ship_to__country, day, tags from raw.orders order by 1") == [
        (1, 2, "DE", date(2024, 1, 1), '["a"]'),
        (4, None, None, None, None),
    ]
    found = rows("select _troth_row, qty, day, _troth_reasons from raw.orders__rejected order by 1")
    assert [row[:2] for row in found] == [(2, "two"), (3, "-4"), (5, "9"), (6, None), (7, None)]
    assert found[3][2] == "2024-01-01T10:00:00Z" and found[1][3].count("expected") == 2
    assert troth.test()
    load(dlt.resource([{"id": 8}, {"id": "x"}], name="orders", **hints))
    load(dlt.resource([{"id": 9}], name="orders", **hints))
    assert rows("select count(*) from raw.orders__rejected") == [(6,)]


class Country(Enum):
    GERMANY = "DE"


def test_with_no_bad_row_there_is_no_table_of_them(dlt, load):
    load(dlt.resource([{"id": 1, "ship_to": {"country": Country.GERMANY}, "tags": []}], name="orders"))
    assert rows("select table_name from duckdb_tables() where table_name like 'orders%'") == [("orders",)]
    assert rows("select ship_to__country from raw.orders") == [("DE",)]


def test_a_split_resource_is_not_for_iterating(dlt):
    with pytest.raises(Exception, match="cannot be iterated"):
        list(troth.dlt_split(dlt.resource([{"id": 1}], name="orders"), "c.odcs.yaml"))


def test_the_resource_keeps_its_cursor(dlt, load):
    def source(last):
        @dlt.resource
        def orders(seen=dlt.sources.incremental("id")):  # noqa: B008
            yield from ({"id": id, "qty": 2 - id} for id in range(1, last + 1))

        return orders

    load(source(3))
    load(source(4))
    assert rows("select count(*), (select count(*) from raw.orders__rejected) from raw.orders") == [(2, 2)]


@pytest.mark.parametrize("day", ["n/a", "2062-01-01"])
def test_a_cursor_never_rests_on_a_rejected_value(dlt, load, day):
    @dlt.resource
    def orders(seen=dlt.sources.incremental("day")):  # noqa: B008
        yield [{"id": 1, "day": "2024-01-01"}, {"id": 2, "day": day}]

    with pytest.raises(Exception, match="the cursor `day`"):
        load(orders)


def test_what_dlt_could_not_load_is_rejected_and_nan_is_null(dlt, load):
    items = [{"id": 1, "qty": float("nan"), "day": pd.NaT}, {"id": 2**63}, {"id": 3, "day": "0000-01-01"}]
    load(dlt.resource(items, name="orders"))
    assert rows("select id, qty, day from raw.orders") == [(1, None, None)]
    assert "field_fits" in rows("select _troth_reasons from raw.orders__rejected where _troth_row = 2")[0][0]


@pytest.mark.parametrize(("parallelized", "is_loaded"), [(False, True), (True, True), (False, False)])
def test_what_follows_the_split_gets_the_valid_rows_as_they_came(dlt, parallelized, is_loaded):
    @dlt.resource(parallelized=parallelized)
    def orders(seen=dlt.sources.incremental("id")):  # noqa: B008
        yield from ({"id": id, "qty": 2 - id, "shipTo": {"country": "DE"}} for id in (1, 2, 3))

    @dlt.transformer
    def labels(order):
        yield {"text": f"{order['id']} {order['shipTo']['country']}"}

    split = troth.dlt_split(orders(), "c.odcs.yaml").add_filter(lambda order: order["id"] > 1)
    pipeline = dlt.pipeline("ingest", destination=dlt.destinations.duckdb("data.duckdb"), dataset_name="raw")
    pipeline.run([split, split | labels] if is_loaded else split | labels)
    assert rows("select text, (select list(id) from raw.orders__rejected) from raw.labels") == [
        ("2 DE", ["3"])
    ]


@pytest.mark.parametrize("page", [pa.table, pd.DataFrame])
def test_a_transformer_of_data_frames(dlt, load, page):
    @dlt.transformer
    def orders(id):
        yield page({"id": [id, 0], "qty": [None, 1.0]})

    load(dlt.resource([1, 2], name="pages") | orders)
    assert rows("select id, qty from raw.orders order by 1") == [(0, 1), (1, None), (2, None)]


def test_a_resource_that_orders_its_versions_keeps_the_last(dlt, load, caplog):
    versions = [{"id": 1, "qty": 1}, {"id": 1, "qty": 2}]
    columns = {"qty": {"dedup_sort": "desc"}}
    load(dlt.resource(versions, name="orders", write_disposition="merge", primary_key="id", columns=columns))
    assert rows("select qty from raw.orders") == [(2,)]
    assert "rejects no row for orders__id__field_primary_key_unique" in caplog.text


def test_an_order_of_versions_lets_no_duplicate_into_an_append(dlt, load):
    load(dlt.resource([{"id": 1}, {"id": 1}], name="orders", columns={"qty": {"dedup_sort": "desc"}}))
    assert rows("select count(*), (select count(*) from raw.orders__rejected) from raw.orders") == [(1, 1)]


@pytest.mark.parametrize(
    ("items", "options", "says"),
    [
        ([{"key": 1}], {}, "no such column"),
        ([{"id": 1}, {"id": "x"}], {"max_rejected": "10%"}, "more than --max-rejected 10%"),
        ([{"id": "x"}], {}, "left empty"),
        ([{"id": 1, "more": 1}], {}, "frozen|freeze"),
    ],
)
def test_what_fails_the_load_leaves_the_table(dlt, load, items, options, says):
    load(dlt.resource([{"id": 7}], name="orders"))
    with pytest.raises(Exception, match=says):
        load(dlt.resource(items, name="orders", write_disposition="replace"), **options)
    assert rows("select id from raw.orders") == [(7,)]
