"""Whole-process time and memory of `troth impact` on a project of 1,000 models.

The worst case is a column that travels by value through every model, so that every model's SQL is parsed.
"""

import compileall
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import troth

LAYERS, WIDTH = 10, 100
KEPT = ["id", "account_id", "region", "status", "channel", "created_at", "updated_at", "currency"]
COLUMNS = [*KEPT, "amount_cents", *(f"attribute_{letter}" for letter in "abcdefghijk")]
ATTRIBUTES = COLUMNS[len(KEPT) + 1 :]

# In dbt's usual style: a CTE for each import, the logic, and a final star.
STAGING = """\
with source as (
    select * from {0}
),
renamed as (
    select
        cast(id as bigint) as id, account_id, lower(trim(region)) as region, upper(status) as status,
        coalesce(channel, 'unknown') as channel, cast(created_at as timestamp) as created_at,
        cast(updated_at as timestamp) as updated_at, currency, cast(amount_cents as bigint) as amount_cents,
        {attributes}
    from source
    where status is not null
)
select * from renamed"""
JOIN = """\
with orders as (
    select * from {0}
),
accounts as (
    select * from {1}
),
totals as (
    select account_id, count(*) as orders, sum(amount_cents) as lifetime_cents, max(created_at) as last_seen
    from accounts
    where status in ('PAID', 'SHIPPED')
    group by 1
),
final as (
    select
        orders.id, orders.account_id, orders.region, orders.channel, orders.created_at, orders.currency,
        case
            when totals.orders > 10 then 'LOYAL'
            when totals.last_seen < current_date - interval '90 days' then 'LAPSED'
            else orders.status
        end as status,
        greatest(orders.updated_at, totals.last_seen) as updated_at,
        orders.amount_cents + coalesce(totals.lifetime_cents, 0) as amount_cents,
        {qualified}
    from orders
    left join totals on orders.account_id = totals.account_id
)
select * from final"""
WINDOW = """\
with events as (
    select * from {0}
),
ranked as (
    select
        *,
        row_number() over (partition by id order by updated_at desc) as recency,
        sum(amount_cents) over (partition by account_id order by created_at) as running_cents
    from events
)
select
    id, account_id, region, status, channel, created_at, updated_at, currency,
    running_cents as amount_cents,
    {attributes}
from ranked
where recency = 1"""
UNION = """\
with current_rows as (
    select {columns}
    from {0}
    where created_at >= date '2030-01-01'
),
archived_rows as (
    select {columns}
    from {1}
    where created_at < date '2030-01-01' and id not in (select id from current_rows)
)
select * from current_rows
union all
select * from archived_rows"""


def resource(kind: str, name: str, parents: list[str], **more: object) -> tuple[str, dict[str, object]]:
    columns = {c: {"name": c, "description": f"The {c} of the row. " * 4, "meta": {}} for c in COLUMNS}
    common: dict[str, object] = {
        "resource_type": kind,
        "name": name,
        "package_name": "big",
        "database": "db",
        "schema": "main",
    }
    # About the bulk of the settings and bookkeeping that dbt writes for each node.
    common |= {"config": {f"setting_{n}": None for n in range(30)}, "fqn": [name] * 40}
    described = {} if kind == "test" else columns
    return f"{kind}.big.{name}", common | {"depends_on": {"nodes": parents}, "columns": described} | more


def model(layer: int, place: int, chance: random.Random) -> tuple[str, dict[str, object]]:
    name = f"model_{layer}_{place}"
    template = chance.choice([JOIN, JOIN, WINDOW, UNION]) if layer else STAGING
    places = [place, (place + chance.randrange(1, WIDTH)) % WIDTH][: 1 + ("{1}" in template)]
    parents = [f"model_{layer - 1}_{each}" for each in places] if layer else ["events"]
    lists = {
        "columns": ", ".join(COLUMNS),
        "attributes": ",\n        ".join(ATTRIBUTES),
        "qualified": ",\n        ".join(f"orders.{column}" for column in ATTRIBUTES),
    }
    calls = [f"{{{{ ref('{p}') }}}}" for p in parents] if layer else ["{{ source('raw', 'events') }}"]
    raw, path = template.format(*calls, **lists), f"models/{name}.sql"
    Path(path).write_text(raw)
    compiled = template.format(*(f'"db"."main"."{parent}"' for parent in parents), **lists)
    ids = [f"{'model' if layer else 'source'}.big.{parent}" for parent in parents]
    return resource("model", name, ids, raw_code=raw, compiled_code=compiled, original_file_path=path)


def write_project() -> None:
    for folder in ("models", "target"):
        Path(folder).mkdir()
    Path("dbt_project.yml").write_text("name: big\n")
    chance = random.Random(0)
    models = dict(model(layer, place, chance) for layer in range(LAYERS) for place in range(WIDTH))
    sql = {
        "raw_code": "{{ test_not_null(**kwargs) }}",
        "compiled_code": "select id from t where id is null " * 8,
    }
    tests = dict(resource("test", f"test_{n}_{id}", [id], **sql) for id in models for n in range(4))
    sources = dict([resource("source", "events", [], source_name="raw")])
    exposures = dict(resource("exposure", f"board_{n}", [id]) for n, id in enumerate(list(models)[-WIDTH:]))
    metadata = {"project_name": "big", "adapter_type": "duckdb"}
    manifest = {"metadata": metadata, "nodes": models | tests, "sources": sources, "exposures": exposures}
    table = {
        "columns": {name: {"index": n, "name": name, "type": "VARCHAR"} for n, name in enumerate(COLUMNS)}
    }
    catalog = {"nodes": dict.fromkeys(models, table), "sources": dict.fromkeys(sources, table)}
    Path("target/manifest.json").write_text(json.dumps(manifest))
    Path("target/catalog.json").write_text(json.dumps(catalog))
    size = statistics.mean(len(str(each["compiled_code"])) for each in models.values())
    megabytes = Path("target/manifest.json").stat().st_size / 1e6
    print(f"{len(models):,} models of {size:.0f} characters on average; the manifest has {megabytes:.0f} MB.")


def measure(command: str, name: str, times: int = 5) -> None:
    seconds, peaks = [], []
    for _ in range(times):
        started = time.perf_counter()
        arguments = [sys.executable, "-m", "troth", command, name, "--output", "out.json"]
        _, status, usage = os.wait4(subprocess.Popen(arguments, stdout=subprocess.DEVNULL).pid, 0)
        seconds.append(time.perf_counter() - started)
        peaks.append(usage.ru_maxrss / 1024)
        if status:
            sys.exit(f"troth {command} {name} failed")
    report = json.loads(Path("out.json").read_text())
    if report["unknown"]:
        sys.exit(f"Some models were not read: {report['unknown'][0]}")
    found = (each for key in ("affected", "upstream", "downstream") for each in report.get(key, ()))
    models = sum(each["kind"] == "model" for each in found)
    print(f"| `{command} {name}` | {models:,} | {statistics.median(seconds):.2f} s | {max(peaks):.0f} MiB |")


def main() -> None:
    compileall.compile_dir(Path(troth.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # In a process of its own, since a child's peak memory starts from its parent's.
        subprocess.run([sys.executable, __file__, "write"], check=True)
        measure("impact", "raw.events.amount_cents")
        measure("impact", "raw.events")
        measure("impact", "model_5_0.amount_cents")
        measure("lineage", "model_9_0.amount_cents")


if __name__ == "__main__":
    write_project() if sys.argv[1:] == ["write"] else main()
