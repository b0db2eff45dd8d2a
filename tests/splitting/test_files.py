"""`troth split` on files: what the two outputs hold, when nothing is written, and the exit code."""

import csv
import errno
import gzip
import json
import os
import shutil
import signal
import subprocess
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import troth
from tests.support import contract, database, excel, write
from tests.support.files import cases, write_parquet
from troth.base import limits

ID, QTY = (
    "{name: id, logicalType: integer, primaryKey: true}",
    "{name: qty, logicalType: integer, logicalTypeOptions: {minimum: 0}}",
)
ODD_RULE = "select count(*) from t where qty / 2 < 0"
FEED = "id,qty\n1,5\n2,-4\n3,two\n4,1\n"


def table(*columns, more=""):
    return contract(
        f"schema: [{{name: t, properties: [{', '.join(columns or (ID, QTY))}], {more}}}]", servers=()
    )


def split(text, name="in.csv", valid="good.parquet", rejected="bad.csv", **options):
    if text is not None:
        Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return troth.split("c.odcs.yaml", data=name, valid=valid, rejected=rejected, **options)


def good(column="id"):
    return pq.read_table("good.parquet")[column].to_pylist()


def bad(column="_troth_row", separator=","):
    with Path("bad.csv").open(encoding="utf-8-sig", newline="") as file:
        return [row[column] for row in csv.DictReader(file, delimiter=separator)]


def outputs():
    return sorted(path.name for path in Path().iterdir() if "good" in path.name or "bad" in path.name)


def command(cli, *more, data="in.csv", valid="good.parquet", rejected="bad.csv"):
    return cli("split", "c.odcs.yaml", "--data", data, "--valid", valid, "--rejected", rejected, *more)


def test_the_command_counts_by_reason(cli):
    table()
    write("in.csv", FEED)
    done = command(cli, "--output", "report.json")
    assert done.code == 1
    assert done.out.startswith(
        "VALID     t: 2 rows, in good.parquet\n"
        "REJECTED  t: 2 rows (50%), in bad.csv\n"
        "        1 t.qty: expected the logical type integer\n"
        "        1 t.qty: expected values of at least 0\n"
    )
    assert Path("bad.csv").read_text() == (
        "id,qty,_troth_reasons,_troth_file,_troth_row\n"
        "2,-4,t__qty__field_minimum: expected values of at least 0,in.csv,3\n"
        "3,two,t__qty__field_type: expected the logical type integer,in.csv,4\n"
    )
    assert json.loads(Path("report.json").read_text())["tables"][0]["rows"] == {
        "read": 4,
        "valid": 2,
        "rejected": 2,
    }


def test_a_key_that_is_also_required_is_counted_once(cli):
    table("{name: id, primaryKey: true, required: true}", QTY)
    write("in.csv", "id,qty\n1,5\n,4\n")
    assert command(cli).out.count("1 t.id: expected no NULL\n") == 1


@pytest.mark.parametrize(
    ("most", "code"), [("1", 1), ("2", 0), ("49.9%", 1), ("50%", 0), ("-1", 2), ("101%", 2), ("0.5", 2)]
)
def test_max_rejected(cli, most, code):
    table()
    write("in.csv", FEED)
    assert (command(cli, "--max-rejected", most).code, bool(outputs())) == (code, code != 2)


