"""`troth lint` in a project, and `troth init --project`."""

import json
import tomllib
from pathlib import Path

import pytest

import troth
from tests.support import ROOT, edit, lint_project, write
from tests.support.lint_project import ORDERS, add_contract, append, found, remove, rules
from troth.linting.linter import PROJECT_RULES

DLT = "customProperties: [{property: dltSource, value: shop}]"


@pytest.fixture(autouse=True)
def _project(_isolated, monkeypatch):
    for name in ("DBT_PROFILES_DIR", "DBT_ENGINE_PROFILES_DIR", "DBT_PROJECT_DIR"):
        monkeypatch.delenv(name, raising=False)
    lint_project.build()


def test_every_rule_is_tested():
    tests = "".join(
        (ROOT / "tests/linting" / name).read_text() for name in ("test_structure.py", "test_ossie.py")
    )
    assert [rule for rule in PROJECT_RULES if f'"{rule}"' not in tests] == []


def test_a_sound_project_passes_and_shows_its_coverage(cli):
    done = cli("lint")
    assert (done.code, found()) == (0, [])
    assert done.out.splitlines()[-3].split() == ["Total", "3", "3", "0", "0", "0", "100%"]


def test_coverage_counts_each_state_by_schema(cli):
    write("models/marts/new.sql", "select 1")
    write("models/old/legacy.sql", "select 1")
    append("troth.toml", 'exempt = ["models/old"]')
    add_contract("planned", "main_gold", status="draft")
    coverage = json.loads(cli("lint", "--output-format", "json").out)["coverage"]
    assert coverage[:2] == [
        {"schema": "main", "relations": 2, "contracted": 1, "exempt": 1, "missing": 0, "pending": 0},
        {"schema": "main_gold", "relations": 2, "contracted": 1, "exempt": 0, "missing": 1, "pending": 1},
    ]
    assert "gold | 2 | 1 | 0 | 1 | 1 | 50% |" in cli("lint", "--output-format", "markdown").out
    assert "missing-contract" in cli("lint", "--output-format", "sarif").out


@pytest.mark.parametrize(
    ("file", "text", "needs_one"),
    [
        ("models/new.sql", "select 1", True),
        ("models/new.py", "def model(dbt, session): ...", True),
        ("seeds/new.csv", "a\n1", True),
        ("snapshots/s.sql", "{% snapshot new %} select 1 {% endsnapshot %}", True),
        ("models/more.yml", "sources: [{name: crm, tables: [{name: events}]}]", True),
        ("models/new.sql", "{{ config(enabled=var('on')) }} select 1", True),
        ("models/new.sql", "{{ config(meta={'enabled': false}) }} select 1", True),
        ("models/new.sql", "{% if x %} {{ config(enabled=false) }} {% endif %} select 1", True),
        ("models/new.sql", "{{ config(enabled=false) }} select 1", False),
        ("models/new.sql", "{{ config({'pre_hook': 'f()' ~ x, 'enabled': false}) }} select 1", False),
        ("models/new.sql", "{{ config(materialized='ephemeral') }} select 1", False),
        ("models/more.yml", "sources: [{name: x, config: {enabled: false}, tables: [{name: t}]}]", False),
        ("models/more.yml", "sources: [{name: again, schema: main, tables: [{name: stg_events}]}]", False),
    ],
)
def test_each_relation_needs_a_contract(file, text, needs_one):
    write(file, text)
    assert found() == [("missing-contract", file)] * needs_one


def test_structure_is_left_out_when_paths_are_given_or_there_is_no_project():
    write("models/new.sql", "select 1")
    assert found("contracts") == []
    remove("troth.toml")
    assert found() == []


def test_the_whole_project_is_linted_from_any_of_its_folders(monkeypatch):
    write("troth.toml", "")
    write("models/new.sql", "select 1")
    monkeypatch.chdir("models/marts")
    assert found() == [("missing-contract", "../../models/new.sql")]


def test_a_project_without_contracts_is_never_green(cli):
    remove(*Path("contracts").iterdir())
    assert rules() == ["missing-contract"] * 3
    append("troth.toml", 'exempt = ["models"]')
    assert cli("lint").code == 2


