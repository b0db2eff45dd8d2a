"""What repeats is read once, and nothing is lost to `--verbose`, JSON or SARIF."""

import json

import pytest

from tests.support import edit, lint_project, write
from tests.support.lint_project import add_contract, append

MODELS = [f"m{number:02}" for number in range(12)]


@pytest.fixture(autouse=True)
def _project(_isolated):
    lint_project.build()
    for name in MODELS:
        write(f"models/{name}.sql", "select 1")


def add_contracts_without_an_owner():
    for name in MODELS:
        edit(add_contract(name), "team: {name: Sales}", "")


@pytest.mark.parametrize("command", [["lint"], ["ci", "--skip", "build,test"]])
@pytest.mark.parametrize("format", [[], ["--output-format", "markdown"]])
def test_one_line_stands_for_all_that_say_the_same(cli, command, format):
    add_contracts_without_an_owner()
    out = cli(*command, *format).out
    assert out.count("has no owner") == out.count("troth dbt pull --owner NAME") == 1
    assert "And 11 more like it" in out
    assert "12 warnings" in out
    assert cli(*command, *format, "-v").out.count("has no owner") == 12


@pytest.mark.parametrize("format", ["json", "sarif"])
def test_a_program_gets_every_finding(cli, format):
    add_contracts_without_an_owner()
    assert cli("lint", "--output-format", format).out.count("has no owner") == 12


def test_annotations_are_folded_too(cli, monkeypatch):
    add_contracts_without_an_owner()
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setattr("troth.project.git.default_base", lambda: None)
    assert cli("ci", "--skip", "build,test").out.count("::warning ") == 1
    assert cli("ci", "--skip", "build,test", "-v").out.count("::warning ") == 12


def test_errors_with_one_remedy_get_a_line_each(cli):
    done = cli("lint")
    assert (done.code, done.out.count("has no contract"), done.out.count("troth dbt pull")) == (1, 10, 1)
    assert "And 2 more like it" in done.out


def test_a_few_are_told_one_by_one_and_a_whole_file_is_not_quoted(cli):
    append("troth.toml", 'exempt = ["models/m0[0-8].sql"]')
    said = cli("lint").out
    assert (said.count("= Run `troth dbt pull`"), "select 1" in said) == (3, False)


def test_like_warnings_and_gaps_of_a_run_are_folded(cli):
    import duckdb

    duckdb.connect("contracts/shop.duckdb").close()
    drafts = [add_contract(name, status="draft") for name in MODELS]
    for draft in drafts:
        append(draft, "        quality: [{id: a, type: custom, engine: dbt, implementation: unique}]")
    out = cli("test", *map(str, drafts)).out
    assert (out.count("WARNING"), out.count("SKIPPED"), "12 pending" in out) == (1, 6, True)
    assert cli("test", *map(str, drafts), "-v").out.count("WARNING") == 12
    for flags, rows in (([], 1), (["-v"], 12)):
        out = cli("test", *map(str, drafts), "--output-format", "markdown", *flags).out
        assert out.count("a rule for dbt") == rows


def test_gaps_with_one_remedy_share_a_paragraph(cli):
    for name in MODELS:
        edit(add_contract(name), "name: amount", f"name: of_{name}")
    out = cli("dbt", "sync", "--enforce").out
    assert (out.count("without a `physicalType`"), out.count("Add it.")) == (5, 1)
    gaps = json.loads(cli("dbt", "sync", "--enforce", "--output-format", "json").out)["gaps"]
    assert any("of_m11" in gap["reason"] for gap in gaps)


def test_a_sync_that_changed_nothing_says_one_line(cli):
    add_contract("planned", status="draft")
    assert {"UNCHECKED", "NOTE"} <= set(cli("dbt", "sync").out.split())
    assert cli("dbt", "sync").out.count("\n") == cli("dbt", "sync", "--check").out.count("\n") == 1
    assert {"UNCHECKED", "NOTE"} <= set(cli("dbt", "sync", "-v").out.split())
    append(add_contract("m00"), "        logicalTypeOptions: {minimum: many}")
    assert "MISTAKE" in cli("dbt", "sync").out
