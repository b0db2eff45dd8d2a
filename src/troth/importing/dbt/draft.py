"""One relation's contract. It declares only what dbt establishes, and asks about the rest."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import PurePosixPath
from typing import Any

from troth.base.errors import QueryError
from troth.checks.rules import COMPARISONS
from troth.contract.server_types import dialect_of
from troth.dbt.layout import Entry
from troth.dbt.manifest import Json
from troth.dbt.sync import facts
from troth.dbt.sync.adapters import USUAL, Adapters
from troth.dbt.sync.adoption import ADOPTED, NO_TESTS_FOR
from troth.dbt.sync.facts import Fact, Inexact, Risk, TableContext, risk_of
from troth.dbt.sync.properties import holders
from troth.dbt.sync.readings import readings
from troth.dbt.sync.spelling import fold
from troth.dbt.sync.tests import are_alike
from troth.drafting.builder import (
    column_yaml,
    custom_properties,
    enum_data,
    key_data,
    logical_type,
    no_duplicates,
    pointer,
    snippet,
    stable_id,
)
from troth.drafting.questions import Question, Rank
from troth.drafting.relations import subject
from troth.importing.dbt.project import Artifacts, GenericTest, Relation, SingularTest
from troth.sql import rule_sql
from troth.sql.types import NUMERIC, Kind, Type

_UNKNOWN = Type(Kind.OTHER, "any type", assumed=True)

_OPTIONS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "pattern")

_TABLE_KINDS = {"BASE TABLE": "table", "VIEW": "view"}
_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60))
_HOLDS_KEYS = ("duckdb", "postgres")
"""The adapters whose databases enforce a key. Others take it on trust."""


@dataclass
class DraftContract:
    """A contract in the making: it turns constraints, tests and freshness into promises or questions."""

    project: Artifacts
    relation: Relation
    table: "DraftTable"
    parents: Mapping[str, "DraftTable"]
    """Every table that gets a contract, by its `ref` or `source`."""
    questions: list[Question]
    has_server: bool
    native: int = 0
    custom: int = 0
    _declared: dict[Fact, bool] = field(default_factory=dict)
    """The facts that are promised so far, each with whether it only warns."""
    _tested: set[Fact] = field(default_factory=set)
    _constrained: set[Fact] = field(default_factory=set)
    _service_levels: list[Entry] = field(default_factory=list)

    def declare(self, generic: Sequence[GenericTest], singular: Sequence[SingularTest]) -> None:
        for constraint, column in self._constraints():
            self._constraint(constraint, column)
        for test in sorted(generic, key=_precedence):
            self._generic(test)
        for each in singular:
            rule = {"description": each.description or None, **_custom({"file": each.file, "sql": each.sql})}
            self.table.add_rule(PurePosixPath(each.file).stem, rule, each.warns, None)
            self.custom += 1
        self._freshness()
        self.questions += self._keys()

    def data(self, names_its_node: bool) -> Entry:
        """The contract's `schema` and `slaProperties`. Ask once all are declared, as children add ids."""
        relation, node, resource = self.relation, self.relation.node, self.relation.resource
        untested = {
            ADOPTED: any(map(self._may_pass, self._tested)),
            "constraints": self._constrained - self._tested,
            "freshness": self._service_levels,
        }
        properties = {
            "dbtSource": node.source,
            "dbtModel": relation.label if names_its_node else None,
            NO_TESTS_FOR: [name for name, promises in untested.items() if promises],
        }
        own = next((entry for entry in relation.entries if entry.get("description")), {})
        table = {
            "name": node.name,
            "id": stable_id(node.name),
            "physicalName": resource.identifier if resource.identifier != node.name else None,
            "physicalType": _TABLE_KINDS.get(relation.built.metadata.get("type") or "")
            if relation.built
            else None,
            "description": _description(resource.description, own),
            "tags": list(dict.fromkeys(resource.entry.get("tags") or ())),
            **custom_properties(properties),
            "properties": [_rules_last(column.data) for column in self.table.columns.values()],
        }
        return {"schema": [table | _rules_last(self.table.data)], "slaProperties": self._service_levels}

    @property
    def _context(self) -> TableContext:
        columns = {key: (column.data["name"], column.type) for key, column in self.table.columns.items()}
        required = (f.columns[0] for f, warns in self._declared.items() if f.kind == "required" and not warns)
        adapters = [self.project.adapter, *(() if self.has_server else USUAL)]  # sync then takes the usual
        return TableContext(columns, frozenset(required), self.project.latest, frozenset(adapters))

    def _may_pass(self, fact: Fact) -> bool:
        """Whether sync would write an exact test beside the project's own."""
        flavors = Adapters([self.project.adapter]).flavors.values()
        types = (self.table.columns[name].type for name in fact.columns)
        return any(risk_of(fact.kind, type, flavors) not in (None, Risk.MAY_FAIL) for type in types)

    def _ask(self, column: str | None, question: str, evidence: str, settle: Entry | None = None) -> None:
        """Ask about a constraint."""
        about, yaml = ".".join(filter(None, (self.relation.label, column))), snippet(settle) if settle else ""
        self.questions.append(Question(about, question, evidence, yaml, topic="Is a constraint a promise?"))

    def _generic(self, test: GenericTest) -> None:
        """Declare a test as promises, or else as a rule. A second test of one thing stays a rule."""
        column = fold(test.column) if test.column and fold(test.column) in self.table.columns else None
        name = test.settings.get("name") or test.name.rpartition(".")[2]
        arguments = test.arguments | {"column_name": test.column}
        candidates = readings(test.name, arguments, self._context) if test.is_plain else []
        for reading in candidates:
            if all(fact not in self._tested and self._admits(fact, test.warns) for fact in reading):
                self._declare(reading, test.warns, str(name), column)
                self._tested.update(reading)
                self.native += 1
                return
        self.table.add_rule(
            str(name), _custom(test.implementation(with_column=not column)), test.warns, column
        )
        self.custom += 1

    def _admits(self, fact: Fact, warns: bool) -> bool:
        if fact in self._declared:
            return self._declared[fact] == warns
        return self.table.can_promise(fact, warns, self.parents)

    def _declare(self, stated: Sequence[Fact], warns: bool, name: str, column: str | None) -> None:
        for fact in (fact for fact in stated if fact not in self._declared):
            self.table.promise(fact, warns, name, column, self.parents)
            self._declared[fact] = warns

    def _constraints(self) -> Iterator[tuple[Entry, str | None]]:
        resource = self.relation.resource
        for name, holder in ((None, resource.entry), *resource.columns.items()):
            for constraint in holder.get("constraints") or ():
                # Compiling a model replaces a foreign key's `ref` with the relation's name.
                to = constraint.get("to")
                yield constraint | {"to": self.project.calls.get(to or "", to)}, name

    def _constraint(self, constraint: Entry, column: str | None) -> None:
        kind, names = str(constraint.get("type")), [column] if column else constraint.get("columns") or []
        about = " ".join(filter(None, (kind, ", ".join(names), constraint.get("expression"))))
        question = f"Are consumers promised the constraint {about}?"
        resource = self.relation.resource
        is_held = resource.has_contract and resource.materialized in ("table", "incremental")
        if not is_held or (kind != "not_null" and self.project.adapter not in _HOLDS_KEYS):
            self._ask(
                column, question, "dbt's YAML states it, and nothing enforces it.", _declaration(kind, names)
            )
            return
        try:
            stated = facts.of_constraint(constraint, column, self._context)
        except Inexact:
            stated = []
        if not stated or not all(self._admits(fact, warns=False) for fact in stated):
            self._ask(column, question, "dbt enforces it, and no promise of a contract means just the same.")
            return
        if kind == "primary_key":
            for name in names:
                self.table.columns[fold(name)].data.update(key_data(name, names))
            self._declared |= dict.fromkeys(stated, False)
        self._declare(stated, False, str(constraint.get("name") or kind), None)
        self._constrained.update(stated)

    def _freshness(self) -> None:
        parsed, context = self.relation.resource.entry, self._context
        settings = {key: parsed.get(key) for key in ("freshness", "loaded_at_field", "loaded_at_query")}
        try:
            stated = list(facts.of_freshness(settings, {}, context))
            if any(context.type(f.columns[0]).kind not in (Kind.TIMESTAMP, Kind.OTHER) for f in stated):
                raise Inexact
        except Inexact:
            evidence = "dbt checks its freshness, though not by all rows of one timestamp column."
            level = {"property": "latency", "value": 1, "unit": "d", "element": f"{self.table.name}.COLUMN"}
            question, settle = "Which column shows how fresh it is?", snippet({"slaProperties": [level]})
            self.questions.append(Question(self.relation.label, question, evidence, settle, Rank.KEY))
            return
        for fact in stated:
            unit, size = next(each for each in _UNITS if fact.value % each[1] == 0)
            element = f"{self.table.name}.{context.columns[fact.columns[0]][0]}"
            self._service_levels.append(
                {"property": fact.kind, "value": fact.value // size, "unit": unit, "element": element}
            )

    def _keys(self) -> Iterator[Question]:
        if any(column.data.get("primaryKey") for column in self.table.columns.values()):
            return
        context = self._context
        for fact, warns in self._declared.items():
            if fact.kind == "unique" and not warns and context.required >= set(fact.columns):
                names = [context.columns[name][0] for name in fact.columns]
                about, settle = (
                    subject(self.relation.label, names),
                    snippet(_declaration("primary_key", names)),
                )
                evidence = (
                    "dbt holds it to be unique and never NULL. That does not say that it identifies a row."
                )
                yield Question(about, "Is it the primary key?", evidence, settle, Rank.KEY)


def _precedence(test: GenericTest) -> tuple[bool, ...]:
    """The order to declare tests in: `not_null`, on which others depend, and the stricter of two first."""
    return not test.name.endswith(("not_null", "not_be_null")), test.warns, "." in test.name


def _rules_last(data: Entry) -> Entry:
    return dict(sorted(data.items(), key=lambda item: (item[0] == "quality", item[0] == "relationships")))


def _custom(implementation: object) -> Entry:
    return {"type": "custom", "engine": "dbt", "implementation": implementation}


def _declaration(kind: str, names: Sequence[str]) -> Entry:
    """The YAML that would declare a constraint of this kind."""
    key = {"not_null": "required", "primary_key": "primaryKey", "unique": "unique"}.get(kind)
    if kind == "unique" and len(names) > 1:
        return {"quality": [no_duplicates(names)]}
    return {"properties": [{"name": name, key: True} for name in names]} if key else {}


@dataclass(frozen=True)
class DraftColumn:
    """A column in the making."""

    data: Entry
    """Its entry of `properties`."""
    type: Type


@dataclass(eq=False)
class DraftTable:
    """A table in the making. It states each fact in the plainest way that keeps its severity."""

    file: str
    name: str
    columns: dict[str, DraftColumn]
    adapter: str
    is_built: bool
    data: Entry = field(default_factory=dict)
    """Its `relationships` and `quality`."""

    def can_promise(self, fact: Fact, warns: bool, parents: Mapping[str, "DraftTable"]) -> bool:
        """Whether a fact fits. Only a rule has a severity, and a property takes one of each option."""
        if fact.kind == "parent":
            parent, theirs = parents.get(fact.value[0]), fact.value[1]
            if warns or not parent or not parent.is_built or not parent.columns.keys() >= set(theirs):
                return False
            pairs = zip(fact.columns, theirs, strict=True)
            return all(are_alike(self.columns[a].type, parent.columns[b].type) for a, b in pairs)
        if fact.kind in _OPTIONS:
            options = self.columns[fact.columns[0]].data.get("logicalTypeOptions", {})
            return not warns and fact.kind not in options
        return fact.kind != "query" or self._is_readable(fact.value)

    def promise(
        self, fact: Fact, warns: bool, name: str, column: str | None, parents: Mapping[str, "DraftTable"]
    ) -> None:
        """Write a fact. `name` is for a rule's id, and `column` is where a query stands."""
        own = self.columns[fact.columns[0]].data if len(fact.columns) == 1 else self.data
        is_key = not warns and own is not self.data
        if fact.kind == "parent":
            parent = parents[fact.value[0]]
            to = [parent.pointer(name, self) for name in fact.value[1]]
            ours = [] if is_key else [self.pointer(name, self) for name in fact.columns]
            link: Entry = {"from": ours, "to": to if ours else to[0]}
            own.setdefault("relationships", []).append(link)
        elif fact.kind in _OPTIONS:
            own.setdefault("logicalTypeOptions", {})[fact.kind] = facts.yaml_value(fact.value)
        elif is_key and fact.kind in ("required", "unique"):
            own[fact.kind] = True
        elif is_key and fact.kind == "enum" and "enum" not in own:
            own["enum"] = enum_data(self._values(fact))
        else:
            self.add_rule(
                name, self._rule(fact), warns, column if fact.kind == "query" else _only(fact.columns)
            )

    def add_rule(self, name: str, rule: Entry, warns: bool, column: str | None) -> None:
        rules = (self.columns[column].data if column else self.data).setdefault("quality", [])
        taken, stem = {each["id"] for each in rules}, stable_id(name)
        ids = (stem, *(f"{stem}_{n}" for n in range(2, len(taken) + 2)))
        id = next(id for id in ids if id not in taken)
        rules.append({"id": id, **rule, "severity": "warning" if warns else None})

    def pointer(self, column: str, seen_from: "DraftTable") -> str:
        """A reference to a column. It goes by id, so the column gets one."""
        data = self.columns[column].data
        data["id"] = stable_id(data["name"])
        return pointer(None if seen_from is self else self.file, self.name, data["name"])

    def _rule(self, fact: Fact) -> Entry:
        if fact.kind in COMPARISONS:
            return {"metric": "rowCount", fact.kind: facts.yaml_value(fact.value)}
        rule: Entry
        match fact.kind:
            case "required":
                rule = {"metric": "nullValues"}
            case "unique":
                names = [self.columns[name].data["name"] for name in fact.columns]
                rule = no_duplicates(names) if names[1:] else {"metric": "duplicateValues"}
            case "enum":
                rule = {"metric": "invalidValues", "arguments": {"validValues": self._values(fact)}}
            case "excluded":
                rule = {"metric": "missingValues", "arguments": {"missingValues": self._values(fact)}}
            case _:
                rule = {"type": "sql", "query": fact.value}
        return rule | {"mustBe": 0}

    def _values(self, fact: Fact) -> list[Any]:
        """A fact's listed values, as numbers or booleans where YAML then spells them just so."""
        kind, texts = self.columns[fact.columns[0]].type.kind, sorted(fact.value)
        if kind is Kind.BOOLEAN:
            return [text == "true" for text in texts]
        if kind in NUMERIC:
            texts.sort(key=Decimal)
            return [
                number if str(number := facts.yaml_value(Decimal(text))) == text else text for text in texts
            ]
        return texts

    def _is_readable(self, query: str) -> bool:
        with suppress(QueryError):
            rule_sql.parse_select(query.replace("{object}", "t"), dialect_of(self.adapter))
            return True
        return False


@dataclass(frozen=True)
class ColumnReader:
    """Reads a relation's columns: those that the catalog has, else those that dbt's YAML lists."""

    project: Artifacts
    relation: Relation
    has_server: bool

    def read(self, tested: Iterable[str], questions: list[Question]) -> dict[str, DraftColumn]:
        """The columns by their names in folded case. With no catalog, a test shows that one exists."""
        declared = {fold(name): column for name, column in self.relation.resource.columns.items()}
        if built := self.relation.built:
            real = {fold(name): name for name in built.columns}
            absent = (key for key in declared if real.keys().isdisjoint((key, key.partition(".")[0])))
            questions += self._absent(declared[key]["name"] for key in absent)  # `a.b` is a struct's member
        else:
            names = [*(column["name"] for column in declared.values()), *tested]
            real = {fold(name): name for name in reversed(names) if self._is_a_name(name, declared)}
            real = {fold(name): real[fold(name)] for name in names if fold(name) in real}
        return {key: self._column(name, declared.get(key, {}), questions) for key, name in real.items()}

    def _is_a_name(self, name: str, declared: dict[str, Json]) -> bool:
        """Whether this names a column. dbt lets an expression, or a member of a struct, stand for one."""
        return name.isidentifier() or bool(declared.get(fold(name), {}).get("quote"))

    def _absent(self, names: Iterable[str]) -> Iterator[Question]:
        for name in names:
            evidence = "dbt's YAML lists it, and the catalog does not have it."
            about, settle = f"{self.relation.label}.{name}", column_yaml(name)
            yield Question(about, "Should this column exist?", evidence, settle, Rank.CONFLICT)

    def _column(self, name: str, declared: Json, questions: list[Question]) -> DraftColumn:
        flavor, resource, built = self.project.flavor, self.relation.resource, self.relation.built
        seeded = resource.config.get("column_types") or {}
        stated = declared.get("data_type") or seeded.get(name)
        is_proven = resource.has_contract or name in seeded
        physical = (built.columns[name] if built else None) or (stated if is_proven else None)
        type, theirs = flavor.type(physical) if physical else _UNKNOWN, flavor.type(stated or "")
        doubt = None
        if stated and theirs.name == type.name and theirs.size and not self._keeps_length(theirs):
            physical, doubt = None, "but this database holds no value to a length"
            rank, topic = Rank.DETAIL, "Is a length promised, though the database holds no value to it?"
        elif stated and theirs == type:
            physical = stated  # so that sync leaves the author's spelling
        elif stated and not physical:
            doubt = "but nothing enforces that, and no catalog confirms it"
            rank, topic = Rank.PROMISE, "Is the type right that only dbt's YAML states?"
        elif stated and theirs.name != type.name:
            doubt = f"and the catalog says {physical}"
            rank = Rank.DETAIL if theirs.kind is type.kind else Rank.CONFLICT
            topic = f"Is it {theirs.name}, as dbt's YAML says, or {type.name}, as it is built?"
        if type.size and not self._keeps_length(type):
            physical = None
        if doubt:
            settle = column_yaml(name, physicalType=stated)
            about, evidence = f"{self.relation.label}.{name}", f"dbt's YAML says so, {doubt}."
            questions.append(Question(about, f"Is its type {stated}?", evidence, settle, rank, topic))

        entries = (
            each
            for each, column, _ in holders(self.relation.entries)
            if column and fold(column) == fold(name)
        )
        data = {
            "name": name,
            "id": None,
            "description": _description(declared.get("description"), next(entries, {}))
            or (built.comments[name] if built else None),
            "logicalType": logical_type(type),
            "physicalType": physical,
            "tags": list(declared.get("tags") or ()),
        }
        return DraftColumn(data, type)

    def _keeps_length(self, type: Type) -> bool:
        """Whether the database holds this type to its size. If not, a size would be a new promise."""
        return type.kind is not Kind.TEXT or (self.has_server and self.project.flavor.keeps_length)


def _description(rendered: str | None, written: Entry) -> str | None:
    """A description as dbt rendered it. None if it has Jinja other than `doc()`, which sync would lose."""
    text = str(written.get("description") or "")
    if "doc(" not in text and ("{{" in text or "{%" in text):
        return None
    return (rendered or "").strip() or None


def _only(columns: tuple[str, ...]) -> str | None:
    return columns[0] if len(columns) == 1 else None
