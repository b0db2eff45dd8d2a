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
    programs = _current() if release == "current" else INSTALLED / f"dbt-{release}" / "bin"
    if not shutil.which("dbt", path=programs):
        pytest.skip(f"dbt {release} is missing: make servers")
    os.environ.update(QUIET, PATH=os.pathsep.join(map(str, (programs, PROGRAMS, os.environ["PATH"]))))


def dbt(*arguments):
    """Run the release that `use_dbt` chose, or else the current one."""
    first = Path(os.environ["PATH"].partition(os.pathsep)[0])
    programs = first if first.is_relative_to(INSTALLED) else _current()
    environment = os.environ | QUIET | {"DBT_USE_COLORS": "false"}
    return subprocess.run([programs / "dbt", *arguments], env=environment, capture_output=True, text=True)


@cache
def _current():
    """The folder of this environment's dbt, which is kept warm for the rest of the session where it can be."""
    if sys.platform != "linux":
        return PROGRAMS
    atexit.register((stack := ExitStack()).close)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
    return stack.enter_context(warm_dbt.running(environment | QUIET))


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
