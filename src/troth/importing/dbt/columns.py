"""A relation's columns as a contract declares them: their names, types and descriptions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from troth.dbt.layout import Entry
from troth.dbt.manifest import Json
from troth.dbt.sync.properties import holders
from troth.dbt.sync.spelling import fold
from troth.drafting.builder import (
    column_yaml,
    logical_type,
)
from troth.drafting.questions import Question, Rank
from troth.importing.dbt.project import Artifacts, Relation
from troth.sql.types import Kind, Type

ANY_TYPE = Type(Kind.OTHER, "any type", assumed=True)


@dataclass(frozen=True)
class DraftColumn:
    """A column in the making."""

    data: Entry
    """Its entry of `properties`."""
    type: Type

    @property
    def name(self) -> str:
        """Its name in the database."""
        return str(self.data.get("physicalName") or self.data["name"])


@dataclass(frozen=True)
class ColumnReader:
    """Reads a relation's columns: those that the catalog has, else those that dbt's YAML lists."""

    project: Artifacts
    relation: Relation
    has_server: bool
    """Whether the contract will tell which engine it is for."""
    is_plain: bool = False
    """Whether sync leaves a `data_type` as it is, so that the built type can be declared in its place."""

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
        return {key: self.column(name, declared.get(key, {}), questions) for key, name in real.items()}

    def _is_a_name(self, name: str, declared: dict[str, Json]) -> bool:
        """Whether this names a column. dbt lets an expression, or a member of a struct, stand for one."""
        return name.isidentifier() or bool(declared.get(fold(name), {}).get("quote"))

    def _absent(self, names: Iterable[str]) -> Iterator[Question]:
        for name in names:
            evidence = "dbt's YAML lists it, and the catalog does not have it."
            about, settle = f"{self.relation.label}.{name}", column_yaml(name)
            yield Question(about, "Should this column exist?", evidence, settle, Rank.CONFLICT)

    def column(self, name: str, declared: Json, questions: list[Question]) -> DraftColumn:
        flavor, resource, built = self.project.flavor, self.relation.resource, self.relation.built
        seeded = resource.config.get("column_types") or {}
        stated = declared.get("data_type") or seeded.get(name)
        is_proven = resource.has_contract or name in seeded
        physical = (built.columns[name] if built else None) or (stated if is_proven else None)
        type, theirs = flavor.type(physical) if physical else ANY_TYPE, flavor.type(stated or "")
        doubt = None
        if stated and theirs.name == type.name and theirs.size and not self._keeps_length(theirs):
            physical = physical if self.is_plain else None
            doubt = "but this database holds no value to a length"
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
            "description": description_of(declared.get("description"), next(entries, {}))
            or (built.comments[name] if built else None),
            "logicalType": logical_type(type),
            "physicalType": physical,
            "tags": list(declared.get("tags") or ()),
        }
        return DraftColumn(data, type)

    def _keeps_length(self, type: Type) -> bool:
        """Whether the database holds this type to its size. If not, a size would be a new promise."""
        return type.kind is not Kind.TEXT or (self.has_server and self.project.flavor.keeps_length)


def description_of(rendered: str | None, written: Entry) -> str | None:
    """A description as dbt rendered it. None if it has Jinja other than `doc()`, which sync would lose."""
    return None if computes_description(written) else (rendered or "").strip() or None


def computes_description(written: Entry) -> bool:
    text = str(written.get("description") or "")
    return "doc(" not in text and ("{{" in text or "{%" in text)
