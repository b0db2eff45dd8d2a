import json
from pathlib import Path

import pytest

import troth
from tests.support import contract, write
from troth.contract import validity
from troth.linting import linter
from troth.linting.linter import RULES


def column(text):
    return f"schema:\n- name: t\n  properties:\n  - {{name: c, {text}}}"


def options(logical, text):
    return column(f"logicalType: {logical}, logicalTypeOptions: {{{text}}}")


def rules(*entries):
    return column("required: true") + "\n  quality:\n" + "\n".join(f"  - {{{entry}}}" for entry in entries)


def sql(query):
    return rules(f"type: sql, mustBe: 0, query: '{query}'")


def level(text):
    return column("required: true") + f"\nslaProperties:\n- {{property: latency, {text}}}"


def second_column(text):
    return column("id: a") + f"\n  - {{{text}}}"


ROWS = "metric: rowCount, mustBeGreaterThan"
PAIR = column("required: true") + "\n  relationships:\n  - {from: [t.c, t.c], to: [%s]}"

# A rule, the line on which it fires, a contract that breaks it, and its nearest neighbour that does not.
CASES = [
    ("yaml-duplicate-key", 4, column("unique: true, unique: false"), column("unique: true")),
    ("invalid-value", 4, options("date", "minimum: soon"), options("date", "minimum: 2020-01-01")),
    ("invalid-value", 4, options("timestamp", "defaultTimezone: Oslo"), options("timestamp", "defaultTimezone: Europe/Oslo")),
    ("invalid-value", 6, rules("metric: rowCount, mustBeBetween: [9, 1]"), rules("metric: rowCount, mustBeBetween: [1, 9]")),
    ("invalid-regex", 4, options("string", "pattern: '[a-'"), options("string", "pattern: '[a-]'")),
    ("invalid-rule", 6, rules("metric: nullValues, mustBe: 0"), rules(f"{ROWS}: 0")),
    ("invalid-relationship", 6, PAIR % "t.c", PAIR % "t.c, t.c"),
    ("invalid-duration", 6, level("value: 4, unit: horus, element: c"), level("value: 4, unit: hours, element: c")),
    ("dangling-reference", 4, column("relationships: [{to: t.d}]"), column("relationships: [{to: t.c}]")),
    ("dangling-reference", 4, column("relationships: [{to: 'x.yaml#/schema/t/properties/c'}]"), column("relationships: [{to: 'c.odcs.yaml#/schema/t/properties/c'}]")),
    ("dangling-sla-element", 6, level("value: PT4H, element: tt.c"), level("value: PT4H, element: t.c")),
    ("variable-unset", 4, column("enum: [{value: '${NONE}'}]"), column("enum: [{value: '${NONE:-x}'}]")),
    ("repeated-name", 5, second_column("name: c"), second_column("name: d")),
    ("repeated-name", 5, second_column("name: d, physicalName: c"), second_column("name: d, physicalName: e")),
    ("repeated-id", 5, second_column("name: d, id: a"), second_column("name: d, id: b")),
    ("repeated-enum-value", 4, column("enum: [{value: a}, {value: a, label: A}]"), column("enum: [{value: a}, {value: A}]")),
    ("minimum-above-maximum", 4, options("integer", "minimum: 2, maximum: 1"), options("integer", "minimum: 1, maximum: 1")),
    ("minimum-above-maximum", 4, options("number", "exclusiveMinimum: 1, maximum: 1"), options("number", "exclusiveMinimum: 1, maximum: 2")),
    ("minimum-above-maximum", 4, options("string", "minLength: 3, maxLength: 2"), options("string", "minLength: 2, maxLength: 2")),
    ("minimum-above-maximum", 4, options("timestamp", "minimum: 2021-01-01, maximum: '2020-01-01T00:00:00Z'"), options("timestamp", "minimum: 2019-01-01, maximum: '2020-01-01T00:00:00Z'")),
    ("invalid-sql", 6, sql("select count( from t"), sql("select count(*) from {object}; -- all")),
    ("invalid-sql", 6, sql("delete from t"), sql("with x as (select 1) select * from x")),
    ("invalid-sql", 6, sql("select 1; select 2"), sql("select 1 union select 2")),
    ("invalid-sql", 6, sql("select max({property}) from t"), sql("select max(c) from ${model}")),
    ("conflicting-types", 4, column("logicalType: integer, physicalType: text"), column("logicalType: integer, physicalType: 'numeric(9,0)'")),
    ("empty-section", 5, column("unique: true") + "\n  quality: []", rules(f"{ROWS}: 0")),
    ("rule-needs-id", 7, rules(f"{ROWS}: 1", f"{ROWS}: 2"), rules(f"{ROWS}: 1", f"{ROWS}: 2, severity: warning")),
    ("invalid-schedule", 6, rules(f"{ROWS}: 0, schedule: '0 25 * * *'"), rules(f"{ROWS}: 0, schedule: '0 23 * * *'")),
    ("invalid-schedule", 6, rules(f"{ROWS}: 0, scheduler: cron, schedule: nightly"), rules(f"{ROWS}: 0, scheduler: airflow, schedule: nightly")),
    ("variable-unset", 6, rules(f"{ROWS}: 0, schedule: '${{NONE}}'"), rules(f"{ROWS}: 0, schedule: '${{NONE:-@daily}}'")),
    ("unchecked-promise", 6, rules("type: custom, engine: '', implementation: x"), rules(f"{ROWS}: 0")),
    ("ambiguous-unit", 6, level("value: 6, unit: m").replace("latency", "retention"), level("value: 6, unit: m")),
]  # fmt: skip