@pytest.mark.parametrize(
    ("text", "ids", "lines"),
    cases(
        {
            "titles and blank lines": ("Report\n\nid,qty,x\n\n1,1,a\n\n\n2,-1,a\n", [1], [8]),
            "values of several lines": ('id,qty,x\n1,1,"a\n\nb"\n2,-1,"c\r\nd"\n3,-1,e\n', [1], [5, 7]),
            "Excel's hint, and CRLF": ("sep=,\r\nid,qty,x\r\n1,1,a\r\n,,\r\n2,-1,a\r\n", [1], [5]),
            "mixed endings": ("id,qty,x\r\n1,1,a\n \n2,-1,a\r3,-1,a", [1], [4, 5]),
            "UTF-16": ("id\tqty\tx\n1\t1\té\n2\t-1\té\n".encode("utf-16"), [1], [3]),
            "gzip": (gzip.compress(b"id,qty,x\n1,1,a\n2,-1,a\n"), [1], [3]),
            "spaces after separators": ('id, qty, x\n1, 1, "a, b"\n2, -1, a\n', [1], [3]),
            "too few and too many": ("id,qty,x\n1,1\n2,1,a\n3,1,a,\n4,1,a\n", [2, 4], [2, 4]),
            "a quote never closed": ('id,qty,x\n1,1,"a\n2,1,b\n3,-1,c\n', [2], [2, 4]),
            "a quote closed by the next": ('id,qty,x\n1,1,"a\n2,1,b\n3,1,"c"\n', [2, 3], [2]),
            "a long record of the wrong width": ('id,qty,x\n1,"a\nb"\n2,1,c\n', [2], [2]),
            "backslashes, and a short line": ('id,qty,x\n1,1,"a \\" b"\n2,1\n', [1], [3]),
            "inches in a TSV, and a short line": ('id\tqty\tx\n1\t1\t"a" b\n2\t1\n', [1], [3]),
            "no row": ("id,qty,x\n", [], []),
        }
    ),
)
def test_each_line_of_a_csv_goes_one_way(text, ids, lines):
    table(ID, QTY, "{name: x}")
    split(text)
    assert (good(), bad()) == (ids, list(map(str, lines)))


def test_a_blank_line_in_a_lone_column_is_a_null():
    table(ID)
    split("id\n1\n\n2\n\n\n")
    assert (good(), bad()) == ([1, 2], ["3"])


def test_many_open_quotes_take_linear_time():
    table(ID, "{name: x}")
    report = split("id,x\n1,a\n" + 'a","b\n' * 20_000)
    assert (report.tables[0].valid, report.tables[0].rejected) == (1, 20_000)


@pytest.mark.parametrize("first", ['{"id": 9, "qty": 1}', '{"id": 9, "qty":'])
def test_each_line_of_json_goes_one_way(first):
    table()
    lines = [
        first,
        "",
        '{"id": 1, "qty": "5"}',
        "[1]",
        '{"id": 2, "id": 3}',
        "{}",
        '{"id": 4, "qty": NaN}',
        '{"id": 5}',
        "{",
    ]
    split("\r\n".join(lines), "in.jsonl", rejected="bad.jsonl")
    rows = [*map(json.loads, Path("bad.jsonl").read_text().splitlines())]
    assert good()[-1] == 5 and [row["_troth_row"] for row in rows][-6:] == [3, 4, 5, 6, 7, 9]
    assert [row["_troth_unparsed"] for row in rows[-6:]] == [None, "[1]", lines[4], None, lines[6], "{"]
    assert len(rows) + len(good()) == 8


def test_a_workbook_s_errors_cost_their_rows_only():
    table(ID, "{name: qty, logicalType: number, logicalTypeOptions: {minimum: 0}}")
    rows = [["Orders"], [], ["id", "qty"], [1, 1.5], [2, None], [3, -1.5], [4, "n/a"]]
    excel.save(rows, lambda sheet, book: sheet.write_formula("B5", "=1/0", None, "#DIV/0!"))
    split(None, "t.xlsx")
    assert (good("qty"), bad("qty"), bad()) == ([1.5], ["#DIV/0!", "-1.5", "n/a"], ["5", "6", "7"])


def test_rejected_rows_keep_their_spelling_and_can_be_sent_again():
    table(ID, "{name: price, logicalType: number, logicalTypeOptions: {minimum: 0}}", "{name: x}")
    split("id;price;x\n1;1.000,5;a\n2;-2,5;Zoë\n3;3,25\n".encode("cp1252"))
    assert good("price") == [1000.5] and bad("price", ";") == ["-2,5", ""]
    assert Path("bad.csv").read_bytes().startswith(b"\xef\xbb\xbfid;")
    assert bad("_troth_unparsed", ";") == ["", "3;3,25"]
    mended = Path("bad.csv").read_text().replace("-2,5", "2,5").replace("\n;;;", "\n3;3,25;b;")
    assert split(mended).result == "passed"
    assert pq.read_table("good.parquet").to_pydict() == {
        "id": [2, 3],
        "price": [2.5, 3.25],
        "x": ["Zoë", "b"],
    }


