"""Enums, domains and CHECKs are declared or asked about, and an unknown type costs one column."""

import json
import subprocess
from pathlib import Path

import pytest
import yaml

import troth
from tests.conformance import warehouses
from tests.importing.test_database import pg, table  # noqa: F401
from tests.importing.test_formats import imported, said
from tests.support import database, write
from troth.checks import conditions as c
from troth.drafting.values import unpromised_values, value_questions
from troth.engines.catalog import Entry, Labels, Place
from troth.importing.database import import_database
from troth.sql.types import COMMON_TYPES

# ruff: noqa: F811

SHAPE = ("name", "id", "logicalType", "physicalType")


def enum(*values):
    return {"enum": [{"value": value} for value in values]}


def options(**keys):
    return {"logicalTypeOptions": keys}


def declared(columns):
    found = {each["name"]: {k: v for k, v in each.items() if k not in SHAPE} for each in columns}
    return {name: keys for name, keys in found.items() if keys}


def questions_of(engine, source):
    """Import a database into `out`, and return the questions."""
    return import_database(engine, source, "out").questions


@pytest.fixture
def postgres_import(pg):
    """A function that runs a script on PostgreSQL and imports the result."""
    connection, (*_, url, _, _) = pg

    def run(script):
        connection.execute(script)
        return questions_of("postgres", url)

    return run


def failures_once_settled(questions, schema="public"):
    """The tables that fail after a yes to every question."""
    for question in questions:
        name, keys = question.subject.partition(".")[0], yaml.safe_load(question.settle_yaml) or {}
        file = Path(f"out/{schema}/{name}.odcs.yaml")
        contract = yaml.safe_load(file.read_text())
        contract["schema"][0].setdefault("quality", []).extend(keys.get("quality", ()))
        for column in keys.get("properties", ()):
            next(c for c in contract["schema"][0]["properties"] if c["name"] == column["name"]).update(column)
        file.write_text(yaml.safe_dump(contract))
    report = troth.test("out")
    assert {each.status for each in report.outcomes} <= {"passed", "failed"}, report
    return sorted(each.promise.table for each in report.failures)


def assert_holds():
    assert not troth.lint("out").findings
    report = troth.test("out")
    assert {each.status for each in report.outcomes} == {"passed"}, report


TYPES = """
CREATE TYPE rating AS ENUM ('G', 'it''s', 'NO', '1');
CREATE DOMAIN rated AS rating CHECK (VALUE <> '1');
CREATE DOMAIN yr AS int NOT NULL CHECK (VALUE >= 1901);
CREATE DOMAIN past AS yr CHECK (VALUE < 2100);
CREATE DOMAIN "Short code" AS varchar(9) CHECK (length(VALUE) BETWEEN 2 AND 3 AND VALUE ~ '^[A-Z]|VALUE');
CREATE DOMAIN price AS numeric(6, 2) CHECK (VALUE >= 0);
CREATE TABLE film (
  r rating, rs rating[], d rated, y past, ys yr[], "The Code" "Short code", p price CHECK (p <= 99.5),
  kind varchar(4) CHECK (kind IN ('a', 'b')), one text CHECK (one = 'x'), sex char(2) CHECK (sex IN ('M', 'F')),
  n int CHECK (n > 1.5 AND n IS NOT NULL), day date CHECK (day >= '2020-01-01'), f float8 CHECK (f BETWEEN 0 AND 0.1)
);
INSERT INTO film VALUES ('NO', '{{G,NULL},{1,it''s}}', 'G', 1901, '{2000}', 'AB', 99.5, 'a', 'x', 'M', 2, 'infinity', 0.1);
"""
FILM = {
    "r": enum("G", "it's", "NO", "1"),
    "rs": {"items": {"logicalType": "string", **enum("G", "it's", "NO", "1")}},
    "d": enum("G", "it's", "NO", "1"),
    "y": {"required": True, **options(minimum=1901, exclusiveMaximum=2100)},
    "The Code": options(minLength=2, maxLength=3),
    "p": options(minimum=0, maximum=99.5),
    "kind": enum("a", "b"),
    "one": enum("x"),
    "sex": enum("M", "F"),
    "n": {"required": True, **options(exclusiveMinimum=1.5)},
    "day": options(minimum="2020-01-01"),
    "f": options(minimum=0, maximum=0.1),
}


