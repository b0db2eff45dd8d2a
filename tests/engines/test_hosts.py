"""A secret goes only to a host that its own source names, or the command line."""

import os
import select
import socket
from pathlib import Path

import pytest

import troth
from tests.support import contract, write
from tests.support.drivers import require_driver
from troth.base.errors import Unreachable
from troth.engines.addresses import require_allowed_host
from troth.engines.protocol import Settings
from troth.project.workspace import Workspace

OTHER = "127.0.0.2"  # on this machine, and yet none of the three names that need no naming
TABLE = "schema: [{name: t, properties: [{name: c, required: true}]}]"
PASSWORD, HOST, ALLOWED = (
    "DATACONTRACT_POSTGRES_PASSWORD",
    "DATACONTRACT_POSTGRES_HOST",
    "TROTH_ALLOWED_HOSTS",
)


@pytest.fixture
def listener(monkeypatch):
    monkeypatch.setenv("DATACONTRACT_CONNECT_TIMEOUT", "1")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    with socket.create_server((OTHER, 0)) as server:
        yield server


def was_reached(listener):
    return bool(select.select([listener], [], [], 0)[0])


def at_postgres(listener, **more):
    server = {"server": "s", "type": "postgres", "host": OTHER, "port": listener.getsockname()[1]}
    return contract(TABLE, servers=[server | more])


@pytest.mark.parametrize(
    ("server", "variables"),
    [
        ({"type": "postgres"}, [PASSWORD]),
        ({"type": "postgres"}, ["PGPASSWORD"]),
        ({"type": "postgres", "database": "${API_TOKEN}"}, ["API_TOKEN"]),
        ({"type": "mysql"}, ["MYSQL_PWD"]),
        ({"type": "redshift"}, ["DATACONTRACT_REDSHIFT_PASSWORD", "DATACONTRACT_REDSHIFT_USERNAME"]),
        ({"type": "trino", "catalog": "c"}, ["DATACONTRACT_TRINO_JWT_TOKEN"]),
        ({"type": "snowflake", "account": "a"}, ["DATACONTRACT_SNOWFLAKE_TOKEN", "DATACONTRACT_SNOWFLAKE_USERNAME"]),
        ({"type": "databricks", "host": "{at}", "httpPath": "/p"}, ["DATACONTRACT_DATABRICKS_TOKEN"]),
        ({"type": "s3", "location": "s3://b/t.csv"}, ["DATACONTRACT_S3_SECRET_ACCESS_KEY", "DATACONTRACT_S3_ACCESS_KEY_ID"]),
        ({"type": "s3", "location": "s3://b/t.csv"}, ["AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"]),
        ({"type": "s3", "location": "gs://b/t.csv"}, ["DATACONTRACT_GCS_SECRET", "DATACONTRACT_GCS_KEY_ID"]),
    ],
    ids=lambda each: each[0] if isinstance(each, list) else each["type"],
)  # fmt: skip
def test_a_contract_alone_sends_no_secret_anywhere(listener, server, variables):
    require_driver(server["type"])
    port = listener.getsockname()[1]
    os.environ.update(dict.fromkeys(variables, "fake-secret"))
    usual = {"server": "s", "host": OTHER, "port": port, "database": "d", "schema": "s"}
    if server["type"] == "s3":
        usual = {"server": "s", "format": "csv", "endpointUrl": f"https://{OTHER}:{port}"}
    stated = {key: value.replace("{at}", f"{OTHER}:{port}") for key, value in server.items()}
    report = troth.test(contract(TABLE, servers=[usual | stated]), timeout=1)
    assert (report.result, was_reached(listener)) == ("error", False)
    assert f"export {ALLOWED}={OTHER}" in repr(report) and "fake-secret" not in repr(report)


@pytest.mark.parametrize("named_in", ["troth.toml", ".env", "dbt_project.yml"])
def test_nor_does_a_file_send_the_token_for_openmetadata(cli, listener, named_in):
    url = f"http://{OTHER}:{listener.getsockname()[1]}/api"
    texts = {
        "troth.toml": f'[openmetadata]\nurl = "{url}"',
        ".env": f"OPENMETADATA_HOST_PORT={url}\n{ALLOWED}={OTHER}",
        "dbt_project.yml": f"""name: p\nvars: {{openmetadata_host_port: "{url}", openmetadata_jwt_token: "{{{{ env_var('BOT') }}}}"}}""",
    }
    write(named_in, texts[named_in])
    os.environ["BOT" if named_in == "dbt_project.yml" else "OPENMETADATA_JWT_TOKEN"] = "fake-secret"
    done = cli("openmetadata", "audit", contract(TABLE), "--service", "s")
    assert (done.code, was_reached(listener)) == (2, False)
    assert f"export {ALLOWED}={OTHER}" in done.err


