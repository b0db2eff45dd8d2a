"""Each rule of change, and its nearest neighbour that is no such change."""

import json
from pathlib import Path

import duckdb
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import troth
from tests.support import DUCKDB_SERVER, HEAD, contract, write
from troth.diff.rules import RULES


def col(text="", name="c", more=""):
    return f"schema: [{{name: t, properties: [{{name: {name}, {text}}}{more}]}}]"


def opt(text, logical="integer"):
    return col(f"logicalType: {logical}, logicalTypeOptions: {{{text}}}")


def tab(text, name="t"):
    return f"schema: [{{name: {name}, properties: [{{name: c}}, {{name: d}}], {text}}}]"


def rule(text):
    return col(f"quality: [{{{text}}}]")


def sql(query, threshold="mustBe: 0"):
    return rule(f"type: sql, query: '{query}', {threshold}")


def sla(text, name="latency"):
    return col() + f"\nslaProperties: [{{property: {name}, {text}}}]"


def volume(text):
    return tab(f"quality: [{{type: custom, engine: troth, implementation: {{{text}}}}}]")


def due(time):
    return sla(f"value: '{time}'", "timeOfAvailability")


def enum(*values):
    return col(f"enum: [{', '.join(f'{{value: {value}}}' for value in values)}]")


def unit(value, name="unit"):
    return col(f"customProperties: [{{property: {name}, value: {value}}}]")


def head(**fields):
    return col(), fields


def server(*changes):
    return head(servers=[DUCKDB_SERVER | change for change in changes])


def custom(name, value):
    return {"customProperties": [{"property": name, "value": value}]}


def compare(old, new, **options):
    for name, side in (("old.yaml", old), ("new.yaml", new)):
        body, fields = side if isinstance(side, tuple) else (side, {})
        contract(body, name, **fields)
    return troth.breaking("old.yaml", "new.yaml", **options)


def rules_of(old, new):
    return [each.rule for each in compare(old, new).differences]


def levels(*values):
    entries = ", ".join(
        f"{{property: latency, value: {value}, element: {name}}}"
        for value, name in zip(values, "tu", strict=True)
    )
    return f"schema: [{{name: t}}, {{name: u}}]\nslaProperties: [{entries}]"


def both(first, second):
    return col(f"quality: [{first}]", more=f", {{name: d, quality: [{second}]}}")


QUOTED = """{type: sql, query: 'select count("{property}") from t', mustBe: 0}"""
CUSTOM = "{type: custom, engine: x, implementation: {args: [0, 9]}}"
EURO = "\ncustomProperties: [{property: currency, value: EUR}]"
KEY = "primaryKey: true, required: true, unique: true"
NULLS = "metric: nullValues"
DUPLICATES = "quality: [{metric: duplicateValues, mustBe: 0, arguments: {properties: [%s]}}]"

