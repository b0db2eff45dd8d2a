"""Neither a credential that is written into a contract nor a variable's value is published."""

import json
from pathlib import Path

import pytest

import troth
from tests.support import DUCKDB_SERVER, contract, database, postgres_server, write
from troth.base.credentials import is_credential, without_credentials

JWT = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJmYWtlIn0.ZmFrZQ"
CSV_SERVER = {"server": "s", "type": "local", "format": "csv", "path": "t.csv"}


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("password: {}", "x"),
        ("Password: {} for production", "Hunter2"),
        ("password: {}, user: me", "abc"),
        ("With password: {} from the vault", "abc1"),
        ("password: {}", "${PW:-abc}"),
        ("password_prod={}", "abc"),
        ("client_secret_prod: {}", "abc"),
        ("DB_PASS={}", "abc"),
        ("spark.hadoop.fs.s3a.secret.key={}", "abc"),
        ('{{"password": "{}", "user": "me"}}', 'a\\"b c'),
        ('{{"apiKey":"{}","n":1}}', "abc"),
        ('{{"token": {}, "n": 1}}', "12345"),
        ('"{{\\"password\\": \\"{}\\"}}"', "abc"),
        ("Authorization: Bearer {}", "abc"),
        ("Authorization: Basic {}", "bWU6cHc="),
        ("Send Bearer {} along", "FAKE-TOKEN.1"),
        ("curl -H 'X-Api-Key: {}' https://x", "abc123"),
        ("Server=x;Pwd={};Uid=me", "{a;b c}"),
        ("https://x/y?sig={}&se=1", "abc"),
        ("postgres://me:{}@host/db", "p@ss"),
        ("https://{}@example.com/x.git", "ghp_" + "a1" * 18),
        ("Use {} to sign in", JWT),
        ("https://hooks.slack.com/{}", "services/T0/B0/abc"),
        ("select * from dblink('host=h password={}','select 1')", "abc"),
        ("select count(*) from t where password = '{}'", "hunter2"),
        ("select count(*) from t where api_token = '{}'", "a1" * 10),
        ("select 0 from t -- token: {}", "abc1"),
    ],
)
def test_a_credential_is_hidden_and_nothing_around_it(template, secret):
    shown = without_credentials(template.format(secret))
    assert shown == template.format("[hidden]") == without_credentials(shown)


@pytest.mark.parametrize(
    "text",
    [
        "select count(*) from t where boarding_pass='A'",
        "SELECT 1 FROM t WHERE BOARDING_PASS='A' OR token='B' OR signature = 'missing' OR password=''",
        "select 1 from t where secret=other and password_reset = 'pending' and note = 'boarding_pass=A'",
        "boarding_pass='ABCDEF'",
        "token = 'A'",
        "bypass=1, compass: north, max_tokens=100, token_count: 5",
        "the bearer of the ticket",
        "Token: a unique id of the session",
        "Password: the user's own, hashed",
        "users.password: expected no NULL",
        "password: ${PASSWORD}",
        "secret: true",
        "https://example.com:8080/a@b",
        "^https?://(?:[a-z]+@)?[a-z.]+$",
        "^ftp://[^:]+:[^@]+@",
    ],
)
def test_what_only_resembles_a_credential_stays(text):
    assert without_credentials(text) == text


def test_names():
    holding = ["password_prod", "prodPassword", "apiKey", "PGPASSWORD", "MYSQL_PWD", "auth.token", "db-pass"]
    others = ["passenger", "tokenizer", "token_count", "passwordPolicy", "primaryKey", "is_secret", "design"]
    assert list(filter(is_credential, holding + others)) == holding


def with_credentials(password="FAKE1", **head):
    rules = [
        {"type": "sql", "query": "select count(*) from t where boarding_pass='A'", "mustBe": 0},
        {"type": "sql", "query": f"select count(*) from t where 'password={password}' > ''", "mustBe": 0},
        {"type": "custom", "engine": "soda", "implementation": {"password_prod": password}},
    ]
    column = {"name": "boarding_pass", "logicalType": "string", "description": f'{{"api_key": "{password}"}}'}
    table = {"name": "t", "description": f"password: {password}", "properties": [column], "quality": rules}
    custom = {
        "header": f"Authorization: Bearer {password}",
        "password_prod": password,
        "db": {"pwd": password},
    }
    properties = [{"property": name, "value": value} for name, value in custom.items()]
    return contract(f"schema: {json.dumps([table])}", customProperties=properties, **head)


