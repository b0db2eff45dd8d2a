"""Many small contracts, and one very wide table."""

from pathlib import Path

from benchmarks.peers.home import HOME, duckdb, making

HEAD = """\
apiVersion: v3.1.0
kind: DataContract
id: {name}
version: 1.0.0
status: active
servers:
- {{server: dev, type: duckdb, database: data.duckdb, schema: main}}
schema:
- name: {name}
  physicalType: table
  quality:
  - {{metric: rowCount, mustBeGreaterThan: 0}}
  properties:
"""
SMALL = """\
  - {name: id, logicalType: integer, required: true, primaryKey: true}
  - {name: customer, logicalType: string, required: true, logicalTypeOptions: {maxLength: 20}}
  - name: status
    logicalType: string
    required: true
    quality:
    - {metric: invalidValues, arguments: {validValues: [open, closed]}, mustBe: 0}
  - {name: amount, logicalType: number, logicalTypeOptions: {minimum: 0}}
  - {name: day, logicalType: date}
"""
ROWS = """
SELECT range AS id, 'c' || range AS customer, ['open', 'closed'][1 + range % 2] AS status,
       range % 977 / 4 AS amount, DATE '2030-01-01' + CAST(range % 365 AS INTEGER) AS day
FROM range(10000)
"""
WIDE = (
    ("range + {0}", "logicalType: integer, required: true, logicalTypeOptions: {minimum: 0}"),
    ("'v' || (range + {0}) % 100", "logicalType: string, required: true, logicalTypeOptions: {maxLength: 3}"),
)


def contracts(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.glob("*.odcs.yaml"))


def many(count: int) -> Path:
    """Contracts, each on its own table of 10,000 rows, all in one DuckDB file."""
    folder = HOME / "contracts" / f"many{count}"
    if not folder.exists():
        with making(folder) as draft:
            names = [f"orders_{number:03}" for number in range(count)]
            for name in names:
                (draft / f"{name}.odcs.yaml").write_text(HEAD.format(name=name) + SMALL)
            duckdb(draft / "data.duckdb", ";".join(f"CREATE TABLE {name} AS {ROWS}" for name in names))
    return folder


def wide(count: int) -> Path:
    """One table of 10,000 rows, with two promises on each column."""
    folder = HOME / "contracts" / f"wide{count}"
    if not folder.exists():
        with making(folder) as draft:
            columns = [(f"c{number}", number, *WIDE[number % 2]) for number in range(count)]
            properties = "".join(f"  - {{name: {name}, {promises}}}\n" for name, _, _, promises in columns)
            (draft / "wide.odcs.yaml").write_text(HEAD.format(name="wide") + properties)
            values = ", ".join(f"{sql.format(number)} AS {name}" for name, number, sql, _ in columns)
            duckdb(draft / "data.duckdb", f"CREATE TABLE wide AS SELECT {values} FROM range(10000)")
    return folder


def wide_files(count: int) -> Path:
    """200 rows of whole numbers as CSV, the same under other names, and references that lead nowhere."""
    folder = HOME / "contracts" / f"files{count}"
    if not folder.exists():
        with making(folder) as draft:
            names, rows = [f"c{number}" for number in range(count)], f"{','.join(['1'] * count)}\n" * 200
            (draft / "wide.csv").write_text(f"{','.join(names)}\n{rows}")
            (draft / "renamed.csv").write_text(f"{',other_'.join(names)}\n{rows}")
            for contract, promises in (
                ("wide", WIDE[0][1]),
                ("dangling", "relationships: [{to: wide.gone_NAME}]"),
            ):
                columns = (f"  - {{name: {name}, {promises.replace('NAME', name)}}}\n" for name in names)
                (draft / f"{contract}.odcs.yaml").write_text(HEAD.format(name="wide") + "".join(columns))
    return folder
