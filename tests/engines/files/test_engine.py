"""The engine for local files, on real files: what it reads, what it assumes and what it refuses."""

import gzip
import json
from datetime import date
from pathlib import Path

import duckdb
import pytest

from tests.support.files import (
    ANN_AND_ZOE,
    PEOPLE,
    SETTINGS,
    cases,
    read,
    refusal,
    snapshot,
    source,
    write,
    write_parquet,
)
from troth.base.errors import QueryError, QueryRefused, TrothError, Unreadable
from troth.engines.files import address
from troth.sql.relation import Absent, Relation

# CSV

PLAIN = "id,name\n1,Ann\n2,Zoë\n"


@pytest.mark.parametrize(
    ("content", "note"),
    cases(
        {
            "plain": (PLAIN, None),
            "crlf": (PLAIN.replace("\n", "\r\n"), None),
            "cr": (PLAIN.replace("\n", "\r"), None),
            "no final newline": (PLAIN.strip(), None),
            "all quoted": ('"id","name"\n"1","Ann"\n"2","Zoë"\n', None),
            "gzip under a plain name": (gzip.compress(PLAIN.encode()), None),
            "mixed endings": ("id,name\r\n1,Ann\n2,Zoë\r\n", "line endings"),
            "doubled cr": (PLAIN.replace("\n", "\r\r\n"), "line endings"),
            "line of spaces": ("id,name\n1,Ann\n  \n2,Zoë\n \x1a", "white space"),
            "semicolons": (PLAIN.replace(",", ";"), "semicolons"),
            "tabs": (PLAIN.replace(",", "\t"), "tabs"),
            "bars": (PLAIN.replace(",", "|"), "vertical bars"),
            "spaces after separators": ('id, name\n1, Ann\n2, "Zoë"\n', "space after each separator"),
            "excel hint": ("sep=;\n" + PLAIN.replace(",", ";"), "semicolons"),
            "byte-order mark": (PLAIN.encode("utf-8-sig"), "byte-order mark"),
            "utf-16": (PLAIN.encode("utf-16"), "UTF-16"),
            "utf-16 unmarked": (PLAIN.encode("utf-16-be"), "UTF-16"),
            "windows-1252": (PLAIN.encode("cp1252"), "Windows-1252"),
            "title": ("People\n\n" + PLAIN, "line 3, below a title row"),
            "padded titles": ('"People,\nall",\n,\n# 2024,\n' + PLAIN, "line 5, below 2 title rows"),
            "title ending otherwise": ("People\r\n" + PLAIN, "title row"),
            "full title, then a gap": ("Exported,today\n\n" + PLAIN, "title row"),
            "leading blank lines": ("\n\n" + PLAIN, None),
            "blank lines": ("id,name\n\n1,Ann\n\n2,Zoë\n\n", "Blank lines"),
            "rows of separators": (PLAIN + ",\n,\n", "2 blank rows"),
            "header case and spaces": (" ID , Name\n1,Ann\n2,Zoë\n", "letter case"),
            "empty columns": (PLAIN.replace("\n", ",,\n"), None),
        }
    ),
)
def test_csv_dialects_give_the_same_rows(content, note):
    write({"t.csv": content})
    relation, rows = read("t.csv")
    assert (list(relation.columns), rows) == (["id", "name"], ANN_AND_ZOE)
    assert note in " ".join(relation.notes) if note else not relation.notes


