"""The dbt adapters that a contract is meant for, and what its physical types mean on them.

dbt creates a table from those types, and compares them only loosely.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import TypeVar

from troth.base.errors import Unsupported
from troth.checks.measures import PhysicalType
from troth.contract.model import Contract, Field, Server
from troth.contract.server_types import ENGINES
from troth.engines.registry import flavor_named
from troth.sql.flavor import DbtTraits, Flavor, spell
from troth.sql.relation import Relation
from troth.sql.shape import Seen, inspect
from troth.sql.types import COMMON_TYPES, Kind, Type, parse_type

T = TypeVar("T")

USUAL = ("duckdb", "postgres")
"""The adapters of a contract with no server. A project is often built on both, so either brings the other."""
_KNOWN = frozenset(row.flavor for row in ENGINES.values())

_QUOTED = re.compile(r"""'[^'\\]*'|"[^"\\]*"|`[^`\\]*`""")
_CONTAINERS = ("array", "map", "struct")
_POSTGRES_BUILT_IN = re.compile(
    r"blob|interval.*|bit.*|varbit|point|line|lseg|box|path|polygon|circle|macaddr8|ts(vector|query)|oid"
    r"|(int[48]|num|ts|tstz|date)(multi)?range|jsonpath|reg[a-z]+|pg_\w+|_\w+"
)


@dataclass(frozen=True)
class Adapters:
    """The adapters that one contract gets tests for. Each has the name of its flavor."""

    names: Sequence[str]
    is_rust: bool = False
    """Whether they are those of dbt 2."""

    @classmethod
    def of(
        cls, contract: Contract, server: str | None, project_servers: Iterable[Server], stated: Sequence[str]
    ) -> "Adapters":
        """Those of the contract's servers, else those that troth.toml has `stated` or has servers of."""

        def named(servers: Iterable[Server]) -> list[str]:
            types = (each.type for each in servers if server in (None, each.name))
            return [ENGINES[type].flavor if type in ENGINES else type for type in types]

        own, shared = named(contract.servers) or list(stated), named(project_servers)
        # ODCS has no type of server for Spark, so there troth.toml has to say it.
        if _KNOWN.isdisjoint(own) and _KNOWN.intersection(shared).difference(USUAL):
            return cls(shared)
        return cls(own or USUAL)

    @cached_property
    def flavors(self) -> Mapping[str, Flavor]:
        """The flavors that SQL is written for, by their adapters' names."""
        known = _KNOWN.intersection(self.names)
        names = known.union(*(ENGINES[name].dbt_adapters for name in known))
        return {name: flavor_named(name) for name in sorted(names or USUAL)}

    @property
    def are_usual(self) -> bool:
        return tuple(self.flavors) == USUAL

    @property
    def main(self) -> Flavor:
        """The flavor by which types are read. Of the usual two, PostgreSQL tells more types apart."""
        own = (flavor for name, flavor in self.flavors.items() if name not in USUAL)
        return next(own, None) or self.flavors["postgres"]

    def all_enforce(self, clause: str) -> bool:
        return all(clause in flavor.ddl for flavor in self.flavors.values())

    def agreed(self, ask: Callable[[Flavor], T]) -> T | None:
        """The answer that all the flavors give, or None, since YAML cannot choose by adapter."""
        try:
            first, *others = map(ask, self.flavors.values())
        except Unsupported:
            return None
        return first if all(other == first for other in others) else None


def named_flavors(adapters: Adapters) -> list[Flavor]:
    """The flavors that the contract names. An engine that troth does not know has no dialect."""
    named = [flavor for name, flavor in adapters.flavors.items() if name in adapters.names]
    named = list(map(_under_dbt_2, named)) if adapters.is_rust else named
    return named or [replace(adapters.main, dialect="", dbt=DbtTraits())]


@cache
def _under_dbt_2(flavor: Flavor) -> Flavor:
    return replace(flavor, dbt=flavor.dbt_2) if flavor.dbt_2 else flavor


