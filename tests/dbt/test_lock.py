"""The lock layout: plain YAML, and troth.lock. These need no dbt; tests/pulling runs it."""

import random
from pathlib import Path

import pytest
import yaml

import troth
from tests.support import contract, edit, write
from tests.support.dbt import project, snapshot
from tests.support.git import commit, git

LOCK = '[dbt]\nmarkers = "lock"\n'
BY_HAND = """\
models:
  - name: orders   # the one that matters
    description: Orders.
    columns:
      - name: id
        data_tests: [unique, not_null]
      - name: status
        config: {}
        data_tests:
          - not_null:
          - accepted_values:
              arguments:
                values: [1, 2]
      - name: amount
        data_tests:
          - dbt_utils.accepted_range: {min_value: 0}
"""
COLUMNS = {
    "id": "physicalType: integer, primaryKey: true",
    "status": "physicalType: integer, required: true, enum: [{value: 1}, {value: 2}]",
    "amount": "physicalType: integer, logicalTypeOptions: {minimum: 0}",
    "note": "physicalType: text",
}
YAML = Path("models/orders.yml")


@pytest.fixture(autouse=True)
def _project(monkeypatch):
    monkeypatch.setattr("troth.dbt.project.installed_version", lambda may_run: None)
    project({"models/orders.sql": "select 1 as id, 1 as status, 1 as amount, '' as note", YAML: BY_HAND})
    write("troth.toml", LOCK)
    orders()


def orders(version="1.0.0", table="description: Orders.", **columns):
    listed = "".join(f"  - {{name: {name}, {text}}}\n" for name, text in (COLUMNS | columns).items() if text)
    body = f"schema:\n- name: orders\n  {table}\n  properties:\n{listed}"
    return contract(body, "orders.odcs.yaml", id="orders", version=version, servers=())


def sync(*paths, **options):
    """Sync, and see that a check with no flags has nothing left to do."""
    report = troth.dbt_sync(*paths, **options)
    assert troth.dbt_sync(*paths, check=True).changes == ()
    return report


def column(name):
    return next(
        (c for c in yaml.safe_load(YAML.read_text())["models"][0]["columns"] if c["name"] == name), None
    )


def dbt_files():
    return {name: data for name, data in snapshot().items() if name.startswith(("models", "tests"))}


def test_tests_that_are_there_stay_byte_for_byte():
    assert [change.path.name for change in sync().changes] == ["troth.lock"]
    assert YAML.read_text() == BY_HAND
    lines = [line for line in Path("troth.lock").read_text().splitlines()[1:] if line]
    assert lines == sorted(lines)
    assert 'model.shop.orders column id test unique = {"for": "orders__id__field_unique"}' in lines


def test_a_new_test_is_its_name_and_goes_with_its_promise():
    orders(note="physicalType: text, required: true")
    sync()
    assert YAML.read_text() == BY_HAND + "      - name: note\n        data_tests:\n          - not_null\n"
    orders()
    sync()
    assert YAML.read_text() == BY_HAND


def test_a_model_with_nothing_to_say_gets_no_file():
    YAML.unlink()
    orders(table="tags: []", id="physicalType: integer", status=None, amount=None)
    sync()
    assert list(dbt_files()) == ["models/orders.sql"]


def test_a_new_version_changes_no_file():
    long = "physicalType: text, logicalType: string, logicalTypeOptions: {maxLength: 9}"
    orders(note=long)
    sync(enforce=True)
    assert "tests/troth/orders/orders__note__length.sql" in dbt_files()
    orders("2.1.0", note=long)
    assert troth.dbt_sync(check=True).changes == ()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[unique, not_null]", "[unique]"),
        ("[unique, not_null]", "[unique, {not_null: {config: {severity: warn}}}]"),
        ("[unique, not_null]", "[unique, {not_null: {where: 'false'}}]"),
        ("[unique, not_null]", "[{unique: {config: {enabled: false}}}, not_null]"),
        ("[unique, not_null]", "[{unique: {config: {error_if: '>9'}}}, not_null]"),
        ("[1, 2]", "[1, 2, 3]"),
        ("min_value: 0", "min_value: -5"),
        ("min_value: 0", "min_value: 0, config: {where: 'id < 0'}"),
        ("Orders.", "Other words."),
    ],
)
def test_every_hand_edit_fails_the_check_and_a_sync_says_what_it_undoes(old, new):
    sync()
    edit(YAML, old, new)
    assert troth.dbt_sync(check=True).result == "failed"
    assert not troth.lint()
    notes = sync().notes
    if new != "[unique]":
        assert "sync replaces" in notes[0] and "troth dbt pull" in notes[0]
    tests = [*column("id")["data_tests"], *column("amount")["data_tests"]]
    assert tests == ["unique", "not_null", {"dbt_utils.accepted_range": {"min_value": 0}}] or "-5" in new
    assert "-5" not in YAML.read_text() and "Other" not in YAML.read_text()
    assert column("status")["data_tests"][1]["accepted_values"]["arguments"] == {"values": [1, 2]}