@pytest.mark.parametrize("pattern", ["models/old", "./models/old/", "**/old/*.sql", "models/**/old/a.sql"])
def test_a_path_can_be_exempted(pattern):
    write("models/old/a.sql", "select 1")
    write("models/older/b.sql", "select 1")
    append("troth.toml", f'exempt = ["{pattern}"]')
    assert found() == [("missing-contract", "models/older/b.sql")]


def test_an_exemption_that_matches_nothing_is_reported():
    append("troth.toml", 'exempt = ["models/gone"]')
    assert found() == [("unused-exemption", "troth.toml")]


@pytest.mark.parametrize(
    ("status", "expected", "result"),
    [
        ("active", ["orphan-contract"], "failed"),
        ("draft", ["pending-contract"], "passed"),
        ("retired", [], "passed"),
    ],
)
def test_a_contract_without_code(status, expected, result):
    add_contract("planned", status=status)
    assert (rules(), troth.lint().result) == (expected, result)


def test_a_contract_for_no_table_is_an_orphan():
    write("contracts/x.odcs.yaml", Path(ORDERS).read_text().partition("\nschema:")[0].replace("orders", "x"))
    assert rules() == ["orphan-contract"]


def test_a_retired_contract_covers_nothing():
    edit(ORDERS, "active", "retired")
    assert rules() == ["missing-contract"]


def test_a_disabled_model_leaves_an_orphan():
    write("models/marts/orders.sql", "{{ config(enabled=False) }} select 1")
    assert found() == [("orphan-contract", ORDERS)]


def test_a_source_of_the_same_name_in_another_schema_hides_no_orphan():
    edit("contracts/events.odcs.yaml", "schema: raw", "schema: main")
    assert rules() == ["orphan-contract", "missing-contract"]


def test_a_table_that_dlt_loads_is_a_relation():
    append(add_contract("clicks", "landing"), DLT)
    troth.dlt_sync()
    report = troth.lint()
    assert (report.findings, report.coverage[0].schema, report.coverage[0].contracted) == ((), "landing", 1)


def test_a_relation_has_one_contract_or_two_major_versions():
    add_contract("orders", "main_gold", "other", id="other", version="2.0.0")
    assert rules() == ["duplicate-contract"] * 2
    add_contract("orders", "main_gold", "other", version="2.0.0")
    assert rules() == []
    append("troth.toml", "[dbt]")
    troth.dbt_sync()
    assert rules() == ["migration-window"] * 2
    add_contract("orders", "main_gold", "third", version="3.0.0")
    assert rules() == ["duplicate-contract"] * 3


def test_each_version_of_a_model_needs_its_contract():
    write("models/stock.yml", "models: [{name: stock, versions: [{v: 1}, {v: 2}]}]")
    write("models/stock_v1.sql", "select 1")
    write("models/stock_v2.sql", "select 1")
    add_contract("stock", file="stock-v1")
    assert found() == [("missing-contract", "models/stock_v2.sql")]
    add_contract("stock", file="stock-v2", version="2.0.0")
    assert found() == []


def test_without_dbt_only_duplicates_can_be_told():
    remove("dbt_project.yml")
    add_contract("orders", "elsewhere", "second", id="second")
    assert rules() == []
    add_contract("orders", "main_gold", "second", id="second")
    assert rules() == ["duplicate-contract"] * 2


def test_an_empty_section_is_an_error_in_a_project_unless_turned_down():
    append(ORDERS, "support: []")
    assert (troth.lint().result, troth.lint(ORDERS).result) == ("failed", "warning")
    append("troth.toml", '[lint]\nempty-section = "warning"')
    assert troth.lint().result == "warning"


def test_the_platform_is_that_of_one_of_dbt_s_targets():
    edit(ORDERS, "type: duckdb", "type: postgres, host: db, port: 5432")
    assert found() == [("platform-mismatch", ORDERS)]
    edit("profiles.yml", "outputs: {", "outputs: {prod: {type: postgres}, ")
    assert found() == []


