"""Load the carrier's feed with dlt. Bad rows go to raw.deliveries__rejected, and the others load."""

import csv
from pathlib import Path

import dlt

import troth

HERE = Path(__file__).resolve().parent


@dlt.resource(write_disposition="merge")
def deliveries():
    with (HERE / "deliveries.csv").open(encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


pipeline = dlt.pipeline(
    "carrier",
    pipelines_dir=str(HERE / ".dlt"),  # or each copy of this example would share one state, and one database
    destination=dlt.destinations.duckdb(str(HERE / "warehouse.duckdb")),
    dataset_name="raw",
    import_schema_path=str(HERE / "schemas/import"),
)
pipeline.run(troth.dlt_split(deliveries, HERE / "deliveries.odcs.yaml"))
