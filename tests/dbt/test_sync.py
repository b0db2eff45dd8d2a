"""What `troth dbt sync` writes. These need no dbt; tests/dbt/test_build.py runs it."""

import json
from pathlib import Path

import duckdb
import pytest
import yaml

import troth
from tests.support import DUCKDB_SERVER, contract, edit, write
from tests.support.dbt import project, snapshot

ORDERS = """
schema:
- name: orders
  description: Customer orders
  tags: [gold]
  properties:
  - {name: order_id, physicalType: integer, primaryKey: true}
  - name: customer_email
    description: Billing email address
    logicalType: string
    physicalType: text
    required: true
    logicalTypeOptions: {maxLength: 320}
"""
LENGTH_TEST = Path("tests/datacontract_cli/orders/orders__1_0_0__orders__customer_email__length.sql")
MODEL = {"models/orders.sql": "select 1"}


@pytest.fixture(autouse=True)
def _no_dbt(monkeypatch):
    monkeypatch.setenv("PATH", "")


def orders(body=ORDERS, name="orders-v1.odcs.yaml", **head):
    return contract(body, name, **{"id": "orders", "servers": (), **head})


def column(text, more=""):
    return f"schema: [{{name: orders, properties: [{{name: c, {text}}}]}}]\n{more}"


def load(path="models/orders.yml"):
    return yaml.safe_load(Path(path).read_text(encoding="utf-8"))


def entry(path="models/orders.yml", key="models"):
    return load(path)[key][0]


def names_of_tests(holder):
    return [test if isinstance(test, str) else next(iter(test)) for test in holder.get("data_tests", [])]


def singular():
    return "\n".join(path.read_text(encoding="utf-8") for path in sorted(Path("tests").rglob("*.sql")))


def sync(*paths, **options):
    """Sync, and see that a second one has nothing left to do."""
    report = troth.dbt_sync(*paths, **options)
    assert troth.dbt_sync(*paths, **options, check=True).changes == ()
    return report


def test_the_format_on_disk():
    project(MODEL | {"models/orders.yml": "version: 2\nmodels:\n  - name: orders\n"})
    sync(orders(apiVersion="v3.0.0"), severity="warn")
    model = entry()
    assert (model["description"], model["config"]) == (
        "Customer orders",
        {"tags": ["gold"], "meta": {"datacontract_cli": {"contract_id": "orders"}}},
    )
    first, second = model["columns"]
    assert (first["data_type"], names_of_tests(first)) == ("integer", ["not_null", "unique"])
    assert (second["description"], names_of_tests(second)) == ("Billing email address", ["not_null"])
    assert first["config"] == {"meta": {"datacontract_cli": {"generated": True}}}
    marker = {
        "check": "orders__order_id__field_unique",
        "include_in_tests": True,
        "contract_versions": ["1.0.0"],
        "generated": True,
    }
    assert first["data_tests"][1]["unique"]["config"] == {
        "severity": "warn",
        "meta": {"datacontract_cli": marker},
    }
    lines = LENGTH_TEST.read_text().splitlines()
    assert lines[1] == "-- Source contract: orders@1.0.0 (model: orders, check: customer_email__length)"
    assert lines[2].startswith(
        """{{ config(severity='warn', meta={"datacontract_cli": {"check": "orders__customer_email__field_length","""
    )
    assert lines[3] == """SELECT * FROM {{ ref('orders') }} WHERE NOT (LENGTH("customer_email") <= 320)"""


HANDWRITTEN = """\
# Ours.\r
models:\r
-   name: other   # first\r
-   name: orders\r
    description: '{{ doc("orders") }}'\r
    meta: {team: x}\r
    columns:\r
    -   name: order_id  # the key\r
        tests:\r
        -   not_null\r
        -   unique:\r
                config: {where: order_id > 0}\r
\r
    -   name: legacy\r
"""


