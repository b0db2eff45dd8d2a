"""Sync and the tests that people wrote: those of packages, and `custom` rules with `engine: dbt`."""

from pathlib import Path

import pytest
import yaml

import troth
from tests.support import contract, write
from tests.support.dbt import project, snapshot
from troth.dbt.sync.facts import TableContext
from troth.dbt.sync.properties import WrittenTest
from troth.dbt.sync.readings import readings
from troth.sql.flavors.postgres import POSTGRES

RANGE = {"dbt_utils.accepted_range": {"arguments": {"min_value": 0, "max_value": 9}}}
BOUNDS = {"logicalTypeOptions": {"minimum": 0, "maximum": 9}}
SQL = "select * from {{ ref('m') }} where a < 0\n"


def model(*tests, **more):
    entry = {
        "name": "m",
        "columns": [{"name": "a", **({"data_tests": list(tests)} if tests else {})}],
        **more,
    }
    project({"models/m.sql": "select 1 as a", "models/m.yml": yaml.safe_dump({"models": [entry]})})


def promise(type="integer", table=(), name="c.odcs.yaml", **column):
    properties = [{"name": "a", "physicalType": type, **column}, {"name": "b", "physicalType": "integer"}]
    contract(yaml.safe_dump({"schema": [{"name": "m", "properties": properties, **dict(table)}]}), name)


def rule(implementation, **more):
    return {
        "quality": [{"id": "r", "type": "custom", "engine": "dbt", "implementation": implementation, **more}]
    }


def sync(**options):
    report = troth.dbt_sync(**options)
    assert report.ok, report
    assert not troth.dbt_sync(check=True, **options).changes
    return report


def entry():
    return yaml.safe_load(Path("models/m.yml").read_text())["models"][0]


def on_column():
    return [WrittenTest(item) for item in entry()["columns"][0].get("data_tests", [])]


def generated():
    return len(list(Path("tests").rglob("*.sql"))) + sum(bool(t.marker.get("generated")) for t in on_column())


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def call(name, **arguments):
    return {name if "." in name else f"dbt_expectations.expect_column_{name}": {"arguments": arguments}}


ENUM = {"enum": [{"value": "x"}]}
NOT_GENERIC = {"customProperties": [{"property": "dbtGenericTests", "value": False}]}
PATTERN = {"logicalTypeOptions": {"pattern": "^[a-z]+$"}}


@pytest.mark.parametrize(
    ("test", "type", "promised", "is_adopted"),
    [
        (RANGE, "integer", BOUNDS, True),
        (RANGE, "double", BOUNDS, True),
        (RANGE, "integer", {"logicalTypeOptions": {"minimum": 0, "maximum": 8}}, False),
        (RANGE, "integer", {"logicalTypeOptions": {"minimum": 0}}, False),
        (
            call("dbt_utils.accepted_range", min_value=0, max_value=9, inclusive=False),
            "integer",
            BOUNDS,
            False,
        ),
        (
            call("dbt_utils.accepted_range", min_value=0),
            "double",
            {"logicalTypeOptions": {"minimum": 0}},
            False,
        ),
        (call("values_to_be_between", min_value=0, max_value=9), "integer", BOUNDS, True),
        (
            call("values_to_be_between", min_value=0, max_value=9, row_condition="b=1"),
            "integer",
            BOUNDS,
            False,
        ),
        (call("values_to_be_between", min_value=0, max_value=9, severity="warn"), "integer", BOUNDS, False),
        (call("values_to_be_in_set", value_set=["x"]), "text", ENUM | {"required": True}, True),
        (call("values_to_be_in_set", value_set=["x"]), "text", ENUM, False),
        (call("values_to_match_regex", regex="^[a-z]+$"), "text", PATTERN | {"required": True}, True),
        (call("values_to_match_regex", regex="^[a-z]+$"), "text", PATTERN, False),
        (call("values_to_be_unique"), "text", {"unique": True}, True),
        (call("values_to_be_unique"), "json", {"unique": True}, False),
        ("unique", "varchar", {"unique": True, **NOT_GENERIC}, False),
        (call("values_to_not_be_null"), "json", {"required": True}, False),
    ],
)
def test_a_packages_test_is_adopted_only_if_it_means_the_same(test, type, promised, is_adopted):
    model(test, *(["not_null"] if type == "text" and "required" in promised else []))
    promise(type, **promised)
    sync()
    exact = len(list(Path("tests").rglob("*__enum.sql"))) if is_adopted else 0  # stands beside a list of text
    assert (bool(on_column()[0].marker), generated() == exact) == (is_adopted, is_adopted)


def bound(**options):
    return {"logicalTypeOptions": options}


def matching(regex):
    return call("values_to_match_regex", regex=regex), "text", bound(pattern=regex) | {"required": True}


def in_set(value, type):
    return (
        call("values_to_be_in_set", value_set=[value]),
        type,
        {"enum": [{"value": value}], "required": True},
    )


