"""An edit of YAML or a macro leaves a table stale, unless dbt's record proves that it changed nothing."""

import os
import shutil
import time
from pathlib import Path

import pytest

import troth
from tests.support import DUCKDB_SERVER, contract, edit, write
from tests.support.dbt import project, run, stale, use_dbt

pytestmark = pytest.mark.slow

PROPERTIES = """
version: 2
models:
  - name: plain
    description: old
  - name: hooked
    config: {post_hook: "update {{ this }} set id = 5"}
  - name: stored
    config: {materialized: incremental}
  - name: tagged
    config: {meta: {id: 7}}
  - name: rates
    latest_version: 1
    versions: [{v: 1}, {v: 2}]
"""
SOURCES = """
version: 2
sources: [{name: raw, schema: east, description: old, tables: [{name: sales}]}]
"""
MODELS = {
    "plain": "{{ config(meta={'owner': 'finance'}) }} select 1 as id",
    "hooked": "select 1 as id",
    "stored": "select 1 as id",
    "tagged": "select {{ model.config.meta.id if execute else 0 }} as id",
    "priced": "select id from {{ ref('rates') }}",
    "staged": "select id from {{ ref('inlined') }}",
    "mart": "select id from {{ ref('staged') }}",
}
EDITS = {
    "a hook": ("properties", "id = 5", "id = 6", {"hooked"}),
    "no hook": ("properties", 'post_hook: "update {{ this }} set id = 5"', "", {"hooked"}),
    "a first hook": ("properties", "description: old", "config: {pre_hook: select 1}", {"plain"}),
    "materialized": ("properties", "incremental", "table", {"stored"}),
    "latest_version": ("properties", "latest_version: 1", "latest_version: 2", {"priced"}),
    "a description": ("properties", "old", "new", set()),
    "a source": ("sources", "east", "west", {"staged", "mart"}),
    "a source's description": ("sources", "old", "new", set()),
}


def unchecked(report):
    return {gap.promise.table for gap in report.gaps if gap.promise.type == "build_current" and gap.blocks}


def shop(release="2", servers=(), more=()):
    use_dbt(release)
    files = {f"models/{name}.sql": code for name, code in MODELS.items()} | {
        "models/inlined.sql": "{{ config(materialized='ephemeral') }} from {{ source('raw', 'sales') }}",
        "models/rates_v1.sql": "select 1 as id",
        "models/rates_v2.sql": "select 2 as id",
        "models/properties.yml": PROPERTIES,
        "models/sources.yml": SOURCES,
    }
    load = "create schema if not exists {0}; create table if not exists {0}.sales as select 1 as id"
    loads = [load.format(schema) for schema in ("east", "west")]
    project(files | dict(more), models={"shop": {"+materialized": "table"}}, **{"on-run-start": loads})
    tables = ", ".join(f"{{name: {name}, properties: [{{name: id, required: true}}]}}" for name in MODELS)
    contract(f"schema: [{tables}]", servers=servers)
    run("build")


@pytest.mark.parametrize(("file", "old", "new", "tables"), EDITS.values(), ids=EDITS)
def test_an_edit_is_told_by_the_manifest_and_then_by_the_log(file, old, new, tables):
    shop()
    run("run")  # an incremental model's first build is that of a table
    edit(f"models/{file}.yml", old, new)
    reads_meta = {"tagged"} if file == "properties" else set()
    report = troth.test()
    assert unchecked(report) == tables | reads_meta
    assert all(f"before models/{file}.yml changed" in each for each in stale(report))
    run("parse")
    not_plain = {"hooked", "stored", "priced"} if file == "properties" else set()
    assert unchecked(troth.test()) == tables | reads_meta | not_plain
    run("run")
    assert troth.test().result == "passed"


@pytest.mark.parametrize("log", ["debug", "json"])
def test_the_logs_of_dbt_1_tell_the_same(log, monkeypatch):
    monkeypatch.setenv("DBT_LOG_FORMAT_FILE", log)
    shop("current")
    run("run")
    for name in ("no hook", "materialized", "latest_version", "a description", "a source's description"):
        file, old, new, _ = EDITS[name]
        edit(f"models/{file}.yml", old, new)
    run("parse", "--no-partial-parse")
    assert unchecked(troth.test()) == {"hooked", "stored", "priced", "tagged"}


def test_dbt_1_keeps_what_was_built_through_its_other_commands():
    shop("current")
    run("parse")
    edit("models/properties.yml", "old", "new")
    assert unchecked(troth.test()) == {"tagged"}


def test_the_project_s_file_counts_for_what_it_changed_and_then_for_all():
    shop()
    edit("dbt_project.yml", "+materialized: table", "+materialized: table\n    mart: {+post-hook: select 1}")
    assert unchecked(troth.test()) == {"mart", "tagged"}
    run("parse")
    assert unchecked(troth.test()) == set(MODELS)