def test_a_line_that_comes_back_unmended_is_rejected_again():
    table("{name: a}", "{name: b}")
    split("a,b\n1,2\n1,2,3\n")
    assert not split(Path("bad.csv").read_text()) and (good("a"), bad("_troth_unparsed")) == ([], ["1,2,3"])


def test_a_few_rows_that_come_back_are_read_as_their_feed_was():
    table(QTY, "{name: price, logicalType: number}", "{name: day, logicalType: date}")
    telling = "".join(f"1;{day},50;{day}/02/2024\n" for day in range(13, 28))
    split(f"qty;price;day\n{telling}-1;1,234;03/02/2024\n")
    assert split(Path("bad.csv").read_text().replace("\n-1;", "\n1;"))
    assert (good("price"), good("day")) == ([1.234], [date(2024, 2, 3)])


def test_strays_that_come_back_do_not_decide_the_spelling_of_a_mended_row():
    table("{name: price, logicalType: number, logicalTypeOptions: {minimum: 0}}", "{name: x}")
    split('price,x\n12.5,a\n3.25,a\n7.5,a\n-1.250,a\n"1.234,5",a\n"2.234,5",a\n')
    mended = Path("bad.csv").read_text().replace("-1.250", "1.250")
    assert "ambiguous" in repr(split(mended))
    assert split(mended.replace('"1.234,5"', "1234.5").replace('"2.234,5"', "2234.5"))
    assert good("price") == [1.25, 1234.5, 2234.5]


def test_a_stray_that_comes_back_unmended_is_rejected_again():
    table("{name: price, logicalType: number}", "{name: x}")
    split("price;x\n12,5;a\n3,25;a\n1.25;a\n")
    assert not split(Path("bad.csv").read_text()) and bad("price", separator=";") == ["1.25"]


def test_data_that_is_given_is_in_doubt_where_the_contract_s_server_has_decimal_commas():
    commas = [{"property": "decimalSeparator", "value": ","}]
    server = {"server": "feed", "type": "local", "path": "feed.csv", "customProperties": commas}
    contract("schema: [{name: t, properties: [{name: price, logicalType: number}]}]", servers=[server])
    assert "--data takes no settings" in repr(split("price\n12\n1.000\n"))
    assert split("price\n12.5\n3.25\n1.000\n") and good("price") == [12.5, 3.25, 1]


@pytest.mark.parametrize(("price", "day"), [("1.125", "28/2/2024"), ("1.5", "3/4/2024")])
def test_rows_that_come_back_in_another_spelling_are_ambiguous(price, day):
    table("{name: price, logicalType: number}", "{name: day, logicalType: date}")
    spelling = '"{""price"": "","", ""day"": ""d/M/yyyy""}"'
    report = split(f"price,day,_troth_spelling\n{price},{day},{spelling}\n12.5,2/28/2024,{spelling}\n")
    assert "ambiguous" in repr(report) and not outputs()


def test_each_row_that_comes_back_has_the_spelling_of_its_own_file():
    table(QTY, "{name: price, logicalType: number}")
    write("in/c.csv", "qty,price\n-1,1.125\n")
    write("in/b.csv", "qty;price\n" + "".join(f"1;{n}.000,5\n" for n in range(1, 9)) + "1;1.250;x\n")
    split(None, "in")
    assert not split(Path("bad.csv").read_text())
    assert split(Path("bad.csv").read_text().replace("\n-1,", "\n1,").replace("\n,,", "\n1,1.250,"))
    assert good("price") == [1250, 1.125]


