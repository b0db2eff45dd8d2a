"""What `troth breaking` makes of a dbt project's files, with no dbt to ask."""

from pathlib import Path

import pytest

import troth
from tests.support import contract, write
from tests.support.git import commit

RULE = "{id: sane, type: custom, engine: dbt, implementation: positive}"
FILES = {
    "dbt_project.yml": """
        name: shop
        vars: {rate: 1, unused: 1, inner: 1, outer: "{{ var('inner') }}", shop: {scoped: 1}}
        on-run-end: ["{{ audit() }}"]
        models:
          shop:
            +tags: [a]
            marts:
              +materialized: table
    """,
    "packages.yml": "packages: [{local: tools}, {package: a/b, version: 1.0.0}]",
    "tools/dbt_project.yml": "name: tools",
    "tools/macros/m.sql": "{% macro tidy(c) %}trim({{ c }}){% endmacro %}",
    "macros/money.sql": """
        {% macro dollars(c) %}{{ adapter.dispatch('dollars')(c) }}{% endmacro %}
        {% macro default__dollars(c) %}{{ c }} / {{ my__base() }}{% endmacro %}
        {% macro my__base() %}100 * {{ var('scoped') }}{% endmacro %}
        {% macro idle() %}7{% endmacro %}
        {% macro audit() %}select 8 {{ target.name }}{% endmacro %}
    """,
    "tests/generic/positive.sql": "{% test positive(model, column_name, least=0) %}select 9{% endtest %}",
    "seeds/rates.csv": "id\n1\n",
    "seeds/other.csv": "id\n1\n",
    "models/sources.yml": "sources: [{name: raw, tables: [{name: events, description: One}]}]",
    "models/stg.sql": "select {{ tools.tidy('c') }} from {{ source('raw', 'events') }}, {{ ref('rates') }}",
    "models/marts/t.sql": "select {{ dollars('c') }} * {{ var('rate') + var('outer') }} as c from {{ ref('stg') }}",
    "models/marts/below.sql": "select c from {{ ref('t') }}, 'data/floors.csv' where {{ env_var('FLOOR', 0) }}",
    ".env": "FLOOR=1\n",
    "profiles.yml": "shop: {outputs: {dev: {type: duckdb, threads: 1}}}",
    "data/floors.csv": "id\n1\n",
    "data/unread.csv": "id\n1\n",
}
TABLES = (
    f"schema: [{{name: t, properties: [{{name: c, quality: [{RULE}]}}]}}, {{name: below}}, {{name: events}}]"
)
T, ALL = [("t", "model-sql-changed")], [("below", "model-sql-changed"), ("t", "model-sql-changed")]


@pytest.fixture(autouse=True)
def _project():
    for name, text in FILES.items():
        write(name, text)
    contract(TABLES, servers=())
    commit()


def edit(name, old, new):
    text = Path(name).read_text() if Path(name).exists() else ""
    assert old in text
    write(name, text.replace(old, new))


def found():
    return sorted((each.table, each.rule) for each in troth.breaking().differences if each.table)