@pytest.mark.parametrize(("new", "tables"), [("west", {"mart"}), ("east ", set())])
def test_a_table_is_left_behind_when_its_parent_is_built_from_another_source(new, tables):
    shop()
    edit("models/sources.yml", "east", new)
    run("run", "--select", "staged")
    edit("models/sources.yml", "old", "new")
    run("run", "--select", "staged")
    assert unchecked(troth.test()) == tables


def test_a_deleted_file_takes_its_settings_along():
    shop()
    write("models/more/m.yml", "models: [{name: mart, config: {post_hook: select 1}}]")
    run("run")
    Path("models/more/m.yml").unlink()
    assert stale(troth.test()) == ["The model mart may have been built before models/more/m.yml was deleted."]
    run("parse")
    assert stale(troth.test()) == ["The model mart was last built before a file in models/more changed."]


def test_a_new_model_or_source_changes_no_other_table_s_verdict():
    shop()
    write("models/new.sql", "select 1 as id")
    edit("models/sources.yml", "{name: sales}", "{name: sales}, {name: new}")
    edit("dbt_project.yml", "+materialized: table", "+materialized: table\n    new: {+materialized: view}")
    assert unchecked(troth.test()) == {"tagged"}


SNAPSHOT = "snapshots: [{name: kept, relation: ref('plain'), config: {strategy: check, check_cols: all, unique_key: id}}]"
TWO_SOURCES = "sources: [{name: a, schema: east, tables: [{name: sales}]}, {name: b, schema: west, tables: [{name: sales}]}]"
VERSIONS = (
    "models: [{name: m, latest_version: 1, versions: [{v: 1, defined_in: m1}, {v: 2, defined_in: m2}]}]"
)
BY_GRAPH = "{{ graph.nodes['model.shop.tagged'].config.meta.id if execute else 0 }}"
HOOKED = "{{ config(post_hook='{{ set_id() }}') }} select 1 as id"
SET_ID = "{% macro set_id() %}update {{ this }} set id = 5{% endmacro %}"
ENFORCED = (
    "models: [{name: mart, config: {contract: {enforced: true}}, columns: [{name: id, data_type: int}]}]"
)
KEYED = "models: [{name: mart, config: {materialized: incremental, unique_key: id}}]"
HEADED = "models: [{name: mart, config: {sql_header: 'set threads = 1;'}}]"
TYPED = "seeds: [{name: codes, config: {column_types: {id: int}}}]"
ONE = (
    "{% macro one() %}{{ adapter.dispatch('one')() }}{% endmacro %}{% macro default__one() %}1{% endmacro %}"
)
TWO = "{% macro duckdb__one() %}2{% endmacro %}"
READS_LATE = {"models/mart.sql": "from {{ ref('late') }}"}
ELSEWHERE = {
    "a snapshot's relation": ({"snapshots/s.yml": SNAPSHOT}, "from {{ ref('kept') }}", "plain", "stored"),
    "a source that becomes its twin": (
        {"models/two.yml": TWO_SOURCES},
        "from {{ source('a', 'sales') }} union from {{ source('b', 'sales') }}",
        *("west", "east"),
    ),
    "defined_in": (
        {"models/m.yml": VERSIONS, "models/m1.sql": "select 1 id", "models/m2.sql": "select 2 id"},
        *("from {{ ref('m') }}", "m1}, {v: 2, defined_in: m2", "m2}, {v: 2, defined_in: m1"),
    ),
    "another model's meta": ({"models/properties.yml": PROPERTIES}, f"select {BY_GRAPH} as id", "7", "8"),
    "two sources that change places": (
        {"models/two.yml": TWO_SOURCES},
        "from {{ source('a', 'sales') }} except from {{ source('b', 'sales') }}",
        *(
            "a, schema: east, tables: [{name: sales}]}, {name: b",
            "b, schema: east, tables: [{name: sales}]}, {name: a",
        ),
    ),
    "a source that becomes what the SQL also names": (
        {"models/sources.yml": SOURCES},
        *("from {{ source('raw', 'sales') }} except from west.sales", "east", "west"),
    ),
    "an enforced type": ({"models/mart.yml": ENFORCED}, "select 1::int as id", "type: int", "type: bigint"),
    "a deleted key": ({"models/mart.yml": KEYED}, "select 1 as id", ", unique_key: id", ""),
    "a deleted entry": ({"models/mart.yml": KEYED}, "select 1 as id", KEYED, "models: []"),
    "a deleted header": ({"models/mart.yml": HEADED}, "select 1 as id", "sql_header: 'set threads = 1;'", ""),
    "a seed's deleted type": (
        {"seeds/s.yml": TYPED, "seeds/codes.csv": "id\n1\n"},
        *("from {{ ref('codes') }}", "column_types: {id: int}", ""),
    ),
    "a hook's macro": ({"macros/set_id.sql": SET_ID}, HOOKED, "5", "6"),
    "on-run-start": ({"dbt_project.yml": None}, "select 1 as id", "west.sales", "west.more"),
}


