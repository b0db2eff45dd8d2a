"""The gate judges the numbers, with real dbt."""

import shutil
from pathlib import Path

import duckdb
import pytest
import yaml

import troth
from tests.support import contract, stage_results, write
from tests.support.dbt import DUCKDB_TARGET, artifact, dbt, postgres_target, project, use_dbt
from tests.support.git import commit

pytestmark = pytest.mark.slow

FILES = {
    ".gitignore": "target\nlogs\n*.duckdb\n.user.yml\nstate\n",
    "troth.toml": '[dbt]\n[lint]\nmissing-contract = "off"\nno-upstream-contract = "off"\n',
    "seeds/payments.csv": "id,day,cents\n1,2020-01-01,1250\n2,2020-01-01,300\n3,2020-01-02,825\n",
    "macros/money.sql": "{% macro money(c) %}cast({{ c }} as numeric(16, 2)){% endmacro %}",
    "models/staged.sql": "select id, day, {{ money('cents') }} as amount from {{ ref('payments') }}",
    "models/passed_on.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('staged') }}",
    "models/orders.sql": "{{ config(materialized='table') }} select id, day, amount from {{ ref('passed_on') }}",
    "models/revenue.sql": "select day, sum(amount) as total from {{ ref('orders') }} group by day",
    "models/apart.sql": "{{ config(materialized='table') }} select 1 as id",
    "models/exposures.yml": """
        exposures:
          - {name: sales_dashboard, type: dashboard, owner: {name: Finance}, depends_on: ["ref('revenue')"]}
    """,
}
TABLES = {
    "orders": "{id: id, name: id, primaryKey: true}, {name: day}, {name: amount}",
    "revenue": "{name: day, logicalType: date}, {name: total}",
    "apart": "{name: id}",
}


def base(files=(), tables=TABLES, target=DUCKDB_TARGET, more=""):
    project(FILES | dict(files), target)
    for name, columns in tables.items():
        body = f"schema: [{{id: {name}, name: {name}, properties: [{columns}]}}]\n" + (
            more if name == "revenue" else ""
        )
        contract(body, f"{name}.odcs.yaml", (), id=name, team={"name": "Sales"})
    troth.dbt_sync()
    commit()


def target_on(engine, request):
    is_postgres = engine == "postgres"
    return postgres_target(request.getfixturevalue("postgres"), "compared") if is_postgres else DUCKDB_TARGET


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    write(name, text.replace(old, new))


def found(report):
    changes = (
        each for stage in report.stages for revision in stage.revisions for each in revision.differences
    )
    return sorted((each.target, each.rule) for each in changes)


@pytest.fixture(autouse=True)
def _dbt():
    use_dbt()


@pytest.mark.parametrize("engine", ["duckdb", "postgres", "1.12", "2"])
def test_a_refactoring_is_proved_equal_and_a_new_unit_is_red(engine, request):
    use_dbt(engine if engine[0].isdigit() else "current")
    base(target=target_on(engine, request))
    write(
        "models/staged.sql",
        "with p as (select * from {{ ref('payments') }}) select id, day, {{ money('cents') }} as amount from p",
    )
    report = troth.ci()
    assert (report.exit_code("warning"), found(report)) == (0, [("orders", "data-unchanged")]), report

    edit("macros/money.sql", "{{ c }}", "{{ c }} / 100.0")
    report = troth.ci()
    assert found(report) == [("orders.amount", "values-rescaled"), ("revenue.total", "values-rescaled")], (
        report
    )
    assert stage_results(report)["compare"] == "failed"
    for text in (repr(report), *map(report.render, ("markdown", "html", "json"))):
        assert all(
            words in text for words in ("factor of 0.01", "2,375.00", "23.75", "sales_dashboard", "Finance")
        )


def test_the_comment_leads_with_the_table_where_a_change_begins():
    base(tables=TABLES | {"staged": "{name: id}"})
    edit("macros/money.sql", "{{ c }}", "{{ c }} * 10")
    first = troth.ci().to_markdown().splitlines()[2]
    assert "staged.amount changed by a factor of 10" in first and "the macro money" in first


def test_bump_announces_it_all_in_one_command():
    base()
    edit("seeds/payments.csv", "2,2020-01-01,300\n", "")
    report = troth.ci(bump=True, include_failed_samples=True)
    assert found(report) == [("orders", "history-rewritten"), ("revenue", "history-rewritten")], report
    assert report.exit_code("warning") == 0
    assert "| 2  | 2020-01-01 | 300.00 |" in repr(report)
    versions = [yaml.safe_load(Path(f"{name}.odcs.yaml").read_text())["version"] for name in TABLES]
    assert versions == ["2.0.0", "2.0.0", "1.0.0"]
    assert troth.dbt_sync(check=True)


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_what_differs_by_nature_is_left_out_and_hides_nothing_else(engine, request):
    stamps = "select id, day, amount, now() as at, random() as dice, '{{ invocation_id }}' as run"
    orders = "{{ config(materialized='table') }}" + stamps + " from {{ ref('passed_on') }}"
    base({"models/orders.sql": orders}, target=target_on(engine, request))
    edit("seeds/payments.csv", "825\n", "825\n4,2020-01-03,5\n")
    edit("models/revenue.sql", "sum(amount)", "max(amount)")
    report = troth.ci()
    assert found(report) == [("orders", "rows-added"), ("revenue", "history-rewritten")], report
    assert "its other 3 are as they were, but for at, dice, run." in repr(report)
    assert "orders has 1 new row" in report.to_markdown().partition("<details>")[0]


