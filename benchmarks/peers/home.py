"""The folder that keeps tools and generated data between runs."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "troth-tests")
PEER = ("datacontract-cli", "datacontract-cli[duckdb,parquet,postgres]==1.2.8")
SODA = ("soda", "soda-duckdb==4.28.0", "soda-postgres==4.28.0")
GENERATOR = ("tpchgen", "tpchgen-cli==4.0.0")


def note(text: str) -> None:
    """Standard output is for the tables alone."""
    print(text, file=sys.stderr, flush=True)


def program(name: str, environment: tuple[str, ...]) -> Path:
    """A program of a package that has an environment to itself, with its bytecode compiled."""
    folder, requirements = HOME / environment[0], environment[1:]
    if not (folder / "installed").exists():
        note(f"Installing {requirements[0]}")
        uv, python = (sys.executable, "-m", "uv"), folder / "bin/python"
        subprocess.run([*uv, "venv", "-q", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run(
            [*uv, "pip", "install", "-q", "--compile-bytecode", "--python", python, *requirements], check=True
        )
        (folder / "installed").touch()
    return folder / "bin" / name


def duckdb_release(environment: tuple[str, ...]) -> str:
    ask = [program("python", environment), "-c", "import duckdb; print(duckdb.__version__)"]
    return subprocess.check_output(ask, text=True).strip()


def peer_duckdb() -> Path:
    """A folder for PYTHONPATH, with which troth has the peer's release of DuckDB."""
    folder = HOME / f"duckdb-{(release := duckdb_release(PEER))}"
    if not folder.exists():
        with making(folder) as draft:
            install = (sys.executable, "-m", "uv", "pip", "install", "-q", "--compile-bytecode")
            subprocess.run(
                [*install, "--python", sys.executable, "--target", draft, f"duckdb=={release}"], check=True
            )
    return folder


@contextmanager
def making(folder: Path) -> Iterator[Path]:
    """A place that becomes `folder` when it is complete, so that an interrupted run leaves no half."""
    note(f"Generating {folder}")
    draft = folder.with_name(f"{folder.name}.draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    yield draft
    draft.rename(folder)


def duckdb(database: Path | str, sql: str) -> None:
    """With the peer's DuckDB, which is the older and cannot read what troth's writes.

    It is another process in any case, since a child's peak memory starts from its parent's.
    """
    script = "import duckdb, sys; duckdb.connect(sys.argv[1]).execute(sys.stdin.read())"
    command = [program("python", PEER), "-c", script, database]
    subprocess.run(command, input=sql, text=True, check=True, stdout=subprocess.DEVNULL)
