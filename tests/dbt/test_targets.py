"""`test` and `monitor` on a dbt target. Most run dbt 2, which starts ten times as fast."""

import json
import os
import re
import sqlite3
import subprocess
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import pytest
import yaml

import troth
from tests.support import DUCKDB_SERVER, contract, database, postgres_server, stage_results, write
from tests.support.dbt import PROGRAMS, dbt, postgres_target, project, run, snapshot, stale, use_dbt

pytestmark = pytest.mark.slow

DEV = {"type": "duckdb", "path": "data.duckdb", "schema": "{{ env_var('SCHEMA', 'alice') }}"}
PROD = {"type": "duckdb", "path": "live.duckdb", "schema": "shop"}
SCHEMAS = """
{% macro generate_schema_name(custom, node) -%}
{{ custom if custom and target.name == 'prod' else target.schema }}
{%- endmacro %}
"""
ORDERS = """
schema:
  - name: orders
    properties: [{name: id, required: true, relationships: [{to: "codes.odcs.yaml#/schema/codes/properties/id"}]}]
    quality: [{id: positive, type: sql, query: "select count(*) from codes where id < 0", mustBe: 0}]
"""


def table(name, columns="{name: id, required: true}", servers=(), source=None, **head):
    named = f", customProperties: [{{property: dbtSource, value: {source}}}]" if source else ""
    body = f"schema: [{{name: {name}, properties: [{columns}]{named}}}]"
    return contract(body, f"{name}.odcs.yaml", servers, id=name, **head)


def targets(**outputs):
    write("profiles.yml", yaml.safe_dump({"shop": {"target": "dev", "outputs": outputs}}))


def wait_two_days():
    """Move all that has happened into the past: the time of each file, and the dates in dbt's log."""
    times = {path: path.stat().st_mtime - 2 * 24 * 3600 for path in Path().rglob("*")}
    log, days = Path("logs/dbt.log"), timedelta(days=2)
    earlier = re.sub(r"\d{4}-\d\d-\d\d", lambda day: str(date.fromisoformat(day[0]) - days), log.read_text())
    log.write_text(earlier)
    for path, moment in times.items():
        os.utime(path, (moment, moment))


def edit(path, code):
    """Change a file at a time of day before that of the last run, which the log alone cannot tell."""
    moment = time.time() - 3600
    os.utime(write(path, code), (moment, moment))


def results(report):
    return {each.contract_id: each.result for each in report.runs}


def warnings(report):
    return [each.message for one in report.runs for each in one.findings]


@pytest.fixture
def shop():
    """Production has two schemas and an alias, and sound data. A developer's data is what ID says."""
    use_dbt("2")
    files = {
        "macros/schemas.sql": SCHEMAS,
        "models/codes.sql": "{{ config(schema='stage', alias='all_codes') }} select {{ env_var('ID', 1) }} id",
        "models/orders.sql": "select 1 as id",
    }
    project(files, models={"+materialized": "table"})
    targets(dev=DEV, prod=PROD)
    contract(ORDERS, "orders.odcs.yaml", (), id="orders")
    table("codes")


def test_each_table_is_tested_where_the_target_puts_it(shop, monkeypatch, cli):
    run("run", "--target", "prod")
    monkeypatch.setenv("ID", "-1")
    run("run")
    before = snapshot()
    live = troth.test(target="prod")
    assert (live.result, {each.server for each in live.runs}) == ("passed", {"prod"})
    assert "has codes as live.stage.all_codes" in repr(live) and "tested in live.shop" in repr(live)
    own = troth.test()
    assert {each.promise.type for each in own.failures} == {"field_relationships", "quality_sql"}
    assert snapshot() == before

    monkeypatch.setenv("SCHEMA", "bob")  # the manifest in the project is still Alice's
    assert "no others in schema bob" in repr(troth.test())

    assert [cli("monitor", "--once", *flags).code for flags in ([], ["--target", "prod"])] == [1, 0]
    assert cli("test", "--server", "prod", "--record").code == 0
    with closing(sqlite3.connect(".troth/history.sqlite")) as history:
        servers = history.execute("select server, count(*) from series group by 1").fetchall()
    assert servers == [("dev", 2), ("prod", 2)]

    write("troth.toml", '[servers.prod]\ntype = "duckdb"\ndatabase = "live.duckdb"')
    assert troth.test().result == "passed"
    assert stage_results(troth.ci())["test"] == "failed"  # on the target that it built


