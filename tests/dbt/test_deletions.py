"""What was deleted since a build has no time of its own, and still leaves the table stale."""

import os
import shutil
import time
from pathlib import Path

import pytest

import troth
from tests.support import contract, edit, write
from tests.support.dbt import project, run, stale, use_dbt
from tests.support.git import commit, git
from troth.project.git import had_until

pytestmark = pytest.mark.slow

MART = "select concat({{ var('n', 1) }}, {{ dbt.date_trunc('day', 'current_date') }}) as id"
OVERRIDES = {
    "a function": "{% macro duckdb__date_trunc(part, date) %}7{% endmacro %}",
    "ref": "{% macro ref() %}{{ return(builtins.ref(*varargs)) }}{% endmacro %}",
    "a materialization's": "{% macro duckdb__create_view_as(relation, sql) %}"
    "create view {{ relation }} as ({{ sql }}) limit 1{% endmacro %}",
}
OVERRIDE, HELPER = OVERRIDES["a function"], "{% macro helper() %}1{% endmacro %}"
AT_THE_TOP = {"macros": {"macros/m.sql": OVERRIDE}, "vars.yml": {"vars.yml": "vars: {n: 2}"}}


def shop(release, files=()):
    use_dbt(release)
    project({".gitignore": "logs\ntarget\ndata.duckdb", "models/mart.sql": MART, **dict(files)})
    contract("schema: [{name: mart, properties: [{name: id, required: true}]}]", servers=())


def deleted(name):
    return [f"The model mart may have been built before {name} was deleted."]


def is_green():
    return troth.test().result == "passed"


@pytest.mark.parametrize("release", ["1.12", "2"])
@pytest.mark.parametrize("name", AT_THE_TOP)
def test_git_tells_what_went_in_a_switch_of_branches(release, name, monkeypatch):
    monkeypatch.setenv("DBT_PARTIAL_PARSE", "false")
    shop(release)
    commit()
    git("switch", "--create", "trial")
    project(AT_THE_TOP[name])
    commit()
    run("build")
    time.sleep(1)  # git keeps whole seconds
    git("switch", "main")
    run("test")
    assert stale(troth.test()) == deleted(name)
    run("build")
    run("test")
    assert is_green()


@pytest.mark.parametrize("name", AT_THE_TOP)
def test_a_deletion_that_is_not_committed_has_no_time_but_its_folder_s(name):
    shop("2", AT_THE_TOP[name])
    commit()
    run("build")
    git("rm", "-r", name)
    run("test")
    report = troth.test()
    assert stale(report) == deleted(name) and "Commit it, and run `dbt build" in report.gaps[0].hint
    commit()
    run("build")
    run("test")
    assert is_green()


def test_a_project_below_the_top_of_its_repository(monkeypatch):
    write("warehouse/vars.yml", "vars: {n: 2}")
    commit()
    monkeypatch.chdir("warehouse")
    shop("2")
    run("build")
    Path("vars.yml").unlink()
    assert stale(troth.test()) == deleted("vars.yml")


def test_a_folder_that_only_looks_like_a_repository_is_not_read_as_one():
    write("vars.yml", "vars: {n: 2}")
    commit()
    folder = Path(".git").rename("common")
    write("common/config", "[core]\nrepositoryformatversion = 0\nworktree = .\n")
    assert had_until(folder, [folder / "vars.yml"]) == {}


def test_a_local_package_has_a_repository_of_its_own(monkeypatch):
    write("common/dbt_project.yml", "{name: common, macro-paths: [src/macros]}")
    write("common/src/macros/m.sql", HELPER)
    write("shop/packages.yml", "packages: [{local: ../common}]")
    monkeypatch.chdir("common")
    commit()
    monkeypatch.chdir("../shop")
    shop("2")
    commit()
    run("parse")  # which writes package-lock.yml
    run("build")
    run("test")
    assert is_green()
    shutil.rmtree("../common/src")
    run("test")
    assert stale(troth.test()) == deleted("../common/src/macros")


@pytest.mark.parametrize("macro", OVERRIDES.values(), ids=OVERRIDES)
def test_without_git_dbt_1_tells_of_a_folder_that_went(macro):
    shop("current", {"macros/m.sql": macro})
    run("build")
    shutil.rmtree("macros")
    run("test")
    assert stale(troth.test()) == deleted("macros/m.sql")
    run("build")
    assert is_green()


def test_without_git_the_manifest_of_another_command_tells_too():
    shop("2", {"macros/m.sql": OVERRIDE})
    run("build")
    run("test")
    shutil.rmtree("macros")
    assert stale(troth.test()) == deleted("macros/m.sql")