def test_a_backslash_that_escapes_nothing_stays():
    table(ID, "{name: x}")
    assert split('id,x\n1,"a \\" b"\n2,"C:\\temp"\n') and good("x") == ['a " b', "C:\\temp"]


def test_a_line_that_does_not_parse_beside_partitions():
    table(ID, "{name: x}", "{name: day, logicalType: date}")
    write("in/day=2024-01-01/a.csv", "id,x\n1,a\n2\n")
    assert split(None, "in", max_rejected=1) and (good(), bad("_troth_unparsed")) == ([1], ["2"])


def test_what_troth_writes_is_no_formula():
    contract(f"schema: [{{name: '=t', properties: [{ID}, {QTY}]}}]", servers=())
    split(FEED, "+in.csv")
    assert {cell[0] for name in ("_troth_reasons", "_troth_file") for cell in bad(name)} == {"'"}
    assert bad("qty") == ["-4", "two"]


def test_a_classified_value_is_in_the_rejected_rows_only(cli):
    table(ID, "{name: pin, logicalType: integer, classification: secret, unique: true}")
    write("in.csv", "id,pin\n1,hunter2\n2,987654\n3,987654\n4,hunter3,\n")
    done = command(cli, "--output", "report.json", "--debug", "-v")
    said = done.out + done.err + Path("report.json").read_text() + "".join(bad("_troth_reasons"))
    assert "hunter" not in said and "987654" not in said and bad("pin") == ["hunter2", "987654", ""]


@pytest.mark.parametrize(
    ("column", "text", "value"),
    cases(
        {
            "integer": ("logicalType: integer", " 5.0", 5),
            "a wide integer": ("logicalType: integer", str(10**30 + 1), Decimal(10**30 + 1)),
            "number": ("logicalType: number", "1.50", 1.5),
            "decimal": (
                "physicalType: 'decimal(30,6)'",
                "12345678.123456",
                Decimal("12345678.123456"),
            ),
            "a fine decimal": ("physicalType: 'decimal(30,20)'", "0.1", Decimal("0.1")),
            "a decimal of any size": ("physicalType: numeric", f"1.{'1' * 20}", Decimal(f"1.{'1' * 20}")),
            "a float in 17 digits": ("logicalType: number", "0.10000000000000001", 0.1),
            "JSON": ("physicalType: jsonb", "[1]", "[1]"),
            "boolean": ("logicalType: boolean", "Yes", True),
            "a date's format": (
                "logicalType: date, logicalTypeOptions: {format: dd.MM.yyyy}",
                "01.02.2024",
                date(2024, 2, 1),
            ),
            "instant": (
                "logicalType: timestamp",
                "2024-02-01T10:00:00+01:00",
                datetime(2024, 2, 1, 9, tzinfo=UTC),
            ),
            "local time": (
                "logicalType: timestamp, logicalTypeOptions: {timezone: false, defaultTimezone: Asia/Tokyo}",
                "2024-02-01 10:00:00",
                datetime(2024, 2, 1, 10),
            ),
            "a code": ("logicalType: string", "007", "007"),
            "no type": ("description: x", "007", "007"),
            "a list": ("physicalType: 'integer[]'", '"[1, 2]"', [1, 2]),
        }
    ),
)
def test_valid_rows_have_the_contract_s_types_and_keep_it(column, text, value):
    path = table(ID, f"{{name: c, {column}}}")
    for name in ("good.csv", "good.jsonl", "good.json", "good.parquet"):
        assert split(f"id,c\n1,{text}\n", valid=name) and troth.test(path, data=name)
    assert [(type(each), each) for each in good("c")] == [(type(value), value)]


def test_a_type_that_parquet_lacks_becomes_one_that_holds_the_values():
    table("{name: id, physicalType: hugeint}")
    assert split(f"id\n{2**53 + 1}\n") and good() == [2**53 + 1]


def test_keys_of_json_that_have_no_type_get_the_plain_one():
    table(ID)
    split('{"id": 1, "a": "2024-01-01", "b": 2, "c": {"d": 1}, "e": 1}\n{"id": 2, "e": "x"}', "in.jsonl")
    assert [good(name)[0] for name in "abce"] == ["2024-01-01", 2, '{"d":1}', "1"]