# A rule; the old contract; a new one that it fires on; and a new one that it does not fire on.
CASES = [
    ("contract-retired", head(), head(status="retired"), head(status="deprecated")),
    ("contract-withdrawn", head(status="deprecated"), head(status="retired"), head()),
    ("contract-unreleased", head(), head(status="draft"), head(status="Active")),
    ("contract-id-changed", head(), head(id="other"), head(domain="other")),
    ("status-changed", head(status="draft"), head(), head(status="draft")),
    ("version-decreased", head(version="1.10.0"), head(version="1.9.0"), head(version="1.11.0")),
    ("version-decreased", head(), head(version="1.0.0-rc.1"), head(version="1.0.0+build")),
    ("server-added", server({}), server({}, {"server": "prod"}), server({})),
    ("server-removed", server({}, {"server": "prod"}), server({}), server({"server": "prod"}, {})),
    ("server-moved", server({"schema": "a"}), server({"schema": "b"}), server({"schema": "a", "description": "x"})),
    ("table-added", col(), col()[:-1] + ", {name: u}]", col()),
    ("table-removed", col()[:-1] + ", {name: u}]", col(), "schema: [{name: u}, " + col()[9:]),
    ("table-renamed", tab("id: x"), tab("id: x", "u"), tab("id: x, physicalName: t", "u")),
    ("column-added", col(), col(more=", {name: d}"), col(more=", {name: d, required: true}")),
    ("required-column-added", col(), col(more=", {name: d, required: true}"), col(more=", {name: d, required: false}")),
    ("column-removed", col("required: true", more=", {name: d}"), col(name="d"), col(name="d", more=", {name: c, required: true}")),
    ("column-removed", col("properties: [{name: a}, {name: b}]"), col("properties: [{name: a}]"), col("properties: [{name: b}, {name: a}]")),
    ("column-renamed", col(f"id: x, {KEY}"), col(f"id: x, {KEY}", "d"), col(f"id: x, physicalName: c, {KEY}", "d")),
    ("name-changed", col(KEY), col(f"physicalName: c, {KEY}", "d"), col(f"physicalName: c, {KEY}")),
    ("type-changed", col("physicalType: int4"), col("physicalType: int8"), col("physicalType: INTEGER")),
    ("type-changed", col("physicalType: 'numeric(9,2)'"), col("physicalType: 'numeric(12,2)'"), col("physicalType: 'DECIMAL(9, 2)'")),
    ("type-changed", col("logicalType: date"), col("logicalType: date, physicalType: text"), col("logicalType: date, physicalType: date")),
    ("type-changed", opt("defaultTimezone: UTC", "timestamp"), opt("defaultTimezone: Asia/Tokyo", "timestamp"), col("logicalType: timestamp")),
    ("type-widened", col("logicalType: integer"), col("logicalType: number"), col("logicalType: integer, physicalType: int")),
    ("type-narrowed", col("physicalType: varchar"), col("physicalType: varchar(9)"), col("physicalType: varchar, logicalType: string")),
    ("key-changed", col(KEY), col("required: true, unique: true"), col("primaryKey: true")),
    ("grain-changed", tab("dataGranularityDescription: One per day."), tab("dataGranularityDescription: One per week."), tab("dataGranularityDescription: one per  day")),
    ("unit-changed", unit("cents"), unit("dollars"), unit("'cents'")),
    ("unit-changed", unit("EUR", "currency"), col(), unit("EUR", "Currency")),
    ("promise-added", col("unique: true"), col("unique: true, required: true"), col("unique: true, quality: [{metric: duplicateValues, mustBeLessThan: 9}]")),
    ("promise-removed", col("required: true"), col(), rule(f"{NULLS}, mustBe: 0")),
    ("promise-removed", col("relationships: [{to: t.c}]"), col(), col("relationships: [{to: schema/t/properties/c}]")),
    ("promise-removed", opt("pattern: a", "string"), col("logicalType: string"), col("logicalType: string, quality: [{metric: invalidValues, arguments: {pattern: a}, mustBe: 0}]")),
    ("promise-removed", tab(DUPLICATES % "c"), tab(DUPLICATES % "c, d"), tab(DUPLICATES % "c" + ", description: x")),
    ("promise-weakened", enum("a"), enum("a", "b"), rule("metric: invalidValues, arguments: {validValues: [a]}, mustBe: 0")),
    ("promise-weakened", opt("minimum: 1"), opt("minimum: 0"), opt("exclusiveMinimum: 0")),
    ("promise-weakened", opt("maxLength: 5", "string"), opt("maxLength: 6", "string"), opt("maxLength: 4", "string")),
    ("promise-weakened", opt("multipleOf: 10"), opt("multipleOf: 5"), opt("multipleOf: 20")),
    ("promise-weakened", col("required: true"), rule(f"{NULLS}, unit: percent, mustBeLessThan: 1"), rule(f"{NULLS}, unit: percent, mustBe: 0")),
    ("promise-weakened", sla("value: 24, unit: h, element: c"), sla("value: 2, unit: d, element: c"), sla("value: P1D, element: t.c", "freshness")),
    ("promise-weakened", sla("value: 24, unit: h"), sla("value: 2, unit: d"), sla("value: 1, unit: d")),
    ("promise-weakened", volume("volume: day"), volume("volume: day, within: 60%"), volume("volume: day, within: 40%")),
    ("promise-weakened", due("06:00"), due("07:00"), due("05:00")),
    ("retention-changed", sla("value: 7, unit: y, element: c", "retention"), sla("value: 30, unit: d, element: c", "retention"), sla("value: P7Y, element: t.c", "retention")),
    ("retention-changed", sla("value: 365, unit: d, element: c", "retention"), sla("value: P1Y, element: c", "retention"), sla("value: P365D, element: c", "retention")),
    ("retention-changed", sla("value: 7, unit: y", "retention"), sla("value: 30, unit: d", "retention"), sla("value: 7, unit: y, id: kept", "retention")),
    ("table-description-changed", tab("description: In cents."), tab("description: In dollars."), tab("description: in  cents")),
    ("table-description-changed", tab("description: In $."), tab("description: In €."), tab("description: In $")),
    ("description-changed", tab("tags: []"), tab("description: In cents."), tab("tags: []")),
    ("promise-weakened", sql("select 1"), sql("select 2", "mustBeLessThan: 5"), sql("select 2")),
    ("promise-weakened", enum("'${NONE}'"), enum("'${NONE}'", "b"), enum("'${NONE}'")),
    ("promise-strengthened", rule("metric: rowCount, mustBeGreaterThan: 0"), rule("metric: rowCount, mustBeGreaterThan: 1"), rule("metric: rowCount, mustBeGreaterOrEqualTo: 1")),
    ("promise-changed", enum("a", "b"), enum("a", "c"), enum("b", "a")),
    ("promise-changed", opt("format: email", "string"), opt("format: uuid", "string"), opt("format: email, maxLength: 9", "string")),
    ("severity-lowered", rule(f"{NULLS}, mustBe: 0"), rule(f"{NULLS}, mustBe: 0, severity: warning"), rule(f"{NULLS}, mustBe: 0, severity: critical")),
    ("severity-raised", rule(f"{NULLS}, mustBe: 0, severity: info"), col("required: true"), rule(f"{NULLS}, mustBe: 0, severity: warn")),
    ("pattern-changed", opt("pattern: a", "string"), opt("pattern: b", "string"), opt("pattern: 'a'", "string")),
    ("sql-rule-changed", sql("select max(c) from t"), sql("select min(c) from t"), sql("SELECT  MAX({property}) FROM {object}; -- x")),
    ("promise-removed", rule("type: custom, engine: dbt, implementation: a"), col(), col("required: true")),
    ("unchecked-promise-changed", rule("type: custom, engine: soda, implementation: a"), rule("type: custom, engine: soda, implementation: b"), rule("type: custom, engine: soda, implementation: a, description: x")),
    ("unchecked-promise-changed", sla("value: 4, unit: h", "timeToRepair"), col(), sla("unit: h, value: 4", "timeToRepair")),
    ("promise-weakened", levels("1 h", "1 h"), levels("1 h", "30 d"), levels("1 h", "60 min")),
    ("promise-removed", sla("value: 1 h"), col(), sla("value: 1 h, element: c")),
    ("promise-removed", both(QUOTED, QUOTED), both(QUOTED, ""), both(QUOTED, QUOTED.replace("{property}", "${column}"))),
    ("promise-removed", both(CUSTOM, CUSTOM), both(CUSTOM, ""), both(CUSTOM, CUSTOM.replace("{type", "{id: x, type"))),
    ("unchecked-promise-changed", both(CUSTOM, ""), both(CUSTOM.replace("0, 9", "9, 0"), ""), both(CUSTOM, "")),
    ("unchecked-promise-changed", rule(f"{NULLS}, unit: pct, mustBe: 0"), rule(f"{NULLS}, unit: pct, mustBe: 50"), rule(f"unit: pct, mustBe: 0, {NULLS}")),
    ("unchecked-promise-changed", col("semanticType: measure, required: true"), col("semanticType: measure"), col("required: true, semanticType: measure")),
    ("sql-rule-changed", sql("select $$A$$ = c"), sql("select $$a$$ = c"), sql("SELECT $$A$$ = C")),
    ("definition-changed", col("enum: [{value: 1, label: Paid}]"), col("enum: [{value: 1, label: Refunded}]"), enum(1)),
    ("definition-changed", col("transformLogic: sum(x)"), col("transformLogic: avg(x)"), col("transformLogic: sum(x), tags: [x]")),
    ("server-moved", server({"customProperties": [{"property": "schema", "value": "a"}]}), server({"schema": "b"}), server({"schema": "a"})),
    ("server-moved", server(custom("catalog", "a")), server(custom("catalog", "b")), server({"catalog": "a"})),
    ("type-changed", col("physicalType: \"enum('a')\""), col("physicalType: \"enum('a', 'b')\""), col("physicalType: \"ENUM( 'a' )\"")),
    ("grain-changed", tab("dataGranularityDescription: n > 0"), tab("dataGranularityDescription: n <= 0"), tab("dataGranularityDescription: N>0.")),
    ("unit-changed", col() + EURO, unit("USD", "currency") + EURO, unit("EUR", "currency") + EURO),
    ("required-column-added", col(), col(more=", {name: d, quality: [{metric: nullValues, mustBe: 0}]}"), col(more=", {name: d}")),
    ("version-decreased", head(version="2.0.0"), head(version="1.0.0rc1"), head(version="2.0.0.1")),
    ("version-decreased", head(), head(version="latest"), head(version="v1")),
    ("end-of-life-changed", sla("value: 2040-01-01", "endOfLife"), sla("value: 2035-01-01", "endOfLife"), sla("value: '2040-01-01'", "endOfLife")),
    ("classification-changed", col("classification: public"), col("classification: restricted"), col("classification: public, tags: [x]")),
    ("description-changed", col("description: a b"), col("description: a c"), col("description: a  b")),
    ("description-changed", rule(f"{NULLS}, mustBe: 0"), rule(f"{NULLS}, mustBe: 0, description: x"), rule(f"mustBe: 0, {NULLS}")),
    ("metadata-changed", col("tags: [a, b]"), col("tags: [a]"), col("tags: [b, a]")),
    ("metadata-changed", col(), unit("cents"), col("tags: []")),
]  # fmt: skip
ACROSS_FILES = {
    "contract-added",
    "contract-removed",
    "contract-moved",
    "contract-unreadable",
    *("model-sql-changed", "table-moved", "waiver-added", "setting-changed"),
    *("history-rewritten", "values-rescaled", "rows-added", "data-unchanged", "old-promise-broken"),
}
"""The other tests here have these, and those of the gate."""


