"""An edit in YAML leaves a table stale if it changes how the table is built, and only then."""

from pathlib import Path

import pytest

import troth
from tests.support import DUCKDB_SERVER, contract, write
from tests.support.dbt import dbt, project, stale, use_dbt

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


def run(*arguments):
    done = dbt(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    write(path, text.replace(old, new))


def unchecked(report):
    return {gap.promise.table for gap in report.gaps if gap.promise.type == "build_current" and gap.blocks}


def shop(release="2", servers=()):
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
    project(files, models={"shop": {"+materialized": "table"}}, **{"on-run-start": loads})
    tables = ", ".join(f"{{name: {name}, properties: [{{name: id, required: true}}]}}" for name in MODELS)
    contract(f"schema: [{tables}]", servers=servers)
    run("run")


@pytest.mark.parametrize(("file", "old", "new", "tables"), EDITS.values(), ids=EDITS)
def test_an_edit_is_told_by_the_manifest_and_then_by_the_log(file, old, new, tables):
    shop()
    edit(f"models/{file}.yml", old, new)
    reads_meta = {"tagged"} if file == "properties" else set()
    report = troth.test()
    assert unchecked(report) == tables | reads_meta
    assert all(f"before models/{file}.yml changed" in each for each in stale(report))
    run("parse")
    still_has_a_hook = {"hooked"} if file == "properties" else set()
    assert unchecked(troth.test()) == tables | reads_meta | still_has_a_hook
    run("run")
    assert troth.test().result == "passed"


@pytest.mark.parametrize("log", ["debug", "json"])
def test_the_logs_of_dbt_1_tell_the_same(log, monkeypatch):
    monkeypatch.setenv("DBT_LOG_FORMAT_FILE", log)
    shop("current")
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
    write("models/more.yml", "models: [{name: mart, config: {post_hook: select 1}}]")
    run("run")
    Path("models/more.yml").unlink()
    assert stale(troth.test()) == ["The model mart was last built before models/more.yml changed."]


def test_a_server_is_judged_with_dbt_s_help_or_else_by_times(monkeypatch):
    shop(servers=[DUCKDB_SERVER])
    edit("models/sources.yml", "old", "new")
    assert troth.test().result == "passed"
    with monkeypatch.context() as without_dbt:
        without_dbt.setenv("PATH", "")
        assert unchecked(troth.test()) == {"staged", "mart"}
    edit("models/sources.yml", "east", "west")
    assert unchecked(troth.test()) == {"staged", "mart"}


def test_a_sync_leaves_no_table_stale_and_dbt_test_sees_a_hook():
    shop()
    troth.dbt_sync()
    assert unchecked(troth.dbt_test()) == {"tagged"}
    edit("models/properties.yml", "id = 5", "id = 6")
    assert unchecked(troth.dbt_test()) == {"tagged", "hooked"}
