"""Synced projects under real dbt, and `troth dbt test`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import troth
from tests.support import contract, database, write
from tests.support.dbt import artifact, dbt, project, snapshot, use_dbt

pytestmark = pytest.mark.slow

JINJA = "{{ x }} {# y #} {% endraw %} {{{ it's \\ 😀"
EVERY_KIND = {
    "models/sources.yml": "version: 2\nsources:\n- name: raw\n  schema: main\n  tables:\n  - name: events\n",
    "models/orders.sql": "{{ config(materialized='table') }} select id, kind, kind as \"oddName\" from {{ source('raw', 'events') }}",
    "models/inlined.sql": "{{ config(materialized='ephemeral') }} select 1 as id",
    "seeds/codes.csv": "code\n007\n",
    "snapshots/history.sql": "{% snapshot history %}{{ config(target_schema='main', unique_key='id', strategy='check', check_cols='all') }}"
    " select id from {{ ref('orders') }} {% endsnapshot %}",
}
EVERY_PROMISE = f"""
schema:
- name: events
  tags: [raw]
  properties:
  - {{name: id, primaryKey: true, classification: public, tags: [key]}}
  - {{name: kind, enum: [{{value: {json.dumps(JINJA, ensure_ascii=False)}}}, {{value: source(web)}}]}}
  - {{name: at, physicalType: timestamptz}}
- name: orders
  description: &text {json.dumps(JINJA, ensure_ascii=False)}
  customProperties: [{{property: note, value: *text}}]
  properties:
  - {{name: id, physicalType: integer, primaryKey: true, relationships: [{{to: events.id}}]}}
  - {{name: kind, physicalType: text, primaryKey: true, description: *text}}
  - {{name: oddName, physicalType: text, required: true, quality: [{{metric: nullValues, mustBe: 0, description: *text}}]}}
- name: inlined
  properties: [{{name: id, logicalType: integer, logicalTypeOptions: {{minimum: 1}}}}]
- name: codes
  properties: [{{name: code, logicalType: string, enum: [{{value: '007'}}]}}]
- name: history
  properties: [{{name: id, required: true}}]
