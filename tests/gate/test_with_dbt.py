"""The gate tests what it built, and `troth test` says when a build is old. Both with real dbt."""

import os
import time
from pathlib import Path

import pytest
import yaml

import troth
from tests.support import DUCKDB_SERVER, contract, database, stage_results, statuses, write
from tests.support.dbt import artifact, project, stale, use_dbt
from tests.support.git import commit

pytestmark = pytest.mark.slow

PRODUCTION = [DUCKDB_SERVER | {"schema": "prod"}]
ORDERS = """
schema:
  - name: orders
    properties:
      - name: id
        required: true
        relationships: [{to: "codes.odcs.yaml#/schema/codes/properties/id"}]
    quality:
      - {id: own, type: sql, query: "select count(*) from prod.orders where id < 0", mustBe: 0}
      - {id: other, type: sql, query: "select count(*) from prod_stage.staged where id < 0", mustBe: 0}
"""


@pytest.fixture(autouse=True)
def _project(monkeypatch):
    """Production's tables are sound, and lie in the same database as the pull request's."""
    use_dbt()
    monkeypatch.setenv("SCHEMA", "pr_7")
    files = {
        "seeds/codes.csv": "id\n1\n",
        "models/staged.sql": "{{ config(schema='stage') }} select id from {{ ref('codes') }}",
        "models/orders.sql": "{{ config(materialized='table') }} select id from {{ ref('staged') }}",
        "models/apart.sql": "select 1 as id",
        ".gitignore": "target\nlogs\n*.duckdb\n.user.yml\n",
    }
    project(files, {"type": "duckdb", "path": "data.duckdb", "schema": "{{ env_var('SCHEMA') }}"})
    profiles = yaml.safe_load(Path("profiles.yml").read_text())
    profiles["shop"]["outputs"]["prod"] = {"type": "duckdb", "path": "data.duckdb", "schema": "prod"}
    write("profiles.yml", yaml.safe_dump(profiles))
    tables = ("prod.orders", "prod.codes", "prod.apart", "prod_stage.staged")
    database(
        "create schema prod; create schema prod_stage;"
        + "".join(f"create table {t} as select 1 as id;" for t in tables)
    )
    contract(ORDERS, "orders.odcs.yaml", PRODUCTION, id="orders")
    for name in ("codes", "apart"):
        contract(
            f"schema: [{{name: {name}, properties: [{{name: id}}]}}]",
            f"{name}.odcs.yaml",
            PRODUCTION,
            id=name,
        )


def test_a_pull_request_is_judged_on_its_own_schema_and_only_where_it_reaches(monkeypatch):
    commit()
    write("models/staged.sql", "{{ config(schema='stage') }} select -id as id from {{ ref('codes') }}")
    monkeypatch.setenv("DBT_EMPTY", "true")  # would leave no row to break anything
    report = troth.ci(base="main", changed=True)
    (run,) = report.runs
    failed = {
        outcome.promise.quality_id or outcome.promise.type
        for outcome in run.outcomes
        if outcome.status == "failed"
    }
    assert (stage_results(report)["build"], failed) == ("passed", {"own", "other", "field_relationships"})
    built = {result["unique_id"] for result in artifact("run_results.json")["results"]}
    assert built == {"seed.shop.codes", "model.shop.staged", "model.shop.orders"}


def test_a_partial_or_failed_build_is_no_pass():
    write("selectors.yml", "selectors: [{name: some, default: true, definition: apart}]")
    report = troth.ci()
    assert {run.contract_id: run.result for run in report.runs} == {
        "apart": "passed",
        "codes": "error",
        "orders": "error",
    }

    write("tests/never.sql", "select * from {{ ref('apart') }}")
    assert [stage_results(troth.ci("apart.odcs.yaml"))[stage] for stage in ("build", "test")] == [
        "failed",
        "error",
    ]
    report = troth.test("apart.odcs.yaml", target="dev")  # the table itself is current
    assert (report.result, "failed a test in dbt" in repr(report)) == ("warning", True)

    write("models/apart.sql", "select * from {{ ref('gone') }}")  # the last results are still there
    assert [stage_results(troth.ci())[stage] for stage in ("build", "test")] == ["error", "skipped"]


