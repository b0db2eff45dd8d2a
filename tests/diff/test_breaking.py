"""`troth changelog` and `troth breaking` on folders, in git, and in a dbt project."""

import json
import shutil
from pathlib import Path

import pytest

import troth
from tests.support import contract, events_project, write
from tests.support.git import commit, git

TABLE = "schema: [{name: t, properties: [{name: c, required: true}]}]"
WEAKER = TABLE.replace("true", "false")


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def found(*paths, **options):
    return [(each.contract, each.rule) for each in troth.breaking(*paths, **options).differences]


def test_folders_match_their_contracts_by_id(cli):
    for name, id, body in (
        ("old/a", "a", TABLE),
        ("old/b", "b", TABLE),
        ("new/x/renamed", "a", WEAKER),
        ("new/c", "c", TABLE),
    ):
        contract(body, f"{name}.odcs.yaml", id=id)
    assert sorted(found("old", "new")) == [
        ("a", "promise-removed"),
        ("b", "contract-removed"),
        ("c", "contract-added"),
    ]
    assert [cli(command, "old", "new").code for command in ("changelog", "breaking")] == [0, 1]


def test_the_report_says_what_why_where_and_what_to_do(cli):
    done = cli("breaking", contract(TABLE, "old.yaml"), contract(WEAKER, "new.yaml"))
    assert done.out.splitlines() == [
        "c 1.0.0",
        "  BREAKING   t.c no longer promises: no NULL.  new.yaml:1 [promise-removed]",
        "             Consumers may rely on what is no longer promised.",
        "             Raise the major version, or waive promise-removed for t.c in troth.toml.",
        "  This needs a major version: 2.0.0. --bump writes it.",
        "",
        "NOTE No dbt project was found, so no models were read.",
        "",
        "Breaking: 1 breaking in 1 contract",
    ]


def test_formats(cli):
    sides = contract(TABLE, "old.yaml"), contract(TABLE.replace("name: c", "name: '<b>|'"), "new.yaml")
    removed, added = json.loads(cli("breaking", *sides, "--output-format", "json").out)["findings"]
    assert (removed["rule"], removed["change"], removed["severity"], removed["line"]) == (
        "column-removed",
        "breaking",
        "error",
        1,
    )
    assert (added["change"], added["severity"]) == ("additive", "info")
    sarif = json.loads(cli("breaking", *sides, "--output-format", "sarif").out)
    assert [result["level"] for result in sarif["runs"][0]["results"]] == ["error", "note"]
    assert r"\<b\>\|" in cli("changelog", *sides, "--output-format", "markdown").out


def test_a_base_shows_added_deleted_and_moved_contracts(monkeypatch):
    for id in ("kept", "moved", "deleted"):
        contract(TABLE, f"shop/contracts/{id}.odcs.yaml", id=id)
    contract(TABLE, "shop/contracts/old.yaml", id="withdrawn", status="deprecated")
    contract(TABLE, "elsewhere/other.odcs.yaml", id="other")
    write("shop/troth.toml", 'contracts = ["contracts"]')
    commit()
    monkeypatch.chdir("shop")
    assert found(base="main") == []

    Path("contracts/deleted.odcs.yaml").unlink()
    Path("contracts/old.yaml").unlink()
    Path("contracts/moved.odcs.yaml").rename("contracts/möved.odcs.yaml")
    contract(TABLE, "contracts/added.odcs.yaml", id="added")
    expected = [
        ("added", "contract-added"),
        ("deleted", "contract-removed"),
        ("moved", "contract-moved"),
        ("withdrawn", "contract-withdrawn"),
    ]
    assert sorted(found(base="main")) == expected
    assert found("contracts/deleted.odcs.yaml", "contracts/kept.odcs.yaml", base="main") == [
        ("deleted", "contract-removed")
    ]


@pytest.mark.parametrize(
    "remove", [lambda: shutil.rmtree("b"), lambda: write("troth.toml", 'contracts = ["a"]')]
)
def test_a_whole_folder_of_contracts_cannot_go_unnoticed(remove):
    for name in "ab":
        contract(TABLE, f"{name}/c.odcs.yaml", id=name)
    write("troth.toml", 'contracts = ["a", "b"]')
    commit()
    remove()
    assert found(base="HEAD")[-1] == ("b", "contract-removed")


