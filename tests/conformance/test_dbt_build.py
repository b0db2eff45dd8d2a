"""One contract, one verdict: the conformance suite, synced into one project and run by `dbt build`."""

import os
import re
import zlib
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import duckdb
import pytest
import yaml

import troth
from tests.conformance import suite
from tests.conformance.dbt import KNOWN, VERDICTS, clock, is_about_a_contract
from tests.support import write
from tests.support.dbt import artifact, dbt, postgres_target, project, use_dbt

pytestmark = [pytest.mark.slow, pytest.mark.conformance]

COLUMNS = {
    "duckdb": "select schema_name, table_name, column_name from duckdb_columns() where not internal",
    "postgres": "select nspname, relname, attname from pg_attribute join pg_class c on c.oid = attrelid"
    " join pg_namespace n on n.oid = relnamespace where attnum > 0 and relkind in ('r', 'p', 'v', 'm')",
}
STRIDE_UNDER_DBT_2 = 4
"""The SQL is the same as under dbt 1, so a sample shows that dbt 2 renders and judges it alike."""
IS_WHOLE = os.environ.get("TROTH_ALL_CASES") == "1"
STATUSES = {"pass": "kept", "warn": "warned", "error": "undecided", "fail": "broken"}


def share_of(engine):
    """dbt is slow, so a case that both engines have runs on one of them, unless all are asked for."""
    cases = list(filter(is_about_a_contract, suite.cases()))
    engines = Counter(case.id for case in cases if case.engine in suite.DATABASES)

    def is_ours(id):
        return IS_WHOLE or engines[id] == 1 or list(suite.DATABASES)[zlib.crc32(id.encode()) % 2] == engine

    return [case for case in cases if case.engine == engine and is_ours(case.id)]


def sources(catalog, cases):
    """A source for each schema, as its owner would write it: names spelt as the database spells them."""
    tables = defaultdict(lambda: defaultdict(list))
    for schema, table, column in catalog:
        if schema.startswith("troth_"):
            tables[schema][table].append(column)
    for case in cases:
        listed = yaml.load(case.body, suite.LOADER).get("schema") or []
        for name in (str(table.get("physicalName") or table.get("name")) for table in listed):
            if "." not in name and name.lower() not in map(str.lower, tables[case.schema]):
                tables[case.schema][name] = []

    def described(name, columns):
        plain = [column for column in columns if re.fullmatch(r"[\w .-]+", column)]
        return {"name": name, "columns": [{"name": column} for column in plain]}

    return [
        {
            "name": schema,
            "quoting": {"identifier": True},
            "tables": [described(*table) for table in named.items()],
        }
        for schema, named in tables.items()
    ]


@pytest.mark.parametrize(
    ("engine", "release"), [*((each, "current") for each in suite.DATABASES), ("duckdb", "2")]
)
def test_dbt_build_gives_the_runner_s_verdicts(engine, release, request, monkeypatch):
    use_dbt(release)
    cases = share_of(engine)[:: STRIDE_UNDER_DBT_2 if release == "2" else 1]
    if engine == "duckdb":
        target = {"type": "duckdb", "path": "data.duckdb", "settings": {"TimeZone": "Pacific/Auckland"}}
        server = {"type": "duckdb", "database": str(Path("data.duckdb").absolute())}
        connection = duckdb.connect("data.duckdb", config={"storage_compatibility_version": "v1.5.0"})
    else:
        cluster = request.getfixturevalue("postgres")
        target = postgres_target(cluster, "through_dbt")
        server = {"type": "postgres", "host": cluster.host, "port": cluster.port, "database": "through_dbt"}
        connection = cluster.connect(dbname="through_dbt")
        connection.execute("alter database through_dbt set timezone = 'Pacific/Auckland'")
        monkeypatch.setenv("DATACONTRACT_POSTGRES_USERNAME", "postgres")
    with closing(connection):
        for script in (suite.PRELUDES[engine], *(case.script for case in cases)):
            connection.execute(script)
        catalog = connection.execute(COLUMNS[engine]).fetchall()
    project({"models/sources.yml": yaml.safe_dump({"sources": sources(catalog, cases)})}, target)

    paths, clocks = {}, {}
    for case in cases:
        (folder := Path("contracts", case.id)).mkdir(parents=True)
        paths[case.id] = case.write(folder, server)
        for name, value in case.env.items():  # one dbt run has one environment
            monkeypatch.setenv(f"{name}_{case.id}", value)
            write(paths[case.id], paths[case.id].read_text().replace(name, f"{name}_{case.id}"))
        if case.args:
            clocks[case.id] = clock(case)

    synced = troth.dbt_sync(*paths.values())
    assert not troth.dbt_sync(*paths.values(), check=True).changes
    for id, moment in clocks.items():
        for file in Path("tests/datacontract_cli", id).glob("*.sql"):
            file.write_text(file.read_text().replace("CURRENT_TIMESTAMP", f"CAST('{moment}' AS TIMESTAMPTZ)"))
    thrift = (
        ("--log-level-file", "off") if release == "2" else ("--no-populate-cache", "--log-level-file", "none")
    )
    done = dbt("build", "--threads", "2", *thrift)
    assert done.returncode == 1, done.stdout[-3000:]

    found = defaultdict(list)
    nodes, owners = artifact("manifest.json")["nodes"], {case.schema: case.id for case in cases}
    for result in artifact("run_results.json")["results"]:
        if f"Error materializing test {result['unique_id']} " in done.stderr:  # which dbt 2 calls a failure
            result["status"] = "error"
        schemas = (source.partition("__")[0] for source, _ in nodes[result["unique_id"]]["sources"])
        found[next(owners[schema] for schema in schemas if schema in owners)].append(result)

    Path("target").rename("built")  # or each run below would read the manifest, to see if the build is stale
    wrong, tally = {}, Counter()
    for case, contract in zip(cases, synced._contracts, strict=True):
        gaps = {gap.promise.key for gap in contract.gaps if gap.kind == "unchecked"}
        verdicts = [STATUSES[result["status"]] for result in found[case.id]]
        verdicts += ["undecided"] * (contract.result == "error") + ["warned"] * bool(contract.findings)
        if not gaps and max(verdicts, key=VERDICTS.index, default="kept") == case.expect:
            tally["same"] += 1  # with no need to ask the runner why
            continue
        report = troth.test(paths[case.id], as_of=clocks.get(case.id))
        unchecked = [gap for gap in report.gaps if gap.kind == "unchecked" and gap.promise.key in gaps]
        verdicts += ["undecided" if gap.blocks else "warned" for gap in unchecked]
        verdict = max(verdicts, key=VERDICTS.index, default="kept")
        blamed = [outcome for outcome in report.outcomes if outcome.status not in ("passed", "skipped")]
        by_catalog = {o.promise.key for o in blamed if not o.sql and o.promise.category == "schema"}
        if verdict == case.expect or (
            report.runs[0].error and not verdicts
        ):  # nothing to check is never a pass
            tally["same"] += 1
        elif by_catalog and (
            by_catalog & gaps or found[case.id]
        ):  # a gap, or judged in dbt by its values alone
            tally["catalog"] += 1
        else:
            wrong[case.id] = case.expect, verdict
    print(engine, dict(tally), "differ:", len(wrong))
    assert {id: verdicts for id, verdicts in wrong.items() if id not in KNOWN} == {}, wrong
