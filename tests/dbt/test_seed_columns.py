"""A plain build fills a seed's old table, whatever the header of its file says now."""

from pathlib import Path

import pytest

import troth
from tests.support import contract, stage_results, write
from tests.support.dbt import project, run, stale, use_dbt

pytestmark = pytest.mark.slow

PEOPLE = 'id,first name,"sum (EUR), net"\n1,Ada,2.5\n'
CHANGED = "before seeds/people.csv changed."


def build(release, text=PEOPLE, **settings):
    use_dbt(release)
    files = {"seeds/people.csv": text, "models/mart.sql": "select id from {{ ref('people') }}"}
    project(
        files,
        models={"shop": {"+materialized": "table"}},
        seeds={"shop": {"+column_types": {"id": "decimal(9, 0)"}, **settings}},
    )
    contract("schema: [{name: mart, properties: [{name: id, required: true}]}]", servers=())
    run("build")


@pytest.mark.parametrize(
    ("release", "log"), [*(("current", log) for log in ("debug", "json", "text")), ("2", None)]
)
@pytest.mark.parametrize("text", ["id,last,first\n1,King,Ada\n", "id,given,last\n1,Ada,King\n"])
def test_another_header_needs_a_full_refresh_and_then_a_build(release, log, text, monkeypatch):
    if log:
        monkeypatch.setenv("DBT_LOG_FORMAT_FILE", log)
    build(release, "id,first,last\n1,Ada,King\n")
    write("seeds/people.csv", text)
    run("build")
    report = troth.test()
    assert stale(report) == [f"The seed people still has the columns that it had {CHANGED}"]
    assert "`dbt seed --full-refresh --target dev`" in report.gaps[0].hint
    run("seed", "--full-refresh")
    assert stale(troth.test()) == [f"The model mart was last built {CHANGED}"]
    run("build")
    assert troth.test().result == "passed"


@pytest.mark.parametrize("release", ["current", "2"])
@pytest.mark.parametrize("delimiter", [",", ";"])
def test_new_rows_need_none(release, delimiter):
    text = PEOPLE.replace(",", delimiter)
    build(release, text, **{"+delimiter": delimiter})
    write("seeds/people.csv", "\ufeff" + (text + delimiter.join(["2", "Bo", "3.5\n"])).replace("\n", "\r\n"))
    run("build")
    assert troth.test().result == "passed"
    run("seed", "--full-refresh")
    assert troth.test().result == "passed"


@pytest.mark.parametrize("release", ["current", "2"])
def test_a_seed_that_pull_loaded_is_on_record_too(release):
    use_dbt(release)
    project({"seeds/people.csv": "id,first,last\n1,Ada,King\n"})
    troth.dbt_pull()
    write("seeds/people.csv", "id,last,first\n1,King,Ada\n")
    run("build")
    assert stale(troth.test()) == [f"The seed people still has the columns that it had {CHANGED}"]


@pytest.mark.parametrize("release", ["current", "2"])
def test_a_table_that_is_older_than_the_log_needs_one_after_any_edit(release):
    build(release)
    Path("logs/dbt.log").unlink()
    run("build")
    assert troth.test().result == "passed"
    write("seeds/people.csv", PEOPLE.replace("first name", "name"))
    run("build")
    assert stale(troth.test()) == [f"The seed people still has the columns that it had {CHANGED}"]
    run("build", "--full-refresh")
    assert troth.test().result == "passed"


def test_a_name_that_lost_a_word_is_another():
    build("2")
    write("seeds/people.csv", PEOPLE.replace("first name", "first"))
    run("build")
    assert stale(troth.test()) == [f"The seed people still has the columns that it had {CHANGED}"]


@pytest.mark.parametrize("release", ["current", "2"])
def test_the_gate_does_not_pass_on_a_seed_that_its_build_filled_by_position(release):
    build(release, "id,first,last\n1,Ada,King\n")
    write("seeds/people.csv", "id,last,first\n1,King,Ada\n")
    stage = {each.name: each for each in troth.ci().stages}["test"]
    assert stage.result == "error"
    assert [each.message for each in stage.findings] == [
        f"The seed people still has the columns that it had {CHANGED}"
    ]
    run("seed", "--full-refresh")
    assert stage_results(troth.ci())["test"] == "passed"