@pytest.mark.parametrize(("rule", "old", "fires", "quiet"), CASES, ids=[case[0] for case in CASES])
def test_a_rule_fires_alone_and_not_on_its_neighbour(rule, old, fires, quiet):
    assert rules_of(old, fires) == [rule]
    assert rule not in rules_of(old, quiet)
    assert rules_of(old, old) == []


@pytest.mark.parametrize(
    "now", ["type: text, description: a", "type: custom, engine: soda, implementation: a"]
)
def test_a_rule_that_its_tool_no_longer_runs_is_removed_though_its_id_stays(now):
    old = rule("id: r, type: custom, engine: dbt, implementation: a")
    assert "promise-removed" in rules_of(old, rule(f"id: r, {now}"))


def test_every_rule_is_covered():
    assert {case[0] for case in CASES} | ACROSS_FILES == RULES.keys()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (col("physicalType: int4"), col("physicalType: INTEGER")),
        (sla("value: 24, unit: h, element: c"), sla("value: 1, unit: d, element: t.c")),
        (col("required: true"), rule(f"{NULLS}, mustBe: 0")),
        (col(more=", {name: d}"), col(name="d", more=", {name: c}")),
        (
            rule("metric: rowCount, mustBeGreaterThan: 1, mustBeLessThan: 9"),
            rule("metric: rowCount, mustBeLessThan: 9}, {metric: rowCount, mustBeGreaterThan: 1"),
        ),
        (
            (opt("minimum: 0, exclusiveMinimum: true"), {"apiVersion": "v3.0.2"}),
            (opt("minimum: 1"), {"apiVersion": "v3.0.2"}),
        ),
    ],
)
def test_another_way_to_say_it_is_no_change(old, new):
    assert rules_of(old, new) == []


