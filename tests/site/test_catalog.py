"""`troth catalog`: what its pages claim, and what it does to the folder."""

import html
import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import troth
from tests.support import DUCKDB_SERVER, contract, database, write
from tests.support import dbt as dbt_support
from troth.history.file import HistoryFile
from troth.history.writer import Entry, append

ORDERS = """
schema:
- name: orders
  properties:
  - {name: id, logicalType: integer, physicalType: integer, required: true}
  quality: [{id: some, metric: rowCount, mustBeGreaterThan: 0}]
"""
REQUIRED, TYPED, SOME = "orders__id__field_required", "orders__id__field_physical_type", "orders__some"
ORACLE = {"server": "prod", "type": "oracle", "account": "a", "database": "d", "schema": "s"}
DLT = "customProperties: [{property: dltSource, value: shop}]"


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


@pytest.fixture
def page(cli):
    """Write the catalog, and return one of its pages."""

    def build(*args, name="contracts/c.html"):
        done = cli("catalog", *args)
        assert done.code == 0, done.err
        return Path("catalog", name).read_text(encoding="utf-8")

    return build


def row(page, key):
    return re.search(rf'<tr data-key="{re.escape(key)}">.*?</tr>', page, re.S)[0]


def tools(page, key):
    return re.findall(r'class="badge tool">(\w+)', row(page, key))


def pages():
    return sorted(path.name for path in Path("catalog/contracts").iterdir())


def test_the_runner_is_credited_with_no_connection(page):
    contract(ORDERS)
    assert tools(page(), REQUIRED) == ["runner"]
    assert not Path("data.duckdb").exists()


@pytest.mark.parametrize(
    ("servers", "expected", "why"),
    [
        ([], [], "names no server"),
        ([ORACLE], [], "cannot test a server of type oracle"),
        ([ORACLE, DUCKDB_SERVER], ["runner"], "Only on dev."),
    ],
)
def test_the_runner_needs_a_server_that_it_supports(page, servers, expected, why):
    contract(ORDERS, servers=servers)
    text = page()
    assert tools(text, REQUIRED) == expected
    assert why in words(row(text, REQUIRED))


@pytest.mark.parametrize(
    ("rule", "why"),
    [
        ("type: custom, engine: soda, implementation: x", "soda"),
        ("type: sql, query: 'DELETE FROM orders', mustBe: 0", "SELECT"),
        ("type: text, description: Be nice.", "It is prose."),
    ],
)
def test_what_nothing_checks_is_nowhere(page, rule, why):
    contract(f"schema: [{{name: orders, quality: [{{id: r, {rule}}}]}}]")
    text = page()
    assert tools(text, "orders__r") == []
    assert "nowhere" in words(row(text, "orders__r")) and why in words(row(text, "orders__r"))


@pytest.mark.parametrize(("theirs", "expected"), [("data.duckdb", ["runner"]), ("other.duckdb", [])])
def test_a_relationship_needs_both_tables_in_one_database(page, theirs, expected):
    parent = "schema: [{name: people, properties: [{name: id}]}]"
    contract(parent, "p.odcs.yaml", [DUCKDB_SERVER | {"database": theirs}], id="p")
    contract(
        "schema: [{name: orders, properties: [{name: who, relationships: [{to: 'p.odcs.yaml#people.id'}]}]}]"
    )
    text = page()
    assert tools(text, re.search(r'data-key="([^"]*relationship[^"]*)"', text)[1]) == expected
    assert re.search(r'<a href="p.html">.*?people', text, re.S)


def synced(body=ORDERS, code="select 1 as id", **settings):
    dbt_support.project({"models/orders.sql": code} if code else {}, **settings)
    write("troth.toml", '[dbt]\nproject_dir = "."\nenforce = true\nversion = "1.11"\n')
    contract(body)
    troth.dbt_sync()


def test_dbt_counts_only_while_its_files_are_current(page):
    synced()
    text = page()
    assert [tools(text, key) for key in (REQUIRED, TYPED, SOME)] == [["runner", "dbt"]] * 3

    contract(ORDERS.replace("physicalType: integer", "physicalType: bigint"))
    assert tools(page(), TYPED) == ["runner"]
    contract(ORDERS.replace("Than: 0", "Than: 5"))
    assert tools(text := page(), SOME) == ["runner"]
    assert "troth dbt sync" in row(text, SOME)


def test_dbt_counts_for_a_promise_with_a_variable(page, monkeypatch):
    monkeypatch.setenv("LEAST", "12345")
    synced(ORDERS.replace("Than: 0", "Than: '${LEAST}'"))
    assert tools(text := page(), SOME) == ["runner", "dbt"]
    assert "${LEAST}" in row(text, SOME) and "12345" not in text