@pytest.mark.parametrize(
    ("settings", "paths"),
    [
        (None, []),
        (None, ["c/*.odcs.yaml"]),
        (None, ["c"]),
        ('contracts = ["c/*.odcs.yaml"]', []),
        ('contracts = ["link"]', []),
        ("contracts = 5", []),
    ],
)
def test_both_sides_are_found_by_the_same_rules(settings, paths):
    for name in ("c/a", "c/b", "c/.old/p", "dbt_packages/x/q"):
        contract(TABLE, f"{name}.odcs.yaml", id=name)
    Path("link").symlink_to("c")
    write("troth.toml", settings or "")
    commit()
    write("troth.toml", (settings or "").replace("5", '["c"]'))
    assert found(*paths, base="HEAD") == []
    Path("c/b.odcs.yaml").unlink()
    assert found(*paths, base="HEAD") == [("c/b", "contract-removed")]


def test_a_project_is_compared_whole_from_any_folder_and_after_a_move(monkeypatch):
    for name in "ab":
        contract(TABLE, f"p/{name}/c.odcs.yaml", id=name)
    write("p/troth.toml", "")
    commit()
    shutil.rmtree("p/b")
    Path("p").rename("q")
    monkeypatch.chdir("q/a")
    assert sorted(found(base="HEAD")) == [("a", "contract-moved"), ("b", "contract-removed")]


def test_a_new_major_version_may_stand_beside_the_old():
    contract(TABLE, "c-v1.odcs.yaml")
    commit()
    contract(WEAKER, "c-v2.odcs.yaml", version="2.0.0")
    assert found(base="HEAD") == [("c", "contract-added")]


def test_a_parent_contract_is_read_from_the_base_too():
    contract("schema: [{name: p, properties: [{name: id}]}]", "p.odcs.yaml", id="p")
    contract(
        "schema: [{name: t, properties: [{name: c, relationships: [{to: 'p.odcs.yaml#/schema/p/properties/id'}]}]}]"
    )
    commit()
    Path("p.odcs.yaml").unlink()
    contract("schema: [{name: t, properties: [{name: c}]}]")
    assert found(base="HEAD") == [("c", "promise-removed"), ("p", "contract-removed")]


def test_mending_a_contract_that_did_not_parse_is_for_review():
    write("c.odcs.yaml", "a: [")
    commit()
    contract(TABLE)
    assert troth.breaking(base="HEAD").result == "warning"
    assert ("c.odcs.yaml", "contract-unreadable") in found(base="HEAD")


