"""What the tests of Snowflake, BigQuery and Redshift share."""

import json
import sys
from contextlib import ExitStack
from itertools import count

import pytest

from tests.conformance import warehouses
from tests.conformance.data import Data
from tests.support import contract, write
from tests.support.servers import loopback
from tests.support.splitting import SPLIT, split_on
from troth.sql.types import COMMON_TYPES

_numbers = count()
ORDERS = [(1, "new"), (2, "paid"), (2, "New ")]


def started(name, start=lambda module: module.local()):
    """For a fixture to yield from."""
    with ExitStack() as stack:
        try:
            warehouse = stack.enter_context(start(warehouses.module(name)))
        except warehouses.Missing as missing:
            pytest.skip(str(missing))
        yield warehouse


class Shop:
    """A schema of its own with the table `orders`, and the variables that reach it."""

    def __init__(self, warehouse, cli, monkeypatch):
        self.warehouse, self.cli, self.set = warehouse, cli, monkeypatch.setenv
        self.unset, fold = monkeypatch.delenv, warehouse.flavor.fold
        self.schema = fold(f"shop_{next(_numbers)}")
        columns = {fold("id"): COMMON_TYPES["bigint"], fold("status"): COMMON_TYPES["text"]}
        warehouse.load(self.schema, [Data(fold("orders"), columns, ORDERS, False, False)])
        self.server = {"server": "main", **warehouse.server(self.schema)}
        for name, value in warehouse.environment.items():
            self.set(name, value)

    def write(self, rule=None, id=None, status=None, name="c.odcs.yaml", table="orders", **server):
        properties = [{"name": "id", **(id or {})}, {"name": "status", **(status or {})}]
        quality = {"quality": [{"type": "sql", "query": rule, "mustBe": 0}]} if rule else {}
        body = "schema: " + json.dumps([{"name": table, "properties": properties, **quality}])
        return contract(body, name, [self.server | server], id=name)

    def test(self, *args, **promises):
        """The exit code, and what was printed, on one line."""
        done = self.cli("test", self.write(**promises), *args)
        return done.code, " ".join((done.out + done.err).split())


class EveryWarehouse:
    endless = "a rule that runs until it is cancelled"
    smuggled = "a rule that breaks out of its brackets"

    def was_cancelled(self, shop):
        raise NotImplementedError

    def test_failed_samples_show_the_rows(self, shop):
        enum = {"enum": [{"value": "new"}, {"value": "paid"}, {"value": "New"}]}
        code, said = shop.test("--include-failed-samples", id={"unique": True}, status=enum)

        assert code == 1
        assert "2 failed" in said
        assert "paid" in said

    def test_the_sql_of_dbt_s_split_runs(self, shop):
        found = split_on(shop.server, shop.server["type"], "orders")
        assert found == SPLIT, found

    def test_a_time_out_cancels_the_query_and_spares_the_rest(self, shop):
        code, said = shop.test("--timeout", "5", rule=self.endless, id={"required": True})

        assert code == 2
        assert "cancelled after 5 seconds" in said
        assert self.was_cancelled(shop)

    def test_a_rule_cannot_add_a_statement(self, shop):
        assert shop.test(rule=self.smuggled)[0] == 2
        assert shop.test(rule="SELECT COUNT(*) - 3 FROM {table}")[0] == 0

    def test_no_other_host_than_those_allowed_is_reached(self, shop):
        shop.set("TROTH_ALLOWED_HOSTS", "warehouse.invalid")
        code, said = shop.test()

        assert code == 2
        assert f"{loopback.HOST} is not in TROTH_ALLOWED_HOSTS" in said

    def test_a_missing_driver_gives_its_install_command(self, shop, monkeypatch):
        name = shop.warehouse.keys["type"]
        monkeypatch.setitem(sys.modules, f"troth.engines.{name}", None)

        assert f"pip install 'troth[{name}]'" in shop.test()[1]

    def test_a_profile_drafts_a_contract_that_holds(self, shop):
        keys = "".join(f"{k} = {json.dumps(v)}\n" for k, v in shop.warehouse.server(shop.schema).items())
        write("troth.toml", f"[servers.main]\n{keys}")

        profiled = shop.cli("profile", "orders", "--output", "draft.odcs.yaml")

        assert profiled.code == 0, profiled.err
        assert shop.cli("test", "draft.odcs.yaml").code == 0


class WithRowPolicies:
    def guard(self, shop):
        """Make a table `guarded` with a row policy and the columns of `orders`, and a view `above` on it."""
        raise NotImplementedError

    def test_rows_behind_a_policy_leave_the_verdict_open(self, shop):
        self.guard(shop)
        rule = f"SELECT COUNT(*) FROM {shop.schema}.guarded WHERE id IS NULL"

        for promises in ({"table": "guarded"}, {"table": "above"}, {"rule": rule}):
            code, said = shop.test(id={"required": True}, **promises)
            assert (code, "may hide rows" in said) == (2, True), promises
