"""troth on the real dbt 1.12 and dbt 2. What only their later or hosted kin do comes from a stand-in."""

import json
import os
import sys
from pathlib import Path

import pytest

import troth
from tests.support import contract, manifests, stage_results, write
from tests.support.dbt import artifact, dbt, project, stale, use_dbt
from tests.support.git import commit
from troth.dbt.build import Build, last_test_run
from troth.dbt.manifest import Manifest, read_catalog, read_manifest
from troth.dbt.project import DbtProject, dbt_version
from troth.dbt.release import LATEST

slow = pytest.mark.slow
MODELS = {
    "seeds/rows.csv": "id,amount\n1,5\n2,7\n",
    "models/inlined.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('rows') }}",
    "models/orders.sql": "{{ config(materialized='table') }} select id, amount from {{ ref('inlined') }}",
    ".gitignore": "target\nlogs\n*.duckdb\n.user.yml\n",
}
TESTED = "models: [{name: orders, columns: [{name: id, data_tests: [unique, not_null]}]}]"
POSITIVE = "schema: [{name: orders, properties: [{name: id}, {name: amount, logicalType: integer, logicalTypeOptions: {minimum: 0}}]}]"


@pytest.fixture
def rust():
    use_dbt("2")
    project(MODELS)
    contract(POSITIVE)


