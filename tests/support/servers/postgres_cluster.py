"""A throwaway PostgreSQL cluster on loopback."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.servers.loopback import HOST, free_port

INSTALL_HINT = "PostgreSQL's server binaries are missing: apt-get install postgresql libpq-dev"

# Every role but the superuser needs its password, so that a wrong one can be tested.
ACCESS_RULES = f"""\
host all postgres {HOST}/32 trust
host all all      {HOST}/32 scram-sha-256
"""
SETTINGS = f"""
listen_addresses = '{HOST}'
unix_socket_directories = ''
password_encryption = 'scram-sha-256'
timezone = 'UTC'
fsync = off
synchronous_commit = off
full_page_writes = off
"""


@dataclass(frozen=True)
class Cluster:
    port: int
    host: str = HOST

    def connect(self, **overrides):
        """Connect in autocommit mode, as the superuser unless told otherwise."""
        import psycopg

        defaults = {"host": self.host, "port": self.port, "user": "postgres", "dbname": "postgres"}
        with _without_libpq_variables():
            return psycopg.connect(**{**defaults, "autocommit": True, **overrides})


def find_binaries():
    """The folder that holds `initdb` and `pg_ctl`, or None."""
    if not shutil.which("pg_config"):
        return None
    done = subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True, check=False)
    folder = Path(done.stdout.strip())
    return folder if done.returncode == 0 and (folder / "initdb").exists() else None


@contextmanager
def running(binaries, more_settings=""):
    """Start a cluster, yield it, and remove it."""
    user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory(prefix="troth-postgres-") as home:
        data, log = Path(home, "data"), Path(home, "log")
        if user:
            shutil.chown(home, user)

        def call(program, *args):
            command = [binaries / program, "-D", data, *args]
            with _without_libpq_variables():
                done = subprocess.run(command, user=user, cwd=home, capture_output=True, text=True)
            if done.returncode:
                logged = log.read_text() if log.exists() else ""
                raise RuntimeError(f"{program} failed:\n{done.stderr}{logged}")

        call("initdb", "--no-sync", "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C.UTF-8")
        (data / "pg_hba.conf").write_text(ACCESS_RULES)
        with (data / "postgresql.conf").open("a") as settings:
            settings.write(SETTINGS + more_settings)
        port = free_port()
        call("pg_ctl", "-l", log, "-o", f"-p {port}", "start")
        try:
            yield Cluster(port)
        finally:
            call("pg_ctl", "-m", "immediate", "stop")


@contextmanager
def _without_libpq_variables():
    """Session fixtures run before the environment is cleared, and PGHOSTADDR would redirect them."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("PG")}
    try:
        yield
    finally:
        os.environ.update(hidden)
