"""What only MySQL and MariaDB can get wrong. The conformance suite holds the rest."""

import itertools
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest

import troth
from tests.support import contract, statuses
from tests.support.regex_cases import misreadings
from tests.support.servers import mysql_server
from troth.engines.protocol import Settings
from troth.engines.registry import Connections
from troth.project.servers import pinned_server
from troth.sql.flavors.mysql import MYSQL

pytestmark = pytest.mark.slow

NUMBERS = itertools.count()
RUNNING = "select id from information_schema.processlist where user = '{}'"


@pytest.fixture(scope="module", params=["mariadb", "mysql"])
def server(request):
    pytest.importorskip("mysql.connector", reason="The driver is missing: pip install 'troth[mysql]'")
    if not mysql_server.PROGRAMS[request.param]:
        pytest.skip(mysql_server.INSTALL_HINTS[request.param])
    with mysql_server.running(request.param) as running:
        yield running


@dataclass
class Database:
    server: mysql_server.MySQL
    name: str

    def execute(self, *statements):
        return self.server.execute(f"use {self.name}", "set sql_mode = ''", *statements)

    @contextmanager
    def locking(self, table):
        with closing(self.server.connect()) as connection:
            connection.cmd_query(f"use {self.name}")
            connection.cmd_query(f"lock tables {table} write")
            yield connection

    def contract(self, body, name="c.odcs.yaml", **keys):
        return contract(
            body, name, servers=[{"server": "my", **self.server.keys, "database": self.name, **keys}]
        )

    def rules(self, *queries, table="t", **keys):
        rules = [
            {"id": f"r{n}", "type": "sql", "mustBe": 0, "query": query} for n, query in enumerate(queries)
        ]
        return self.contract(
            f"schema: [{{name: {table}, properties: [{{name: c, required: true}}], quality: {json.dumps(rules)}}}]",
            **keys,
        )

    def test(self, type, rows, column, more="", **options):
        self.execute(f"create table x(c {type})", f"insert into x values {rows}")
        return troth.test(
            self.contract(f"schema: [{{name: x, properties: [{{name: c, {column}}}]}}]\n{more}"), **options
        )


@pytest.fixture
def db(server, monkeypatch):
    """A database with a table `t`, and a user who may only read it, as whom troth connects."""
    name = f"own_{next(NUMBERS)}"
    server.execute(
        *(f"create database {name}", f"create table {name}.t as select 1 c"),
        *(f"create user {name} identified by 'right-password'", f"grant select on {name}.* to {name}"),
    )
    credentials = {"DATACONTRACT_MYSQL_USERNAME": name, "DATACONTRACT_MYSQL_PASSWORD": "right-password"}
    for variable, value in (mysql_server.ROOT | credentials).items():
        monkeypatch.setenv(variable, value)
    return Database(server, name)


def failed(report):
    assert report.result in ("passed", "failed"), repr(report)
    return " ".join(outcome.promise.type.removeprefix("field_") for outcome in report.failures)


LONG = "repeat('a', 5000)"
MEMBER = (
    "logicalType: object, properties: [{name: %s, logicalType: integer, logicalTypeOptions: {maximum: 1}}]"
)


