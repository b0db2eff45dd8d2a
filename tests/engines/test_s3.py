"""Object stores, against a real S3 server on loopback."""

import gzip
import json
import os
import socket
import sys
import threading
import uuid
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import duckdb
import pytest

import troth
from tests.conformance import suite
from tests.conformance.verdict import REPORT, Verdict
from tests.support import contract
from tests.support.files import ANN_AND_ZOE, cases, snapshot, source, write, write_parquet
from tests.support.servers import s3_server
from tests.support.servers.s3_server import BUCKET, HOST, SECRET
from troth.base.errors import Changed, QueryRefused, TrothError
from troth.engines.protocol import Settings
from troth.sql.relation import Absent

pytest.importorskip("botocore", reason="botocore is missing: pip install 'troth[s3]'")
pytestmark = pytest.mark.slow
PLAIN = "id,name\n1,Ann\n2,Zoë\n"
POSITIVE = (
    "schema: [{name: t, properties: [{name: id, logicalType: integer, logicalTypeOptions: {minimum: 0}}]}]"
)
WIDE = "SELECT range AS id, md5(range::TEXT) || sha256(range::TEXT) AS ballast FROM range(60000)"


@pytest.fixture(scope="module")
def store():
    if not s3_server.PROGRAM.exists():
        pytest.skip(s3_server.INSTALL_HINT)
    with s3_server.running() as running:
        yield running


class Folder:
    """A test's own part of the bucket."""

    def __init__(self, store):
        self.store, self.name, self.endpoint = store, uuid.uuid4().hex, store.endpoint
        self.url = f"s3://{BUCKET}/{self.name}"

    def upload(self):
        self.store.upload(Path(), self.name)

    def keys(self, path, **more):
        return {"type": "s3", "location": f"{self.url}/{path}", "endpointUrl": self.endpoint, **more}

    def contract(self, path, body=POSITIVE, **more):
        return contract(body, servers=[{"server": "s", **self.keys(path, **more)}])

    def snapshot(self, path, **more):
        return snapshot(source(None, **self.keys(path, **more)), settings=Settings(os.environ, timeout=60))


@pytest.fixture
def folder(store, monkeypatch):
    for name, value in store.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda seconds: None)  # between attempts
    return Folder(store)


class Relay:
    """A wire to the store that counts what comes back, and that goes dead after so many bytes."""

    def __init__(self, port):
        self.received, self.most = 0, float("inf")
        self.listener = socket.create_server((HOST, 0))
        self.endpoint = f"http://{HOST}:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, args=[port], daemon=True).start()

    def _accept(self, port):
        with suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.create_connection((HOST, port))
                for ends in ((near, far, 0), (far, near, 1)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, origin, target, weight):
        with suppress(OSError), origin:
            while (data := origin.recv(1 << 16)) and self.received < self.most:
                self.received += weight * len(data)
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def relay(folder):
    relay = Relay(folder.store.port)
    folder.endpoint = relay.endpoint
    with relay.listener:
        yield relay


@pytest.mark.parametrize(
    "case", [pytest.param(case, id=case.id) for case in suite.cases() if case.engine == suite.FILES]
)
def test_the_cases_of_local_files_get_their_verdicts(case, folder, cli):
    keys = dict(case.server)
    path = keys.pop("path")
    case = replace(case, server={**keys, **folder.keys(path)})
    written = case.write_for(Path(), lambda schema: {})
    if case.sql:
        duckdb.connect().execute(case.sql.replace("@DIR@", Path.cwd().as_posix()))
    folder.upload()
    done = cli("test", written, "--output", REPORT, *case.args)
    assert Verdict.read(done.code, done.out, Path()).fault(case) is None, done.out


TREE = {
    "one.csv": PLAIN,
    "data [old]/é #1?.csv": PLAIN,
    "t/a.csv": "id,name\n1,Ann\n",
    "t/deep/er/b.CSV.gz": gzip.compress("id;name\n2;Zoë\n".encode("cp1252")),
    "t/_SUCCESS": "",
    "t/.hidden.csv": "id\nno\n",
    "t/_temporary/c.csv": "id\nno\n",
    "t_old/a.csv": "id,name\n9,Old\n",
    "hive/year=2024/day=a%20b/0.jsonl": '{"id": 1}\n',
    "hive/year=2025/day=c/0.jsonl": '{"id": 2}\n'.encode("utf-16"),
}
PATHS = [
    "one.csv",
    "o?e.csv",
    "data [old]",
    "data [old]/é #1?.csv",
    "data */*.csv",
    "{table}",
    "t/",
    "t/*.csv",
]
PATHS += ["t*/a.csv", "t/**/*.gz", "t/[ab].csv", "t/d*", "t_old/*", "hive", "hive/year=2024", "hive/*/*/*"]
PATHS += ["on", "t/*.json", "nothing/**"]


