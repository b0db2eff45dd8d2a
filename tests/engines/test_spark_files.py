"""Files on Spark give the file engine's outcomes, check by check, or are refused."""

import gzip
import json
from datetime import date
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import troth
from tests.support import contract
from tests.support.changing_files import NEW, OLD, TWO_QUERIES, broken, save
from tests.support.servers import spark_server

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not spark_server.is_installed(), reason=spark_server.INSTALL_HINT),
]

COLUMNS = """
  - {name: id, logicalType: integer, required: true, unique: true}
  - {name: note, logicalType: string, required: true, logicalTypeOptions: {maxLength: 4}}
"""
RULE = (
    """\n  quality: [{type: sql, query: 'select sum("id") from {table} where "note" <> ''x''', mustBe: 3}]"""
)
LONE = "\n  - {name: id, required: true}\n  quality: [{metric: rowCount, mustBe: 3}]"


def outcomes(files, columns, path, settings=(), **arguments):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str) and name.endswith(".parquet"):
            duckdb.execute(f"copy ({content}) to '{name}'")
        else:
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    server = {
        "server": "s",
        "type": "local",
        "format": next((f for f in ("csv", "json") if f in "".join(files)), "parquet"),
        "path": path or (next(iter(files)) if len(files) == 1 else "d"),
        "customProperties": [{"property": key, "value": value} for key, value in dict(settings).items()],
    }
    file = contract(f"schema:\n- name: t\n  properties:{columns}", servers=[server])
    return [troth.test(file, **arguments, **engine) for engine in ({}, {"spark": spark_server.session()})]


def told(report):
    return [(o.promise.key, o.status, o.observed, o.found, o.cause) for o in report.outcomes], report.gaps