@pytest.mark.parametrize(
    ("type", "rows", "column", "failures"),
    [
        # Collations and character sets
        ("varchar(9)", "('e'),('é'),('E'),('e ')", "unique: true", ""),
        ("text", f"(concat({LONG}, 1)),(concat({LONG}, 2))", "unique: true", ""),
        ("varchar(9)", "('é')", "enum: [{value: e}]", "enum"),
        (
            "varchar(9) charset latin1",
            "('é')",
            "logicalType: string, enum: [{value: é}, {value: 日本}], logicalTypeOptions: {maxLength: 1, pattern: ^é$}",
            "",
        ),
        ("varchar(9) charset utf8mb3", "('?')", "enum: [{value: 😀}]", "enum"),
        ("enum('a','b')", "('a')", "enum: [{value: A}, {value: '1'}]", "enum"),
        ("char(5)", "('a')", "logicalType: string, logicalTypeOptions: {maxLength: 1}", ""),
        ("text", "('trué')", "logicalType: boolean, physicalType: text", "type"),
        ("json", """('["a"]'),('["A"]')""", "logicalType: array, items: {enum: [{value: a}]}", "enum"),
        # Silent casts
        ("int", "(0)", "enum: [{value: none}]", "enum"),
        (
            "text",
            "('1abc')",
            "logicalType: number, physicalType: text, logicalTypeOptions: {minimum: 1, multipleOf: 1}, unique: true",
            "type",
        ),
        ("text", "('1e3'),('1000.0')", "logicalType: number, physicalType: text, unique: true", "unique"),
        ("text", "('0'),('-0')", "logicalType: number, physicalType: text, unique: true", "unique"),
        ("text", "('0000-00-00')", "logicalType: date, physicalType: text", "type"),
        (
            "text",
            "('2024-01-01T05:30:00.1234567+05:30'),('2023-12-31 23:00:00.123456-01')",
            "logicalType: timestamp, physicalType: text, unique: true",
            "unique",
        ),
        (
            "float",
            "(0.1)",
            "logicalType: number, enum: [{value: 0.1}], logicalTypeOptions: {maximum: 0.1}",
            "",
        ),
        ("year", "(1970)", "logicalType: integer, logicalTypeOptions: {maximum: 70}", "maximum"),
        (
            "bigint unsigned",
            "(18446744073709551615)",
            "physicalType: bigint unsigned, logicalType: integer, logicalTypeOptions: {minimum: -1, multipleOf: 2}",
            "multiple_of",
        ),
        # Types with two names
        ("int", "(1)", "physicalType: int(11)", ""),
        ("int unsigned", "(1)", "physicalType: int", "physical_type"),
        ("datetime", "(now())", "physicalType: datetime(6)", "physical_type"),
        ("boolean", "(0),(1)", "logicalType: boolean, physicalType: tinyint(1)", ""),
        ("boolean", "(2)", "logicalType: boolean", "type"),
        ("boolean", "(2)", "logicalType: integer, logicalTypeOptions: {maximum: 1}", "maximum"),
        ("tinyint", "(1)", "physicalType: boolean", "physical_type"),
        ("bit(1)", "(1)", "logicalType: boolean, enum: [{value: true}]", ""),
        ("longtext", "('{no')", "physicalType: json", "physical_type"),
        # JSON, however it is spelt
        ("json", r"""('{"\\u00fc":2}')""", MEMBER % "ü", "maximum"),
        ("json", r"""('{"a\\/b":2}')""", MEMBER % "a/b", "maximum"),
        ("json", """('{"Ü":2}')""", MEMBER % "ü", ""),
        (
            "json",
            r"""('["\\u00fc","ü"]')""",
            "logicalType: array, logicalTypeOptions: {uniqueItems: true}",
            "unique_items",
        ),
        (
            "json",
            """('[{"a":1,"b":2},{"b":2,"a":1.0}]')""",
            "logicalType: array, logicalTypeOptions: {uniqueItems: true}",
            "unique_items",
        ),
        (
            "json",
            """('["a","A","a ","1",1,9007199254740992,9007199254740993]')""",
            "logicalType: array, logicalTypeOptions: {uniqueItems: true}",
            "",
        ),
        ("json", """('{"a":1}'),('{"a":"1"}'),('{"A":1}'),('{"a":2}')""", "unique: true", ""),
        ("json", """('{"a":1}'),('{"a": 1.0}')""", "unique: true", "unique"),
    ],
)
def test_values_are_judged_as_on_every_engine(db, type, rows, column, failures):
    assert failed(db.test(type, rows, column)) == failures


