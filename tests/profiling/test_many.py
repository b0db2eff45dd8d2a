"""`troth profile` of a whole database or folder: what it asks, and that each yes holds."""

import io
import json
from pathlib import Path

import pytest
import yaml

import troth
from tests.support import contract, database, write
from tests.support.reviews import say_yes_to_all

TABLES = [
    f"{kind}_{thing}"
    for kind in ("north", "south", "east", "west")
    for thing in ("shop", "van", "desk", "crate", "lamp")
]


def chain():
    """Twenty tables with no constraint, each of which refers to the one before."""
    return "".join(
        f"CREATE TABLE {name}s AS SELECT i AS {name}_id, {f'i % 30 AS {parent}_id,' if parent else ''}"
        " CASE WHEN i % 2 = 0 THEN 'open' ELSE 'closed' END AS status, 'Words on number ' || i AS description"
        " FROM generate_series(0, 59) AS t(i);"
        for parent, name in zip([None, *TABLES], TABLES, strict=False)
    )


def asked(*args, **options):
    report = troth.profile(*args, **options).to_json()
    return {
        (q["subject"], q["question"]): q
        for table in report.get("tables", [report])
        for q in table["questions"]
    }


@pytest.fixture(params=["duckdb", "postgres", "csv"])
def twenty(request):
    if request.param == "postgres":
        cluster = request.getfixturevalue("postgres")
        write(".env", "DATACONTRACT_POSTGRES_USERNAME=postgres")
        with cluster.connect() as connection:
            connection.execute(f"CREATE SCHEMA twenty; SET search_path = twenty; {chain()}")
            yield f"postgresql://{cluster.host}:{cluster.port}/postgres?schema=twenty"
            connection.execute("DROP SCHEMA twenty CASCADE")
    elif request.param == "csv":
        Path("data").mkdir()
        database(chain() + "".join(f"COPY {name}s TO 'data/{name}s.csv';" for name in TABLES))
        yield "data"
    else:
        yield database(chain())


def test_twenty_tables_get_keys_relationships_and_lists_in_three_commands(twenty, cli, monkeypatch):
    assert cli("profile", twenty, "--output", "contracts").code == 0
    monkeypatch.setattr("sys.stdin", io.StringIO("ay" * 20))
    assert "No question is open" in cli("review").out
    assert cli("test").code == 0

    tables = [yaml.safe_load(path.read_text())["schema"][0] for path in Path("contracts").rglob("*.yaml")]
    columns = [column for table in tables for column in table["properties"]]
    having = {
        key: [each["name"] for each in columns if each.get(key)]
        for key in ("primaryKey", "relationships", "enum", "unique")
    }
    assert sorted(having["primaryKey"]) == sorted(f"{name}_id" for name in TABLES)
    assert sorted(having["relationships"]) == sorted(f"{name}_id" for name in TABLES[:-1])
    assert (having["enum"], having["unique"]) == (["status"] * 20, [])
    assert (asked(), troth.lint().findings) == ({}, ())


def test_like_columns_are_one_question(cli):
    database("CREATE TABLE t AS SELECT i % 2 AS a, i % 2 AS b, i % 2 AS c FROM range(16049) t(i)")
    said = cli("profile", "t", "--data", "data.duckdb", "--output", "t.odcs.yaml").out
    assert "These 3 columns of t: Are they required? No NULLs in 16,049 rows. (a, b, c)" in said
    assert Path("REVIEW.md").read_text().count("required?") == 1


def test_what_nobody_would_promise_is_not_asked():
    database("""CREATE TABLE films AS SELECT 'Tale ' || repeat('x', i::INT) AS description, i AS film_id, i * 7 AS length,
        TIMESTAMP '2001-01-01' + INTERVAL (i) MINUTE AS changed, 'u' || i || '@example.com' AS email, 2000 + i % 3 AS release_year
        FROM range(50) t(i)""")
    found = [each for each in asked("films", data="data.duckdb") if "required" not in each[1]]
    assert sorted(found) == [
        ("films", "Is it never empty?"),
        ("films", "What does one row stand for?"),
        ("films.email", "Is it unique?"),
        ("films.film_id", "Is it the primary key?"),
    ]


