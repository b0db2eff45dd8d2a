"""What a pull takes from dbt, what it leaves to the contract, and where it takes neither."""

import shutil
from pathlib import Path

import pytest

import troth
from tests.support import edit, write
from tests.support.dbt import use_dbt
from tests.support.git import commit
from tests.support.pulling import breaks, build, columns, files, pull, pulled, shop

YAML, CONTRACT, STAGING = "models/shop.yml", "contracts/orders.odcs.yaml", "models/stg_orders.sql"
CENTS = "      - name: cents\n"


@pytest.fixture(autouse=True)
def _pulled(tmp_path_factory, request):
    use_dbt("2")
    if (kept := tmp_path_factory.getbasetemp() / "pulled").exists():
        shutil.copytree(kept, ".", dirs_exist_ok=True)
        return
    shop()
    build()
    pull()
    commit()
    shutil.copytree(".", kept)


def rules(report):
    return [(each.rule, each.target) for each in report.differences]


def only_contracts_change():
    """Pull, and see that dbt's files stay as they were edited."""
    before = {name: data for name, data in files().items() if name.startswith(("models", "tests"))}
    report = pull()
    assert {name: data for name, data in files().items() if name.startswith(("models", "tests"))} == before
    assert not pull().changes
    return report


def test_an_edited_list_keeps_its_labels_and_is_breaking_if_it_is_wider():
    edit(CONTRACT, "- value: open\n", "- value: open  # not yet paid\n            label: Open\n")
    troth.dbt_sync()
    edit(YAML, "[open, paid]", "[open, paid, lost]")
    assert breaks(only_contracts_change()) == [("promise-weakened", "orders.status")]
    assert columns("orders")["status"]["enum"] == [
        {"value": "open", "label": "Open"},
        {"value": "paid"},
        {"value": "lost"},
    ]
    assert "# not yet paid" in Path(CONTRACT).read_text()
    assert pulled("orders")["version"] == "2.0.0"


@pytest.mark.parametrize(
    "tests",
    [
        "[unique]",
        "[unique, {not_null: {config: {severity: warn}}}]",
        "[unique, {not_null: {config: {where: 'cents > 0'}}}]",
        "[unique, {not_null: {config: {enabled: false}}}]",
    ],
)
def test_a_weaker_test_is_a_break(tests):
    edit(YAML, "[unique, not_null]", tests)
    assert [target for _, target in breaks(only_contracts_change())] == ["orders.order_id"]
    assert "required" not in columns("orders")["order_id"]


def test_a_setting_that_checks_the_same_changes_no_contract():
    edit(YAML, "[unique, not_null]", "[unique, {not_null: {config: {tags: [nightly]}}}]")
    assert [change.path.name for change in only_contracts_change().changes] == ["troth.lock"]


def test_a_rule_follows_its_test_and_keeps_what_a_person_wrote_on_it():
    write("tests/positive.sql", "select * from {{ ref('orders') }} where cents < 0\n")
    edit(
        YAML,
        "[unique, not_null]",
        "[unique, not_null, {not_null: {name: some, config: {where: 'cents > 1'}}}]",
    )
    report = only_contracts_change()
    assert len(report.differences) == 2 and not breaks(report)
    edit(CONTRACT, "- id: positive\n", "- id: positive\n        dimension: accuracy\n")
    troth.dbt_sync()
    edit("tests/positive.sql", "< 0", "<= 0")
    edit(YAML, "cents > 1", "cents > 2")
    only_contracts_change()
    (rule,) = pulled("orders")["schema"][0]["quality"]
    assert rule["dimension"] == "accuracy" and "<= 0" in rule["implementation"]["sql"]
    (rule,) = columns("orders")["order_id"]["quality"]
    assert rule["implementation"]["not_null"]["config"] == {"where": "cents > 2"}
    Path("tests/positive.sql").unlink()
    only_contracts_change()
    assert "quality" not in pulled("orders")["schema"][0]


