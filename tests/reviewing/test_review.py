"""`troth review`: what each answer does to a contract, and to the review file."""

import io
import json
import os
import pty
import subprocess
import sys
import termios
import time
from pathlib import Path

import pytest
import yaml

import troth
from tests.support import DUCKDB_SERVER, HEAD, contract, database, write
from tests.support.reviews import answer, say_yes_to_all

ORDERS = """CREATE TABLE orders AS SELECT i AS order_id, 'A' || (100 + i) AS code, if(i % 2 = 0, 'NO', 'SE') AS country,
  i % 7 AS amount, current_date - (i % 50)::INT AS created FROM range(100) t(i)"""
BODY = """
# Owned by finance.
schema:
  - name: orders  # the only one
    properties:
      - name: order_id
      # Printed on the invoice.
      - {name: code}
      - name: country
        examples: [NO, 010, 1.10, 2024-13-45]
      - name: amount
        logicalType: integer
      - name: created
"""


@pytest.fixture
def orders():
    database(ORDERS)
    path = Path(contract(BODY))
    troth.profile(path, values=True)
    return path


def loaded(path="c.odcs.yaml"):
    data = yaml.load(Path(path).read_text(), yaml.BaseLoader)
    table = data["schema"][0]
    return data | table | {each["name"]: each for each in table["properties"]}


def test_a_yes_changes_only_its_own_lines(orders):
    orders.write_bytes(b"\xef\xbb\xbf" + orders.read_bytes().replace(b"\n", b"\r\n"))
    before = orders.read_bytes()
    answer("order_id: Is it the primary key?", "Yes.")
    assert len(troth.review(apply=True).applied) == 1
    assert orders.read_bytes() == before.replace(b"order_id\r\n", b"order_id\r\n        primaryKey: true\r\n")


def test_an_applied_yes_that_the_contract_loses_is_asked_again_and_not_applied_again(orders):
    before, asked = orders.read_text(), [each.key for each in troth.review().open]
    answer("freshness", "3 days")
    say_yes_to_all()
    assert not troth.review(apply=True).for_a_person
    assert (troth.test().result, troth.review().open) == ("passed", [])
    review = Path("REVIEW.md")
    review.write_text(review.read_text().replace("put into", "put\ninto"))  # as a formatter wraps it
    orders.write_text(before)
    assert len(troth.profile(orders).to_json()["questions"]) == len(asked)
    report = troth.review(apply=True)
    assert (report.written, [each.key for each in report.open]) == ([], asked)


@pytest.mark.parametrize("second", ["no", "5"])
def test_an_applied_answer_that_is_changed_goes_to_a_person(orders, second):
    answer("never negative", "1")
    troth.review(apply=True)
    assert troth.review(apply=True).for_a_person == []
    Path("REVIEW.md").write_text(
        Path("REVIEW.md").read_text().replace("**Answer:** 1", f"**Answer:** {second}")
    )
    assert [each.answer for each in troth.review(apply=True).for_a_person] == [second]


def test_a_question_that_was_edited_outlives_a_profile(orders):
    review = Path("REVIEW.md")
    edited = (
        review.read_text()
        .replace("minimum: 0", "minimum: -5")
        .replace("Every value has", "Ann: odd.\n\nEvery value has")
    )
    review.write_text(edited.replace("  - {name: created, required: true}\n", ""))
    for heading in ("never negative", "Are they required?"):
        answer(heading, "yes")
    for _ in range(2):
        troth.profile(orders)
    troth.review(apply=True)
    found = loaded()
    assert (found["amount"]["logicalTypeOptions"], "required" in found["created"]) == (
        {"minimum": "-5"},
        False,
    )
    assert "Ann: odd." in review.read_text()


def test_the_values_of_a_column_that_is_classified_later_go_nowhere(orders):
    answer("list of values", "yes")
    orders.write_text(
        orders.read_text().replace("name: country", "name: country\n        classification: secret")
    )
    assert "classified" in troth.review(apply=True).for_a_person[0].reason
    troth.profile(orders)
    assert "SE" not in Path("REVIEW.md").read_text() + orders.read_text()