@pytest.mark.parametrize(
    ("project", "why"),
    [
        ({"code": None}, "is not written"),
        ({"code": "{{ config(enabled=false) }} select 1 as id"}, "is disabled"),
        ({"data_tests": {"+enabled": False}}, "sets enabled"),
        ({"data_tests": {"shop": {"+error_if": ">9"}}}, "sets error_if"),
    ],
)
def test_a_test_that_dbt_would_not_run_does_not_count(page, project, why):
    synced(**project)
    text = page()
    for key in (REQUIRED, SOME):
        assert tools(text, key) == ["runner"] and why in words(row(text, key))


def test_a_filter_defeats_only_dbts_own_tests(page):
    synced(data_tests={"shop": {"+where": "false"}})  # dbt does not apply it to a singular test
    text = page()
    assert tools(text, REQUIRED) == ["runner"] and "sets where" in words(row(text, REQUIRED))
    assert tools(text, SOME) == ["runner", "dbt"]


def test_a_dbt_project_that_cannot_be_read_is_credited_with_nothing(cli, page):
    synced()
    write("models/broken.yml", "models: [")
    assert tools(page(), REQUIRED) == ["runner"]
    assert "No promise is credited to dbt" in cli("catalog").out


def test_dlt_counts_for_what_its_current_hints_hold(page):
    contract(body := ORDERS.replace(" physicalType: integer,", "") + DLT)
    assert tools(page(), REQUIRED) == ["runner"]
    troth.dlt_sync()
    assert [tools(page(), key) for key in (REQUIRED, SOME)] == [["runner", "dlt"], ["runner"]]
    contract(body.replace("logicalType: integer", "logicalType: string"))
    assert tools(page(), REQUIRED) == ["runner"]


def record(days_ago=0, scope="full", **options):
    file, when = HistoryFile.locate(None, Path()), datetime.now(UTC) - timedelta(days=days_ago)
    with file.writing() as connection:
        for run in troth.test(**options).runs:
            append(connection, file, Entry(replace(run, started=when, finished=when), scope))
    return f"{when:%Y-%m-%d %H:%M}"


def result(page):
    return re.search(r'data-result="(\w+)"', page(name="index.html"))[1]


def test_the_last_result_and_the_history(page):
    contract(ORDERS)
    database("create table orders as select 1 as id")
    assert result(page) == "untested"
    record(3)
    assert result(page) == "passed"
    database("insert into orders values (null)")
    began = record(2)
    record(1)
    assert result(page) == "failed"
    text = page()
    assert f"Since {began}" in row(text, REQUIRED) and "passed" in row(text, SOME)
    assert re.findall(r'<g class="(\w+)"><title>', text) == ["passed", "failed", "failed"]
    assert 'aria-label="From 1 to 2"' in text


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("Than: 0", "Than: 5", "outdated"),
        ("required: true", "required: true, unique: true", "outdated"),
        ("required: true", "requried: true", "mistake"),
        ("name: id,", "name: id, description: Words.,", "passed"),
    ],
)
def test_an_old_pass_does_not_vouch_for_a_changed_contract(page, before, after, expected):
    contract(ORDERS)
    database("create table orders as select 1 as id")
    record()
    contract(ORDERS.replace(before, after))
    assert result(page) == expected


@pytest.mark.parametrize(("before", "after"), [("id < 0", "id < 5"), ("9, 10]", "9, 11]")])
def test_a_change_that_its_wording_does_not_show_is_a_change(page, before, after):
    rules = """
schema:
- name: orders
  properties:
  - name: id
    quality:
    - {id: signed, type: sql, query: "select count(*) from {object} where id < 0", mustBe: 0}
    - {id: known, metric: invalidValues, arguments: {validValues: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10]}, mustBe: 0}
"""
    contract(rules)
    database("create table orders as select 1 as id")
    record()
    assert result(page) == "passed"
    contract(rules.replace(before, after))
    assert result(page) == "outdated"


def test_many_failures_are_all_on_the_page(page):
    names = "abcde"
    contract(f"schema: [{{name: t, properties: [{', '.join(f'{{name: {name}}}' for name in names)}]}}]")
    database("create table t (z int)")
    record()
    assert (text := page()).count('class="note failed"') == len(names) and "2 more failures" in text


def test_a_partial_pass_is_no_result(page):
    contract(ORDERS)
    database("create table orders as select null::int as id")
    record(scope="partial", quality_id="some")
    assert result(page) == "untested"


def test_a_history_that_is_named_must_exist(cli):
    contract(ORDERS)
    done = cli("catalog", "--history", "gone.sqlite")
    assert (done.code, Path("catalog").exists()) == (2, False)
    assert "There is no history at gone.sqlite" in done.err