def test_a_project_s_own_lines_stay_and_come_back_when_the_contract_goes():
    project(MODEL)
    Path("models/schema.yml").write_bytes(HANDWRITTEN.encode())
    sync(orders("schema: [{name: orders, description: x, properties: [{name: order_id, primaryKey: true}]}]"))
    after = Path("models/schema.yml").read_bytes().decode().splitlines(keepends=True)
    assert [line for line in HANDWRITTEN.splitlines(keepends=True) if line not in after] == [
        "    meta: {team: x}\r\n",
        "        -   not_null\r\n",
    ]
    model = load("models/schema.yml")["models"][1]
    adopted, narrowed, added = model["columns"][0]["tests"]
    assert "config" not in model and model["meta"]["team"] == "x"
    assert adopted["not_null"]["config"]["meta"]["datacontract_cli"]["generated"] is False
    assert narrowed == {"unique": {"config": {"where": "order_id > 0"}}}
    assert "name" in added["unique"]

    Path("orders-v1.odcs.yaml").unlink()
    assert troth.dbt_sync(check=True).result == "failed"
    with pytest.raises(troth.TrothError, match="--prune"):  # more often a wrong folder than a wish
        troth.dbt_sync()
    troth.dbt_sync(prune=True)
    assert Path("models/schema.yml").read_bytes().decode() == HANDWRITTEN.replace(
        "-   not_null", "- not_null"
    )


@pytest.mark.parametrize(
    ("promise", "written", "count"),
    [
        ("required: true", "{test_name: not_null, name: mine}", 1),
        (
            "required: true, primaryKey: false, quality: [{metric: nullValues, mustBeLessThan: 1}]",
            "not_null",
            1,
        ),
        ("required: true", "{not_null: {severity: warn}}", 2),
        ("quality: [{metric: nullValues, mustBe: 0, severity: warning}]", "not_null", 2),
        ("enum: [{value: a}, {value: b}]", "{accepted_values: {values: [b, a]}}", 1),
        ("enum: [{value: 1}]", "{accepted_values: {arguments: {values: [1], quote: false}}}", 1),
        ("enum: [{value: a}]", "{accepted_values: {values: [a, b]}}", 2),
        ("relationships: [{to: orders.c}]", '{relationships: {to: ref("orders"), field: c}}', 1),
    ],
)
def test_only_an_equal_test_is_adopted(promise, written, count):
    project(
        MODEL
        | {
            "models/orders.yml": f"models: [{{name: orders, columns: [{{name: c, data_tests: [{written}]}}]}}]"
        }
    )
    sync(orders(column(promise)))
    assert len(entry()["columns"][0]["data_tests"]) == count


def test_a_test_on_the_model_that_names_its_column_is_adopted_there():
    project(
        MODEL | {"models/orders.yml": "models: [{name: orders, data_tests: [{unique: {column_name: c}}]}]"}
    )
    sync(orders(column("unique: true")))
    assert (names_of_tests(entry()), names_of_tests(entry()["columns"][0])) == (["unique"], [])


def test_severity_warn_does_not_weaken_a_test_that_was_there():
    project(
        MODEL
        | {"models/orders.yml": "models: [{name: orders, columns: [{name: c, data_tests: [not_null]}]}]"}
    )
    sync(orders(column("primaryKey: true")), severity="warn")
    assert [
        next(iter(test.values()))["config"]["severity"] for test in entry()["columns"][0]["data_tests"]
    ] == ["error", "warn"]


def test_an_adopted_test_follows_its_contract():
    project(
        MODEL
        | {
            "models/orders.yml": "models: [{name: orders, columns: [{name: c, data_tests: [{accepted_values: {values: [a]}}]}]}]"
        }
    )
    for values in ("a", "a, b"):
        sync(
            orders(
                column(
                    f"quality: [{{metric: invalidValues, arguments: {{validValues: [{values}]}}, mustBe: 0}}]"
                )
            )
        )
    (test,) = entry()["columns"][0]["data_tests"]
    assert test["accepted_values"]["arguments"] == {"values": ["a", "b"]}


DRIFT = {
    "a where": lambda: edit(
        "models/orders.yml", "severity: error", "severity: error\n                where: 1=0"
    ),
    "a severity": lambda: edit("models/orders.yml", "severity: error", "severity: warn"),
    "a data type": lambda: edit("models/orders.yml", "data_type: integer", "data_type: text"),
    "enforcement": lambda: edit("models/orders.yml", "enforced: true", "enforced: false"),
    "an edited file": lambda: edit(LENGTH_TEST, "320", "999"),
    "a deleted file": LENGTH_TEST.unlink,
    "a deleted sidecar": Path("models/orders.yml").unlink,
    "an orphan": lambda: write(LENGTH_TEST.with_stem("old"), LENGTH_TEST.read_text()),
    "another contract's orphan": lambda: write("tests/datacontract_cli/gone/gone__1__x.sql", "select 1"),
}


