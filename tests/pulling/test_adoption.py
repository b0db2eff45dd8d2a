"""The first pull, and how a pull runs dbt."""

import os
import tomllib
from pathlib import Path

import pytest

import troth
from tests.support import edit, write
from tests.support.dbt import dbt, use_dbt
from tests.support.pulling import SHOP, breaks, build, columns, files, pull, pulled, shop
from tests.support.reviews import say_yes_to_all


@pytest.fixture(autouse=True)
def _shop():
    use_dbt("2")
    shop()


def settings():
    return tomllib.loads(Path("troth.toml").read_text())


@pytest.mark.parametrize("release", ["2", "1.12", pytest.param("1.8", marks=pytest.mark.slow)])
def test_one_command_in_a_fresh_clone_changes_no_file_of_dbts(release):
    use_dbt(release)
    if release == "1.8":
        edit(
            "models/shop.yml",
            """arguments: {to: "ref('customers')", field: customer_id}""",
            "to: ref('customers')\n              field: customer_id",
        )
        edit("models/shop.yml", "arguments: {values: [open, paid]}", "values: [open, paid]")
    before = files()
    report = pull()
    assert report.added == ("customers", "orders", "stg_orders", "raw_orders")
    assert files().items() >= before.items()
    contracts = {f"contracts/{name}.odcs.yaml" for name in report.added}
    assert files().keys() - before.keys() == {"troth.toml", "troth.lock", "contracts/REVIEW.md", *contracts}
    assert settings()["dbt"] == {"markers": "lock", "adapters": ["duckdb"]}
    assert "servers" not in pulled("orders") and pulled("orders")["status"] == "active"
    assert columns("orders")["cents"] == {
        "name": "cents",
        "logicalType": "integer",
        "physicalType": "INTEGER",
    }
    assert (gate := troth.ci()).result == "passed", gate

    write("seeds/raw_orders.csv", SHOP["seeds/raw_orders.csv"] + "2,1,5,lost,web\n")
    dbt("build")
    failed = {each.promise.key for each in troth.dbt_test().failures}
    assert failed == {"orders__order_id__field_unique", "orders__status__field_enum"}


def test_select_starts_with_one_mart_and_exempts_the_rest():
    Path("models/staging").mkdir()
    Path("models/stg_orders.sql").rename("models/staging/stg_orders.sql")
    assert pull(select="orders", owner="sales").added == ("orders",)
    assert settings()["exempt"] == ["models/customers.sql", "models/staging", "seeds"]
    assert "lint" not in settings()
    assert (linted := troth.lint()).result == "passed", linted
    assert columns("orders")["customer_id"]["quality"][0]["engine"] == "dbt"
    assert not pull().changes
    assert pull(select="customers").added == ("customers",)
    with pytest.raises(troth.TrothError, match="`nothing` matches no model"):
        troth.dbt_pull(select="nothing")


def test_settings_that_are_there_stay(monkeypatch):
    os.renames("seeds", "repo/dbt/seeds")
    for name in ("models", "dbt_project.yml", "profiles.yml"):
        Path(name).rename(Path("repo/dbt", name))
    monkeypatch.chdir("repo")
    write("troth.toml", '# Ours.\ncontracts = ["odcs"]\n\n[dbt]  # the warehouse\nseverity = "warn"')
    pull(owner="sales")
    assert Path("troth.toml").read_text().startswith("# Ours.\n")
    assert settings() == {
        "contracts": ["odcs"],
        "dbt": {"project_dir": "dbt", "markers": "lock", "adapters": ["duckdb"], "severity": "warn"},
    }
    assert Path("odcs/orders.odcs.yaml").exists() and Path("troth.lock").exists()


def test_a_dry_run_writes_nothing_and_builds_nothing():
    before = files()
    report = troth.dbt_pull(dry_run=True)
    assert "+markers" in repr(report) and "+        physicalType: VARCHAR" in repr(report)
    assert files() == before and not Path("target/run").exists()


def test_a_draft_becomes_active_once_its_table_can_be_seen():
    write("models/s.yml", "sources: [{name: raw, schema: main, tables: [{name: late}]}]")
    write("models/copy.sql", "select * from {{ source('raw', 'late') }}")
    assert "no table for raw.late" in repr(pull())
    assert pulled("raw.late")["status"] == pulled("copy")["status"] == "draft"
    write("seeds/late.csv", "id\n1\n")
    assert not breaks(pull())
    assert pulled("raw.late")["status"] == pulled("copy")["status"] == "active"
    assert columns("copy")["id"]["physicalType"] == "INTEGER"


@pytest.mark.parametrize(
    ("sql", "said"),
    [
        ("select * from {{ ref('nowhere') }}", "nowhere"),
        ("select no_such_column from {{ ref('stg_orders') }}", r"(?s)models/orders.sql.*no_such_column"),
    ],
)
@pytest.mark.parametrize("is_first", [True, False])
def test_if_dbt_fails_its_error_is_shown_and_no_file_changes(sql, said, is_first):
    if not is_first:
        pull()
    edit("models/stg_orders.sql", "    cents,", "    cents, channel,")
    write("models/orders.sql", sql)
    before = files()
    with pytest.raises(troth.TrothError, match=said):
        troth.dbt_pull()
    assert files() == before