def test_a_location_means_what_the_same_path_does(folder):
    def seen(engine, found):
        if isinstance(found, Absent):
            return None
        assert not isinstance(found, TrothError), found
        left_out = [name in str(found.notes) for name in (".hidden.csv", "_temporary")]
        return list(found.columns), sorted(engine.fetch(f"FROM {found.sql}")), left_out

    write(TREE)
    folder.upload()
    folder.store.put(f"{folder.name}/t/deep/", b"")  # as a console marks a folder
    locations = [source(None, table="t", **folder.keys(path)) for path in PATHS]
    for path, location in zip(PATHS, locations, strict=True):
        with snapshot(source(path)) as local, snapshot(location, settings=Settings(os.environ, 60)) as remote:
            assert seen(*remote) == seen(*local), path


def test_messages_and_sql_name_the_object(folder, cli):
    write({"good.csv": "id\n-1\n", "bad.csv": "id,name\n1,a,b\n"})
    folder.upload()
    assert f"read_csv('{folder.url}/good.csv'" in cli("test", folder.contract("good.csv"), "-v").out
    assert f"{folder.url}/bad.csv, line 2" in " ".join(cli("test", folder.contract("bad.csv")).out.split())


def test_parquet_is_read_in_place(folder, relay, cli):
    write_parquet({"t/0.parquet": WIDE, "t/1.parquet": "SELECT -1::BIGINT AS id, '' AS ballast"})
    folder.upload()
    done = cli("test", folder.contract("t/*.parquet"))
    assert (done.code, "1 bad row in 60,001" in done.out) == (1, True), done.out
    assert relay.received < Path("t/0.parquet").stat().st_size / 5


def test_a_damaged_object_breaks_the_contract(folder, cli):
    write({"t.parquet": "PAR1 and no more", "empty.parquet": ""})
    folder.upload()
    for name in ("t.parquet", "empty.parquet"):
        done = cli("test", folder.contract(name))
        assert (done.code, "is not Parquet" in " ".join(done.out.split())) == (1, True), done.out


def test_a_delta_table(folder, relay):
    from tests.support.delta import delete_rows, save, with_vectors

    delete_rows(with_vectors()[0], [0, 2])
    save({"id": [7], "p": ["d"]}).create_checkpoint()
    save({"id": [8], "p": ["d"]}).delete("p = 'c'")
    folder.upload()
    with folder.snapshot("t") as (engine, _):
        assert engine.fetch("FROM t ORDER BY id") == [(2, "a %/b"), (7, "d"), (8, "d")]
    for path in ("t", "t/p=d", "t/**/*.parquet", "*"):
        with folder.snapshot(path, format="parquet") as (_, found):
            assert "is a Delta table" in found.message


def test_a_workbook(folder):
    from tests.support.excel import PLAIN, save

    save(PLAIN)
    folder.upload()
    with folder.snapshot("*.xlsx") as (engine, found):
        assert engine.fetch(f"FROM {found.sql}") == ANN_AND_ZOE


def test_data_takes_a_url_and_a_profile_drafts_its_server(folder, cli, monkeypatch):
    write({"t.csv": PLAIN})
    folder.upload()
    monkeypatch.setenv("DATACONTRACT_S3_ENDPOINT_URL", folder.endpoint)
    assert cli("test", contract(POSITIVE, servers=()), "--data", f"{folder.url}/{{table}}.csv").code == 0
    assert cli("profile", f"{folder.url}/t.csv", "--output", "t.odcs.yaml").code == 0
    assert cli("test", "t.odcs.yaml").code == 0