@pytest.mark.parametrize("tamper", DRIFT.values(), ids=DRIFT)
def test_check_finds_drift_and_sync_repairs_it(cli, tamper):
    project(MODEL)
    orders()
    assert cli("dbt", "sync", "--enforce").code == cli("dbt", "sync", "--enforce", "--check").code == 0
    synced = snapshot()
    tamper()
    tampered = snapshot()
    checked, rehearsed = (cli("dbt", "sync", "--enforce", flag) for flag in ("--check", "--dry-run"))
    assert (checked.code, rehearsed.code, snapshot()) == (1, 0, tampered)
    assert "\n@@ " in checked.out and "\n@@ " in rehearsed.out
    assert (cli("dbt", "sync", "--enforce").code, snapshot()) == (0, synced)


def test_removed_rules_and_old_versions_leave_nothing_behind(cli):
    project(MODEL)
    smaller = (
        "schema: [{name: orders, description: Customer orders, tags: [gold], properties: [{name: order_id}]}]"
    )
    sync(orders(smaller, version="2.0.0"))
    fresh = snapshot()
    sync(orders(), enforce=True)
    orders(smaller, version="2.0.0")
    assert cli("dbt", "sync", "--check").code == 1
    sync(enforce=False)
    edit("models/orders.yml", "        data_type: integer\n", "")  # a type is kept, as a description is
    assert snapshot() == fresh


def test_syncing_one_contract_leaves_the_others_alone():
    project(MODEL | {"models/items.sql": "select 1"})
    items = contract(
        "schema: [{name: items, properties: [{name: c}], quality: [{metric: rowCount, mustBe: 1}]}]",
        "elsewhere/items.odcs.yaml",
        id="items",
    )
    sync(orders(name="contracts/orders.odcs.yaml"), items)
    assert (
        sync("contracts").changes
        == sync("contracts/orders.odcs.yaml").changes
        == sync(schema_name="orders").changes
        == ()
    )
    Path(items).unlink()
    assert sorted(change.action for change in sync("contracts").changes) == ["delete", "delete"]


def test_a_file_that_was_not_generated_is_not_deleted():
    project(MODEL | {"tests/datacontract_cli/orders/mine.sql": "select 1"})
    assert "left alone" in sync(orders()).notes[0]
    assert Path("tests/datacontract_cli/orders/mine.sql").exists()


def test_prune_removes_what_the_contract_does_not_declare():
    project(
        MODEL
        | {"models/orders.yml": "models: [{name: orders, config: {tags: old}, columns: [{name: legacy}]}]"}
    )
    assert "--prune removes" in repr(sync(orders(), enforce=True))
    assert (entry()["config"]["tags"], len(entry()["columns"])) == (["old", "gold"], 3)
    sync(prune=True)
    assert (entry()["config"]["tags"], len(entry()["columns"])) == (["gold"], 2)


def test_a_shared_anchor_is_refused_and_nothing_is_written(cli):
    project(
        MODEL
        | {
            "models/schema.yml": "models:\n- name: orders\n  columns: &shared\n  - name: order_id\n- name: other\n  columns: *shared\n"
        }
    )
    orders()
    before = snapshot()
    done = cli("dbt", "sync")
    assert (done.code, snapshot()) == (2, before)
    assert "models/schema.yml" in done.err and "shared" in done.err


def test_a_contract_with_a_mistake_keeps_its_tests(cli):
    project(MODEL)
    sync(orders())
    edit("orders-v1.odcs.yaml", "required", "requried")
    before = snapshot()
    done = cli("dbt", "sync")
    assert (done.code, snapshot()) == (2, before)
    assert "Did you mean `required`?" in done.out


def test_two_contracts_cannot_claim_one_model(cli):
    project(MODEL)
    orders(name="a.odcs.yaml")
    orders(name="b.odcs.yaml", id="other")
    done = cli("dbt", "sync")
    assert (done.code, Path("models/orders.yml").exists()) == (2, False)
    assert "both claim the model orders" in done.out


SOURCE = "sources:\n- name: raw\n  tables:\n  - name: orders\n"


@pytest.mark.parametrize(
    ("schema", "relation"), [("raw", "source('raw', 'orders')"), ("analytics", "ref('orders')")]
)
def test_the_server_s_schema_tells_a_source_from_a_model(schema, relation):
    project(MODEL | {"models/sources.yml": SOURCE})
    sync(orders(servers=[{"server": "s", "type": "duckdb", "database": "x", "schema": schema}]))
    assert relation in LENGTH_TEST.read_text()