@pytest.mark.parametrize(
    ("type", "text"),
    [
        ("number", "0.12345678901234567891"),
        ("timestamp", "2024-01-01 10:00:00.123456789"),
        ("time", "10:00:00+02:00"),
    ],
)
def test_no_digit_is_lost(type, text):
    table(ID, f"{{name: c, logicalType: {type}}}")
    report = split(f"id,c\n1,{text}\n")
    assert (report.result, outputs()) == ("error", []) and "would lose digits" in repr(report)
    assert split(None, valid="good.csv") and text in Path("good.csv").read_text()


@pytest.mark.parametrize(
    ("column", "value", "name", "says"),
    cases(
        {
            "an empty text": (
                "logicalType: string, required: true",
                "''",
                "good.csv",
                "would break a promise",
            ),
            "a row of NULL": ("logicalType: string", "null::text", "good.csv", "would be lost"),
            "NaN": ("description: x", "'nan'::double", "good.jsonl", "could not be read again"),
        }
    ),
)
def test_no_valid_file_is_written_in_a_format_that_would_break_it(column, value, name, says):
    table(f"{{name: c, {column}}}")
    write_parquet({"in.parquet": f"select {value} c"})
    report = split(None, "in.parquet", valid=name)
    assert (report.result, outputs()) == ("error", []) and says in repr(report)
    assert split(None, "in.parquet")


def test_of_rows_with_one_key_the_first_that_is_otherwise_valid_stays():
    table(ID, QTY, "{name: mail, unique: true}")
    split("id,qty,mail\n1,-1,a\n1,2,x\n2,3,x\n2,4,y\n1,-5,z\n3,6,\n4,7,\n")
    assert good("qty") == [2, 4, 6, 7] and [each.count("expected") for each in bad("_troth_reasons")] == [
        1,
        1,
        2,
    ]


def test_a_child_of_a_rejected_parent_is_rejected_in_every_generation(monkeypatch):
    table(ID, QTY, "{name: boss, logicalType: integer, relationships: [{to: t.id}]}")
    assert split("id,qty,boss\n4,1,3\n3,1,2\n2,1,1\n1,-1,\n5,1,5\n6,1,5\n", max_rejected=4) and good() == [
        5,
        6,
    ]
    monkeypatch.setattr(limits, "SPLIT_ROUNDS", 3)
    assert "still being orphaned" in repr(split(None))


def test_a_parent_that_is_not_written_still_loses_its_bad_rows():
    lines = (
        "{name: lines, logicalType: array, items: {logicalType: object, properties: [{name: sku, relationships: [{to: u.id}]}, "
        + QTY
        + "]}}"
    )
    contract(
        f"""
        schema:
        - {{name: t, properties: [{ID}, {lines}]}}
        - {{name: u, properties: [{ID}, {QTY}], quality: [{{metric: rowCount, mustBe: 99}}]}}""",
        servers=(),
    )
    write("u.jsonl", '{"id": 1, "qty": 1}\n{"id": 2, "qty": -1}')
    orders = [[{"sku": 1, "qty": 1}], [{"sku": 1}, {"sku": 2}], [{"sku": 1, "qty": -1}], [], None]
    write("t.jsonl", "\n".join(json.dumps({"id": id, "lines": each}) for id, each in enumerate(orders)))
    assert split(None, "{table}.jsonl", schema_name="t", max_rejected=2) and good() == [0, 3, 4]


