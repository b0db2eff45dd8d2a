"""One run of a tool, as a whole process, and what it reported."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.peers.home import HOME, PEER, program

# Starts the peer as its own script does, but has its DuckDB write down each query.
LOGGING_PEER = """
import duckdb, os, sys
def connect(*args, connect=duckdb.connect, **more):
    connection = connect(*args, **more)
    log = os.path.join(os.environ["QUERY_LOGS"], os.urandom(8).hex())
    return connection.execute(f"SET log_query_path = '{log}'")
duckdb.connect = connect
from datacontract.cli import main
sys.exit(main())
"""


@dataclass(frozen=True)
class Finished:
    seconds: float
    mebibytes: float
    code: int
    reports: list[dict]
    """One for each contract."""


@dataclass(frozen=True)
class Command:
    words: Sequence[str | Path]
    folder: Path
    environment: Mapping[str, str] = field(default_factory=dict)

    def run(self) -> Finished:
        """Both tools write the same kind of JSON: `test` to a file, and `ci` to standard output."""
        inherited = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("PG", "TROTH_", "DATACONTRACT_", "GITHUB_"))
        }
        with tempfile.TemporaryDirectory() as scratch:
            report, printed, errors = (Path(scratch, name) for name in ("report.json", "out", "err"))
            words = [*self.words, *["--output", report, "--output-format", "json"] * ("test" in self.words)]
            with printed.open("w") as out, errors.open("w") as err:
                started = time.perf_counter()
                process = subprocess.Popen(
                    words, cwd=self.folder, env={**inherited, **self.environment}, stdout=out, stderr=err
                )
                _, status, usage = os.wait4(process.pid, 0)
                seconds = time.perf_counter() - started
            process.returncode = code = os.waitstatus_to_exitcode(status)
            if code not in (0, 1) or ("test" in words and not report.exists()):
                raise SystemExit(f"{words[0]} exited {code}:\n{printed.read_text()}{errors.read_text()}")
            source = printed if "--json" in words else report
            found = json.loads(source.read_text()) if source.exists() else []
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Finished(seconds, peak, code, found if isinstance(found, list) else [found])


def troth(folder: Path, *arguments: str, **environment: str) -> Command:
    allowed = {"TROTH_ALLOWED_PATHS": str(HOME / "tpch")}  # which lies in a hidden folder
    return Command([Path(sys.executable).with_name("troth"), *arguments], folder, allowed | environment)


def peer(folder: Path, *arguments: str, **environment: str) -> Command:
    logs = "QUERY_LOGS" in environment
    start = [program("python", PEER), "-c", LOGGING_PEER] if logs else [program("datacontract", PEER)]
    return Command([*start, *arguments], folder, environment)


def seconds(runs: Sequence[Finished]) -> float:
    return statistics.median(run.seconds for run in runs)


def mebibytes(runs: Sequence[Finished]) -> float:
    return statistics.median(run.mebibytes for run in runs)
