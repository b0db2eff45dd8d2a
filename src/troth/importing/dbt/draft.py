"""One relation's contract. It declares only what dbt establishes, and asks about the rest."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path, PurePosixPath
from typing import Any

from troth.base.errors import QueryError
from troth.checks.rules import COMPARISONS
from troth.contract.server_types import dialect_of
from troth.dbt.layout import Entry
from troth.dbt.sync import facts
from troth.dbt.sync.adapters import USUAL, Adapters
from troth.dbt.sync.adoption import ADOPTED, NO_TESTS_FOR
from troth.dbt.sync.facts import Fact, Inexact, Risk, TableContext, risk_of
from troth.dbt.sync.readings import Reading, readings
from troth.dbt.sync.spelling import fold
from troth.dbt.sync.tests import are_alike
from troth.drafting.builder import (
    custom_properties,
    enum_data,
    key_data,
    no_duplicates,
    pointer,
    put,
    snippet,
    stable_id,
)
from troth.drafting.questions import A_COLUMN, Question, Rank
from troth.drafting.relations import subject
from troth.drafting.time_questions import freshness_question, likely_time, volume_question
from troth.importing.dbt.columns import DraftColumn, description_of
from troth.importing.dbt.project import Artifacts, GenericTest, Relation, SingularTest
from troth.sql import rule_sql
from troth.sql.types import NUMERIC, Kind

_OPTIONS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "pattern")

_TABLE_KINDS = {"BASE TABLE": "table", "VIEW": "view"}
_UNITS = (("d", 86_400), ("h", 3_600), ("min", 60))
_HOLDS_KEYS = ("duckdb", "postgres")
"""The adapters whose databases enforce a key. Others take it on trust."""

Parents = Callable[[str], "DraftTable | None"]
"""Gives the table that a `ref` or `source` leads to, if it has a contract or is to get one."""


@dataclass
class DraftContract:
    """A contract in the making: it turns constraints, tests and freshness into promises or questions."""

    project: Artifacts
    relation: Relation
    table: "DraftTable"
    parents: Parents
    questions: list[Question]
    has_server: bool
    native: int = 0
    custom: int = 0
    _declared: dict[Fact, bool] = field(default_factory=dict)
    """The facts that are promised so far, each with whether it only warns."""
    tested: set[Fact] = field(default_factory=set)
    """Those that a test stands for."""
    _constrained: set[Fact] = field(default_factory=set)
    _service_levels: list[Entry] = field(default_factory=list)

    def declare(self, generic: Sequence[GenericTest], singular: Sequence[SingularTest]) -> None:
        for constraint, column in self._constraints():
            self._constraint(constraint, column)
        self.add_tests(generic, singular)
        is_settled = self._freshness()
        self.questions += [*self._keys(), *self._about_time(asks_freshness=not is_settled)]

    def add_tests(self, generic: Sequence[GenericTest], singular: Sequence[SingularTest]) -> None:
        for test in sorted(generic, key=_precedence):
            self._generic(test)
        for each in singular:
            rule = {"description": each.description or None, **_custom({"file": each.file, "sql": each.sql})}
            self.table.add_rule(PurePosixPath(each.file).stem, rule, each.warns, None)
            self.custom += 1

    def assume(self, declared: Mapping[Fact, bool], tested: Collection[Fact]) -> None:
        """Take the table to promise just these facts, as that of a contract which is there already does."""
        self._declared, self.tested = dict(declared), set(tested)

    def declares(self, test: GenericTest, at_least: Collection[Fact]) -> bool:
        """Whether a test says only what is promised and has no test yet, and says these facts too."""
        return any(
            set(reading).issuperset(at_least)
            and all(self._declared.get(fact) == test.warns and fact not in self.tested for fact in reading)
            for reading in self._readings(test)
        )

    def contradicts(self, test: GenericTest) -> bool:
        """Whether a test has another list or bound than a promise on its column, which has no test yet."""
        untested = (fact for fact in self._declared.keys() - self.tested if fact.kind in ("enum", *_OPTIONS))
        values = {(fact.kind, fact.columns): fact.value for fact in untested}
        stated = (fact for reading in self._readings(test) for fact in reading)
        return any(values.get((fact.kind, fact.columns), fact.value) != fact.value for fact in stated)

    def may_pass(self, stated: Iterable[Fact]) -> bool:
        """Whether sync would write an exact test beside the project's own for any of these facts."""
        flavors, columns = Adapters([self.project.adapter]).flavors.values(), self.table.columns
        types = ((fact, columns[name].type) for fact in stated for name in fact.columns if name in columns)
        return any(risk_of(fact.kind, type, flavors) not in (None, Risk.MAY_FAIL) for fact, type in types)

    def data(self, names_its_node: bool, with_kind: bool) -> Entry:
        """The contract's `schema` and `slaProperties`. Ask once all are declared, as children add ids."""
        relation, node, resource = self.relation, self.relation.node, self.relation.resource
        untested = {
            ADOPTED: self.may_pass(self.tested),
            "constraints": self._constrained - self.tested,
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
            if relation.built and with_kind
            else None,
            "description": description_of(resource.description, own),
            "tags": list(dict.fromkeys(resource.entry.get("tags") or ())),
            **custom_properties(properties),
            "properties": [_rules_last(column.data) for column in self.table.columns.values()],
        }
        return {"schema": [table | _rules_last(self.table.data)], "slaProperties": self._service_levels}

    @property
    def _context(self) -> TableContext:
        columns = {key: (column.name, column.type) for key, column in self.table.columns.items()}
        required = (f.columns[0] for f, warns in self._declared.items() if f.kind == "required" and not warns)
        adapters = [self.project.adapter, *(() if self.has_server else USUAL)]  # sync then takes the usual
        return TableContext(columns, frozenset(required), self.project.latest, frozenset(adapters))

    def _ask(self, column: str | None, question: str, evidence: str, settle: Entry | None = None) -> None:
        """Ask about a constraint."""
        about, yaml = ".".join(filter(None, (self.relation.label, column))), snippet(settle) if settle else ""
        self.questions.append(Question(about, question, evidence, yaml, topic="Is a constraint a promise?"))

    def _generic(self, test: GenericTest) -> None:
        """Declare a test as promises, or else as a rule. A second test of one thing stays a rule."""
        column = fold(test.column) if test.column and fold(test.column) in self.table.columns else None
        name = test.settings.get("name") or test.name.rpartition(".")[2]
        for reading in self._readings(test):
            if all(fact not in self.tested and self._admits(fact, test.warns) for fact in reading):
                self._declare(reading, test.warns, str(name), column)
                self.tested.update(reading)
                self.native += 1
                return
        self.table.add_rule(
            str(name), _custom(test.implementation(with_column=not column)), test.warns, column
        )
        self.custom += 1

    def _readings(self, test: GenericTest) -> list[Reading]:
        arguments = test.arguments | {"column_name": test.column}
        return readings(test.name, arguments, self._context) if test.is_plain else []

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

    def _freshness(self) -> bool:
        """Declare or ask about the freshness that dbt checks. False if it checks none."""
        parsed, context = self.relation.resource.entry, self._context
        settings = {key: parsed.get(key) for key in ("freshness", "loaded_at_field", "loaded_at_query")}
        try:
            stated = list(facts.of_freshness(settings, {}, context))
            if any(context.type(f.columns[0]).kind not in (Kind.TIMESTAMP, Kind.OTHER) for f in stated):
                raise Inexact
        except Inexact:
            evidence = "dbt checks its freshness, though not by all rows of one timestamp column."
            level = {
                "property": "latency",
                "value": 1,
                "unit": "d",
                "element": f"{self.table.name}.{A_COLUMN}",
            }
            question, settle = "Which column shows how fresh it is?", snippet({"slaProperties": [level]})
            self.questions.append(Question(self.relation.label, question, evidence, settle, Rank.KEY))
            return True
        for fact in stated:
            unit, size = next(each for each in _UNITS if fact.value % each[1] == 0)
            element = f"{self.table.name}.{context.columns[fact.columns[0]][0]}"
            self._service_levels.append(
                {"property": fact.kind, "value": fact.value // size, "unit": unit, "element": element}
            )
        return bool(stated)

    def _about_time(self, asks_freshness: bool) -> Iterator[Question]:
        columns, about = self.table.columns, self.relation.label
        loaded_at = columns.get(fold(self.relation.resource.entry.get("loaded_at_field") or ""))
        time = (
            loaded_at.name if loaded_at else likely_time({each.name: each.type for each in columns.values()})
        )
        if time:
            name = columns[fold(time)].data["name"]
            evidence = f"{time} may say when each row arrived. `troth profile` tells how often it would fire."
            if asks_freshness:
                yield freshness_question(about, f"{self.table.name}.{name}", evidence)
            yield volume_question(about, name, evidence)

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


@dataclass(eq=False)
class DraftTable:
    """A table in the making. It states each fact in the plainest way that keeps its severity."""

    file: Path
    name: str
    columns: dict[str, DraftColumn]
    adapter: str
    is_built: bool
    data: Entry = field(default_factory=dict)
    """Its `relationships` and `quality`, or the whole entry of a table that is there already."""
    has_enum: bool = True
    """Whether its version of the standard has the key `enum`."""

    def can_promise(self, fact: Fact, warns: bool, parents: Parents) -> bool:
        """Whether a fact fits. Only a rule has a severity, and a property takes one of each option."""
        if fact.kind == "parent":
            parent, theirs = parents(fact.value[0]), fact.value[1]
            if warns or not parent or not parent.is_built or not parent.columns.keys() >= set(theirs):
                return False
            pairs = zip(fact.columns, theirs, strict=True)
            return all(are_alike(self.columns[a].type, parent.columns[b].type) for a, b in pairs)
        if fact.kind in _OPTIONS:
            options = self.columns[fact.columns[0]].data.get("logicalTypeOptions", {})
            return not warns and fact.kind not in options
        return fact.kind != "query" or self._is_readable(fact.value)

    def promise(self, fact: Fact, warns: bool, name: str, column: str | None, parents: Parents) -> None:
        """Write a fact. `name` is for a rule's id, and `column` is where a query stands."""
        own = self.columns[fact.columns[0]].data if len(fact.columns) == 1 else self.data
        is_key = not warns and own is not self.data
        if fact.kind == "parent":
            parent = parents(fact.value[0])
            assert parent
            to = [parent.pointer(name, self) for name in fact.value[1]]
            ours = [] if is_key else [self.pointer(name, self) for name in fact.columns]
            link: Entry = {"from": ours, "to": to if ours else to[0]}
            own.setdefault("relationships", []).append(link)
        elif fact.kind in _OPTIONS:
            own.setdefault("logicalTypeOptions", {})[fact.kind] = facts.yaml_value(fact.value)
        elif is_key and fact.kind in ("required", "unique"):
            own[fact.kind] = True
        elif is_key and fact.kind == "enum" and "enum" not in own and self.has_enum:
            own["enum"] = enum_data(self._values(fact))
        else:
            self.add_rule(
                name, self._rule(fact), warns, column if fact.kind == "query" else _only(fact.columns)
            )

    def add_rule(self, name: str, rule: Entry, warns: bool, column: str | None) -> None:
        rules = (self.columns[column].data if column else self.data).setdefault("quality", [])
        taken, stem = {each.get("id") for each in rules}, stable_id(name)
        ids = (stem, *(f"{stem}_{n}" for n in range(2, len(taken) + 2)))
        id = next(id for id in ids if id not in taken)
        rules.append({"id": id, **rule, "severity": "warning" if warns else None})

    def pointer(self, column: str, seen_from: "DraftTable") -> str:
        """A reference to a column. It goes by id, so the column gets one."""
        data = self.columns[column].data
        for entry, name in ((self.data, self.name), (data, data["name"])):
            put(entry, "id", entry.get("id") or stable_id(name), after=("name",))
        file = Path(os.path.relpath(self.file, seen_from.file.parent)).as_posix()
        return pointer(None if seen_from.file == self.file else file, self.data["id"], data["id"])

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


def _only(columns: tuple[str, ...]) -> str | None:
    return columns[0] if len(columns) == 1 else None
