"""Load `<extracts>/<source>/<table>.jsonl` into the warehouse: `python ingest/pipeline.py <extracts>`.

It declares no column and no freeze, so whatever it refuses, it refuses because of an import schema.
"""

import json
import sys
from decimal import Decimal
from pathlib import Path

import dlt

HERE = Path(__file__).resolve().parent
SCHEMAS = HERE / "schemas"


def rows(path: Path):
    yield [json.loads(line, parse_float=Decimal) for line in path.read_text(encoding="utf-8").splitlines()]


def load(folder: Path) -> None:
    @dlt.source(name=folder.name)
    def source():
        return [dlt.resource(rows(path), name=path.stem) for path in sorted(folder.glob("*.jsonl"))]

    dlt.pipeline(
        pipeline_name=folder.name,
        pipelines_dir=str(HERE / "state"),
        destination=dlt.destinations.duckdb(str(HERE.parent / "warehouse.duckdb")),
        dataset_name=f"raw_{folder.name}",
        # Given a folder without the file, dlt would write one of its own there.
        import_schema_path=str(SCHEMAS) if SCHEMAS.exists() else None,
    ).run(source())


if __name__ == "__main__":
    for extract in sorted(Path(sys.argv[1]).iterdir()):
        load(extract)
