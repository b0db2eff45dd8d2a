"""What each engine's own types and constraints become, through import and then sync."""

from pathlib import Path

import pytest
import yaml

import troth
from tests.support.dbt import DUCKDB_TARGET, dbt, postgres_target, project
from tests.support.legacy_project import assert_sync_adds_no_test

pytestmark = pytest.mark.slow

COMMON = """'ab'::varchar(5) as short, 'ab'::char(2) as fixed, 1.5::numeric as exact, 1.5::real as rough,
    '{}'::json as doc, array[1] as list, now() as zoned, interval '1 day' as span, true as flag,
    date '2020-01-01' as day, '12:00'::time as clock, 'x'::bytea as bytes, 1 as "userId", 1 as "order",
    '00000000-0000-0000-0000-000000000000'::uuid as token"""
OWN = {
    "duckdb": """map {'a': 1} as pairs, [{'a': ['x']}] as nested, 1::hugeint as huge, [1, 2]::int[2] as two,
        'a'::enum('a', 'b') as choice, ['{}'::json] as docs, union_value(n := 1) as either""",
    "postgres": """'{}'::jsonb as packed, array['a']::varchar(3)[] as words, '127.0.0.1'::inet as address,
        1::money as price, array['{}'::jsonb] as docs""",
}
SCHEMA = """
models:
  - name: odd
    description: "Costs ${PRICE}, or {% raw %}{{ less }}{% endraw %}."
    columns:
      - {name: short, description: "Set from ${HOME_DIR}.", data_tests: [unique]}
      - {name: flag, data_tests: [accepted_values: {arguments: {values: [true, false]}}]}
      - {name: day, data_tests: [accepted_values: {arguments: {values: ["2020-01-01"]}}]}
      - {name: exact, data_tests: [accepted_values: {arguments: {values: [1.5], quote: false}}]}
      - {name: fixed, data_tests: [accepted_values: {arguments: {values: [ab, "it''s", "${X}"]}}]}
      - {name: token, data_tests: [accepted_values: {arguments: {values: ["00000000-0000-0000-0000-000000000000"]}}]}
      - {name: userId, quote: true, data_tests: [not_null, relationships: {arguments: {to: ref('odd'), field: '"order"'}}]}
      - {name: list, data_tests: [not_null, unique]}
  - name: parent
    config: {materialized: table, contract: {enforced: true}}
    constraints: [{type: primary_key, columns: [b, a]}]
    columns: [{name: a, data_type: int}, {name: b, data_type: int}]
  - name: child
    config: {materialized: table, contract: {enforced: true}}
    constraints: [{type: foreign_key, columns: [b, a], to: ref('parent'), to_columns: [b, a]}]
    columns: [{name: a, data_type: int}, {name: b, data_type: int}]
  - name: trial
    versions: [{v: beta}]
    columns: [{name: a, constraints: [{type: not_null}], data_tests: [unique]}]
"""


@pytest.mark.parametrize("engine", ["duckdb", "postgres"])
def test_no_type_or_constraint_adds_a_test(engine, request, monkeypatch):
    target = DUCKDB_TARGET
    if engine == "postgres":
        target = postgres_target(request.getfixturevalue("postgres"), "dbt_types")
        monkeypatch.setenv("DATACONTRACT_POSTGRES_USERNAME", "postgres")
    files = {
        "models/schema.yml": SCHEMA,
        "models/odd.sql": f"select {COMMON}, {OWN[engine]}",
        "models/parent.sql": "select 1 as a, 2 as b",
        "models/child.sql": "select * from {{ ref('parent') }}",
        "models/trial_vbeta.sql": "select 1 as a",
    }
    project(files, target)
    for command in (("build",), ("docs", "generate")):
        done = dbt(*command)
        assert done.returncode == 0, done.stdout

    report = troth.import_dbt(".", "contracts")
    assert troth.lint("contracts").result == "passed", troth.lint("contracts")
    assert (tested := troth.test("contracts")), tested
    assert_sync_adds_no_test()
    child = yaml.safe_load(Path("contracts/child.odcs.yaml").read_text())["schema"][0]
    assert [to.rpartition("/")[2] for to in child["relationships"][0]["to"]] == ["b", "a"]
    assert "nothing enforces it" in report.review.read_text()  # a view ignores its constraints
