"""`troth test` and `troth init`, as a person or a script sees them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from xml.etree import ElementTree

import duckdb
import pytest

from tests.support import DUCKDB_SERVER, contract, database, write

SHOP = """
schema:
- name: orders
  properties:
  - {name: id, logicalType: integer, primaryKey: true}
  - {name: amount, logicalType: integer, logicalTypeOptions: {minimum: 0}}
  - {name: email, classification: confidential}
  - {name: at}
  quality:
  - {id: some, metric: rowCount, mustBeGreaterThan: 0, tags: [quick], dimension: coverage}
  - {id: few, type: sql, query: 'select count(*) from orders where id > 2', mustBe: 0, severity: warning}
  - {type: custom, engine: soda, implementation: x}
  - {type: text, description: Checked by eye.}
- name: items
  properties:
  - {name: sku, required: true}
slaProperties:
- {property: latency, value: 1, unit: d, element: orders.at}
"""
DATA = """
create table orders(id int, amount int, email text, "at" timestamp);
insert into orders values (1, 5, 'a@example.com', '2030-01-01'), (2, -5, 'b@example.com', '2030-01-02');
create table items(sku text);
"""
AS_OF = ("--as-of", "2030-01-02T12:00:00Z")
ONE_COLUMN = "schema: [{name: t, properties: [{name: c, required: true}]}]"


@pytest.fixture
def shop(cli):
    database(DATA)
    contract(SHOP)
    return lambda *flags: cli("test", *AS_OF, *flags)


def as_json(run, *flags):
    done = run(*flags, "--output-format", "json")
    return done.code, json.loads(done.out)


def keys(report, *results):
    return [check["key"] for check in report["checks"] if not results or check["result"] in results]


def test_failures_come_first_then_gaps_then_one_line(shop):
    done = shop()
    blocks = done.out.split("\n\n")
    assert done.code == 1
    assert blocks[0].splitlines() == [
        "FAILED orders.amount  c.odcs.yaml:5",
        "  Expected values of at least 0, found 1 bad row in 2.",
        '  SELECT * FROM "main"."orders" WHERE NOT ("amount" >= 0)',
    ]
    assert blocks[1].startswith("UNCHECKED orders  c.odcs.yaml:11\n  It is a rule for soda.")
    assert blocks[-1].startswith("Broken: 1 failed, 17 passed, 1 unchecked, 1 in prose (1 contract on dev, ")
    assert "PASSED" not in done.out
    assert shop("-v").out.count("PASSED") == 17


def test_the_sql_shown_selects_the_bad_rows(shop):
    _, report = as_json(shop)
    (sql,) = [check["implementation"] for check in report["checks"] if check["result"] == "failed"]
    with duckdb.connect("data.duckdb") as connection:
        assert [row[0] for row in connection.execute(sql).fetchall()] == [2]


def test_json_has_the_released_fields(shop):
    _, report = as_json(shop)
    assert (report["formatVersion"], report["result"], report["dataContractId"]) == (1, "failed", "c")
    (check,) = [check for check in report["checks"] if check["result"] == "failed"]
    assert check["key"] == "orders__amount__field_minimum"
    assert (check["type"], check["model"], check["field"]) == ("field_minimum", "orders", "amount")
    assert (check["location"]["path"], check["location"]["line"]) == ("c.odcs.yaml", 5)
    assert (check["diagnostics"]["failed_rows"], check["diagnostics"]["row_count"]) == (1, 2)
    assert [gap["kind"] for gap in report["gaps"]] == ["unchecked", "prose"]


def test_junit_counts_what_it_holds(shop):
    shop("--output", "out/run.json", "--output", "out/run.xml")
    assert json.loads(Path("out/run.json").read_text())["result"] == "failed"
    suite = ElementTree.parse("out/run.xml").getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["19", "1", "0", "1"]
    assert suite.find("testcase[failure]").get("name") == "orders__amount__field_minimum"


def test_markdown_lists_what_needs_attention(shop):
    text = shop("--output-format", "markdown").out
    assert text.startswith("## Broken")
    assert "| failed | orders.amount | Expected values of at least 0" in text


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--quality-id", "some,few"], ["orders__some", "orders__few"]),
        (["--tag", "quick"], ["orders__some"]),
        (["--checks", "quality"], ["orders__some", "orders__few"]),
        (["--checks", "servicelevel"], ["orders__at__servicelevel_freshness"]),
        (
            ["--dimension", "coverage", "--dimension", "uniqueness"],
            ["orders__id__field_primary_key_unique", "orders__some"],
        ),
        (["--schema-name", "items", "--dimension", "completeness"], ["items__sku__field_required"]),
    ],
)
def test_selection(shop, flags, expected):
    code, report = as_json(shop, *flags)
    assert (code, keys(report)) == (0, expected)
    assert report["counts"]["deselected"] > 0


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--tag", "qick"], "Did you mean `quick`?"),
        (["--quality-id", "some,none"], "`none`"),
        (["--schema-name", "order"], "Did you mean `orders`?"),
        (["--checks", "qualty"], "Did you mean `quality`?"),
        (["--dimension", "accuracy"], "Nothing was checked"),
        (["--checks", "custom"], "Nothing was checked"),
        (["--checks", "quality", "--metadata-only"], "Nothing was checked"),
        (["--filter", "id = 1"], "--filter applies to one table"),
        (["--filters", '{"order": "true"}'], "Did you mean `orders`?"),
        (["--filters", "id = 1"], "must be a JSON object"),
        (["--filters", '{"orders": "nope = 1"}'], "nope"),
        (["--server", "prod"], "only dev"),
        (["--as-of", "noon"], "--as-of"),
        (["--output", "run.txt"], "Cannot tell a format"),
        (["--data", "postgresql://me:secret@localhost/db"], "holds a password"),
        (["--data", "oracle://localhost/db"], "It can test bigquery, databricks"),
        (["--data", "absent.duckdb"], "does not exist"),
        (["absent.odcs.yaml"], "No file matches"),
        (["--config-file", "absent.yaml"], "Cannot read absent.yaml"),
    ],
)
def test_what_cannot_be_told_exits_2(shop, flags, words):
    done = shop(*flags)
    assert done.code == 2
    assert words in done.out + done.err


def test_a_deselected_cause_of_skipping_is_still_reported(shop):
    database('alter table orders drop column "at"')
    code, report = as_json(shop, "--checks", "slaProperties")
    assert (code, keys(report, "failed")) == (1, ["orders__at__field_is_present"])


def test_filters_narrow_the_rows_but_not_a_rule_s_own_sql(shop):
    database("insert into orders values (3, -1, null, null)")
    code, report = as_json(
        shop, "--schema-name", "orders", "--filter", "amount > 0 -- paid", "--checks", "properties,quality"
    )
    assert (code, keys(report, "warning", "failed")) == (0, ["orders__few"])
    assert report["filters"] == {"orders": "amount > 0 -- paid"}


def test_metadata_only_reads_no_rows(shop):
    code, report = as_json(shop, "--metadata-only")
    assert (code, report["queries"]) == (0, [])
    assert "orders__amount__field_minimum" in keys(report, "skipped")


def test_a_dry_run_prints_the_sql_that_a_run_sends_and_is_never_a_pass(shop):
    code, dry = as_json(shop, "--dry-run")
    assert (code, dry["result"], keys(dry, "passed", "failed")) == (0, "warning", [])
    assert dry["queries"] == as_json(shop)[1]["queries"]
    assert all(query in shop("--dry-run").out for query in dry["queries"])


def test_a_dry_run_without_its_server_assumes_the_declared_types(shop):
    Path("data.duckdb").unlink()
    done = shop("--dry-run")
    assert done.code == 0
    assert 'NOT ("amount" >= 0)' in done.out and "assumes the types" in done.out


@pytest.mark.parametrize(("fail_on", "codes"), [("warning", [1, 1]), ("error", [1, 0]), ("never", [0, 0])])
def test_fail_on(shop, fail_on, codes):
    assert [shop("--fail-on", fail_on, *more).code for more in ([], ["--checks", "quality,custom"])] == codes


def test_logs_and_debug_show_the_queries(shop):
    assert "COUNT(CASE WHEN" in shop("--logs").out
    assert "COUNT(CASE WHEN" in shop("--debug").err
    assert shop().err == ""


def test_color_needs_a_terminal_and_yields_to_no_color(shop, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\x1b[1;31mFAILED" in shop().out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in shop().out


def test_a_contract_s_text_cannot_repaint_the_terminal(cli):
    database("create table t(c int)")
    contract(r'schema: [{name: t, properties: [{name: "c\e[2J"}]}]')
    assert "\x1b" not in cli("test").out
    assert ElementTree.fromstring(cli("test", "--output-format", "junit").out).get("failures") == "1"


def test_several_servers_need_a_choice(cli):
    database("create table t(c int)")
    database("create table t as select null c", "prod.duckdb")
    contract(
        ONE_COLUMN, servers=[DUCKDB_SERVER, {**DUCKDB_SERVER, "server": "prod", "database": "prod.duckdb"}]
    )
    assert "several servers: dev, prod" in cli("test").out
    assert [cli("test", *flags).code for flags in ([], ["--server", "dev"], ["--server", "prod"])] == [
        2,
        0,
        1,
    ]
    _, runs = as_json(cli, "test", "--server", "all")
    assert [(run["server"], run["result"]) for run in runs] == [("dev", "passed"), ("prod", "failed")]


def test_the_project_gives_contracts_a_server_and_strictness(cli, monkeypatch):
    database("create table t(c int, extra int)")
    contract(ONE_COLUMN, "specs/t.yaml", servers=())
    write("troth.toml", 'contracts = ["specs"]\n[servers.dev]\ntype = "duckdb"\ndatabase = "data.duckdb"')
    monkeypatch.chdir("specs")
    assert cli("test").code == 0
    write("../troth.toml", 'undeclared_columns = "error"\n' + Path("../troth.toml").read_text())
    assert cli("test").code == 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('\nundeclared_column = "error"', "troth.toml:2: `undeclared_column` is not a setting"),
        ('undeclared_columns = "fail"', 'must be "warning" or "error"'),
        ("server = [", "not valid TOML"),
        ('[servers.dev]\ntype = "postgres"\npassword = "x"', "holds a credential"),
    ],
)
def test_a_bad_project_file_is_refused(shop, text, words):
    Path("troth.toml").write_text(text)
    done = shop()
    assert done.code == 2
    assert words in done.err


def test_one_bad_contract_does_not_stop_the_others(shop):
    write("a.odcs.yaml", "a: [")
    code, runs = as_json(shop)
    assert (code, [run["result"] for run in runs]) == (1, ["error", "failed"])


def test_variables_come_from_the_environment_then_dotenv_then_the_config_file(cli, monkeypatch):
    for name in ("config", "dotenv", "real"):
        database(f"create table t(c int, {name} int)", f"{name}.duckdb")
    contract(ONE_COLUMN)
    write("my.yaml", "duckdb: {database: config.duckdb}")
    assert "more: config" in cli("--config-file", "my.yaml", "test").out
    write(".env", "DATACONTRACT_DUCKDB_DATABASE=dotenv.duckdb")
    assert "more: dotenv" in cli("test", "--config-file", "my.yaml").out
    monkeypatch.setenv("DATACONTRACT_DUCKDB_DATABASE", "real.duckdb")
    assert "more: real" in cli("test").out
    assert "more: config" in cli("test", "--data", "config.duckdb").out


def test_an_unset_variable_matters_only_on_the_chosen_server(cli):
    database("create table t(c int)")
    contract(ONE_COLUMN, servers=[DUCKDB_SERVER, {**DUCKDB_SERVER, "server": "prod", "database": "${PROD}"}])
    assert cli("test", "--server", "dev").code == 0
    done = cli("test", "--server", "prod")
    assert done.code == 2
    assert "${PROD} is not set" in done.out


@pytest.fixture
def receiver():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(
                (
                    self.headers.get("x-api-key"),
                    json.loads(self.rfile.read(int(self.headers["content-length"]))),
                )
            )
            self.send_response(int(self.path[1:]))
            self.end_headers()

        def log_message(self, *args):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


def test_publish_sends_the_key_to_the_platform_alone(shop, receiver, monkeypatch):
    url, received = receiver
    monkeypatch.setenv("ENTROPY_DATA_API_KEY", "key")
    assert shop("--tag", "quick", "--publish", f"{url}/201").code == 0
    monkeypatch.setenv("ENTROPY_DATA_HOST", url)
    refused = shop("--tag", "quick", "--publish", f"{url}/500")
    assert refused.code == 2
    assert "answered 500" in refused.err
    assert [key for key, _ in received] == [None, "key"]
    body = received[0][1]
    assert (body["id"], body["result"], body["checks"][0]["totalNumber"]) == (body["runId"], "passed", 2)


def test_init_writes_a_contract_that_lints_and_tests(cli):
    assert cli("init", "orders.odcs.yaml").code == 0
    assert cli("lint", "--fail-on", "warning").code == 0
    write("data/orders.csv", "id,status,updated_at\n1,open,2030-01-01 10:00\n")
    assert cli("test", "--fail-on", "warning").code == 0
    assert cli("test", "--data", write("bad.csv", "id,status,updated_at\n1,lost,\n")).code == 1


def test_init_overwrites_only_when_told_to(cli):
    write("datacontract.yaml", "mine")
    assert (cli("init").code, Path("datacontract.yaml").read_text()) == (2, "mine")
    assert (cli("init", "--overwrite").code, cli("lint").code) == (0, 0)
