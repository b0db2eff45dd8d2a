"""Each export, held to the tool that reads it."""

import importlib.util
import io
import itertools
import json
import os
import re
import sys
from contextlib import closing, suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from html.parser import HTMLParser
from pathlib import Path

import duckdb
import fastavro
import jsonschema
import jsonschema_rs
import pydantic
import pytest
import sqlglot
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

import troth
from tests.support import DUCKDB_SERVER, HEAD, contract, postgres_server, statuses, write
from tests.support import dbt as dbt_support
from troth import export
from troth.contract.server_types import ENGINES
from troth.engines.registry import flavor_named
from troth.exporting.export import FORMATS

NASTY = 'it\'s "a" */ {{ x }} <script>|`\\'
SHOP = f"""
schema:
  - name: orders
    physicalType: table
    description: {json.dumps(NASTY + chr(10) + "DROP TABLE x;")}
    properties:
      - {{name: id, logicalType: integer, physicalType: integer, primaryKey: true}}
      - {{name: customer, logicalType: integer, required: true, relationships: [{{to: customers.id}}]}}
      - {{name: status, logicalType: string, physicalType: varchar(8), enum: [{{value: open}}, {{value: paid}}]}}
      - {{name: total, logicalType: number, physicalType: "numeric(10,2)", logicalTypeOptions: {{minimum: 0}}}}
      - {{name: date, logicalType: date, description: {json.dumps(NASTY)}}}
      - {{name: at, logicalType: timestamp, logicalTypeOptions: {{timezone: true}}}}
      - {{name: e-mail, logicalType: string, unique: true, logicalTypeOptions: {{format: email}}}}
      - {{name: tags, logicalType: array, items: {{logicalType: string, required: true}}, logicalTypeOptions: {{maxItems: 2}}}}
      - name: address
        logicalType: object
        properties: [{{name: zip, logicalType: string, required: true, logicalTypeOptions: {{pattern: '^\\d{{4}}$'}}}}]
    quality: [{{metric: rowCount, mustBeLessThan: 100}}, {{type: text, description: Looks right.}}]
  - name: customers
    properties: [{{name: id, logicalType: integer, primaryKey: true}}]
"""
GOOD = {
    "id": 1,
    "customer": 7,
    "status": "open",
    "total": 19.99,
    "date": "2024-02-29",
    "at": "2024-01-01T10:00:00Z",
}
GOOD |= {"e-mail": "a@example.com", "tags": ["x"], "address": {"zip": "0150"}}
BAD = [
    ("id", None, "field_primary_key_required"),
    ("id", 2**31, "field_physical_type"),
    ("customer", "x", "field_type"),
    ("status", "lost", "field_enum"),
    ("total", -1, "field_minimum"),
    ("date", "2023-02-29", "field_type"),
    ("at", "2024-01-01T10:00:00", "field_timezone"),
    ("e-mail", "nobody", "field_format"),
    ("tags", ["a", "b", "c"], "field_max_items"),
    ("tags", [None], "field_required"),
    ("address", {}, "field_required"),
    ("address", {"zip": "١٢٣٤"}, "field_regex"),
]


def keys(promises):
    return {each.key for each in promises}


def left(report):
    return keys(gap.promise for gap in report.gaps)


def module(text):
    spec = importlib.util.spec_from_file_location("exported", write("exported.py", text))
    sys.modules["exported"] = loaded = importlib.util.module_from_spec(spec)
    exec(compile(text, "exported.py", "exec"), vars(loaded))
    return loaded


def by_pydantic(text, name):
    model = getattr(module(text), name)

    def accepts(record):
        with suppress(pydantic.ValidationError):
            return bool(model.model_validate(record))
        return False

    return accepts


@pytest.mark.parametrize("format", ["jsonschema", "pydantic-model"])
def test_records_are_accepted_and_rejected(format):
    report = export(format, contract(SHOP), schema_name="orders")
    if format == "jsonschema":
        schema = json.loads(report.text)
        jsonschema.Draft7Validator.check_schema(schema)
        assert jsonschema.Draft7Validator(schema).is_valid(GOOD)
        assert not jsonschema.Draft7Validator(schema).is_valid(GOOD | {"total": -1})
        accepts = jsonschema_rs.validator_for(schema, validate_formats=True).is_valid
    else:
        accepts = by_pydantic(report.text, "Orders")
    assert (
        accepts(GOOD)
        and accepts({"id": 1, "customer": 7})
        and accepts(dict.fromkeys(GOOD) | {"id": 1, "customer": 7})
    )
    for column, value, type in BAD:
        assert any(p.column and p.column.startswith(column) and p.type == type for p in report.carried), (
            column,
            type,
        )
        assert not accepts(GOOD | {column: value}), (column, value)
    assert {"orders__id__field_primary_key_unique", "orders__e-mail__field_unique"} <= left(report)