def test_a_new_rule_gets_nothing_of_one_that_went():
    write("tests/old.sql", "select * from {{ ref('orders') }} where cents < 0\n")
    pull()
    edit(CONTRACT, "- id: old\n", "- id: old\n        description: No refunds.\n")
    troth.dbt_sync()
    Path("tests/old.sql").unlink()
    write("tests/new.sql", "select * from {{ ref('orders') }} where cents > 9000\n")
    pull()
    (rule,) = pulled("orders")["schema"][0]["quality"]
    assert rule["id"] == "new" and "description" not in rule

    edit(STAGING, "    cents,", "    cents as amount,")
    assert "The rule new of orders still names cents" in repr(pull())


def test_a_promise_of_the_contracts_own_stays_though_its_test_is_deleted():
    edit(CONTRACT, CENTS, f"{CENTS}        required: true\n")
    troth.dbt_sync()
    synced = Path(YAML).read_text()
    edit(YAML, f"{CENTS}        data_tests:\n          - not_null\n", "")
    assert "The test not_null on orders.cents is back" in pull().notes[0]
    assert Path(YAML).read_text() == synced


def test_what_only_the_contract_changed_stays_and_reaches_dbt():
    edit(CONTRACT, "Its number.", "Its own number.")
    edit(CONTRACT, "        unique: true\n", "")
    edit(CONTRACT, CENTS, f"      - name: planned\n        physicalType: DATE\n{CENTS}")
    before = Path(CONTRACT).read_text()
    for _ in range(2):
        assert not pull().differences
    assert Path(CONTRACT).read_text() == before
    assert "Its own number." in Path(YAML).read_text()


@pytest.mark.parametrize(
    ("ours", "file", "theirs", "said"),
    [
        (("Its number.", "Ours."), YAML, ("Its number.", "Theirs."), "description of orders.order_id"),
        (("value: paid", "value: sent"), YAML, ("open, paid", "open"), "accepted_values on orders.status"),
        (
            (
                f"{CENTS}        logicalType: integer\n        physicalType: INTEGER",
                f"{CENTS}        physicalType: DOUBLE",
            ),
            STAGING,
            ("    cents,", "    cents::bigint as cents,"),
            "orders.cents is BIGINT in dbt, and DOUBLE in the contract",
        ),
        (
            (CENTS, f"{CENTS}        description: New.\n"),
            STAGING,
            ("    cents,", ""),
            "orders.cents is gone in dbt",
        ),
    ],
)
def test_where_both_changed_one_thing_it_takes_neither(ours, file, theirs, said):
    edit(CONTRACT, *ours)
    edit(file, *theirs)
    edit(STAGING, "    status", "    status, channel")
    in_dbt = Path(YAML).read_text()
    for _ in range(2):
        report = troth.dbt_pull()
        assert report.exit_code() == 1 and [said in each.message for each in report.conflicts] == [True]
        assert ours[1] in Path(CONTRACT).read_text() and Path(YAML).read_text() == in_dbt
        assert "channel" in columns("orders")
    edit(CONTRACT, *reversed(ours))
    pull()


def test_where_both_made_the_same_change_there_is_none():
    for file, old, new in ((CONTRACT, "value: paid", "value: sent"), (YAML, "paid]", "sent]")):
        edit(file, old, new)
        edit(file, "Its number.", "New.")
    assert not only_contracts_change().differences


def test_a_column_in_the_place_of_another_gets_none_of_its_promises():
    edit(STAGING, "    status", "    channel")
    report = pull()
    assert ("column-removed", "orders.status") in breaks(report)
    assert columns("orders")["channel"].keys() == {"name", "logicalType", "physicalType"}
    assert "status" not in Path(YAML).read_text() and '"open", "paid"' in report.notes[0]
    assert "orders lost status and gained channel" in report.notes[1]
    build()


@pytest.mark.parametrize("in_yaml_too", [False, True])
def test_relationships_follow_a_renamed_parent(in_yaml_too):
    edit("models/customers.sql", "customer_id", "customer_id as id")
    if in_yaml_too:
        edit(YAML, "field: customer_id", "field: id")
    assert breaks(pull()) == [("column-renamed", "customers.customer_id")]
    assert Path(YAML).read_text().count("field: id}") == Path(YAML).read_text().count("relationships") == 1
    build()


