"""A pass means that every promise was kept, or that somebody has written down why one is not checked."""

import os
from pathlib import Path

import pytest

import troth
from tests.support import contract, database, statuses, write
from tests.support.history import recorded

BACKREFERENCE = r"{name: a, logicalType: string, logicalTypeOptions: {pattern: '^(a+)b\1$'}}"
STALE = (
    "schema: [{name: t, properties: [{name: a}]}]\nslaProperties: [{property: latency, value: 1, unit: d}]"
)


@pytest.fixture(autouse=True)
def _data():
    database("create table t as select 'aaba' as a")


def table(column="{name: a}", name="t", **head):
    return contract(
        f"schema: [{{name: {name}, properties: [{column}]}}]", f"{name}.odcs.yaml", id=name, **head
    )


def waive(target, more=""):
    write(
        "troth.toml", f'[[waivers]]\nrule = "unchecked"\ntarget = "{target}"\nreason = "Soda has it."\n{more}'
    )


def test_a_promise_that_cannot_be_checked_is_no_pass_and_says_how_to_settle_it():
    report = troth.test(table(BACKREFERENCE))
    assert report.result == "error"
    assert 'target = "t__a__field_regex"' in repr(report)


def test_a_latency_with_no_source_of_time_is_no_pass():
    assert troth.test(contract(STALE)).result == "error"


@pytest.mark.parametrize(
    "column",
    [
        r"{name: a, quality: [{metric: invalidValues, arguments: {pattern: '(a)\1'}, mustBe: 0, severity: warning}]}",
        "{name: a, quality: [{type: custom, engine: soda, implementation: x}]}",
        "{name: a, logicalType: string, logicalTypeOptions: {format: postcode}}",
    ],
)
def test_one_that_only_warns_or_is_another_tool_s_or_has_no_meaning_warns(column):
    assert troth.test(table(column)).result == "warning"


@pytest.mark.parametrize(
    ("target", "more", "result"),
    [
        ("t__a__field_regex", "", "passed"),
        ("t__*", "", "passed"),
        ("t__a__field_regex", "expiry = 2999-01-01", "passed"),
        ("t__a__field_regex", "expiry = 2020-01-01", "error"),
        ("t__a__field_required", "", "error"),
    ],
)
def test_a_waiver_settles_the_promises_that_it_names_until_it_expires(target, more, result):
    waive(target, more)
    report = troth.test(table(BACKREFERENCE))
    assert report.result == result
    assert ("Soda has it." in repr(report)) == (result == "passed")


def test_a_waiver_excuses_no_failure():
    waive("*")
    assert (
        troth.test(table("{name: a, logicalTypeOptions: {maxLength: 1}, logicalType: string}")).result
        == "failed"
    )


def test_a_draft_with_no_table_is_pending_beside_others_and_no_pass_alone():
    draft = table(BACKREFERENCE, "later", status="draft")
    assert troth.test(draft).result == "error"
    report = troth.test(draft, table())
    assert report.ok
    assert "1 pending" in repr(report)


def test_the_history_and_the_html_report_call_no_pending_draft_kept(cli):
    table(name="later", status="draft")
    table(BACKREFERENCE)
    assert cli("test", "--record", "--output", "report.html").code == 2
    assert [each["result"] for each in recorded(cli)] == [None, "error"]
    assert ">Pending<" in Path("report.html").read_text(encoding="utf-8")
    waive("t__*")
    assert cli("monitor", "--once").code == 0
    assert [each["result"] for each in recorded(cli)] == [None, "passed"]


def test_a_filter_that_leaves_no_row_warns_and_passes_no_check_of_rows():
    report = troth.test(table("{name: a, required: true}"), filter="a = 'typo'")
    assert report.result == "warning"
    assert statuses(report)["t__a__field_required"] == "skipped"
    assert "0 filtered rows" in repr(report)


def test_the_summary_says_how_many_rows_were_read():
    report = troth.test(table("{name: a, required: true}"))
    assert report.to_json()["rowsRead"] == 1


@pytest.mark.parametrize("paths", [(), ("contracts",)])
def test_contracts_in_a_linked_folder_or_one_named_target_are_found_once(paths, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    for id, folder in {"own": "contracts", "linked": outside, "named": "contracts/target"}.items():
        contract("schema: []", f"{folder}/{id}.odcs.yaml", id=id)
    Path("contracts/team").symlink_to(outside)
    Path("contracts/again").symlink_to(outside)
    Path("contracts/up").symlink_to("..")
    assert sorted(Path(run.path).name for run in troth.test(*paths).runs) == [
        "linked.odcs.yaml",
        "named.odcs.yaml",
        "own.odcs.yaml",
    ]


def test_a_link_to_a_folder_that_is_gone_is_not_passed_over():
    contract("schema: []", "contracts/own.odcs.yaml")
    Path("contracts/team").symlink_to("../not-checked-out")
    assert "Cannot read contracts/team" in repr(troth.test("contracts"))


def test_a_folder_that_cannot_be_listed_is_not_passed_over(monkeypatch):
    contract("schema: []", "contracts/team/own.odcs.yaml")
    scandir = os.scandir

    def refusing(path):  # a mode would not stop root
        if Path(path).name == "team":
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    with pytest.raises(troth.TrothError, match="Cannot look for contracts in contracts/team"):
        troth.test("contracts")


def test_a_draft_s_table_that_a_run_has_seen_is_not_pending_once_it_goes(cli):
    table(name="later", status="draft")
    table()
    assert cli("monitor", "--once").code == 0
    database("create table later as from t")
    assert cli("monitor", "--once").code == 0
    database("drop table later")
    assert [cli(*command).code for command in (["monitor", "--once"], ["monitor", "--once"], ["test"])] == [
        1
    ] * 3


@pytest.mark.parametrize(
    ("promise", "result"),
    [
        ("logicalTypeOptions: {format: emial}", "error"),
        ("logicalTypeOptions: {format: e-mail}", "error"),
        ("logicalTypeOptions: {format: ip4}", "error"),
        ("quality: [{type: custom, engine: dtb, implementation: unique}]", "error"),
        ("logicalTypeOptions: {format: idn-hostname}", "warning"),
        ("logicalTypeOptions: {format: url}", "warning"),
        ("quality: [{type: custom, engine: trtoh, implementation: {volume: day}}]", "error"),
    ],
)
def test_a_misspelt_format_or_engine_is_a_mistake_and_an_unknown_one_warns(promise, result):
    assert troth.test(table(f"{{name: a, logicalType: string, {promise}}}")).result == result
