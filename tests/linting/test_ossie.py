"""Contracts against the domain model and the ontology, and `troth lint --fix`."""

import json
import os
from pathlib import Path

import pytest
import yaml

import troth
from tests.support import edit, lint_project, write
from tests.support.lint_project import ORDERS, append, found, rules
from troth.linting.ossie import OssieReader

MODEL = "domain/sales.yaml"
ONTOLOGY = """
version: 0.2.0.dev0
name: Shop
ontology:
  - {concept: Document, type: EntityType, relationships: [{name: number, verbalizes: [x]}]}
  - {concept: Order, type: EntityType, extends: [Document]}
"""


def field(name, datatype=None, expression=None):
    dialects = [{"dialect": "ANSI_SQL", "expression": expression or name}]
    return {"name": name, "expression": {"dialects": dialects}} | ({"datatype": datatype} if datatype else {})


def model(*fields, source="shop.gold.orders"):
    datasets = [{"name": "sales", "source": source, "fields": list(fields)}]
    write(
        MODEL, yaml.dump({"version": "0.2.0.dev0", "semantic_model": [{"name": "m", "datasets": datasets}]})
    )


@pytest.fixture(autouse=True)
def _project(_isolated):
    lint_project.build()
    append(
        "troth.toml", f'[domain]\nmodels = ["{MODEL}"]\nontology = "domain/ontology.yaml"\ngold = ["gold"]'
    )
    write("domain/ontology.yaml", ONTOLOGY)
    model(field("id", "Integer"))


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        (field("amount", "Decimal"), []),
        (field("amount", "Opaque"), []),
        (field("amount"), []),
        (field("amount", "String"), ["model-type-mismatch"]),
        (field("total", "String", 'sales."AMOUNT"'), ["model-type-mismatch"]),
        (field("amount", "String", "cast(amount as text)"), []),
        (field("doubled", "Decimal", "amount * 2"), []),
        (field("net", "Decimal", "amount - tax"), ["missing-gold-field"]),
        (field("tax"), ["missing-gold-field"]),
        (field("net", "Decimal", "amount - ("), ["unchecked-structure"]),
        (field("amount", "Money"), ["invalid-domain"]),
        (field("amount") | {"data_type": "String"}, ["invalid-domain"]),
    ],
)
def test_a_field_of_the_model(declared, expected):
    model(declared)
    assert rules() == rules(ORDERS) == expected


def test_only_gold_has_a_floor_but_any_declared_type_holds():
    model(field("tax"), field("amount", "String"), source="raw.events")
    assert found() == [("model-type-mismatch", "contracts/events.odcs.yaml")]


@pytest.mark.parametrize(
    "source", ["orders", "main_gold.orders", '"Shop"."GOLD"."Orders"', "`p-1.gold.orders`"]
)
def test_a_source_is_matched_however_it_is_spelt(source):
    model(field("tax"), source=source)
    assert found() == [("missing-gold-field", ORDERS)]


@pytest.mark.parametrize(
    ("source", "expected"),
    [("gold.ordres", ["missing-contract"]), ("glod.orders", ["unmatched-dataset"]), ("select 1 as tax", [])],
)
def test_a_dataset_that_is_no_table(source, expected):
    model(field("tax"), source=source)
    assert rules() == expected


def test_a_misspelt_gold_schema_does_not_lift_the_floor_in_silence():
    edit("troth.toml", '["gold"]', '["glod"]')
    assert found() == [("unknown-gold-schema", "troth.toml")]


@pytest.mark.parametrize(
    "text", [None, "", "a: [", "- 1", "semantic_model: [{datasets: [{name: a, source: orders, feilds: []}]}]"]
)
def test_a_model_that_cannot_be_read_fails(text):
    Path(MODEL).unlink() if text is None else write(MODEL, text)
    assert rules() == ["invalid-domain"]


def test_a_model_that_contradicts_itself_fixes_nothing():
    model(field("amount", "String"), field("total", "Boolean", "amount"))
    report = troth.lint(fix=True)
    assert ([finding.rule for finding in report.findings], report.fixed) == (["invalid-domain"], ())