def test_a_contract_s_own_schema_is_never_tested_quietly(shop, monkeypatch):
    path = table("orders", servers=[DUCKDB_SERVER | {"schema": "alice"}])
    run("run")
    assert troth.test(path).result == "passed"
    monkeypatch.setenv("SCHEMA", "bob")
    write("models/orders.sql", "select null::int as id")
    run("run")
    assert warnings(troth.test(path)) == [
        "The server `dev` reads data.alice, but dbt last built in data.bob."
    ]
    assert troth.test(path, target="dev").result == "failed"

    path = table("orders")
    monkeypatch.delenv("SCHEMA")
    assert "now leads to data.alice, but dbt last built in data.bob" in warnings(troth.test(path))[-1]
    run("run", "--target", "prod")
    assert warnings(troth.test(path)) == ["dbt's default target `dev` was tested, but dbt last built `prod`."]
    assert warnings(troth.test(path, target="dev")) == []


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"target": "prd"}, "has no target `prd`"),
        ({"target": "prod", "server": "prod"}, "does not go with --server"),
        ({"target": "prod", "data": "a.csv"}, "does not go with --data"),
        ({"target": "prod", "project_dir": "models"}, "no dbt_project.yml in models"),
        ({"target": "prod", "profiles_dir": "models"}, "no profiles.yml"),
    ],
)
def test_a_target_that_makes_no_sense_is_refused(shop, arguments, says):
    with pytest.raises(troth.TrothError, match=says):
        troth.test(**arguments)


def test_dbt_s_error_stops_only_the_contracts_that_need_it(shop):
    database("create table t as select 1 as id", "apart.duckdb")
    table("t", servers=[DUCKDB_SERVER | {"database": "apart.duckdb"}])
    write("models/orders.sql", "select * from {{ ref('gone') }}")
    report = troth.test()
    assert results(report) == {"codes": "error", "orders": "error", "t": "passed"}
    assert "With no server, a contract is tested on dbt's target. `dbt parse` failed" in repr(report)


def test_a_retired_contract_with_no_table_is_left_out(shop, cli):
    run("run")
    old = table("old", status="retired")
    table("feed", source="gone", status="retired")
    table("served", servers=[DUCKDB_SERVER], status="retired")
    report = troth.test()
    assert results(report) == {"codes": "passed", "orders": "passed"}
    assert "as retired and with no table: feed.odcs.yaml, old.odcs.yaml, served.odcs.yaml" in repr(report)
    assert cli("monitor", "--once").code == 0
    assert results(troth.ci(skip="lint")) == results(report)
    assert stage_results(troth.ci(old, skip="lint"))["test"] == "skipped"
    with pytest.raises(troth.TrothError, match="Nothing was checked"):
        troth.test(old)

    table("old")
    assert "`troth dbt pull` retires the contract" in repr(troth.test(old))
    assert troth.test(table("codes", "{name: absent}", status="retired")).result == "failed"


def test_a_changed_column_names_the_command_that_mends_the_contract(shop):
    write("models/orders.sql", "select 1 as id, 2 as extra")
    path = table("orders", "{name: id, physicalType: text}, {name: lost}")
    for report in (troth.ci(path, skip="lint"), troth.test(path)):
        hints = [each.hint for each in report.runs[0].outcomes if each.status in ("failed", "warning")]
        assert ["`troth dbt pull`" in hint for hint in hints] == [True] * 3
    enforced = {"name": "orders", "config": {"contract": {"enforced": True}}}
    columns = [{"name": "id", "data_type": "integer"}]
    write("models/orders.yml", json.dumps({"models": [enforced | {"columns": columns}]}))
    (build,) = (stage for stage in troth.ci(path, skip="lint").stages if stage.name == "build")
    assert "`troth dbt pull`" in build.findings[0].hint


