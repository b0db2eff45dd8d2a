"""`troth import dbt`, on a project that real dbt has built."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

import troth
from tests.support import legacy_project, write
from tests.support.dbt import artifact, dbt, snapshot, use_dbt
from tests.support.legacy_project import assert_sync_adds_no_test
from troth.cli import main

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("legacy")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        legacy_project.create()
        for command in (("build", "--exclude", "resource_type:test"), ("docs", "generate")):
            done = dbt(*command)
            assert done.returncode == 0, done.stdout
    return folder


@pytest.fixture(autouse=True)
def legacy(built, tmp_path, monkeypatch):
    shutil.copytree(built, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    use_dbt()


def running():
    """Each test that dbt runs, with all that decides its verdict."""
    keys = ("severity", "where", "limit", "warn_if", "error_if", "fail_calc")
    return {
        id: [str(node["config"][key]).lower() for key in keys]
        for id, node in artifact("manifest.json")["nodes"].items()
        if node["resource_type"] == "test" and node["config"]["enabled"]
    }


def imported(name):
    return yaml.safe_load(Path("contracts", f"{name}.odcs.yaml").read_text())


def properties(name):
    return {each["name"]: each for each in imported(name)["schema"][0]["properties"]}


def test_import_then_sync_leaves_the_same_tests_running():
    before = running()
    troth.import_dbt(".", "contracts")
    assert troth.lint("contracts").result == "passed"
    assert troth.test("contracts").ok
    assert_sync_adds_no_test()
    assert "{{ doc('orders') }}" in Path("models/schema.yml").read_text()
    assert "One row for each order" not in Path("models/schema.yml").read_text()

    assert dbt("parse").returncode == 0
    assert running() == before
    assert len(before) == 40
    assert not troth.import_dbt(".", "contracts").kept
    write("troth.toml", "")
    assert (linted := troth.lint()), linted


def test_deleted_rules_are_written_back_and_run():
    before = running()
    troth.import_dbt(".", "contracts")
    Path("tests/finance/orders_have_keys.sql").unlink()
    schema = Path("models/schema.yml")
    schema.write_text(schema.read_text().replace("          - dbt_utils.at_least_one\n", ""))
    assert not troth.dbt_sync("contracts", check=True)
    troth.dbt_sync("contracts")
    write("tests/settings.yml", "data_tests: [{name: few_notes, config: {limit: 0}}]")
    legacy_project.database("update raw.orders set id = 7, status = null, amount = 101 where id = 2")

    report = troth.dbt_test("contracts")
    left_to_the_build = [each for each in report.outcomes if each.status == "skipped"]
    assert {each.promise.table for each in left_to_the_build} == {"keyed"}  # which its author enforces
    outcomes = {e.promise.key: e.status for e in report.outcomes if e.status not in ("passed", "skipped")}
    assert outcomes == {
        "orders__orders_have_keys": "failed",
        "notes__few_notes": "error",  # defeated from afar
        "orders__amount__field_minimum": "failed",  # one test stands for both bounds
        "orders__amount__field_maximum": "failed",
        "orders__amount__accepted_range": "warning",
        "orders__status__not_null": "warning",
    }
    assert "orders__status__at_least_one" in {each.promise.key for each in report.outcomes}
    assert not any(run.error for run in report.runs)
    assert len(before) - 2 == troth.dbt_sync("contracts", check=True).tests  # two are on no relation


def test_it_declares_what_is_established_and_asks_about_the_rest():
    report = troth.import_dbt(".", "contracts")
    assert {path.name.removesuffix(".odcs.yaml") for path in report.written} == {
        *("customers-v1", "customers-v2", "keyed", "notes", "orders", "countries", "history"),
        *("raw.orders", "raw.visits"),
    }
    orders = properties("orders")
    assert (orders["id"]["required"], orders["id"]["unique"]) == (True, True)
    assert "primaryKey" not in orders["id"]
    assert properties("keyed")["id"]["primaryKey"]
    assert orders["amount"]["logicalTypeOptions"] == {"minimum": 0, "maximum": 100}
    assert orders["payload"] == {"name": "payload", "physicalType": "JSON"}
    assert "physicalType" not in orders["status"]
    assert "retired" not in orders
    assert properties("notes")["id"]["quality"][0]["severity"] == "warning"
    assert properties("countries")["code"]["enum"] == [{"value": "NO"}, {"value": "SE"}]
    assert [each["property"] for each in imported("raw.orders")["slaProperties"]] == ["latency", "frequency"]
    assert imported("orders")["schema"][0]["description"] == "One row for each order."

    review = report.review.read_text()
    for asked in ("orders.id: Is it the primary key?", "orders.retired: Should", "raw.visits: Which column"):
        assert asked in review
    assert "keyed.id" not in review
    assert (
        "raw.orders: Is its usual volume promised?" in review and "raw.orders: Is its freshness" not in review
    )


def test_without_a_catalog_it_invents_no_type():
    Path("target/catalog.json").unlink()
    report = troth.import_dbt(".", "contracts")
    assert "no catalog.json" in repr(report)
    assert not any("physicalType" in each or "logicalType" in each for each in properties("orders").values())
    assert properties("keyed")["id"]["physicalType"] == "int"  # dbt enforces this one
    assert troth.lint("contracts").ok
    assert_sync_adds_no_test()


def test_a_manifest_alone_is_enough(tmp_path_factory):
    elsewhere = tmp_path_factory.mktemp("artifacts")
    for name in ("manifest.json", "catalog.json"):
        shutil.copy(Path("target", name), elsewhere)
    schema = Path("models/schema.yml")  # a manifest has only what a computed severity came to
    schema.write_text(schema.read_text().replace("{{ 'warn' if target.name == 'dev' else 'error' }}", "warn"))
    troth.import_dbt(elsewhere / "manifest.json", "contracts")
    assert "servers" not in imported("orders")
    assert troth.lint("contracts").ok
    assert_sync_adds_no_test()


def test_a_relation_that_is_not_built_is_a_draft():
    catalog = artifact("catalog.json")
    del catalog["nodes"]["model.shop.notes"]
    write("target/catalog.json", json.dumps(catalog))
    troth.import_dbt(".", "contracts")
    assert (imported("notes")["status"], imported("orders")["status"]) == ("draft", "active")
    assert_sync_adds_no_test()


def test_a_test_that_left_the_files_is_not_brought_back():
    Path("tests/few_notes.sql").unlink()
    write("models/lenient/notes.yml", "models: [{name: notes}]")
    assert "few_notes, not_null_notes_id" in repr(troth.import_dbt(".", "contracts"))
    assert_sync_adds_no_test()


def test_it_overwrites_only_when_told_to():
    arguments = ["import", "dbt", "--source", "target/manifest.json", "--output", "contracts"]
    assert main(arguments) == 0
    first = snapshot()
    write("contracts/orders.odcs.yaml", "# mine")
    assert main(arguments) == 0
    assert Path("contracts/orders.odcs.yaml").read_text() == "# mine"
    assert main([*arguments, "--overwrite"]) == 0
    assert snapshot() == first


def test_the_server_has_no_credentials():
    manifest = artifact("manifest.json")
    manifest["metadata"]["adapter_type"] = "postgres"
    write("target/manifest.json", json.dumps(manifest))
    host = "{{ env_var('WAREHOUSE', 'localhost') }}"
    target = {"type": "postgres", "host": host, "port": 5433, "user": "loader", "password": "hunter2"}
    write("profiles.yml", yaml.safe_dump({"shop": {"target": "prod", "outputs": {"prod": target}}}))
    troth.import_dbt(".", "contracts")
    place = {"host": "${WAREHOUSE:-localhost}", "port": 5433, "database": "data", "schema": "raw"}
    assert imported("raw.orders")["servers"] == [{"server": "prod", "type": "postgres", **place}]
    assert not any("hunter2" in path.read_text() for path in Path("contracts").iterdir())


@pytest.mark.parametrize(
    ("source", "output", "damage", "said"),
    [
        ("nowhere", "contracts", None, "There is no nowhere"),
        ("models", "contracts", None, "neither dbt_project.yml nor manifest.json"),
        (".", "one.odcs.yaml", None, "must be a folder"),
        (".", "contracts", "{", "not as dbt writes it"),
        (
            ".",
            "contracts",
            '{"nodes": {"a": 1}, "metadata": {"project_name": "shop"}}',
            "not as dbt writes it",
        ),
        (".", "contracts", '{"nodes": {}, "metadata": {"project_name": "shop"}}', "no table to import"),
    ],
)
def test_bad_input_is_explained(source, output, damage, said):
    if damage:
        write("target/manifest.json", damage)
    with pytest.raises(troth.TrothError, match=said):
        troth.import_dbt(source, output)
    assert not Path("contracts").exists()


@pytest.mark.parametrize(
    ("adapter", "settings", "custom"),
    [
        ("redshift", {"port": 5440}, [{"property": "port", "value": "5440"}]),
        ("redshift", {"port": 5439}, None),
        (
            "databricks",
            {"http_path": "{{ env_var('WHERE') }}"},
            [{"property": "httpPath", "value": "${WHERE}"}],
        ),
    ],
)
def test_the_server_keeps_what_the_standard_has_no_key_for(adapter, settings, custom):
    manifest = artifact("manifest.json")
    manifest["metadata"]["adapter_type"] = adapter
    write("target/manifest.json", json.dumps(manifest))
    target = {"type": adapter, "host": "example.invalid", **settings}
    write("profiles.yml", yaml.safe_dump({"shop": {"target": "prod", "outputs": {"prod": target}}}))
    troth.import_dbt(".", "contracts")
    assert imported("raw.orders")["servers"][0].get("customProperties") == custom
