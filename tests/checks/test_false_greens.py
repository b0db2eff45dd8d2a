"""Ways in which a broken promise could slip through between the checks themselves."""

import duckdb
import pandas as pd
import pytest

import troth
from tests.support import DUCKDB_SERVER, contract, database, statuses, write


def table(*properties, more=""):
    return f"schema: [{{name: t, properties: [{', '.join(properties)}]{more}}}]\n"


def rule(query):
    return f", quality: [{{id: own, type: sql, mustBe: 0, query: '{query}'}}]"


def test_one_file_never_stands_for_child_and_parent():
    contract("schema: [{name: p, properties: [{name: id}]}]", "p.yaml", servers=())
    child = contract(table("{name: id, relationships: [{to: 'p.yaml#/schema/p/properties/id'}]}"))
    report = troth.test(child, data=write("t.csv", "id\n9\n"))
    assert [(gap.promise.type, gap.kind) for gap in report.gaps] == [("field_relationships", "unchecked")]


def test_a_bare_name_in_a_rule_is_the_contract_s_own_table_not_its_parent_s():
    database("create schema raw; create table raw.t as select -5 c, 5 d; create table t as select -5 c, -5 d")
    contract(table("{name: c}"), "p.yaml", servers=[{**DUCKDB_SERVER, "schema": "raw"}])
    related = "{name: c, relationships: [{to: 'p.yaml#/schema/t/properties/c'}]}"
    report = troth.test(
        contract(table(related, "{name: d}", more=rule("select count(*) from t where d < 0")))
    )
    assert [outcome.promise.key for outcome in report.failures] == ["t__own"]


def test_a_selection_does_not_hide_a_contract_with_a_mistake():
    database("create table t(c int)")
    good = contract(table("{name: c}", more=rule("select 0")), "good.yaml")
    bad = contract(table("{name: c}", more=", quality: {metric: rowCount, mustBe: 5}"), "bad.yaml")
    assert troth.test(good, bad, checks="quality").result == "error"


@pytest.mark.parametrize(
    "body",
    [
        table("{name: c, logicalType: integer, minimum: 0}"),
        table("{name: c, logicalType: integer, logicalTypeOptions: {enum: [1]}}"),
        table("{name: c}", more=", primaryKey: [c]"),
        table("{name: c}") + "quality: [{metric: rowCount, mustBe: 5}]",
        table("{name: c, quality: [{metric: missingValues, missingValues: [-1], mustBe: 0}]}"),
    ],
)
def test_a_misplaced_promise_is_a_mistake(body):
    database("create table t as select -1 c")
    assert [gap.rule for gap in troth.test(contract(body)).gaps] == ["misplaced-promise"]


RETENTION = "slaProperties: [{property: retention, value: P1Y, element: c}]"


@pytest.mark.parametrize(
    ("body", "value", "selection"),
    [
        (table("{name: c}") + RETENTION, "long ago", {}),
        (table("{name: c, logicalType: date}") + RETENTION, "long ago", {"checks": "slaProperties"}),
        (table("{name: c, logicalTypeOptions: {minimum: 0}}"), "minus one", {}),
        (
            table("{name: c, logicalType: number}", more=rule("select count(*) from t where c < 0")),
            "-1 EUR",
            {"quality_id": "own"},
        ),
    ],
)
def test_a_value_that_does_not_convert_is_not_taken_for_null(body, value, selection):
    assert troth.test(contract(body), data=write("t.csv", f"c\n{value}\n"), **selection).result == "failed"


def test_a_rule_sees_a_file_s_arrays_and_decimals():
    arrays = table(
        "{name: c, logicalType: array, items: {logicalType: integer}}",
        more=rule("select count(*) from t where len(c) = 0"),
    )
    assert statuses(troth.test(contract(arrays), data=write("t.jsonl", '{"c": []}')))["t__own"] == "failed"
    decimals = table(
        *(f"{{name: {name}, physicalType: 'decimal(9,2)'}}" for name in "abc"),
        more=rule("select count(*) from t where a + b <> c"),
    )
    assert troth.test(contract(decimals), data=write("t.csv", "a,b,c\n0.1,0.2,0.3\n")).result == "passed"


@pytest.mark.parametrize(
    "inside",
    [
        "items: {required: true}",
        "properties: [{name: a}]",
        "logicalType: array, properties: [{name: a, required: true}]",
    ],
)
def test_what_is_inside_implies_the_container(inside):
    value = "[{}]" if "array" in inside else "5"
    assert (
        troth.test(
            contract(table(f"{{name: c, {inside}}}")), data=write("t.jsonl", f'{{"c": {value}}}')
        ).result
        == "failed"
    )


def test_a_misspelt_format_is_not_prose():
    database("create table t as select 'x' c")
    (gap,) = troth.test(
        contract(table("{name: c, logicalType: string, logicalTypeOptions: {format: emial}}"))
    ).gaps
    assert (gap.kind, gap.hint) == ("mistake", "Did you mean `email`?")


def test_all_servers_are_those_of_the_project_too():
    database("create table t(c int)")
    database("create table t as select null c", "prod.duckdb")
    write("troth.toml", '[servers.prod]\ntype = "duckdb"\ndatabase = "prod.duckdb"')
    assert troth.test(contract(table("{name: c, required: true}")), server="all").result == "failed"


def test_a_data_frame_s_objects_are_all_looked_at():
    path = contract(table("{name: c, logicalType: integer}"))
    assert not troth.test(path, data=pd.DataFrame({"c": [1] * 5001 + [-0.4] + [1] * 5000}, dtype=object))
    assert troth.test(path, data=pd.DataFrame({"c": [None]}, dtype=object))


def test_a_transaction_that_duckdb_aborts_is_reported_without_the_value():
    path = contract(table("{name: c}", more=rule("select count(strptime(c, ''%Y'')) from t")))
    with duckdb.connect() as connection:
        connection.execute("begin; create table t as select 'private' c")
        shown = repr(troth.test(path, data=connection))
    assert "aborted this connection's transaction" in shown and "private" not in shown


@pytest.mark.parametrize(("number", "result"), [("NaN", "failed"), ("1", "passed")])
def test_nan_inside_json_breaks_a_lone_minimum(number, result):
    database(f"""create table t as select '{{"a": {number}}}'::json c""")
    member = "{name: a, logicalType: number, logicalTypeOptions: {minimum: 0}}"
    path = contract(f"schema: [{{name: t, properties: [{{name: c, properties: [{member}]}}]}}]")
    assert troth.test(path).result == result