@pytest.mark.parametrize(
    ("engine", "test", "type", "promised", "is_adopted"),
    [
        ("duckdb", call("values_to_be_between", min_value=0), "numeric(9,2)", bound(minimum=0), True),
        (
            "postgres",
            call("values_to_be_between", min_value=0),
            "numeric(9,2)",
            bound(minimum=0),
            False,
        ),  # NaN
        ("postgres", call("values_to_be_between", max_value=0.5), "real", bound(maximum=0.5), True),
        ("postgres", call("values_to_be_between", max_value=0.1), "real", bound(maximum=0.1), False),
        ("duckdb", *in_set(1.5, "numeric(5,1)"), True),
        ("duckdb", *in_set(1.25, "numeric(5,1)"), False),  # the test would let 1.3 through
        ("duckdb", *in_set(1.5, "integer"), False),
        ("postgres", *in_set("a", "char(3)"), True),
        ("postgres", *in_set("a ", "char(3)"), False),
        ("postgres", *matching(r"^[^@ ]+@(a|b){1,2}\.c$"), True),
        ("snowflake", *matching(r"^a\.c$"), False),
    ],
)
def test_what_a_test_means_depends_on_the_engine(engine, test, type, promised, is_adopted):
    model(test)
    promise(type, **promised)
    place = {"host": "localhost", "port": 1} if engine == "postgres" else {}
    place |= {"account": "a"} if engine == "snowflake" else {}
    servers = [{"server": "s", "type": engine, "database": "d", "schema": "s", **place}]
    write(
        "c.odcs.yaml", yaml.safe_dump(yaml.safe_load(Path("c.odcs.yaml").read_text()) | {"servers": servers})
    )
    sync()
    assert bool(on_column()[0].marker) == is_adopted


@pytest.mark.parametrize("regex", ["^a{,3}$", "^[]a]$", "[^]a]", "[[=a=]]", "[[:alpha:]]", "(?i)a", "a.c"])
def test_a_pattern_that_engines_read_differently_is_no_promise(regex):
    table = TableContext({"a": ("a", POSTGRES.type("text"))}, frozenset("a"), {}, frozenset(["postgres"]))
    name = "dbt_expectations.expect_column_values_to_match_regex"
    assert readings(name, {"column_name": "a", "regex": "a"}, table)
    assert not readings(name, {"column_name": "a", "regex": regex}, table)


@pytest.mark.parametrize("required", [True, False])
def test_a_combination_is_a_key_only_without_nulls(required):
    model(data_tests=[call("dbt_utils.unique_combination_of_columns", combination_of_columns=["a"])])
    promise(unique=True, required=required)
    sync()
    assert bool(WrittenTest(entry()["data_tests"][0]).marker) == required


def test_an_adopted_range_follows_the_contract_and_is_handed_back():
    model(RANGE)
    promise(**BOUNDS)
    sync()
    edit("models/m.yml", "max_value: 9", "max_value: 99")
    assert not troth.dbt_sync(check=True)
    sync()
    assert on_column()[0].arguments == {"min_value": 0, "max_value": 9}

    promise(logicalTypeOptions={"minimum": 2})
    sync()
    assert (on_column()[0].arguments, generated()) == ({"min_value": 2}, 0)
    promise()
    sync()
    assert on_column()[0].item == {"dbt_utils.accepted_range": {"arguments": {"min_value": 2}}}


def query(condition):
    sql = f"SELECT count(*) FROM {{object}} WHERE {condition}"
    return {"quality": [{"id": "r", "type": "sql", "query": sql, "mustBe": 0}]}


def test_an_adopted_expression_follows_the_contract():
    model(call("dbt_utils.expression_is_true", expression="> b"))
    promise(**query("NOT (a > b)"))
    sync()
    edit("models/m.yml", "> b", "> -1")
    sync()
    assert (on_column()[0].arguments, generated()) == ({"expression": "> b"}, 0)
    promise(**query("NOT (a >= abs(b))"))
    (note,) = sync().notes
    assert "sync replaces the test dbt_utils.expression_is_true on m.a" in note
    assert (on_column()[0].arguments, generated()) == ({"expression": ">= abs(b)"}, 0)
    promise(**query("b < 0"))  # which that test cannot say
    sync()
    assert (on_column()[0].marker, generated()) == ({}, 1)


def test_sync_says_once_that_a_test_which_it_hands_back_still_runs():
    model("not_null", "unique", RANGE)
    write("tests/t.sql", SQL)
    promise(required=True, unique=True, table=rule({"file": "t.sql", "sql": SQL}), **BOUNDS)
    assert not sync().notes
    promise(unique=True)
    assert [note.partition(" stands for no promise")[0] for note in sync().notes] == [
        "models/m.yml: the test not_null on a of the model m",
        "models/m.yml: the test dbt_utils.accepted_range on a of the model m",
        "tests/t.sql",
    ]
    assert not sync().notes


