"""troth alone: at ten times the size, and with too little memory."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from benchmarks.peers import generated, tpch
from benchmarks.peers.home import note
from benchmarks.peers.processes import Command, Finished, mebibytes, seconds, troth

GROWTH_HEAD = ("Workload", "Runs", "Time", "Peak MiB", "Growth of time", "Growth of memory")
MEMORY_HEAD = ("Workload", "`TROTH_MEMORY_LIMIT`", "Time", "Peak MiB", "Most on disk, MiB", "Checks passed")


def growth(scratch: Path) -> Iterator[Sequence[str]]:
    yield _tenfold("TPC-H, Parquet, scale factor 1 to 10", [_tpch(scratch, scale) for scale in (1, 10)], 1)
    folders = map(generated.many, (93, 930))
    yield _tenfold("93 to 930 contracts, `ci`", [troth(f, "ci", *generated.contracts(f)) for f in folders], 1)
    folders = map(generated.wide, (200, 2000))
    yield _tenfold("200 to 2,000 columns", [troth(f, "test", *generated.contracts(f)) for f in folders], 3)
    for name, command in (
        ("300 to 3,000 columns of CSV", ("test", "wide.odcs.yaml", "--data", "wide.csv")),
        ("The same, with all but one missing", ("test", "wide.odcs.yaml", "--data", "renamed.csv")),
        ("300 to 3,000 dangling references, `lint`", ("lint", "dangling.odcs.yaml")),
    ):
        commands = [troth(generated.wide_files(count), *command) for count in (300, 3000)]
        yield _tenfold(name, commands, 3, code=int(command[-1] != "wide.csv"))


def memory(scratch: Path) -> Iterator[Sequence[str]]:
    """The plain plan is there because it needs the large hash tables that keys of text would."""
    for name, scale, limit, plain in (
        ("TPC-H, Parquet, scale factor 10", 10, "250MB", "0"),
        ("TPC-H, Parquet, scale factor 1, plain plan", 1, "125MB", "1"),
    ):
        note(f"Running {name}")
        spill = scratch / f"spill{scale}"
        spill.mkdir()
        command = _tpch(scratch, scale, TROTH_MEMORY_LIMIT=limit, TROTH_PLAIN_PLAN=plain, TMPDIR=str(spill))
        most = 0
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(_exiting, command, 0)
            while not wait([running], 0.1).done:
                with suppress(FileNotFoundError):
                    most = max(most, sum(file.stat().st_size for file in spill.rglob("*") if file.is_file()))
        run = running.result()
        passed = sum(check["result"] == "passed" for check in run.reports[0]["checks"])
        yield (
            name,
            limit,
            f"{run.seconds:.1f} s",
            f"{run.mebibytes:,.0f}",
            f"{most / 2**20:,.0f}",
            str(passed),
        )


def _tpch(scratch: Path, scale: int, **environment: str) -> Command:
    folder = scratch / f"sf{scale}"
    folder.mkdir(exist_ok=True)
    name = tpch.write_contract(folder, tpch.parquet(scale), Path("unused.duckdb"))
    return troth(folder, "test", name, "--server", "parquet", **environment)


def _tenfold(name: str, commands: Sequence[Command], runs: int, code: int = 0) -> Sequence[str]:
    note(f"Running {name}")
    small, large = ([_exiting(command, code) for _ in range(runs)] for command in commands)
    return (
        *(name, str(runs), f"{seconds(small):.2f} s to {seconds(large):.2f} s"),
        f"{mebibytes(small):,.0f} to {mebibytes(large):,.0f}",
        *(f"{measure(large) / measure(small):.1f}x" for measure in (seconds, mebibytes)),
    )


def _exiting(command: Command, code: int) -> Finished:
    if (run := command.run()).code != code:
        raise SystemExit(f"troth did not exit {code} in {command.folder}.")
    return run
