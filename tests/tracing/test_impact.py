"""Impact across models, dbt's templates and artifacts, and contracts."""

import json
import os
from pathlib import Path

import pytest

import troth
from tests.support import contract, write
from tests.support.manifests import consumer, entry, project, summary
from troth.project.workspace import Workspace
from troth.sql.lineage import statement
from troth.tracing.loading import load_dependencies


def affected(name="raw.t.x", **options):
    return summary(troth.impact(name, **options).affected)


def test_a_column_is_followed_through_renames_and_stars():
    project(
        a="select x as v, y from @t",
        b="select * from @a",
        c="select v + 1 as w from @b",
        d="select y from @b",
    )
    assert affected() == {"a": "v", "b": "v", "c": "w"}
    assert "No use of `x` was found in 1 other reader" in repr(troth.impact("raw.t.x"))


def test_a_filter_affects_all_that_lies_behind_it():
    project(a="select y from @t where x > 0", b="select count(*) as n from @a")
    assert affected() == {"a": "! (filter)", "b": "! (table)"}


def test_a_model_that_is_reached_twice_passes_on_both_columns():
    models = {"a": "select x as p from @t", "b": "select p as q from @a", "c": "select x, q from @t, @b"}
    project(**models, d="select q from @c")
    assert affected()["d"] == "q"


def test_exposures_are_reached_also_through_metrics():
    extra = [
        consumer("semantic_model", "s", "model.p.a"),
        consumer("metric", "revenue", "semantic_model.p.s"),
        consumer("exposure", "board", "metric.p.revenue", owner={"email": ["a@example.com"]}),
        consumer("exposure", "other", "model.p.b"),
        consumer("test", "not_null", "model.p.a"),
    ]
    project(a="select x from @t", b="select y from @t", extra=extra)
    assert list(affected()) == ["a", "s", "revenue", "board"]
    assert str(troth.impact("a").affected[-1].owners[0]) == "a@example.com"


def test_only_the_sql_that_a_column_reaches_is_parsed(monkeypatch):
    project(a="select x from @t", b="select y from @t", c="select y from @b", d="select z from @u")
    parsed, read = [], statement.read_flow
    monkeypatch.setattr(statement, "read_flow", lambda sql, *more: parsed.append(sql) or read(sql, *more))
    assert (list(affected("raw.t")), parsed) == (["a", "b", "c"], [])
    affected()
    assert parsed == ["select x from db.raw.t", "select y from db.raw.t"]


def test_a_very_long_chain():
    project(m0="select * from @t", **{f"m{n}": f"select * from @m{n - 1}" for n in range(1, 1100)})
    assert "1,100 models" in repr(troth.impact("raw.t.x"))


def test_tables_that_are_named_without_ref():
    project(a="select x from raw.t", b="select * from prod.a", c="with t as (select 1 as x) select x from t")
    assert affected() == {"a": "x", "b": "x"}


def test_a_source_that_is_a_model():
    twin = entry("source", "again", identifier="a", source_name="s")
    extra = [("source.p.s.again", twin), consumer("exposure", "board", "source.p.s.again")]
    project(a="select x from @t", extra=extra)
    assert list(affected()) == ["a", "s.again", "board"]