def test_a_type_that_a_promise_cannot_hold_for_is_a_conflict():
    edit(CONTRACT, CENTS, f"{CENTS}        logicalTypeOptions: {{minimum: 0}}\n")
    troth.dbt_sync()
    edit(STAGING, "    cents,", "    cents::varchar as cents,")
    (conflict,) = troth.dbt_pull().conflicts
    assert conflict.message == "orders.cents is VARCHAR in dbt, which can have no `minimum`."
    assert columns("orders")["cents"]["physicalType"] == "INTEGER"


def test_a_change_that_would_leave_a_mistake_stops_the_pull():
    write(
        CONTRACT,
        Path(CONTRACT).read_text() + "slaProperties: [{property: latency, value: 1, unit: d, element: day}]",
    )
    edit(CONTRACT, CENTS, f"      - name: day\n{CENTS}")
    edit(STAGING, "    cents,", "    cents, current_date as day,")
    pull()
    edit(STAGING, " current_date as day,", "")
    before = files()
    with pytest.raises(troth.TrothError, match=r"orders.odcs.yaml cannot take what changed in dbt.*day"):
        troth.dbt_pull()
    assert files() == before


def test_a_model_that_is_only_switched_off_keeps_its_contract_and_one_that_is_back_gets_it_again():
    write("models/extra.sql", "select 1 as id")
    pull()
    write("models/extra.sql", "{{ config(enabled=target.name == 'prod') }} select 1 as id")
    assert not pull().changes
    Path("models/extra.sql").unlink()
    assert breaks(pull()) == [("contract-retired", "model.shop.extra")]
    assert troth.lint()
    write("models/extra.sql", "select 1 as id, 2 as more")
    pull()
    assert (pulled("extra")["status"], list(columns("extra"))) == ("active", ["id", "more"])


@pytest.mark.parametrize("in_yaml_too", [True, False])
def test_a_renamed_model_keeps_all_that_its_contract_had(in_yaml_too):
    edit(CONTRACT, CENTS, f"      # In cents.\n{CENTS}        logicalTypeOptions: {{maximum: 2000}}\n")
    troth.dbt_sync()
    before = columns("orders")
    Path("models/orders.sql").rename("models/sales.sql")
    if in_yaml_too:
        edit(YAML, "- name: orders", "- name: sales")
    report = pull()
    assert (report.added, breaks(report)) == (("sales",), [("contract-retired", "model.shop.orders")])
    assert columns("sales") == before and "# In cents." in Path("contracts/sales.odcs.yaml").read_text()
    exact = set() if in_yaml_too else {"sales__status__enum.sql"}  # beside a test that sync wrote anew
    assert {path.name for path in Path("tests").rglob("*.sql")} == {"sales__cents__maximum.sql", *exact}
    assert not pull().changes
    assert (gate := troth.ci(base="main")), gate


def test_a_relationship_follows_its_test_to_a_new_parent():
    Path("models/customers.sql").rename("models/people.sql")
    edit(YAML, "ref('customers')", "ref('people')")
    only_contracts_change()
    (link,) = columns("orders")["customer_id"]["relationships"]
    assert link["to"].startswith("people.odcs.yaml#")


def test_an_old_version_of_a_model_can_be_retired():
    for version in (1, 2):
        write(f"models/m_v{version}.sql", f"select {version} as id")
    write("models/m.yml", "models: [{name: m, latest_version: 2, versions: [{v: 1}, {v: 2}]}]")
    assert pull().added == ("m.v1", "m.v2")
    commit()
    Path("models/m_v1.sql").unlink()
    edit("models/m.yml", "{v: 1}, ", "")
    assert breaks(pull()) == [("contract-retired", "model.shop.m")]
    assert (gate := troth.ci(base="main")), gate


@pytest.mark.parametrize("name", ["seed", "incremental"])
def test_a_table_that_a_plain_build_leaves_as_it_was_takes_nothing_back(name):
    if name == "seed":
        edit("seeds/raw_orders.csv", "1050", "1050.5")
    else:
        write("models/events.sql", "{{ config(materialized='incremental') }} select 1 as id")
        pull()
        build()
        edit("models/events.sql", "as id", "as id, 2 as more")
    assert pull().differences
    build()
    report = pull()
    assert not report.changes and "`--full-refresh`" in repr(report)