@pytest.mark.parametrize(
    ("rule", "ids", "result"),
    cases(
        {
            "a count of rows": (
                "query: 'select count(1) n from t x where x.qty % 2 = 1 -- odd', mustBe: 0",
                [2, 3],
                "passed",
            ),
            "by its table's name": (
                "query: 'select count(*) from t where t.qty > 8', mustBe: 0",
                [1, 2],
                "passed",
            ),
            "below one": (
                "query: 'select count(*) from {object} where qty > 8', mustBeLessThan: 1",
                [1, 2],
                "passed",
            ),
            "by chance": (
                "query: 'select count(*) from t where random() < 2 and id = 1', mustBe: 0",
                [2, 3],
                "passed",
            ),
            "a tolerance": (
                "query: 'select count(*) from t where qty > 1', mustBeLessThan: 2",
                [1, 2, 3],
                "failed",
            ),
            "a warning": (
                "query: 'select count(*) from t where qty > 1', mustBe: 0, severity: warning",
                [1, 2, 3],
                "warning",
            ),
            "of other rows too": (
                "query: 'select count(*) from t where qty > (select avg(qty) from t)', mustBe: 0",
                [1, 2, 3],
                "failed",
            ),
            "of the valid rows alone": ("query: 'select sum(qty) from t', mustBe: 13", [1, 2, 3], "passed"),
        }
    ),
)
def test_which_rules_reject(rule, ids, result):
    table(more=f"quality: [{{type: sql, {rule}}}]")
    report = split("id,qty\n1,1\n2,2\n3,10\n4,-2\n", max_rejected="100%")
    assert (good(), report.result) == (ids, result)


def test_old_rows_are_not_fresh_for_having_been_split():
    contract(
        f"schema: [{{name: t, properties: [{ID}]}}]\nslaProperties: [{{property: latency, value: 1, unit: d}}]",
        servers=(),
    )
    os.utime(write("in.csv", "id\n1\nx\n"), (1e9, 1e9))
    assert split(None, max_rejected=1).result == "failed" and good() == [1]
    write("in-later.csv", "id\ny\n")
    assert split(None, "in*.csv", max_rejected=2).result == "failed" and bad("id") == ["y", "x"]


@pytest.mark.parametrize(
    ("column", "text", "code"),
    cases(
        {
            "a missing column": (QTY, "id\n1\n", 1),
            "no header": (QTY, "1,1\n", 1),
            "no file": (QTY, None, 1),
            "bytes that are no text": (QTY, "id,qty\n1,\0\n", 1),
            "an ambiguous spelling": ("{name: qty, logicalType: date}", "id,qty\n1,01/02/2024\n", 2),
            "quotes that hide rows": ("{name: qty}", 'id,qty\n1,"a\n2,b\n3,c"\n4\n', 2),
            "a mistake": ("{name: qty, logicalTypeOptions: {minimun: 1}}", FEED, 2),
            "an unchecked promise": (QTY.replace("{name", "{physicalType: geography, name"), FEED, 2),
            "a parent out of reach": ("{name: qty, relationships: [{to: p.odcs.yaml#p.id}]}", FEED, 2),
            "a rule that fails": (
                "{name: qty, quality: [{type: sql, query: 'select count(*) from t where nope', mustBe: 0}]}",
                FEED,
                2,
            ),
        }
    ),
)
def test_nothing_is_written(cli, column, text, code):
    contract(f"schema: [{{name: p, properties: [{ID}]}}]", "p.odcs.yaml", servers=(), id="p")
    table(ID, column)
    if text:
        write("in.csv", text)
    done = command(cli, "--max-rejected", "100%")
    assert (done.code, outputs()) == (code, []) and "nothing was split" in done.out


def test_a_wrong_type_in_parquet_is_a_wrong_shape():
    table()
    write_parquet({"in.parquet": "select 1 id, 'five' qty"})
    assert (split(None, "in.parquet").result, outputs()) == ("failed", [])


@pytest.mark.parametrize("more", ["", f"quality: [{{type: sql, query: '{ODD_RULE}', mustBe: 0}}]"])
def test_rows_keep_their_order_and_their_folder_s_value(more):
    table(ID, QTY, "{name: day, logicalType: date}", more=more)
    rows = "select i id, if(i % 7 = 0, -1, 1) qty from range({}, {}) r(i)"
    write_parquet(
        {f"in/day=2024-01-0{n + 1}/a.parquet": rows.format(n * 300_000, (n + 1) * 300_000) for n in range(2)}
    )
    split(None, "in")
    assert good() == [id for id in range(600_000) if id % 7] and good("day")[-1] == date(2024, 1, 2)
    assert (bad("id")[-1], bad("_troth_file")[-1], bad()[-1]) == (
        "599998",
        "in/day=2024-01-02/a.parquet",
        "299999",
    )


