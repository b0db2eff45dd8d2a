"""What the domain holds: its relations, their columns and the fields that its model declares."""

from dataclasses import dataclass, replace
from itertools import islice
from random import Random


@dataclass(frozen=True)
class Size:
    loaded: int  # each also has a staging view and a gold table
    seeds: int
    intermediates: int
    summaries: int
    tests: int
    modelled: int
    fields: int

    @property
    def gold(self) -> int:
        return self.loaded + self.summaries

    @property
    def models(self) -> int:
        return self.loaded + self.intermediates + self.gold

    @property
    def relations(self) -> int:
        return self.loaded + self.seeds + self.models


SIZES = {
    "full": Size(loaded=26, seeds=4, intermediates=3, summaries=8, tests=150, modelled=17, fields=149),
    "small": Size(loaded=3, seeds=1, intermediates=1, summaries=1, tests=24, modelled=2, fields=15),
}

# Entity, the system that it is loaded from, its gold schema, and the entities that it refers to.
# Parents come first, so every prefix of this table is a whole domain.
ENTITIES = [
    ("customer", "shop", "sales", []),
    ("order", "shop", "sales", ["customer"]),
    ("invoice", "billing", "finance", ["order"]),
    ("supplier", "shop", "supply", []),
    ("product", "shop", "supply", ["supplier"]),
    ("order_line", "shop", "sales", ["order", "product"]),
    ("payment", "billing", "finance", ["invoice"]),
    ("team", "helpdesk", "service", []),
    ("agent", "helpdesk", "service", ["team"]),
    ("ticket", "helpdesk", "service", ["customer", "agent"]),
    ("depot", "shop", "supply", []),
    ("shipment", "shop", "supply", ["order", "depot"]),
    ("plan", "billing", "finance", []),
    ("subscription", "billing", "finance", ["customer", "plan"]),
    ("refund", "billing", "finance", ["payment"]),
    ("promotion", "shop", "sales", []),
    ("cart", "shop", "sales", ["customer", "promotion"]),
    ("review", "shop", "sales", ["customer", "product"]),
    ("stock_count", "shop", "supply", ["product", "depot"]),
    ("credit_note", "billing", "finance", ["invoice"]),
    ("dispute", "billing", "finance", ["payment"]),
    ("payout", "billing", "finance", ["supplier"]),
    ("message", "helpdesk", "service", ["ticket"]),
    ("call", "helpdesk", "service", ["ticket", "agent"]),
    ("survey", "helpdesk", "service", ["ticket"]),
    ("escalation", "helpdesk", "service", ["ticket", "team"]),
]
# Seed, its key, and its rows.
SEEDS = [
    ("countries", "country_code", {"DE": "Germany", "NO": "Norway", "JP": "Japan", "BR": "Brazil"}),
    ("currencies", "currency_code", {"EUR": "Euro", "NOK": "Krone", "JPY": "Yen", "BRL": "Real"}),
    ("channels", "channel_code", {"web": "Web shop", "app": "Mobile app", "tel": "Telephone"}),
    ("languages", "language_code", {"de": "German", "no": "Norwegian", "ja": "Japanese"}),
]
STATUSES = [("open", "closed"), ("new", "active", "on hold"), ("draft", "sent", "won't do", "done")]
MONEY = "decimal(12,2)"


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    values: tuple[str, ...] = ()
    parent: str | None = None  # the entity or seed whose key this is
    nullable: bool = False


OPTIONAL_COLUMNS = [
    Column("quantity", "bigint"),
    Column("priority", "integer"),
    Column("score", "double"),
    Column("is_internal", "boolean"),
    Column("due_on", "date"),
    Column("external_ref", "varchar"),
    Column("updated_at", "timestamptz", nullable=True),
]


