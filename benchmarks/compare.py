"""Time `troth compare` against a hand-written join of TPC-H's lineitem: python -m benchmarks.compare"""

import argparse
import compileall
import sys
from pathlib import Path

import yaml

import troth
from benchmarks.peers import processes, tpch
from benchmarks.peers.home import HOME, making

KEY = ("l_orderkey", "l_linenumber")
QUERY = "import duckdb, sys; print(duckdb.execute(sys.argv[1]).fetchall())"
VERSIONS = {
    "old": "*",
    "same": "*",
    "changed": "* REPLACE (IF(hash(l_orderkey, l_linenumber) % 50 = 0, 99, l_quantity) AS l_quantity)",
}
TARGETS = {"changed": (1.5, None), "same": (1, 0.25)}
"""At most so many times the join's time, and its memory."""


def prepared() -> Path:
    """A folder with a Parquet file for each version."""
    folder = HOME / "tpch" / "versions"
    if not folder.exists():
        source = tpch.parquet() / "lineitem.parquet"
        with making(folder) as draft:
            for name, columns in VERSIONS.items():
                in_duckdb(f"COPY (SELECT {columns} FROM '{source}') TO '{name}.parquet'", draft).run()
    return folder


def in_duckdb(sql: str, folder: Path) -> processes.Command:
    return processes.Command([sys.executable, "-c", QUERY, sql], folder)


def full_join(new: str, columns: list[str]) -> str:
    """The rows added and removed, and the changes in each column."""
    counts = [f"count_if({side}.{KEY[0]} IS NULL)" for side in "on"]
    counts += [f"count_if(o.{name} IS DISTINCT FROM n.{name})" for name in columns if name not in KEY]
    on = " AND ".join(f"o.{name} = n.{name}" for name in KEY)
    return f"SELECT {', '.join(counts)} FROM 'old.parquet' AS o FULL JOIN '{new}.parquet' AS n ON {on}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs, folder = parser.parse_args().runs, prepared()
    compileall.compile_dir(Path(troth.__file__).parent, quiet=1)
    contract = yaml.safe_load(tpch.CONTRACT.read_text())
    (table,) = contract["schema"] = [each for each in contract["schema"] if each["name"] == "lineitem"]
    for part in (table, *table["properties"]):
        part.pop("relationships", None)
    (folder / "lineitem.odcs.yaml").write_text(yaml.safe_dump(contract))

    print(
        "| Rows | The join | troth | Ratio | Peak MiB, the join / troth | Target |\n|---|---|---|---|---|---|"
    )
    for name, (time_limit, memory_limit) in TARGETS.items():
        ours = processes.troth(
            folder, "compare", "lineitem.odcs.yaml", "--data", f"{name}.parquet", "--against", "old.parquet"
        )
        theirs = in_duckdb(full_join(name, [each["name"] for each in table["properties"]]), folder)
        joins, compares = zip(*((theirs.run(), ours.run()) for _ in range(runs)), strict=True)
        if {each.code for each in compares} != {int(name == "changed")} or any(each.code for each in joins):
            raise SystemExit(f"The verdict on `{name}` is wrong.")
        (join, own), (large, small) = (
            map(f, (joins, compares)) for f in (processes.seconds, processes.mebibytes)
        )
        is_met = own <= time_limit * join and small <= (memory_limit or float("inf")) * large
        figures = f"{join:.2f} s | {own:.2f} s | {own / join:.2f} | {large:,.0f} / {small:,.0f}"
        print(f"| {name} | {figures} | {'met' if is_met else 'missed'} |")


if __name__ == "__main__":
    main()