WHOLE_FILES = [
    ("yaml-syntax", "a: [", "not valid YAML"),
    ("yaml-limit", "[" * 200 + "]" * 200, "limit"),
    ("not-a-contract", "", "empty"),
    ("unsupported-version", "apiVersion: v2.2.2\nkind: DataContract", "ODCS v2.2.2"),
    ("unsupported-version", "dataContractSpecification: 1.1.0\nid: x", "Data Contract Specification"),
]


def found(*paths):
    return [(finding.rule, finding.span.line) for finding in troth.lint(*paths).findings]


@pytest.mark.parametrize(("rule", "line", "bad", "good"), CASES, ids=[case[0] for case in CASES])
def test_a_rule_fires_once_and_only_where_it_should(rule, line, bad, good):
    assert found(contract(bad)) == [(rule, line)]
    assert found(contract(good)) == []


@pytest.mark.parametrize(("rule", "text", "words"), WHOLE_FILES, ids=[case[0] for case in WHOLE_FILES])
def test_a_file_that_is_no_contract_is_told_what_it_is(cli, rule, text, words):
    path = write("c.yaml", text)
    assert [name for name, _ in found(path)] == [rule]
    linted, tested = cli("lint", path), cli("test", path)
    assert (linted.code, tested.code) == (1, 2)
    assert words in linted.out and words in tested.out


def test_versions_must_be_semantic():
    assert [rule for rule, _ in found(contract(column("unique: true"), version="v1"))] == [
        "version-not-semver"
    ]
    assert found(contract(column("unique: true"), version="1.0.0-rc.1")) == []


def test_only_major_versions_may_share_an_id():
    first = contract(column("unique: true"), "a.odcs.yaml")
    assert found(first, contract(column("unique: true"), "b.odcs.yaml", version="2.0.0")) == []
    assert found(first, contract(column("unique: true"), "b.odcs.yaml")) == [("repeated-contract-id", 7)]


def test_a_misplaced_promise_is_found_where_the_schema_tolerates_it():
    body = column("quality: [{rule: missingValues, missingValues: [x], mustBe: 0}]")
    assert ("misplaced-promise", 4) in found(contract(body, apiVersion="v3.0.2"))


def test_every_rule_is_covered():
    covered = {case[0] for case in (*CASES, *WHOLE_FILES)} | {
        "misplaced-promise",
        "version-not-semver",
        "repeated-contract-id",
    }
    assert covered == RULES.keys() - validity.RULES.keys() - linter.PROJECT_RULES.keys()


def test_all_faults_of_all_files_come_at_once_with_their_source(cli):
    contract(column("requried: true") + "\n  - {name: c}", "a/one.odcs.yaml", id="one")
    contract(sql("selec 1 frm"), "a/b/two.yml", id="two")
    write("a/other.yml", "models: []")
    done = cli("lint", "a")
    assert done.code == 1
    assert "a/one.odcs.yaml:4:15: error" in done.out
    assert "    4 |   - {name: c, requried: true}\n      |               ^" in done.out
    assert "Did you mean `required`?" in done.out
    assert done.out.endswith("Invalid: 3 errors, 0 warnings in 2 contracts\n")


@pytest.mark.parametrize(
    ("level", "code", "severities"), [("warning", 0, ["warning"]), ("off", 0, []), ("error", 1, ["error"])]
)
def test_the_project_sets_a_rule_s_level(cli, level, code, severities):
    contract(second_column("name: c"))
    write("troth.toml", f'[lint]\nrepeated-name = "{level}"')
    done = cli("lint", "c.odcs.yaml", "--output-format", "json")
    assert done.code == code
    assert [finding["severity"] for finding in json.loads(done.out)["findings"]] == severities


def test_a_misspelt_rule_in_the_project_is_refused(cli):
    contract(column("unique: true"))
    write("troth.toml", '[lint]\nrepeted-name = "off"')
    done = cli("lint")
    assert done.code == 2
    assert "Did you mean `repeated-name`?" in done.err


def test_warnings_fail_only_on_request(cli):
    contract(column("unique: true"), version="1")
    assert [cli("lint", *flags).code for flags in ([], ["--fail-on", "warning"])] == [0, 1]


def test_a_json_schema_of_one_s_own(cli):
    contract(column("unique: true"))
    done = cli("lint", "--json-schema", write("house.json", '{"required": ["team"]}'))
    assert done.code == 1
    assert "`team`" in done.out


def test_sarif_and_markdown(cli):
    contract(column("'<b>|x': 1"))
    cli("lint", "--output", "lint.sarif")
    (run,) = json.loads(Path("lint.sarif").read_text())["runs"]
    (result,) = run["results"]
    assert result["ruleId"] == run["tool"]["driver"]["rules"][0]["id"] == "schema-unknown-key"
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == 4
    assert r"\<b\>\|x" in cli("lint", "--output-format", "markdown").out