@pytest.mark.parametrize(
    ("content", "columns", "expected"),
    cases(
        {
            "empty is null": ('id,name\n1,\n2,""\n', PEOPLE, [("1", None), ("2", None)]),
            "spaced and empty": ('id, name\n1, \n2, "a, b"\n', PEOPLE, [("1", None), ("2", "a, b")]),
            "spaced but for quotes": ('id, name\n1, a\n, \n2,"b,c"\n', PEOPLE, [("1", "a"), ("2", "b,c")]),
            "spaces are data": ("id,name\n1, a \n", PEOPLE, [("1", " a ")]),
            "words are not null": ("id,name\n01,NULL\n2,NA\n", PEOPLE, [("01", "NULL"), ("2", "NA")]),
            "hash is data": ("id,name\n#1,a\n", PEOPLE, [("#1", "a")]),
            "apostrophes are data": ("id,name\n'1,a'\n", PEOPLE, [("'1", "a'")]),
            "quoting": ('id,name\r\n1,"a,""b""\nc"\r\n', PEOPLE, [("1", 'a,"b"\nc')]),
            "tidying spares quotes": ('id,name\r\n1,"a\r\n \nb"\n', PEOPLE, [("1", "a\r\n \nb")]),
            "tidying after an inch": (
                'id,name\r\n1,5"\n2,"a\r\nb"\r\n',
                PEOPLE,
                [("1", '5"'), ("2", "a\r\nb")],
            ),
            "one column, mixed endings": ("id\n\r\n1", "id", [(None,), ("1",)]),
            "backslash escapes": ('id,name\n1,"a\\"b"\n', PEOPLE, [("1", 'a"b')]),
            "backslash is data": ('id,name\n1,"a\\"\n', PEOPLE, [("1", "a\\")]),
            "line break in header": ('id,"a\nb"\r\n1,x\r\n', PEOPLE, [("1", "x")]),
            "euro sign": ("id,name\n1,5 €\n".encode("cp1252"), PEOPLE, [("1", "5 €")]),
            "header only": ("id,name", PEOPLE, []),
            "repeated header is a row": ("id,name\nid,name\n", PEOPLE, [("id", "name")]),
            "one column": ("id\n1\n\n2\n\n\n", "id", [("1",), (None,), ("2",)]),
            "one column, crlf": ('id\r\n\r\n1\r\n""\r\n\r\n', "id", [(None,), ("1",), (None,)]),
            "one column, no rows": ("id\n\n", "id", []),
            "one column with semicolons": ("name\na;b\n", "name", [("a;b",)]),
            "one column of decimal commas": ("n\n1,5\n2,25\n3\n", "n number", [("1.5",), ("2.25",), ("3",)]),
            "no declared columns": ("a;b\n1,5;2\n", "", [("1,5", "2")]),
            "long row": ("id,name\n1," + "x" * 3_000_000, PEOPLE, [("1", "x" * 3_000_000)]),
        }
    ),
)
def test_csv_values(content, columns, expected):
    write({"t.csv": content})
    assert read("t.csv", columns)[1] == expected


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("id,x,x", ["id", "x", "x (column 3)"]),
        ("ID,id,name", ["ID (column 1)", "id", "name"]),
        (',id,it\'s "so"', ["(column 1)", "id", 'it\'s "so"']),
    ],
)
def test_csv_column_names(header, names):
    write({"t.csv": f"{header}\n1,2,3\n"})
    assert list(read("t.csv")[0].columns) == names


MANY = "id,name\n" + "".join(f"{n},name {n}\n" for n in range(100_000))


@pytest.mark.parametrize(
    ("content", "message"),
    cases(
        {
            "too many": (
                "id,name\n1,a\n2,secret,c\n",
                "t.csv, line 3, has 3 fields, where the header has 2.",
            ),
            "too few": ("id,name\nsecret\n2,b\n", "line 2, has 1 field,"),
            "surplus empty field": ("id,name\n1,a\n2,secret,\n", "line 3, has 3 fields"),
            "every row shifted": ("id,name\n1,5,\n2,5,\n", "line 2, has 3 fields"),
            "every row too wide": ("id,name\n1,a,secret\n2,b,c\n", "line 2, has 3 fields"),
            "after a quoted break": ('id,name\n1,"a\nb"\n\nsecret\n', "line 5, has 1 field"),
            "far down": (MANY + "secret\n", "line 100002,"),
            "unclosed quote": ('id,name\n1,a\n2,"secret\n3,c\n', "line 3, has a quote"),
            "text after a quote": ('id,name\n1,"secret"x\n', "line 2, has a quote"),
            "damaged utf-8": ("id,name\n1,Zoë\n".encode() + b"2,secret\xff\n", "line 3, holds bytes"),
            "zeros far down": (MANY + "1,\0\0\0", "line 100002, holds a NUL"),
            "truncated gzip": (gzip.compress(MANY.encode())[:-4], "incomplete gzip"),
            "empty": ("", "no header row"),
            "repeated name": ("id,name,name\n1,a,b\n", "names `name` more than once"),
        }
    ),
)
def test_a_csv_that_does_not_parse_is_broken(content, message):
    write({"t.csv": content})
    error = refusal("t.csv")
    assert isinstance(error, Unreadable)
    assert message in error.message


