"""Looking upstream, for one column and for the failures of a run."""

import json
import subprocess
import sys

import pytest

import troth
from tests.support import contract, database, write
from tests.support.manifests import project, summary


def upstream(name):
    return summary(troth.lineage(name).upstream)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("select x as v, y from @t", {"raw.t": "x"}),
        ("select x as v from @t where y > 0", {"raw.t": "x y (filter)"}),
        ("select x + z as v from @t join @u using (id)", {"raw.t": "id x (join)", "raw.u": "id z (join)"}),
        ("select x + 1 as a, a as v from @t", {"raw.t": "x"}),
        ("select count(*) as v from @t", {"raw.t": "(table)"}),
        ("select to_json(t) as v from @t", {"raw.t": "id x y"}),
        ("select gone as v from @t", {"raw.t": "gone"}),
        ("select y as v from @t union all select z from @u", {"raw.t": "y", "raw.u": "z"}),
        ("select v from @t where (", {"raw.t": "! (unknown)"}),
    ],
)
def test_a_column_comes_from_its_values_and_from_what_picks_its_rows(sql, expected):
    project(m=sql, catalog={"t": "id x y", "u": "id z"})
    assert upstream("m.v") == expected


def test_without_a_catalog_the_contracts_say_whose_a_column_is():
    project(m="select x as v from @t, @u")
    assert upstream("m.v") == {"raw.t": "x", "raw.u": "x"}
    contract("schema: [{name: t, properties: [{name: x}]}]")
    assert upstream("m.v") == {"raw.t": "x", "raw.u": "(table)", "c": "x (contract)"}


def test_both_directions_in_every_format(cli):
    project(a="select x from @t where y > 0", b="select x from @a", c="select * from @b")
    report = json.loads(cli("lineage", "b", "--output-format", "json").out)
    names = [[each["name"] for each in report[key]] for key in ("upstream", "downstream")]
    assert names == [["a", "raw.t"], ["c"]]
    assert "   └─ raw.t  source  x, y (to filter)\n" in cli("lineage", "b.x").out
    arrows = [line.strip() for line in troth.lineage("b").to_mermaid().splitlines() if "-->" in line]
    assert arrows == ["n1 --> n0", "n2 --> n1", "n0 --> n3"]


def failing(*tables, **relationships):
    database("; ".join(f"create table {name} as select null::int as x" for name in tables))
    for name in tables:
        to = relationships.get(name)
        refers = f", relationships: [{{to: '{to}.odcs.yaml#{to}.x'}}]" if to else ""
        body = f"schema: [{{name: {name}, properties: [{{name: x, required: true{refers}}}]}}]"
        contract(body, f"{name}.odcs.yaml", id=f"{name}-id")


def causes(report):
    return {run.contract_id: [each.upstream_table for each in run.upstream_failures] for run in report.runs}


def test_a_report_says_which_failures_lie_upstream_of_which(cli):
    project(between="select x from @t", a="select x from @between", b="select x from @a")
    failing("b", "a", "t", "u")
    report = troth.test()
    assert causes(report) == {"a-id": ["t"], "b-id": ["t", "a"], "t-id": [], "u-id": []}
    assert "UPSTREAM  t (t-id), a (a-id) also failed, upstream of b (b-id)." in repr(report)
    assert "- t (t-id) also failed, upstream of a (a-id)." in cli("test", "--output-format", "markdown").out
    assert report.to_json()[0]["upstreamFailures"] == [
        {"model": "a", "upstreamModel": "t", "dataContractId": "t-id", "location": "t.odcs.yaml"}
    ]


def test_the_flow_of_data_outweighs_a_relationship_that_runs_against_it():
    project(dimension="select x from @t")
    failing("t", "dimension", t="dimension")
    assert causes(troth.test()) == {"dimension-id": ["t"], "t-id": []}


@pytest.mark.parametrize("broken", ["target/manifest.json", "dbt_project.yml", "troth.toml"])
def test_the_state_of_dbt_never_changes_a_verdict(broken, cli):
    project()
    write(broken, '[dbt]\nproject_dir = "gone"' if broken == "troth.toml" else "{")
    failing("a", "b", b="a")
    done = cli("test")
    assert (done.code, done.err) == (1, "")
    assert broken == "troth.toml" or "upstream of b" in done.out


def test_one_failure_loads_no_lineage():
    failing("a")
    script = "import sys, troth; troth.test(); print([m for m in sys.modules if 'tracing' in m])"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