def test_a_key_in_another_case_is_an_orphan_even_after_its_twin(db):
    db.execute(
        "create table p(id text)",
        "insert into p values ('a')",
        "create table x(c varchar(9))",
        "insert into x values ('a'),('A'),('a ')",
    )
    report = troth.test(
        db.contract(
            "schema: [{name: p, properties: [{name: id}]}, {name: x, properties: [{name: c, relationships: [{to: p.id}]}]}]"
        )
    )
    assert [outcome.observed for outcome in report.failures] == [2]


def test_text_keys_are_not_compared_pair_by_pair(db):
    db.execute(
        "create table d as select 0 n" + "".join(f" union select {n}" for n in range(1, 50)),
        "create table p(id text) select concat(a.n, '-', b.n) id from d a, d b",
    )
    reads = "select cast(variable_value as signed) from information_schema.session_status where variable_name = 'handler_read_rnd_next'"
    rules = [{"id": "reads", "type": "sql", "mustBeLessThan": 100_000, "query": reads}] * (
        db.server.kind == "mariadb"
    )
    body = f"schema: [{{name: p, quality: {json.dumps(rules)}, properties: [{{name: id, relationships: [{{to: p.id}}]}}]}}]"
    assert failed(troth.test(db.contract(body))) == ""


@pytest.mark.parametrize("type", ["date", "datetime"])
@pytest.mark.parametrize("zero", ["0000-00-00", "2024-00-00"])
def test_a_zero_date_is_neither_fresh_nor_within_retention(db, type, zero):
    levels = "slaProperties: [{property: latency, value: 1, unit: d, element: x.c}, {property: retention, value: 90, unit: d, element: x.c}]"
    column = (
        "required: true, logicalTypeOptions: {defaultTimezone: Europe/Berlin}, logicalType: "
        + type.replace("datetime", "timestamp")
    )
    report = db.test(
        f"{type} not null", f"('{zero}')", column, levels, as_of=datetime(2024, 7, 1, tzinfo=UTC)
    )
    assert failed(report) == "servicelevel_freshness servicelevel_retention"


@pytest.mark.parametrize(
    ("zone", "local", "utc"),
    [
        ("Europe/Berlin", "2024-03-31 01:59:59", "2024-03-31 00:59:59"),
        ("Europe/Berlin", "2024-03-31 03:00:00", "2024-03-31 01:00:00"),
        ("Europe/Berlin", "2024-10-27 02:30:00", "2024-10-27 01:30:00"),
        ("Australia/Lord_Howe", "2024-01-01 11:00:00", "2024-01-01 00:00:00"),
        ("Asia/Kolkata", "2024-01-01 05:30:00", "2024-01-01 00:00:00"),
    ],
)
def test_zones_need_no_zone_tables(db, zone, local, utc):
    assert db.execute(f"select convert_tz(now(), '{zone}', '+00:00')") == [(None,)]
    bounds = f"{{defaultTimezone: {zone}, minimum: '{utc}Z', maximum: '{utc}Z'}}"
    assert (
        failed(
            db.test(
                "text",
                f"('{local}')",
                f"logicalType: timestamp, physicalType: text, logicalTypeOptions: {bounds}",
            )
        )
        == ""
    )


def test_patterns_mean_what_they_do_in_ecma_262(db):
    db.execute("set global regexp_time_limit = 10000" if db.server.kind == "mysql" else "do 0")
    try:
        with Connections(Settings(mysql_server.ROOT, 60)) as connections:
            engine = connections.engine(
                pinned_server({key: str(value) for key, value in db.server.keys.items()})
            )
            assert misreadings(engine.flavor, engine.fetch) == []
    finally:
        db.execute("set global regexp_time_limit = default" if db.server.kind == "mysql" else "do 0")