@dataclass(frozen=True)
class Relation:
    layer: str  # raw, seed, staging, intermediate, gold or summary
    schema: str
    name: str
    entity: str
    columns: tuple[Column, ...]  # the first tells the rows apart
    reads: tuple["Relation", ...] = ()

    @property
    def key(self) -> str:
        return self.columns[0].name

    @property
    def system(self) -> str:
        """The name of a loaded table's source, in both dlt and dbt."""
        return self.schema.removeprefix("raw_")

    @property
    def ref(self) -> str:
        return f"source('{self.system}', '{self.name}')" if self.layer == "raw" else f"ref('{self.name}')"


@dataclass(frozen=True)
class Domain:
    relations: tuple[Relation, ...]
    fields: dict[Relation, tuple[Column, ...]]

    def layer(self, *names: str) -> list[Relation]:
        return [relation for relation in self.relations if relation.layer in names]

    def parent(self, child: Relation, column: Column) -> Relation:
        """The relation that a column refers to: a seed, or the entity in the child's own layer."""
        return next(r for r in self.layer(child.layer, "seed") if r.entity == column.parent)


def plan(size: Size, random: Random) -> Domain:
    seeds = [_seed(*row) for row in SEEDS[: size.seeds]]
    raw, staging, gold = [], [], []
    for entity, system, area, parents in ENTITIES[: size.loaded]:
        columns = _columns(entity, parents, random.choice(seeds), random)
        raw.append(Relation("raw", f"raw_{system}", f"{entity}s", entity, columns))
        staging.append(Relation("staging", "staging", f"stg_{entity}s", entity, columns, (raw[-1],)))
        name = f"{'fct' if parents else 'dim'}_{entity}s"
        columns = (*columns, Column("created_on", "date"))
        gold.append(Relation("gold", f"gold_{area}", name, entity, columns, (staging[-1],)))

    children = [relation for relation in staging if relation.columns[1].name.endswith("_id")]
    joined = {child.entity: _joined(child, staging) for child in children[: size.intermediates]}
    facts = [relation for relation in gold if relation.name.startswith("fct_")]
    summaries = [_summary(fact, joined.get(fact.entity, fact)) for fact in facts[: size.summaries]]
    relations = (*raw, *seeds, *staging, *joined.values(), *gold, *summaries)
    return Domain(relations, _fields(gold[: size.modelled], size.fields))


def _seed(name: str, key: str, rows: dict[str, str]) -> Relation:
    columns = (Column(key, "varchar", tuple(rows)), Column("label", "varchar", tuple(rows.values())))
    return Relation("seed", "reference", name, name, columns)


def _columns(entity: str, parents: list[str], seed: Relation, random: Random) -> tuple[Column, ...]:
    return (
        Column(f"{entity}_id", "bigint"),
        *(Column(f"{parent}_id", "bigint", parent=parent) for parent in parents),
        replace(seed.columns[0], parent=seed.entity),
        Column("status", "varchar", random.choice(STATUSES)),
        Column("amount", MONEY),
        Column("created_at", "timestamptz"),
        *random.sample(OPTIONAL_COLUMNS, random.randint(3, 5)),
        Column("note", "varchar", nullable=True),
    )


def _joined(child: Relation, staging: list[Relation]) -> Relation:
    parent = next(relation for relation in staging if relation.entity == child.columns[1].parent)
    columns = (*child.columns, Column(f"{parent.entity}_status", "varchar"))
    return Relation(
        "intermediate", "intermediate", f"int_{child.entity}s", child.entity, columns, (child, parent)
    )


def _summary(fact: Relation, read: Relation) -> Relation:
    columns = (Column("day", "date"), Column("row_count", "bigint"), Column("amount", "decimal(18,2)"))
    return Relation("summary", fact.schema, f"daily_{fact.entity}s", fact.entity, columns, (read,))


def _fields(tables: list[Relation], count: int) -> dict[Relation, tuple[Column, ...]]:
    """The model is a curated view: each table's leading columns, dealt out until there are enough."""
    widest = max(len(table.columns) for table in tables)
    dealt = (
        (table, column) for n in range(widest) for table in tables for column in table.columns[n : n + 1]
    )
    chosen = list(islice(dealt, count))
    return {table: tuple(column for owner, column in chosen if owner is table) for table in tables}