def test_fastavro_writes_good_records_and_refuses_bad_ones():
    report = export("avro", contract(SHOP), schema_name="orders")
    schema = fastavro.parse_schema(json.loads(report.text))
    good = {key.replace("-", "_"): value for key, value in GOOD.items()}
    good |= {"total": Decimal("19.99"), "date": date(2024, 2, 29), "at": datetime(2024, 1, 1, tzinfo=UTC)}
    fastavro.writer(file := io.BytesIO(), schema, [good, {"id": 2, "customer": 7}], validator=True)
    assert next(fastavro.reader(io.BytesIO(file.getvalue()))) == good
    for change in (
        {"id": None},
        {"id": 2**31},
        {"customer": "x"},
        {"status": "lost"},
        {"tags": [None]},
        {"address": {}},
    ):
        assert not fastavro.validate(good | change, schema, raise_errors=False), change
    assert {"orders__total__field_minimum", "orders__e-mail__field_is_present"} <= left(report)
    assert {"orders__total__field_physical_type", "orders__status__field_enum"} <= keys(report.carried)


@pytest.fixture(params=["duckdb", "postgres"])
def database(request):
    """A server, and a way to run statements on it."""
    if request.param == "duckdb":

        def run(sql):
            with closing(duckdb.connect("data.duckdb")) as connection:
                connection.execute(sql)

        return DUCKDB_SERVER, run, duckdb.ConstraintException
    import psycopg

    cluster = request.getfixturevalue("postgres")

    def run(sql):
        with cluster.connect() as connection:
            connection.execute(sql)

    run("drop schema if exists exported cascade")
    os.environ["DATACONTRACT_POSTGRES_USERNAME"] = "postgres"
    return postgres_server(cluster, "exported"), run, (psycopg.IntegrityError, psycopg.DataError)


def test_the_ddl_runs_keeps_the_contract_and_refuses_bad_rows(database):
    server, run, refusal = database
    path = contract(SHOP, servers=[server])
    report = export("sql", path)
    run(report.text)
    tested = troth.test(path)
    assert set(statuses(tested).values()) == {"passed"} and tested.result == "passed"

    prefix = f"{server.get('schema', 'main')}."
    run(f"insert into {prefix}customers values (7)")
    row = {"id": "1", "customer": "7", "status": "'open'", "total": "1", "e-mail": "'a@example.com'"}

    def insert(values):
        run(f"""insert into {prefix}orders ("{'", "'.join(values)}") values ({", ".join(values.values())})""")

    insert(row)
    row |= {"id": "2", "e-mail": "null"}
    for change in (
        {"id": "1"},
        {"id": "null"},
        {"customer": "8"},
        {"status": "'Open'"},
        {"total": "-1"},
        {"e-mail": "'x'"},
        {"e-mail": "'a@example.com'"},
    ):
        with pytest.raises(refusal):
            insert(row | change)
    insert(row)
    assert {"row_count", "field_required", "quality_text"} <= {gap.promise.type for gap in report.gaps}


@pytest.mark.parametrize("dialect", sorted({entry.flavor for entry in ENGINES.values()}))
def test_ddl_for_every_engine_parses_and_claims_only_what_is_enforced(dialect):
    report, flavor = export("sql", contract(SHOP), dialect=dialect), flavor_named(dialect)
    statements = sqlglot.parse(report.text, flavor.dialect)
    assert [each.kind for each in statements if isinstance(each, sqlglot.exp.Create)].count("TABLE") == 2
    assert {type(each).__name__ for each in statements if each} <= {"Create", "Comment"}
    for key, clause in {
        "id__field_primary_key_unique": "unique",
        "total__field_minimum": "check",
        "customer__field_required": "not null",
    }.items():
        assert (f"orders__{key}" in keys(report.carried)) == (clause in flavor.ddl)


def test_a_physical_type_is_never_pasted_into_ddl():
    path = contract("schema: [{name: t, properties: [{name: a, physicalType: 'int); DROP TABLE x; --'}]}]")
    report = export("sql", path)
    assert "DROP" not in report.text and "t__a__field_physical_type" in left(report)


