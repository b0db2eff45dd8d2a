"""Faults planted in a domain that passes. Each must be caught by the right command, for the right reason."""

import shutil
from pathlib import Path

from .generate import model_path, write
from .project import Project, edited, expect, expect_text


def gained_model_column(project: Project) -> str:
    model = project.domain.layer("gold")[0]
    _replace(project.folder / model_path(model), "select\n", "select\n    0 as margin,\n")
    project.run(f"dbt run --select {model.name}", code=1)
    (result,) = project.artifact("run_results.json")["results"]
    lines = result["message"].splitlines()
    expect(
        "columns refused", [line.split()[1] for line in lines if "missing in contract" in line], ["margin"]
    )
    return "`dbt run`: `margin` is missing in the contract"


def undeclared_loader_column(project: Project) -> str:
    table = project.domain.layer("raw")[0]
    state = f"select count(*), max(_dlt_load_id) from {table.schema}.{table.name}"
    before = project.query(state)
    delivery = {table: [row | {"coupon": "SPRING"} for row in project.new_rows(table)]}
    expect_text(project.deliver(delivery, code=1), "DataValidationError", "coupon", "freeze")
    expect("earlier rows", project.query(state), before)

    _forget_loads(project)
    expect_text(project.deliver(delivery, code=1), "DataValidationError", "coupon", "freeze")

    # The control: it is the generated schema that refuses the rows, and nothing in the pipeline.
    _forget_loads(project)
    shutil.rmtree(project.folder / "ingest/schemas")
    project.deliver(delivery)
    return "dlt: the freeze refuses `coupon`, even on a first load; earlier rows stay"


def dropped_column(project: Project) -> str:
    table = project.domain.layer("raw")[0]
    records = [{name: row[name] for name in row if name != "note"} for row in project.new_rows(table)]
    project.deliver({table: records})  # the freeze misses it
    checks = [check for run in project.report("troth test", code=1) for check in run["checks"]]
    failed = [check["key"] for check in checks if check["result"] in ("failed", "error")]
    expect("failed checks", failed, [f"{table.name}__note__field_is_delivered"])
    return f"`troth test`: {failed[0]}"


def hand_edit_in_dbt(project: Project) -> str:
    name = f"models/{project.domain.layer('gold')[0].schema}/_models.yml"
    _replace(project.folder / name, "enforced: true", "enforced: false")
    return _expect_drift(project, "troth dbt sync --enforce --check", name)


def hand_edit_in_dlt(project: Project) -> str:
    name = f"ingest/schemas/{project.domain.layer('raw')[0].system}.schema.yaml"
    _replace(project.folder / name, "columns: freeze", "columns: evolve")
    return _expect_drift(project, "troth dlt sync --check", name)


def missing_gold_field(project: Project) -> str:
    table, (*_, field) = next(iter(project.domain.fields.items()))
    path = project.contracts()[table.name]
    with edited(path) as contract:
        (schema,) = contract["schema"]
        schema["properties"] = [each for each in schema["properties"] if each["name"] != field.name]
    project.run("troth dbt sync --enforce --prune")  # so that drift is not what gives it away
    expect_text(_only_error(project, "missing-gold-field", path), field.name)
    return f"`troth lint`: missing-gold-field, {table.name}.{field.name}"


def orphan(project: Project) -> str:
    """The model goes. Its entry stays in the properties file, where it must not pass for code."""
    model = project.domain.layer("summary")[0]
    (project.folder / model_path(model)).unlink()
    expect_text(_only_error(project, "orphan-contract", project.contracts()[model.name]), model.name)
    return f"`troth lint`: orphan-contract, {model.name}"


FAULTS = (
    gained_model_column,
    undeclared_loader_column,
    dropped_column,
    hand_edit_in_dbt,
    hand_edit_in_dlt,
    missing_gold_field,
    orphan,
)


def _replace(path: Path, old: str, new: str) -> None:
    text = path.read_text(encoding="utf-8")
    expect_text(text, old)
    write(path, text.replace(old, new, 1))


def _forget_loads(project: Project) -> None:
    (project.folder / "warehouse.duckdb").unlink(missing_ok=True)
    shutil.rmtree(project.folder / "ingest/state")


def _expect_drift(project: Project, check: str, name: str) -> str:
    expect("changes", [change["path"] for change in project.report(check, code=1)["changes"]], [name])
    _only_error(project, "stale-generated-file", project.folder / name)
    return f"`{check}`, and `troth lint`: stale-generated-file"


def _only_error(project: Project, rule: str, path: Path) -> str:
    findings = project.report("troth lint", code=1)["findings"]
    errors = [finding for finding in findings if finding["severity"] == "error"]
    expect("errors", [(error["rule"], project.folder / error["path"]) for error in errors], [(rule, path)])
    return errors[0]["message"]
