"""What the catalog publishes of a contract, and what it keeps back."""

import re
from pathlib import Path

import pytest

from tests.support import contract, write
from tests.support.site import ORDERS, index, notes, page, record, words
from troth.site.build import catalog
from troth.site.paths import Paths


def test_every_section_is_shown():
    contract("""
        description: {purpose: w1, limitations: w2}
        tenant: w3
        tags: [w4]
        team: {name: w5, members: [{username: w6}]}
        roles: [{role: w7}]
        support: [{channel: w8}]
        price: {priceAmount: 1, priceUnit: w9}
        slaProperties: [{property: w10, value: 1}]
        customProperties: [{property: w11, value: {deep: [w12]}}]
        authoritativeDefinitions: [{type: w13, url: w14}]
        schema:
        - name: w15
          physicalName: w16
          dataGranularityDescription: w17
          properties:
          - {name: w18, physicalName: w19, examples: [w20], items: {properties: [{name: w21, businessName: w22}]}}
    """)
    assert set(re.findall(r"\bw\d+", words(page()))) == {f"w{number}" for number in range(1, 23)}


def test_only_web_and_mail_addresses_become_links():
    urls = [
        "https://example.com/a",
        "mailto:data@example.com",
        "javascript:void(0)",
        "data:text/html,x",
        "file:///a",
        "//example.com",
    ]
    contract("support:\n" + "".join(f"- {{channel: c, url: '{url}'}}\n" for url in urls))
    assert re.findall(r'href="([^"]*)" rel="noopener', text := page()) == urls[:2]
    assert all(url in words(text) for url in urls)


@pytest.mark.parametrize("is_set", [True, False])
def test_variables_stay_tokens_and_credentials_stay_out(monkeypatch, is_set):
    for name in ("HOST", "SCHEMA", "CODE", "TABLE", "TYPE") if is_set else ():
        monkeypatch.setenv(name, f"Hush{name[:2]}")
    server = {
        "server": "pg",
        "type": "postgres",
        "host": "${HOST}",
        "schema": "${SCHEMA}",
        "password": "hush1",
    }
    contract(
        """
        description:
          purpose: "See the password: rules"
          usage: "Read postgresql://app:hush2@db/shop or https://example.com/a?token=hush3&x=1, password: hush7"
        customProperties: [{property: apiKey, value: hush4}, {property: password, value: "${P:-hush5}"}]
        support: [{channel: c, url: "https://hooks.slack.com/services/hush6"}]
        schema:
        - {name: other, physicalName: "${TABLE:-t}", properties: [{name: id, physicalType: "${TYPE:-int}"}]}
        - name: orders
          properties: [{name: code, enum: [{value: "${CODE}"}], relationships: [{to: other.id}]}]
        """,
        servers=[server],
    )
    text = page()
    assert all(token in text for token in ("${HOST}", "${SCHEMA}", "${CODE}", "${TABLE:-t}"))
    assert re.findall(r"(?i).{0,40}hush.*", text + index()) == []


def test_the_owners_and_the_support_channel_are_labelled_at_the_top():
    contract("""
        team: {name: Checkout, members: [{username: ada@example.com, name: Ada}, {username: bob}]}
        support: [{channel: "#help", url: "https://example.com/help"}, {channel: desk, url: "javascript:x"}]
    """)
    top = page().partition("<nav")[0]
    assert "Owner Checkout, Ada , bob Support #help , desk" in words(top)
    assert re.findall(r'href="([^"]*)" rel=', top) == ["mailto:ada@example.com", "https://example.com/help"]


def test_no_absolute_path_is_published(tmp_path, monkeypatch):
    write("my project/troth.toml", "")
    contract(ORDERS.replace("required", "requried"), "my project/slip.odcs.yaml", id="slip")
    contract(ORDERS, "my project/c.odcs.yaml")
    write("elsewhere/bad.odcs.yaml", "schema: [")
    monkeypatch.chdir("my project")
    write("dbt_project.yml", "name: p")
    record()  # with no database, so that the reason names where it was looked for
    catalog(tmp_path)
    published = {file.name: file.read_text(encoding="utf-8") for file in Path("catalog").rglob("*.html")}
    assert len(published) == 4 and "data.duckdb" in notes(published["c.html"])[0][1]
    assert [name for name, text in published.items() if tmp_path.name in name + text] == []


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("Looked for /my work/shop/a.db and /srv/ci/b.db.", "Looked for a.db and …/b.db."),
        ("/my work/shop/c/d.yaml:3: No.", "c/d.yaml:3: No."),
        (r'Cannot open "C:\Users\ann\a.db" (file:///home/ann/b.db)', 'Cannot open "…/a.db" (…/b.db)'),
        ("Expected only /api/orders, found 1/2.", None),
        ("See https://example.com/a/b, ../a/b and c.yaml#/schema/t.", None),
    ],
)
def test_a_path_is_known_by_its_form_unless_the_contract_writes_it(message, shown):
    assert Paths(Path("/my work/shop")).shortened(message, "value: /api/orders") == (shown or message)