# A column's keys, and values that lie on both sides of them.
COLUMNS = {
    "string": (
        [{"minLength": 2}, {"maxLength": 3}, {"pattern": "^[a-c&~-]+$"}, {"pattern": r"\bb"}, {"format": "uuid"}, {"format": "ipv4"}],
        ["text", "varchar(2)"], ["ab", "a", "it's"], ["", "a", "ab", "éb", "abcd", "it's", "1.2.3.4"],
    ),
    "integer": (
        [{"minimum": 0}, {"exclusiveMaximum": 6}, {"multipleOf": 2}, {"format": "u8"}, {"exclusiveMinimum": 0.5}],
        ["smallint", "bigint", "decimal(3,0)"], [1, 2, 300], [-2, 0, 1, 2, 6, 300, 40_000],
    ),
    "number": (
        [{"minimum": 0.1}, {"maximum": 2}, {"multipleOf": 0.5}, {"multipleOf": 0.01}, {"format": "f32"}],
        ["double", "decimal(4,2)"], [0.5, 2], [0, 0.1, 0.5, 0.125, 2, 19.99, 100.5],
    ),
    "boolean": ([], ["boolean"], [True], [True, False]),
    "date": ([{"minimum": "2024-01-02"}], ["date"], [], ["2024-01-01", "2024-01-02", "2023-02-29", "soon"]),
    "timestamp": (
        [{"timezone": True}, {"timezone": False}, {"maximum": "2024-01-01T10:00:00Z"}],
        [], [], ["2024-01-01T10:00:00", "2024-01-01T10:30:00+01:00", "2024-01-01T11:00:00Z", "2023-02-29T10:00:00Z"],
    ),
}  # fmt: skip


@st.composite
def columns(draw):
    logical = draw(st.sampled_from(list(COLUMNS)))
    options, physicals, listed, values = COLUMNS[logical]
    column = {"logicalType": logical, "required": draw(st.booleans())}
    if chosen := draw(st.lists(st.sampled_from(options), max_size=2)) if options else []:
        column["logicalTypeOptions"] = chosen[0] | chosen[-1]
    if physical := draw(st.sampled_from([None, *physicals])):
        column["physicalType"] = physical
    use = draw(st.sampled_from(["", "", "enum", "missingValues", "warning"])) if listed else ""
    if use == "enum":
        column["enum"] = [{"value": value} for value in listed]
    elif use:
        severity = "warning" if use == "warning" else "error"
        column["quality"] = [
            {
                "metric": "missingValues",
                "arguments": {"missingValues": listed},
                "mustBe": 0,
                "severity": severity,
            }
        ]
    values = [*values, None]
    match draw(st.sampled_from(["plain", "plain", "array", "object"])):
        case "array":
            return {"logicalType": "array", "items": column}, [[value] for value in values]
        case "object":
            return {"logicalType": "object", "properties": [{"name": "m", **column}]}, [
                {"m": value} for value in values
            ]
    return column, values


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(columns())
def test_every_promise_is_either_enforced_by_the_export_or_reported(drawn):
    """troth judges each value in a column of its own. A consumer must refuse what breaks a carried promise, and take what breaks none."""
    column, values = drawn

    def holding(names, file):
        table = {"name": "t", "properties": [{"name": name, **column} for name in names]}
        return write(file, json.dumps(HEAD | {"schema": [table]}))

    names = [f"v{number}" for number in range(len(values))]
    tested = troth.test(
        holding(names, "all.odcs.json"),
        data=write("t.jsonl", json.dumps(dict(zip(names, values, strict=True)))),
    )
    broken = [
        {
            o.promise.key.replace(name, "v", 1)
            for o in tested.failures
            if (o.promise.column or "").startswith(name)
        }
        for name in names
    ]
    promised = {
        re.sub(r"__v\d", "__v", promise.key)
        for promise in (*(o.promise for o in tested.outcomes), *(g.promise for g in tested.gaps))
    }
    promised -= {"t__records_readable"}  # the file's own

    reports = {
        format: export(format, holding(["v"], "one.odcs.json"), dialect="duckdb") for format in FORMATS
    }
    for report in reports.values():
        assert keys(report.carried) | left(report) == promised and not keys(report.carried) & left(report)
    judges = {
        "jsonschema": jsonschema_rs.validator_for(
            json.loads(reports["jsonschema"].text), validate_formats=True
        ).is_valid,
        "pydantic-model": by_pydantic(reports["pydantic-model"].text, "T"),
    }
    for format, accepts in judges.items():
        for value, faults in zip(values, broken, strict=True):
            if not faults or faults & keys(reports[format].carried):
                assert accepts({"v": value}) == (not faults), (format, value, faults)

    fastavro.parse_schema(json.loads(reports["avro"].text))
    with closing(duckdb.connect()) as connection:
        connection.execute(reports["sql"].text)
        for (
            value
        ) in values:  # the engine may convert a value. Whatever it lets in must keep what was carried.
            with suppress(duckdb.ConstraintException, duckdb.ConversionException):
                connection.execute("insert into t values (?)", [value])
        kept = troth.test("one.odcs.json", data=connection)
    assert not keys(each.promise for each in kept.failures) & keys(reports["sql"].carried)