def test_fresh_artifacts_need_no_dbt_and_stale_ones_do(monkeypatch):
    build()
    assert dbt("compile", "--write-catalog").returncode == 0
    monkeypatch.setenv("PATH", "")
    assert len(pull().added) == 4
    edit("models/orders.sql", "*", "*, 1 as one")
    with pytest.raises(troth.TrothError, match="no `dbt` on PATH"):
        troth.dbt_pull()


def test_it_changes_no_table_and_a_second_pull_sees_the_same():
    build()
    pull()
    edit("models/stg_orders.sql", "    cents,", "    cents, channel,")
    assert len(pull().differences) == 2
    assert "channel" not in dbt("show", "--inline", "select * from {{ ref('orders') }}").stdout
    assert not pull().changes


@pytest.mark.parametrize(
    "sql",
    [
        "select stg_orders.* from {{ ref('stg_orders') }} where stg_orders.cents > 0",
        "select o.* from {{ ref('stg_orders') }} o join {{ ref('stg_orders') }} using (order_id) -- {% raw %}{{{% endraw %}",
        "with stg_orders as (select * from {{ ref('stg_orders') }}) select stg_orders.* from stg_orders",
        "select * from {{ ref('passing') }}",
    ],
)
def test_a_new_column_is_followed_however_a_parent_is_read(sql):
    write(
        "models/passing.sql", "{{ config(materialized='ephemeral') }} select * from {{ ref('stg_orders') }}"
    )
    write("models/orders.sql", sql)
    build()
    pull()
    edit("models/stg_orders.sql", "    cents,", """    cents, [1.5] as "It's",""")
    pull()
    assert columns("orders")["It's"]["physicalType"] == "DECIMAL(2,1)[]"


def test_a_seeds_new_column_is_followed_before_it_is_loaded():
    write("models/s.yml", "sources: [{name: raw, schema: main, tables: [{name: raw_orders}]}]")
    write("models/copy.sql", "select * from {{ source('raw', 'raw_orders') }}")
    pull()
    assert not Path("contracts/raw.raw_orders.odcs.yaml").exists()
    write("seeds/raw_orders.csv", "id,customer,cents,status,channel,day\n1,1,1050,open,web,2030-01-31\n")
    assert [each.target for each in pull().differences] == ["copy.day", "raw_orders.day"]
    assert columns("copy")["day"]["physicalType"] == "DATE"


def test_a_list_of_columns_from_the_database_follows_once_its_table_is_built():
    listed = "adapter.get_columns_in_relation(ref('stg_orders')) | map(attribute='name') | join(', ')"
    write("models/wide.sql", f"select {{{{ {listed} or '*' }}}} from {{{{ ref('stg_orders') }}}}")
    build()
    pull()
    edit("models/stg_orders.sql", "    cents,", "    channel,")
    assert "columns of wide" in repr(pull())
    build()
    pull()
    assert "channel" in columns("wide") and "cents" not in columns("wide")


def test_a_model_with_a_hook_is_taken_as_built_though_its_parent_is_never_known_to_be():
    write("models/clock.sql", "select '{{ invocation_id }}' as run")
    hook = "{{ config(post_hook='alter table {{ this }} add column NAME int') }} select * from {{ ref('clock') }}"
    for name in ("one", "two"):
        write("models/hooked.sql", hook.replace("NAME", name))
        assert name == "one" or "Only a build can tell the columns of hooked" in repr(pull())
        build()
        pull()
        assert list(columns("hooked")) == ["run", name]


def test_a_target_on_another_engine_is_refused():
    pull()
    edit("troth.toml", "duckdb", "postgres")
    with pytest.raises(troth.TrothError, match="on duckdb, and the contracts are for postgres"):
        troth.dbt_pull()


def test_an_external_source_gets_its_columns_and_an_absent_one_a_draft():
    use_dbt("1.12")
    write("teams.csv", "id,name\n1,a\n")
    tables = "[{name: teams}, {name: absent}]"
    write(
        "models/s.yml",
        f"sources: [{{name: raw, meta: {{external_location: '{{name}}.csv'}}, tables: {tables}}}]",
    )
    pull(select="source:raw")
    assert list(columns("raw.teams")) == ["id", "name"]
    assert (pulled("raw.teams")["status"], pulled("raw.absent")["status"]) == ("active", "draft")


def test_its_questions_and_a_profiles_on_dbts_target_are_answered_into_the_contracts():
    pull()
    build()
    assert len(troth.profile().to_json()["tables"]) == 4
    say_yes_to_all()
    assert "troth dbt sync" in str(troth.review(apply=True))
    assert (columns("orders")["order_id"]["primaryKey"], columns("orders")["cents"]["required"]) == (
        True,
        True,
    )
    assert troth.dbt_sync()
    build()
    assert troth.test()