def test_the_servers_own_regex_flags_are_not_heeded(db):
    flags = "set global default_regex_flags = '{}'" if db.server.kind == "mariadb" else "do '{}'"
    db.execute(flags.format("MULTILINE"))
    try:
        assert (
            failed(db.test("text", r"('1\na')", "logicalType: string, logicalTypeOptions: {pattern: ^a}"))
            == "regex"
        )
    finally:
        db.execute(flags.format(""))


def test_text_written_for_dbt_is_the_same_in_any_mode(db):
    texts = ["it's", "a\\b~é", "~!@#\\"]
    query = "select " + ", ".join(map(MYSQL.text, texts))
    assert db.execute(query) == db.execute("set sql_mode = 'NO_BACKSLASH_ESCAPES'", query) == [tuple(texts)]


def test_a_pattern_that_the_server_gives_up_on_is_undecided(db):
    rule = "required: true, quality: [{id: bad, metric: invalidValues, arguments: {pattern: '^(a+)+$'}, mustBeGreaterThan: 0}]"
    found = statuses(db.test("text", "(concat(repeat('a', 40), '!'))", rule))
    assert (found["x__c__bad"], found["x__c__field_required"]) == ("error", "passed")


def test_a_rule_that_casts_in_silence_is_undecided_and_shows_no_value(db):
    db.execute("create table x as select 'secret' c")
    report = troth.test(db.rules("select count(*) from x where c > 0", table="x"))
    assert (report.result, "secret" in repr(report)) == ("error", False)


@pytest.mark.parametrize(
    ("mode", "query"),
    [
        ("", r"""select length('\\') - length("c")"""),
        ("ANSI,NO_BACKSLASH_ESCAPES", r"""select length('\\') - 2 * "c" from t"""),
    ],
)
def test_rules_run_in_the_servers_mode_and_checks_in_any(db, mode, query):
    ((before,),) = db.execute("select @@global.sql_mode")
    db.execute(f"set global sql_mode = '{mode}'")
    try:
        assert failed(troth.test(db.rules(query))) == ""
        assert (
            failed(
                db.test(
                    "text",
                    r"('1\\')",
                    r"logicalType: string, enum: [{value: '1\'}], logicalTypeOptions: {pattern: '^\d\\$'}",
                )
            )
            == ""
        )
    finally:
        db.execute(f"set global sql_mode = '{before}'")


@pytest.mark.parametrize(
    ("type", "rows", "failures"), [("json", """('{"a":2}')""", "maximum"), ("json", "('[]')", "type")]
)
def test_json_is_judged_through_a_view(db, type, rows, failures):
    db.execute(
        f"create table j(c {type})", f"insert into j values {rows}", "create view x as select * from j"
    )
    assert (
        failed(troth.test(db.contract(f"schema: [{{name: x, properties: [{{name: c, {MEMBER % 'a'}}}]}}]")))
        == failures
    )


def test_a_table_that_may_not_be_read_is_undecided_and_not_missing(db):
    db.execute(
        "create table x as select 1 c",
        f"revoke select on {db.name}.* from {db.name}",
        f"grant select on t to {db.name}",
    )
    report = troth.test(db.rules(table="x"))
    assert (report.result, "SELECT on the table" in repr(report)) == ("error", True)
    assert troth.test(db.rules()).result == "passed"


def test_nor_is_a_column(db):
    db.execute(
        "create table x as select 1 c, 1 d",
        f"revoke select on {db.name}.* from {db.name}",
        f"grant select (d) on x to {db.name}",
    )
    assert troth.test(db.rules(table="x")).result == "error"
    assert troth.test(db.contract("schema: [{name: x, properties: [{name: d}]}]")).result == "passed"


def test_nothing_is_written_even_by_a_user_who_may(db, monkeypatch, tmp_path):
    monkeypatch.setenv("DATACONTRACT_MYSQL_USERNAME", "root")
    monkeypatch.delenv("DATACONTRACT_MYSQL_PASSWORD")
    db.execute("create function wipe() returns int deterministic begin delete from t; return 0; end")
    report = troth.test(
        db.rules(
            "select wipe()", "select load_file('none') is not null", f"select 0 into outfile '{tmp_path}/out'"
        )
    )
    assert [statuses(report)[f"t__r{n}"] for n in range(3)] == ["error"] * 3
    assert db.execute("select count(*) from t") == [(1,)]