@pytest.mark.parametrize(
    ("actual", "declared", "kept"),
    [
        ("utf-8-sig", "UTF-8", True),
        ("cp1252", "windows-1252", True),
        ("cp850", "cp850", True),
        ("utf-16", "UTF-16", True),
        ("utf-16-be", "UTF-16BE", True),
        ("cp1252", "UTF-8", False),
        ("utf-16", "UTF-8", False),
        ("utf-8", "ISO-8859-1", False),
        ("utf-8", "ASCII", False),
        ("cp1252", "UTF-16", False),
    ],
)
def test_a_declared_encoding_is_a_promise(actual, declared, kept):
    write({"t.csv": PLAIN.encode(actual)})
    if kept:
        assert read("t.csv", encoding=declared)[1] == ANN_AND_ZOE
    else:
        assert isinstance(refusal("t.csv", encoding=declared), Unreadable)


@pytest.mark.parametrize(("separator", "declared"), [("\t", "\\t"), ("^", "^"), ("||", "||")])
def test_a_declared_delimiter(separator, declared):
    write({"t.csv": PLAIN.replace(",", separator)})
    relation, rows = read("t.csv", customProperties=[{"property": "delimiter", "value": declared}])
    assert (rows, relation.notes) == (ANN_AND_ZOE, ())


def respelt(type, values, separator=";", column=None, **server):
    write({"t.csv": f"id{separator}v\n" + "".join(f'1{separator}"{value}"\n' for value in values)})
    relation, rows = read("t.csv", [{"name": "v", "logicalType": type, **(column or {})}], **server)
    result = [value or "" for _, value in rows]
    notes = [note for note in relation.notes if "Read `v`" in note]
    assert notes if result != values else notes in ([], ["Read `v` with decimal points."])
    return result


