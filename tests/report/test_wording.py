"""What a run prints for a person who has not read the manual."""

import subprocess
import sys
from pathlib import Path

import pytest

import troth
from tests.support import contract, database
from troth.base.text import markdown_message


def rule(query, threshold):
    return contract(f"schema: [{{name: t, quality: [{{id: r, type: sql, query: '{query}', {threshold}}}]}}]")


@pytest.mark.parametrize(
    ("result", "threshold", "found"),
    [
        ("0.40000000000000000000", "mustBe: 1", "0.4"),
        ("1 / 3", "mustBe: 1", "0.333333"),
        ("12345678.5", "mustBe: 1", "12,345,678"),
        ("1200", "mustBe: 1", "1,200"),
        ("0.400000001", "mustBe: 0.4", "0.400000001"),
        ("0.99999999", "mustBeLessThan: 1", "0.99999999"),
        ("''nan''::double", "mustBe: 1", "NaN"),
    ],
)
def test_a_number_is_rounded_only_as_far_as_its_verdict_allows(result, threshold, found):
    database("create table t as select 1 c")
    outcomes = troth.test(rule(f"select {result}", threshold)).outcomes
    assert [each.found for each in outcomes if each.promise.quality_id] == [found]


def test_a_share_just_past_its_limit_is_not_shown_as_the_limit():
    database("create table t as select if(range <= 10000, null, 1) c from range(100000)")
    quality = "{metric: nullValues, unit: percent, mustBeLessOrEqualTo: 10}"
    (failure,) = troth.test(
        contract(f"schema: [{{name: t, properties: [{{name: c, quality: [{quality}]}}]}}]")
    ).failures
    assert failure.found == "10,001 in 100,000 rows (10.001%)"


def test_a_failed_rule_is_named(cli):
    database("create table t as select 1 c")
    assert "FAILED t, rule r  c.odcs.yaml:1" in cli("test", rule("select 2", "mustBe: 0")).out


def test_long_sql_waits_for_verbose_and_a_pass_says_what_was_found(cli):
    database("create table t as select 'nope' as email")
    column = "{name: email, logicalType: string, logicalTypeOptions: {format: email}}"
    command = ("test", contract(f"schema: [{{name: t, properties: [{column}]}}]"), "--data", "data.duckdb")
    brief, whole = cli(*command).out, cli(*command, "-v").out
    assert "SELECT" not in brief and "-v shows the long SQL of 1 check, and --include-failed-samples" in brief
    assert "(1 contract, 1 row, " in brief
    assert "SELECT" in whole and "-v shows" not in whole
    assert "PASSED    t: Expected it to exist, found a table." in whole


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("Run `troth dbt sync` (or `--check`).", "Run `troth dbt sync` (or `--check`)."),
        ("`<b>` `a|b` `@all`", "\\`\\<b\\>\\` \\`a\\|b\\` \\`@\u200ball\\`"),
        ("``a` *b*", "\\`\\`a\\` \\*b\\*"),
    ],
)
def test_only_a_plain_name_becomes_code_in_markdown(text, written):
    assert markdown_message(text) == written


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /dev/full.")
@pytest.mark.parametrize("flags", [(), ("--output-format", "json")])
def test_a_full_disk_is_named_and_is_no_bug(flags):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "troth", "lint", contract("schema: []"), *flags]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (2, "Error: Cannot write the output: No space left on device.\n")
