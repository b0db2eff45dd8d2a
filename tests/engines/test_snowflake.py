"""Snowflake's adapter, through the real connector, against fakesnow."""

from base64 import b64encode
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from tests.support import write
from tests.support.cloud import EveryWarehouse, Shop, WithRowPolicies, started
from tests.support.drivers import require_driver
from tests.support.servers import loopback
from troth.base.errors import Unreachable
from troth.engines.protocol import Settings
from troth.project.servers import pinned_server
from troth.sql.flavors.snowflake import SNOWFLAKE

require_driver("snowflake")

from troth.engines.snowflake import Login  # noqa: E402

slow = pytest.mark.slow
PREFIX = "DATACONTRACT_SNOWFLAKE_"


@pytest.fixture(scope="module")
def warehouse():
    yield from started("snowflake")


@pytest.fixture
def shop(warehouse, cli, monkeypatch):
    return Shop(warehouse, cli, monkeypatch)


def seen(shop):
    return httpx.get(f"http://{loopback.HOST}:{shop.warehouse.keys['port']}/seen", trust_env=False).json()


def spelt(key, encoding="PEM", passphrase=None):
    from cryptography.hazmat.primitives import serialization as keys

    lock = keys.BestAvailableEncryption(passphrase) if passphrase else keys.NoEncryption()
    return key.private_bytes(getattr(keys.Encoding, encoding), keys.PrivateFormat.PKCS8, lock)


@slow
class TestSnowflake(EveryWarehouse, WithRowPolicies):
    endless = "SELECT SYSTEM$WAIT(60)"
    smuggled = "SELECT 0) ->> DELETE FROM orders ->> SELECT * FROM (SELECT 0"

    def was_cancelled(self, shop):
        return seen(shop)["cancelled"]

    def guard(self, shop):
        shop.warehouse.execute(f"CREATE TABLE {shop.schema}.guarded AS SELECT * FROM {shop.schema}.orders")
        shop.warehouse.execute(f"CREATE VIEW {shop.schema}.above AS SELECT * FROM {shop.schema}.guarded")


@slow
def test_the_session_is_tagged_limited_and_takes_one_statement(shop):
    shop.set(f"{PREFIX}ROLE", "reporter")

    assert shop.test("--timeout", "60", warehouse="small")[0] == 0
    (login,) = seen(shop)["login"]
    session = {name: str(value).lower() for name, value in login["SESSION_PARAMETERS"].items()}
    assert (login["roleName"], login["warehouse"]) == ("reporter", "small")
    assert session.items() >= {
        ("QUERY_TAG", "troth"),
        ("STATEMENT_TIMEOUT_IN_SECONDS", "65"),
        ("MULTI_STATEMENT_COUNT", "1"),
        ("TIMEZONE", "utc"),
    }


@slow
@pytest.mark.parametrize("form", ["file", "old names", "pem", "one line", "base64"])
def test_a_key_pair(shop, form):
    key = shop.warehouse.key
    Path("key.p8").write_bytes(spelt(key, passphrase=b"open sesame"))
    shop.unset(f"{PREFIX}PASSWORD")
    variables = {
        "file": {"PRIVATE_KEY_FILE": "key.p8", "PRIVATE_KEY_FILE_PWD": "open sesame"},
        "old names": {"PRIVATE_KEY_PATH": "key.p8", "PRIVATE_KEY_PASSPHRASE": "open sesame"},
        "pem": {"PRIVATE_KEY": spelt(key).decode()},
        "one line": {"PRIVATE_KEY": spelt(key).decode().replace("\n", "\\n")},
        "base64": {"PRIVATE_KEY": b64encode(spelt(key, "DER")).decode()},
    }
    for name, value in variables[form].items():
        shop.set(PREFIX + name, value)

    assert shop.test()[0] == 0
    assert seen(shop)["login"][0]["AUTHENTICATOR"] == "SNOWFLAKE_JWT"


@slow
@pytest.mark.parametrize(("given", "sent"), [("", "PROGRAMMATIC_ACCESS_TOKEN"), ("oauth", "OAUTH")])
def test_a_token(shop, given, sent):
    shop.unset(f"{PREFIX}PASSWORD")
    shop.set(f"{PREFIX}TOKEN", "right-token")
    shop.set(f"{PREFIX}AUTHENTICATOR", given)

    assert shop.test()[0] == 0
    assert seen(shop)["login"][0]["AUTHENTICATOR"] == sent


@slow
def test_a_saved_connection(shop):
    shop.unset(f"{PREFIX}PASSWORD")
    shop.unset(f"{PREFIX}USERNAME")
    shop.set(
        f"{PREFIX}CONNECTIONS_FILE", write("c.toml", "[default]\nuser='saved'\npassword='right-password'")
    )

    assert shop.test()[0] == 0
    assert seen(shop)["login"][0]["LOGIN_NAME"] == "saved"


@slow
@pytest.mark.parametrize("name", ["PASSWORD", "TOKEN", "PRIVATE_KEY"])
def test_a_wrong_secret_is_refused_and_not_shown(shop, name):
    shop.set(PREFIX + name, "hunter2")
    code, said = shop.test()

    assert code == 2
    assert PREFIX in said
    assert "hunter2" not in said


@slow
def test_the_catalog_is_read_once_for_a_schema(shop, monkeypatch):
    from troth.engines.snowflake import Snowflake

    sent, execute = [], Snowflake._execute
    monkeypatch.setattr(Snowflake, "_execute", lambda self, sql: sent.append(sql) or execute(self, sql))

    assert shop.cli("test", shop.write(name="a.odcs.yaml"), shop.write(name="b.odcs.yaml")).code == 0
    assert sum("information_schema" in sql for sql in sent) == 1