def test_the_platform_may_be_declared_by_the_project():
    edit(ORDERS, "servers:\n  -", "#")
    append("troth.toml", '[servers.dev]\ntype = "postgres"')
    assert found() == [("platform-mismatch", "troth.toml")]
    edit("troth.toml", "postgres", "duckdb")
    assert found() == []


def test_a_contract_with_no_server_is_where_dbt_puts_it():
    for contract in Path("contracts").iterdir():
        edit(contract, "servers:\n  -", "#")
    append("troth.toml", '[lint]\nmissing-platform = "off"  # a rule of earlier releases')
    assert [(each.schema, each.contracted) for each in troth.lint().coverage] == [
        ("main", 1),
        ("main_gold", 1),
        ("raw", 1),
    ]
    remove("profiles.yml")
    assert found() == []


def test_without_a_profile_the_manifest_names_the_adapter():
    write("profiles.yml", "")
    assert rules() == ["unchecked-structure"]
    write("target/manifest.json", '{"metadata": {"adapter_type": "snowflake"}, "nodes": {}}')
    assert rules() == ["platform-mismatch"] * 3


@pytest.mark.parametrize(
    ("team", "expected"),
    [
        ("#", ["no-owner"]),
        ("team: {members: [{username: a, role: owner, dateOut: 2020-01-01}, {username: b}]}", ["owner-left"]),
        (
            "team: {members: [{username: a, role: owner, dateOut: 2020-01-01}, {username: b, role: Owner}]}",
            [],
        ),
        ("team: {members: [{username: a, role: owner, dateOut: 2999-01-01}]}", []),
    ],
)
def test_a_contract_has_an_owner_who_is_still_there(team, expected):
    edit(ORDERS, "team: {name: Sales}", team)
    assert rules() == expected


def test_a_mart_needs_a_contract_somewhere_upstream():
    append("troth.toml", '[lint]\nmissing-contract = "off"')
    remove("contracts/stg_events.odcs.yaml")
    assert found() == []
    remove("contracts/events.odcs.yaml")
    assert found() == [("no-upstream-contract", ORDERS)]


def test_a_mart_may_be_built_from_what_is_exempt():
    append("troth.toml", 'exempt = ["models/staging", "models/sources.yml"]')
    assert found() == []
    remove("contracts/stg_events.odcs.yaml", "contracts/events.odcs.yaml")
    assert found() == []


def test_the_file_of_any_node_may_be_exempt():
    write("seeds/people.csv", "id\n1")
    write("models/off [1].sql", "{{ config(enabled=false) }} select 1")
    write("models/again.yml", "sources: [{name: again, schema: main, tables: [{name: people}]}]")
    append("troth.toml", 'exempt = ["seeds/people.csv", "models/off [1].sql", "models/again.yml"]')
    assert found() == []


PREFIXED = """{% macro generate_schema_name(custom, node) -%}
{% set usual = target.schema %}
{% if custom is none %} {{ usual }} {% elif node.resource_type == 'seed' %} x_{{ custom | trim }} {% endif %}
{% endmacro %}"""


def add_seed_and_source(schema, macro=None):
    write("seeds/people.csv", "id\n1")
    append("dbt_project.yml", "seeds: {+schema: landing}\nvars: {seeded: true, shop: {end: landing}}")
    write("models/more.yml", f'sources: [{{name: s, schema: "{schema}", tables: [{{name: people}}]}}]')
    if macro:
        write("macros/names.sql", macro)
    add_contract("people", "main_landing")
    append("contracts/people.odcs.yaml", "    customProperties: [{property: dbtModel, value: people}]")


