"""The workloads on which the tools take turns."""

import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.peers import generated, postgres, soda, tpch
from benchmarks.peers.home import note, peer_duckdb
from benchmarks.peers.processes import Command, Finished, mebibytes, peer, seconds, troth
from benchmarks.peers.verdicts import agreement, scans

HEAD = (
    *("Workload", "troth", "datacontract-cli", "The same, with troth on its DuckDB", "Soda Core"),
    *("Peak MiB, in that order", "Scans, troth / datacontract-cli", "Verdicts alike"),
)


@dataclass(frozen=True)
class Race:
    name: str
    folder: Path
    arguments: Sequence[str]
    runs: int = 3
    code: int = 0
    soda: Command | None = None

    def row(self) -> Sequence[str]:
        note(f"Running {self.name}")
        own = partial(troth, self.folder, *self.arguments, **postgres.CREDENTIALS)
        has_duckdb = not {"lint", "postgres"} & set(self.arguments)
        commands = {
            "troth": own(),
            "peer": peer(self.folder, *self.arguments, **postgres.CREDENTIALS),
            "older": own(PYTHONPATH=str(peer_duckdb())) if has_duckdb else None,
            "soda": self.soda,
        }
        queries = self._peer_queries()  # which also fills the caches
        runs: dict[str, list[Finished]] = {name: [] for name, command in commands.items() if command}
        for _ in range(self.runs):
            for name, own_runs in runs.items():
                own_runs.append(commands[name].run())
        return self._cells(runs, queries)

    def _peer_queries(self) -> list[str]:
        """What datacontract-cli sends, in a run that is not timed."""
        command = peer(self.folder, *self.arguments, **postgres.CREDENTIALS)
        if "lint" in self.arguments:
            return []
        if "postgres" in self.arguments:
            logging = replace(
                command, environment={**command.environment, "PGOPTIONS": "-c log_statement=all"}
            )
            before = postgres.LOG.stat().st_size
            logging.run()
            return postgres.LOG.read_bytes()[before:].decode().split(" LOG: ")
        with tempfile.TemporaryDirectory() as folder:
            peer(self.folder, *self.arguments, QUERY_LOGS=folder).run()
            logged = "".join(log.read_text() for log in Path(folder).iterdir())
        return re.split(r"\n(?=\S)", logged)  # the later lines of a query are indented

    def _cells(self, runs: dict[str, list[Finished]], queries: list[str]) -> Sequence[str]:
        ours, theirs, older, sodas = (runs.get(name, []) for name in ("troth", "peer", "older", "soda"))
        if {run.code for run in (*ours, *older)} != {self.code}:
            raise SystemExit(f"On {self.name}, troth did not exit {self.code}.")
        (alike,) = {*map(agreement, ours, theirs), *map(agreement, older, theirs)}
        for run in sodas:
            soda.require_agreement(ours[0], run)
        own_queries = [query for report in ours[0].reports for query in report["queries"]]
        return [
            *(self.name, f"{seconds(ours):.2f} s"),
            f"{seconds(theirs):.2f} s, {seconds(theirs) / seconds(ours):.1f}x",
            f"{seconds(theirs) / seconds(older):.1f}x" if older else "",
            f"{seconds(sodas):.2f} s, {seconds(sodas) / seconds(ours):.1f}x" if sodas else "",
            " / ".join(f"{mebibytes(each):,.0f}" for each in (ours, theirs, sodas) if each),
            f"{scans(own_queries)} / {scans(queries)}" if own_queries else "",
            alike,
        ]


def _tpch(name: str, server: str, scratch: Path, faulty: bool = False, port: int = 0) -> Race:
    files, folder = (tpch.faulty(), tpch.faulty()) if faulty else (tpch.parquet(), tpch.clean())
    database, on_postgres = folder / "tpch.duckdb", "faulty" if faulty else "tpch"
    contract = tpch.write_contract(scratch, files, database, port, on_postgres)
    if server == "postgres":
        rival = soda.on_postgres(scratch, port, on_postgres)
    else:
        rival = soda.on_duckdb(scratch, database) if server == "duckdb" else soda.on_parquet(scratch, files)
    return Race(name, scratch, ["test", contract, "--server", server], code=int(faulty), soda=rival)


def on_parquet(scratch: Path) -> Iterator[Race]:
    yield _tpch("TPC-H, Parquet", "parquet", scratch)


def on_duckdb(scratch: Path) -> Iterator[Race]:
    yield _tpch("TPC-H, DuckDB", "duckdb", scratch)


def on_postgres(scratch: Path) -> Iterator[Race]:
    with postgres.running() as cluster:
        cluster.warm("tpch")
        yield _tpch("TPC-H, PostgreSQL", "postgres", scratch, port=cluster.port)


def many(_: Path) -> Iterator[Race]:
    folder = generated.many(93)
    yield Race("93 contracts, `ci`", folder, ["ci", *generated.contracts(folder), "--json"])


def one(_: Path) -> Iterator[Race]:
    folder = generated.many(93)
    for command in ("test", "lint"):
        yield Race(f"One contract, `{command}`", folder, [command, generated.contracts(folder)[0]], runs=5)


def faults(scratch: Path) -> Iterator[Race]:
    for name, server in (("Parquet", "parquet"), ("DuckDB", "duckdb")):
        yield _tpch(f"Planted faults, {name}", server, scratch, faulty=True)
    with postgres.running() as cluster:
        cluster.warm("faulty")
        yield replace(_tpch("Planted faults, PostgreSQL", "postgres", scratch, True, cluster.port), runs=1)


RACES: dict[str, Callable[[Path], Iterator[Race]]] = {
    "parquet": on_parquet,
    "duckdb": on_duckdb,
    "postgres": on_postgres,
    "many": many,
    "one": one,
    "faults": faults,
}
