"""A small dbt project on DuckDB, with contracts: raw.events -> stg_events -> fct_events -> mart_daily_region."""

import os
from contextlib import chdir
from pathlib import Path
from unittest import mock

import duckdb

from tests.support import write
from tests.support.dbt import dbt as run_dbt

DATABASE = "events.duckdb"
RAW = """
create schema raw;
create table raw.events (event_id varchar, region varchar, status varchar, amount_cents integer, occurred_at timestamp);
insert into raw.events values
    ('e1', 'north', 'accepted', 1200, '2030-01-01 09:00'), ('e2', 'north', 'accepted', 300, '2030-01-01 17:30'),
    ('e3', 'south', 'rejected', 999, '2030-01-02 08:15'), ('e4', 'south', 'accepted', 4500, '2030-01-02 12:00');
"""
FILES = {
    "troth.toml": """
        contracts = ["contracts"]

        [dbt]
        project_dir = "."
    """,
    "dbt_project.yml": """
        name: events
        profile: events
        flags: {send_anonymous_usage_stats: false}
    """,
    "profiles.yml": f"""
        events:
          target: dev
          outputs:
            dev: {{type: duckdb, path: {DATABASE}, schema: analytics, threads: 1}}
    """,
    "models/sources.yml": """
        sources:
          - name: raw
            tables:
              - name: events
    """,
    "models/exposures.yml": """
        exposures:
          - name: regional_dashboard
            type: dashboard
            url: https://bi.example.com/regions
            owner: {name: Finance analytics, email: finance@example.com}
            depends_on: ["ref('mart_daily_region')"]
    """,
    "models/stg_events.sql": """
        with source as (select * from {{ source('raw', 'events') }})
        select event_id, region, status, amount_cents, cast(occurred_at as date) as event_date from source
    """,
    "models/fct_events.sql": """
        {{ config(materialized='table') }}
        select event_id, region, amount_cents, event_date from {{ ref('stg_events') }} where status = 'accepted'
    """,
    "models/mart_daily_region.sql": """
        {{ config(materialized='table') }}
        select event_date, region, count(*) as events, sum(amount_cents) as total_cents
        from {{ ref('fct_events') }}
        group by 1, 2
    """,
    "contracts/raw_events.odcs.yaml": f"""
        apiVersion: v3.2.0
        kind: DataContract
        id: raw-events
        version: 1.0.0
        status: active
        servers:
          - {{server: dev, type: duckdb, database: ../{DATABASE}, schema: raw}}
        team:
          name: Checkout
          members:
            - {{username: checkout@example.com, name: Checkout on-call, role: owner}}
        support:
          - {{channel: "#checkout-data", tool: slack, url: "https://chat.example.com/checkout-data"}}
        schema:
          - name: events
            dataGranularityDescription: One row for each event.
            properties:
              - {{id: event_id, name: event_id, logicalType: string, physicalType: varchar, primaryKey: true}}
              - {{id: region, name: region, logicalType: string, physicalType: varchar, required: true}}
              - {{id: status, name: status, logicalType: string, physicalType: varchar, required: true}}
              - id: amount
                name: amount_cents
                logicalType: integer
                physicalType: integer
                required: true
                logicalTypeOptions: {{minimum: 0}}
                customProperties: [{{property: unit, value: cents}}]
              - {{id: occurred_at, name: occurred_at, logicalType: timestamp, physicalType: timestamp}}
    """,
    "contracts/fct_events.odcs.yaml": f"""
        apiVersion: v3.2.0
        kind: DataContract
        id: fct-events
        version: 1.0.0
        status: active
        servers:
          - {{server: dev, type: duckdb, database: ../{DATABASE}, schema: analytics}}
        team:
          name: Analytics engineering
          members:
            - {{username: analytics@example.com, name: Analytics on-call, role: owner}}
        support:
          - {{channel: "#analytics", tool: slack, url: "https://chat.example.com/analytics"}}
        schema:
          - name: fct_events
            dataGranularityDescription: One row for each accepted event.
            properties:
              - {{id: event_id, name: event_id, logicalType: string, physicalType: varchar, primaryKey: true}}
              - {{id: region, name: region, logicalType: string, physicalType: varchar, required: true}}
              - id: amount
                name: amount_cents
                logicalType: integer
                physicalType: integer
                required: true
                logicalTypeOptions: {{minimum: 0}}
                customProperties: [{{property: unit, value: cents}}]
              - {{id: event_date, name: event_date, logicalType: date, physicalType: date}}
    """,
}


def build(folder, files=None):
    """Write the project with any further `files`, load it, and run dbt for a manifest and a catalog.

    It takes seconds, so call it from a fixture of wide scope and give each test a `shutil.copytree` of it.
    """
    folder = Path(folder)
    for name, text in (FILES | (files or {})).items():
        write(folder / name, text.rstrip(" "))
    with duckdb.connect(folder / DATABASE) as connection:
        connection.execute(RAW)
    dbt(folder, "build")
    dbt(folder, "docs", "generate", "--no-compile")
    return folder


def dbt(folder, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
    with chdir(folder), mock.patch.dict(os.environ, environment, clear=True):
        done = run_dbt(*arguments, "--profiles-dir", ".")
    assert done.returncode == 0, done.stdout + done.stderr
