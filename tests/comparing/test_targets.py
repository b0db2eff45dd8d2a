"""`troth compare` on two targets of a dbt project."""

import pytest
import yaml

import troth
from tests.support import contract, write
from tests.support.dbt import DUCKDB_TARGET, dbt, project, use_dbt

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("prod", [{"schema": "prod"}, {"path": "prod.duckdb"}], ids=["schema", "file"])
def test_each_side_is_where_its_target_puts_it(prod):
    use_dbt()
    amount = "{{ 1250 if target.name == 'prod' else 12.5 }}"
    project({"models/orders.sql": "{{ config(schema='marts') }}" + f"select 1 as id, {amount} as amount"})
    outputs = {"dev": DUCKDB_TARGET, "prod": DUCKDB_TARGET | prod}
    write("profiles.yml", yaml.safe_dump({"shop": {"target": "dev", "outputs": outputs}}))
    path = contract("schema: [{name: orders, properties: [{name: id, primaryKey: true}]}]", servers=())
    assert [dbt("run", "--target", name).returncode for name in ("prod", "dev")] == [0, 0]

    report = troth.compare(path, target="dev", against="prod")
    assert [(each.name, each.factor) for each in report.tables[0].columns] == [("amount", 0.01)], report
    assert "Both sides are the same table" in repr(troth.compare(path, target="dev", against="dev"))