def test_what_cannot_be_proved_stays_a_review():
    python = "def model(dbt, session):\n    return dbt.ref('payments').project('id')\n"
    tables = TABLES | dict.fromkeys(("coded", "empty", "hooked"), "{name: id}")
    files = {
        "models/coded.py": python,
        "models/empty.sql": "select 1 as id where 1 = 0",
        "models/hooked.sql": "{{ config(materialized='table', post_hook='update {{ this }} set id = 2') }} select 1 as id",
    }
    base(files, tables)
    edit("models/coded.py", "project('id')", "project('id + 0 as id')")
    edit("models/empty.sql", "select 1", "select 2")
    edit("models/hooked.sql", "select 1", "select 0 + 1")
    edit("models/apart.sql", "select 1", "select {{ 10 if target.name == 'prod' else 1 }}")
    report = troth.ci()
    assert found(report) == [(name, "model-sql-changed") for name in ("apart", "coded", "empty", "hooked")], (
        report
    )
    assert (report.exit_code(), report.exit_code("warning")) == (0, 1)
    assert all(
        words in repr(report)
        for words in ("written in Python", "gives no rows", "has a hook", "another target")
    )


def test_equal_rows_do_not_settle_what_they_cannot_show():
    models = {
        "in_prod": "select {% if target.name == 'prod' %}{{ rate() }}{% else %}1{% endif %} as id",
        "by_variable": "select {{ var('varied') }} as id",
        "aged": "select day, id * epoch(now() - day) as id from {{ ref('payments') }}",
        "by_name": "-- depends_on: {{ ref('loose') }}\nselect id from {{ target.schema }}.loose",
        "fanned": "select id from {{ ref('payments') }}",
    }
    files = {f"models/{name}.sql": sql for name, sql in models.items()} | {
        "models/loose.sql": "select 1 as id",
        "macros/rate.sql": "{% macro rate() %}1{% endmacro %}",
        "dbt_project.yml": "{name: shop, profile: shop, vars: {varied: \"{{ 2 if target.name == 'prod' else 1 }}\"}}",
    }
    base(files, dict.fromkeys(models, "{name: id}"))
    edit("macros/rate.sql", "1", "10")
    edit("dbt_project.yml", "{{ 2 if target.name == 'prod' else 1 }}", "1")
    edit("models/aged.sql", "id * epoch", "(id + 5) * epoch")
    edit("models/loose.sql", "1", "10")
    edit("models/fanned.sql", "}}", "}}, range(2)")
    report = troth.ci()
    assert found(report) == [(name, "model-sql-changed") for name in sorted(models)], report
    assert all(words in repr(report) for words in ("a change of the data in id", "by its name", "fanned out"))


def test_what_cannot_be_compared_is_a_review_though_its_parent_only_grew():
    python = "def model(dbt, session):\n    return dbt.ref('orders').aggregate('count(*) as id')\n"
    base({"models/coded.py": python}, {"orders": TABLES["orders"], "coded": "{name: id}"})
    edit("seeds/payments.csv", "825\n", "825\n4,2020-01-03,5\n")
    report = troth.ci()
    assert found(report) == [("coded", "model-sql-changed"), ("orders", "rows-added")], report
    assert report.exit_code("warning") == 1


def test_a_model_that_reads_a_changed_table_with_no_ref_is_a_review():
    models = {
        "by_schema": "select id from {{ target.schema }}.loose",
        "by_word": "select id from loose",
        "own_word": "with loose as (select 5 as id) select id from loose -- not main.loose",
    }
    files = {f"models/{name}.sql": sql for name, sql in models.items()}
    base(files | {"models/loose.sql": "select 1 as id"}, dict.fromkeys(models, "{name: id}"))
    assert dbt("run", "--select", "loose").returncode == 0
    edit("models/loose.sql", "1", "10")
    report = troth.ci()
    assert found(report) == [("by_schema", "model-sql-changed"), ("by_word", "model-sql-changed")], report