def test_gcs_has_keys_of_its_own(folder, cli, monkeypatch):
    write({"t.csv": PLAIN})
    folder.upload()
    path = folder.contract("t.csv", location=f"gs://{BUCKET}/{folder.name}/t.csv")
    refused = cli("test", path)  # although the variables for S3 would do
    assert (refused.code, "Set DATACONTRACT_GCS_KEY_ID" in " ".join(refused.out.split())) == (2, True)
    monkeypatch.setenv("DATACONTRACT_GCS_KEY_ID", "reader")
    monkeypatch.setenv("DATACONTRACT_GCS_SECRET", SECRET)
    assert cli("test", path).code == 0


def test_the_other_sources_of_credentials(folder, cli, monkeypatch):
    write(
        {
            "t.csv": PLAIN,
            "credentials": f"[work]\naws_access_key_id = reader\naws_secret_access_key = {SECRET}",
        }
    )
    folder.upload()
    folder.store.put("t.csv", PLAIN.encode(), s3_server.PUBLIC_BUCKET)
    monkeypatch.setenv("DATACONTRACT_S3_ACCESS_KEY_ID", "getter")  # which may not list
    assert cli("test", folder.contract("t.csv")).code == 0
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"):
        monkeypatch.delenv(f"DATACONTRACT_S3_{name}")
    assert cli("test", folder.contract("", location=f"s3://{s3_server.PUBLIC_BUCKET}/t.csv")).code == 0
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials")
    monkeypatch.setenv("AWS_PROFILE", "work")
    assert cli("test", folder.contract("t.csv")).code == 0


def could_not_tell(done):
    assert done.code == 2, done.out
    assert "FAILED" not in done.out
    assert SECRET not in done.out + done.err
    return " ".join((done.out + done.err).split())


KEY, SECRET_KEY = "DATACONTRACT_S3_ACCESS_KEY_ID", "DATACONTRACT_S3_SECRET_ACCESS_KEY"


@pytest.mark.parametrize(
    ("variables", "keys", "message"),
    cases(
        {
            "wrong secret": (
                {SECRET_KEY: f"not-{SECRET}"},
                {},
                "refused the credentials (SignatureDoesNotMatch)",
            ),
            "unknown key": ({KEY: "nobody"}, {}, "refused the credentials (InvalidAccessKeyId)"),
            "half a key": ({SECRET_KEY: ""}, {}, f"but {SECRET_KEY} is not"),
            "key on two lines": ({KEY: f"reader\n{SECRET}"}, {}, "odd character"),
            "no key": ({KEY: "", SECRET_KEY: ""}, {}, "No credentials were found"),
            "no profile": ({KEY: "", SECRET_KEY: "", "AWS_PROFILE": "gone"}, {}, "(gone) could not be found"),
            "may not list": ({KEY: "getter"}, {}, "may not list"),
            "may not read": ({KEY: "lister"}, {}, "may not read"),
            "no bucket": ({}, {"location": "s3://absent/t"}, "has no bucket absent"),
            "no URL": ({}, {"location": "lake/t"}, "starts with s3://"),
            "odd region": ({"DATACONTRACT_S3_REGION": "a/b"}, {}, "cannot be set up"),
        }
    ),
)
def test_no_access_is_never_a_verdict(variables, keys, message, folder, cli, monkeypatch):
    write_parquet({"t/0.parquet": "SELECT 1 AS id"})
    folder.upload()
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert message in could_not_tell(cli("test", folder.contract("t", **keys)))


def test_a_store_that_is_down(folder, cli):
    folder.endpoint = f"http://{HOST}:{s3_server.free_ports(1)[0]}"
    assert f"{folder.endpoint} did not answer" in could_not_tell(cli("test", folder.contract("t")))


def test_tls_to_a_store_that_has_none(folder, cli):
    folder.endpoint = folder.endpoint.replace("http:", "https:")
    assert "No secure connection" in could_not_tell(cli("test", folder.contract("t")))