@pytest.mark.parametrize("release", ["current", "2"])
def test_a_failed_build_is_remembered_until_the_model_is_built(shop, monkeypatch, release):
    use_dbt(release)
    write("models/orders.sql", "select id::int as id from {{ ref('codes') }}")
    path = table("orders", servers=[DUCKDB_SERVER | {"schema": "alice"}])
    run("run")
    monkeypatch.setenv("ID", "'oops'")
    assert dbt("run").returncode
    monkeypatch.delenv("ID")
    run("run", "--select", "codes")
    failed = ["The model orders failed in the last build."]
    assert ((report := troth.test(path)).result, stale(report)) == ("error", failed)
    if release == "2":
        for command in (["compile"], ["test"], ["parse"], ["run", "--target", "prod"]):
            run(*command)
            assert stale(troth.test(path, target="dev")) == failed
        assert troth.test(path, target="prod").result == "passed"
        run("run")
        run("compile")
        assert troth.test(path).result == "passed"


def test_a_stale_table_is_unchecked_for_its_first_cause_unless_it_is_waived(shop, cli):
    write("models/orders.sql", "select id from {{ ref('codes') }}")
    run("run")
    write("models/codes.sql", "{{ config(schema='stage', alias='all_codes') }} select gone")
    assert dbt("run").returncode
    done = cli("test", "--output", "junit.xml")
    assert (done.code, done.out.count("The model codes failed"), "skipped" in done.out) == (2, 1, False)
    assert 'name="orders__build_current"' in Path("junit.xml").read_text()
    assert cli("monitor", "--once").code == 0  # it watches what readers get

    write("troth.toml", '[[waivers]]\nrule = "unchecked"\ntarget = "codes__build_current"\nreason = "Known."')
    assert results(troth.test()) == {"codes": "passed", "orders": "error"}


def test_a_command_on_another_target_hides_no_failed_build(shop, monkeypatch):
    write("models/orders.sql", "select id::int as id from {{ ref('codes') }}")
    servers = [DUCKDB_SERVER | {"server": "local", "schema": "alice"}]
    servers += [{"server": "live", "type": "duckdb", "database": "live.duckdb", "schema": "shop"}]
    path = table("orders", servers=servers)
    troth.dbt_sync()
    run("run")
    monkeypatch.setenv("ID", "'oops'")
    assert dbt("run").returncode
    monkeypatch.delenv("ID")
    for command in (["run", "--target", "prod"], ["compile"], ["compile", "--target", "prod"]):
        run(*command)
        assert stale(troth.test(path, server="local")) == ["The model orders failed in the last build."]
        assert troth.test(path, server="live").result == "passed"
    assert stale(troth.dbt_test(path)) == ["The model orders failed in the last build."]
    assert stage_results(troth.ci(path, skip="lint,drift,build", target="dev"))["test"] == "error"
    write("target/manifest.json", '{"nodes": {"cut sh')
    with pytest.raises(troth.TrothError, match="manifest"):
        troth.dbt_test(path)


@pytest.mark.parametrize("release", ["current", "2"])
def test_an_edit_that_one_target_has_built_leaves_the_other_stale(shop, release):
    use_dbt(release)
    path = table("orders", servers=[DUCKDB_SERVER | {"schema": "alice"}])
    run("run")
    run("run", "--target", "prod", "--select", "orders")
    assert not stale(troth.test(path))
    write("models/orders.sql", "select 2 as id")
    run("run", "--target", "prod", "--select", "orders")
    assert stale(troth.test(path)) == ["The model orders was last built before models/orders.sql changed."]


@pytest.mark.parametrize(
    ("release", "log", "edited", "says"),
    [
        ("current", "debug", "orders", "may be older than"),
        ("current", "debug", "codes", "may be older than"),
        ("current", "json", "orders", "was last built before"),
        ("2", None, "codes", "was last built before"),
    ],
)
def test_a_pause_of_days_hides_no_edit_that_another_target_has_built(shop, release, log, edited, says):
    use_dbt(release)
    os.environ.update({"DBT_LOG_FORMAT_FILE": log} if log else {})
    write("models/orders.sql", "select id from {{ ref('codes') }}")
    path = table("orders", servers=[DUCKDB_SERVER | {"schema": "alice"}])
    run("run")
    wait_two_days()
    only_here = "{% if target.name == 'dev' %} limit 0 {% endif %}"  # so both targets log the same SQL
    edit(file := f"models/{edited}.sql", Path(file).read_text() + only_here)
    run("run", "--target", "prod")
    run("run", "--select", "codes")
    (gap,) = troth.test(path).gaps
    assert gap.reason.startswith(f"The model orders {says} {file}")
    assert "`dbt build --target dev`" in gap.hint