SAME = {
    "quotes": (
        {"t.csv": 'id,note\r\n1,"a,""b"\r\n2,5" n\r\n\r\n,\r\n" 2 ",""\r\nx,NULL\r\n'},
        COLUMNS + RULE,
        True,
    ),
    "line_breaks_and_titles": (
        {"t.csv": '\ufeffReport\n\nID;note;\n1;"a\nb";\n2;"\n\n\n\n\n";\n'},
        COLUMNS,
        True,
    ),
    "header_repeated_as_data": ({"t.csv": "id,note\n1,a\nid,note\n"}, COLUMNS, True),
    "late_bad_bytes": ({"t.csv": b"id,note\n1,\xc3\xa9" + b"a" * 2**20 + b"\n2,\xff\n"}, COLUMNS, True),
    "cut_gzip": ({"t.csv.gz": gzip.compress(b"id,note\n1," + b"a" * 2**21 + b"\n")[:-9]}, COLUMNS, True),
    "long_values": (
        {
            "t.csv": "at,n,m\n2024-01-01t10:00:00.0000001z,1.00000000000000000001,1.00000000000000001\n"
            "2024-01-01 03:00:00.0000002 -0700,1.00000000000000000002,\n"
        },
        """
  - {name: at, logicalType: timestamp, unique: true, logicalTypeOptions: {maximum: '2024-01-01T10:00:00Z'}}
  - {name: n, logicalType: number, unique: true, logicalTypeOptions: {maximum: 1, minimum: 0}}
  - name: m
    logicalType: number
    enum: [{value: 1}]
    quality: [{metric: missingValues, arguments: {missingValues: ['']}, mustBe: 0}]""",
        True,
    ),
    "lone_column": ({"t.csv": "id\n1\n\n2\n\n\n"}, LONE, True),
    "partitions": (
        {"d/note=a%2Fb+c/[1].csv": "id\n1\n", "d/note=NULL/2.csv.gz": gzip.compress(b"more, id\nx, 2\n")},
        COLUMNS + RULE,
        True,
    ),
    "json_lines": (
        {"t.jsonl": '{"id": 1, "note": "a"}\n\n{"id": "2", "note": null}\n{"id": 2.0, "note": 5}\n{}\n'},
        COLUMNS + RULE,
        True,
    ),
    "json_documents": (
        {"d/a.json": '[\n{"id": 1, "note": "a"}]', "d/b.json": '{\n"id": 2, "note": "b"}', "d/c.json": "[]"},
        COLUMNS + RULE,
        False,
    ),
    "json_untyped": (
        {
            "t.jsonl": '{"id": 1, "note": "a"}\n{"id": 1.5, "note": "b"}\n{"id": 0.5, "note": "c"}\n{"id": null}\n'
        },
        "\n  - {name: id}\n  - {name: note}" + RULE,
        False,
    ),
    "json_optional_key": (
        {"t.jsonl": '{"id": 1}\n'},
        "\n  - {name: id}\n  - {name: note, unique: true}",
        False,
    ),
    "parquet_widened": (
        {"d/a.parquet": "select 1::int id, 'a' note", "d/b.parquet": "select 2::bigint id"},
        COLUMNS,
        True,
    ),
    "parquet_types": (
        {
            "t.parquet": "select 255::utinyint u, uuid '00000000-0000-4000-8000-00000000000a' id, '[1]'::json j, timestamp_ns '2024-01-01 01:00:00' ns, {'a b': [1.5]} s"
        },
        """
  - {name: u, physicalType: utinyint, logicalType: integer, logicalTypeOptions: {maximum: 254}}
  - {name: id, logicalType: string, logicalTypeOptions: {format: uuid}}
  - {name: j, logicalType: array, logicalTypeOptions: {minItems: 2}}
  - {name: ns, logicalType: timestamp, logicalTypeOptions: {minimum: '2024-01-01T01:00:00', maximum: '2024-01-01T01:00:00'}}
  - {name: s, logicalType: object, properties: [{name: a b, logicalType: array, items: {logicalType: number, logicalTypeOptions: {maximum: 1}}}]}""",
        True,
    ),
    "not_parquet": ({"t.parquet": b"id,note\n"}, COLUMNS, True),
}
UNPARSED = {
    "short_row": {"t.csv": "id,note\n1,a\n2\n"},
    "surplus_empty_field": {"t.csv": "id,note\n1,a\n2,b,\n"},
    "open_quote": {"t.csv": 'id,note\n1,a\n2,"b\n3,c\n'},
    "json_junk_after_a_record": {"t.jsonl": '{"id": 1, "note": "a"}\n{"id": 2, "note": "b"} junk\n'},
    "json_key_twice": {"t.jsonl": '{"id": 1, "id": 2, "note": "a"}\n'},
    "json_not_a_record": {"t.json": '[{"id": 1, "note": "a"}, null]'},
    "json_nan": {"t.jsonl": '{"id": NaN, "note": "a"}\n'},
}
REFUSED = {
    "decimal_commas": ({"t.csv": "id;note\n1,0;a\n"}, COLUMNS, "decimal commas"),
    "thousands": ({"t.csv": "id;note\n1.234;a\n1.234,0;b\n2,0;c\n"}, COLUMNS, "between thousands"),
    "day_first": ({"t.csv": "at,id\n31.01.2024,1\n"}, "\n  - {name: at, logicalType: date}", "d.M.yyyy"),
    "windows_1252": ({"t.csv": b"id,note\n1,\xe9\n"}, COLUMNS, "Windows-1252"),
    "file_that_spark_hides": (
        {"d/a.csv": "id,note\n1,a\n", "d/_b.csv": "id,note\n1,a\n"},
        COLUMNS,
        "begin with `_`",
    ),
    "nanoseconds": (
        {"t.parquet": "select timestamp_ns '2024-01-01 00:00:00.000000001' ns"},
        "\n  - {name: ns, unique: true}",
        "nanoseconds",
    ),
    "time": (
        {"t.parquet": "select time '01:00:00' as at"},
        "\n  - {name: at, required: true}",
        "cannot read the values of `at`",
    ),
}


@pytest.mark.parametrize(("files", "columns", "is_broken"), SAME.values(), ids=SAME)
def test_same_outcomes(files, columns, is_broken):
    theirs, ours = outcomes(files, columns, None)

    assert told(ours) == told(theirs)
    assert ours.result == ("failed" if is_broken else "passed")