@pytest.mark.parametrize("page", [b"<html><body>Log in</body></html>", b"Log in", b""])
def test_a_web_page_is_not_an_empty_bucket(page, folder, cli):
    class Console(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(page)

    with ThreadingHTTPServer((HOST, 0), Console) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        folder.endpoint = f"http://{HOST}:{server.server_port}"
        done = cli("test", folder.contract("t"))
        server.shutdown()
    assert "the store's console" in could_not_tell(done)


@pytest.mark.parametrize(("name", "most"), [("t.parquet", 5_000), ("t.parquet", 100_000), ("t.csv", 100_000)])
def test_a_store_that_goes_away(name, most, folder, relay, cli):
    write_parquet({"t.parquet": WIDE})
    write({"t.csv": "id\n" + "1\n" * 200_000})
    folder.upload()
    relay.most = most
    assert "did not answer a request to read" in could_not_tell(cli("test", folder.contract(name)))


def test_an_object_that_is_replaced_during_the_run(folder):
    write_parquet({"t.parquet": WIDE})
    folder.upload()
    with folder.snapshot("t.parquet") as (engine, _):
        write_parquet({"t.parquet": WIDE.replace("range AS", "range + 1 AS")})
        folder.upload()
        with pytest.raises(Changed, match="changed while it was read"):
            engine.fetch("SELECT sum(id) FROM t")


def test_only_allowed_hosts_are_contacted(folder, relay, cli, monkeypatch):
    write({"t.csv": PLAIN})
    folder.upload()
    path = folder.contract("t.csv")
    monkeypatch.setenv("TROTH_ALLOWED_HOSTS", "localhost")
    assert f"{HOST} is not in TROTH_ALLOWED_HOSTS" in could_not_tell(cli("test", path))
    disguised = folder.contract("t.csv", endpointUrl=relay.endpoint.replace("//", "//localhost@"))
    assert "not a plain URL" in could_not_tell(cli("test", disguised))

    monkeypatch.setenv("TROTH_ALLOWED_HOSTS", "127.0.0.2")  # it stands for a host across a network
    in_clear = folder.contract("t.csv", endpointUrl=relay.endpoint.replace(HOST, "127.0.0.2"))
    assert "without TLS" in could_not_tell(cli("test", in_clear))

    monkeypatch.setenv("TROTH_ALLOWED_HOSTS", HOST)
    monkeypatch.setenv("DATACONTRACT_S3_ENDPOINT_URL", folder.store.endpoint)  # it wins over the contract's
    assert cli("test", folder.contract("t.csv")).code == 0
    assert relay.received == 0


def test_sql_reaches_the_tables_own_objects_and_no_more(folder, relay):
    write({"t/a.csv": PLAIN, "t/b.csv": PLAIN, "t/.hidden.csv": PLAIN, "other.csv": PLAIN})
    folder.upload()
    with folder.snapshot("t/*.csv") as (engine, _):
        before = relay.received
        assert engine.fetch(f"SELECT count(*) FROM read_csv('{folder.url}/t/*.csv')") == [(4,)]
        others = ["other.csv", "t/.hidden.csv", "t/../other.csv", "**"]
        for url in [
            *(f"{folder.url}/{name}" for name in others),
            f"{relay.endpoint}/x",
            Path("other.csv").resolve(),
        ]:
            with pytest.raises(QueryRefused):
                engine.fetch(f"FROM read_text('{url}')")
        assert SECRET not in json.dumps(engine.fetch("SELECT value FROM duckdb_settings()"))
        assert relay.received == before


def test_an_object_joins_a_local_file(folder):
    write({"t.csv": PLAIN})
    folder.upload()
    both = source(None, **folder.keys("t.csv")), source("t.csv", table="u")
    with snapshot(*both, settings=Settings(os.environ, 60)) as (engine, *_):
        assert engine.fetch("SELECT count(*) FROM t JOIN u USING (id)") == [(2,)]


def test_a_missing_extra_gives_its_install_command(folder, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec", None)
    assert "pip install 'troth[s3]'" in could_not_tell(cli("test", folder.contract("t")))


def test_objects_have_a_time_and_only_new_ones_are_read(folder):
    def run(name, id):
        write({f"t/{name}.csv": f"id\n{id}\n"})
        folder.upload()
        return troth.test(incremental=True).runs[0]

    folder.contract(
        "t/*.csv", f"{POSITIVE}\nslaProperties: [{{property: latency, value: 1, unit: h}}]", format="csv"
    )
    runs = [run("a", -1), run("b", 1), run("a", 2)]
    assert [(each.result, each.rows_read) for each in runs] == [("failed", 1), ("failed", 1), ("passed", 2)]
    assert any("by the time of its newest file" in each.reason for each in runs[-1].outcomes)
