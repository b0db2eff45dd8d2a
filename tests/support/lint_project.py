"""A small project whose structure is sound, for tests to break."""

from pathlib import Path

import troth
from tests.support import write

CONTRACT = """\
apiVersion: v3.2.0
kind: DataContract
id: {id}
version: {version}
status: {status}
team: {{name: Sales}}
servers:
  - {{server: dev, type: duckdb, database: shop.duckdb, schema: {schema}}}
schema:
  - name: {name}
    properties:
      - name: id
        logicalType: integer
        required: true
      - name: amount  # in euros
        logicalType: number
"""

FILES = {
    "troth.toml": 'contracts = ["contracts"]\n',
    "dbt_project.yml": "name: shop\nprofile: shop\nmodels: {shop: {marts: {+schema: gold}}}\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, schema: main}}}\n",
    "models/sources.yml": "sources:\n  - name: raw\n    tables:\n      - name: events\n",
    "models/staging/stg_events.sql": "select * from {{ source('raw', 'events') }}",
    "models/marts/orders.sql": "select * from {{ ref('stg_events') }}",
}
ORDERS = "contracts/orders.odcs.yaml"


def build():
    for name, text in FILES.items():
        write(name, text)
    for name, schema in (("events", "raw"), ("stg_events", "main"), ("orders", "main_gold")):
        add_contract(name, schema)


def add_contract(name, schema="main", file=None, **head):
    head = {"id": name, "version": "1.0.0", "status": "active"} | head
    return write(f"contracts/{file or name}.odcs.yaml", CONTRACT.format(name=name, schema=schema, **head))


def append(name, text):
    Path(name).write_text(Path(name).read_text() + text + "\n")


def remove(*names):
    for name in names:
        Path(name).unlink()


def found(*paths, **options):
    return [(finding.rule, finding.span.path) for finding in troth.lint(*paths, **options).findings]


def rules(*paths, **options):
    return [rule for rule, _ in found(*paths, **options)]
