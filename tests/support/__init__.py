"""Small builders for contracts and data."""

import json
from pathlib import Path
from textwrap import dedent

import duckdb

ROOT = Path(__file__).parents[2]
HEAD = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": "c", "version": "1.0.0", "status": "active"}
DUCKDB_SERVER = {"server": "dev", "type": "duckdb", "database": "data.duckdb"}


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return str(name)


def edit(path, old, new):
    """Replace the first `old` in a file, which must have it."""
    text = Path(path).read_text(encoding="utf-8")
    assert old in text
    Path(path).write_text(text.replace(old, new, 1), encoding="utf-8")


def contract(body, name="c.odcs.yaml", servers=(DUCKDB_SERVER,), **head):
    """Write a contract whose body starts on line 1, so that tests can count lines."""
    fields = {**HEAD, **head, "servers": list(servers) or None}
    tail = "".join(f"{key}: {json.dumps(value)}\n" for key, value in fields.items() if value is not None)
    return write(name, dedent(body).strip("\n") + "\n" + tail)


def database(sql, name="data.duckdb", for_any_dbt=False):
    """A DuckDB file. The older releases of dbt, and dbt 2, have a DuckDB that cannot read the newest format."""
    with duckdb.connect(
        name, config={"storage_compatibility_version": "v1.0.0"} if for_any_dbt else {}
    ) as connection:
        connection.execute(sql)
    return name


def postgres_server(cluster, schema, **more):
    place = {"host": cluster.host, "port": cluster.port, "database": "postgres", "schema": schema}
    return {"server": "pg", "type": "postgres", **place, **more}


def statuses(report):
    return {outcome.promise.key: outcome.status for outcome in report.outcomes}


def stage_results(report):
    return {stage.name: stage.result for stage in report.stages}
