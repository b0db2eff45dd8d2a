"""Time `troth split` against Dataframely on TPC-H's lineitem: python -m benchmarks.split"""

import argparse
import compileall
import tempfile
from pathlib import Path

import yaml

import troth
from benchmarks.compare import in_duckdb, prepared
from benchmarks.peers import processes, tpch
from benchmarks.peers.home import program

PEER = ("dataframely", "dataframely==3.1.2")
# The same promises as the contract's, and like troth it writes each rejected row with its reasons.
DATAFRAMELY = """
import sys
from decimal import Decimal
import dataframely as dy
import polars as pl

def among(*values):
    return dy.String(check=lambda column: column.is_in(values))

class Lineitem(dy.Schema):
    l_orderkey = dy.Int64(primary_key=True)
    l_partkey = dy.Int64()
    l_suppkey = dy.Int64()
    l_linenumber = dy.Int32(primary_key=True, min=1, max=7)
    l_quantity = dy.Decimal(15, 2, min=1, max=50)
    l_extendedprice = dy.Decimal(15, 2, min=900, max=105000)
    l_discount = dy.Decimal(15, 2, min=0, max=Decimal("0.1"))
    l_tax = dy.Decimal(15, 2, min=0, max=Decimal("0.08"))
    l_returnflag = among("A", "N", "R")
    l_linestatus = among("F", "O")
    l_shipdate = dy.Date()
    l_commitdate = dy.Date()
    l_receiptdate = dy.Date()
    l_shipinstruct = among("COLLECT COD", "DELIVER IN PERSON", "NONE", "TAKE BACK RETURN")
    l_shipmode = among("AIR", "FOB", "MAIL", "RAIL", "REG AIR", "SHIP", "TRUCK")
    l_comment = dy.String(max_length=44)

    @dy.rule()
    def received_later(cls):
        return pl.col("l_receiptdate") > pl.col("l_shipdate")

    @dy.rule()
    def open_is_not_returned(cls):
        return (pl.col("l_linestatus") != "O") | (pl.col("l_returnflag") == "N")

    @dy.rule()
    def arrives_in_time(cls):
        return (pl.col("l_receiptdate") - pl.col("l_shipdate")).dt.total_days() <= 30

valid, rejected = Lineitem.filter(pl.read_parquet(sys.argv[1]))
valid.write_parquet("valid.parquet", compression=sys.argv[2])
rejected.write_parquet("rejected.parquet", compression=sys.argv[2])
"""


def write_contract(folder: Path, has_key: bool = True) -> None:
    contract = yaml.safe_load(tpch.CONTRACT.read_text())
    (table,) = contract["schema"] = [each for each in contract["schema"] if each["name"] == "lineitem"]
    for part in (table, *table["properties"]):
        for key in ("relationships", *(() if has_key else ("primaryKey", "primaryKeyPosition"))):
            part.pop(key, None)
    (folder / "lineitem.odcs.yaml").write_text(yaml.safe_dump(contract))


def splitting(folder: Path, data: Path) -> processes.Command:
    files = ("--valid", "valid.parquet", "--rejected", "rejected.parquet", "--max-rejected", "3%")
    return processes.troth(folder, "split", "lineitem.odcs.yaml", "--data", str(data), *files)


def outputs(folder: Path) -> str:
    """A hash of the keys of each part."""
    sums = (f"(SELECT sum(hash(l_orderkey, l_linenumber)) FROM '{n}.parquet')" for n in ("valid", "rejected"))
    in_duckdb(f"COPY (SELECT {', '.join(sums)}) TO 'sums.csv'", folder).run()
    return (folder / "sums.csv").read_text()


def race(folder: Path, data: Path, runs: int) -> None:
    write_contract(folder)
    peer = [program("python", PEER), "-c", DATAFRAMELY, data]
    commands = {
        "troth": splitting(folder, data),
        "Dataframely, with its default zstd": processes.Command([*peer, "zstd"], folder),
        "Dataframely, with troth's Snappy": processes.Command([*peer, "snappy"], folder),
    }
    found = {name: [] for name in commands}
    parts = set()
    for _ in range(runs):
        for name, command in commands.items():
            found[name].append(command.run())
            parts.add(outputs(folder))
    if len(parts) > 1 or any(run.code for each in found.values() for run in each):
        raise SystemExit("The tools do not give the same two parts.")
    print("| Done by | Time | Peak MiB |\n|---|---|---|")
    for name, each in found.items():
        print(f"| {name} | {processes.seconds(each):.2f} s | {processes.mebibytes(each):,.0f} |")


def growth(folder: Path, data: Path) -> None:
    """The same file several times over, and so with no key."""
    write_contract(folder, has_key=False)
    print("\n| Rows, with no key | Time | Peak MiB |\n|---|---|---|")
    for copies in (1, 4, 8):
        for number in range(copies):
            (link := folder / "in" / f"{number}.parquet").parent.mkdir(exist_ok=True)
            if not link.exists():
                link.symlink_to(data)
        run = splitting(folder, folder / "in").run()
        print(f"| {6 * copies} million | {run.seconds:.1f} s | {run.mebibytes:,.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs, data = parser.parse_args().runs, prepared() / "changed.parquet"
    compileall.compile_dir(Path(troth.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        race(Path(scratch), data, runs)
        growth(Path(scratch), data)


if __name__ == "__main__":
    main()
