"""A small shop for `troth dbt pull`, and the ways in which a person edits it."""

from pathlib import Path

import yaml

import troth
from tests.support.dbt import DUCKDB_TARGET, dbt, project

SHOP = {
    "seeds/raw_orders.csv": "id,customer,cents,status,channel\n1,1,1050,open,web\n2,2,300,paid,shop\n",
    "models/stg_orders.sql": """\
select
    id as order_id,
    customer as customer_id,
    cents,
    status
from {{ ref('raw_orders') }}
""",
    "models/customers.sql": "select distinct customer_id from {{ ref('stg_orders') }}\n",
    "models/orders.sql": "select * from {{ ref('stg_orders') }}\n",
    "models/shop.yml": """\
models:
  - name: orders
    description: One row for each order.
    columns:
      - name: order_id   # the key
        description: Its number.
        data_tests: [unique, not_null]
      - name: customer_id
        data_tests:
          - relationships:
              arguments: {to: "ref('customers')", field: customer_id}
      - name: status
        data_tests:
          - accepted_values:
              arguments: {values: [open, paid]}
""",
    ".gitignore": "target/\nlogs/\n*.duckdb\n.user.yml\ndbt_internal_packages/\n",
}


def shop(files=(), target=DUCKDB_TARGET):
    project(SHOP | dict(files), target, models={"+materialized": "table"})


def build():
    done = dbt("build")
    assert done.returncode == 0, done.stdout + done.stderr


def pull(**options):
    """Pull, and see that it leaves nothing for a sync to do."""
    report = troth.dbt_pull(**options)
    assert report, report
    assert (checked := troth.dbt_sync(check=True)), checked
    return report


def breaks(report):
    return [(each.rule, each.target) for each in report.differences if each.change == "breaking"]


def pulled(name):
    return yaml.safe_load(Path(f"contracts/{name}.odcs.yaml").read_text(encoding="utf-8"))


def columns(name):
    return {each["name"]: each for each in pulled(name)["schema"][0]["properties"]}


def files():
    """The project's own files, with their bytes."""
    paths = (path for path in Path().rglob("*") if path.is_file() and path.suffix not in (".duckdb", ".wal"))
    own = (path for path in paths if path.parts[0] not in ("target", "logs", ".git", ".user.yml"))
    return {path.as_posix(): path.read_bytes() for path in own}