@pytest.mark.parametrize("layout", [LOCK, "[dbt]\n"])
@pytest.mark.parametrize(
    ("settings", "is_weak"),
    [
        ({"+where": "false"}, True),
        ({"shop": {"+enabled": False}}, True),
        ({"shop": {"+enabled": "{{ target.name == 'prod' }}"}}, True),
        ({"+error_if": ">10"}, True),
        ({"+limit": 0}, True),
        ({"shop": {"unique_orders_id": {"+enabled": False}}}, True),
        ({"shop": {"unique_customers_id": {"+enabled": False}}}, False),
        ({"shop": {"staging": {"+where": "false"}}}, False),
        ({"+limit": 100, "+store_failures": True}, False),
    ],
)
def test_a_setting_of_the_project_that_weakens_a_test_fails_the_check(layout, settings, is_weak):
    write("troth.toml", layout)
    sync()
    project(data_tests=settings)
    assert troth.dbt_sync(check=True).exit_code() == is_weak
    assert ("weakened-test" in [each.rule for each in troth.lint().findings]) == is_weak


def test_a_setting_in_a_generated_files_yaml_fails_the_check():
    orders(note="physicalType: text, logicalType: string, logicalTypeOptions: {maxLength: 9}")
    sync()
    write("tests/t.yml", "data_tests: [{name: orders__note__length, config: {enabled: false}}]")
    assert troth.dbt_sync(check=True).result == "failed"
    assert troth.ci("orders.odcs.yaml", skip="build,test").stages[1].findings[0].rule == "weakened-test"


def test_a_test_that_dbtignore_hides_fails_the_check():
    orders(note="physicalType: text, logicalType: string, logicalTypeOptions: {maxLength: 9}")
    sync()
    write(".dbtignore", "tests/troth/\n")
    assert troth.dbt_sync(check=True).result == "failed"


@pytest.mark.parametrize("macro", ["test not_null(model)", "macro default__test_not_null(model)"])
def test_a_projects_own_test_in_place_of_dbts_is_not_trusted(macro):
    sync()
    write("macros/t.sql", f"{{% {macro} %}} select 1 where false {{% end{macro.split()[0]} %}}")
    assert not troth.dbt_sync(check=True)
    sync()
    assert "tests/troth/orders/orders__id__required.sql" in dbt_files() and YAML.read_text() == BY_HAND


def test_an_edit_to_a_macro_that_a_test_runs_through_fails_the_check():
    def macro(body):
        write("macros/t.sql", f"{{% test positive(model, column_name) %}}{body}{{% endtest %}}")

    def rule(implementation):
        orders(note=f"quality: [{{id: p, type: custom, engine: dbt, implementation: {implementation}}}]")

    macro("select 1")
    rule("positive")
    sync()
    macro("select 1 where false")
    assert not troth.dbt_sync(check=True)
    assert "macros/t.sql has changed" in sync().notes[0]
    macro("{{ config(severity='warn') }} select 1")
    sync()
    assert column("note")["data_tests"] == [{"positive": {"config": {"severity": "error"}}}]
    macro("{{ config(error_if='>9') }} select 1")
    troth.dbt_sync()
    assert "sets `error_if`" in repr(troth.dbt_sync(check=True))
    rule("{positive: {config: {error_if: '>9'}}}")
    troth.dbt_sync()
    assert troth.dbt_sync(check=True) and column("note")["data_tests"] == ["positive"]
    write("macros/where.sql", "{% macro get_where_subquery(relation) %}(select 1 where false){% endmacro %}")
    assert "macros/where.sql has changed" in troth.dbt_sync(check=True).notes[0]


