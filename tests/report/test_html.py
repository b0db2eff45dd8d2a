"""The HTML report."""

import re
from pathlib import Path

import pytest

import troth
from tests.support import contract, database
from troth.gate import stages as gate
from troth.gate.stages import Stage

TABLE = "schema: [{name: t, properties: [{name: id, required: true}, {name: note}]}]"


def title(page):
    return re.search(r"<h1[^>]*>(.*?)</h1>", page)[1]


@pytest.mark.parametrize(("value", "code", "verdict"), [("1", 0, "Kept"), ("null", 1, "Broken")])
def test_the_report_is_one_file(cli, value, code, verdict):
    database(f"create table t as select {value}::int as id, 'a <i>row' as note")
    assert cli("test", contract(TABLE), "--include-failed-samples", "--output", "report.html").code == code
    page = Path("report.html").read_text(encoding="utf-8")
    assert title(page) == verdict
    assert re.findall(r'(?:href|src)="([^"]*)"', page) == ["data:,", "#main"]
    assert "<i>" not in page


@pytest.mark.parametrize(
    ("stage", "verdict"), [("skipped", "Kept"), ("failed", "Broken"), ("error", "Could not tell")]
)
def test_a_stage_counts_towards_the_verdict(stage, verdict):
    database("create table t as select 1 as id, 'a' as note")
    stages = (Stage("build", stage, "the detail"), gate.tested(troth.test(contract(TABLE)).runs))
    page = troth.GateReport(stages, True).to_html()
    assert title(page) == verdict and "the detail" in page


def test_a_report_of_nothing_is_not_green():
    assert title(troth.GateReport((Stage("build", "skipped", ""),), True).to_html()) == "Could not tell"