def test_a_column_that_a_merge_left_out_of_the_contract_comes_back():
    before = Path(CONTRACT).read_text()
    edit(STAGING, "    cents,", "    cents, channel,")
    pull()
    write(CONTRACT, before)
    assert rules(pull()) == [("column-added", "orders.channel")]


def test_a_rename_may_have_a_cast():
    edit(STAGING, "    cents,", "    cast(cents as numeric(12, 2)) as amount,")
    assert ("column-renamed", "orders.cents") in breaks(pull())


def test_a_file_that_switches_itself_off_takes_its_rule_along():
    write("tests/positive.sql", "select * from {{ ref('orders') }} where cents < 0\n")
    pull()
    edit("tests/positive.sql", "select", "{{ config(enabled=false) }} select")
    assert "the rule `positive` is gone" in repr(only_contracts_change())


def test_a_new_test_that_differs_from_a_new_promise_is_a_conflict():
    edit(CONTRACT, CENTS, f"{CENTS}        enum: [{{value: 1}}]\n")
    edit(
        YAML,
        "      - name: status",
        f"{CENTS}        data_tests: [accepted_values: {{arguments: {{values: [2]}}}}]\n      - name: status",
    )
    (conflict,) = troth.dbt_pull().conflicts
    assert "accepted_values on orders.cents is new" in conflict.message


def test_an_alias_is_a_renamed_table():
    write("tests/positive.sql", "select * from {{ ref('orders') }} where cents < 0\n")
    pull()
    edit("models/orders.sql", "select", "{{ config(alias='sales') }} select")
    assert rules(pull()) == [("table-renamed", "orders")]
    assert pulled("orders")["schema"][0]["physicalName"] == "sales"


def test_select_leaves_other_edits_for_later():
    edit(YAML, "Its number.", "Edited.")
    edit(STAGING, "    cents,", "    cents, channel,")
    assert rules(troth.dbt_pull(select="stg_orders")) == [("column-added", "stg_orders.channel")]
    assert "Edited." in Path(YAML).read_text()
    pull()
    assert columns("orders")["order_id"]["description"] == "Edited."


def test_an_owner_goes_only_to_those_that_have_none():
    write(CONTRACT, Path(CONTRACT).read_text() + "team: {name: sales}\n")
    pull(owner="data")
    assert (pulled("orders")["team"], pulled("customers")["team"]) == ({"name": "sales"}, {"name": "data"})


@pytest.mark.parametrize("in_git", [True, False])
def test_a_lost_lock_costs_nothing(in_git):
    if not in_git:
        shutil.rmtree(".git")
    before = files()
    Path("troth.lock").unlink()
    pull()
    assert files() == before


def test_the_inline_layout_can_pull_too():
    edit("troth.toml", 'markers = "lock"\n', "")
    troth.dbt_sync()
    commit()
    edit(YAML, "Its number.", "Edited in dbt.")
    edit(YAML, "[open, paid]", "[open]")
    edit(CONTRACT, "One row for each order.", "Edited in the contract.")
    report = pull()
    assert sorted(rules(report)) == [
        ("description-changed", "orders.order_id"),
        ("promise-strengthened", "orders.status"),
    ]
    text = Path(YAML).read_text()
    assert "Edited in dbt." in text and "Edited in the contract." in text and "datacontract_cli" in text
    edit(YAML, "Edited in dbt.", "Edited again.")
    pull()
    assert columns("orders")["order_id"]["description"] == "Edited again."


@pytest.mark.parametrize("slip", [("schema:", "schema: ["), ("required: true", "requried: true")])
def test_a_contract_with_a_mistake_stops_the_pull(slip):
    edit(CONTRACT, *slip)
    edit(YAML, "Its number.", "Edited.")
    with pytest.raises(troth.TrothError, match=r"orders.odcs.yaml:\d"):
        troth.dbt_pull()


def test_a_contract_as_windows_saves_it_stays_so():
    Path(CONTRACT).write_bytes(b"\xef\xbb\xbf" + Path(CONTRACT).read_bytes().replace(b"\n", b"\r\n"))
    edit(STAGING, "    cents,", "    cents, channel,")
    pull()
    data = Path(CONTRACT).read_bytes()
    assert (
        data.startswith(b"\xef\xbb\xbf") and b"channel" in data and data.count(b"\n") == data.count(b"\r\n")
    )