BESIDE = "enum: [{value: a}, {value: b}], quality: [{metric: invalidValues, arguments: {validValues: [a]}, mustBe: 0}]"
ONLY_A = "the number of values other than a to be 0"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            col("logicalType: integer"),
            col("logicalType: integer, physicalType: integer"),
            "t.c had no physicalType, and now has physicalType integer.",
        ),
        (enum("a", "b"), col(BESIDE), f"t.c still promises only a, b, and now also {ONLY_A}."),
        (col(BESIDE), enum("a", "b"), f"t.c no longer promises {ONLY_A}, and still promises only a, b."),
        (enum("a", "b"), enum("a"), "t.c promised only a, b, and now promises only a."),
    ],
)
def test_a_message_names_what_differs(old, new, message):
    assert [each.message for each in compare(old, new).differences] == [message]


def test_two_columns_that_swap_their_physical_names_are_both_renamed():
    sides = [col(f"physicalName: {a}", more=f", {{name: d, physicalName: {b}}}") for a, b in ("xy", "yx")]
    assert rules_of(*sides) == ["column-renamed"] * 2


def test_the_perspective_turns_weaker_and_stronger_around():
    def kinds(old, new):
        return [
            compare(old, new, perspective=side).differences[0].change for side in ("consumer", "producer")
        ]

    assert kinds(enum("a"), enum("a", "b")) == ["breaking", "compatible"]
    assert kinds(enum("a", "b"), enum("a")) == ["compatible", "breaking"]
    assert kinds(unit("cents"), unit("dollars")) == ["breaking", "breaking"]