@pytest.mark.parametrize(
    ("type", "values", "expected"),
    [
        ("number", ["1,5", "-2", "", "n,a"], ["1.5", "-2", "", "n,a"]),
        ("number", ["1.234,5", "2,5", "1.234", "1.23,4"], ["1234.5", "2.5", "1234", "1.23,4"]),
        ("number", ["1,234.5", "1,234", "12,34,567"], ["1234.5", "1234", "1234567"]),
        ("number", ["0,125", "1,234", "1,5E-3"], ["0.125", "1.234", "1.5E-3"]),
        ("number", ["1\u00a0234,5"], ["1234.5"]),
        ("number", ["1'234.5"], ["1234.5"]),
        ("number", ["1.5", "2.5", "1.234"], None),
        ("number", ["1.5", "2,5"], None),
        ("number", ["$5", "5%", "5-3", "(-5)", "-"], None),
        ("number", ["−1.5", "(1,234.5)", "0.125-", "5-", "-5-"], ["-1.5", "-1234.5", "-0.125", "-5", "-5-"]),
        ("integer", ["1.0", "12.0", "0.000", "1234.000", "5.000"], None),
        ("integer", ["1.234.567", "2.000.000", "1.000"], ["1234567", "2000000", "1000"]),
        ("string", ["1,5", "31.01.2024"], None),
        ("date", ["31.01.2024", "30.1.2024", "1.2.2024"], ["2024-01-31", "2024-01-30", "2024-02-01"]),
        ("date", ["01/31/2024", "1/30/2024", "01/02/2024"], ["2024-01-31", "2024-01-30", "2024-01-02"]),
        ("date", ["31.01.2024", "30.02.2024", "01.02.24"], ["2024-01-31", "30.02.2024", "01.02.24"]),
        ("date", ["01/01/2024", "02/02/2024"], ["2024-01-01", "2024-02-02"]),
        ("date", ["2024/01/02", "epoch"], ["2024-01-02", "epoch"]),
        ("date", ["20240102"], ["2024-01-02"]),
        ("date", ["Jan 1 2000"], ["2000-01-01"]),
        ("date", ["2-Jan-2024"], ["2024-01-02"]),
        ("date", ["May 2, 2024", "June 3, 2024"], ["2024-05-02", "2024-06-03"]),
        ("date", ["2024-01-30", "31.01.2024"], None),
        ("date", ["31.01.2024 10:30"], ["2024-01-31 10:30:00"]),
        ("timestamp", ["1/31/2024 1:05 PM", "2/13/2024"], ["2024-01-31 13:05:00", "2024-02-13 00:00:00"]),
        ("time", ["9:05", "12:30 AM", "25:00"], ["09:05:00", "00:30:00", "25:00"]),
    ],
)
def test_other_spellings_become_canonical(type, values, expected):
    assert respelt(type, values) == (expected or values)


@pytest.mark.parametrize(
    ("type", "values", "separator", "setting"),
    [
        ("number", ["1,234"], ",", "decimalSeparator"),
        ("integer", ["1.000", "5"], ";", "decimalSeparator"),
        ("integer", ["1.000", "2.000", "12"], ",", "decimalSeparator"),
        ("number", ["1.234", "2.345", "1,5"], ",", "decimalSeparator"),
        ("number", ["12.8", "10.6", "11.7", "1,234"], ",", "decimalSeparator"),
        ("number", ["12.8", "10.6", "1'234.5", "(1,234)"], "\t", "decimalSeparator"),
        ("number", ["12,8", "10,6", "11,7", "1.234"], ";", "decimalSeparator"),
        ("date", ["01/02/2024", "03/04/2024"], ",", "logicalTypeOptions.format"),
        ("date", ["13/01/2024", "14/01/2024", "01/15/2024", "01/02/2024"], ",", "logicalTypeOptions.format"),
        ("date", ["31.01.24"], ",", "logicalTypeOptions.format"),
    ],
)
def test_an_ambiguous_spelling_names_its_setting(type, values, separator, setting):
    with pytest.raises(TrothError, match=f"ambiguous.*{setting}") as caught:
        respelt(type, values, separator)
    assert not isinstance(caught.value, Unreadable)


@pytest.mark.parametrize(("mark", "expected"), [(",", ["1.234", "2345"]), (".", ["1234", "2.345"])])
def test_a_declared_decimal_separator_settles_it(mark, expected):
    setting = [{"property": "decimalSeparator", "value": mark}]
    assert respelt("number", ["1,234", "2.345"], ",", customProperties=setting) == expected


def test_numbers_with_three_decimals_are_settled_by_the_tenth_that_lost_a_zero():
    values = [f"{n / 1000:g}" for n in range(31_001, 31_401)]
    assert respelt("number", [each.replace(".", ",") for each in values]) == values
    with pytest.raises(TrothError, match="ambiguous"):
        respelt("number", [each.replace(".", ",") for each in values[:100]])


def test_a_declared_decimal_comma_is_a_promise():
    setting = [{"property": "decimalSeparator", "value": ","}]
    assert respelt("number", ["12.8", "7"], customProperties=setting) == ["12.8 (unlike the rest)", "7"]