@pytest.mark.parametrize(
    ("file", "old", "new", "expected", "words"),
    [
        ("macros/money.sql", "100", "10", T, "the macro my__base"),
        ("macros/money.sql", "{{ c }} /", "{{ c }} *", T, "the macro default__dollars"),
        ("tools/macros/m.sql", "trim", "upper", T, "the macro tidy"),
        ("dbt_project.yml", "rate: 1", "rate: 10", T, "the variable rate"),
        ("dbt_project.yml", "scoped: 1", "scoped: 10", T, "the variable scoped"),
        ("dbt_project.yml", "inner: 1", "inner: 10", T, "the variable inner"),
        ("data/floors.csv", "1", "2", ALL[:1], "data/floors.csv"),
        ("profiles.yml", "threads: 1", "settings: {TimeZone: Asia/Tokyo}", ALL, "a setting of dbt's targets"),
        ("dbt_project.yml", "+tags: [a]", "+enabled: \"{{ target.name != 'prod' }}\"", ALL, "`enabled`"),
        ("models/z.sql", "", "{{ config(post_hook='update {{ ref(\"t\") }} set c = 0') }}", T, "models/z.sql"),
        ("macros/z.sql", "", "{% macro z() %}delete from {{ target.schema }}.below{% endmacro %}", ALL[:1], "z.sql"),
        ("vars.yml", "", "vars: {rate: 3}", T, "the variable rate"),
        ("seeds/rates.csv", "1", "2", T, "seeds/rates.csv"),
        ("models/sources.yml", "name: raw,", "name: raw, schema: old,", [("events", "table-moved"), *T], "raw.events"),
        ("models/stg.yml", "", "models: [{name: stg, config: {post-hook: delete from x}}]", T, "`post-hook` of stg"),
        ("dbt_project.yml", "table", "incremental", ALL, "`materialized`"),
        (".env", "1", "2", ALL[:1], "FLOOR in .env"),
        ("packages.yml", "1.0.0", "2.0.0", ALL, "a package"),
        ("macros/money.sql", "select 8", "delete 8", ALL, "the macro audit"),
        ("macros/names.sql", "", "{% macro generate_schema_name(a, b) %}x{% endmacro %}", ALL, "generate_schema_name"),
        ("tests/generic/positive.sql", "least=0", "least=-9", [("t", "sql-rule-changed")], "test_positive"),
        ("dbt_project.yml", "+tags: [a]", "+schema: marts", [("below", "table-moved"), ("t", "table-moved")], "now marts"),
        ("models/marts/t.sql", "select", "{{ config(alias='x') }} select", [*T, ("t", "table-moved")], "now x"),
    ],
)  # fmt: skip
def test_an_edit_that_may_change_a_table(file, old, new, expected, words):
    edit(file, old, new)
    assert found() == expected
    assert words in repr(troth.breaking())


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("macros/money.sql", "7", "77"),
        ("macros/money.sql", "100 *", "100 *{# a remark #}"),
        ("dbt_project.yml", "unused: 1", "unused: 2"),
        ("dbt_project.yml", "[a]", "[b]"),
        ("dbt_project.yml", "table", "view"),
        ("dbt_project.yml", "+materialized: table", "t: {+alias: t}"),
        ("seeds/other.csv", "1", "2"),
        ("data/unread.csv", "1", "2"),
        ("profiles.yml", "threads: 1", "threads: 4"),
        ("models/sources.yml", "One", "We update t daily"),
        ("models/sources.yml", "One", "Two"),
        ("models/new.sql", "", "select 1"),
        ("packages.yml", "[", "[{package: c/d}, "),
    ],
)
def test_an_edit_that_cannot(file, old, new):
    edit(file, old, new)
    assert found() == []


@pytest.mark.parametrize(
    ("file", "text", "changed", "words"),
    [
        ("models/stg.sql", "{{ context['id' ~ 'le']() }}", "macros/money.sql", "the macro idle"),
        ("models/stg.sql", "from read_csv('data/*.csv')", "data/unread.csv", "data/unread.csv"),
        (
            "models/sources.yml",
            "sources: [{name: raw, meta: {external_location: '{name}.csv'}, tables: [{name: events}]}]",
            "events.csv",
            "events.csv",
        ),
    ],
)
def test_a_name_that_is_worked_out(file, text, changed, words):
    write(file, text)
    commit()
    write(changed, (Path(changed).read_text() if Path(changed).exists() else "").replace("7", "77") + "\n")
    assert found() == T and words in repr(troth.breaking())


def test_files_that_cannot_be_read_stop_nothing():
    write("profiles.yml", "shop: [")
    commit()
    write("profiles.yml", FILES["profiles.yml"])
    write("dump.sql", "-" * 21_000_000)
    assert found() == []


def test_files_that_only_move_change_nothing():
    for old, new in (("macros/money.sql", "macros/all.sql"), ("seeds/rates.csv", "seeds/in/rates.csv")):
        write(new, Path(old).read_text())
        Path(old).unlink()
    assert found() == []


def test_a_major_version_hides_no_review_and_acknowledges_it():
    edit("macros/money.sql", "100", "10")
    contract(TABLES.replace(", {name: below}", ""), servers=(), version="2.0.0")
    assert found() == [("below", "table-removed"), *T]
    assert troth.breaking().result == "passed"


def test_a_table_that_is_given_to_another_model():
    stated = "name: below, customProperties: [{property: dbtModel, value: stg}]"
    contract(TABLES.replace("name: below", stated), servers=())
    assert found() == [("below", rule) for rule in ("metadata-changed", "model-sql-changed", "table-moved")]


def test_a_parent_s_new_contract_hides_no_edit_of_it():
    edit("models/stg.sql", "select", "select distinct")
    contract("schema: [{name: stg}]", "stg.odcs.yaml", servers=(), id="stg")
    assert found() == T
