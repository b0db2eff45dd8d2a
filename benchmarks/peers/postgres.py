"""A PostgreSQL cluster on loopback that holds TPC-H, with no indexes or constraints."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.peers import tpch
from benchmarks.peers.home import HOME, duckdb, note

SETTINGS = "-c listen_addresses=127.0.0.1 -c unix_socket_directories= -c shared_buffers=2GB -c fsync=off"
# The server refuses to run as root, and its own user cannot enter root's home.
USER = "postgres" if os.geteuid() == 0 else None
FOLDER = Path(tempfile.gettempdir(), "troth-tpch-postgres") if USER else HOME / "tpch" / "postgres"
LOG = FOLDER / "log"
CREDENTIALS = {"DATACONTRACT_POSTGRES_USERNAME": "postgres", "DATACONTRACT_POSTGRES_PASSWORD": "unused"}


@dataclass(frozen=True)
class Cluster:
    """It has the databases `tpch` and `faulty`."""

    port: int

    def sql(self, database: str, *commands: str) -> str:
        place = ("-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres", "-d", database)
        each = (part for command in commands for part in ("-c", command))
        return _call("psql", "-qAtX", "-v", "ON_ERROR_STOP=1", *place, *each, user=None)

    def warm(self, database: str) -> None:
        """Or the tool that goes first would fill the caches for the other."""
        self.sql(database, *(f"SELECT count(*) FROM {table}" for table in tpch.TABLES))


@contextmanager
def running(with_tpch: bool = True) -> Iterator[Cluster]:
    data, loaded = FOLDER / "data", FOLDER / "loaded"
    if not loaded.exists():
        shutil.rmtree(FOLDER, ignore_errors=True)
        FOLDER.mkdir(parents=True)
        if USER:
            shutil.chown(FOLDER, USER)
        _call("initdb", "-D", data, "-A", "trust", "-U", "postgres", "-E", "UTF8", "--locale=C.UTF-8")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        cluster = Cluster(probe.getsockname()[1])
    _call("pg_ctl", "-D", data, "-l", LOG, "-o", f"-p {cluster.port} {SETTINGS}", "start")
    try:
        if with_tpch and not loaded.exists():
            _load(cluster)
            loaded.touch()
        yield cluster
    finally:
        _call("pg_ctl", "-D", data, "-m", "fast", "stop")


def _load(cluster: Cluster) -> None:
    note(f"Loading {FOLDER}")
    cluster.sql("postgres", "CREATE DATABASE tpch")
    with tempfile.TemporaryDirectory() as folder:
        rows, columns = Path(folder, "rows.csv"), Path(folder, "columns.txt")
        for table in tpch.TABLES:
            source = f"FROM '{tpch.parquet() / table}.parquet'"
            listed = f"SELECT string_agg(column_name || ' ' || column_type, ', ') FROM (DESCRIBE {source})"
            plain = "FORMAT csv, HEADER false, QUOTE '', DELIMITER '|'"
            duckdb(":memory:", f"COPY ({source}) TO '{rows}'; COPY ({listed}) TO '{columns}' ({plain})")
            create = f"CREATE TABLE {table} ({columns.read_text()})"
            cluster.sql(
                "tpch", "BEGIN", create, rf"\copy {table} FROM '{rows}' (FORMAT csv, HEADER, FREEZE)", "END"
            )
    cluster.sql("tpch", "VACUUM ANALYZE")
    cluster.sql("postgres", "CREATE DATABASE faulty TEMPLATE tpch STRATEGY file_copy")
    cluster.sql("faulty", tpch.FAULTS, "VACUUM ANALYZE")


def _call(name: str, *arguments: object, user: str | None = USER) -> str:
    if not shutil.which("pg_config"):
        raise SystemExit("PostgreSQL's server binaries are missing: apt-get install postgresql libpq-dev")
    binaries = Path(subprocess.check_output(["pg_config", "--bindir"], text=True).strip())
    environment = {key: value for key, value in os.environ.items() if not key.startswith("PG")}
    command = [binaries / name, *map(str, arguments)]
    done = subprocess.run(command, user=user, cwd=FOLDER, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{name} failed: {done.stderr}")
    return done.stdout