@pytest.mark.slow
def test_dbt_parses_both_exports_and_runs_their_tests():
    path = contract(SHOP.replace("e-mail", "email"), servers=[DUCKDB_SERVER | {"schema": "raw"}])
    with closing(duckdb.connect("data.duckdb")) as connection:
        connection.execute("create schema raw; create table raw.customers as select 7 as id")
        connection.execute(
            "create table raw.orders as select 1 as id, 8 as customer, 'lost' as status, 'a' as email"
        )
    dbt_support.project(
        {
            f"models/{name}.sql": f"select * from {{{{ source('raw', '{name}') }}}}"
            for name in ("orders", "customers")
        }
    )
    export("dbt-sources", path, output="models/sources.yml")
    export("dbt-models", path, output="models/models.yml")
    ran = dbt_support.dbt("test", "--select", "source:raw", "--warn-error")
    results = {
        each["unique_id"].split(".")[2]: each["status"]
        for each in dbt_support.artifact("run_results.json")["results"]
    }
    failed = sorted(name.split("_raw_")[0] for name, status in results.items() if status != "pass")
    assert failed == ["source_accepted_values", "source_relationships"] and len(results) == 8, ran.stdout
    nodes = dbt_support.artifact("manifest.json")["nodes"]
    assert nodes["model.shop.orders"]["columns"]["date"]["description"] == NASTY
    assert sum(node.get("attached_node") == "model.shop.orders" for node in nodes.values()) == 6


def test_dbt_models_have_an_enforced_contract_and_none_of_syncs_marks():
    path = contract(
        "schema: [{name: t, physicalName: raw.t_v1, properties: [{name: a, physicalType: integer, required: true}]}]"
    )
    report = export("dbt-models", path)
    (model,) = yaml.safe_load(report.text)["models"]
    assert model["config"] == {"alias": "t_v1", "contract": {"enforced": True}} and not report.gaps
    assert "datacontract_cli" not in report.text


def test_mermaid_shows_keys_and_relationships_and_takes_no_markup():
    text = export(
        "mermaid", contract(SHOP.replace("name: customers", "name: customers\n    physicalName: 'a\"]{<b>'"))
    ).text
    assert '  t2 ||--o{ t1 : "customer"\n' in text and 'string e_mail UK "e-mail"' in text
    assert '  t2["a#34;#93;#123;#60;b#62;"] {\n    integer id PK\n  }' in text


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_a_page_shows_every_promise_as_text_and_no_credential(format):
    server = {"server": "s", "type": "custom", "endpointUrl": "https://me:hunter2@example.com/x"}
    report = export(format, contract(SHOP, servers=[server]))
    page = Page(
        report.text if format == "html" else MarkdownIt("commonmark").enable("table").render(report.text)
    )
    assert NASTY in page.text and "Expects values of at least 0." in page.text and "Looks right." in page.text
    assert page.tags.count("script") == (format == "html") and page.tags.count("table") >= 3
    assert "hunter2" not in report.text and not report.gaps


@pytest.mark.parametrize("format", FORMATS)
def test_no_variables_value_is_exported(format):
    os.environ |= {"SECRET": "s3cr3tvalue", "LIMIT": "918273"}
    path = contract(
        """
        schema:
          - name: t
            properties:
              - {name: a, physicalName: "a_${SECRET}", logicalType: string, enum: [{value: "${SECRET}"}]}
              - {name: b, logicalType: integer, logicalTypeOptions: {maximum: "${LIMIT}"}}
        """,
        servers=[DUCKDB_SERVER | {"schema": "${SECRET}"}],
    )
    report = export(format, path)
    assert not re.search("s3cr3tvalue|918273|739150", report.text + repr(report))
    assert format in ("markdown", "html") or {"field_enum", "field_maximum"} <= {
        gap.promise.type for gap in report.gaps
    }


