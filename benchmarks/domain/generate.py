"""Write a domain as a repository that has never heard of contracts. One seed always gives the same bytes."""

import json
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random
from typing import Any

import yaml

from .data_tests import CUSTOM_GENERIC, Generic, generic_tests, singular_tests
from .ossie import ontology, semantic_model
from .plan import Column, Domain, Relation, Size, plan

Row = dict[str, Any]

ROWS = 200
EPOCH = datetime(2024, 1, 1, tzinfo=UTC)
MODEL_LAYERS = ("staging", "intermediate", "gold", "summary")
# Without this, dbt would put the target's schema in front of each schema's name.
SCHEMA_MACRO = """\
{% macro generate_schema_name(custom_schema_name, node) -%}
{{ custom_schema_name or target.schema }}
{%- endmacro %}
"""


def generate(folder: Path, size: Size, seed: int) -> Domain:
    random = Random(seed)
    domain = plan(size, random)
    singular = singular_tests(domain)
    generic = generic_tests(domain, size.tests - len(singular), random)
    files = {
        **_project(domain),
        **_properties(domain, generic),
        **{model_path(model): _sql(model) for model in domain.layer(*MODEL_LAYERS)},
        **{f"seeds/{seed.name}.csv": _csv(seed) for seed in domain.layer("seed")},
        **{f"tests/{name}.sql": sql for name, sql in singular.items()},
        "domain/retail.ossie.yaml": to_yaml(semantic_model(domain)),
        "domain/ontology.yaml": to_yaml(ontology(domain)),
        "ingest/pipeline.py": Path(__file__).with_name("pipeline.py").read_text(encoding="utf-8"),
    }
    for name, text in files.items():
        write(folder / name, text)
    for table in domain.layer("raw"):
        write_extract(folder / "ingest/extracts", table, rows(table, range(ROWS), random))
    return domain


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def to_yaml(data: Any) -> str:
    return yaml.safe_dump(json.loads(json.dumps(data)), sort_keys=False)  # through JSON, so no anchors


def model_path(model: Relation) -> str:
    return f"models/{model.schema}/{model.name}.sql"


def write_extract(folder: Path, table: Relation, records: list[Row]) -> None:
    write(folder / table.system / f"{table.name}.jsonl", "".join(f"{json.dumps(row)}\n" for row in records))


def rows(table: Relation, keys: range, random: Random) -> list[Row]:
    first_status = next(column.values[0] for column in table.columns if column.name == "status")
    records = []
    for key in keys:
        row = {column.name: _value(column, random) for column in table.columns} | {table.key: key}
        if row["status"] != first_status and random.random() < 0.3:
            row |= {column.name: None for column in table.columns if column.nullable}
        records.append(row)
    return records


def _value(column: Column, random: Random) -> Any:
    if column.values:
        return random.choice(column.values)
    moment = EPOCH + timedelta(minutes=random.randrange(90 * 24 * 60))
    match column.type:
        case "bigint" | "integer":
            return random.randrange(ROWS)
        case "boolean":
            return random.random() < 0.5
        case "date":
            return moment.date().isoformat()
        case "timestamptz":
            return moment.isoformat()
        case "varchar":
            return f"{column.name} {random.randrange(10**6)}"
        case _:
            return random.randrange(100, 10**5) / 100


def _project(domain: Domain) -> dict[str, str]:
    folders = {
        model.schema: {
            "+schema": model.schema,
            "+materialized": "view" if model.layer == "staging" else "table",
        }
        for model in domain.layer(*MODEL_LAYERS)
    }
    project = {
        "name": "retail",
        "profile": "retail",
        "flags": {"send_anonymous_usage_stats": False},
        "models": {"retail": folders},
        "seeds": {"retail": {"+schema": "reference"}},
    }
    target = {"type": "duckdb", "path": "warehouse.duckdb", "threads": 1}
    return {
        "dbt_project.yml": to_yaml(project),
        "profiles.yml": to_yaml({"retail": {"target": "dev", "outputs": {"dev": target}}}),
        "macros/generate_schema_name.sql": SCHEMA_MACRO,
        "tests/generic/at_least.sql": CUSTOM_GENERIC,
    }


def _properties(domain: Domain, tests: list[Generic]) -> dict[str, str]:
    """A file for each schema. As in most projects, it lists only the columns that have a test."""
    schemas = defaultdict(list)
    for relation in domain.relations:
        schemas[relation.schema].append(relation)
    files = {}
    for schema, relations in schemas.items():
        first, nodes = relations[0], [_node(relation, tests) for relation in relations]
        if first.layer == "raw":
            path = f"models/staging/_{first.system}_sources.yml"
            content = {"sources": [{"name": first.system, "schema": schema, "tables": nodes}]}
        elif first.layer == "seed":
            path, content = "seeds/_seeds.yml", {"seeds": nodes}
        else:
            path, content = f"models/{schema}/_models.yml", {"models": nodes}
        files[path] = f"# Tests and descriptions for {schema}.\n" + to_yaml({"version": 2, **content})
    return files


def _node(relation: Relation, tests: list[Generic]) -> dict[str, Any]:
    entries = defaultdict(list)
    for test in tests:
        if test.relation is relation:
            entries[test.column].append(test.entry())
    columns = [{"name": c.name, "data_tests": entries[c.name]} for c in relation.columns if c.name in entries]
    node = {"name": relation.name, "description": f"One row for each {relation.key}."}
    return node | ({"columns": columns} if columns else {})


def _csv(seed: Relation) -> str:
    lines = zip(*((column.name, *column.values) for column in seed.columns), strict=True)
    return "".join(",".join(line) + "\n" for line in lines)


def _sql(model: Relation) -> str:
    read, *joined = (f"{{{{ {relation.ref} }}}}" for relation in model.reads)
    *kept, last = (column.name for column in model.columns)
    match model.layer:
        case "staging":
            return _select([f"cast({c.name} as {c.type}) as {c.name}" for c in model.columns], read)
        case "intermediate":
            join = f"{read} as child\nleft join {joined[0]} as parent using ({model.reads[1].key})"
            return _select([*(f"child.{name}" for name in kept), f"parent.status as {last}"], join)
        case "gold":
            return _select([*kept, f"cast(created_at as date) as {last}"], read)
        case _:
            total = "cast(sum(amount) as decimal(18,2)) as amount"
            return _select(
                ["cast(created_at as date) as day", "count(*) as row_count", total], f"{read}\ngroup by 1"
            )


def _select(columns: list[str], rest: str) -> str:
    return "select\n    " + ",\n    ".join(columns) + f"\nfrom {rest}\n"