@pytest.mark.parametrize(("log", "pauses"), [("debug", False), ("json", True)])
def test_an_edit_that_both_targets_have_built_is_in_no_doubt_without_a_pause_or_with_dates(shop, log, pauses):
    use_dbt()
    os.environ["DBT_LOG_FORMAT_FILE"] = log
    path = table("orders", servers=[DUCKDB_SERVER | {"schema": "alice"}])
    run("parse")
    if pauses:
        wait_two_days()
    write("models/orders.sql", "select 2 as id")
    run("run")
    run("run", "--target", "prod")
    assert not stale(troth.test(path))


def test_a_namesake_in_another_schema_hides_no_edit_that_another_target_has_built(shop):
    write("macros/schemas.sql", "")
    write("models/codes.sql", "{{ config(schema='stage', alias='orders') }} select 1 as id")
    path = table("orders", servers=[DUCKDB_SERVER | {"schema": "alice"}])
    run("run")
    run("run", "--target", "prod")
    assert not stale(troth.test(path))
    write("models/orders.sql", "select 2 as id")
    for command in (["run", "--target", "prod"], ["compile"]):  # the manifest is prod's, and then dev's
        run(*command)
        assert stale(troth.test(path)) == [
            "The model orders was last built before models/orders.sql changed."
        ]


def test_a_pause_of_days_hides_no_edit_that_was_built_after_the_table(shop):
    use_dbt()
    write("models/orders.sql", "select id from {{ ref('codes') }}")
    path = table("orders", servers=[DUCKDB_SERVER | {"schema": "alice"}])
    run("run")
    wait_two_days()
    edit("models/codes.sql", "{{ config(schema='stage', alias='all_codes') }} select 2 as id")
    run("run", "--select", "orders")
    run("run", "--select", "codes")
    assert stale(troth.test(path)) == ["The model orders was last built before models/codes.sql changed."]
    run("run", "--select", "orders")
    run("run", "--select", "codes")
    assert not stale(troth.test(path))


def test_a_microbatch_model_is_dated_by_its_batches(shop):
    use_dbt()
    batches = f"event_time='made', batch_size='year', begin='{date.today()}'"
    config = f"{{{{ config(materialized='incremental', incremental_strategy='microbatch', {batches}) }}}}"
    path = table("orders", "{name: id}, {name: made}", [DUCKDB_SERVER | {"schema": "alice"}])
    run("parse")
    wait_two_days()
    edit("models/orders.sql", f"{config} select 1 as id, now() as made")
    run("run")
    run("compile", "--no-partial-parse")
    assert troth.test(path).result == "passed"


def test_a_table_that_was_built_before_its_parent_s_edit_was_is_left_behind(shop):
    write("models/orders.sql", "select id from {{ ref('codes') }}")
    run("run")
    write("models/codes.sql", "{{ config(schema='stage', alias='all_codes') }} select 2 as id")
    run("run", "--select", "orders")
    run("run", "--select", "codes")
    assert stale(troth.test()) == ["The model orders was last built before models/codes.sql changed."]
    run("run", "--select", "orders")
    run("run", "--select", "codes")
    assert troth.test().result == "passed"


@pytest.mark.parametrize("log", ["debug", "json"])
def test_a_build_that_was_killed_leaves_its_model_unchecked(shop, log):
    use_dbt()
    os.environ["DBT_LOG_FORMAT_FILE"] = log
    run("run")
    endless = "select sum(hash(i))::int as id from range(10000000000000) t(i), {{ ref('codes') }}"
    write("models/orders.sql", endless)
    ran = Path("target/run/shop/models/orders.sql")
    command = [PROGRAMS / "dbt", "run"]  # the warm one would outlive its client
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as building:
        while building.poll() is None and "hash" not in ran.read_text():
            time.sleep(0.1)
        building.kill()
    path = table("orders", servers=[DUCKDB_SERVER | {"schema": "alice"}])
    assert stale(troth.test(path)) == ["The model orders is being built, or its last build was cut off."]