@slow
def test_a_schema_too_large_for_one_query_is_read_in_parts(shop):
    shop.warehouse.execute("CREATE SCHEMA crowded")
    for name in ("a", "b", "c", "d", "orders"):
        shop.warehouse.execute(f"CREATE TABLE crowded.{name} AS SELECT NULL::INT AS id, 'a' AS status")

    assert shop.test(schema="crowded", status={"required": True})[0] == 0
    assert shop.test(schema="crowded", table="a", id={"required": True})[0] == 1


@slow
def test_a_masking_policy_matters_to_the_checks_that_read_its_column(shop):
    people = f"{shop.schema}.people"
    shop.warehouse.execute(
        f"CREATE TABLE {people} AS SELECT 1 AS id, 'a' AS status, '*' AS masked, '*' AS tagged"
    )
    shop.warehouse.execute(f"CREATE VIEW {shop.schema}.renamed AS SELECT id, masked AS status FROM {people}")

    def test(table, column):
        code, said = shop.test(table=table, rule=f"SELECT COUNT(*) FROM {{object}} WHERE {column} IS NULL")
        return code, "masking policy on the column" in said

    assert test("people", "status") == (0, False)
    assert test("people", "masked") == test("people", "tagged") == test("renamed", "status") == (2, True)


@slow
def test_only_strict_json_in_a_text_counts_as_json(shop):
    good = ['{"a": [1, -2.5e3, {"b": null}, []], "c": {}}', ' [ "it\'s \\u00e9 \\"", true ]\n', "0"]
    bad = ["{'a': 1}", "{a: 1}", '{"a": 1,}', "[1,,2]", "[NaN]", "[01]", '{"a": 1, 2: 3}', '["a\tb"]', "[1"]
    parsed = [f"{SNOWFLAKE.cast(SNOWFLAKE.text(text), 'JSON')} IS NOT NULL" for text in good + bad]

    with shop.warehouse.connection.cursor() as cursor:
        (found,) = cursor.execute(f"SELECT {', '.join(parsed)}").fetchall()

    assert [text for text, is_json in zip(good + bad, found, strict=True) if is_json] == good


@slow
def test_a_lost_connection_is_not_a_pass(shop):
    code, said = shop.test(rule="SELECT HANG_UP()")

    assert code == 2
    assert "connection to Snowflake was lost" in said


def login(environment=(), **keys):
    return Login.of(pinned_server(keys), Settings(dict(environment), 1))


@pytest.mark.parametrize(
    ("account", "host"),
    [
        ("MyOrg-my_account", "myorg-my-account.snowflakecomputing.com"),
        ("xy12345.eu-central-1.snowflakecomputing.com", "xy12345.eu-central-1.snowflakecomputing.com"),
    ],
)
def test_the_host_follows_from_the_account(account, host):
    assert login(account=account).host == host


@pytest.mark.parametrize("account", ["", "example.invalid/", "a@b", "a#"])
def test_an_account_cannot_name_another_host(account):
    with pytest.raises(Unreachable, match="account identifier"):
        login(account=account)


def test_a_contract_cannot_pick_the_role_or_move_a_given_account():
    server = replace(pinned_server({"account": "b", "host": "b.invalid", "role": "SYSADMIN"}), pinned=False)
    found = Login.of(server, Settings({f"{PREFIX}ACCOUNT": "a"}, 1))

    assert (found.host, found.role) == ("a.snowflakecomputing.com", None)


def test_credentials_leave_this_machine_only_over_tls_and_for_allowed_hosts():
    environment = {f"{PREFIX}PASSWORD": "x", f"{PREFIX}PROTOCOL": "http"}
    assert login(account="a").arguments(Settings(environment, 1))["protocol"] == "https"

    environment |= {
        f"{PREFIX}AUTHENTICATOR": "https://idp.invalid",
        "TROTH_ALLOWED_HOSTS": "a.snowflakecomputing.com",
    }
    with pytest.raises(Unreachable, match=r"idp\.invalid is not in"):
        login(account="a").arguments(Settings(environment, 1))


@slow
@pytest.mark.parametrize(
    ("listed", "promise", "code"),
    [
        ("ARRAY", {"logicalType": "array", "physicalType": "array(number)"}, 0),
        ("ARRAY", {"logicalType": "vector"}, 0),
        ("ARRAY", {"physicalType": "array(varchar)"}, 1),
        ("ARRAY", {"physicalType": "variant"}, 1),
        ("ARRAY", {"logicalType": "array", "items": {"logicalType": "integer", "logicalTypeOptions": {"minimum": 2}}}, 1),
        ("OBJECT", {"logicalType": "array"}, 1),
    ],
)  # fmt: skip
def test_columns_that_fakesnow_would_list_as_variant(shop, monkeypatch, listed, promise, code):
    from troth.engines import snowflake

    def as_listed(row, real=snowflake._type):
        return real({**row, "DATA_TYPE": row["DATA_TYPE"].replace("VARIANT", listed)})

    monkeypatch.setattr(snowflake, "_type", as_listed)
    shop.warehouse.execute(
        f"CREATE TABLE {shop.schema}.lists AS SELECT PARSE_JSON('[1, 2]') AS id, 'a' AS status"
    )

    assert shop.test(table="lists", id=promise)[0] == code


@slow
def test_a_table_in_another_database_of_the_account(shop):
    for sql in ("DATABASE landing", "SCHEMA landing.raw", "TABLE landing.raw.t AS SELECT 1 id, NULL status"):
        shop.warehouse.execute(f"CREATE {sql}")
    shop.warehouse.execute("USE DATABASE shop")

    code, said = shop.test(table="landing.raw.t", id={"required": True}, status={"required": True})
    assert code == 1
    assert "1 failed" in said