@pytest.mark.parametrize("log", ["debug", "info"])
@pytest.mark.parametrize("name", ["a function", "a materialization's"])
def test_an_override_that_is_cut_from_a_file_that_stays(name, log, monkeypatch):
    monkeypatch.setenv("DBT_LOG_LEVEL_FILE", log)
    shop("current", {"macros/m.sql": HELPER + OVERRIDES[name]})
    run("build")
    write("macros/m.sql", HELPER)
    run("test")
    assert stale(troth.test()) == ["The model mart was last built before macros/m.sql changed."]
    run("build")
    run("test")
    assert is_green()


def test_a_new_file_of_macros_has_lost_none():
    shop("current")
    run("build")
    write("macros/m.sql", HELPER)
    run("test")
    assert is_green()


def test_a_file_that_dbtignore_hides_is_as_good_as_deleted():
    shop("2", {"macros/m.sql": OVERRIDE, ".dbtignore": "nothing"})
    run("build")
    edit(".dbtignore", "nothing", "macros/m.sql")
    run("test")
    assert stale(troth.test()) == ["The model mart was last built before .dbtignore changed."]


@pytest.mark.parametrize("release", ["current", "1.12", "2"])
def test_the_files_of_a_local_package_are_not_taken_for_gone(release):
    files = {
        "packages.yml": "packages: [{local: common}]",
        "common/dbt_project.yml": "name: common",
        "common/macros/m.sql": HELPER,
        "common/models/a/m.yml": "models: [{name: shared, config: {materialized: incremental}}]",
        "common/models/a/shared.sql": "select {{ common.helper() }} as id",
        "models/mart.sql": "select id from {{ ref('shared') }}",
    }
    shop(release, files)
    for command in ("deps", "build", "test"):
        run(command)
    assert stale(troth.test()) == []


def test_files_that_are_dated_at_0_are_not_gone():
    shop("2", {"macros/m.sql": OVERRIDE})
    for path in Path().rglob("*"):
        os.utime(path, (0, 0))
    run("build")
    run("test")
    assert is_green()


SEEDED = {
    "seeds/codes.csv": "id\n1\n",
    "models/mart.sql": "{{ config(materialized='table') }} from {{ ref('codes') }}",
}
SET_ID = "config: {post_hook: 'update {{ this }} set id = 5'}"
ADD_ROW = "config: {post_hook: 'insert into {{ this }} values (0)'}"
ENTRIES = {
    "a seed's hook": ("models/old.yml", f"seeds: [{{name: codes, {SET_ID}}}]", "seed codes"),
    "a seed's added row": ("models/old.yml", f"seeds: [{{name: codes, {ADD_ROW}}}]", "seed codes"),
    "a seed's delimiter": (
        "models/old.yml",
        "seeds: [{name: codes, config: {delimiter: ';'}}]",
        "seed codes",
    ),
    "a model's hook": ("analyses/old.yml", f"models: [{{name: mart, {SET_ID}}}]", "model mart"),
}


@pytest.mark.parametrize("release", ["current", "2"])
@pytest.mark.parametrize(("file", "entry", "node"), ENTRIES.values(), ids=ENTRIES)
def test_an_entry_that_is_deleted_from_the_folders_of_another_kind(release, file, entry, node):
    shop(release, SEEDED | {file: entry})
    run("build")
    write(file, "version: 2")
    run("test")
    assert stale(troth.test()) == [f"The {node} was last built before {file} changed."]


def test_an_entry_that_is_deleted_with_such_a_folder():
    file, entry, _ = ENTRIES["a model's hook"]
    shop("2", SEEDED | {file: entry})
    run("build")
    run("test")
    Path("analyses").rename("kept")
    assert stale(troth.test()) == deleted(file)
    Path("kept").rename("analyses")
    commit()
    run("build")
    shutil.rmtree("analyses")
    run("test")
    assert stale(troth.test()) == deleted("analyses")


def test_a_table_is_left_behind_when_its_seed_is_loaded_without_that_entry():
    file, entry, _ = ENTRIES["a seed's hook"]
    shop("2", SEEDED | {file: entry})
    run("build")
    write(file, "version: 2")
    run("seed")
    assert stale(troth.test()) == [f"The model mart was last built before {file} changed."]


@pytest.mark.parametrize("release", ["current", "2"])
def test_a_seed_that_was_only_loaded_had_no_entry_to_lose(release):
    shop(release, SEEDED)
    run("build")
    write("models/new.yml", "models: [{name: mart, description: new}]")
    run("parse", "--no-partial-parse")
    assert is_green()
    run("seed")
    assert is_green()