def test_references_of_a_bridge_of_a_role_and_to_the_same_table():
    database("""CREATE TABLE roles AS SELECT i AS id FROM range(5) t(i); CREATE TABLE stg_roles AS FROM roles;
        CREATE TABLE users AS SELECT i AS user_id, nullif(i // 2, 0) AS manager_id FROM range(9) t(i);
        CREATE TABLE user_roles AS SELECT i % 9 AS granting_user_id, i % 5 AS role_id FROM range(45) t(i)""")
    assert sorted(each for each in asked("data.duckdb") if "refer" in each[1]) == [
        ("user_roles.granting_user_id", "Does it refer to users.user_id?"),
        ("user_roles.role_id", "Does it refer to roles.id?"),
        ("users.manager_id", "Does it refer to users.user_id?"),
    ]


def test_what_the_data_breaks_is_never_proposed():
    # One parent is missing, a float is NaN, no row came yesterday, and a value would be read as a variable.
    database("""CREATE TABLE shops AS SELECT i AS id FROM range(9) t(i);
        CREATE TABLE sales AS SELECT i % 10 AS shop_id, if(i = 5, 'nan'::DOUBLE, i % 7) AS price, current_date - (i % 100)::INT AS created,
          if(i % 2 = 0, '${HOME}', 'x') AS kind FROM range(1000) t(i) WHERE i % 100 <> 1""")
    found = asked("data.duckdb", output="contracts", values=True)
    assert found["sales.shop_id", "Does it refer to shops.id?"]["yaml"] is None
    assert ("sales", "Is its freshness promised?") in found
    assert found.keys().isdisjoint(
        [
            ("sales", "Is its usual volume promised?"),
            ("sales.price", "Is it never negative?"),
            ("sales.kind", "Is its list of values closed?"),
        ]
    )
    say_yes_to_all()
    troth.review(apply=True)
    assert troth.test().result == "passed"


def test_a_constraint_that_older_rows_break_is_named_and_not_proposed(postgres):
    write(".env", "DATACONTRACT_POSTGRES_USERNAME=postgres")
    with postgres.connect() as connection:
        connection.execute("""CREATE SCHEMA lax; CREATE TYPE lax.mood AS ENUM ('up', 'down');
            CREATE TABLE lax.t AS SELECT -1 AS a, 1 AS b, 'up'::lax.mood AS m;
            ALTER TABLE lax.t ADD CHECK (a > 0) NOT VALID, ADD CHECK (b > 0) NOT VALID""")
        found = asked(
            f"postgresql://{postgres.host}:{postgres.port}/postgres", schema="lax", output="contracts"
        )
        connection.execute("DROP SCHEMA lax CASCADE")
    assert "breaks it today" in found["t", "Are consumers promised (a > 0)?"]["evidence"]
    assert [bool(found["t", f"Are consumers promised ({name} > 0)?"]["yaml"]) for name in "ab"] == [
        False,
        True,
    ]
    assert "- value: down" in Path("contracts/lax/t.odcs.yaml").read_text()
    assert ("t.m", "Is its list of values closed?") not in found


SPELT = {
    "date": ["%Y-%m-%d", "%d.%m.%Y", "%-d/%-m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d-%b-%Y", "%-d %b %Y", "%-d %B %Y", "%b %-d, %Y", "%B %-d, %Y"],
    "timestamp": ["%Y-%m-%d %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%d.%m.%Y %H:%M", "%m/%d/%Y %-I:%M %p", "%b %-d, %Y, %H:%M:%S"],
    "time": ["%H:%M:%S", "%-I:%M %p"],
}  # fmt: skip


def test_every_spelling_of_a_time_is_recognised_and_holds():
    wanted = {
        f"c{n}": pair
        for n, pair in enumerate((type, each) for type, formats in SPELT.items() for each in formats)
    }
    columns = ", ".join(f"strftime(moment, '{format}') AS {name}" for name, (_, format) in wanted.items())
    rows = "SELECT TIMESTAMP '2021-01-03 09:05:00' + INTERVAL (i * 61) HOUR AS moment FROM range(40) t(i)"
    database(f"COPY (SELECT {columns}, '1.234,5' AS amount FROM ({rows})) TO 't.csv'")
    report = troth.profile("t.csv", output="t.odcs.yaml").to_json()
    types = {each["name"]: each["logicalType"] for each in report["columns"]}
    assert types == {name: type for name, (type, _) in wanted.items()} | {"amount": "number"}
    say_yes_to_all()
    assert not [each for each in troth.review(apply=True).for_a_person if "type" in each.question.question]
    assert troth.test().result == "passed"
    assert {
        each["name"]: each["logicalType"]
        for each in yaml.safe_load(troth.import_contract("csv", "t.csv").text)["schema"][0]["properties"]
    } == types