def test_a_seed_gets_types_only_where_dbt_would_guess_others():
    write("seeds/codes.csv", "id,code,name,day\n1,007,a,2030-01-31\n")
    types = {"id": "integer", "code": "text", "name": "text", "day": "date"}
    listed = ", ".join(f"{{name: {name}, physicalType: {type}}}" for name, type in types.items())
    contract(f"schema: [{{name: codes, properties: [{listed}]}}]", "codes.odcs.yaml", id="codes", servers=())
    sync()
    assert yaml.safe_load(Path("seeds/codes.yml").read_text())["seeds"][0]["config"] == {
        "column_types": {"code": "text"}
    }


def test_sync_says_once_that_it_overrides_a_seed_s_type():
    project({"seeds/fx.csv": "rate\n1.25\n"}, seeds={"shop": {"+column_types": {"rate": "decimal(9,0)"}}})
    columns = "[{name: rate, physicalType: 'decimal(9,2)'}]"
    contract(f"schema: [{{name: fx, properties: {columns}}}]", "fx.odcs.yaml", id="fx", servers=())
    (note,) = (each for each in sync().notes if "sync replaces" in each)
    assert 'the type of fx.rate, which was "decimal(9,0)"' in note and "troth dbt pull" in note
    assert sync().notes == ()


def test_a_model_that_its_author_enforces_is_not_called_unchecked():
    assert any("--enforce" in (gap.hint or "") for gap in sync().gaps)
    edit(YAML, "    description:", "    config: {contract: {enforced: true}}\n    description:")
    assert not any("--enforce" in (gap.hint or "") for gap in sync().gaps)
    assert column("note") == {"name": "note", "data_type": "text"}


def test_a_severity_from_the_project_is_overruled_for_as_long_as_it_stands():
    sync()
    project(data_tests={"+severity": "warn"})
    assert not troth.dbt_sync(check=True)
    assert "each now states its own" in sync().notes[0]
    assert column("id")["data_tests"][0] == {"unique": {"config": {"severity": "error"}}}
    project()
    sync()
    assert column("id")["data_tests"] == ["unique", "not_null"]


def test_a_test_that_stood_beside_a_deleted_one_is_not_taken_for_it():
    edit(YAML, "{min_value: 0}\n", "{min_value: 0}\n          - dbt_utils.accepted_range: {max_value: 7}\n")
    sync()
    edit(YAML, "          - dbt_utils.accepted_range: {min_value: 0}\n", "")
    sync()
    assert column("amount")["data_tests"] == [{"dbt_utils.accepted_range": {"max_value": 7}}]
    assert "tests/troth/orders/orders__amount__minimum.sql" in dbt_files()


def test_the_lock_remembers_the_flags():
    orders(note="physicalType: text, required: true")
    sync(enforce=True, severity="warn")
    assert column("note") == {
        "name": "note",
        "data_type": "text",
        "data_tests": [{"not_null": {"config": {"severity": "warn"}}}],
    }
    orders()
    sync(enforce=False, severity="error")
    assert YAML.read_text() == BY_HAND
    assert 'options.shop = {"markers": "lock"}' in Path("troth.lock").read_text()


def test_a_severity_that_troth_toml_no_longer_sets_is_not_remembered():
    write("troth.toml", LOCK + 'severity = "warn"\n')
    orders(note="physicalType: text, required: true")
    sync()
    write("troth.toml", LOCK)
    sync()
    assert column("note")["data_tests"] == ["not_null"]


@pytest.mark.parametrize("in_git", [False, True, "and deleted there"])
def test_a_lost_lock_is_rebuilt_and_no_other_file_changes(in_git):
    orders(note="physicalType: text, required: true")
    sync(enforce=True)
    before = snapshot()
    if in_git:
        commit()
    Path("troth.lock").unlink()
    if in_git == "and deleted there":
        commit()
    assert not troth.dbt_sync(check=True)
    assert [change.path.name for change in sync().changes] == ["troth.lock"]
    assert (Path("troth.lock").read_bytes() == before["troth.lock"]) == bool(in_git)


def test_a_rules_file_stays_as_its_author_wrote_it():
    sql = "select 1 from {{ ref('orders') }} where id < 0"
    write("tests/positive.sql", sql)
    rule = {
        "id": "p",
        "type": "custom",
        "engine": "dbt",
        "implementation": {"file": "positive.sql", "sql": sql},
    }
    orders(table=f"quality: [{yaml.safe_dump(rule, default_flow_style=True, width=999).strip()}]")
    sync()
    assert Path("tests/positive.sql").read_text() == sql
    write("tests/positive.sql", "{{ config(severity='warn') }}" + sql)
    assert not troth.dbt_sync(check=True)
    assert "sync replaces its SQL" in sync().notes[0]
    project(data_tests={"+severity": "warn"})
    sync()
    assert "config(severity='error')" in Path("tests/positive.sql").read_text()
    orders()
    assert "It is yours again" in sync().notes[0]
    assert Path("tests/positive.sql").read_text().strip() == sql