@pytest.mark.parametrize("setting", ["where: 'false'", "enabled: false", "error_if: '>9'"])
def test_loosening_an_adopted_test_is_drift(setting):
    model(RANGE)
    promise(**BOUNDS)
    sync()
    data = {"models": [entry()]}
    WrittenTest(data["models"][0]["columns"][0]["data_tests"][0]).body["config"] |= yaml.safe_load(setting)
    write("models/m.yml", yaml.safe_dump(data))
    assert not troth.dbt_sync(check=True)
    assert "not those of the contract" in troth.dbt_test().runs[0].error
    sync()
    assert not on_column()[0].is_loosened


FILTERED = {"not_null": {"config": {"where": "b = 1"}}}


def test_a_rule_is_written_back_followed_and_removed():
    model()
    promise(**rule(FILTERED, severity="warning"))
    assert not any(gap.promise.quality_id for gap in sync().gaps)
    assert on_column()[0].settings == {"where": "b = 1", "severity": "warn"}
    edit("models/m.yml", "b = 1", "b = 2")
    assert "not those of the contract" in troth.dbt_test().runs[0].error
    promise(**rule("dbt_utils.at_least_one"))
    sync()
    assert [(test.name, test.settings) for test in on_column()] == [
        ("dbt_utils.at_least_one", {"severity": "error"})
    ]
    promise()
    sync()
    assert not on_column()


def test_a_rule_adopts_its_test_and_hands_it_back():
    model(FILTERED)
    promise(**rule(FILTERED))
    sync()
    assert (len(on_column()), generated()) == (1, 0)
    promise()
    sync()
    assert [test.item for test in on_column()] == [FILTERED]


def test_a_rule_leaves_a_different_test_alone_and_takes_a_name():
    model("not_null")
    promise(**rule(FILTERED))
    sync()
    theirs, ours = on_column()
    assert (theirs.item, ours.settings["where"]) == ("not_null", "b = 1")
    assert ours.settings["name"]


def test_a_rule_and_a_promise_of_one_kind_both_run():
    model()
    promise(required=True, **rule(FILTERED))
    sync()
    assert sorted("name" in test.settings for test in on_column()) == [False, True]


@pytest.mark.parametrize("is_there", [True, False])
def test_a_singular_rule(is_there):
    model()
    if is_there:
        write("tests/moved/t.sql", SQL)
    path = Path("tests/moved/t.sql" if is_there else "tests/t.sql")
    promise(table=rule({"file": "t.sql", "sql": SQL}))
    sync()
    assert list(Path("tests").rglob("*.sql")) == [path]
    edit(path, "a < 0", "false")
    assert not troth.dbt_sync(check=True)
    sync()
    assert path.read_text().startswith(SQL)
    promise()
    sync()
    assert path.read_text() == SQL if is_there else not path.exists()


@pytest.mark.parametrize(
    "implementation",
    [
        {"file": "../models/m.sql", "sql": SQL},
        {"file": "mine.sql", "sql": SQL},
        {"not_null": {"config": {"enabled": False}}},
        "select 1",
        ["not_null"],
    ],
)
def test_a_faulty_rule_changes_nothing(implementation):
    model()
    write("tests/mine.sql", "select 2 where false")
    promise(**rule(implementation))
    before = snapshot()
    assert troth.dbt_sync().result == "error"
    assert snapshot() == before


def test_versions_share_a_rule_that_is_written_back():
    model(versions=[{"v": 1}, {"v": 2}], data_tests=["own_test"])
    for version in (1, 2):
        write(f"models/m_v{version}.sql", "select 1 as a")
        promise(table=rule("other_test"), name=f"c-v{version}.odcs.yaml")
    sync()
    assert [WrittenTest(item).name for item in entry()["data_tests"]] == ["own_test", "other_test"]
    assert not any("data_tests" in version for version in entry()["versions"])


HELD = {"materialized": "table", "contract": {"enforced": True}}


@pytest.mark.parametrize(
    "change",
    [
        {"constraints": []},
        {"config": HELD | {"materialized": "view"}},
        {"config": HELD | {"contract": {"enforced": False}}},
        {"config": {"materialized": "table"}},
    ],
)
def test_a_promise_is_spared_its_test_only_while_a_constraint_holds_it(change):
    held = {"config": HELD, "constraints": [{"type": "not_null", "columns": ["a"]}]}
    spared = {"customProperties": [{"property": "dbtNoTestsFor", "value": ["constraints"]}]}
    model(**held)
    promise(required=True, table=spared)
    assert any("constraint" in gap.reason for gap in sync().gaps)
    assert generated() == 0
    write("models/m.yml", yaml.safe_dump({"models": [entry() | change]}))
    assert not troth.dbt_sync(check=True)
    sync()
    assert generated() == 1