def test_the_document_goes_to_standard_output_alone(cli):
    done = cli("export", "jsonschema", contract(SHOP), "--schema-name", "customers")
    assert done.code == 0 and json.loads(done.out)["required"] == ["id"]
    assert "LEFT OUT It compares rows" in done.err and "The export holds 4 of 6 promises." in done.err
    done = cli("export", "sql", "--output", "out/shop.sql")
    assert "Wrote out/shop.sql." in done.out and Path("out/shop.sql").read_text().count("CREATE TABLE") == 2


@pytest.mark.parametrize(
    ("body", "arguments", "message"),
    [
        (SHOP, ["avro"], "has several: orders, customers"),
        (SHOP, ["avro", "--schema-name", "order"], "Did you mean `orders`?"),
        (SHOP, ["sql"], "Give --dialect"),
        (SHOP, ["sql", "--dialect", "oracle"], "no SQL for `oracle`"),
        (SHOP, ["html", "--output", "c.odcs.yaml"], "would replace the contract"),
        (SHOP.replace("required", "requried"), ["markdown"], "Did you mean `required`?"),
        ("name: x", ["mermaid"], "describes no table"),
    ],
    ids=range(7),
)
def test_refusals(cli, body, arguments, message):
    done = cli("export", arguments[0], contract(body, servers=[]), *arguments[1:])
    assert (done.code, done.out) == (2, "") and message in done.err


@pytest.mark.shared
def test_every_public_contract_is_exported_or_refused_for_its_own_mistake():
    readers = {
        "jsonschema": lambda text: jsonschema_rs.validator_for(json.loads(text)),
        "avro": lambda text: fastavro.parse_schema(json.loads(text)),
        "pydantic-model": module,
        "sql": lambda text: memory.execute(f"begin; {text}; rollback"),
        "dbt-models": yaml.safe_load,
        "dbt-sources": yaml.safe_load,
    }
    exported, memory, turns = 0, duckdb.connect(), itertools.count()
    for path in sorted(
        Path(os.environ.get("TROTH_SHARED", "shared"), "odcs/public-contracts").rglob("*.y*ml")
    ):
        data = yaml.load(path.read_text(encoding="utf-8"), yaml.CBaseLoader)
        first = {
            key: (data.get(section) or [{}])[0].get(name)
            for key, section, name in (("schema_name", "schema", "name"), ("server", "servers", "server"))
        }
        for format in FORMATS[next(turns) % 5 :: 5]:  # one or two each, for the time
            options = first if format in ("jsonschema", "avro", "dbt-sources") else {"dialect": "duckdb"}
            try:
                text = export(format, path, **options).text
            except troth.TrothError as error:
                assert "describes no table" in error.message or re.match(r".+:\d+: ", error.message), (
                    path,
                    format,
                )
            else:
                readers.get(format, str)(text)
                exported += 1
    assert exported > 200


@pytest.mark.parametrize(
    ("column", "value"), [("e-mail", "a b@"), ("date", "2023-02-29"), ("at", "2024-01-01t10:00:00z")]
)
def test_formats_hold_for_a_validator_that_passes_over_them(column, value):
    schema = json.loads(export("jsonschema", contract(SHOP), schema_name="orders").text)
    assert not jsonschema.Draft7Validator(schema).is_valid(GOOD | {column: value})


def test_no_other_contract_is_replaced():
    before = Path(other := contract(SHOP, "other.odcs.yaml")).read_text()
    with pytest.raises(troth.TrothError, match="would replace the contract"):
        export("dbt-models", contract(SHOP), output=other)
    assert Path(other).read_text() == before


@pytest.mark.parametrize(
    ("physical", "is_written"),
    [
        ("struct<a decimal(9,2), b array<int>>", True),
        ("enum('a;', 'b)')", True),
        ("text); drop table x; --", False),
        ("int) as select (1", False),
        ("int, other int", False),
    ],
)
def test_dbt_gets_no_sql_for_a_type(physical, is_written):
    path = contract(f'schema: [{{name: t, properties: [{{name: a, physicalType: "{physical}"}}]}}]')
    report = export("dbt-models", path)
    assert ("data_type" in report.text) == is_written
    assert is_written or "field_physical_type" not in {promise.type for promise in report.carried}


def test_a_required_json_column_refuses_a_json_null():
    path = contract("schema: [{name: t, properties: [{name: a, logicalType: object, required: true}]}]")
    with duckdb.connect() as memory:
        memory.execute(export("sql", path).text + "insert into t values ('{}')")
        with pytest.raises(duckdb.ConstraintException):
            memory.execute("insert into t values ('null')")
