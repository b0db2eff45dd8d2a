"""The catalog and the HTML report, in Chromium and in Firefox."""

import json
import time
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.support import browser, contract, database
from tests.support.openmetadata import CASES, stand_in
from tests.support.site import ORDERS, record
from troth.site.build import catalog

pytestmark = pytest.mark.slow

MARKUP = (
    """"'></script></title><img src=x><b id=planted>{{ 7 * 7 }}</b><script>document.title='ran'</script>"""
)
SOLD = """
team: {name: Checkout, members: [{username: ada}, {username: bob}]}
schema:
- name: Purchases
  physicalName: orders
  businessName: Till receipts
  tags: [ledger]
  properties:
  - {name: Gross, physicalName: total_amount, businessName: Basket value, description: With VAT., tags: [money]}
  - {name: café_id}
"""
PEOPLE = """
team: {name: Accounts, members: [{username: bob}]}
schema:
- name: people
  description: Those who placed orders.
  properties: [{name: total_amount}]
  quality: [{id: foreign, type: custom, engine: soda, implementation: x}]
"""


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def tab(request):
    if request.param == "chromium":
        started = browser.chromium(browser.find_chromium() or pytest.skip(browser.INSTALL_HINT))
    else:
        hint = "Firefox is missing: apt-get install firefox-esr"
        started = browser.firefox(browser.find_firefox() or pytest.skip(hint))
    with started as tab:
        yield tab


@pytest.fixture
def index(tab):
    """The index of three contracts, in a wide window."""
    contract(SOLD, "secret_folder/sold.odcs.yaml", id="sold")
    contract(PEOPLE, "people.odcs.yaml", id="people")
    contract("schema: [{name: zones}]", "zones.odcs.yaml", id="zones")
    catalog()
    tab.resize(1200)
    tab.open(Path("catalog/index.html"))
    return tab


def visible(tab, selector, value="textContent"):
    found = f"[...document.querySelectorAll({json.dumps(selector)})]"
    return tab.run(f"{found}.filter(each => each.checkVisibility()).map(each => each.{value})")


def shown(tab):
    return tab.run("[...document.querySelectorAll('tbody tr:not([hidden]) a')].map(a => a.textContent)")


def choose(tab, name, value):
    """Give a field of the form a value, as a person could."""
    assert visible(tab, f"[name={name}]")
    field = f"document.querySelector('[name={name}]')"
    tab.run(
        f"({field}.value = {json.dumps(value)}, {field}.dispatchEvent(new Event('input', {{bubbles: true}})))"
    )


def click(tab, selector):
    tab.run(f"document.querySelector({json.dumps(selector)}).click()")


def reopen(tab, address):
    tab.open("about:blank")
    tab.open(address)


def test_markup_stays_text(tab, cli):
    text = json.dumps(MARKUP)
    contract("schema: [{name: sales, properties: [{name: total}]}]", "sales.odcs.yaml", id="sales")
    contract(
        f"""
        name: {text}
        domain: {text}
        tags: [{text}]
        description: {{purpose: {text}}}
        team: {{name: {text}}}
        support: [{{channel: {text}, url: {text}}}]
        customProperties: [{{property: p, value: {{{text}: {text}}}}}]
        schema:
        - name: {text}
          properties: [{{name: {text}, description: {text}, relationships: [{{to: "sales.odcs.yaml#sales.total"}}]}}]
        """
    )
    database("create table sales (total int)")
    cli("test", "--record", "--output", "report.html")
    cli("catalog")
    for name in ("report.html", "catalog/contracts/c.html", "catalog/index.html"):
        tab.open(Path(name))
        assert MARKUP in tab.run("document.querySelector('main').textContent")
        assert tab.run("[document.querySelectorAll('#planted, img').length, document.scripts.length]") == [
            0,
            1,
        ]
        # The page's own script and style do run, under its content security policy.
        before = tab.run(background := "getComputedStyle(document.body).backgroundColor")
        click(tab, "#theme:not([hidden])")
        assert tab.run(background) != before


def test_a_contract_is_found_by_any_of_its_names(index):
    names = ("purchases", "gross", "till receipts", "basket", "ledger", "money", "vat", "CAFE_id")
    qualified = ("orders.total_amount", "Purchases.Gross", "orders.gross")
    expected = {name: ["sold"] for name in (*names, *qualified)} | {
        "total_amount": ["people", "sold"],
        "secret_folder": [],
        "odcs": [],
    }
    found = {}
    for text in expected:
        choose(index, "q", text)
        found[text] = shown(index)
    assert found == expected


def test_the_keyboard(index):
    index.press("/", *"vatz")
    assert shown(index) == []
    index.press("Escape", *"bob", "ArrowDown", "ArrowDown")
    assert index.run("document.activeElement.href").endswith("/contracts/sold.html")


def test_filters(index):
    for owner, expected in {"Checkout": ["sold"], "bob": ["people", "sold"], "No owner": ["zones"]}.items():
        choose(index, "owner", owner)
        assert shown(index) == expected
    index.press("Escape")
    choose(index, "coverage", "nowhere")
    assert shown(index) == ["people"]
    reopen(index, Path("catalog/index.html").resolve().as_uri() + "#result=failed")
    assert shown(index) == []

    index.open(Path("catalog/contracts/people.html"))
    click(index, ".only input")
    assert visible(index, "tr[data-key]", "dataset.key") == ["people__foreign"]


def test_an_order_is_kept_in_the_address_and_can_be_chosen_in_a_narrow_window(index):
    for _ in range(2):
        click(index, "[data-column=name] button")
    choose(index, "owner", "bob")
    reopen(index, index.run("location.href"))
    assert shown(index) == ["sold", "people"]
    assert visible(index, "[aria-sort=descending]") == ["Contract"]

    index.resize(400)
    index.press("Escape")
    choose(index, "sort", "-coverage")
    assert shown(index) == ["sold", "zones", "people"]


def test_no_page_is_wider_than_a_narrow_window(tab):
    contract(ORDERS, name="a" * 80 + ".odcs.yaml")
    database("create table orders as select null::int as id")
    record(2)
    record(1)
    catalog()
    tab.resize(400)
    for name in ("index.html", "contracts/c.html"):
        tab.open(Path("catalog", name))
        assert tab.run("document.documentElement.scrollWidth <= innerWidth && innerWidth <= 500")


def test_what_openmetadata_enforces_and_finds(tab, monkeypatch, cli):
    server = stand_in("2.0", monkeypatch)
    server.add_service()
    place = {"server": "prod", "type": "postgres", "host": "db.invalid", "database": "db", "schema": "raw"}
    contract(ORDERS, servers=[place | {"port": 5432}])
    assert cli("openmetadata", "push", "--schedule", "0 6 * * *").code == 0
    failed = {"timestamp": int(time.time() * 1000), "testCaseStatus": "Failed", "testResultValue": []}
    name = quote(server.case("some")["fullyQualifiedName"], safe="")
    server.call("POST", f"{CASES}/testCaseResults/{name}", failed)

    catalog(openmetadata=True)
    tab.open(Path("catalog/contracts/c.html"))
    assert visible(tab, "[data-key=orders__some] .tool") == ["troth", "OpenMetadata"]
    assert ["OpenMetadata" in each for each in visible(tab, ".note.failed")] == [True]

    monkeypatch.setenv("OPENMETADATA_JWT_TOKEN", "expired")
    catalog(openmetadata=True)
    reopen(tab, Path("catalog/contracts/c.html"))
    assert set(visible(tab, ".tool")) == {"troth"}
    assert ["OpenMetadata" in each for each in visible(tab, ".note")] == [True]