slaProperties: [{{property: latency, value: '${{HOURS:-1}}', unit: h, element: events.at}}, {{property: retention, value: P1Y, element: events.at}}]
"""
# dbt runs its checks for deprecated keys only on cloud adapters, unless it is told otherwise.
STRICT_PARSE = """
from dbt.jsonschemas import jsonschemas
from dbt.cli.main import cli
jsonschemas._JSONSCHEMA_SUPPORTED_ADAPTERS.add("duckdb")
cli(["parse", "--no-partial-parse", "--show-all-deprecations"])
"""


@pytest.fixture(autouse=True)
def _dbt_on_path():
    use_dbt()


@pytest.mark.parametrize("minor", ["1.8", "1.9", "1.10", "current", "1.12", "2"])
def test_every_kind_of_node_builds_without_a_warning_and_text_stays_text(minor):
    use_dbt(minor)
    rows = f'create table events as select 1 id, $${JINJA}$$ kind, now() - interval 10 minute "at"'
    database(rows, for_any_dbt=True)
    project(EVERY_KIND)
    synced = troth.dbt_sync(contract(EVERY_PROMISE), enforce=True)

    done = dbt("build")
    assert (done.returncode, "WARNING" in done.stdout) == (0, False), done.stdout
    results = [
        result
        for result in artifact("run_results.json")["results"]
        if result["unique_id"].startswith("test.")
    ]
    assert [result["status"] for result in results] == ["pass"] * synced.tests
    model = artifact("manifest.json")["nodes"]["model.shop.orders"]
    assert (
        model["description"]
        == model["columns"]["kind"]["description"]
        == model["config"]["meta"]["note"]
        == JINJA
    )
    assert (model["contract"]["enforced"], model["constraints"][0]["columns"]) == (True, ["id", "kind"])
    if minor == "current":
        strict = subprocess.run([sys.executable, "-c", STRICT_PARSE], capture_output=True, text=True)
        assert (strict.returncode, "Deprecat" in strict.stdout) == (0, False), strict.stdout
    if minor in ("1.8", "current", "1.12", "2"):
        assert (
            len(troth.dbt_test().outcomes) > synced.tests
            and troth.dbt_test("c.odcs.yaml", schema_name="codes").ok
        )


@pytest.mark.parametrize("release", ["current", "2"])
def test_versions_of_a_model_get_their_own_contracts(release):
    use_dbt(release)
    shared = "models:\n- name: m\n  columns:\n  - name: id\n    data_tests: [not_null]\n"
    project(
        {
            "models/m.yml": shared,
            "models/m_v1.sql": "select 1 as id, -1 as old",
            "models/m_v2.sql": "select 1::bigint as id, -1 as fresh",
        }
    )
    for number, type, more, rest in ((1, "integer", "", "old"), (2, "bigint", ", unique: true", "fresh")):
        columns = f"{{name: id, physicalType: {type}, required: true{more}}}, {{name: {rest}, physicalType: int, logicalType: integer, logicalTypeOptions: {{minimum: {2 * number - 3}}}}}"
        contract(
            f"schema: [{{name: m, properties: [{columns}]}}]",
            f"m-v{number}.odcs.yaml",
            id="m",
            version=f"{number}.0.0",
        )
    troth.dbt_sync(enforce=True)
    assert troth.dbt_sync("m-v1.odcs.yaml", check=True).changes == ()

    dbt("build")
    results = {
        result["unique_id"].split(".", 2)[2].rpartition(".")[0] or result["unique_id"]: result["status"]
        for result in artifact("run_results.json")["results"]
    }
    assert results == {
        "m": "success",
        "not_null_m_v1_id": "pass",
        "not_null_m_v2_id": "pass",
        # In dbt 2, a generic test on the version's own column would keep `not_null` from running.
        "test.shop.m__2_0_0__m__id__unique" if release == "2" else "unique_m_v2_id": "pass",
        "test.shop.m__1_0_0__m__old__minimum": "pass",
        "test.shop.m__2_0_0__m__fresh__minimum": "fail",
    }
    kept = "warning" if release == "2" else "passed"  # it does not tell `integer` from `bigint`
    assert [run.result for run in troth.dbt_test().runs] == [kept, "failed"]


@pytest.fixture
def synced():
    """Two contracts on sources, and a hand-written test that always fails."""
    database("create table a as select 1 c union all select null; create table b as select null::int c")
    sources = "sources: [{name: main, tables: [{name: a}, {name: b}]}]"
    project({"models/sources.yml": sources, "tests/mine.sql": "select * from {{ source('main', 'a') }}"})
    rules = "[{id: few, metric: nullValues, mustBeBetween: [0, 1]}, {id: some, metric: rowCount, mustBe: 2}]"
    contract(
        f"schema: [{{name: a, properties: [{{name: c, unique: true, quality: {rules}}}]}}]",
        "a.odcs.yaml",
        id="a",
    )
    contract("schema: [{name: b, properties: [{name: c, required: true}]}]", "b.odcs.yaml", id="b")
    troth.dbt_sync()


def test_dbt_test_runs_only_the_chosen_contract_s_tests_and_changes_no_file(synced, cli):
    before = snapshot()
    done = cli("dbt", "test", "a.odcs.yaml", "--output-format", "json", "--debug")
    run = json.loads(done.out)
    statuses = {check["key"]: check["result"] for check in run["checks"]}
    assert (done.code, statuses) == (
        0,
        {"a__c__field_unique": "passed", "a__c__few": "warning", "a__c__some": "passed"},
    )
    assert "TOTAL=3" in done.err
    assert snapshot().keys() == before.keys() and all(
        snapshot()[name] == before[name] for name in before if name != "data.duckdb"
    )

    every = cli("dbt", "test")
    assert every.code == 1
    assert every.out.startswith("FAILED b.c  b.odcs.yaml:1\n  Expected no NULL, found 1 bad row.")


def test_a_contract_of_enforced_types_alone_is_an_error_only_if_no_other_was_tested(synced):
    write("models/typed.sql", "{{ config(materialized='table') }} select 1 as c")
    schema = "schema: [{name: typed, properties: [{name: c, physicalType: integer}]}]"
    contract(schema, "typed.odcs.yaml", id="typed")
    troth.dbt_sync(enforce=True)
    assert troth.dbt_test("a.odcs.yaml", "typed.odcs.yaml").exit_code() == 0
    assert "Nothing was checked" in troth.dbt_test("typed.odcs.yaml").runs[0].error


def test_severity_warn_only_warns(synced, cli):
    assert cli("dbt", "sync", "--severity", "warn").code == 0
    done = cli("dbt", "test", "b.odcs.yaml")
    assert (done.code, "--severity warn" in done.out) == (0, True)


@pytest.mark.parametrize("setting", ["+enabled: false", "+where: 1 = 0", "+error_if: '>10'"])
def test_a_test_that_the_project_defeats_is_never_green(synced, cli, setting):
    write("dbt_project.yml", f"name: shop\nprofile: shop\ndata_tests: {{{setting}}}")
    assert cli("dbt", "test", "b.odcs.yaml").code == 2


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [("profiles.yml", "other: {}", "Could not find profile"), ("models/x.sql", "{% if %}", "models/x.sql")],
)
def test_what_stops_dbt_is_one_message(synced, cli, name, text, words):
    Path(name).write_text(text)
    done = cli("dbt", "test")
    assert (done.code, done.out, done.err.count("Error: `dbt parse` failed")) == (2, "", 1)
    assert words in done.err and "Traceback" not in done.err


@pytest.mark.parametrize(("days", "status"), [(0, "passed"), (3, "failed")])
def test_a_promise_with_no_column_goes_by_what_dbt_knows_of_the_time(days, status):
    database(
        f"""create table stamped as select 1 id, now() - interval (i + {days}) day seen from range(40) r(i);
        create table loaded as select id, epoch(seen)::text _dlt_load_id from stamped; create table bare as select 1 id""",
        for_any_dbt=True,
    )
    tables = "{name: stamped, loaded_at_field: seen}, {name: loaded, columns: [{name: _dlt_load_id}]}, {name: bare}"
    project({"models/sources.yml": f"sources: [{{name: raw, schema: main, tables: [{tables}]}}]"})
    volume = "quality: [{id: v, type: custom, engine: troth, implementation: {volume: day, within: 99%}}]"
    contract(f"""
    schema: [{{name: stamped, {volume}}}, {{name: loaded, {volume}}}, {{name: bare}}]
    slaProperties: [{{property: latency, value: 1, unit: d}}]""")
    gaps = {gap.promise.key for gap in troth.dbt_sync().gaps if gap.promise.depends_on_the_clock}
    assert gaps == {"bare__servicelevel_freshness"} and not troth.dbt_sync(check=True).changes
    in_dbt, in_troth = (
        {each.promise.key: each.status for each in report.outcomes if each.promise.depends_on_the_clock}
        for report in (troth.dbt_test(), troth.test())
    )
    assert in_dbt == in_troth and list(in_dbt.values()) == [status] * 4
