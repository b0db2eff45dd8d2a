"""One contract, one verdict: the conformance suite, pushed to the stand-in and run by the makers' runner."""

import re
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path

import pytest

import troth
from tests.conformance import suite
from tests.conformance.dbt import VERDICTS, clock, is_about_a_contract
from tests.support import write
from tests.support.dbt import postgres_target
from tests.support.openmetadata import CASES, stand_in
from troth.openmetadata.model import encoded

pytestmark = [pytest.mark.slow, pytest.mark.conformance]

DATABASE = "through_openmetadata"
# Where the catalog's verdict differs. docs/openmetadata.md lists these.
DIFFERENCES = {
    "a contract with a mistake is not pushed at all": [
        "broken_wins_over_typo",
        "broken_wins_over_reference",
        "broken_wins_over_regex",
    ],
    "a value exactly on a bound passes, where troth warns": [
        *(f"rowCount_must{word}BeBetween_on_{end}" for word in ("", "Not") for end in ("lower", "upper")),
        "sql_on_bound",
    ],
    "a table that is too young for its volume rule passes, where troth warns": [
        "volume_too_early",
        "volume_empty_table",
    ],
    "SQL that does not parse is not pushed": ["sql_syntax_error"],
    "the service's session is not read-only": ["sql_read_only_sequence"],
    "the runner crashes on two columns whose names differ only in case": [
        "exact_name_column_wins",
        "exact_name_column_loses_nothing",
    ],
}
COLUMNS = """
select nspname, relname, attname, format_type(atttypid, atttypmod) from pg_attribute
join pg_class c on c.oid = attrelid join pg_namespace n on n.oid = relnamespace
where attnum > 0 and not attisdropped and relkind in ('r', 'p', 'v', 'm') and nspname !~ '^(pg_|information_)' order by attnum
"""
DATA_TYPES = {
    "integer": "INT",
    "bigint": "BIGINT",
    "text": "TEXT",
    "numeric": "NUMERIC",
    "date": "DATE",
    "timestamp": "TIMESTAMP",
    "boolean": "BOOLEAN",
    "double": "DOUBLE",
    "json": "JSON",
    "jsonb": "JSON",
}


def ingest(catalog, connection):
    """The tables, as the catalog's ingestion describes them: with PostgreSQL's own spelling of each type."""
    tables = defaultdict(list)
    for schema, table, column, type in connection.execute(COLUMNS):
        data_type = "UNKNOWN" if "[" in type else DATA_TYPES.get(re.match(r"\w*", type)[0], "UNKNOWN")
        tables[schema, table].append(
            {"name": encoded(column), "dataType": data_type, "dataTypeDisplay": type}
        )
    for (schema, table), columns in tables.items():
        catalog.add_table("svc", DATABASE, encoded(schema), encoded(table), columns)


def write_contracts(cases, server, monkeypatch):
    paths, clocks = {}, {}
    for case in cases:
        (folder := Path(case.id)).mkdir()
        paths[case.id] = case.write(folder, server)
        for name, value in case.env.items():  # one push has one environment
            monkeypatch.setenv(f"{name}_{case.id}", value)
            write(paths[case.id], paths[case.id].read_text().replace(name, f"{name}_{case.id}"))
        if case.args:
            clocks[case.id] = clock(case)
    return paths, clocks


def schema_of(stored):
    return stored["fullyQualifiedName"].split(".")[2].partition("__")[0]


