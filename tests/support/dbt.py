"""dbt projects for tests, and the real dbt to run on them."""

import atexit
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest
import yaml

from tests.support import write
from tests.support.servers import warm_dbt
from tests.support.servers.loopback import INSTALLED

PROGRAMS = Path(sys.executable).parent
DUCKDB_TARGET = {"type": "duckdb", "path": "data.duckdb"}
QUIET = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}


def postgres_target(cluster, database):
    """A target on a new, empty database."""
    with cluster.connect() as connection:
        connection.execute(f"drop database if exists {database} with (force)")
        connection.execute(f"create database {database}")
    place = {"host": cluster.host, "port": cluster.port, "dbname": database, "schema": "main"}
    return {"type": "postgres", "user": "postgres", "password": "", **place}


def project(files=(), target=DUCKDB_TARGET, **settings):
    """A dbt project in the working directory."""
    write("dbt_project.yml", yaml.safe_dump({"name": "shop", "profile": "shop", **settings}))
    write("profiles.yml", yaml.safe_dump({"shop": {"target": "dev", "outputs": {"dev": target}}}))
    for name, text in dict(files).items():
        write(name, text)


def use_dbt(release="current"):
    """Put a release first on PATH until the test ends, for troth and for `dbt()`. `troth` comes next."""
    path = os.pathsep.join(map(str, (_programs(release), PROGRAMS, os.environ["PATH"])))
    os.environ.update(QUIET, PATH=path, TESTED_DBT=release)


def dbt(*arguments):
    """Run the release that `use_dbt` chose, or else the current one."""
    program = _programs(os.environ.get("TESTED_DBT", "current")) / "dbt"
    environment = os.environ | QUIET | {"DBT_USE_COLORS": "false"}
    return subprocess.run([program, *arguments], env=environment, capture_output=True, text=True)


def run(*arguments):
    """The same, for a command that must succeed."""
    done = dbt(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr


@cache
def _programs(release):
    """The folder of a release's dbt. One that many tests run is kept warm for the rest of the session."""
    prefix = PROGRAMS.parent if release == "current" else INSTALLED / f"dbt-{release}"
    if not shutil.which("dbt", path=prefix / "bin"):
        pytest.skip(f"dbt {release} is missing: make servers")
    if sys.platform != "linux" or release not in ("1.8", "current", "1.12"):
        return prefix / "bin"
    atexit.register((stack := ExitStack()).close)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
    return stack.enter_context(warm_dbt.running(prefix, environment | QUIET))


def stale(report):
    """Why each table that the last build left stale is unchecked."""
    return [gap.reason for gap in report.gaps if gap.promise.type == "build_current" and gap.blocks]


def artifact(name):
    return json.loads(Path("target", name).read_text(encoding="utf-8"))


def snapshot():
    """Every file below here, with its bytes."""
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


PLACES = {
    "bigquery": {"project": "p", "dataset": "d"},
    "databricks": {"catalog": "c", "schema": "s"},
    "mysql": {"host": "h", "port": 1, "database": "d"},
    "postgres": {"host": "h", "port": 1, "database": "d", "schema": "s"},
    "redshift": {"database": "d", "schema": "s"},
    "snowflake": {"account": "a", "database": "d", "schema": "s"},
    "trino": {"host": "h", "port": 1, "catalog": "c", "schema": "s"},
}