def test_the_base_runs_under_the_target_s_settings():
    files = {
        "models/halved.sql": "{{ config(materialized='table') }} select 7 / 2 as id",
        "models/dated.sql": "{{ config(materialized='table') }} select timestamptz '2020-01-01 23:30+00'::date as id",
    }
    target = DUCKDB_TARGET | {"settings": {"TimeZone": "Asia/Tokyo", "integer_division": True, "threads": 1}}
    base(files, dict.fromkeys(("halved", "dated"), "{name: id}"), target)
    edit("models/halved.sql", "7 / 2", "3")
    edit("models/dated.sql", "timestamptz", "timestamp")
    report = troth.ci()
    assert found(report) == [("dated", "history-rewritten"), ("halved", "data-unchanged")], report
    assert "dated is built by models/dated.sql, which changed" in repr(report)


def test_only_the_incremental_models_that_a_change_reaches_start_over():
    growing = "{{ config(materialized='incremental') }} select 1 as id, 5 as n {% if is_incremental() %} where false {% endif %}"
    base({"models/apart.sql": growing, "models/kept.sql": growing}, {"apart": "{name: id}, {name: n}"})
    dbt("run", "--select", "apart", "kept")
    with duckdb.connect("data.duckdb") as connection:
        connection.execute("insert into kept values (2, 6)")
    edit("models/apart.sql", "5 as n", "-5 as n")
    report = troth.ci()
    assert found(report) == [("apart.n", "values-rescaled")], report
    assert "7 built" not in repr(report) and "6 built" in repr(report)
    with duckdb.connect("data.duckdb") as connection:
        assert connection.sql("select count(*) from kept").fetchall() == [(2,)]

    edit("models/apart.sql", "'incremental'", "'incremental', full_refresh=false")
    report = troth.ci()
    assert report.exit_code() == 2 and "has `full_refresh: false`" in repr(report)


def test_a_move_that_only_dbt_can_work_out():
    base({"models/apart.sql": "{{ config(alias=var('name', 'apart')) }} select 1 as id"})
    Path("dbt_project.yml").write_text(Path("dbt_project.yml").read_text() + "vars: {name: elsewhere}\n")
    report = troth.ci()
    assert report.exit_code() == 1 and "from data.main.apart to data.main.elsewhere" in repr(report)


def test_a_clean_checkout_names_what_lies_downstream():
    base()
    contract(
        "schema: [{name: orders, properties: [{name: id, primaryKey: true}, {name: day}]}]",
        "orders.odcs.yaml",
        (),
        id="orders",
    )
    report = troth.ci(skip="drift")
    assert stage_results(report)["build"] == "skipped"
    assert "It reaches revenue (model)" in (comment := report.to_markdown()) and "sales_dashboard" in comment


def test_service_levels_are_left_to_the_monitor_unless_they_are_asked_for():
    base(more="slaProperties: [{property: latency, value: 2, unit: d, element: revenue.day}]")
    assert "FAIL" in dbt("build").stdout
    report = troth.ci()
    assert report.exit_code("warning") == 0 and "leaves out 1 promise about time" in repr(report)
    assert "leaves out 1 promise about time" in repr(troth.ci(skip="test"))
    asked = [
        troth.ci(skip="build", **options)
        for options in ({"as_of": "2020-01-03"}, {"checks": "slaProperties"})
    ]
    assert [
        [each.status for each in r.runs[-1].outcomes if "service" in each.promise.type] for r in asked
    ] == [["passed"], ["failed"]]


@pytest.mark.parametrize("release", ["current", "2"])
def test_a_slim_run_builds_what_changed_and_counts_nothing_else(release, monkeypatch):
    use_dbt(release)
    refers = "{name: id, relationships: [{to: 'orders.odcs.yaml#/schema/orders/properties/id'}]}"
    base(tables=TABLES | {"apart": refers}, target=DUCKDB_TARGET | {"schema": "{{ env_var('SCHEMA') }}"})
    monkeypatch.setenv("SCHEMA", "prod")
    assert dbt("build").returncode == 0
    shutil.copytree("target", "state")

    def slim(schema):
        monkeypatch.setenv("SCHEMA", schema)
        report = troth.ci(state="state")
        results = artifact("run_results.json")["results"]
        return report, {each["unique_id"] for each in results if not each["unique_id"].startswith("test.")}

    edit("models/apart.sql", "select 1", "select 0 + 1")
    report, built = slim("pr_1")
    assert (built, [run.contract_id for run in report.runs]) == ({"model.shop.apart"}, ["apart"]), report
    assert report.exit_code("warning") == 0 and "2 tables deferred, and not tested: orders, revenue." in repr(
        report
    )

    edit("models/apart.sql", "select 0 + 1", "select 1")
    edit("models/orders.sql", "'passed_on') }}", "'passed_on') }} where id > 1")
    report, built = slim("pr_2")
    assert "model.shop.staged" not in built and ("orders", "history-rewritten") in found(report), report
    assert [run.contract_id for run in report.runs if run.result == "failed"] == ["apart"]