@pytest.mark.parametrize(
    ("url", "resolves"),
    [
        ("../domain/ontology.yaml#Order", True),
        ("domain/ontology.yaml#Order.number", True),
        ("ontology:Order", True),
        ("https://git.example.com/shop/domain/ontology.yaml#Order", True),
        ("https://wiki.example.com/orders#Anything", True),
        ("../domain/ontology.yaml#Orders", False),
        ("../domain/ontology.yaml#Order.total", False),
        ("../domain/ontolgy.yaml#Order", False),
        ("ontology:Invoice", False),
        ("https://git.example.com/shop/domain/ontology.yaml#Invoice", False),
    ],
)
def test_a_link_to_a_concept_must_resolve(url, resolves):
    append(ORDERS, f"        authoritativeDefinitions: [{{type: businessDefinition, url: '{url}'}}]")
    assert rules() == ([] if resolves else ["dangling-concept"])


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_fix_changes_only_the_lines_that_it_must(cli, newline):
    model(field("amount", "String"), field("country", "String"))
    append(ORDERS, "      - name: country\n        examples: [NO, on, 010, 1.10]  # not YAML 1.1")
    Path(ORDERS).write_bytes(before := Path(ORDERS).read_bytes().replace(b"\n", newline))
    assert cli("lint").code == 1
    assert Path(ORDERS).read_bytes() == before

    done = cli("lint", "--fix")
    assert (done.code, done.out.count("Fixed")) == (0, 2)
    added = b"name: country" + newline + b"        logicalType: string"
    assert Path(ORDERS).read_bytes() == before.replace(b"number", b"string").replace(b"name: country", added)


def test_fix_keeps_the_values_of_a_one_line_property():
    model(field("country", "String"))
    append(ORDERS, "      - {name: country, examples: [NO, 010]}")
    assert troth.lint(fix=True)
    assert Path(ORDERS).read_text().endswith("- {name: country, logicalType: string, examples: [NO, 010]}\n")


def test_where_the_model_is_silent_the_physical_type_decides():
    append(ORDERS, "      - name: day\n        physicalType: date")
    assert rules() == ["missing-logical-type"]
    assert rules(fix=True) == []
    assert "logicalType: date\n        physicalType: date" in Path(ORDERS).read_text()


def test_fix_follows_the_contract_s_version_and_the_model_s_time_zone():
    model(field("amount", "DateTimeTz"))
    append(ORDERS, "        logicalTypeOptions: {timezone: false}")
    troth.lint(fix=True)
    assert "timestamp\n        logicalTypeOptions: {timezone: true}" in Path(ORDERS).read_text()
    edit(ORDERS, "v3.2.0", "v3.0.2")
    troth.lint(fix=True)
    assert "logicalType: date" in Path(ORDERS).read_text()


def test_fix_does_not_reach_through_an_anchor():
    model(field("amount", "String"), field("id", "String"))
    edit(ORDERS, "logicalType: number", "logicalType: &n number\n      - {name: tax, logicalType: *n}")
    report = troth.lint(fix=True)
    assert (len(report.fixed), [finding.hint[:15] for finding in report.findings]) == (1, ["Set it by hand."])
    assert "&n number" in Path(ORDERS).read_text()


def test_fix_leaves_a_property_that_two_tables_share():
    model(field("tax", "String"))
    append(ORDERS, "      - &tax {name: tax, logicalType: number}\n  - {name: other, properties: [*tax]}")
    before = Path(ORDERS).read_text()
    assert "model-type-mismatch" in rules(ORDERS, fix=True)
    assert Path(ORDERS).read_text() == before


@pytest.mark.shared
def test_ossie_s_own_examples_are_read_without_fault():
    folder = Path(os.environ.get("TROTH_SHARED", ""), "ossie")
    if not folder.is_dir():
        pytest.skip("TROTH_SHARED names no folder with Ossie's examples")
    reader, span = OssieReader(), troth.Span("troth.toml")
    assert len(reader.datasets(folder / "tpcds_semantic_model.yaml", span)) == 5
    assert reader.datasets(folder / "flights.yaml", span)
    assert "code" in reader.ontology(folder / "flights.yaml", span)["CancelationReason"]
    assert reader.faults == []


def test_fix_leaves_json_as_json():
    model(field("amount", "String"), field("tax", "Decimal"))
    append(ORDERS, "      - name: tax")
    text = json.dumps(yaml.safe_load(Path(ORDERS).read_text()), indent=2)
    Path(ORDERS).unlink()
    troth.lint(file := write("contracts/orders.odcs.json", text), fix=True)
    fixed = json.loads(text.replace('"number"', '"string"'))
    fixed["schema"][0]["properties"][-1]["logicalType"] = "number"
    assert Path(file).read_text() == json.dumps(fixed, indent=2)
