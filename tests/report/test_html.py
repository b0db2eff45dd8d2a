"""The HTML report, and what a browser makes of it and of the catalog."""

import json
import re
from pathlib import Path

import pytest

import troth
from tests.support import contract, database
from tests.support.browser import INSTALL_HINT, chromium, find_chromium
from troth.gate import stages as gate
from troth.gate.stages import Stage

TABLE = "schema: [{name: t, properties: [{name: id, required: true}, {name: note}]}]"
MARKUP = (
    """"'></script></title><img src=x><b id=planted>{{ 7 * 7 }}</b><script>document.title='ran'</script>"""
)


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


@pytest.mark.slow
def test_search_works_and_markup_stays_text(cli):
    if not (program := find_chromium()):
        pytest.skip(INSTALL_HINT)
    text = json.dumps(MARKUP)
    contract("schema: [{name: sales, properties: [{name: café_total}]}]", "sales.odcs.yaml", id="sales")
    contract(
        f"""
        name: {text}
        domain: {text}
        description: {{purpose: {text}}}
        team: {{name: {text}}}
        customProperties: [{{property: p, value: {{{text}: {text}}}}}]
        schema:
        - name: {text}
          properties: [{{name: {text}, description: {text}, relationships: [{{to: "sales.odcs.yaml#sales.café_total"}}]}}]
        """
    )
    database("create table sales (café_total int)")
    cli("test", "--output", "report.html")
    cli("catalog")
    shown = (
        "[...document.querySelectorAll('tbody a')].filter(a => a.checkVisibility()).map(a => a.textContent)"
    )

    with chromium(program) as tab:
        for name in ("report.html", "catalog/contracts/c.html", "catalog/index.html"):
            tab.open(Path(name))
            assert MARKUP in tab.run("document.body.innerText")
            assert tab.run(
                "[document.querySelectorAll('#planted, img').length, document.scripts.length]"
            ) == [0, 1]
            # The page's own script and style do run, under its content security policy.
            light = tab.run(background := "getComputedStyle(document.body).backgroundColor")
            tab.run("document.querySelector('#theme:not([hidden])').click()")
            assert tab.run(background) != light

        assert tab.run(shown) == [MARKUP, "sales"]
        tab.press("/", *"CAFE_t")
        assert tab.run(shown) == ["sales"]
        tab.press(*"zz")
        assert tab.run(shown) == []
        tab.press("Escape", *"planted")
        assert tab.run(shown) == [MARKUP]
        tab.press("ArrowDown")
        assert tab.run("document.activeElement.href").endswith("/contracts/c.html")