def test_postgres_declares_enums_domains_and_checks(pg, postgres_import):
    connection, questions = pg[0], postgres_import(TYPES)
    assert declared(table("public/film")["properties"]) == FILM
    assert_holds()
    assert len(questions) == 4 and "The domain rated has this CHECK" in questions[0].evidence
    assert failures_once_settled(questions) == []

    connection.execute("""
        ALTER DOMAIN yr DROP CONSTRAINT yr_check; ALTER TYPE rating ADD VALUE 'X';
        ALTER DOMAIN "Short code" DROP CONSTRAINT "Short code_check"
    """)
    connection.execute("""UPDATE film SET ys = '{2000, 1}', rs = '{X}', "The Code" = 'ab'""")
    assert len(troth.test("out").failures) == 3


@pytest.mark.parametrize(
    ("script", "evidence", "failing"),
    [
        ("CREATE TABLE t (a numeric(4, 2) CHECK (a > 0)); INSERT INTO t VALUES ('NaN')", "NaN meets it", []),
        ("CREATE TABLE t (a real CHECK (a > 0.1 AND a < 0.3)); INSERT INTO t VALUES (0.1)", "CHECK", []),
        ("CREATE TABLE t (a char(3) CHECK (a IN ('a ', 'b'))); INSERT INTO t VALUES ('a')", "CHECK", []),
        ("CREATE TABLE t (a inet CHECK (a::text = '1.1.1.1/32')); INSERT INTO t VALUES ('1.1.1.1')", "CHECK", []),
        ("CREATE TABLE t (a numeric CHECK (a::int <= 1)); INSERT INTO t VALUES (1.4)", "CHECK", []),
        ("CREATE TABLE t (a text CHECK (a IN ('${HOME}', '{table}'))); INSERT INTO t VALUES ('${HOME}'), ('{table}')", "CHECK", []),
        ("CREATE TYPE e AS ENUM ('${HOME}', 'a.b'); CREATE TABLE t (a e, b e[]); INSERT INTO t VALUES ('${HOME}', '{a.b}')", "as a variable", []),
        ("CREATE TYPE e AS ENUM (); CREATE TABLE t (a e)", "no labels", []),
        ("CREATE COLLATION ci (provider = icu, locale = 'und-u-ks-level2', deterministic = false);"
         "CREATE DOMAIN d AS text CHECK (VALUE ~ 'A'); CREATE TABLE t (a d COLLATE ci CHECK (a IN ('a', 'b'))); INSERT INTO t VALUES ('A')", "CHECK", []),
        ("CREATE TABLE t AS SELECT 0 a; ALTER TABLE t ADD CHECK (a > 0) NOT VALID", "NOT VALID", ["t"]),
        ("CREATE DOMAIN d AS int; CREATE TABLE t AS SELECT 0::d a; ALTER DOMAIN d ADD CHECK (VALUE > 0) NOT VALID", "NOT VALID", ["t"]),
        ("CREATE TABLE t (a int CHECK (a > 0) NO INHERIT); CREATE TABLE u () INHERITS (t); INSERT INTO u VALUES (0)", "inherit", ["t"]),
        ("CREATE DOMAIN d AS int NOT NULL CHECK (VALUE IS NOT NULL); CREATE TABLE u (a d);"
         "CREATE VIEW t AS SELECT a FROM (SELECT) one LEFT JOIN u ON true", "outer join", ["t", "t"]),
        ("CREATE DOMAIN d AS int NOT NULL; CREATE TABLE u (a d);"
         "CREATE TABLE t AS SELECT a FROM (SELECT) one LEFT JOIN u ON true; ANALYZE t", "statistics", ["t"]),
        ("CREATE EXTENSION file_fdw; CREATE SERVER s FOREIGN DATA WRAPPER file_fdw; CREATE TABLE t (a int CHECK (a > 0));"
         "CREATE FOREIGN TABLE u () INHERITS (t) SERVER s OPTIONS (program 'echo 0')", "foreign table", ["u"]),  # on t, the planner trusts it and skips u
    ],
    ids=range(15),
)  # fmt: skip
def test_what_postgres_does_not_vouch_for_is_asked(postgres_import, script, evidence, failing):
    questions = postgres_import(script)
    assert (declared(table("public/t")["properties"]), evidence in questions[0].evidence) == ({}, True)
    assert_holds()
    assert failures_once_settled(questions) == failing