@pytest.mark.parametrize("dates", [("03/04/2021", "05/06/2021"), ("13.04.21", "15.06.21")])
def test_dates_with_two_readings_are_asked_about(dates):
    write("t.csv", "day,n\n" + "".join(f"{each},1\n" for each in dates))
    found = asked("t.csv")
    assert "format: '...'" in found["t.day", "How are its dates written?"]["yaml"]
    assert [question for subject, question in found if "type" in question] == ["Is its type integer?"]


@pytest.mark.parametrize(
    ("name", "text", "mixed"),
    [
        ("t.csv", "a\n1\n2\n3\nunknown\n", {"integer": 3, "string": 1}),
        ("t.csv", "a\n31.01.2021\n28.02.2021\n30.03.2021\nsoon\n", {"date": 3, "string": 1}),
        ("t.csv", "a\n" + "1\n" * 12000 + "x\n", {"integer": 12000, "string": 1}),
        ("t.jsonl", '{"a": "x"}\n{"a": "y"}\n{"a": 1}\n', {"string": 2, "number": 1}),
        ("t.csv", "a\nx\ny\n1\n", None),
        ("t.csv", "a\n1\n2.5\n", None),
    ],
    ids=range(6),
)
def test_mixed_types_are_reported(name, text, mixed):
    report = troth.profile(write(name, text)).to_json()
    assert report["columns"][0]["mixedTypes"] == mixed
    assert any("mixed types" in note for note in report["notes"]) == bool(mixed)


def test_a_contract_that_is_there_is_held_against_and_never_replaced():
    database("CREATE TABLE a AS SELECT 1 AS x, 'whisper' AS y; CREATE TABLE b AS SELECT 1 AS x")
    before = Path(
        contract("schema: [{name: a, properties: [{name: x}, {name: y, classification: secret}]}]")
    ).read_text()
    report = troth.profile("data.duckdb", output="contracts")
    assert sorted(map(str, report.written)) == [
        "REVIEW.md",
        "contracts/main/REVIEW.md",
        "contracts/main/b.odcs.yaml",
    ]
    assert (Path("c.odcs.yaml").read_text(), "whisper" in json.dumps(report.to_json())) == (before, False)
    assert troth.profile("data.duckdb", output="contracts").written == ()


def test_a_table_that_cannot_be_measured_costs_no_other_and_is_exit_2(cli):
    write("data/good.csv", "a\n1\n")
    write("data/bad.parquet", "not Parquet")
    done = cli("profile", "data", "--output", "contracts")
    assert (done.code, "left out  bad" in done.out) == (2, True)
    assert troth.test("contracts/good.odcs.yaml").result == "passed"


@pytest.mark.parametrize(
    ("files", "tables"),
    [
        (["a.csv", "b.csv", "c/1.csv", "c/2.csv", "notes.txt", ".hidden.csv"], ["a", "b", "c"]),
        (["s.a.csv", "s.b.csv", "x[1].csv"], ["s_a_csv", "s_b_csv", "x[1]"]),
        (["part-0.csv", "part-1.csv"], None),
        (["day=1/x.csv", "day=2/x.csv"], None),
    ],
)
def test_a_folder_is_many_tables_unless_it_is_plainly_one(files, tables):
    for name in files:
        write(f"data/{name}", "n\n1\n")
    report = troth.profile("data/").to_json()
    assert [each["table"] for each in report["tables"]] == tables if tables else report["rows"] == 2


def test_a_projects_server_is_profiled_whole():
    database(
        "CREATE SCHEMA s; CREATE TABLE s.shops (id INT PRIMARY KEY); CREATE TABLE s.sales (shop INT REFERENCES s.shops)"
    )
    write("troth.toml", 'contracts = ["contracts"]\n[servers.dev]\ntype = "duckdb"\ndatabase = "data.duckdb"')
    troth.profile(schema="s", output="contracts")
    assert "shops.odcs.yaml#" in Path("contracts/s/sales.odcs.yaml").read_text()
    assert troth.test().result == "passed"
