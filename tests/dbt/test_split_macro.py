"""The macro that sync writes for `dbtSplit`. `tests/splitting/test_is_true.py` holds it to the others' verdicts."""

import re
from pathlib import Path

import duckdb
import jinja2
import pytest

import troth
from tests.support import contract, database
from tests.support.dbt import PLACES, dbt, project

MACRO = Path("macros/troth/c/split_orders.sql")
MODELS = {
    "models/raw.yml": "sources: [{name: main, tables: [{name: feed}]}]",
    "models/orders.sql": "{{ split_orders(source('main', 'feed'), 'valid', order_by='seen desc') }}",
    "models/orders__rejected.sql": "{{ split_orders(source('main', 'feed'), 'rejected', order_by='seen desc') }}",
}
ID = "{name: id, physicalType: integer, primaryKey: true}"


def sync(*columns, value="true", more="", servers=(), **flags):
    table = f"name: orders, customProperties: [{{property: dbtSplit, value: {value}}}], {more}"
    contract(f"schema: [{{{table} properties: [{', '.join(columns or [ID])}]}}]", servers=servers)
    return troth.dbt_sync(**flags)


def built(*tables):
    done = dbt("build")
    assert done.returncode == 0, done.stdout
    with duckdb.connect("data.duckdb") as connection:
        return [connection.execute(f"from {table} order by all").fetchall() for table in tables]


def test_the_macro_comes_and_goes_with_its_property():
    project(MODELS)
    assert "split_orders(ref('...'), 'valid')" in sync().notes[0] and troth.dbt_sync(check=True)
    MACRO.write_text(MACRO.read_text().replace("= 0", "= 1"))
    assert not troth.dbt_sync(check=True)
    (own := MACRO.with_name("own.sql")).write_text("{% macro own() %}{% endmacro %}")
    assert sync(value="false") and not MACRO.exists() and own.exists()


def test_the_macro_s_own_collation_changes_no_later_sync():
    project(MODELS)
    assert sync(ID, "{name: code, logicalType: string, unique: true}") and troth.dbt_sync(check=True)


def test_a_relationship_to_itself_is_named_as_left_out():
    project(MODELS)
    report = sync(ID, "{name: boss, physicalType: integer, relationships: [{to: orders.id}]}")
    assert "split_orders rejects no row for orders__boss__orders__id__field_relationships." in report.notes
    assert "ref(" not in MACRO.read_text()


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"value": "please"}, "true or false"),
        (
            {"servers": [{"server": "s", "type": "mysql", "host": "h", "port": 1, "database": "d"}]},
            "no split for mysql",
        ),
    ],
)
def test_a_split_that_cannot_be_written_is_a_mistake(options, says):
    project(MODELS)
    report = sync(**options)
    assert report.result == "error" and says in repr(report) and not MACRO.exists()


@pytest.mark.slow
def test_text_stays_text_and_variables_are_read_by_dbt(monkeypatch):
    monkeypatch.setenv("LEAST", "2")
    project(MODELS, models={"+materialized": "table"})
    database("""
        create table feed as from (values ('1', 'it''s {{ x }}%', 5, 1), ('1', null, 6, 2), ('2', '{#', 7, 3),
        ('3', null, 1, 4)) t(id, "Order Note", qty, seen)""")
    note = (
        """{name: Order Note, physicalType: text, enum: [{value: "it's {{ x }}%"}, {value: "{% raw %}"}]}"""
    )
    qty = (
        "{name: qty, physicalType: integer, logicalType: integer, logicalTypeOptions: {minimum: '${LEAST}'}}"
    )
    assert sync(ID, note, qty, enforce=True) and "2" not in MACRO.read_text().partition("LEAST")[2][:20]
    valid, rejected = built("orders", "orders__rejected")
    assert valid == [(1, None, 6)]
    assert [row[3] for row in rejected] == [1, 3, 4]
    assert rejected[1][4].endswith("expected only it's {{ x }}%, {% raw %}") and "${LEAST}" in rejected[2][4]


@pytest.mark.slow
def test_equal_rows_under_two_keys_and_typed_columns(newer_dbt):
    project(MODELS, models={"+materialized": "table"})
    database(
        """create table feed as select i % 3 id, i % 3 code, 1 seen, timestamp '2024-01-01 10:00' "at", [i % 3] l
        from range(9) r(i)""",
        for_any_dbt=True,
    )
    at = "{name: at, physicalType: timestamp, logicalType: timestamp, logicalTypeOptions: {defaultTimezone: Asia/Tokyo}}"
    items = "{name: l, logicalType: array, items: {logicalType: integer, logicalTypeOptions: {maximum: 1}}}"
    assert sync(ID, "{name: code, logicalType: integer, unique: true}", at, items)
    valid, rejected = built("orders", "orders__rejected")
    assert [(id, str(at), items) for id, _, at, items in valid] == [
        (n, "2024-01-01 10:00:00", [n]) for n in (0, 1)
    ]
    assert len(rejected) == 7


@pytest.mark.slow
def test_json_in_text_is_read_and_a_number_beyond_its_column_is_rejected():
    project(MODELS, models={"+materialized": "table"})
    database(f"""create table feed as from (values
        ('1', '[1]', 1), ('2', '[2]', 1), ('3', '[1', 1), ('{2**63}', '[1]', 1)) t(id, l, seen)""")
    items = "{name: l, logicalType: array, items: {logicalType: integer, logicalTypeOptions: {maximum: 1}}}"
    assert sync("{name: id, logicalType: integer}", items)
    valid, rejected = built("orders", "orders__rejected")
    assert valid == [(1, "[1]")] and [row[1] for row in rejected] == ["[2]", "[1", "[1]"]
    assert "field_fits" in rejected[2][3]


@pytest.mark.parametrize(("dtype", "is_kept"), [("TIMESTAMP_NTZ", True), ("VARCHAR", False)])
def test_on_snowflake_a_time_that_has_its_type_does_not_go_through_text(dtype, is_kept):
    project(MODELS)
    sync(
        "{name: seen, logicalType: timestamp}",
        servers=[{"server": "s", "type": "snowflake", **PLACES["snowflake"]}],
    )
    adapter = {"get_columns_in_relation": lambda relation: [{"name": "SEEN", "dtype": dtype}]}
    context = {"target": {"type": "snowflake"}, "modules": {"re": re}, "execute": True, "adapter": adapter}
    sql = jinja2.Template(MACRO.read_text()).make_module(context).split_orders(Path("feed"), "valid")
    assert ('SELECT\n  _troth_came_0 AS "SEEN"' in sql) == is_kept
