"""Prints the tables of docs/performance.md. Run it on an idle machine."""

import argparse
import compileall
import os
import platform
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import troth
from benchmarks.peers import growth, races
from benchmarks.peers.home import PEER, SODA, duckdb_release

ALONE = {"growth": (growth.GROWTH_HEAD, growth.growth), "memory": (growth.MEMORY_HEAD, growth.memory)}
WORKLOADS = (*races.RACES, *ALONE)


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(head)} |\n{'|---' * len(head)}|", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD", help=f"Of {', '.join(WORKLOADS)}.")
    parser.add_argument("--runs", type=int, metavar="N", help="Run each tool this often on each workload.")
    options = parser.parse_args()
    chosen = options.workloads or WORKLOADS
    if set(chosen) - set(WORKLOADS) or (options.runs is not None and options.runs < 1):
        parser.error(f"The workloads are {', '.join(WORKLOADS)}, and --runs is at least 1.")

    compileall.compile_dir(Path(troth.__file__).parent, quiet=1)
    print(
        f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}. "
        f"DuckDB {version('duckdb')} in troth, {duckdb_release(PEER)} in datacontract-cli, "
        f"and {duckdb_release(SODA)} in Soda Core. "
        f"The load average at the start was {os.getloadavg()[0]:.1f}."
    )
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if names := [name for name in races.RACES if name in chosen]:
            each = (race for name in names for race in races.RACES[name](scratch))
            table(races.HEAD, (replace(race, runs=options.runs or race.runs).row() for race in each))
        for name, (head, rows) in ALONE.items():
            if name in chosen:
                table(head, rows(scratch))


if __name__ == "__main__":
    main()
