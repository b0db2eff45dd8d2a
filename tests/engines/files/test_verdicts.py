"""Local files from end to end: the verdict of `troth test`, and what it tells the user."""

import json
from pathlib import Path

import pytest

KEPT, BROKEN, UNDECIDED = 0, 1, 2
PROPERTIES = [
    {"name": "id", "logicalType": "integer", "primaryKey": True},
    {"name": "amount", "logicalType": "number", "logicalTypeOptions": {"minimum": 0, "maximum": 2000}},
    {"name": "day", "logicalType": "date", "logicalTypeOptions": {"maximum": "2024-01-31"}},
]


@pytest.fixture
def run(cli):
    def test(name, content, *arguments, query=None):
        rules = [{"type": "sql", "query": query, "mustBe": 0}] if query else []
        contract = {
            **{
                "apiVersion": "v3.1.0",
                "kind": "DataContract",
                "id": "c",
                "version": "1.0.0",
                "status": "active",
            },
            "schema": [{"name": "orders", "properties": PROPERTIES, "quality": rules}],
        }
        Path("c.odcs.yaml").write_text(json.dumps(contract))
        Path(name).write_text(content, encoding="utf-8")
        finished = cli("test", "c.odcs.yaml", "--data", name, *arguments)
        return finished.code, " ".join((finished.out + finished.err).split())

    return test


@pytest.mark.parametrize(
    ("name", "content", "code", "said"),
    [
        ("t.csv", "id,amount,day\n1,1.5,2024-01-31\n", KEPT, ""),
        ("t.csv", "id,amount,day\n", KEPT, ""),
        ("t.csv", "Orders\n\nID;Amount;Day\n1;1.999,50;31.01.2024\n", KEPT, "decimal commas"),
        ("t.csv", "id;amount;day\n1;2.000,01;31.01.2024\n", BROKEN, "amount"),
        ("t.csv", "id,amount,day\n1,(5),2024-01-31\n", BROKEN, "amount"),
        ("t.csv", "id,amount,day\n1,1,31/01/2024\n2,1,01/02/2024\n3,1,30/01/2024\n", BROKEN, "day"),
        ("t.csv", "id,amount,day\n1,1,01/31/2024\n2,1,01/02/2024\n3,1,01/30/2024\n", KEPT, "M/d/yyyy"),
        ("t.csv", "id,amount,day\n1,1,01/02/2024\n", UNDECIDED, "logicalTypeOptions.format"),
        ("t.csv", "id,amount,day\n1,1,2024-01-31\n2,1\n", BROKEN, "line 3"),
        ("t.tsv", "id\tamount\tday\n1\t1\t\n1\t2\t\n", BROKEN, "id"),
        ("t.json", "[]", KEPT, ""),
        ("t.json", '{"id": 1, "amount": null, "day": "2024-01-31"}', KEPT, ""),
        ("t.jsonl", '{"id": "1", "amount": 1, "day": null}', BROKEN, "id"),
        ("t.jsonl", '{"id": 1, "amount": 1, "day": null}\n7', BROKEN, "line 2, is not a JSON object"),
        ("t.parquet", "PAR1", BROKEN, "cut short"),
    ],
)
def test_verdicts(run, name, content, code, said):
    actual, output = run(name, content)
    assert actual == code, output
    assert said in output


TWO_ROWS = "id;amount;day\n9;1,5;\n10;-1,5;\n"


def test_a_filter_sees_the_contracts_types(run):
    assert run("t.csv", TWO_ROWS, "--filter", "id < 10")[0] == KEPT
    assert run("t.csv", TWO_ROWS, "--filter", "id > 9")[0] == BROKEN


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("SELECT count(*) FROM {table} WHERE amount > 1.5", KEPT),
        ("SELECT count(*) FROM orders WHERE amount > 1.4", BROKEN),
    ],
)
def test_a_rule_sees_the_contracts_types(run, query, code):
    assert run("t.csv", "id;amount;day\n9;1,5;\n", query=query)[0] == code


def test_a_rule_reads_no_other_file(run, monkeypatch, tmp_path):
    Path("lookup").mkdir()
    Path("lookup/other.csv").write_text("n\n0\n")
    query = f"SELECT max(n) FROM read_csv('{tmp_path / 'lookup' / 'other.csv'}')"
    code, output = run("t.csv", "id,amount,day\n", query=query)
    assert code == UNDECIDED
    assert "TROTH_ALLOWED_PATHS" in output
    monkeypatch.setenv("TROTH_ALLOWED_PATHS", "lookup")
    assert run("t.csv", "id,amount,day\n", query=query)[0] == KEPT
