"""A throwaway Trino on loopback, with the memory connector. Over HTTPS it asks for a password or a token."""

import base64
import hashlib
import hmac
import json
import secrets
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.servers.loopback import HOST, INSTALLED, certificate, free_port, serving

JAVA = INSTALLED / "trino" / "bin" / "java"
HOME = INSTALLED / "trino" / "opt" / "trino-server"
INSTALL_HINT = "Trino's server is missing: scripts/install/trino.sh"
USER, PASSWORD = "ada", "correct horse"

# Thousands of tiny queries: the optimising compiler and a concurrent collector cost more than they save.
JVM = "-Xmx2G -Xmn1G -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256M -XX:-UsePerfData"
JVM += " -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote -XX:ActiveProcessorCount=1 -Xms2G -XX:MetaspaceSize=512M"
SETTINGS = """
node.environment=test
node.bind-ip={host}
node.internal-address={host}
discovery.uri=http://{host}:{port}
plugin.dir=plugin
http-server.log.enabled=false
http-server.http.port={port}
http-server.https.enabled=true
http-server.https.port={secure_port}
http-server.https.keystore.path=keys.pem
http-server.authentication.type=PASSWORD,JWT
http-server.authentication.jwt.key-file=token.key
http-server.authentication.allow-insecure-over-http=true
internal-communication.shared-secret={secret}
web-ui.enabled=false
task.concurrency=1
task.info.max-age=3s
task.info-update-interval=10s
task.status-refresh-max-wait=10s
task.per-operator-cpu-timer-enabled=false
query.max-history=20
query.min-expire-age=5s
query.max-hash-partition-count=1
query.min-hash-partition-count=1
query-results.compression-enabled=false
enable-dynamic-filtering=false
statistics-precalculation-for-pushdown.enabled=false
scale-writers=false
task.scale-writers.enabled=false
redistribute-writes=false
"""
ACCESS = {
    "tables": [
        {"user": "guest", "table": "private", "privileges": []},
        {"user": "guest", "table": "guarded", "privileges": ["SELECT"], "filter": "c IS NOT NULL"},
        {
            "user": "guest",
            "table": "masked",
            "privileges": ["SELECT"],
            "columns": [{"name": "c", "mask": "0"}],
        },
        {"privileges": ["SELECT", "INSERT", "DELETE", "OWNERSHIP", "GRANT_SELECT"]},
    ]
}


@dataclass(frozen=True)
class Trino:
    port: int
    secure_port: int
    certificate: Path
    token: str
    host: str = HOST

    @property
    def keys(self):
        return {"type": "trino", "host": self.host, "port": self.port, "catalog": "memory"}

    def execute(self, sql, schema=None):
        import trino

        with trino.dbapi.connect(
            self.host, self.port, "admin", catalog="memory", schema=schema, timezone="UTC"
        ) as connection:
            return connection.cursor().execute(sql).fetchall()


@contextmanager
def running():
    with tempfile.TemporaryDirectory(prefix="troth-trino-") as name:
        folder, key = Path(name), secrets.token_bytes(32)
        public, private = certificate(folder)
        server = Trino(free_port(), free_port(), public, _token(key))
        salt = secrets.token_bytes(16)
        digest = hashlib.pbkdf2_hmac("sha1", PASSWORD.encode(), salt, 1000)
        files = {
            "etc/config.properties": SETTINGS.format(secret=secrets.token_hex(32), **vars(server)),
            "etc/catalog/memory.properties": "connector.name=memory\nmemory.splits-per-node=1",
            "etc/password-authenticator.properties": "password-authenticator.name=file\nfile.password-file=passwords",
            "etc/access-control.properties": "access-control.name=file\nsecurity.config-file=access.json",
            "access.json": json.dumps(ACCESS),
            "passwords": f"{USER}:1000:{salt.hex()}:{digest.hex()}",
            "token.key": base64.b64encode(key).decode(),
            "keys.pem": private.read_text() + public.read_text(),
        }
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text)
        (folder / "plugin").mkdir()
        for plugin in ("memory", "password-authenticators"):
            (folder / "plugin" / plugin).symlink_to(HOME / "plugin" / plugin)
        command = [JAVA, *JVM.split(), "-Dfile.encoding=UTF-8", "-Djdk.attach.allowAttachSelf=true"]
        command += [
            "-Dconfig=etc/config.properties",
            "-cp",
            HOME / "lib" / "*",
            "io.trino.server.TrinoServer",
        ]
        with serving(command, folder, ready="SERVER STARTED"):
            _wait_for_a_node(server)
            yield server


def _wait_for_a_node(server):
    """Trino says that it has started before it has found its own node, and until then runs no query on a table."""
    import trino

    for _ in range(120):
        try:
            return server.execute("create table memory.default.ready as select 1 c")
        except trino.exceptions.TrinoQueryError as error:
            if error.error_name not in ("NO_NODES_AVAILABLE", "SERVER_STARTING_UP"):
                raise
        time.sleep(0.5)
    raise TimeoutError("Trino found no node within a minute.")


def _token(key):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    claims = b".".join(encoded(json.dumps(part).encode()) for part in ({"alg": "HS256"}, {"sub": USER}))
    return (claims + b"." + encoded(hmac.digest(key, claims, "sha256"))).decode()