def test_branches_that_change_other_models_or_columns_merge():
    def customers(id):
        write("models/customers.sql", "select 1 as id")
        contract(f"schema: [{{name: customers, properties: [{{name: id, {id}}}]}}]", "c.odcs.yaml", id="c")

    customers("physicalType: integer")
    sync()
    git("init", "-q", "-b", "main")
    commit()
    git("checkout", "-q", "-b", "other")
    customers("physicalType: integer, unique: true")
    sync()
    commit()
    git("checkout", "-q", "main")
    orders("1.1.0", table="description: All orders.", note="physicalType: text, required: true")
    sync()
    commit()
    git("merge", "-q", "--no-edit", "other")
    assert troth.dbt_sync(check=True)


def test_both_sides_of_a_conflict_are_read_and_other_damage_is_named():
    sync()
    whole = Path("troth.lock").read_text()
    line = next(line for line in whole.splitlines() if "test unique" in line)
    write("troth.lock", "\ufeff" + whole.replace(line, f"<<<<<<< a\n{line}\n=======\n{line}\n>>>>>>> b"))
    assert not troth.dbt_sync(check=True)
    sync()
    assert Path("troth.lock").read_text(encoding="utf-8-sig") == whole
    Path("troth.lock").write_bytes(whole.replace("\n", "\r\n").encode())
    assert troth.dbt_sync(check=True)
    for text, message in (
        ("what = [", r"troth.lock:1 is not as"),
        ('model.shop.orders = {"table": 1}', r"troth.lock:1 is not as"),
        ('format = {"version": 2}', "later release"),
    ):
        write("troth.lock", text)
        with pytest.raises(troth.TrothError, match=message):
            troth.dbt_sync()


def test_inline_sync_says_which_description_it_replaces():
    write("troth.toml", "")
    sync()
    edit(YAML, "Orders.", "Better words.")
    (note,) = sync().notes
    assert '"Better words."' in note and "troth dbt pull" in note
    assert not Path("troth.lock").exists()


def meanings():
    """The tests that dbt would run, whatever their markers and spelling."""
    entries = yaml.safe_load(YAML.read_text())["models"][0]["columns"]
    found = []
    for name, test in ((each["name"], test) for each in entries for test in each.get("data_tests", ())):
        kind, body = (test, {}) if isinstance(test, str) else next(iter(test.items()))
        body = dict(body or {})
        severity = body.pop("config", {}).get("severity", "error")
        arguments = body.pop("arguments", {}) | {
            k: v for k, v in body.items() if k not in ("name", "description")
        }
        found.append((name, kind, severity, repr(arguments)))
    bodies = (path.read_text().splitlines()[-1] for path in Path("tests").rglob("*.sql"))
    return sorted(found), sorted(bodies)


@pytest.mark.parametrize("seed", range(6))
def test_the_layouts_mean_the_same_and_convert_either_way(seed):
    chance = random.Random(seed)
    promises = [
        *("required: true", "unique: true", "enum: [{value: 1}, {value: 2}]", "enum: [{value: 3}]"),
        *("logicalTypeOptions: {minimum: 0}", "logicalTypeOptions: {minimum: 4}", "description: Words."),
        "quality: [{metric: nullValues, mustBe: 0, severity: warning}]",
    ]
    for _ in range(4):
        chosen = {name: {each.split(":")[0]: each for each in chance.sample(promises, 3)} for name in COLUMNS}
        orders(**{name: ", ".join(["physicalType: integer", *own.values()]) for name, own in chosen.items()})
        sync(enforce=chance.random() < 0.5)
        plain, meant = dbt_files(), meanings()
        assert b"datacontract_cli" not in b"".join(plain.values())
        write("troth.toml", "")
        troth.dbt_sync()
        assert troth.dbt_sync(check=True) and not Path("troth.lock").exists()
        assert meanings() == meant
        write("troth.toml", LOCK)
        sync()
        assert meanings() == meant and dbt_files().keys() == plain.keys()
    Path("orders.odcs.yaml").unlink()
    troth.dbt_sync(prune=True)
    assert "enforced" not in YAML.read_text()
    assert "orders" not in Path("troth.lock").read_text()
