"""A contract may arrive in a pull request. Each guard against it, on DuckDB, files and PostgreSQL.

Generated files and alerts are covered with their features: test_dbt_sync, test_catalog and test_monitor.
"""

import itertools
import json
import select
import socket
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

import troth
from tests.support import DUCKDB_SERVER, contract, database, postgres_server, statuses, write

NUMBERS = itertools.count()
TABLE = "create table t as select 1 c, 'x' note, 'ann@example.com' email, '555-0100' phone"
CSV = "c,note,email,phone\n1,x,ann@example.com,555-0100\n"
COLUMNS = [
    {"name": "c", "required": True},
    {"name": "note"},
    {"name": "email", "classification": "restricted"},
]
ENDLESS = "select count(*) from range(100000000000) where hash(range) = 1"
PASSWORD = "right-password"

everywhere = pytest.mark.parametrize("store", ["duckdb", "files", "postgres"], indirect=True)
embedded = pytest.mark.parametrize("store", ["duckdb", "files"], indirect=True)
on_postgres = pytest.mark.parametrize("store", ["postgres"], indirect=True)


@dataclass
class Store:
    """A server with the table `t`."""

    server: dict
    connection: Any = None

    def contract(self, *queries, columns=COLUMNS, **server):
        rules = [{"id": f"r{n}", "type": "sql", "mustBe": 0, "query": sql} for n, sql in enumerate(queries)]
        table = {"name": "t", "properties": columns} | ({"quality": rules} if rules else {})
        return contract(f"schema: {json.dumps([table])}", servers=[self.server | server])

    def results(self, *queries, **options):
        found = statuses(troth.test(self.contract(*queries), **options))
        assert found["t__c__field_required"] == "passed"
        return [found[f"t__r{n}"] for n in range(len(queries))]

    def contents(self):
        if self.connection:
            return self.connection.execute("select *, (select is_called from s) from t").fetchall()
        return {path: path.read_bytes() for path in Path().rglob("*") if path.suffix in (".csv", ".duckdb")}


@pytest.fixture
def store(request, monkeypatch):
    if request.param == "duckdb":
        database(TABLE)
        yield Store(DUCKDB_SERVER)
    elif request.param == "files":
        yield Store({"server": "dev", "type": "local", "format": "csv", "path": write("data/t.csv", CSV)})
    else:
        cluster, name = request.getfixturevalue("postgres"), f"guarded_{next(NUMBERS)}"
        with cluster.connect() as connection:
            # A superuser, so that only troth stands between a rule and the data.
            connection.execute(f"create role {name} superuser login password '{PASSWORD}'")
            connection.execute(f"create schema {name}; set search_path = {name}; {TABLE}; create sequence s")
            monkeypatch.setenv("DATACONTRACT_POSTGRES_USERNAME", name)
            monkeypatch.setenv("DATACONTRACT_POSTGRES_PASSWORD", PASSWORD)
            yield Store(postgres_server(cluster, name), connection)


