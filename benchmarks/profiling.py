"""Time `troth profile` on one large table and on many small ones: python -m benchmarks.profiling"""

import compileall
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from statistics import median

import duckdb

import troth

RUNS = 3
SHOPS = "CREATE TABLE shops AS SELECT i AS id FROM range(100) t(i);"
TABLE = """CREATE TABLE sales_{n} AS SELECT i AS id, i % 100 AS shop_id, 'S' || i AS code,
  ['open', 'paid'][1 + i % 2] AS status, (i % 977) / 10 AS amount, i % 7 AS quantity,
  current_date - (i % 300)::INT AS created, 'Sale ' || i AS note
  FROM range({rows}) t(i);"""


def seconds(tables, rows):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        with duckdb.connect("shop.duckdb") as connection:
            connection.execute(SHOPS + "".join(TABLE.format(n=n, rows=rows) for n in range(tables)))
        for _ in range(RUNS):
            start = time.perf_counter()
            command = [sys.executable, "-m", "troth", "profile", "shop.duckdb", "--output", "contracts"]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            yield time.perf_counter() - start
            shutil.rmtree("contracts")


if __name__ == "__main__":
    compileall.compile_dir(Path(troth.__file__).parent, quiet=1)
    for tables, rows in ((1, 1_200_000), (20, 1_000), (200, 1_000)):
        print(f"{tables} tables of {rows:,} rows: {median(seconds(tables, rows)):.1f} s")
