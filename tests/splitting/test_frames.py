"""`troth.split` on data frames, and how their columns of text are judged."""

from decimal import Decimal
from io import StringIO
from pathlib import Path

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import troth
from tests.support import contract, statuses

BODY = """
schema:
- name: t
  properties:
  - {name: qty, logicalType: integer, logicalTypeOptions: {minimum: 0}}
  - {name: day, logicalType: date}
  quality: [{id: big, type: sql, query: "SELECT COUNT(*) FROM t WHERE qty > 9", mustBe: 0}]
"""
TEXTS = {"qty": ["1", "two", "-4", "10", None], "day": ["2024-01-01"] * 5}


@pytest.fixture
def path():
    return contract(BODY, servers=())


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, pa.record_batch])
def test_a_column_that_became_text_is_judged_value_by_value(path, make):
    failures = troth.test(path, data=make(TEXTS)).failures
    assert {each.promise.key: each.observed for each in failures} == dict.fromkeys(
        ("t__qty__field_type", "t__qty__field_minimum", "t__big"), 1
    )
    report = troth.split(path, data=make(TEXTS))
    assert type(report.valid).__module__.split(".")[0] == type(make(TEXTS)).__module__.split(".")[0]
    assert (len(report.valid), len(report.rejected), report.ok) == (2, 3, False)


def test_a_filter_sees_such_a_column_as_its_type(path):
    report = troth.test(path, data=pd.DataFrame(TEXTS), filter="qty between 0 and 5")
    assert statuses(report)["t__qty__field_minimum"] == "passed" and report.runs[0].rows_read == 1


@pytest.mark.parametrize(
    ("row", "result"),
    [(",2024-01-02", "passed"), ("1.5,2024-01-02", "failed"), ("1,2024-01-02 10:00", "failed")],
)
def test_what_pandas_makes_of_whole_numbers_and_dates(path, row, result):
    frame = pd.read_csv(
        StringIO(f"qty,day\n1,2024-01-01\n{row}\n"), parse_dates=["day"], date_format="ISO8601"
    )
    assert troth.test(path, data=frame).result == result


def test_a_column_that_pandas_found_empty_has_any_type(path):
    assert troth.test(path, data=pd.read_csv(StringIO("qty,day\n1,\n")))


@pytest.mark.parametrize(
    ("type", "texts"),
    [("uuid", ["123e4567-e89b-12d3-a456-426614174000", "x"]), ("varchar(2)", ["ab", "abc"])],
)
def test_text_is_held_to_a_narrower_type_of_text(type, texts):
    path = contract(f"schema: [{{name: t, properties: [{{name: c, physicalType: '{type}'}}]}}]", servers=())
    assert list(troth.split(path, data=pd.DataFrame({"c": texts})).rejected["c"]) == texts[1:]


def test_nanoseconds_that_duckdb_cuts_off_decide_nothing():
    column = "{name: at, logicalType: timestamp, logicalTypeOptions: {maximum: '2024-01-01T00:00:00Z'}}"
    path = contract(f"schema: [{{name: t, properties: [{column}]}}]", servers=())
    frame = pd.DataFrame({"at": pd.to_datetime(["2024-01-01T00:00:00.000000001Z"])})
    assert troth.split(path, data=frame).valid is None and not troth.test(path, data=frame)


def test_another_type_is_a_wrong_shape(path):
    report = troth.split(path, data=pa.table({"qty": [1.0], "day": ["2024-01-01"]}))
    assert (report.result, report.valid, report.rejected) == ("failed", None, None)


def test_a_pandas_frame_keeps_its_index_and_is_left_as_it_was():
    columns = "{name: price, physicalType: 'decimal(20,2)'}, {name: kind, logicalType: string}"
    path = contract(f"schema: [{{name: t, properties: [{columns}]}}]", servers=())
    frame = pd.DataFrame(
        {"price": ["12345678901234567.89", "free", 2], "kind": pd.Categorical(["a", "b", "a"]), 7: [1, 2, 3]},
        index=["x", "x", "z"],
    )
    before, report = frame.copy(), troth.split(path, data=frame)
    assert report.valid["price"].to_dict() == {"x": Decimal("12345678901234567.89"), "z": Decimal(2)}
    assert report.valid["kind"].dtype == "category" and list(report.valid[7]) == [1, 3]
    assert report.rejected.iloc[0].to_dict().items() >= {"price": "free", "_troth_row": 2}.items()
    assert frame.equals(before)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_rejected_rows_can_be_split_again(path, make):
    again = troth.split(path, data=troth.split(path, data=make(TEXTS)).rejected)
    assert (again.valid.shape, again.rejected.shape) == ((0, 2), (3, 5))


def test_arrow_s_views_of_text(path):
    report = troth.split(path, data=pl.DataFrame(TEXTS).to_arrow(compat_level=pl.CompatLevel.newest()))
    assert report.rejected["qty"].to_pylist() == ["two", "-4", "10"]


def test_a_frame_may_go_to_files(path):
    troth.split(path, data=pd.DataFrame(TEXTS), valid="good.csv", rejected="bad.csv")
    assert Path("good.csv").read_text() == "qty,day\n1,2024-01-01\n,2024-01-01\n"
    assert Path("bad.csv").read_text().splitlines()[1].endswith(",,2")


@pytest.mark.parametrize(
    ("options", "says"),
    [({"data": "in.csv"}, "--valid and --rejected"), ({"data": duckdb.connect()}, "database")],
)
def test_a_call_that_makes_no_sense(path, options, says):
    with pytest.raises(troth.TrothError, match=says):
        troth.split(path, **options)
