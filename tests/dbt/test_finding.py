"""Every command finds the same dbt project."""

import subprocess
from pathlib import Path

import pytest

import troth
from tests.support import contract, database, stage_results, write
from troth.dbt.finding import find_dbt_project
from troth.project.workspace import Workspace

COMMANDS = [
    "test CONTRACT",
    "lint",
    "ci",
    "ci CONTRACT",
    "dbt sync --check",
    "dbt test CONTRACT",
    "impact t",
    "lineage t",
    "breaking --base HEAD CONTRACT",
    "catalog CONTRACT",
    "openmetadata push CONTRACT",
    "openmetadata audit CONTRACT",
]


def repository(*projects):
    """Each project's settings are broken, so a command that reads them names their file."""
    database("create table t as select 1 c")
    path = Path(contract("schema: [{name: t, properties: [{name: c}]}]")).resolve()
    write("troth.toml", "")
    write("docs/notes.md", "")
    for folder in projects:
        write(f"{folder}/dbt_project.yml", "- broken")
    for words in ("init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm first"):
        subprocess.run(["git", *words.split()], check=True)
    return path


def said(cli, command, path):
    done = cli(*(str(path) if word == "CONTRACT" else word for word in command.split()))
    return " ".join((done.out + done.err).split()).replace("\\", "/")


@pytest.mark.parametrize("here", [".", "docs"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_project_in_a_subfolder(cli, monkeypatch, command, here):
    path = repository("transform/shop")
    monkeypatch.chdir(here)
    assert "transform/shop/dbt_project.yml must hold a YAML mapping" in said(cli, command, path)


@pytest.mark.parametrize("command", COMMANDS)
def test_of_several_projects_one_has_to_be_named(cli, command):
    path = repository("a", "b")
    assert "There are several dbt projects" in said(cli, command, path)
    write("troth.toml", '[dbt]\nproject_dir = "b"')
    assert "b/dbt_project.yml must hold" in said(cli, command, path)


@pytest.mark.parametrize(
    ("files", "here", "found"),
    [
        (".git/HEAD dbt/ contracts/x", "contracts", "../dbt"),
        (".git/HEAD a/dbt/ b/dbt/ a/contracts/x", "a/contracts", "../dbt"),
        (".git/HEAD a/ b/ b/models/x", "b/models", ".."),
        ("troth.toml dbt/ legacy/dbt/", ".", "dbt"),
        ("troth.toml .venv/p/ dbt_packages/p/", ".", None),
        ("dbt/", ".", "dbt"),
        ("work/dbt/", ".", None),
        ("dbt/ contracts/.git/HEAD", "contracts", None),
    ],
)
def test_where_a_project_is_looked_for(monkeypatch, files, here, found):
    for name in files.split():
        write(name + "dbt_project.yml" if name.endswith("/") else name, "")
    monkeypatch.chdir(here)
    assert find_dbt_project(None, Workspace.here().project) == (found and Path(found))


def test_a_flag_wins_over_the_setting_and_that_over_the_variable(monkeypatch):
    for folder in (".", "flag", "setting", "variable"):
        write(f"{folder}/dbt_project.yml", "")
    monkeypatch.setenv("DBT_PROJECT_DIR", "variable")
    assert find_dbt_project(None, Workspace.here().project) == Path("variable")
    write("troth.toml", '[dbt]\nproject_dir = "setting"')
    project = Workspace.here().project
    assert [find_dbt_project(given, project).name for given in (None, "flag")] == ["setting", "flag"]


def test_the_gate_does_not_pass_over_a_variable_that_names_no_project(cli, monkeypatch):
    path = repository()
    monkeypatch.setenv("DBT_PROJECT_DIR", "gone")
    assert "There is no dbt_project.yml in gone" in said(cli, "ci CONTRACT", path)


def test_the_gate_builds_no_project_that_only_lies_below_a_named_contract(cli):
    path = repository("dbt")
    Path("troth.toml").unlink()
    report = troth.ci(path)
    assert (report.ok, stage_results(report)["build"]) == (True, "skipped")
    assert "the dbt project in dbt is built only" in repr(report)
    assert "dbt/dbt_project.yml must hold" in said(cli, "ci", path)


def test_the_gate_looks_for_drift_in_the_contracts_that_it_lints(monkeypatch):
    monkeypatch.setenv("PATH", "")
    for name in (".git/HEAD", "dbt/dbt_project.yml", "dbt/models/t.sql", "dbt/models/u.sql"):
        write(name, "name: p" if name.endswith(".yml") else "")
    contract("schema: [{name: u, properties: [{name: c}]}]", "dbt/u.odcs.yaml", id="u")
    contract("schema: [{name: t, properties: [{name: c}]}]", "contracts/t.odcs.yaml")
    assert troth.dbt_sync().ok
    monkeypatch.chdir("contracts")
    assert stage_results(troth.ci(skip="build,test"))["drift"] == "passed"
    contract("schema: [{name: t, properties: [{name: c, required: true}]}]", "t.odcs.yaml")
    assert stage_results(troth.ci(skip="build,test"))["drift"] == "failed"


def test_sync_finds_the_same_contracts_from_a_folder_beside_the_project(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for name, text in {
        "troth.toml": "",
        "dbt/dbt_project.yml": "name: p",
        "dbt/models/t.sql": "select 1",
    }.items():
        write(name, text)
    contract("schema: [{name: t, properties: [{name: c, required: true}]}]", "contracts/t.odcs.yaml")
    monkeypatch.chdir("contracts")
    assert cli("dbt", "sync").code == 0
    monkeypatch.chdir("..")
    assert cli("dbt", "sync", "--check").code == 0
