"""What the catalog says of recorded runs: the result, its reasons, and the history."""

import json
import re
from pathlib import Path

import pytest

import troth
from tests.support import DUCKDB_SERVER, contract, database, write
from tests.support.manifests import project
from tests.support.site import ORDERS, REQUIRED, SOME, notes, page, record, result, row, words

FRESH = ORDERS.replace("required: true}", "required: true}\n  - {name: loaded}") + (
    "slaProperties: [{property: latency, value: 1, unit: d, element: orders.loaded}]"
)


def block(page, start, end):
    return words(re.search(rf"{start}.*?{end}", page, re.S)[0])


def test_the_last_result_and_the_history():
    contract(ORDERS)
    database("create table orders as select 1 as id")
    assert result() == "untested"
    record(3)
    assert result() == "passed"
    database("insert into orders values (null)")
    began = record(2)
    record(1)
    assert result() == "failed"
    text = page()
    assert f"Since {began}" in row(text, REQUIRED) and "Kept" in row(text, SOME)
    assert re.findall(r'<g class="(\w+)"><title>', text) == ["passed", "failed", "failed"]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("Than: 0", "Than: 5", "outdated"),
        ("required: true", "required: true, unique: true", "outdated"),
        ("required: true", "requried: true", "mistake"),
        ("name: id,", "name: id, description: Words.,", "passed"),
    ],
)
def test_an_old_pass_does_not_vouch_for_a_changed_contract(before, after, expected):
    contract(ORDERS)
    database("create table orders as select 1 as id")
    record()
    contract(ORDERS.replace(before, after))
    assert result() == expected


def test_an_old_pass_does_not_vouch_for_another_place():
    contract(ORDERS)
    database("create table orders as select 1 as id")
    record()
    contract(ORDERS, servers=[DUCKDB_SERVER | {"description": "Words."}])
    assert result() == "passed"
    contract(ORDERS, servers=[DUCKDB_SERVER | {"schema": "other"}])
    assert result() == "outdated"
    database("create schema other; create table other.orders as select null::int as id")
    troth.test(record=True, metadata_only=True)  # which finds the table there, and reads no row
    assert result() == "outdated"


FEEDS = {
    "troth.toml": '[servers.files]\ntype = "local"\npath = "orders.csv"\ndelimiter = ","\n',
    "orders.csv": "id,more\n1,2\n",
    "kinds.csv": "id\n1\n",
}
CHILD = """
schema:
  - name: orders
    properties: [{name: id, relationships: [{to: "own/kinds.yaml#schema/kinds/properties/id"}]}]
"""


@pytest.mark.parametrize(
    ("file", "before", "after"),
    [
        ("troth.toml", "orders.csv", "other.csv"),
        ("troth.toml", '","', '";"'),
        ("troth.toml", "[servers", 'undeclared_columns = "error"\n[servers'),
        ("own/kinds.yaml", "kinds.csv", "other.csv"),
    ],
)
def test_an_old_pass_does_not_vouch_for_other_settings_or_another_parent(file, before, after):
    for name, text in FEEDS.items():
        write(name, text)
    kinds = [{"server": "files", "type": "local", "path": "../kinds.csv"}]
    contract("schema: [{name: kinds, properties: [{name: id}]}]", "own/kinds.yaml", kinds, id="kinds")
    contract(CHILD, servers=())
    record()
    assert result() == "warning"
    write(file, Path(file).read_text().replace(before, after))
    assert result() == "outdated"


@pytest.mark.parametrize(("before", "after"), [("id < 0", "id < 5"), ("9, 10]", "9, 11]")])
def test_a_change_that_its_wording_does_not_show_is_a_change(before, after):
    rules = """
schema:
- name: orders
  properties:
  - name: id
    quality:
    - {id: signed, type: sql, query: "select count(*) from {object} where id < 0", mustBe: 0}
    - {id: known, metric: invalidValues, arguments: {validValues: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}, mustBe: 0}
"""
    contract(rules)
    database("create table orders as select 1 as id")
    record()
    assert result() == "passed"
    contract(rules.replace(before, after))
    assert result() == "outdated"


def test_many_failures_are_all_on_the_page():
    names = "abcde"
    contract(f"schema: [{{name: t, properties: [{', '.join(f'{{name: {name}}}' for name in names)}]}}]")
    database("create table t (z int)")
    record()
    assert (text := page()).count('class="note failed"') == len(names) and "2 more failures" in text