def succeed(*arguments):
    done = dbt(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr


@slow
def test_a_project_is_imported_gated_and_traced(newer_dbt, cli):
    project(MODELS | {"models/orders.yml": TESTED, "models/apart.sql": "select 1 as id"})
    succeed("build")
    (advice,) = (line for line in cli("impact", "rows.amount").out.splitlines() if "catalog.json" in line)
    succeed(*advice.split("`")[-2].split()[1:])
    assert cli("import", "dbt", "--source", ".", "--output", "contracts").code == 0
    write("troth.toml", 'contracts = ["contracts"]\n[dbt]\nenforce = true\n')
    assert troth.dbt_sync().tests == 2
    assert manifests.summary(troth.impact("rows.amount").trace.of_kind("model")) == {
        "inlined": "amount",
        "orders": "amount",
    }
    commit()

    write("seeds/rows.csv", "id,amount\n1,5\n2,8\n")
    report = troth.ci(base="main", changed=True)
    assert [stage_results(report)[name] for name in ("drift", "build", "test")] == ["passed"] * 3
    assert sorted(run.contract_id for run in report.runs) == ["model.shop.orders", "seed.shop.rows"]
    assert not stale(troth.test("contracts/orders.odcs.yaml"))

    write("models/inlined.sql", MODELS["models/inlined.sql"] + " where id > 1")
    assert stale(troth.test("contracts/orders.odcs.yaml")) == [
        "The model orders was last built before models/inlined.sql changed."
    ]


@slow
def test_a_table_that_a_partial_build_left_behind_is_stale(rust):
    project(MODELS | {"models/top.sql": "select * from {{ ref('orders') }}"})
    contract(POSITIVE.replace("orders", "top"))
    troth.dbt_sync()
    succeed("build")
    succeed("seed")
    assert not stale(troth.test())
    write("seeds/rows.csv", "id,amount\n1,-5\n")
    succeed("seed")
    behind = ["The model orders was last built before seeds/rows.csv changed."]
    for report in (troth.test(), troth.dbt_test()):
        assert (report.result, stale(report)) == ("error", behind)
    succeed("run")
    assert ((report := troth.test()).result, stale(report)) == ("failed", [])


@slow
def test_no_variable_narrows_the_gate_s_build_or_hides_its_results(newer_dbt, monkeypatch):
    """The profile's path is one that only `dbt debug` can work out."""
    project(
        MODELS | {"seeds/rows.csv": "id,amount\n1,-5\n"},
        {"type": "duckdb", "path": "{{ 'DATA' | lower }}.duckdb"},
    )
    contract(POSITIVE)
    write(".env", "DBT_EMPTY=true\nexport DBT_ENGINE_EXCLUDE_RESOURCE_TYPES=model\nDBT_WRITE_METADATA=true\n")
    for name in ("DIRTY", "ENGINE_EMPTY"):
        monkeypatch.setenv(f"DBT_{name}", "true")
    monkeypatch.setenv("DBT_ENGINE_WRITE_JSON", "false")
    results = stage_results(troth.ci())
    assert (results["build"], results["test"]) == ("passed", "failed")


@slow
def test_the_gate_tests_the_database_that_dbt_s_own_dotenv_names(newer_dbt):
    project(MODELS, {"type": "duckdb", "path": "{{ env_var('FOLDER', '.') }}/data.duckdb"})
    for file in list(Path().iterdir()):
        os.renames(file, "warehouse" / file)
    contract(POSITIVE, servers=[])
    write("troth.toml", 'contracts = ["c.odcs.yaml"]\n[dbt]\nproject_dir = "warehouse"\n')
    write("warehouse/.env", "FOLDER=..\n")
    report = troth.ci(skip=["lint", "drift"])
    assert stage_results(report)["test"] == "passed", report
    assert Path("data.duckdb").exists()


@slow
def test_dbt_2_is_not_left_to_round_a_column_or_trusted_to_compare_its_type(rust):
    """dbt 1 refuses each of these on DuckDB. To dbt 2, they are of one family."""
    pairs = {
        "rounded": ("decimal(12,2)", "100.004::double + 0"),
        "narrowed": ("integer", "1::bigint + 0"),
        "unzoned": ("timestamp", "now()"),
    }
    tables = []
    for name, (declared, sql) in pairs.items():
        write(f"models/{name}.sql", f"{{{{ config(materialized='table') }}}} select {sql} as c")
        tables.append({"name": name, "properties": [{"name": "c", "physicalType": declared}]})
    tables[0]["properties"][0] |= {"logicalType": "number", "logicalTypeOptions": {"maximum": 100}}
    tables[2]["properties"][0] |= {"logicalType": "timestamp", "logicalTypeOptions": {"timezone": False}}
    contract(f"schema: {json.dumps(tables)}")
    synced = troth.dbt_sync(enforce=True)
    assert "it would round c" in synced.gaps[0].reason
    assert {"narrowed__c__field_physical_type", "unzoned__c__field_timezone"} <= {
        gap.promise.key for gap in synced.gaps
    }
    assert dbt("build").returncode == 1
    assert {gap.promise.key for gap in troth.dbt_test().gaps} == {gap.promise.key for gap in synced.gaps}


@slow
@pytest.mark.parametrize("release", ["current", "2"])
def test_a_change_runs_the_tests_that_compare_it_with_another_model(release):
    use_dbt(release)
    joined = "{relationships: {arguments: {to: ref('apart'), field: id}}}"
    files = {
        "models/apart.sql": "select 1 as id union select 2",
        "models/orders.yml": TESTED.replace("unique", joined),
        "tests/same.sql": "select id from {{ ref('orders') }} except select id from {{ ref('apart') }}",
    }
    project(MODELS | files)
    contract(POSITIVE)
    commit()
    write("models/apart.sql", "select 1 as id")
    assert stage_results(troth.ci(base="main", changed=True, skip=["lint"]))["build"] == "failed"
    assert [each["status"] for each in artifact("run_results.json")["results"]].count("fail") == 2


@slow
def test_a_sample_that_dbt_2_would_take_from_dotenv_is_refused(rust, cli):
    write(".env", "DBT_SAMPLE='1 day'")
    done = cli("ci")
    assert (done.code, "Take DBT_SAMPLE out of it" in done.out) == (2, True)


@slow
@pytest.mark.parametrize("is_empty", [True, False])
def test_an_empty_build_is_known_though_dbt_2_does_not_say_so(rust, is_empty):
    write("tests/own_limit.sql", "select * from (select * from {{ ref('orders') }} limit 0)")
    succeed("build", *["--empty"] * is_empty)
    assert ["--empty" in message for message in stale(troth.test())] == [True] * is_empty
    folder = DbtProject(Path())
    if is_empty:
        with pytest.raises(troth.TrothError, match="build --empty"):
            last_test_run(folder, read_manifest(folder))
    else:
        assert last_test_run(folder, read_manifest(folder)).tests["test.shop.own_limit"].status == "pass"


@slow
def test_an_empty_build_is_remembered_and_empties_the_seeds_too(rust):
    succeed("build", "--empty")
    succeed("run")  # which leaves the seed as it is
    assert stale(troth.test()) == ["The seed rows was last built with --empty, so it has no rows."]


@slow
def test_seeds_that_were_emptied_alone_are_told_from_one_that_has_only_a_header(newer_dbt):
    reads_both = "{{ config(materialized='table') }} from {{ ref('rows') }} union all from {{ ref('none') }}"
    project(MODELS | {"seeds/none.csv": "id,amount\n", "models/orders.sql": reads_both})
    contract(POSITIVE)

    def after(*commands):
        for command in commands:
            succeed(*command.split())
        return stale(troth.test())

    assert after("seed", "run") == []
    emptied = ["The seed rows was last built with --empty, so it has no rows."]
    assert after("seed --select rows --empty") == emptied
    assert after("seed --select rows --empty --full-refresh", "run") == emptied
    assert after("seed")[0].startswith("The model orders was last built from a table that lacked rows")
    assert after("run") == []


@slow
@pytest.mark.parametrize(("severity", "broken"), [("error", "failed"), ("warning", "warning")])
def test_a_test_that_the_database_refused_is_not_a_value_on_a_bound(rust, severity, broken, monkeypatch):
    queries = {"refused": "select count(gone) from {object}", "bound": "select 1", "broken": "select 9"}
    rules = [
        {"id": id, "type": "sql", "query": query, "mustBeBetween": [1, 5], "severity": severity}
        for id, query in queries.items()
    ]
    contract(f"schema: [{{name: orders, quality: {json.dumps(rules)}}}]")
    succeed("build")
    troth.dbt_sync()
    monkeypatch.setenv("DBT_LOG_LEVEL", "off")
    found = {each.promise.quality_id: each for each in troth.dbt_test().outcomes}
    assert {id: each.status for id, each in found.items()} == {
        "refused": "error",
        "bound": "warning",
        "broken": broken,
    }
    assert "SELECT 9" in found["broken"].sql.upper()
    assert severity == "warning" or "Binder Error" in found["refused"].cause


@slow
@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("dbt_project.yml", "{name: shop, profile: shop, on-run-end: select gone}", "Binder Error"),
        ("data.duckdb", "no database", "data.duckdb"),
        ("models/x.sql", "{% if %}", "models/x.sql"),
    ],
)
def test_what_stops_dbt_2_is_one_message(rust, cli, name, text, words):
    troth.dbt_sync()
    write(name, text)
    for command in (["ci", "--skip", "lint"], ["dbt", "test"]):
        done = cli(*command)
        said = done.out + done.err
        assert (done.code, words in said, "Summary" in said, "<unknown>" in said) == (
            2,
            True,
            False,
            False,
        ), said