@pytest.mark.parametrize(("files", "mart", "old", "new"), ELSEWHERE.values(), ids=ELSEWHERE)
def test_an_edit_of_what_a_model_takes_from_elsewhere(files, mart, old, new):
    shop(more={name: text for name, text in files.items() if text} | {"models/mart.sql": mart})
    run("run")
    edit(edited := next(iter(files)), old, new)
    for _ in range(2):
        report = troth.test()
        assert "mart" in unchecked(report) and all(edited in each for each in stale(report))
        run("parse")


def test_a_macro_of_a_run_s_hook_counts_for_every_table():
    shop(more={"macros/load.sql": "{% macro load() %}select 1{% endmacro %}"})
    edit("dbt_project.yml", "on-run-start:", "on-run-end: ['{{ load() }}']\non-run-start:")
    run("run")
    edit("macros/load.sql", "1", "2")
    assert unchecked(troth.test()) == set(MODELS)


@pytest.mark.parametrize("file", ["macros/one.sql", "macros/more.sql"])
def test_a_macro_that_overrides_another_counts_when_it_comes_and_goes(file):
    shop(more={"macros/one.sql": ONE, "macros/more.sql": "", "models/mart.sql": "select {{ one() }} as id"})
    without = Path(file).read_text()
    for text in (without + TWO, without):
        write(file, text)
        assert stale(troth.test()) == [f"The model mart was last built before {file} changed."]
        run("run")
        assert not stale(troth.test())


@pytest.mark.parametrize("release", ["current", "2"])
def test_a_deleted_macro_counts_after_other_commands(release):
    files = {"macros/one.sql": ONE, "macros/two.sql": TWO, "models/mart.sql": "select {{ one() }} as id"}
    shop(release, more=files)
    Path("macros/two.sql").unlink()
    run("parse")
    assert unchecked(troth.test()) == set(MODELS)


@pytest.mark.parametrize("release", ["current", "2"])
@pytest.mark.parametrize(
    ("file", "text"), [("mart.sql", "select 2 as id"), ("mart.yml", KEYED)], ids=["code", "YAML"]
)
def test_a_file_that_is_saved_during_a_build_is_not_in_it(release, file, text):
    saves = f"copy (select '{text}') to 'models/{file}' (format csv, header false, quote '')"
    staged = '{{ config(post_hook="' + saves + '") }} select 1 as id'
    shop(release, more={"models/staged.sql": staged, "models/mart.yml": "models: [{name: mart}]"})
    assert Path("models", file).read_text().strip() == text
    for _ in range(2):
        report = troth.test()
        assert "mart" in unchecked(report) and any(f"models/{file}" in each for each in stale(report))
        run("test")
    write("models/staged.sql", "select 1 as id")
    run("build")
    assert troth.test().result == "passed"


def test_a_macro_in_place_of_one_of_dbt_s_counts_for_every_table():
    stores = "{% macro duckdb__create_table_as(temporary, relation, sql, language='sql') %}"
    shop(more={"macros/m.sql": stores + "create table {{ relation }} as ({{ sql }}) limit 1{% endmacro %}"})
    edit("macros/m.sql", "limit 1", "limit 0")
    assert unchecked(troth.test()) == set(MODELS)


def test_an_upgraded_package_counts_for_the_models_that_call_it():
    files = {"dbt_packages/kit/dbt_project.yml": "name: kit", "dbt_packages/kit/macros/two.sql": TWO}
    shop("current", more=files | {"models/mart.sql": "select {{ kit.duckdb__one() }} as id"})
    edit("dbt_packages/kit/macros/two.sql", "2", "3")
    write("package-lock.yml", "packages: []")
    assert unchecked(troth.test()) == {"mart", "tagged"}


@pytest.mark.parametrize(("old", "new", "tables"), [("id = 5", "id = 6", {"mart"}), ("old", "new", set())])
def test_a_table_is_left_behind_when_its_parent_is_built_with_other_sql(old, new, tables):
    shop(more={"models/mart.sql": "from {{ ref('hooked') }}"})
    edit("models/properties.yml", old, new)
    run("run", "--exclude", "mart")
    assert unchecked(troth.test()) == tables


def test_without_the_parent_s_earlier_build_in_the_log_its_edit_counts_by_time():
    shop()
    Path("logs/dbt.log").unlink()
    edit("models/sources.yml", "east", "west")
    run("run", "--exclude", "mart")
    assert unchecked(troth.test()) == {"mart"}