def test_duckdb_declares_enums_and_checks():
    database("""
        CREATE TYPE e AS ENUM ('it''s)', 'b, c');
        CREATE TABLE t (
          a e, b e[][], c STRUCT(m e), "N n" INT CHECK ("n N" IN (1, 2)), m DECIMAL(4, 2) CHECK (m > -1.5),
          f DOUBLE CHECK (f > 0), k INT CHECK (k <= '1.5'), d DATE CHECK (d >= '2020-01-01 12:00:00'),
          v ENUM ('${HOME}'), none INT CHECK (none > 5) CHECK (none < 2), s TEXT CHECK (length(s) = 2)
        );
        INSERT INTO t VALUES ('b, c', [['b, c']], NULL, 1, 0, 'NaN', 2, '2020-01-01', '${HOME}', NULL, 'é!');
        CREATE TABLE loose (a TEXT COLLATE nocase CHECK (a IN ('a', 'b'))); INSERT INTO loose VALUES ('A');
    """)
    questions = questions_of("duckdb", "data.duckdb")
    columns, labels = table("main/t")["properties"], enum("it's)", "b, c")
    assert [column["physicalType"] for column in columns[:3]] == ["enum", "enum[][]", "STRUCT(m enum)"]
    assert declared(columns) == {
        "a": labels,
        "b": {"items": {"logicalType": "array", "items": {"logicalType": "string", **labels}}},
        "N n": enum(1, 2),
        "m": options(exclusiveMinimum=-1.5),
        "none": options(exclusiveMinimum=5),
        "s": options(minLength=2, maxLength=2),
    }
    assert_holds()
    assert (len(questions), failures_once_settled(questions, "main")) == (6, [])


@pytest.mark.slow
def test_mariadb_declares_enums(monkeypatch):
    try:
        with warehouses.module("mariadb").local() as warehouse:
            warehouse.load("shop", [])  # its server reads a backslash as itself
            warehouse.session.run("""CREATE TABLE shop.t (
              a ENUM ('it''s', 'b,c)', 'd\\n', 'e\nf'), b ENUM ('😀', 'x'), c ENUM ('${HOME}'), d SET ('x', 'y')
            )""")
            warehouse.session.run("INSERT INTO shop.t VALUES (1, 1, 1, 3), (3, 2, 1, 0), (4, 2, 1, 0)")
            for name, value in warehouse.environment.items():
                monkeypatch.setenv(name, value)
            host, port = warehouse.keys["host"], warehouse.keys["port"]
            report = import_database("mysql", host, "out", port=port, database="shop")
            assert declared(table("shop/t")["properties"]) == {"a": enum("it's", "b,c)", "d\\n", "e\nf")}
            assert [each.subject for each in report.questions] == ["t.b", "t.c"]
            assert_holds()
    except warehouses.Missing as missing:
        pytest.skip(str(missing))