def test_one_file_s_decimal_commas_do_not_make_thousands_of_another_s_decimals():
    write({"a.csv": 'id,n\n1,"1.234,50"\n2,"2.000,10"\n3,"12,8"\n', "b.csv": "id,n\n4,1.234\n5,2.500\n"})
    assert read("b.csv", "n number")[1] == [("4", "1.234"), ("5", "2.500")]
    assert "1.234, found in 2 rows, may mean" in refusal("*.csv", "n number").message


@pytest.mark.parametrize(
    "column",
    [
        {"logicalTypeOptions": {"format": "dd.MM.yyyy"}},
        {"logicalTypeOptions": {"format": "date"}},
        {"quality": [{"metric": "invalidValues", "arguments": {"pattern": "^2024-"}, "mustBe": 0}]},
    ],
)
def test_a_promised_spelling_meets_the_files_own_text(column):
    assert respelt("date", ["31.01.2024"], column=column) == ["31.01.2024"]


def test_spellings_are_decided_by_every_row():
    write({"t.csv": "n;d\n" + "1.234;01/02/2024\n" * 50_000 + "1,5;01/13/2024\n1.002,5;01/14/2024\n" * 5_000})
    assert read("t.csv", "n number, d date")[1][0] == ("1234", "2024-01-02")


def test_csv_files_are_joined_by_name_whatever_their_dialects():
    write({"a.csv": "id,name\n1,Ann\n", "b.csv": "N;ID;Name\r\n1,5;2;Zoë\r\n".encode("utf-16")})
    relation, rows = read("*.csv", PEOPLE + ", n number")
    assert rows == [("1", "Ann", None), ("2", "Zoë", "1.5")]
    assert "Some files lack `n`, read as NULL there." in relation.notes


def test_the_faulty_file_of_many_is_named():
    write({"a.csv": PLAIN, "b.csv": PLAIN + "secret\n", "a.json": "[{}]", "b.json": "[{},]"})
    assert refusal("*.csv").message.startswith("b.csv, line 4,")
    assert refusal("*.json").message.startswith("b.json, line 1,")


# JSON

RECORDS = '{"id": 1, "name": "Ann"}', '{"name": "Zoë", "id": 2}'


@pytest.mark.parametrize(
    "content",
    cases(
        {
            "array": "[{},\n{}]\n".format(*RECORDS),
            "lines": "{}\r\n\r\n{}".format(*RECORDS),
            "indented objects": "\n".join(RECORDS).replace(",", ",\n"),
            "byte-order mark": "[{},{}]".format(*RECORDS).encode("utf-8-sig"),
            "marked lines": "\n".join(RECORDS).encode("utf-8-sig"),
            "utf-16": "\n".join(RECORDS).encode("utf-16"),
            "windows-1252": "\n".join(RECORDS).encode("cp1252"),
        }
    ),
)
def test_json_layouts_give_the_same_rows(content):
    write({"t.json": content})
    relation, rows = read("t.json")
    records = [dict(zip(relation.columns, map(json.loads, row), strict=True)) for row in rows]
    assert records == [json.loads(record) for record in RECORDS]


@pytest.mark.parametrize(
    ("content", "names", "expected"),
    cases(
        {
            "one object": ('{\n"id": "1"\n}', ["id"], [('"1"',)]),
            "empty array": ("[ ]", ["id"], []),
            "no keys": ("[{}]", ["id"], [(None,)]),
            "null and absent": ('[{"id": null}, {}]', ["id"], [(None,), (None,)]),
            "case": ('[{"ID": 1}, {"id": 2}]', ["ID (column 1)", "id"], [("1", None), (None, "2")]),
            "odd keys": ('[{"": 1, "a/b.c": null}]', ["(column 1)", "a/b.c"], [("1", None)]),
            "late key": ("{}\n" * 50_000 + '{"x": 1}', ["x"], [(None,)] * 50_000 + [("1",)]),
        }
    ),
)
def test_json_values(content, names, expected):
    write({"t.json": content})
    relation, rows = read("t.json", "id integer")
    assert (list(relation.columns), rows) == (names, expected)