def test_a_wrong_password_is_one_message_for_all_contracts(db, cli, monkeypatch):
    monkeypatch.setenv("DATACONTRACT_MYSQL_PASSWORD", "wrong-password")
    done = cli("test", db.rules(name="a.yaml"), db.rules(name="b.yaml"))
    assert (done.code, done.out.count("Access denied")) == (2, 1)
    assert "DATACONTRACT_MYSQL_PASSWORD" in done.out and "wrong-password" not in done.out


def test_variables_and_a_url_override_the_contract(db, cli, monkeypatch):
    path = db.rules(database="elsewhere")
    assert cli("test", path).code == 2
    assert cli("test", path, "--data", f"mysql://{db.server.host}:{db.server.port}/{db.name}").code == 0
    monkeypatch.setenv("DATACONTRACT_MYSQL_DATABASE", db.name)
    assert cli("test", path).code == 0
    monkeypatch.setenv("TROTH_ALLOWED_HOSTS", "db.example.org")
    assert "not in TROTH_ALLOWED_HOSTS" in cli("test", path).out


def test_a_missing_driver_gives_its_install_command(db, cli, monkeypatch):
    monkeypatch.delitem(sys.modules, "troth.engines.mysql", raising=False)
    monkeypatch.setitem(sys.modules, "mysql.connector", None)
    assert "troth[mysql]" in cli("test", db.rules()).out


def test_tls_is_used_and_verified_when_asked(db, monkeypatch, tmp_path):
    db.execute(f"alter user {db.name} require ssl")
    monkeypatch.setenv("DATACONTRACT_MYSQL_SSL_CA", str(db.server.certificate))
    assert troth.test(db.rules()).result == "passed"
    monkeypatch.setenv("DATACONTRACT_MYSQL_SSL_CA", str(mysql_server.certificate(tmp_path)[0]))
    assert "DATACONTRACT_MYSQL_SSL_CA must name" in repr(troth.test(db.rules()))


def test_a_run_sees_one_snapshot_and_the_next_run_another(db):
    def insert_midway(share, path):
        if share and path == "a.yaml":
            db.execute("insert into t values (2)")

    paths = [db.rules("select sum(c) - 1 from t", name=name) for name in ("a.yaml", "b.yaml")]
    assert [run.result for run in troth.test(*paths, progress=insert_midway).runs] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("table", "rule"),
    [("t", "select 0"), ("v", "select 0"), ("own", "select count(*) from t where c is null")],
)
def test_a_table_that_is_being_reloaded_never_looks_empty(db, table, rule):
    db.execute(
        "alter table t modify c int", "create view v as select * from t", "create table own as select 1 c"
    )

    def finish():
        for _ in range(3000):
            if db.execute(RUNNING.format(db.name) + " and state like 'Waiting for table%'"):
                break
            time.sleep(0.01)
        for sql in ("truncate t", "insert into t values (null)", "unlock tables"):
            loader.cmd_query(sql)

    with db.locking("t") as loader, ThreadPoolExecutor(1) as pool:
        pool.submit(finish)
        assert troth.test(db.rules(rule, table=table)).result == "failed"


def test_the_shape_is_that_of_the_table_which_is_read(db):
    def swap(share, path):
        if path == "b.yaml" and not db.execute("show tables like 'old'"):
            db.execute("create table new as select 1 d", "rename table t to old, new to t")

    paths = [db.rules(name=name) for name in ("a.yaml", "b.yaml")]
    assert failed(troth.test(*paths, progress=swap)) == "is_present"