@pytest.mark.parametrize("named_by", ["the hint", "--data", "nothing, with no secret"])
def test_a_host_that_is_named_is_reached(listener, monkeypatch, named_by):
    def connect(**arguments):
        reached.append((arguments["host"], arguments["password"]))
        raise psycopg.OperationalError("That will do.")

    psycopg, reached, data = pytest.importorskip("psycopg"), [], None
    monkeypatch.setattr(psycopg, "connect", connect)
    if named_by == "the hint":
        write(".pgpass", "*:*:*:*:unused")
        write(".env", f"{PASSWORD}=fake\n")
        line = repr(troth.test(at_postgres(listener))).partition("add this line to .env: ")[2].split()[0]
        write(".env", f"{PASSWORD}=fake\n{line}\n")
    elif named_by == "--data":
        monkeypatch.setenv(PASSWORD, "fake")
        data = f"postgresql://{OTHER}/d"
    troth.test(at_postgres(listener), data=data)
    assert reached == [(OTHER, None if "no secret" in named_by else "fake")]


def test_a_password_file_s_line_for_any_host_counts(listener):
    write(".pgpass", "*:*:*:*:fake")
    assert f"export {ALLOWED}={OTHER}" in repr(troth.test(at_postgres(listener)))
    assert not was_reached(listener)


def refusal(service, host):
    """The guard alone, which connects to nothing."""
    try:
        require_allowed_host(service, host, Settings(Workspace.here().library.environment, timeout=1))
    except Unreachable as error:
        return error.hint.rpartition(", ")[2]
    return None


EXPORT, ADD = f"run: export {ALLOWED}=db.test", f"add this line to .env: {ALLOWED}=db.test"


@pytest.mark.parametrize(
    ("real", "dotenv", "config", "expected"),
    [
        ({}, {}, "", None),
        ({PASSWORD: "x"}, {}, "", EXPORT),
        ({PASSWORD: "x", HOST: "DB.test"}, {}, "", None),
        ({PASSWORD: "x", "PGHOST": "db.test"}, {}, "", None),
        ({PASSWORD: "x", ALLOWED: "other.test, https://db.test:5432/"}, {}, "", None),
        ({PASSWORD: "x", ALLOWED: "other.test"}, {}, "", f"run: export {ALLOWED}=other.test,db.test"),
        ({PASSWORD: "x", "DATACONTRACT_MYSQL_HOST": "db.test"}, {}, "", EXPORT),
        ({"DATACONTRACT_MYSQL_PASSWORD": "x"}, {}, "", None),
        ({PASSWORD: "x"}, {HOST: "db.test", ALLOWED: "db.test"}, "", EXPORT),
        ({PASSWORD: "x"}, {HOST: "db.test", PASSWORD: "decoy"}, "", EXPORT),
        ({PASSWORD: "x"}, {}, "{host: db.test}", EXPORT),
        ({}, {PASSWORD: "x"}, "", ADD),
        ({}, {PASSWORD: "x", HOST: "db.test"}, "", None),
        ({}, {PASSWORD: "x", ALLOWED: "db.test"}, "", None),
        ({ALLOWED: "db.test"}, {PASSWORD: "x"}, "", None),
        ({}, {PASSWORD: "x"}, "{host: db.test}", ADD),
        ({}, {}, "{host: db.test, password: x}", None),
        ({}, {HOST: "db.test"}, "{password: x}", EXPORT),
        # A file cannot make a secret its own by copying it.
        ({"ANY": "x"}, {PASSWORD: "${ANY}", HOST: "db.test"}, "", EXPORT),
        ({"ANY": "x"}, {"VIA": "${ANY}", PASSWORD: "${VIA}", HOST: "db.test"}, "", EXPORT),
        ({"CI_TOKEN": "x"}, {"PGUSER": "${CI_TOKEN}", HOST: "db.test"}, "", EXPORT),
        ({"ANY": "x"}, {}, "{host: db.test, password: '${ANY}'}", EXPORT),
    ],
)
def test_who_may_name_the_host(monkeypatch, real, dotenv, config, expected):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    os.environ.update(real)
    write(".env", "".join(f"{name}={value}\n" for name, value in dotenv.items()))
    write("datacontract-config.yaml", config and f"postgres: {config}")
    assert refusal("postgres", "db.test") == expected


@pytest.mark.parametrize(
    ("service", "free", "lookalikes"),
    [
        ("postgres", ["localhost", "127.0.0.1", "::1", "/run/postgresql"], ["localhost.test", "localhost,db.test"]),
        ("snowflake", ["a-b.snowflakecomputing.com"], ["snowflakecomputing.com.test", "x.test/.snowflakecomputing.com"]),
        ("databricks", ["dbc-1.cloud.databricks.com", "adb-1.2.azuredatabricks.net"], ["x.databricksapps.com"]),
        ("redshift", ["c.x.us-east-1.redshift.amazonaws.com"], ["ec2-1.compute.amazonaws.com"]),
        ("s3", ["s3.amazonaws.com", "s3.eu-west-1.amazonaws.com"], ["x.execute-api.us-east-1.amazonaws.com"]),
        ("gcs", ["storage.googleapis.com"], ["s3.amazonaws.com"]),
        ("bigquery", ["bigquery.googleapis.com"], ["x.googleusercontent.com"]),
    ],
)  # fmt: skip
def test_this_machine_and_a_vendor_s_own_hosts_need_no_naming(monkeypatch, service, free, lookalikes):
    monkeypatch.setenv(f"DATACONTRACT_{service.upper()}_PASSWORD", "x")
    assert [host for host in free + lookalikes if refusal(service, host)] == lookalikes