def test_answers_follow_a_contract_that_moves_but_not_to_its_namesake():
    database(
        "CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t AS SELECT 1 AS x; CREATE TABLE b.t AS FROM a.t"
    )
    troth.profile("data.duckdb", output="contracts", review="REVIEW.md")
    say_yes_to_all()
    Path("contracts/a").rename("contracts/moved")
    Path("contracts/b/t.odcs.yaml").unlink()
    report = troth.review(apply=True)
    assert [(str(each.question.contract), each.question.subject) for each in report.applied] == [
        ("contracts/moved/t.odcs.yaml", "t"),
        ("contracts/moved/t.odcs.yaml", "t.x"),
    ]
    assert "t.x" in [each.question.subject for each in report.for_a_person]


def test_a_no_is_remembered_for_each_column_when_the_group_changes(orders):
    answer("Are they required?", "no")
    database("ALTER TABLE orders ADD COLUMN late INT DEFAULT 1")
    orders.write_text(
        orders.read_text().replace("      - name: created\n", "      - name: created\n      - name: late\n")
    )
    required = [
        q["subject"] for q in troth.profile(orders).to_json()["questions"] if "required" in q["question"]
    ]
    assert (
        required
        == [each.subject for each in troth.review().open if "required" in each.question]
        == ["orders.late"]
    )
    assert len(troth.review(apply=True).declined) == 5


def test_a_yes_does_not_reach_a_column_that_joined_later(orders):
    answer("Are they required?", "yes")
    database(
        "ALTER TABLE orders ADD COLUMN late INT DEFAULT 1; UPDATE orders SET amount = NULL WHERE order_id = 1"
    )
    orders.write_text(
        orders.read_text().replace("      - name: created\n", "      - name: created\n      - name: late\n")
    )
    troth.profile(orders)
    report = troth.review(apply=True)
    assert [name for name in ("code", "amount", "late") if "required" in loaded()[name]] == ["code"]
    assert [(each.question.subject, "no longer asked" in each.reason) for each in report.for_a_person] == [
        ("orders.amount", True)
    ]


@pytest.mark.parametrize(
    ("heading", "text", "where", "expected"),
    [
        ("Are they required?", "only code, amount", lambda c: [n for n in ("order_id", "code", "amount") if "required" in c[n]], ["code", "amount"]),
        ("Are they required?", "Yes, except `code`.", lambda c: [n for n in ("order_id", "code") if "required" in c[n]], ["order_id"]),
        ("list of values", "NO, SE, DK", lambda c: [each["value"] for each in c["country"]["enum"]], ["NO", "SE", "DK"]),
        ("list of values", "[NO, 'New Zealand']", lambda c: [each["value"] for each in c["country"]["enum"]], ["NO", "New Zealand"]),
        ("list of values", r"\[NO, in\_progress\]", lambda c: [each["value"] for each in c["country"]["enum"]], ["NO", "in_progress"]),
        ("primary key", "code, country", lambda c: [c[n].get("primaryKeyPosition") for n in ("order_id", "code", "country")], [None, "1", "2"]),
        ("never negative", "-0.50", lambda c: c["amount"]["logicalTypeOptions"], {"minimum": "-0.50"}),
        ("length fixed", "2 to 5", lambda c: c["code"]["logicalTypeOptions"], {"minLength": "2", "maxLength": "5"}),
        ("freshness", "3 days", lambda c: [c["slaProperties"][0][key] for key in ("value", "unit")], ["3", "days"]),
        ("usual volume", "week, 30%", lambda c: c["created"]["quality"][0]["implementation"], {"volume": "week", "within": "30%"}),
        ("one row stand", "One row for each order: paid or not.", lambda c: c["dataGranularityDescription"], "One row for each order: paid or not."),
        ("one row stand", '"Orders"', lambda c: c["dataGranularityDescription"], "Orders"),
    ],
)  # fmt: skip
def test_stated_values(orders, heading, text, where, expected):
    answer(heading, text)
    assert troth.review(apply=True).for_a_person == []
    assert where(loaded()) == expected


