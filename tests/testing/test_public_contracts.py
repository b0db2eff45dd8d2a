"""Other people's contracts. None is ever run against the server that it names."""

import os
import re
from pathlib import Path

import duckdb
import pytest

import troth
from tests.support import write

pytestmark = pytest.mark.shared

SHARED = Path(os.environ.get("TROTH_SHARED", "shared"))
ARTICLES = {
    "lab-dbt-openmetadata-odcs.txt": "order_date date, revenue numeric(9,2)",
    "odcs-explained.txt": "customer_id text, email text",
    "dbt-sync-and-test.txt": "order_id integer, customer_email text",
}


def test_every_public_contract_lints_and_runs_on_an_empty_database():
    paths = sorted((SHARED / "odcs/public-contracts").rglob("*.y*ml"))
    assert len(troth.lint(*paths).paths) == len(paths) > 100
    with duckdb.connect() as connection:
        results = [run.result for run in troth.test(*paths, data=connection).runs]
    assert len(results) == len(paths) and "passed" not in results


@pytest.mark.parametrize(("article", "columns"), ARTICLES.items())
def test_the_articles_contracts_lint_and_run(article, columns):
    text = re.search(r"^apiVersion: v3.*?\n\n", (SHARED / "background" / article).read_text(), re.M | re.S)[0]
    path = write("c.odcs.yaml", text)
    assert troth.lint(path).result == "passed"

    table = re.search(r"^schema:\n  - name: (\w+)", text, re.M)[1]
    first = "current_date" if "date" in columns else "1"
    with duckdb.connect() as connection:
        connection.execute(f"create table {table}({columns}); insert into {table} values ({first}, '1')")
        report = troth.test(path, data=connection)
        assert {outcome.status for outcome in report.outcomes} == {"passed"}
        assert all("has no time column" in gap.reason for gap in report.gaps if gap.blocks)
        if "date" in columns:
            assert troth.test(path, data=connection, as_of="2999-01-01").result == "failed"
        connection.execute(f"insert into {table} from {table}")
        assert troth.test(path, data=connection).result == "failed"