def test_a_later_save_hides_no_edit_that_only_the_parent_was_built_with():
    shop()
    edit("models/staged.sql", "select id", "select id + 1 as id")
    run("run", "--select", "staged")
    Path("models/staged.sql").touch()
    assert unchecked(troth.test()) == {"mart"}


def move_the_folder(old, new):
    shutil.rmtree(Path(new).parent)
    Path(old).parent.rename(Path(new).parent)


@pytest.mark.parametrize("bring", [os.replace, shutil.copy2, move_the_folder])
def test_a_file_that_arrives_with_an_older_time_is_an_edit(bring):
    shop(more={"old/late.sql": "select 2 as id", "models/a/late.sql": "select 1 as id", **READS_LATE})
    bring("old/late.sql", "models/a/late.sql")
    run("parse")
    assert stale(troth.test()) == ["The model late was last built before models/a/late.sql changed."]


def test_a_project_that_is_copied_with_its_record_is_not_edited(monkeypatch, tmp_path_factory):
    shop()
    run("parse")
    monkeypatch.chdir(shutil.copytree(".", tmp_path_factory.mktemp("copy") / "shop"))
    assert troth.test().result == "passed"


@pytest.mark.parametrize("release", ["current", "2"])
def test_a_copy_that_renews_every_time_hides_no_edit(release, monkeypatch, tmp_path_factory):
    shop(release)
    edit("models/properties.yml", "id = 5", "id = 6")
    run("run", "--select", "plain")
    copy = shutil.copytree(".", tmp_path_factory.mktemp("copy") / "shop")
    monkeypatch.chdir(copy)
    later = time.time() + 5
    for path in copy.rglob("*"):
        os.utime(path, (later, later))
    assert "hooked" in unchecked(troth.test())


@pytest.mark.parametrize("release", ["current", "2"])
def test_a_build_that_left_its_artifacts_elsewhere_is_the_last_build(release):
    shop(release)
    edit("models/plain.sql", "1", "2")
    run("run", "--select", "plain", "--target-path", "other")
    edit("models/plain.sql", "2", "1")
    assert unchecked(troth.test()) == {"plain"}


def test_a_macro_whose_name_is_worked_out_may_be_any():
    mart = "select {{ context['duckdb__' ~ 'one']() }} as id"
    shop(more={"macros/two.sql": TWO, "models/mart.sql": mart})
    edit("macros/two.sql", "2", "3")
    assert unchecked(troth.test()) == {"mart"}


def test_a_seed_s_new_type_needs_a_full_refresh_and_the_hint_says_so():
    files = {"seeds/codes.csv": "id\n1\n", "seeds/s.yml": TYPED, "models/mart.sql": "from {{ ref('codes') }}"}
    shop(more=files)
    edit("seeds/s.yml", "int", "text")
    (gap,) = troth.test().gaps
    assert gap.hint.endswith("`dbt seed --full-refresh --target dev`, and then `dbt build --target dev`.")


def test_a_build_in_another_database_under_the_same_target_does_not_count():
    shop()
    edit("profiles.yml", "data.duckdb", "other.duckdb")
    write("models/plain.sql", "select 2 as id")
    run("run")
    assert not stale(troth.test())
    edit("profiles.yml", "other.duckdb", "data.duckdb")
    assert unchecked(troth.test()) == {"plain"}
    run("run")
    assert not stale(troth.test())


@pytest.mark.parametrize("file", ["dbt_project.yml", "models/shared.sql"])
def test_a_local_package_is_part_of_the_project(file):
    files = {
        "packages.yml": "packages: [{local: common}]",
        "common/dbt_project.yml": "{name: common, vars: {n: 1}}",
        "common/models/shared.sql": "select {{ var('n') }} + 1 as id",
        "models/mart.sql": "from {{ ref('shared') }}",
    }
    shop(more=files)
    edit(f"common/{file}", "1", "2")
    assert f"The model shared was last built before common/{file} changed." in stale(troth.test())


def test_a_server_is_judged_with_dbt_s_help_or_else_by_times(monkeypatch):
    shop(servers=[DUCKDB_SERVER])
    edit("models/sources.yml", "old", "new")
    assert troth.test().result == "passed"
    with monkeypatch.context() as without_dbt:
        without_dbt.setenv("PATH", "")
        assert unchecked(troth.test()) == {"staged", "mart", "priced"}
    edit("models/sources.yml", "east", "west")
    assert unchecked(troth.test()) == {"staged", "mart"}


def test_a_sync_leaves_no_table_stale_and_dbt_test_sees_a_hook():
    shop()
    troth.dbt_sync()
    assert unchecked(troth.dbt_test()) == {"tagged"}
    edit("models/properties.yml", "id = 5", "id = 6")
    assert unchecked(troth.dbt_test()) == {"tagged", "hooked"}
