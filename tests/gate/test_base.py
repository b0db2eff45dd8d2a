"""A change cannot talk its way past the gate, and a strict gate can be met. These need no dbt."""

from pathlib import Path

import pytest

import troth
from tests.support import contract, stage_results, write
from tests.support.git import commit, git

FILES = {"server": "s", "type": "local", "format": "csv", "path": "t.csv"}
BODY = """
schema:
  - name: t
    properties:
      - {name: id, logicalType: integer}
      - {name: code, logicalType: string, logicalTypeOptions: {pattern: "^[a-z]+$"}, enum: [{value: a}, {value: b}, {value: "${THIRD:-A}"}]}
    quality: [{id: small, type: sql, query: "select count(*) from {object} where id > 5", mustBe: 0}]
"""
WAIVER = '[[waivers]]\nrule = "{}"\ntarget = "{}"\nreason = "Agreed."\nexpiry = 2999-01-01\n'


def promised(body=BODY, servers=(FILES,), **head):
    return contract(body, servers=servers, team={"name": "Sales"}, **head)


@pytest.fixture(autouse=True)
def _project():
    write("troth.toml", "")
    for name in ("t.csv", "other/t.csv"):
        write(name, "id,code\n1,a\n")
    promised()
    commit()


def rules(report):
    return [each["rule"] for stage in report.to_json()["stages"] for each in stage["findings"]]


@pytest.mark.parametrize(("old", "new", "row"), [("id > 5", "false", "7,a"), ("a-z", "a-zA-Z", "1,A")])
@pytest.mark.parametrize(
    ("version", "result"), [("1.0.0", "failed"), ("1.1.0", "failed"), ("2.0.0", "passed")]
)
def test_the_data_must_keep_the_base_s_contract_until_the_break_is_announced(old, new, row, version, result):
    write("t.csv", f"id,code\n{row}\n")
    promised(BODY.replace(old, new), version=version)
    report = troth.ci()
    assert (stage_results(report)["test"], report.result) == (result, result)
    assert "old-promise-broken" in rules(report)


def test_a_rewritten_rule_that_the_data_keeps_both_ways_is_only_a_review():
    promised(BODY.replace("id > 5", "id >= 6"))
    assert (troth.ci().result, rules(troth.ci())) == ("warning", ["sql-rule-changed"])
    promised(BODY.replace("id > 5", "id >= 6"), version="1.0.1")
    assert (troth.ci().result, rules(troth.ci())) == ("passed", ["sql-rule-changed"])


def test_a_waived_break_lets_its_data_through_and_the_waiver_is_listed_first():
    write("t.csv", "id,code\n1,c\n")
    promised(BODY.replace("{value: b}", "{value: b}, {value: c}"))
    write("troth.toml", 'undeclared_columns = "error"\n' + WAIVER.format("promise-weakened", "t.code"))
    report = troth.ci()
    assert (report.result, rules(report)) == (
        "passed",
        ["waiver-added", "setting-changed", "promise-weakened"],
    )
    for text in (repr(report), report.to_markdown(), report.to_html()):
        assert (
            text.index("is waived for t.code") < text.index("undeclared_columns") < text.index("now promises")
        )


SHARED = '[servers.x]\ntype = "local"\npath = "{}"\n'


@pytest.mark.parametrize(
    ("servers", "before", "after", "is_moved"),
    [
        ([FILES], {}, {"troth.toml": 'server = "x"\n' + SHARED.format("other/t.csv")}, True),
        ([FILES], {}, {"troth.toml": 'server = "x"\n' + SHARED.format("./t.csv")}, False),
        ([FILES], {}, {"troth.toml": SHARED.format("other/t.csv")}, False),
        ([], {"troth.toml": SHARED.format("t.csv")}, {"troth.toml": SHARED.format("other/t.csv")}, True),
        ([], {"troth.toml": SHARED.format("t.csv")}, {"troth.toml": SHARED.format("other/t.csv").replace("x", "y")}, True),
        ([FILES, FILES | {"server": "o", "path": "other/t.csv"}], {"troth.toml": 'server = "s"'}, {"troth.toml": 'server = "o"'}, True),
        ([FILES | {"path": "${DIR:-.}/t.csv"}], {}, {".env": "DIR=other"}, True),
        ([FILES | {"path": "${DIR}/t.csv"}], {".env": "DIR=."}, {".env": "DIR=other"}, True),
        ([FILES | {"path": "${DIR}/t.csv"}], {".env": "DIR=."}, {".env": "DIR=.\nNEW=1"}, False),
        ([FILES | {"path": "${DIR:-.}/t.csv"}], {".gitignore": ".env"}, {".env": "DIR=other"}, False),
        ([{"server": "s", "type": "duckdb", "database": "a.duckdb"}], {}, {".env": "DATACONTRACT_DUCKDB_SCHEMA=ok"}, True),
    ],
)  # fmt: skip
def test_a_server_that_the_settings_redirect_has_moved(servers, before, after, is_moved):
    promised(servers=servers)
    for files in (before, after):
        commit() if files is after else None
        for name, text in files.items():
            write(name, text)
    assert ("server-moved" in rules(troth.ci())) == is_moved