@pytest.mark.parametrize(
    ("engine", "table", "failure"),
    [("InnoDB", "x", "quality_sql"), ("MyISAM", "x", "required"), ("MyISAM", "v", "required")],
)
def test_a_table_that_changes_between_two_queries_is_judged_as_one_state(db, engine, table, failure):
    db.execute(
        f"create table x(c int) engine {engine}",
        "insert into x values (1)",
        "create view v as select * from x",
    )
    path = db.rules("select coalesce(max(c), 0) from x", table=table)
    assert (
        failed(troth.test(path, progress=lambda share, _: share and db.execute("update x set c = null")))
        == failure
    )


def test_a_locked_table_costs_one_wait_is_named_and_spares_the_others(db):
    db.execute("create table free as select 1 c")
    paths = db.rules("select min(c) from t", "select max(c) from t"), db.rules(table="free", name="b.yaml")
    with db.locking("t"):
        locked, free = troth.test(*paths, timeout=1).runs
    assert (locked.outcomes[0].cause, locked.queries) == (f"{db.name}.t is locked by another session.", ())
    assert free.result == "passed"


def test_queries_are_tagged(db):
    query = "select instr(info, concat('/* tr', 'oth */')) - 1 from information_schema.processlist where id = connection_id()"
    assert failed(troth.test(db.rules(query))) == ""


def test_a_time_out_cancels_the_query_and_the_next_one_runs(db):
    # When it is cancelled, SLEEP gives a number and no error.
    report = troth.test(db.rules("select 0 * sleep(60)", "select 0"), timeout=2)
    assert (statuses(report)["t__r0"], statuses(report)["t__r1"]) == ("error", "passed")
    assert "cancelled after 2 seconds" in repr(report)
    assert db.execute(RUNNING.format(db.name) + " and info like '%sleep%'") == []


def test_a_lost_connection_is_never_a_pass(db):
    def end_the_session(share, path):
        for (id,) in db.execute(RUNNING.format(db.name)) if share else ():
            db.execute(f"kill {id}")

    report = troth.test(db.rules("select 0"), progress=end_the_session)
    assert (report.result, statuses(report)["t__r0"], "was lost" in repr(report)) == ("error", "error", True)


def test_failed_rows_can_be_sampled(db, cli):
    db.execute(
        "create table x(c varchar(9) charset latin1, j json, b blob)",
        "insert into x values ('é', '[1]', 'b')",
    )
    path = db.contract(
        "schema: [{name: x, properties: [{name: c, enum: [{value: e}]}, {name: j}, {name: b}]}]"
    )
    checks = json.loads(cli("test", path, "--include-failed-samples", "--output-format", "json").out)[
        "checks"
    ]
    assert [check["failedSamples"] for check in checks if check["result"] == "failed"] == [
        [{"c": "é", "j": "[1]", "b": "b"}]
    ]


def test_a_table_with_no_time_column_is_as_fresh_as_its_update_time(db):
    report = db.test("int", "(1)", "", "slaProperties: [{property: latency, value: 1, unit: h}]")
    assert report.result == "passed" and "by the table's UPDATE_TIME" in report.outcomes[-1].reason
    assert troth.test(as_of=datetime.now(UTC) + timedelta(hours=2)).result == "failed"


def test_incremental_reads_new_rows_until_the_table_is_created_anew(db):
    def load(first):
        db.execute("drop table if exists x", "create table x(c int, d date)")
        db.execute(f"insert into x values ({first}, '2024-01-01'), (1, '2024-01-20')")

    load(1)
    db.contract(
        "schema: [{name: x, properties: [{name: c, required: true}, {name: d, physicalType: date, partitioned: true}]}]"
    )
    assert [troth.test(incremental=True).runs[0].rows_read for _ in range(2)] == [2, 1]
    time.sleep(1.1)  # CREATE_TIME is in whole seconds
    load("null")
    assert troth.test(incremental=True).result == "failed"