@pytest.mark.parametrize(
    ("content", "message"),
    cases(
        {
            "bad line": ('{"id": 1}\n\n{"id": secret}\n', "t.json, line 3, is not valid JSON."),
            "bad array": ('[\n{"id": 1},\n{"id" "secret"}]', "line 3,"),
            "cut after a comma": ('[{"id": 1},', "does not end"),
            "cut after a bracket": ('[{"id": [1]', "not valid JSON"),
            "cut line": ('{"id": 1}\n{"id": 2', "line 2,"),
            "two arrays": ('[{"id": 1}]\n[{"id": 2}]', "line 2,"),
            "a string": ('[{"id": 1}, "secret"]', "record 2, is not a JSON object"),
            "null": ('{"id": 1}\nnull\n', "record 2, is not a JSON object"),
            "repeated key": ('[{"id": 1, "id": 2}]', "record 1, has the same key twice"),
            "empty": ("\n", "is empty"),
        }
    ),
)
def test_json_that_does_not_parse_is_broken(content, message):
    write({"t.json": content})
    error = refusal("t.json")
    assert isinstance(error, Unreadable)
    assert message in error.message


def test_json_files_are_joined_by_key():
    write({"d/a.json": '[{"id": 1}]', "d/b.jsonl.gz": gzip.compress(b'{"name": 2}'), "d/c.jsonl": ""})
    assert read("d")[1] == [("1", None), (None, "2")]


# Parquet


def test_parquet_has_its_own_types_and_is_joined_by_name():
    write_parquet({"a.parquet": "SELECT 1 id", "b.parquet": "SELECT 1.5::DECIMAL(4, 1) n, 2::BIGINT id"})
    relation, rows = read("*.parquet")
    assert {name: str(type) for name, type in relation.columns.items()} == {
        "id": "BIGINT",
        "n": "DECIMAL(4,1)",
    }
    assert rows == [(1, None), (2, 1.5)]


@pytest.mark.parametrize(
    ("one", "other", "column", "kept"),
    [
        ("'a'", "1", {"logicalType": "string"}, False),
        ("1", "true", {"logicalType": "integer"}, False),
        ("1::BIGINT", "1", {"physicalType": "bigint"}, False),
        ("now()", "now()::TIMESTAMP", {"logicalType": "timestamp"}, False),
        ("['a']", "[1]", {"logicalType": "array", "items": {"logicalType": "string"}}, False),
        ("{'x': 'a'}", "{'x': 1}", {"properties": [{"name": "x", "logicalType": "string"}]}, False),
        ("{'x': 'a'}", "{'x': 'b', 'y': 1}", {"properties": [{"name": "x", "logicalType": "string"}]}, True),
        ("1.5::DOUBLE", "1", {"logicalType": "number"}, True),
    ],
)
def test_parquet_files_that_differ_in_a_type(one, other, column, kept):
    write_parquet({"a.parquet": f"SELECT {one} AS v", "b.parquet": f"SELECT {other} AS v"})
    with snapshot(source("*.parquet", [{"name": "v", **column}])) as (_, found):
        assert isinstance(found, Relation if kept else Unreadable)


@pytest.mark.parametrize("length", [0, 4, -1, -100])
def test_a_truncated_parquet_file_is_broken(length):
    write_parquet({"a.parquet": "SELECT 1 id"})
    write({"b.parquet": Path("a.parquet").read_bytes()[:length]})
    error = refusal("*.parquet")
    assert isinstance(error, Unreadable)
    assert error.message.startswith("b.parquet")


