"""Tables of one name: when they are one table, and when they are two."""

from pathlib import Path

import pytest

import troth
from tests.support import contract
from tests.support.manifests import entry, project
from troth.project.workspace import Workspace
from troth.tracing.loading import load_dependencies

TABLE = "schema: [{name: t, properties: [{name: x}]}]"


def duckdb(database, schema=None):
    return {"server": "dev", "type": "duckdb", "database": f"{database}.duckdb", "schema": schema}


def postgres(host, database="db", schema="raw"):
    return {"server": "prod", "type": "postgres", "host": host, "database": database, "schema": schema}


def local(path):
    return {"server": "dev", "type": "local", "path": path, "format": "csv"}


def tables(ours, theirs):
    """The names of the nodes of two contracts' tables, each on the given servers."""
    paths = [contract(TABLE, f"{id}.odcs.yaml", on, id=id) for id, on in (("a", ours), ("b", theirs))]
    workspace = Workspace.here()
    loaded, both = load_dependencies(workspace), (workspace.library.load(Path(path)) for path in paths)
    return [node.name for each in both for node in loaded.nodes_of(each, each.tables[0])]


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ([duckdb("shop")], [duckdb("partner")], ["a.t", "b.t"]),
        ([duckdb("shop", "raw")], [duckdb("shop", "partner")], ["raw.t", "partner.t"]),
        ([postgres("one")], [postgres("two")], ["a.raw.t", "b.raw.t"]),
        ([postgres("${ONE}")], [postgres("${TWO}")], ["a.raw.t", "b.raw.t"]),
        ([local("a/t.csv")], [local("b/t.csv")], ["a.t", "b.t"]),
        ([duckdb("shop")], [duckdb("./shop")], ["t", "t"]),
        ([postgres("one")], [duckdb("shop", "raw"), postgres("one")], ["raw.t", "raw.t"]),
        ([], [duckdb("shop")], ["t", "t"]),
    ],
)
def test_two_contracts_describe_one_table_only_in_one_place(ours, theirs, expected):
    assert tables(ours, theirs) == expected


@pytest.mark.parametrize(
    ("theirs", "expected"),
    [
        ([duckdb("other", "partner")], "partner.t"),
        ([duckdb("db", "partner")], "partner.t"),
        ([duckdb("other", "raw")], "b.raw.t"),
        ([duckdb("other")], "t"),
        ([duckdb("db", "raw")], "raw.t"),
        ([], "raw.t"),
    ],
)
def test_a_node_of_dbt_goes_to_the_contract_that_fits_it_best(theirs, expected):
    project(m="select x from @t")
    assert tables([duckdb("db", "raw")], theirs) == ["raw.t", expected]
    assert ("m" in [each.name for each in troth.impact("b.t").affected]) == (expected == "raw.t")


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (duckdb("other", "partner"), "partner.t"),
        (duckdb("other", "raw"), "raw.t"),
        (duckdb("db", "landing"), "raw.t"),
        (duckdb("${DATABASE}", "landing"), "raw.t"),
        (postgres("h", "prod", "landing"), "raw.t"),
    ],
)
def test_with_no_rival_a_source_is_the_table_unless_its_whole_place_differs(server, expected):
    project()
    contract(TABLE, servers=[server])
    assert troth.impact("c").trace.subject == expected


def test_with_a_development_manifest_the_contract_that_was_synced_has_the_model():
    marked = entry(
        "model", "t", schema="dbt_ann", config={"meta": {"datacontract_cli": {"contract_id": "b"}}}
    )
    project(sources=(), extra=[("model.p.t", marked)])
    assert tables([postgres("h", "x", "partner")], [postgres("h", "y", "marts")]) == ["partner.t", "t"]


def test_a_contract_whose_database_moved_keeps_its_table():
    workspace = Workspace.here()
    old, new = (workspace.library.load(Path(contract(TABLE, f"{db}.yaml", [duckdb(db)]))) for db in "ab")
    loaded = load_dependencies(workspace, [new], former=[old])
    assert loaded.nodes_of(old, old.tables[0]) == loaded.nodes_of(new, new.tables[0])


def test_a_shared_name_is_refused_with_names_that_work(cli):
    tables([postgres("one")], [postgres("two")])
    done = cli("impact", "t")
    assert (done.code, "a.raw.t, b.raw.t" in done.err) == (2, True)
    assert [each.name for each in troth.impact("b.raw.t.x").affected] == ["b"]


def test_a_rule_reads_its_own_contracts_table():
    rule = "schema: [{name: t, quality: [{id: r, type: sql, mustBe: 0, query: select count(*) from t}]}]"
    for id in "ab":
        contract(rule, f"{id}.odcs.yaml", [duckdb(id)], id=id)
    assert [each.name for each in troth.impact("a.t").affected] == ["a: r", "a"]