@pytest.mark.parametrize(
    ("heading", "text"),
    [
        ("Are they required?", "yes, but ask finance"),
        ("Are they required?", "yes\n\nNot before March."),
        ("Are they required?", "only if paid"),
        ("list of values", "Not sure, ask Ann"),
        ("list of values", "maybe, later"),
        ("list of values", "NO, SE, etc"),
        ("list of values", "NO, SE, ..."),
        ("one row stand", "A good question, ask Bob"),
        ("list of values", "[unclosed, 'list]"),
        ("primary key", "ask"),
        ("never negative", "except refunds"),
        ("freshness", "3 bananas"),
        ("usual volume", "mostly"),
        ("one row stand", "Ask Ann"),
        ("one row stand", "An order, or a line?"),
    ],
)
def test_any_other_answer_is_kept_for_a_person(orders, cli, heading, text):
    answer(heading, text)
    before = orders.read_text(), Path("REVIEW.md").read_text()
    done = cli("review", "--apply")
    assert (done.code, "FOR A PERSON" in done.out) == (0, True)
    assert (orders.read_text(), Path("REVIEW.md").read_text()) == before


@pytest.mark.parametrize(
    ("heading", "old", "new", "reason"),
    [
        ("primary key", "{name: code}", "{name: code, primaryKey: true}", "another primary key"),
        ("list of values", "        examples:", "        enum: [{value: NO}]\n        examples:", "another `enum`"),
        ("never negative", "logicalType: integer", "logicalType: integer\n        logicalTypeOptions: {minimum: 1}", "another `minimum`"),
        ("length fixed", "{name: code}", "{name: kode}", "no column `code`"),
        ("length fixed", "{name: code}", "&c {name: code}\n    tags: [a]\n    customProperties: [{property: p, value: *c}]\n  - name: t\n    properties:", "anchor"),
        ("length fixed", "{name: code}", "{name: code", "cannot read this YAML"),
    ],
)  # fmt: skip
def test_a_yes_weakens_and_breaks_nothing(orders, heading, old, new, reason):
    answer(heading, "yes")
    orders.write_text(before := orders.read_text().replace(old, new))
    (left,) = troth.review(apply=True).for_a_person
    assert (reason in left.reason, orders.read_text()) == (True, before)


def test_withheld_values_are_read_at_a_yes_and_stay_out_of_the_review(orders):
    troth.profile(orders)
    answer("list of values", "yes")
    Path("data.duckdb").rename("gone")
    assert len(troth.review(apply=True).for_a_person) == 1
    Path("gone").rename("data.duckdb")
    database("UPDATE orders SET country = 'oops' WHERE order_id = 1")
    assert "other data than was profiled" in troth.review(apply=True).for_a_person[0].reason
    database("UPDATE orders SET country = 'SE' WHERE order_id = 1")
    troth.review(apply=True)
    assert loaded()["country"]["enum"] == [{"value": "NO"}, {"value": "SE"}]
    assert "SE" not in Path("REVIEW.md").read_text()


@pytest.mark.parametrize("version", ["v3.0.2", "v3.1.0"])
def test_an_older_contract_gets_a_list_in_its_own_words(version):
    database(ORDERS)
    troth.profile(contract(BODY, apiVersion=version))
    answer("list of values", "yes")
    assert troth.review(apply=True).applied
    database("UPDATE orders SET country = 'DK' WHERE order_id = 1")
    assert [each.promise.subject for each in troth.test().failures] == ["orders.country"]
    assert troth.lint().ok


def test_a_contract_in_json_stays_json():
    database(ORDERS)
    data = HEAD | {
        "servers": [DUCKDB_SERVER],
        "schema": [{"name": "orders", "properties": [{"name": "order_id"}]}],
    }
    troth.profile(write("c.odcs.json", json.dumps(data, indent="\t")))
    answer("primary key", "yes")
    troth.review(apply=True)
    data["schema"][0]["properties"][0]["primaryKey"] = True
    assert Path("c.odcs.json").read_text() == json.dumps(data, indent="\t")


