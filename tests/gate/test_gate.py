"""`troth ci` without dbt: its stages, its reports, and what it tells a CI host."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

import troth
from tests.support import DUCKDB_SERVER, ROOT, contract, database, stage_results, write
from tests.support.dbt import project
from tests.support.git import commit, git
from troth.contract import reader

BODY = """
schema:
  - name: orders
    properties:
      - {name: id, logicalType: integer, required: true}
"""
TEAM = {"team": {"name": "Sales"}}


def orders(value="1", body=BODY, name="c.odcs.yaml", **head):
    database(f"create or replace table orders as select {value}::int as id")
    return contract(body, name, **TEAM, **head)


@pytest.mark.parametrize(
    ("value", "flags", "code"), [("1", (), 0), ("null", (), 1), ("null", ("--fail-on", "never"), 0)]
)
def test_with_paths_and_no_project_it_lints_and_tests(cli, value, flags, code):
    done = cli("ci", orders(value), "--json", *flags)
    run = json.loads(done.out)
    assert (done.code, run["location"], run["result"]) == (
        code,
        "c.odcs.yaml",
        "passed" if value == "1" else "failed",
    )
    assert [stage["name"] for stage in run["stages"]] == ["lint", "test"]


def test_a_run_in_json_does_not_pass_when_its_contract_is_invalid(cli):
    done = cli("ci", orders(status=None, apiVersion="v3.1.0"), "--json")
    assert (done.code, json.loads(done.out)["result"]) == (1, "failed")


def test_skipped_stages_are_shown_and_skipping_all_is_no_pass(cli):
    orders("null")
    assert stage_results(troth.ci(skip="test")) == {
        "lint": "passed",
        "breaking": "skipped",
        "test": "skipped",
    }
    assert cli("ci", "--skip", "lint,test").code == 2
    assert "Did you mean `build`?" in cli("ci", "--skip", "biuld").err
    assert cli("ci", "--changed").code == 2


@pytest.mark.parametrize(
    "host", [{"GITHUB_BASE_REF": "release"}, {"CI_MERGE_REQUEST_DIFF_BASE_SHA": "release"}]
)
def test_the_base_is_found_in_ci(monkeypatch, host):
    orders()
    commit()
    git("update-ref", "refs/remotes/origin/release", "HEAD")
    git("branch", "release")
    orders(body=BODY.replace(", required: true", ""))
    commit()
    assert troth.ci()
    for name, value in host.items():
        monkeypatch.setenv(name, value)
    assert stage_results(troth.ci())["breaking"] == "failed"
    assert stage_results(troth.ci(base="gone"))["breaking"] == "error"


def test_what_the_base_gained_since_the_branch_is_not_a_removal():
    orders()
    commit()
    git("branch", "work")
    contract(BODY, "later.odcs.yaml", id="later")
    commit()
    git("checkout", "-q", "work")
    assert stage_results(troth.ci(base="main"))["breaking"] == "passed"


@pytest.mark.parametrize(("description", "reads"), [("Plain.", 2), ("${UNSET}", 3)])
def test_the_stages_share_a_contract_unless_it_has_a_variable(monkeypatch, description, reads):
    orders(description={"purpose": description})
    commit()
    seen, read = [], reader.read_contract
    monkeypatch.setattr(reader, "read_contract", lambda *given: seen.append(given) or read(*given))
    assert stage_results(troth.ci(base="main"))["breaking"] == "passed"
    assert len(seen) == reads  # one of them is the base's


def test_changed_tests_only_changed_contracts():
    orders("null")
    commit()
    assert stage_results(troth.ci(base="main", changed=True))["test"] == "skipped"
    contract(BODY, "new.odcs.yaml", id="new")
    assert [run.path for run in troth.ci(base="main", changed=True).runs] == ["new.odcs.yaml"]


def test_changed_tests_a_contract_whose_data_changed():
    orders("1")
    commit()
    database("insert into orders values (null)")
    assert stage_results(troth.ci(base="main", changed=True))["test"] == "failed"


@pytest.mark.parametrize("data", [None, "orders.csv"])
def test_changed_sees_the_files_of_a_server_that_the_contract_does_not_name(data):
    contract(BODY, servers=(), **TEAM)
    write("troth.toml", "" if data else '[servers.dev]\ntype = "local"\npath = "orders.csv"\n')
    write("orders.csv", "id\n1\n")
    commit()
    assert stage_results(troth.ci(base="main", changed=True, data=data))["test"] == "skipped"
    write("orders.csv", "id\none\n")
    assert stage_results(troth.ci(base="main", changed=True, data=data))["test"] == "failed"


def test_one_run_writes_every_report(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path.parent))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", write("summary", "earlier\n"))
    outputs = [f"--output=r.{suffix}" for suffix in ("xml", "sarif", "md", "html", "json")]
    assert cli("ci", orders("null"), *outputs).code == 1
    assert ElementTree.parse("r.xml").getroot().get("failures") == "2"  # the stage, and the check
    (found,) = json.loads(Path("r.sarif").read_text())["runs"][0]["results"]
    place = found["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == (
        f"{tmp_path.name}/c.odcs.yaml",
        4,
    )
    assert Path("summary").read_text() == "earlier\n\n" + Path("r.md").read_text()
    assert "| test | failed |" in Path("r.md").read_text() and "lint" in Path("r.html").read_text()


@pytest.mark.parametrize("host", ["GITHUB_ACTIONS", "TF_BUILD"])
def test_a_contracts_text_is_never_a_command_or_markup(cli, monkeypatch, host):
    monkeypatch.setenv(host, "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary")
    text = "::notice::a\n::notice::b %0A ##[notice]c ##vso[task.debug]d <b>e</b>"
    columns = [{"name": "id"}, {"name": text}]
    rule = {"type": "sql", "description": text, "query": f"select 1 /*\n{text} */", "mustBe": 0}
    schema = json.dumps([{"name": "orders", "properties": columns, "quality": [rule]}])
    done = cli("ci", orders(body=f"schema: {schema}", name="a,b.odcs.yaml"))
    commands = [line for line in done.out.splitlines() if re.search(r"^\s*::|##(vso)?\[", line)]
    ours = r"::(error|warning) file=a%2Cb.odcs.yaml,line=1,|##vso\[task.logissue "
    assert done.code == 1 and commands and all(re.match(ours, line) for line in commands)
    assert not any(re.search(r".##(vso)?\[|b %0A", line) for line in commands)
    assert "<b>" not in re.sub(r"(?s)```.*```", "", Path("summary").read_text())


POSTGRES = {
    "type": "postgres",
    "host": "localhost",
    "port": "{{ env_var('PORT', '1') | int }}",
    "dbname": "ci",
}
SERVER = {"server": "prod", "type": "postgres", "host": "127.0.0.1", "port": 1, "database": "ci"}


@pytest.mark.parametrize(
    ("target", "server", "environment", "refused"),
    [
        (POSTGRES, SERVER, {}, False),
        (POSTGRES, SERVER | {"database": "prod"}, {}, True),
        (POSTGRES, SERVER | {"host": "127.0.0.2"}, {}, True),
        (POSTGRES, SERVER, {"PORT": "2"}, True),
        (POSTGRES, SERVER, {"DATACONTRACT_POSTGRES_DATABASE": "prod"}, True),
        (POSTGRES, SERVER | {"database": "prod"}, {"DATACONTRACT_POSTGRES_DATABASE": "ci"}, False),
        (POSTGRES, DUCKDB_SERVER, {}, True),
        ({"type": "duckdb", "path": "data.duckdb"}, DUCKDB_SERVER, {}, False),
        ({"type": "duckdb", "path": "ci/data.duckdb"}, DUCKDB_SERVER, {}, True),
        (
            {"type": "duckdb", "path": "data.duckdb"},
            {"server": "f", "type": "local", "path": "o.csv"},
            {},
            True,
        ),
    ],
)
def test_another_database_stops_the_gate_before_dbt_runs(
    cli, monkeypatch, target, server, environment, refused
):
    project({"models/orders.sql": "select 1 as id"}, target)
    contract(BODY, servers=[server])
    for name, value in (environment | {"PATH": ""}).items():  # with no dbt to find, nothing connects
        monkeypatch.setenv(name, value)
    done = cli("ci", "--skip", "lint")
    assert done.code == 2 and ("another database" if refused else "no `dbt` on PATH") in done.out


@pytest.mark.parametrize("paths", [(), ("contracts/orders.odcs.yaml",)])
def test_drift_keeps_dbt_from_running(monkeypatch, paths):
    shutil.copytree(
        ROOT / "examples/shop", "shop", ignore=shutil.ignore_patterns("*.duckdb", "target", "logs")
    )
    monkeypatch.chdir("shop")
    next(Path("tests").rglob("*total_amount__minimum.sql")).unlink()
    found = stage_results(troth.ci(*paths))
    assert found == {"lint": "passed", "drift": "failed"} | dict.fromkeys(
        ("breaking", "build", "test"), "skipped"
    )


def test_the_action_installs_troth_with_a_python_of_its_own():
    setup, install, _ = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    oldest = setup["with"]["python-version"].split()[0]
    assert f'requires-python = ">={oldest}"' in (ROOT / "pyproject.toml").read_text()
    assert install["env"]["PYTHON"] == f"${{{{ steps.{setup['id']}.outputs.python-path }}}}"
    assert setup["with"]["update-environment"] is False and "python3" not in install["run"]


def test_the_action_passes_its_inputs_as_text(tmp_path):
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    assert not any("${{" in step.get("run", "") for step in steps)
    inputs = dict.fromkeys(steps[-1]["env"], "") | {"INPUT_FAIL_ON": "error", "INPUT_INSTALL": "false"}
    inputs["INPUT_PATHS"] = orders("null", name="-a $(touch ran).odcs.yaml") + "\n"
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    host = {"RUNNER_TEMP": str(tmp_path), "GITHUB_OUTPUT": "output", "PATH": path}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", steps[-1]["run"]], env=os.environ | inputs | host)
    reports = Path(Path("output").read_text().strip().removeprefix("reports="))
    assert (done.returncode, len(list(reports.iterdir())), Path("ran").exists()) == (1, 5, False)