@slow
def test_dbt_2_s_failures_are_told_in_words(rust, cli):
    write("tests/never.sql", "select * from {{ ref('rows') }}")
    write("models/m.sql", "select 1 as id, 2 as more")
    write(
        "models/m.yml",
        "models: [{name: m, config: {contract: {enforced: true}}, columns: [{name: id, data_type: int}]}]",
    )
    out = cli("ci").out
    assert (
        "test `never` failed, with 2 failures." in out,
        "missing in contract" in out,
        "dbt_internal" in out,
    ) == (
        True,
        True,
        False,
    )


@pytest.mark.parametrize(
    ("id", "said", "meant"),
    [
        ("model.p.m", "warn", "success"),
        ("model.p.m", "reused", "success"),
        ("model.p.m", "skipped", "skipped"),
        ("model.p.inlined", "skipped", None),
        ("model.p.inlined", "error", "error"),
        ("exposure.p.e", "skipped", None),
        ("test.p.t", "warn", "warn"),
        ("test.p.t", "reused", "reused"),
    ],
)
def test_statuses_are_read_in_the_words_of_dbt_1(id, said, meant):
    others = [manifests.consumer("exposure", "e"), manifests.consumer("test", "t")]
    manifests.project(
        m="select 1", inlined={"sql": "select 1", "config": {"materialized": "ephemeral"}}, extra=others
    )
    results = {
        "metadata": {"generated_at": "2026-01-01T00:00:00Z"},
        "results": [{"unique_id": id, "status": said}],
    }
    assert Build(Manifest(artifact("manifest.json")), results).status(id) == meant