@pytest.mark.parametrize(("resolution", "model"), [("name", "orders"), ("physicalName", "fct_orders")])
def test_model_resolution(resolution, model):
    project(MODEL | {"models/fct_orders.sql": "select 1"})
    sync(
        orders("schema: [{name: orders, physicalName: fct_orders, properties: [{name: c}]}]"),
        model_resolution=resolution,
    )
    assert entry(f"models/{model}.yml")["name"] == model


def test_a_model_that_is_not_written_yet_gets_its_yaml():
    project()
    assert "the model orders is not written yet" in sync(orders()).notes[0]
    assert names_of_tests(entry()["columns"][0]) == ["not_null", "unique"]


def test_a_source_gets_freshness_and_a_test_for_latency():
    project({"models/sources.yml": SOURCE})
    levels = "slaProperties: [{property: latency, value: 36, unit: h, element: c}, {property: frequency, value: PT90M, element: c}]"
    report = sync(orders(column("physicalType: timestamptz", levels)), enforce=True)
    config = entry("models/sources.yml", "sources")["tables"][0]["config"]
    assert config["loaded_at_field"] == "c"
    assert config["freshness"] == {
        "error_after": {"count": 36, "period": "hour"},
        "warn_after": {"count": 90, "period": "minute"},
    }
    assert (report.tests, "contract" in config) == (2, False)
    assert {gap.reason for gap in report.gaps} == {"dbt enforces no columns or types on a source."}
    sync(orders(column("physicalType: timestamptz")))
    assert entry("models/sources.yml", "sources")["tables"][0]["config"].keys() == {"meta"}


@pytest.mark.parametrize(
    "value", ["'2024-06-01 12:00'", "'2024-06-01T07:00:00-05:00'", "timestamptz '2024-06-01 12:00:00Z'"]
)
def test_a_source_s_freshness_reads_an_untyped_column_alike_in_any_zone(value):
    project({"models/sources.yml": SOURCE})
    sync(orders(column("required: false", "slaProperties: [{property: latency, value: P1D, element: c}]")))
    field = entry("models/sources.yml", "sources")["tables"][0]["config"]["loaded_at_field"]
    query = f"set TimeZone = 'Pacific/Auckland'; select epoch({field}) from (select {value} as c)"
    assert duckdb.connect().execute(query).fetchall() == [(1_717_243_200,)]


def test_a_seed_gets_column_types():
    project({"seeds/orders.csv": "a,b,c\n"})
    sync(
        orders(
            "schema: [{name: orders, properties: [{name: a, physicalType: int2}, {name: b, logicalType: string}, {name: c}]}]"
        )
    )
    assert entry("seeds/orders.yml", "seeds")["config"]["column_types"] == {"a": "int2", "b": "text"}


@pytest.mark.parametrize(
    ("config", "settings", "constraints"),
    [
        ("materialized='table'", {"contract"}, ["not_null", "primary_key"]),
        ("materialized='incremental'", {"contract", "on_schema_change"}, ["not_null"]),
        ("materialized='incremental', on_schema_change='append_new_columns'", {"contract"}, ["not_null"]),
        ("materialized='incremental', on_schema_change='ignore'", set(), []),
        ("materialized='view'", {"contract"}, []),
        ("materialized='ephemeral'", set(), []),
    ],
)
def test_enforcement_suits_the_materialization(config, settings, constraints):
    project({"models/orders.sql": f"{{{{ config({config}) }}}} select 1"}, models={"+materialized": "table"})
    report = sync(orders(servers=[DUCKDB_SERVER]), enforce=True)
    assert entry()["config"].keys() - {"tags", "meta"} == settings
    assert [each["type"] for each in entry()["columns"][0].get("constraints", [])] == constraints
    assert bool(report.gaps) is not bool(settings)


@pytest.mark.parametrize(
    ("promise", "words"),
    [("logicalType: integer", "without a `physicalType` for c"), ("physicalType: numeric", "DECIMAL(18,3)")],
)
def test_enforcement_needs_exact_types(promise, words):
    project(MODEL)
    assert words in sync(orders(column(promise)), enforce=True).gaps[0].reason
    assert "contract" not in entry()["config"]


def test_a_model_that_switches_its_contract_off_is_a_mistake():
    project({"models/orders.sql": "{{ config(contract={'enforced': false}) }} select 1"})
    assert troth.dbt_sync(orders(), enforce=True).result == "error"