def test_the_json_log_remembers_failed_skipped_and_empty_builds(shop, monkeypatch):
    use_dbt()
    os.environ["DBT_LOG_FORMAT_FILE"] = "json"
    write("models/orders.sql", "select id from {{ ref('codes') }}")
    path = table("orders", servers=[DUCKDB_SERVER | {"schema": "alice"}])

    def after(*command):
        dbt(*command)
        run("parse")
        Path("target/run_results.json").unlink()
        return stale(troth.test(path))

    assert after("run", "--empty") == ["The model codes was last built with --empty, so it has no rows."]
    monkeypatch.setenv("ID", "gone")
    assert after("run") == ["The model codes failed in the last build."]
    monkeypatch.delenv("ID")
    assert after("run", "--select", "codes")[0].startswith("The model orders was skipped")
    assert after("run") == []


@pytest.mark.parametrize("release", ["current", "2"])
@pytest.mark.parametrize(("flag", "value"), [("--empty", ()), ("--sample", ("3 days",))])
def test_a_table_that_read_a_thin_build_stays_unchecked_when_its_parent_is_filled(shop, release, flag, value):
    use_dbt(release)
    write("models/events.sql", "{{ config(event_time='at_') }} select 1 as id, timestamp '2020-01-01' as at_")
    write("models/codes.sql", "select id from {{ ref('events') }}")
    write("models/seen.sql", "{{ config(materialized='view') }} from {{ ref('codes') }}")
    write("models/orders.sql", "from {{ ref('seen') }}")
    path = table("orders", servers=[DUCKDB_SERVER | {"schema": "alice"}])
    run("run")
    run("run", "--select", "codes", flag, *value)
    assert stale(troth.test(path))[0].startswith(f"The model codes was last built with {flag}, so")
    run("run", "--select", "codes")
    assert not stale(troth.test(path))
    for arguments in (["codes", flag, *value], ["orders"], ["codes"]):
        run("run", "--select", *arguments)
    assert stale(troth.test(path))[0].startswith("The model orders was last built from a table that")
    run("run", "--select", "orders")
    assert not stale(troth.test(path))


def test_dbt_test_names_a_failed_model_that_has_no_test_in_dbt(shop):
    table("orders", "{name: id}")
    troth.dbt_sync()
    run("run")
    write("models/orders.sql", "select gone")
    assert dbt("run").returncode
    assert stale(troth.dbt_test()) == ["The model orders failed in the last build."]


def test_a_changed_variable_leaves_the_models_stale_that_read_one(shop):
    write("models/orders.sql", "select {{ var('n', 1) }} as id")
    run("run")
    assert results(troth.test()) == {"codes": "passed", "orders": "passed"}
    write("dbt_project.yml", Path("dbt_project.yml").read_text() + "\nvars: {n: 2}\n")
    assert results(troth.test()) == {"codes": "passed", "orders": "error"}


def test_a_table_that_is_not_built_yet_names_the_command(shop):
    run("run", "--select", "codes")
    (missing,) = troth.test().failures
    assert "`dbt build`" in missing.hint


def test_a_developer_s_edits_say_nothing_of_a_server_that_dbt_did_not_build_in(shop):
    database("create schema alice; create table alice.orders as select 1 as id", "copy.duckdb")
    own, copy = (
        {"server": name, "type": "duckdb", "database": f"{name}.duckdb", "schema": "alice"}
        for name in ("data", "copy")
    )
    path = table("orders", servers=[own, copy])
    run("run")
    write("models/orders.sql", "select 2 as id")
    assert [troth.test(path, server=name).result for name in ("data", "copy")] == ["error", "passed"]


