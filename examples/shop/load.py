"""Load the shop's raw tables afresh, into shop.duckdb or into PostgreSQL."""

import argparse
from pathlib import Path

HERE = Path(__file__).parent
NEGATIVE_ORDER = "INSERT INTO raw.orders VALUES (8, 1, current_date, 'completed', -50.00);"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", metavar="URL", help="such as postgresql://localhost/shop")
    parser.add_argument("--negative-order", action="store_true", help="add an order that breaks a contract")
    args = parser.parse_args()

    script = (HERE / "raw.sql").read_text() + (NEGATIVE_ORDER if args.negative_order else "")
    if args.postgres:
        import psycopg

        with psycopg.connect(args.postgres) as connection:
            connection.execute(script)
    else:
        import duckdb

        # dbt 2 brings a DuckDB of its own, which cannot read the newest format.
        with duckdb.connect(
            HERE / "shop.duckdb", config={"storage_compatibility_version": "v1.0.0"}
        ) as database:
            database.execute(script)


if __name__ == "__main__":
    main()