def test_table_names_in_a_rule_become_references():
    project(
        MODEL | {"models/items.sql": "select 1", "models/sources.yml": SOURCE.replace("orders", "events")}
    )
    query = "with x as (from {object}) select count(*) from x, orders, items i, raw.events, {schema}.items where '{#' > orders.c;"
    sync(orders(column(f'quality: [{{type: sql, mustBe: 0, query: "{query}"}}]')))
    assert (
        "with x as (from {{ ref('orders') }}) select count(*) from x, {{ ref('orders') }} AS orders, {{ ref('items') }} i,"
        " {{ source('raw', 'events') }} AS events, {{ ref('items') }} AS items where '{{ '{' }}#' > orders.c\n"
    ) in singular()


COMPARING = "unique: true, enum: [{value: a}], relationships: [{to: orders.c}]"
THEIR_TESTS = """[unique, {accepted_values: {values: [a]}}, {relationships: {to: ref('orders'), field: c}}]"""


def labels():
    return sorted(path.stem.rpartition("__")[2] for path in Path("tests").rglob("*.sql"))


@pytest.mark.parametrize(
    "promise", ["physicalType: citext", "customProperties: [{property: dbtGenericTests, value: false}]"]
)
def test_a_column_that_ignores_case_gets_exact_sql(promise):
    project(MODEL)
    sync(orders(column(f"logicalType: string, unique: true, enum: [{{value: a}}], {promise}")))
    assert (names_of_tests(entry()["columns"][0]), len(list(Path("tests").rglob("*.sql")))) == ([], 2)
    assert 'COLLATE "C"' in singular()


@pytest.mark.parametrize(
    ("on_table", "on_column", "adopted", "exact"),
    [
        ("", "", 3, ["enum", "relationships"]),
        ("{property: dbtNoTestsFor, value: [adopted]}", "", 3, []),
        ("", "{property: dbtGenericTests, value: false}", 0, ["enum", "relationships", "unique"]),
    ],
)
def test_an_adopted_test_that_could_pass_on_bad_data_is_backed_up(on_table, on_column, adopted, exact):
    theirs = f"models: [{{name: orders, columns: [{{name: c, data_tests: {THEIR_TESTS}}}]}}]"
    project(MODEL | {"models/orders.yml": theirs})
    promises = f"{{name: c, physicalType: text, {COMPARING}, customProperties: [{on_column}]}}"
    sync(orders(f"schema: [{{name: orders, customProperties: [{on_table}], properties: [{promises}]}}]"))
    assert (repr(entry()).count("'generated': False"), labels()) == (adopted, exact)


def test_a_generated_unique_gives_way_to_a_collation_and_an_adopted_test_stays():
    def marked(check, generated):
        marker = {"check": f"orders__c__field_{check}", "include_in_tests": True, "generated": generated}
        return {"config": {"severity": "error", "meta": {"datacontract_cli": marker}}}

    tests = [
        {"unique": marked("unique", True)},
        {"accepted_values": {"values": ["a"]} | marked("enum", False)},
    ]
    earlier = {"models": [{"name": "orders", "columns": [{"name": "c", "data_tests": tests}]}]}
    project({"models/orders.sql": "select 'a' collate nocase", "models/orders.yml": yaml.safe_dump(earlier)})
    assert not sync(orders(column("physicalType: text, unique: true, enum: [{value: a}]"))).notes
    assert (names_of_tests(entry()["columns"][0]), labels()) == (["accepted_values"], ["enum", "unique"])