def test_an_incremental_model_that_reads_itself():
    project(a="select id, x as v from @t where id > (select max(v) from db.main.a)")
    assert affected()["a"] == "v ! (filter)"


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("select y from @t {% if is_incremental() %} where x > 0 {% endif %}", "! (unknown)"),
        ("select y from @t {% if is_incremental() %} where y > 0 {% endif %}", None),
        ("select y from @t {% if is_incremental() %} where y > (select max(y) from {{ this }}) {% endif %}", None),
        ("select y from @t {% if is_incremental() %} where {{ newer('x') }} {% endif %}", "! (unknown)"),
        ("select {% if target.name == 'prod' %} * {% else %} y {% endif %} from @t", "! (unknown)"),
        ("{% set c = 'x' if target.name == 'prod' else 'y' %} select {{ c }} from @t", "! (unknown)"),
        ("select {{ var('column', 'y') }} from @t {# x #}", None),
        ("select y from @t {{ since('x') }}", "! (unknown)"),
        ("select y from @t {{ since('y') }}", None),
        ("select y from @t {{ recent() }}", "! (unknown)"),
        ("select {{ top() }} as y from @t", "! (unknown)"),
        ("{% set rows = run_query('...') %} select y from @t", "! (unknown)"),
    ],
)  # fmt: skip
def test_jinja_that_the_compiled_sql_does_not_show(template, expected):
    macros = {
        "macro.p.since": "{% if is_incremental() %} where {{ column }} > 0 {% endif %}",
        "macro.p.recent": "{% if target.name == 'prod' %} where x > 0 {% endif %}",
        "macro.p.top": "{% call statement('top') %} ... {% endcall %}",
    }
    project(a={"sql": "select y from @t", "raw_code": template}, macros=macros)
    assert affected().get("a") == expected


def test_a_ref_in_a_branch_that_was_not_taken():
    template = "select x from {% if var('new') %} {{ source('raw', 't') }} {% else %} @u {% endif %}"
    project(a={"sql": "select x from @u", "raw_code": template})
    assert affected() == {"a": "! (unknown)"}


def test_files_that_dbt_ignores_are_not_news():
    project(a="select x from @t", catalog={"t": "x"})
    write(".dbtignore", "drafts/")
    for name in ("models/drafts/b.sql", "models/.c.sql", "models/a.odcs.yaml"):
        write(name, "select x from {{ source('raw', 't') }}")
    assert troth.impact("raw.t.x").notes == ()


def test_a_hidden_branch_may_use_another_name_for_the_column():
    sql = "with s as (select y, x as v from @t) select y from s"
    project(a={"sql": sql, "raw_code": sql + " {% if is_incremental() %} where v > 0 {% endif %}"})
    assert affected() == {"a": "! (unknown)"}


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ({"unique_key": ["id", "v"]}, "v ! (config)"),
        ({"partition_by": {"field": "v"}}, "v ! (config)"),
        ({"check_cols": "all"}, "v ! (config)"),
        ({"post-hook": [{"sql": "delete from {{ this }} where v < 0"}]}, "v ! (config)"),
        ({"unique_key": "id"}, "v"),
    ],
)
def test_columns_in_settings(config, expected):
    project(a={"sql": "select id, x as v from @t", "config": config})
    assert affected() == {"a": expected}


@pytest.mark.parametrize(
    ("fields", "said"),
    [({"language": "python"}, "written in Python"), ({"compiled_code": None}, "`dbt compile`")],
)
@pytest.mark.parametrize("name", ["raw.t", "raw.t.x"])
def test_what_cannot_be_read_is_unknown_and_assumed(fields, said, name):
    project(a={"sql": "select y from @t", **fields}, b="select y from @a")
    report = troth.impact(name)
    assert summary(report.affected) == {"a": "! (unknown)", "b": "! (table)"}
    assert ([each.name for each in report.unknown], said in repr(report)) == (["a"], True)


def test_code_that_changed_since_the_manifest_is_unknown():
    project(
        a="select y from @t", b="select z from @u", c="select {{ f() }} from @t", macros={"macro.p.f": "y"}
    )
    write("models/a.sql", "select x from {{ source('raw', 't') }}")
    write("models/b.sql", "select * from {{ ref('new') }}")
    write("models/new.sql", "select * from {{ source('raw', 't') }}")
    write("macros/macro.p.f.sql", "x")
    report = troth.impact("raw.t.x")
    assert summary(report.affected) == dict.fromkeys(["a", "c", "new", "b"], "! (unknown)")
    assert (
        report.notes[0]
        == "dbt's manifest is stale, since models/a.sql and 3 more changed. Run `dbt docs generate`."
    )