def test_a_variable_in_dotenv_cannot_loosen_a_promise_and_its_value_is_not_told():
    write(".env", "THIRD=987654")
    report = troth.ci()
    assert rules(report) == ["setting-changed", "promise-changed"]
    assert "987654" not in repr(report)


def test_reports_name_the_place_that_was_tested():
    write("troth.toml", 'server = "x"\n' + SHARED.format("other/t.csv"))
    report = troth.ci()
    for text in (repr(report), *map(report.render, ("markdown", "html", "json"))):
        assert "Tested in other/t.csv." in text


@pytest.mark.parametrize("name", ["main", "master", "trunk"])
def test_the_default_branch_is_the_base(name):
    git("branch", "-m", name)
    git("clone", "-q", ".", "../clone-of-" + Path.cwd().name)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir("../clone-of-" + Path.cwd().name)
        git("checkout", "-b", "work")
        promised(BODY.replace("{value: b}", "{value: b}, {value: c}"))
        git("commit", "-am", "Widen")
        assert f"since origin/{name}" in repr(report := troth.ci())
    assert stage_results(report)["breaking"] == "failed"


@pytest.mark.parametrize("command", ["ci", "breaking"])
@pytest.mark.parametrize(
    ("old", "new", "version"),
    [("{value: b}", "{value: b}, {value: c}", "2.0.0"), ("id > 5", "id >= 6", "1.0.1"), ("", "", "1.0.0")],
)
def test_bump_writes_the_version_and_nothing_else(cli, command, old, new, version):
    before = Path(promised("# A remark.\n" + BODY.replace(old, new).strip())).read_text()
    for _ in range(2):
        assert cli(command, "--bump", "--fail-on", "warning").code == 0
        assert Path("c.odcs.yaml").read_text() == before.replace('version: "1.0.0"', f'version: "{version}"')
    assert cli(command, "--fail-on", "warning").code == 0


def test_the_html_report_has_what_the_terminal_says():
    write("t.csv", "id,code\n1,<zebra>\n")
    promised(BODY.replace("{value: b}", "{value: b}, {value: c}") + "    requried: true\n")
    page = troth.ci(include_failed_samples=True).to_html()
    assert all(words in page for words in ("requried", "&lt;zebra&gt;", " UTC"))
    promised(BODY.replace("{value: b}", "{value: b}, {value: c}"))
    page = troth.ci().to_html()
    assert all(words in page for words in ("now promises only a, b, c,", "This needs a major version"))


@pytest.mark.parametrize("is_adoption", [True, False])
def test_the_comment_fits_one_screen(is_adoption):
    for number in range(120):
        contract(BODY, f"{number}.odcs.yaml", [FILES], id=f"c{number}")
    if not is_adoption:
        commit()
        for number in range(120):
            body = (
                BODY.replace("id > 5", "id >= 6")
                if number < 119
                else BODY.replace("^[a-z]+$", "x").replace("code", "c")
            )
            contract(body, f"{number}.odcs.yaml", [FILES], id=f"c{number}")
    comment = troth.ci(skip="test").to_markdown()
    shown = comment.partition("<details>")[0].splitlines()
    assert len(shown) < 25 and len(comment.splitlines()) < (40 if is_adoption else 200)
    assert "120 new contracts" in comment if is_adoption else "t.code is gone" in shown[3]


def test_checks_and_as_of_work_as_in_test(cli):
    write("t.csv", "id,code,at\n1,a,2020-01-01\n")
    body = BODY.replace("    quality", "      - {name: at, logicalType: date}\n    quality")
    promised(body + "slaProperties: [{property: latency, value: 2, unit: d, element: t.at}]")
    codes = [cli("ci", *flags).code for flags in ((), ("--as-of", "2020-01-02"), ("--checks", "quality"))]
    assert codes == [1, 0, 0]
