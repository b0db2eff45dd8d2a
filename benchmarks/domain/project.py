"""A generated project on disk, and the programs that are run on it."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import yaml

from .generate import ROWS, Row, rows, to_yaml, write_extract
from .plan import Domain, Relation

PROGRAMS = Path(sys.executable).parent
DBT = Path(os.environ.get("BENCHMARK_DBT") or PROGRAMS / "dbt")
QUIET = {"DO_NOT_TRACK": "1", "RUNTIME__DLTHUB_TELEMETRY": "false", "DBT_USE_COLORS": "false"}


class Disproved(Exception):
    """The method did not do what it claims."""


def expect(what: str, actual: Any, expected: Any) -> None:
    if actual != expected:
        raise Disproved(f"{what}: expected {expected!r}, got {actual!r}")


def expect_text(output: str, *parts: str) -> None:
    for part in parts:
        if part not in output:
            raise Disproved(f"expected {part!r} in:\n{output}")


@dataclass(frozen=True)
class Project:
    folder: Path
    domain: Domain

    def run(self, command: str, code: int = 0) -> str:
        """Its output and errors. Any other exit code than `code` disproves the method."""
        done = self._run(command, code)
        return done.stdout + done.stderr

    def report(self, command: str, code: int = 0) -> Any:
        return json.loads(self._run(f"{command} --output-format json", code).stdout)

    def _run(self, command: str, code: int) -> subprocess.CompletedProcess[str]:
        program, *arguments = command.split()
        # The developer's own dbt and troth settings could point a command at a real warehouse.
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("DBT_", "TROTH_", "DATACONTRACT_"))
        }
        path = os.pathsep.join([str(DBT.parent), str(PROGRAMS), os.environ.get("PATH", "")])
        done = subprocess.run(
            [DBT if program == "dbt" else PROGRAMS / program, *arguments],
            cwd=self.folder,
            env=inherited | QUIET | {"PATH": path},
            capture_output=True,
            text=True,
        )
        if done.returncode != code:
            output = f"{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
            raise Disproved(f"`{command}` exited {done.returncode}, not {code}:\n{output}")
        return done

    def artifact(self, name: str) -> Any:
        return json.loads((self.folder / "target" / name).read_text(encoding="utf-8"))

    def contracts(self) -> dict[str, Path]:
        """By the name of the table."""
        paths = (self.folder / "contracts").rglob("*.odcs.yaml")
        return {_read(path)["schema"][0]["name"]: path for path in paths}

    def new_rows(self, table: Relation) -> list[Row]:
        ((count,),) = self.query(f"select count(*) from {table.schema}.{table.name}")
        return rows(table, range(count, count + ROWS // 4), Random(count))

    def deliver(self, records: dict[Relation, list[Row]], code: int = 0) -> str:
        """Run the pipeline on these rows alone."""
        extracts = self.folder / "ingest/delivery"
        for table, each in records.items():
            write_extract(extracts, table, each)
        output = self.run("python ingest/pipeline.py ingest/delivery", code)
        shutil.rmtree(extracts)
        return output

    def query(self, sql: str) -> list[tuple[Any, ...]]:
        with duckdb.connect(self.folder / "warehouse.duckdb", read_only=True) as connection:
            return connection.execute(sql).fetchall()

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Put every file back afterwards, the warehouse included, so that no fault meets another."""
        with TemporaryDirectory() as spare:
            shutil.copytree(self.folder, Path(spare, "copy"))
            yield
            shutil.rmtree(self.folder)
            shutil.move(Path(spare, "copy"), self.folder)


@contextmanager
def edited(path: Path) -> Iterator[Any]:
    data = _read(path)
    yield data
    path.write_text(to_yaml(data), encoding="utf-8")


def _read(path: Path) -> Any:
    return yaml.safe_load(path.read_text(encoding="utf-8"))