def test_an_incident_has_its_promise_its_reason_and_its_times():
    contract(ORDERS)
    database("create table orders as select 1 as id")
    record(3)
    database("alter table orders rename id to key")
    began, (failure, *_) = record(2), (each for each in troth.test().outcomes if each.status == "failed")
    database("alter table orders rename key to id")
    ended = record(1)
    text = page()
    incident = (
        f"Broken orders.id {failure.reason.replace('`', '')} {began} UTC {ended} UTC It lasted 24 hours."
    )
    assert incident in block(text, '<table class="stack incidents">', "</table>")
    assert (result(), notes(text)) == ("passed", [])


def test_a_chart_has_dates_and_units():
    contract(ORDERS)
    database("create table orders as select 1 as id")
    first = record(2)
    database("insert into orders values (null), (null)")
    last = record(1)
    charts = [words(each) for each in re.findall(r'<div class="plot">.*?</figure>', page(), re.S)]
    assert [re.match(r"\d+ \D+ \d+ \D+(?= )", each)[0] for each in charts] == [
        "2 bad rows 0 bad rows",
        "3 rows 1 row",
    ]
    assert all(f"{first} UTC {last} UTC" in each for each in charts)


def test_an_outage_hides_neither_its_own_time_nor_an_open_failure():
    contract(FRESH)
    database("create table orders as select null::int as id, now() as loaded")
    began = record(3.5)
    record(2.5)
    Path("data.duckdb").unlink()
    record(1.5)
    text = page()
    level = block(text, '<figure class="card padded level">', "</figure>")
    assert "57.14% of the recorded time" in level and "Could not tell for 36 hours" in level
    (failure, said), (error, why) = notes(text)
    assert (result(), failure, error) == ("error", "failed", "error")
    assert "orders.id" in said and f"Since {began}" in said and "data.duckdb" in why
    assert "Still open" in text and f"Broken since {began}" in row(text, REQUIRED)


def test_a_service_level_that_no_run_could_judge_is_shown_without_a_share():
    contract(FRESH)
    record(1)
    level = block(page(), '<figure class="card padded level">', "</figure>")
    assert "Could not tell for 24 hours" in level and "%" not in level


@pytest.mark.parametrize(
    ("rule", "expected", "tone", "said"),
    [
        ("metric: rowCount, mustBe: 7, severity: warning", "warning", "warning", "7"),
        ("type: sql, query: select nope from orders, mustBe: 0", "error", "error", "nope"),
        ("type: custom, engine: soda, implementation: x", "warning", "unchecked", "soda"),
        ("metric: rowCount, mustBe: 1, colour: red", "warning", "warning", "colour"),
    ],
)
def test_the_reason_for_a_result_is_at_the_top_once(rule, expected, tone, said):
    contract(f"schema: [{{name: orders, properties: [{{name: id}}], quality: [{{{rule}}}]}}]")
    database("create table orders as select 1 as id")
    record()
    assert result() == expected
    assert [(each, said in text) for each, text in notes(page())] == [(tone, True)]


def test_a_failed_build_is_the_reason_until_it_is_mended():
    project(sources=(), orders="select 1 as id")
    contract(ORDERS, servers=[DUCKDB_SERVER | {"database": "db.duckdb"}])
    database("create table orders as select 1 as id", "db.duckdb")
    for status, expected, said in (("error", "error", [True]), ("success", "passed", [])):
        build = {"results": [{"unique_id": "model.p.orders", "status": status}], "args": {"which": "build"}}
        write("target/run_results.json", json.dumps(build | {"metadata": {"generated_at": "2020-01-01"}}))
        record()
        assert result() == expected
        assert [words("The model orders failed") in text for _, text in notes(page())] == said


def test_a_partial_pass_is_no_result():
    contract(ORDERS)
    database("create table orders as select null::int as id")
    record(scope="partial", quality_id="some")
    assert result() == "untested"


def test_a_history_that_is_named_must_exist(cli):
    contract(ORDERS)
    done = cli("catalog", "--history", "gone.sqlite")
    assert (done.code, Path("catalog").exists()) == (2, False)
    assert "There is no history at gone.sqlite" in done.err