def test_a_variable_stays_a_token(monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2")
    project(MODEL)
    promises = "description: '${SECRET}', logicalType: string, enum: [{value: '${SECRET}'}], logicalTypeOptions: {pattern: '${SECRET}'}"
    report = sync(orders(column(promises)))
    assert "env_var('SECRET'" in singular()
    assert not any(b"hunter2" in content for content in snapshot().values())
    assert "field_regex" in [gap.promise.type for gap in report.gaps]


def test_an_adapter_without_sql_gets_generic_tests_and_gaps():
    project(MODEL)
    report = sync(
        orders(servers=[{"server": "s", "type": "oracle", "host": "h", "port": 1, "serviceName": "x"}])
    )
    assert (report.tests, singular()) == (3, "")
    assert "troth writes no SQL for oracle." in [gap.reason for gap in report.gaps]


@pytest.mark.parametrize(
    ("settings", "keys", "on_column"),
    [
        ({"require-dbt-version": [">=1.8.0", "<1.9.0"]}, ["values", "config"], "meta"),
        ({"require-dbt-version": "<1.10.0"}, ["values", "config", "description"], "meta"),
        (
            {"flags": {"require_generic_test_arguments_property": False}},
            ["values", "config", "description"],
            "config",
        ),
        ({}, ["arguments", "config", "description"], "config"),
    ],
)
def test_the_shape_follows_the_version_of_dbt(settings, keys, on_column):
    project(MODEL, **settings)
    sync(orders(column("enum: [{value: a}]")))
    (written,) = entry()["columns"]
    assert (list(written["data_tests"][0]["accepted_values"]), on_column in written) == (keys, True)


def test_a_project_synced_by_datacontract_cli_carries_on():
    marker = "{meta: {datacontract_cli: {check: orders__order_id__field_required, include_in_tests: true, contract_versions: [0.9.0], generated: true}}}"
    theirs = f"""
        models:
          - name: orders
            config: {{meta: {{datacontract_cli: {{contract_id: orders}}}}}}
            columns:
              - name: order_id
                meta: {{datacontract_cli: {{generated: true}}}}
                data_tests:
                  - not_null: {{config: {marker}}}
    """
    old = "tests/datacontract_cli/orders/orders__0_9_0__orders__q1.sql"
    project(MODEL | {"models/orders.yml": theirs, old: "-- AUTO-GENERATED by `datacontract dbt sync`."})
    sync(orders())
    assert (names_of_tests(entry()["columns"][0]), Path(old).exists()) == (["not_null", "unique"], False)


def test_json_lists_changes_and_gaps(cli):
    project(MODEL)
    orders()
    report = json.loads(cli("dbt", "sync", "--check", "--output-format", "json").out)
    assert (report["result"], [change["action"] for change in report["changes"]]) == (
        "failed",
        ["create", "create"],
    )
    assert "model_exists" in [gap["type"] for gap in report["gaps"]]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["sync", "--project-dir", "nowhere"], "no dbt_project.yml in nowhere"),
        (["sync", "--schema-name", "order"], "Did you mean `orders`?"),
        (["sync", "--publish", "http://127.0.0.1/"], "--run-tests"),
        (["sync", "--run-tests"], "no `dbt` on PATH"),
        (["test"], "`troth dbt sync --check`"),
    ],
)
def test_what_cannot_be_done_is_one_message(cli, arguments, words):
    project(MODEL)
    orders()
    done = cli("dbt", *arguments)
    assert done.code == 2
    assert words in done.out + done.err


def test_a_mistake_in_another_version_is_no_pass(cli):
    project({"models/orders_v1.sql": "select 1", "models/orders_v2.sql": "select 1"})
    orders(ORDERS.replace("required", "requierd"))
    second = orders(name="orders-v2.odcs.yaml", version="2.0.0")
    before = snapshot()
    for command in ("sync", "sync --check", "test"):
        done = cli("dbt", *command.split(), second)
        assert (done.code, "orders-v1.odcs.yaml has a mistake" in done.out) == (2, True)
    assert snapshot() == before


@pytest.mark.parametrize("on_column", [True, False])
def test_no_singular_test_takes_the_file_of_another(on_column):
    project({"models/t.sql": "select 1", "models/t__a.sql": "select 1"})
    rule = {"quality": [{"name": "minimum", "type": "sql", "query": "select 0", "mustBe": 0}]}
    column = {"name": "a", "logicalType": "integer", "logicalTypeOptions": {"minimum": 0}}
    tables = [{"name": "t", "properties": [column]}, {"name": "t__a"}]
    (column if on_column else tables[1]).update(rule)
    orders(f"schema: {json.dumps(tables)}")
    report = troth.dbt_sync()
    assert (report.ok, report.tests, len(list(Path("tests").rglob("*.sql")))) == (True, 2, 2)
    assert troth.dbt_sync(check=True).ok


def test_the_server_may_be_one_of_the_project_and_must_be_known(cli):
    project(MODEL)
    orders()
    write("troth.toml", '[servers.lake]\ntype = "duckdb"\ndatabase = "lake.duckdb"')
    assert "There is no server `lkae`, only lake" in cli("dbt", "sync", "--server", "lkae").err
    orders(servers=[DUCKDB_SERVER])
    assert cli("dbt", "sync", "--server", "lake").code == 0


def test_verbose_lists_each_promise_that_dbt_does_not_check(cli):
    project(MODEL)
    orders()
    assert "orders.customer_email" not in cli("dbt", "sync").out
    assert "orders.customer_email" in cli("dbt", "sync", "--verbose").out