def test_a_file_of_the_first_format_is_applied_to_the_right_namesake_and_keeps_its_answers():
    database(
        "CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t AS SELECT 1 AS x, 1 AS y; CREATE TABLE b.t AS FROM a.t"
    )
    for schema in "ab":
        contract(
            "schema: [{name: t, properties: [{name: x}, {name: y}]}]",
            f"{schema}.odcs.yaml",
            [DUCKDB_SERVER | {"schema": schema}],
            id=f"{schema}.t",
        )
    write("REVIEW.md", (Path(__file__).parent / "format_1.md").read_text())
    report = troth.review(apply=True)
    assert [(str(each.question.contract), each.question.subject) for each in report.applied] == [
        ("b.odcs.yaml", "t.x")
    ]
    troth.profile()
    text = Path("REVIEW.md").read_text()
    assert [text.count(f"**Answer:** {each}\n") for each in ("yes", "no", "Ask Ann, who knows.")] == [1, 1, 1]
    assert [
        (str(each.contract), each.subject) for each in troth.review().open if "required" in each.question
    ] == [("a.odcs.yaml", "t.y")]


def test_a_review_file_edits_nothing_but_a_contract(orders):
    other = write("models.yml", "schema: [{name: orders, properties: [{name: order_id}]}]\n")
    Path("REVIEW.md").write_text(Path("REVIEW.md").read_text().replace("in c.odcs.yaml", f"in {other}"))
    answer("primary key", "yes")
    assert [str(each) for each in troth.review(apply=True).written] == ["c.odcs.yaml", "REVIEW.md"]


def test_each_key(orders, cli, monkeypatch):
    # The key, `code` unique, one to skip, freshness, three to skip, and then the five required columns.
    monkeypatch.setattr("sys.stdin", io.StringIO("y n s x v\n2 d\n s s s o y v Ask Ann\n q y"))
    done = cli("review")
    assert "No NULLs and no duplicates in 100 rows." in done.err
    found = loaded()
    assert (found["order_id"], found["code"], found["slaProperties"][0]["value"]) == (
        {"name": "order_id", "required": "true", "primaryKey": "true"},
        {"name": "code"},
        "2",
    )
    assert "**Answer:** Ask Ann\n" in Path("REVIEW.md").read_text()
    still = [(each.subject, each.question) for each in troth.review().open]
    assert [subject for subject, question in still if "required" in question] == [
        "orders.country",
        "orders.amount",
        "orders.created",
    ]
    assert ("orders", "Is its usual volume promised?") in still
    assert ("orders.code", "Is it unique?") not in still


def test_a_terminal_needs_no_enter_and_ctrl_c_loses_nothing(orders):
    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "troth", "review"], stdin=theirs, stdout=theirs, stderr=theirs
    ) as process:
        for key in (b"y", b"\x03"):
            said = b""
            while b"quit" not in said:
                said += os.read(ours, 4096)
            while termios.tcgetattr(theirs)[3] & termios.ICANON:  # until it listens for one key
                time.sleep(0.01)
            os.write(ours, key)
        assert process.wait(30) == 130
    assert loaded()["order_id"]["primaryKey"] == "true"


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "There is no REVIEW.md"), (["notes.md"], "not a review file")]
)
def test_refusals(cli, arguments, message):
    write("notes.md", "# Mine")
    done = cli("review", *arguments)
    assert (done.code, message in done.err) == (2, True)


def test_a_feed_that_was_profiled_and_reviewed_fails_when_it_is_empty_or_gone():
    troth.profile(write("feed.csv", "id,city\n1,Oslo\n2,Rome\n"), output="feed.odcs.yaml")
    say_yes_to_all()
    troth.review(apply=True)
    assert troth.test().result == "passed"
    write("feed.csv", "id,city\n")
    assert [each.promise.type for each in troth.test().failures] == ["row_count"]
    Path("feed.csv").unlink()
    assert troth.test().result == "failed"