def test_every_section_is_shown(page):
    contract("""
        description: {purpose: w1, limitations: w2}
        tenant: w3
        tags: [w4]
        team: {name: w5, members: [{username: w6}]}
        roles: [{role: w7}]
        support: [{channel: w8}]
        price: {priceAmount: 1, priceUnit: w9}
        slaProperties: [{property: w10, value: 1}]
        customProperties: [{property: w11, value: {deep: [w12]}}]
        authoritativeDefinitions: [{type: w13, url: w14}]
        schema:
        - name: w15
          physicalName: w16
          dataGranularityDescription: w17
          properties:
          - {name: w18, physicalName: w19, examples: [w20], items: {properties: [{name: w21, businessName: w22}]}}
    """)
    assert set(re.findall(r"\bw\d+", words(page()))) == {f"w{number}" for number in range(1, 23)}


def test_only_web_and_mail_addresses_become_links(page):
    urls = [
        "https://example.com/a",
        "mailto:data@example.com",
        "javascript:void(0)",
        "data:text/html,x",
        "file:///a",
        "//example.com",
    ]
    contract("support:\n" + "".join(f"- {{channel: c, url: '{url}'}}\n" for url in urls))
    assert re.findall(r'href="([^"]*)" rel="noopener', text := page()) == urls[:2]
    assert all(url in words(text) for url in urls)


@pytest.mark.parametrize("is_set", [True, False])
def test_variables_stay_tokens_and_credentials_stay_out(page, monkeypatch, is_set):
    for name in ("HOST", "SCHEMA", "CODE", "TABLE", "TYPE") if is_set else ():
        monkeypatch.setenv(name, f"Hush{name[:2]}")
    server = {
        "server": "pg",
        "type": "postgres",
        "host": "${HOST}",
        "schema": "${SCHEMA}",
        "password": "hush1",
    }
    contract(
        """
        description: {usage: "Read postgresql://app:hush2@db/shop or https://example.com/a?token=hush3&x=1"}
        customProperties: [{property: apiKey, value: hush4}, {property: password, value: "${P:-hush5}"}]
        support: [{channel: c, url: "https://hooks.slack.com/services/hush6"}]
        schema:
        - {name: other, physicalName: "${TABLE:-t}", properties: [{name: id, physicalType: "${TYPE:-int}"}]}
        - name: orders
          properties: [{name: code, enum: [{value: "${CODE}"}], relationships: [{to: other.id}]}]
        """,
        servers=[server],
    )
    text = page()
    assert all(token in text for token in ("${HOST}", "${SCHEMA}", "${CODE}", "${TABLE:-t}"))
    assert re.findall(r"(?i).{0,40}hush.*", text + page(name="index.html")) == []


def test_any_id_gets_a_page_of_its_own(page):
    ids = ["../../up", "a/b", "a:b", "A-B", "a-b", "con", "日本", "x" * 400, "index", ".", "twin", "twin"]
    for number, id in enumerate(ids):
        contract(ORDERS, f"{number}.odcs.yaml", id=id)
    linked = re.findall(r'href="contracts/([^"]*)"', page(name="index.html"))
    assert sorted(linked) == pages() and len(linked) == len(ids)
    assert all(re.fullmatch(r"[a-z0-9_-]{1,95}\.html", name) for name in linked)
    assert "a-b.html" in linked and "con.html" not in linked


def test_regenerating_removes_only_what_troth_wrote(cli, page):
    contract(ORDERS)
    contract(ORDERS, "old.odcs.yaml", id="old")
    write("catalog/contracts/copy.html", page(name="contracts/old.html"))
    write("catalog/contracts/mine.html", "mine")
    Path("old.odcs.yaml").unlink()
    assert "Removed 1 old page." in cli("catalog").out
    assert pages() == ["c.html", "copy.html", "mine.html"]


@pytest.mark.parametrize("name", ["catalog/index.html", "catalog"])
def test_someone_elses_file_is_not_replaced(cli, name):
    contract(ORDERS)
    write(name, "mine")
    done = cli("catalog")
    assert (done.code, Path(name).read_text(), Path("catalog/contracts").exists()) == (2, "mine", False)
    assert "--output" in done.err


def test_files_matches_at_any_depth_and_passes_over_other_yaml(cli):
    contract(ORDERS, "deep/down/orders.yaml")
    contract(ORDERS, "other.odcs.yml", id="other")
    write("compose.yaml", "services: {}")
    assert cli("catalog", "--files", "*.yaml", "--output", "site/").code == 0
    assert [path.name for path in Path("site/contracts").iterdir()] == ["c.html"]
    assert [cli("catalog", "--files", pattern).code for pattern in ("*.nope", "", "a**b")] == [2, 2, 2]


def test_a_contract_that_cannot_be_read_is_listed_with_its_mistake(cli, page):
    write("bad.odcs.yaml", "schema: [")
    assert result(page) == "mistake"
    assert "WARNING bad.odcs.yaml:" in cli("catalog").out