def test_newer_yaml_is_noted_and_a_fresh_checkout_of_the_same_sql_is_not():
    project(a="select x\nfrom @t", catalog={"t": "x"})
    Path("models/a.sql").write_bytes(b"select x\r\nfrom @t\r\n")
    os.utime("models/a.sql", (0, 0))
    assert troth.impact("raw.t.x").notes == ()
    os.utime(write("models/exposures.yml", "exposures: []"), (2**32, 2**32))
    assert "models/exposures.yml changed" in troth.impact("raw.t.x").notes[0]


@pytest.mark.parametrize("way", ["file", "jinja", "variable", "flag"])
def test_the_target_path(way, monkeypatch):
    project(a="select x from @t")
    Path("target").rename("out")
    settings = {"file": "target-path: out", "jinja": "target-path: \"{{ env_var('UNSET', 'out') }}\""}
    write("dbt_project.yml", settings.get(way, "target-path: elsewhere"))
    if way == "variable":
        monkeypatch.setenv("DBT_TARGET_PATH", "out")
    assert affected(target_path="out" if way == "flag" else None) == {"a": "x"}


@pytest.mark.parametrize(
    "text",
    [None, "", "[]", "{", '{"nodes": {"a": 1}}', '{"nodes": {"a": {}}}', '{"nodes": {}, "metadata": 1}'],
)
def test_a_missing_or_damaged_manifest_names_the_command(text, cli):
    write("dbt/dbt_project.yml", "name: p")
    if text is not None:
        write("dbt/target/manifest.json", text)
    done = cli("impact", "a", "--project-dir", "dbt")
    assert (done.code, "Run `dbt docs generate` in dbt" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("ordres", "Did you mean `orders`?"),
        ("ordres.amount", "Did you mean `orders`?"),
        ("orders.amuont", "Did you mean `amount`?"),
        ("raw.t.nothing", "It has amount, x."),
        ("orders.", "No model"),
        ("", "No model"),
    ],
)
def test_a_misspelt_name_is_an_error_and_not_an_empty_answer(name, said, cli):
    project(orders="select amount from @t", all="select * from @orders, @t", catalog={"t": "x amount"})
    done = cli("impact", name)
    assert (done.code, said in done.err) == (2, True)


def test_names():
    versions = {
        f"model.p.m.v{n}": entry("model", "m", version=n, alias=f"m_v{n}", compiled_code="select 1 as one")
        for n in (1, 2)
    }
    project(a="select x from @t", extra=versions)
    origins = {
        "T.X": ["raw.t"], "source:raw.t": ["raw.t"], "db.main.a.x": ["a"], "model.p.a": ["a"],
        "m": ["m.v1", "m.v2"], "m.v2.one": ["m.v2"], "m_v1": ["m.v1"],
    }  # fmt: skip
    assert {name: [each.name for each in troth.impact(name).trace.origins] for name in origins} == origins


CUSTOMERS = """
team: [{username: old@example.com, dateOut: 2020-01-01}, {username: new@example.com}]
support: [{channel: help, url: "mailto:help@example.com"}]
schema: [{name: customers, properties: [{name: Id, physicalName: customer_key}, {name: city}]}]
"""
ORDERS = """
schema:
- name: orders
  properties: [{name: buyer, relationships: [{to: "customers.odcs.yaml#customers.Id"}]}]
"""


def test_relationships_need_no_dbt():
    contract(CUSTOMERS, "customers.odcs.yaml", id="people")
    contract(ORDERS, "orders.odcs.yaml", id="sales")
    assert affected("customers.Id") == {
        "orders": "buyer (relationship)",
        "people": "customer_key (contract)",
        "sales": "buyer (contract)",
    }
    assert list(affected("customers.city")) == ["people"]
    assert "new@example.com\n    for customers\n    at help (mailto:help@example.com)" in repr(
        troth.impact("people")
    )


def test_a_relationship_to_a_column_that_is_gone_is_assumed():
    contract(CUSTOMERS.replace("name: Id, physicalName: customer_key", "name: uuid"), "customers.odcs.yaml")
    contract(ORDERS, "orders.odcs.yaml")
    assert affected("customers.customer_key")["orders"] == "! (unknown)"