def run_all(catalog, cases, clocks):
    """The test cases of each schema, with their results."""
    by_schema, chosen = {case.schema: case for case in cases}, []
    for stored in catalog.all(CASES):
        case, values = by_schema[schema_of(stored)], stored["parameterValues"]
        if case.id in clocks and "CURRENT_TIMESTAMP" in str(values):
            now = f"to_timestamp({clocks[case.id].timestamp()})"
            catalog.edit(
                CASES,
                stored,
                parameterValues=[
                    each | {"value": each["value"].replace("CURRENT_TIMESTAMP", now)} for each in values
                ],
            )
        # Elsewhere, the test that the table exists is the same a thousand times over.
        if "__model_exists_" not in stored["name"] or case.topic in ("names", "shape"):
            chosen.append(stored["fullyQualifiedName"])
    catalog.steer("run", chosen)
    found = defaultdict(list)
    for stored in catalog.all(CASES, fields="testCaseResult"):
        if stored["fullyQualifiedName"] in chosen:
            found[schema_of(stored)].append(stored)
    return found


def verdict_of(case):
    status = case.get("testCaseResult", {}).get("testCaseStatus")
    broken = "warned" if "only warns" in case["description"] else "broken"
    return {"Success": "kept", "Failed": broken}.get(status, "undecided")


def excuse(case, verdict, pushed, report):
    """Why a verdict may differ from the runner's `report`, if the runner reached that without SQL."""
    gaps = {gap.promise.key for gap in pushed.gaps if gap.kind == "unchecked"}
    blamed = [outcome for outcome in report.outcomes if outcome.status not in ("passed", "skipped")]
    by_catalog = {each.promise.key for each in blamed if not each.sql and each.promise.category == "schema"}
    if (case.expect, verdict) == ("warned", "kept") and not blamed:
        is_repeated = pushed.findings or gaps & {gap.promise.key for gap in report.gaps}
        return "a warning that the push repeats" if is_repeated else None
    blocking = {gap.promise.key for gap in report.gaps if gap.blocks}
    if verdict == "kept" and not blamed and blocking and blocking <= gaps:
        return "nobody can check it, and the push calls it unchecked"
    if by_catalog and len(by_catalog) == len(blamed) and (verdict != "kept" or by_catalog <= gaps):
        return "shape: a test does not pass, or the push calls it unchecked"
    return None


def test_the_makers_runner_gives_the_runner_s_verdicts(postgres, monkeypatch):
    catalog = stand_in("1.12", monkeypatch)
    cases = [case for case in suite.cases() if case.engine == "postgres" and is_about_a_contract(case)]
    postgres_target(postgres, DATABASE)
    catalog.add_postgres("svc", f"{postgres.host}:{postgres.port}", DATABASE)
    with closing(postgres.connect(dbname=DATABASE)) as connection:
        connection.execute(f"alter database {DATABASE} set timezone = 'Pacific/Auckland'")
        for script in (suite.PRELUDES["postgres"], *(case.script for case in cases)):
            connection.execute(script)
        ingest(catalog, connection)
    monkeypatch.setenv("DATACONTRACT_POSTGRES_USERNAME", "postgres")
    server = {"type": "postgres", "host": postgres.host, "port": postgres.port, "database": DATABASE}
    paths, clocks = write_contracts(cases, server, monkeypatch)

    runs = troth.openmetadata_push(*paths.values()).runs
    found = run_all(catalog, cases, clocks)

    wrong, tally = {}, Counter()
    for case, pushed in zip(cases, runs, strict=True):
        verdicts = [*map(verdict_of, found[case.schema]), *["undecided"] * (pushed.result == "error")]
        verdict = max(verdicts, key=VERDICTS.index, default="kept")
        if verdict == case.expect:
            tally["same"] += 1
        elif why := excuse(case, verdict, pushed, troth.test(paths[case.id], as_of=clocks.get(case.id))):
            tally[why] += 1
        else:
            said = [each.get("testCaseResult", {}).get("result") for each in found[case.schema]]
            wrong[case.id] = case.expect, verdict, pushed.error, [gap.reason for gap in pushed.gaps], said
    print(dict(tally), "differ:", list(wrong), "test cases:", sum(map(len, found.values())))
    known = {id for ids in DIFFERENCES.values() for id in ids}
    assert {id: details for id, details in wrong.items() if id not in known} == {}
    assert wrong.keys() == known
