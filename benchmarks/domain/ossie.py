"""The domain's model and ontology, in Apache Ossie's format."""

from typing import Any

from .plan import MONEY, Column, Domain, Relation

VERSION = "0.2.0.dev0"
DATATYPES = {
    "bigint": "Integer",
    "integer": "Integer",
    "varchar": "String",
    MONEY: "Decimal",
    "double": "Float",
    "boolean": "Boolean",
    "date": "Date",
    "timestamptz": "DateTimeTz",
}


def concept(table: Relation) -> str:
    return table.entity.title().replace("_", "")


def semantic_model(domain: Domain) -> dict[str, Any]:
    datasets = [
        {
            "name": table.name,
            "source": f"warehouse.{table.schema}.{table.name}",
            "primary_key": [table.key],
            "fields": [_field(column) for column in columns],
        }
        for table, columns in domain.fields.items()
    ]
    relationships = [
        {
            "name": f"{table.entity}_to_{parent.entity}",
            "from": table.name,
            "to": parent.name,
            "from_columns": [parent.key],
            "to_columns": [parent.key],
        }
        for table in domain.fields
        for parent in _parents(domain, table)
    ]
    model = {"name": "retail", "datasets": datasets, "relationships": relationships}
    return {"version": VERSION, "semantic_model": [model]}


def ontology(domain: Domain) -> dict[str, Any]:
    concepts = [
        {"concept": concept(table), "type": "EntityType"}
        | ({"relationships": links} if (links := _links(domain, table)) else {})
        for table in domain.fields
    ]
    return {"version": VERSION, "name": "Retail", "ontology": concepts}


def _field(column: Column) -> dict[str, Any]:
    expression = {"dialects": [{"dialect": "ANSI_SQL", "expression": column.name}]}
    return {"name": column.name, "expression": expression, "datatype": DATATYPES[column.type]}


def _links(domain: Domain, table: Relation) -> list[dict[str, Any]]:
    return [
        {
            "name": parent.entity,
            "roles": [{"concept": concept(parent)}],
            "multiplicity": "ManyToOne",
            "verbalizes": [f"{{{concept(table)}}} belongs to {{{concept(parent)}}}"],
        }
        for parent in _parents(domain, table)
    ]


def _parents(domain: Domain, table: Relation) -> list[Relation]:
    parents = (domain.parent(table, column) for column in table.columns if column.parent)
    return [parent for parent in parents if parent in domain.fields]
