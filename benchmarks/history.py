"""Time and size a month of history for one contract: python -m benchmarks.history"""

import statistics
import subprocess
import sys
import time
from contextlib import chdir
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import yaml

import troth
from troth.history.file import HistoryFile
from troth.history.writer import Entry, append

RUNS, PAUSE = 30 * 96, timedelta(minutes=15)


def a_run() -> troth.Run:
    names = [f"c{number}" for number in range(15)]
    with duckdb.connect("data.duckdb") as connection:
        connection.execute(
            f"CREATE TABLE t AS SELECT now() AS loaded, {', '.join(f'1 AS {n}' for n in names)}"
        )
    columns = [{"name": name, "logicalType": "integer", "required": True} for name in names]
    contract = {
        **{"apiVersion": "v3.1.0", "kind": "DataContract", "id": "t", "version": "1.0.0", "status": "active"},
        "schema": [{"name": "t", "properties": [{"name": "loaded"}, *columns]}],
        "slaProperties": [{"property": "freshness", "value": 1, "unit": "d", "element": "t.loaded"}],
    }
    Path("t.odcs.yaml").write_text(yaml.safe_dump(contract))
    return troth.test(data="data.duckdb").runs[0]


def main() -> None:
    with TemporaryDirectory() as folder, chdir(folder):
        run, file, seconds = a_run(), HistoryFile.locate(None, Path()), []
        for number in range(RUNS):
            at, started = run.started - (RUNS - number) * PAUSE, time.perf_counter()
            with file.writing() as connection:
                append(connection, file, Entry(replace(run, started=at, finished=at)))
            seconds.append(time.perf_counter() - started)
        print(f"{RUNS:,} runs of {len(run.outcomes)} checks: {file.path.stat().st_size / 2**20:.1f} MiB")
        print(f"recording one: median {1000 * statistics.median(seconds):.1f} ms")
        started = time.perf_counter()
        subprocess.run([sys.executable, "-m", "troth", "history"], check=True, capture_output=True)
        print(f"troth history: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    main()