def test_damage_inside_parquet_is_found_by_the_query_that_meets_it():
    write_parquet({"t.parquet": "SELECT range AS id FROM range(10000)", "sound.parquet": "SELECT 1 id"})
    content = Path("t.parquet").read_bytes()
    write({"t.parquet": content[:4] + b"\xff" * 200 + content[204:]})
    with snapshot(source("t.parquet"), source("sound.parquet", table="sound")) as (engine, damaged, _):
        with pytest.raises(QueryError):
            engine.fetch("SELECT error('no') FROM sound")
        with pytest.raises(Unreadable, match=r"t\.parquet"):
            engine.fetch(f"SELECT sum(id) FROM {damaged.sql}")


def test_partition_folders_are_columns():
    folders = ("zip=01234", "zip=a%2Fb", "zip=__HIVE_DEFAULT_PARTITION__")
    write_parquet({f"env=dev/t/{folder}/0.parquet": "SELECT 1 id" for folder in folders})
    write({"env=dev/t/_SUCCESS": ""})
    relation, rows = read("env=dev/t", format="parquet")
    assert (list(relation.columns), rows) == (["id", "zip"], [(1, "01234"), (1, None), (1, "a/b")])
    assert list(read("env=dev/t", "id, env")[0].columns) == ["id", "env", "zip"]


def test_a_folder_never_replaces_a_files_own_column():
    write({"d/id=9/year=2024/t.csv": PLAIN.encode("utf-16"), "j/year=2024/t.json": '{"id": 1}'})
    assert read("d")[1] == [(*row, "2024") for row in ANN_AND_ZOE]
    assert read("j", "id, year")[1] == [("1", "2024")]


def test_a_column_that_some_rows_have_only_from_their_folder_is_undecided():
    write({"d/id=1/t.csv": "id,name\n1,a\n", "d/id=-5/t.csv": "name\nb\n"})
    assert "only in their folder's name" in refusal("d").message


# Finding files


@pytest.mark.parametrize(
    ("path", "files", "others"),
    [
        ("{model}.csv", ["t.csv"], ["u.csv"]),
        ("${table}/{object}-*.csv", ["t/t-1.csv", "t/t-2.csv"], ["t/u-1.csv"]),
        ("d/**/*.csv.gz", ["d/a.csv.gz", "d/x/y/b.csv.gz"], ["d/.hidden.csv.gz"]),
        ("d", ["d/a.csv", "d/x/b.CSV"], ["d/notes.txt", "d/.c.csv", "d/_temporary/0.csv"]),
        ("d/*", ["d/a.csv", "d/x/b.csv"], ["d/_SUCCESS"]),
        ("l'été [1]/*.csv", ["l'été [1]/a.csv", "l'été [1]/b.csv"], ["l'été 1/a.csv"]),
        ("a[1].csv", ["a[1].csv"], ["a1.csv"]),
    ],
)
def test_paths(path, files, others):
    folder = "my {data} [2024]"
    for name in (*files, *others):
        content = f"id,name\n1,{name}\n".encode()
        write({f"{folder}/{name}": gzip.compress(content) if name.endswith(".gz") else content})
    assert [name for _, name in read(path, folder=folder)[1]] == files


def test_the_contracts_folder_comes_before_the_working_directory():
    write({"c/a.csv": "id\nnear\n", "a.csv": "id\nfar\n", "b.csv": "id\nfar\n"})
    assert read("a.csv", folder="c")[1] == [("near",)]
    assert read("b.csv", folder="c")[1] == read("../a.csv", folder="c")[1] == [("far",)]


def test_no_match_says_where_it_looked(tmp_path):
    with snapshot(source("{table}/*.csv", folder="c")) as (_, found):
        assert isinstance(found, Absent)
        assert found.reason == f"no file at t/*.csv in {tmp_path / 'c'} or {tmp_path}"


