"""Where the catalog says that each promise is enforced."""

import re
import sqlite3
from pathlib import Path

import pytest

import troth
from tests.support import DUCKDB_SERVER, contract, database, write
from tests.support import dbt as dbt_support
from tests.support.site import ORDERS, REQUIRED, SOME, TYPED, index, notes, page, record, row, words

ORACLE = {"server": "prod", "type": "oracle", "account": "a", "database": "d", "schema": "s"}
DLT = "customProperties: [{property: dltSource, value: shop}]"


def tools(page, key):
    return re.findall(r'class="badge tool">(\w+)', row(page, key))


def test_troth_is_credited_with_no_connection():
    contract(ORDERS)
    assert tools(page(), REQUIRED) == ["troth"]
    assert not Path("data.duckdb").exists()


@pytest.mark.parametrize(
    ("servers", "expected", "why"),
    [
        ([], [], "names no server"),
        ([ORACLE], [], "cannot test a server of type oracle"),
        ([ORACLE, DUCKDB_SERVER], ["troth"], "Only on dev."),
    ],
)
def test_troth_needs_a_server_that_it_supports(servers, expected, why):
    contract(ORDERS, servers=servers)
    text = page()
    assert tools(text, REQUIRED) == expected
    assert why in words(row(text, REQUIRED))


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        ("type: custom, engine: soda, implementation: x", "soda"),
        ("type: sql, query: 'DELETE FROM orders', mustBe: 0", "SELECT"),
        ("type: text, description: Be nice.", "It is prose"),
    ],
)
def test_what_nothing_checks_is_nowhere(rule, why):
    contract(f"schema: [{{name: orders, quality: [{{id: r, {rule}}}]}}]")
    text = page()
    assert tools(text, "orders__r") == []
    assert "nowhere" in words(row(text, "orders__r")) and why in words(row(text, "orders__r"))


@pytest.mark.parametrize(("theirs", "expected"), [("data.duckdb", ["troth"]), ("other.duckdb", [])])
def test_a_relationship_needs_both_tables_in_one_database(theirs, expected):
    parent = "schema: [{name: people, properties: [{name: id}]}]"
    contract(parent, "p.odcs.yaml", [DUCKDB_SERVER | {"database": theirs}], id="p")
    contract(
        "schema: [{name: orders, properties: [{name: who, relationships: [{to: 'p.odcs.yaml#people.id'}]}]}]"
    )
    text = page()
    assert tools(text, re.search(r'data-key="([^"]*relationship[^"]*)"', text)[1]) == expected
    assert re.search(r'<a href="p.html">.*?people', text, re.S)


def synced(body=ORDERS, code="select 1 as id", **settings):
    dbt_support.project({"models/orders.sql": code} if code else {}, **settings)
    write("troth.toml", '[dbt]\nproject_dir = "."\nenforce = true\nversion = "1.11"\n')
    contract(body)
    troth.dbt_sync()


def test_dbt_counts_only_while_its_files_are_current():
    synced()
    text = page()
    assert [tools(text, key) for key in (REQUIRED, TYPED, SOME)] == [["troth", "dbt"]] * 3

    contract(ORDERS.replace("physicalType: integer", "physicalType: bigint"))
    assert tools(page(), TYPED) == ["troth"]
    contract(ORDERS.replace("Than: 0", "Than: 5"))
    assert tools(text := page(), SOME) == ["troth"]
    assert "troth dbt sync" in row(text, SOME)
    assert [(tone, "troth dbt sync" in said) for tone, said in notes(text)] == [("warning", True)]


def test_dbt_counts_for_a_promise_with_a_variable(monkeypatch):
    monkeypatch.setenv("LEAST", "12345")
    synced(ORDERS.replace("Than: 0", "Than: '${LEAST}'"))
    assert tools(text := page(), SOME) == ["troth", "dbt"]
    assert "${LEAST}" in row(text, SOME) and "12345" not in text


@pytest.mark.parametrize(
    ("project", "why"),
    [
        ({"code": None}, "is not written"),
        ({"code": "{{ config(enabled=false) }} select 1 as id"}, "is disabled"),
        ({"data_tests": {"+enabled": False}}, "sets enabled"),
        ({"data_tests": {"shop": {"+error_if": ">9"}}}, "sets error_if"),
    ],
)
def test_a_test_that_dbt_would_not_run_does_not_count(project, why):
    synced(**project)
    text = page()
    for key in (REQUIRED, SOME):
        assert tools(text, key) == ["troth"] and why in words(row(text, key))


def test_a_filter_defeats_only_dbts_own_tests():
    synced(data_tests={"shop": {"+where": "false"}})  # dbt does not apply it to a singular test
    text = page()
    assert tools(text, REQUIRED) == ["troth"] and "sets where" in words(row(text, REQUIRED))
    assert tools(text, SOME) == ["troth", "dbt"]


def test_a_dbt_project_that_cannot_be_read_is_credited_with_nothing(cli):
    synced()
    write("models/broken.yml", "models: [")
    assert tools(page(), REQUIRED) == ["troth"]
    assert all("No promise is credited to dbt" in each for each in (cli("catalog").out, page(), index()))


def test_dlt_counts_for_what_its_current_hints_hold():
    contract(body := ORDERS.replace(" physicalType: integer,", "") + DLT)
    assert tools(page(), REQUIRED) == ["troth"]
    troth.dlt_sync()
    assert [tools(page(), key) for key in (REQUIRED, SOME)] == [["troth", "dlt"], ["troth"]]
    contract(body.replace("logicalType: integer", "logicalType: string"))
    assert tools(page(), REQUIRED) == ["troth"]


@pytest.mark.parametrize("slip", ["minimun: 0", "minimum: lots"])
def test_a_mistake_counts_as_a_promise_that_is_enforced_nowhere(slip):
    def counts(option):
        contract(
            f"schema: [{{name: t, properties: [{{name: n, logicalType: integer, logicalTypeOptions: {{{option}}}}}]}}]"
        )
        return tuple(map(int, re.search(r"Promises enforced (\d+) of (\d+)", words(page())).groups()))

    enforced, promises = counts("minimum: 0")
    assert enforced == promises and "100%" in words(index())
    assert counts(slip) == (promises - 1, promises) and "100%" not in words(index())


def test_no_total_is_whole_beside_a_file_that_cannot_be_read():
    contract(ORDERS)
    write("bad.odcs.yaml", "schema: [")
    assert "100%" not in words(index())


def test_a_check_that_the_last_run_could_not_make_is_not_enforced():
    contract(ORDERS)
    database("create table orders as select 1 as id")
    record()
    with sqlite3.connect(".troth/history.sqlite") as history:
        history.execute("UPDATE checks SET status = 'unchecked', reason = 'No way.' WHERE key = ?", [SOME])
    history.close()
    assert tools(text := page(), SOME) == [] and "No way." in row(text, SOME)