def test_a_contract_that_cannot_be_read_is_unknown():
    contract(ORDERS, "orders.odcs.yaml", id="sales")
    write("broken.odcs.yaml", "a: [")
    assert [each.name for each in troth.impact("orders").unknown] == ["broken.odcs.yaml", "sales"]


def test_another_contracts_sql_rule():
    contract(CUSTOMERS, "customers.odcs.yaml")
    rule = "{id: known, type: sql, mustBe: 0, query: 'select count(*) from {object} join customers using (city)'}"
    contract(f"schema: [{{name: shops, quality: [{rule}]}}]", id="shops")
    assert "shops: known" in affected("customers.city")
    assert "shops: known" not in affected("customers.Id")


@pytest.mark.parametrize(
    ("table", "schema", "expected"),
    [
        ("t", "raw", ["raw.t"]),
        ("T", "main", ["t"]),
        ("raw.t", None, ["raw.t"]),
        ("t", "prod", ["raw.t", "t"]),
    ],
)
def test_a_contracts_table_is_found_by_schema_or_else_everywhere(table, schema, expected):
    project(extra=[("model.p.t", entry("model", "t"))])
    workspace = Workspace.here()
    path = contract(f"schema: [{{name: {table}}}]", servers=[{"type": "duckdb", "schema": schema}])
    ours = workspace.library.load(Path(path))
    assert [node.name for node in load_dependencies(workspace).nodes_of(ours, ours.tables[0])] == expected


def test_a_table_that_only_a_former_contract_has_and_a_project_without_a_manifest():
    write("dbt_project.yml", "name: p")
    workspace = Workspace.here()
    old = workspace.library.load(Path(contract(CUSTOMERS, "old.yaml")))
    trace = load_dependencies(workspace, [], former=[old]).impact(old, old.tables[0], "city")
    assert (trace.reached, [each.kind for each in trace.unknown]) == ((), ["dbt project"])


def test_json(cli):
    project(a="select x as v from @t where x > 0", b={"sql": "select 1 from @t", "language": "python"})
    report = json.loads(cli("impact", "raw.t.x", "--output-format", "json").out)
    first = {
        "name": "a",
        "kind": "model",
        "columns": ["v"],
        "via": ["select", "filter"],
        "path": "models/a.sql",
    }
    assert report["affected"][0].items() >= first.items()
    assert [each["name"] for each in report["unknown"]] == ["b"]


def test_names_cannot_break_out_of_mermaid_or_repaint_the_terminal(cli):
    project(
        a="select y from @t where x > 0", extra=[consumer("exposure", 'b"]\n<i>`%%#\x1b[2J', "model.p.a")]
    )
    done = cli("impact", "raw.t.x", "--output", "graph.mmd")
    assert "\x1b" not in done.out
    assert Path("graph.mmd").read_text().splitlines()[:6] == [
        "flowchart LR",
        '  n0[("raw.t (source)<br>x")]',
        '  n1["a (model)"]',
        '  n2(["b#34;#93; #60;i#62;#96;#37;#37;#35;#92;x1b#91;2J (exposure)"])',
        "  n0 -.->|filter| n1",
        "  n1 --> n2",
    ]


def test_nothing_here(cli):
    done = cli("impact", "orders")
    assert (done.code, "no dbt project and no contract" in done.err) == (2, True)


@pytest.mark.parametrize(("date_out", "named"), [("2099-01-01", "ann"), ("2020-01-01", "bob")])
def test_an_owner_is_named_until_the_day_they_leave(date_out, named):
    project(a="select x from @t")
    members = f"[{{username: ann, role: owner, dateOut: {date_out}}}, {{username: bob}}]"
    contract(f"schema: [{{name: a, properties: [{{name: x}}]}}]\nteam: {{members: {members}}}")
    assert {owner.name for each in troth.impact("raw.t.x").affected for owner in each.owners} == {named}
