"""Whole-process time of `troth dbt pull` on 1,000 models, less the time in which dbt runs.

A script in front of the `dbt` on PATH notes how long each of its runs takes.
"""

import compileall
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import troth

MODELS, CHAIN, REPEATS = int(sys.argv[1]) if sys.argv[1:] else 1000, 5, 3
FIRST = """\
select 1 as id, 1 as parent_id, 'open' as status, 'a' as name, 1.50::decimal(12, 2) as amount, 2 as quantity,
    true as is_new, date '2030-01-31' as day, timestamp '2030-01-31 06:00' as loaded_at, 'b' as note
"""
ENTRY = """\
  - name: m{n}
    description: Model number {n}.
    columns:
      - name: id
        description: The key.
        data_tests: [unique, not_null]
      - name: parent_id
        data_tests:
          - relationships:
              arguments: {{to: "ref('m{parent}')", field: id}}
      - name: status
        description: Where it stands.
        data_tests:
          - accepted_values:
              arguments: {{values: [open, closed]}}
"""
TIMED_DBT = """\
#!/usr/bin/env bash
started=$EPOCHREALTIME
"{dbt}" "$@"
code=$?
echo "$started $EPOCHREALTIME" >> "{log}"
exit $code
"""


def write_project(folder: Path) -> None:
    """Chains of five views, each with ten columns and four tests, and ten to a YAML file."""
    (folder / "models").mkdir(parents=True)
    (folder / "dbt_project.yml").write_text("name: bench\nprofile: bench\n")
    (folder / "profiles.yml").write_text(
        "bench: {target: dev, outputs: {dev: {type: duckdb, path: b.duckdb}}}"
    )
    for n in range(MODELS):
        sql = f"select * from {{{{ ref('m{n - 1}') }}}}" if n % CHAIN else FIRST
        (folder / f"models/m{n}.sql").write_text(sql)
    for start in range(0, MODELS, 10):
        entries = (ENTRY.format(n=n, parent=n - n % CHAIN) for n in range(start, min(start + 10, MODELS)))
        (folder / f"models/from_{start}.yml").write_text("models:\n" + "".join(entries))


def pull(folder: Path, log: Path) -> tuple[float, float]:
    """troth's own seconds, and dbt's."""
    log.write_text("")
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "troth", "dbt", "pull"], cwd=folder, check=True, capture_output=True
    )
    whole = time.perf_counter() - started
    in_dbt = sum(float(end) - float(start) for start, end in map(str.split, log.read_text().splitlines()))
    return whole - in_dbt, in_dbt


def add_column(folder: Path, name: str) -> None:
    (folder / "models/m0.sql").write_text(f"{FIRST}, 1 as {name}")


def main() -> None:
    compileall.compile_dir(Path(troth.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as name:
        folder, log, script = Path(name, "project"), Path(name, "log"), Path(name, "bin", "dbt")
        write_project(folder)
        script.parent.mkdir()
        script.write_text(TIMED_DBT.format(dbt=shutil.which("dbt"), log=log))
        script.chmod(0o755)
        os.environ |= {"PATH": f"{script.parent}{os.pathsep}{os.environ['PATH']}", "DO_NOT_TRACK": "1"}
        subprocess.run(["dbt", "run"], cwd=folder, check=True, capture_output=True)
        times: dict[str, list[tuple[float, float]]] = {}
        for n in range(REPEATS):
            shutil.rmtree(folder / "contracts", ignore_errors=True)
            for file in folder.glob("troth.*"):
                file.unlink()
            times.setdefault("First pull", []).append(pull(folder, log))
            add_column(folder, f"added_{n}")
            times.setdefault("A new column in five models", []).append(pull(folder, log))
        with (folder / "troth.toml").open("r+") as settings:
            text = settings.read().replace("[dbt]\n", "[dbt]\nenforce = true\n")
            settings.seek(0)
            settings.write(text)
        times["Turning enforcement on"] = [pull(folder, log)]
        for n in range(REPEATS):
            add_column(folder, f"enforced_{n}")
            times.setdefault("A new column, with enforcement on", []).append(pull(folder, log))
        for label, runs in times.items():
            own, in_dbt = map(statistics.median, zip(*runs, strict=True))
            print(f"| {label} | {own:.1f} s | {in_dbt:.1f} s |")


if __name__ == "__main__":
    main()