@pytest.mark.parametrize(
    ("new", "version", "result", "needs", "least"),
    [
        (col(), "1.9.0", "failed", "major", "2.0.0"),
        (col(), "2.0.0", "passed", "major", None),
        (col("required: true, unique: true"), "1.0.1", "passed", "minor", "1.1.0"),
        (col("required: true, description: x"), "1.0.0", "passed", "patch", "1.0.1"),
        (col("required: true, classification: secret"), "1.0.0", "warning", "patch", "1.0.1"),
        (col("required: true, classification: secret"), "1.0.1", "passed", "patch", None),
        (col("required: true"), "0.9.0", "failed", "none", None),
    ],
)
def test_versions(new, version, result, needs, least):
    report = compare(col("required: true"), (new, {"version": version}))
    (entry,) = report.to_json()["contracts"]
    assert (report.result, entry["requiredBump"], entry["requiredVersion"]) == (result, needs, least)


@pytest.mark.parametrize(
    ("rule", "target", "expiry", "ok"),
    [
        ("promise-removed", "t.c", "2999-01-01", True),
        ("promise-removed", "c:t.c", "'2999-01-01'", True),
        ("promise-removed", "t.c", "2001-01-01", False),
        ("promise-removed", "t", "2999-01-01", False),
        ("promise-removed", "other:t.c", "2999-01-01", False),
        ("column-removed", "t.c", "2999-01-01", False),
    ],
)
def test_a_waiver_covers_one_rule_on_one_target_until_it_expires(rule, target, expiry, ok):
    write(
        "troth.toml",
        f'[[waivers]]\nrule = "{rule}"\ntarget = "{target}"\nreason = "Agreed."\nexpiry = {expiry}',
    )
    assert compare(col("required: true"), col()).ok is ok


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('rule = "column-removd"\nexpiry = 2999-01-01', "Did you mean `column-removed`"),
        ('rule = "column-removed"', "no `expiry`"),
    ],
)
def test_a_faulty_waiver_is_refused(text, words):
    write("troth.toml", f'[[waivers]]\ntarget = "t"\nreason = "x"\n{text}')
    with pytest.raises(troth.TrothError, match=words):
        compare(col(), col())