def test_the_members_of_a_struct_are_no_columns_in_bigquery_s_catalog():
    types = {
        "addr": "STRUCT<city STRING, at STRUCT<x INT64>>",
        "addr.city": "STRING",
        "addr.at": "STRUCT<x INT64>",
        "addr.at.x": "INT64",
        "items": "ARRAY<STRUCT<n INT64>>",
        "items.n": "INT64",
        "v": "STRUCT(a INTEGER)",
        "v.1": "INTEGER",
        "no.parent": "INTEGER",
    }
    columns = {name: {"type": type, "index": n} for n, (name, type) in enumerate(types.items())}
    file = write("catalog.json", json.dumps({"nodes": {"m": {"columns": columns}}}))
    assert list(read_catalog(Path(file), "")["m"].columns) == ["addr", "items", "v", "v.1", "no.parent"]


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script")
@pytest.mark.parametrize(
    ("says", "is_compiled", "required", "version"),
    [
        ("dbt Cloud CLI - 0.40.7 (3aa8c1ef 2025-10-06)", True, [">=1.5.0", "<2.0.0"], LATEST),
        ("dbt-fusion 2.1.0-preview.4", True, [">=1.5.0", "<2.0.0"], (2, 1, 0)),
        ("dbt-fusion 2.1.0-preview.4", True, [">=1.8.0", "<1.9.0"], (1, 8, 0)),
        ("never asked", False, [], (1, 8, 3)),
    ],
)
def test_the_release_is_that_of_the_program_and_not_of_a_package_that_it_replaced(
    says, is_compiled, required, version, monkeypatch
):
    Path(write("bin/dbt", f"#!/bin/sh\necho '{says}'; exit\n" + "#" * 2**20 * is_compiled)).chmod(0o755)
    Path("lib/python3.11/site-packages/dbt_core-1.8.3.dist-info").mkdir(parents=True)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    project(**{"require-dbt-version": required})
    assert dbt_version(DbtProject(Path()), None) == version


@slow
def test_artifacts_are_read_where_dbt_s_variables_put_them(rust, monkeypatch):
    os.renames(Path("c.odcs.yaml"), "outside/c.odcs.yaml")
    write(".env", "DBT_ENGINE_TARGET_PATH=built")
    succeed("build")
    assert read_manifest(DbtProject(Path())).project == "shop"
    monkeypatch.chdir("outside")
    monkeypatch.setenv("DBT_PROJECT_DIR", "nowhere")
    monkeypatch.setenv("DBT_ENGINE_PROJECT_DIR", "..")
    assert troth.impact("rows.amount").affected


@slow
def test_an_edited_seed_or_snapshot_is_stale_under_dbt_2_until_it_is_built(rust):
    snapshot = "{% snapshot kept %}{{ config(target_schema='main', unique_key='id', strategy='check', check_cols='all') }} select * from {{ ref('rows') }} {% endsnapshot %}"
    write("snapshots/history.sql", snapshot)
    contract("schema: [{name: kept, properties: [{name: id}]}]")
    succeed("build")
    for name, text in (
        ("seeds/rows.csv", "id,amount\n1,6\n"),
        ("snapshots/history.sql", snapshot.replace("*", "id, amount")),
    ):
        write(name, text)
        succeed("parse")
        assert [name in reason for reason in stale(troth.test())] == [True]
        succeed("build")
        assert not stale(troth.test())


@slow
@pytest.mark.parametrize("release", ["current", "1.12", "2"])
def test_a_checkout_that_renews_a_seed_from_windows_leaves_it_current(release):
    use_dbt(release)
    project(MODELS)
    contract(POSITIVE)
    seed = Path("seeds/rows.csv")
    seed.write_bytes(b"\xef\xbb\xbfid,amount\r\n1,5\r\n")
    succeed("build")
    os.utime(seed, (later := seed.stat().st_mtime + 600, later))
    assert troth.test().result == "passed"
