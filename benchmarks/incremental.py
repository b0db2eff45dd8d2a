"""Time `troth test --incremental` against a full run, with 1% new rows: python -m benchmarks.incremental"""

import argparse
import compileall
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import yaml

import troth
from benchmarks.compare import in_duckdb
from benchmarks.peers import postgres, processes
from benchmarks.peers.home import HOME, making

FILES, ROWS_IN_A_FILE, ROWS_IN_POSTGRES = 100, 1_000_000, 20_000_000
TARGETS = {False: 10, True: 3}
"""How many times as fast it should be, without a key and with one."""
FOLDER = HOME / "incremental"
ENVIRONMENT = {**postgres.CREDENTIALS, "TROTH_ALLOWED_PATHS": str(FOLDER)}
ROW = """i AS id, i * 7919 % 1000000 AS customer, (ARRAY['new', 'paid', 'sent', 'void'])[1 + i % 4] AS status,
CAST(i * 31 % 100000 / 100.0 AS DECIMAL(12, 2)) AS amount, 'user' || i % 1000000 || '@example.com' AS email,
TIMESTAMP '2020-01-01' + i * INTERVAL '1 second' AS loaded_at"""


def write_contract(folder: Path, server: dict, has_key: bool) -> None:
    columns = {
        "id": {"logicalType": "integer", "primaryKey": has_key},
        "customer": {"logicalType": "integer"},
        "status": {"logicalType": "string", "enum": [{"value": v} for v in ("new", "paid", "sent", "void")]},
        "amount": {"logicalType": "number", "logicalTypeOptions": {"minimum": 0}},
        "email": {"logicalType": "string", "logicalTypeOptions": {"pattern": "^[^@]+@[^@]+$"}},
        "loaded_at": {"logicalType": "timestamp", "partitioned": True},
    }
    table = {
        "name": "events",
        "properties": [{"name": name, "required": True, **more} for name, more in columns.items()],
        "quality": [{"metric": "rowCount", "mustBeGreaterThan": 0}],
    }
    contract = {
        **{"apiVersion": "v3.2.0", "kind": "DataContract", "id": "e", "version": "1.0.0", "status": "active"},
        "servers": [{"server": "big", **server}],
        "schema": [table],
        "slaProperties": [{"property": "latency", "value": 100, "unit": "y"}],
    }
    (folder / "events.odcs.yaml").write_text(yaml.safe_dump(contract))


def race(
    name: str, server: dict, grow: Callable[[], None], shrink: Callable[[], None], runs: int
) -> Iterator[str]:
    """Each incremental run starts from the same history, which covers all but the new rows."""
    for has_key in TARGETS:
        with tempfile.TemporaryDirectory() as scratch:
            folder, history, before = Path(scratch), Path(scratch, "history"), Path(scratch, "before")
            write_contract(folder, server, has_key)
            full = processes.troth(folder, "test", **ENVIRONMENT)
            new = processes.troth(folder, "test", "--incremental", "--history", "history", **ENVIRONMENT)
            shrink()
            new.run()
            history.rename(before)
            grow()
            pairs = []
            for _ in range(runs):
                shutil.copy(before, history)
                pairs.append((full.run(), new.run()))
            yield row(name, has_key, *zip(*pairs, strict=True), idle=new.run())


def row(
    name: str,
    has_key: bool,
    full: Sequence[processes.Finished],
    new: Sequence[processes.Finished],
    idle: processes.Finished,
) -> str:
    counts = [
        {c["key"]: c["diagnostics"].get("value") for c in run.reports[0]["checks"]}
        for run in (*full, *new, idle)
    ]
    if any(run.code for run in (*full, *new)) or any(each != counts[0] for each in counts):
        raise SystemExit(f"The runs on {name} do not all pass with the same numbers.")
    slow, fast, target = processes.seconds(full), processes.seconds(new), TARGETS[has_key]
    return (
        f"| {name} | {'Yes' if has_key else 'No'} | {slow:.2f} s | {fast:.2f} s | {slow / fast:.1f}x "
        f"| {target}x: {'met' if slow / fast >= target else 'missed'} "
        f"| {idle.seconds:.2f} s, {idle.reports[0]['rowsRead']:,} rows |"
    )


def on_parquet(runs: int) -> Iterator[str]:
    if not FOLDER.exists():
        with making(FOLDER) as draft:
            for n in range(FILES + 1):
                rows = f"SELECT {ROW} FROM range({n * ROWS_IN_A_FILE}, {(n + 1) * ROWS_IN_A_FILE}) AS r(i)"
                name = f"{n}.parquet" if n < FILES else "spare.bin"
                in_duckdb(f"COPY ({rows}) TO '{name}' (FORMAT parquet)", draft).run()
    new, server = (
        FOLDER / "new.parquet",
        {"type": "local", "format": "parquet", "path": str(FOLDER / "*.parquet")},
    )
    grow, shrink = lambda: shutil.copy(FOLDER / "spare.bin", new), lambda: new.unlink(missing_ok=True)
    return race("Parquet, 100 million rows", server, grow, shrink, runs)


def on_postgres(runs: int) -> Iterator[str]:
    def rows(first: int, last: int) -> str:
        return f"SELECT {ROW} FROM generate_series({first}::bigint, {last}) AS r(i)"

    with postgres.running(with_tpch=False) as cluster:
        cluster.sql(
            "postgres", "DROP TABLE IF EXISTS events", f"CREATE TABLE events AS {rows(1, ROWS_IN_POSTGRES)}"
        )
        cluster.sql("postgres", "CREATE INDEX ON events (loaded_at)")
        more = f"INSERT INTO events {rows(ROWS_IN_POSTGRES + 1, ROWS_IN_POSTGRES * 101 // 100)}"
        fewer = f"DELETE FROM events WHERE id > {ROWS_IN_POSTGRES}"
        server = {
            "type": "postgres",
            "host": "127.0.0.1",
            "port": cluster.port,
            "database": "postgres",
            "schema": "public",
        }
        yield from race(
            "PostgreSQL, 20 million rows",
            server,
            lambda: cluster.sql("postgres", more, "VACUUM ANALYZE events"),
            lambda: cluster.sql("postgres", fewer, "VACUUM ANALYZE events"),
            runs,
        )
        cluster.sql("postgres", "DROP TABLE events")


def main() -> None:
    stores = {"parquet": on_parquet, "postgres": on_postgres}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=stores)
    given = parser.parse_args()
    compileall.compile_dir(Path(troth.__file__).parent, quiet=1)
    print(
        "| Table | Key | Full | Incremental | Ratio | Target | Nothing new |\n|---|---|---|---|---|---|---|"
    )
    for name in [given.only] if given.only else stores:
        for line in stores[name](given.runs):
            print(line, flush=True)


if __name__ == "__main__":
    main()