@pytest.mark.parametrize(
    ("command", "shows_sql"),
    [
        ("export markdown", True),
        ("export html", True),
        ("catalog", True),
        ("test -v --logs --debug", True),
        ("test --output-format json", True),
        ("test --output-format junit", False),
        ("ci --output comment.md --output report.html", True),
        *((f"export {format}", False) for format in ("jsonschema", "avro", "pydantic-model", "dbt-models")),
        ("export sql --dialect postgres", False),
    ],
)
def test_no_command_publishes_a_credential_or_garbles_a_rule(cli, command, shows_sql):
    database("create table t as select 'A' boarding_pass")
    inputs = {Path(with_credentials()), Path("data.duckdb")}
    done = cli(*command.split())
    files = (path.read_text() for path in Path().rglob("*") if path.is_file() and path not in inputs)
    text = "".join([done.out, done.err, *files]).replace("&#39;", "'")
    assert "boarding_pass" in text and "FAKE1" not in text
    assert "boarding_pass='A'" in text or not shows_sql


def test_a_change_to_what_is_hidden_is_still_a_change(cli):
    old, new = with_credentials(name="old.yaml"), with_credentials("FAKE2", name="new.yaml")
    done = cli("breaking", old, new, "--output-format", "json")
    assert "unchecked-promise-changed" in done.out and "FAKE" not in done.out + done.err


def test_rules_that_differ_only_in_what_is_hidden_have_their_own_keys():
    database("create table t as select 'admin' \"password\"")
    queries = (f"select count(*) from t where password = '{word}'" for word in ("admin", "changeme"))
    rules = [{"type": "sql", "query": query, "mustBe": 0} for query in queries]
    path = contract(f"schema: {json.dumps([{'name': 't', 'quality': rules}])}")
    found = {each.promise.key: each.status for each in troth.test(path).outcomes if "sql" in each.promise.key}
    assert sorted(found.values()) == ["failed", "passed"]
    assert not any(key.endswith("_2") for key in found)


@pytest.mark.parametrize(
    "body",
    [
        "customProperties:\n- property: password\n  value: @FAKE1",
        "customProperties: [{property: password, value: FAKE1, descripton: x}]",
        "name: c\npassword: FAKE1",
    ],
)
def test_lint_quotes_a_line_without_its_credential(cli, body):
    done = cli("lint", contract(body))
    assert (done.code, "[hidden]" in done.out, "FAKE1" in done.out) == (1, True, False)


@pytest.mark.parametrize("engine", ["files", "duckdb", "postgres"])
def test_a_variable_does_not_show_through_a_translation(cli, monkeypatch, request, engine):
    values = {
        "DOT": "FakeHead.FakeTail",
        "CLASS": r"FakeHead\d\w+\s[^a]FakeTail",
        "QUOTE": "FakeHead'$|\\.FakeTail",
        "BEHIND": "FakeHead(?<=FakeTail)",
        "INVALID": "FakeHead(FakeTail",
        "SHORT": "Fake.1",
    }
    for name, value in (values | {"BOUND": "8.76543e5", "MOMENT": "2031-07-09T01:02:03+05:00"}).items():
        monkeypatch.setenv(name, value)
    options = {name.lower(): ("string", {"pattern": f"^${{{name}}}$"}) for name in values}
    options |= {"n": ("number", {"minimum": "${BOUND}"}), "at": ("timestamp", {"minimum": "${MOMENT}"})}
    columns = [{"name": n, "logicalType": t, "logicalTypeOptions": o} for n, (t, o) in options.items()]
    columns[0]["enum"] = [{"value": "v${SHORT}"}, {"value": "${SHORT}${SHORT}"}]
    rule = {"type": "sql", "query": "select count(*) from {object} where dot = '${PASSWORD}'", "mustBe": 0}
    monkeypatch.setenv("PASSWORD", "FakeHead' FakeTail '")
    texts = ", ".join(f"'a'::text \"{name.lower()}\"" for name in values)
    create = f"create table t as select {texts}, 1.5 n, timestamp '2020-01-01' \"at\""
    if engine == "postgres":
        cluster = request.getfixturevalue("postgres")
        with cluster.connect() as connection:
            connection.execute(f"create schema translated; set search_path = translated; {create}")
        monkeypatch.setenv("DATACONTRACT_POSTGRES_USERNAME", "postgres")
        server = postgres_server(cluster, "translated")
    else:
        database(create)
        write("t.csv", f"{','.join(options)}\n{'a,' * len(values)}1.5,2020-01-01 00:00:00\n")
        server = CSV_SERVER if engine == "files" else DUCKDB_SERVER
    contract(
        f"schema: {json.dumps([{'name': 't', 'properties': columns, 'quality': [rule]}])}", servers=[server]
    )
    tested = cli("test", "-v", "--logs", "--debug", "--output", "report.json")
    gated = cli("ci", "--skip", "lint", "--output", "comment.md")
    files = (Path(name).read_text() for name in ("report.json", "comment.md"))
    text = "".join([tested.out, tested.err, gated.out, gated.err, *files])
    assert "FAILED" in text and "${DOT}" in text
    assert [part for part in ("Fake", "876543", "2031-07") if part in text] == []