def test_a_new_mistake_stops_the_comparison_and_an_old_one_does_not():
    with pytest.raises(troth.TrothError, match=r"new\.yaml:1.*Did you mean `required`"):
        compare(col("required: true"), col("requried: true"))
    assert rules_of(col("relationships: [{to: x.y}]"), col("relationships: [{to: x.y}], unique: true")) == [
        "promise-added"
    ]


THRESHOLDS = [
    {"mustBe": 0},
    {"mustBeLessThan": 2},
    {"mustBeLessOrEqualTo": 1},
    {"mustBeBetween": [0, 2]},
    {"mustNotBe": 1},
    {"mustBeGreaterThan": 0},
    {"mustBeLessThan": 50, "unit": "percent"},
]
METRICS = [
    {"metric": "nullValues"},
    {"metric": "duplicateValues"},
    {"metric": "duplicateValues", "arguments": {"properties": ["c", "d"]}},
    *(
        {"metric": "missingValues", "arguments": {"missingValues": values}}
        for values in ([None, 0], [0], [0, 1])
    ),
    *({"metric": "invalidValues", "arguments": {"validValues": values}} for values in ([1, 2], [0, 1, 2])),
]
PARTS = {
    "required": st.booleans(),
    "unique": st.booleans(),
    "physicalType": st.sampled_from([None, "int4", "INTEGER", "bigint", "numeric", "numeric(9,1)", "text"]),
    "logicalType": st.sampled_from(["integer", "number"]),
    "enum": st.sampled_from(
        [None, *([{"value": value} for value in values] for values in ([1], [1, 2], [0, 1, 2]))]
    ),
    "logicalTypeOptions": st.dictionaries(
        st.sampled_from(["minimum", "exclusiveMinimum", "maximum", "multipleOf"]),
        st.sampled_from([0.5, 1, 2]),
        max_size=1,
    ),
    "quality": st.lists(
        st.builds(
            lambda *parts: {k: v for part in parts for k, v in part.items()},
            st.sampled_from(METRICS),
            st.sampled_from(THRESHOLDS),
            st.sampled_from([{}, {"severity": "warning"}]),
        ),
        max_size=2,
    ),
}
TABLES = [
    (type, rows)
    for type in ("integer", "numeric(9,1)", "text")
    for rows in (
        [],
        [1],
        [2],
        [0],
        [None],
        [1, 1],
        [1, 2],
        [0, 0, 2],
        [None, None, 1, 2],
        [1, 1, 1, 2, None],
        [0.5],
        [0, 1, 2, 4],
    )
]


@st.composite
def revisions(draw):
    old = {
        key: draw(strategy)
        for key, strategy in PARTS.items()
        if key == "logicalType" or draw(st.integers(0, 2)) == 0
    }
    key = draw(st.sampled_from([*PARTS, "quality", "quality"]))
    return old, old | {key: draw(PARTS[key])}


@pytest.fixture(scope="module")
def tables():
    with duckdb.connect() as connection:
        for number, (type, rows) in enumerate(TABLES):
            connection.execute(f"create table t{number}(c {type}, d int)")
            for position, value in enumerate(rows):
                connection.execute(f"insert into t{number} values ({json.dumps(value)}, {position % 2})")
        yield connection


@pytest.mark.conformance
@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(revisions())
def test_data_that_keeps_a_compatible_successor_keeps_its_predecessor(tables, revision):
    for name, column in zip(("old.json", "new.json"), revision, strict=True):
        properties = [
            {"name": "c", **{key: value for key, value in column.items() if value is not None}},
            {"name": "d"},
        ]
        schema = [{"name": f"t{number}", "properties": properties} for number in range(len(TABLES))]
        Path(name).write_text(json.dumps({**HEAD, "schema": schema}))
    if {each.change for each in troth.changelog("old.json", "new.json").differences} <= {
        "compatible",
        "additive",
    }:
        broken = [
            {outcome.promise.table for outcome in troth.test(name, data=tables).failures}
            for name in ("old.json", "new.json")
        ]
        assert broken[0] <= broken[1]