@pytest.mark.parametrize("has_profile", [True, False])
@pytest.mark.parametrize(
    ("schema", "macro", "is_the_seed"),
    [
        ("{{ target.schema }}_landing", None, True),
        ("{{ target.schema ~ '_' ~ var('end') }}", None, True),
        ("{% if var('seeded') %}{{ target.schema + '_landing' }}{% else %}real{% endif %}", None, True),
        ("{{ 'real' if not var('no', false) else target.schema ~ '_landing' }}", None, False),
        ("landing", None, False),
        ("{{ elsewhere() }}", None, False),
        ("{{ 'a' * 10**12 }}", None, False),
        ("x_landing", PREFIXED, True),
        ("landing", PREFIXED, False),
    ],
)
def test_a_source_that_is_a_seed_needs_no_contract(schema, macro, is_the_seed, has_profile):
    add_seed_and_source(schema, macro)
    if not has_profile:
        remove("profiles.yml")
    assert (("missing-contract", "models/more.yml") not in found()) is is_the_seed


def write_manifest(nodes=(), sources=(), **more):
    def entries(listed):
        own = {"package_name": "shop"}
        return {
            id: own | {"resource_type": id.split(".")[0], "name": id.split(".")[-1]} | e for id, e in listed
        }

    document = {"metadata": {"project_name": "shop"}, "nodes": entries(nodes), "sources": entries(sources)}
    write("target/manifest.json", json.dumps(document | more))


@pytest.mark.parametrize(("schema", "expected"), [("{{ elsewhere() }}", []), ("moved", ["missing-contract"])])
def test_dbt_says_which_source_is_a_seed_unless_the_files_disagree(schema, expected):
    add_seed_and_source(schema)
    unit_test = {"resource_type": "unit_test", "checksum": "text, unlike any other"}
    place = {"schema": "ci_landing"}
    write_manifest(
        [("seed.shop.people", place)], [("source.shop.s.people", place)], unit_tests={"u": unit_test}
    )
    assert rules() == expected


def test_a_model_that_is_switched_off_here_may_have_a_contract_and_needs_none():
    write("models/new.sql", "{{ config(enabled=var('on', false)) }} select 1")
    assert found() == [("unchecked-structure", "models/new.sql")]
    write("models/new.sql", "{{ config(enabled=target.name == 'prod') }} select 1")
    assert rules() == ["unchecked-structure"]
    write("models/new.sql", "{{ config(enabled=wanted()) }} select 1")
    assert rules() == ["missing-contract"]
    write_manifest(disabled={"model.shop.new": [{"original_file_path": "models/new.sql"}]})
    assert (rules(), troth.lint().coverage[0].relations) == (["unchecked-structure"], 1)
    add_contract("new")
    assert rules() == []


def test_the_source_of_a_seed_that_is_switched_off_stands_for_both():
    write("seeds/people.csv", "id\n1")
    append("dbt_project.yml", "seeds: {+enabled: \"{{ var('load', false) }}\"}")
    write("models/more.yml", "sources: [{name: s, schema: main, tables: [{name: people}]}]")
    assert found() == [("missing-contract", "models/more.yml")]
    add_contract("people")
    assert found() == []


def test_a_rule_for_dbt_is_worth_a_note_only_where_dbt_may_not_run_it():
    append(ORDERS, "        quality: [{id: a, type: custom, engine: dbt, implementation: unique}]")
    assert (rules(), rules(ORDERS)) == ([], ["unchecked-promise"])


def test_generated_files_count_once_dbt_is_configured():
    append("troth.toml", "[dbt]")
    assert set(rules()) == {"stale-generated-file"}
    troth.dbt_sync()
    assert found() == []
    edit(ORDERS, "required: true", "unique: true")
    assert found() == [("stale-generated-file", "models/marts/orders.yml")]


def test_a_setting_that_switches_tests_off_is_caught():
    troth.dbt_sync()
    append("dbt_project.yml", "data_tests: {+enabled: false}")
    assert found() == [("weakened-test", "dbt_project.yml")]


def test_a_hand_edit_is_caught_even_in_an_exempt_folder():
    troth.dbt_sync()
    append("troth.toml", 'exempt = ["models/staging"]')
    edit("models/staging/stg_events.yml", "severity: error", "severity: warn")
    assert found() == [("stale-generated-file", "models/staging/stg_events.yml")]


def test_a_variable_stays_one_in_what_is_compared(monkeypatch):
    monkeypatch.setenv("LEAST", "5")
    append(ORDERS, "        logicalTypeOptions:\n          minimum: ${LEAST}")
    troth.dbt_sync()
    assert "stale-generated-file" not in rules()


