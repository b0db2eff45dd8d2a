"""Fixtures for every test: a clean environment, the command line, and PostgreSQL."""

import gc
import logging
import os
import re
import socket
from dataclasses import dataclass
from unittest import mock

import pytest
from hypothesis import settings

from tests.support import offline
from tests.support.dbt import use_dbt
from tests.support.servers import postgres_cluster

CLEARED_PREFIXES = (
    "DATACONTRACT_",
    "TROTH_",
    "PG",
    "AWS_",
    "GOOGLE_",
    "SNOWFLAKE_",
    "DATABRICKS_",
    "SPARK_REMOTE",
    "OPENMETADATA_",
    "DBT_",
    "GITHUB_",
    "CI_",
)
CLEARED_VARIABLES = ("CI", "TF_BUILD", "TEAMCITY_VERSION", "FORCE_COLOR", "NO_COLOR")
KEPT_VARIABLES = ("TROTH_SHARED", "TROTH_REQUIRE_SERVICES")
SERVICES_REQUIRED = os.environ.get("TROTH_REQUIRE_SERVICES") == "1"

# `derandomize` seeds each test from its own source, so every run draws the same examples.
settings.register_profile("troth", derandomize=True, deadline=None, database=None)
settings.load_profile("troth")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    _mark_for_the_inner_loop(items)
    _group_for_workers(items)


def pytest_collection_finish():
    """The modules and the thousands of tests live to the end, so the collector need not look through them."""
    gc.freeze()
    gc.set_threshold(50_000)


def _mark_for_the_inner_loop(items):
    seen = set()
    for item in items:
        if _starts_a_server(item):
            item.add_marker(pytest.mark.server)
        elif item.function not in seen:
            seen.add(item.function)
            item.add_marker(pytest.mark.first_case)


def _group_for_workers(items):
    """For `--dist loadgroup`: tests that share a server or a file go to one worker, and the longest start first."""

    def weight(item):
        return [bool(item.get_closest_marker(name)) for name in ("slow", "conformance")]

    for item in items:
        is_slow, is_conformance = weight(item)
        if is_slow and re.search("spark|databricks", item.nodeid):
            item.add_marker(pytest.mark.xdist_group("spark"))
        elif not (is_slow and is_conformance):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}-{item.path.stem}-{is_slow:d}"))
    items.sort(key=weight, reverse=True)


def _starts_a_server(item):
    """A test that runs on several engines asks for the fixture only when its parameter names that engine."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    return "postgres_binaries" in item.fixturenames or (
        "request" in item.fixturenames
        and any(each == "postgres" for each in parameters if isinstance(each, str))
    )


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _refuse_skip((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _refuse_skip((yield))


def _refuse_skip(report):
    if SERVICES_REQUIRED and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr
        report.outcome = "failed"
        report.longrepr = f"TROTH_REQUIRE_SERVICES=1 allows no skipped test. {reason}"
    return report


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path, request):
    """Run in an empty folder, without the developer's credentials, and undo what a `.env` file sets."""
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ):
        if not request.node.get_closest_marker("real_server"):
            for name in list(os.environ):
                is_cleared = name in CLEARED_VARIABLES or name.startswith(CLEARED_PREFIXES)
                if is_cleared and name not in KEPT_VARIABLES:
                    del os.environ[name]
            os.environ.update(offline.ENVIRONMENT)
            monkeypatch.setattr(socket, "getaddrinfo", offline.getaddrinfo)
        yield
        monkeypatch.undo()  # first, or it would delete a restored variable that the test had also set
    logging.getLogger("troth").setLevel(logging.NOTSET)  # which --debug sets for the whole process


@dataclass(frozen=True)
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run the command line in this process: `cli("test", "orders.odcs.yaml")`."""
    from troth.cli import main

    def run(*args):
        capsys.readouterr()
        code = main([str(arg) for arg in args])
        return Finished(code, *capsys.readouterr())

    return run


@pytest.fixture
def after_queries(monkeypatch):
    """Do one thing after each query of the checks, for as long as there are things to do."""
    from troth.run.execution import Executor

    def arrange(steps):
        steps, fetch = iter(steps), Executor.fetch

        def fetch_and_step(self, sql):
            try:
                return fetch(self, sql)
            finally:
                next(steps, lambda: None)()

        monkeypatch.setattr(Executor, "fetch", fetch_and_step)

    return arrange


@pytest.fixture(params=["1.12", "2"])
def newer_dbt(request):
    """Each release after the current one in turn, first on PATH."""
    use_dbt(request.param)
    return request.param


@pytest.fixture(scope="session")
def postgres_binaries():
    pytest.importorskip("psycopg", reason="psycopg is missing: pip install 'troth[postgres]'")
    return postgres_cluster.find_binaries() or pytest.skip(postgres_cluster.INSTALL_HINT)


@pytest.fixture(scope="session")
def postgres(postgres_binaries):
    """A cluster for this session; each xdist worker has its own."""
    with postgres_cluster.running(postgres_binaries) as cluster:
        yield cluster