def sources(**locations):
    tables = [{"name": name, "config": {"meta": {"external_location": at}}} for name, at in locations.items()]
    shared = {"meta": {"external_location": "../data/{identifier}.csv"}}
    source = {"name": "raw", "config": shared, "tables": [{"name": "teams", "identifier": "clubs"}, *tables]}
    write("dbt/models/sources.yml", json.dumps({"sources": [source]}))


def test_external_sources_and_the_views_on_them_are_read_as_dbt_reads_them(monkeypatch):
    use_dbt()
    write("data/clubs.csv", "id\n1\n2\n")
    write("dbt/games/1.txt", "id|team\n1|2\n2|3\n")
    write(".private/keys.csv", "id\n1\n")
    sources(
        games="read_csv('{name}/*.txt', delim='|')",
        lost="../data/lost.csv",
        keys="../.private/keys.csv",
        remote="s3://bucket/a.parquet",
    )
    models = {
        "models/seen.sql": "select * from {{ source('raw', 'teams') }}",
        "models/kept.sql": "{{ config(materialized='external') }} select * from {{ ref('seen') }}",
    }
    with monkeypatch.context() as patch:
        patch.chdir("dbt")
        project(models)
    parent = "relationships: [{to: 'seen.odcs.yaml#/schema/seen/properties/id'}]"
    table("games", f"{{name: id}}, {{name: team, {parent}}}", source="raw")
    for name in ("teams", "lost", "keys", "remote"):
        table(name, source="raw")
    rule = "{type: sql, query: 'select count(*) from teams', mustBe: 2}"
    table("seen", f"{{name: id, quality: [{rule}]}}")
    table("kept")
    passing, report = dict.fromkeys(("teams", "seen", "kept"), "passed"), troth.ci(skip="lint")
    expected = passing | {"games": "failed", "lost": "failed", "keys": "error", "remote": "error"}
    assert results(report) == expected
    for said in ("data/lost.csv", "lies in a hidden folder", "is not on this disk"):
        assert said in repr(report)

    write("dbt/data.csv", "id\n1\n")
    write("data.csv", "id\n2\n")  # which DuckDB would read in its place
    sources(games="data.csv")
    use_dbt("2")
    assert "matches other files here" in repr(troth.test("games.odcs.yaml"))


def test_a_source_in_an_attached_database_is_tested_there():
    use_dbt("2")
    database("create table events as select null::int as id", "landing.duckdb", for_any_dbt=True)
    files = {
        "models/sources.yml": "sources: [{name: raw, database: raw, schema: main, tables: [{name: events}]}]",
        "models/seen.sql": "select 1 as id from {{ source('raw', 'events') }}",
    }
    project(files, DEV | {"attach": [{"path": "landing.duckdb", "alias": "raw"}]})
    table("events", servers=[DUCKDB_SERVER | {"database": "landing.duckdb"}], source="raw")
    table("seen")
    report = troth.ci(skip="lint")
    assert results(report) == {"events": "failed", "seen": "passed"}
    assert "tested in raw.main" in repr(report)


def test_the_profile_s_password_serves_its_own_database_and_is_never_shown(postgres, monkeypatch, cli):
    use_dbt()
    target = postgres_target(postgres, "targets") | {"user": "dbt_user", "password": "{{ env_var('KEY') }}"}
    with postgres.connect() as connection:
        connection.execute("create role dbt_user login superuser password 'right-password'")
    monkeypatch.setenv("KEY", "right-password")
    project({"models/orders.sql": "{{ config(schema='mart') }} select 1 as id"}, target)
    Path("elsewhere").mkdir()
    Path("profiles.yml").rename("elsewhere/profiles.yml")
    run("run", "--profiles-dir", "elsewhere")
    table("orders")
    table("other", servers=[postgres_server(postgres, "public", username="dbt_user")])
    done = cli("test", "--profiles-dir", "elsewhere", "--debug", "--output", "report.json")
    runs = {each["dataContractId"]: each for each in json.loads(Path("report.json").read_text())}
    assert runs["orders"]["result"] == "passed" and "tested in targets.main_mart" in done.out
    assert "no password supplied" in runs["other"]["error"]
    assert "right-password" not in done.out + done.err + json.dumps(runs)