def test_a_contract_that_sync_refuses_is_not_taken_for_current():
    troth.dbt_sync()
    add_contract("not a name", file="planned", status="draft")
    assert "cannot-generate" in rules()


def test_a_misspelt_dlt_source_does_not_leave_the_load_unfrozen_in_silence():
    append("contracts/events.odcs.yaml", DLT.replace("dltSource", "dlt_source"))
    assert rules() == ["cannot-generate"]


def test_dlt_s_import_schema_must_be_current():
    append("contracts/events.odcs.yaml", DLT)
    assert found() == [("stale-generated-file", "schemas/import/shop.schema.yaml")]
    append("troth.toml", '[dlt]\nschema_dir = "schemas"')
    assert found() == [("stale-generated-file", "schemas/shop.schema.yaml")]
    troth.dlt_sync()
    assert found() == []
    edit("contracts/events.odcs.yaml", "name: amount", "name: total")
    assert found() == [("stale-generated-file", "schemas/shop.schema.yaml")]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("exempt = [1]", "troth.toml:2: `exempt` must be a list of text"),
        ('[domain]\nmodel = "m.yaml"', "Did you mean `models`?"),
        ('[dbt]\nproject_dir = "gone"', "There is no dbt_project.yml in gone"),
    ],
)
def test_a_wrong_setting_is_refused(cli, text, words):
    append("troth.toml", text)
    done = cli("lint")
    assert done.code == 2
    assert words in done.err


def test_init_writes_the_settings_for_what_it_finds(cli):
    write("domain/sales.yaml", "semantic_model:\n- datasets:\n  - source: shop.gold.orders\n")
    write("domain/concepts.yaml", "ontology:\n- concept: Order\n")
    write("ingest/import/shop.schema.yaml", "name: shop")
    write("ingest/export/shop.schema.yaml", "name: shop")
    write("dbt_packages/other/dbt_project.yml", "name: other")
    assert cli("init", "--project").code == 2
    assert cli("init", "--project", "--overwrite").code == 0
    assert tomllib.loads(Path("troth.toml").read_text()) == {
        "contracts": ["contracts"],
        "dbt": {"project_dir": "."},
        "dlt": {"schema_dir": "ingest/import"},
        "domain": {"models": ["domain/sales.yaml"], "gold": ["gold"], "ontology": "domain/concepts.yaml"},
    }


@pytest.mark.parametrize(
    ("source", "gold"),
    [
        ("shop.gold_sales.orders", ["gold_sales"]),
        ("""'"Shop"."GOLD_SALES"."Orders"'""", ["gold_sales"]),
        ("'`p-1.sales_mart.orders`'", ["sales_mart"]),
        ("gold.raw.orders", None),
        ("shop.marigold.orders", None),
    ],
)
def test_init_tells_a_gold_schema_however_it_is_quoted(source, gold):
    write("domain/sales.yaml", f"semantic_model:\n- datasets:\n  - source: {source}\n")
    settings = tomllib.loads(troth.init(project=True, overwrite=True).read_text())
    assert settings["domain"].get("gold") == gold


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ontology:\n- concept: Order\n", []),
        ("glossary: [\n", []),
        ("ontology: [\n", ["invalid-domain"]),
        (None, ["dangling-concept"]),
    ],
)
def test_a_link_must_resolve_though_the_settings_name_no_ontology(text, expected):
    append(ORDERS, "authoritativeDefinitions: [{type: businessDefinition, url: '../terms.yaml#Order'}]")
    if text:
        write("terms.yaml", text)
    assert rules() == expected


@pytest.mark.parametrize("variable", ["DBT_PROFILES_DIR", "DBT_ENGINE_PROFILES_DIR"])
def test_the_profile_is_the_one_that_dbt_would_read(monkeypatch, variable):
    write("ci/profiles.yml", "shop: {target: ci, outputs: {ci: {type: postgres, schema: main}}}")
    monkeypatch.setenv(variable, "ci")
    assert rules() == ["platform-mismatch"] * 3