def test_a_build_is_stale_once_its_code_or_seed_changes():
    def edited():
        return [reason.split()[-2] for reason in stale(troth.test(built))]

    own = [DUCKDB_SERVER | {"schema": "pr_7"}]
    built = contract("schema: [{name: orders, properties: [{name: id}]}]", "own/orders.yaml", own)
    assert stage_results(troth.ci(skip="build"))["test"] == "error"
    assert stage_results(troth.ci())["test"] == "passed" and edited() == []
    assert stage_results(troth.ci(skip="build"))["test"] == "warning"
    later = time.time() + 60
    for name in ("models/staged.sql", "seeds/codes.csv"):
        text = Path(name).read_text()
        for content, expected in ((text + "2\n", [name]), (text, [])):  # a checkout alone changes nothing
            os.utime(write(name, content), (later, later))
            assert edited() == expected
    write("models/apart.sql", "select 2 as id")
    assert edited() == []
    assert stage_results(troth.ci(skip="build"))["test"] == "error"

    Path("target/run_results.json").unlink()  # as after a command that builds nothing
    assert edited() == ["seeds/codes.csv"]


def test_a_rule_for_dbt_has_the_verdict_of_the_gate_s_own_build():
    rule = "{id: listed, type: custom, engine: dbt, implementation: {accepted_values: {values: [1]}}}"
    body = f"schema: [{{name: apart, properties: [{{name: id, quality: [{rule}]}}]}}]"
    contract(body, "apart.odcs.yaml", PRODUCTION, id="apart")
    write("troth.toml", 'server = "dev"')
    (run,) = troth.ci("apart.odcs.yaml", skip="drift").runs
    assert (statuses(run)["apart__id__listed"], run.result) == ("error", "error")

    troth.dbt_sync("apart.odcs.yaml")
    (run,) = troth.ci("apart.odcs.yaml", skip="drift").runs
    assert (statuses(run)["apart__id__listed"], run.result) == ("passed", "passed")


def test_a_macro_of_a_local_package_is_a_change(monkeypatch):
    own = ["dbt_project.yml", "profiles.yml", "models", "seeds", "data.duckdb", *Path().glob("*.odcs.yaml")]
    write("dbt/packages.yml", "packages: [{local: ../shared}]")
    for name in own:
        Path(name).rename(Path("dbt", name))
    write("dbt/models/apart.sql", "select {{ shared.one() }} as id")
    write("shared/dbt_project.yml", "name: shared")
    write("shared/macros/one.sql", "{% macro one() %}1{% endmacro %}")
    Path("dbt/dbt_packages").mkdir()
    Path("dbt/dbt_packages/shared").symlink_to("../../shared")
    commit()
    monkeypatch.chdir("dbt")
    assert troth.ci().ok
    write("../shared/macros/one.sql", "{% macro one() %}'a' + 1{% endmacro %}")
    assert "was last built before ../shared/macros/one.sql changed" in repr(
        troth.test("apart.odcs.yaml", target="dev")
    )
    assert stage_results(troth.ci(base="main", changed=True))["build"] == "failed"


def test_a_failed_test_is_told_by_its_promise_or_at_its_own_line():
    contract(
        "schema: [{name: apart, properties: [{name: id, required: true}]}]",
        "apart.odcs.yaml",
        PRODUCTION,
        id="apart",
    )
    write("models/apart.sql", "select null::int as id")
    own = "models:\n- name: staged\n  columns:\n  - name: id\n    data_tests:\n    - unique\n"
    write("models/own.yml", f"{own}    - accepted_values: {{arguments: {{values: [2]}}}}\n")
    troth.dbt_sync("apart.odcs.yaml")
    (build,) = [each for each in troth.ci(skip=["lint", "drift", "test"]).stages if each.name == "build"]
    assert sorted((str(each.span), each.message) for each in build.findings) == [
        ("apart.odcs.yaml:1", "dbt's test of apart.id failed. Expected no NULL, found 1 bad row."),
        ("models/own.yml:7", "dbt's test `accepted_values` on staged.id failed, with 1 failure."),
    ]
