"""The SQL of dbt's split macro, run on a server whose adapter dbt does not have here."""

import json
import re
from pathlib import Path

import jinja2

import troth
from tests.support import contract
from tests.support.dbt import project

BODY = """
schema:
- name: feed
  customProperties: [{property: dbtSplit, value: true}]
  properties:
  - {name: id, logicalType: integer, primaryKey: true}
  - {name: code, logicalType: string, unique: true}
  - {name: price, physicalType: "decimal(8,2)"}
  - {name: seen, logicalType: timestamp, logicalTypeOptions: {timezone: false}}
  quality: [{id: dear, type: sql, query: "SELECT COUNT(*) FROM {object} WHERE price > 90", mustBe: 0}]
"""
ROWS = [("1", "a", "1.50"), ("1", "b", "2"), ("2", "b", "3.25"), ("two", "c", "4"), ("3", "d", "100")]


def split_on(server, adapter, table):
    """The valid rows' sum and hours, and the rejected rows by a reason. `table` is any on the server."""
    project({"models/feed.sql": "select 1"})
    report = troth.dbt_sync(contract(BODY, "feed.odcs.yaml", [server]))
    assert report, report
    rows = " UNION ALL ".join(
        f"SELECT '{id}' AS id, '{code}' AS code, '{price}' AS price, '2024-01-01 10:30:00' AS seen"
        for id, code, price in ROWS
    )
    template = jinja2.Template(Path("macros/troth/c/split_feed.sql").read_text())
    macro = template.make_module({"target": {"type": adapter}, "modules": {"re": re}}).split_feed
    queries = [
        f"SELECT {measure} FROM ({macro(f'({rows})', part)}) AS x"
        for part, measure in (
            ("valid", "SUM(id * price)"),
            ("valid", "SUM(EXTRACT(HOUR FROM seen))"),
            ("rejected", "COUNT(*)"),
            ("rejected", "COUNT(CASE WHEN _troth_reasons LIKE 'feed__dear: %' THEN 1 END)"),
        )
    ]
    rules = [{"id": f"r{n}", "type": "sql", "query": query, "mustBe": 0} for n, query in enumerate(queries)]
    report = troth.test(
        contract(f"schema: {json.dumps([{'name': table, 'quality': rules}])}", servers=[server])
    )
    return [each.observed or each.reason for each in report.outcomes if each.promise.quality_id]


SPLIT = [8, 20, 3, 1]
