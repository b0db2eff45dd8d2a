"""Each import: what it carries, what it reports, and that the result lints and holds of the source's data."""

import json
import os
import re
import shutil
from contextlib import closing
from pathlib import Path

import duckdb
import fastavro
import jsonschema
import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import troth
from tests.support import database, write
from troth import export, import_contract


def imported(format, source, **options):
    """The contract's tables by name, each with its `columns` by name, and the report."""
    report = import_contract(format, source, "out/c.odcs.yaml", overwrite=True, **options)
    assert not troth.lint("out/c.odcs.yaml").findings
    tables = yaml.safe_load(report.text)["schema"]
    return {t["name"]: t | {"columns": {c.pop("name"): c for c in t["properties"]}} for t in tables}, report


def said(report):
    return "\n".join(f"{where}: {what}" for where, what in report.left_out)


DDL = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, email VARCHAR(20) NOT NULL UNIQUE);
CREATE TABLE orders (
  id BIGINT, line SMALLINT, customer INTEGER REFERENCES customers (id),
  status TEXT DEFAULT 'open' CHECK (status IN ('open', 'NO') AND length(status) > 1),
  total NUMERIC(10, 2) CHECK (total BETWEEN -5 AND 1000.5), day DATE CHECK ('2020-01-01' <= day),
  PRIMARY KEY (id, line), UNIQUE (customer, day), CHECK (line < id)
);
COMMENT ON COLUMN orders.total IS 'In euros';
"""


def test_match_full_is_reported():
    ddl = "CREATE TABLE p (a INT, b INT); CREATE TABLE t (a INT, b INT, FOREIGN KEY (a, b) REFERENCES p (a, b) match full)"
    tables, report = imported("sql", write("full.sql", ddl), dialect="postgres")
    assert len(tables["t"]["relationships"]) == 1 and "t (a, b): MATCH FULL" in said(report)


def test_ddl_gives_the_contract_that_its_own_tables_keep():
    tables, report = imported("sql", write("shop.sql", DDL), dialect="duckdb", owner="Sales")
    columns = tables["orders"]["columns"]
    assert columns["total"] == {
        "description": "In euros", "logicalType": "number", "physicalType": "NUMERIC(10, 2)",
        "logicalTypeOptions": {"minimum": -5, "maximum": 1000.5},
    }  # fmt: skip
    assert columns["status"]["enum"] == [{"value": "open"}, {"value": "NO"}]
    assert columns["status"]["logicalTypeOptions"] == {"minLength": 2}
    assert columns["day"]["logicalTypeOptions"] == {"minimum": "2020-01-01"}
    assert (columns["line"]["primaryKeyPosition"], tables["orders"]["quality"][0]["arguments"]) == (
        2,
        {"properties": ["customer", "day"]},
    )
    assert (
        said(report)
        == "orders.status: DEFAULT 'open'\norders: CHECK (line < id). State it as a rule of `type: sql`."
    )
    assert "servers" not in report.text and "name: Sales" in report.text

    assert troth.test("out/c.odcs.yaml", data=database(DDL)).result == "passed"
    loose = "create table customers(id int, email text); create table orders as select 1::bigint id, 1::smallint line, 9 customer"
    failed = troth.test("out/c.odcs.yaml", data=database(loose, "loose.duckdb")).failures
    assert "field_relationships" in {each.promise.type for each in failed}


PG_DUMP = r"""
\restrict abc
SET client_encoding = 'UTF8';
CREATE TYPE shop.mood AS ENUM ('sad', 'ok');
CREATE FUNCTION f() RETURNS void AS $$ BEGIN CREATE TABLE hidden (a int); END $$ LANGUAGE plpgsql;
CREATE TABLE shop.t (
    id integer NOT NULL, at timestamp with time zone, mood shop.mood, kind character varying(5), tags text[], p integer,
    CONSTRAINT k CHECK (((kind)::text = ANY ((ARRAY['a'::character varying, 'b'::character varying])::text[]))),
    CONSTRAINT n CHECK ((p >= '-1'::integer)), CONSTRAINT r CHECK ((p::text > '1'))
);
ALTER TABLE shop.t OWNER TO postgres;
CREATE TABLE other.t (id integer);
CREATE VIEW shop.v AS SELECT 1;
COPY shop.t (id) FROM stdin;
1	it's
\.
ALTER TABLE ONLY shop.t ADD CONSTRAINT t_pkey PRIMARY KEY (id);
ALTER TABLE ONLY shop.t ADD CONSTRAINT f FOREIGN KEY (p) REFERENCES other.t(id) NOT VALID;
ALTER TABLE ONLY other.t ADD CONSTRAINT g FOREIGN KEY (id) REFERENCES shop.t;
ALTER TABLE other.t ADD FOREIGN KEY (id) REFERENCES elsewhere (id);
CREATE UNIQUE INDEX i ON shop.t USING btree (kind) WHERE (p > 0);
CREATE UNIQUE INDEX j ON shop.t USING btree (lower(kind));
CREATE UNIQUE INDEX l ON shop.t USING btree (at);
ALTER TABLE shop.t RENAME COLUMN tags TO labels;
"""


def test_a_dump_is_applied_in_order_and_the_rest_is_reported():
    tables, report = imported("sql", write("dump.sql", PG_DUMP), dialect="postgres")
    assert {name: table["physicalName"] for name, table in tables.items()} == {
        "shop_t": "shop.t",
        "other_t": "other.t",
    }
    columns = tables["shop_t"]["columns"]
    assert columns["id"]["primaryKey"] and columns["at"]["unique"] and "unique" not in columns["kind"]
    assert [len(columns[name]["enum"]) for name in ("mood", "kind")] == [2, 2]
    assert columns["p"] == {
        "logicalType": "integer",
        "physicalType": "integer",
        "logicalTypeOptions": {"minimum": -1},
    }
    assert tables["other_t"]["columns"]["id"]["relationships"] == [{"to": "schema/shop_t/properties/id"}]
    expected = [
        "AS TEXT) > '1'",
        "a view's types",
        "never checked",
        "meet a condition",
        "plain columns",
        "RENAME COLUMN",
        "does not create elsewhere",
    ]
    assert [words in what for words, (_, what) in zip(expected, report.left_out, strict=True)] == [True] * 7


@pytest.mark.parametrize(
    ("dialect", "ddl", "expected"),
    [
        ("mysql", "CREATE TABLE `t` (`a` int unsigned NOT NULL COMMENT 'x', UNIQUE KEY k (`a`), KEY j (a)) ENGINE=InnoDB", {"logicalType": "integer", "physicalType": "int unsigned", "required": True, "unique": True, "description": "x"}),
        ("mysql", "CREATE TABLE t (a enum('x','y') NULL)", {"logicalType": "string", "physicalType": "enum", "enum": [{"value": "x"}, {"value": "y"}]}),
        ("mysql", "CREATE TABLE t (a text CHECK (length(a) < 3))", {"logicalType": "string", "physicalType": "text"}),
        ("sqlserver", "CREATE TABLE [t] ([a] datetime2(3), CONSTRAINT p PRIMARY KEY CLUSTERED ([a] ASC))\nGO\nSELECT 1", {"logicalType": "timestamp", "physicalType": "datetime2(3)", "primaryKey": True}),
        ("tsql", "CREATE TABLE t (a timestamp)", {"physicalType": "timestamp"}),
        ("snowflake", "create or replace transient table t (a number(38,0) not null)", {"logicalType": "number", "physicalType": "number(38,0)", "required": True}),
        ("bigquery", "CREATE TABLE t (a ARRAY<STRUCT<x INT64 NOT NULL>> OPTIONS(description='d'))", {"description": "d", "logicalType": "array", "physicalType": "ARRAY<STRUCT<x INT64 NOT NULL>>", "items": {"logicalType": "object", "properties": [{"name": "x", "logicalType": "integer", "required": True}]}}),
        ("oracle", "CREATE TABLE t (a VARCHAR2(10 CHAR))", {"logicalType": "string", "physicalType": "VARCHAR2(10 CHAR)"}),
        ("hive", "CREATE EXTERNAL TABLE t (b int) PARTITIONED BY (a date) STORED AS PARQUET", {"logicalType": "date", "physicalType": "date"}),
        ("sqlite", "CREATE TABLE t (a, b)", {}),
        (None, "CREATE TABLE t (b int); ALTER TABLE t ADD COLUMN a date NOT NULL; ALTER TABLE t ALTER COLUMN a DROP NOT NULL", {"logicalType": "date", "physicalType": "date"}),
    ],
)  # fmt: skip
def test_dialects(dialect, ddl, expected):
    column = imported("sql", write("t.sql", ddl), dialect=dialect)[0]["t"]["columns"]["a"]
    assert {key: value for key, value in column.items() if key != "id"} == expected


def test_a_table_inside_another_statement_is_not_lost_in_silence():
    ddl = "CREATE TABLE a (x int);\nIF OBJECT_ID('b') IS NULL CREATE TABLE b (x int);"
    tables, report = imported("sql", write("t.sql", ddl), dialect="tsql")
    assert list(tables) == ["a"] and [where for where, _ in report.left_out] == ["t.sql:2"]


def test_ddl_survives_the_round_trip():
    first, _ = imported("sql", write("a.sql", DDL), dialect="duckdb")
    export("sql", "out/c.odcs.yaml", dialect="postgres", output="b.sql")
    second, _ = imported("sql", "b.sql", dialect="postgres")
    for key in ("primaryKey", "relationships", "logicalType", "description", "logicalTypeOptions"):
        assert [c.get(key) for c in first["orders"]["columns"].values()] == [
            c.get(key) for c in second["orders"]["columns"].values()
        ]


def test_csv_gets_the_types_that_all_its_values_have():
    write(
        "data/orders.csv",
        "id;zip;total;day;at;ok;mixed;none\n1;0150;1;2024-01-01;2024-01-01 10:00:00;true;1;\n2;9000;2.5;2024-01-02;;false;x;\n",
    )
    tables, report = imported("csv", "data/orders.csv")
    types = {name: column.get("logicalType") for name, column in tables["orders"]["columns"].items()}
    assert list(types.values()) == [
        "integer",
        "string",
        "number",
        "date",
        "timestamp",
        "boolean",
        "string",
        None,
    ]
    assert said(
        report
    ) == "orders.none: Its type, since it has no values to tell one from." and not re.search(
        "required|unique|enum|0150", report.text
    )
    assert troth.test("out/c.odcs.yaml").result == "passed"


def test_a_csv_file_that_may_lack_its_header_is_pointed_out():
    _, report = imported("csv", write("t.csv", "1,ada@example.com\n2,bo@example.com\n"))
    assert "no header" in report.notes[-1]


def test_json_gets_its_nesting():
    records = [
        {"id": 1, "day": "2024-01-01", "a": {"b": [{"c": 1}]}, "mixed": 1},
        {"id": 2, "a": {"b": [{"c": 1.5}], "d": "x"}, "mixed": "x"},
    ]
    tables, report = imported("json", write("events.jsonl", "\n".join(map(json.dumps, records))))
    columns = tables["events"]["columns"]
    assert columns["a"]["properties"][0]["items"]["properties"] == [{"name": "c", "logicalType": "number"}]
    assert (columns["day"], columns["mixed"]) == ({"logicalType": "date"}, {}) and "events.mixed" in said(
        report
    )
    assert troth.test("out/c.odcs.yaml").result == "passed"


def test_parquet_keeps_its_own_types():
    with closing(duckdb.connect()) as connection:
        connection.execute("copy (select 1::int a, 1.5::decimal(4,2) b, [{'x': 'y'}] c) to 't.parquet'")
    columns = imported("parquet", "t.parquet")[0]["t"]["columns"]
    assert columns["b"] == {"logicalType": "number", "physicalType": "DECIMAL(4,2)"}
    assert columns["c"]["items"]["properties"] == [{"name": "x", "logicalType": "string"}]
    assert troth.test("out/c.odcs.yaml").result == "passed"


def test_json_schema():
    schema = {
        "title": "Order", "type": "object", "required": ["id", "note"], "additionalProperties": False,
        "$defs": {"node": {"type": "object", "properties": {"next": {"$ref": "#/$defs/node"}}}},
        "properties": {
            "id": {"allOf": [{"type": "integer", "minimum": 1}, {"minimum": 5}], "description": "Its key"},
            "note": {"anyOf": [{"type": "string", "maxLength": 3, "default": "x"}, {"type": "null"}]},
            "at": {"type": "string", "format": "date-time"},
            "old": {"type": "number", "minimum": 0, "exclusiveMinimum": True},
            "sizes": {"type": "object", "additionalProperties": {"enum": ["S", "M"]}},
            "either": {"type": ["string", "integer"]},
            "home": {"const": "${HOME}"},
            "tree": {"$ref": "#/$defs/node"},
            "far": {"$ref": "other.json#/a"},
        },
    }  # fmt: skip
    tables, report = imported("jsonschema", write("s.json", json.dumps(schema)))
    columns = tables["Order"]["columns"]
    assert columns["id"] == {
        "description": "Its key",
        "logicalType": "integer",
        "required": True,
        "logicalTypeOptions": {"minimum": 5},
    }
    assert columns["note"] == {"logicalType": "string", "logicalTypeOptions": {"maxLength": 3}}
    assert columns["at"] == {"logicalType": "timestamp", "logicalTypeOptions": {"timezone": True}}
    assert columns["old"]["logicalTypeOptions"] == {"exclusiveMinimum": 0}
    assert columns["sizes"]["map"]["value"]["enum"] == [{"value": "S"}, {"value": "M"}]
    subjects = [where.removeprefix("Order") for where, _ in report.left_out]
    assert subjects == [".note", ".note", ".either", ".home", ".tree.next", ".far", ""]


KEYWORDS = [
    *({"type": type} for type in ("string", "integer", "number", "array", ["integer", "null"], ["string", "number"])),
    *({"minimum": 1}, {"exclusiveMaximum": 3}, {"multipleOf": 2}, {"minLength": 2}, {"pattern": "^a"}, {"maxItems": 1}),
    *({"enum": ["a", "ab", None]}, {"enum": [1, 2.5]}, {"const": 2}, {"items": {"type": "integer"}}, {"uniqueItems": True}, {"not": {"const": 1}}),
]  # fmt: skip
VALUES = ["a", "ab", "b", 0, 1, 2, 2.5, 4, [], [1], [1, 1], ["a"], True]
parts = st.lists(st.sampled_from(KEYWORDS), min_size=1, max_size=3).map(
    lambda each: {k: v for part in each for k, v in part.items()}
)


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(parts, st.none() | parts, st.sampled_from(["allOf", "anyOf"]))
def test_an_import_invents_nothing_and_reports_what_it_loses(own, other, joint):
    """What the schema takes, the contract takes. The reverse holds unless something was reported."""
    schema = own | ({joint: [other, *[{"type": "null"}] * (joint == "anyOf")]} if other else {})
    record = {f"v{number}_": value for number, value in enumerate(VALUES)}
    source = write("s.json", json.dumps({"properties": dict.fromkeys(record, schema)}))
    report = import_contract("jsonschema", source, "c.odcs.yaml", overwrite=True)
    failures = troth.test("c.odcs.yaml", data=write("s.jsonl", json.dumps(record))).failures
    for name, value in record.items():
        valid, kept = (
            jsonschema.Draft7Validator(schema).is_valid(value),
            not any(name in o.promise.key for o in failures),
        )
        assert kept == valid or (kept and report.left_out), (value, report.text)


AVRO = {
    "type": "record", "name": "Order", "namespace": "shop", "doc": "An order",
    "fields": [
        {"name": "id", "type": "long", "doc": "Its key"},
        {"name": "total", "type": ["null", {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}], "default": None},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "status", "type": {"type": "enum", "name": "Status", "symbols": ["NO", "YES"]}, "default": "NO"},
        {"name": "before", "type": {"type": "array", "items": "Status"}},
        {"name": "sizes", "type": {"type": "map", "values": "int"}},
        {"name": "either", "type": ["string", "long"]},
        {"name": "parent", "type": ["null", "Order"]},
    ],
}  # fmt: skip


@pytest.mark.parametrize("source", ["order.avsc", "order.avro"])
def test_avro(source):
    write("order.avsc", json.dumps(AVRO))
    with Path("order.avro").open("wb") as file:
        fastavro.writer(file, AVRO, [])
    tables, report = imported("avro", source)
    columns = tables["Order"]["columns"]
    assert columns["id"] == {
        "description": "Its key",
        "logicalType": "integer",
        "required": True,
        "logicalTypeOptions": {"format": "i64"},
    }
    assert columns["total"] == {"logicalType": "number", "physicalType": "decimal(9,2)"}
    assert (
        columns["before"]["items"]["enum"] == columns["status"]["enum"] == [{"value": "NO"}, {"value": "YES"}]
    )
    assert [where for where, _ in report.left_out] == ["Order.status", "Order.either", "Order.parent"]
    again = {
        field["name"]: field["type"] for field in json.loads(export("avro", "out/c.odcs.yaml").text)["fields"]
    }
    assert (again["id"], again["total"], again["sizes"]) == (
        "long",
        AVRO["fields"][1]["type"],
        AVRO["fields"][5]["type"],
    )


OLD = """\
# Orders, since 2019
apiVersion: v3.0.2  # the version
kind: DataContract
id: orders
version: 1.0.0
status: active
slaDefaultElement: orders.at
schema:
  - name: orders
    properties:
      - name: at
        logicalType: date  # when it was placed
        physicalType: timestamp
      - name: day
        logicalType: date
      - name: total
        logicalType: number
        logicalTypeOptions:
          minimum: 0  # never free
          exclusiveMinimum: true
      - name: status
        logicalType: string
        quality:
          # from the checkout
          - rule: validValues
            validValues: [open, NO]  # NO is Norway
          - rule: nullCheck  # old name
            mustBe: 0
          - rule: entropy
            mustBeLessThan: 3
    quality:
      - rule: rowCount
        mustBeGreaterThan: 0
        mustBeLessThan: 9  # small
        jira: DATA-1