@pytest.mark.parametrize("files", UNPARSED.values(), ids=UNPARSED)
def test_a_line_that_does_not_parse_fails_alike(files):
    theirs, ours = outcomes(files, COLUMNS, None)

    (failure,) = ours.failures
    assert failure.promise.key == "t__records_readable"
    assert failure.cause.replace(".jsonl, record", ".jsonl, line") in [each.cause for each in theirs.failures]


@pytest.mark.parametrize(("files", "columns", "says"), REFUSED.values(), ids=REFUSED)
def test_what_would_be_read_differently_is_refused(files, columns, says):
    theirs, ours = outcomes(files, columns, None)

    assert theirs.result != "error"
    assert ours.result == "error"
    assert says in json.dumps(ours.to_json())


def test_stray_quotes_hide_no_row():
    files = {"t.csv": 'id,note\n1,"a\nx,b\n3,c\n4,d\n5,6"\n'}
    assert [report.result for report in outcomes(files, COLUMNS, None)] == ["error", "error"]

    theirs, ours = outcomes(files, COLUMNS, None, settings={"quoted": False})
    assert (told(ours), ours.result) == (told(theirs), "failed")


def test_a_filter_sees_types_and_samples_show_the_text():
    files = {"t.csv": "id,note\n9,too long\n010,too long\n"}
    theirs, ours = outcomes(files, COLUMNS, None, filter="id > 9", include_failed_samples=True)

    assert told(ours) == told(theirs)
    assert [sample for o in ours.outcomes for sample in o.samples] == [{"id": "010", "note": "too long"}]


def test_parquet_that_spark_wrote(tmp_path):
    spark_server.session().sql("select timestamp '2024-01-01 01:00:00Z' as at").write.parquet(
        str(tmp_path / "d")
    )
    bounds = "{minimum: '2024-01-01T01:00:00Z', maximum: '2024-01-01T01:00:00Z'}"
    theirs, ours = outcomes(
        {}, f"\n  - {{name: at, logicalType: timestamp, logicalTypeOptions: {bounds}}}", "d"
    )

    assert told(ours) == told(theirs)
    assert ours.result == "passed"


def test_parquet_with_a_column_that_has_no_type_in_one_file():
    Path("d").mkdir()
    for name, values in (("a", [None]), ("b", [date(2024, 1, 31)])):
        pq.write_table(pa.table({"at": values}), f"d/{name}.parquet")
    theirs, ours = outcomes({}, "\n  - {name: at, logicalType: date, unique: true}", "d")

    assert told(ours) == told(theirs)
    assert ours.result == "passed"


def test_json_fractions_that_lose_digits_are_unchecked():
    columns = "\n  - {name: id, logicalType: number, logicalTypeOptions: {maximum: 1}}"
    theirs, ours = outcomes({"t.jsonl": '{"id": 1.%s1}' % ("0" * 40)}, columns, None)

    assert theirs.result == ours.result == "error"
    assert "more digits" in ours.gaps[0].reason


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_file_that_is_rewritten_between_two_queries(as_frame, after_queries, tmp_path):
    spark, file = spark_server.session(), tmp_path / "t.jsonl"
    save(file, OLD)
    after_queries([lambda: save(file, NEW)])
    data = spark.read.json(str(file)) if as_frame else str(file)

    assert broken(troth.test(contract(TWO_QUERIES), data=data, spark=spark)) == ["t__id__field_minimum"]


def test_damage_inside_parquet_breaks_the_contract():
    duckdb.execute("copy (select range id, md5(range::text) note from range(999)) to 'whole.parquet'")
    whole = Path("whole.parquet").read_bytes()
    theirs, ours = outcomes({"t.parquet": whole[:4] + b"\xff" * 200 + whole[204:]}, COLUMNS, None)

    assert theirs.result == ours.result == "failed"
    assert "damaged" in json.dumps(ours.to_json())