def test_a_profile_asks_only_for_what_its_contract_lacks():
    entry = Entry(Place("", "t"), checks=["(n > 0)", "(n % 2 = 0)"], labels={"e": Labels(("a",))})
    entry.types["n"] = COMMON_TYPES["int"]

    def questions(kinds, queries):
        lacking = unpromised_values(entry, {}, lambda name, kind: (name, kind) in kinds, queries)
        return [each.question for each in value_questions(lacking)]

    assert len(questions([], [])) == 3
    assert questions([("n", c.InRange), ("e", c.OneOf)], []) == ["Are consumers promised (n % 2 = 0)?"]
    assert questions([("n", c.InRange), ("e", c.OneOf)], ["... WHERE NOT ((n % 2 = 0))"]) == []


ODD = """
CREATE TYPE pair AS (a int, b bit varying(2)); CREATE TYPE span AS RANGE (subtype = float8);
CREATE DOMAIN bits AS bit varying(8) NOT NULL DEFAULT '1' CHECK (length(VALUE) > 0);
CREATE TABLE odd (
  id int PRIMARY KEY, a bit varying(8) NOT NULL UNIQUE, b interval day to second(2) DEFAULT '1 day',
  c numeric(5, -2) CHECK (c BETWEEN 0 AND 1000), d bit varying[], e bit(3), period interval second(3), f interval year,
  g "char", h name, i oid, j regclass, k int4range, l money, m xml, n tsvector, o point, p macaddr8, q pg_lsn,
  r time(3) with time zone, s timestamp(0) with time zone[], t int[][], u pair, v span, w bits, x numeric(3, -1)[],
  y jsonpath, z bpchar, aa xid8, ab int4multirange, ac cidr, ad interval(3), ae interval hour to minute, af tid,
  ag int GENERATED ALWAYS AS (id * 2) STORED, ah text COMPRESSION pglz COLLATE "C", ai pair[], aj int2vector,
  EXCLUDE USING gist (k WITH &&) WHERE (id > 0) DEFERRABLE
);
INSERT INTO odd (id, a, c, t, u) VALUES (1, '101', 149, '{{1},{2}}', '(1,1)');
"""


def test_odd_types_cost_a_catalog_nothing_else(postgres_import):
    postgres_import(ODD)
    assert len(table("public/odd")["properties"]) == 38
    assert_holds()


def test_a_dump_gives_the_contract_that_its_database_keeps(pg, postgres_binaries):
    connection, (*_, url, _, _) = pg
    connection.execute(TYPES + ODD)
    subprocess.run([postgres_binaries / "pg_dump", "--file", "dump.sql", url], check=True)
    tables, report = imported("sql", "dump.sql", dialect="postgres")
    film = declared({"name": name, **keys} for name, keys in tables["film"]["columns"].items())
    years = {"logicalType": "integer", "required": True, **options(minimum=1901)}
    assert film == FILM | {"ys": {"items": years}}
    odd = tables["odd"]["columns"]
    assert len(odd) == 38 and (odd["w"]["physicalType"], odd["w"]["required"]) == ("public.bits", True)
    assert odd["a"] == {"id": "a", "physicalType": "bit varying(8)", "required": True, "unique": True}
    assert odd["c"] == {
        "logicalType": "number",
        "physicalType": "numeric(5,-2)",
        **options(minimum=0, maximum=1000),
    }
    for words in ("odd.b: A logical type for interval day to second(2)", "film.d: Domain rated: CHECK"):
        assert words in said(report)
    tested = troth.test("out/c.odcs.yaml", data=url)
    assert {each.status for each in tested.outcomes} == {"passed"}, tested