slaProperties:
  - property: latency
    value: 1
    unit: d
team:
  # the first owner
  - username: ada  # on call
    role: owner
"""


def comments(text):
    return re.findall(r"(?:^| )(#.*?)\r?$", text, re.MULTILINE)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_upgrade_keeps_comments_keys_and_verdicts(cli, newline):
    Path("c.odcs.yaml").write_bytes(OLD.replace("\n", newline).encode())
    data = database(
        "create table orders as select timestamp '2020-01-01' as at, current_date as day, 0 total, unnest(['NO', 'false', null]) status"
    )

    def verdicts():
        return {
            each.promise.key: (each.status, each.bad_rows)
            for each in troth.test("c.odcs.yaml", data=data).outcomes
        }

    before, done = verdicts(), cli("import", "odcs", "--source", "c.odcs.yaml")
    text = Path("c.odcs.yaml").read_bytes().decode()
    assert done.code == 0 and done.out.count("LEFT OUT") == 1 and "c.odcs.yaml:15: In 3.0 `date`" in done.out
    assert sorted(set(comments(text))) == sorted(comments(OLD)) and text.count("\n") == text.count(newline)
    assert "apiVersion: v3.2.0" in text and not re.search("slaDefaultElement|rule: (valid|null|row)", text)
    assert {finding.rule for finding in troth.lint("c.odcs.yaml").findings} == {"unchecked-promise"}
    before["orders__total__field_exclusive_minimum"] = before.pop("orders__total__field_minimum")
    assert before.items() < verdicts().items()
    assert "already" in cli("import", "odcs", "--source", "c.odcs.yaml").out


def test_an_upgrade_that_would_change_a_check_writes_nothing(monkeypatch):
    from troth.importing import odcs

    monkeypatch.setitem(odcs._METRICS, "field_null_values", "missingValues")
    with pytest.raises(troth.TrothError, match=r"would change orders\.status"):
        import_contract("odcs", write("c.odcs.yaml", OLD))
    assert Path("c.odcs.yaml").read_text() == OLD


def test_nothing_is_overwritten_in_silence(cli):
    arguments = ("import", "sql", "--source", write("t.sql", "create table t (a int default 1)"))
    printed = cli(*arguments, "--id", "mine")
    assert yaml.safe_load(printed.out)["id"] == "mine" and "LEFT OUT t.a: DEFAULT 1" in printed.err
    refused = cli(*arguments, "--output", write("t.odcs.yaml", "# mine"))
    assert refused.code == 2 and "--overwrite" in refused.err and Path("t.odcs.yaml").read_text() == "# mine"
    assert "Wrote t.odcs.yaml" in cli(*arguments, "--output", "t.odcs.yaml", "--overwrite").out


DOUBLING = {
    "$defs": {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(60)},
    "$ref": "#/$defs/d0",
}


@pytest.mark.parametrize(
    ("format", "text", "message"),
    [
        ("sql", "select 1", "has no CREATE TABLE"),
        (
            "sql",
            "create table a (x int);\ncreate table b (x int,, ) ) y",
            "source:2: this CREATE TABLE cannot be read",
        ),
        ("sql", "create table a (x text default 'open)", "cannot be read as SQL"),
        ("sql", 'create table a ("${HOME}" int)', "cannot have the name"),
        ("sql", "create table a (x int check (x > 5 and x < 2))", "gives no valid contract"),
        ("jsonschema", "{", "source:1 is not valid JSON"),
        ("jsonschema", '{"properties": {"a": {"type": 3}}}', "not a valid JSON Schema"),
        ("jsonschema", '{"type": "string"}', "gives no table"),
        ("jsonschema", json.dumps(DOUBLING), "more than the limit"),
        (
            "avro",
            '{"type": "record", "name": "a", "fields": [{"name": "b"}]}',
            "not a valid Avro schema",
        ),
        ("avro", '"string"', "gives no table"),
        ("parquet", "a,b", "source"),
        ("odcs", "dataContractSpecification: 1.1.0", "Data Contract Specification"),
    ],
    ids=range(13),
)
def test_refusals(cli, format, text, message):
    done = cli("import", format, "--source", write("source", text))
    assert (done.code, done.out) == (2, "") and message in done.err and "bug" not in done.err
    assert cli("import", format, "--source", "absent").code == 2


@pytest.mark.shared
def test_every_public_contract_upgrades_with_its_comments():
    shutil.copytree(
        Path(os.environ.get("TROTH_SHARED", "shared"), "odcs/public-contracts"),
        "all",
        copy_function=shutil.copyfile,
    )
    upgraded = 0
    for path in sorted(Path("all").rglob("*.y*ml")):
        before = path.read_text(encoding="utf-8")
        report = import_contract("odcs", path)  # which refuses to change a check, or to make it invalid
        upgraded += bool(report.written)
        assert set(comments(before)) <= set(comments(report.text)) and "v3.2.0" in report.text, path
    assert upgraded > 100


def test_later_statements_and_namesakes_invent_and_lose_nothing():
    script = """
        CREATE TYPE a.kind AS ENUM ('x'); CREATE TYPE b.kind AS ENUM ('y');
        CREATE DOMAIN positive AS int CHECK (VALUE > 0);
        CREATE TABLE t (id serial, kind a.kind, once int, still int);
        CREATE UNIQUE INDEX i ON t (once); CREATE UNIQUE INDEX j ON t (still); DROP INDEX i;
        ALTER TABLE t ADD COLUMN IF NOT EXISTS once text;
        DO $$ BEGIN ALTER TABLE t ADD COLUMN late int; END $$;
        CREATE TABLE "U" (a int); CREATE TABLE u (b int); DROP TABLE public.u;
    """
    tables, report = imported("sql", write("s.sql", script), dialect="postgres")
    columns = tables["t"]["columns"]
    assert columns["id"]["required"] and columns["still"]["unique"]
    assert columns["kind"]["enum"] == [{"value": "x"}]
    assert columns["once"] == {"logicalType": "integer", "physicalType": "int"}
    for words in ("ADD COLUMN late", "U: The whole table", "may mean u"):
        assert words in said(report)


def test_a_clickhouse_key_promises_nothing():
    script = "CREATE TABLE t (a UInt8, PRIMARY KEY (a)) ENGINE = MergeTree"
    tables, report = imported("sql", write("s.sql", script), dialect="clickhouse")
    assert "primaryKey" not in tables["t"]["columns"]["a"] and "may repeat" in said(report)


def test_references_mean_what_their_draft_says():
    text = {"$ref": "#/definitions/it"}
    inner = {"$id": "https://example.com/inner", "definitions": {"it": {"type": "integer"}}}
    bounds = [{"minimum": 5}, {"minimum": 1, "exclusiveMinimum": True}]
    properties = {
        "ignored": text | {"maxLength": 2},
        "nullable": {"allOf": [text], "nullable": True},
        "inner": inner | {"properties": {"n": text}},
        "bounded": {"type": "number", "allOf": bounds},
    }
    schema = {"$schema": "http://json-schema.org/draft-04/schema#", "definitions": {"it": {"type": "string"}}}
    schema |= {"type": "object", "properties": properties, "required": ["nullable"]}
    tables, report = imported("jsonschema", write("t.json", json.dumps(schema)))
    columns = tables["t"]["columns"]
    assert columns["ignored"] == columns["nullable"] == {"logicalType": "string"}
    assert columns["inner"]["properties"] == [{"name": "n", "logicalType": "integer"}]
    assert columns["bounded"]["logicalTypeOptions"] == {"minimum": 5, "exclusiveMinimum": 1}
    assert "no effect beside $ref" in said(report)


@pytest.mark.parametrize("target", [{"enum": 3}, {"allOf": 3}, ["a"]])
def test_a_reference_to_what_is_no_schema_is_refused(target):
    schema = {"properties": {"a": {"$ref": "#/components/a"}}, "components": {"a": target}}
    with pytest.raises(troth.TrothError, match="target of #/components/a is not a valid JSON Schema"):
        import_contract("jsonschema", write("t.json", json.dumps(schema)))


def test_avro_records_of_one_name_keep_their_namespaces():
    records = [{"type": "record", "name": f"{n}.R", "fields": [{"name": "x", "type": "int"}]} for n in "ab"]
    assert [*imported("avro", write("r.avsc", json.dumps(records)))[0]] == ["a_R", "b_R"]


def test_a_schema_that_nests_too_deeply_is_refused():
    with pytest.raises(troth.TrothError, match="nests too deeply"):
        import_contract("jsonschema", write("t.json", '{"x": ' + "[" * 600 + "]" * 600 + "}"))
