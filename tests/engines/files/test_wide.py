"""Files of many columns. Their speed is shown in `benchmarks/peers/growth.py`."""

import json

import troth
from tests.support import contract, write

WIDTH = 400
NAMES = [f"measure_{number}" for number in range(WIDTH)]


def run(promises, rows, names=NAMES, separator=","):
    write("t.csv", "\n".join(separator.join(row) for row in (names, *rows)))
    columns = [{"name": name, **promises} for name in NAMES]
    return troth.test(contract(f"schema: [{{name: t, properties: {json.dumps(columns)}}}]"), data="t.csv")


def test_sql_is_kept_for_the_first_failures_alone():
    report = run({"required": True, "logicalType": "integer"}, [["1"] * WIDTH, ["x"] * WIDTH])
    assert [bool(each.sql) for each in report.failures] == [True] * 50 + [False] * (WIDTH - 50)
    assert not any(each.sql for each in report.outcomes if each.status == "passed")


def test_each_column_has_its_own_order_of_day_and_month():
    rows = [[f"{day}/01/2020", f"01/{day}/2020"] * (WIDTH // 2) for day in (30, 31)]
    report = run({"logicalType": "date", "logicalTypeOptions": {"minimum": "2020-01-31"}}, rows)
    assert [(each.promise.type, each.bad_rows) for each in report.failures] == [("field_minimum", 1)] * WIDTH


def test_a_slip_at_either_end_of_a_name_gets_its_suggestion():
    names = [*NAMES[:-2], "measure_398x", "mmeasure_399"]
    hints = [each.hint for each in run({}, [["1"] * WIDTH], names).failures]
    assert hints == ["Did you mean `measure_398x`?", "Did you mean `mmeasure_399`?"]


def test_thousands_of_undeclared_columns_get_their_types():
    write("t.csv", f"{','.join(f'c{n}' for n in range(3000))}\n{','.join(['9', '10'] * 1500)}\n")
    rule = "{type: sql, query: 'select count(*) from t where c2998 < c2999', mustBe: 1}"
    path = contract(f"schema: [{{name: t, properties: [{{name: c0}}], quality: [{rule}]}}]")
    assert [
        each.status for each in troth.test(path, data="t.csv").outcomes if each.promise.category == "quality"
    ] == ["passed"]


def test_respelt_columns_leave_a_partition_its_own():
    write("t/year=2030/a.csv", "a; b\n1,5; 2\n2,5; 3\n")
    columns = "[{name: a, logicalType: number}, {name: b}, {name: year, logicalType: integer}]"
    assert troth.test(contract(f"schema: [{{name: t, properties: {columns}}}]"), data="t").result == "passed"