@pytest.mark.parametrize(
    ("path", "server", "message"),
    [
        ("s3://bucket/t.csv", {}, "fetches none.*type: s3"),
        ("t.csv", {"format": "avro"}, "`avro` cannot be read.*parquet"),
        ("t.txt", {}, "a server that has a `format`"),
        ("t.zip", {"format": "csv"}, "zip archive"),
        ("delta", {"format": "parquet"}, "Delta table"),
        ("t.csv", {"encoding": "rot13"}, "not known"),
        ("", {}, "needs a `path`"),
    ],
)
def test_what_is_not_supported_is_undecided(path, server, message):
    write(
        {
            "t.csv": PLAIN,
            "t.txt": PLAIN,
            "t.zip": "PK\3\4",
            "delta/0.parquet": "",
            "delta/_delta_log/0.json": "",
        }
    )
    with pytest.raises(TrothError, match=message) as caught:
        read(path, **server)
    assert not isinstance(caught.value, Unreadable)


# SQL


def test_the_sql_can_be_pasted_into_duckdb():
    write({"d/a.csv": PLAIN.encode("cp1252"), "d/b.csv": PLAIN.encode("cp1252")})
    relation, rows = read("d/*.csv")
    assert "*.csv" in relation.sql
    assert duckdb.connect().execute(f"FROM {relation.sql}").fetchall() == rows == ANN_AND_ZOE * 2


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", "n,x,day,zip,void\n9,-1.5,2024-01-31,01234,\n10,2,2024-02-01,5,\n"),
        (
            "t.json",
            '{"n": 9, "x": -1.5, "day": "2024-01-31", "zip": "01234", "void": null}\n'
            '{"n": 10, "x": 2, "day": "2024-02-01", "zip": "5"}',
        ),
    ],
)
def test_rules_and_filters_see_types(name, content):
    write({name: content})
    with snapshot(source(name, "n integer, x", table="my t")) as (engine, relation):
        query = "SELECT n, x, day, zip FROM \"my t\" WHERE x < 0 OR void < 0 OR void = 'a'"
        assert engine.fetch(query) == [(9, -1.5, date(2024, 1, 31), "01234")]
        assert engine.fetch(f"SELECT n, x FROM {relation.where('n > 9').sql} AS _t") == [("10", "2")]


def test_an_untyped_column_is_a_number_only_if_every_value_is():
    write({"t.csv": MANY + "A1,x\n"})
    with snapshot(source("t.csv", "id")) as (engine, _):
        assert engine.fetch("SELECT count(*) FROM t WHERE id = 'A1'") == [(1,)]


def test_tables_of_one_name_get_a_view_each():
    write({"a.csv": "id\n1\n", "b.csv": "id\n2\n"})
    with snapshot(source("a.csv"), source("b.csv")) as (engine, first, second):
        assert engine.fetch(f"FROM {first.view}, {second.view}, t AS bare") == [(1, 2, 1)]


@pytest.mark.parametrize(
    "query",
    ["FROM 'other.csv'", "FROM read_text('d/notes.txt')", "FROM glob('*')", "FROM read_csv('d/../*.csv')"],
)
def test_sql_reads_no_other_file(query):
    write({"d/a.csv": PLAIN, "d/b.csv": PLAIN, "d/notes.txt": "x", "other.csv": PLAIN})
    with snapshot(source("d/*.csv")) as (engine, _), pytest.raises(QueryRefused):
        engine.fetch(query)


def test_each_snapshot_starts_afresh_and_leaves_nothing(monkeypatch, tmp_path):
    write({"a.csv": PLAIN.encode("utf-16"), "b.csv": "id\n7\n", "scratch/.keep": ""})
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    first, second = source("b.csv"), source("a.csv")
    engine = address(first.server, SETTINGS).connect(SETTINGS)
    with engine.snapshot([first]) as located:
        earlier = located[first].sql
    with engine.snapshot([second]):
        assert engine.fetch("SELECT count(*) FROM t") == [(2,)]
        with pytest.raises(QueryRefused):
            engine.fetch(f"FROM {earlier}")
    assert [path.name for path in Path("scratch").iterdir()] == [".keep"]
    assert address(first.server, SETTINGS) == address(second.server, SETTINGS)