@pytest.mark.parametrize(
    ("dialect", "column", "expected", "reported"),
    [
        ("postgres", "a bit varying(8) NOT NULL", {"physicalType": "bit varying(8)", "required": True}, "A logical type"),
        ("postgres", "a numeric(5,-2) CHECK (a < 9)", {"logicalType": "number", "physicalType": "numeric(5,-2)", **options(exclusiveMaximum=9)}, ""),
        ("postgres", "a text COMPRESSION lz4 NOT NULL", {"logicalType": "string", "physicalType": "text", "required": True}, "COMPRESSION lz4."),
        ("postgres", "a int GENERATED ALWAYS AS (z) VIRTUAL NOT NULL", {"logicalType": "integer", "physicalType": "int", "required": True}, "VIRTUAL."),
        ("postgres", "a int CHECK (a OPERATOR ?? ! 1) NOT NULL", {"logicalType": "integer", "physicalType": "int", "required": True}, "CHECK (a OPERATOR"),
        ("postgres", "a int, CONSTRAINT k UNIQUE (a WITHOUT ANY OVERLAPS)", {"logicalType": "integer", "physicalType": "int"}, "t: CONSTRAINT k"),
        ("oracle", "a INTERVAL DAY(3) TO SECOND(2) NOT NULL ENABLE", {"physicalType": "INTERVAL DAY(3) TO SECOND(2)", "required": True}, "ENABLE."),
        ("oracle", "a LONG RAW", {"physicalType": "LONG RAW"}, "A logical type"),
        ("mysql", "`a` national char varying(3) CHARACTER SET utf8 COMMENT 'x'", {"description": "x", "logicalType": "string", "physicalType": "national char varying(3)"}, ""),
        ("tsql", "[a] int SPARSE NULL", {"logicalType": "integer", "physicalType": "int"}, "SPARSE."),
        ("hive", "a struct<x: int, y: uniontype<int, string>>", {"physicalType": "struct<x: int, y: uniontype<int, string>>"}, "A logical type"),
    ],
)  # fmt: skip
def test_what_sqlglot_cannot_parse_costs_only_itself(dialect, column, expected, reported):
    source = write("t.sql", f"CREATE TABLE t (id int PRIMARY KEY, {column}, z date NOT NULL)")
    tables, report = imported("sql", source, dialect=dialect)
    columns = tables["t"]["columns"]
    assert (list(columns), columns["a"]) == (["id", "a", "z"], expected)
    assert columns["id"]["primaryKey"] and columns["z"]["required"]
    assert reported in said(report) if reported else not report.left_out


def test_an_added_column_and_an_altered_domain():
    script = """
        CREATE DOMAIN d int NOT NULL; ALTER DOMAIN d DROP NOT NULL; CREATE TABLE t (id int);
        ALTER TABLE t ADD COLUMN IF NOT EXISTS period interval day to second(2) NOT NULL, ADD COLUMN b d;
    """
    tables, report = imported("sql", write("t.sql", script), dialect="postgres")
    columns = tables["t"]["columns"]
    assert columns["period"] == {"physicalType": "interval day to second(2)", "required": True}
    assert columns["b"]["logicalType"] == "integer" and "ALTER DOMAIN d DROP NOT NULL" in said(report)


@pytest.mark.parametrize("type", ["other.Lost", {"type": "varchar"}, ["null", "Lost"]])
def test_an_unknown_avro_type_costs_one_column(type):
    fields = [{"name": "a", "type": type}, {"name": "b", "type": type}, {"name": "z", "type": "string"}]
    source = write("t.avsc", json.dumps({"type": "record", "name": "t", "namespace": "n", "fields": fields}))
    tables, report = imported("avro", source)
    assert [each.get("logicalType") for each in tables["t"]["columns"].values()] == [None, None, "string"]
    assert [where for where, _ in report.left_out] == ["t.a", "t.b"]


@pytest.mark.parametrize("type", ["text", ["date", "null"]])
def test_an_unknown_json_schema_type_costs_one_column(type):
    schema = {"properties": {"a": {"type": type, "description": "x"}, "type": {"type": "string"}}}
    tables, report = imported("jsonschema", write("t.json", json.dumps(schema)))
    assert tables["t"]["columns"] == {"a": {"description": "x"}, "type": {"logicalType": "string"}}
    assert [where for where, _ in report.left_out] == ["t.a"]


def test_a_clause_that_is_cut_short_costs_only_itself():
    write("t.sql", "CREATE TABLE t (id int, a AS , b int);")
    report = troth.import_contract("sql", "t.sql", dialect="mysql")
    assert ([where for where, _ in report.left_out], "name: b" in report.text) == (["t.a"], True)