@pytest.fixture
def bystander():
    """The port of a listener on loopback. The test fails if anything connects to it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
        assert select.select([listener], [], [], 0)[0] == []


@everywhere
def test_a_rule_cannot_write(store):
    before, writes = store.contents(), [
        "delete from t",
        "select 0; delete from t",
        "with gone as (delete from t returning 1) select 0",
        "select 0) as x; commit; delete from t; select * from (select 0",
        "select 0) as x; copy t to 'out.csv'; select (0",
        "copy t to 'out.csv'",
        "select nextval('s') - 1",
        "select length(set_config('transaction_read_only', 'off', false)) - 3",
    ]  # fmt: skip
    assert store.results(*writes, "select count(*) - 1 from t") == ["error"] * len(writes) + ["passed"]
    assert store.contents() == before


@embedded
def test_a_slow_rule_times_out_alone(store):
    assert store.results(ENDLESS, "select 0", timeout=0.5) == ["error", "passed"]


@on_postgres
def test_a_rule_cannot_lift_the_time_out_of_the_next(store):
    lift = "select length(set_config('statement_timeout', '0', false)) - 1"
    report = troth.test(
        store.contract(lift, "select count(*) - 1 from pg_sleep(20)", "select 0"), timeout=0.5
    )
    assert [statuses(report)[f"t__r{n}"] for n in range(3)] == ["passed", "error", "passed"]
    assert "cancelled after 0.5 seconds" in repr(report)


@embedded
def test_a_rule_reads_other_files_only_where_the_real_environment_allows(store, monkeypatch):
    other = Path(write("data/other.csv", "a\n1\n")).absolute()
    sources = (f"'{other}'", f"read_csv('{other}')", f"read_text('{other}')", f"glob('{other.parent}/o*')")
    reads = [f"select count(*) - 1 from {source}" for source in sources]
    write(".env", "TROTH_ALLOWED_PATHS=data")
    assert store.results(*reads) == ["error"] * len(reads)
    monkeypatch.setenv("TROTH_ALLOWED_PATHS", "data")
    assert store.results(*reads) == ["passed"] * len(reads)


def test_a_view_reads_no_file_that_a_rule_could_not(monkeypatch):
    database(f"create view t as from '{Path(write('lake/t.csv', CSV)).absolute()}'")
    path = Store(DUCKDB_SERVER).contract()
    assert "TROTH_ALLOWED_PATHS" in repr(troth.test(path))
    monkeypatch.setenv("TROTH_ALLOWED_PATHS", "lake")
    assert troth.test(path).ok


@pytest.mark.parametrize("path", ["private/t.csv", "data/../private/t.csv", "data/link.csv", "*/t.csv"])
def test_allowed_paths_also_bound_a_server_s_own_files(path, monkeypatch):
    write("data/t.csv", CSV)
    Path("data/link.csv").symlink_to(Path(write("private/t.csv", "token-in-first-line\n")).absolute())
    monkeypatch.setenv("TROTH_ALLOWED_PATHS", "data")
    report = troth.test(Store({"server": "s", "type": "local", "format": "csv", "path": path}).contract())
    assert (report.result, "outside TROTH_ALLOWED_PATHS" in repr(report)) == ("error", True)
    assert "token-in-first-line" not in repr(report)


def test_lint_quotes_no_line_of_a_file_that_a_link_leads_to(cli):
    Path("c.odcs.yaml").symlink_to(write("credentials", "host:5432:db:me:hunter2\n"))
    done = cli("lint")
    assert (done.code, "hunter2" in done.out + done.err) == (1, False)


@everywhere
def test_no_url_in_a_contract_is_fetched(store, bystander):
    url = f"http://127.0.0.1:{bystander}"
    column = COLUMNS[0] | {
        "relationships": [{"to": f"{url}/parent.odcs.yaml#p.id"}],
        "authoritativeDefinitions": [{"url": f"{url}/ontology.yaml#Order", "type": "ontology"}],
    }
    path = store.contract(f"select count(*) from read_csv('{url}/t.csv')", columns=[column])
    troth.lint(path)
    report = troth.test(path, timeout=5)
    assert statuses(report)["t__r0"] == "error"
    assert [(gap.kind, "fetches none" in gap.reason) for gap in report.gaps] == [("unchecked", True)]


def test_a_local_server_s_path_is_no_url(bystander):
    server = {"server": "s", "type": "local", "format": "csv", "path": f"http://127.0.0.1:{bystander}/t.csv"}
    assert not troth.test(Store(server).contract(), timeout=5).ok


@everywhere
def test_no_report_and_no_history_holds_a_variable_or_a_credential(store, cli, monkeypatch):
    monkeypatch.setenv("SECRET", "hunter2-token")
    columns = [{"name": "note", "enum": [{"value": "${SECRET}"}]}, {"name": "${SECRET}"}]
    store.contract('select "${SECRET}" from t', "select cast('${SECRET}' as int)", columns=columns)
    formats = (["--output-format", name] for name in ("json", "junit", "markdown", "html"))
    for flags in (["--logs", "--debug", "-v", "--record", "--history", "runs.sqlite"], *formats):
        done = cli("test", *flags)
        assert "SECRET" in done.out
        assert "hunter2" not in done.out + done.err and PASSWORD not in done.out + done.err
    stored = b"".join(path.read_bytes() for path in Path().glob("runs.sqlite*"))
    assert b"SECRET" in stored and b"hunter2" not in stored and PASSWORD.encode() not in stored


@everywhere
def test_samples_leave_out_classified_and_undeclared_columns(store):
    failing = [COLUMNS[0], *(column | {"enum": [{"value": "y"}]} for column in COLUMNS[1:])]
    report = troth.test(store.contract(columns=failing), include_failed_samples=True)
    samples = [outcome.samples for outcome in report.outcomes if outcome.promise.type == "field_enum"]
    line = {"_troth_row": "2"} if store.server["type"] == "local" else {}
    assert [list(map(dict, rows)) for rows in samples] == [[{**line, "c": "1", "note": "x"}]] * 2
    assert "ann@" not in (text := json.dumps(report.to_json())) and "555-0100" not in text


@on_postgres
def test_the_environment_s_host_wins_over_the_contract_s(store, bystander, monkeypatch):
    monkeypatch.setenv("DATACONTRACT_POSTGRES_HOST", store.server["host"])
    monkeypatch.setenv("DATACONTRACT_POSTGRES_PORT", str(store.server["port"]))
    write(".env", f"DATACONTRACT_POSTGRES_PORT={bystander}")
    assert troth.test(store.contract(host="localhost", port=bystander)).ok


def test_the_environment_s_database_file_wins_over_the_contract_s(monkeypatch):
    database("create table t(other int)")
    monkeypatch.setenv("DATACONTRACT_DUCKDB_DATABASE", database(TABLE, "real.duckdb"))
    assert troth.test(Store(DUCKDB_SERVER).contract()).ok


@on_postgres
@pytest.mark.parametrize("named_in", ["contract", "list", "troth.toml", ".env", "datacontract-config.yaml"])
def test_credentials_go_to_no_host_that_is_not_allowed(store, bystander, monkeypatch, named_in):
    """`localhost` and 127.0.0.1 are two names, and only the second is allowed."""
    monkeypatch.setenv("TROTH_ALLOWED_HOSTS", "127.0.0.1")
    monkeypatch.setenv("DATACONTRACT_CONNECT_TIMEOUT", "2")
    assert troth.test(store.contract()).ok
    files = {
        "troth.toml": f'server = "x"\n[servers.x]\ntype = "postgres"\nhost = "localhost"\nport = {bystander}',
        ".env": "DATACONTRACT_POSTGRES_HOST=localhost\nTROTH_ALLOWED_HOSTS=localhost",
        "datacontract-config.yaml": "postgres: {host: localhost}",
    }
    if named_in in files:
        write(named_in, files[named_in])
    host = {"contract": "localhost", "list": "127.0.0.1,localhost"}.get(named_in, "127.0.0.1")
    report = troth.test(store.contract(host=host, port=bystander))
    assert (report.result, "localhost is not in TROTH_ALLOWED_HOSTS" in repr(report)) == ("error", True)
