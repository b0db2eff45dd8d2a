"""The warehouses' drivers, which `make test` does not install."""

import pytest

MODULES = {
    "bigquery": "google.cloud.bigquery",
    "databricks": "databricks.sql",
    "mysql": "mysql.connector",
    "redshift": "redshift_connector",
    "snowflake": "snowflake.connector",
    "trino": "trino",
}


def require_driver(engine):
    if engine in MODULES:
        pytest.importorskip(MODULES[engine], reason=f"The driver is missing: pip install 'troth[{engine}]'")