@dataclass(frozen=True)
class DataType:
    """A contract's physical type, as dbt would create and compare it on these engines."""

    physical: str
    flavors: tuple[Flavor, ...]

    @classmethod
    def of(cls, physical: str, adapters: Adapters) -> "DataType":
        """The type on those engines that have it, since only there can a model keep its contract."""
        every = named_flavors(adapters)
        having = [flavor for flavor in every if _has(flavor, flavor.type(physical))]
        return cls(physical, tuple(having or every))

    @classmethod
    def of_field(cls, field: Field, adapters: Adapters) -> "DataType | None":
        is_usable = field.physical and _is_only_a_type(field.physical)
        return cls.of(str(field.physical), adapters) if is_usable else None

    @property
    def spelling(self) -> str | None:
        """A spelling that means this type to each engine, since YAML cannot choose by adapter."""
        own = [_spelt(self.physical, flavor) for flavor in self.flavors]
        if not all(own):
            return None
        for each in map(str, own):
            if all(
                each == theirs or (_spelt(each, flavor) == each and _is_same(self.physical, each, flavor))
                for flavor, theirs in zip(self.flavors, own, strict=True)
            ):
                return each
        return None

    @property
    def fault(self) -> tuple[str, str] | None:
        """Why no column can safely be created from it, and what to do."""
        for flavor, type in self._parts():
            if (type.name in _CONTAINERS and not type.children) or type.spelling.lower() == "enum":
                return "does not say what it holds", "Write the type in full."
            if type.name in flavor.dbt.narrows and not type.size:
                if type.name == "decimal":
                    return f"would be held to {flavor.dbt.decimal}", "Give it a precision and scale."
                return "has no size, and the engine's default may not hold its values", "Give it one."
            is_users = type.kind is Kind.OTHER and not _POSTGRES_BUILT_IN.fullmatch(type.name)
            if flavor.dialect == "postgres" and is_users and "." not in type.name:
                return "may not be on dbt's search path", "Put its schema before it."
        if self.spelling:
            return None
        if len(self.flavors) > 1:
            return "has no spelling that suits each engine", "Name one server, or use a type that all have."
        return "is not a type that the engine can create", "Spell it as the engine does."

    @property
    def widens(self) -> bool:
        return any(type.name in flavor.dbt.widens and not type.size for flavor, type in self._parts())

    @property
    def rounds(self) -> bool:
        """Whether dbt takes a finer type for this one, and so rounds values as it fills a table."""
        return any(_rounds(type, flavor.dbt) for flavor, type in self._parts())

    @property
    def is_compared(self) -> bool:
        """Whether dbt refuses every column that is not of this type."""
        return all(_is_compared(type, flavor.dbt) for flavor, type in self._parts())

    def accepts(self, actual: str) -> bool:
        return all(_accepts(self.physical, actual, flavor) for flavor in self.flavors)

    def is_same(self, other: str) -> bool:
        return all(_is_same(self.physical, other, flavor) for flavor in self.flavors)

    def is_mistaken_for(self, actual: str) -> bool:
        """Whether dbt would convert a column of that other type, rather than refuse it."""
        for flavor in self.flavors:
            engine, names = flavor.dbt, {flavor.type(each).name for each in (self.physical, actual)}
            is_alike = len(names) == 1 or any(names <= group for group in engine.lookalikes)
            if is_alike and not (engine.compares_sizes or _is_same(self.physical, actual, flavor)):
                return True
        return False

    def _parts(self) -> Iterator[tuple[Flavor, Type]]:
        return ((flavor, part) for flavor in self.flavors for part in _walk(flavor.type(self.physical)))


@cache
def _is_only_a_type(physical: str) -> bool:
    """Whether the text is safe in CREATE TABLE, where dbt pastes it: it ends no column or statement."""
    rest, nested = _QUOTED.sub("", physical), 1
    if re.search(r"[;'\"`#$\\]|--|/[*/]", rest):
        return False
    while nested:
        rest, nested = re.subn(r"\([^()<>]*\)|<[^()<>]*>", "", rest)
    return not re.search("[(),]", rest)


def _walk(type: Type) -> Iterator[Type]:
    """A type and those that are written inside it."""
    yield type
    yield from (part for _, child in type.children if child.spelling for part in _walk(child))


def _has(flavor: Flavor, type: Type) -> bool:
    lacking = ("map", "struct") if flavor.flat_arrays else ()
    return not any(
        part.name in lacking or (part.kind is Kind.OTHER and part.name not in flavor.types)
        for part in _walk(type)
    )


@lru_cache(maxsize=4096)
def _accepts(physical: str, actual: str, flavor: Flavor) -> bool:
    """Whether a column of that type can keep the promise, as the runner judges it."""
    relation = Relation("", {"c": flavor.type(actual)})
    try:
        answer = inspect(PhysicalType(Field("c", physical=physical)), relation, flavor)
    except Unsupported:
        return False
    return not isinstance(answer, Seen) or answer.holds


def _is_same(one: str, other: str, flavor: Flavor) -> bool:
    members = [[name for name, _ in flavor.type(each).children] for each in (one, other)]
    return _accepts(one, other, flavor) and _accepts(other, one, flavor) and members[0] == members[1]


def _is_compared(type: Type, engine: DbtTraits) -> bool:
    if engine.compares_sizes:
        return True
    is_opaque = any(child.spelling for _, child in type.children) and not engine.compares_members
    is_plain = type.kind is not Kind.OTHER or type.name == "blob"  # a domain has its base type's name
    return is_plain and not (type.size or is_opaque or any(type.name in each for each in engine.lookalikes))


def _rounds(type: Type, engine: DbtTraits) -> bool:
    if engine.compares_sizes:
        return False
    if type.kind in (Kind.TIMESTAMP, Kind.TIME):
        return bool(type.size) and type.size[0] < engine.time_digits
    if type.kind is Kind.FLOAT:
        return type.name == "real" and any(type.name in each for each in engine.lookalikes)
    return type.kind is Kind.DECIMAL and bool(type.size)


@lru_cache(maxsize=4096)
def _spelt(physical: str, flavor: Flavor) -> str | None:
    """The type in the engine's words. `troth test` takes `text` for BigQuery's STRING, but dbt does not."""
    type, foreign = flavor.type(physical), flavor.dbt.foreign
    if foreign is not None and all(_is_native(part, foreign) for part in _walk(type)):
        return physical
    if foreign is None and (not flavor.dialect or parse_type(physical, COMMON_TYPES).kind is Kind.OTHER):
        return physical
    with suppress(Unsupported):
        own = spell(type, flavor)
        is_same = flavor.type(own) == type if foreign is None else _is_same(physical, own, flavor)
        if is_same:
            return physical if own.lower() == physical.lower() else own
    return physical if foreign is None and not re.search(r"[<\[]", physical) else None


def _is_native(type: Type, foreign: Set[str]) -> bool:
    spelling = _QUOTED.sub("", type.spelling.lower())
    if type.name == "array":
        return spelling.endswith(("]", " array"))
    if type.name in _CONTAINERS:
        return bool(re.fullmatch(r"(struct|row|map)\s*\([^:]*\)", spelling))
    word = " ".join(re.sub(r"\(.*\)", " ", spelling).split())
    return word not in foreign and not (type.kind is Kind.INTEGER and type.size)
