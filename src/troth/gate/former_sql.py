"""A model as the base had it: one query over the tables that this run built."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

from troth.base.errors import TrothError
from troth.base.graph import reachable
from troth.dbt.graph import Graph, reading
from troth.dbt.manifest import Manifest, Resource
from troth.dbt.targets.external import is_external
from troth.diff.constraints import sql_tokens
from troth.diff.dbt_outside import WRITES
from troth.engines.protocol import Engine, Typing
from troth.gate.former_seed import SEED_BYTES, seed_sql
from troth.gate.table_names import TableNames
from troth.sql.types import Kind
from troth.tracing.templates import asks_database

_AS_A_QUERY = ("view", "table", "incremental", "materialized_view", "dynamic_table", "external")
_BY_NAME = "{} reads {} while it compiles, or by its name, and so cannot be given the base's rows of it."
_SETS = r"(^|;)\s*set\s"


class NotComparable(TrothError):
    """The base's version of a node cannot be had as a query."""


@dataclass(frozen=True)
class FormerQuery:
    """The base's rows of a node."""

    sql: str
    nodes: list[Resource]
    """The nodes whose SQL it holds."""
    doubts: list[str]
    """Why it may not be all that the base would have built."""


@dataclass
class FormerSql:
    """Writes the base's nodes as queries. A parent is read as it was built, unless it may differ too."""

    then: Manifest
    engine: Engine
    built: Mapping[str, Resource]
    """The nodes that can be read as this run has them, by their ids."""
    suspects: Collection[str]
    """The ids of those that may hold other rows than the base's would."""
    file_of: Callable[[Resource], Path | None]
    """A seed's file at the base, if that can be had."""
    seeds: dict[str, str]
    """The SQL of those that have been read."""

    def __post_init__(self) -> None:
        self._graph = Graph(self.then)
        self._suspects = TableNames(self.built[id] for id in self.suspects if id in self.built)

    def query(self, node: Resource) -> FormerQuery:
        """Raises `NotComparable`. A parent that cannot be had as a query is read as built, with a doubt."""
        if obstacle := self._obstacle(node):
            raise NotComparable(obstacle)

        def inlined(child: Resource) -> list[Resource]:
            return [
                each
                for each in self._graph.parents(child)
                if self._differs(each) and not self._obstacle(each)
            ]

        parents = {each: inlined(each) for each in reachable([node], inlined)}
        order = list(TopologicalSorter(parents).static_order())
        names = {each: f"troth_{at}" for at, each in enumerate(order)}
        steps = ",\n".join(f"{names[each]} AS (\n{self._select(each, names)}\n)" for each in order)
        doubts = [doubt for each in order for doubt in self._doubts(each, names)]
        return FormerQuery(f"WITH {steps}\nSELECT * FROM {names[node]}", order, list(dict.fromkeys(doubts)))

    def _differs(self, node: Resource) -> bool:
        """Whether this run has no table with the rows that the base would have given it."""
        if node.is_source:
            return not is_external(node) and any(map(self._differs, self._graph.parents(node)))
        return node.id in self.suspects or node.id not in self.built

    def _obstacle(self, node: Resource) -> str | None:
        if node.kind == "seed":
            is_small = (file := self.file_of(node)) and 0 < file.stat().st_size <= SEED_BYTES
            return None if is_small else f"The seed {node.name} is a package's, or over {SEED_BYTES:,} bytes."
        if node.is_source:
            return None
        if node.kind == "snapshot":
            return f"{node.name} is a snapshot, whose rows depend on its earlier runs."
        if node.language != "sql":
            return f"{node.name} is written in {node.language.title()}."
        if node.materialized not in _AS_A_QUERY or node.config.get("incremental_strategy") == "microbatch":
            return f"{node.name} is not built by one query."
        if node.config.get("sql_header") or self._has_a_hook_that_matters(node):
            return f"{node.name} has a hook or a header that may change its rows."
        return None if node.compiled_code else f"dbt did not compile the base's {node.name}."

    def _has_a_hook_that_matters(self, node: Resource) -> bool:
        """Whether one writes to what may be the node's own table, or changes the session."""
        table = rf"(\{{\{{(?!-?\s*(target|ref|source)\b)|\S*{re.escape(node.identifier)}\b)"
        pattern = rf"{WRITES}{table}|alter\s+table\s+{table}[^;]*\b(add|drop|rename)\s+column|{_SETS}"
        macros = set(self.then.macros_of(node, with_hooks=True)).difference(self.then.macros_of(node))
        texts = (*node.hooks, *(each.code for each in macros))
        return any(re.search(pattern, text, re.IGNORECASE) for text in texts)

    def _doubts(self, node: Resource, names: Mapping[Resource, str]) -> Iterator[str]:
        parents = self._graph.parents(node)
        for parent in (each for each in parents if self._differs(each) and each not in names):
            yield self._obstacle(parent) or ""
        is_elsewhere = (each for each in parents if self._differs(each) or self._stand_in(each, {}))
        if node.kind == "model" and any(is_elsewhere) and asks_database(node, self.then.macros_of(node)):
            yield f"{node.name} queries its parents while it compiles, and those are not the base's."

    def _select(self, node: Resource, names: Mapping[Resource, str]) -> str:
        if node.kind == "seed":
            return self._seed(node)
        if node.is_source:
            return f"SELECT * FROM {names[self._graph.parents(node)[0]]}"
        sql = re.sub(r";\s*(--[^\n]*\s*)*\Z", "", node.compiled_code)
        for parent in self._graph.parents(node):
            if stand_in := self._stand_in(parent, names):
                if "".join(sql_tokens(str(parent.entry["relation_name"]))) not in "".join(sql_tokens(sql)):
                    raise NotComparable(_BY_NAME.format(node.name, parent.name))
                sql = reading(sql, parent, stand_in)
        if suspect := next(self._suspects_named_in(sql, node), None):
            raise NotComparable(_BY_NAME.format(node.name, suspect.name))
        return self._typed(sql, node)

    def _suspects_named_in(self, sql: str, node: Resource) -> Iterator[Resource]:
        """The tables with other rows that SQL still reads, less the parents for which it has a doubt."""
        doubted = {each.id for each in self._graph.parents(node) if self._obstacle(each)}
        return (each for each in self._suspects.found_in(sql) if each.id not in doubted)

    def _stand_in(self, parent: Resource, names: Mapping[Resource, str]) -> str | None:
        """What to read in place of a parent, unless that is where the base's SQL has it."""
        if parent in names or parent.is_source:
            return names.get(parent)
        if parent.id not in self.built:
            raise NotComparable(self._obstacle(parent) or f"This run has no {parent.name}.")
        now = str(self.built[parent.id].entry["relation_name"])
        return None if now == parent.entry["relation_name"] else now

    def _typed(self, sql: str, node: Resource) -> str:
        """dbt inserts the rows of an enforced model into a table of its types, which may round them."""
        if not node.has_contract or node.materialized not in ("table", "incremental"):
            return sql
        casts = []
        for name, column in node.columns.items():
            spelt = self.engine.flavor.name(name) if column.get("quote") else name
            type = self.engine.flavor.type(str(column.get("data_type")))
            rounds = type.kind in (Kind.INTEGER, Kind.FLOAT) or (type.size and type.kind is not Kind.TEXT)
            casts.append(f"CAST({spelt} AS {column['data_type']}) AS {spelt}" if rounds else spelt)
        return f"SELECT {', '.join(casts)} FROM (\n{sql}\n) AS _untyped"

    def _seed(self, seed: Resource) -> str:
        if seed.id not in self.seeds:
            file, now = self.file_of(seed), self.built.get(seed.id)
            assert file and isinstance(self.engine, Typing)
            columns = self.engine.columns_of(f"SELECT * FROM {now.entry['relation_name']}") if now else {}
            self.seeds[seed.id] = seed_sql(seed, file, columns, self.engine.flavor)
        return self.seeds[seed.id]
