"""Load the carrier's feed with dlt. Bad rows go to raw.deliveries__rejected, and the others load."""

import csv
from pathlib import Path

import dlt

import troth


@dlt.resource(write_disposition="merge")
def deliveries():
    with Path("deliveries.csv").open(encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


pipeline = dlt.pipeline(
    "carrier",
    destination=dlt.destinations.duckdb("warehouse.duckdb"),
    dataset_name="raw",
    import_schema_path="schemas/import",
)
pipeline.run(troth.dlt_split(deliveries, "deliveries.odcs.yaml"))
