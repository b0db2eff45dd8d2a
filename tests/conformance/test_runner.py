"""Every conformance case gets its verdict from `troth test`, on each engine and for the stated reason."""

from collections import Counter
from functools import cache

import duckdb
import pytest
import yaml

from tests.conformance import suite
from tests.conformance.verdict import REPORT, Verdict

pytestmark = pytest.mark.conformance

CASES = suite.cases()
PROMISES = suite.promises()
CASES_IN_A_FILE = 20
CREDENTIALS = {"DATACONTRACT_POSTGRES_USERNAME": "postgres", "DATACONTRACT_POSTGRES_PASSWORD": "unused"}


def selected(request, engine):
    """The cases that this session will run on the engine, so that `-k` loads no more than it needs."""
    params = (item.callspec.params for item in request.session.items if hasattr(item, "callspec"))
    cases = (p["case"] for p in params if isinstance(p.get("case"), suite.Case))
    return {case.id: case for case in cases if case.engine == engine}.values()


@pytest.fixture(scope="session")
def duckdb_server(request, tmp_path_factory):
    """The server for a case. DuckDB reads a file's whole catalog as it opens it, so only some share one."""
    cases = list(selected(request, "duckdb"))
    places = {case.id: place // CASES_IN_A_FILE * CASES_IN_A_FILE for place, case in enumerate(cases)}

    @cache
    def starting_at(first):
        path = tmp_path_factory.mktemp("conformance") / "conformance.duckdb"
        with duckdb.connect(path) as database:
            for script in (suite.PRELUDES["duckdb"], *(c.script for c in cases[first:][:CASES_IN_A_FILE])):
                database.execute(script)
        return {"type": "duckdb", "database": str(path)}

    return lambda case: starting_at(places[case.id])


@pytest.fixture(scope="session")
def postgres_server(request, postgres):
    with postgres.connect() as connection:
        connection.execute("create database conformance")
        # No verdict may depend on the zone that a connection happens to start in.
        connection.execute("alter database conformance set timezone = 'Pacific/Auckland'")
    with postgres.connect(dbname="conformance") as connection:
        connection.execute(suite.PRELUDES["postgres"])
        for case in selected(request, "postgres"):
            connection.execute(case.script)
    return lambda _: {
        "type": "postgres",
        "host": postgres.host,
        "port": postgres.port,
        "database": "conformance",
    }


@pytest.fixture
def contract(case, request, tmp_path):
    if case.engine != suite.FILES:
        return case.write(tmp_path, request.getfixturevalue(f"{case.engine}_server")(case))
    if case.sql:
        with duckdb.connect() as database:
            database.execute(case.sql.replace("@DIR@", str(tmp_path)))
    return case.write(tmp_path, {})


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.engine}-{case.topic}-{case.id}")
def test_verdict(case, contract, cli, monkeypatch):
    for name, value in (CREDENTIALS | case.env).items():
        monkeypatch.setenv(name, value)

    done = cli("test", contract.name, "--output", REPORT, *case.args)

    fault = Verdict.read(done.code, done.out + done.err, contract.parent).fault(case)
    assert fault is None, f"{case.sql}\n\n{case.body}\n{done.out}{done.err}"


@pytest.mark.parametrize("engine", suite.DATABASES)
def test_every_promise_has_a_case_that_fires_and_one_that_does_not(engine):
    found = {(c.promise, "quiet" if c.expect == "kept" else "fires") for c in CASES if c.engine == engine}
    missing = [
        (promise, kind)
        for promise, exempt in PROMISES.items()
        for kind in ("fires", "quiet")
        if (promise, kind) not in found and not exempt.keys() & {kind, engine, f"{engine} {kind}"}
    ]
    assert missing == []


def test_every_case_names_a_listed_promise():
    assert {case.promise for case in CASES} == PROMISES.keys()


def test_every_case_has_a_schema_of_its_own():
    uses = Counter((case.engine, case.schema) for case in CASES)
    assert [key for key, count in uses.items() if count > 1] == []
    assert [case.id for case in CASES if len(case.schema) > 63] == []  # PostgreSQL would cut it short


def test_every_contract_is_yaml():
    for case in {case.id: case for case in CASES}.values():
        assert "schema" in yaml.load(case.contract({"type": case.engine}), suite.LOADER), case.id
