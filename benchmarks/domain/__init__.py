"""A generated domain on DuckDB, dlt and dbt, and the contract-first method run on it from end to end."""