@pytest.mark.parametrize(
    ("names", "says"),
    [
        ({"valid": "in.csv"}, "among the input"),
        ({"rejected": "link.csv"}, "among the input"),
        ({"data": "feed", "rejected": "feed/bad.csv"}, "among the input"),
        ({"data": "*.csv"}, "among the input"),
        ({"valid": "bad.csv"}, "same name"),
        ({"valid": "good.xlsx"}, "Cannot tell a format"),
        ({"data": "data.duckdb"}, "never writes to a database"),
        ({"valid": "feed/a.csv/good.csv"}, "Cannot write"),
    ],
)
def test_what_cannot_be_an_output(cli, names, says):
    table()
    database("create table t as select 1 id, 1 qty")
    Path("link.csv").symlink_to(write("in.csv", FEED))
    write("feed/a.csv", FEED)
    done = command(cli, **names)
    assert done.code == 2 and says in done.out + done.err and not outputs()
    assert Path("in.csv").read_text() == Path("feed/a.csv").read_text() == FEED


def test_a_server_s_file_is_no_output():
    contract(
        f"schema: [{{name: t, properties: [{ID}]}}]",
        servers=[{"server": "s", "type": "local", "path": "in.csv"}],
    )
    write("in.csv", FEED)
    with pytest.raises(troth.TrothError, match="is an input"):
        troth.split("c.odcs.yaml", valid="in.csv", rejected="bad.csv")


def test_rows_too_wide_for_the_memory_of_a_first_try_are_written(monkeypatch):
    monkeypatch.setattr("troth.engines.files.sandbox._WRITING_BYTES", 2_000_000)
    table()
    write_parquet({"in.parquet": "select i id, 1 qty, repeat('x', 200) || i x from range(150000) r(i)"})
    assert split(None, "in.parquet") and len(good()) == 150_000


def test_no_report_replaces_an_output(cli):
    table()
    write("in.csv", FEED)
    assert "names a file of the rows" in command(cli, "--output", "good.json", valid="good.json").err
    assert not outputs()


def test_a_full_disk_leaves_the_earlier_outputs(monkeypatch):
    table()
    split(FEED)
    before, move = [Path(name).read_bytes() for name in outputs()], shutil.move

    def fill_up(source, target):
        move(source, target)
        if "bad" in target.name:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "move", fill_up)
    report = split("id,qty\n9,9\n")
    assert report.result == "error" and "No space left" in repr(report)
    assert [Path(name).read_bytes() for name in outputs()] == before


@pytest.mark.slow
@pytest.mark.parametrize("renames", [0, 1])
def test_a_kill_leaves_no_valid_file(renames):
    table()
    split(FEED)
    script = f"""
import itertools, os, pathlib, signal, troth
replace, count = pathlib.Path.replace, itertools.count()
pathlib.Path.replace = lambda *both: os.kill(os.getpid(), 9) if next(count) == {renames} else replace(*both)
troth.split("c.odcs.yaml", data="in.csv", valid="good.parquet", rejected="bad.csv")"""
    killed = subprocess.run([sys.executable, "-c", script], env=os.environ | {"TMPDIR": str(Path.cwd())})
    assert killed.returncode == -signal.SIGKILL and not Path("good.parquet").exists()


def test_a_file_that_is_replaced_meanwhile_is_split_again(after_queries):
    table()
    after_queries([lambda: None, lambda: write("in.csv", "id,qty\n7,1\n8,-1\n")])
    split(FEED)
    assert (good(), bad("id"), outputs()) == ([7], ["8"], ["bad.csv", "good.parquet"])
