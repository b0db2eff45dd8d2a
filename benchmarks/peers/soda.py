"""The promises of the TPC-H contract in Soda Core's own language, and whether its verdicts are troth's.

Soda has one contract for each table. They are verified in one process, through its Python interface.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.peers import tpch
from benchmarks.peers.home import SODA, duckdb, program
from benchmarks.peers.processes import Command, Finished

VERIFY = """
import json, pathlib, sys
from soda_core.contracts import verify_contract_locally
checks = []
for path in sorted(pathlib.Path().glob("*.contract.yml")):
    session = verify_contract_locally(data_source_file_path="source.yml", contract_file_path=str(path))
    assert not session.has_errors, session.get_errors_str()
    for each in session.contract_verification_results[0].check_results:
        checks.append([path.name.split(".")[0], each.check.column_name, each.outcome.name])
pathlib.Path(sys.argv[sys.argv.index("--output") + 1]).write_text(json.dumps({"checks": checks}))
"""
_OPTIONS = {"minimum": "valid_min", "maximum": "valid_max", "maxLength": "valid_max_length"}


def on_duckdb(scratch: Path, database: Path) -> Command:
    return _command(scratch, {"type": "duckdb", "connection": {"database": str(database)}}, "main")


def on_parquet(scratch: Path, files: Path) -> Command:
    """Through views, since a data source of Soda's is one file, and relationships need several."""
    database = scratch / f"{files.name}_views.duckdb"
    views = (f"CREATE OR REPLACE VIEW {table} AS FROM '{files / table}.parquet'" for table in tpch.TABLES)
    duckdb(database, ";".join(views))
    return on_duckdb(scratch, database)


def on_postgres(scratch: Path, port: int, database: str) -> Command:
    login = {
        "host": "127.0.0.1",
        "port": port,
        "database": database,
        "user": "postgres",
        "password": "unused",
    }
    return _command(scratch, {"type": "postgres", "connection": login}, f"{database}/public")


def _command(scratch: Path, source: dict, schema: str) -> Command:
    (folder := scratch / "soda").mkdir(exist_ok=True)
    (folder / "source.yml").write_text(json.dumps({"name": "tpch", **source}))
    for table in yaml.safe_load(tpch.CONTRACT.read_text())["schema"]:
        columns = [{"name": c["name"], "checks": list(_of_column(c, schema))} for c in table["properties"]]
        contract = {
            "dataset": f"tpch/{schema}/{table['name']}",
            "checks": list(_of_table(table)),
            "columns": columns,
        }
        (folder / f"{table['name']}.contract.yml").write_text(json.dumps(contract))
    words = [program("python", SODA), "-c", VERIFY, "test"]
    return Command(words, folder, {"SODA_CORE_TELEMETRY_ENABLED": "false"})


def _of_table(table: dict) -> Iterator[dict]:
    yield {"schema": {}}
    yield {"duplicate": {"columns": [each["name"] for each in table["properties"] if each.get("primaryKey")]}}
    for number, rule in enumerate(table["quality"]):
        if "query" in rule:  # as a condition, which Soda counts in the table's own scan
            yield {"failed_rows": {"expression": rule["query"].split(" WHERE ")[1], "qualifier": str(number)}}
        else:
            yield {"row_count": {}}


def _of_column(column: dict, schema: str) -> Iterator[dict]:
    if column.get("required"):
        yield {"missing": {}}
    if column.get("unique"):
        yield {"duplicate": {}}
    valid = [
        {"valid_format": {"name": key, "regex": value}} if key == "pattern" else {_OPTIONS[key]: value}
        for key, value in column.get("logicalTypeOptions", {}).items()
    ]
    valid += ({"valid_values": rule["arguments"]["validValues"]} for rule in column.get("quality", ()))
    for table, name in (each["to"].split(".") for each in column.get("relationships", ())):
        valid.append({"valid_reference_data": {"dataset": f"tpch/{schema}/{table}", "column": name}})
    yield from ({"invalid": {**each, "qualifier": str(number)}} for number, each in enumerate(valid))


def require_agreement(ours: Finished, theirs: Finished) -> None:
    """Each table must have as many failed checks in Soda as in troth, and Soda must decide all of its own."""
    (checks,) = (report["checks"] for report in theirs.reports)
    if undecided := [each for each in checks if each[2] not in ("PASSED", "FAILED")]:
        raise SystemExit(f"Soda did not decide {undecided}.")
    failed = sorted(table for table, _, outcome in checks if outcome == "FAILED")
    own = sorted(each["model"] for each in ours.reports[0]["checks"] if each["result"] == "failed")
    if failed != own:
        raise SystemExit(f"The tools disagree: checks fail on {own} in troth, and on {failed} in Soda.")
