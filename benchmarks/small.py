"""Whole-process time of a small contract, and whether memory grows with the rows."""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import troth

CONTRACT = """\
apiVersion: v3.2.0
kind: DataContract
id: orders
version: 1.0.0
schema:
- name: orders
  properties:
  - {name: id, logicalType: integer, required: true, primaryKey: %s}
  - {name: customer, logicalType: string, required: true, logicalTypeOptions: {maxLength: 20}}
  - {name: status, logicalType: string, required: true, enum: [{value: open}, {value: closed}]}
  - {name: amount, logicalType: number, required: true, logicalTypeOptions: {minimum: 0}}
  - {name: day, logicalType: date}
  quality: [{metric: rowCount, mustBeGreaterThan: 0}]
"""
ROWS = """
SELECT range AS id, 'c' || range AS customer, ['open', 'closed'][1 + range % 2] AS status,
       range % 977 / 4 AS amount, DATE '2030-01-01' + CAST(range % 365 AS INTEGER) AS day
FROM range({})
"""


def duckdb(database: str, sql: str) -> None:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    script = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.argv[2])"
    subprocess.run([sys.executable, "-c", script, database, sql], check=True, capture_output=True)


def measure(label: str, *arguments: str, times: int) -> None:
    seconds, peaks = [], []
    for _ in range(times):
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, "-m", "troth", *arguments], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds.append(time.perf_counter() - started)
        peaks.append(usage.ru_maxrss / 1024)
        if status:
            sys.exit(f"troth {' '.join(arguments)} did not pass")
    print(f"| {label} | {statistics.median(seconds):.2f} s | {max(peaks):.0f} MiB |")


def main() -> None:
    compileall.compile_dir(Path(troth.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("key.yaml").write_text(CONTRACT % "true")
        Path("rows.yaml").write_text(CONTRACT % "false")
        duckdb("small.duckdb", f"CREATE TABLE orders AS {ROWS.format(10_000)}; COPY orders TO 'small.csv'")
        measure("`lint`", "lint", "key.yaml", times=15)
        measure("`test`, DuckDB, 10,000 rows", "test", "key.yaml", "--data", "small.duckdb", times=15)
        measure("`test`, CSV, 10,000 rows", "test", "key.yaml", "--data", "small.csv", times=15)
        for rows in (1_000_000, 20_000_000):
            duckdb(":memory:", f"COPY ({ROWS.format(rows)}) TO 'big.parquet'")
            measure(
                f"`test`, Parquet, {rows:,} rows, no key",
                "test",
                "rows.yaml",
                "--data",
                "big.parquet",
                times=3,
            )
        measure("The same with a primary key", "test", "key.yaml", "--data", "big.parquet", times=3)


if __name__ == "__main__":
    main()