def test_what_git_cannot_give_is_one_message(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    contract(TABLE)
    assert "needs a git repository" in cli("breaking", "--base", "main").err
    commit()
    git("commit", "--allow-empty", "-m", "Second")
    assert "git knows no commit `--nope`" in cli("breaking", "--base=--nope").err
    git("clone", "--depth", "1", tmp_path.as_uri(), "shallow")
    monkeypatch.chdir("shallow")
    done = cli("breaking", "--base", "HEAD~1")
    assert (done.code, "shallow clone" in done.err, "fetch-depth: 0" in done.err) == (2, True, True)
    git("checkout", "--detach")
    for ref in ("heads/main", "remotes/origin/HEAD", "remotes/origin/main"):
        git("update-ref", "--no-deref", "-d", f"refs/{ref}")
    assert "nothing to compare with" in cli("breaking").err


@pytest.mark.parametrize("folder", ["shared", "dbt/shared"])
def test_a_model_that_is_a_link_is_compared_by_what_it_leads_to(folder):
    write("dbt/dbt_project.yml", "name: shop")
    write("dbt/models/other.sql", "select 1")
    write(f"{folder}/one.sql", "select 1 as c")
    link = Path("dbt/models/t.sql")
    link.symlink_to(f"../../{folder}/one.sql")
    contract(TABLE)
    commit()
    assert found(base="HEAD") == []
    write(f"{folder}/one.sql", "select 2 as c")
    assert [each.rule for each in troth.breaking(base="HEAD").differences] == ["model-sql-changed"]


def test_changed_sql_under_an_unchanged_contract_is_for_review():
    write("dbt_project.yml", "name: shop")
    write("models/t.sql", "select c from {{ ref('stg') }}")
    write("models/stg.sql", "select 1 as c")
    write("models/other.sql", "select 1")
    contract(TABLE)
    commit()
    write("models/t.sql", "SELECT c -- as before\nFROM {{ ref('stg') }}")
    write("models/other.sql", "select 2")
    assert found(base="HEAD") == []
    write("models/stg.sql", "select 100 as c")
    (change,) = troth.breaking(base="HEAD").differences
    assert (change.rule, change.severity, "models/stg.sql" in change.message) == (
        "model-sql-changed",
        "warning",
        True,
    )


def test_what_people_wrote_in_a_proposal_or_review_is_not_lost(cli):
    arguments = (
        "breaking",
        contract(TABLE, "old.yaml"),
        contract(WEAKER, "new.yaml"),
        "--proposal",
        "p.md",
        "--review",
        "REVIEW.md",
    )
    assert [cli(*arguments).code for _ in range(2)] == [1, 1]
    edit("REVIEW.md", "**Answer:**", "**Answer:** Yes.")
    answers = Path("REVIEW.md").read_text().count("Yes.")
    edit("p.md", "- [ ]", "- [x]")
    assert (cli(*arguments).code, "- [x]" in Path("p.md").read_text()) == (2, True)
    contract(TABLE + "\ntags: [x]\n", "new.yaml")
    cli(*arguments[:3], *arguments[5:])
    review = Path("REVIEW.md").read_text()
    assert ("Is the grain true" in review, "honest" in review, review.count("Yes.")) == (True, True, answers)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return events_project.build(tmp_path_factory.mktemp("events"))


FACTS = "contracts/fct_events.odcs.yaml"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "old", "new", "rule", "code"),
    [
        (
            FACTS,
            "      - {id: event_date",
            "      - {name: currency, logicalType: string}\n      - {id: event_date",
            "column-added",
            0,
        ),
        (FACTS, "name: amount_cents", "name: amount", "column-renamed", 1),
        (FACTS, "value: cents", "value: dollars", "unit-changed", 1),
        ("contracts/raw_events.odcs.yaml", "value: cents", "value: dollars", "unit-changed", 1),
    ],
)
def test_a_change_names_the_mart_and_its_dashboard(built, cli, path, old, new, rule, code):
    shutil.copytree(built, ".", dirs_exist_ok=True)
    commit()
    edit(path, old, new)
    done = cli("breaking", "--base", "main", "--proposal", "proposal.md", "--output", "report.json")
    (finding,) = json.loads(Path("report.json").read_text())["findings"]
    assert (done.code, finding["rule"], finding["change"]) == (code, rule, "breaking" if code else "additive")
    proposal = Path("proposal.md").read_text()
    for name in ("mart_daily_region", "regional_dashboard"):
        assert (
            name in done.out
            and name in proposal
            and name in [each["name"] for each in finding["impact"]["affected"]]
        )
    assert all(
        f"### {title}" in proposal
        for title in ("Default behaviour", "Backfill", "Validation", "Rollout window", "Rollback")
    )
    assert ("2.0.0" if code else "assume without fct_events.currency") in proposal


def test_what_the_base_has_gained_is_pointed_out_and_can_be_left_out(cli):
    contract(WEAKER)
    commit()
    git("branch", "mine")
    contract(TABLE)
    git("commit", "-am", "Require c")
    git("checkout", "mine")
    direct = cli("breaking", "--base", "main")
    assert (direct.code, "--merge-base" in direct.err) == (1, True)
    assert found(base="main", merge_base=True) == []
    contract(WEAKER.replace("name: c", "name: d"))
    own = cli("breaking", "--base", "main", "--merge-base")
    assert (own.code, own.err) == (1, "")


@pytest.mark.parametrize(
    ("ref", "file"),
    [("'snap'", "snapshots/s.sql"), ("'stg'", "models/stg_v2.sql"), ("'stg', v=1", "models/stg_v1.sql")],
)
def test_changed_sql_is_followed_through_snapshots_and_versions(ref, file):
    write("dbt_project.yml", "name: shop")
    write("models/t.sql", f"select c from {{{{ ref({ref}) }}}}")
    write("models/stg.yml", "models: [{name: stg, versions: [{v: 1}, {v: 2}]}]")
    parents = [write(f"models/stg_v{v}.sql", "select 1 as c") for v in (1, 2)]
    parents += [write("snapshots/s.sql", "{% snapshot snap %} select 1 as c {% endsnapshot %}")]
    contract(TABLE)
    commit()
    for parent in parents:
        edit(parent, "select 1", "select 2")
    (change,) = troth.breaking(base="HEAD").differences
    assert (change.rule, file in change.message) == ("model-sql-changed", True)
